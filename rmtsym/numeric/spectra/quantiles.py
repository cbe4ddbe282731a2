"""The quantiles of a limiting law, in doubles."""

from typing import Any, Protocol

import numpy as np

from ...core.arithmetic import DOUBLES
from ..roots import increasing_root

_ROUNDING = 1e-13


class Distribution(Protocol):
    """What quantiles and plots read of a `Spectrum`."""

    def support(self) -> list[tuple[Any, Any]]: ...

    def atoms(self) -> list[tuple[Any, Any]]: ...

    def density(self, x: Any) -> Any: ...

    def cdf(self, x: Any) -> Any: ...

    def density_quantile(self, levels: Any) -> Any: ...


def quantiles(law: Distribution, levels: np.ndarray) -> np.ndarray:
    """The least x at which the distribution function reaches each level."""
    atoms = law.atoms()
    found, skipped = np.full(levels.shape, np.nan), np.zeros(levels.shape)
    for (location, mass), top in zip(atoms, law.cdf([location for location, _ in atoms]), strict=True):
        bottom = top - mass + _ROUNDING if top - mass > _ROUNDING else 0
        found[(levels >= bottom) & (levels <= top + _ROUNDING)] = location
        skipped += mass * (levels > top)
    free = np.isnan(found)
    if free.any():
        found[free] = places(law, (levels - skipped)[free])
    return found


def places(law: Distribution, masses: np.ndarray) -> np.ndarray:
    """The points below which the density has these `masses`."""
    atoms, support = law.atoms(), np.array(law.support())

    def below(x: np.ndarray) -> np.ndarray:
        return np.asarray(law.cdf(x)) - sum(mass * (x >= location) for location, mass in atoms)

    def place(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A map of the whole line onto the interval, and its slope."""
        up, down = np.exp(y), np.exp(-y)
        kinds = [np.isfinite(upper - lower), np.isfinite(lower), np.isfinite(upper)]
        points = np.select(kinds, [lower + (upper - lower) / (1 + down), lower + up, upper - down], up - down)
        return points, np.select(kinds, [(upper - lower) / (2 + up + down), up, down], up + down)

    def excess(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, speeds = place(y)
        errors, slopes = 0 * y, 1 + 0 * y
        errors[moving] = below(points[moving]) - masses[moving]
        moving[abs(errors) < _ROUNDING] = False
        # An infinite density would stop Newton's method where it stands.
        slopes[moving] = np.nan_to_num(law.density(points[moving]) * speeds[moving], posinf=0)
        return np.where(moving, errors, 0), slopes

    tops = below(support[:, 1])
    index = np.searchsorted(tops[:-1], masses - _ROUNDING)
    lower, upper = support[index].T
    first, last = masses <= 0, masses >= tops[index] - _ROUNDING
    moving = ~(first | last)
    with DOUBLES.active():
        points = place(increasing_root(excess, 0 * masses, -150, 150, DOUBLES))[0]
    return np.select([first, last], [lower, upper], points)
