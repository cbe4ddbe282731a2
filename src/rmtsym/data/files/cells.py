"""What the text of one cell means."""

import math
import re
from collections.abc import Iterable

from .options import NeedsOption, shown

_PLAIN = r"[+-]?(?:\d+{0}?\d*|{0}\d+)(?:[eE][+-]?\d+)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{1} '’]\d{{3}})+(?:{0}\d*)?"
_MARKS = {".": (r"\.", ","), ",": (",", ".")}
_PLAIN_IN = {mark: re.compile(_PLAIN.format(*pair), re.ASCII) for mark, pair in _MARKS.items()}
_GROUPED_IN = {mark: re.compile(_GROUPED.format(*pair), re.ASCII) for mark, pair in _MARKS.items()}
_TYPESET = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " "})
_MISSING = re.compile(r"|[-+]?(nan|inf(inity)?)|n/?a|n\.a\.|<na>|null|none|missing|[-–—?.]+|#[a-z/0]+[!?]?", re.I)
_DECORATED = re.compile(
    r"(?!\d+\.\d\d?\.\d)[<>~(']?[-+]?[$€£¥]? ?[-+]?\d[\d.,]*(e[-+]?\d+)?( ?[%$€£¥]| [^\W\d]+| ?°.?|-)?\)?", re.I
)  # The first group keeps dates out.
_LONGEST = 400  # Characters of a number. It also bounds the work of the patterns.


def number(cell: str, mark: str, grouped: bool = True) -> float | None:
    """The finite value of `cell` with this decimal mark, or None. With `grouped`, thousands may be set apart."""
    text = cell.translate(_TYPESET)
    if len(text) > _LONGEST:
        return None
    if not _PLAIN_IN[mark].fullmatch(text):
        if not (grouped and _GROUPED_IN[mark].fullmatch(text)):
            return None
        text = re.sub(f"[{_MARKS[mark][1]} '’]", "", text)
    value = float(text.replace(mark, "."))
    return value if math.isfinite(value) else None


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_quantity(cell: str) -> bool:
    """Whether `cell` is meant as a number: it is one, or one with a unit or another ornament."""
    return is_number(cell) or (len(cell) <= _LONGEST and bool(_DECORATED.fullmatch(cell)))


def decimal_mark(cells: Iterable[tuple[int, str]], point_is_usual: bool) -> str | None:
    """The mark shown by the first cell that has only one reading, or None if no cell has a mark of its own."""
    doubtful = None
    for row, cell in cells:
        point, comma = number(cell, "."), number(cell, ",")
        if (point is None) != (comma is None):
            return "." if comma is None else ","
        if point != comma and not (point_is_usual and "." in cell):
            doubtful = doubtful or f"{shown(cell)} in row {row} could be {point:g} or {comma:g}"
    if doubtful:
        raise NeedsOption(f"{doubtful}.", "Say which mark is decimal, with --decimal . or --decimal ,")
    return None
