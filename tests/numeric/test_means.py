import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

from rmtsym import Digits, InputError, Mean, NotComputable
from rmtsym.core.arithmetic import DOUBLES
from rmtsym.core.law_input import as_law
from rmtsym.core.program import Program
from rmtsym.numeric.digits import confirmed
from rmtsym.numeric.means import evaluate_means
from rmtsym.numeric.precision import Multiprecision
from rmtsym.numeric.quadrature import rule
from rmtsym.numeric.roots import increasing_root

x = sp.Symbol("x", positive=True)
R = sp.Rational


@pytest.mark.parametrize(
    ("integrand", "law", "truth"),
    [
        (x, "pareto(1.5)", 3),
        (x, "pareto(1.1)", 11),
        (1 / (1 + x), "student(1)^2", R(1, 2)),
        (x**2, "abs(student(4.5))", R(9, 5)),
        (sp.exp(-x), "gamma(0.1, 1)", 2 ** -R(1, 10)),
        (x**2, "gamma(1e6, 1e-3)", 10**6 + 1),
        (sp.Min(x, 2), "exponential(1)", 1 - sp.exp(-2)),
        (x**2, "lognormal(100, 3)", sp.exp(218)),
        (x, "beta(0.01, 0.02)", R(1, 3)),
        (x, "21*beta(1, 20)", 1),
        (x, "invgamma(3, 1)", R(1, 2)),
        (abs(x - 1) + abs(x - 2), "uniform(0, 3)", R(5, 3)),
        (sp.Max(x, 2), "1/sqrt(uniform(0, 1))", R(5, 2)),
        (sp.sqrt(x), "atoms([0.5, 4], [0.2, 0.8])", sp.sqrt(2) / 10 + R(8, 5)),
    ],
    ids=str,
)
def test_means_to_forty_digits(integrand, law, truth):
    found = evaluate_means(Mean(integrand, x, law), 40)
    assert found.digits == 40 and abs(R(str(found)) / truth - 1).evalf(60) < 5e-40


@pytest.mark.parametrize(("integrand", "law"), [(x, "abs(student(1))"), (1 / x, "exponential(1)"), (x, "pareto(0.9)")])
def test_a_divergent_mean_is_refused(integrand, law):
    with pytest.raises(NotComputable, match="diverges"):
        evaluate_means(Mean(integrand, x, law))


def test_one_program_runs_on_doubles_and_on_many_digits():
    z, law = sp.Symbol("z"), as_law("uniform(1, 2)")
    program, truth = Program([Mean(1 / (x - z), x, law)], [z]), sp.log((2 - z) / (1 - z))
    points = np.array([-1, 3 + 1j])
    (doubles,) = program(DOUBLES, points, rules={law: rule(law, DOUBLES)})
    assert doubles == pytest.approx([complex(truth.subs(z, point)) for point in points], rel=1e-14)
    numbers = Multiprecision(40)
    with numbers.active():
        (value,) = program(numbers, numbers.convert(-1), rules={law: rule(law, numbers)})
        assert abs(value - numbers.convert(truth.subs(z, -1))) < 1e-39


def test_threads_keep_their_own_precision():
    mean, counts = Mean(sp.sqrt(x), x, "exponential(1)"), [10, 90, 30, 60] * 2
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda digits: str(evaluate_means(mean, digits)), counts))
    assert found == [str((sp.sqrt(sp.pi) / 2).evalf(digits)) for digits in counts]


def test_roots_are_bracketed_and_stop_at_an_end():
    targets = np.array([-1.5, 0.3, 1.57, 2])
    roots = increasing_root(lambda y: (np.arctan(y) - targets, 1 / (1 + y * y)), np.full(4, 30.0), -1e4, 1e4, DOUBLES)
    assert roots == pytest.approx([*np.tan(targets[:3]), 1e4], rel=1e-11)


def test_digits_that_do_not_settle_are_refused():
    with pytest.raises(NotComputable, match="could not be confirmed"):
        confirmed(lambda effort: {"it": 1 + 1e-12 * effort.fineness}, 15)
    with pytest.raises(InputError, match="digits"):
        confirmed(lambda effort: {"it": 1}, 0)


def test_digits_behave_as_numbers():
    third = Digits("0." + "3" * 40)
    assert str(pickle.loads(pickle.dumps(third))) == str(third) and float(third) == 1 / 3
    assert 0 < third < 1 and np.isclose(third, 1 / 3) and f"{third:.3f}" == "0.333"
    assert abs(3 * third - 1) < 2e-40
    with mp.workdps(60):
        assert abs(mp.mpf(third) - mp.mpf(1) / 3) < 1e-40
    assert str(Digits("inf")) == "inf" and Digits("1.5e-30").latex() == r"1.5 \cdot 10^{-30}"


def test_elementary_functions_at_high_precision():
    numbers = Multiprecision(420)
    with numbers.active():
        points = np.array([numbers.sqrt(numbers.convert(3)), numbers.convert(-7), numbers.convert(10**6)])
        assert abs(numbers.erf(points) + numbers.erfc(points) - 1).max() < 4 * numbers.epsilon
        assert abs(numbers.log(numbers.exp(points)) / points - 1).max() < 4 * numbers.epsilon
        assert list(numbers.exp(points[1:] * 10**20)) == [0, np.inf]


def test_a_hint_resolves_the_narrow_step_of_a_steep_law():
    points = rule(as_law("exponential(1)**200"), DOUBLES, hints=[1])
    truth = mp.quad(lambda x: mp.exp(-x) / (1 + x**200), [0, 0.9, 0.98, 1, 1.02, 1.1, 2])
    assert points.weights @ (1 / (1 + points.points)) == pytest.approx(float(truth), rel=1e-12)
    assert len(points.points) < 1000


def test_waves_have_digits_and_so_have_their_kinks():
    """The square wave is a Fourier series, and E cos(kz) = exp(-k^2/2)."""
    z = sp.Symbol("z", real=True)
    series = sum(4 / sp.pi * (-1) ** k / (2 * k + 1) * sp.exp(-sp.Rational((2 * k + 1) ** 2, 2)) for k in range(8))
    for integrand, exact in ((sp.cos(10 * z), sp.exp(-50)), (sp.sign(sp.cos(z)), series)):
        found = evaluate_means(Mean(integrand, z, "normal(0, 1)"), 25)
        assert abs(sp.Rational(str(found)) / exact - 1).evalf(30) < 1e-24
    with pytest.raises(NotComputable, match="oscillates under a heavy tail"):
        evaluate_means(Mean(sp.cos(z), z, "student(3)"))
    with pytest.raises(NotComputable, match="remote tail"):
        evaluate_means(Mean(abs(sp.sin(z)) * sp.exp(35 * z), z, "normal(0, 1)"))
