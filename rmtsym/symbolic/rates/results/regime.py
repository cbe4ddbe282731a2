"""The formulas of a result, and a statistic at one point of the region."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import sympy as sp
from gmpy2 import mpq

from ....core.classes import SampleSize
from ....core.errors import NotComputable
from ....core.kernel import kernel_of
from ....core.latex import latex
from ....core.results import Part, Result
from ....core.steps import Step, Steps, equation
from ....core.text import Prose
from ....core.truncated import Truncated
from ....core.types import Expression
from ..orders.minimal_rate import SignalToNoise
from ..orders.signal_and_noise import ProblemExpansion, provisos
from ..region import QUANTITIES, RegionPoint, to_sympy, vanishes
from ..scalars.signs import Sign
from ..wick.contractions import LimitLaw, common_law
from ..wick.cumulants import KURTOSIS
from .leading_terms import LeadingTerms
from .limit_laws import NORM, Conditional, given_norm, law_at, law_given_norm, tail
from .non_gaussian import NonGaussianExpansion, NonGaussianTerms
from .notation import LATEX_NAMES, NAMES, latex_power, power, text_symbol, why_gaussian
from .quantity import Quantity
from .undecided import Undecided, exponent_or_reason, ratio_reason

# A point may have been moved this much inside the region, so smaller gaps between exponents say nothing.
_SLACK = mpq(1, 10**6)


class RateFormulas(Result):
    """The moments, and the errors that follow from them where the score is asymptotically Gaussian.

    A formula shows its leading terms, and `rs.evaluate` takes every term that matters at the values given.
    """

    leading: LeadingTerms
    law: LimitLaw
    z = NORM
    # What it was made from.
    _arguments: tuple[Any, ...]
    _is_asymptotic = False
    # The sentence before the formulas.
    _introduction = "The leading terms are"

    @property
    def signal(self) -> Expression:
        """The mean for class 1 less that for class 2."""
        return self._formula("signal", self.leading.signal)

    @property
    def variances(self) -> tuple[Expression, ...]:
        """For each class, over the new point and the training set."""
        return self._formulas("variances", self.leading.variances)

    @property
    def noise(self) -> Expression:
        """The root of the average variance."""
        return sp.sqrt(sp.Add(*self.variances) / len(self.variances))

    @property
    def bias(self) -> Expression | None:
        """The midpoint of the two means."""
        return self._formula("bias", self.leading.bias) if self._classifies else None

    @property
    def threshold(self) -> Expression | None:
        """The bias, shown with as many terms as it takes to place it within the noise."""
        return self._formula("threshold", self.leading.threshold) if self._classifies else None

    @property
    def means(self) -> tuple[Expression, ...] | None:
        """For each class, shown to within less than the noise."""
        return self._formulas("means", self.leading.means) if self._classifies else None

    @property
    def gaussian(self) -> bool | None:
        """Whether the statistic is asymptotically Gaussian; None where that is not known."""
        return self.law.gaussian

    @property
    def errors(self) -> tuple[Expression, ...] | None:
        """The error on each class of the score as written, at threshold 0. None unless its limit is Gaussian."""
        if not (self.gaussian and self._classifies):
            return None
        first, second = self.leading.means
        return self._errors("errors", (first, -second))

    @property
    def best_errors(self) -> tuple[Expression, ...] | None:
        """The same at `threshold`."""
        if not (self.gaussian and self._classifies):
            return None
        return self._errors("best_errors", (self.leading.separation / 2,) * 2)

    def _errors(self, name: str, margins: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
        pairs = zip(margins, self.leading.variances, strict=True)
        return self._formulas(name, [tail(margin / sp.sqrt(variance)) for margin, variance in pairs])

    @cached_property
    def given_norm(self) -> tuple[Conditional, ...] | None:
        """For each class, the shift of the mean and the variance given `z`, where the score is then Gaussian."""
        if not (self._classifies and self.law_given_norm.gaussian):
            return None
        found = [given_norm(self.leading, outcome) for outcome in (0, 1)]
        laws = [Conditional(*self._formulas("given_norm", law)) for law in found if law]
        return tuple(laws) if all(found) else None

    def _formulas(self, name: str, terms: Iterable[sp.Expr]) -> tuple[sp.Expr, ...]:
        return tuple(self._formula(name, each, index) for index, each in enumerate(terms))

    def _formula(self, name: str, terms: sp.Expr, index: int = 0) -> sp.Expr:
        """The leading `terms`, with what it takes to evaluate the others."""
        leading, expansion = self.leading, self.leading.expansion
        if self._is_asymptotic or not expansion.problem.has_moments:
            return terms
        needed = []
        if name == "given_norm" or not expansion.gaussian:
            needed = [leading.separation, leading.threshold, *leading.variances, *[terms] * (name == "given_norm")]
        quantity = Quantity(expansion.problem, expansion.degree, name, index, sp.Tuple(*needed))
        return Truncated(terms, quantity.parameters, quantity)

    @cached_property
    def law_given_norm(self) -> LimitLaw:
        return law_given_norm(self.leading)

    @cached_property
    def asymptotic(self) -> Self:
        """The same formulas as plain SymPy expressions: the leading terms, and nothing else."""
        plain = object.__new__(type(self))
        vars(plain).update(vars(self), leading=self.leading, _is_asymptotic=True)
        for name in ("given_norm", "simplified", "with_kurtosis", "critical"):
            vars(plain).pop(name, None)
        return plain

    @cached_property
    def simplified(self) -> "RateFormulas":
        """The same formulas as ||dC|| -> 0, with C = (C1 + C2)/2 for C1 and C2."""
        return Simplified(self)

    @property
    def given_norm_steps(self) -> Steps:
        """Why the score is Gaussian given `z`, and its moments in class 1."""
        if (laws := self.asymptotic.given_norm) is None:
            raise NotComputable("the score is not known to be Gaussian given the norm of the new point")
        text = (
            r"The leading terms are powers of $z$, the standardised $\lVert x \rVert^2$, times other factors. "
            + why_gaussian(self.law_given_norm, "$z$ and those factors")
            + r" Given $z$, a score of class 1 is then Gaussian, with mean $M_1 + h_1$ and variance $W_1$:"
        )
        names = (sp.Function(name)(self.z) for name in ("h_1", "W_1"))
        return Steps([Step("derived", Prose(text), list(map(equation, names, laws[0])))])

    @cached_property
    def with_kurtosis(self) -> "WithKurtosis":
        """The same formulas for points mu + C^(1/2) z, where z has independent entries of excess kurtosis `kappa`.

        The law of the entries is symmetric, covariances are diagonal, and mu is spread over all coordinates.
        """
        return WithKurtosis(self)

    @property
    def assumed(self) -> list[Step]:
        """What is typed in beside the statistic."""
        text = self.leading.expansion.problem.assumption
        return [Step("assumed", text)] if text else []

    @property
    def steps(self) -> Steps:
        return Steps([*self.assumed, Step("derived", self._introduction, self.equations())])

    def equations(self) -> list[sp.Basic]:
        """The leading terms under their names. V_a stands for all the variances, if they are equal."""
        leading = self.leading
        named = {"signal": leading.signal} | ({"bias": leading.bias} if self._classifies else {})
        if len(set(leading.variances)) == 1:
            named["V_a"] = leading.variances[0]
        else:
            named |= {f"V_{a}": variance for a, variance in enumerate(leading.variances, 1)}
        return [equation(text_symbol(name), formula) for name, formula in named.items()]

    def latex(self) -> str:
        return r"\begin{aligned}" + r" \\ ".join(self._rows()) + r"\end{aligned}"

    def _rows(self) -> list[str]:
        return [rf"{latex(formula.lhs)} &\sim {latex(formula.rhs)}" for formula in self.equations()]

    def parts(self) -> Iterable[Part]:
        return [self.steps]

    @property
    def _classifies(self) -> bool:
        return bool(self.leading.expansion.lowered.midpoint)

    def __reduce__(self) -> tuple[Any, ...]:
        """An expansion is full of caches, so a copy is derived again from its statistic."""
        return _derived_again, (type(self), self._arguments, self._is_asymptotic)


def _derived_again(kind: Callable[..., RateFormulas], arguments: tuple[Any, ...], is_asymptotic: bool) -> RateFormulas:
    formulas = kind(*arguments)
    return formulas.asymptotic if is_asymptotic else formulas


class Simplified(RateFormulas):
    """The terms that lead as ||dC|| -> 0."""

    def __init__(self, general: RateFormulas) -> None:
        self._arguments, self._is_asymptotic = (general,), general._is_asymptotic
        leading = general.leading
        self.leading = type(leading)(leading.expansion, leading.points, small_dC=True)
        self.law = general.law


class NearPoints(RateFormulas):
    """The terms that lead at one or more of several points."""

    def __init__(self, expansion: ProblemExpansion, points: list[RegionPoint]) -> None:
        self._arguments = expansion, points
        self.leading = LeadingTerms(expansion, points)
        self.law = common_law([law_at(expansion, point) for point in points])


class WithKurtosis(RateFormulas):
    """The leading terms for entries of excess kurtosis `kappa`. Errors take the limit law to be the Gaussian one's."""

    leading: NonGaussianTerms
    kappa = KURTOSIS
    _introduction = Prose(r"For independent entries of excess kurtosis $\kappa$, the leading terms are")

    def __init__(self, gaussian: RateFormulas) -> None:
        self._arguments, self._is_asymptotic = (gaussian,), gaussian._is_asymptotic
        self.leading = NonGaussianTerms(NonGaussianExpansion.like(gaussian.leading.expansion), gaussian.leading.points)
        self.law = gaussian.law if self.leading.keeps_shapes else LimitLaw(None)

    @cached_property
    def law_given_norm(self) -> LimitLaw:
        return law_given_norm(self.leading) if self.leading.keeps_shapes else LimitLaw(None)

    @property
    def universal(self) -> bool:
        """Whether the signal, the threshold and the variances are those of Gaussian entries."""
        formulas = (self.leading.signal, self.leading.threshold, *self.leading.variances)
        return not any(symbol.name.startswith(KURTOSIS.name) for symbol in sp.Tuple(*formulas).atoms(sp.Symbol))


