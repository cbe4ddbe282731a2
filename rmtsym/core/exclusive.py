"""Arb and mpmath each keep one precision for the whole process, so threads take turns at work that sets either."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TURN = threading.RLock()


@contextmanager
def exclusive() -> Iterator[None]:
    """For work in mpmath, which SymPy's evalf is too. It also decorates a function, and it nests."""
    with _TURN:
        yield


@contextmanager
def arb_precision(bits: int) -> Iterator[None]:
    """Arb works to `bits` here, whatever other threads do."""
    from flint import ctx

    with _TURN, ctx.workprec(bits):
        yield
