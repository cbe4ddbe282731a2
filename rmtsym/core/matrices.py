"""Fixed matrices and vectors, and what can be told about a matrix expression from its structure."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.pretty.stringpict import prettyForm

from .errors import InputError, NotComputable
from .fields import Field, adjoint, as_field, complex_parts, is_complex, plain_adjoints
from .types import Expression

Test = Callable[..., bool]
Kind = TypeVar("Kind")


class Argument(Generic[Kind]):
    """A name for one of a node's ``args``, or for a slice of them."""

    def __init__(self, index: int | slice) -> None:
        self._index = index

    def __get__(self, node: Any, owner: type | None = None) -> Kind:
        return self if node is None else node.args[self._index]  # type: ignore[return-value]


class Leaf(sp.Atom):
    """Any `content` as a leaf of an expression. It survives products, ``subs`` and pickling; no rewriting enters it."""

    __slots__ = ("content",)
    content: Any

    def __new__(cls, content: Any) -> "Leaf":
        leaf = super().__new__(cls)
        leaf.content = content
        return leaf

    def __getnewargs__(self) -> tuple[Any]:
        return (self.content,)

    def _hashable_content(self) -> tuple[Any]:
        return (self.content,)

    def _sympystr(self, printer: Any) -> str:
        return str(self.content)


class Symmetric(sp.MatrixSymbol):
    """A fixed symmetric matrix."""

    def _eval_transpose(self) -> "Symmetric":
        return self


class Covariance(Symmetric):
    """A fixed symmetric positive definite matrix."""

    positive = True

    # Without these hooks SymPy's printers would take the class for sympy.stats.Covariance.
    def _latex(self, printer: Any) -> str:
        return str(printer._print_MatrixSymbol(self))

    def _pretty(self, printer: Any) -> Any:
        return printer._print_MatrixSymbol(self)


class ComplexMatrix(sp.MatrixSymbol):
    """A fixed complex matrix."""

    field: Field = "complex"


class Hermitian(ComplexMatrix):
    """A fixed Hermitian matrix."""

    def _eval_adjoint(self) -> "Hermitian":
        return self

    def _eval_conjugate(self) -> sp.MatrixExpr:
        return sp.Transpose(self)


class HermitianCovariance(Hermitian):
    """A fixed Hermitian positive definite matrix."""

    positive = True


class Indivisible:
    """A node of our own, which SymPy is not to rewrite. By default it prints as a call of `keyword`."""

    keyword: str

    def doit(self, **hints: Any) -> Self:
        return self

    def _eval_simplify(self, **hints: Any) -> Self:
        return self

    def _sympystr(self: Any, printer: Any) -> str:
        return f"{self.keyword}({', '.join(map(printer._print, self.args))})"

    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(str(self))


class MatrixNode(Indivisible, sp.MatrixExpr):
    """Base of our own matrix expressions."""

    positive = False

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        """It is real if these are."""
        return ()

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if self.positive and not complex_parts(self) else sp.Transpose(self)

    def _eval_adjoint(self) -> sp.MatrixExpr:
        return self if self.positive else sp.Adjoint(self) if is_complex(self) else self.T

    def _eval_conjugate(self) -> sp.MatrixExpr:
        return self if not is_complex(self) else self.T if self.positive else sp.Adjoint(sp.Transpose(self))

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.matrices.expressions.matexpr.MatrixElement(self, i, j)


class Wrapper(MatrixNode):
    """A node that has the shape, the sign and the symmetry of the matrix `body`."""

    body: Any

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.body.shape

    @property
    def positive(self) -> bool:  # type: ignore[override]
        return is_positive(self.body)

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if is_symmetric(self.body) else sp.Transpose(self)


class Ones(MatrixNode):
    """The column of ones."""

    keyword = "ones"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], sp.S.One

    def _latex(self, printer: Any) -> str:
        return rf"\mathbf{{1}}_{{{printer._print(self.rows)}}}"


def matrix(name: str, rows: object, cols: object, field: Field = "real") -> Expression:
    """A fixed matrix, about which nothing but its field is assumed."""
    kind = ComplexMatrix if as_field(field) == "complex" else sp.MatrixSymbol
    return kind(as_name(name), as_size(rows), as_size(cols))


def vector(name: str, size: object, field: Field = "real") -> Expression:
    """A fixed column vector."""
    return matrix(name, size, 1, field)


def symmetric(name: str, size: object, field: Field = "real") -> Symmetric | Hermitian:
    """A fixed symmetric matrix, or a Hermitian one if its field is complex."""
    kind = Hermitian if as_field(field) == "complex" else Symmetric
    return kind(as_name(name), as_size(size), as_size(size))


def covariance(name: str, size: object, field: Field = "real") -> Covariance | HermitianCovariance:
    """A fixed positive definite matrix: symmetric, or Hermitian if its field is complex."""
    kind = HermitianCovariance if as_field(field) == "complex" else Covariance
    return kind(as_name(name), as_size(size), as_size(size))


def ones(size: object) -> Ones:
    """The column vector of ones."""
    return Ones(as_size(size))


