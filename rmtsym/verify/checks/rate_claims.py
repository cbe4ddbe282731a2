"""The claims that follow from a result of ``rs.rates``."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import gmpy2
import sympy as sp

from ...core.bounds import OfOrder
from ...core.text import Prose
from ...numeric.rates.moments import ExpansionMoments
from ...symbolic.rates.region import HALF, RegionPoint, rational, to_mpq
from ...symbolic.rates.results.notation import LATEX_NAMES, latex_power
from ...symbolic.rates.results.regime import RateFormulas, Regime
from ..claims import Claim, Rate
from ..document import Document
from .rate_family import Family
from .rate_witness import Evaluated, Sampler, ScoreWitness

_LARGE = 2**96
# The cost of a simulator, as a claim counts it. One that supports the main claims is sharpened ten times less.
_COST, _SUPPORT = 2, 20
# For an expansion in a given dimension: twice what its last term is allowed, and a little more for an error.
_MARGIN, _ERROR_MARGIN = 0.1, 0.025
_STANDARDISED = "Standardised by the finite-$p$ formulas, draws of the statistic itself have"
_SLOPE_TOLERANCE = 1 / 32
_BEYOND_ONE_DEVIATION = sp.erfc(1 / sp.sqrt(2))


class RateClaims:
    """Adds the claims of one result to a derivation, under `name`. Given `rests_on`, it simulates nothing."""

    def __init__(
        self, derivation: Document, family: Family, name: str, sampler: Sampler | None, rests_on: Sequence[Claim]
    ) -> None:
        self.derivation, self.rates, self.family, self.name = derivation, family.rates, family, name
        self.sampler, self.support, self._simulates = sampler, tuple(rests_on), not rests_on
        # Inverses cost more, and powers of a statistic have lighter tails in a higher dimension.
        self._sizes = (12, 24, 48, 96) if self.rates.expansion.lowering.inverts else (16, 32, 64, 128)

    def simulate(self, law: bool) -> None:
        """The moments for classes that differ in every way, and what follows from them for a classifier."""
        rates, point = self.rates, self.rates.leading.points[-1]
        witness = near = ScoreWitness(self.family, point, self.sampler)
        add: Callable[..., Claim] = partial(self.derivation.limit, sizes=self._sizes)
        if self._is_polynomial():
            add = partial(self.derivation.exact, at={"p": self._sizes[0]})
            # Classes as far apart as they can be give every term of an exact formula its weight.
            gap = (2 * HALF,) * 2 if rates.problem.classes.differ else ()
            witness = ScoreWitness(self.family, RegionPoint.of(HALF, *gap), self.sampler)
        means, variances = near.counts
        self.support = tuple(
            add(
                f"{self.name}.{name}",
                Prose(f"{_STANDARDISED} {name} {value}."),
                [value] * count,
                witness,
                observe=name,
                scale=1,
                cost=_COST,
            )
            for name, value, count in (("mean", 0, means), ("variance", 1, variances))
        )
        law = law and rates.errors is not None
        if law:
            statement = "Near its minimal rates the score is Gaussian: 31.7% of it lies beyond one standard deviation."
            self.derivation.limit(
                f"{self.name}.gaussian",
                statement,
                _BEYOND_ONE_DEVIATION,
                near,
                observe="tails",
                sizes=self._sizes,
                cost=_COST,
            )
        if rates.means is not None and not rates.expansion.stands_in:
            self._evaluated(point, law)

    def _evaluated(self, point: RegionPoint, law: bool) -> None:
        """The numbers that a user gets from `rs.evaluate`, to the accuracy that it promises."""
        names = ("means", "threshold", "bias", "variances", *("errors", "best_errors") * law)
        witness = Evaluated(self.family, point, self.sampler, names)
        text = "In a moderate dimension, near the minimal rates, draws of the score have the evaluated"
        claims = {
            "means": (f"{text} means, in standard deviations.", [0, 0], _MARGIN),
            "threshold": (
                f"{text} threshold and bias as their midpoint, in standard deviations.",
                [0, 0],
                _MARGIN,
            ),
            "errors": (f"{text} errors, at 0 and at the threshold.", witness.errors, _ERROR_MARGIN),
        }
        for label, (statement, predicted, margin) in list(claims.items())[: 2 + law]:
            self.derivation.exact(
                f"{self.name}.{label}",
                statement,
                predicted,
                witness,
                observe=label,
                scale=1,
                approximate=True,
                tolerance=margin,
                cost=_SUPPORT,
            )

    def _axis_support(self, quantity: str, regime: Regime) -> tuple[Claim, ...]:
        """What a slope on one axis rests on: the moments in general, and those with that quantity alone."""
        if not self._simulates:
            return self.support
        witness = ScoreWitness(self.family, regime.point, self.sampler)
        means, variances = witness.counts
        statement = Prose(f"{_STANDARDISED} mean 0 and variance 1 at {regime.latex_where} alone.")
        claim = f"{self.name}.{quantity}.moments", statement, [0] * means + [1] * variances, witness
        options: dict[str, Any] = {"observe": "moments", "scale": 1, "cost": _SUPPORT}
        # One dimension costs far less than a limit, and will do where the expansion has converged.
        for p in self._sizes:
            if self.family.has_converged(regime.point, p):
                options |= {"at": {"p": p}, "approximate": True, "tolerance": _MARGIN}
                return *self.support, self.derivation.exact(*claim, **options)
        return *self.support, self.derivation.limit(*claim, sizes=self._sizes, **options)

    def _is_polynomial(self) -> bool:
        """Whether the concrete statistic has exact moments. Only a symbolic kernel can make that differ."""
        return self.rates.expansion.is_exact or (
            bool(self.rates.expansion.lowering.kernels) and self.family.expansion.is_exact
        )

    def minimal(self) -> Iterator[tuple[str, Rate]]:
        rates = self.rates
        for axis, (quantity, rate) in enumerate(rates.minimal.items()):
            exists = rates.problem.classes.differ and rates.expansion.is_regular
            if isinstance(rate, str) or (axis and not exists):
                continue
            if rate is None:
                top = [min(rational(rates.expansion.largest_mu), 1) - sp.Rational(1, 8), sp.Rational(7, 8), 1][axis]
                regime = rates.at(**{quantity: top})
                yield quantity, self.ratio(quantity, regime, self._axis_support(quantity, regime))
                continue
            statement = rf"Signal and noise are of one order at ${LATEX_NAMES[quantity]} \asymp {latex_power(rate)}$."
            rests_on = self._axis_support(quantity, Regime(rates.expansion, _on_axis(axis, rate)))
            yield quantity, self._slope(quantity, statement, 0, self._snr(_on_axis(axis, rate)), rests_on)
            self.ratio(f"{quantity}.below", rates.at(**{quantity: rate - sp.Rational(1, 8)}), rests_on)

    def ratio(self, label: str, regime: Regime, rests_on: Sequence[Claim]) -> Rate:
        """The claim about signal over noise at one point: its exponent, or the bound on it."""
        snr, formula = regime.snr, self._snr(regime.point)
        if isinstance(snr, sp.Expr):
            size = "is zero" if snr == -sp.oo else f"is of order ${latex_power(snr)}$"
            return self._slope(label, f"At {regime.latex_where}, signal over noise {size}.", snr, formula, rests_on)
        statement = f"At {regime.latex_where}, signal over noise is at most of order ${latex_power(snr.high)}$."
        return self._slope(label, statement, snr.high, lambda p: formula(p) + sp.Float(p) ** snr.high, rests_on)

    def _snr(self, point: RegionPoint) -> Callable[[int], sp.Expr]:
        def formula(p: int) -> sp.Expr:
            moments = self.family.moments(point, p)
            if not moments.signal:
                return sp.S.Zero
            return sp.sqrt(sp.Float(rational(moments.signal**2 / max(moments.variances)), 30))

        return formula

    def _slope(
        self, label: str, statement: str, exponent: Any, formula: Callable[[int], sp.Expr], rests_on: Sequence[Claim]
    ) -> Rate:
        return self.derivation.rate(
            f"{self.name}.{label}",
            Prose(statement),
            exponent,
            formula,
            rests_on=rests_on,
            sizes=(2**64, 2**80, _LARGE),
            tolerance=_SLOPE_TOLERANCE,
        )

    def leading_terms(self) -> None:
        """The printed formulas against the finite-p ones, where each quantity is at its minimal rate."""
        rates, family = self.rates.asymptotic, self.family
        if not rates.critical or any(variance.atoms(OfOrder) for variance in rates.variances):
            return

        def sides() -> tuple[list[float], list[float]]:
            ratios = []
            for point in rates.leading.points:
                moments, evaluate = family.moments(point, _LARGE), family.evaluator(point, _LARGE)
                for formula, value, scale in _compared(rates, moments):
                    ratios.append(float(1 + (_number(family.concrete(sp.S(formula)), evaluate) - value) / scale))
            return ratios, [1.0] * len(ratios)

        statement = Prose(
            "At $p = 2^{96}$, near the minimal rates, the leading terms agree with the finite-$p$ formulas."
        )
        self.derivation.identity(f"{self.name}.leading", statement, sides, tolerance=0.01)

    def erratum(self, quantity: str, exponent: Any, corrected: Rate, given: tuple[str, ...] | None) -> None:
        def reads(rate: Any) -> str:
            return "never" if rate is None else f"${latex_power(sp.nsimplify(rate))}$"

        derived = reads(self.rates.minimal[quantity])
        text: str = Prose(f"The minimal rate for ${LATEX_NAMES[quantity]}$ is {derived}, not {reads(exponent)}.")
        label, text, *rest = given or (f"{self.name}-{quantity}", text)
        where: dict[str, Any] = dict(zip(("place", "kind"), rest, strict=False))
        if exponent is None:
            self.derivation.erratum(label, text, corrected, exponent=None, **where)
        else:
            point = _on_axis(list(LATEX_NAMES).index(quantity), sp.nsimplify(exponent))
            self.derivation.erratum(label, text, corrected, exponent=0, formula=self._snr(point), **where)


def _compared(formulas: RateFormulas, moments: ExpansionMoments) -> Iterator[tuple[sp.Expr, Any, Any]]:
    """Each leading term, the finite-p value that it stands for, and the scale on which they must agree."""
    level = max(abs(moments.signal), gmpy2.sqrt(max(moments.variances)))
    yield formulas.signal, moments.signal, level
    yield from ((*pair, max(moments.variances)) for pair in zip(formulas.variances, moments.variances, strict=True))
    if formulas.means is None:
        return
    yield formulas.bias, moments.bias, max(level, abs(moments.bias))
    yield formulas.threshold, moments.bias, level
    for a, sign in enumerate((1, -1)):
        yield formulas.means[a], moments.bias + sign * moments.signal / 2, level
        for errors, shift in ((formulas.errors, sign * moments.bias), (formulas.best_errors, 0)):
            if errors is not None:
                margin = (moments.signal / 2 + shift) / gmpy2.sqrt(moments.variances[a])
                yield errors[a], math.erfc(margin / 2**0.5) / 2, 1


def _number(formula: sp.Expr, evaluate: Callable[[sp.Expr], Any]) -> Any:
    """A normal tail is taken in doubles, since one whose margin grows with p would be too small to hold exactly."""
    scale, rest = formula.as_coeff_Mul()
    return float(scale) * math.erfc(evaluate(rest.args[0])) if isinstance(rest, sp.erfc) else to_mpq(evaluate(formula))


def _on_axis(axis: int, exponent: sp.Rational) -> RegionPoint:
    return RegionPoint.on_axis(axis, to_mpq(exponent))
