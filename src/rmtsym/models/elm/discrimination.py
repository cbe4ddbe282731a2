"""What an extreme learning machine can tell apart in a Gaussian mixture, with inputs divided by sqrt(p).

With h(x) the mean of a feature, the kernel matrix is h h', of norm n, and a rest of bounded norm. A ridge that is large
beside the rest leaves only h h' to invert; with an intercept, the centring removes that direction itself.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.exponents import as_exponent
from ...core.scalars import ScalarNode, dot, tr
from ...symbolic.activations import a, b, feature_kernel, feature_mean, r
from ...symbolic.lower import normal_form
from ...symbolic.rates.entry import rates
from ...symbolic.rates.regime import Regime
from ..mixture import GaussianMixture
from . import theory as names

_HIGHEST_POWER = 6


class Discrimination:
    """The classes are balanced. `score` is the mean output over the hidden layer, times the effective ridge."""

    def __init__(self, activation: sp.Expr, intercept: bool) -> None:
        self.mixture = GaussianMixture(equal_sizes=True)
        self.intercept = intercept
        self._kernel, self._mean = feature_kernel(activation), feature_mean(activation)

    @cached_property
    def series(self) -> sp.Expr:
        """The kernel less h(x) h(z), to its first odd and its first even power of r.

        Between distinct points r tends to 0, so each later power is negligible beside the first of its parity.
        """
        slopes = (self._kernel.diff(r, j).subs(r, 0) / sp.factorial(j) * r**j for j in range(1, _HIGHEST_POWER + 1))
        terms = [sp.factor(term) for term in slopes]
        return sp.Add(*(next((term for term in terms[parity::2] if term != 0), 0) for parity in (0, 1)))

    def score(self, origin: sp.MatrixExpr | None = None) -> sp.Expr:
        """`origin` is the point from which the inputs are measured; by default it is midway between the means."""
        g = self.mixture

        def moved(point: sp.MatrixExpr) -> sp.MatrixExpr:
            return point if origin is None else point - origin

        def norm(point: sp.MatrixExpr) -> sp.Expr:
            return sp.sqrt(dot(moved(point), moved(point)) / g.p)

        def h(point: sp.MatrixExpr) -> sp.Expr:
            return self._mean.xreplace({a: norm(point)})

        def rest(point: sp.MatrixExpr) -> sp.Expr:
            product = dot(moved(point), moved(g.x)) / g.p
            return self.series.subs(r, r / (a * b)).xreplace({a: norm(point), b: norm(g.x), r: product})

        def labelled(function: Callable[[sp.MatrixExpr], sp.Expr]) -> sp.Expr:
            return g.n1 * (g.average(1, function) - g.average(2, function))

        if self.intercept:
            return labelled(rest) + labelled(h) * (h(g.x) - g.average(None, h))
        # Inverting h h' takes from the labels their projection on h, whose coefficient h'y/h'h tends to 0.
        return labelled(rest)

    def minimal(self, width: object = 1, origin: sp.MatrixExpr | None = None) -> dict[str, Any]:
        """As ``rs.rates(score).minimal``, with the noise of a hidden layer of ``p**width`` neurons."""
        g, (first, second) = self.mixture, self.mixture.sample_means
        # Near chance, y'Py is of order n, so that noise has a variance of order n/m. This term has the same, and has
        # mean 0 in both classes: the engine counts it as it would that noise.
        noise = dot(first + second, g.x) * g.p ** ((1 - as_exponent(width, "width")) / 2)
        return dict(_minimal(self.score(origin) + noise))

    @cached_property
    def leading(self) -> Regime:
        """The signal and the variance of `score`, where every quantity is at its minimal rate."""
        return rates(self.score()).at(**{name: x for name, x in self.minimal().items() if isinstance(x, sp.Expr)})

    @property
    def layer_noise(self) -> sp.Expr:
        """The variance that the hidden layer adds to the output, times lambda^2, as lambda grows."""
        theory, small = names.theory(), sp.Dummy(positive=True)
        variance = theory.amplitude * (names.kappa - dot(names.k, theory.to_variance * names.k))
        scaled = variance.xreplace({names.G: small * sp.Identity(names.n)}).subs(names.lam, 1 / small) / small**2
        return sp.cancel(scaled.xreplace({part: normal_form(part) for part in scaled.atoms(ScalarNode)})).subs(small, 0)

    @cached_property
    def large_ridge_errors(self) -> tuple[sp.Expr, ...]:
        """The error on each class as the ridge grows, with m neurons, at the minimal rates for m of order p."""
        return tuple(
            sp.erfc(self.leading.signal / sp.sqrt(8 * variance)) / 2 for variance in self.large_ridge_variances
        )

    @cached_property
    def large_ridge_variances(self) -> tuple[sp.Expr, ...]:
        """For each class, the variance of `score` and that of the hidden layer together."""
        if not (self.intercept or self._mean == 0):
            raise NotComputable("without an intercept, a growing ridge leaves only the bias of the features' mean")
        g, signal = self.mixture, self.leading.signal
        own = (self._kernel.subs({b: a, r: 1}) - self._mean**2).subs(a, sp.sqrt(tr(g.C) / g.p))
        # y'Py sums, over the training points, the kernel with itself and its label times the score from the others.
        layer = self.layer_noise.xreplace({names.kappa: own, dot(names.y, names.P * names.y): g.n * (own + signal / 2)})
        return tuple(variance + layer for variance in self.leading.variances)


@cache
def _minimal(score: sp.Expr) -> dict[str, Any]:
    """Kept, since an intercept changes nothing for an odd activation."""
    return rates(score).minimal
