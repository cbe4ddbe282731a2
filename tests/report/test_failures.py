"""What pdflatex can set, and what is left when it cannot."""

import json
import re
import shutil
import unicodedata
from importlib import resources

import pytest

import rmtsym as rs
from rmtsym.core.characters import macros
from rmtsym.core.text import to_latex
from rmtsym.report import folder, pdf

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def typeset(body):
    style = resources.files("rmtsym.report").joinpath("templates/rmtsym.sty").read_bytes()
    paper = "\\documentclass{article}\\usepackage{lmodern,rmtsym}\\begin{document}\\input{body}\\end{document}"
    return pdf.typeset({"paper.tex": paper.encode(), "body.tex": body.encode(), "rmtsym.sty": style}, "paper.tex")


def contents(path):
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_every_character_with_a_macro_is_set_in_text_and_in_mathematics():
    signs = [chr(code) for code in macros() if code > 127] + ["x\u0304", "β\u0302", "Σ\u0302", "中", "Ж"]
    lines = [to_latex(rs.Prose(f"a{sign}b $a{sign}b_{{{sign}}} \\text{{{sign}}}$")) for sign in signs]
    assert "Missing character" not in typeset("\n\n".join(lines))[1]


def test_the_signs_of_the_field_are_not_printed_as_codes():
    signs = "ϵϕϑϱ⇒⇔⟹↦⊥⋅∘⊙⊗⊂⊆≙≜≔≲⪰⩽∥‖ℓℝℕ𝔼𝒩ℒ⌊⌋⟨⟩ᵀ⁻¹ₜx\u0304β\u0302"
    assert [unicodedata.name(chr(int(code, 16))) for code in re.findall(r"U\+(\w+)", to_latex(signs))] == []
    assert to_latex(rs.Prose("$τ ≤ 1$")) == r"$\ensuremath{\tau} \ensuremath{\leq} 1$"


@pytest.mark.parametrize("fault", [r"$\nosuch{x}$", "$x^a^b$", r"$\left( x$", r"$\frac{1$"])
@pytest.mark.parametrize("inside", ["{}", "\\rmttable{{t}}{{c}}{{0pt}}{{l}}{{%\nfirst \\\\\n{} \\\\\nlast}}"])
def test_a_failure_quotes_the_text(fault, inside):
    with pytest.raises(rs.NotComputable, match=r"body\.tex") as failure:
        typeset("before\n\n" + inside.format(f"the culprit {fault} is here") + "\n\nafter")
    assert "the culprit" in str(failure.value)


def test_a_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(pdf, "_SECONDS", 2)
    with pytest.raises(rs.NotComputable, match="stopped after 2 s"):
        typeset(r"\def\again{\again}\again")


def test_a_run_that_does_not_compile_is_kept_beside_the_report(rmtsym, derivation_file, tmp_path):
    claim = '\nd.identity("one", "", lambda: (1, 1))'
    good = derivation_file('d.text("Fine.")' + claim).rename(tmp_path / "good.py")
    assert rmtsym("report", good).returncode == 0
    before = contents(tmp_path / "reports")
    run = rmtsym("report", derivation_file(r'd.text(rs.Prose(r"The bias $\nosuch$ is small."))' + claim))
    assert run.returncode == 2
    assert r"The bias $\nosuch$ is small." in run.stderr and "reports/failed" in run.stderr
    after = contents(tmp_path / "reports")
    assert {path: after[path] for path in after if not path.startswith("failed/")} == before
    assert json.loads(after["failed/results.json"])["claims"][0]["verdict"] == "confirmed"
    assert b"nosuch" in after["failed/sections/mine.tex"]
    assert rmtsym("report", good).returncode == 0
    assert contents(tmp_path / "reports").keys() == before.keys()


def test_failed_sources_that_were_edited_stay(tmp_path):
    edited = folder.keep_failed(tmp_path, {"report.tex": b"1"}) / "report.tex"
    edited.write_bytes(b"mine")
    assert folder.keep_failed(tmp_path, {"report.tex": b"2"}).name == "failed-2"
    folder.remove_failed(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["failed"]
    assert edited.read_bytes() == b"mine"


def test_a_manifest_of_version_1_opens(tmp_path):
    checksum = "6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b"  # of "1"
    (tmp_path / "old.tex").write_bytes(b"1")
    (tmp_path / folder.MANIFEST).write_text(json.dumps({"format_version": 1, "files": {"old.tex": checksum}}))
    folder.publish(tmp_path, {"new.tex": b"2"})
    assert contents(tmp_path).keys() == {"new.tex", folder.MANIFEST}
