"""BLAS threads. NumPy and SciPy each bring a pool whose idle threads spin, so a job that alternates between the two
on small matrices is several times faster on one thread."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the limit reaches it)
from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# From about this order of matrix on, threads gain more than they cost.
_LARGE = 1000
_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """threadpoolctl's own block first describes every library, which takes as long as a small fit."""
    counts = [(pool, count) for pool in _pools().lib_controllers if (count := pool.num_threads) != 1]
    try:
        for pool, _ in counts:
            pool.set_num_threads(1)
        yield
    finally:
        for pool, count in counts:
            pool.set_num_threads(count)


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
