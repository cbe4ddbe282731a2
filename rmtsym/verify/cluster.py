"""Sending a run's replicates to a Dask cluster."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import joblib

from ..core.errors import InputError

_WAIT_SECONDS = 10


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
