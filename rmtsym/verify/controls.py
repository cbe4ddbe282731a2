"""Control variates: quantities of mean 0 that come with each replicate, and whose part in its noise is taken off.

The regression that corrects a replicate is fitted to earlier replicates, and to those of smaller sizes. So it adds no
bias, however poor the fit, and the corrected replicates are uncorrelated.
"""

import numpy as np

from ..core.errors import InputError
from .samples import Array

# A control counts if its correlation is this many standard errors from 0, in at least so many replicates.
_SIGNIFICANT, _LEAST_TO_FIT = 2.5, 40
# With fewer replicates than this, a size takes its standard deviations from the one below.
_LEAST_TO_SCALE = 16
# A control whose mean is this many standard errors from 0, in at least so many replicates, is refused.
_OFF_CENTRE, _LEAST_TO_REFUSE = 8, 200
# What varies by less may be a constant with its rounding errors, and those need not have the mean 0.
_ROUNDING = 1e-10


class Regression:
    """For the replicates of one size, after that of the next `smaller` size. Sizes share their correlations."""

    def __init__(self, components: int, smaller: "Regression | None") -> None:
        self._components, self._smaller, self._count = components, smaller, 0
        self._last: Array | None = None

    def corrected(self, values: Array, controls: Array) -> Array:
        """One replicate in each row. The regression is fitted again whenever their number has grown by a third."""
        parts, start = [], 0
        while start < len(values):
            lot = slice(start, start := start + 8 + self._count // 3)
            parts.append(values[lot] - controls[lot] @ self._slopes(controls.shape[1]))
            self._add(np.hstack([values[lot], controls[lot]]))
        means, deviations = (self._centre + self._sums / self._count)[self._components :], self._deviations()
        off = np.abs(means) > _OFF_CENTRE * deviations[self._components :] / self._count**0.5 + _ROUNDING
        if self._count >= _LEAST_TO_REFUSE and off.any():
            k = int(off.argmax())
            raise InputError(f"a control must have the mean 0, but number {k + 1} has the mean {means[k]:.3g}")
        return np.concatenate(parts)

    def _add(self, rows: Array) -> None:
        if self._last is None:
            self._centre = self._last = rows[0]
            self._sums, self._changes = np.zeros((2, rows.shape[1]))
            self._products = np.zeros((rows.shape[1],) * 2)
        self._changes += np.count_nonzero(np.diff(rows, axis=0, prepend=self._last[None]), axis=0)
        self._last, rows = rows[-1], rows - self._centre
        self._sums += rows.sum(axis=0)
        self._products += rows.T @ rows
        self._count += len(rows)

    def _covariances(self) -> Array:
        return self._products / self._count - np.outer(self._sums, self._sums) / self._count**2

    def _deviations(self) -> Array:
        return np.sqrt(self._covariances().diagonal().clip(0))

    def _fitted(self, width: int) -> list["Regression"]:
        """This size and those below it, where they have replicates enough."""
        own = [self] if self._count >= _LEAST_TO_SCALE and len(self._sums) == width else []
        return own + (self._smaller._fitted(width) if self._smaller else [])

    def _slopes(self, controls: int) -> Array:
        slopes, first = np.zeros((controls, self._components)), self._components
        sizes = self._fitted(first + controls)
        if (count := sum(size._count for size in sizes)) < _LEAST_TO_FIT:
            return slopes
        units = [np.where(each > _ROUNDING, each, np.inf) for each in map(Regression._deviations, sizes)]
        pairs = zip(sizes, units, strict=True)
        pooled = np.sum([size._count * size._covariances() / np.outer(unit, unit) for size, unit in pairs], axis=0)
        # A component that seldom changes is left as it is, so that its intervals still allow for a rare event.
        varies = (2 * sizes[0]._changes > sizes[0]._count) & np.isfinite(units[0])
        for k in np.flatnonzero(varies[:first]):
            used = first + np.flatnonzero(abs(pooled[k, first:]) > _SIGNIFICANT * count**0.5)
            fit = np.linalg.solve(pooled[np.ix_(used, used)] + np.eye(len(used)), pooled[used, k])
            slopes[used - first, k] = fit * units[0][k] / units[0][used]
        return slopes
