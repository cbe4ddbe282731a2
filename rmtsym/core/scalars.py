"""Scalars made of matrices. They commute, unlike SymPy's 1 x 1 matrix expressions."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import sympy as sp

import rmtsym

from .errors import InputError, NotComputable
from .fields import conjugate, is_complex
from .matrices import Argument, Indivisible, Ones, as_matrix, is_symmetric, same_size
from .reality import are_adjoint, is_nonnegative, is_real
from .types import Expression


class ScalarNode(Indivisible, sp.Expr):
    """Base of the scalars whose arguments are matrices. By default LaTeX shows it as `operator` of its argument."""

    operator: str
    is_commutative = True
    is_complex = True
    is_number = False

    def _eval_is_real(self) -> bool | None:
        return self._is_real() or None

    def _is_real(self) -> bool:
        return all(map(is_real, self.args))

    def _xreplace(self, rule: Any) -> tuple[sp.Expr, bool]:
        # SymPy's signsimp, which Abs and simplify call, would put a scalar product in place of a sum of matrices.
        if isinstance(rule, dict) and any(isinstance(old, sp.MatAdd) for old in rule):
            rule = {old: new for old, new in rule.items() if not isinstance(old, sp.MatAdd) or new.is_Matrix}
        return super()._xreplace(rule)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return rmtsym.derivative(self, symbol)

    def _eval_expand_mul(self, **hints: Any) -> sp.Expr:
        # The brackets that shorten a moment are multiplied out, so that it still cancels against its terms.
        return rmtsym.normal_form(self) if brackets(self) else self

    def _pythoncode(self, printer: Any) -> str:
        raise NotComputable(
            f"lambdify has no code for {self}. Make it an argument, with dummify=True, or use rs.evaluate, which "
            "takes arrays for the scalars too"
        )

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        body = self._latex_body(printer)
        return body if exp is None else rf"\left({body}\right)^{{{exp}}}"

    def _latex_body(self, printer: Any) -> str:
        return rf"{self.operator}\left({printer._print(self.args[0])}\right)"


class Tr(ScalarNode):
    """The trace."""

    keyword = "tr"
    operator = r"\operatorname{tr}"

    def __new__(cls, arg: sp.MatrixExpr) -> sp.Expr:
        if isinstance(arg, sp.MatrixBase):
            return arg.trace()
        scale, factors = _split(arg)
        if not factors:
            return scale * arg.rows
        if all(map(_is_plain, factors)):
            return scale * trace_of(factors)
        return scale * sp.Expr.__new__(cls, product(factors))

    arg = Argument[sp.MatrixExpr](0)

    @property
    def nonnegative_parts(self) -> tuple[sp.Expr, ...]:
        return self.args

    def _is_real(self) -> bool:
        return super()._is_real() or _has_real_trace(_factors(self.arg))

    def conjugated(self) -> sp.Expr:
        return self if is_real(self) else Tr(conjugate(self.arg))


class LogDet(ScalarNode):
    """The logarithm of the determinant: the principal one, if that is complex."""

    keyword = "logdet"
    operator = r"\log\det"

    def __new__(cls, arg: sp.MatrixExpr) -> sp.Expr:
        return sp.S.Zero if isinstance(arg, sp.Identity) else sp.Expr.__new__(cls, arg)

    arg = Argument[sp.MatrixExpr](0)

    def _is_real(self) -> bool:
        return is_nonnegative(self.arg)


class Dot(ScalarNode):
    """The product u'v of two column vectors. Neither is conjugated here: `dot` has conjugated the first."""

    def __new__(cls, left: sp.MatrixExpr, right: sp.MatrixExpr) -> sp.Expr:
        if isinstance(left, sp.MatrixBase) and isinstance(right, sp.MatrixBase):
            return left.dot(right)
        (a, before), (b, after) = _split(left), _split(right)
        if a * b == 0:
            return sp.S.Zero
        if before and after and all(map(_is_plain, before + after)):
            return a * b * form_of(_transposed(before) + after)
        if a == b == 1 or not (before and after):
            return sp.Expr.__new__(cls, _unwrapped(left), _unwrapped(right))
        return a * b * sp.Expr.__new__(cls, product(before), product(after))

    left = Argument[sp.MatrixExpr](0)
    right = Argument[sp.MatrixExpr](1)

    @property
    def nonnegative_parts(self) -> tuple[sp.Expr, ...]:
        left = _factors(self.left)
        row = [factor.T for factor in reversed(left)] if is_complex(self.left) else _transposed(left)
        return (product([*row, *_factors(self.right)]),)

    @property
    def first(self) -> sp.MatrixExpr:
        """The first argument of `dot`."""
        return conjugate(self.left) if is_complex(self.left) else self.left

    @property
    def is_square_norm(self) -> bool:
        return bool(self.first == self.right)

    def _is_real(self) -> bool:
        return super()._is_real() or _has_real_trace(_factors(self.nonnegative_parts[0]))

    def conjugated(self) -> sp.Expr:
        return self if is_real(self) else Dot(conjugate(self.left), conjugate(self.right))

    def _sympystr(self, printer: Any) -> str:
        return f"dot({printer._print(self.first)}, {printer._print(self.right)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        if self.is_square_norm and exp is not None and exp.isdigit():
            return rf"\left\|{printer._print(self.first)}\right\|^{{{2 * int(exp)}}}"
        return super()._latex(printer, exp)

    def _latex_body(self, printer: Any) -> str:
        left, right = printer._print(self.first), printer._print(self.right)
        if self.is_square_norm:
            return rf"\left\|{left}\right\|^{{2}}"
        if isinstance(self.left, sp.MatAdd | sp.MatMul) or "^" in left:
            left = rf"\left({left}\right)"
        if isinstance(self.right, sp.MatAdd) or right.startswith("-"):
            right = rf"\left({right}\right)"
        return rf"{left}^{{*}} {right}" if is_complex(self.left) else rf"{left}^{{\top}} {right}"


