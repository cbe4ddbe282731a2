"""The pytest plugin: each claim of a derivation file is one test. Until such a file is met, it imports nothing."""

import re
from collections.abc import Iterator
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


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """A derivation file is one that assigns a ``Derivation(...)`` at its top level, and imports rmtsym."""
    if file_path.suffix != ".py" or any(file_path.match(tests) for tests in parent.config.getini("python_files")):
        return None
    source = file_path.read_bytes()
    if b"rmtsym" in source and re.search(rb"^\w[^=\n]*= *(\w+\.)?Derivation\(", source, re.MULTILINE):
        return DerivationFile.from_parent(parent, path=file_path)
    return None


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
