"""The result of `rs.rates`, and how it reads: in a terminal, in LaTeX, and step by step."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import sympy as sp

from ....core.bounds import OfOrder
from ....core.entrywise import DiagonalPart
from ....core.latex import latex
from ....core.named import Named
from ....core.results import Part, plain
from ....core.samples import Scatter
from ....core.steps import Step, Steps, equation
from ....core.text import Prose
from ..orders.noise import CHAOS, VARIANCE
from ..problems import Classification, NoisyClassification
from ..region import HALF, LARGEST_MEAN, QUANTITIES, RegionPoint, to_sympy
from ..scalars.polynomial import express
from .analysis import RateAnalysis
from .leading_terms import order_formula, written_out
from .notation import LATEX_NAMES, NAMES, latex_power, power, text_symbol, why_gaussian
from .regime import Regime
from .undecided import Undecided

_LONGEST_EXACT = 14
_CENTRED = "The statistic is not translation invariant: these rates are for centred classes, mu1 = -mu2."


class Rates(RateAnalysis):
    """How far apart the classes must be. Formulas are the leading terms near the minimal rates; see `at` for others."""

    @cached_property
    def warning(self) -> str | None:
        """Why the score as written is at or below chance at or above one of its minimal rates, if it is."""
        if isinstance(self.problem, Classification) and all(rate is None for rate in self.minimal.values()):
            return "The score is at chance: no difference in means or covariances alone lifts its signal to its noise."
        places: dict[tuple[bool, str], list[str]] = {}
        for name, regime in self.critical.items():
            axis = QUANTITIES.index(name)
            x = regime.point[axis]
            above = RegionPoint.on_axis(axis, min(x + HALF / 2, (x + self._end(axis)) / 2))
            for flaw in regime.flaws or Regime(self.expansion, above).flaws:
                places.setdefault(flaw, []).append(NAMES[name])
        flaws = sorted(places, key=lambda flaw: not flaw[0])
        sentences = [f"{flaw[1]}, for classes that differ in {' or '.join(places[flaw])}" for flaw in flaws]
        advice = " The rates hold once its threshold is subtracted and its sign is right."
        return f"As written, the score {'; it '.join(sentences)}.{advice}" if sentences else None

    def __repr__(self) -> str:
        caution = " (as written, the score may be at or below chance)" if self.warning else ""
        lines = [f"Minimal rates, each quantity alone{caution}:"]
        lines += [f"  {NAMES[name]:<8} {_rate_line(self, name)}" for name in _quantities(self)]
        brief = self.simplified.equations()
        same = brief == self.equations()
        lines.append("Leading terms" + ("" if same else ", with C = (C1 + C2)/2 for C1 and C2 as ||dC|| -> 0") + ":")
        lines += [f"  {plain(formula)}" for formula in brief + _definitions(brief, brief=True)]
        return "\n".join(filter(None, [*lines, self.warning, *_notes(self)]))

    def _rows(self) -> list[str]:
        rows = []
        for name in _quantities(self):
            rate, norm = self.minimal[name], self.operator_norm.get(name)
            if isinstance(rate, sp.Expr):
                remarks = [rf"\lVert\Delta C\rVert \gtrsim {latex_power(norm)}"] if norm is not None else []
                remarks += [latex(x) for x in requirements(self, name)]
                text = rf"\gtrsim {latex_power(rate)}" + (rf" \qquad ({', '.join(remarks)})" if remarks else "")
            else:
                text = rf"\text{{: {rate or 'never'}}}"
            rows.append(f"{LATEX_NAMES[name]} &{text}")
        return rows + self.simplified._rows()

    def parts(self) -> Iterator[Part]:
        """For a notebook."""
        yield from filter(None, [self.warning, Prose(f"${self.latex()}$")])
        yield from (f"{NAMES[name]} is {x.explain()}" for name, x in self.minimal.items() if isinstance(x, Undecided))
        yield from _notes(self)

    @cached_property
    def steps(self) -> Steps:
        return Steps(self._steps())

    def _steps(self) -> Iterator[Step]:
        expansion, problem = self.expansion, self.problem
        sizes = sorted({express(size) for size in expansion.algebra.sizes.values()}, key=str)
        growth = "".join(rf", ${latex(n)} \asymp {latex_power(n.growth)}$" for n in sizes)
        growth += ", $C_1 + C_2 = 2I$" * (problem.classes.covariances == "isotropic")
        if problem.whole.has(Scatter):
            growth += r", and $W_{x_a}$ is the centred sum of outer products of the points of class $a$"
        setting = (
            rf"The covariances have spectra bounded above and below, $\mu_1 = -\mu_2 = \mu/2${growth}. The statistic is"
        )
        yield Step("assumed", Prose(setting), [equation(sp.Symbol("S"), problem.written)])
        if isinstance(problem, NoisyClassification):
            noise = "Given the new point and the training set, Gaussian noise is added to it, of variance"
            yield Step("assumed", noise, [equation(sp.Symbol("v"), problem.expressions[1])])
        yield from self.assumed
        yield from [Step("derived", problem.method)] if problem.method else []
        yield from _expansion_steps(self)
        if expansion.is_exact and not expansion.stands_in and isinstance(problem, Classification):
            means = [written_out(expansion.ring, mean) for mean in expansion.means]
            if all(len(sp.Add.make_args(mean)) <= _LONGEST_EXACT for mean in means):
                formulas = [equation(sp.Symbol(f"M_{a}"), mean) for a, mean in enumerate(means, 1)]
                yield Step("derived", Prose("Its exact mean for a new point from class $a$ is $M_a$:"), formulas)
        norms = [x for x in self.operator_norm.values() if isinstance(x, sp.Expr)]
        small_dC = bool(norms and max(norms) < 0)
        formulas = (self.simplified if small_dC else self).equations()
        limit = r", as $\lVert\Delta C\rVert \to 0$" if small_dC else ""
        text = f"{problem.meaning} To leading order near the minimal rates{limit},"
        yield Step("derived", Prose(text), formulas + _definitions(formulas))
        yield Step("derived", "The signal and the noise are then of these orders:", _orders(self))
        for name in _quantities(self):
            yield _rate_step(self, name)
        if self.warning:
            yield Step("derived", _typeset(self.warning))
        yield from _error_steps(self)
        if not self.is_translation_invariant:
            yield Step("derived", _typeset(_CENTRED))


def _typeset(text: str) -> Prose:
    """A line for the terminal, with the three quantities and the classes' symbols set as mathematics."""
    text = text.replace("$", r"\$")
    maths = {NAMES[name]: LATEX_NAMES[name] for name in QUANTITIES}
    maths |= {"n1 = n2": "n_1 = n_2", "mu1 = -mu2": r"\mu_1 = -\mu_2"}
    for plain_text, source in maths.items():
        text = text.replace(plain_text, f"${source}$")
    return Prose(text)


