"""Where in a sheet the table lies, which way round it is, and whether its first row is a header."""

import re

import numpy as np

from ...core.errors import InputError
from .options import NeedsOption, Options, Sheet, listing, shown, skipped
from .roles import IDENTIFIER, LABEL, MISSING, bad_cell

_REMEDIES = "Give --header or --no-header.", "If it is names, delete it. If not, correct it and put names above it."


def lay_out(sheet: Sheet, options: Options) -> None:
    """Leave the samples in the rows of `sheet`, and the header in its `names`."""
    if sheet.cells[0, 0] == "#1.2" and options.transpose is None:
        raise InputError("it is a GCT table, with a sample in each column. Give --transpose, or else --no-transpose.")
    if not np.isfinite(sheet.values).any():
        sheet.crop(-1)
        raise NeedsOption(f"it holds no real numbers: {bad_cell(sheet, 0).cause}", "Or check --delimiter.")
    _trim(sheet)
    labelled = options.label in sheet.cells[:, 0][np.isnan(sheet.values[:, 0])] and options.label not in sheet.cells[0]
    one_row = options.wanted == "list" and len(sheet.rows) == 1
    if one_row or (labelled if options.transpose is None else options.transpose):
        sheet.transpose()
    numeric, words = sheet.numeric, sheet.cells[:, np.flatnonzero(sheet.numeric)[-1]]
    count = next((i for i in range(len(sheet.rows)) if not _holds_names(sheet, i, numeric)), len(sheet.rows))
    if count > 1 and (sheet.axes[0] == "row" or options.wanted == "list"):
        cause = f"{count} {sheet.axes[0]}s from {sheet.row(0)} on hold names or units: {listing(words[:count])}."
        raise NeedsOption(f"{cause} Keep one header.", "If each column is a sample, give --transpose.")
    if options.header is not None:
        count = max(count, 1) * options.header
    elif not count:
        count = _is_header_of_numbers(sheet, numeric, options)
    elif numeric.sum() == 1 and re.search(r"(?<![\w.])\d|\d\.\d", words[0]):
        raise NeedsOption(f"{sheet.row(0)} holds {shown(words[0])}, which could be a name or a value.", *_REMEDIES)
    if count == len(sheet.rows):
        raise InputError("it has a header and no rows")
    if count:
        sheet.names = {j: re.sub("^#(?=.)", "", " ".join(name.split())) for j, name in enumerate(sheet.text(0, ...))}
    sheet.notes.append(f"{sheet.row(0).capitalize()} is the header." if count else "There is no header.")
    sheet.notes += [f"Set aside {sheet.row(i)}: it is text." for i in range(1, count)]
    sheet.crop(count)


def _holds_names(sheet: Sheet, i: int, numeric: np.ndarray) -> bool:
    """Whether row `i` has words over the columns of numbers. Numbers are words too in a row that starts with #."""
    marked = sheet.cells[i, 0][:1] == "#" != sheet.cells[-1, 0][:1] and not MISSING.fullmatch(sheet.cells[i, 0])
    words = sum(not MISSING.fullmatch(cell) for cell in sheet.cells[i, numeric])
    return bool(2 * words > numeric.sum() and ((marked and not i) or np.isnan(sheet.values[i, numeric]).all()))


