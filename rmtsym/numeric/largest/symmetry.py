"""Which Tracy-Widom law an edge has, from the two second moments of the resolvent.

At an edge, H -> G E[X H X*] G* has the eigenvalue 1, once for each sequence of eigenvalues that ends there. The same
map with plain transposes has it too just when the matrix is real in some basis, however it is written.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from ..dyson.problem import Problem
from ..spectra.expression import StieltjesEquations

# The distance from the edge at which the equations are solved, in scales. An eigenvalue moves as its square root.
NEAR = 1e-6


def symmetry_class(solved: StieltjesEquations, values: Mapping[Any, Any], place: float, scale: float) -> int:
    """beta at the edge `place`. The sign of `scale` is the side of its gap."""
    limit = solved.limit
    core = limit.system.relevant(limit.results)[0][-1].core
    assert core
    maps = core.stability, core.second_moment(conjugated=False)
    entries = [[entry for row in rows for entry in row] for rows in maps]
    problem = Problem(limit, values, [solved.z], results=[*limit.results, *entries[0], *entries[1]])
    z = np.array([place + NEAR * scale])
    x = problem.solution(z)
    direct, crossed = (
        np.sort(abs(1 - np.linalg.eigvals(problem.compile(flat)(x, z).reshape(len(rows), -1)))) if rows else np.ones(1)
        for rows, flat in zip(maps, entries, strict=True)
    )
    # The distance of the critical eigenvalue from 1, at one scale from the edge.
    unit = min(direct[0] / NEAR**0.5, 1)
    if len(direct) > 1 and direct[1] < unit / 20:
        raise NotComputable(
            "the largest eigenvalue has no Tracy-Widom law: the eigenvalues at the edge are repeated, or come from "
            "separate parts of the matrix. Take one part alone; rs.draw simulates the whole"
        )
    if unit / 20 <= crossed[0] < unit / 2:
        raise NotComputable(
            "at these sizes the matrix is too nearly real for beta = 2, and too complex for beta = 1. Take larger "
            "sizes, or simulate it with rs.draw"
        )
    return 1 if crossed[0] < unit / 20 else 2
