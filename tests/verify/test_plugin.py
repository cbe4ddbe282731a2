import subprocess
import sys

DERIVATION = """
import rmtsym as rs
d = rs.Derivation("mine")
right = d.exact("right", "", 3, lambda rng: rng.chisquare(3, 1000))
d.erratum("E1", "", right, predict=2)
d.exact("wrong", "", 4, lambda rng: rng.chisquare(3, 1000))
"""


def test_each_claim_is_a_test(pytester):
    pytester.makepyfile(mine=DERIVATION, script="raise SystemExit('not a derivation, so never run')")
    run = pytester.runpytest_subprocess("--rmtsym-seed=5")
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.fnmatch_lines(["*predicted 4, simulated *", "*rmtsym verify *mine.py --claim mine.wrong --seed 5*"])
    run.stdout.fnmatch_lines(["mine.right  confirmed to ±*%"])


def test_a_file_named_on_the_command_line_or_like_a_test_is_run_once(pytester):
    pytester.makepyfile(mine=DERIVATION + "print('loaded')", test_mine=DERIVATION + "def test_plain(): pass")
    run = pytester.runpytest_subprocess("mine.py", "-s", "-v")
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.fnmatch_lines(["*PASSED (confirmed to ±*%)*"])
    assert run.stdout.str().count("loaded\n") == 1
    pytester.runpytest_subprocess("test_mine.py").assert_outcomes(passed=3, failed=1)


def test_the_plugin_imports_nothing_heavy():
    code = "import sys, rmtsym.verify.plugin; print({'sympy', 'numpy', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


FALSE = '.identity("false", "", lambda: False)'
BUILD = f"import rmtsym as rs\ndef build(name='a'):\n    rs.Derivation(name){FALSE}\n"
MAKING = [
    BUILD + "d = build()",
    BUILD + "def main(): build()\nif __name__ == '__main__': main()",
    BUILD + "for make in [build]: make()",
    BUILD + "list(map(build, 'a'))",
    "from builders import build\nbuild()",
    "import package.builders\npackage.builders.build()",
    "from builders import *\nbuild()",
    f"from rmtsym import Derivation as D\nD('a'){FALSE}",
    f"from rmtsym import *\nds = [Derivation(name){FALSE} for name in 'a']",
    f"import rmtsym.verify.derivation as module\nD = module.Derivation\nif True: D('a'){FALSE}",
    f"import rmtsym\nclass Mine(rmtsym.Derivation): pass\nMine('a'){FALSE}",
    f"import functools, rmtsym\nnew = functools.partial(rmtsym.Derivation, source='b')\nnew('a'){FALSE}",
    f"import pytest\nrs = pytest.importorskip('rmtsym')\nrs.Derivation('a'){FALSE}",
    BUILD + "import argparse, sys\nargparse.ArgumentParser().parse_args()\nbuild()\nsys.exit(0)",
]
RAN = "\nopen('ran', 'w').close()"
STRANGERS = [
    "# rmtsym\nclass Derivation: pass\nd = Derivation()",
    "import rmtsym\nfrom collections import Counter as Derivation\nd = Derivation()",
    "import rmtsym as rs\ndef show(d: rs.Derivation): pass\nisinstance(1, rs.Derivation)",
    "import argparse, rmtsym\nargparse.ArgumentParser().parse_args()",
    "from builders import build\ntext = 'rs.Derivation(\\d)'",
    "# rmtsym\nd = Derivation(",
    "\0rmtsym",
]


def test_a_false_claim_fails_however_it_is_made_and_no_stranger_runs(pytester):
    pytester.makepyfile(builders=BUILD, **{"package/builders": BUILD}, test_plain="def test_plain(): pass")
    pytester.makepyfile(**{f"making{i}": text for i, text in enumerate(MAKING)})
    pytester.makepyfile(**{f"stranger{i}": text + RAN for i, text in enumerate(STRANGERS)})
    pytester.makepyfile(test_hidden=f"import rmtsym\ngetattr(rmtsym, 'Deri' + 'vation')('a'){FALSE}")
    run = pytester.runpytest_subprocess("-W", "error::SyntaxWarning", "-W", "error:invalid escape")
    run.assert_outcomes(passed=1, failed=len(MAKING) + 1)
    assert sum(line.startswith("a.false: refuted") for line in run.outlines) == len(MAKING) + 1
    assert not (pytester.path / "ran").exists() and "not checked" not in run.stdout.str()


def test_nothing_is_passed_over_in_silence_and_nothing_stops_the_suite(pytester):
    pytester.makepyfile(
        unfinished="import rmtsym as rs\nd = rs.Derivation(",
        uncalled=BUILD,
        command=BUILD + "import argparse\np = argparse.ArgumentParser()\np.add_argument('x')\nbuild(p.parse_args().x)",
        broken=BUILD + "build()\nundefined",
        test_plain="def test_plain(): pass",
    )
    run = pytester.runpytest_subprocess()
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(
        [
            "*broken.py, line 5: NameError*",
            "rmtsym: *command.py was not checked: it needs arguments*",
            "rmtsym: *uncalled.py was not checked: *only in a function*",
            "rmtsym: *unfinished.py was not checked: *SyntaxError*",
        ]
    )


def test_marks_and_neighbours(pytester):
    marks = {"skipped": "skip('x')", "conditional": "skipif(True, reason='x')", "known": "xfail", "slow": "slow"}
    pytester.makeini("[pytest]\nmarkers = slow")
    for name, mark in marks.items():
        pytester.makepyfile(**{name: f"{BUILD}import pytest\npytestmark = [pytest.mark.{mark}]\nbuild()"})
    pytester.makepyfile(absent=f"{BUILD}import pytest\npytest.importorskip('no_such_module')\nbuild()")
    for name in "ab":
        claim = f"identity('own', '', lambda: __import__('helpers').NAME == {name!r})"
        pytester.makepyfile(**{f"{name}/deriv": f"import rmtsym\nrmtsym.Derivation('d').{claim}"})
        pytester.makepyfile(**{f"{name}/helpers": f"NAME = {name!r}"})
    pytester.runpytest_subprocess("-m", "not slow").assert_outcomes(passed=2, skipped=3, xfailed=1, deselected=1)
