"""Arguments that several commands share. Files are read here, and passed down as arrays."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..core.laws import Law

AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]


def option(text: str, metavar: str | None = None, *flags: str) -> Any:
    """An option whose default is told in its `text`, if at all."""
    return typer.Option(*flags, help=text, metavar=metavar, show_default=False)


def names_file(text: str) -> bool:
    return os.path.isfile(text) or text.endswith((".txt", ".csv", ".tsv", ".dat", ".xlsx", ".npy", ".npz", ".mat"))


def plot_format(path: Path) -> str:
    if (form := path.suffix.lower().lstrip(".")) not in ("pdf", "png", "svg"):
        raise InputError(f"--plot needs a file name that ends in .pdf, .png or .svg, not {path.name!r}")
    return form


def read_array(path: str, what: str) -> Any:
    """The matrix in a file, or the vector if it has one row or one column. The reader's notes go to standard error."""
    from ..data.files.reader import read_numbers

    notes: list[str] = []
    try:
        values = read_numbers(path, matrix=what == "means", tell=notes.extend)
    except InputError as error:
        raise InputError(f"{what}: cannot read numbers from {error}") from None
    print(f"{what}: read {' by '.join(map(str, values.shape))} numbers from {path}.", *notes, file=sys.stderr)
    return values


def law_argument(text: str, what: str) -> "Law":
    """A law from its text, or from the file of samples that `text` names."""
    from ..core.law_input import as_law

    return as_law(read_array(text, what) if names_file(text) else text, what)
