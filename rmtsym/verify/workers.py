"""Worker processes that end with their parent, however it ends."""

import os
import threading
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import joblib


def workers(jobs: int, **options: Any) -> joblib.Parallel:
    """joblib's pool, which hands out one job at a time."""
    return joblib.Parallel(n_jobs=jobs, batch_size=1, initializer=_watch, initargs=(_lifeline()[0],), **options)


@cache
def _lifeline() -> tuple[Connection, Connection]:
    """Only this process holds the writing end, so the system closes the pipe even if it is killed outright."""
    return Pipe(duplex=False)


def _watch(lifeline: Connection) -> None:
    def wait() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
