import json

import pytest
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app


def run(*arguments):
    return CliRunner().invoke(app, ["spectrum", *arguments], catch_exceptions=False).stdout


def test_support_atoms_and_points():
    record = json.loads(run("--ratio", "4", "--digits", "5", "--at", "5", "--json"))
    assert record["support"] == [["1.0000", "9.0000"]] and record["atoms"] == [{"location": "0", "mass": "0.75000"}]
    assert record["at"][0]["density"] == "0.031831" and len(record["grid"]) == len(record["density"])


def test_the_robust_spectrum_and_its_plot(tmp_path):
    options = "--ratio", "1/4", "--weight", "2/(1+t)", "--texture", "abs(student(1))"
    assert "2.8997" in run(*options, "--plot", str(tmp_path / "law.png"))
    assert (tmp_path / "law.png").read_bytes().startswith(b"\x89PNG")


def test_a_weight_needs_a_texture():
    with pytest.raises(rs.InputError, match="go together"):
        run("--ratio", "1/4", "--weight", "1/t")


def test_a_file_of_a_singular_covariance_and_its_notes(rmtsym, tmp_path):
    (tmp_path / "e.txt").write_text("eigenvalue\n2\n2\n3e-16\n-1e-15\n")
    done = rmtsym("spectrum", "--ratio", "1/4", "--population", "e.txt", "--json")
    assert [(float(atom["location"]), float(atom["mass"])) for atom in json.loads(done.stdout)["atoms"]] == [(0, 0.5)]
    assert "read 4 numbers from e.txt. Row 1 is the header." in done.stderr
