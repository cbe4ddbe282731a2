"""Workers: local processes that end with their parent, however it ends, or those of a Dask cluster."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import joblib

from ..core.errors import InputError
from ..core.memory import collect_rarely

_WAIT_SECONDS = 10


def workers(jobs: int, **options: Any) -> joblib.Parallel:
    """joblib's pool, which hands out one job at a time."""
    return joblib.Parallel(n_jobs=jobs, batch_size=1, initializer=_start, initargs=(_lifeline()[0],), **options)


@contextmanager
def dask_workers(address: str) -> Iterator[int]:
    """Routes joblib to the scheduler at `address`, and gives the number of its workers' threads."""
    # Given anything else, Dask would start a cluster of its own, on addresses that nobody chose.
    if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d+", address):
        raise InputError(f"a scheduler's address looks like tcp://HOST:PORT, not {address!r}")
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install rmtsym with its extra, as in pip install '.[dask]'")
    from distributed import Client

    try:
        client = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except OSError as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise InputError(f"the scheduler at {address} has no workers")
        with joblib.parallel_config(backend="dask", client=client):
            yield threads


@cache
def _lifeline() -> tuple[Connection, Connection]:
    """Only this process holds the writing end, so the system closes the pipe even if it is killed outright."""
    return Pipe(duplex=False)


def _start(lifeline: Connection) -> None:
    collect_rarely()

    def wait() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
