"""The one reader of tables: CSV and its kin, xlsx, .npy, .npz and .mat."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from .arrays import array_sheet, written
from .cells import is_missing
from .grids import text_rows, workbook_rows
from .layout import read_sheet
from .options import MAX_BYTES, NeedsOption, Options, Sheet, check_size, describe, find_column, shown
from .roles import role

_PACKED = (".xlsx", ".xlsm", ".npy", ".npz", ".mat")
_UNREAD = (".xls", ".ods", ".pkl", ".pickle", ".json", ".parquet", ".h5", ".hdf5", ".zip", ".gz", ".rds")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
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

    def __repr__(self) -> str:
        return " ".join([f"{len(self.values)} rows of {len(self.columns)} features.", *self.notes])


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
) -> Table:
    """Read one sample from each row. Columns are given by name, or by number counting from 1.

    `identifier` and `drop` are no features, and `keep` are features whatever they look like. `part` is a workbook's
    sheet, or an array of a .npz or .mat file. What is left as None is found from the file, or asked for.
    """
    label_name, identifier_name = (None if name is None else str(name) for name in (label, identifier))
    dropped, kept = (tuple(map(str, [names] if isinstance(names, str | int) else names)) for names in (drop, keep))
    options = Options(label_name, identifier_name, dropped, kept, header, delimiter, decimal, encoding, part)
    return _read(Path(path), options, has_options=True)


def read_numbers(path: str | os.PathLike[str]) -> np.ndarray:
    """A matrix, or a vector if the file has one row or one column: the samples of a law, say."""
    values = _read(Path(path), Options(), has_options=False).values
    return values.ravel() if 1 in values.shape else values


def _read(path: Path, options: Options, has_options: bool) -> Table:
    """Where no option could overrule it, a column is not set aside for its values."""
    try:
        return _table(_sheet(path, options), options, by_values=has_options)
    except NeedsOption as error:
        raise InputError(f"{path}: {error if has_options else error.cause}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _sheet(path: Path, options: Options) -> Sheet:
    suffix = path.suffix.lower()
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    if not path.is_file():
        raise InputError("it is not an ordinary file")
    if suffix in _UNREAD:
        raise InputError(f"{suffix} files are not read. Save the table as CSV, TSV, xlsx, .npy, .npz or .mat.")
    if suffix not in _PACKED:
        rows, delimiter = text_rows(path, options)
        return read_sheet(rows, options, delimiter)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, and other things that are not data
            if not suffix.startswith(".xls"):
                return array_sheet(path, options)
            rows, notes = workbook_rows(path, options)
    except InputError:
        raise
    except Exception as error:  # The libraries raise every kind on a damaged file.
        raise InputError(f"it is damaged, or is not a {suffix} file: {shown(str(error))}") from None
    sheet = read_sheet(rows, options)
    sheet.notes[:0] = notes
    return sheet


def _table(sheet: Sheet, options: Options, by_values: bool) -> Table:
    names, numeric = sheet.names, set(sheet.numeric)
    told = {find_column(names, name) for name in (*options.aside, *options.keep)}
    texts = {j: column for j, column in sheet.texts.items() if j not in numeric and any(column)}
    roles = {j: "text" for j in texts if j not in told}
    for place in np.flatnonzero((sheet.values == np.rint(sheet.values)).all(axis=0)):
        j = sheet.numeric[place]
        if j not in told and len(numeric) > 1 and (found := role(sheet, int(place), by_values)):
            roles[j], texts[j] = found, sheet.texts.get(j) or written(sheet.values[:, place])
    features = [place for place, j in enumerate(sheet.numeric) if j not in roles]
    if not features:
        raise InputError("no column is left to use as a feature")
    notes = [f"Set aside {describe(names, j)}: it is {found}." for j, found in sorted(roles.items())]
    titles = _distinct_titles(names)
    return Table(
        values=sheet.values if len(features) == len(numeric) else np.take(sheet.values, features, axis=1),
        columns=[titles[sheet.numeric[place]] for place in features],
        rows=sheet.rows,
        identifiers={titles[j]: texts[j] for j in sorted(texts)},
        labels=None if options.label is None else _labels(sheet, find_column(names, options.label)),
        notes=sheet.notes + notes,
    )


def _distinct_titles(names: list[str]) -> list[str]:
    titles: dict[str, None] = {}
    for j, name in enumerate(names):
        title = name or f"column {j + 1}"
        while title in titles:
            title += f" ({j + 1})"
        titles[title] = None
    return list(titles)


def _labels(sheet: Sheet, j: int) -> np.ndarray:
    for row, cell in zip(sheet.rows, sheet.texts[j], strict=True):
        # "none" and "-" are names that people give to classes.
        if is_missing(cell) and cell.lower() not in ("none", "-"):
            raise InputError(f"row {row}, {describe(sheet.names, j)} has no label. Fill it in, or delete the row.")
    return np.array(sheet.texts[j], dtype=object)
