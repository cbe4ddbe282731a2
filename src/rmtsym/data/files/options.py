"""What a user may say about a file, the limits on its size, and what each format's reader returns."""

from dataclasses import dataclass, field

import numpy as np

from ...core.errors import InputError

MAX_BYTES = 10**9  # Of a file, and of what a compressed one unpacks to.
MAX_CELLS = 10**8


class NeedsOption(InputError):
    """A fault that an option would settle. `cause` stands alone, for the callers that have no such option."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause


@dataclass(frozen=True)
class Options:
    """Columns are given by name, or by number counting from 1. None leaves a choice to the reader."""

    label: str | None = None
    identifier: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    part: str | None = None

    @property
    def aside(self) -> list[str]:
        """The columns that the user has said are no features."""
        return [name for name in (self.label, self.identifier, *self.drop) if name is not None]


@dataclass
class Sheet:
    """The columns of a file. Those in `numeric` fill `values`; `texts` has the others, and whole numbers as written."""

    names: list[str]
    rows: np.ndarray
    numeric: list[int]
    values: np.ndarray
    texts: dict[int, list[str]]
    headed: bool = False
    notes: list[str] = field(default_factory=list)


def find_column(names: list[str], wanted: str) -> int:
    """The place of a column given by its name, in any case, or else by its number."""
    for fold in (str, str.casefold):
        places = [j for j, name in enumerate(names) if name and fold(name) == fold(wanted.strip())]
        if len(places) > 1:
            raise InputError(f"{len(places)} columns are named {wanted!r}. Give the column's number instead.")
        if places:
            return places[0]
    if wanted.isdecimal() and len(wanted) < 10 and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    known = f"are {listing(names)}" if any(names) else f"have no names: give a number from 1 to {len(names)}"
    raise InputError(f"there is no column {wanted!r}. The columns {known}.")


def describe(names: list[str], j: int) -> str:
    return f"column {j + 1} ({shown(names[j])})" if names[j] else f"column {j + 1}"


def shown(text: str) -> str:
    """A file's text in a message: short, and with its control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(names: list[str]) -> str:
    quoted = [shown(name) for name in names]
    return ", ".join(quoted if len(quoted) <= 8 else [*quoted[:5], "...", *quoted[-2:]])


def check_size(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"it holds more than the limit of {limit:,} {unit}")
