"""BLAS threads. NumPy and SciPy each bring a pool whose idle threads spin, so a job that alternates between the two
on small matrices is several times faster on one thread."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the limit reaches it)
from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# From about this order of matrix on, threads gain more than they cost.
_LARGE = 1000
_pools = cache(ThreadpoolController)
_is_limited = ContextVar("is_limited", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """Setting the limit costs as much as a small fit, so it is not set again within its own block."""
    if _is_limited.get():
        yield
        return
    token = _is_limited.set(True)
    try:
        with _pools().limit(limits=1):
            yield
    finally:
        _is_limited.reset(token)


def threads_for(order: int) -> AbstractContextManager[Any]:
    return one_thread() if order < _LARGE else nullcontext()


def threads_by_size(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """The order of a call is the shorter side of its largest matrix, or the dimension `p` of its mixture."""

    @wraps(function)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        with threads_for(max(map(_order, [*arguments, *options.values()]), default=0)):
            return function(*arguments, **options)

    return limited


def _order(argument: object) -> int:
    shape = getattr(argument, "shape", ())
    order = min(shape) if len(shape) == 2 else getattr(argument, "p", 0)
    return order if isinstance(order, int) else 0
