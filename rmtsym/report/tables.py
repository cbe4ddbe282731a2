"""The layout of a derivation's table: which columns wrap, and how wide they are."""

import re
from collections.abc import Sequence
from typing import Any

import sympy as sp

from ..core.errors import InputError
from ..core.text import Prose
from ..verify.content import Table
from .figures import TEXT_WIDTH
from .templating import Markup, render
from .typeset import cell, visible_length

# Characters that fit across the page in a table's font, and those that the gap between two columns takes.
_PAGE, _GAP = 100, 1
# A formula or a many-digit number breaks only where it is wider than this.
_UNBROKEN = 30
# A table of more lines than this may run over pages.
_LONG = 32


def typeset_table(table: Table, rows: Sequence[Sequence[Any]], *labels: str) -> Markup:
    if odd := [row for row in rows if len(row) != len(table.header)]:
        raise InputError(f"the table {table.caption!r} has {len(table.header)} columns, but a row of {len(odd[0])}")
    columns = list(zip(table.header, *rows, strict=True))
    natural = [max(map(_width, column)) + _GAP for column in columns]
    widths = _widths(columns, natural)
    height = sum(
        max(-(-(_width(value) + _GAP) // width) for value, width in zip(row, widths, strict=True)) for row in rows
    )
    long, wraps = height > _LONG, widths != natural
    # The rows of a long table are set one by one, so all of its columns have a fixed width.
    total = sum(widths) if long else max(sum(widths), _PAGE)
    layout = "".join(
        f"P{{{width / total - 0.0005:.3f}}}" if long or width < wanted else "l"
        for width, wanted in zip(widths, natural, strict=True)
    )
    return render(
        "table.tex",
        table=table,
        rows=rows,
        labels=list(map(Markup, labels)),
        layout=Markup(layout),
        long=long,
        width=f"{TEXT_WIDTH * sum(widths) / _PAGE if long or wraps else 0:.2f}in",
        tall=height > len(rows) or any(isinstance(value, sp.Basic) for row in rows for value in row),
    )


def _widths(columns: Sequence[Sequence[Any]], natural: list[int]) -> list[float]:
    """In characters. Headers wrap first, then the widest cells. No word is broken."""
    words = [max(map(_longest_word, column)) + _GAP for column in columns]
    bodies = [max([word, *(_width(v) + _GAP for v in column[1:])]) for word, column in zip(words, columns, strict=True)]
    least, most = (bodies, natural) if sum(bodies) <= _PAGE else (words, bodies)
    for cap in range(max(most), 0, -1):
        widths: list[float] = [min(high, max(low, cap)) for low, high in zip(least, most, strict=True)]
        if sum(widths) <= _PAGE:
            break
    return widths


def _words(value: Any) -> list[int]:
    """The width of each piece between which a line can break."""
    if not isinstance(value, str):
        return [visible_length(cell(value))]
    if not isinstance(value, Prose):
        return [len(word) for word in value.split()]
    return [visible_length(word) for word in re.findall(r"(?:\$.*?\$|\S)+", value)]


def _width(value: Any) -> int:
    return sum(width + 1 for width in _words(value))


def _longest_word(value: Any) -> int:
    return min(max(_words(value), default=0), _UNBROKEN) + 1
