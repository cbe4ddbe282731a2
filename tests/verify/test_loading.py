"""A derivation file runs as under `python FILE`, apart from the others, and loses no claim."""

import json
import os
import statistics
import sys
import textwrap

import mpmath
import pytest

import rmtsym as rs
from rmtsym.verify import parcels
from rmtsym.verify.runner import silent, verify_target
from rmtsym.verify.settings import Settings
from rmtsym.verify.targets import find

HEAD = """import sys
import rmtsym as rs
def build(name, sides=lambda: True):
    d = rs.Derivation(name)
    d.identity("claim", "", sides)
    return d
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text, head=HEAD):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(head + textwrap.dedent(text))
        return name

    return write


def verdicts(*words):
    results = [result for target in find(words) for result in verify_target(target, Settings(0, "quick", 1), silent)]
    return {result.id.removesuffix(".claim"): result.verdict for result in results}


@pytest.mark.parametrize(
    "text",
    [
        "d = build('a'); d = build('b')",
        "build('a'); both = {'key': [build('b')]}",
        "d = build('a'); del d; build('b'); sys.exit(0); build('never')",
        "build('a')\nif __name__ == '__main__':\n    build('b'); sys.exit()",
        "import threading; build('a'); t = threading.Thread(target=build, args='b'); t.start(); t.join()",
        "import argparse; argparse.ArgumentParser().parse_args(); build('a'); exec('build(\"b\")')",
        "build('a'); import itself; build('b')",
    ],
)
def test_every_derivation_is_found_once(write, text):
    write("itself.py", "import mine", head="")
    assert [d.name for d in find([write("mine.py", text)])[0].load()] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("from other import build as make; make('mine')", ["mine"]),
        ("from other import d; build('mine')", ["mine", "other"]),
        ("import other; build('mine'); other.d.identity('more', '', lambda: False)", ["mine", "other"]),
        ("import other", ["other"]),
    ],
)
def test_an_imported_derivation_counts_where_the_file_uses_it(write, text, names):
    write("other.py", "d = build('other')")
    assert [d.name for d in find([write("mine.py", text)])[0].load()] == names


@pytest.mark.parametrize("text", ["build('a'); sys.exit('no data')", "build('a', lambda: sys.exit(0))"])
def test_an_exit_that_could_hide_a_claim_is_an_error(write, text):
    with pytest.raises(rs.InputError, match=r"line 7: it stopped with sys\.exit"):
        verdicts(write("mine.py", text))


@pytest.mark.parametrize(
    ("neighbour", "line"),
    [
        ("helpers.py", "from helpers import VALUE"),
        ("statistics.py", "from statistics import VALUE"),
        ("package/part.py", "from package.part import VALUE"),
        ("helpers.py", "from .helpers import VALUE"),
        ("lib/helpers.py", "sys.path.append(__file__[:-8] + 'lib'); from helpers import VALUE"),
    ],
)
def test_each_file_has_its_own_neighbours(write, neighbour, line):
    path = list(sys.path)
    for name in "ab":
        write(f"{name}/{neighbour}", f"VALUE = {name!r}", head="")
        early = f"{line}\nbuild('{name}', lambda: VALUE == '{name}')\n"
        write(f"{name}/deriv.py", f"{early}def late():\n {line}\n return VALUE == '{name}'\nbuild('{name}-late', late)")
    assert verdicts("a/deriv.py", "b/deriv.py") == dict.fromkeys(["a", "a-late", "b", "b-late"], "confirmed")
    assert sys.path == path and sys.modules["statistics"] is statistics and "helpers" not in sys.modules


def test_a_library_still_gets_the_standard_module(write):
    write("a/statistics.py", "", head="")
    text = """
        import statistics
        library = {"__name__": "library"}
        exec("from statistics import mean", library)
        build("a", lambda: library["mean"]([1, 3]) == 2 and not hasattr(statistics, "mean"))
    """
    assert verdicts(write("a/deriv.py", text)) == {"a": "confirmed"}


def test_a_file_may_be_named_like_a_standard_module(write):
    text = "import importlib; build('a', lambda: hasattr(importlib.import_module('statistics'), 'mean'))"
    assert verdicts(write("statistics.py", text)) == {"a": "confirmed"}


def test_a_file_keeps_its_settings_to_itself(write):
    write("a/helpers.py", "VALUE = 1", head="")
    state = "lambda: (helpers.VALUE, mpmath.mp.dps, os.environ.get('MINE'), os.path.exists('helpers.py'))"
    head = f"import helpers, mpmath, os\nstate = {state}\n"
    changes = "helpers.VALUE = 2; mpmath.mp.dps = 40; os.environ['MINE'] = 'yes'; os.chdir('a')\n"
    write("a/first.py", head + changes + "build('first', lambda: state() == (2, 40, 'yes', True))")
    write("a/second.py", head + "build('second', lambda: state() == (1, 15, None, False))")
    assert verdicts("a/first.py", "a/second.py") == {"first": "confirmed", "second": "confirmed"}
    assert mpmath.mp.dps == 15 and "MINE" not in os.environ


def test_a_parcel_holds_its_neighbours_and_no_other_variable(write, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRELATED", "not for workers")
    write("a/helpers.py", "import functools\nVALUE = 1\n@functools.cache\ndef value(): return VALUE", head="")
    write("a/deriv.py", "import helpers; helpers.VALUE = 2; build('a', lambda: helpers.value())")
    with find(["a/deriv.py"])[0].loaded() as (d,):
        parcel = parcels.packed(d.claims[0].sides)
    (tmp_path / "a").rename(tmp_path / "gone")
    with parcels.unpacked(parcel) as sides:
        assert sides() == 2
    assert b"not for workers" not in parcel


def test_workers_see_each_file_apart(write, rmtsym, tmp_path):
    text = """
        import helpers, os, time
        def simulate(rng):
            import statistics
            open(f"{os.getpid()}.NAME", "w").close()
            end = time.process_time() + 0.01
            while time.process_time() < end:
                pass
            return rng.normal(helpers.VALUE + getattr(statistics, "VALUE", 0), 0.1, 50)
        rs.Derivation("NAME").exact("mean", "", MEAN, simulate, budget=80)
    """
    for name, value, mean in (("a", 1, 11), ("b", 2, 2)):
        write(f"{name}/helpers.py", f"VALUE = {value}", head="")
        write(f"{name}/deriv.py", text.replace("NAME", name).replace("MEAN", str(mean)))
    write("a/statistics.py", "VALUE = 10", head="")
    run = rmtsym("verify", "a/deriv.py", "b/deriv.py", "--jobs", 2, "--json")
    assert [claim["verdict"] for claim in json.loads(run.stdout)["claims"]] == ["confirmed"] * 2
    assert len(list(tmp_path.glob("*.b"))) > 1


def test_a_file_that_verifies_itself_does_so_once(write):
    text = """
        build("a")
        if __name__ == "__main__":
            from rmtsym.verify.targets import find
            assert len(find([__file__])[0].load()) == 1
    """
    assert verdicts(write("mine.py", text)) == {"a": "confirmed"}


def test_a_path_is_repeated_as_it_was_typed(write):
    write("-x.py", "build('a')")
    (result,) = verify_target(find(["./-x.py"])[0], Settings(0, "quick", 1), silent)
    assert result.repeat.startswith("rmtsym verify ./-x.py ")
