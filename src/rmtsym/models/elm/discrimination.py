"""What an extreme learning machine can tell apart in a Gaussian mixture, with inputs divided by sqrt(p).

The forms that the reduction leaves are sums over the training points, and the rate engine takes those as they are.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.exponents import as_exponent
from ...core.latex import latex
from ...core.scalars import Dot, dot
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...symbolic.activations import a, b, feature_kernel, feature_mean, r
from ...symbolic.activations import t as variable
from ...symbolic.rates.entry import rates
from ...symbolic.rates.regime import Regime
from ...symbolic.rates.result import Rates
from ..mixture import GaussianMixture
from . import reduction
from .reduction import T, h, h_x, one, own, t
from .theory import lam, m, n, y

# The number of neurons over the power of p at which it grows.
_RATIO = sp.Symbol("c_m", positive=True)
_LABELS = {1: 1, 2: -1}
_DROPPED = dot(h, y), dot(h, T * y)
_rates = cache(rates)


class Discrimination:
    """The classes are balanced. Inputs are measured from an `origin`, by default midway between the class means."""

    def __init__(self, activation: sp.Expr, intercept: bool) -> None:
        self.mixture = GaussianMixture(equal_sizes=True)
        self.activation, self.intercept = activation, intercept
        kernel, self._mean = feature_kernel(activation), feature_mean(activation)
        # Features at a right angle are independent, so this takes h(x) h(z) from the kernel.
        self.centred_kernel = sp.factor(kernel - kernel.subs(r, 0))

    @cached_property
    def output(self) -> reduction.Output:
        """In the kernel matrix, to leading order at a large ridge."""
        if self._is_spiked:
            return reduction.spiked()
        return reduction.centred() if self.intercept else reduction.plain()

    @property
    def _is_spiked(self) -> bool:
        return not self.intercept and self._mean != 0

    @cached_property
    def _kept(self) -> tuple[sp.Expr, sp.Expr]:
        """The mean and the variance that go to the rate engine."""
        mean, amplitude, spread = self.output
        dropped = dict.fromkeys(_DROPPED if self._is_spiked else (), 0)
        return mean.xreplace(dropped), (amplitude * reduction.largest(spread)).xreplace(dropped)

    def score(self, origin: sp.MatrixExpr | None = None) -> sp.Expr:
        """The mean output over the hidden layer, times the effective ridge."""
        return self._over_points(self._kept[0], origin)

    def layer_noise(self, origin: sp.MatrixExpr | None = None) -> sp.Expr:
        """The variance of that output over a hidden layer of m neurons."""
        return self._over_points(self._kept[1], origin)

    def rates(self, width: object = 1, origin: sp.MatrixExpr | None = None) -> Rates:
        """Of the score and the noise of a hidden layer of about ``p**width`` neurons."""
        growth = as_exponent(width, "width")
        if growth <= 0:
            raise InputError(f"width is the positive exponent of p in the number of neurons; got {width!r}")
        if growth < 1 and self._is_spiked:
            raise NotComputable("below width 1 the effective ridge grows with p, and these rates need an intercept")
        return _rates(self.score(origin), self.layer_noise(origin).xreplace({m: _RATIO * self.mixture.p**growth}))

    def minimal(self, width: object = 1, origin: sp.MatrixExpr | None = None) -> dict[str, Any]:
        return dict(self.rates(width, origin).minimal)

    def _over_points(self, expr: sp.Expr, origin: sp.MatrixExpr | None) -> sp.Expr:
        """`expr` with each form written as averages over the training points, and over their pairs."""
        g = self.mixture

        def inner(first: sp.MatrixExpr, second: sp.MatrixExpr) -> sp.Expr:
            return (dot(first, second) if origin is None else dot(first - origin, second - origin)) / g.p

        def at_norm(function: sp.Expr, point: sp.MatrixExpr) -> sp.Expr:
            return function.xreplace({a: sp.sqrt(inner(point, point))})

        def between(first: sp.MatrixExpr, second: sp.MatrixExpr) -> sp.Expr:
            values = {b: sp.sqrt(inner(second, second)), r: inner(first, second)}
            return at_norm(self.centred_kernel.subs(r, r / (a * b)), first).xreplace(values)

        def entry(vector: sp.MatrixExpr, label: int, point: sp.MatrixExpr) -> sp.Expr:
            return {y: _LABELS[label], one: 1, h: at_norm(self._mean, point), t: between(point, g.x)}[vector]

        def total(term: Callable[[int, sp.MatrixExpr], sp.Expr]) -> sp.Expr:
            return g.n1 * sum(g.average(label, partial(term, label)) for label in _LABELS)

        def form(node: Dot) -> sp.Expr:
            u, v = (part for part in (node.left, *sp.Mul.make_args(node.right)) if part != T)
            if not node.has(T):
                return total(lambda i, x: entry(u, i, x) * entry(v, i, x))

            def pairs(i: int, j: int) -> sp.Expr:
                def term(x: sp.MatrixExpr, z: sp.MatrixExpr) -> sp.Expr:
                    # Across the classes, each pair counts in both orders.
                    mirrored = 0 if i == j else entry(v, i, x) * entry(u, j, z)
                    return (entry(u, i, x) * entry(v, j, z) + mirrored) * between(x, z)

                return g.n1 * (g.n1 - int(i == j)) * g.pair_average(i, j, term)

            apart = pairs(1, 1) + pairs(1, 2) + pairs(2, 2)
            return apart + total(lambda i, x: entry(u, i, x) * entry(v, i, x) * at_norm(diagonal, x))

        diagonal = sp.factor(self.centred_kernel.subs({b: a, r: 1}))
        values = {h_x: at_norm(self._mean, g.x), own: at_norm(diagonal, g.x), n: g.n}
        return expr.xreplace(values | {node: form(node) for node in expr.atoms(Dot)})

    @cached_property
    def leading(self) -> Regime:
        """The signal and the variance of `score` alone, where every quantity is at its minimal rate."""
        return self._at_minimal(_rates(self.score()))

    def _at_minimal(self, found: Rates) -> Regime:
        return found.at(**{name: x for name, x in self.minimal().items() if isinstance(x, sp.Expr)})

    @cached_property
    def large_ridge_variances(self) -> tuple[sp.Expr, ...]:
        """For each class, the variance of `score` and that of the hidden layer together."""
        return self._at_large_ridge(self._at_minimal(self.rates()).variances)

    @cached_property
    def large_ridge_errors(self) -> tuple[sp.Expr, ...]:
        """The error on each class as the ridge grows, with m neurons, at the minimal rates for m of order p."""
        return self._at_large_ridge(self._at_minimal(self.rates()).best_errors)

    def _at_large_ridge(self, formulas: tuple[sp.Expr, ...] | None) -> tuple[sp.Expr, ...]:
        if self._is_spiked:
            raise NotComputable("without an intercept, a growing ridge leaves only the bias of the features' mean")
        if formulas is None:
            raise NotComputable("the output is not known to be asymptotically Gaussian at these rates")
        return tuple(formula.xreplace({_RATIO: m / self.mixture.p}) for formula in formulas)

    @property
    def steps(self) -> Steps:
        """From the machine's outputs to `minimal` and `large_ridge_errors`."""
        x = sp.Symbol("x")
        mean, variance = lam * sp.Function("f")(x), lam**2 * sp.Function("v")(x)
        norm = (
            r"Let $h$ hold the mean of a feature at each training point, and $h_x$ that at $x$. Write "
            r"$P = h h^\top + T$, $k = h_x h + t$ and $\kappa = h_x^2 + T_x$. The centred kernel matrix has a norm of "
            r"order 1. That is $T$, bordered by $t$ and $T_x$; with an intercept it is also the kernel of the centred "
            "features."
        )
        centring = "The intercept centres $P$, $k$ and $\\kappa$ on the training set. " * self.intercept
        centring += r"The norm of $h h^\top$ is of order $n$, and is taken to its limit. " * self._is_spiked
        series = centring + r"With balanced classes, and to first order in the centred kernel over $\lambda$,"
        amplitude, spread = self.output.amplitude, reduction.largest(self.output.spread)
        dropped = (
            r"Near chance, $h^\top y$ and $h^\top T y$ are small beside $h^\top h$. The terms that hold them are taken "
            "to change no rate, and are dropped:"
        )
        engine = (
            r"Each form is a sum over the training points or their pairs, with $n \asymp p$, $\mu_1 = -\mu_2$ and "
            r"bounded spectra. The rate engine takes $\lambda f$ as the score and $\lambda^2 v$ as the variance of its "
            rf"own noise, and expands the kernel as far as each rate needs. For $\sigma(u) = "
            rf"{latex(self.activation.subs(variable, sp.Symbol('u')))}$ the entries of $h$ and $T$ are"
        )
        steps = [
            Step("assumed", Prose(norm)),
            Step("derived", Prose(series), [equation(mean, self.output.mean), equation(variance, amplitude * spread)]),
        ]
        if self._is_spiked:
            steps.append(Step("assumed", Prose(dropped), list(map(equation, (mean, variance), self._kept))))
        entries = [equation(sp.Symbol("h_i"), self._mean), equation(sp.Symbol("T_ij"), self.centred_kernel)]
        every_ridge = "That series is for a large ridge. Its rates are taken to hold at every ridge."
        return Steps([*steps, Step("derived", Prose(engine), entries), Step("assumed", every_ridge)])
