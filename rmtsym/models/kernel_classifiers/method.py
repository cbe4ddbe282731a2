"""What the two kernel classifiers derive alike: from a leading score to its rates and its formulas."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache

import sympy as sp

from ...core.bounds import Norm
from ...core.errors import InputError, NotComputable
from ...core.kernel import REGIMES, Kernel
from ...core.latex import latex
from ...core.results import Part, Result
from ...core.scalars import dot
from ...core.steps import Step, Steps
from ...core.text import Prose
from ...core.types import Expression
from ...symbolic.orders import order
from ...symbolic.rates.interface import rates
from ...symbolic.rates.region import to_sympy
from ...symbolic.rates.results.notation import latex_power
from ...symbolic.rates.results.rates import Rates
from ...symbolic.rates.results.regime import RateFormulas, Regime
from ...symbolic.rates.results.undecided import Undecided
from ..mixture import GaussianMixture

# Equal models share one derivation.
derived_rates = lru_cache(maxsize=16)(rates)
Affinity = Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]


class KernelMethod(Result, ABC):
    """A method with the kernel f(|x - z|^2 / p). In `regime` 1, 2 or 3, f'(tau) is of order 1, 0 or 1/sqrt(p)."""

    # The name of the statistic.
    symbol: sp.Symbol

    def __init__(self, regime: int = 1, *, equal_norms: bool = False) -> None:
        if regime not in REGIMES:
            raise InputError(f"regime is 1 (f'(tau) of order 1), 2 (zero) or 3 (of order 1/sqrt p); got {regime!r}")
        self.regime, self.mixture = regime, GaussianMixture(equal_norms=equal_norms)
        self.kernel = Kernel("f", REGIMES[regime])

    def score(self, f: Callable[[sp.Expr], sp.Expr]) -> Expression:
        """The leading term of the method's statistic with the kernel `f`. Positive means class 1."""
        return self._score(self._affinity(f))

    def _affinity(self, f: Callable[[sp.Expr], sp.Expr]) -> Affinity:
        return lambda x, z: f(dot(x - z, x - z) / self.mixture.p)

    @abstractmethod
    def _score(self, affinity: Affinity) -> sp.Expr: ...

    @property
    @abstractmethod
    def reduction(self) -> Steps:
        """How the algorithm comes down to `score`."""

    @property
    @abstractmethod
    def remainder(self) -> Expression:
        """A bound on what `score` leaves out of the statistic, as a product of norms."""

    @abstractmethod
    def _exponents(self, regime: Regime) -> dict[sp.Expr, sp.Expr]:
        """The exponent of p in each norm and size of `remainder`."""

    @cached_property
    def rates(self) -> Rates:
        return derived_rates(self.score(self.kernel))

    def remainder_exponent(self, **point: object) -> Expression:
        """A bound on the exponent of p in what `score` leaves out, at a point given as in ``rates.snr``."""
        return order(self.remainder, self._exponents(self.rates.at(**point)))

    @property
    def remainder_step(self) -> Step:
        """The remainder against the noise, at each minimal rate."""
        regimes = list(self.rates.critical.values())
        exponents = list(map(self._exponents, regimes))
        fixed = [x for x in exponents[0] if len({each[x] for each in exponents}) == 1]
        places: dict[str, list[str]] = {}
        negligible = True
        for regime, each in zip(regimes, exponents, strict=True):
            bound, noise = order(self.remainder, each), to_sympy(regime.ratio.noise.low)
            negligible = negligible and bool(bound < noise)
            norms = _norms({x: exponent for x, exponent in each.items() if x not in fixed})
            orders = f"at most of order ${latex_power(bound)}$, against a noise of order ${latex_power(noise)}$"
            places.setdefault(f"{norms + ', and ' if norms else ''}it is {orders}", []).append(regime.latex_where)
        text = [
            f"What $R$ adds to ${self.symbol}$ is bounded through the entries of its factors.",
            f"At every minimal rate, {_norms({x: exponents[0][x] for x in fixed})}.",
            *(f"At {' or '.join(where)}, {orders}." for orders, where in places.items()),
            f"So ${self.symbol}$ decides." if negligible else "So it is not known to be negligible.",
        ]
        return Step("derived", Prose(" ".join(text)))

    def parts(self) -> list[Part]:
        data = "equal-norm" if self.mixture.equal_norms else "raw"
        return [f"{type(self).__name__}, regime {self.regime}, {data} data", self.rates]

    def latex(self) -> str:
        return self.rates.latex()

    @cached_property
    def formulas(self) -> RateFormulas:
        """The leading terms. Where f'(tau) vanishes, they are those for a bounded |mu| and any covariances."""
        if self.regime == 1:
            return self.rates.asymptotic
        shape: dict[str, object] = {"trace_dC2": self.rates.minimal["trace_dC2"]}
        if isinstance(shape["trace_dC2"], Undecided):
            raise NotComputable(
                f"in regime {self.regime} the rate of tr dC^2 is undecided for this method, and so are its leading "
                "terms. In regime 1, predict() keeps the next terms of any kernel"
            )
        points: list[dict[str, object]] = [shape | {"norm_mu": 0}, {"trace_dC2": 1}]
        if not self.mixture.equal_norms:
            points += [shape | {"norm_mu": 0, "trace_dC": 0}, shape | {"trace_dC": self.rates.minimal["trace_dC"]}]
        return self.rates.asymptotic.near(*points)

    def derivative(self, k: int) -> Expression:
        """The k-th derivative of the kernel at tau, as it stands in the formulas."""
        return self.kernel.derivative(k)(self.rates.tau)


def _norms(exponents: dict[sp.Expr, sp.Expr]) -> str:
    return ", ".join(rf"${latex(x)} \lesssim {latex_power(e)}$" for x, e in exponents.items() if isinstance(x, Norm))
