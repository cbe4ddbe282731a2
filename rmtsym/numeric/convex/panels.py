"""Means over a Gaussian left-out value h = mean + deviation z, of functions of its fitted value r.

The line of z is cut into panels on which everything is analytic: at a fixed grid, at the images of the graph's table,
and at the caller's marks. Each panel takes a Gauss-Legendre rule.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from scipy.special import ndtr

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...core.exclusive import arb_precision
from ..digits import Effort
from ..precision import middle
from .graph import VERTICAL, Graph, Table

_GRID = np.linspace(-1, 1, 11)
_TAIL = np.array(
    [0.25, 0.6, 1.1]
)  # beyond a far corner, cuts come where the density has lost these shares of the digits
_CHUNK = 256
_MOST_WORK = 1.5e8  # nodes in doubles, for one point of the parameters in one pass: some seconds
_DIGIT_COST = 150  # of a node at 30 digits


class TooMuchWork(NotComputable):
    pass


class Gaussians(NamedTuple):
    """Laws of h, each with the k of its own relation r + k loss'(r) = h."""

    mean: Any
    deviation: Any
    k: Any


class Nodes(NamedTuple):
    """A row for each panel, of the law numbered `law`. g = -loss'(r), and `give` is -dg/dh."""

    law: np.ndarray
    z: Any
    g: Any
    give: Any
    loss: Any


def normal_cdf(numbers: Arithmetic, x: Any) -> Any:
    return ndtr(x) if numbers is DOUBLES else numbers.erfc(x / -numbers.sqrt(numbers.convert(2))) / 2


def normal_pdf(numbers: Arithmetic, x: Any) -> Any:
    return numbers.exp(x * x / -2) / numbers.sqrt(8 * numbers.atan(numbers.convert(1)))


def nats(effort: Effort) -> float:
    """Minus the logarithm of the mass that may be dropped."""
    return effort.numbers.digits * math.log(10) * effort.depth


def gaussian_means(
    graph: Graph,
    laws: Gaussians,
    effort: Effort,
    integrands: Callable[[Nodes], Sequence[Any]],
    marks: Any = None,
    below: Any = None,
    with_loss: bool = False,
    cost: float = 1,
) -> list[Any]:
    """The mean of each integrand under each law, or its integral over z < `below`. A law has a row of `marks` in z.

    `cost` is the work at a node, divided by the number of points of the parameters.
    """
    numbers, count = effort.numbers, len(laws.mean)
    order, totals = math.ceil(numbers.digits * effort.fineness), []
    for first in range(0, count, _CHUNK):
        part = slice(first, first + _CHUNK)
        chunk = Gaussians(*(each[part] for each in laws))
        table, law, cell, lower, width = _panels(
            graph, chunk, effort, *(None if each is None else each[part] for each in (marks, below))
        )
        price = cost * (1 if numbers is DOUBLES else _DIGIT_COST * max(numbers.digits / 30, 1) ** 0.8)
        if len(law) / len(chunk.mean) * count * order * price > _MOST_WORK:
            remedy = "give a law as a few atoms" if numbers is DOUBLES else "ask for fewer digits, or for none"
            raise TooMuchWork(f"these means would take too long: {remedy}")
        points, weights = _legendre(order, numbers)
        z = lower[:, None] + width[:, None] * points
        h = chunk.mean[law, None] + chunk.deviation[law, None] * z
        fitted = _fitted(graph, table, cell, h, chunk.k[law, None], numbers, with_loss)
        mass, starts = normal_pdf(numbers, z) * weights, np.searchsorted(law, np.arange(len(chunk.mean)))
        sums = ((each * mass).sum(axis=1) * width for each in integrands(Nodes(law + first, z, *fitted)))
        totals.append([np.add.reduceat(each, starts) for each in sums])
    return [np.concatenate(each) for each in zip(*totals, strict=True)]


