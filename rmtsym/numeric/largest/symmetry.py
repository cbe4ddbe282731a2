"""Which Tracy-Widom law an edge has, from the two second moments of the resolvent.

At an edge, H -> G E[X H X*] G* has the eigenvalue 1, once for each sequence of eigenvalues that ends there. The same
map with plain transposes has it too just when the matrix is real in some basis, however it is written.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from ..dyson.problem import Problem
from ..dyson.profiles.stability import Modes
from ..spectra.expression import StieltjesEquations
from ..spectra.profiles import ProfileSolver
from ..spectra.spectrum import Solver

# The distance from the edge at which the equations are solved, in scales. An eigenvalue moves as its square root.
NEAR = 1e-6
# In scales. Each makes a level of 5% one of about 7%.
MOST_VARIANCE, _MOST_SHIFT = 1 / 5, 1 / 4


def symmetry_class(
    solved: StieltjesEquations, solver: Solver, values: Mapping[Any, Any], place: float, scale: float
) -> int:
    """beta at the edge `place`. The sign of `scale` is the side of its gap."""
    z = place + NEAR * scale
    modes = solver.second_moments(z) if isinstance(solver, ProfileSolver) else _second_moments(solved, values, z)
    direct, crossed = (np.sort(abs(1 - each.leading)) for each in modes)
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
    beta = 1 if crossed[0] < unit / 20 else 2
    if isinstance(solver, ProfileSolver):
        _check_other_modes(modes[0], modes[1], unit, beta)
    return beta


def _second_moments(solved: StieltjesEquations, values: Mapping[Any, Any], place: float) -> list[Modes]:
    """The eigenvalues of the two maps."""
    limit = solved.limit
    core = limit.system.relevant(limit.results)[0][-1].core
    assert core
    maps = core.stability, core.second_moment(conjugated=False)
    entries = [[entry for row in rows for entry in row] for rows in maps]
    problem = Problem(limit, values, [solved.z], results=[*limit.results, *entries[0], *entries[1]])
    z = np.array([place])
    x = problem.solution(z)
    return [
        Modes(np.linalg.eigvals(problem.compile(flat)(x, z).reshape(len(rows), -1)) if rows else np.zeros(1))
        for rows, flat in zip(maps, entries, strict=True)
    ]


def _check_other_modes(direct: Modes, crossed: Modes, unit: float, beta: int) -> None:
    """A profile has a mode for each row, and the law needs all but the critical one to be quick.

    The bias and the covariance of the resolvent are derivatives of log det(1 - map), and an eigenvalue x of a map falls
    by about `unit` times itself over the first scale. So it adds (unit/2)^2 x/(1 - x)^2 to the variance in scales, and
    for the crossed map unit/2 x/(1 - x) to the mean. A shift downwards only makes a test conservative.
    """
    x, y = (each.leading[np.argsort(abs(1 - each.leading))] for each in (direct, crossed))
    x, y = x[1:], y[1:] if beta == 1 else y
    variance = (unit / 2) ** 2 * ((x / (1 - x) ** 2).real.sum() + direct.rest)
    shift = unit / 2 * ((y / (1 - y)).real.sum() + crossed.rest)
    if not (variance < MOST_VARIANCE and shift < _MOST_SHIFT):
        raise NotComputable(
            "the largest eigenvalue has no Tracy-Widom law at these sizes: the variance profile is too "
            "inhomogeneous, as with a narrow band, nearly separate blocks, a heavy diagonal or a few large entries. "
            "Take larger sizes, or simulate it with rs.draw"
        )
