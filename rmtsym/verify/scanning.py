"""Whether running a Python file would make a derivation, found by reading it and the project's modules that it imports.

Each name is given every meaning that the file binds it to, in whatever order or function.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from pathlib import Path


class Role(Enum):
    RMTSYM = auto()  # the package, or anything in it but Derivation
    CLASS = auto()  # Derivation, or a subclass
    BUILDER = auto()  # a function or class whose code makes a derivation, or adds a claim to one
    DERIVATION = auto()


# A path is a module of the project, without its suffix.
Meaning = Role | Path
_MAKERS = {Role.CLASS, Role.BUILDER}
_CLAIMING = ("identity", "exact", "limit", "rate", "erratum", "check_")
_IMPORTERS = ("import_module", "importorskip", "__import__")
# These call their first argument.
_CALLERS = ("map", "starmap", "submit", "run", "Fire")
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Project:
    """The files below some folders, each read once."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = roots
        self._sources: dict[Path, SourceFile] = {}

    def source(self, path: Path) -> "SourceFile":
        if path not in self._sources:
            self._sources[path] = SourceFile(path, self)
        return self._sources[path]

    def member(self, owner: Meaning, name: str) -> set[Meaning]:
        """The meanings of ``owner.name``."""
        if owner is Role.RMTSYM:
            return {Role.CLASS if name == "Derivation" else owner}
        if isinstance(owner, Role):
            adds = owner is Role.DERIVATION and name.startswith(_CLAIMING)
            return {Role.BUILDER} if adds or owner is Role.BUILDER else set()
        files = (path for path in (owner / "__init__.py", owner.parent / f"{owner.name}.py") if path.is_file())
        return {meaning for path in files for meaning in self.source(path).lookup(name)} | _module(owner / name)


class SourceFile:
    """One file. If it cannot be read or parsed it is taken as empty, and `fault` says why."""

    def __init__(self, path: Path, project: Project) -> None:
        self._path, self._project, self._known = path, project, dict[str, set[Meaning]]()
        self.fault = ""
        try:
            self.tree = ast.parse(path.read_bytes(), str(path))
        except (SyntaxError, ValueError, OSError, RecursionError, MemoryError) as error:
            self.tree, self.fault = ast.Module([], []), f"{type(error).__name__}: {error}"

    def makes(self, nodes: Iterable[ast.AST]) -> bool:
        """Whether running these statements makes a derivation or a claim. Defining a function does not run it."""
        return any(map(self._is_making, _executed(nodes)))

    def could_make(self) -> bool:
        """Whether any part of the file does, run or not."""
        return any(map(self._is_making, ast.walk(self.tree)))

    def lookup(self, name: str) -> set[Meaning]:
        if name not in self._known:
            self._known[name] = set()  # for a definition that mentions itself
            if name in self._bindings:
                found = [self._meanings(node, name) for node in self._bindings[name]]
            else:
                stars = [module for node in self._bindings["*"] for module in self._imported_from(node)]
                found = [self._project.member(module, name) for module in stars]
            self._known[name] = set().union(*found)
        return self._known[name]

    @cached_property
    def _bindings(self) -> dict[str, list[ast.AST]]:
        bindings: dict[str, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    bindings[_bound_name(alias)].append(node)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                bindings[node.name].append(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.For | ast.comprehension):
                value = node.iter if isinstance(node, ast.For | ast.comprehension) else node.value
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for part in ast.walk(target):
                        if value and isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                            bindings[part.id].append(value)
        return bindings

    def _is_making(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            decorators = [each for each in getattr(node, "decorator_list", ()) if not isinstance(each, ast.Call)]
            return any(Role.BUILDER in self._meanings(decorator) for decorator in decorators)
        called = [node.func, *node.args[:1]] if _called_name(node) in _CALLERS else [node.func]
        return any(self._meanings(function) & _MAKERS for function in called)

    def _meanings(self, node: ast.AST, name: str = "") -> set[Meaning]:
        """Those of an expression, or those that a statement gives to `name`."""
        member = self._project.member
        match node:
            case ast.Name():
                return self.lookup(node.id)
            case ast.Attribute():
                return {meaning for owner in self._meanings(node.value) for meaning in member(owner, node.attr)}
            case ast.Import():
                modules = [alias.name if alias.asname else name for alias in node.names if _bound_name(alias) == name]
                return {meaning for module in modules for meaning in self._imported(module)}
            case ast.ImportFrom():
                names = [alias.name for alias in node.names if _bound_name(alias) == name]
                return {
                    found for module in self._imported_from(node) for each in names for found in member(module, each)
                }
            case ast.ClassDef() if any(Role.CLASS in self._meanings(base) for base in node.bases):
                return {Role.CLASS}
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                bases = (Role.BUILDER in self._meanings(base) for base in getattr(node, "bases", ()))
                return {Role.BUILDER} if any(map(self._is_making, ast.walk(node))) or any(bases) else set()
            case ast.Call(args=[ast.Constant(value=str(module)), *_]) if _called_name(node) in _IMPORTERS:
                return self._imported(module)
            case ast.Call(func=ast.Name(id="getattr"), args=[owner, ast.Constant(value=str(attribute)), *_]):
                return self._meanings(ast.Attribute(owner, attribute))
            case ast.Call():
                if self._meanings(node.func) & _MAKERS:
                    return {Role.DERIVATION}
                return {meaning for argument in node.args for meaning in self._meanings(argument) & _MAKERS}
        return {meaning for child in ast.iter_child_nodes(node) for meaning in self._meanings(child)}

    def _imported_from(self, node: ast.AST) -> set[Meaning]:
        assert isinstance(node, ast.ImportFrom)
        return self._imported(node.module or "", node.level)

    def _imported(self, dotted: str, level: int = 0) -> set[Meaning]:
        parts = [part for part in dotted.split(".") if part]
        if not level and parts[:1] == ["rmtsym"]:
            return {Role.RMTSYM}
        above = self._path.parents
        roots = self._project.roots
        inside = [folder for folder in above if any(folder.is_relative_to(root) for root in roots)]
        folders = above[level - 1 : level] if level else [above[0], *inside, *roots]
        return next((found for folder in folders if (found := _module(folder.joinpath(*parts)))), set())


def main_blocks(tree: ast.Module) -> list[ast.If]:
    """The blocks under ``if __name__ == "__main__"``."""
    return [node for node in tree.body if isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)]


def _executed(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, _Function):
            waiting += [node.args, *getattr(node, "decorator_list", ())]
        else:
            waiting += ast.iter_child_nodes(node)


def _module(path: Path) -> set[Meaning]:
    return {path} if path.is_dir() or (path.parent / f"{path.name}.py").is_file() else set()


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")