@lru_cache(maxsize=64)
def _legendre(count: int, numbers: Arithmetic) -> tuple[Any, Any]:
    """On [0, 1]."""
    with arb_precision(4 * numbers.digits + 20):
        pairs = [arb.legendre_p_root(count, k, weight=True) for k in range(count)]
        points, weights = zip(*(((1 - x) / 2, w / 2) for x, w in pairs), strict=True)
        return tuple(numbers.array(map(float if numbers is DOUBLES else middle, each)) for each in (points, weights))


def _relevant(table: Table, lowest: Any, highest: Any, k: Any, epsilon: float) -> Table:
    """The part of the table that h reaches, less the points at which the graph is all but flat or vertical."""
    least, most = k.min(), k.max()
    images = table.r + least * table.slope, table.r + most * table.slope
    first = max(int(np.count_nonzero(np.maximum(*images) < lowest)) - 1, 0)
    last = len(table.r) - max(int(np.count_nonzero(np.minimum(*images) > highest)) - 1, 0)
    part = Table(*(column[first:last] for column in table))
    inner = part.curvature[~part.is_end]
    if not inner.size:
        return part
    # A curvature is small only next to the point's own stiffness 1/k and to the rest of the loss, on all its scales.
    bend = part.curvature * max(float(most), 1 / max(inner.max(), 1e-300))
    rises = part.curvature[1:] * (part.r[1:] - part.r[:-1]).astype(float)
    bend[1:] = np.maximum(bend[1:], rises / rises[abs(part.r[1:]) < 10].max(initial=1e-300))
    thinned = (bend > 1e-3) | (np.arange(first, last) % 3 == 0)
    kept = part.is_end | (thinned & (bend > 1e-3 * epsilon) & (part.curvature * float(least) * epsilon < 1e3))
    kept[[0, -1]] = True
    return Table(*(column[kept] for column in part))


def _panels(graph: Graph, laws: Gaussians, effort: Effort, marks: Any, below: Any) -> tuple[Table, Any, Any, Any, Any]:
    """A table, and for each panel: its law, the number of the table's points before it, its start and its width."""
    numbers, depth = effort.numbers, nats(effort)
    mean, deviation, k = (each[:, None] for each in laws)
    reach, whole = math.sqrt(2 * depth) + 4, graph.table(numbers)

    def standardised(r: Any, slope: Any) -> Any:
        return (r - mean + k * slope) / deviation

    # Whatever lies beyond a far corner is rare, but may be all that there is of a mean.
    corners = standardised(whole.r[whole.is_corner], whole.slope[whole.is_corner]).astype(float)
    corners = corners if below is None else np.hstack([corners, below[:, None].astype(float)])
    is_far = (abs(corners) > 4) & (abs(corners) < (38 if numbers is DOUBLES else 3e4))
    tails = np.where(
        is_far[..., None], np.sign(corners)[..., None] * np.sqrt(corners[..., None] ** 2 + 2 * depth * _TAIL), 0
    )
    tails = tails[:, is_far.any(axis=0)].reshape(len(mean), -1)
    grid = numbers.lift(np.hstack([np.broadcast_to(reach * _GRID, (len(mean), len(_GRID))), tails]))
    bottom, top = grid.min(axis=1, keepdims=True), grid.max(axis=1, keepdims=True)
    top = top if below is None else np.maximum(np.minimum(top, below[:, None]), bottom)
    table = _relevant(
        whole, (mean + deviation * bottom).min(), (mean + deviation * top).max(), k, float(numbers.epsilon)
    )
    cuts = np.hstack([standardised(table.r, table.slope), grid, *([] if marks is None else [marks])])
    order = np.argsort(cuts, axis=1, kind="stable")
    cuts, in_table = np.take_along_axis(cuts, order, axis=1), order < len(table.r)
    clipped = np.minimum(np.maximum(cuts, bottom), top)
    widths, cells = np.diff(clipped), np.cumsum(in_table, axis=1)[:, :-1]
    if (vertical := table.after == VERTICAL).any():
        # A whole vertical segment has a known width, which a difference would lose where k is small.
        inside = in_table & (cuts == clipped)
        law, place = np.nonzero(inside[:, 1:] & inside[:, :-1] & np.append(False, vertical)[cells])
        widths[law, place] = np.diff(table.slope)[cells[law, place] - 1] * (laws.k / laws.deviation)[law]
    kept = widths > 0
    kept[~kept.any(axis=1), 0] = True
    return table, np.nonzero(kept)[0], cells[kept], clipped[:, :-1][kept], widths[kept]


