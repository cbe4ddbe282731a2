"""What a user may say about a file, the limits on its size, and what each format's reader returns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ...core.errors import InputError

MAX_BYTES = 10**9  # Of a file, and of what a compressed one unpacks to.
MAX_CELLS = 10**8
NUMBER = "\x1e0"  # Stands for the text of a cell of which only the value is kept.


class NeedsOption(InputError):
    """A fault that an option would settle. The callers that have no options give `edit` as the remedy."""

    def __init__(self, cause: str, remedy: str = "", edit: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause, self.edit = cause, edit


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`. Where a matrix or a list is `wanted`, the user has no options."""

    label: str | None = None
    identifier: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    part: str | None = None
    transpose: bool | None = None
    wanted: Literal["table", "matrix", "list"] = "table"

    @property
    def aside(self) -> list[str]:
        """The columns that the user has said are no features."""
        return [name for name in (self.label, self.identifier, *self.drop) if name is not None]


@dataclass
class Sheet:
    """Cells as text and as numbers (NaN where they are none), with their places in the file, counting from 1."""

    cells: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    notes: list[str]
    names: dict[int, str] = field(default_factory=dict)
    axes: tuple[str, str] = ("row", "column")  # What the file calls a row and a column of this sheet.
    beside: dict[str, list[str]] = field(default_factory=dict)  # Labels or identifiers from other arrays.

    @property
    def numeric(self) -> np.ndarray:
        """The columns with at least half as many numbers as the fullest."""
        counts = np.isfinite(self.values).sum(axis=0)
        return np.asarray(2 * counts >= counts.max())

    def crop(self, start: int, stop: int | None = None, width: int | None = None) -> None:
        self.cells, self.values = self.cells[start:stop, :width], self.values[start:stop, :width]
        self.rows, self.columns = self.rows[start:stop], self.columns[:width]

    def transpose(self) -> None:
        self.cells, self.values, self.rows, self.columns = self.cells.T, self.values.T, self.columns, self.rows
        self.axes, self.notes = ("column", "row"), [*self.notes, "Each column is a sample."]

    def text(self, i: Any, j: Any) -> list[str]:
        """Cells as they were written, or else all their numbers in one form."""
        cells, values = np.ravel(self.cells[i, j]).tolist(), np.ravel(self.values[i, j]).tolist()
        pairs = zip(cells, values, strict=True) if NUMBER in cells else ()
        return [c if c != NUMBER and math.isnan(x) else str(x).removesuffix(".0") for c, x in pairs] or cells

    def row(self, i: int) -> str:
        return f"{self.axes[0]} {self.rows[i]}"

    def column(self, j: int) -> str:
        return f"{self.axes[1]} {self.columns[j]}" + (f" ({shown(self.names[j])})" if self.names.get(j) else "")

    def number(self, j: int) -> str:
        """How a user gives column `j`. A plus sign tells its number from a name of digits."""
        return "+" * (str(self.columns[j]) in self.names.values()) + str(self.columns[j])

    def find(self, wanted: str) -> int:
        """The place of a column given by its name, in any case, or else by its number in the file."""
        for fold in (str, str.casefold):
            places = [j for j, name in self.names.items() if name and fold(name) == fold(wanted.strip())]
            if len(places) > 1:
                raise InputError(f"{len(places)} {self.axes[1]}s are named {wanted!r}. Give a number instead.")
            if places:
                return places[0]
        if wanted.removeprefix("+").isdecimal() and len(wanted) < 10 and int(wanted) in self.columns:
            return self.columns.tolist().index(int(wanted))
        known = f"are {listing(self.names.values())}" if self.names else f"have only numbers, up to {self.columns[-1]}"
        raise InputError(f"there is no {self.axes[1]} {wanted!r}. The {self.axes[1]}s {known}.")


def shown(text: str) -> str:
    """A file's text in a message: short, and with its control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(names: Iterable[str]) -> str:
    quoted = [shown(name) for name in names]
    return ", ".join(quoted if len(quoted) <= 8 else [*quoted[:5], "...", *quoted[-2:]])


def skipped(what: str, rows: list[int] | np.ndarray) -> list[str]:
    """The note on these rows of the file, if there are any."""
    places = ", ".join(map(str, rows[:5])) + f" and {len(rows) - 5} more" * (len(rows) > 5)
    return [f"Skipped {what} in row{'s' * (len(rows) > 1)} {places}."] * bool(len(rows))


def check_size(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"it holds more than the limit of {limit:,} {unit}")