class Provided(ScalarNode):
    """A factor equal to 1, which carries the condition under which the moment that it multiplies exists."""

    keyword = "provided"
    is_positive = True

    def __new__(cls, condition: sp.Basic) -> sp.Expr:
        if condition == sp.false:
            raise NotComputable("the moment does not exist at these values: one of its conditions fails")
        return sp.S.One if condition == sp.true else sp.Expr.__new__(cls, condition)

    condition = Argument[sp.Basic](0)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> None:
        if self.condition.subs(old, new) == sp.false:
            raise NotComputable(f"the moment exists in this form only for {self.condition}, and {old} = {new}")

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr:
        return self

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero

    def _pythoncode(self, printer: Any) -> str:
        if self.condition.has(sp.MatrixExpr):
            return super()._pythoncode(printer)
        return str(printer._print(sp.Piecewise((1, self.condition), (sp.nan, True))))

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _latex_body(self, printer: Any) -> str:
        return rf"\left[\text{{for }} {printer._print(self.condition)}\right]"


def tr(matrix: object) -> Expression:
    """The trace of a square matrix, as a scalar."""
    return Tr(_square(matrix, "tr"))


def logdet(matrix: object) -> Expression:
    """The logarithm of the determinant of a square matrix, as a scalar."""
    return LogDet(_square(matrix, "logdet"))


def dot(left: object, right: object) -> Expression:
    """The inner product of two column vectors, as a scalar. The first is conjugated if it is written as complex."""
    u, v = as_matrix(left, "each argument of dot"), as_matrix(right, "each argument of dot")
    if u.cols != 1 or v.cols != 1 or not same_size(u.rows, v.rows):
        raise InputError(f"dot needs two columns of one length; {u} has shape {u.shape} and {v} has shape {v.shape}")
    return Dot(conjugate(u) if is_complex(u) else u, v)


def split_conditions(expr: sp.Expr) -> tuple[sp.Expr, list[sp.Basic]]:
    """`expr` without its conditions of existence, and those conditions."""
    found = sorted(expr.atoms(Provided), key=str)
    bare = expr.xreplace(dict.fromkeys(found, sp.S.One))
    return bare.doit(deep=False) if found and bare.is_Matrix else bare, [factor.condition for factor in found]


def brackets(expr: sp.Expr) -> list[sp.MatrixExpr]:
    """The sums of two matrices that stand in `expr` as one factor. See `named.Bracket`."""
    return [node for node in expr.atoms(sp.MatrixExpr) if hasattr(node, "is_bracket")]


def trace_of(factors: Sequence[sp.MatrixExpr]) -> sp.Expr:
    """The trace of a product, rotated and transposed to the one form in which it is always shown.

    The engines compare traces as words, in `symbolic.algebra`. All their results are spelt through this function.
    """
    factors = list(factors)
    if not _is_aligned(factors + factors[:1]):
        return sp.Expr.__new__(Tr, product(factors))
    turns = [side[i:] + side[:i] for side in (factors, _transposed(factors)) for i in range(len(factors))]
    # Rotating keeps the letter of a power whole, so merge the powers that a rotation brings together.
    merged = min(map(_merged, turns), key=lambda turn: (len(turn), _order(turn)))
    if not merged:
        return factors[0].rows
    if len(merged) < len(factors):
        return trace_of(merged)
    for i, factor in enumerate(merged):
        if factor.rows == 1 and len(merged) > 1:
            return form_of(merged[i:] + merged[:i])
    return sp.Expr.__new__(Tr, product(merged))


