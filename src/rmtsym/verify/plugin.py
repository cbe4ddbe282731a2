"""The pytest plugin: each claim of a derivation file is one test. Until such a file is met, it imports nothing."""

import ast
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .checker import Checker
    from .claims import Claim


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rmtsym")
    group.addoption("--rmtsym-effort", default="quick", help="quick, default or thorough")
    group.addoption("--rmtsym-seed", type=int, default=0, help="the seed of every simulation")
    group.addoption("--rmtsym-jobs", type=int, default=1, help="worker processes for the replicates")


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """A derivation file is one that mentions rmtsym, and assigns a ``Derivation(...)`` at its top level."""
    collectors = yield
    statements = _statements(file_path)
    calls = [s.value for s in statements if isinstance(s, ast.Assign | ast.AnnAssign) and isinstance(s.value, ast.Call)]
    if not any(isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == "Derivation" for call in calls):
        return collectors
    # pytest would also import a file named on its command line, and so derive everything twice.
    has_tests = any(getattr(statement, "name", "").lower().startswith("test") for statement in statements)
    others = [collector for collector in collectors if has_tests or type(collector) is not pytest.Module]
    return [*others, DerivationFile.from_parent(parent, path=file_path)]


def _statements(path: Path) -> list[ast.stmt]:
    source = path.read_bytes() if path.suffix == ".py" else b""
    return ast.parse(source, str(path)).body if b"rmtsym" in source and b"Derivation(" in source else []


class DerivationFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from ..core.errors import RmtsymError
        from .checker import Checker
        from .settings import Settings
        from .targets import target_at

        option = self.config.option
        target = target_at(self.path)
        try:
            settings = Settings(option.rmtsym_seed, option.rmtsym_effort, option.rmtsym_jobs)
            derivations = target.load()
        except RmtsymError as error:
            raise self.CollectError(str(error)) from error
        for derivation in derivations:
            checker = Checker(settings, target.word)
            for claim in derivation.claims:
                yield ClaimItem.from_parent(self, name=claim.id, claim=claim, checker=checker)


class ClaimItem(pytest.Item):
    def __init__(self, *, claim: "Claim", checker: "Checker", **node: Any) -> None:
        super().__init__(**node)
        self._claim, self._checker = claim, checker

    def runtest(self) -> None:
        result = self._checker.check(self._claim)
        if not result.as_expected:
            pytest.fail(str(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
