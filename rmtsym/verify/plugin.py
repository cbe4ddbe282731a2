"""The pytest plugin: each claim of a derivation file is one test. It imports nothing heavy until it meets one."""

import ast
import re
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .recording import recording
from .scanning import Project, SourceFile, main_blocks

if TYPE_CHECKING:
    from .checker import Checker
    from .claims import Claim
    from .derivation import Derivation
    from .scope import Scope


class FoundFiles:
    """Which files of a run make derivations, and why any that might were not checked."""

    def __init__(self, config: pytest.Config) -> None:
        root = config.rootpath
        self.project = Project([root, *(Path(entry) for entry in sys.path if _is_project_folder(Path(entry), root))])
        # A file can reach rmtsym through a module beside it.
        self.is_near_rmtsym = cache(lambda folder: any(b"rmtsym" in _text(path) for path in folder.glob("*.py")))
        self.collected: set[Path] = set()
        self.unchecked: dict[Path, str] = {}
        # Files that make a derivation only in a function, and the modules that derivation files imported.
        self.libraries: set[Path] = set()
        self.imported: set[str | None] = set()

    def derivation_source(self, path: Path) -> SourceFile | None:
        if path.suffix != ".py" or not self.is_near_rmtsym(path.parent):
            return None
        with warnings.catch_warnings(action="ignore"), suppress(RecursionError):
            source = self.project.source(path)
            if source.makes(source.tree.body):
                return source
            if source.fault and re.search(rb"(?ms)^\s*(import|from) [^#\n]*\brmtsym\b", _text(path)):
                self.unchecked[path] = f"it cannot be read ({source.fault})"
            elif source.could_make() and not _has_tests(source.tree) and path.name != "conftest.py":
                self.libraries.add(path)
        return None


_FOUND = pytest.StashKey[FoundFiles]()
_VERDICT = "rmtsym_verdict"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rmtsym")
    group.addoption("--rmtsym-effort", default="quick", help="quick, default or thorough")
    group.addoption("--rmtsym-seed", type=int, default=0, help="the seed of every simulation")
    group.addoption("--rmtsym-jobs", type=int, default=1, help="worker processes for the replicates")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_FOUND] = FoundFiles(config)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    collectors = yield
    found = parent.config.stash[_FOUND]
    if (source := found.derivation_source(file_path)) is None:
        return collectors
    found.collected.add(file_path)
    has_tests = _has_tests(source.tree)
    # pytest would also import a file named on its command line, and so derive everything twice.
    others = [collector for collector in collectors if has_tests or type(collector) is not pytest.Module]
    # The main block of a test module starts its tests, unless it is where the derivation is made.
    as_main = not has_tests or source.makes(main_blocks(source.tree))
    return [*others, DerivationFile.from_parent(parent, path=file_path, as_main=as_main)]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """A test module is run in any case, so a derivation that could not be seen in its text is checked too."""
    if not isinstance(collector, pytest.Module) or collector.path in collector.config.stash[_FOUND].collected:
        return (yield)
    with recording() as made:
        report = yield
    own = dict.fromkeys(entry.derivation for entry in made if entry.belongs_to(str(collector.path)))
    if own and report.passed:
        report.result += _claim_items(collector, own, None)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_report_teststatus(report: pytest.TestReport) -> Generator[None, Any, Any]:
    status = yield
    if status and isinstance(status[2], str) and (verdict := _verdict(report)):
        return status[0], status[1], f"{status[2]} ({verdict})"
    return status


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    passed = [report for report in terminalreporter.stats.get("passed", ()) if _verdict(report)]
    # -v has shown them already, and -q asks for silence.
    if passed and terminalreporter.verbosity == 0:
        terminalreporter.section("rmtsym verdicts")
        for report in passed:
            terminalreporter.write_line(f"{report.nodeid.rpartition('::')[2]}  {_verdict(report)}")
    found = config.stash[_FOUND]
    used = found.imported | _files(sys.modules.values()) if found.libraries else set()
    unused = [path for path in found.libraries if str(path) not in used and str(path.resolve()) not in used]
    reasons = found.unchecked | dict.fromkeys(unused, "it makes a derivation only in a function that nothing calls")
    for path, reason in sorted(reasons.items()):
        terminalreporter.write_line(f"rmtsym: {path} was not checked: {reason}", yellow=True)


