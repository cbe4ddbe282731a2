"""Traces, forms and log dets of expressions with profiles, as numbers."""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from ....core.arithmetic import DOUBLES, Arithmetic
from ....core.checks import is_random
from ....core.errors import InputError, NotComputable
from ....core.matrices import is_positive
from ....core.parse import shorten
from ....core.scalars import LogDet
from ....core.values import Values
from ....symbolic.dyson.finite_rank import as_row_times_column, with_cuts
from ....symbolic.profiles.pencil import ProfilePencil, pencil_of
from ....symbolic.rewrite.chances import Factoring
from ....symbolic.rewrite.entrywise import Rewriting
from ...digits import check_dense
from ...fixed_point.newton import narrowed
from ..branch import MARGIN
from ..fixed_values import FixedValues
from .branch import margins, roots, stable_roots
from .ranks import Factored, factored
from .system import ProfileSystem, State


class Limits:
    """At the values in `ranks`. In other numbers than doubles, the roots of the `rough` limits are refined."""

    def __init__(self, factoring: Factoring, ranks: Factored, numbers: Arithmetic, rough: "Limits | None") -> None:
        self.factoring, self.ranks, self.numbers, self._rough = factoring, ranks, numbers, rough
        self.finite, self.values = factoring.finite, FixedValues(ranks.given, numbers, cache(self._limit))
        self.system = cache(lambda pencil: ProfileSystem(pencil, self.values))
        self.solution = cache(self._solution)

    @classmethod
    def at(cls, rewriting: Rewriting, given: Values, in_factors: bool = True) -> "Limits":
        """In doubles. An expression must go through `factoring` first, which changes nothing unless `in_factors`."""
        chances = rewriting.sizes.chances if in_factors else ()
        factoring = Factoring(rewriting.plain, chances, rewriting.sizes.scale.finite)
        return cls(factoring, factored(factoring, given), DOUBLES, None)

    def with_numbers(self, numbers: Arithmetic) -> "Limits":
        if numbers is DOUBLES:
            return self
        for node in self.ranks.rounded:
            raise NotComputable(
                f"the low rank of {shorten(node)} is found in doubles only. Write the chances as J*M*J.T with a "
                "matrix J of a few columns, or leave out digits"
            )
        check_dense(self.values.given.values())
        return type(self)(self.factoring, self.ranks, numbers, self._rough or self)

    def pencil(self, matrix: sp.MatrixExpr) -> ProfilePencil:
        return pencil_of(matrix, self.finite)

    def spread(self, node: sp.Expr) -> float:
        """The noise of a trace or a form against its size, as far as it comes from outside the inverses.

        Two noises on either side of W pair by the diagonal of W, and miss that by about its Frobenius norm.
        """
        pencil = self.pencil(as_row_times_column(node))
        state, shares = State(self.system(pencil), self.solution(pencil), {}, whole=True), [0.0]
        inside = {port for loop in pencil.loops for edge in loop for port in (edge.start, edge.end)}
        for end, start, *_ in pencil.unknowns:
            if inside.isdisjoint((end, start)) and (block := state.between(end, start)) and block.array.any():
                shares.append(np.linalg.norm(block.array) / abs(block.entries()).sum())
        return max(shares)

    def _solution(self, pencil: ProfilePencil) -> Any:
        """The unknowns, as one row; or a refusal."""
        system = self.system(pencil)
        if self._rough:
            x = self.numbers.lift(self._rough.solution(pencil))
            x = roots(system, x, {}) if system.size else x
        else:
            x = stable_roots(system, {})
        # An inverse without unknowns must be bounded too.
        if (x != x).any() or not (system.size or self._rough or (margins(system, x, {}, 1 - MARGIN) > 0).all()):
            inverted = " or of ".join(shorten(matrix) for matrix in dict.fromkeys(pencil.inverses.values()))
            raise NotComputable(
                f"there is no limit at these values: the inverse of {inverted} is unbounded, since 0 lies in the "
                "limiting spectrum of that matrix, at an edge or an atom of it, or enclosed by it"
            )
        return x if self._rough else narrowed(x)

    def _limit(self, node: sp.Expr) -> sp.Expr:
        if not is_random(node):
            return self.values.fixed_scalar(node)
        if (cut := with_cuts(node, self.finite)) != node and node not in cut.atoms(type(node)):
            return self.values.filled(cut)
        if isinstance(node, LogDet):
            self._check_positive(node)
            return self.values.as_sympy(self._log_modulus(node.arg))
        pencil = self.pencil(as_row_times_column(node))
        return self.values.as_sympy(trace(State(self.system(pencil), self.solution(pencil), {}, whole=True)))

    def _check_positive(self, node: LogDet) -> None:
        if not is_positive(node.arg) or sp.expand(node.arg.rows) in self.finite:
            raise NotComputable(f"{shorten(node)} is not the logdet of a large positive matrix")
        for symbol in (symbol for symbol in node.free_symbols if symbol.is_Symbol and symbol in self.values.given):
            if self.values.filled(symbol).has(sp.I):
                raise InputError(f"{symbol} stands in a logdet, which needs a positive matrix, so it must be real")

    def _log_modulus(self, matrix: sp.MatrixExpr) -> Any:
        """log |det| of a pencil, the sum over its inverses, is the stationary value of its Dyson equation."""
        pencil = self.pencil(sp.Inverse(matrix))
        state = State(self.system(pencil), self.solution(pencil), {}, whole=True)
        total = sum(pivot.log_modulus(self.numbers.log, None) for pivot in state.pivots)
        for index, start, end, weight in state.closures:
            if start.node in pencil.large and end.node in pencil.large:
                energy = self.values.scalar(weight) * (state.parts[index] * state.diagonal(end, start)).sum()
                total = total + energy.real / 2
        inner = [argument for node, argument in pencil.inverses.items() if node in pencil.large][:-1]
        return total - sum(map(self._log_modulus, inner))


def trace(state: State) -> Any:
    """That of the block from node 0 to node 1, for each row of a `whole` state."""
    system = state.system
    if 0 in system.pencil.large:
        return state.blocks[0, 1].entries().sum(axis=-1) if (0, 1) in state.blocks else 0
    size, matrices = system.values.given.size(system.pencil.sizes[0]), capacitance(state)
    units = np.eye(matrices.shape[-1], dtype=int)[None, :, size : 2 * size].repeat(len(matrices), axis=0)
    return np.trace(system.numbers.solve(matrices, units)[:, :size], axis1=1, axis2=2)


def capacitance(state: State) -> Any:
    """The Schur complement on the small nodes, for each row of a `whole` state."""
    pencil, given = state.system.pencil, state.system.values.given

    def block(i: int, j: int) -> Any:
        shape = len(state.x), given.size(pencil.sizes[i]), given.size(pencil.sizes[j])
        return np.broadcast_to(state.blocks[i, j].dense() if (i, j) in state.blocks else 0, shape)

    return np.block([[block(i, j) for j in pencil.small] for i in pencil.small])
