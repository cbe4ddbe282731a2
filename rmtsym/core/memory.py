"""The limit on one array of doubles, the reuse of arrays' memory, and the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from .errors import InputError

# The most entries of one array: 2 GB.
MOST_ENTRIES = 250_000_000


def check_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(
            f"this needs an array of {entries:,} numbers, and the limit is {MOST_ENTRIES:,}: "
            "use smaller sizes, or fewer draws or points"
        )


@cache
def keep_freed_memory() -> None:
    """GNU's allocator hands large freed blocks back to the system, and a simulator then pays for fresh pages in every
    replicate. It keeps them up to the size of the largest that it has freed so far, if that is under 32 MB."""
    bytes(31 << 20)


def collect_rarely() -> None:
    """For a process of our own. Derivations leave millions of objects alive, and each full collection visits them."""
    gc.set_threshold(50_000, 20, 20)


@contextmanager
def without_gc() -> Iterator[None]:
    """An expansion makes millions of small objects that stay in use. Searching them for garbage can double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
