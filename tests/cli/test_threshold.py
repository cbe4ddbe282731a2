import json

import numpy as np
import pytest

import rmtsym as rs

MODEL = ["--weight", "2/(1+t)", "--texture", "abs(student(1))", "--ratio", "1/4"]


def test_json(rmtsym):
    found = json.loads(rmtsym("threshold", *MODEL, "--strength", 8, "--digits", 6, "--json").stdout)
    assert found == {
        "gamma": "1.34495",
        "edge": "2.89972",
        "threshold": "0.952446",
        "spike": "9.35101",
        "alignment": "0.811926",
        "error": "0.0386589",
    }


def test_deviations_and_detection(rmtsym):
    options = "--strength", 8, "--samples", 400, "--deviations", "--false-alarm", "1/100"
    found = json.loads(rmtsym("threshold", *MODEL, *options, "--json").stdout)
    model = rs.RobustKernel(*MODEL[1::2], samples=400)
    assert found["alignment_sd"] == str(model.alignment_sd(8))
    assert found["detection"] == str(model.detection_threshold(0.01))


def test_a_boundary_case_is_explained(rmtsym):
    printed = rmtsym("threshold", *MODEL, "--weight", "1/t", "--strength", 8).stdout
    assert "spike      inf" in printed and "no scale of its own" in printed and "no finite mean" in printed


def test_files_classes_and_scatter(rmtsym, tmp_path):
    textures, scatter = [0.5, 1, 7], [[2, 1], [1, 2]]
    np.savetxt(tmp_path / "tau.txt", textures)
    np.savetxt(tmp_path / "c.csv", scatter, delimiter=",")
    options = ["--texture", "tau.txt", "--scatter", "c.csv", "--means", "6,0; 0,-5", "--proportions", "1/4,3/4"]
    found = json.loads(rmtsym("threshold", *MODEL, *options, "--json").stdout)["classes"]
    expected = rs.RobustKernel("2/(1+t)", textures, "1/4", scatter).classes([[6, 0], [0, -5]], [1, 3])
    assert [row["alignment"] for row in found] == list(map(str, expected.alignments))


def test_means_in_columns(rmtsym, tmp_path):
    np.savetxt(tmp_path / "means.txt", [[6.5, 0.5], [0.5, -5.5], [1.5, 2.5]])
    found = json.loads(rmtsym("threshold", *MODEL, "--means", "means.txt", "--transpose", "--json").stdout)["classes"]
    expected = rs.RobustKernel(*MODEL[1::2]).classes([[6.5, 0.5, 1.5], [0.5, -5.5, 2.5]])
    assert [row["strength"] for row in found] == list(map(str, expected.strengths))


def test_the_best_parameter(rmtsym):
    options = ["--weight", "(1+a)/(a+t)", "--strength", 8, "--best", "alignment", "--digits", 6, "--json"]
    assert json.loads(rmtsym("threshold", *MODEL, *options).stdout)["parameter"] == "1.12829"


def test_shrinkage(rmtsym):
    options = [*MODEL, "--texture", "atoms([0.5, 5.5], [0.9, 0.1])", "--scatter", "atoms([1, 3])", "--digits", 10]
    found = json.loads(rmtsym("threshold", *options, "--ratio", 2, "--shrinkage", 0.8, "--json").stdout)
    assert found["gamma"] == "1.965697412"
    printed = rmtsym("threshold", *options, "--ratio", 2, "--shrinkage", "best").stdout
    assert printed.startswith("shrinkage  0.999") and "end of the range" in printed


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--weight", "9**9**9", "too large"),
        ("--weight", "1/(1+t)", "sup phi"),
        ("--texture", "student(1)", "negative"),
        ("--texture", "missing.txt", "cannot read"),
        ("--ratio", "1", "between 0 and 1"),
    ],
)
def test_bad_input(rmtsym, option, value, cause):
    done = rmtsym("threshold", *MODEL, option, value)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr and not done.stdout
