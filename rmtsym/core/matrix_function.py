"""A scalar function, applied to the eigenvalues of a matrix."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .errors import InputError, NotComputable
from .fields import conjugate, is_complex
from .matrices import Argument, MatrixNode, as_expression, as_matrix, is_hermitian, is_symmetric, same_size
from .parse import KERNEL_FUNCTIONS, formula, shorten
from .reality import is_nonnegative, is_real
from .scalars import product
from .tree import nodes
from .types import Expression
from .variables import DiagonalFunction, RandomDiagonal, RandomSource

# Every MatrixFunction binds this, so that equal functions compare equal, in any process.
EIGENVALUE = sp.Dummy("t", real=True, dummy_index=3)
_NONNEGATIVE = sp.Dummy("t", nonnegative=True)


class MatrixFunction(MatrixNode):
    """V f(D) V^-1 for the matrix V D V^-1, whose eigenvalues are real. Arguments: a Lambda, the matrix."""

    function = Argument[sp.Lambda](0)
    matrix = Argument[sp.MatrixExpr](1)
    precedence = PRECEDENCE["Func"]

    @staticmethod
    def of(image: sp.Expr, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        """`image` is the function's value at `EIGENVALUE`."""
        if not image.has(EIGENVALUE):
            return image * sp.Identity(matrix.rows)
        return matrix if image == EIGENVALUE else MatrixFunction(sp.Lambda(EIGENVALUE, image), matrix)

    @property
    def image(self) -> sp.Expr:
        return self.function(EIGENVALUE)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.matrix.shape

    @property
    def _signed_image(self) -> sp.Expr:
        return self.function(_NONNEGATIVE if is_nonnegative(self.matrix) else EIGENVALUE)

    @property
    def positive(self) -> bool:  # type: ignore[override]
        return is_nonnegative(self._signed_image) and is_hermitian(self.matrix)

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return self._signed_image, self.matrix

    def conjugated(self) -> sp.MatrixExpr:
        image = self.image.xreplace({sp.I: -sp.I})
        if not is_complex(self.matrix):
            return MatrixFunction.of(image, self.matrix)
        return MatrixFunction.of(image, self.matrix.T if is_hermitian(self.matrix) else conjugate(self.matrix))

    _eval_conjugate = conjugated

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if is_symmetric(self.matrix) else MatrixFunction(self.function, self.matrix.T)

    def _eval_adjoint(self) -> sp.MatrixExpr:
        if is_hermitian(self.matrix):
            return MatrixFunction.of(self.image.xreplace({sp.I: -sp.I}), self.matrix)
        return self.conjugated().T

    def _sympystr(self, printer: Any) -> str:
        if self.image.args == (EIGENVALUE,):
            return f"{self.image.func.__name__}({printer._print(self.matrix)})"
        letter = self._letter()
        return (
            f"matrix_function(lambda {letter}: {printer._print(self.function(letter))}, {printer._print(self.matrix)})"
        )

    def _latex(self, printer: Any) -> str:
        matrix = printer._print(self.matrix)
        if self.image.args == (EIGENVALUE,):
            return rf"\operatorname{{{self.image.func.__name__}}}\left({matrix}\right)"
        letter = self._letter()
        return rf"\left[{printer._print(self.function(letter))}\right]_{{{printer._print(letter)} = {matrix}}}"

    def _letter(self) -> sp.Symbol:
        taken = {symbol.name for symbol in self.free_symbols}
        return sp.Symbol(next((name for name in "txsy" if name not in taken), "t_0"), real=True)


