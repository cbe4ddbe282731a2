"""A solution that depends on the variable of a mean, as a proximal map does: it is solved at every node at once."""

from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable
from ...core.program import Program
from ...core.solution import Solution
from ..precision import Multiprecision
from ..roots import increasing_root

_REACH = 10**8  # of the logarithm of a root
_ROUGH = Multiprecision(30)
_GRID = np.sinh(np.linspace(-4, 4, 161))[:, None] + 0.0137


class SolvedAt(sp.Function):
    """`node` as a function of its `variables`. All its other parts are numbers."""

    node: ClassVar[Solution]
    variables: ClassVar[tuple[sp.Symbol, ...]]
    is_real, is_number = True, False

    def closed(self, *numbers: sp.Expr) -> Solution:
        return self.node.xreplace(dict(zip(self.variables, numbers, strict=True)))

    @classmethod
    def on_arrays(cls, numbers: Arithmetic, *arguments: Any) -> Any:
        """The rule that `Program` calls. It needs one equation that is monotone, which is checked on a grid."""
        program, name = _compiled(cls.node, cls.variables), cls.node.label
        shape = np.broadcast_shapes(*map(np.shape, arguments))
        columns = [np.broadcast_to(argument, shape).ravel() for argument in arguments]
        with _ROUGH.active():
            rough = [_ROUGH.lift(column) for column in columns]
            some = [column[:: 1 + len(column) // 8] for column in rough]
            values = program(_ROUGH, _ROUGH.lift(_GRID), *some)[0]
            changes, noise = np.diff(values, axis=0), 1e-25 * abs(values[1:])
            rises, falls = (changes > noise).any(), (changes < -noise).any()
            if rises == falls:
                raise NotComputable(f"{name} depends on the variable of a mean, so its equation must be monotone in it")
            side = 1 if rises else -1
            root = _root(program, _ROUGH, side, 0 * rough[0], rough)
        if (abs(root) == _REACH).any():
            raise NotComputable(f"the equation of {name} has no root at some values of {cls.variables[0]}")
        fine = numbers if isinstance(numbers, Multiprecision) else _ROUGH
        with fine.active():
            columns = [fine.lift(column) for column in columns]
            found = program(fine, _root(program, fine, side, fine.lift(root), columns), *columns)[2]
        return found.astype(numbers.dtype).reshape(shape)[()]


def _root(program: Program, numbers: Arithmetic, side: int, start: Any, columns: list[Any]) -> Any:
    def function(place: Any) -> tuple[Any, Any]:
        value, slope, _ = program(numbers, place, *columns)
        return side * value, side * slope

    return increasing_root(function, start, -_REACH, _REACH, numbers)


@lru_cache(maxsize=64)
def solved_at(node: Solution, variables: tuple[sp.Symbol, ...]) -> sp.Expr:
    return type(node.label, (SolvedAt,), {"node": node, "variables": variables})(*variables)


@lru_cache(maxsize=64)
def _compiled(node: Solution, variables: tuple[sp.Symbol, ...]) -> Program:
    """The equation, its slope and the unknown, in a coordinate that ranges over the whole line."""
    if len(node.unknowns) > 1 or node.equations.has(SolvedAt):
        raise NotComputable(f"{node} depends on the variable of a continuous law, so it must solve a single equation")
    place, (lower, upper) = sp.Dummy(real=True), node.ranges[0]
    growth = sp.exp(place)
    if lower.is_infinite:
        unknown = growth - 1 / growth if upper.is_infinite else upper - 1 / growth
    else:
        unknown = lower + (growth if upper.is_infinite else (upper - lower) / (1 + 1 / growth))
    equation = node.equations[0].xreplace({node.unknowns[0]: unknown})
    return Program([equation, equation.diff(place), unknown], [place, *variables])
