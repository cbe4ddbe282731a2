"""What the commands that read a table share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .arguments import option

if TYPE_CHECKING:
    from ..data.files.reader import DataTable

File = Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, .npy, .npz, .mat or idx, with one sample in each row.")]
Seed = Annotated[int, typer.Option(help="Seeds the random choices.", min=0, max=2**32 - 1, metavar="N")]


@dataclass(frozen=True)
class TableOptions:
    """The options that say how to read a table. Each is needed only when the reader asks for it."""

    identifier: Annotated[str | None, option("The column, by name or number, that names the rows.", "COLUMN", "--id")]
    drop: Annotated[list[str] | None, option("Leave this column out. May be repeated.", "COLUMN")]
    keep: Annotated[list[str] | None, option("Use this column, though it looks like an identifier.", "COLUMN")]
    header: Annotated[bool | None, option("Whether the table's first row holds names.")]
    delimiter: Annotated[str | None, option("One character, 'tab' or 'space'.", "D")]
    decimal: Annotated[str | None, option("The decimal mark: . or ,", "MARK")]
    encoding: Annotated[str | None, option("Of a text file, if it is not UTF-8.", "NAME")]
    part: Annotated[str | None, option("The sheet of a workbook, or the array of a .npz or .mat file.", "NAME")]
    transpose: Annotated[bool | None, option("Whether each column is a sample.")]

    def read(self, file: Path, label: str | None) -> "DataTable":
        from ..data.files.reader import read_table

        return read_table(file, label, **{name: value for name, value in vars(self).items() if value is not None})


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a signature, so the fields of `TableOptions` take the place of the last parameter, ``options``."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = [field.replace(default=None) for field in inspect.signature(TableOptions).parameters.values()]

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = TableOptions(*(arguments.pop(field.name) for field in shared))
        command(**arguments, options=options)

    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return run
