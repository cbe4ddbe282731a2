import pickle
from decimal import Decimal

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb
from scipy import integrate, optimize, special, stats

import rmtsym as rs
from rmtsym.models.transitions.distance import proved_minimum
from rmtsym.numeric.enclosure.balls import Balls
from rmtsym.numeric.enclosure.interval import Unproved
from rmtsym.numeric.enclosure.roots import root_near

AXES = np.eye(4)
PAIR = rs.Mixture((AXES[0], -AXES[0]), sizes=(3, 7))
UNEQUAL = rs.Mixture((AXES[0] + AXES[2], -AXES[0]), ([1, 1, 3, 3], [2, 2, 0.5, 0.5]), (3, 7))

KNOWN = {
    "0.500000000000000000000000000000": rs.separability,
    "0.243355594784634226207724301594": lambda **more: rs.separability(PAIR, **more),
    "0.325588610847487728989187139244": lambda **more: rs.separability(rs.Teacher("logistic", signal=5), **more),
    "0.328793505453630059222525254047": lambda **more: rs.recovery_threshold("1/10", **more),
}


def square(u):
    """E (z + u)_+^2."""
    return (1 + u * u) * special.ndtr(u) + u * np.exp(-u * u / 2) / np.sqrt(2 * np.pi)


def least(function, start):
    return optimize.minimize(function, start, method="BFGS", options={"gtol": 1e-7}).fun


@pytest.mark.parametrize("text", KNOWN)
def test_known_thresholds_to_thirty_digits_and_proved(text):
    assert str(KNOWN[text](digits=30)) == text
    proved = KNOWN[text](digits=24, certify=True)
    assert text in proved and proved.upper - proved.lower <= Decimal("2e-24")


def test_gardners_capacity():
    capacity = 1 / rs.separability(margin="1/2", digits=35)
    assert abs(capacity - sp.Float("0.961205052801541756533279334537", 35)) < 1e-30
    margins = np.array([0, 0.3, 4])
    assert rs.separability(margin=margins) == pytest.approx(square(margins), rel=1e-13)


@pytest.mark.parametrize(
    ("options", "chance"),
    [
        ({"link": "logistic"}, special.expit),
        ({"link": "sign", "noise": "normal(1, 2)"}, stats.norm(-1, 2).cdf),
        ({"link": "sign", "noise": "student(3)"}, stats.t(3).cdf),
        ({"link": "sign", "noise": "lognormal(0, 1)"}, lambda s: stats.lognorm(1).sf(-s)),
    ],
)
def test_a_teacher_with_offset_texture_and_margin(options, chance):
    V, root = np.linspace(-9, 9, 4001), np.sqrt([[0.5], [2]])
    up, weights = chance(2 * root * V + 1), stats.norm.pdf(V) * (V[1] - V[0]) / 2

    def distance(t):
        score, bar = t[0] * V + t[1] / root, 0.2 * np.hypot(1, t[0]) / root
        return np.sum(weights * (up * square(bar - score) + (1 - up) * square(bar + score)))

    teacher = rs.Teacher(signal=4, offset=1, texture="atoms([0.5, 2])", **options)
    assert float(rs.separability(teacher, margin=0.2)) == pytest.approx(least(distance, [0, 0]), rel=1e-7)


def test_a_teacher_without_noise():
    assert rs.separability(rs.Teacher("sign", offset=1)) == 0
    assert str(rs.separability(rs.Teacher("sign"), False, certify=True)) == "[0, 0]"
    # Without an intercept, an offset is the same as noise of that size with either sign.
    proved = rs.separability(rs.Teacher("sign", offset=1), False, 12, True)
    assert rs.separability(rs.Teacher("sign", noise="atoms([-1, 1])")) in proved


@pytest.mark.parametrize("noise", ["normal(0, 1)", "atoms([-1, 0, 1])"])
def test_a_rare_label_keeps_its_digits_on_either_side(noise):
    found = rs.separability(rs.Teacher("sign", offset=[-7.5, 7.5], noise=noise))
    fine = rs.separability(rs.Teacher("sign", offset=7.5, noise=noise))
    assert found == pytest.approx(float(fine), rel=1e-11, abs=0)


