"""Proved means over a law.

The support of a continuous law is cut into cells, each of which is enclosed in one of two ways.

- Flat: the range of the integrand times the mass of the cell, which comes from the distribution function. This covers
  tails, singular ends and kinks.
- Gauss-Legendre with n nodes. If the integrand is analytic, and at most M, inside the ellipse whose foci are the ends
  of the cell and whose semi-axes sum to rho half-lengths, its Chebyshev coefficients are at most 2 M rho**-k. The rule
  is exact below degree 2n and at odd degrees, and errs by at most 32/15 on the others. So on [-1, 1] it errs by at most
  (64/15) M rho**(-2n)/(1 - rho**-2).
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy as sp
from flint import acb, arb

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.exclusive import arb_precision
from ...core.laws import Atoms, Continuous, Law
from ...core.program import Program
from ..quadrature import rule
from .balls import Balls, around, compiled, hull, midpoints
from .interval import Unproved
from .tails import Tails

_RHO = 3
_MAX_CELLS = 40_000
_BATCH = 4_000


class Features(Protocol):
    """The functions of the law's variable through which it enters an integrand. Each is monotone on the support."""

    @property
    def breaks(self) -> Sequence[arb]:
        """The points at which they are not analytic."""

    def at(self, points: Any) -> list[Any]:
        """At real balls. At 0 and at infinity, their limits."""

    def around(self, boxes: Any) -> list[Any]:
        """On boxes, continued analytically from the real centre of each; not finite if that cannot be shown."""


Integrands = Callable[..., Sequence[Any]]


def means(
    law: Law, features: Features, integrands: Integrands, orders: Sequence[sp.Expr], balls: Balls, digits: int
) -> list[arb]:
    """The mean of ``t**order * f`` for each f in ``integrands(*features)``, aiming at `digits` digits.

    An order other than 0 is for a continuous law that reaches 0 and has that moment.
    """
    if isinstance(law, Atoms):
        assert not any(orders)
        points, masses = balls.array(law.exact_values), balls.array(law.exact_probabilities)
        return list(_table(integrands(*features.at(points)), len(points)) @ masses)
    assert isinstance(law, Continuous)
    return _Integral(law, features, integrands, orders, balls, digits).total()


class _Cell(NamedTuple):
    """Exact ends. A cell that is not `smooth` covers the uncertain place of a kink or of an end of the support."""

    lower: arb
    upper: arb
    smooth: bool = True

    @property
    def is_narrow(self) -> bool:
        return self.smooth and self.upper < 2 * self.lower


class _Integral:
    def __init__(
        self,
        law: Continuous,
        features: Features,
        integrands: Integrands,
        orders: Sequence[sp.Expr],
        balls: Balls,
        digits: int,
    ) -> None:
        self.law, self.features, self.integrands, self.orders, self.balls = law, features, integrands, orders, balls
        self.tails = {order: Tails(law, order, balls) for order in orders}
        self.densities, self.growths = _densities(law, tuple(orders))
        self.most_nodes = math.ceil(digits / (2 * math.log10(_RHO))) + 8
        self.centre, self.tolerances = self._survey(digits)

    def _survey(self, digits: int) -> tuple[arb, Any]:
        """The median, and the error allowed in a cell. Both are rough, and neither bears on the proof."""
        with DOUBLES.active():
            rough = rule(self.law, DOUBLES, fineness=0.5)
        points, weights = self.balls.array(rough.points.tolist()), self.balls.array(rough.weights.tolist())
        values = self._values(self.features.at(points), len(points))
        tolerances = []
        for row, order in zip(values, self.orders, strict=True):
            terms = [term for term in row * weights * points ** self.balls.convert(order) if term.is_finite()]
            # It is useless to aim below the radius that the inputs bring with them.
            size, blur = sum(abs(term.mid()) for term in terms), sum(term.rad() for term in terms)
            tolerances.append((size / arb(10) ** digits + 4 * blur).mid())
        ranked = np.argsort(rough.points)
        return points[ranked[np.searchsorted(np.cumsum(rough.weights[ranked]), 0.5)]], np.array(tolerances)

    def total(self) -> list[arb]:
        total, cells, count = np.full(len(self.orders), arb(0)), self._first_cells(), 0
        panels: list[tuple[_Cell, int]] = []
        while cells:
            if (count := count + len(cells)) > _MAX_CELLS:
                raise NotComputable(f"a mean over {self.law} could not be enclosed within {_MAX_CELLS:,} subintervals")
            rest, narrow = [cell for cell in cells if not cell.is_narrow], [cell for cell in cells if cell.is_narrow]
            for cell, bounds in zip(narrow, self._ellipse_bounds(narrow), strict=True):
                if nodes := self._nodes_needed(bounds):
                    total += around(0, bounds / _RHO ** (2 * nodes))
                    panels.append((cell, nodes))
                else:
                    rest.append(cell)
            cells = []
            for cell, values in zip(rest, self._flat(rest), strict=True):
                if not cell.smooth or all(v.rad() <= most for v, most in zip(values, self.tolerances, strict=True)):
                    total += values
                else:
                    cells += self._halves(cell)
        total += self._gauss(panels)
        if not self.balls.isfinite(total).all():
            raise Unproved(f"a mean over {self.law} has no finite bound")
        return list(total)

    def _first_cells(self) -> list[_Cell]:
        least, greatest = map(self.balls.convert, self.law.support)
        start, stop = least.lower(), greatest.upper() if greatest.is_finite() else greatest
        places = [place for place in (least, greatest, *self.features.breaks) if not place.is_exact()]
        if not all(place.is_finite() for place in places):
            raise Unproved("a kink could not be located")
        doubtful = [(place.lower(), place.upper()) for place in places]
        cuts = {self.centre, *(end for ends in doubtful for end in ends), *filter(arb.is_exact, self.features.breaks)}
        ends = [start, *sorted(cut for cut in cuts if start < cut < stop), stop]
        return [_Cell(a, b, all(b <= low or high <= a for low, high in doubtful)) for a, b in pairwise(ends)]

    def _halves(self, cell: _Cell) -> list[_Cell]:
        lower, upper, _ = cell
        if lower.is_zero():
            cut = upper * (upper / self.centre).min(arb(0.25))
        elif not upper.is_finite():
            cut = lower * (lower / self.centre).max(arb(4))
        else:
            cut = (lower * upper).sqrt()
        cut = cut.mid()
        if not lower * (1 + 1024 * self.balls.epsilon) < cut < upper or not abs(cut.log()) < 100 * self.balls.bits:
            raise Unproved(f"a mean over {self.law} has no tight bound near {cut.str(5, radius=False)}")
        return [_Cell(lower, cut), _Cell(cut, upper)]

    def _values(self, features: Sequence[Any], count: int) -> Any:
        return _table(self.integrands(*features), count)

    def _weighted(self, points: Any) -> Any:
        values = self._values(self.features.at(points), len(points))
        return values * _table(self.densities(self.balls, points), len(points))

    def _flat(self, cells: Sequence[_Cell]) -> Any:
        """A row of enclosures for each cell."""
        if not cells:
            return []
        ends = self.features.at(np.array([end for cell in cells for end in cell[:2]], dtype=object))
        ranges = self._values([hull(feature[::2], feature[1::2]) for feature in ends], len(cells))
        masses = {
            order: [tails.between(cell.lower, cell.upper, cell.lower >= self.centre) for cell in cells]
            for order, tails in self.tails.items()
        }
        return (ranges * np.array([masses[order] for order in self.orders], dtype=object)).T

    def _ellipse_bounds(self, cells: Sequence[_Cell]) -> Any:
        """For each cell, a row of the errors of Gauss's rule, but for the factor rho**(-2n)."""
        if not cells:
            return []
        centres, halves = _frames(cells)
        rho = arb(_RHO)
        boxes = centres + halves * acb(around(0, (rho + 1 / rho) / 2), around(0, (rho - 1 / rho) / 2))
        # A density is continued through the slope of its logarithm, which stays tight when the law is narrow.
        centres = midpoints(boxes)
        densities = _table(self.densities(self.balls, centres), len(cells))
        densities = densities * self.balls.exp(_table(self.growths(self.balls, boxes), len(cells)) * (boxes - centres))
        sizes = np.frompyfunc(_size, 1, 1)(self._values(self.features.around(boxes), len(cells)) * densities)
        return (sizes * halves * (arb(64) / 15 / (1 - rho**-2))).T

    def _nodes_needed(self, bounds: Any) -> int | None:
        excess = max(float((bound / most + 1).log()) for bound, most in zip(bounds, self.tolerances, strict=True))
        nodes = max(excess / (2 * math.log(_RHO)), 2)
        return math.ceil(nodes) if all(bound.is_finite() for bound in bounds) and nodes <= self.most_nodes else None

    def _gauss(self, panels: Sequence[tuple[_Cell, int]]) -> Any:
        if not panels:
            return 0
        rules = [_legendre(nodes, self.balls.bits) for _, nodes in panels]
        frames = list(zip(*_frames([cell for cell, _ in panels]), rules, strict=True))
        points = np.concatenate([centre + half * nodes for centre, half, (nodes, _) in frames])
        weights = np.concatenate([half * weights for _, half, (_, weights) in frames])
        batches = (slice(start, start + _BATCH) for start in range(0, len(points), _BATCH))
        return sum(self._weighted(points[part]) @ weights[part] for part in batches)


def _frames(cells: Sequence[_Cell]) -> tuple[Any, Any]:
    """The centres and the half-lengths."""
    lower, upper = (np.array([cell[side] for cell in cells], dtype=object) for side in (0, 1))
    return (lower + upper) / 2, (upper - lower) / 2


def _size(box: Any) -> arb:
    return box.abs_upper() if box.is_finite() else arb.nan()


def _table(rows: Sequence[Any], count: int) -> Any:
    """Rows of equal length, although a constant comes as a single ball."""
    return np.array([np.broadcast_to(np.array(row, dtype=object), count) for row in rows])


@lru_cache(maxsize=64)
def _densities(law: Continuous, orders: tuple[sp.Expr, ...]) -> tuple[Program, Program]:
    """The density times each power of its variable, and the slopes of their logarithms."""
    t = sp.Dummy("t", positive=True)
    density = law.pdf(t)
    growth = sp.expand_log(sp.log(density, evaluate=False), force=True).diff(t)
    densities = [sp.Mul(t**order, density, evaluate=False) for order in orders]
    return compiled(densities, [t]), compiled([growth + order / t for order in orders], [t])


@lru_cache(maxsize=512)
def _legendre(count: int, bits: int) -> tuple[Any, Any]:
    with arb_precision(bits):
        nodes, weights = np.array([arb.legendre_p_root(count, k, weight=True) for k in range(count)], dtype=object).T
    return nodes, weights
