import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import rmtsym as rs
from rmtsym.report import folder
from rmtsym.report.pdf import typeset

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

AWKWARD = r"50% of A_b & C\input{x} é #1 $5 ~^ τ 中"
EVERYTHING = f"""
    text = {AWKWARD!r}
    x, y = sp.symbols("x y")
    long = sp.expand((x + y + 1) ** 9)
    d.heading(text)
    d.assume(text, sp.Symbol(text) + sp.Function(text)(x))
    d.derive(rs.Prose(r"5% of $\\tau$"), *(rs.equation(y, f) for f in (long, long / (1 + long), sp.log(long), x**long)))
    claim = d.exact(text, text, 3, lambda rng: rng.chisquare(3, 5000), at={{"law": text}})
    d.erratum("E_1%", text, claim, predict=2)
    d.covers(text, claim, note=text)
    d.rate_row(text, dict(norm_mu=0, trace_dC=None, trace_dC2="undecided"), dict(norm_mu=1), note=text)
    d.table(text, [text, "b"])(lambda: [["[1] " + "word " * 50, sp.N(sp.pi, 200)], ["*", 1e-12]])
    d.figure(text, text)(lambda figure, rng: figure.subplots().hist(rng.random(10)))
"""
SMALL = 'd.figure("f", "")(lambda figure: figure.subplots())\nd.identity("one", "", lambda: (1, 1))'


def contents(path):
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.fixture
def without_tex():
    return {"env": os.environ | {"PATH": ""}}


@needs_tex
def test_awkward_text_stays_text_and_long_formulas_stay_inside_the_margin(rmtsym, derivation_file, tmp_path):
    assert rmtsym("report", derivation_file(EVERYTHING, AWKWARD, AWKWARD)).returncode == 0
    files = contents(tmp_path / "reports")
    log = typeset(files, "report.tex")[1]
    assert "Overfull" not in log
    assert "undefined" not in log
    printed = subprocess.check_output(["pdftotext", tmp_path / "reports/report.pdf", "-"], text=True)
    assert r"50% of A_b & C\input{x} é #1 $5" in printed

    name = next(Path(path).stem for path in files if path.startswith("sections/"))
    paper = rf"""
        \documentclass{{article}} \usepackage{{lmodern,reports/rmtsym}} \renewcommand{{\rmtfolder}}{{reports/}}
        \begin{{document}}
        \input{{reports/sections/{name}}} \input{{reports/tables/{name}-1}} \input{{reports/formulas/{name}}}
        \[ \rmtuse{{{name}}}{{1}} \]
        \end{{document}}
    """
    assert "undefined" not in typeset(contents(tmp_path) | {"paper.tex": paper.encode()}, "paper.tex")[1]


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
