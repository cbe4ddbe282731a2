"""Text files and workbooks, as sheets of cells. pandas splits the lines, and says which cells are numbers."""

import io
import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.errors import InputError
from .options import MAX_BYTES, MAX_CELLS, NUMBER, NeedsOption, Options, Sheet, check_size, listing, shown, skipped

_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_WITH_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?")
_AS_WRITTEN = re.compile(r"(0\d+|\d{4,})$|.*[^-+\d.,eE]", re.DOTALL)
_TYPESET = str.maketrans("\u2212\u2013\u00a0\u202f\u2009", "--   ")
_BLOCK = 10**6  # Cells that pandas holds at one time.


def text_sheet(path: Path, options: Options) -> Sheet:
    try:
        text = path.read_text(encoding=options.encoding)
        if "\0" in text:
            raise UnicodeError("it holds zero bytes")
    except (UnicodeError, LookupError) as error:
        raise NeedsOption(f"it is not text as expected ({error}). Save it as UTF-8.", "Or give --encoding.") from None
    if options.wanted == "list" and (listed := re.fullmatch(r"\s*\[([^\[\]]*)\]\s*|\s*\[1\] (?s:(.*))", text)):
        text = re.sub(r"\n( *\[\d+\] )?", " ", listed[2] or listed[1] or "").replace(",", ", ")  # Python's or R's.
    everything, text = text.split("\n"), ""
    comments = [row for row, line in enumerate(everything, 1) if line.strip()[:2] in ("#", "# ")]
    if not (rows := sorted({row for row, line in enumerate(everything, 1) if line.strip()}.difference(comments))):
        raise InputError("it is empty")
    lines = [everything[row - 1] for row in rows]
    delimiter = _NAMED.get(options.delimiter or "", options.delimiter) or _delimiter(lines[:100], options)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter must be one character, 'tab' or 'space', not {delimiter!r}")
    separator, names = delimiter.strip(" ") or None, everything[rows[0] - 2].strip()[2:]
    fits = len(names.split(separator)) == len(lines[0].split(separator)) > 1 and re.search(r"\b\d", lines[0])
    if rows[0] - 1 in comments and fits and options.header is not False:  # NumPy writes a header as a comment.
        comments.remove(rows[0] - 1)
        rows, lines = [rows[0] - 1, *rows], ["#" + names, *lines]
    width = max(len(line.split(separator)) for line in lines)
    check_size(width * len(lines), MAX_CELLS, "cells")
    return _split("\n".join(lines).encode(), np.array(rows), delimiter, width, options, skipped("comments", comments))


def _delimiter(lines: list[str], options: Options) -> str:
    """The first of tab, semicolon, comma, bar and space that most lines with digits hold, outside quotation marks."""
    lines = [re.sub(r'"[^"]*"', "x0", line[:10_000]).strip() for line in lines]
    lines = [line.expandtabs() if re.search(r"\.\d+ +-?\d+\.\d|, *\t", line) else line for line in lines]  # Padding.
    usual = [line for line in lines if re.search(r"\d", line)]
    found = [mark for mark in "\t;,| " if 2 * sum(mark in line for line in usual) > len(usual)]
    words = [word for line in lines for word in re.split(r"[\s|]", line) if "," in word]
    # If each comma could be a decimal mark, it is one where another delimiter, a single name or the caller says so.
    if found[:1] == [","] and options.decimal != "." and all(map(_WITH_COMMA.fullmatch, words)):
        if found[1:] or options.decimal or len(words) < len(lines) or (options.wanted == "list" and len(lines) > 2):
            found = found[1:]
        elif options.wanted == "table":
            raise NeedsOption(f"{shown(lines[0])} could be one number or two.", "Give --decimal , or --delimiter ,")
    return found[0] if found else "\x1f"  # No line holds that one, so there is one column.


