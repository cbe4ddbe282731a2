"""The options that say how to read a table. Each is needed only when the reader asks for it."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=text, metavar=metavar, show_default=False)


File = Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, .npy, .npz, .mat or idx, with one sample in each row.")]
Identifier = Annotated[str | None, _option("--id", "The column, by name or number, that names the rows.", "COLUMN")]
Drop = Annotated[list[str] | None, _option("--drop", "Leave this column out. May be repeated.", "COLUMN")]
Keep = Annotated[list[str] | None, _option("--keep", "Use this column, though it looks like an identifier.", "COLUMN")]
Header = Annotated[bool | None, _option("--header/--no-header", "Whether the table's first row holds names.")]
Delimiter = Annotated[str | None, _option("--delimiter", "One character, 'tab' or 'space'.", "D")]
Decimal = Annotated[str | None, _option("--decimal", "The decimal mark: . or ,", "MARK")]
Encoding = Annotated[str, _option("--encoding", "Of a text file, if it is not UTF-8.", "NAME")]
Part = Annotated[str | None, _option("--part", "The sheet of a workbook, or the array of a .npz or .mat file.", "NAME")]
Transpose = Annotated[bool | None, _option("--transpose/--no-transpose", "Whether each column is a sample.")]
Json = Annotated[bool, _option("--json", "Print JSON.")]
Seed = Annotated[int, typer.Option(help="Seeds the random choices.", min=0, max=2**32 - 1, metavar="N")]
