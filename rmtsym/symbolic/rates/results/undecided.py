"""An answer that the three exponents do not fix."""

from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.results import Result
from ..orders.minimal_rate import SignalToNoise
from ..orders.series import CANCELS, ONLY_BOUNDED, REMAINDER, TIE, ExponentRange
from ..orders.signal_and_noise import ProblemExpansion
from ..region import RegionPoint, to_sympy
from .leading_terms import written_out

_LONGEST = 160


class Undecided(str, Result):
    """Equal to "undecided". The answer lies between `low` and `high`; `reason` says why no more is known."""

    reason: str
    low: Any
    high: Any

    def __new__(cls, reason: str = "", low: Any = -sp.oo, high: Any = sp.oo) -> "Undecided":
        self = super().__new__(cls, "undecided")
        self.reason, self.low, self.high = reason, low, high
        return self

    def parts(self) -> list[str]:
        return [self.explain()]

    def explain(self) -> str:
        ends = [f"{word} {end}" for word, end in (("at least", self.low), ("at most", self.high)) if abs(end) != sp.oo]
        return "undecided" + (f" ({' and '.join(ends)})" if ends else "") + f": {self.reason}"


def exponent_or_reason(
    expansion: ProblemExpansion, name: str, estimate: ExponentRange, point: RegionPoint
) -> sp.Expr | Undecided:
    if estimate.decided:
        return to_sympy(estimate.high)
    return Undecided(reason(expansion, name, estimate, point), to_sympy(estimate.low), to_sympy(estimate.high))


def ratio_reason(ratio: SignalToNoise) -> str:
    name, estimate = ("noise", ratio.noise) if ratio.signal.decided else ("signal", ratio.signal)
    return reason(ratio.expansion, name, estimate, ratio.point)


def reason(expansion: ProblemExpansion, name: str, estimate: ExponentRange, point: RegionPoint) -> str:
    if estimate.doubt == REMAINDER:
        return f"the {name} is below the remainder of the expansion to degree {expansion.degree}"
    if estimate.doubt == CANCELS:
        return f"the leading terms of the {name} cancel as far as they were expanded"
    if estimate.doubt in (TIE, ONLY_BOUNDED):
        return f"the leading terms of the {name} {_cause(estimate)}{_shown(estimate)}"
    if point.mu > expansion.largest_mu:
        return beyond(expansion.largest_mu)
    if node := expansion.vanishing_argument(point):
        return f"the argument of {_short(node)} may come close to zero there"
    return "the law of the inverted matrix changes with dC; use equal_covariances=True for exact moments"


def beyond(limit: mpq) -> str:
    return f"the expansion holds only for |mu| up to p**({limit})"


def _cause(estimate: ExponentRange) -> str:
    if estimate.doubt == TIE:
        return "may cancel"
    limits = [term.simplified(frozenset()) for term in estimate.terms]
    atoms = [atom for limit in limits for poly in limit.values() for atom in poly.atoms()]
    if all(set(limit) == {()} for limit in limits) and all(atom.tight for atom in atoms):
        return "may vanish for some spectra of C"
    return "are bounded, but not fixed, by the three exponents"


def _shown(estimate: ExponentRange) -> str:
    scalars = [term for term in estimate.terms if set(term.summands) == {()}]
    formulas = (written_out(term.piece.ring, term.simplified(frozenset())[()]) for term in scalars)
    return f": {_short(sp.Add(*formulas))}" if scalars else ""


def _short(expr: sp.Expr) -> str:
    text = str(expr)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
