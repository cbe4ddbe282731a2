"""The kernel of an activation between points of a mixture, as the rate engine takes it.

Mehler's series serves every activation, but only while the inputs are nearly orthogonal. A closed form, where there is
one, takes over where they are not: seen from a far origin, or as |mu| comes close to sqrt(p).
"""

from functools import cache, partial
from typing import TypeAlias

import sympy as sp

from ...core.errors import NotComputable
from ...core.scalars import dot
from ...symbolic.activations import OpenKernel, a, b, feature_kernel, r
from ...symbolic.rates.features import FeatureDistance, NearestMean, RatesUntilDecided, SplitKernel
from ...symbolic.rates.lowering.gaussian_moments import Correlated
from ...symbolic.rates.results.rates import Rates
from ...symbolic.smoothing import Mehler, Smoothed, Spread, derivative_mean
from ..mixture import GaussianMixture

Origin: TypeAlias = sp.MatrixExpr | None
MIXTURE = GaussianMixture(equal_sizes=True)
_ZERO = sp.S.Zero
# A closed form of more operations than this takes many seconds to expand.
_SHORT = 40


@cache
def distance(sigma: sp.Expr, origin: Origin, neurons: sp.Expr, slack: sp.Expr) -> Rates:
    try:
        problem = FeatureDistance.of(MIXTURE, _series(sigma, origin), neurons, slack)
        return RatesUntilDecided(problem, partial(_short_distance, sigma, origin, neurons, slack))
    except Correlated:
        return _closed_distance(sigma, origin, neurons, slack)


def _short_distance(sigma: sp.Expr, origin: Origin, neurons: sp.Expr, slack: sp.Expr) -> Rates | None:
    is_short = not isinstance(kernel := feature_kernel(sigma), OpenKernel) and sp.count_ops(kernel) <= _SHORT
    return _closed_distance(sigma, origin, neurons, slack) if is_short else None


@cache
def _closed_distance(sigma: sp.Expr, origin: Origin, neurons: sp.Expr, slack: sp.Expr) -> Rates:
    return RatesUntilDecided(FeatureDistance.of(MIXTURE, closed_form(sigma, origin), neurons, slack))


@cache
def nearest_mean(sigma: sp.Expr, origin: Origin, neurons: sp.Expr) -> Rates:
    try:
        return Rates(NearestMean.of(MIXTURE, _series(sigma, origin), neurons))
    except Correlated:
        return Rates(NearestMean.of(MIXTURE, closed_form(sigma, origin), neurons))


def _inner(origin: Origin, x: sp.MatrixExpr, z: sp.MatrixExpr) -> sp.Expr:
    return (dot(x, z) if origin is None else dot(x - origin, z - origin)) / MIXTURE.p


def _series(sigma: sp.Expr, origin: Origin) -> SplitKernel:
    inner = partial(_inner, origin)
    return SplitKernel(
        lambda x: Smoothed(sigma, 0, _ZERO, inner(x, x)),
        lambda x, z: Mehler(sigma, sigma, _ZERO, inner(x, x), _ZERO, inner(z, z), inner(x, z)),
        lambda x: Spread(sigma, sigma, _ZERO, inner(x, x)),
    )


def closed_form(sigma: sp.Expr, origin: Origin) -> SplitKernel:
    if isinstance(kernel := feature_kernel(sigma), OpenKernel):
        raise NotComputable(
            f"the kernel of {sigma} has no closed form, which score() needs, and so do the rates from an origin at a "
            "distance of order sqrt(p). rs.elm_scores runs the machine itself"
        )
    inner, mean = partial(_inner, origin), derivative_mean(sigma, 0, _ZERO, a**2)

    def at(formula: sp.Expr, x: sp.MatrixExpr, z: sp.MatrixExpr) -> sp.Expr:
        return formula.xreplace({a: sp.sqrt(inner(x, x)), b: sp.sqrt(inner(z, z)), r: inner(x, z)})

    # Features at a right angle are independent, so this takes the product of their means from the kernel.
    difference = kernel - kernel.subs(r, 0)
    rest, own = (min(sp.factor(x), x, key=sp.count_ops) for x in (difference, difference.subs({b: a, r: 1})))
    return SplitKernel(lambda x: at(mean, x, x), partial(at, rest.subs(r, r / (a * b))), lambda x: at(own, x, x))
