"""The bias and the covariance of log dets, traces and forms with profiles.

The formulas are those of `symbolic.fluctuations.statistic`, over the channels of a profile. A form, and the log det of
the terms of finite rank, are functions of the small matrix K. Their noise is tr(B dK) for some B, which is the
derivative of the log det of the pencil in a source of finite rank. Their curvature in K adds to the bias.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

from ...dyson.operands import Operand, combination
from .channel import Channel, Rung
from .cumulants import Arcs, in_one_loop, in_two_loops
from .sheets import Green, Sheet


class Channels:
    """The last few channels. A variance and a bias share them, and each may hold some large matrices."""

    def __init__(self) -> None:
        self.between = lru_cache(maxsize=4)(Channel)


class Statistic:
    """The log det of the bulk of the pencil of `green`. If there are `slopes`, it is their sum in place of G."""

    sign = 1

    def __init__(self, green: Green, channels: Channels) -> None:
        self.green, self._channel = green, channels.between

    @cached_property
    def slopes(self) -> list[Sheet]:
        return []

    def covariance(self, other: "Statistic") -> Any:
        is_mirrored = self.green.is_symmetric or other.green.is_symmetric
        sides = [False] if is_mirrored else [False, True]
        total = sum(self._across(other, self._channel(self.green, other.green, side)) for side in sides)
        return self.sign * other.sign * total * (2 if is_mirrored else 1) + self.beyond_pairs(other)

    def beyond_pairs(self, other: "Statistic") -> Any:
        """The part of the covariance that comes from the higher cumulants, and from the diagonal."""
        pairs = product(*([*each._loops(1), *each._loops(2)] for each in (self, other)))
        terms = (in_two_loops(self.green, other.green, one, another) / (a * b) for (one, a), (another, b) in pairs)
        return self.sign * other.sign * sum(terms)

    def bias(self) -> Any:
        """The mean, less the limit."""
        green = self.green
        channel = self._channel(green, green, True)
        if self.slopes:
            total = -sum(channel.closed(slope, green, swapped=True) for slope in self.slopes)
        else:
            total = channel.crossed_log_det() / 2
        # The arcs of one loop are alike, so the first may hold the derivative for all.
        for k, first in product((2, 3, 4), self.slopes or [green]):
            total = total - in_one_loop(green, [first, *[green] * (k - 1)]) / self._share(k)
        return self.sign * total

    def _across(self, other: "Statistic", channel: Channel) -> Any:
        """-log det(I - M), differentiated in the source of each side that has one."""
        if not (self.slopes or other.slopes):
            return -channel.log_det()
        if isinstance(self, Small) and isinstance(other, Small):
            return channel.closed(self.thin, other.thin)
        total = sum(
            channel.closed(a, b) for a, b in product(self.slopes or [self.green], other.slopes or [other.green])
        )
        pairs = product(self.slopes, other.slopes)
        return total + sum(channel.chained((a, other.green), (self.green, b)) for a, b in pairs)

    def _loops(self, length: int) -> Iterator[tuple[Arcs, Any]]:
        """The arcs of the term -tr(P^k)/k, or of its derivative, and its divisor."""
        for first in self.slopes or [self.green]:
            yield [first, *[self.green] * (length - 1)], self._share(length)

    def _share(self, length: int) -> Any:
        return self.green.numbers.convert(1 if self.slopes else length)

    def _response(self, change: Sheet) -> list[tuple[Rung, Any]]:
        return self._channel(self.green, self.green, False).response(change)

    def _around(self, self_energy: list[tuple[Rung, Any]], e: int, f: int) -> list[Operand]:
        """The terms of a block of G `self_energy` G."""
        paths = ((self.green.block(e, x.first), vector, self.green.block(x.second, f)) for x, vector in self_energy)
        return [left @ Operand(vector, True) @ right for left, vector, right in paths if left and right]


Parts = Sequence[tuple[Statistic, Any]]  # each with its weight


class Trace(Statistic):
    """The trace of the block from node 0 to node 1, which are large, in a pencil without small nodes.

    It is minus the slope in an edge back.
    """

    sign = -1

    @cached_property
    def slopes(self) -> list[Sheet]:
        """dG = G (source + change of the self-energy) G."""
        return [Sheet(lambda e, f: _sum([self._direct.block(e, f), *self._around(self._self_energy, e, f)]))]

    @cached_property
    def _direct(self) -> Sheet:
        green, port = self.green, self.green.pencil.port

        def block(e: int, f: int) -> Operand | None:
            left, right = green.between(green.slots[e].end, port(1)), green.between(port(0), green.slots[f].start)
            return left and right and left @ right

        return Sheet(block)

    @cached_property
    def _self_energy(self) -> list[tuple[Rung, Any]]:
        return self._response(self._direct)


class Small(Statistic):
    """log det K. Its `thin` slope has B = K^-1."""

    _divisor = 2  # log(1 + x) = x - x^2/2

    @cached_property
    def thin(self) -> Sheet:
        return self.green.whole_thin

    @cached_property
    def slopes(self) -> list[Sheet]:
        return [self.thin, Sheet(lambda e, f: _sum(self._around(self._self_energy, e, f)), is_faint=True)]

    def bias(self) -> Any:
        return super().bias() + self.curvature

    @cached_property
    def curvature(self) -> Any:
        """The mean of the quadratic term, from E tr(B dK K^-1 dK). That is a term of the bias with two thin arcs."""
        green, other = self.green, self.green.whole_thin
        total = _paired(self._self_energy, other) + self._channel(green, green, True).closed(self.thin, other, True)
        for length in (2, 3, 4):
            for k in range(1, length):
                total = total + in_one_loop(green, [self.thin, *[green] * (k - 1), other, *[green] * (length - k - 1)])
        return -self.sign * total / green.numbers.convert(self._divisor)

    @cached_property
    def _self_energy(self) -> list[tuple[Rung, Any]]:
        return self._response(self.thin)


class Form(Small):
    """The trace of the block of K^-1 from node 0 to node 1, which are small."""

    sign, _divisor = -1, 1

    @cached_property
    def thin(self) -> Sheet:
        green = self.green
        return green.thin(green.small_inverse[:, green.place(1)], green.small_inverse[green.place(0)])

    def limit(self) -> Any:
        return self.green.small_inverse[self.green.place(0), self.green.place(1)].trace()


def _paired(self_energy: list[tuple[Rung, Any]], sheet: Sheet) -> Any:
    """The trace of their product."""
    diagonals = ((vector, sheet.diagonal(rung.second, rung.first)) for rung, vector in self_energy)
    return sum((vector * diagonal).sum() for vector, diagonal in diagonals if diagonal is not None)


def _sum(terms: list[Any]) -> Operand | None:
    return combination([(1, term) for term in terms if term]) if any(terms) else None