class Regime(RateFormulas):
    """Exponents and leading terms at one point. An exponent is a fraction, -oo for a zero, or "undecided"."""

    def __init__(self, expansion: ProblemExpansion, point: RegionPoint) -> None:
        self._arguments = expansion, point
        self.expansion, self.point, self.ratio = expansion, point, SignalToNoise.at(expansion, point)
        self.leading = LeadingTerms(expansion, [point])

    @cached_property
    def law(self) -> LimitLaw:  # type: ignore[override]
        return law_at(self.expansion, self.point)

    @cached_property
    def snr(self) -> sp.Expr | Undecided:
        """The exponent of signal over noise."""
        low, high = to_sympy(self.ratio.low), to_sympy(self.ratio.high)
        return low if low == high else Undecided(ratio_reason(self.ratio), low, high)

    @cached_property
    def exponents(self) -> dict[str, sp.Expr | Undecided]:
        """Of the signal, the noise and the bias."""
        estimates = {"signal": self.ratio.signal, "noise": self.ratio.noise}
        estimates |= {"bias": self.expansion.bias(self.point)} if self._classifies else {}
        return {name: exponent_or_reason(self.expansion, name, e, self.point) for name, e in estimates.items()}

    @property
    def magnitude(self) -> sp.Expr:
        """A bound on the exponent of the statistic's root mean square."""
        return to_sympy(self.expansion.magnitude(self.point))

    @cached_property
    def condition(self) -> sp.Basic | None:
        """What makes every leading term of the signal positive. None where the signal is zero or undecided."""
        signs = self.ratio.signal.signs
        return sp.And(*map(_positive, signs)) if signs else None

    @cached_property
    def provisos(self) -> set[sp.Expr]:
        """Constants that are taken to be non-zero."""
        return provisos(self.ratio.signal.signs) | provisos(self.ratio.noise.signs)

    @cached_property
    def flaws(self) -> list[tuple[bool, str]]:
        """What keeps the score as written from beating chance here, and whether that is certain."""
        if not self._classifies or self.ratio.high < -_SLACK:
            return []
        bias = self.expansion.bias(self.point)
        level = max(self.ratio.signal.high, self.ratio.noise.high) + _SLACK
        found = []
        if bias.low > level:
            cases = sorted({_vanishing(factor) for factor in provisos(bias.signs) if not kernel_of(factor)})
            unless = f" (unless {' or '.join(cases)})" if cases else ""
            found.append((True, f"is at chance, since its bias dominates the signal{unless}"))
        elif bias.high > level and bias.terms:
            found.append((False, "may be at chance, since its bias can dominate the signal"))
        if self.condition is sp.false:
            found.append((True, "is at or below chance, since its signal has the wrong sign"))
        return found

    @property
    def warning(self) -> str | None:
        return f"As written, the score {', and '.join(text for _, text in self.flaws)}." if self.flaws else None

    @property
    def _given(self) -> list[tuple[str, mpq]]:
        exponents = self.point[:2] if self.point.scalar else self.point[:3]
        return [(name, x) for name, x in zip(QUANTITIES, exponents, strict=False) if not vanishes(x)]

    @property
    def where(self) -> str:
        return ", ".join(f"{NAMES[name]} ~ {power(x)}" for name, x in self._given) or "identical classes"

    @property
    def latex_where(self) -> str:
        parts = (rf"${LATEX_NAMES[name]} \asymp {latex_power(to_sympy(x))}$" for name, x in self._given)
        return ", ".join(parts) or "identical classes"

    @property
    def _introduction(self) -> str:  # type: ignore[override]
        if isinstance(self.snr, Undecided):
            return f"At {self.where}, signal over noise is {self.snr.explain()}. The leading terms are"
        return Prose(f"At {self.latex_where}, signal over noise is of order ${latex_power(self.snr)}$, with")

    def __repr__(self) -> str:
        orders = (
            f"{name}: {x.explain() if isinstance(x, Undecided) else power(x)}" for name, x in self.exponents.items()
        )
        return "\n".join(filter(None, [self.warning, repr(self.steps), "Orders: " + "; ".join(orders)]))


def _vanishing(factor: sp.Expr) -> str:
    """When a constant is zero, in a few words."""
    sizes = sorted(factor.atoms(SampleSize), key=str)
    if len(sizes) == 2 and factor.xreplace({sizes[1]: sizes[0]}) == 0:
        return f"{sizes[0]} = {sizes[1]}"
    return f"{factor} = 0" if len(str(factor)) < 60 else "its leading term happens to vanish"


def _positive(sign: Sign) -> sp.Basic:
    factors = [*sign.factors, *(part for part in sign.unknowns if isinstance(part, sp.Expr))]
    if not factors:
        return sp.true if sign.unit > 0 else sp.false
    return (sp.StrictGreaterThan if sign.unit > 0 else sp.StrictLessThan)(sp.Mul(*factors), 0, evaluate=False)
