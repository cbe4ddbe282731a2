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
from ...core.latex import latex
from ...core.scalars import ScalarNode, dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...symbolic.activations import a, b, feature_kernel, feature_mean, r
from ...symbolic.lower import normal_form
from ...symbolic.rates.entry import rates
from ...symbolic.rates.regime import Regime
from ..mixture import GaussianMixture
from . import theory as names

_HIGHEST_POWER = 6
_LABEL_FORM = dot(names.y, names.P * names.y)


class Discrimination:
    """The classes are balanced. `score` is the mean output over the hidden layer, times the effective ridge."""

    def __init__(self, activation: sp.Expr, intercept: bool) -> None:
        self.mixture = GaussianMixture(equal_sizes=True)
        self.activation, self.intercept = activation, intercept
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
        return dict(_minimal(self.score(origin) + self._stand_in(as_exponent(width, "width"))))

    def _stand_in(self, width: sp.Expr) -> sp.Expr:
        """A term that the engine counts as it would the hidden layer's noise: of mean 0, and variance of order n/m."""
        g, (first, second) = self.mixture, self.mixture.sample_means
        return dot(first + second, g.x) * g.p ** ((1 - width) / 2)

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
        layer = self.layer_noise.xreplace({_LABEL_FORM: self._label_form(self.leading.signal)})
        return tuple(variance + layer.xreplace({names.kappa: self._own}) for variance in self.leading.variances)

    @property
    def _own(self) -> sp.Expr:
        """The centred kernel of a point of typical norm with itself."""
        g = self.mixture
        return sp.factor(self._kernel.subs({b: a, r: 1}) - self._mean**2).subs(a, sp.sqrt(tr(g.C) / g.p))

    def _label_form(self, signal: sp.Expr) -> sp.Expr:
        """y'Py sums, over the training points, the kernel with itself and its label times the score from the others."""
        return self.mixture.n * (names.kappa + signal / 2)

    @property
    def steps(self) -> Steps:
        """From the machine's outputs to `minimal` and `large_ridge_errors`."""
        x, signal = sp.Symbol("x"), sp.Symbol("signal")
        score = (
            r"Let $h(x)$ be the mean of a feature. Then $P = h h^\top + \tilde P$, and the centred kernel matrix "
            r"$\tilde P$ has a norm of order 1. So the first term of $G$ in $\tilde P/\lambda$ is taken to give the "
            r"orders at every ridge, and the score is $\lambda f(x) = \sum_i y_i \tilde k(x_i, x)$. An intercept adds "
            r"$\sum_i y_i h(x_i)$ times the centred $h(x)$, which sees the norm of $x$. The classes are balanced, with "
            r"$n \asymp p$, $\mu_1 = -\mu_2$ and bounded spectra. Between distinct points $r \to 0$, so $\tilde k$ is "
            r"cut to its first odd and its first even power of $r$."
        )
        series = Prose(rf"For $\sigma(t) = {latex(self.activation)}$, the mean and the cut kernel are")
        stand_in = (
            r"Near chance $y^\top P y$ is of order $n$, so that variance is of order $n/m$. For the rates, with "
            r"$m \asymp p^w$, this noise is replaced by a term $N$ in the two sample means. It has a variance of the "
            "same order, and mean 0 in both classes."
        )
        error = (
            r"For the error at a large ridge, the score is taken to be Gaussian, with the sum of its own variance and "
            r"the layer's. There $P$ and $\kappa$ are centred, each $\lVert x \rVert^2$ is replaced by its mean, and "
            r"$y^\top P y$ by its diagonal plus, for each point, the mean score that the others give it:"
        )
        return Steps(
            [
                Step("assumed", Prose(score)),
                Step(
                    "derived",
                    series,
                    [equation(sp.Symbol("h"), self._mean), equation(sp.Symbol("ktilde"), self.series)],
                ),
                Step(
                    "derived",
                    Prose(r"As $\lambda$ grows, the noise of the hidden layer has the variance"),
                    [equation(names.lam**2 * sp.Function("v")(x), self.layer_noise)],
                ),
                Step("assumed", Prose(stand_in), [equation(sp.Symbol("N"), self._stand_in(sp.Symbol("w")))]),
                Step(
                    "assumed",
                    Prose(error),
                    [equation(_LABEL_FORM, self._label_form(signal)), equation(names.kappa, self._own)],
                ),
            ]
        )


@cache
def _minimal(score: sp.Expr) -> dict[str, Any]:
    """Kept, since an intercept changes nothing for an odd activation."""
    return rates(score).minimal
