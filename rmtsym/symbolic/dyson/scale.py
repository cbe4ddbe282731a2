"""The orders of the leaves of an expression: on paper, or at given values."""

import math
from collections.abc import Mapping, Sequence
from copy import copy

import sympy as sp

from ...core.checks import nodes
from ...core.matrices import Ones
from ..orders import NEVER, Estimate
from .sizes import SMALL, all_sizes, finite_sizes
from .universality import HEAVY_GAP, heavy, is_skewed


class Scale:
    """The orders of sizes, numbers, parameters and fixed matrices in `sources`.

    Symbols and fixed matrices are of order 1, unless `readings` has their orders at some values. Where the dimension
    p is a number, the `base`, any other number counts as a power of it. At values, the reading of a form is what its
    spikes may add to its noise, and `noisy` has the orders of the traces and forms that a few directions dominate.
    """

    def __init__(self, sources: Sequence[sp.Basic]) -> None:
        sizes = all_sizes(sources)
        self.finite = finite_sizes(sources)
        if not all(size.is_number for size in sizes):
            # Beside a size that grows, a few Gaussian columns do not average out.
            self.finite |= {size for size in sizes if size.is_number and size <= SMALL}
        self.sizes = sizes - self.finite
        self.growing = frozenset().union(*map(_growing, self.sizes))
        self.base = min((float(size) for size in self.sizes if size.is_number), default=None)
        self.step = 0.0  # to which the order of a number is rounded
        self.shortfall = 0.0  # the orders by which the least size lies below the base that it stands for
        self.is_skewed = is_skewed(sp.Tuple(*sources))
        # What heavy tails add to the error and the fluctuation of a trace or a form, against its bound.
        self.tails = Estimate(NEVER, HEAVY_GAP, HEAVY_GAP) if heavy(sp.Tuple(*sources)) else Estimate(NEVER)
        self.readings: Mapping[sp.Basic, float] = {}
        self.noisy: Mapping[sp.Expr, Estimate] = {}
        self.leaves = {
            node
            for source in sources
            for node in nodes(source)
            if isinstance(node, sp.Symbol | sp.MatrixSymbol) and node not in self.growing
        }

    def at(self, base: float, readings: Mapping[sp.Basic, float], noisy: Mapping[sp.Expr, Estimate]) -> "Scale":
        other = copy(self)
        other.base, other.readings, other.noisy = self.base or base, readings, noisy
        return other

    def of_number(self, number: complex) -> float:
        if number == 0 or (self.base and not abs(complex(number))):
            return NEVER
        order = math.log(abs(number), self.base) if self.base else 0.0
        return round(order / self.step) * self.step if self.step else order

    def of_size(self, size: sp.Expr) -> float:
        size = sp.expand(size)
        if size in self.finite:
            return 0.0
        return self.of_number(size) if size.is_number else max(1, sp.total_degree(sp.numer(size), *self.growing))

    def of_leaf(self, leaf: sp.Basic) -> float:
        """Of a scalar, or of the norm of a fixed matrix."""
        if isinstance(leaf, Ones):
            return self.of_size(leaf.rows) / 2
        if isinstance(leaf, sp.Expr) and not leaf.is_Matrix and leaf.is_number:
            return self.of_number(leaf) if leaf.is_finite else 0.0
        return 1.0 if leaf in self.growing else self.readings.get(leaf, 0.0)


def _growing(size: sp.Expr) -> set[sp.Symbol]:
    """In a size such as c p, the whole number grows and the ratio does not."""
    return {symbol for symbol in size.free_symbols if symbol.is_integer} or set(size.free_symbols)