def _quantities(rates: Rates) -> tuple[str, ...]:
    return QUANTITIES if rates.problem.classes.differ else QUANTITIES[:1]


def requirements(rates: Rates, name: str) -> list[sp.Basic]:
    condition = rates.conditions.get(name, sp.true)
    signs = [] if condition in (sp.true, sp.false) else list(sp.And.make_args(condition))
    covered = {factor for sign in signs for factor in sp.Mul.make_args(sign.lhs)}
    return signs + [sp.Ne(x, 0, evaluate=False) for x in rates.provisos.get(name, []) if x not in covered]


def _rate_line(rates: Rates, name: str) -> str:
    rate = rates.minimal[name]
    if isinstance(rate, Undecided):
        return rate.explain()
    if rate is None:
        largest = rates.expansion.largest_mu
        is_limited = name == "norm_mu" and largest < LARGEST_MEAN
        return f"never, as far as the expansion holds (up to {power(largest)})" if is_limited else "never"
    text = f"~ {power(rate)}"
    text += "" if name == "norm_mu" else f", which needs ||dC|| >~ {power(rates.operator_norm[name])}"
    needs = [f"{x.lhs} != 0" if isinstance(x, sp.Ne) else str(x) for x in requirements(rates, name)]
    return text + (f", if {' and '.join(needs)}" if needs else "")


def _rate_step(rates: Rates, name: str) -> Step:
    rate, symbol = rates.minimal[name], LATEX_NAMES[name]
    if isinstance(rate, Undecided):
        return Step("derived", _typeset(f"The rate for {NAMES[name]} alone is {rate.explain()}."))
    if rate is None:
        return Step("derived", Prose(f"${symbol}$ alone never brings the signal up to the noise."))
    text = rf"The minimal rate for ${symbol}$ alone is ${latex_power(rate)}$"
    if name != "norm_mu":
        text += rf", which needs $\lVert\Delta C\rVert \gtrsim {latex_power(rates.operator_norm[name])}$"
    needs = " and ".join(f"${latex(x)}$" for x in requirements(rates, name))
    return Step("derived", Prose(text + (f", provided that {needs}." if needs else ".")))


def _definitions(formulas: list[Any], brief: bool = False) -> list[sp.Basic]:
    """The abbreviations in some formulas, apart from those that every result shares."""
    names = {node for formula in formulas for node in formula.atoms(Named)}
    shared = {"mu", "dC", "C" if brief else "tau"}
    return [equation(node, node.definition) for node in sorted(names, key=str) if str(node) not in shared]


