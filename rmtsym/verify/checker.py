"""Verdicts on claims."""

import shlex
from dataclasses import replace

from .claims import Claim, Exact, Identity, Point, Rate, combined
from .comparison import Comparison, joined
from .draws import Draws
from .identities import compare
from .points import described, drawn_points, own_points, search
from .results import ClaimResult, Evidence
from .sequential import check_mean
from .settings import EFFORTS, Settings
from .slopes import check_slope
from .user_code import explained


class Checker:
    """Checks the claims of one derivation, each once, with the draws shared between them."""

    def __init__(self, settings: Settings, target: str = "") -> None:
        self._settings, self._target = settings, target
        self._effort = EFFORTS[settings.effort]
        self._draws = Draws(settings)
        self._results: dict[Claim, ClaimResult] = {}

    def check(self, claim: Claim) -> ClaimResult:
        if claim not in self._results:
            support = [self.check(other) for other in claim.rests_on] if isinstance(claim, Rate) else []
            with explained(f"claim {claim.id}"):
                evidence = self._identity(claim) if isinstance(claim, Identity) else self._pointwise(claim)
            if doubts := [result.id for result in support if result.verdict != "confirmed"]:
                note = f"the finite-p formula rests on {', '.join(doubts)}, which simulation did not confirm"
                evidence = [replace(found, verdict="inconclusive", note=note) for found in evidence]
            verdict = combined(found.verdict for found in evidence)
            self._results[claim] = ClaimResult(
                claim.id,
                claim.kind,
                claim.statement,
                verdict,
                claim.expected,
                claim.tolerance,
                evidence,
                self._command(claim),
                claim.approximate,
            )
        return self._results[claim]

    def _identity(self, claim: Identity) -> list[Evidence]:
        found: list[tuple[Comparison, Point]] = []

        def fails(point: Point) -> bool:
            found.append((compare(claim, point), point))
            return found[-1][0].verdict == "refuted"

        if not any(map(fails, own_points(claim))):
            search(claim, fails, self._effort.examples, self._settings.seed)
        if not found:
            return [Evidence("inconclusive", described(claim.at), note="the strategies in over= gave no point")]
        verdict = combined(comparison.verdict for comparison, _ in found)
        alike = [pair for pair in found if pair[0].verdict == verdict]
        # Hypothesis ends by running the simplest failing example again.
        (_, note, resolution), point = alike[-1]
        if verdict == "confirmed":
            _, remark, resolution = joined(comparison for comparison, _ in alike)
            note = ", ".join(filter(None, [f"holds at {len(found)} points" if len(found) > 1 else "holds", remark]))
            point = claim.at
        return [Evidence(verdict, described(point), note=note, resolution=resolution)]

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
