import json
import shlex
from pathlib import Path

import pytest

from rmtsym.verify.targets import built_in

WRONG = 'print("chatter")\nd.limit("mean", "", 4, lambda rng, p: rng.chisquare(p, 50) / p)'


def test_a_failure_shows_each_size_and_a_command_that_repeats_it(rmtsym, derivation_file):
    run = rmtsym("verify", derivation_file(WRONG).name, "--seed", 7)
    assert run.returncode == 1
    assert all(f"p = {p}: predicted 4, simulated" in run.stdout for p in (32, 64, 128, 256))
    command = next(line for line in run.stdout.splitlines() if line.startswith("repeat with: rmtsym "))
    assert rmtsym(*shlex.split(command)[3:], fresh=True).stdout == run.stdout


def test_json_holds_nothing_else(rmtsym, derivation_file):
    (claim,) = json.loads(rmtsym("verify", derivation_file(WRONG), "--json").stdout)["claims"]
    assert (claim["id"], claim["verdict"], claim["expected"]) == ("mine.mean", "refuted", "confirmed")


@pytest.mark.parametrize(
    ("body", "arguments", "message"),
    [
        ("", ["verify", "nothing"], "unknown target 'nothing'"),
        ("", ["verify", "absent.py"], "there is no file absent.py"),
        ("", ["verify", "mine.py"], "make no claim"),
        ("", ["verify", "mine.py", "--effort", "huge"], "unknown effort 'huge'"),
        ("", ["verify", "mine.py", "--jobs", "0"], "number of jobs"),
        ("", ["report", "mine.py", "--out", "mine.py"], "mine.py is a file"),
        ("", ["new", "mine"], "exists already"),
        ("del d", ["verify", "mine.py"], "make no claim"),
        ("x = (", ["verify", "mine.py"], "SyntaxError"),
        ("undefined", ["verify", "mine.py"], "mine.py, line 4: NameError"),
        (WRONG[17:], ["verify", "mine.py", "--claim", "other"], "no claim is named 'other'"),
    ],
)
def test_bad_input_gets_one_message(rmtsym, derivation_file, body, arguments, message):
    derivation_file(body)
    run = rmtsym(*arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr


def test_a_new_derivation_works(rmtsym):
    assert rmtsym("new", "my NAME").returncode == 0
    assert rmtsym("report", "my NAME.py").returncode == 0
    (line,) = json.loads(rmtsym("rates", "my NAME.py", "--json").stdout)["rates"]
    assert line["minimal"] == {"norm_mu": "0", "trace_dC": None, "trace_dC2": None}


def test_list_names_the_built_ins(rmtsym):
    listed = json.loads(rmtsym("list", "--json").stdout)["derivations"]
    assert all(entry["summary"] for entry in listed)
    assert {"robust", "oracle", "lda", "qda"} <= {entry["name"] for entry in listed}


def test_rates_loads_every_built_in_that_has_a_row_in_the_report():
    report = json.loads((Path(__file__).parents[2] / "reports/results.json").read_text(encoding="utf-8"))
    assert {target.word for target in built_in() if target.records_rates} >= {
        row["derivation"] for row in report["rates"]
    }
