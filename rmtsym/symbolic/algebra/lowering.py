"""From a SymPy expression to the normal form, one rule for each kind of node."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache, reduce, singledispatch
from operator import mul

import sympy as sp

from ...core.errors import InputError
from ...core.fields import conjugate
from ...core.floats import without_floats
from ...core.matrices import Ones
from ...core.reality import is_nonnegative, is_real
from ...core.scalars import Dot, LogDet, Tr, product
from .atoms import Atom, opaque
from .coefficients import Coefficient
from .polynomial import ATOMIC, Polynomial, peel
from .words import Letter, join, letter

HIGHEST_POWER = 64


@lru_cache(maxsize=1 << 12)
def lower(expr: sp.Expr) -> Polynomial:
    """The normal form of a checked expression. Do not change the result in place: it is shared."""
    # A matrix that is written out says that it `has` only what its entries have.
    return _lower(expr) if expr.is_Matrix or expr.has(*ATOMIC) else Polynomial.scalar(Coefficient.of(expr))


@singledispatch
def _lower(expr: sp.Expr) -> Polynomial:
    if isinstance(expr, sp.MatrixExpr):
        return Polynomial.of_word((letter(expr),))
    return Polynomial.scalar(1, (opaque(expr),))


@_lower.register(sp.MatAdd)
@_lower.register(sp.Add)
def _(expr: sp.Expr) -> Polynomial:
    return Polynomial.sum(map(lower, expr.args))


@_lower.register(sp.MatMul)
@_lower.register(sp.Mul)
def _(expr: sp.Expr) -> Polynomial:
    return reduce(mul, map(lower, expr.args))


@_lower.register(sp.MatPow)
@_lower.register(sp.Pow)
def _(expr: sp.Expr) -> Polynomial:
    exponent = without_floats(expr.exp)
    if isinstance(expr.base, sp.Abs) and exponent.is_even and exponent > 0:
        inner = expr.base.args[0]
        if (mirror := _conjugate(inner)) is not None:
            return (lower(inner) * mirror) ** Fraction(int(exponent) // 2)
    if not exponent.is_Rational or (not expr.is_Matrix and not (exponent.is_Integer and exponent > 0)):
        return _lower.dispatch(object)(expr)
    if abs(exponent) > HIGHEST_POWER:
        raise InputError(f"the exponent {exponent} of {expr.base} is past the limit of {HIGHEST_POWER}")
    return lower(expr.base) ** Fraction(int(exponent.p), int(exponent.q))


@_lower.register(sp.Transpose)
def _(expr: sp.Transpose) -> Polynomial:
    return lower(expr.arg).T


@_lower.register(sp.Adjoint)
def _(expr: sp.Adjoint) -> Polynomial:
    """X* is the transpose of the conjugate of X, which SymPy writes as Adjoint(X.T)."""
    is_conjugate = isinstance(expr.arg, sp.Transpose)
    return Polynomial.of_word((letter(expr) if is_conjugate else letter(expr.T).T,))


@_lower.register(sp.Identity)
def _(expr: sp.Identity) -> Polynomial:
    return Polynomial.of_word((), expr.shape)


@_lower.register(sp.ZeroMatrix)
def _(expr: sp.ZeroMatrix) -> Polynomial:
    return Polynomial({}, expr.shape)


@_lower.register(sp.OneMatrix)
def _(expr: sp.OneMatrix) -> Polynomial:
    column = () if expr.rows == 1 else (letter(Ones(expr.rows)),)
    row = () if expr.cols == 1 else (letter(Ones(expr.cols)).T,)
    return Polynomial.of_word(column + row, expr.shape)


@_lower.register(sp.Trace)
@_lower.register(Tr)
def _(expr: Tr) -> Polynomial:
    return lower(expr.arg).trace()


@_lower.register(Dot)
def _(expr: Dot) -> Polynomial:
    return (lower(expr.left).T * lower(expr.right)).trace()


@_lower.register(sp.re)
@_lower.register(sp.im)
@_lower.register(sp.conjugate)
def _(expr: sp.Function) -> Polynomial:
    inner, mirror = lower(expr.args[0]), _conjugate(expr.args[0])
    if mirror is None:
        return _lower.dispatch(object)(expr)
    if all(is_real(atom.node) for atom in inner.atoms()):
        return Polynomial({key: Coefficient.of(expr.func(value.expr())) for key, value in inner.terms.items()})
    if isinstance(expr, sp.conjugate):
        return mirror
    return (inner + mirror) * lower(sp.S.Half) if isinstance(expr, sp.re) else (mirror - inner) * lower(sp.I / 2)


def _conjugate(scalar: sp.Expr) -> Polynomial | None:
    """None if it holds a function of matrices that may be complex, such as a log det."""
    inner = lower(scalar)
    return conjugated(inner) if all(map(_has_conjugate, inner.atoms())) else None


def _has_conjugate(atom: Atom) -> bool:
    return bool(atom.word or is_real(atom.node) or not conjugate(atom.node).has(sp.conjugate(atom.node)))


def conjugated(polynomial: Polynomial) -> Polynomial:
    """The conjugate of a scalar, or of each entry of a matrix."""

    def of_coefficient(value: Coefficient) -> Coefficient:
        is_plain = value.ring is None or all(map(is_real, value.ring.generators))
        return value if is_plain else Coefficient.of(conjugate(value.expr()))

    def of_atom(atom: Atom) -> Polynomial:
        mirror = conjugate(atom.node)
        return lower(mirror) if _has_conjugate(atom) else Polynomial.scalar(1, (opaque(mirror),))

    plain = Polynomial({key: of_coefficient(value) for key, value in polynomial.terms.items()}, polynomial.shape)
    letters = {part: lower(conjugate(part.node)) for part in polynomial.letters() if not is_real(part.base)}
    return plain.replace(letters, {a: of_atom(a) for a in polynomial.atoms() if not (a.word or is_real(a.node))})


def is_real_valued(scalar: sp.Expr) -> bool:
    """Whether its normal form is its own conjugate, as that of tr(A B C) + tr(A C B) is for Hermitian matrices."""
    return is_real(scalar) or conjugated(lower(scalar)) == lower(scalar)


def with_conjugates(images: Mapping[sp.MatrixExpr, Polynomial]) -> dict[sp.MatrixExpr, Polynomial]:
    """The `images` for a substitution, and those of the conjugates that are letters of their own."""
    mirrors = {base: letter(base).bar.base for base in images}
    return {mirror: conjugated(images[base]) for base, mirror in mirrors.items() if mirror != base} | dict(images)


@_lower.register(sp.log)
def _(expr: sp.log) -> Polynomial:
    if isinstance(expr.args[0], sp.Determinant):
        return lower(LogDet(expr.args[0].arg))
    return _lower.dispatch(object)(expr)


@_lower.register(LogDet)
def _(expr: LogDet) -> Polynomial:
    """Factors with a positive determinant come out. Others may not, since their signs or their angles could cancel."""
    matrix, size = lower(expr.arg), expr.arg.rows
    if len(matrix.terms) != 1:
        return _logdet(matrix.expr())
    factor, word = matrix.monomial_parts()
    scale, total = factor.expr(), Polynomial({})
    before, middle, after = peel(word, lambda part: part.rows == part.cols)
    for part in filter(_is_positive, before + after):
        total += _logdet(part.base) * Coefficient.of(sp.Rational(part.power.numerator, part.power.denominator))
    rest = join(*((part,) for part in before if not _is_positive(part)), middle)
    rest = join(rest, *((part,) for part in after if not _is_positive(part)))
    # B M B* with a square B, as when a covariance is given by any factor of it.
    while len(rest) > 2 and rest[0].rows == rest[0].cols and rest[0].H is rest[-1]:
        total += _logdet(product([rest[0].node, rest[-1].node]))
        rest = rest[1:-1]
    left = product([part.node for part in rest] or [sp.Identity(size)])
    if is_nonnegative(scale):
        total += lower(size * sp.expand_log(sp.log(scale), force=_is_one_sided(scale)))
    elif is_nonnegative(left):
        total += _logdet(scale * sp.Identity(size))
    else:
        left = sp.MatMul(scale, left).doit(deep=False)
    if not rest:
        return total
    return total + (_logdet(left) if len(rest) == len(word) else lower(LogDet(left)))


def _logdet(matrix: sp.MatrixExpr) -> Polynomial:
    return Polynomial.scalar(1, (opaque(LogDet(matrix)),))


def _is_positive(part: Letter) -> bool:
    return bool(getattr(part.base, "positive", False) and is_nonnegative(part.base))


def _is_one_sided(scale: sp.Expr) -> bool:
    """Whether a positive scale is a single power, such as 1/(n - 1), whose base must then be positive too."""
    return bool(scale.is_Pow and scale.exp.is_odd)
