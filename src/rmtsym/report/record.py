"""The results as JSON. docs/report.md describes the format."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..core.text import to_plain
from ..verify.results import Result
from ..verify.settings import Settings

FORMAT_VERSION = 1


def claims_record(results: Sequence[Result], settings: Settings) -> dict[str, Any]:
    claims = [asdict(result) | {"statement": to_plain(result.statement)} for result in results]
    return {"format_version": FORMAT_VERSION, "seed": settings.seed, "effort": settings.effort, "claims": claims}
