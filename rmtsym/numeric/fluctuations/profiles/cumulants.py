"""What the Wick pairs off the diagonal miss: skewness, kurtosis, and a diagonal with a variance of its own.

As a function of the entries at (i, j) and (j, i), a log det is -sum_k tr(P^k)/k, with P as in
`symbolic.fluctuations.cumulants`. A loop in that trace passes each slot at (i, j) or at (j, i). An arc between slots of
opposite orientation reads the diagonal of a block, and any other reads its entry at (i, j) or (j, i). Those are small
on average, so a term counts only if it has at most one of them: the skewness has one, and the kurtosis none.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .entries import Cumulant, Sum
from .sheets import Block, Green, Sheet

Arcs = Sequence[Sheet]


class _Loop(NamedTuple):
    """Its slots at (i, j); the diagonals that it reads at i and at j; and the block that it reads at (i, j).

    `costs` counts its faint arcs, and its thin ones at i, at j and at (i, j).
    """

    sums: tuple[Sum, ...] = ()
    rows: tuple[Any, ...] = ()
    columns: tuple[Any, ...] = ()
    across: tuple[Block, ...] = ()
    costs: tuple[str, ...] = ()

    def beside(self, other: "_Loop") -> "_Loop":
        return _Loop(*(a + b for a, b in zip(self, other, strict=True)))


def in_one_loop(green: Green, arcs: Arcs) -> Any:
    """The sum over all entries of their cumulant times the loop with these `arcs`: two, three or four."""
    if len(arcs) == 2:
        pairs = product(range(len(green.slots)), repeat=2)
        return sum(_on_diagonal(green, green, e, f, (arcs[0], e, f), (arcs[1], f, e)) for e, f in pairs)
    turns = [(0, 1, 0, 1)] if len(arcs) == 4 else [(0, 0, 1), (0, 1, 0), (0, 1, 1)]
    return sum(_over_entries(green, loop) for each in turns for loop in _loops(green, arcs, each))


def in_two_loops(first: Green, second: Green, one: Arcs, other: Arcs) -> Any:
    """The same for a loop in each of two pencils, with one or two arcs."""
    if len(one) == len(other) == 1:
        if _is_minor(_cost(one[0], "row") + _cost(other[0], "row")):
            return 0
        pairs = product(range(len(first.slots)), range(len(second.slots)))
        return sum(_on_diagonal(first, second, e, f, (one[0], e, e), (other[0], f, f)) for e, f in pairs)
    turns = (0, 1)[: len(other)], (1, 0)[: len(other)]
    others = [loop for each in turns for loop in _loops(second, other, each)]
    return sum(_over_entries(first, a.beside(b)) for a in _loops(first, one, (0, 1)[: len(one)]) for b in others)


def linear_in(green: Green, thin: Sheet) -> set[object]:
    """The matrices that are not Gaussian, and whose single entries stand in the form with this slope."""
    terms = (term for loop in _loops(green, [thin], [0]) for term in loop.sums[0])
    return {source for term in terms for source in green.cumulants.not_normal(term.noise)}


def _on_diagonal(first: Green, second: Green, e: int, f: int, *arcs: tuple[Sheet, int, int]) -> Any:
    variances = first.cumulants.on_diagonal(first.slots[e].terms, second.slots[f].terms)
    if not np.any(variances):
        return 0
    a, b = (sheet.diagonal(start, end) for sheet, start, end in arcs)
    return 0 if a is None or b is None else (variances * a * b).sum()


def _loops(green: Green, arcs: Arcs, turns: Sequence[int]) -> Iterator[_Loop]:
    """Those whose k-th slot is passed at (j, i) if it has a turn, and else at (i, j)."""
    active = [k for k, slot in enumerate(green.slots) if not green.cumulants.is_normal(slot.terms)]
    for slots in product(active, repeat=len(arcs)):
        loop = _Loop()
        for k, (sheet, e, turn) in enumerate(zip(arcs, slots, turns, strict=True)):
            f, following = slots[(k + 1) % len(arcs)], turns[(k + 1) % len(arcs)]
            if not (block := sheet.block(e, f)) or (turn == following and block.diagonal):
                break
            sums = (green.slots[e].turned if turn else green.slots[e].terms,)
            if turn == following:
                arc = _Loop(sums, across=(block if turn else block.T,), costs=_cost(sheet, "across"))
            elif turn:
                arc = _Loop(sums, rows=((sheet, e, f),), costs=_cost(sheet, "row"))
            else:
                arc = _Loop(sums, columns=((sheet, e, f),), costs=_cost(sheet, "column"))
            loop = loop.beside(arc)
        else:
            yield loop


def _cost(sheet: Sheet, place: str) -> tuple[str, ...]:
    return ("faint",) if sheet.is_faint else (place,) if sheet.is_thin else ()


def _is_minor(costs: Sequence[str]) -> bool:
    """A sum over an index that meets a thin diagonal is smaller by 1/p, and so is a faint arc. One of those leads."""
    return ("faint" in costs and len(costs) > 1) or {"row", "column"} <= set(costs)


def _over_entries(green: Green, loop: _Loop) -> Any:
    if _is_minor(loop.costs) or not (cumulant := green.cumulants(*loop.sums)):
        return 0
    rows, columns = (prod(sheet.diagonal(e, f) for sheet, e, f in side) for side in (loop.rows, loop.columns))
    return cumulant.weight * _form(cumulant, rows, columns, loop.across[0] if loop.across else None)


def _form(cumulant: Cumulant, rows: Any, columns: Any, across: Block) -> Any:
    profile = cumulant.profile
    if hasattr(across, "left"):
        rows, columns = rows * across.left.T, columns * across.right
    elif across:
        # The entries on the diagonal are too few for their skewness to count.
        entries = profile.spread(profile.by_columns.T).T * across.array * columns
        return rows @ (entries.sum(axis=1) - (np.diagonal(entries) if len(rows) == len(columns) else 0))
    return (rows * profile.spread(profile.times(columns))).sum()
