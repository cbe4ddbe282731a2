"""What the two kernel classifiers share: from a leading score to its moments and errors on given classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtr

from ...core.arithmetic import DOUBLES
from ...core.bounds import Norm
from ...core.classes import require_two_classes
from ...core.errors import InputError, NotComputable
from ...core.kernel import REGIMES, Kernel
from ...core.kernel import kernel as as_kernel
from ...core.latex import latex
from ...core.laws import NORMAL
from ...core.results import Part, Result
from ...core.scalars import Dot, Tr, dot
from ...core.steps import Step, Steps
from ...core.text import Prose
from ...core.types import Expression
from ...numeric.evaluate import evaluate
from ...numeric.quadrature import rule
from ...symbolic.kernel_matrices.entries import POINTS, in_products
from ...symbolic.orders import order
from ...symbolic.rates.interface import rates
from ...symbolic.rates.region import to_sympy
from ...symbolic.rates.results.notation import latex_power
from ...symbolic.rates.results.rates import Rates
from ...symbolic.rates.results.regime import RateFormulas, Regime
from ...symbolic.rates.wick.cumulants import KURTOSIS
from ..mixture import GaussianMixture
from ..next_term.population import Array, Population
from ..next_term.rule import is_small, require_small
from ..next_term.table import KernelTable
from .prediction import Linear, Prediction, refined, table_of

_ROUNDING = 1e-9
# Equal models share one derivation.
derived_rates = lru_cache(maxsize=16)(rates)

_FINITE = Step(
    "assumed",
    "For the values at a given p, the inner product of two points is Gaussian given their norms, and the statistic is "
    "Gaussian given the new point. The next cumulants of both decide whether that is close enough.",
)

GivenKernel = Sequence[Any] | Callable[[sp.Expr], Any] | str
Affinity = Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]


class KernelClassifier(Result, ABC):
    """A method with the kernel f(|x - z|^2 / p). In `regime` 1, 2 or 3, f'(tau) is of order 1, 0 or 1/sqrt(p)."""

    # The name of the statistic.
    symbol: sp.Symbol
    # The function that runs the algorithm.
    algorithm: str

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

    @abstractmethod
    def _linear(self, table: KernelTable, means: Array) -> dict[str, Linear]:
        """The statistic, where the kernel has these `means` between the nodes of the `table`. Further entries are for
        what the classes leave open, each under its name."""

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

    @property
    def steps(self) -> Steps:
        return Steps([*self.reduction, *self.rates.steps, self.remainder_step, _FINITE])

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
        points: list[dict[str, object]] = [shape | {"norm_mu": 0}, {"trace_dC2": 1}]
        if not self.mixture.equal_norms:
            points += [shape | {"norm_mu": 0, "trace_dC": 0}, shape | {"trace_dC": self.rates.minimal["trace_dC"]}]
        return self.rates.asymptotic.near(*points)

    def derivative(self, k: int) -> Expression:
        """The k-th derivative of the kernel at tau, as it stands in the formulas."""
        return self.kernel.derivative(k)(self.rates.tau)

    def predict(self, classes: Any, kernel: GivenKernel) -> Prediction:
        """The moments and errors on `classes`, an ``rs.Mixture``.

        They are those of `limit` where its next terms are small. Elsewhere those terms are kept, and where the ones
        after them are not small either, the values are refused.

        `kernel` is a formula in t, a function of a SymPy expression, or the list f(tau), f'(tau), f''(tau), ...
        """
        limit = self.limit(classes, kernel)
        remedy = f"rs.{self.algorithm} runs the algorithm on samples, and limit() gives the leading terms all the same"
        gap = np.subtract(*classes.means)
        population = Population(gap, classes.covariances, classes.sizes, 1 + classes.kurtosis / 2)
        # The formulas are expanded about the tau of the midpoint of the two covariances.
        function = self._function(kernel, sp.Float(population.traces.sum() / population.p))
        scalar = in_products(self._affinity(function)(*POINTS), self.mixture.equal_norms)
        table = table_of(population, scalar, remedy)
        with np.errstate(all="ignore"):
            means = table.values @ table.chances
            variants = self._linear(table, means)
            found, changes = refined(table, variants)
        if not table.resolves(max(found.deviations), table.centre * np.abs(variants[""].slope).min()):
            return limit
        require_small(changes, remedy)
        return limit if is_small([*changes, *found.changes(limit, "")]) else found

    def limit(self, classes: Any, kernel: GivenKernel) -> Prediction:
        """The leading terms of the moments and errors, however far the classes are from the limit."""
        formulas, number = self._formulas_for(classes), self._numbers(classes, kernel)
        means, variances = ([float(number(x)) for x in part] for part in (formulas.means or (), formulas.variances))
        laws = [(sp.S.Zero, x) for x in formulas.variances] if formulas.gaussian else formulas.given_norm
        if laws is None:
            raise NotComputable("the score is not Gaussian, even given the norm of the new point")
        # The variance can dip sharply at z = 0, and a tiny error comes from far out in the tails.
        norm, errors = rule(NORMAL, DOUBLES, fineness=8, depth=8), []
        for sign, mean, law in zip((1, -1), means, laws, strict=True):
            shift, variance = (np.polyval(_coefficients(number(part), formulas.z), norm.points) for part in law)
            if not (variance > 0).all():
                raise NotComputable("the score has no noise at leading order: f'(tau) or f''(tau) must not be zero")
            errors.append(float(norm.weights @ ndtr(-sign * (mean + shift) / np.sqrt(variance))))
        return Prediction(tuple(means), tuple(x**0.5 for x in variances), tuple(errors))

    def _formulas_for(self, classes: Any) -> RateFormulas:
        if not all(hasattr(classes, name) for name in ("means", "covariances", "sizes", "entries")):
            raise InputError(f"the classes are an rs.Mixture; got {type(classes).__name__}")
        require_two_classes(len(classes.sizes), type(self).__name__)
        if classes.equal_norm and not self.mixture.equal_norms:
            raise InputError(f"these classes have equal norms; use {type(self).__name__}(..., equal_norms=True)")
        if classes.entries == "gaussian":
            return self.formulas
        if any(np.ndim(covariance) == 2 for covariance in classes.covariances):
            raise NotComputable(f"with {classes.entries} entries, the formulas need diagonal covariances")
        if not np.isfinite(classes.kurtosis):
            raise NotComputable("the formulas need entries with a fourth moment: more than 4 degrees of freedom")
        return self.formulas.with_kurtosis

    def _numbers(self, classes: Any, kernel: Any) -> Callable[[sp.Expr], sp.Expr]:
        """A function that puts the classes and the kernel into a formula."""
        tau = self.rates.tau
        assert tau is not None
        values = classes.values | {"p": classes.p, KURTOSIS.name: classes.kurtosis}
        function = self._function(kernel, tau)

        def number(formula: sp.Expr) -> sp.Expr:
            formula = self.kernel.substitute(formula, function)
            symbols = {symbol for symbol in formula.atoms(sp.Symbol) if symbol.name in values}
            known = sorted(formula.atoms(Tr, Dot, type(tau)) | symbols, key=str)
            return formula.xreplace(dict(zip(known, map(sp.Float, evaluate(known, values)), strict=True)))

        self._check_kernel(*map(number, map(self.derivative, range(3))))
        return number

    def _function(self, kernel: Any, centre: sp.Expr) -> Callable[[sp.Expr], sp.Expr]:
        listed = isinstance(kernel, tuple | list | np.ndarray)
        return self.kernel.polynomial(list(kernel), centre) if listed else as_kernel(kernel)

    def _check_kernel(self, value: sp.Expr, slope: sp.Expr, curvature: sp.Expr) -> None:
        if not all(x.is_number and x.is_real for x in (value, slope, curvature)):
            raise InputError(f"f, f' and f'' at tau must be real numbers; got {value}, {slope} and {curvature}")
        if self.regime == 2 and abs(slope) > _ROUNDING * abs(curvature):
            raise InputError(f"regime 2 is for f'(tau) = 0, and this kernel has {float(slope):.3g}; use regime 1 or 3")


def _coefficients(polynomial: sp.Expr, z: sp.Symbol) -> list[float]:
    return [float(coefficient) for coefficient in sp.Poly(polynomial, z).all_coeffs()]


def _norms(exponents: dict[sp.Expr, sp.Expr]) -> str:
    return ", ".join(rf"${latex(x)} \lesssim {latex_power(e)}$" for x, e in exponents.items() if isinstance(x, Norm))
