"""A paper's references stay put when the derivation changes."""

import shutil
import subprocess
from importlib import resources

import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.report.pdf import typeset
from rmtsym.report.references import formula_file, table_labels
from rmtsym.report.tables import typeset_table
from rmtsym.verify.content import Table

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
x, y, z = sp.symbols("x y z_1")


def derivation(longer=False, named=True):
    d = rs.Derivation("mine")
    if longer:
        d.assume("A step that was added.", rs.equation(y, sp.Integer(999)))
        d.table("Added.", ["k"])(lambda: [["other"]])
    d.assume("", rs.equation(x, sp.Integer(111)), rs.equation(y, sp.Integer(222)))
    d.derive("", rs.equation(z, sp.Integer(333)), name="the_risk" if named else None)
    if named:

        @d.table("Wanted.", ["k"])
        def losses():
            return [["wanted"]]

        d.table("Also.", ["k"], name="second")(lambda: [["also"]])
    return d


def printed(d, body):
    files = formula_file(d, "mine")
    for table in (block for block in d.blocks if isinstance(block, Table)):
        labels = table_labels(d, table, "mine")
        files |= {f"tables/{label}.tex": typeset_table(table, table.rows(), *labels).encode() for label in labels}
    files["rmtsym.sty"] = resources.files("rmtsym.report").joinpath("templates/rmtsym.sty").read_bytes()
    head = r"\documentclass{article}\usepackage{lmodern,rmtsym}\pagestyle{empty}\begin{document}\input{formulas/mine}"
    pdf, _ = typeset(files | {"paper.tex": (head + body + r"\end{document}").encode()}, "paper.tex")
    return "".join(subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split())


@pytest.mark.parametrize("longer", [False, True])
def test_names_stay_put_and_numbers_count(longer):
    body = r"$\rmtuse{mine}{the_risk}$; $\rmtuse{mine}{x=}$; $\rmtuse{mine}{z_1=}$; $\rmtuse{mine}{1}$;"
    body += r"see \rmttableref{mine}{second}. \input{tables/mine--losses} \input{tables/mine--second}"
    text = printed(derivation(longer), body)
    assert text.startswith("z1=333;x=111;z1=333;" + ("y=999;" if longer else "x=111,y=222;") + "see2.")
    assert "wanted" in text and "also" in text and "other" not in text


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (r"$\rmtuse{mine}{the_risk}$", "No formula the_risk of mine"),
        (r"$\rmtuse{mine}{y=}$", "No formula y= of mine"),  # Two equations have that left side.
        (r"\rmttableref{mine}{losses}", "no table losses of mine"),
        (r"\input{tables/mine--losses}", "not found"),
    ],
)
def test_a_name_that_is_gone_is_an_error(body, error):
    with pytest.raises(rs.NotComputable, match=error):
        printed(derivation(longer=True, named=False), body)


def test_a_name_is_given_once_and_is_no_number():
    d = derivation()
    with pytest.raises(rs.InputError, match="two steps or tables named 'the_risk'"):
        d.assume("", x, name="the_risk")
    d.table("", ["k"], name="Losses")(lambda: [])
    with pytest.raises(rs.InputError, match="two tables named 'Losses'"):
        table_labels(d, d.blocks[-1], "mine")
    d.assume("", x, name="2")
    with pytest.raises(rs.InputError, match="must be a letter"):
        formula_file(d, "mine")
