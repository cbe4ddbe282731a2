"""From rows of cells to columns: find the title, the header and the numbers, and name any cell that does not fit."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ...core.errors import InputError
from .cells import decimal_mark, is_missing, is_number, is_quantity, number
from .grids import Row
from .options import MAX_CELLS, NeedsOption, Options, Sheet, check_size, describe, find_column, shown

_SIMPLE = {".": re.compile(r"[-+0-9.eE]*"), ",": re.compile(r"[-+0-9,eE]*")}
_SUMMARY = re.compile(r"(grand |sub-?)?totals?:?|sum:?|mean:?|average:?", re.I)


def read_sheet(rows: Iterator[Row], options: Options, delimiter: str = "") -> Sheet:
    """The layout is decided on the first rows. Every later row must fit it."""
    rows, head, cells = _filled(rows, spaced=delimiter == " "), [], 0
    for row in rows:
        head.append(row)
        cells += len(row[1])
        if len(head) >= 40 and (cells > 20_000 or len(head) >= 400):
            break
    usual = [cells for _, cells in head if any(map(is_quantity, cells))]
    if not usual:
        raise InputError("it holds no numbers" if head else "it is empty")
    width = max(Counter(map(len, usual)).items(), key=lambda item: item[::-1])[0]
    numeric = [j for j in range(width) if _holds_numbers([cells[j] for cells in usual if len(cells) > j])]
    if not numeric:
        raise NeedsOption("no column holds numbers.", "If the cells were split wrongly, give --delimiter.")
    start, headed = _first_row(head, numeric, width, options)
    body, notes = head[start + headed :], []
    if not body:
        raise InputError("it has a header and no rows")
    names = _names(head[start], body, width, delimiter) if headed else [""] * width
    if start:
        notes.append(f"Skipped the title above row {head[start][0]}.")
    notes.append(f"Row {head[start][0]} is the header." if headed else "There is no header.")
    aside = {find_column(names, name) for name in options.aside}
    kept = {find_column(names, name) for name in options.keep}
    # A named column with nothing in it is a column of missing numbers.
    empty = {j for j in range(len(names)) if all(is_missing(_cell(cells, j)) for _, cells in body)}
    blank = {j for j in empty if not names[j] and not any(_cell(cells, j) for _, cells in body)}
    notes += [f"Skipped column {j + 1}, which is empty." for j in sorted(blank - aside - kept)]
    numeric = sorted({*numeric, *kept, *(empty - blank)} - aside)
    if options.decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {options.decimal!r}")
    sample = ((row, _cell(cells, j)) for row, cells in body for j in numeric)
    mark = options.decimal or decimal_mark(sample, point_is_usual=delimiter != ";")
    # Whole numbers may turn out to be identifiers, which are passed on as they were written.
    whole = [j for j in numeric[:3] + numeric[-3:] if all(_cell(cells, j).isdecimal() for _, cells in body)]
    texts: dict[int, list[str]] = {j: [] for j in sorted({*range(len(names))} - {*numeric} | {*whole})}
    sheet = Sheet(names, np.empty(0), numeric, np.empty(0), texts, headed, notes)
    _fill(sheet, chain(body, rows), mark)
    return sheet


def _filled(rows: Iterator[Row], spaced: bool) -> Iterator[Row]:
    """The rows that are neither blank nor comments, without their empty last cells."""
    for row, raw in rows:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _is_comment(cells, spaced):
            yield row, cells


def _is_comment(cells: list[str], spaced: bool) -> bool:
    """A line after "# ". Names split by commas after it, as NumPy writes them, are a header."""
    return cells[0][:2] in ("#", "# ") and (len(cells) == 1 or (cells[0] == "#" and spaced))


def _cell(cells: list[str], j: int) -> str:
    return cells[j] if j < len(cells) else ""


def _holds_numbers(column: list[str]) -> bool:
    """Numbers outnumber words, or some are fractions, which no identifier or label would be."""
    present = [cell for cell in column if not is_missing(cell)]
    numbers = [cell for cell in present if is_quantity(cell)]
    fractions = sum(not cell.isdecimal() for cell in numbers)
    return bool(numbers) and (2 * len(numbers) >= len(present) or 5 * fractions > len(present))


def _first_row(head: list[Row], numeric: list[int], width: int, options: Options) -> tuple[int, bool]:
    """Where the table starts, and whether that row is its header. A title is a row that does not span the table."""
    start = 0
    for place, (row, cells) in enumerate(head):
        numbers = sum(is_quantity(_cell(cells, j)) for j in numeric)
        words = sum(not is_missing(cell) and not is_quantity(cell) for cell in cells)
        below = head[place + 1] if place + 1 < len(head) else (row + 1, cells)
        header_below = sum(not is_missing(cell) and not is_quantity(cell) for cell in below[1]) >= max(width - 1, 1)
        header_below &= not any(is_quantity(_cell(below[1], j)) for j in numeric)
        spans = len(cells) >= max(width - 1, min(width, 2)) and 2 * sum(map(bool, cells)) >= width
        narrower = header_below and len(cells) < len(below[1])
        is_title = words and (not (spans or 2 * numbers > len(numeric)) or narrower)
        if not (is_title or (not numbers and header_below and below[0] > row + 1)):
            start = place
            break
    row, cells = head[start]
    if options.header is not None:
        return start, options.header
    if not any(is_quantity(_cell(cells, j)) for j in numeric):
        return start, not all(is_missing(_cell(cells, j)) for j in numeric)
    return start, _is_header_of_numbers(head[start], [cells for _, cells in head[start + 1 :]], numeric, options)


def _is_header_of_numbers(first: Row, below: list[list[str]], numeric: list[int], options: Options) -> bool:
    """Names can be numbers: 0, 1, 2 from a data frame, years, wavelengths."""
    row, cells = first
    named = [j for j, cell in enumerate(cells) if cell in options.aside and not is_number(cell)]
    if any(all(_cell(other, j) != cells[j] for other in below) for j in named):
        return True
    if len(below) < 5:
        return False

    def steps(line: list[str]) -> np.ndarray:
        values = [number(_cell(line, j), ".") or number(_cell(line, j), ",") or 0 for j in places]
        return np.diff(np.array(values) / 2) * 2 if max(map(abs, values)) < 1e300 else np.zeros(1)

    places = [j for j in numeric if is_number(_cell(cells, j))]
    if len(places) < 2:
        return cells in (["0"], ["", "0"]) and not any(
            number(other[-1], ".") == 0 or other[-1].isdecimal() for other in below
        )
    counting = (steps(cells) == 1).all() and all(cells[j].isdecimal() for j in places)
    if counting and 4 * sum((steps(other) == 1).all() for other in below) < len(below):
        if 2 * sum(_cell(other, places[-1]).isdecimal() for other in below) < len(below):
            return True
        suspect = len(places) > 3
    else:
        rising = [bool((steps(line) > 0).all()) for line in (cells, *below)]
        suspect = len(places) > 7 and rising[0] and not any(rising[1:])
    if suspect:
        raise NeedsOption(
            f"row {row} rises steadily, so it could be a header or data.", "Give --header or --no-header."
        )
    return False


def _names(header: Row, body: list[Row], width: int, delimiter: str) -> list[str]:
    row, cells = header
    names = [" ".join(cells[0].removeprefix("# ").split()), *(" ".join(cell.split()) for cell in cells[1:])]
    if len(names) != width - 1:
        return names + [""] * (width - len(names))
    # R leaves its row names without a name.
    first = [cells[0] for _, cells in body]
    if delimiter and len(set(first)) == len(first) and all(cell.isdecimal() or not is_number(cell) for cell in first):
        return ["", *names]
    raise InputError(f"the header in row {row} has {len(names)} names, but the rows have {width} cells")


def _fill(sheet: Sheet, rows: Iterator[Row], mark: str | None) -> None:
    width, places, values, footer = len(sheet.names), [], [], None
    for row, cells in rows:
        if width > 2 and len(cells) == 1 and " " in cells[0] and not any(map(is_number, re.split("[,;\t]", cells[0]))):
            footer = footer or (row, cells)
            continue
        if footer:
            raise InputError(f"row {footer[0]} holds only {shown(footer[1][0])}, in the middle of the table")
        if len(cells) > width:
            raise InputError(f"row {row} has {len(cells)} cells, but the table has {width} columns")
        cells += [""] * (width - len(cells))
        places.append(row)
        check_size(len(places) * width, MAX_CELLS, "cells")
        values.append(_numbers(sheet, row, cells, mark, first=len(places) == 1))
        for j, column in sheet.texts.items():
            column.append(cells[j])
    if not places:
        raise InputError("it has a header and no rows")
    if footer:
        sheet.notes.append(f"Skipped the note from row {footer[0]} on.")
    for column in sheet.texts.values():
        if _SUMMARY.fullmatch(column[-1]) and column.count(column[-1]) == 1:
            raise InputError(f"row {places[-1]} is marked {shown(column[-1])}, so it is no sample. Delete it.")
    sheet.rows, sheet.values = np.array(places), np.array(values)


def _numbers(sheet: Sheet, row: int, cells: list[str], mark: str | None, first: bool) -> np.ndarray:
    wanted = [cells[j] for j in sheet.numeric]
    if _SIMPLE[mark or "."].fullmatch("".join(wanted)):
        try:
            values = np.array([cell.replace(",", ".") for cell in wanted] if mark == "," else wanted, dtype=float)
        except ValueError:
            values = np.array([np.nan])
        if np.isfinite(values).all():
            return values
    parsed = [number(cell, mark or ".", grouped=mark is not None or "," not in cell) for cell in wanted]
    if None not in parsed:
        return np.array(parsed, dtype=float)
    j = sheet.numeric[parsed.index(None)]
    where, cell = f"row {row}, {describe(sheet.names, j)}", cells[j]
    if is_missing(cell):
        found = f"holds {shown(cell)}" if cell else "is empty"
        raise NeedsOption(
            f"{where} {found}. Fill in the missing number, or delete the row.", f"Or give --drop {j + 1}."
        )
    if is_number(cell):
        raise NeedsOption(f"{where} holds {shown(cell)}, but the decimal mark is {mark or '.'!r}.", "See --decimal.")
    hint = "If that row is the header, give --header." if first and not sheet.headed else ""
    hint = hint or f"Correct it, or leave the column out with --drop {j + 1}."
    raise NeedsOption(f"{where} holds {shown(cell)}, which is not a number.", hint)
