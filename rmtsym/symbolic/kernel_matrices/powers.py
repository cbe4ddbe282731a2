"""The moments of the norms, and of the matrix of each power of the inner products."""

from functools import cache, cached_property
from typing import NamedTuple

import sympy as sp

from ...core.matrices import vector
from ...core.scalars import dot
from ...core.variables import gaussian
from ..derivative import derivative
from ..moments.expectations import expectation, variance
from .setting import C, by_class, leading, mu, n, order, p, x_i, x_j

# The moments of a degenerate part are sums of products of traces, with no signs. So C = I gives their orders.
_X, _Y, _Z = (gaussian(name, mu, sp.Identity(p)) for name in "xyz")
_FIXED = vector("u", p)


class NormMoments(NamedTuple):
    """The mean of |x|^2/p, the difference of its class means, its variance within classes, and the order of s_i."""

    mean: sp.Expr
    gap: sp.Expr
    variance: sp.Expr
    order: sp.Expr


@cache
def norms() -> NormMoments:
    means, spread = (by_class(moment(dot(x_i, x_i) / p)) for moment in (expectation, variance))
    size = max(order(means[1, 0]), order(spread[0, 0]) / 2)
    return NormMoments(leading(means[0, 0]), leading(means[1, 0]), leading(spread[0, 0]), size)


class PowerMatrix:
    """The matrix of g_ij^k, by the parts of its Hoeffding decomposition. Orders are exponents of p.

    The degenerate part is an inner product of centred features of the two points. Their covariance Sigma has the traces
    tr Sigma^2 = E k(x, z)^2 and tr Sigma^4 = E (E_y k(x, y) k(y, z))^2.

    With `orthogonal` it is the Hermite polynomial of g_ij instead, which holds no multiple of a lower power.
    """

    def __init__(self, k: int, orthogonal: bool = False) -> None:
        self.k, self.orthogonal = k, orthogonal

    def entry(self, x: sp.Expr, z: sp.Expr) -> sp.Expr:
        product = dot(x, z) / p
        if not self.orthogonal:
            return product**self.k
        spread = power(1).trace_of_square
        spread = spread.xreplace({C: sp.Identity(p)}).doit() if z in (_X, _Y, _Z) else spread
        return sp.Add(*(factor * product**j for j, factor in hermite(self.k, spread).items()))

    def degenerate(self, x: sp.Expr, z: sp.Expr) -> sp.Expr:
        entry = self.entry(x, z)
        return entry - expectation(entry, fixed=[x]) - expectation(entry, fixed=[z]) + expectation(entry)

    @cached_property
    def means(self) -> dict[tuple[int, int], sp.Expr]:
        return by_class(expectation(self.entry(x_i, x_j)))

    @cached_property
    def trace_of_square(self) -> sp.Expr:
        """tr Sigma^2 to leading order, where the classes are close."""
        x, z = (gaussian(name, sp.ZeroMatrix(p, 1), C) for name in ("x_i", "x_j"))
        return leading(expectation(self.degenerate(x, z) ** 2))

    @cached_property
    def second(self) -> sp.Expr:
        """The order of tr Sigma^2."""
        return order(expectation(self.degenerate(_X, _Z) ** 2))

    @cached_property
    def fourth(self) -> sp.Expr:
        """The order of tr Sigma^4."""
        path = expectation(self.degenerate(_X, _Y) * self.degenerate(_Y, _Z), fixed=[_X, _Z])
        return order(expectation(path**2))

    @property
    def bulk(self) -> sp.Expr:
        """The order of the root of the mean squared eigenvalue of the degenerate part."""
        return (1 + self.second) / 2

    @property
    def dimension(self) -> sp.Expr:
        """The order of the number of features that count, (tr Sigma^2)^2/tr Sigma^4."""
        return 2 * self.second - self.fourth

    @cached_property
    def degenerate_norm(self) -> sp.Expr:
        """From the mean of the trace of the fourth power. Four distinct points give n^4 tr Sigma^4, a point that is met
        once gives 0, and the other n^3 terms are each at most of the order of an entry's fourth moment."""
        return max(4 + self.fourth, 3 + order(expectation(self.entry(_X, _Z) ** 4))) / 4

    def one_point_norm(self, square: sp.Expr, centred: bool) -> sp.Expr:
        """n times the deviation of the part in one point. Centring leaves its contrast over the other point's class."""
        variances = self._one_point_variances[int(centred) :]
        return 1 + max(order(variance, square) for variance in variances) / 2

    def norm(self, square: sp.Expr, centred: bool) -> sp.Expr:
        """A bound for the whole matrix, less its constant part."""
        places = [(1, 1)] if centred else [(1, 0), (1, 1)]
        means = (1 + order(self.means[place], square) for place in places)
        return max(*means, self.one_point_norm(square, centred), self.degenerate_norm)

    @cached_property
    def _one_point_variances(self) -> list[sp.Expr]:
        """Of the mean over the other point, and of its contrast: each is bounded by the variances of its terms.
        Those of a Hermite polynomial cancel, and stay together."""
        parts = by_class(expectation(self.entry(_FIXED, x_j)))
        if self.orthogonal:
            return [sp.expand_mul(variance(parts[0, k].xreplace({_FIXED: gaussian("x", mu, C)}))) for k in (0, 1)]
        terms = (sp.Add.make_args(parts[0, k].xreplace({_FIXED: _X})) for k in (0, 1))
        return [sp.Add(*map(variance, part)) for part in terms]

    @cached_property
    def fluctuation(self) -> sp.Expr:
        """The order of the relative variance of k'Rk, for a column k of the degenerate part and any R that is given.

        By Poincare's inequality it is at most |Dk|^2/|k|^2, where Dk is the Jacobian in the column's own point. The
        squared norm of that is at most the Frobenius norm of Dk Dk', whose square is a sum of two moments.
        """
        columns = (self.degenerate(_X, z).xreplace({_X: _FIXED}) for z in (_Y, _Z))
        first, second = (derivative(column, _FIXED).xreplace({_FIXED: _X}) for column in columns)
        frobenius = n * expectation(dot(first, first) ** 2) + n**2 * expectation(dot(first, second) ** 2)
        return order(frobenius) / 2 - 1 - self.second

    def correlation(self, other: "PowerMatrix") -> sp.Expr:
        """The order of the correlation between the entries of two degenerate parts."""
        return order(expectation(self.degenerate(_X, _Z) * other.degenerate(_X, _Z))) - (self.second + other.second) / 2


def hermite(k: int, spread: sp.Expr) -> dict[int, sp.Expr]:
    """The coefficients of the monic Hermite polynomial for the variance `spread`."""
    return {j: value * spread ** ((k - j) // 2) for (j,), value in sp.hermite_prob_poly(k, polys=True).terms()}


@cache
def power(k: int, orthogonal: bool = False) -> PowerMatrix:
    return PowerMatrix(k, orthogonal)
