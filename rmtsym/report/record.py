"""The results as JSON. docs/report.md describes the format."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.text import to_plain
from ..verify.results import ClaimResult, Evidence, Measurement, Results
from ..verify.settings import Settings

FORMAT_VERSION = 1


def claims_record(results: Sequence[ClaimResult], settings: Settings) -> dict[str, Any]:
    claims = [asdict(result) | {"statement": to_plain(result.statement)} for result in results]
    return {"format_version": FORMAT_VERSION, "seed": settings.seed, "effort": settings.effort, "claims": claims}


def read_results(path: str | Path) -> Results:
    """The verdicts in a results.json, or in the saved output of ``rmtsym verify --json``."""
    try:
        record = json.loads(Path(path).read_bytes())
        if record["format_version"] <= FORMAT_VERSION:
            return Results(map(_result, record["claims"]))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} does not hold the results of rmtsym: {error!r}") from None
    raise InputError(f"{path} has format version {record['format_version']}: a later rmtsym wrote it")


def _result(claim: dict[str, Any]) -> ClaimResult:
    evidence = [
        Evidence(
            **found
            | {"interval": found["interval"] and tuple(found["interval"])}
            | {"measurements": tuple(Measurement(**each) for each in found["measurements"])}
        )
        for found in claim["evidence"]
    ]
    # A file without `approximate` is from a release in which every simulated claim and rate had its margin.
    fields: dict[str, Any] = {"approximate": claim["kind"] != "identity"} | claim | {"evidence": evidence}
    return ClaimResult(**{name: value for name, value in fields.items() if name != "resolution"})
