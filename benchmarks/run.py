"""Print the benchmarks as Markdown tables: ``python benchmarks/run.py [TOPIC ...]``."""

import runpy
import sys
from pathlib import Path

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the thread limit reaches it)
from threadpoolctl import threadpool_limits

HERE = Path(__file__).parent


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def main() -> None:
    topics = sys.argv[1:] or sorted({path.stem for path in HERE.glob("*.py")} - {"run", "harness", "calibration"})
    for topic in topics:
        print(f"\n## {topic}\n\n| Job | rmtsym | Peer | Ratio | Target | Accuracy |\n|---|---|---|---|---|---|")
        rows = runpy.run_path(str(HERE / f"{topic}.py"))["rows"]
        with threadpool_limits(1):
            for row in rows():
                peer = f"{row.peer}, {duration(row.theirs)}" if row.theirs else row.peer
                ratio = f"{row.theirs / row.ours:,.1f}x" if row.theirs else ""
                cells = [row.job, duration(row.ours), peer, ratio, row.target, row.accuracy]
                print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)


if __name__ == "__main__":
    main()
