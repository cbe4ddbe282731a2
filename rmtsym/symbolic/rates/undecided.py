"""An answer that the three exponents do not fix."""

from typing import Any

import sympy as sp
from gmpy2 import mpq

from ...core.text import to_markdown
from .formulas import written_out
from .minimal_rate import Ratio
from .region import Point, to_sympy
from .series import BOUND, CANCELS, REMAINDER, TIE, Estimate
from .signal_and_noise import Study

_LONGEST = 160


class Undecided(str):
    """Equal to "undecided". The answer lies between `low` and `high`; `reason` says why no more is known."""

    reason: str
    low: Any
    high: Any

    def __new__(cls, reason: str = "", low: Any = -sp.oo, high: Any = sp.oo) -> "Undecided":
        self = super().__new__(cls, "undecided")
        self.reason, self.low, self.high = reason, low, high
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.reason, self.low, self.high

    def _repr_markdown_(self) -> str:
        return to_markdown(self.explain())

    def explain(self) -> str:
        ends = [f"{word} {end}" for word, end in (("at least", self.low), ("at most", self.high)) if abs(end) != sp.oo]
        return "undecided" + (f" ({' and '.join(ends)})" if ends else "") + f": {self.reason}"


def exponent_or_reason(study: Study, name: str, estimate: Estimate, point: Point) -> sp.Expr | Undecided:
    if estimate.decided:
        return to_sympy(estimate.high)
    return Undecided(reason(study, name, estimate, point), to_sympy(estimate.low), to_sympy(estimate.high))


def ratio_reason(ratio: Ratio) -> str:
    name, estimate = ("noise", ratio.noise) if ratio.signal.decided else ("signal", ratio.signal)
    return reason(ratio.study, name, estimate, ratio.point)


def reason(study: Study, name: str, estimate: Estimate, point: Point) -> str:
    if estimate.doubt == REMAINDER:
        return f"the {name} is below the remainder of the expansion to degree {study.degree}"
    if estimate.doubt == CANCELS:
        return f"the leading terms of the {name} cancel as far as they were expanded"
    if estimate.doubt in (TIE, BOUND):
        return f"the leading terms of the {name} {_cause(estimate)}{_shown(estimate)}"
    if point.mu > study.limit:
        return beyond(study.limit)
    if node := study.lost_centre(point):
        return f"the argument of {_short(node)} may come close to zero there"
    return "the law of the inverted matrix changes with dC; use equal_covariances=True for exact moments"


def beyond(limit: mpq) -> str:
    return f"the expansion holds only for |mu| up to p**({limit})"


def _cause(estimate: Estimate) -> str:
    if estimate.doubt == TIE:
        return "may cancel"
    images = [term.simplified(frozenset()) for term in estimate.terms]
    atoms = [atom for image in images for poly in image.values() for atom in poly.atoms()]
    if all(set(image) == {()} for image in images) and all(atom.two_sided for atom in atoms):
        return "may vanish for some spectra of C"
    return "are bounded, but not fixed, by the three exponents"


def _shown(estimate: Estimate) -> str:
    scalars = [term for term in estimate.terms if set(term.members) == {()}]
    formulas = (written_out(term.cell.space, term.simplified(frozenset())[()]) for term in scalars)
    return f": {_short(sp.Add(*formulas))}" if scalars else ""


def _short(expr: sp.Expr) -> str:
    text = str(expr)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
