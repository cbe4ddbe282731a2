"""A quick part of the calibration in benchmarks/."""

import runpy
from pathlib import Path

import pytest

CASES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/near_misses.py"))["CASES"]
QUICK = [
    "standard_deviation", "inverse_wishart", "wishart_square", "student_variance", "exponential_maximum",
    "uniform_maximum", "contaminated_mean", "pareto_mean", "inverse_square_trace", "portfolio_risk",
]  # fmt: skip


@pytest.mark.parametrize("name", QUICK)
def test_a_slip_is_refuted_and_its_twin_confirmed(name):
    case = CASES[name]
    assert [case.verdict(formula, seed=0).verdict for formula in (case.wrong, case.true)] == ["refuted", "confirmed"]


def test_every_slip_is_large_enough_to_count():
    assert len(CASES) >= 40
    assert all(case.gap >= (0.03 if case.sizes else 0.01) for case in CASES.values())
