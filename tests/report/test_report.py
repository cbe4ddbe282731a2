import json
import os
import re
import shutil
import subprocess
from importlib import resources
from pathlib import Path

import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.report import folder
from rmtsym.report.pdf import typeset
from rmtsym.report.tables import typeset_table
from rmtsym.report.templating import render
from rmtsym.report.typeset import breakable, display

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

AWKWARD = r"50% of A_b & C\input{x} é #1 $5 ~^ τ 中 n₁≳p⁻¹ --data"
EVERYTHING = f"""
    text = {AWKWARD!r}
    x, y = sp.symbols("x y")
    long = sp.expand((x + y + 1) ** 9)
    d.heading(text)
    d.assume(text, sp.Symbol(text) + sp.Function(text)(x))
    tall = sp.expand((x + y + 1) ** 22)
    wide = long / (1 + long), sp.log(long), x**long, sp.exp(long), tall
    d.derive(rs.Prose(r"5% of $\\tau$"), *(rs.equation(y, formula) for formula in wide))
    claim = d.exact(text, text, 3, lambda rng: rng.chisquare(3, 5000), at={{"law": text}})
    d.erratum(text, text, claim, predict=1)
    d.erratum("A_label_of_forty_characters_without_gaps", text, claim, predict=4)
    d.erratum("E1%", text, claim, predict=2)
    d.covers(text, claim, note=text)
    d.rate_row(text, dict(norm_mu=0, trace_dC=None, trace_dC2="undecided"), dict(norm_mu=1), note=text)
    d.table(text, [text, "b"])(lambda: [["[1] " + "word " * 50, sp.N(sp.pi, 200)], ["*", 1e-12]])
    d.table("Long.", ["k", "a header of many words " * 4])(lambda: [[k, f"row {{k}}"] for k in range(90)])
    for k in range(30):
        d.identity(f"run-{{k}}", "One of many. " * 5, lambda: (1, 1), at={{"group": k // 2}})
    d.erratum("E2", "", d.identity("sum", "", lambda: (long, long)), sides=lambda: (long / x, long))
    d.figure(text, text)(lambda figure, rng: figure.subplots().hist(rng.random(10)))
"""
SMALL = 'd.figure("f", "")(lambda figure: figure.subplots())\nd.identity("one", "", lambda: (1, 1))'


def contents(path):
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.fixture
def without_tex():
    return {"env": os.environ | {"PATH": ""}}


def pages(pdf):
    return subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode().split("\f")


@needs_tex
def test_awkward_text_stays_text_and_everything_stays_inside_the_margin(rmtsym, derivation_file, tmp_path):
    assert rmtsym("report", derivation_file(EVERYTHING, AWKWARD, AWKWARD)).returncode == 0
    files = contents(tmp_path / "reports")
    pdf, log = typeset(files, "report.tex")
    assert "Overfull" not in log
    assert "undefined" not in log
    assert r"50% of A_b & C\input{x} é #1 $5" in "".join(pages(pdf))
    continued = [page for page in pages(pdf) if re.search(r"\brow \d", page) or "run-" in page]
    assert len(continued) > 3 and all("a header of" in page or "Verdict" in page for page in continued)

    name = next(Path(path).stem for path in files if path.startswith("sections/"))
    for start in ("{article}", "[twocolumn]{amsart}"):
        paper = rf"""
            \documentclass{start} \usepackage{{lmodern,array}} \newcolumntype{{P}}{{c}}
            \usepackage{{reports/rmtsym}} \renewcommand{{\rmtfolder}}{{reports/}}
            \begin{{document}}
            \input{{reports/sections/{name}}} \input{{reports/formulas/{name}}}
            \begin{{table*}} \input{{reports/tables/{name}-1}} \end{{table*}}
            Table \ref{{rmt:table:{name}-1}} and \rmtformula{{\rmtuse{{{name}}}{{2}}}}
            \begin{{tabular}}{{P}} mine \end{{tabular}}
            \end{{document}}
        """
        log = typeset(contents(tmp_path) | {"paper.tex": paper.encode()}, "paper.tex")[1]
        assert "undefined" not in log
        assert "Overfull" not in log


@needs_tex
def test_the_closing_rule_of_a_long_table_never_gets_a_page_of_its_own():
    rows = r"\rmtrows[\rmtrule]{row\newline more}" * 30
    tables = "".join(
        rf"\vspace*{{{gap}pt}}\begin{{rmtlong}}{{0pt}}{{P{{1}}}}{{head}}{rows}\end{{rmtlong}}\clearpage"
        for gap in range(30)
    )
    paper = rf"\documentclass{{article}}\usepackage{{lmodern,rmtsym}}\begin{{document}}{tables}\end{{document}}"
    style = resources.files("rmtsym.report").joinpath("templates/rmtsym.sty").read_bytes()
    pdf, _ = typeset({"paper.tex": paper.encode(), "rmtsym.sty": style}, "paper.tex")
    assert all("row" in page for page in pages(pdf) if page)