def _trim(sheet: Sheet) -> None:
    """Take off the title above the table, the note below it, and the empty columns on its right."""
    numeric, known, filled = sheet.numeric, np.isfinite(sheet.values), sheet.cells != ""
    first = int(np.argmax(2 * known[:, numeric].sum(axis=1) > numeric.sum()))
    end, width = np.flatnonzero(known.any(axis=1))[-1] + 1, filled[first].sum()
    gap = np.append(np.diff(sheet.rows) > 1, False) | ~filled.any(axis=1)  # At a row, or just after it.

    def is_prose(i: int, apart: bool) -> bool:
        """Unlike a sample that lacks its numbers, it stands apart, or is wordier than the cells of its column."""
        text, j = " ".join(sheet.text(i, ...)).strip(), filled[i].argmax()
        if all(map(MISSING.fullmatch, sheet.cells[i, ~known[i]])) or re.search(r"\d[.,]\d", text):
            return not text and width > 1  # Bare delimiters pad a spreadsheet's export.
        words = 0 if numeric[j] else max(len(cell.split()) for cell in sheet.cells[first:end, j])
        return apart or (filled[i].sum() == 1 < width and (":" in text or len(text.split()) > words))

    names = [i for i in range(first) if _holds_names(sheet, i, numeric)]
    starts = [i for i in names if not gap[i : names[-1]].any() and filled[i].sum() <= width] or names[-1:]
    top = starts[0] if starts else next((i for i in range(first) if not is_prose(i, gap[i:first].any())), first)
    end = next((i for i in range(end, len(gap)) if is_prose(i, gap[i - 1])), len(gap))
    sheet.notes += skipped("the title", sheet.rows[:top]) + skipped("the note or empty cells", sheet.rows[end:])
    width = np.flatnonzero(filled[top:end].any(axis=0))[-1] + 1
    sheet.crop(top, end, width)
    last, keys = filled[top:end, width - 1], sheet.cells[1:, 0]
    if not last[0] and 2 * last.sum() < len(keys):
        raise InputError(f"{sheet.row(last.argmax())} has {width} cells, but the table has {width - 1} columns")
    if names and not last[0] and filled[top, : width - 1].all():  # R leaves its row names without a name.
        if len(set(keys)) < len(keys) or (sheet.values[1:, 0] % 1 > 0).any() or IDENTIFIER.fullmatch(sheet.cells[0, 0]):
            raise InputError(f"the header in {sheet.row(0)} has {width - 1} names, but the rows have {width} cells")
        sheet.cells[0] = np.roll(sheet.cells[0], 1)


def _is_header_of_numbers(sheet: Sheet, numeric: np.ndarray, options: Options) -> bool:
    """Names can be numbers: 0, 1, 2 from a data frame, years, wavelengths. Ask about a row unlike the rest."""
    top = sheet.values[:200, numeric & np.isfinite(sheet.values[0])] / 4  # so that differences cannot overflow
    first, below = 4 * top[0], 4 * top[1:]
    whole = len(set(first)) == len(first) and not (first % 1).any()
    counts, unlike = np.array_equal(first, np.arange(len(first))), whole and (below % 1 > 0).mean() > 0.8
    if not below.size or np.array_equal(sheet.values, sheet.values.T) or len(numeric) < 2:
        return False
    if (counts and unlike and len(below) > 4) or (not sheet.cells[0, 0] and (counts or unlike)):
        return True
    for j in np.flatnonzero(np.isnan(sheet.values[0])):
        name, others = sheet.cells[0, j], sheet.text(slice(1, 200), j)
        if name and name not in others:
            if name in options.aside or IDENTIFIER.fullmatch(name) or LABEL.fullmatch(name):
                return True
            numbered = all(re.search(r"\d", cell) for cell in others) and not re.search(r"\d", name)
            unlike |= not numeric[j] and (numbered or 4 * len(set(others)) < len(others))
    steps = np.diff(top)
    steady = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    even = steady & np.isclose(steps, steps[:, :1], rtol=1e-3, atol=0).all(axis=1)
    apart = len(first) > 1 and first.min() > 99 and np.mean((first.min() <= below) & (below <= first.max())) < 0.05
    unlike |= steady[0] and ((whole and apart) or (len(first) > 2 and np.mean(first > below.max()) >= 0.5))
    unlike |= (len(first) > 2 and even[0] > 2 * even.mean()) or (len(first) > 7 and steady[0] > 2 * steady.mean())
    if unlike and (len(below) > 4 or not numeric.all()):
        raise NeedsOption(f"{sheet.row(0)} is unlike the others, so it could be a header or a sample.", *_REMEDIES)
    return False
