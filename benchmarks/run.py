"""Print the benchmarks as Markdown tables: ``python benchmarks/run.py [TOPIC ...]``."""

import sys
from importlib import import_module
from pathlib import Path

from harness import HEADER, show

TOPICS = sorted(
    {path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "harness", "calibration", "reports"}
)


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(TOPICS):
        sys.exit(f"There is no topic {min(unknown)}. The topics are {', '.join(TOPICS)}.")
    for name in sys.argv[1:] or TOPICS:
        topic = import_module(name)
        print(f"\n## {name}\n")
        show(getattr(topic, "HEADER", HEADER), topic.rows())


if __name__ == "__main__":
    main()
