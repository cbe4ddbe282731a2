"""Compiling with pdflatex, away from the user's folder."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import NotComputable

_MAX_PASSES = 5
# A pass may take this long, and a second more for each 5 kB of source. A real one takes under a tenth of that.
_SECONDS = 30
_LOG_WIDTHS = {"max_print_line": "1000", "error_line": "254", "half_error_line": "200"}


def typeset(files: Mapping[str, bytes], main: str) -> tuple[bytes, str]:
    """The PDF and TeX's log, once references and table widths have settled."""
    sources = {path: contents.decode(errors="replace") for path, contents in files.items() if path.endswith(".tex")}
    seconds = _SECONDS + sum(map(len, sources.values())) // 5000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, contents in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents)
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "-file-line-error"]
        command += [f"-jobname={Path(main).stem}", rf"\errorcontextlines=99 \input{{{main}}}"]
        for _ in range(_MAX_PASSES):
            try:
                run = subprocess.run(
                    command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, check=False,
                    env=os.environ | _LOG_WIDTHS, timeout=seconds,
                )  # fmt: skip
            except subprocess.TimeoutExpired as late:
                where = _last_opened((late.stdout or b"").decode(errors="replace"), sources) or main
                raise NotComputable(f"pdflatex was stopped after {seconds} s, in {where}.") from None
            log = run.stdout.decode(errors="replace")
            if run.returncode:
                raise NotComputable(_failure(log, sources, main))
            if "Rerun" not in log:
                break
        return (folder / main).with_suffix(".pdf").read_bytes(), log


def _last_opened(log: str, sources: Mapping[str, str]) -> str | None:
    return next((path for path in reversed(re.findall(r"\(\./([^\s()]+)", log)) if path in sources), None)


def _failure(log: str, sources: Mapping[str, str], main: str) -> str:
    """TeX's complaint, with the line of source that caused it.

    TeX gives the line where a macro's arguments end, which for a table is its last. The text that it had read of
    each enclosing macro, innermost first, tells which line is meant.
    """
    error = re.search(r"^(?:!|\./(?P<path>\S+):(?P<line>\d+):) (?P<cause>.*)", log, re.MULTILINE)
    if error is None:
        return f"pdflatex failed: {' '.join(log[-300:].split())}"
    named = error["path"] in sources and "File ended" not in error["cause"]
    path = error["path"] if named else _last_opened(log, sources) or main
    lines = list(enumerate(sources[path].splitlines(), 1))[: int(error["line"]) if error["path"] == path else None]
    read = re.findall(r"^(?:<argument>|l\.\d+) (.*)", log[error.end() :], re.MULTILINE)
    # The end of what was read may follow a line break, so a shorter end is tried too.
    ends = [_squeezed(text)[-length:] for text in read if text.strip() for length in (30, 12)]
    suspects = [(number, line) for number, line in lines if _leaves_a_brace_open(line)]
    suspects += [(number, line) for end in ends for number, line in reversed(lines) if end in _squeezed(line)]
    if not suspects:
        return f"pdflatex could not set {path}: {error['cause']}\n    {' '.join(read[:1])}".rstrip()
    return f"pdflatex could not set {path}, line {suspects[0][0]}: {error['cause']}\n    {suspects[0][1][:2000]}"


def _leaves_a_brace_open(line: str) -> bool:
    """TeX notices that only at the end of the paragraph or the file."""
    return any(maths.count("{") != maths.count("}") for maths in re.sub(r"\\.", "", line).split("$")[1::2])


def _squeezed(text: str) -> str:
    return "".join(text.split())
