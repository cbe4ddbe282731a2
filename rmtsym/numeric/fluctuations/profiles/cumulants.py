"""What the Wick pairs off the diagonal miss: skewness, kurtosis, and a diagonal with a variance of its own.

As a function of the entries at (i, j) and (j, i), a log det is -sum_k tr(P^k)/k, with P as in
`symbolic.fluctuations.cumulants`. A loop in that trace passes each slot at (i, j) or at (j, i). An arc between slots of
opposite orientation reads the diagonal of a block, and any other reads its entry at (i, j) or (j, i). Those are small
on average, so a term counts only if it has at most one of them: the skewness has one, and the kurtosis none.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from .entries import Sum
from .sheets import Block, Green, Sheet, Thin

Arcs = Sequence[Sheet]


class _Loop(NamedTuple):
    """Its slots at (i, j); the products of the diagonals that it reads at i and at j; and what it reads at (i, j).

    `costs` names its faint arcs, and the places of its thin ones.
    """

    sums: tuple[Sum, ...] = ()
    costs: tuple[str, ...] = ()
    rows: Any = 1
    columns: Any = 1
    across: Block = None

    def beside(self, other: "_Loop") -> "_Loop":
        diagonals = self.rows * other.rows, self.columns * other.columns
        return _Loop(self.sums + other.sums, self.costs + other.costs, *diagonals, self.across or other.across)


def in_one_loop(green: Green, arcs: Arcs) -> Any:
    """The sum over all entries of their cumulant times the loop with these `arcs`: two, three or four."""
    if len(arcs) == 2:
        pairs = product(range(len(green.slots)), repeat=2)
        return sum(_on_diagonal(green, green, e, f, (arcs[0], e, f), (arcs[1], f, e)) for e, f in pairs)
    turns = [(0, 1, 0, 1)] if len(arcs) == 4 else [(0, 0, 1), (0, 1, 0), (0, 1, 1)]
    return sum(_over_entries(green, loop, _Loop()) for each in turns for loop in _loops(green, arcs, each))


def in_two_loops(first: Green, second: Green, one: Arcs, other: Arcs) -> Any:
    """The same for a loop in each of two pencils, with one or two arcs."""
    if len(one) == len(other) == 1:
        if _is_minor(_cost(one[0], "row") + _cost(other[0], "row")):
            return 0
        pairs = product(range(len(first.slots)), range(len(second.slots)))
        return sum(_on_diagonal(first, second, e, f, (one[0], e, e), (other[0], f, f)) for e, f in pairs)
    turns = (0, 1)[: len(other)], (1, 0)[: len(other)]
    others = [loop for each in turns for loop in _loops(second, other, each)]
    others = _stacked(others) if len(other) == 2 else others
    return sum(_over_entries(first, a, b) for a in _loops(first, one, (0, 1)[: len(one)]) for b in others)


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
        found = []
        for k, (sheet, e, turn) in enumerate(zip(arcs, slots, turns, strict=True)):
            following = (k + 1) % len(arcs)
            if not (arc := _arc(green, sheet, (e, slots[following]), (turn, turns[following]))):
                break
            found.append(arc)
        else:
            yield reduce(_Loop.beside, found)


def _arc(green: Green, sheet: Sheet, slots: tuple[int, int], turns: tuple[int, int]) -> _Loop | None:
    """A slot, and the block that leads from it to the next. None if that vanishes, or does not fit."""
    first = green.slots[slots[0]]
    sums, block = (first.turned if turns[0] else first.terms,), sheet.block(*slots)
    shapes = [green.shapes[k][:: -1 if turn else 1] for k, turn in zip(slots, turns, strict=True)]
    if not block or shapes[0] != shapes[1]:
        return None
    if turns[0] == turns[1]:
        return None if block.diagonal else _Loop(sums, _cost(sheet, "across"), across=block if turns[0] else block.T)
    if turns[0]:
        return _Loop(sums, _cost(sheet, "row"), rows=sheet.diagonal(*slots))
    return _Loop(sums, _cost(sheet, "column"), columns=sheet.diagonal(*slots))


def _stacked(loops: Sequence[_Loop]) -> list[_Loop]:
    """Those that differ only in their diagonals become one, with a row for each."""
    groups = sp.sift(loops, lambda loop: loop[:2]).items()
    return [
        _Loop(sums, costs, np.array([x.rows for x in same]), np.array([x.columns for x in same]))
        for (sums, costs), same in groups
    ]


def _cost(sheet: Sheet, place: str) -> tuple[str, ...]:
    return ("faint",) if sheet.is_faint else (place,) if sheet.is_thin else ()


def _is_minor(costs: Sequence[str]) -> bool:
    """A sum over an index that meets a thin diagonal is smaller by 1/p, and so is a faint arc. One of those leads."""
    return ("faint" in costs and len(costs) > 1) or {"row", "column"} <= set(costs)


def _over_entries(green: Green, first: _Loop, second: _Loop) -> Any:
    if _is_minor(first.costs + second.costs) or not (cumulant := green.cumulants(*first.sums, *second.sums)):
        return 0
    (weight, profile), (_, _, rows, columns, across) = cumulant, first.beside(second)
    if isinstance(across, Thin):
        rows, columns = rows[..., None, :] * across.left.T, columns[..., None, :] * across.right
    elif across:
        entries = profile.spread(profile.by_columns.T).T * across.array
        # The entries on a diagonal are too few for their skewness to count.
        own = np.diagonal(entries) * columns if len(entries) == len(entries.T) else 0
        return weight * (rows * (columns @ entries.T - own)).sum()
    return weight * (rows * profile.spread(profile.times(columns))).sum()
