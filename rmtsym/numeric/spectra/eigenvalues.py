"""The spectrum of a Hermitian matrix that the user gives, as a measure."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.laws import Atoms, Law
from ...core.values import Blocks
from ..digits import check_dense
from ..eigen import diagonalise
from ..precision import Multiprecision, as_rational, is_complex, realified
from .measure import Measure


def spectral_measure(value: Any) -> tuple[Measure, Callable[[int], Measure] | None]:
    """The measure. If that is only good for doubles, also a function that gives it to any digits."""
    if isinstance(value, Law):
        return Measure.of(value), None
    value = np.array(value.tolist(), dtype=object) if isinstance(value, sp.MatrixBase) else value
    blocks, counts = (value.blocks, list(map(int, value.counts))) if isinstance(value, Blocks) else (value[None], [1])
    blocks, counts = blocks[np.array(counts) > 0], [count for count in counts if count]
    if blocks.ndim == 3:
        diagonals = np.diagonal(blocks, axis1=1, axis2=2)
        if np.count_nonzero(blocks) > np.count_nonzero(diagonals):
            return _dense(blocks, counts)
        blocks = diagonals
    masses: Counter[Any] = Counter()
    for block, count in zip(blocks.reshape(len(blocks), -1).tolist(), counts, strict=True):
        for entry in block:
            masses[entry.real if isinstance(entry, float | complex) else sp.S(entry)] += count
    return spectral_measure(Atoms(sorted(masses), [masses[entry] for entry in sorted(masses)], "eigenvalues"))


def _dense(blocks: np.ndarray, counts: list[int]) -> tuple[Measure, Callable[[int], Measure]]:
    size = blocks.shape[1]
    rough = np.linalg.eigvalsh(DOUBLES.read(blocks)).ravel()
    rough[abs(rough) < 8 * size * np.finfo(float).eps * abs(rough).max()] = 0  # the null space, as rounding leaves it
    order = np.argsort(rough)
    masses = [counts[index // size] for index in order]

    @cache
    def precise(digits: int) -> Measure:
        check_dense(blocks)
        numbers = Multiprecision(digits)
        with numbers.active():
            matrices = numbers.read(blocks)
            matrices, step = (map(realified, matrices), 2) if is_complex(matrices) else (matrices, 1)
            values = np.concatenate([np.sort(diagonalise(m, 0 * m[0])[0])[::step] for m in matrices])
        fractions = [as_rational(value) for value in values * (rough != 0).astype(object)]
        return Measure.of(Atoms([fractions[index] for index in order], masses, "eigenvalues"))

    return Measure.of(Atoms(rough[order].tolist(), masses, "eigenvalues")), precise
