"""What every benchmark shares: a clock, a row of results, and the table that they make."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the thread limit reaches it)
from threadpoolctl import threadpool_limits

HEADER = "Job", "rmtsym", "Peer", "Ratio", "Accuracy"


@dataclass(frozen=True)
class Row:
    """One job, timed for rmtsym and for its peer in the same run."""

    job: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    accuracy: str = ""

    def __iter__(self) -> Iterator[str]:
        peer = f"{self.peer}, {duration(self.theirs)}" if self.theirs else self.peer
        ratio = f"{self.theirs / self.ours:,.1f}x" if self.theirs else ""
        return iter((self.job, duration(self.ours), peer, ratio, self.accuracy))


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of `job`. A job that caches must clear its caches itself."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def in_r(package: str, job: str, output: str) -> tuple[float, list[float]] | None:
    """The least CPU time of `job` in R, and the numbers `output` made from its `result`. None without the package."""
    script = f"""
        if (!requireNamespace("{package}", quietly = TRUE)) quit()
        times <- sapply(1:3, function(run) sum(system.time(result <<- {job})[1:2]))
        cat(format(c(min(times), {output}), digits = 17))
    """
    if not shutil.which("Rscript"):
        return None
    printed = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True).stdout
    numbers = [float(word) for word in printed.split()]
    return (numbers[0], numbers[1:]) if numbers else None


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def show(header: tuple[str, ...], rows: Iterable[Iterable[str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured, on one thread."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    with threadpool_limits(1):
        for row in rows:
            print("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |", flush=True)
