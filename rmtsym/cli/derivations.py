"""The commands that run derivation files."""

import json
import os
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import InputError
from ..verify.settings import Settings
from ..verify.targets import built_in, find, overview
from .arguments import AsJson

if TYPE_CHECKING:
    from ..verify.results import ClaimResult
    from ..verify.runner import Progress

Targets = Annotated[
    list[str] | None, typer.Argument(metavar="[TARGET]...", help="Built-in names or .py files. Default: all built-ins.")
]
Seed = Annotated[int, typer.Option(help="The seed of every simulation.")]
Jobs = Annotated[int | None, typer.Option(help="Worker processes. Default: one for each core.")]
Effort = Annotated[str, typer.Option(help="quick tries one point for each claim; default and thorough draw more.")]
Data = Annotated[Path | None, typer.Option(help="A folder of data files, for the derivations that read one.")]
Scheduler = Annotated[str | None, typer.Option(help="Run the replicates on the Dask cluster at this address.")]


def verify(
    targets: Targets = None,
    claim: Annotated[list[str] | None, typer.Option(help="Check only this claim; * matches any text.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    effort: Effort = "default",
    data: Data = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Check the claims of derivations by simulation."""
    found, settings = find(targets or []), _settings(seed, effort, jobs, data)
    from ..report.record import claims_record
    from ..verify.runner import for_each, matches, verify_target

    with _running(settings, scheduler) as (settings, progress):
        results = for_each(found, partial(verify_target, only=claim or ()), settings, progress)
    for pattern in claim or ():
        if not any(matches(result.id, pattern) for result in results):
            raise InputError(f"no claim is named {pattern!r}")
    if not results:
        raise InputError("there is nothing to verify: the derivations make no claim")
    if as_json:
        print(json.dumps(claims_record(results, settings), indent=1))
    else:
        width = max(len(result.id) for result in results)
        for result in results:
            print(result.line(width))
            if claim and result.as_expected:
                print(textwrap.indent(str(result.deciding), "    "))
        print(_summary(results))
    _finish(results)


def report(
    targets: Targets = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("reports"),
    seed: Seed = 0,
    jobs: Jobs = None,
    effort: Effort = "quick",
    data: Data = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Derive, evaluate and verify, and write a LaTeX report."""
    found, settings = find(targets or []), _settings(seed, effort, jobs, data)
    from ..report.build import build_report

    with _running(settings, scheduler) as (settings, progress):
        results = build_report(found, out, settings, progress)
    has_pdf = (out / "report.pdf").exists()
    if as_json:
        print((out / "results.json").read_text(encoding="utf-8"), end="")
    else:
        print(_summary(results))
        print(f"Wrote {out / ('report.pdf' if has_pdf else 'report.tex')}")
    if not has_pdf:
        print(
            "There is no PDF, because pdflatex was not found. Install TeX Live (Debian, Ubuntu: apt install "
            "texlive-latex-recommended lmodern; macOS: MacTeX; Windows: MiKTeX) and run this again.",
            file=sys.stderr,
        )
    _finish(results)


def rates(targets: Targets = None, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Print the minimal rates of each statistic, derived beside printed."""
    found = find(targets) if targets else [target for target in built_in() if target.records_rates]
    settings = _settings(0, "quick", jobs, None)
    from ..report.rate_table import plain_table, rate_lines
    from ..verify.runner import for_each

    with _running(settings) as (settings, progress):
        lines = sorted(for_each(found, rate_lines, settings, progress), key=lambda line: line.place)
    if not lines:
        raise InputError("these derivations record no rates: see Derivation.check_rates")
    if as_json:
        print(json.dumps({"rates": [line.record() for line in lines]}, indent=1))
    else:
        print(plain_table(lines, details=bool(targets)))


def list_derivations(targets: Targets = None, as_json: AsJson = False) -> None:
    """List the built-in derivations. A folder of them, such as gallery, takes one line unless it is named."""
    summaries = {target.word: target.summary for target in (find(targets or []) if targets or as_json else overview())}
    if as_json:
        print(json.dumps({"derivations": [{"name": name, "summary": text} for name, text in summaries.items()]}))
    else:
        width = max(map(len, summaries))
        print("\n".join(f"{name:<{width}}  {text}" for name, text in summaries.items()))


def new(name: Annotated[str, typer.Argument(help="The file to write, with or without .py.")]) -> None:
    """Write a small working derivation to edit."""
    path = Path(name if name.endswith(".py") else f"{name}.py")
    template = (Path(__file__).parent / "new_derivation.txt").read_text(encoding="utf-8")
    if path.exists():
        raise InputError(f"{path} exists already, and was left as it is")
    path.write_text(template.replace("NAME", json.dumps(path.stem, ensure_ascii=False)), encoding="utf-8")
    print(f"Wrote {path}. Check it with `rmtsym verify`, and typeset it with `rmtsym report`.")


def _settings(seed: int, effort: str, jobs: int | None, data: Path | None) -> Settings:
    from joblib import cpu_count

    return Settings(seed, effort, cpu_count() if jobs is None else jobs, data)


@contextmanager
def _running(settings: Settings, scheduler: str | None = None) -> Iterator[tuple[Settings, "Progress"]]:
    """Shows progress. What a derivation prints stays out of the results, and Hypothesis's cache out of the folder."""
    from ..verify.workers import dask_workers
    from .progress import progress_bar

    with tempfile.TemporaryDirectory() as cache, progress_bar() as progress, redirect_stdout(sys.stderr):
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", cache)
        # joblib replaces a worker whose memory has grown, between two jobs. Nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        if scheduler is None:
            yield settings, progress
        else:
            with dask_workers(scheduler) as threads:
                yield replace(settings, jobs=threads, remote=True), progress


def _summary(results: Sequence["ClaimResult"]) -> str:
    from ..verify.results import tally

    return "\n\n".join([*(f"\n{result}" for result in results if not result.as_expected), tally(results)])


def _finish(results: Sequence["ClaimResult"]) -> None:
    if not all(result.as_expected for result in results):
        raise typer.Exit(1)
