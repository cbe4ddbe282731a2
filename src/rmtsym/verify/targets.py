"""Finding and loading derivation files: the built-in ones by name, and a user's by path."""

import ast
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, RmtsymError

if TYPE_CHECKING:
    from .derivation import Derivation

DERIVATION_MODULE = "__rmtsym_derivation__"
_BUILT_IN = Path(__file__).resolve().parent.parent / "derivations"
_data: ContextVar[Path | None] = ContextVar("data", default=None)


def data_folder() -> Path | None:
    """The folder given as ``--data``. Read it at the top level of a derivation file."""
    return _data.get()


@dataclass(frozen=True)
class Target:
    """A derivation file, and the word that names it on the command line."""

    word: str
    path: Path

    @property
    def summary(self) -> str:
        """The first line of the file's docstring, read without running it."""
        return (ast.get_docstring(ast.parse(self.path.read_bytes())) or "").partition("\n")[0]

    @property
    def records_rates(self) -> bool:
        """Whether the file itself adds a row to the table of rates, read without running it."""
        nodes = ast.walk(ast.parse(self.path.read_bytes()))
        return any(isinstance(node, ast.Attribute) and node.attr in ("rate_row", "check_rates") for node in nodes)

    def load(self, data: Path | None = None) -> list["Derivation"]:
        """Run the file, and return the derivations that it leaves at its top level."""
        from .derivation import Derivation

        # As under `python FILE`, a user's file can import its neighbours.
        if self.path.parent != _BUILT_IN and str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))
        token = _data.set(data)
        try:
            with explained(self.word):
                names = runpy.run_path(str(self.path), run_name=DERIVATION_MODULE)
        finally:
            _data.reset(token)
        found = list(dict.fromkeys(value for value in names.values() if isinstance(value, Derivation)))
        if not found:
            raise InputError(f"{self.word} defines no derivation: assign rs.Derivation(name, title) to a variable")
        return found


def built_in() -> list[Target]:
    return [target_at(path) for path in sorted(_BUILT_IN.glob("[!_]*.py"))]


def target_at(path: Path) -> Target:
    """A built-in file goes by its name, and any other by its path."""
    whole = path.resolve()
    return Target(path.stem.replace("_", "-") if whole.parent == _BUILT_IN else str(path), whole)


def find(words: Sequence[str]) -> list[Target]:
    """The targets for these words, or every built-in one for none. A name also takes in its parts, NAME-*."""
    known = built_in()
    targets: dict[Path, Target] = {}
    for word in words:
        if word.endswith(".py"):
            if not Path(word).is_file():
                raise InputError(f"there is no file {word}")
            matches = [target_at(Path(word))]
        else:
            matches = [target for target in known if f"{target.word}-".startswith(f"{word}-")]
        if not matches:
            names = ", ".join(target.word for target in known)
            raise InputError(f"unknown target {word!r}: give a .py file, or one of {names}")
        targets |= {target.path: target for target in matches}
    return list(targets.values()) or known


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn whatever a derivation's own code raises into one message, with its line in that file."""
    try:
        yield
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_globals.get("__name__") == DERIVATION_MODULE]
        place = f"{where}, line {lines[-1]}" if lines else where
        cause = str(error) if isinstance(error, RmtsymError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{place}: {cause}") from error