def _fitted(graph: Graph, table: Table, cell: Any, h: Any, k: Any, numbers: Arithmetic, with_loss: bool) -> list[Any]:
    """g, -dg/dh and perhaps the loss, at each h."""
    g, give, loss = (np.zeros(h.shape, numbers.dtype) for _ in range(3))
    piece, zero = np.append(0, table.after)[cell], numbers.array([0.0])
    for index in np.unique(piece):
        here = piece == index
        own_h, own_k = h[here], k[here]
        if index == VERTICAL:
            r = table.r[cell[here] - 1, None]
            g[here], give[here] = (r - own_h) / own_k, 1 / own_k
            for point in np.unique(cell[here]) if with_loss else ():
                loss[cell == point] = graph.on_piece(table.after[point], numbers, table.r[point : point + 1], True)[0]
            continue
        is_quadratic = graph.pieces[index].is_quadratic
        r = zero if is_quadratic else _near(graph, index, table, cell[here], own_h, own_k, numbers)
        slope, curvature = graph.on_piece(index, numbers, r)
        # One more step of Newton's method, taken on g. That is exact on a parabola, and keeps the digits of a small g.
        softness = own_k + 1 / curvature
        own_g = (r - own_h) / softness - slope / (1 + own_k * curvature)
        g[here], give[here] = own_g, 1 / softness
        if with_loss and is_quadratic and curvature[0]:
            loss[here] = graph.on_piece(index, numbers, -slope / curvature, True)[0] + own_g**2 / (2 * curvature)
        elif with_loss:
            loss[here] = graph.on_piece(index, numbers, own_h + own_k * own_g if is_quadratic else r, True)[0]
    return [g, give, loss]


def _near(graph: Graph, index: int, table: Table, cell: Any, h: Any, k: Any, numbers: Arithmetic) -> Any:
    """The r on an arc. Newton's method starts on the chord of its cell, or from the root in doubles."""
    before, after = np.maximum(cell - 1, 0)[:, None], np.minimum(cell, len(table.r) - 1)[:, None]
    left, right = table.r[before], table.r[after]
    rise = right - left + k * (table.slope[after] - table.slope[before])
    r = left + (h - left - k * table.slope[before]) * np.where(rise > 0, (right - left) / rise, 1)
    lower, upper = np.where(cell[:, None] > 0, left, -math.inf), np.where(cell[:, None] < len(table.r), right, math.inf)
    if numbers is not DOUBLES:
        with DOUBLES.active():
            rough = Table(table.r.astype(float), table.slope.astype(float), *table[2:])
            start = _near(graph, index, rough, cell, h.astype(float), k.astype(float), DOUBLES)
        r = np.where(np.isfinite(start), numbers.array(start.ravel()).reshape(r.shape), r)
    r = np.minimum(np.maximum(r, lower), upper)
    scale, epsilon, going = np.minimum(upper - lower, abs(left) + abs(right)), numbers.epsilon, np.arange(len(r))
    for _ in range(30):
        own, own_k = r[going], k[going]
        slope, curvature = graph.on_piece(index, numbers, own)
        moved = own - (own - h[going] + own_k * slope) / (1 + own_k * curvature)
        r[going] = moved = np.minimum(np.maximum(moved, lower[going]), upper[going])
        going = going[(abs(moved - own) > epsilon**0.5 / 4 * scale[going] + 8 * epsilon * abs(moved)).any(axis=1)]
        if not going.size:
            break
    return r
