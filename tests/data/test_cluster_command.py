import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app
from rmtsym.core.errors import InputError


def run(*arguments):
    return CliRunner().invoke(app, ["cluster", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def file(tmp_path):
    data, truth, _ = rs.elliptical_mixture([[6] + [0] * 9, [-6] + [0] * 9], (40, 60), seed=0)
    frame = pd.DataFrame(data).add_prefix("x").assign(kind=truth)
    frame.insert(0, "=name", ["=1+1", "@SUM(A1)", "-7", "007", *(f"s{i}" for i in range(96))])
    frame.to_csv(tmp_path / "in.csv", sep=";", decimal=",", index=False)
    return tmp_path / "in.csv"


def test_json_out_and_plot(file):
    out, plot = file.with_name("out.csv"), file.with_name("plot.svg")
    result = json.loads(run(file, "-k", 2, "--label", "kind", "--json", "--out", out, "--plot", plot))
    assert result["labels"] == [1] * 40 + [0] * 60
    assert result["structure_found"] is True and result["accuracy"] == 1
    written = pd.read_csv(out, dtype=str)
    assert list(written) == ["'=name", "kind", "cluster", "probability"]
    assert written["'=name"][:4].tolist() == ["'=1+1", "'@SUM(A1)", "-7", "007"]
    assert written["cluster"].astype(int).tolist() == result["labels"]
    assert "theory for round noise" in plot.read_text()


def test_the_summary_says_what_was_set_aside(file):
    assert "Set aside column 1 ('=name')" in run(file, "-k", 2, "--drop", "kind")


def test_the_input_is_never_overwritten(file):
    before, link = file.read_bytes(), file.with_name("link.csv")
    link.symlink_to(file)
    for target in (file, link):
        with pytest.raises(InputError, match="never overwritten"):
            run(file, "-k", 2, "--out", target)
    assert file.read_bytes() == before