def form_of(factors: Sequence[sp.MatrixExpr]) -> sp.Expr:
    """The 1 x 1 product u' A ... v as a scalar, in the one form in which it is always shown."""
    factors = _merged(list(factors))
    for i, factor in enumerate(factors[:-1], 1):
        if factor.cols == 1:
            return form_of(factors[:i]) * form_of(factors[i:])
    if len(factors) < 2:
        return sp.Expr.__new__(Tr, factors[0]) if factors else sp.S.One
    if len(factors) == 2 and isinstance(factors[1], Ones) and factors[0] == factors[1].T:
        return factors[1].rows
    first, *rest = min(factors, _transposed(factors), key=_order)
    return sp.Expr.__new__(Dot, transposed_factor(first), product(rest))


def product(factors: Sequence[sp.Expr]) -> sp.MatrixExpr:
    """The product as given, without SymPy's slow rewriting."""
    return factors[0] if len(factors) == 1 else sp.Basic.__new__(sp.MatMul, *factors)


def _square(value: object, operation: str) -> sp.MatrixExpr:
    matrix = as_matrix(value, f"the argument of {operation}")
    if not same_size(*matrix.shape):
        raise InputError(f"{operation} needs a square matrix; {matrix} has shape {matrix.shape}")
    return matrix


def _split(matrix: sp.MatrixExpr) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
    """The scalar factor of a product and its matrices, identities left out."""
    if isinstance(matrix, sp.MatMul):
        scale, factors = matrix.as_coeff_matrices()
        parts = [_split(factor) for factor in factors]
        return sp.Mul(scale, *(part[0] for part in parts)), [factor for part in parts for factor in part[1]]
    if isinstance(matrix, sp.ZeroMatrix):
        return sp.S.Zero, []
    if isinstance(matrix, sp.MatPow | sp.Transpose) and isinstance(matrix.args[0], sp.Identity):
        return sp.S.One, []
    return sp.S.One, [] if isinstance(matrix, sp.Identity) else [matrix]


def _factors(matrix: sp.MatrixExpr) -> list[sp.MatrixExpr]:
    scale, factors = _split(matrix)
    return factors if scale == 1 and factors else [matrix]


def _unwrapped(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """SymPy's simplify leaves products of one factor behind."""
    return _unwrapped(matrix.args[0]) if isinstance(matrix, sp.MatMul) and len(matrix.args) == 1 else matrix


def _is_plain(factor: sp.MatrixExpr) -> bool:
    """Whether `factor` is a fixed symbol, or a power, transpose or adjoint of one."""
    if isinstance(factor, sp.MatPow):
        return same_size(*factor.shape) and _is_plain(factor.base)
    if isinstance(factor, sp.Transpose | sp.Adjoint):
        return _is_plain(factor.arg)
    return isinstance(factor, sp.MatrixSymbol | Ones)


def _has_real_trace(factors: list[sp.MatrixExpr]) -> bool:
    """Whether the adjoint of a complex product is one of its rotations, as that of two Hermitian matrices is."""
    turns = (factors[k:] + factors[:k] for k in range(len(factors)))
    return any(map(is_complex, factors)) and any(all(map(are_adjoint, turn, reversed(factors))) for turn in turns)


def _is_aligned(factors: list[sp.MatrixExpr]) -> bool:
    return all(same_size(factors[i].cols, factors[i + 1].rows) for i in range(len(factors) - 1))


def _merged(factors: list[sp.MatrixExpr]) -> list[sp.MatrixExpr]:
    merged = []
    for base, group in groupby(factors, key=lambda factor: factor.base if isinstance(factor, sp.MatPow) else factor):
        run = list(group)
        if len(run) == 1 or base.rows != base.cols:
            merged += run
        elif exponent := sum(factor.exp if isinstance(factor, sp.MatPow) else 1 for factor in run):
            merged.append(power(base, sp.S(exponent)))
    return merged if len(merged) == len(factors) else _merged(merged)


def power(base: sp.MatrixExpr, exponent: sp.Expr) -> sp.MatrixExpr:
    """The power as given, without SymPy's rewriting."""
    return base if exponent == 1 else sp.Inverse(base) if exponent == -1 else sp.MatPow(base, exponent)


def _transposed(factors: list[sp.MatrixExpr]) -> list[sp.MatrixExpr]:
    return [transposed_factor(factor) for factor in reversed(factors)]


@lru_cache(maxsize=4096)
def transposed_factor(factor: sp.MatrixExpr) -> sp.MatrixExpr:
    if isinstance(factor, sp.Transpose):
        return factor.arg
    if isinstance(factor, sp.MatPow):
        return power(transposed_factor(factor.base), factor.exp)
    if isinstance(factor, sp.Adjoint):
        return factor.T
    return factor if is_symmetric(factor) else sp.Transpose(factor)


def _order(factors: list[sp.MatrixExpr]) -> tuple[int, list[str]]:
    """Fewest transposes and conjugates first, then alphabetical."""
    names = [_name(factor) for factor in factors]
    return sum(".T" in name or "conj(" in name for name in names), names


@lru_cache(maxsize=4096)
def _name(factor: sp.MatrixExpr) -> str:
    return str(factor)
