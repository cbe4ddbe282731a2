"""Formulas of a Dyson system on the nodes of contours. A resolvent is solved once at each of its own nodes."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.fields import is_complex
from ...symbolic.dyson.limit import Limit
from ..contours.cover import Nodes
from ..contours.poles import Poles
from ..digits import IN_DOUBLES, Effort
from ..dyson.point import SystemPoint
from ..dyson.problem import Problem
from ..dyson.results import result_value

_ENTRIES = 2_000_000  # of matrices, that are worked on at once
_MOST_PAIRS = {True: 4_000_000, False: 600_000}  # of nodes: in doubles, and with digits
_VANISHED = 0.56  # a residue that lies this share of the digits below its terms is 0
Places = Mapping[sp.Symbol, Nodes | Poles]


class Table(NamedTuple):
    """A kernel with one axis for each contour, and the `sizes` of the terms that each entry came from.

    If 0 is an isolated eigenvalue, the last entry along that axis is the residue there.
    """

    values: Any
    sizes: Any


class Kernels:
    """The results of `limit` at `values`, with each variable on its `nodes`."""

    def __init__(self, limit: Limit, values: Mapping[Any, Any], nodes: Places, effort: Effort) -> None:
        self._system, self._nodes, self._numbers = limit.system, nodes, effort.numbers
        self._effort = effort
        self.problem = Problem(limit, values, list(nodes), effort)
        self._points = {z: each.points for z, each in nodes.items()}
        scalars = [complex(value) for value in self.problem.setting.parameters.values()]
        self._is_real = not any(x.imag for x in scalars) and not is_complex(sp.Tuple(*limit.sources))
        self._is_mirrored = self._is_real and all(isinstance(each, Nodes) for each in nodes.values())
        self._stages = [stage.unknowns for stage in self._system.relevant(limit.results)[0] if stage.unknowns]
        self._known = self._solved(Problem(limit, values, list(nodes)) if effort != IN_DOUBLES else self.problem)

    def table(self, formula: sp.Expr, variables: Sequence[sp.Symbol]) -> Table:
        shape = [len(self._points[z]) for z in variables]
        if np.prod(shape) > _MOST_PAIRS[self._numbers is DOUBLES]:
            raise NotComputable(
                f"the contours of a product need {np.prod(shape):,} combinations of nodes, which is past the limit: "
                "ask for fewer digits, or keep the functions' singular points farther from the spectrum"
            )
        # A real kernel takes conjugate values at conjugate nodes.
        counts = [count // 2 if self._is_mirrored and not axis else count for axis, count in enumerate(shape)]
        side = max(1, int((_ENTRIES / self.problem.setting.matrices.entries) ** (1 / max(len(shape), 1))))
        values: Any = np.zeros(counts, np.result_type(complex, self._numbers.dtype))
        with self._numbers.active():
            for tile in product(*([slice(k, min(k + side, count)) for k in range(0, count, side)] for count in counts)):
                values[(*tile, ...)] = self._on(formula, dict(zip(variables, tile, strict=True)))
            if counts != shape:
                mirror = (
                    np.roll(values, [count // 2 for count in shape[1:]], range(1, len(shape))) if shape[1:] else values
                )
                values = np.concatenate([values, np.conj(mirror)])
            table = Table(values, abs(values))
            for axis, z in enumerate(variables):
                table = self._with_residue(table, axis, self._nodes[z])
        if not np.all(table.sizes < np.inf):
            raise NotComputable("there is no finite limit at these values: a matrix that is inverted is singular")
        return table

    def _with_residue(self, table: Table, axis: int, nodes: Nodes | Poles) -> Table:
        """A form may have no part in the null space, where f may be huge. So a residue that vanishes is made 0."""
        chosen, weights = nodes.residue
        if not chosen.any():
            return table
        values, sizes = (np.moveaxis(array, axis, -1) for array in table)
        residue, size = values[..., chosen] @ weights[:, None], sizes[..., chosen] @ abs(weights[:, None])
        kept = abs(residue) > size * self._numbers.epsilon**_VANISHED
        pairs = (values, residue), (sizes, size)
        return Table(*(np.moveaxis(np.concatenate([a[..., ~chosen], b * kept], axis=-1), -1, axis) for a, b in pairs))

    def _solved(self, rough: Problem) -> dict[sp.Symbol, tuple[sp.Symbol | None, Any]]:
        """The unknowns that move with at most one variable, each with that variable and its values along it."""
        points = [each[: len(each) // 2] if self._is_mirrored else each for each in self._points.values()]
        count = max(map(len, points), default=1)
        free = [np.resize(each, count) for each in points]
        x = rough.solution(*(each.astype(complex) for each in free))
        x = x if rough is self.problem else self.problem.refine(x, *free)
        known: dict[sp.Symbol, tuple[sp.Symbol | None, Any]] = {z: (z, each) for z, each in self._points.items()}
        with self._numbers.active():
            for unknown, column in zip(self.problem.unknowns, x.T, strict=True):
                match list(self._reach([unknown]) & self._points.keys()):
                    case []:
                        known[unknown] = None, column[0]
                    case [z]:
                        own = column[: len(self._points[z]) // (2 if self._is_mirrored else 1)]
                        known[unknown] = z, np.concatenate([own, np.conj(own)]) if self._is_mirrored else own
        return known

    def _reach(self, exprs: Sequence[sp.Expr]) -> set[sp.Symbol]:
        """Every symbol that `exprs` depend on, also through the equations of their unknowns."""
        found = self._system.needs(exprs)
        for unknowns in reversed(self._stages):
            if found.intersection(unknowns):
                found = found | self._system.needs([*unknowns, *(self._system.equations[u] for u in unknowns)])
        return found

    def _on(self, formula: sp.Expr, tile: Mapping[sp.Symbol, slice]) -> Any:
        """Each variable has an axis of its own, so that what depends on one alone is computed once."""
        axes = {z: tuple(part if z == other else None for other in tile) for z, part in tile.items()}
        given = {u: x[axes[z]] if z else x for u, (z, x) in self._known.items() if z is None or z in axes}
        shape, needed = tuple(part.stop - part.start for part in tile.values()), self._reach([formula])
        point = SystemPoint(self.problem.setting, given)
        for unknowns in self._stages:
            if needed.intersection(unknowns) and unknowns[0] not in given:
                # What links two resolvents solves linear equations.
                rights = [self._system.equations[u] for u in unknowns]
                slopes = [[self._system.diff(right, u) for u in unknowns] for right in rights]
                rows = [[*row, right] for row, right in zip(slopes, rights, strict=True)]
                at_rest = SystemPoint(self.problem.setting, given | dict.fromkeys(unknowns, self._numbers.convert(0)))
                entries = [np.broadcast_to(x, shape).ravel() for x in at_rest(reduce(list.__add__, rows))]
                system = np.stack(entries, axis=-1).reshape(-1, len(unknowns), len(unknowns) + 1)
                roots = self._numbers.solve(np.eye(len(unknowns), dtype=int) - system[..., :-1], system[..., -1:])
                given |= {u: roots[:, k, 0].reshape(shape) for k, u in enumerate(unknowns)}
                point = SystemPoint(self.problem.setting, given)
        if not tile:
            return self._numbers.convert(result_value(formula, point.scalar, self._effort, not self._is_real))
        return point([formula])[0]
