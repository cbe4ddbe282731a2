"""Shows that a gap in the support holds no eigenvalues, however few.

The distribution function is the phase of the determinant of M - x, and so a weighted sum of the phases of the pivots of
the pencil. Across a part of the spectrum some pivot therefore changes sign, whatever the mass of that part. Within a
gap one can do so too, but only where another has a pole, since their product is the determinant of a bounded inverse.
The weights of a Haar matrix have poles in the gaps, at which its volume and the pivots that hold them change sign.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.errors import NotComputable
from .certificates import Stability
from .tracking import Tracker

_SHARES = np.arange(1, 12) / 12 + 0.0123
# Over points spread evenly round a zero of a product, it varies by more than this share.
_FLAT = 0.3


class Stretch(NamedTuple):
    """Two neighbouring points outside the support, and the logarithms of the pivots at each."""

    ends: np.ndarray
    pivots: np.ndarray

    @property
    def changed(self) -> np.ndarray:
        return np.asarray(np.cos((self.pivots[1] - self.pivots[0]).imag) < 0)


def unexplained(certificate: Stability, places: np.ndarray, x: np.ndarray, known: Sequence[float]) -> list[Stretch]:
    """Where a pivot changes sign between two `places` outside the support, with no `known` point of the spectrum there.

    `x` holds the roots at those places.
    """
    places, order = np.unique(places, return_index=True)
    if len(places) < 2:
        return []
    parts = np.searchsorted(np.sort(known), places)
    stretches = zip(_stretches(places, certificate.pivots(x[order], places)), np.diff(parts), strict=True)
    return [stretch for stretch, passed in stretches if not passed and stretch.changed.any()]


def hidden(tracker: Tracker, stretches: Sequence[Stretch]) -> list[np.ndarray]:
    """Narrows each stretch until it is shown to be empty, or has points of the support. Returns the points of those."""
    certificate = tracker.certificate
    found = []
    while stretches:
        points = np.array([_between(*stretch.ends) for stretch in stretches])
        roots, narrower = tracker.solve(points.ravel() + 0j), []
        for index, stretch in enumerate(stretches):
            inner = roots[index * len(_SHARES) : (index + 1) * len(_SHARES)]
            inner, (lower, upper) = inner[inner.found], stretch.ends
            places = np.r_[lower, inner.z.real, upper]
            if certificate.inside(inner).any():
                found.append(places)
                continue
            if len(inner.z) < len(_SHARES) / 2 or upper - lower < 1e-13 * abs(lower) + 1e-40 * tracker.scale:
                raise too_light((lower + upper) / 2)
            pivots = np.vstack([stretch.pivots[0], certificate.pivots(inner.x, inner.z), stretch.pivots[1]])
            parts = [part for part in _stretches(places, pivots) if part.changed.any()]
            if not parts and not _is_flat(pivots[:, stretch.changed]):
                # The pivot turns through complex values, so these points lie in a piece that m is too coarse to show.
                raise too_light((lower + upper) / 2)
            narrower += [part for part in parts if not _is_explained(pivots, part.changed, certificate.curve.volumes)]
        stretches = narrower
    return found


def too_light(place: float) -> NotComputable:
    return NotComputable(
        f"a part of the spectrum near {place:.9g} is too light or too narrow to be resolved; give the rare eigenvalues "
        "of the fixed matrices more weight, or leave them out"
    )


def _is_explained(pivots: np.ndarray, changed: np.ndarray, volumes: int) -> bool:
    """Whether the pivots that have `changed` sign leave no eigenvalue. The last few columns are `volumes`.

    A volume is never 0 in a gap, so it changes sign at a pole. A pivot that follows a power of it has no other zero.
    """
    moduli = (pivots - pivots[0]).real
    for k in range(len(changed) - volumes, len(changed)):
        if changed[k] and abs(pole := moduli[:, k]).max() > 1:
            powers = np.round(pole @ moduli / (pole @ pole))
            changed = changed & ~((powers != 0) & (abs(moduli - np.outer(pole, powers)).max(axis=0) < _FLAT))
    return _is_flat(pivots[:, changed])


def _is_flat(pivots: np.ndarray) -> bool:
    """Whether the product of the pivots is nearly the same in each row."""
    logarithms = pivots.sum(axis=1)
    return bool(abs(np.expm1(logarithms - logarithms[0])).max() < _FLAT)


def _stretches(places: np.ndarray, pivots: np.ndarray) -> list[Stretch]:
    return [Stretch(places[k : k + 2], pivots[k : k + 2]) for k in range(len(places) - 1)]


def _between(lower: float, upper: float) -> np.ndarray:
    if lower * upper > 0 and not 0.1 < upper / lower < 10:
        return np.asarray(lower * (upper / lower) ** _SHARES)
    return np.asarray(lower + (upper - lower) * _SHARES)