def test_arrays_agree_with_digits_also_where_doubles_fail():
    signals, offsets = np.array([[0], [30]]), np.array([0, 40])
    found = rs.separability(rs.Teacher("logistic", signal=signals, offset=offsets))
    fine = rs.separability(rs.Teacher("logistic", signal=signals, offset=offsets), digits=15)
    assert found == pytest.approx(fine.astype(float), rel=1e-11, abs=0) and found[0, 1] < 1e-14
    assert rs.recovery_threshold([0, 1e-40, 1]) == pytest.approx([0, float(rs.recovery_threshold(1e-40)), 1], abs=0)


def test_three_classes_of_several_variances():
    means, variances, labels = np.array([[1, 0], [0, 2], [-1, -1]]), np.array([1, 4, 0.5]), np.array([1, 1, -1])

    def distance(t):
        norm = np.sqrt(1 + t[:2] @ t[:2])
        return norm**2 * np.average(square(-labels * (means @ t[:2] + t[2]) / norm / variances**0.5), weights=(1, 2, 3))

    found = rs.separability(rs.Mixture(means, variances, (1, 2, 3)), labels=labels)
    assert float(found) == pytest.approx(least(distance, [0, 0, 0]), rel=1e-10)


def test_the_system_for_any_covariances_agrees_with_the_minimum():
    # Stretching an axis changes no threshold, but the covariances are then no multiples of the identity.
    options = {"digits": 25, "texture": "atoms([1, 3])"}
    plain, stretched = rs.Mixture(([1, 1], [-1, 0]), (1, 4), (3, 7)), ([1, 2], [-1, 0])
    same = rs.separability(rs.Mixture(stretched, ([1, 4], [4, 16]), (3, 7)), **options)
    assert same == rs.separability(plain, **options) and "leaving one point out" in str(same.steps)
    nearly = rs.Mixture(plain.means, ([1, 1 + 1e-12], 4), (3, 7))
    assert float(rs.separability(nearly, margin=0.4)) == pytest.approx(float(rs.separability(plain, margin=0.4)), 1e-11)


def test_unequal_covariances_in_another_basis_and_without_means():
    turn = np.eye(4) - 0.5
    turned = rs.Mixture([turn @ mean for mean in UNEQUAL.means], [turn @ C @ turn for C in UNEQUAL.matrices], (3, 7))
    proved = rs.separability(turned, digits=20, certify=True, margin="1/4")
    assert rs.separability(UNEQUAL, digits=30, margin="1/4") in proved
    # Cover's count holds for any points that are symmetric about 0.
    assert rs.separability(rs.Mixture(0 * AXES[:2], UNEQUAL.covariances, (1, 3)), False, 25).decimal == Decimal("0.5")


def test_the_squared_hinge_diverges_at_the_threshold():
    # Its own fixed point has |w|^2 of the order of 1/gap.
    ratios = float(rs.separability(UNEQUAL)) * (1 - np.array([1e-5, 1e-6]))
    near, nearer = rs.ConvexClassifier("max(0, 1 - t)**2").predict(UNEQUAL, ratio=ratios).norm2
    assert nearer / near == pytest.approx(10, rel=0.02)


def test_a_large_full_covariance_gives_the_digits_that_doubles_hold():
    lags, means = abs(np.subtract.outer(*[np.arange(24)] * 2)), np.eye(24)[:2]
    for distance, digits in ((1, 11), (14, 7)):
        classes = rs.Mixture(distance * means, (0.5**lags, 0.5**lags))
        assert rs.separability(classes).digits == digits
        assert str(rs.separability(classes)) == str(rs.separability(classes, digits=digits))


def test_a_texture_with_much_mass_near_zero():
    def distance(t):
        mean = integrate.quad(lambda tau: np.exp(-tau) * square(-t[0] / np.sqrt(tau * (1 + t[0] ** 2))), 0, np.inf)[0]
        return (1 + t[0] ** 2) * mean

    found = rs.separability(rs.Mixture(PAIR.means), texture="exponential(1)")
    assert float(found) == pytest.approx(least(distance, [0.5]), rel=1e-7)
    with pytest.raises(rs.NotComputable, match="least texture"):
        rs.separability(PAIR, texture="exponential(1)", margin=2)


