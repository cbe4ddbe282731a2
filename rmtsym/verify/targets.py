"""Finding and loading derivation files: the built-in ones by name, and a user's by path."""

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ..core.errors import InputError
from .recording import Made, recording
from .user_code import DERIVATION_MODULE, IMPORTED, explained

if TYPE_CHECKING:
    from .derivation import Derivation

# The files now running, so that one which ends by starting rmtsym or pytest on itself does that only once.
_RUNNING = "RMTSYM_RUNNING"
_BUILT_IN = Path(import_module("rmtsym.derivations").__path__[0]).resolve()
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

    @contextmanager
    def loaded(self, data: Path | None = None) -> Iterator[list["Derivation"]]:
        """The derivations that the file makes. Within the block its own imports and settings hold."""
        script = Script(self)
        with script.scope.entered():
            if not (derivations := script.run(data)):
                raise InputError(f"{self.word} defines no derivation: it must call rs.Derivation(name, title)")
            yield derivations

    def load(self, data: Path | None = None) -> list["Derivation"]:
        """The derivations, to be read. To run their functions, use `loaded`."""
        with self.loaded(data) as derivations:
            return derivations


class Script:
    """One run of a file, as under ``python FILE``. If it lies in a package, its relative imports work too."""

    def __init__(self, target: Target, as_main: bool = True) -> None:
        from .scope import Changes, Scope

        self._target, path = target, target.path
        with explained(target.word):
            tree = ast.parse(path.read_bytes(), str(path))
            self._code = compile(tree, str(path), "exec", dont_inherit=True)
        self._running = os.environ.get(_RUNNING, "")
        as_main &= str(path) not in self._running.split(os.pathsep)
        self.module = ModuleType(DERIVATION_MODULE if as_main else IMPORTED)
        self.module.__file__ = str(path)
        changes = Changes(argv=[target.word])
        if not path.is_relative_to(_BUILT_IN):
            changes.front, changes.homes = [str(path.parent)], [str(path.parent)]
            if (root := _package_root(path, tree)) != path.parent:
                self.module.__package__ = ".".join(path.parent.relative_to(root).parts)
                changes.front.append(str(root))
                changes.homes.append(str(root))
        self.scope = Scope(changes, {self.module.__name__: self.module})

    def run(self, data: Path | None = None) -> list["Derivation"]:
        """Call this within the scope. A file that exits with success has simply ended."""
        token = _data.set(data)
        os.environ[_RUNNING] = os.pathsep.join([self._running, str(self._target.path)])
        try:
            with explained(self._target.word), recording() as made:
                try:
                    exec(self._code, vars(self.module))
                except SystemExit as stop:
                    if stop.code not in (None, 0):
                        raise
        finally:
            _data.reset(token)
            os.environ.pop(_RUNNING, None)
            os.environ.update({_RUNNING: self._running} if self._running else {})
        return self._own(made)

    def _own(self, made: Sequence[Made]) -> list["Derivation"]:
        """What the file made, added to or named. What its imports made is theirs, unless it has nothing else."""
        from .derivation import Derivation

        path = str(self._target.path)
        # A neighbour or a package that imports the file runs it a second time.
        again = [entry for entry in made if entry.files.count(path) > self._running.split(os.pathsep).count(path) + 1]
        made = [entry for entry in made if entry not in again]
        own = [entry.derivation for entry in made if entry.belongs_to(path)]
        named = [value for value in vars(self.module).values() if isinstance(value, Derivation)]
        return list(dict.fromkeys([*own, *named] or [entry.derivation for entry in made]))


def _package_root(path: Path, tree: ast.Module) -> Path:
    """The folder above the outermost package that holds the file, or that its relative imports reach."""
    depth = max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)
    outside = (folder for folder in path.parents[depth:] if not (folder / "__init__.py").is_file())
    return next(outside, path.parent)


def built_in() -> list[Target]:
    return [target_at(path) for pattern in ("[!_]*.py", "*/[!_]*.py") for path in sorted(_BUILT_IN.glob(pattern))]


def overview() -> list[Target]:
    """The built-in files, with each folder as one entry."""
    folders = [Target(path.parent.name, path) for path in sorted(_BUILT_IN.glob("*/__init__.py"))]
    return [*(target for target in built_in() if target.path.parent == _BUILT_IN), *folders]


def target_at(path: Path | str) -> Target:
    """A built-in file goes by its folder and name, and any other by its path as it was typed."""
    whole = Path(path).resolve()
    if not whole.is_relative_to(_BUILT_IN):
        return Target(str(path), whole)
    return Target("-".join(whole.relative_to(_BUILT_IN).with_suffix("").parts).replace("_", "-"), whole)


def find(words: Sequence[str]) -> list[Target]:
    """The targets for these words, or every built-in one for none. A name also takes in its parts, NAME-*."""
    known = built_in()
    targets: dict[Path, Target] = {}
    for word in words:
        if word.endswith(".py"):
            if not Path(word).is_file():
                raise InputError(f"there is no file {word}")
            matches = [target_at(word)]
        else:
            matches = [target for target in known if f"{target.word}-".startswith(f"{word}-")]
        if not matches:
            parts = [target for target in known if target.word.startswith(f"{word.partition('-')[0]}-")]
            names = ", ".join(target.word for target in parts or overview())
            raise InputError(f"unknown target {word!r}: give a .py file, or one of {names}")
        targets |= {target.path: target for target in matches}
    return list(targets.values()) or known
