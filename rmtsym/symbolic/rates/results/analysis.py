"""The minimal rates of a statistic, with smooth functions expanded as far as each question needs."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import sympy as sp
from gmpy2 import mpq

from ....core.errors import InputError, NotComputable
from ....core.exponents import as_exponent
from ....core.kernel import kernel_of
from ....core.memory import without_gc
from ..lowering.rules import Lowering
from ..lowering.taylor import NewGrid
from ..lowering.wisharts import NoWishartMoments
from ..orders.minimal_rate import MinimalRate, SignalToNoise, minimal_rate
from ..orders.signal_and_noise import ProblemExpansion
from ..problems import RateProblem
from ..region import HALF, INF, QUANTITIES, RegionPoint, to_mpq, to_sympy
from ..scalars.atoms import TraceOrForm
from ..scalars.kernels import KernelFunction
from ..scalars.linear_piece import first_piece
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import nested_atoms
from ..scalars.ring import TooLarge
from ..vertices import SHIFT
from ..wick.contractions import LimitLaw, common_law
from .leading_terms import LeadingTerms
from .regime import NearPoints, RateFormulas, Regime
from .undecided import Undecided, beyond, ratio_reason

HIGHEST_DEGREE = 4
# Each degree costs some ten times the one before.
_AFFORDABLE = 150_000
# On the edge of the range of an expansion its leading terms are those just inside.
_INSIDE = mpq(1, 10**9)
Some = TypeVar("Some", bound=RateFormulas)


class RateAnalysis(RateFormulas):
    """What `Rates` computes. It holds an expansion of each degree that has been needed."""

    @without_gc()
    def __init__(self, problem: RateProblem) -> None:
        self.problem, self._arguments = problem, (problem,)
        self._expansions: dict[int, ProblemExpansion | None] = {1: ProblemExpansion(problem, 1)}
        found: dict[int, MinimalRate] = {}
        for expansion in self._longer_expansions(1):
            self.expansion = expansion
            found |= {
                axis: minimal_rate(expansion, axis)
                for axis in range(3)
                if axis not in found or found[axis].is_truncated
            }
            if not any(each.is_truncated for each in found.values()):
                break
        self._minimal_rates = list(found.values())

    def _longer_expansions(self, first: int) -> Iterator[ProblemExpansion]:
        """Ever longer expansions, while they are affordable."""
        for degree in range(first, HIGHEST_DEGREE + 1):
            if degree not in self._expansions:
                try:
                    self._expansions[degree] = ProblemExpansion(self.problem, degree)
                except TooLarge:
                    self._expansions[degree] = None
            if (expansion := self._expansions[degree]) is None:
                return
            yield expansion
            if expansion.is_exact or expansion.work > _AFFORDABLE:
                return

    @cached_property
    def minimal(self) -> dict[str, sp.Expr | Undecided | None]:
        """For each quantity, the least exponent at which it alone gives signal the order of noise. None: never."""
        return {name: self._answer(found) for name, found in zip(QUANTITIES, self._minimal_rates, strict=True)}

    def _answer(self, found: MinimalRate) -> sp.Expr | Undecided | None:
        if found.decided:
            return None if found.certain is None else to_sympy(found.certain)
        reason = ratio_reason(found.doubt) if found.doubt else beyond(self.expansion.largest_mu)
        low = self.expansion.largest_mu if found.possible is None else found.possible
        return Undecided(reason, to_sympy(low), sp.oo if found.certain is None else to_sympy(found.certain))

    @property
    def operator_norm(self) -> dict[str, sp.Expr | Undecided | None]:
        """The least exponent of ||dC|| that allows each covariance rate. It suffices only if dC is of full rank."""
        found: dict[str, sp.Expr | Undecided | None] = {}
        # ||dC||^k p bounds |tr dC^k|.
        for k, name in enumerate(QUANTITIES[1:], 1):
            rate: Any = self.minimal[name]
            if isinstance(rate, Undecided):
                found[name] = Undecided(rate.reason, (rate.low - 1) / k, (rate.high - 1) / k)
            else:
                found[name] = None if rate is None else (rate - 1) / k
        return found

    def snr(self, norm_mu: object = None, trace_dC: object = None, trace_dC2: object = None) -> sp.Expr | Undecided:
        """The exponent of signal over noise, given those of |mu|, |tr dC| and tr dC^2. It is -oo without a signal.

        A quantity left out is as small as it can be: zero, except that tr dC^2 >= (tr dC)^2 / p.
        """
        return self.at(norm_mu, trace_dC, trace_dC2).snr

    def at(self, norm_mu: object = None, trace_dC: object = None, trace_dC2: object = None) -> Regime:
        """Everything at one point of the region, given as in `snr`."""
        point = self._point(norm_mu, trace_dC, trace_dC2)
        for expansion in self._longer_expansions(self.expansion.degree):
            if not SignalToNoise.at(expansion, point).is_truncated:
                break
        return self._like(Regime(expansion, point))

    def _like(self, formulas: Some) -> Some:
        return formulas.asymptotic if self._is_asymptotic else formulas

    def near(self, *points: Mapping[str, object]) -> NearPoints:
        """The formulas with every term that leads at one of the `points`, each given as in `snr`."""
        regimes = [self.at(**point) for point in points]
        if not regimes:
            raise InputError("near takes at least one point, such as {'norm_mu': 0}")
        expansion = max((regime.expansion for regime in regimes), key=lambda expansion: expansion.degree)
        return self._like(NearPoints(expansion, [regime.point for regime in regimes]))

    def _point(self, *given: object) -> RegionPoint:
        mu, trace, square = (
            -INF if x is None or x == -sp.oo else to_mpq(as_exponent(x, name))
            for name, x in zip(QUANTITIES, given, strict=True)
        )
        if max(trace, square) > 1:
            raise InputError("with bounded spectra, the exponents of |tr dC| and tr dC^2 are at most 1")
        if square != -INF and square < 2 * trace - 1:
            raise InputError(f"tr dC^2 >= (tr dC)^2/p, so trace_dC={trace} needs trace_dC2 >= {2 * trace - 1}")
        if max(trace, square) > -INF and not self.problem.classes.differ:
            raise InputError("this mixture has equal covariances, so dC is zero: leave out trace_dC and trace_dC2")
        return RegionPoint.of(mu, trace, square)

    @cached_property
    def critical(self) -> dict[str, Regime]:
        """The regime at each minimal rate that is decided."""
        found = {}
        for axis, (name, rate) in enumerate(self.minimal.items()):
            if isinstance(rate, sp.Expr):
                regime = Regime(self.expansion, RegionPoint.on_axis(axis, to_mpq(rate)))
                for shift in (_INSIDE, -_INSIDE):
                    if isinstance(regime.snr, Undecided) and (shift < 0 or to_mpq(rate) < self._end(axis)):
                        regime = Regime(self.expansion, RegionPoint.on_axis(axis, to_mpq(rate) + shift))
                found[name] = self._like(regime)
        return found

    def _end(self, axis: int) -> mpq:
        return mpq(1) if axis else self.expansion.largest_mu

    @cached_property
    def _critical_points(self) -> list[RegionPoint]:
        """Points on and between the minimal rates, with a general dC."""
        exponents = []
        for axis, (name, found) in enumerate(zip(QUANTITIES, self._minimal_rates, strict=True)):
            value = self.critical[name].point[axis] if name in self.critical else found.possible
            exponents.append([-INF] if value is None else [-INF, value])
        mus, traces, squares = exponents
        if not self.problem.classes.differ:
            mus = mus if len(mus) > 1 else [mpq(0)]
        elif max(map(len, exponents)) == 1:
            mus, traces, squares = [-INF, mpq(0)], [-INF, HALF], [-INF, mpq(1)]
        else:
            # A quantity that never gives a signal may still shift the means, or add to the noise.
            traces = traces if len(traces) > 1 else [-INF, HALF]
            squares = squares if len(squares) > 1 else [-INF, mpq(1)]
        # A function's limit is the same on all of the first piece, but not beyond it.
        mus = mus if mus[-1] <= first_piece(self.expansion.ring).high else mus[-1:]
        traces = [trace for trace in traces if trace < 1 - _INSIDE] if len(mus) > 1 else traces
        points = [
            RegionPoint.of(mu, t, max(q, 2 * t - 1 if t > -INF else q)) for mu, t, q in product(mus, traces, squares)
        ]
        ratios = (SignalToNoise.at(self.expansion, point) for point in dict.fromkeys(points))
        return [ratio.point for ratio in ratios if ratio.high >= -1000 * _INSIDE] or points[-1:]

    @cached_property
    def leading(self) -> LeadingTerms:  # type: ignore[override]
        return LeadingTerms(self.expansion, self._critical_points)

    @cached_property
    def law(self) -> LimitLaw:  # type: ignore[override]
        return common_law([regime.law for regime in self.critical.values()])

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
        kernels = [function for function, _ in self.expansion.lowering.expanded if isinstance(function, KernelFunction)]
        return kernels[0].tau_node if kernels else None

    @cached_property
    def is_translation_invariant(self) -> bool:
        """Whether the statistic stays the same when both classes move by one vector."""
        ring = MixtureRing(self.problem.classes, self.expansion.ring.grid)
        lowering = Lowering(ring, self.problem.whole, 1, not self.expansion.stands_in)
        lowering.translate()
        try:
            value = self.problem.lowered(lowering).values[0]
        except (NewGrid, NoWishartMoments, NotComputable):
            # The same steps went through without the translation, so it has changed a centre.
            return False
        atoms = nested_atoms([*value.terms.values(), *(centre for _, centre in lowering.expanded)])
        ends = [end for atom in atoms if isinstance(atom, TraceOrForm) for end in atom.ends]
        return SHIFT not in ends + [u for graph in value.terms for u, _, _ in graph]
