"""The terms that lead at some points of the region, as SymPy formulas."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import sympy as sp

from ...core.bounds import Norm, OfOrder
from ...core.latex import latex
from ...core.scalars import Tr
from ...core.types import Expression
from .atoms import BY_TRACE, LogDetTail, Loop, exponent
from .chaos import Chaos
from .noise import AMPLITUDE, STAND_IN, VARIANCE
from .region import Point, rational
from .ring import Monomial, Poly
from .series import REMAINDER, TIE, Series
from .signal_and_noise import Study
from .sizes import collected
from .space import Space
from .terms import Members, Term


class Leading:
    """Formulas that hold to leading order at each of the `points`. With `close`, only where ||dC|| vanishes too."""

    def __init__(self, study: Study, points: Sequence[Point], close: bool = False) -> None:
        self.study, self.space, self.points, self.close = study, study.space, points, close

    def __repr__(self) -> str:
        return f"Leading(signal={self.signal}, variances={self.variances})"

    def _repr_latex_(self) -> str:
        return rf"$\text{{signal}} \sim {latex(self.signal)},\quad V \sim {latex(sp.Tuple(*self.variances))}$"

    def __reduce__(self) -> tuple[type["Leading"], tuple[Study, Sequence[Point], bool]]:
        return type(self), (self.study, self.points, self.close)

    def _members(self, terms: Iterable[Term]) -> list[Members]:
        """Each term once. Traces stay as they are; a function is replaced by its limit where it has one."""
        found = []
        for term in dict.fromkeys(terms):
            kept = frozenset().union(*map(term.far, self.points))
            atoms = set().union(*(poly.atoms() for poly in term.members.values()))
            matrices = {atom for atom in atoms if isinstance(atom, Loop | LogDetTail)} | set(term.members)
            if not self.study.is_exact:
                # Such an expansion needs tr dC = o(p), so tr C1 and tr C2 can be tr C throughout.
                matrices -= {atom for atom in atoms - kept if atom.drift(term.cell) == {BY_TRACE}}
            found.append(term.simplified(kept - matrices if self.close else kept | matrices))
        return found

    def _sum(self, terms: Iterable[Term]) -> Poly:
        return sum((members[()] for members in self._members(terms)), Poly())

    def _formula(self, terms: Iterable[Term]) -> sp.Expr:
        return written_out(self.space, self._sum(terms))

    @cached_property
    def signal(self) -> Expression:
        return self._formula(term for point in self.points for term in self.study.signal(point).terms)

    @cached_property
    def bias(self) -> Expression:
        return self._formula(term for point in self.points for term in self.study.bias(point).terms)

    def _is_negligible(self, exponents: Iterable[object]) -> bool:
        """Whether lower-order corrections to something of these orders leave the limiting errors unchanged."""
        estimates = ((self.study.signal(point), self.study.noise(point)) for point in self.points)
        # Terms that tie cancel only for special constants, and the formulas hold each of them.
        levels = (max(x.high if x.doubt == TIE else x.low for x in pair) for pair in estimates)
        return all(exponent <= level for exponent, level in zip(exponents, levels, strict=True))

    @cached_property
    def threshold(self) -> Expression:
        """The midpoint of the class means, to within less than the noise."""
        if self._is_negligible(self.study.bias(point).high for point in self.points):
            return self.bias
        return written_out(self.space, self.study.bias_terms)

    @cached_property
    def separation(self) -> Expression:
        """The signal, likewise."""
        if self._is_negligible(self.study.signal(point).high for point in self.points):
            return self.signal
        return written_out(self.space, self.study.signal_terms)

    @property
    def means(self) -> tuple[Expression, Expression]:
        return self.threshold + self.separation / 2, self.threshold - self.separation / 2

    def loud(self, outcome: int, kind: int) -> list[Term]:
        parts = (pair for point in self.points for pair in self.study.loud_parts(outcome, point))
        return [term for part, estimate in parts if part.kind == kind for term in estimate.terms]

    def amplitude(self, outcome: int) -> Chaos:
        """The leading part of an outcome's chaos."""
        blank = self.study.moments.outcomes[outcome].like({})
        return blank.plus(*map(blank.like, self._members(self.loud(outcome, AMPLITUDE))))

    def variance_of(self, amplitude: Chaos) -> Poly:
        self.space.work = 0
        variance, terms = self.study.variance(amplitude), list[Term]()
        for point in self.points:
            for cell in self.study.cells(point)[:1]:
                series = self.space.once((variance.key, cell), lambda: Series(cell, amplitude.algebra, {(): variance}))  # noqa: B023
                terms += series.estimate(point).terms
        return self._sum(terms)

    @cached_property
    def variances(self) -> tuple[Expression, ...]:
        """What a matrix that stands in as fixed adds, or what the remainder hides, is known only by its order."""
        found = []
        for outcome in range(len(self.study.parts)):
            known = self.variance_of(self.amplitude(outcome)) + self._sum(self.loud(outcome, VARIANCE))
            unknown = {order_formula(self.space, term.order) ** 2 for term in self.loud(outcome, STAND_IN)}
            hidden = [x.high for x in (self.study.spread(outcome, at) for at in self.points) if x.doubt == REMAINDER]
            if hidden and not known:
                unknown.add(self.space.p.node ** rational(2 * max(hidden)))
            found.append(written_out(self.space, known) + sum(map(OfOrder, unknown)))
        return tuple(found)


def written_out(space: Space, poly: Poly) -> sp.Expr:
    """A polynomial as a person would set it: traces that share a coefficient stand in one bracket."""
    brackets: dict[tuple[Monomial, bool], Poly] = {}
    for monomial, value in collected(space, poly).items():
        traces = tuple(factor for factor in monomial if isinstance(factor[0], Loop | LogDetTail))
        rest = tuple(factor for factor in monomial if factor not in traces)
        brackets.setdefault((rest, bool(traces)), Poly())[traces] = value
    terms = []
    for (rest, _), bracket in brackets.items():
        common = min(map(abs, bracket.values())) * (1 if max(bracket.values()) > 0 else -1)
        terms.append(sp.Mul(rational(common), space.express_monomial(rest), space.express(bracket.scaled(1 / common))))
    return sp.Add(*terms)


def order_formula(space: Space, order: Sequence[object]) -> sp.Expr:
    """An order as a product of powers of p and the distances between the classes."""
    mu, gap = space.classes.mu, space.classes.dC
    bases = space.p.node, Norm(mu), Norm(Tr(gap)), Tr(gap**2), Norm(gap)
    return sp.Mul(*(base ** exponent(power) for base, power in zip(bases, order, strict=True) if power))
