"""Verdicts on claims."""

import shlex
from dataclasses import replace

from .claims import Claim, Exact, Identity, Point, Rate
from .draws import Draws
from .identities import failure
from .points import described, drawn_points, own_points, search
from .results import Evidence, Result, combined
from .sequential import check_mean
from .settings import EFFORTS, Settings
from .slopes import check_slope
from .targets import explained


class Checker:
    """Checks the claims of one derivation, each once, with the draws shared between them."""

    def __init__(self, settings: Settings, target: str = "") -> None:
        self._settings, self._target = settings, target
        self._effort = EFFORTS[settings.effort]
        self._draws = Draws(settings)
        self._results: dict[Claim, Result] = {}

    def check(self, claim: Claim) -> Result:
        if claim not in self._results:
            support = [self.check(other) for other in claim.rests_on] if isinstance(claim, Rate) else []
            with explained(f"claim {claim.id}"):
                evidence = self._identity(claim) if isinstance(claim, Identity) else self._pointwise(claim)
            if doubts := [result.id for result in support if result.verdict != "confirmed"]:
                note = f"the finite-p formula rests on {', '.join(doubts)}, which simulation did not confirm"
                evidence = [replace(found, verdict="inconclusive", note=note) for found in evidence]
            verdict = combined(found.verdict for found in evidence)
            self._results[claim] = Result(
                claim.id, claim.kind, claim.statement, verdict, claim.expected, claim.tolerance, evidence,
                self._command(claim), claim.approximate,
            )  # fmt: skip
        return self._results[claim]

    def _identity(self, claim: Identity) -> list[Evidence]:
        outcomes: list[Evidence | None] = []

        def fails(point: Point) -> bool:
            note = failure(claim, point)
            outcomes.append(Evidence("refuted", described(point), note=note) if note else None)
            return bool(note)

        if any(map(fails, own_points(claim))) or search(claim, fails, self._effort.examples, self._settings.seed):
            # Hypothesis ends by running the simplest failing example again.
            return [next(filter(None, reversed(outcomes)))]
        passed = len(outcomes)
        note = f"holds at {passed} points" if passed != 1 else "holds"
        return [Evidence("confirmed" if passed else "inconclusive", described(claim.at), note=note)]

    def _pointwise(self, claim: Claim) -> list[Evidence]:
        points = own_points(claim)
        # An erratum's printed form is tried where it is far off; elsewhere it may well be close to the truth.
        further = self._effort.points if claim.expected == "confirmed" else 0
        points += drawn_points(claim, further + 1 - len(points), self._settings.seed)
        evidence: list[Evidence] = []
        for point in points:
            if isinstance(claim, Exact):
                found = check_mean(claim, point, self._draws, self._effort, len(points))
            else:
                assert isinstance(claim, Rate)
                found = check_slope(claim, point)
            evidence.append(replace(found, point=described(point)))
            if found.verdict == "refuted":
                break
        return evidence

    def _command(self, claim: Claim) -> str:
        if not self._target:
            return ""
        settings = self._settings
        options = ["--claim", claim.id, "--seed", str(settings.seed), "--effort", settings.effort]
        data = ["--data", str(settings.data)] if settings.data else []
        return shlex.join(["rmtsym", "verify", self._target, *options, *data])
