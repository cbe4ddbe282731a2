"""The bias and the covariance of elementary statistics: traces, forms and log dets with fixed coefficients.

Each is the log det of a pencil, or minus its derivative in a source. With M the channel between two pencils and N
that between one and the transpose of the other,

    Cov = -log det(I - M) - log det(I - N),        bias = (log det(I - N+) - log det(I - N-))/2,

where N+ and N- are the parts of N that are symmetric and antisymmetric in the two edges of a pair.
"""

from functools import cached_property

import sympy as sp

from ...core.errors import NotComputable
from ..dyson.blocks import Elimination
from ..dyson.letters import ONE, Poly, key
from ..dyson.paths import has_spikes
from ..dyson.system import System
from .channel import Channel
from .green import Green, Slope
from .ladder import Ladder, Sparse, trace_of_product
from .sheets import Grade, Mirror, Sheet

# A channel has about half the square of this many rungs, and its cost is the cube of that.
MOST_EDGES = 16


def check_edges(count: int) -> None:
    if count > MOST_EDGES:
        raise NotComputable(
            f"random matrices occur {count} times in one trace, form or log det, and its fluctuations are derived "
            f"for at most {MOST_EDGES}. rs.draw simulates the expression as it is"
        )


class Statistic:
    """The trace of `matrix`; or, if not `is_trace`, the log det of its pencil."""

    def __init__(self, system: System, matrix: sp.MatrixExpr, is_trace: bool) -> None:
        self._matrix, pencil = matrix, system.linearisation.pencil(matrix)
        check_edges(len(pencil.noise) + sum(len(part.noise) for part in pencil.parts.values()))
        self.system, self.pencil, self.green = system, pencil, Green(system, pencil)
        self.slope = Slope(self.green, has_spikes(system.algebra, pencil)) if is_trace else None
        self.order, self.sign = self.slope.order if self.slope else 0, -1 if is_trace else 1
        self.is_spiked = self.slope is not None and self.slope.is_spiked

    @property
    def is_planar(self) -> bool:
        """Whether its limit holds every nested pairing, with all the terms of finite rank."""
        return self.is_spiked and not self.pencil.parts

    @cached_property
    def _is_symmetric(self) -> bool:
        """Whether its transpose has the same pencil, so that the two channels are one."""
        return self.system.linearisation.pencil(sp.Transpose(self._matrix)) == self.pencil

    @cached_property
    def mirrored(self) -> tuple[Sheet, Sheet | None]:
        return Mirror(self.green), self.slope and Mirror(self.slope)

    def covariance(self, other: "Statistic") -> sp.Expr:
        """For Gaussian entries."""
        if self._is_symmetric or other._is_symmetric:
            return 2 * self.sign * other.sign * self._across(other.green, other.slope)
        sides = (other.green, other.slope), other.mirrored
        return self.sign * other.sign * sp.Add(*(self._across(*side) for side in sides))

    def _across(self, green: Sheet, slope: Sheet | None) -> sp.Expr:
        """-log det(I - M), differentiated in the source of each side that has one."""
        channel = Channel(self.green, green)
        if not (self.slope or slope):
            return -self._log_det(channel.ladder)
        total = channel.closed(self.slope or self.green, slope or green)
        if self.slope and slope and self.slope.order + slope.order < 2:
            changes = channel.matrix(self.slope, green), channel.matrix(self.green, slope)
            total += trace_of_product(*map(channel.ladder.times, changes))
        return self.system.named(total)

    def bias(self) -> sp.Expr:
        """For Gaussian entries. It is about the `value`, or about the limit if that `is_planar`."""
        return self._crossed() + (0 if self.is_planar else self._finite_rank())

    def value(self) -> sp.Expr:
        """Of a trace, to leading order."""
        grade: Grade = "full" if self.order else "bulk"
        return self.system.algebra.trace(self.green.block(grade, 0, 1), self.green.sizes[0])

    def _crossed(self) -> sp.Expr:
        """The pairs of edges that have one orientation."""
        mirror = self.mirrored[0]
        channel, flip = Channel(self.green, mirror), self.system.algebra.transpose
        places = {(rung.gap, key(rung.inner)): a for a, rung in enumerate(channel.rungs)}
        swap = [places[rung.gap[::-1], key(flip(rung.inner))] for rung in channel.rungs]
        if self.slope:
            return channel.closed(self.slope, mirror, swap)
        even, odd = (Ladder(_part(channel.jacobian, swap, sign), len(swap), self.system.named) for sign in (1, -1))
        return (self._log_det(even) - self._log_det(odd)) / 2

    def _finite_rank(self) -> sp.Expr:
        """The terms with one more trace through a finite dimension. Each trace of the Dyson equation has one."""
        green, algebra = self.green, self.system.algebra
        if not self.slope:
            # The first order is stationary in those traces, so only the determinant lemma is left.
            total = sp.S.Zero
            for core in green.cores.values():
                small, elimination = core.bordering[1], Elimination(algebra, core.pencil.inverses)
                elimination.inverse(core.capacitance, small)
                sizes = dict[object, sp.Expr](small.items()) | elimination.sizes
                total += sum(algebra.log_modulus(pivot, sizes[node]) for node, pivot in elimination.pivots.items())
            return total

        def thin(i: int, j: int, inner: Poly) -> sp.Expr:
            whole = green.product("full", green.block("full", i, j), inner)
            return algebra.trace(algebra.split(whole, green.sizes[i], green.sizes[j])[1], green.sizes[i])

        driving = {a: thin(*rung.gap, rung.inner) for a, rung in enumerate(green.response.rungs)}
        shift = green.response.self_energy(green.response.ladder.solve(driving))
        moved = algebra.trace(green.around("full" if self.order else "bulk", shift, 0, 1), green.sizes[0])
        return moved if self.order else moved + thin(0, 1, ONE)

    def _log_det(self, ladder: Ladder) -> sp.Expr:
        return sp.log(sp.Mul(*ladder.pivots))


def _part(matrix: Sparse, swap: list[int], sign: int) -> Sparse:
    """`matrix` on the vectors that `swap` multiplies by `sign`. One rung of each two stands for both."""
    kept = [a for a, other in enumerate(swap) if a < other or (a == other and sign > 0)]
    zero = sp.S.Zero
    return {
        (a, b): matrix.get((a, b), zero) + (sign * matrix.get((a, swap[b]), zero) if swap[b] != b else zero)
        for a in kept
        for b in kept
    }
