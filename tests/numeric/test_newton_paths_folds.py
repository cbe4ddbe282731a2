"""The shared solver, on systems that are no Dyson equations."""

import numpy as np
import pytest
import sympy as sp

from rmtsym.core.arithmetic import DOUBLES
from rmtsym.numeric.fixed_point.folds import Folds, folds, with_one_held
from rmtsym.numeric.fixed_point.newton import newton
from rmtsym.numeric.fixed_point.paths import PathPoints, by_values, follow
from rmtsym.numeric.precision import Multiprecision

NUMBERS = pytest.mark.parametrize("numbers", [DOUBLES, Multiprecision(20), Multiprecision(300)])


def tree(numbers, scale=1, shift=0):
    """x = (z + shift) exp(y / scale) and y = scale x, with a fold at x = 1 and z = 1/e - shift."""

    def linearised(rows, point):
        x, y, z = point.T
        growth, one = numbers.exp(y / scale), 1 + 0 * x
        slopes = [[-one, (z + shift) * growth / scale, growth], [scale * one, -one, 0 * x]]
        return np.column_stack([(z + shift) * growth - x, scale * x - y]), np.moveaxis(np.array(slopes), -1, 0)

    return linearised


@NUMBERS
def test_newton_gives_roots_and_slopes_and_marks_a_row_without_a_root(numbers):
    with numbers.active():
        z, curve = numbers.array([sp.log(2) / 2, sp.S.One]), tree(numbers)
        guess = numbers.lift(np.full((2, 2), 0.5))
        found = newton(lambda rows, x: curve(rows, np.column_stack([x, z[rows]])), guess, numbers, parameters=1)
        assert abs(found.x[0] - numbers.convert(sp.log(2))).max() < 50 * numbers.epsilon
        assert complex(found.slopes[0, 0, 0]) == pytest.approx(2 / (1 - np.log(2)), rel=1e-7)
        assert np.isnan(found.x[1].astype(complex)).all()


@NUMBERS
@pytest.mark.parametrize("scale", [1, 2.0**100, 2.0**-100])
@pytest.mark.parametrize("shift", [sp.S.Zero, sp.exp(-1)])
def test_a_fold_is_right_to_rounding_in_every_coordinate(numbers, scale, shift):
    with numbers.active():
        curve, units = tree(numbers, scale, numbers.convert(shift)), np.array([[1.0, scale]])
        guess = Folds(*map(numbers.lift, (np.array([0.35 - float(shift)]), 0.8 * units, 0.01 * units)))
        found = folds(curve, guess, numbers)
        assert abs(found.x / units - 1).max() < 100 * numbers.epsilon
        assert abs(found.z[0] - numbers.convert(sp.exp(-1) - shift)) < 100 * numbers.epsilon


@NUMBERS
def test_a_curve_is_followed_through_its_fold_in_another_coordinate(numbers):
    with numbers.active():
        x = numbers.array([0.75, 1, 1.25])
        found = with_one_held(tree(numbers), np.column_stack([x, 0 * x + 1, 0 * x + 0.3]), 0, numbers)
        assert abs(found[:, 2] - x * numbers.exp(-x)).max() < 10 * numbers.epsilon


def test_a_path_reaches_its_goal_on_the_stable_branch_or_ends_at_the_fold():
    curve = tree(DOUBLES)

    def attempt(rows, z, guess):
        x = newton(lambda active, x: curve(active, np.column_stack([x, z[active]])), guess, DOUBLES).x
        return PathPoints(z, np.where(x.real < 1, x, np.nan))

    goal = np.array([-2, 0.3678, 0.4])
    with DOUBLES.active():
        start = attempt(None, np.full(3, 0.1), np.zeros((3, 2)))
        found = follow(start, goal, attempt, by_values, 0.5, lambda rows, now: False)
    assert found.x[:2, 0] == pytest.approx([-float(sp.LambertW(-z)) for z in goal[:2]], rel=1e-12)
    assert not found.found[2]
