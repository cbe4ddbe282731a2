"""Verdicts and the evidence behind them, as plain data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..core.results import Grid, Part, Result
from .claims import Verdict


@dataclass(frozen=True)
class Measurement:
    """The formula beside the simulation at one size (None for an exact claim)."""

    size: int | None
    predicted: float
    simulated: float
    standard_error: float
    replicates: int


@dataclass(frozen=True)
class Evidence:
    """What was found at one point. For a formula with several components, this is the one that decided.

    `resolution` is the half-width of the interval, relative to the formula. For a rate it is that of the exponent.
    """

    verdict: Verdict
    point: dict[str, str]
    predicted: float | None = None
    interval: tuple[float, float] | None = None
    margin: float | None = None
    measurements: Sequence[Measurement] = ()
    note: str = ""
    calls: int = 0
    resolution: float | None = None

    @property
    def reach(self) -> float:
        """How far the interval reaches from the formula, in margins."""
        assert self.interval and self.margin and self.predicted is not None
        return max(abs(end - self.predicted) for end in self.interval) / self.margin

    def __str__(self) -> str:
        lines = ["at " + ", ".join(f"{name} = {value}" for name, value in self.point.items())] if self.point else []
        if self.predicted is not None and self.interval:
            lines.append(f"formula {self.predicted:.6g}; found {written(self.interval)}")
        lines += [
            (f"  p = {m.size}: " if m.size else "  ")
            + f"predicted {m.predicted:.6g}, simulated {m.simulated:.6g} ± {m.standard_error:.2g}"
            + f" ({m.replicates:,} replicates)"
            for m in self.measurements
        ]
        return "\n".join([*lines, self.note] if self.note else lines)


@dataclass(frozen=True, repr=False)
class ClaimResult(Result):
    """The verdict on a claim. `repeat` is the command that reaches it again.

    `resolution` is that of the evidence that decided: the coarsest, if every point had to pass.
    """

    id: str
    kind: str
    statement: str
    verdict: Verdict
    expected: Verdict
    tolerance: float
    evidence: Sequence[Evidence]
    repeat: str
    approximate: bool = False
    resolution: float | None = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "resolution", self.deciding.resolution)

    @property
    def as_expected(self) -> bool:
        return self.verdict == self.expected

    @property
    def deciding(self) -> Evidence:
        alike = (evidence for evidence in self.evidence if evidence.verdict == self.verdict)
        return max(alike, key=lambda evidence: evidence.resolution or 0)

    @property
    def sharpness(self) -> str:
        """The resolution in words, to follow the verdict."""
        if not self.resolution:
            return "" if self.resolution is None else "exactly"
        width = self._written(self.resolution)
        # A share of a formula that is smaller than the width says nothing.
        if self.resolution >= 1 and self.kind != "rate" and (interval := self.deciding.interval):
            width = f"{(interval[1] - interval[0]) / 2:.2g} in absolute terms"
        if self.approximate:
            return f"within {self._written(self.tolerance)}, at ±{width}"
        return f"{'to' if self.verdict == 'confirmed' else 'at'} ±{width}"

    @property
    def outcome(self) -> str:
        """Such as "confirmed to ±0.6%"."""
        words = f"{self.verdict}{' as an approximation' * self.approximate} {self.sharpness}".strip()
        return words + " in the exponent" * bool(self.kind == "rate" and self.resolution)

    def _written(self, width: float) -> str:
        return f"{width:.2g}".replace("e-0", "e-") if self.kind == "rate" else percent(width)

    @property
    def _beside_expected(self) -> str:
        if self.as_expected:
            return self.outcome + " (as expected: an erratum)" * (self.expected == "refuted")
        return f"{self.outcome}, but expected {self.expected}"

    def line(self, width: int = 0) -> str:
        """One line of a list of verdicts, whose longest id has this `width`."""
        return f"{self.id:<{width}}  {self._beside_expected}"

    def __repr__(self) -> str:
        return f"{self.id}: {self._beside_expected}"

    def __str__(self) -> str:
        return "\n".join(filter(None, [repr(self), str(self.deciding), self.repeat and f"repeat with: {self.repeat}"]))

    def parts(self) -> Iterable[Part]:
        return [_table([self]), *str(self.deciding).splitlines()]


class Results(Result, list[ClaimResult]):
    """The verdicts of a run."""

    def __repr__(self) -> str:
        width = max((len(result.id) for result in self), default=0)
        return "\n".join([*(result.line(width) for result in self), tally(self)])

    def parts(self) -> Iterable[Part]:
        surprises = [line for result in self if not result.as_expected for line in str(result).splitlines()]
        return [_table(self), *surprises, tally(self)]


def _table(results: Sequence[ClaimResult]) -> Grid:
    def row(result: ClaimResult) -> list[str]:
        found = result.deciding
        numbers = [f"{found.predicted:.6g}", written(found.interval)] if found.interval else ["", found.note]
        return [result.id, result.statement, *numbers, result._beside_expected]

    return Grid(["Claim", "Statement", "Formula", "Found", "Verdict"], list(map(row, results)))


def written(interval: tuple[float, float]) -> str:
    return f"[{interval[0]:.6g}, {interval[1]:.6g}]"


def percent(share: float) -> str:
    """To two digits. A share too small to read as a percentage is given as it is."""
    return f"{float(f'{100 * share:.2g}'):g}%" if share >= 1e-5 else f"{share:.0e}".replace("e-0", "e-")


def tally(results: Sequence[ClaimResult]) -> str:
    """The verdict counts, as a sentence."""
    confirmed = sum(result.as_expected and result.verdict == "confirmed" for result in results)
    errata = sum(result.as_expected and result.verdict == "refuted" for result in results)
    unexpected = len(results) - confirmed - errata
    counts = [
        f"{confirmed} confirmed",
        *([f"{errata} refuted as {'errata' if errata > 1 else 'an erratum'}"] if errata else []),
    ]
    closing = f"{unexpected} NOT as expected" if unexpected else "all as expected"
    return f"{len(results)} claim{'s' * (len(results) != 1)}: {', '.join(counts)}; {closing}."
