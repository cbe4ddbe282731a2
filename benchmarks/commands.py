"""Whole processes, in wall time, so run this on an idle machine."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from harness import Row

LONG_CHECK = """
import numpy as np
import rmtsym as rs

def top(rng, p):
    z = rng.standard_normal((p, 2 * p))
    return np.linalg.eigvalsh(z @ z.T)[-1] / (2 * p)

d = rs.Derivation("edge")
# Too tight to decide, so the whole budget is spent.
d.limit("top", "", (1 + 0.5**0.5) ** 2, top, sizes=(128, 256, 512, 1024), tolerance=0.001, budget=150)
"""


def wall(*arguments: str, repeats: int = 5) -> tuple[float, bytes]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, check=False).stdout
        times.append(time.perf_counter() - start)
    return min(times), output


def watched(job: str, *arguments: str) -> Row:
    """One run of a command, with the peak resident memory of all its processes together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "rmtsym", *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    outcome = f"exit status {process.returncode}; {peak / 1e9:.2f} GB"
    return Row(job, time.perf_counter() - start, accuracy=outcome)


def rows() -> Iterator[Row]:
    yield Row("import rmtsym", wall("-c", "import rmtsym")[0])
    yield Row("rmtsym --help", wall("-m", "rmtsym", "--help")[0])
    yield watched("rmtsym rates", "rates")
    with tempfile.TemporaryDirectory() as folder:
        yield watched("rmtsym report robust", "report", "robust", "--out", f"{folder}/robust")
        yield watched("rmtsym report", "report", "--out", f"{folder}/all")
        path = Path(folder, "edge.py")
        path.write_text(LONG_CHECK)
        (one, alone), (two, shared) = (
            wall("-m", "rmtsym", "verify", str(path), "--json", "--jobs", jobs, repeats=1) for jobs in "12"
        )
    yield Row(
        "a long check on two workers",
        two,
        "one worker",
        one,
        "same output" if alone and alone == shared else "OUTPUTS DIFFER",
    )
