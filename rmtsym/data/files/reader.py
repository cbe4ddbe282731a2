"""The one reader of tables. Every cell is used, or is set aside with a note, or stops the read."""

import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.results import Part, Result
from .arrays import IDX, array_sheet
from .grids import text_sheet, workbook_sheet
from .layout import lay_out
from .options import MAX_BYTES, NeedsOption, Options, Sheet, check_size, shown
from .roles import MISSING, number_role, text_role

_UNREAD = (".xls", ".ods", ".pkl", ".pickle", ".json", ".parquet", ".h5", ".hdf5", ".zip", ".gz", ".rds")
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|mean|average):?", re.I)


@dataclass(frozen=True, eq=False, repr=False)
class DataTable(Result):
    """`values` has one sample in each row and one of `columns` in each column.

    `rows` are the samples' places in the file, counting from 1. `identifiers` holds the columns that were set aside,
    as text, and `notes` says what the reader decided.
    """

    values: np.ndarray
    columns: list[str]
    rows: np.ndarray
    identifiers: dict[str, list[str]]
    labels: np.ndarray | None
    notes: list[str]

    def parts(self) -> Iterable[Part]:
        return [" ".join([f"{len(self.values)} rows of {len(self.columns)} features.", *self.notes])]


def read_table(
    path: str | os.PathLike[str],
    label: str | int | None = None,
    *,
    identifier: str | int | None = None,
    drop: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    part: str | None = None,
    transpose: bool | None = None,
) -> DataTable:
    """Read one sample from each row, or with `transpose` from each column. Columns are given by name or number.

    `identifier` and `drop` are no features, and `keep` are features whatever they look like. `part` is a workbook's
    sheet, or an array of a .npz or .mat file. What is left as None is found from the file, or asked for.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    classes, key = (None if name is None else str(name) for name in (label, identifier))
    dropped, kept = (tuple(map(str, [names] if isinstance(names, str | int) else names)) for names in (drop, keep))
    return _read(path, Options(classes, key, dropped, kept, header, delimiter, decimal, encoding, part, transpose))


def read_numbers(path: str | Path, matrix: bool = False, tell: Callable[[list[str]], object] = list) -> np.ndarray:
    """A vector if the file has one row or one column, or else a matrix. `tell` is given the notes."""
    table = _read(path, Options(transpose=False, wanted="matrix" if matrix else "list"))
    tell(table.notes)
    return table.values.ravel() if 1 in table.values.shape else table.values


def _read(path: str | os.PathLike[str], options: Options) -> DataTable:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, and other things that are not data
            return _table(_sheet(Path(path), options), options)
    except (InputError, OSError) as error:
        edited = isinstance(error, NeedsOption) and options.wanted != "table" and f"{error.cause} {error.edit}".strip()
        raise InputError(f"{path}: {edited or getattr(error, 'strerror', None) or error}") from None


def _sheet(path: Path, options: Options) -> Sheet:
    suffix = "idx" if IDX.search(path.name) else path.suffix.lower()
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    if not path.is_file():
        raise InputError("it is not an ordinary file")
    if suffix in _UNREAD:
        raise InputError(f"{suffix} files are not read. Save the table as CSV, TSV, xlsx, .npy, .npz or .mat.")
    try:
        if suffix in (".npy", ".npz", ".mat", "idx"):
            return array_sheet(path, suffix, options)
        sheet = (workbook_sheet if suffix in (".xlsx", ".xlsm") else text_sheet)(path, options)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # The libraries raise every kind on a damaged file.
        raise InputError(f"it is damaged, or is not a {suffix} file: {shown(str(error))}") from None
    lay_out(sheet, options)
    return sheet


def _table(sheet: Sheet, options: Options) -> DataTable:
    aside = {sheet.find(name) for name in options.aside if name not in sheet.beside}
    kept = {sheet.find(name) for name in options.keep} - aside
    numeric = np.isfinite(sheet.values).all(axis=0)
    whole = numeric & (sheet.values == np.rint(sheet.values)).all(axis=0)
    # Where no option could overrule it, a column is not set aside for its values, unless it numbers a list.
    counted = options.wanted == "list" and len(numeric) == 2 < len(sheet.rows) and {*np.diff(sheet.values[:, 0])} == {1}
    roles: dict[int, str] = {0: "an identifier"} if counted else {}
    for j in sorted({*np.flatnonzero(~numeric | whole).tolist(), *sheet.names} - aside - {*roles}):
        if not numeric[j]:
            roles[j] = text_role(sheet, j, j in kept)
        elif j not in kept and len(numeric) > 1 and (role := number_role(sheet, j, whole, options.wanted == "table")):
            roles[j] = role
    features = [j for j in range(len(numeric)) if j not in roles and j not in aside]
    if not features:
        raise InputError(f"no {sheet.axes[1]} is left to use as a feature")
    texts = {j: sheet.text(..., j) for j in sorted({*aside, *roles}) if roles.get(j) != "empty"}
    for column, i in product(texts.values(), range(len(sheet.rows))[-3:]):
        if _SUMMARY.fullmatch(column[i]) and column.count(column[i]) == 1:
            raise InputError(f"{sheet.row(i)} is marked {shown(column[i])}, so it is no sample. Delete it.")
    sheet.notes += [f"Set aside {sheet.column(j)}: it is {role}." for j, role in sorted(roles.items())]
    titles = [sheet.names.get(j) or f"{sheet.axes[1]} {number}" for j, number in enumerate(sheet.columns.tolist())]
    first = {title: j for j, title in reversed(list(enumerate(titles)))}
    titles = [title if first[title] == j else f"{title} ({sheet.columns[j]})" for j, title in enumerate(titles)]
    return DataTable(
        values=np.ascontiguousarray(np.take(sheet.values, features, axis=1) if texts or roles else sheet.values),
        columns=[titles[j] for j in features],
        rows=sheet.rows,
        identifiers={titles[j]: column for j, column in texts.items()} | sheet.beside,
        labels=None if options.label is None else _labels(sheet, options.label),
        notes=sheet.notes,
    )


def _labels(sheet: Sheet, name: str) -> np.ndarray:
    cells = sheet.beside.get(name) or sheet.text(..., sheet.find(name))
    labels = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in cells]
    plain = [unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in labels]
    counts, plain_counts = Counter(labels), Counter(plain)
    for i, label in enumerate(labels):
        if MISSING.fullmatch(label) and label.lower() not in ("none", "-"):  # These two do name classes.
            raise InputError(f"{sheet.row(i)} has no label in {name!r}. Fill it in, or delete it.")
        if counts[label] == 1 < plain_counts[plain[i]] - 1:
            raise InputError(f"only {sheet.row(i)} spells its label {shown(label)}. Spell it as the others do.")
    return np.array(labels, dtype=object)
