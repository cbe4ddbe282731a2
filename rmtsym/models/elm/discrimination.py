"""What an extreme learning machine can tell apart in a Gaussian mixture, with inputs divided by sqrt(p).

The bounds tie the rates at every ridge to a distance between the mean features of the classes, whose order the rate
engine finds from the kernel.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...core.errors import InputError, NotComputable
from ...core.exponents import as_exponent
from ...core.features import GaussianFeatures
from ...core.latex import latex
from ...core.parse import positive
from ...core.results import Result
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Expression, Value
from ...numeric.real_arrays import real_array
from ...symbolic.activations import feature_kernel
from ...symbolic.rates.results.limit_laws import tail
from ...symbolic.rates.results.rates import Rates
from ...symbolic.rates.results.regime import Regime
from ...symbolic.rates.results.undecided import Undecided
from . import errors, limit, next_order
from .bounds import Bounds, bounds
from .kernel_rates import MIXTURE, Origin, closed_form, distance, nearest_mean
from .linearised import has_level
from .theory import m, n

# The number of neurons over the power of p at which it grows.
_RATIO = sp.Symbol("c_m", positive=True)


class Discrimination(Result):
    """The rates are for balanced classes. Inputs are measured from an `origin`, by default midway between the means."""

    def __init__(self, activation: sp.Expr, intercept: bool) -> None:
        self.mixture = MIXTURE
        self.activation, self.intercept = activation, intercept
        # Refuses an activation without a second moment.
        GaussianFeatures(activation, np.ones(1))

    @property
    def kernel(self) -> Expression:
        return feature_kernel(self.activation)

    def __repr__(self) -> str:
        return f"Discrimination(kernel {self.kernel}, intercept={self.intercept})"

    def latex(self) -> str:
        return rf"k = {latex(self.kernel)},\quad {self.mixture.latex()}"

    def rates(self, width: object = 1, origin: Origin = None) -> Rates:
        """For about ``p**width`` neurons. Up to width 1 the regions hold at every ridge; above it, at a large one."""
        growth = as_exponent(width, "width")
        if growth <= 0:
            raise InputError(f"width is the positive exponent of p in the number of neurons; got {width!r}")
        if growth != 1 and not self._is_centred(origin):
            raise NotComputable(
                "where the mean feature is not zero, the rates at a width other than 1 need an intercept"
            )
        neurons = _RATIO * self.mixture.p**growth
        if growth > 1:
            return nearest_mean(self.activation, origin, neurons)
        slack = sp.oo if self._is_centred(origin) else bounds().slack.xreplace({n: self.mixture.n})
        return distance(self.activation, origin, neurons, slack)

    def minimal(self, width: object = 1, origin: Origin = None) -> dict[str, Expression | Undecided | None]:
        return dict(self.rates(width, origin).minimal)

    def errors(self, classes: Any, neurons: int, ridge: ArrayLike) -> tuple[Value, Value]:
        """The error on each of the `classes`, an ``rs.Mixture``: its limit and the next term, if that is small.

        An array of ridges gives two arrays.
        """
        return self._errors(errors.corrected, classes, neurons, ridge)

    def limiting_errors(self, classes: Any, neurons: int, ridge: ArrayLike) -> tuple[Value, Value]:
        """What `errors` tends to as p, the sizes and the width grow together, for classes at the minimal rates."""
        return self._errors(errors.limiting, classes, neurons, ridge)

    def _errors(self, find: Callable[..., np.ndarray], classes: Any, neurons: int, ridge: ArrayLike) -> tuple[Any, Any]:
        ridges = real_array(ridge, "the ridge", 1).astype(float)
        if not ridges.size or (ridges <= 0).any():
            raise InputError(f"ridge must be positive, not {ridge!r}")
        count = float(positive(neurons, "neurons"))
        first, second = find(self.activation, self.intercept, classes, count, ridges.ravel())
        return (first, second) if np.ndim(ridge) else (float(first[0]), float(second[0]))

    @property
    def bounds(self) -> Bounds:
        """On the signal and the noise, at every ridge."""
        return bounds()

    @property
    def error_steps(self) -> Steps:
        """From the kernel to `errors`."""
        return Steps([*limit.steps(self.activation, self.intercept), next_order.STEP])

    @property
    def steps(self) -> Steps:
        """From the machine's outputs to `minimal`."""
        text = Prose(
            r"So at every ridge the machine is at chance if $nD^2 \to 0$, and perfect if $nD^2 \to \infty$. The rate "
            r"engine finds $D$ from the means of the kernel over the pairs of classes, with $n \asymp p$, "
            r"$\mu_1 = -\mu_2$ and bounded spectra. For this machine, near the minimal rates,"
            + " and but for a positive constant,"
            * (not self._is_centred(None))
        )
        distance = equation(self.mixture.n1 * sp.Symbol("D") ** 2, self.rates().signal)
        return Steps([*bounds().steps, *self.rates().assumed, Step("derived", text, [distance])])

    def score(self) -> Expression:
        """The mean output over the hidden layer, times the effective ridge, as that ridge grows."""
        self._require_centred()
        g, kernel = self.mixture, closed_form(self.activation, None)
        levels = [g.average(label, kernel.level) for label in (1, 2)]
        first, second = (g.average(label, partial(kernel.rest, g.x)) for label in (1, 2))
        if not self.intercept:
            return g.n1 * (first - second)
        # Centring takes off the product of the two means' sum with their difference.
        own = [
            (g.n1 - 1) * g.pair_average(label, label, kernel.rest) + g.average(label, kernel.own) for label in (1, 2)
        ]
        level = (kernel.level(g.x) - sum(levels) / 2) * (levels[0] - levels[1])
        return g.n1 * (level + first - second) - (own[0] - own[1]) / 2

    @cached_property
    def leading(self) -> Regime:
        """The signal and the variance of `score` alone, where every quantity is at its minimal rate."""
        return self._at_minimal(sp.oo)

    @cached_property
    def large_ridge_variances(self) -> tuple[Expression, ...]:
        """For each class, the variance of `score` and that of a hidden layer of m neurons together."""
        variances = self._at_minimal(_RATIO * self.mixture.p).variances
        return tuple(variance.xreplace({_RATIO: m / self.mixture.p}) for variance in variances)

    @cached_property
    def large_ridge_errors(self) -> tuple[Expression, ...]:
        """The limit of `errors` as the ridge grows, in closed form, at the best threshold."""
        signal = self._at_minimal(_RATIO * self.mixture.p).signal
        return tuple(tail(signal / (2 * sp.sqrt(variance))) for variance in self.large_ridge_variances)

    def _at_minimal(self, neurons: sp.Expr) -> Regime:
        self._require_centred()
        rates = {name: rate for name, rate in self.minimal().items() if isinstance(rate, sp.Expr)}
        return nearest_mean(self.activation, None, neurons).at(**rates)

    def _is_centred(self, origin: Origin) -> bool:
        return self.intercept or (not has_level(self.activation) and origin is None)

    def _require_centred(self) -> None:
        if not self._is_centred(None):
            raise NotComputable("without an intercept, a growing ridge leaves only the bias of the features' mean")