def _split(data: bytes, rows: np.ndarray, delimiter: str, width: int, options: Options, notes: list[str]) -> Sheet:
    """The first rows are kept as text, and show the decimal mark. In the rest, so is any column but plain numbers."""
    read = partial(
        pd.read_csv, sep=r"\s+" if delimiter == " " else delimiter, engine="c", header=None, index_col=False,
        names=range(width + 1), na_filter=False, skipinitialspace=True, skip_blank_lines=False, low_memory=False,
    )  # fmt: skip
    blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # Cells, values and rows.
    mark, done, size = options.decimal, 0, max(200, _BLOCK // width)

    def add(frame: pd.DataFrame) -> None:
        nonlocal mark, done
        typed = np.array([kind.kind in "iuf" for kind in frame.dtypes])
        cells, values = np.full(frame.shape, NUMBER, object), np.empty(frame.shape)
        texts = frame.loc[:, ~typed].to_numpy(object)
        ends = done + np.cumsum([1 + "".join(map(str, row)).count("\n") for row in texts.tolist()])
        places, done = rows[[done, *ends[:-1]]], ends[-1]
        cells[:, ~typed] = texts = np.frompyfunc(lambda cell: str(cell).strip(), 1, 1)(texts)
        mark = mark or _decimal_mark(texts, places, point_is_usual=delimiter != ";")
        values[:, typed], values[:, ~typed] = frame.loc[:, typed].to_numpy(float), _numbers(texts, mark or ".")
        blocks.append((cells, values, places))

    try:
        add(read(io.BytesIO(data), dtype=object, nrows=max(5, 5000 // width)))
        if done < len(rows):
            # What may be an identifier is passed on as it was written.
            text = {j: object for j, cell in enumerate(blocks[0][0][-1]) if _AS_WRITTEN.match(cell) or not j}
            typing = {"dtype": text, "decimal": mark or "\x1e", "float_precision": "round_trip"}
            for frame in read(io.BytesIO(data), skiprows=len(blocks[0][0]), chunksize=size, **typing):
                add(frame)
        if done != len(rows):
            raise pd.errors.ParserError
    except pd.errors.ParserError:
        odd = next((row for row, line in zip(rows, data.split(b"\n"), strict=True) if line.count(b'"') % 2), 1)
        raise InputError(f"the rows from {odd} on cannot be split into cells. Check their quotation marks.") from None
    cells, values, rows = map(np.concatenate, zip(*blocks, strict=True))
    notes += ["Read commas as decimal marks."] * (mark == ",")
    return Sheet(cells, values, rows, np.arange(1, width + 2), notes)


def workbook_sheet(path: Path, options: Options) -> Sheet:
    """The one sheet that holds a table, or the one named."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        check_size(sum(item.file_size for item in archive.infolist()), MAX_BYTES // 4, "bytes of a workbook, unpacked")
    book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    names, pages = [page.title for page in book.worksheets], {}
    if options.part not in (None, *names):
        raise InputError(f"there is no sheet {options.part!r}. The sheets are {listing(names)}.")
    for name in names if options.part is None else [options.part]:
        book[name].reset_dimensions()  # The stated size counts cells that are only formatted.
        filled, width = {}, 0
        for place, row in enumerate(book[name].values, 1):
            if used := [j for j, cell in enumerate(row, 1) if cell is not None and str(cell).strip()]:
                filled[place], width = row[: used[-1]], max(width, used[-1])
                check_size(len(filled) * width, MAX_CELLS // 10, "cells")
        raw = np.array([[*row, *[None] * (width - len(row))] for row in filled.values()], object)
        rows_of_numbers = sum(any(re.fullmatch(r"[-+\d.,e]+", str(cell)) for cell in row) for row in raw[:100])
        if raw.size and (options.part or len(names) == 1 or rows_of_numbers > 1):
            pages[name] = raw, np.array(list(filled))
    if len(pages) != 1:
        raise NeedsOption(f"{len(pages)} of the sheets {listing(names)} hold a table.", "Choose one with --part.")
    name, (raw, rows) = pages.popitem()
    cells = np.frompyfunc(lambda x: "" if x is None else NUMBER if isinstance(x, float) else str(x).strip(), 1, 1)(raw)
    values = _numbers(cells, options.decimal or _decimal_mark(cells, rows, point_is_usual=True) or ".")
    values[cells == NUMBER] = raw[cells == NUMBER]
    notes = [f"Read only the sheet {shown(name)} of {listing(names)}."] * (len(names) > 1)
    return Sheet(cells, values, rows, np.arange(raw.shape[1]) + 1, notes)


def _numbers(cells: np.ndarray, mark: str = ".") -> np.ndarray:
    """The finite value of each cell with this decimal mark, and NaN for any other cell."""
    texts = cells.flatten()
    if mark == ",":
        texts[:] = [text.replace(".", "\0").replace(",", ".").replace("\0", ",") for text in texts]
    known = np.isfinite(pd.to_numeric(texts, errors="coerce").astype(float))
    plain = (text.translate(_TYPESET) for text in texts[~known])
    texts[~known] = [re.sub("[, '’]", "", text) if _GROUPED.fullmatch(text) else text for text in plain]
    known[~known] = np.isfinite(pd.to_numeric(texts[~known], errors="coerce").astype(float))
    values = np.full(texts.shape, np.nan)
    values[known] = [float(text.replace(" ", "")) for text in texts[known]]  # pandas can miss the last digit.
    return values.reshape(cells.shape)


def _decimal_mark(cells: np.ndarray, rows: np.ndarray, point_is_usual: bool) -> str | None:
    """The mark shown by the cells that have only one reading, or None if no cell has a mark."""
    if point_is_usual and "," not in (joined := "".join(cells.flat)):
        return "." if "." in joined else None
    point, comma = _numbers(cells, "."), _numbers(cells, ",")
    only_point, only_comma = (np.isnan(comma) > np.isnan(point)).sum(), (np.isnan(point) > np.isnan(comma)).sum()
    if only_point or only_comma:
        return "." if only_point >= only_comma else ","
    for i, j in np.argwhere(abs(point - comma) > 0):
        if "," in cells[i, j] or not point_is_usual:
            cause = f"{shown(cells[i, j])} in row {rows[i]} could be {point[i, j]:g} or {comma[i, j]:g}."
            raise NeedsOption(cause, "Give --decimal . or --decimal ,", "Write decimal points, and no other marks.")
    return None
