"""How hard a run tries."""

from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError


@dataclass(frozen=True)
class RunEffort:
    """Points drawn besides a claim's own, examples for an identity, and the factors on the calls that an undecided
    claim may have, and on those that only sharpen a confirmed one."""

    points: int
    examples: int
    budget: int
    polish: int


EFFORTS = {"quick": RunEffort(0, 25, 1, 1), "default": RunEffort(2, 100, 2, 1), "thorough": RunEffort(10, 1000, 8, 8)}
MAX_JOBS = 4096


@dataclass(frozen=True)
class Settings:
    """Verdicts depend on `seed`, `effort` and `data`, never on `jobs`, or on whether those are `remote` workers."""

    seed: int = 0
    effort: str = "quick"
    jobs: int = 1
    data: Path | None = None
    remote: bool = False

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise InputError(f"unknown effort {self.effort!r}: choose {', '.join(EFFORTS)}")
        if self.seed < 0:
            raise InputError(f"the seed must not be negative, and is {self.seed}")
        if not 1 <= self.jobs <= MAX_JOBS:
            raise InputError(f"the number of jobs must lie between 1 and {MAX_JOBS}, and is {self.jobs}")
        if self.data is not None and not self.data.is_dir():
            raise InputError(f"there is no data folder {self.data}")
