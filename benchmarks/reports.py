"""The report on the two papers, against that of another checkout: ``python benchmarks/reports.py PATH [TARGET ...]``.

Each runs once, in one process on one thread, with this environment's libraries. The times are of CPU, LaTeX included.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import duration, show

HERE = Path(__file__).resolve().parent.parent
_RUN = "from rmtsym.cli.main import main; main()"


def on_the_papers(checkout: Path) -> list[str]:
    """The built-in derivations that name a source."""
    folder = next(path for path in (checkout / "derivations", checkout / "src/rmtsym/derivations") if path.is_dir())
    return [path.stem.replace("_", "-") for path in sorted(folder.glob("[!_]*.py")) if "source=" in path.read_text()]


def report(checkout: Path, targets: list[str]) -> tuple[float, float, list[dict[str, Any]]]:
    """The seconds, the most memory in MB, and the claims."""
    package = checkout / "src" if (checkout / "src/rmtsym").is_dir() else checkout
    environment = os.environ | {"PYTHONPATH": str(package), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _RUN, "report", *(targets or on_the_papers(checkout)), "--jobs", "1"]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if not (results := Path(folder, "reports/results.json")).is_file():
            sys.exit(f"The report of {checkout} failed, with the status {process.returncode}.")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.loads(results.read_text())["claims"]


def resolutions(claims: list[dict[str, Any]]) -> dict[str, float]:
    """The widest interval of each simulated claim that is confirmed, as a share of its margin, times the tolerance."""
    return {
        claim["id"]: claim["tolerance"] * max((e["interval"][1] - e["interval"][0]) / 2 / e["margin"] for e in evidence)
        for claim in claims
        if claim["verdict"] == "confirmed" and (evidence := [e for e in claim["evidence"] if e["calls"]])
    }


def main() -> None:
    if len(sys.argv) < 2 or not Path(sys.argv[1], "pyproject.toml").is_file():
        sys.exit(__doc__)
    runs = {name: report(path, sys.argv[2:]) for name, path in (("other", Path(sys.argv[1]).resolve()), ("this", HERE))}
    rows = []
    for name, (seconds, memory, claims) in runs.items():
        expected = sum(claim["verdict"] == claim["expected"] for claim in claims)
        times = map(duration, (seconds, seconds / len(claims)))
        rows.append([name, str(len(claims)), str(expected), *times, f"{memory:.0f} MB"])
    show(("Checkout", "Claims", "As expected", "Time", "For each claim", "Memory"), rows)
    other, this = (seconds / len(claims) for seconds, _, claims in runs.values())
    print(f"\nA claim here takes {this / other:.2f} of the time.")
    before, after = (resolutions(claims) for *_, claims in runs.values())
    if len(ratios := [after[name] / before[name] for name in before.keys() & after.keys()]) > 1:
        low, *_, high = deciles = statistics.quantiles(ratios, n=10, method="inclusive")
        spread = f"{deciles[4]:.2f} of the width at the median, and {low:.2f} to {high:.2f} for four in five"
        print(f"The intervals of the {len(ratios)} simulated claims that both have take {spread}.")


if __name__ == "__main__":
    main()
