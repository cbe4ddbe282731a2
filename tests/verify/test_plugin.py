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


def test_a_file_named_on_the_command_line_or_like_a_test_is_run_once(pytester):
    pytester.makepyfile(mine=DERIVATION + "print('loaded')", test_mine=DERIVATION + "def test_plain(): pass")
    run = pytester.runpytest_subprocess("mine.py", "-s")
    run.assert_outcomes(passed=2, failed=1)
    assert run.stdout.str().count("\nloaded") == 1
    pytester.runpytest_subprocess("test_mine.py").assert_outcomes(passed=3, failed=1)


def test_the_plugin_imports_nothing_heavy():
    code = "import sys, rmtsym.verify.plugin; print({'sympy', 'numpy', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