class DerivationFile(pytest.File):
    def __init__(self, *, as_main: bool, **node: Any) -> None:
        super().__init__(**node)
        self._as_main = as_main

    def collect(self) -> Iterator[pytest.Item]:
        from ..core.errors import RmtsymError
        from .targets import Script, target_at

        found = self.config.stash[_FOUND]
        script, derivations, failure = None, [], None
        try:
            script = Script(target_at(self.path), self._as_main)
            with script.scope.entered():
                derivations = script.run()
        except RmtsymError as error:
            failure = error
        if script:
            found.imported |= _files(script.scope.modules.values())
            marks = getattr(script.module, "pytestmark", [])
            for mark in marks if isinstance(marks, list | tuple) else [marks]:
                self.add_marker(mark)
        if failure and _is_usage_error(failure):
            found.unchecked[self.path] = "it needs arguments on its command line"
        elif failure:
            # A failing test, since an error in collection would stop every other test too.
            yield Check.from_parent(self, name="load", run=lambda _: pytest.fail(str(failure), pytrace=False))
        elif script and any(derivation.claims for derivation in derivations):
            yield from _claim_items(self, derivations, script.scope)
        else:
            found.unchecked[self.path] = "it made no claim"


class Check(pytest.Item):
    """A test that calls `run` with the list of its own properties."""

    def __init__(self, *, run: Callable[[list[Any]], None], **node: Any) -> None:
        super().__init__(**node)
        self._run = run

    def runtest(self) -> None:
        self._run(self.user_properties)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _check(checker: "Checker", claim: "Claim", scope: "Scope | None", properties: list[Any]) -> None:
    with scope.entered() if scope else nullcontext():
        result = checker.check(claim)
    properties += [(_VERDICT, result.outcome), ("rmtsym_resolution", result.resolution)]
    if not result.as_expected:
        pytest.fail(str(result), pytrace=False)


def _claim_items(parent: pytest.Collector, derivations: Iterable["Derivation"], scope: "Scope | None") -> list[Check]:
    from ..core.errors import RmtsymError
    from .checker import Checker
    from .settings import Settings
    from .targets import target_at

    option, items = parent.config.option, []
    try:
        settings = Settings(option.rmtsym_seed, option.rmtsym_effort, option.rmtsym_jobs)
    except RmtsymError as error:
        raise parent.CollectError(str(error)) from error
    for derivation in derivations:
        checker = Checker(settings, target_at(parent.path).word)
        items += [
            Check.from_parent(parent, name=claim.id, run=partial(_check, checker, claim, scope))
            for claim in derivation.claims
        ]
    return items


def _verdict(report: pytest.TestReport) -> object:
    """That of a claim which came out as expected, with its resolution."""
    is_pass = getattr(report, "when", None) == "call" and report.passed
    return dict(report.user_properties).get(_VERDICT) if is_pass else None


def _has_tests(tree: ast.Module) -> bool:
    """Whether the file defines or imports something that pytest would take for a test."""
    nodes = [node for statement in tree.body for node in [statement, *getattr(statement, "names", ())]]
    bases = [ast.unparse(base) for node in tree.body for base in getattr(node, "bases", ())]
    named = any(getattr(node, "name", "").lower().startswith("test") for node in nodes)
    return named or any("Test" in base for base in bases)


def _is_usage_error(error: Exception) -> bool:
    """Whether argparse or click stopped the file, for want of its arguments."""
    stop = error.__cause__
    if not isinstance(stop, SystemExit) or (frames := stop.__traceback__) is None:
        return False
    while frames.tb_next:
        frames = frames.tb_next
    package = frames.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    return stop.code == 2 and package in ("argparse", "optparse", "click", "typer")


def _is_project_folder(folder: Path, root: Path) -> bool:
    """A virtual environment may lie in the project, and is no part of it."""
    return folder.is_relative_to(root) and not {"site-packages", "dist-packages"} & set(folder.parts)


def _files(modules: Iterable[object]) -> set[str | None]:
    return {getattr(module, "__dict__", {}).get("__file__") for module in list(modules)}


def _text(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
