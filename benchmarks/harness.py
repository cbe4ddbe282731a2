"""What every benchmark shares: a clock and a row of results."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One job, timed for rmtsym and for its peer in the same run."""

    job: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: str = ""
    accuracy: str = ""


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of `job`. A job that caches must clear its caches itself."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)
