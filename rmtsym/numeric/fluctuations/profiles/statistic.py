"""The bias and the covariance of a log det or a trace with profiles, for Gaussian entries.

The formulas are those of `symbolic.fluctuations.statistic`, over the channels of a profile.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np

from ....symbolic.profiles.pencil import Edge
from ...dyson.operands import Operand, combination
from .channel import Channel
from .sheets import Green, Sheet


class Statistic:
    """The log det of the pencil of `green`; or, if `is_trace`, minus its slope in an edge from node 1 to node 0."""

    def __init__(self, green: Green, is_trace: bool) -> None:
        self.green, self.sign = green, -1 if is_trace else 1
        self.slope: Sheet | None = cache(self._slope) if is_trace else None

    def covariance(self, other: "Statistic") -> Any:
        channels = (Channel(self.green, other.green, transposed) for transposed in (False, True))
        return self.sign * other.sign * sum(self._across(other, channel) for channel in channels if channel.size)

    def _across(self, other: "Statistic", channel: Channel) -> Any:
        """-log det(I - M), differentiated in the source of each side that has one."""
        if not (self.slope or other.slope):
            return -channel.log_det(channel.jacobian)
        total = (channel.inverse * channel.matrix(self.slope or self.green, other.slope or other.green).T).sum()
        if self.slope and other.slope:
            sides = (self.slope, other.green), (self.green, other.slope)
            first, second = (self.green.numbers.product(channel.inverse, channel.matrix(*side)) for side in sides)
            total = total + (first * second.T).sum()
        return total

    def bias(self) -> Any:
        channel = Channel(self.green, self.green, transposed=True)
        if not channel.size:
            return 0
        if self.slope:
            return (channel.inverse * channel.matrix(self.slope, self.green)[:, channel.swap].T).sum()
        plain, swapped = channel.jacobian, channel.jacobian[:, channel.swap]
        return (channel.log_det((plain + swapped) / 2) - channel.log_det((plain - swapped) / 2)) / 2

    def _slope(self, first: Edge, second: Edge) -> Operand | None:
        """dG = G (source + change of the self-energy) G."""
        terms = [self._through_source(first, second)]
        for e, f, diagonal in self._self_energy:
            left, right = self.green(first, e), self.green(f, second)
            terms.append(left and right and left @ diagonal @ right)
        return combination([(1, term) for term in terms if term]) if any(terms) else None

    def _through_source(self, first: Edge, second: Edge) -> Operand | None:
        green, port = self.green, self.green.pencil.port
        left, right = green.between(first.end, port(1)), green.between(port(0), second.start)
        return left and right and left @ right

    @cached_property
    def _self_energy(self) -> list[tuple[Edge, Edge, Operand]]:
        """Its change, as a diagonal from the start of one edge to the end of another."""
        channel = Channel(self.green, self.green, transposed=False)
        if not channel.size:
            return []
        found = channel.response(self._through_source(rung.first, rung.second) for rung in channel.rungs)
        pairs = zip(channel.rungs, found, strict=True)
        return [(rung.first, rung.second, Operand(vector, True)) for rung, vector in pairs if np.any(vector)]
