"""The jobs of the scaling benchmark. A case takes a size, prepares its input, and returns the job to time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Job = Callable[[], object]
Prepare = Callable[[int], Job]


class Case(NamedTuple):
    title: str
    unit: str
    size: int
    prepare: Prepare


CASES: list[Case] = []


def case(title: str, unit: str, size: int) -> Callable[[Prepare], Prepare]:
    """Time this job at the usual `size`, and at ten times that."""

    def register(prepare: Prepare) -> Prepare:
        CASES.append(Case(title, unit, size, prepare))
        return prepare

    return register


def correlated(p: int, correlation: float = 0.5) -> np.ndarray:
    index = np.arange(p)
    return correlation ** abs(index[:, None] - index)
