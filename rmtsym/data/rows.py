"""Repeated rows, and units in which the arithmetic is safe."""

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

_SAMPLE = 400  # Rows that fix the origin and the units, which need only be roughly right.
_FARTHEST = 1e12  # Past this many typical lengths a value is an outlier, however far it is.


def fingerprints(data: np.ndarray) -> np.ndarray:
    """A key for each row, equal only for equal rows. Adding zero turns -0.0 into 0.0."""
    return np.array([blake2b((row + 0.0).tobytes(), digest_size=16).digest() for row in data], dtype="S16")


def masses(data: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much each distinct row counts.

    Ties that are common, as on a grid of values, count in full. A few rows with many copies (zeros that stand for
    missing records, say) would pass for classes without noise, so they count no more than the common ties.
    """
    capped = np.minimum(counts, np.quantile(counts, 0.9, method="higher"))
    # Unless the columns' values allow so few rows that some must tie by chance, copies are no new evidence.
    room, crowd = 1, int(counts.sum()) ** 2
    for column in data.T:
        room *= len(np.unique(column))
        if room > crowd:
            return capped / capped.mean()
    return capped.astype(float)


@dataclass(frozen=True)
class Units:
    """The map (x - origin) / scales on the columns that vary."""

    columns: np.ndarray
    origin: np.ndarray
    scales: np.ndarray

    def __call__(self, data: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            result = (data if self.columns.all() else np.compress(self.columns, data, axis=1)) - self.origin
            result /= self.scales
        return np.clip(result, -_FARTHEST, _FARTHEST, out=result)

    def within(self, data: np.ndarray, posterior: np.ndarray, weights: np.ndarray) -> "Units":
        """Units in which every column has the same weighted variance within the classes."""
        mapped, pulls = self(data), posterior * weights
        between = ((pulls @ mapped) ** 2 / (pulls.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
        spreads = np.sqrt(np.maximum(weights @ np.square(mapped, out=mapped) - between, 0))
        return replace(self, scales=self.scales * np.maximum(spreads / (np.median(spreads) + 1e-300), 0.1))


def candidate_units(data: np.ndarray) -> list[Units]:
    """One common unit for distinct rows; and, if the columns look like different quantities, one for each column."""
    columns = data.max(axis=0) > data.min(axis=0)
    sample = data[:: -(-len(data) // _SAMPLE)][:, columns]
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    deviations = np.abs(sample / 2 - origin / 2)
    lengths = deviations.max(axis=1)
    lengths = np.sort(lengths[lengths > 0])
    common = Units(columns, origin, np.full(len(origin), lengths[len(lengths) // 2] if len(lengths) else 1.0))
    spreads = np.sort(deviations, axis=0)[len(sample) // 2]
    # Columns that mostly hold one value are pixels or counts, whose rare values must not be blown up.
    sparse = spreads == 0
    if sparse.mean() > 0.1 or spreads.max() / 8 < spreads[~sparse].min():
        return [common]
    scales = np.where(sparse, deviations.max(axis=0), spreads)
    return [common, Units(columns, origin, np.where(scales > 0, scales, common.scales))]
