"""What the Dyson equation makes of a Gram matrix with many more features than points."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.matrices import covariance, sqrt
from ...core.scalars import tr
from ...core.variables import gaussian_matrix
from ..dyson.limit import Limit
from ..dyson.system import System
from ..expansions import expand
from .setting import n

_FEATURES = sp.Symbol("N", positive=True, integer=True)
SIGMA, m = covariance("Sigma", _FEATURES), sp.Symbol("m", real=True)


class SelfEnergy(NamedTuple):
    """As a function of the Stieltjes transform m; its first term in SIGMA, and the next."""

    exact: sp.Expr
    first: sp.Expr
    next: sp.Expr

    def wigner_variance(self, trace_of_square: sp.Expr) -> sp.Expr:
        """A Wigner matrix whose entries have the variance w/n has the self-energy -w m."""
        return sp.cancel(-self.first / m).xreplace({tr(SIGMA**2): trace_of_square})


@cache
def self_energy() -> SelfEnergy:
    """Of the Gram matrix of n independent features with the covariance SIGMA, less its diagonal."""
    features, z = sqrt(SIGMA) * gaussian_matrix("Z", _FEATURES, n), sp.Symbol("z")
    transform = tr((features.T * features - z * sp.Identity(n)).inv()) / n
    system = System(frozenset({sp.S.One}))
    limit = Limit(system, [transform], [system.scalar(transform)])
    (line,), value = limit.equations, limit.display.values[0]
    energy = line.rhs
    for definition in reversed(limit.definitions):
        energy, value = (expr.xreplace({definition.lhs: definition.rhs}) for expr in (energy, value))
    (place,) = sp.solve(value - m, z)
    exact = energy.xreplace({z: place}).doit() - tr(SIGMA)
    series = expand(exact, SIGMA, 2)
    assert series.next_term is not None
    return SelfEnergy(exact, series.series, series.next_term)
