"""The derivations that a piece of code makes, whatever names it binds them to."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Made:
    """A derivation, and the files whose top levels were running when it was made or gained a claim, innermost first."""

    derivation: Any
    files: tuple[str, ...]

    def belongs_to(self, path: str) -> bool:
        """Whether the file at `path` did this, itself or in a thread, and not a module while being imported."""
        return self.files[:1] in ((), (path,))


# Not a context variable, which a thread of the recorded code would not see.
_records: list[list[Made]] = []


@contextmanager
def recording() -> Iterator[list[Made]]:
    _records.append([])
    try:
        yield _records[-1]
    finally:
        _records.pop()


def record(derivation: Any) -> None:
    """Called when a derivation is made, and when it gains a claim."""
    if not _records:
        return
    files, frame = [], inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "<module>" and not frame.f_code.co_filename.startswith("<"):
            files.append(frame.f_code.co_filename)
        frame = frame.f_back
    _records[-1].append(Made(derivation, tuple(files)))