def matrix_function(function: str | Callable[[Expression], object], matrix: object) -> Expression:
    """f(M), for a square matrix with real eigenvalues. `function` is text in t, or takes and gives a SymPy scalar.

    Where the formula is 0/0 at an eigenvalue of 0, as (1 - exp(-t))/t is, its limit is taken.
    """
    square = as_matrix(matrix, "the second argument of matrix_function")
    if not same_size(*square.shape):
        raise InputError(f"a function of a matrix needs a square one; {square} has shape {square.shape}")
    if isinstance(function, str):
        return _plainest(formula(function, {"t": EIGENVALUE}, "the function", KERNEL_FUNCTIONS), square)
    if not callable(function) or isinstance(function, sp.Symbol):
        raise InputError(
            f'the function must be text in t, such as "exp(-t)", or a callable, such as lambda t: sp.exp(-t); got '
            f"{shorten(function)}"
        )
    try:
        result = function(EIGENVALUE)
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"the function must take one SymPy symbol: write it with sp.exp and sp.Piecewise, and not with NumPy or "
            f"if ({error})"
        ) from None
    image = as_expression(result)
    if image.is_Matrix or any(node.is_Matrix and node.has(EIGENVALUE) for node in nodes(image)):
        raise InputError(f"the function must be a scalar formula in its argument; got {shorten(image)}")
    return _plainest(image, square)


def _plainest(image: sp.Expr, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """exp(i H) is a complex function of H, and a function of a random diagonal is one of each entry."""
    scale, bare, shift = affine(matrix)
    is_entrywise = isinstance(bare, RandomDiagonal | DiagonalFunction)
    if not (is_entrywise or sp.Tuple(scale, shift).has(sp.I)):
        return MatrixFunction.of(image, matrix)
    image = image.xreplace({EIGENVALUE: scale * EIGENVALUE + shift})
    return bare.apply(lambda t: image.xreplace({EIGENVALUE: t})) if is_entrywise else MatrixFunction.of(image, bare)


def is_fixed_function(node: sp.Basic) -> bool:
    """Whether it is a real function of a real fixed matrix, which an engine may take for one more fixed matrix."""
    is_fixed = isinstance(node, MatrixFunction) and not any(isinstance(x, RandomSource) for x in nodes(node))
    return is_fixed and is_real(node)


def affine(matrix: sp.MatrixExpr) -> tuple[sp.Expr, sp.MatrixExpr, sp.Expr]:
    """(a, B, b) such that `matrix` is a B + b I, with as much as possible in a and b."""
    if isinstance(matrix, sp.MatMul):
        scale, factors = matrix.as_coeff_matrices()
        inner, bare, shift = affine(factors[0]) if len(factors) == 1 else (sp.S.One, product(factors), sp.S.Zero)
        return scale * inner, bare, scale * shift
    if isinstance(matrix, sp.Identity):
        return sp.S.Zero, matrix, sp.S.One
    if not isinstance(matrix, sp.MatAdd):
        return sp.S.One, matrix, sp.S.Zero
    parts = [affine(term) for term in matrix.args]
    shift, terms = sp.Add(*(part[2] for part in parts)), [part[:2] for part in parts if part[0] != 0]
    if len(terms) < 2:
        return (*terms[0], shift) if terms else (sp.S.Zero, sp.Identity(matrix.rows), shift)
    shared = set.intersection(
        *(set(sp.Mul.make_args(abs(a.as_coeff_Mul()[0]) * a.as_coeff_Mul()[1])) for a, _ in terms)
    )
    common = sp.Mul(*shared) * (-1 if all(a.could_extract_minus_sign() for a, _ in terms) else 1)
    return common, sp.MatAdd(*(a / common * bare for a, bare in terms)).doit(deep=False), shift


@lru_cache(maxsize=256)
def at_zero(image: sp.Expr) -> sp.Expr:
    """The value at an eigenvalue of 0, or else the limit from above. It may be infinite."""
    value = image.xreplace({EIGENVALUE: sp.S.Zero})
    if not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return value
    small = sp.Dummy(positive=True)
    try:
        value = sp.limit(image.xreplace({EIGENVALUE: small}), small, 0)
    except (NotImplementedError, ValueError, TypeError, sp.PoleError):
        value = sp.nan
    return sp.oo if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.Limit, sp.AccumBounds) else value


def undefined(node: MatrixFunction) -> NotComputable:
    return NotComputable(
        f"{shorten(node)} does not exist here: the function is infinite or undefined at an eigenvalue, as a log is "
        "at 0 and a root below 0"
    )


def not_real(node: MatrixFunction) -> NotComputable:
    return NotComputable(
        f"{shorten(node)} needs a matrix with real eigenvalues and a basis of eigenvectors, such as a symmetric one"
    )
