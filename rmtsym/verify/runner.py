"""Running a job on many targets, with progress."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

import joblib

from .checker import Checker
from .derivation import Derivation
from .results import ClaimResult
from .settings import Settings
from .targets import Target
from .workers import workers

Outcome = TypeVar("Outcome")
# Told what is being done, and which share of the whole is finished.
Progress = Callable[[str, float], None]
Job = Callable[[Target, Settings, Progress], list[Outcome]]


def silent(doing: str, share: float) -> None:
    """The `Progress` that shows nothing."""


def for_each(targets: Sequence[Target], job: Job[Outcome], settings: Settings, progress: Progress) -> list[Outcome]:
    """The outcomes of `job`, in the order of the targets.

    With targets enough, each worker takes whole ones, so that deriving and drawing run in parallel too.
    Otherwise, and on a cluster, which may not have the files, the workers share the replicates of each claim.
    """
    outcomes: list[Outcome] = []
    if settings.jobs > 1 and not settings.remote and len(targets) >= 2 * settings.jobs:
        parallel = workers(settings.jobs, return_as="generator", pre_dispatch="all")
        found = parallel(joblib.delayed(job)(target, replace(settings, jobs=1), silent) for target in targets)
        for done, target in enumerate(targets):
            progress(target.word, done / len(targets))
            outcomes += next(found)
        return outcomes
    for done, target in enumerate(targets):
        progress(f"{target.word}: deriving", done / len(targets))
        outcomes += job(target, settings, part(progress, done / len(targets), (done + 1) / len(targets)))
    return outcomes


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a stage that fills the shares from `start` to `end`."""
    return lambda doing, share: progress(doing, start + share * (end - start))


def check_claims(
    derivation: Derivation, target: Target, settings: Settings, progress: Progress, only: Sequence[str] = ()
) -> list[ClaimResult]:
    """The verdicts on all claims, or on those that match a name or a shell pattern in `only`."""
    checker = Checker(settings, target.word)
    claims = [c for c in derivation.claims if not only or any(matches(c.id, pattern) for pattern in only)]
    results = []
    for done, claim in enumerate(claims):
        progress(claim.id, done / len(claims))
        results.append(checker.check(claim))
    return results


def matches(identifier: str, pattern: str) -> bool:
    return identifier == pattern or fnmatchcase(identifier, pattern)


def verify_target(
    target: Target, settings: Settings, progress: Progress, only: Sequence[str] = ()
) -> list[ClaimResult]:
    with target.loaded(settings.data) as derivations:
        return [result for d in derivations for result in check_claims(d, target, settings, progress, only)]