def _orders(rates: Rates) -> list[sp.Basic]:
    """Each order that leads somewhere in the piece of the minimal rates."""
    expansion = rates.expansion
    piece = rates.expansion.pieces(rates.leading.points[-1])[0]
    points = [x for x in piece.test_points if rates.problem.classes.differ or x == RegionPoint.of(x.mu)]
    formulas = []
    for name, estimate in (("signal", expansion.signal), ("noise", expansion.noise)):
        found: dict[Any, bool] = {}
        for point in points:
            for term in estimate(point).terms:
                found[term.order] = found.get(term.order, False) or term.attainment(point).tight
        terms = (order_formula(expansion.ring, order) for order in found)
        total = sp.Add(*(x if exact else OfOrder(x) for x, exact in zip(terms, found.values(), strict=True)))
        formulas.append(Comparable(text_symbol(name), total))
    return formulas


class Comparable(sp.Basic):
    """Two quantities of one order."""

    def _sympystr(self, printer: Any) -> str:
        return " ~ ".join(map(printer._print, self.args))

    def _latex(self, printer: Any) -> str:
        return r" \asymp ".join(map(printer._print, self.args))


def _expansion_steps(rates: Rates) -> Iterator[Step]:
    expansion = rates.expansion
    if not expansion.is_exact:
        error = max(expansion.remainder(x.error, rates.leading.points[-1].mu) for x in expansion.lowered.outcomes)
        text = f"Each smooth function is expanded to degree {expansion.degree} about the mean of its argument. "
        if expansion.problem.whole.has(DiagonalPart):
            variances = (
                "The moments of the sample variances follow from their bivariate gamma law, in powers of $1/n$. "
            )
            text = variances + text * bool(expansion.lowering.expanded)
        text += f"Near the minimal rates that leaves a remainder of order at most ${latex_power(to_sympy(error))}$."
        tau = [equation(sp.Symbol("tau"), getattr(rates.tau, "definition", rates.tau))] if rates.tau is not None else []
        yield Step("derived", Prose(text + " The kernel's argument concentrates at" * len(tau)), tau)
    if expansion.stands_in:
        yield Step(
            "assumed",
            "The inverted sample covariances have bounded spectra, and are independent of the sample means, so they "
            "stand in as fixed matrices. An order is used only if it holds for every value of them. The variance of "
            "the conditional mean is added, with the order that Poincaré's inequality gives it.",
        )


def _error_steps(rates: Rates) -> Iterator[Step]:
    if not isinstance(rates.problem, Classification) or not rates.critical:
        return
    if not rates.gaussian:
        yield Step("derived", _typeset(f"{_why_no_error(rates)}."))
        return
    kinds = {kind for kind in (CHAOS, VARIANCE) for x in rates.critical.values() if x.leading.dominant(0, kind)}
    wishart = VARIANCE in kinds and rates.expansion.lowering.wisharts is not None
    if wishart:
        yield Step("assumed", "The central limit theorem holds for smooth statistics of Wishart matrices.")
    Q, signal, bias = sp.Function("Q"), text_symbol("signal"), text_symbol("bias")
    errors = [
        equation(sp.Symbol(f"err_{a}"), Q((signal + sign * 2 * bias) / (2 * sp.sqrt(sp.Symbol(f"V_{a}")))))
        for a, sign in ((1, 1), (2, -1))
    ]
    subject = "the other leading terms" if wishart else "the leading terms of the score"
    text = f"{why_gaussian(rates.law, subject)} " * (CHAOS in kinds) + (
        "With $Q$ the normal tail, and the bias taken to within less than the noise, the errors at threshold 0 tend to"
    )
    yield Step("derived", Prose(text), errors)


def _why_no_error(rates: Rates) -> str:
    names = " or ".join(NAMES[name] for name, regime in rates.critical.items() if regime.gaussian is rates.gaussian)
    verdict = "is not" if rates.gaussian is False else "is not known to be"
    return f"At the minimal rate for {names} the score {verdict} asymptotically Gaussian"


def _notes(rates: Rates) -> Iterator[str]:
    """What the steps say at length, in a line each."""
    if rates.gaussian and rates._classifies:
        rank = ", as long as ||dC||^2 = o(tr dC^2)" if rates.law.needs_rank else ""
        yield f"The score is asymptotically Gaussian{rank}: see .errors, and .best_errors at .threshold."
    elif rates.critical and rates._classifies:
        yield f"{_why_no_error(rates)}, so no error is given."
    yield from (f"Assumed: {step.text}" for step in rates.assumed)
    if rates.expansion.stands_in:
        yield "Assumed: the inverted sample covariances stand in as fixed matrices with bounded spectra."
    if not rates.is_translation_invariant:
        yield _CENTRED
