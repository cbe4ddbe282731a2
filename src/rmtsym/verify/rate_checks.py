"""The claims that follow from a result of ``rs.rates``."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import sympy as sp

from ..core.bounds import OfOrder
from ..core.text import Prose
from ..symbolic.rates.notation import LATEX_NAMES, latex_power
from ..symbolic.rates.region import HALF, Point, from_sympy, rational
from ..symbolic.rates.result import Rates
from .claims import Claim, Rate
from .rate_family import Family
from .rate_witness import Witness

if TYPE_CHECKING:
    from .derivation import Derivation

_LARGE = 2**96
# Calls of the simulator, each of which draws thousands of scores.
_BUDGET = 500
_SLOPE_TOLERANCE = 1 / 32
_BEYOND_ONE_DEVIATION = sp.erfc(1 / sp.sqrt(2))


class RateClaims:
    """Adds the claims of one result to a derivation, under `name`."""

    def __init__(self, derivation: "Derivation", rates: Rates, family: Family, name: str) -> None:
        self.derivation, self.rates, self.family, self.name = derivation, rates, family, name
        self.moments: tuple[Claim, ...] = ()

    def simulate(self, sampler: Callable[..., Any] | None, law: bool) -> tuple[Claim, ...]:
        d, rates = self.derivation, self.rates
        # Inverses cost more, and powers of a statistic have lighter tails in a higher dimension.
        sizes = (12, 24, 48, 96) if rates.study.lowering.inverts else (16, 32, 64, 128)
        near = Witness(self.family, rates.leading.points[-1], sampler)
        limit = partial(d.limit, simulate=near, sizes=sizes, budget=_BUDGET)
        add: Callable[..., Claim] = limit
        if self._is_polynomial():
            # Classes as far apart as they can be give every term of an exact formula its weight.
            gap = (2 * HALF,) * 2 if rates.problem.classes.differ else ()
            witness = Witness(self.family, Point.of(HALF, *gap), sampler)
            add = partial(d.exact, simulate=witness, at={"p": sizes[0]}, budget=10 * _BUDGET)
        means, variances = near.counts
        text = "Standardised by the finite-$p$ formulas, draws of the statistic itself have"
        moments = (
            add(f"{self.name}.mean", Prose(f"{text} mean 0."), [0] * means, observe="mean", scale=1),
            add(f"{self.name}.variance", Prose(f"{text} variance 1."), [1] * variances, observe="variance"),
        )
        if law and rates.errors is not None:
            statement = "Near its minimal rates the score is Gaussian: 31.7% of it lies beyond one standard deviation."
            limit(f"{self.name}.gaussian", statement, _BEYOND_ONE_DEVIATION, observe="tails")
        return moments

    def _is_polynomial(self) -> bool:
        """Whether the concrete statistic has exact moments. Only a symbolic kernel can make that differ."""
        return self.rates.study.is_exact or (bool(self.rates.study.lowering.kernels) and self.family.study.is_exact)

    def minimal(self) -> Iterator[tuple[str, Rate]]:
        rates = self.rates
        for axis, (quantity, rate) in enumerate(rates.minimal.items()):
            exists = rates.problem.classes.differ and rates.study.is_regular
            if isinstance(rate, str) or (axis and not exists):
                continue
            if rate is None:
                top = [min(rational(rates.study.limit), 1) - sp.Rational(1, 8), sp.Rational(7, 8), 1][axis]
                yield quantity, self.ratio(f"{quantity}", rates.at(**{quantity: top}))
                continue
            statement = rf"Signal and noise are of one order at ${LATEX_NAMES[quantity]} \asymp {latex_power(rate)}$."
            yield quantity, self._slope(quantity, statement, 0, self._snr(_on_axis(axis, rate)))
            self.ratio(f"{quantity}.below", rates.at(**{quantity: rate - sp.Rational(1, 8)}))

    def ratio(self, label: str, regime: Any) -> Rate:
        """The claim about signal over noise at one point: its exponent, or the bound on it."""
        snr, formula = regime.snr, self._snr(regime.point)
        if isinstance(snr, sp.Expr):
            size = "is zero" if snr == -sp.oo else f"is of order ${latex_power(snr)}$"
            return self._slope(label, f"At {regime.latex_where}, signal over noise {size}.", snr, formula)
        statement = f"At {regime.latex_where}, signal over noise is at most of order ${latex_power(snr.high)}$."
        return self._slope(label, statement, snr.high, lambda p: formula(p) + sp.Float(p) ** snr.high)

    def _snr(self, point: Point) -> Callable[[int], sp.Expr]:
        def formula(p: int) -> sp.Expr:
            numbers = self.family.numbers(point, p)
            return sp.Float(abs(numbers.signal) / numbers.noise, 30) if numbers.signal else sp.S.Zero

        return formula

    def _slope(self, label: str, statement: str, exponent: Any, formula: Callable[[int], sp.Expr]) -> Rate:
        return self.derivation.rate(
            f"{self.name}.{label}", Prose(statement), exponent, formula,
            rests_on=self.moments, sizes=(2**64, 2**80, _LARGE), tolerance=_SLOPE_TOLERANCE,
        )  # fmt: skip

    def leading_terms(self) -> None:
        """The printed formulas against the finite-p ones, where each quantity is at its minimal rate."""
        rates, family = self.rates, self.family
        if not rates.critical or any(variance.atoms(OfOrder) for variance in rates.variances):
            return

        def sides() -> tuple[list[float], list[float]]:
            ratios = []
            for point in rates.leading.points:
                numbers, evaluate = family.numbers(point, _LARGE), family.evaluator(point, _LARGE)
                level = max(abs(numbers.signal), numbers.noise)
                formulas = [
                    rates.signal,
                    *rates.variances,
                    *([] if rates.bias is None else [rates.bias, rates.threshold]),
                ]
                finite = [numbers.signal, *numbers.variances, numbers.bias, numbers.bias]
                scales = [level, *[numbers.noise**2] * len(numbers.variances), max(level, abs(numbers.bias)), level]
                gaps = zip(formulas, finite, scales, strict=False)
                ratios += [float(1 + (evaluate(family.concrete(x)) - value) / scale) for x, value, scale in gaps]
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


def _on_axis(axis: int, exponent: sp.Rational) -> Point:
    return Point.on_axis(axis, from_sympy(exponent))
