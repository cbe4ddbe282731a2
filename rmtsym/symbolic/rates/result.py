"""The rates of a statistic, with smooth functions expanded as far as each question needs."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import sympy as sp
from gmpy2 import mpq

from ...core.errors import InputError
from ...core.exponents import as_exponent
from ...core.kernel import kernel_of
from ...core.steps import Steps
from . import wording
from .contractions import Law, common
from .curves import Symbolic
from .formulas import Leading
from .memory import uncollected
from .minimal_rate import Onset, Ratio, onset
from .problems import Problem
from .regime import Formulas, Neighbourhood, Regime
from .region import HALF, QUANTITIES, ZERO, Point, from_sympy, to_sympy
from .signal_and_noise import Study
from .space import TooLarge
from .undecided import Undecided, beyond, ratio_reason

HIGHEST_DEGREE = 4
# Each degree costs some ten times the one before.
_AFFORDABLE = 150_000
# On the edge of the range of an expansion its leading terms are those just inside.
_INSIDE = mpq(1, 10**9)
Some = TypeVar("Some", bound=Formulas)


class Rates(Formulas):
    """How far apart the classes must be. Formulas are the leading terms near the minimal rates; see `at` for others."""

    @uncollected()
    def __init__(self, problem: Problem) -> None:
        self.problem, self._arguments = problem, (problem,)
        self._studies: dict[int, Study | None] = {1: Study(problem, 1)}
        found: dict[int, Onset] = {}
        for study in self._deeper(1):
            self.study = study
            found |= {axis: onset(study, axis) for axis in range(3) if axis not in found or found[axis].is_truncated}
            if not any(each.is_truncated for each in found.values()):
                break
        self._onsets = list(found.values())

    def _deeper(self, first: int) -> Iterator[Study]:
        """Ever longer expansions, while they are affordable."""
        for degree in range(first, HIGHEST_DEGREE + 1):
            if degree not in self._studies:
                try:
                    self._studies[degree] = Study(self.problem, degree)
                except TooLarge:
                    self._studies[degree] = None
            if (study := self._studies[degree]) is None:
                return
            yield study
            if study.is_exact or study.work > _AFFORDABLE:
                return

    @cached_property
    def minimal(self) -> dict[str, sp.Expr | Undecided | None]:
        """For each quantity, the least exponent at which it alone gives signal the order of noise. None: never."""
        return {name: self._answer(found) for name, found in zip(QUANTITIES, self._onsets, strict=True)}

    def _answer(self, found: Onset) -> sp.Expr | Undecided | None:
        if found.decided:
            return None if found.certain is None else to_sympy(found.certain)
        reason = ratio_reason(found.doubt) if found.doubt else beyond(self.study.limit)
        low = self.study.limit if found.possible is None else found.possible
        return Undecided(reason, to_sympy(low), sp.oo if found.certain is None else to_sympy(found.certain))

    @property
    def operator_norm(self) -> dict[str, sp.Expr | Undecided | None]:
        """The least exponent of ||dC|| that allows each covariance rate. It suffices only if dC is of full rank."""
        rules: dict[str, Callable[[Any], Any]] = {"trace_dC": lambda t: t - 1, "trace_dC2": lambda q: (q - 1) / 2}
        rates = {name: self.minimal[name] for name in rules}
        return {
            name: Undecided(x.reason, rules[name](x.low), rules[name](x.high)) if isinstance(x, Undecided) else
            None if x is None else rules[name](x)
            for name, x in rates.items()
        }  # fmt: skip

    def snr(self, norm_mu: object = None, trace_dC: object = None, trace_dC2: object = None) -> sp.Expr | Undecided:
        """The exponent of signal over noise, given those of |mu|, |tr dC| and tr dC^2. It is -oo without a signal.

        A quantity left out is as small as it can be: zero, except that tr dC^2 >= (tr dC)^2 / p.
        """
        return self.at(norm_mu, trace_dC, trace_dC2).snr

    def at(self, norm_mu: object = None, trace_dC: object = None, trace_dC2: object = None) -> Regime:
        """Everything at one point of the region, given as in `snr`."""
        point = self._point(norm_mu, trace_dC, trace_dC2)
        for study in self._deeper(self.study.degree):
            if not Ratio.at(study, point).is_truncated:
                break
        return self._like(Regime(study, point))

    def _like(self, formulas: Some) -> Some:
        return formulas.asymptotic if self._is_asymptotic else formulas

    def near(self, *points: Mapping[str, object]) -> Neighbourhood:
        """The formulas with every term that leads at one of the `points`, each given as in `snr`."""
        regimes = [self.at(**point) for point in points]
        if not regimes:
            raise InputError("near takes at least one point, such as {'norm_mu': 0}")
        study = max((regime.study for regime in regimes), key=lambda study: study.degree)
        return self._like(Neighbourhood(study, [regime.point for regime in regimes]))

    def _point(self, *given: object) -> Point:
        mu, trace, square = (
            ZERO if x is None or x == -sp.oo else from_sympy(as_exponent(x, name))
            for name, x in zip(QUANTITIES, given, strict=True)
        )
        if max(trace, square) > 1:
            raise InputError("with bounded spectra, the exponents of |tr dC| and tr dC^2 are at most 1")
        if square != ZERO and square < 2 * trace - 1:
            raise InputError(f"tr dC^2 >= (tr dC)^2/p, so trace_dC={trace} needs trace_dC2 >= {2 * trace - 1}")
        if max(trace, square) > ZERO and not self.problem.classes.differ:
            raise InputError("this mixture has equal covariances, so dC is zero: leave out trace_dC and trace_dC2")
        return Point.of(mu, trace, square)

    @cached_property
    def critical(self) -> dict[str, Regime]:
        """The regime at each minimal rate that is decided."""
        found = {}
        for axis, (name, rate) in enumerate(self.minimal.items()):
            if isinstance(rate, sp.Expr):
                regime = Regime(self.study, Point.on_axis(axis, from_sympy(rate)))
                for shift in (_INSIDE, -_INSIDE):
                    if isinstance(regime.snr, Undecided) and (shift < 0 or from_sympy(rate) < self._end(axis)):
                        regime = Regime(self.study, Point.on_axis(axis, from_sympy(rate) + shift))
                found[name] = self._like(regime)
        return found

    def _end(self, axis: int) -> mpq:
        return mpq(1) if axis else self.study.limit

    @cached_property
    def _frontier(self) -> list[Point]:
        """Points on and between the minimal rates, with a general dC."""
        exponents = []
        for axis, (name, found) in enumerate(zip(QUANTITIES, self._onsets, strict=True)):
            value = self.critical[name].point[axis] if name in self.critical else found.possible
            exponents.append([ZERO] if value is None else [ZERO, value])
        mus, traces, squares = exponents
        if not self.problem.classes.differ:
            mus = mus if len(mus) > 1 else [mpq(0)]
        elif max(map(len, exponents)) == 1:
            mus, traces, squares = [ZERO, mpq(0)], [ZERO, HALF], [ZERO, mpq(1)]
        else:
            # A quantity that never gives a signal may still shift the means, or add to the noise.
            traces = traces if len(traces) > 1 else [ZERO, HALF]
            squares = squares if len(squares) > 1 else [ZERO, mpq(1)]
        # A function's limit is the same on all of the first cell, but not beyond it.
        mus = mus if mus[-1] <= self.study.space.cells(False)[0].high else mus[-1:]
        traces = [trace for trace in traces if trace < 1 - _INSIDE] if len(mus) > 1 else traces
        points = [Point.of(mu, t, max(q, 2 * t - 1 if t > ZERO else q)) for mu, t, q in product(mus, traces, squares)]
        return [point for point in dict.fromkeys(points) if self._is_informative(point)] or points[-1:]

    def _is_informative(self, point: Point) -> bool:
        ratio = Ratio.at(self.study, point)
        return ratio.high >= -1000 * _INSIDE

    @cached_property
    def leading(self) -> Leading:  # type: ignore[override]
        return Leading(self.study, self._frontier)

    @cached_property
    def law(self) -> Law:  # type: ignore[override]
        return common([regime.law for regime in self.critical.values()])

    @property
    def conditions(self) -> dict[str, sp.Basic]:
        """For each minimal rate, what makes the signal positive: True, False, or an inequality."""
        return {name: regime.condition for name, regime in self.critical.items() if regime.condition is not None}

    @property
    def provisos(self) -> dict[str, list[sp.Expr]]:
        """For each minimal rate, the constants that it takes to be non-zero, beside a kernel's derivatives."""
        found = {name: [x for x in regime.provisos if not kernel_of(x)] for name, regime in self.critical.items()}
        return {name: sorted(factors, key=str) for name, factors in found.items() if factors}

    @property
    def tau(self) -> sp.Expr | None:
        """Where the argument of the (first) symbolic kernel concentrates."""
        curves = [curve for curve, _ in self.study.lowering.expanded if isinstance(curve, Symbolic)]
        return curves[0].tau_node if curves else None

    @cached_property
    def warning(self) -> str | None:
        """Why the score as written is at or below chance at or above one of its minimal rates, if it is."""
        regimes = []
        for axis, name in enumerate(QUANTITIES):
            if name in self.critical:
                x = self.critical[name].point[axis]
                above = Regime(self.study, Point.on_axis(axis, min(x + HALF / 2, (x + self._end(axis)) / 2)))
                regimes.append((name, self.critical[name] if self.critical[name].faults else above))
        return wording.warning(self, regimes)

    @cached_property
    def steps(self) -> Steps:
        return Steps(wording.steps(self))

    def latex(self) -> str:
        return wording.latex_summary(self)

    def _repr_markdown_(self) -> str:
        return wording.markdown(self)

    def __repr__(self) -> str:
        return wording.summary(self)