@needs_tex
def test_a_short_table_is_never_split():
    d = rs.Derivation("mine")
    d.table("Caption.", ["head"])(lambda: [])
    table = typeset_table(d.blocks[0], [[f"cell{k}"] for k in range(6)], "t")
    body = "".join(rf"\newpage\noindent\rule{{1pt}}{{{height}pt}}{table}" for height in range(400, 550, 10))
    paper = rf"\documentclass{{article}}\usepackage{{lmodern,rmtsym}}\begin{{document}}{body}\end{{document}}"
    style = resources.files("rmtsym.report").joinpath("templates/rmtsym.sty").read_bytes()
    found = pages(typeset({"paper.tex": paper.encode(), "rmtsym.sty": style}, "paper.tex")[0])
    assert {(page.count("Caption"), page.count("cell")) for page in found} == {(0, 0), (1, 6)}


@pytest.mark.parametrize("kind", [str, rs.Prose])
def test_an_option_is_set_in_typewriter_type_and_a_dash_is_not(kind):
    text = kind("Give --data (--equal-norms), as on pages 1--2 -- or not.")
    for source in render("paragraph.tex", text=text), breakable(text, 16):
        assert re.findall(r"\\mbox\{\\texttt\{-\{\}-([a-z-]+)\}\}", source) == ["data", "equal-norms"]
        assert "--" not in source and source.count("texttt") == 2


def test_a_finding_rests_only_on_claims_of_its_own_derivation():
    foreign, d = rs.Derivation("other").identity("one", "", lambda: (1, 1)), rs.Derivation("mine")
    for record in lambda: d.covers("Eq. 1", foreign), lambda: d.erratum("E1", "", foreign, sides=lambda: (1, 2)):
        with pytest.raises(rs.InputError, match="not a claim of mine"):
            record()


def test_without_tex_everything_else_is_written(rmtsym, derivation_file, tmp_path, without_tex):
    run = rmtsym("report", derivation_file(SMALL), **without_tex)
    assert (run.returncode, "Install TeX Live" in run.stderr) == (0, True)
    files = contents(tmp_path / "reports")
    assert {"report.tex", "sections/mine.tex", "figures/mine--f.pdf"} <= files.keys()
    assert "report.pdf" not in files
    record = json.loads(files["results.json"])
    assert (record["format_version"], record["claims"][0]["verdict"]) == (1, "confirmed")
    assert {path.name for path in tmp_path.iterdir()} == {"mine.py", "reports"}


def test_a_failed_run_leaves_the_previous_report(rmtsym, derivation_file, tmp_path, without_tex):
    rmtsym("report", derivation_file(SMALL), **without_tex)
    before = contents(tmp_path / "reports")
    run = rmtsym("report", derivation_file(SMALL + '\nd.figure("g", "")(lambda figure: 1 / 0)'), **without_tex)
    assert (run.returncode, run.stderr) == (
        2,
        f"rmtsym: {tmp_path}/mine.py, line 6: ZeroDivisionError: division by zero\n",
    )
    assert contents(tmp_path / "reports") == before


def test_only_files_that_rmtsym_wrote_are_replaced_or_removed(tmp_path):
    folder.publish(tmp_path, {"report.tex": b"1", "figures/old.pdf": b"1", "figures/edited.pdf": b"1"})
    (tmp_path / "figures/edited.pdf").write_bytes(b"mine")
    (tmp_path / "notes.tex").write_bytes(b"mine")
    folder.publish(tmp_path, {"report.tex": b"2"})
    files = contents(tmp_path)
    assert files.pop(folder.MANIFEST)
    assert files == {"report.tex": b"2", "figures/edited.pdf": b"mine", "notes.tex": b"mine"}
    with pytest.raises(rs.InputError, match=r"notes\.tex was not written by rmtsym"):
        folder.publish(tmp_path, {"report.tex": b"3", "notes.tex": b"3"})
    assert (tmp_path / "report.tex").read_bytes() == b"2"


@pytest.mark.parametrize("failing", range(6))
def test_a_move_that_fails_is_rolled_back(tmp_path, monkeypatch, failing):
    folder.publish(tmp_path, {"a": b"1", "b/c": b"1"})
    before, replace, moves = contents(tmp_path), Path.replace, iter(range(100))

    def flaky(source, target):
        if next(moves) == failing:
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(PermissionError):
        folder.publish(tmp_path, {"a": b"2", "b/c": b"2"})
    assert contents(tmp_path) == before


def test_a_wide_matrix_keeps_brackets_of_its_height():
    wide = sp.ImmutableMatrix(3, 3, lambda i, j: sum(sp.symbols(f"x{i}{j}_:5")))
    assert r"\Bigl" not in display(wide)
