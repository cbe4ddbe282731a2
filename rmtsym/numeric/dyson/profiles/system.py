"""The Dyson equation x = F(x) of a pencil with profiles, for a batch of shifts of its inverses.

With G the inverse of the pencil, F reads diagonals of G, and G changes by G dE G. So the Jacobian is made of Hadamard
products of blocks of G, each followed by a profile. It is applied to vectors, and never written out.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cache, cached_property
from itertools import product
from operator import matmul
from typing import Any

import numpy as np
import sympy as sp

from ....symbolic.profiles.elimination import Ring
from ....symbolic.profiles.pencil import Port, ProfilePencil
from ..fixed_values import FixedValues, by_entries
from ..operands import Operand, combination
from .profile import Profile
from .transfer import Pin, Transfer, split, spread

RING = Ring[Operand](
    matmul, lambda a, b: combination([(1, a), (1, b)]), lambda a: a._replace(array=-a.array), lambda a: a.power(-1)
)
Shifts = Mapping[int, Any]
# An unknown this many times smaller than its terms is known only as well as they are.
_CANCELLED = 1000


class ProfileSystem:
    """`pencil` at `values`. Arrays of unknowns have one row for each shift."""

    def __init__(self, pencil: ProfilePencil, values: FixedValues) -> None:
        self.pencil, self.values, self.numbers = pencil, values, values.numbers
        self.profile = cache(self._new_profile)
        self.profiles = [self.profile(x.profile, x.size, x.end.factor.rows) for x in pencil.unknowns]
        self.weights = [values.scalar(unknown.weight) for unknown in pencil.unknowns]
        self.size, self.inner = sum(profile.size for profile in self.profiles), pencil.between_noises()
        self.blocks = self._fixed_blocks()

    def with_value(self, symbol: sp.Symbol, value: Any) -> "ProfileSystem":
        """With another value of a `symbol` that the unknowns do not hold."""
        other = copy(self)
        other.values = self.values.with_value(symbol, value)
        other.blocks = other._fixed_blocks()
        return other

    def _fixed_blocks(self) -> dict[tuple[int, int], Operand]:
        pencil = self.pencil
        ordinary = (node for node in range(len(pencil.sizes)) if node not in pencil.inverses)
        blocks = {(node, node): self.values.matrix(sp.Identity(pencil.sizes[node])) for node in ordinary}
        for place, edge in pencil.fixed.items():
            # A rectangle of zeros would make every block beside it a full one.
            if (block := self.values.matrix(edge)).diagonal or block.array.any():
                RING.add(blocks, place, RING.negative(block))
        return blocks

    def _new_profile(self, matrix: sp.MatrixExpr | None, rows: sp.Expr, cols: sp.Expr) -> Profile:
        values = self.values
        shape = values.given.size(rows), values.given.size(cols)
        return Profile(None if matrix is None else values.matrix(matrix).dense(), shape)

    def spread(self, x: Any) -> list[Any]:
        return spread(self.profiles, x)

    @cached_property
    def dense_rows(self) -> int:
        """The size of the largest full block that the unknowns depend on."""
        ports = [port for edge in self.pencil.edges for port in edge[:2] if port.node in self.inner]
        operands = [block for (i, j), block in self.blocks.items() if i in self.inner and j in self.inner]
        operands += [self.values.matrix(port.factor) for port in ports]
        return max([0, *(max(operand.array.shape) for operand in operands if not operand.diagonal)])

    @cached_property
    def entries(self) -> int:
        """The size of the largest array that one shift needs."""
        return max([1, self.dense_rows**2, *(self.values.given.size(self.pencil.sizes[node]) for node in self.inner)])

    @cached_property
    def cost(self) -> int:
        """About how many entries one shift works on, counting a product of matrices by its speed."""
        return self.entries * (1 + self.dense_rows // 600) + sum(each.matrix.size for each in self.profiles) // 200


class State:
    """The inverse of the pencil at the unknowns `x`: on the nodes that these depend on, or on the `whole`.

    Then `blocks` also holds the Schur complement on the small nodes.
    """

    def __init__(self, system: ProfileSystem, x: Any, shifts: Shifts, whole: bool = False) -> None:
        self.system, self.x, self._values, pencil = system, x, system.values, system.pencil
        nodes = range(len(pencil.sizes)) if whole else system.inner
        self.closures = [each for each in pencil.closures if each.start.node in nodes and each.end.node in nodes]
        self.blocks = {(i, j): block for (i, j), block in system.blocks.items() if i in nodes and j in nodes}
        self.parts = system.spread(x)
        for index, start, end, weight in self.closures:
            middle = Operand(-self._values.scalar(weight) * self.parts[index], True)
            RING.add(self.blocks, (start.node, end.node), self._framed(start.factor, middle, end.factor))
        for node, shift in shifts.items():
            identity = self._values.matrix(sp.Identity(pencil.sizes[node]))
            RING.add(self.blocks, (node, node), Operand(shift[:, None] * identity.array, True))
        self.pivots = RING.sweep(self.blocks, pencil.large if whole else system.inner)
        self._between: dict[tuple[Port, Port], Operand] = {}

    def _framed(self, left: sp.MatrixExpr, middle: Operand, right: sp.MatrixExpr) -> Operand:
        middle = middle if left.is_Identity else self._values.matrix(left) @ middle
        return middle if right.is_Identity else middle @ self._values.matrix(right)

    def between(self, end: Port, start: Port) -> Operand | None:
        """The block of the inverse from where one noise ends to where another starts."""
        if (end, start) not in self._between and (block := self.blocks.get((end.node, start.node))):
            self._between[end, start] = self._framed(end.factor, block, start.factor)
        return self._between.get((end, start))

    def diagonal(self, end: Port, start: Port) -> Any:
        block = self.between(end, start)
        entries = block.entries() if block else np.zeros(self._values.given.size(end.factor.rows), int)
        return np.broadcast_to(entries, (len(self.x), entries.shape[-1]))

    @cached_property
    def _diagonals(self) -> list[Any]:
        return [self.diagonal(unknown.end, unknown.start) for unknown in self.system.pencil.unknowns]

    @cached_property
    def image(self) -> Any:
        """F(x)."""
        return self._by_unknown(self._diagonals)

    @cached_property
    def scales(self) -> Any:
        """The size of each unknown. One that cancels to 0 is measured against its terms, and what moves it."""
        profiles, sizes = self.system.profiles, abs(self.x) + abs(self.image)
        own = [abs(weight * entries) for weight, entries in zip(self.system.weights, self._diagonals, strict=True)]
        gains = {place: kernel._replace(array=abs(kernel.array)) for place, kernel in self._kernels.items()}

        # Means show that most unknowns do not cancel, without a product.
        means, rough = [part.mean(axis=1) for part in split(profiles, sizes)], [part.mean(axis=1) for part in own]
        for (u, v), gain in gains.items():
            rough[u] = rough[u] + row_sums(gain).mean(axis=-1) * means[v]
        if (
            sizes * _CANCELLED > np.hstack([x[:, None] * each.bounds for x, each in zip(rough, profiles, strict=True)])
        ).all():
            return sizes
        moduli = [profile.moduli for profile in profiles]
        sizes = sizes + np.hstack([each.times(x) for each, x in zip(moduli, own, strict=True)]) / _CANCELLED
        for _ in range(2):
            sizes = sizes + Transfer(moduli, gains)(sizes[:, None])[:, 0] / _CANCELLED
        return np.where(sizes > 0, sizes, sizes + 1e-100)

    def _by_unknown(self, vectors: Iterable[Any]) -> Any:
        parts = zip(self.system.weights, self.system.profiles, vectors, strict=True)
        return np.hstack([weight * profile.times(vector) for weight, profile, vector in parts])

    def kernel(self, end: Port, start: Port, other_start: Port, other_end: Port) -> Operand | None:
        """The derivative of the diagonal from `end` to `start`, in a diagonal edge between the other two."""
        into, out_of = self.between(end, other_start), self.between(other_end, start)
        return into and out_of and by_entries(into, out_of.T)

    @cached_property
    def _kernels(self) -> dict[tuple[int, int], Operand]:
        """Those of the Jacobian."""
        kernels: dict[tuple[int, int], Operand] = {}
        for (u, unknown), (v, start, end, weight) in product(enumerate(self.system.pencil.unknowns), self.closures):
            if kernel := self.kernel(unknown.end, unknown.start, start, end):
                RING.add(
                    kernels,
                    (u, v),
                    kernel._replace(array=self.system.weights[u] * self._values.scalar(weight) * kernel.array),
                )
        return kernels

    def pushes(self, port: Port) -> Any:
        """The derivative of F in minus the shift at the node of `port`."""
        pairs = zip(self.system.pencil.unknowns, self._diagonals, strict=True)
        return self._by_unknown(
            0 * entries + row_sums(self.kernel(*unknown[:2], port, port)) for unknown, entries in pairs
        )

    def response(self, rights: Any, tolerance: Any, pin: Pin | None = None) -> Any:
        """The solution of (1 - Jacobian) y = `rights`."""
        return Transfer(self.system.profiles, self._kernels).solve(
            rights, self.scales, tolerance, self.system.numbers, pin
        )


def row_sums(kernel: Operand | None) -> Any:
    return 0 if kernel is None else kernel.array if kernel.diagonal else kernel.array.sum(axis=-1)
