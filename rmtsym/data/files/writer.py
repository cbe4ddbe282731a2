"""Results as a table that a spreadsheet opens as text and numbers, never as formulas."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...core.errors import InputError

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ","}
_FORMULA = re.compile(r"(?![-+][0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?\Z)\s*[-+=@]")


def check_destination(path: Path, suffixes: Iterable[str], source: Path) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is the input."""
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input file, which is never overwritten")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in one of {', '.join(suffixes)}")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"there is no folder {path.parent}")


def write_table(path: Path, columns: Sequence[tuple[str, Sequence[object]]]) -> None:
    import pandas as pd

    frame = pd.DataFrame({j: [_inert(cell) for cell in cells] for j, (_, cells) in enumerate(columns)})
    header = [_inert(name) for name, _ in columns]
    frame.to_csv(path, sep=SEPARATORS[path.suffix.lower()], header=header, index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    """An apostrophe makes a spreadsheet show what follows as text."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell
