"""Text files and workbooks, as numbered rows of cells."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ...core.errors import InputError
from .cells import is_number, is_quantity
from .options import MAX_BYTES, MAX_CELLS, NeedsOption, Options, check_size, listing

Row = tuple[int, list[str]]
_DELIMITERS = ("\t", ";", ",", "|", " ")
_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_ENCODING = "Or give --encoding."


def text_rows(path: Path, options: Options) -> tuple[Iterator[Row], str]:
    """The rows of a delimited file, and its delimiter."""
    try:
        text = path.read_text(encoding=options.encoding)
    except (UnicodeError, LookupError) as error:
        raise NeedsOption(f"it is not text in this encoding ({error}). Save it as UTF-8.", _ENCODING) from None
    if "\0" in text:
        raise NeedsOption("it holds zero bytes, so it is not text in this encoding. Save it as UTF-8.", _ENCODING)
    delimiter = _NAMED.get(options.delimiter or "", options.delimiter) or _delimiter(text)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter must be one character, 'tab' or 'space', not {delimiter!r}")
    return _split(_lines(text), delimiter), delimiter


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _split(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"row {start} cannot be split into cells ({str(error).expandtabs(1)}). Check its quotation marks."
        ) from None


def _delimiter(text: str) -> str:
    """The delimiter that leaves the most of the first lines' text in cells meant as numbers."""
    lines = [line[:2000] for line in islice(filter(str.strip, _lines(text)), 60)]

    def merit(delimiter: str) -> int:
        rows = [[cell.strip() for cell in cells] for _, cells in _split(lines, delimiter, strict=False)]
        if 2 * sum(len(cells) > 1 for cells in rows) <= len(rows):
            return -1
        return sum(sum(map(str.isdigit, cell)) for cells in rows for cell in cells if is_quantity(cell))

    # A space that splits an identifier or a date finds a few more digits, and is still not the delimiter.
    merits = {delimiter: merit(delimiter) * (0.6 if delimiter == " " else 1) for delimiter in _DELIMITERS}
    best = max(merits, key=lambda delimiter: merits[delimiter])
    for delimiter in "\t;":
        if merits[delimiter] >= 0 and best == ",":
            return delimiter
    if best == "," and len(lines) > 1 and "," not in lines[0] and all(is_number(line.strip()) for line in lines[1:]):
        return ";"  # One name above cells like 1,5: a single column with decimal commas.
    return best if merits[best] >= 0 else ","


def workbook_rows(path: Path, options: Options) -> tuple[Iterator[Row], list[str]]:
    """The rows of the one sheet that is not empty, or of the sheet named, and a note if there was a choice."""
    import pandas as pd

    with zipfile.ZipFile(path) as archive:
        check_size(sum(item.file_size for item in archive.infolist()), MAX_BYTES // 4, "bytes of a workbook, unpacked")
    with pd.ExcelFile(io.BytesIO(path.read_bytes()), engine="openpyxl") as book:
        names = [str(name) for name in book.sheet_names]
        if options.part is not None and options.part not in names:
            raise InputError(f"there is no sheet {options.part!r}. The sheets are {listing(names)}.")
        sheets = {}
        for name in names if options.part is None else [options.part]:
            check_size((book.book[name].max_row or 0) * (book.book[name].max_column or 0), MAX_CELLS // 10, "cells")
            frame = book.parse(name, header=None, dtype=object, na_filter=False)
            rows = [[str(cell) for cell in cells] for cells in frame.to_numpy()]
            if sum(any(map(is_number, cells)) for cells in rows[:100]) > 1 or options.part or len(names) == 1:
                sheets[name] = rows
    if len(sheets) != 1:
        raise NeedsOption(f"{len(sheets)} of the sheets {listing(names)} hold a table.", "Choose one with --part.")
    ((name, rows),) = sheets.items()
    return enumerate(rows, 1), [f"Read the sheet {listing([name])}."] * (len(names) > 1)
