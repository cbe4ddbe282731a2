"""Replicates on workers: the same results, and nothing left behind."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
import pytest

# Each call notes its process, and is slow enough to be sent to a worker.
SLOW = """
    import functools, os, pathlib, time

    @functools.cache
    def degrees():
        return 3

    def simulate(rng):
        pathlib.Path(FOLDER, f"{os.getpid()}.pid").touch()
        end = time.process_time() + 0.02
        while time.process_time() < end:
            pass
        return rng.chisquare(degrees(), REPLICATES)

    d.exact("mean", "", 3, simulate, cost=1000)
"""


@pytest.fixture
def slow_file(derivation_file, tmp_path):
    return lambda replicates: derivation_file(
        SLOW.replace("FOLDER", repr(str(tmp_path))).replace("REPLICATES", str(replicates))
    )


def busy(folder):
    return {int(path.stem) for path in folder.glob("*.pid")}


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_any_number_of_workers_gives_the_same_results(rmtsym, slow_file, tmp_path):
    path = slow_file(200)
    alone, shared = (rmtsym("verify", path, "--json", "--jobs", jobs, fresh=jobs > 1) for jobs in (1, 3))
    assert json.loads(alone.stdout)["claims"][0]["verdict"] == "confirmed"
    assert alone.stdout == shared.stdout
    assert len(busy(tmp_path)) > 2


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)])
def test_an_interrupt_leaves_no_worker(slow_file, tmp_path, stop):
    command = [sys.executable, "-m", "rmtsym", "verify", slow_file(1), "--jobs", "2"]
    # A job in the background inherits an ignored Ctrl-C, which one in a terminal does not.
    hears = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=hears) as run:
        try:
            wait_until(lambda: len(busy(tmp_path)) == 3)
            family = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
            stop(run.pid)
            errors = run.communicate(timeout=30)[1]
        finally:
            run.kill()
    assert run.returncode in (130, 143)
    assert "Traceback" not in errors
    wait_until(lambda: not any(map(alive, family)), seconds=10)


def test_workers_end_with_a_parent_that_is_killed(slow_file, tmp_path):
    with subprocess.Popen([sys.executable, "-m", "rmtsym", "verify", slow_file(1), "--jobs", "2"]) as run:
        try:
            wait_until(lambda: len(busy(tmp_path)) == 3)
            family = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
        finally:
            run.kill()
    wait_until(lambda: not any(map(alive, family)), seconds=30)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(rmtsym, slow_file, tmp_path):
    path = slow_file(100)
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, Path(__file__).with_name("loopback_dask.py"), *arguments]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler")
        address = scheduler.stdout.readline().strip()
        workers = [start("worker", address) for _ in range(2)]
        assert all(worker.stdout.readline().startswith("tcp://127.0.0.1:") for worker in workers)
        run = start("rmtsym", "verify", path, "--json", "--scheduler", address)
        wait_until(lambda: {worker.pid for worker in workers} <= busy(tmp_path))
        assert run.poll() is None
        workers[0].kill()
        output = run.communicate(timeout=120)[0]
        assert (run.returncode, scheduler.poll(), workers[1].poll()) == (0, None, None)
    assert output == rmtsym("verify", path, "--json", "--jobs", 1).stdout


def test_an_address_that_would_start_a_cluster_is_refused(rmtsym, slow_file):
    run = rmtsym("verify", slow_file(1), "--scheduler", "")
    assert (run.returncode, "tcp://HOST:PORT" in run.stderr) == (2, True)
