"""What entries that are not Gaussian add under a profile: the loops of `symbolic.fluctuations.cumulants`.

Each entry carries its own amplitudes, so the sum over entries is a form in their product.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from ....core.ensembles import ensemble_of
from ....core.errors import NotComputable
from ....core.independent import Entries
from ....symbolic.profiles.pencil import Edge
from .sheets import Green
from .statistic import Statistic

# The edges of a loop, and the products of the diagonals that it reads through a column and through a row.
Loop = tuple[Sequence[Edge], Any, Any]


def kurtosis_covariance(first: Statistic, second: Statistic) -> Any:
    total, others = 0, _laws(second)
    for source, law in _laws(first).items():
        if source in others:
            for (one, a, b), (other, c, d) in product(_loops(first, source, 2), _loops(second, source, 2)):
                total = total + _over_entries(first.green, law, ([*one, *other], a * c, b * d))
    return first.sign * second.sign * total


def kurtosis_bias(statistic: Statistic) -> Any:
    loops = ((law, loop) for source, law in _laws(statistic).items() for loop in _loops(statistic, source, 4))
    return -statistic.sign * sum(_over_entries(statistic.green, law, loop) for law, loop in loops) / 2


def _loops(statistic: Statistic, source: sp.MatrixExpr, length: int) -> Iterator[Loop]:
    """Those in which `source` and its transpose alternate. In a trace, any one arc holds the derivative."""
    green, slope = statistic.green, statistic.slope
    for edges in product(*_sides(green, source) * (length // 2)):
        for moved in range(length if slope else 1):
            sheets = [slope if slope and k == moved else green for k in range(length)]
            arcs = [sheet(edges[k], edges[(k + 1) % length]) for k, sheet in enumerate(sheets)]
            if len(diagonals := [arc.entries() for arc in arcs if arc]) == length:
                yield edges, np.prod(diagonals[::2], axis=0), np.prod(diagonals[1::2], axis=0)


def _over_entries(green: Green, law: Entries, loop: Loop) -> Any:
    edges, columns, rows = loop
    noises = [edge.noise.T if edge.noise.transposed else edge.noise for edge in edges]
    bars = sum(noise.conjugated for noise in noises)
    profile = green.profile((amplitude for noise in noises for amplitude in noise.amplitudes), edges[0])
    weight = green.values.scalar(law.cumulant(4 - bars, bars)) * green.weight(*edges)
    return weight * (rows * profile.spread(profile.times(columns))).sum()


def _sides(green: Green, source: sp.MatrixExpr) -> tuple[list[Edge], list[Edge]]:
    """The edges of one matrix: as it is, and transposed."""
    own = [edge for edge in green.edges if edge.noise.source == source]
    return [edge for edge in own if not edge.noise.transposed], [edge for edge in own if edge.noise.transposed]


def _laws(statistic: Statistic) -> dict[sp.MatrixExpr, Entries]:
    sources = dict.fromkeys(edge.noise.source for edge in statistic.green.edges)
    laws = {source: law for source in sources if isinstance(law := ensemble_of(source), Entries)}
    for source, law in laws.items():
        if law.real_cumulant(3) != 0 and _has_odd_loops(statistic, source):
            raise NotComputable(
                f"the skewness of the entries of {law.label} enters where a profile stands beside a mean or another "
                "full matrix, and that term is not derived. Give skewness=0 or a symmetric law, or use rs.draw"
            )
    return laws


def _has_odd_loops(statistic: Statistic, source: sp.MatrixExpr) -> bool:
    """Whether a full block leads to an edge of the same orientation. A profile may follow the signs of its entries."""
    pairs = [pair for side in _sides(statistic.green, source) for pair in product(side, repeat=2)]
    arcs = (sheet(*pair) for sheet in (statistic.green, statistic.slope) if sheet for pair in pairs)
    return any(arc and not arc.diagonal and arc.array.any() for arc in arcs)
