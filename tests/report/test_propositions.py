"""A section opens with its result, says nothing twice, and gives inputs that can be made again."""

import io
import shutil
import subprocess

import numpy as np
import pytest
import scipy.linalg
import sympy as sp

import rmtsym as rs
from rmtsym.report.repeats import displays
from rmtsym.verify.inputs import input_files, recipe

OWN = """
    p, n = sp.symbols("p n", positive=True, integer=True)
    C = rs.covariance("C", p)
    d.check_moments(rs.tr(rs.wishart("W", n, C)), {C: [1 + k * k / 7 for k in range(20)], n: 5})
    for _ in range(2):
        d.assume("This one sentence is long enough that it should be printed only a single time.")
    d.heading("Again")
    d.assume("This one sentence is long enough that it should be printed only a single time.")
"""


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_users_report_needs_no_extra_work(rmtsym, derivation_file, tmp_path):
    assert rmtsym("report", derivation_file(OWN)).returncode == 0
    text = " ".join(subprocess.check_output(["pdftotext", tmp_path / "reports/report.pdf", "-"]).decode().split())
    order = ["Proposition 1", "[assumed] Let W", "The exact mean", "In these", "2 confirmed", "Figure 1", "Claims and"]
    body = text[text.index(order[0]) :]
    assert sorted(order, key=body.index) == order
    assert text.count("only a single time") == text.count("1: “This one sentence is long") == 1
    (saved,) = (tmp_path / "reports/inputs").iterdir()
    assert saved.stem in text and np.load(saved)[7] == 8


def test_a_proposition_cites_the_latest_formula_under_its_label():
    d, (x, y) = rs.Derivation("mine"), sp.symbols("x y")
    d.assume("", rs.equation(x, sp.S(1)), rs.equation(y, sp.S(2)))
    d.derive("", rs.equation(x, sp.S(3)))
    d.proposition("Then", "x", "y")
    assert [(step.label, step.formulas[0].rhs) for step in d.clauses[0].steps] == [("derived", 3), ("assumed", 2)]
    for typed in ("z", rs.equation(x, y)):
        with pytest.raises(rs.InputError, match="proposition"):
            d.proposition("Then", typed)


@pytest.mark.parametrize(
    ("array", "files"),
    [
        (np.diag(np.linspace(0.5, 3, 96)), 0),
        (scipy.linalg.toeplitz(0.4 ** np.arange(30)), 0),
        (np.repeat([1, 1 / 3], [20, 5])[:, None], 0),
        (np.resize([0.5, 2], 31), 0),
        (np.random.default_rng(0).random((5, 7)), 1),
    ],
)
def test_a_recipe_gives_the_array_back(array, files):
    saved = input_files([array])
    names = vars(np) | {"toeplitz": scipy.linalg.toeplitz, "load": lambda path: np.load(io.BytesIO(saved[path]))}
    assert len(saved) == files
    np.testing.assert_allclose(eval(recipe(array), names), array, rtol=1e-12)


def test_a_formula_of_several_lines_is_printed_only_in_the_proposition():
    x, y, z = sp.symbols("x y z")
    long, short = rs.equation(y, sp.expand((1 + x) ** 25)), rs.equation(z, x)
    step = rs.Step("derived", "So", (long, short))
    assert displays(step, [long, short], "here")[0].endswith(r"= \text{the formula in Proposition~\ref{here}}")
    assert displays(step, [long, short], "here")[1] == displays(step, [], "here")[1] == r"z \allowbreak= x"
    assert "x^{25}" in displays(step, [short], "here")[0]
