"""What the next terms of the expansion, at the given p, would do to each value of the limit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from ...symbolic.kernel_matrices.entries import Entries
from ..next_term.rule import ALIGNMENT, EIGENVALUE, STRENGTH, Change, refusal
from ..next_term.spectrum import FiniteOutlier, FiniteSpectrum
from .classes import TwoClasses
from .limit import LimitMatrix

_CAUSE = "the next terms"


@dataclass
class Judge:
    """For the end of the spectrum with this `sign`. A method takes a value of the limit, and gives its changes."""

    classes: TwoClasses
    spread: float
    entry: sp.Expr
    entries: Entries
    sign: int
    remedy: str

    def _spectrum(self, **strengths: float) -> FiniteSpectrum:
        population = self.classes.population(self.spread, **strengths)
        matrix = self.entry, self.entries.normalised, self.entries.centred
        return FiniteSpectrum(population, self.classes.spectrum, *matrix, self.sign, self.remedy)

    @cached_property
    def finite(self) -> FiniteSpectrum:
        return self._spectrum()

    @cached_property
    def _detached(self) -> FiniteSpectrum:
        return self.finite.detached()

    def bulk(self, deviation: float) -> list[Change]:
        return self.finite.bulk_changes(deviation)

    def resolvent(self, limit: LimitMatrix) -> list[Change]:
        deviation, signal = limit.deviation, float(limit.signal)
        allowed = STRENGTH * max(abs(signal), deviation)
        return [*self.bulk(deviation), Change(_CAUSE, "v'Mv", signal, self.sign * self.finite.signal, allowed)]

    def edge(self, value: float) -> list[Change]:
        return self._eigenvalue("the edge", value, self.finite.edge)

    def spike(self, value: float, index: int) -> list[Change]:
        return self._eigenvalue("the spike", value, self._class_spike(self._detached, index).place)

    def alignment(self, value: float, index: int) -> list[Change]:
        return [Change(_CAUSE, "the alignment", value, self._class_spike(self._detached, index).alignment, ALIGNMENT)]

    def norm_spike(self, value: float) -> list[Change]:
        own = [x.place for x in self.finite.outliers if x.norms > x.alignment]
        return self._eigenvalue("the norms' eigenvalue", value, max(own, default=self.finite.edge))

    def threshold(self, value: float, quantity: str) -> list[Change]:
        """A spike must be absent a little below the threshold, and present a little above it."""

        def shows(strength: float) -> bool:
            return self._class_spike(self._spectrum(**{quantity: strength}), 0).alignment > 0

        if value == 0:
            weakest = self._class_spike(self._spectrum(**{quantity: 0}), 0)
            after = 0 if weakest.alignment > 0 else np.inf
        elif value == np.inf:
            return self._never(quantity, shows)
        elif shows((1 - STRENGTH) * value):
            after = _crossing(shows, (1 - STRENGTH) * value, 1 - STRENGTH)
        else:
            after = value if shows((1 + STRENGTH) * value) else _crossing(shows, (1 + STRENGTH) * value, 1 + STRENGTH)
        return [] if after == value else [Change(_CAUSE, "the threshold", value, after, STRENGTH * value)]

    def _never(self, quantity: str, shows: Callable[[float], bool]) -> list[Change]:
        """The limit is blind to this difference. So must the next terms be, while the classes' distances overlap."""
        own = self.classes.population(self.spread)
        scale = own.squares.mean() if quantity == "square" else np.sqrt(8 * own.squares.mean())
        for strength in (scale / 4, scale, 2 * scale):
            if shows(strength):
                raise refusal(
                    f"the limit has no threshold, but {_CAUSE} make a spike by {quantity} = {strength:.3g}",
                    self.remedy,
                )
        return []

    def _class_spike(self, finite: FiniteSpectrum, index: int) -> FiniteOutlier:
        """With equal traces, the eigenvalues of the norms do not count, as in the limit."""
        found = finite.outliers if self.classes.trace else [x for x in finite.outliers if x.is_of_classes]
        return found[index] if index < len(found) else FiniteOutlier(self.finite.edge, 0, 0, False)

    def _eigenvalue(self, what: str, value: float, outward: float) -> list[Change]:
        return [Change(_CAUSE, what, value, self.sign * outward, EIGENVALUE * max(abs(value), self.finite.deviation))]


def _crossing(shows: Callable[[float], bool], start: float, step: float) -> float:
    """Roughly where `shows` changes, in steps of this ratio from `start`."""
    for k in range(1, 5):
        if shows(start * step**k) == (step > 1):
            return float(start * step ** (k - 0.5))
    return np.inf
