"""Signals that vanish by symmetry, which no finite expansion can show."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import product

import sympy as sp

from ...core.classes import MEANS
from ...core.samples import Average, Scatter, Statistic
from ...core.scalars import Dot, Tr
from ...core.variables import NewPoint
from ..smoothing import GaussianMoment, Mehler, Smoothed, parity, polynomial_parts
from .region import RegionPoint, vanishes

# The parity of zero, which is both even (1) and odd (-1). None is neither.
_ANY = 0
_ODD = (sp.sin, sp.tan, sp.asin, sp.atan, sp.sinh, sp.tanh, sp.asinh, sp.atanh, sp.erf, sp.sign)
_EVEN = (sp.cos, sp.cosh, sp.sech, sp.Abs)


def has_no_signal(score: sp.Expr, point: RegionPoint) -> bool:
    """Whether every term of a score has one mean in both classes, because a change of signs preserves the laws."""
    if not (vanishes(point.square) or vanishes(point.mu)):
        return False
    terms = [term for term in sp.Add.make_args(score) if term.has(NewPoint)]
    if not vanishes(point.mu):
        # The new point of one class is minus that of the other.
        return all(_parity(frozenset({"x"}), False)(term) in (1, _ANY) for term in terms)
    flips = ({"x"}, {"x1"}, {"x2"}, {"x1", "x2"}, {"x1", "x2", "u1", "u2"}, {"x", "x1", "x2", "u1", "u2"})
    return all(any(_parity(frozenset(flip), True)(term) in (-1, _ANY) for flip in flips) for term in terms)


def is_constant_when_centred(expr: sp.Expr) -> bool:
    """Whether each of its random terms is zero once both means are."""
    return all(_parity(frozenset(), True)(x) == _ANY for x in sp.Add.make_args(sp.expand_mul(expr)) if x.has(Statistic))


def ignores_scale(expr: sp.Expr, points: Iterable[sp.Basic]) -> bool:
    """Whether an expression sees only the direction of each of these points."""
    return all(_degree(expr, point) == 0 for point in points)


@lru_cache(maxsize=1 << 12)
def _degree(expr: sp.Basic, point: sp.Basic) -> sp.Expr | None:
    """The degree of homogeneity in a point, if there is one."""
    if expr == point or not expr.has(point):
        return sp.Integer(expr == point)
    parts = [_degree(arg, point) for arg in (expr.args[:1] if isinstance(expr, Average) else expr.args)]
    if None in parts:
        return None
    if isinstance(expr, sp.Add):
        return parts[0] if len(set(parts)) == 1 else None
    if isinstance(expr, sp.Mul | Dot | Tr | Average | sp.Transpose):
        return sp.Add(*parts)
    if isinstance(expr, sp.Pow | sp.MatPow) and expr.exp.is_Rational:
        return parts[0] * expr.exp
    return None if any(parts) else sp.S.Zero


@cache
def _parity(flipped: frozenset[str], centred: bool) -> Callable[[sp.Basic], int | None]:
    """Whether an expression is even or odd in the named points. With `centred`, both means are zero."""

    @lru_cache(maxsize=1 << 12)
    def of(expr: sp.Basic) -> int | None:
        if isinstance(expr, NewPoint | Statistic):
            name = expr.name if isinstance(expr, NewPoint) else expr.sample.name
            return -1 if name in flipped and not isinstance(expr, Scatter) else 1
        if expr.is_Atom or isinstance(expr, sp.MatrixSymbol):
            return _ANY if expr is sp.S.Zero or (centred and expr in MEANS) else 1
        parts = [of(arg) for arg in (expr.args[:1] if isinstance(expr, Average) else expr.args)]
        if isinstance(expr, sp.Add):
            kinds = set(parts) - {_ANY}
            return kinds.pop() if len(kinds) == 1 else None if kinds else _ANY
        if isinstance(expr, sp.Mul | Dot | Tr | Average | sp.Transpose):
            return _ANY if _ANY in parts else None if None in parts else (-1) ** parts.count(-1)
        if isinstance(expr, sp.Pow | sp.MatPow) and expr.exp.is_Integer and parts[0] == -1:
            return -1 if expr.exp.is_odd else 1
        if isinstance(expr, GaussianMoment):
            return _of_moment(expr, parts[len(expr.functions) :])
        if parts == [-1]:
            return -1 if isinstance(expr, _ODD) else 1 if isinstance(expr, _EVEN) else None
        return 1 if set(parts) <= {1, _ANY} else None

    return of


def _of_moment(node: GaussianMoment, parts: list[int | None]) -> int | None:
    """`parts` are the parities of its arguments after the functions. A mean that changes sign reflects a function."""
    signs = list(map(parity, node.functions))
    if isinstance(node, Smoothed):
        # This keeps a constant apart from the function, so an odd one has the mean zero at zero.
        sign = signs[0] and signs[0] * (-1) ** int(node.k) * (
            signs[0] == 1 or polynomial_parts(*node.functions)[0] == 0
        )
        _, mean, variance = parts
        if variance == 1 and mean in (1, _ANY):
            return _ANY if mean == _ANY and sign == -1 else 1
        return sign or None if (mean, variance) == (-1, 1) else None
    if not isinstance(node, Mehler):
        return 1 if set(parts) <= {1, _ANY} else None
    first, first_variance, second, second_variance, covariance = parts
    if (first_variance, second_variance) == (1, 1):
        for flips in product((1, -1), repeat=2):
            wanted = zip((first, second, covariance), (*flips, flips[0] * flips[1]), strict=True)
            factors = [1 if flip == 1 else sign for flip, sign in zip(flips, signs, strict=True)]
            if all(part in (flip, _ANY) for part, flip in wanted) and None not in factors:
                return 1 if factors[0] == factors[1] else -1
    return None
