"""The interpreter as one derivation file sees it: its own path, modules and settings, hidden from every other file."""

import builtins
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import mpmath
import numpy as np


@dataclass
class Changes:
    """How a file's interpreter differs from the one around it. A worker is sent these, and nothing else of ours."""

    # The folders put before the path, and after it. A module in one of `homes` hides any other of its name.
    front: list[str] = field(default_factory=list)
    back: list[str] = field(default_factory=list)
    homes: list[str] = field(default_factory=list)
    argv: list[str] = field(default_factory=lambda: [""])
    environment: dict[str, str | None] = field(default_factory=dict)
    directory: str | None = None
    precision: int = field(default_factory=lambda: mpmath.mp.prec)
    float_errors: Any = field(default_factory=np.geterr)


class Scope:
    """What a file imports from its own folders, or sets for the whole process, holds only while it is entered."""

    def __init__(self, changes: Changes, modules: Mapping[str, ModuleType] | None = None) -> None:
        self.changes, self.modules = changes, dict(modules or {})
        self._neighbours = {module.name for module in pkgutil.iter_modules(changes.homes)} - {"rmtsym", "__main__"}
        # A neighbour takes the place of a standard module only once the file's own code asks for it.
        self._unasked = self._neighbours & sys.stdlib_module_names
        self._undo = ExitStack()

    @contextmanager
    def entered(self) -> Iterator[None]:
        with warnings.catch_warnings(), _switched(self):
            yield

    def _enter(self) -> None:
        for part in (self._settings, self._imports, self._standard_library):
            self._undo.enter_context(part())

    @contextmanager
    def _settings(self) -> Iterator[None]:
        changes, argv, directory, environment = self.changes, sys.argv, os.getcwd(), dict(os.environ)
        sys.argv = changes.argv
        _set_environment(changes.environment)
        if changes.directory and os.path.isdir(changes.directory):
            os.chdir(changes.directory)
        precision, mpmath.mp.prec = mpmath.mp.prec, changes.precision
        float_errors = np.seterr(**changes.float_errors)
        try:
            yield
        finally:
            changes.precision, mpmath.mp.prec = mpmath.mp.prec, precision
            changes.float_errors = np.seterr(**float_errors)
            changes.argv, sys.argv = sys.argv, argv
            names = [name for name in {*environment, *os.environ} if environment.get(name) != os.environ.get(name)]
            changes.environment = {name: os.environ.get(name) for name in sorted(names)}
            _set_environment({name: environment.get(name) for name in names})
            changes.directory = os.getcwd() if os.getcwd() != directory else None
            os.chdir(directory)

    @contextmanager
    def _imports(self) -> Iterator[None]:
        changes, path = self.changes, list(sys.path)
        wanted = self._neighbours - self._unasked
        taken = {name for name in wanted if name in sys.modules and self._yields(sys.modules[name])}
        taken |= set(map(_top, self.modules))
        hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if _top(name) in taken}
        shared = set(sys.modules)
        sys.modules.update(self.modules)
        sys.path[:] = [*changes.front, *path, *changes.back]
        try:
            yield
        finally:
            added = [str(entry) for entry in sys.path if entry not in path or entry in changes.homes]
            leading = sys.path[: next((i for i, entry in enumerate(sys.path) if entry not in added), 0)]
            changes.front = list(dict.fromkeys(leading))
            changes.back = [entry for entry in dict.fromkeys(added) if entry not in leading]
            folders = {os.path.realpath(entry) for entry in added}
            new = [name for name in list(sys.modules) if name not in shared]
            own = {name for name in new if name in self.modules or folders & _found_in(sys.modules[name], name)}
            self.modules = {name: sys.modules.pop(name) for name in new if _top(name) in own}
            sys.modules.update(hidden)
            sys.path[:] = path

    def _yields(self, module: ModuleType) -> bool:
        """Whether a neighbour of this name takes the place of a loaded module. Python's built-in ones come first."""
        origin = getattr(getattr(module, "__spec__", None), "origin", None)
        name = getattr(module, "__name__", "")
        return origin not in ("built-in", "frozen") and not _found_in(module, name) & set(self.changes.homes)

    @contextmanager
    def _standard_library(self) -> Iterator[None]:
        """A neighbour such as statistics.py is for the file's own code. The libraries that check it get Python's."""
        masked, plain = self._neighbours & sys.stdlib_module_names, builtins.__import__

        def guarded(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if not level and _top(name) in masked:
                if not self._is_own(globals or {}):
                    with set_aside():
                        return plain(name, globals, locals, fromlist, level)
                if _top(name) in self._unasked:
                    with set_aside():
                        self._unasked.remove(_top(name))
            return plain(name, globals, locals, fromlist, level)

        builtins.__import__ = guarded if masked else plain
        try:
            yield
        finally:
            builtins.__import__ = plain

    def _is_own(self, namespace: Mapping[str, Any]) -> bool:
        name = _top(namespace.get("__name__") or "__main__")
        return name == "__main__" or name in self.modules or name in self._neighbours


_current: list[Scope | None] = [None]


def current() -> Scope | None:
    return _current[-1]


def set_aside() -> AbstractContextManager[None]:
    """Leave the current scope for a while, as when workers start: they would inherit its path for good."""
    return _switched(None)


@contextmanager
def _switched(scope: Scope | None) -> Iterator[None]:
    def switch(old: Scope | None, new: Scope | None) -> None:
        if old:
            old._undo.close()
        if new:
            new._enter()

    outer = current()
    switch(outer, scope)
    _current.append(scope)
    try:
        yield
    finally:
        _current.pop()
        switch(scope, outer)


def _top(name: str) -> str:
    return name.partition(".")[0]


def _found_in(module: ModuleType, name: str) -> set[str]:
    """The entries of the path in which a top-level module or package lies."""
    spec = None if "." in name else getattr(module, "__spec__", None)
    places = spec and (spec.submodule_search_locations or [spec.origin] * spec.has_location)
    return {os.path.realpath(Path(place).parent) for place in places or ()}


def _set_environment(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
