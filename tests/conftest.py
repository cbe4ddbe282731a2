import gc
import subprocess
import sys
import textwrap

import pytest
from hypothesis import settings

pytest_plugins = ["pytester"]

# The derivations leave millions of objects alive, and each full collection takes seconds to visit them.
gc.set_threshold(50_000, 20, 20)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture
def rmtsym(tmp_path):
    """Runs the command in a fresh process, in an empty folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "rmtsym", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, **options)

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