def test_non_negative_recovery():
    found = rs.recovery_threshold(0.2, nonnegative=True)
    assert float(found) == pytest.approx(least(lambda t: 0.2 * (1 + t[0] ** 2) + 0.8 * square(-t[0]), [1]), rel=1e-12)


def test_the_bayes_error():
    found = rs.bayes_error(2, "1/2", "1/10", digits=30)
    assert f"{found:.10f}" == "0.1120340759" and found in rs.bayes_error(2, "1/2", "1/10", digits=20, certify=True)
    with mpmath.workdps(40):
        assert abs(mpmath.mpf(rs.bayes_error(2, 1, digits=30)) - mpmath.ncdf(-2 / mpmath.sqrt(3))) < 1e-30


def test_the_bayes_error_around_the_threshold():
    assert str(rs.bayes_error(0.1, 0.01, 0)) == str(rs.bayes_error(0.5, 1, 0, digits=40)) == "0.5"
    # Just above it, q = S - 1 at c = 1. Below it, a few labels give q = f S^2/(c - S^2).
    for point, q in ((("1 + 10**-40", 1, 0), 1e-40), (("1/2", 1, "10**-40"), 1e-40 / 3)):
        gap = sp.S.Half - rs.bayes_error(*point, digits=35)
        assert float(gap) == pytest.approx(np.sqrt(q / 2 / np.pi), rel=1e-12, abs=0)
    strengths = [0, 0.9, 1, 1 + 1e-10, 1.0001, 1.02, 3, 60]
    fine = [float(rs.bayes_error(strength, 1, 0)) for strength in strengths]
    assert rs.bayes_error(strengths, 1, 0) == pytest.approx(fine, rel=1e-13, abs=0)


def test_a_result_gives_more_digits_later_and_goes_into_a_derivation():
    found = pickle.loads(pickle.dumps(rs.separability(PAIR, digits=5)))
    assert str(rs.evaluate(found, digits=30)) == "0.243355594784634226207724301594"
    d = rs.Derivation("mine")
    d.show(found)
    d.identity("same", "", lambda: (rs.recovery_threshold(1), 1))
    assert d.verify()[0].verdict == "confirmed"
    assert {step.label for step in found.steps} == {"assumed", "derived", "evaluated"}


def test_a_wrong_estimate_proves_nothing():
    balls, one = Balls(40), np.array([[arb(1)]])
    with balls.active():
        assert proved_minimum(lambda t, _: (1 + t[0] * t[0] / 2, t), one, one[0] * 1e-12, one, balls, 20).contains(1)
        with pytest.raises(Unproved):
            proved_minimum(lambda t, _: (1 + t[0] * t[0] / 2, t), one, one[0] / 100, one, balls, 20)
        width = arb(2) ** -60
        assert root_near(lambda x: x * x - 4, one[0] * 2 + width / 2, width, balls)[0].contains(2)
        with pytest.raises(Unproved):
            root_near(lambda x: x * x - 4, one[0] * 2 + width * 2, width, balls)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.separability(np.eye(3)), "is_separable"),
        (lambda: rs.separability(margin=-1), "convex"),
        (lambda: rs.separability(rs.Teacher("linear")), "responses"),
        (lambda: rs.separability(rs.Teacher("logistic", signal=sp.Symbol("s"))), "must be a number"),
        (lambda: rs.separability(rs.Teacher("logistic", covariance="atoms([1, 2])"), margin=1), "whitening"),
        (lambda: rs.separability(rs.Mixture(AXES)), "each of the 4 classes"),
        (lambda: rs.separability(rs.Mixture(PAIR.means, entries="rademacher")), "Gaussian or elliptical"),
        (lambda: rs.separability(PAIR, texture="lognormal(0, 1)", certify=True), "atoms"),
        (lambda: rs.recovery_threshold(1.5), "from 0 to 1"),
        (lambda: rs.bayes_error(1, 0), "positive"),
        (lambda: rs.bayes_error(1e100, 1), "below"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.RmtsymError, match=message):
        call()
