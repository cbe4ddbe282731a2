import subprocess
import sys
import textwrap

import pytest
from hypothesis import settings
from warm_python import TIMEOUT, WarmPython

from rmtsym.core.memory import collect_rarely, keep_freed_memory

pytest_plugins = ["pytester"]

collect_rarely()
keep_freed_memory()

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def warm_python():
    with WarmPython() as python:
        yield python


@pytest.fixture
def rmtsym(tmp_path, warm_python):
    """Runs the command in a process of its own, in an empty folder.

    A `fresh` one starts its own interpreter too, with its own hash seed, encoding and order of imports.
    """

    def run(*arguments, fresh=False, env=None):
        if not fresh:
            return warm_python.run(["rmtsym", *arguments], tmp_path, env)
        command = [sys.executable, "-m", "rmtsym", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT, env=env)

    return run


@pytest.fixture
def derivation_file(tmp_path):
    """Writes a derivation file whose body can use np, sp, rs and d."""

    def write(body, name="mine", title="Mine"):
        head = f"import numpy as np, sympy as sp\nimport rmtsym as rs\nd = rs.Derivation({name!r}, {title!r})\n"
        path = tmp_path / "mine.py"
        path.write_text(head + textwrap.dedent(body), encoding="utf-8")
        return path

    return write
