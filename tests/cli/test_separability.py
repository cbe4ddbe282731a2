import json

import pytest
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app


def run(arguments):
    return CliRunner().invoke(app, ["separability", *arguments.split()], catch_exceptions=False).stdout


def test_a_mixture_as_json():
    record = json.loads(run("--means 1;-1 --proportions 0.3,0.7 --digits 20 --certify --ratio 1/4 --json"))
    assert record["threshold"] == record["enclosures"]["threshold"][1] == "0.24335559478463422621"
    assert record["separable"] is True


def test_a_teacher_and_its_plot(tmp_path):
    printed = run(f"--signal 5 --digits 2 --ratio 0.326 --plot {tmp_path / 'b.png'}")
    assert "threshold  0.33\n" in printed and "At p/n = 0.326 they are.\n" in printed
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")


def test_random_labels():
    assert "at the threshold" in run("--ratio 1/2") and "they are not" in run("--ratio 1 --margin 1/2")


@pytest.mark.parametrize("arguments", ["--offset 1", "--signal 1 --means 1;0", "--means 1/3;0 --digits 30"])
def test_refusals(arguments):
    with pytest.raises(rs.InputError):
        run(arguments)
