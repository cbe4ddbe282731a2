"""Putting a report into a folder that may hold an earlier one, and the user's own files.

A manifest there lists what rmtsym wrote, with checksums. Only a file that still matches it is replaced or removed.
"""

import hashlib
import json
import re
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from ..core.errors import InputError

MANIFEST = ".rmtsym-manifest.json"
FORMAT_VERSION = 1


def require_ours(folder: Path, paths: Iterable[str]) -> set[str]:
    """The files in `folder` that rmtsym wrote. Refuses if writing `paths` would touch any other."""
    ours = _ours(folder)
    for path in paths:
        target = folder / path
        blocked = [parent for parent in target.parents if parent.exists() and not parent.is_dir()]
        if blocked:
            raise InputError(f"{blocked[0]} is a file, where the report needs a folder: choose another --out")
        if path not in ours and (target.exists() or target.is_symlink()):
            raise InputError(
                f"{target} was not written by rmtsym, or was edited since: move it, or choose another --out"
            )
    return ours


def publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write every file beside its place, then move them all in, or none."""
    ours = require_ours(folder, files)
    manifest = {"format_version": FORMAT_VERSION, "files": {path: _checksum(files[path]) for path in sorted(files)}}
    contents = {**files, MANIFEST: (json.dumps(manifest, indent=1) + "\n").encode()}
    folder.mkdir(parents=True, exist_ok=True)
    with _signals_held(), tempfile.TemporaryDirectory(prefix=".rmtsym-", dir=folder) as name:
        staging = Path(name)
        old = [*sorted(ours), *([MANIFEST] if (folder / MANIFEST).exists() else [])]
        moves = [(folder / path, staging / f"old-{index}") for index, path in enumerate(old)]
        for index, (path, data) in enumerate(contents.items()):
            (staging / f"new-{index}").write_bytes(data)
            (folder / path).parent.mkdir(exist_ok=True)
            moves.append((staging / f"new-{index}", folder / path))
        _move_all(moves)
    for emptied in {(folder / path).parent for path in ours} - {folder}:
        with suppress(OSError):
            emptied.rmdir()


def keep_failed(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Put a run that did not compile beside the report, in the first folder where it replaces nothing of the user's."""
    for number in count(1):
        place = folder / ("failed" if number == 1 else f"failed-{number}")
        if not place.exists():
            break
        with suppress(InputError):
            require_ours(place, files)
            break
    publish(place, files)
    return place


def remove_failed(folder: Path) -> None:
    """Remove what `keep_failed` wrote, unless the user has worked on it since."""
    for place in (path for path in folder.iterdir() if re.fullmatch(r"failed(-\d+)?", path.name)):
        with suppress(InputError):
            present = {path.relative_to(place).as_posix() for path in place.rglob("*") if not path.is_dir()}
            if not place.is_symlink() and present == {MANIFEST, *_ours(place)} and "report.pdf" not in present:
                shutil.rmtree(place)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _ours(folder: Path) -> set[str]:
    if not (folder / MANIFEST).is_file():
        return set()
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged: remove that report, or choose another --out") from error
    inside = (path for path in listed if (folder / path).resolve().is_relative_to(folder.resolve()))
    return {p for p in inside if (folder / p).is_file() and _checksum((folder / p).read_bytes()) == listed[p]}


def _checksum(contents: bytes) -> str:
    # Git may change line ends on checkout, which is no edit.
    return hashlib.sha256(contents.replace(b"\r\n", b"\n")).hexdigest()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C and a request to terminate wait until the block is over."""
    held: list[int] = []
    handlers = {s: signal.signal(s, lambda number, _: held.append(number)) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)
