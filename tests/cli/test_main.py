import os
from importlib.metadata import version

import numpy as np


def test_version(rmtsym):
    assert rmtsym("--version").stdout == f"rmtsym {version('rmtsym')}\n"


def test_signs_that_the_terminal_lacks_are_spelled(rmtsym, derivation_file):
    path = derivation_file('d.identity("τ≤Δ中", "", lambda: (1, 1))')
    done = rmtsym("verify", path, "--jobs", 1, fresh=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stdout.split()[0]) == (0, r"mine.tau<=Delta\u4e2d")


def test_samples_in_columns(rmtsym, tmp_path):
    np.save(tmp_path / "t.npy", np.random.default_rng(0).normal(size=(5, 40)))
    assert rmtsym("cluster", "t.npy", "-k", 2, "--transpose").stdout.startswith("40 rows of 5 features. Each column is")