def sqrt(value: object) -> Expression:
    """The positive square root of a positive semi-definite matrix, or the square root of a scalar."""
    value = plain_adjoints(as_expression(value))
    if not isinstance(value, sp.MatrixExpr):
        return sp.sqrt(value)
    if not is_positive(value):
        raise InputError(f"sqrt needs a positive semi-definite matrix, such as one from rs.covariance; got {value}")
    scale, rest = value.as_coeff_matrices() if isinstance(value, sp.MatMul) else (1, [value])
    if len(rest) == 1 and scale != 1:
        return sp.sqrt(scale) * sqrt(rest[0])
    if isinstance(value, sp.MatPow) and not is_positive(value.base):
        # SymPy would merge the exponents and take the root of A^2 for A, whatever the signs of its eigenvalues.
        raise InputError(f"sqrt of {value} is the absolute value of {value.base}; declare that with rs.covariance")
    return value**sp.S.Half


def is_symmetric(expr: sp.MatrixExpr) -> bool:
    """Whether the structure of `expr` shows it to be symmetric."""
    if isinstance(expr, sp.MatPow | sp.Transpose):
        return is_symmetric(expr.args[0])
    if isinstance(expr, sp.MatAdd) and all(map(is_symmetric, expr.args)):
        return True
    if isinstance(expr, sp.MatMul):
        return is_palindrome(expr.as_coeff_matrices()[1], is_symmetric)
    return bool(expr.rows == expr.cols and (expr.rows == 1 or expr.doit() == expr.T.doit()))


def is_hermitian(expr: sp.MatrixExpr) -> bool:
    """Whether the structure of `expr` shows it to equal its adjoint, if its symbols are real."""
    if not is_complex(expr):
        return is_symmetric(expr)
    if isinstance(expr, sp.MatPow | sp.Transpose):
        return is_hermitian(expr.args[0])
    if isinstance(expr, sp.MatAdd) and all(map(is_hermitian, expr.args)):
        return True
    if isinstance(expr, sp.MatMul):
        scale, factors = expr.as_coeff_matrices()
        return bool(scale.is_real or not is_complex(scale)) and is_palindrome(factors, is_hermitian, are_adjoints)
    return bool(expr.doit() == adjoint(expr).doit())


def is_positive(expr: sp.MatrixExpr) -> bool:
    """Whether the structure of `expr` shows it to be positive semi-definite.

    A scalar factor counts unless it is known to be negative or complex. `reality.is_nonnegative` asks for proof.
    """
    if isinstance(expr, sp.MatPow):
        return is_positive(expr.base) or bool(expr.exp.is_even and is_hermitian(expr.base))
    if isinstance(expr, sp.MatAdd | sp.Transpose):
        return all(map(is_positive, expr.args))
    if isinstance(expr, sp.MatMul):
        scale, factors = expr.as_coeff_matrices()
        if scale.is_negative or scale.as_coeff_Mul()[0] < 0 or (is_complex(scale) and not scale.is_real):
            return False
        return is_palindrome(factors, is_positive, are_adjoints)
    if isinstance(expr, sp.MatrixBase):
        return bool(is_hermitian(expr) and expr.is_positive_semidefinite)
    return isinstance(expr, sp.Identity | sp.ZeroMatrix) or getattr(expr, "positive", False)


def _are_transposes(left: sp.MatrixExpr, right: sp.MatrixExpr) -> bool:
    return right == left.T or (left == right and is_symmetric(left))


def are_adjoints(left: sp.MatrixExpr, right: sp.MatrixExpr) -> bool:
    return right == adjoint(left) or (left == right and is_hermitian(left))


def is_palindrome(factors: Sequence[sp.MatrixExpr], middle: Test, mirrors: Test = _are_transposes) -> bool:
    """Whether the product reads B M B', with M absent or passing the test `middle`."""
    half = len(factors) // 2
    return all(map(mirrors, factors[:half], reversed(factors))) and (len(factors) % 2 == 0 or middle(factors[half]))


def as_name(name: object) -> sp.core.symbol.Str:
    if not isinstance(name, str) or not name:
        raise InputError(f"a name must be a non-empty string; got {name!r}")
    return sp.core.symbol.Str(name)


def as_expression(value: object) -> sp.Expr:
    """`value` as a SymPy scalar or matrix expression. Text is never evaluated."""
    try:
        expr = sp.sympify(value, strict=True)
    except sp.SympifyError:
        expr = None
    if not isinstance(expr, sp.Expr):
        hint = "; make a symbol with rs.matrix or rs.vector, and give it an array in rs.evaluate"
        raise InputError(f"expected a SymPy expression; got {value!r}{hint if hasattr(value, 'shape') else ''}")
    return expr


def as_matrix(value: object, role: str) -> sp.MatrixExpr:
    expr = as_expression(value)
    if not isinstance(expr, sp.MatrixExpr):
        refuse_matrix_function(expr)
        raise InputError(f"{role} must be a matrix or a vector; got the scalar {expr}")
    return plain_adjoints(expr)


def refuse_matrix_function(expr: sp.Basic) -> None:
    """SymPy lets gamma(M) be written, and takes it for a scalar."""
    if isinstance(expr, sp.Function) and not isinstance(expr, AppliedUndef) and any(a.is_Matrix for a in expr.args):
        raise NotComputable(
            f"{expr} is a function of a matrix, which SymPy takes for a scalar: write it as rs.matrix_function(f, M)"
        )


def as_size(value: object) -> sp.Expr:
    size = as_expression(value)
    if isinstance(size, sp.MatrixExpr) or size.is_positive is False or (size.is_number and not size.is_Integer):
        raise InputError(f"a size must be a positive integer or a symbol; got {value!r}")
    return size


def same_size(first: sp.Expr, second: sp.Expr) -> bool:
    return bool(first == second or sp.expand(first - second) == 0)
