"""The lowering of Gaussian moments whose means and covariances are statistics: Taylor's and Mehler's series."""

from collections.abc import Callable
from math import factorial

import sympy as sp
from gmpy2 import mpq

from ....core.errors import NotComputable
from ...smoothing import Mehler, Smoothed, Spread, homogeneity, is_smooth
from ..region import HALF
from ..scalars.heat import HeatDifference, HeatFunction
from ..scalars.polynomial import Poly
from ..scalars.ring import bound_of_product, bound_of_sum
from ..vertices import Scope
from ..wick.chaos import Chaos
from .taylor import NewGrid, stop_above

# Where an argument concentrates, and a bound on its fluctuation. The flag says that it must stay away from zero.
Centred = Callable[[Chaos, sp.Expr, bool], tuple[Poly, tuple[mpq, ...] | None]]


def heat_series(
    node: Smoothed | Spread, mean: Chaos, variance: Chaos, centred: Centred, degree: int, scope: Scope
) -> Chaos:
    """Taylor's polynomial in the mean and the variance, with its remainder."""
    ring = mean.algebra.ring
    function = HeatFunction(tuple(node.functions), int(node.k) if isinstance(node, Smoothed) else 0)
    # Only a variance of order 1 smooths a corner out.
    is_rough = not all(map(is_smooth, node.functions))
    (m, by_mean), (s, by_variance) = centred(mean, node, False), centred(variance, node, is_rough)
    if is_rough and (not s or ring.top(s, ring.grid[0]).at_largest_dC(ring.grid[0]) < 0):
        raise NotComputable(
            f"{node.functions[0]} is not smooth, and the variance {node.variance} of its argument can vanish. Scale "
            "the argument to be of order 1"
        )
    fluctuation = bound_of_sum(by_mean, by_variance)
    error = bound_of_product(tuple(0 * x for x in ring.grid), fluctuation, degree + 1)
    powers = []
    for argument, centre in ((mean, m), (variance, s)):
        deviation, found = argument - argument.like({(): centre}), [argument.like({(): Poly.number(1)})]
        while len(found) <= degree and deviation.bound is not None:
            found.append(found[-1].times(deviation, scope, error))
        powers.append(found)
    parts = []
    for i, first in enumerate(powers[0]):
        for j, second in enumerate(powers[1][: degree + 1 - i]):
            slope = HeatDifference.over(ring, function, (i, j), (m,), (s,)).scaled(mpq(1, factorial(i) * factorial(j)))
            parts.append(first.times(second, scope, error).scaled(slope))
    return mean.like({}, error).plus(*parts)


def mehler_series(node: Mehler, value: Callable[[sp.Expr], Chaos], degree: int, scope: Scope) -> Chaos:
    """Its terms up to `degree`. It is a power series in the correlation, which must be small."""
    # A homogeneous function has no scale of its own.
    scales = [(variance, homogeneity(f)) for f, variance in zip(node.functions, node.args[3:6:2], strict=True)]
    size = value(sp.Mul(*(variance ** (power / 2) for variance, power in scales if power is not None)))
    correlation = value(node.covariance / sp.Mul(*(sp.sqrt(x) for x, power in scales if power is not None)))
    if correlation.bound is None:
        return correlation
    if correlation.bound[0] >= 0:
        raise Correlated(
            f"the arguments of {' and '.join(map(str, node.functions))} stay correlated as p grows, so the Hermite "
            "series of their covariance has no leading term"
        )
    ring = size.algebra.ring
    stop_above(ring, [correlation.bound])
    # The remainder is bounded by its chords, and it turns steep near the end, where the mean correlation leads.
    if correlation.bound[-1] == 0 and ring.grid[-1] - HALF / 2 not in ring.grid:
        raise NewGrid([*ring.grid, ring.grid[-1] - HALF / 2])
    error = bound_of_product(size.bound, correlation.bound, degree + 1)
    total = size.like({}, error)
    for term in filter(None, map(node.term, range(1, degree + 1))):
        # The small factor goes first, so that the others are multiplied only as far as they count.
        small, others = sp.sift(sp.Mul.make_args(term), lambda x: not x.has(Smoothed), binary=True)
        product = value(sp.Mul(*small))
        for factor in others:
            product = product.times(value(factor), scope, error)
        total = total.plus(product)
    return total


class Correlated(NotComputable):
    """Mehler's series does not apply."""
