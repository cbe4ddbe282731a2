"""Compiling with pdflatex, away from the user's folder."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import NotComputable

_MAX_PASSES = 5


def compiled(files: Mapping[str, bytes], main: str) -> bytes | None:
    """The PDF, or None where pdflatex is not installed."""
    return typeset(files, main)[0] if shutil.which("pdflatex") else None


def typeset(files: Mapping[str, bytes], main: str) -> tuple[bytes, str]:
    """The PDF and TeX's log, once references and table widths have settled."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, contents in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents)
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", main]
        for _ in range(_MAX_PASSES):
            run = subprocess.run(
                command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, check=False,
                env=os.environ | {"max_print_line": "1000"},
            )  # fmt: skip
            log = run.stdout.decode(errors="replace")
            if run.returncode:
                cause = re.search(r"^! (.*?)(^l\.\d+.*?$|\n\n)", log, re.MULTILINE | re.DOTALL)
                raise NotComputable(f"pdflatex failed: {' '.join((cause.group() if cause else log[-300:]).split())}")
            if "Rerun" not in log:
                break
        return (folder / main).with_suffix(".pdf").read_bytes(), log
