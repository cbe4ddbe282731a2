"""Convex estimators: known values, closed forms, the displayed system, hard corners and refusals."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, stats
from scipy.linalg import toeplitz

import rmtsym as rs
from rmtsym.core.losses import t
from rmtsym.symbolic.convex import system

Classifier, Regression, Teacher = rs.ConvexClassifier, rs.ConvexRegression, rs.Teacher
LOGISTIC, HINGE, SQUARE = "log(1 + exp(-t))", "max(0, 1 - t)", "(1 - t)^2/2"
lam, k = sp.symbols("lambda k", positive=True)
M = rs.Mixture([[1, 0, 1, 0], [-1, 0, 0, 0]], [[1, 1, 3, 3], [2, 2, 0.5, 0.5]], [3, 7])
HALF = {"ratio": "1/2"}
SPARSE = Teacher("linear", 2, noise="normal(0, 1/2)", coefficients="atoms([-3, 0, 3], [0.05, 0.9, 0.05])")


def toeplitz_classes():
    mean = np.full(200, 1.5 / 200**0.5)
    return rs.Mixture([mean, -mean], [toeplitz(0.5 ** np.arange(200)), np.tile([1, 3], 100)], [120, 280])


def sparse_classes():
    mean = np.repeat([4, 0], [1, 9]) / 10**0.5
    return rs.Mixture([mean, -mean], [1, 1], [4, 6])


KNOWN = {
    "logistic": (
        lambda: Classifier(LOGISTIC, 0.1).predict(M, **HALF),
        {"error": 0.2178429051, "intercept": -1.355517655, "training_loss": 0.2049850291, "norm2": 1.716765426},
    ),
    "hinge": (lambda: Classifier(HINGE, 0.1).predict(M, **HALF), {"error": 0.2435659238}),
    "square": (lambda: Classifier(SQUARE, 0.1).predict(M, **HALF), {"error": 0.2442160019}),
    "exponential": (lambda: Classifier("exp(-t)", 0.1).predict(M, **HALF), {"error": 0.2253332546}),
    "texture": (
        lambda: Classifier(LOGISTIC, 0.1).predict(M, texture="atoms([0.5, 5.5], [0.9, 0.1])", **HALF),
        {"error": 0.1767984193},
    ),
    "Toeplitz": (lambda: Classifier(LOGISTIC, 0.1).predict(toeplitz_classes()), {"error": 0.1826647360}),
    "sparse logistic": (lambda: Classifier(LOGISTIC, lasso=0.2).predict(sparse_classes()), {"error": 0.1592181080}),
    "sign teacher": (lambda: Classifier(LOGISTIC, 0.05).predict(Teacher("sign", 0.5)), {"error": 0.17966239286095}),
    "Sur-Candes": (lambda: Classifier(LOGISTIC).predict(Teacher("logistic", "1/10", 5)), {"bias": 1.167781707}),
    "Huber": (
        lambda: Regression("huber(t, 1.345)").predict(Teacher("linear", "1/4", noise="student(3)")),
        {"squared_error": 0.5917417010},
    ),
    "median": (
        lambda: Regression("abs(t)").predict(Teacher("linear", "1/4", noise="student(1)")),
        {"squared_error": 1.606256591},
    ),
    "lasso": (
        lambda: Regression("t^2/2", lasso=0.5).predict(SPARSE),
        {"squared_error": 0.4059221120, "active": 0.3125490470},
    ),
    "hard margin": (lambda: Classifier(HINGE, 1e-12).predict(M, **HALF), {"error": 0.2608457247}),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_values(name):
    predict, values = KNOWN[name]
    found = predict()
    assert {quantity: getattr(found, quantity) for quantity in values} == pytest.approx(values, rel=6e-10)


def test_the_spread_of_the_logistic_estimate():
    found = KNOWN["Sur-Candes"][0]()
    assert math.sqrt((found.norm2 - 5 * found.bias**2) * 10) == pytest.approx(3.346564264, rel=3e-10)


def test_the_law_of_the_margins():
    found = Classifier(HINGE, 0.1).predict(M, **HALF)
    training, small = found.margins(training=True), found.margins(of_class=1)
    assert training.mass(1) == pytest.approx(0.3595735947, rel=3e-10) and training.mass(0.5) == 0
    assert small.cdf(0) == found.errors[0] and np.dot([0.3, 0.7], found.errors) == pytest.approx(found.error)
    points, weights = np.polynomial.legendre.leggauss(32)
    below = 1 - 7 * (points + 1)
    assert 7 * weights @ training.pdf(below) + training.mass(1) == pytest.approx(training.cdf(1), rel=1e-8)
    assert 7 * weights @ ((1 - below) * training.pdf(below)) == pytest.approx(found.training_loss, rel=1e-7)


def test_the_square_loss_agrees_with_the_deterministic_equivalent():
    p, n = sp.symbols("p n", positive=True, integer=True)
    C, w0 = rs.covariance("C", p), rs.vector("w0", p)
    S = rs.wishart("W", n, C) / n
    Q = (S + lam * sp.Identity(p)).inv()
    risk = rs.equivalent(lam**2 * rs.dot(w0, Q * C * Q * w0) + rs.tr(C * Q * S * Q) / n / 4)
    values = {C: [1, 4], w0: [sp.S.Half] * 2, n: 3, lam: "3/10"}
    teacher = Teacher("linear", "2/3", "5/4", noise="normal(0, 1/2)", covariance="atoms([1, 4])")
    found = Regression("t^2/2", "3/10").predict(teacher, digits=30).squared_error
    assert str(found) == str(rs.evaluate(risk, values, digits=30))


def test_digits_of_median_regression():
    # With Gaussian noise, the share c of the residuals is 0, which fixes kappa over the deviation of a residual.
    with mpmath.workdps(60):
        c = mpmath.mpf(1) / 3
        a = mpmath.sqrt(2) * mpmath.erfinv(c)
        share = (c - 2 * a * mpmath.npdf(a) + a * a * (1 - c)) / c
        truth = mpmath.nstr(share / (1 - share), 45)
    assert (
        str(Regression("abs(t)").predict(Teacher("linear", "1/3", noise="normal(0, 1)"), digits=45).squared_error)
        == truth
    )


@pytest.mark.parametrize("noise", ["student(3)", "student(2.4)", "uniform(-1, 3)", "lognormal(0, 1)", "pareto(2.5)"])
def test_least_squares_sees_the_variance_of_any_noise(noise):
    x = sp.Symbol("x", real=True)
    variance = float(rs.evaluate(rs.Mean(x**2, x, noise) - rs.Mean(x, x, noise) ** 2))
    found = Regression("t^2", intercept=True).predict(Teacher("linear", 0.2, offset=3, noise=noise))
    assert found.squared_error == pytest.approx(variance / 4, rel=1e-9)
    assert found.training_loss == pytest.approx(0.8 * variance, rel=1e-9)


def test_teachers_with_noisy_labels():
    """With the square loss, a teacher acts through E[y s] and E[y] alone."""
    for teacher, chance in [
        (Teacher("logistic", 0.3, 30, 1), lambda s: 1 / (1 + np.exp(-s - 1))),
        (Teacher("sign", 0.3, 30, 1, noise="student(2)"), lambda s: stats.t(2).cdf(s + 1)),
        (Teacher("sign", 0.3, 30, 1, noise="exponential(1)"), lambda s: np.exp(np.minimum(s + 1, 0))),
    ]:
        means = [
            integrate.quad(
                lambda s, j=j, f=chance: (2 * f(s) - 1) * s**j * stats.norm.pdf(s, 0, 30**0.5),
                -60,
                60,
                points=[-1],
                epsrel=1e-12,
            )[0]
            for j in (0, 1)
        ]
        found = Classifier(SQUARE).predict(teacher)
        assert [found.intercept, 30 * found.bias] == pytest.approx(means, rel=1e-9)


@pytest.mark.parametrize("loss", [HINGE, "huber(max(0, 1 - t), 1/2)", "max(0, 1 - t, 2 - 3*t)"])
def test_the_displayed_cases_minimise_the_loss_of_one_point(loss):
    estimator = Classifier(loss, 0.1)
    (cases,) = (f.rhs for step in estimator.predict(M).steps for f in step.formulas if f.lhs == system.g)
    ell = sp.lambdify(t, estimator.loss, "math")
    for h in np.linspace(-3, 2, 21):
        best = optimize.minimize_scalar(lambda r, h=h: ell(r) + (r - h) ** 2 / 1.4, (-9, 9), tol=1e-11).x
        shown = cases.subs({system.h: h, system.kappa: 0.35, system.tau: 2})
        assert float(shown) == pytest.approx((best - h) / 0.7, abs=1e-6)


def test_steps_follow_the_objective():
    shown = str(Regression("huber(t, 2)", lasso=0.5).predict(SPARSE).steps)
    assert all(f"[{label}]" in shown for label in ("assumed", "derived", "evaluated"))
    assert "kappa*tau*ell'(r) + r = h" in shown and "h < 2*kappa*tau + 2" in shown and "lambda_1" in shown


def test_a_class_split_in_two_changes_nothing():
    three = rs.Mixture([*M.means, M.means[1]], [*M.covariances, M.covariances[1]], [3, 2, 5])
    found, whole = (Classifier(HINGE, 0.2, 0.1).predict(*given) for given in [(three, (1, -1, -1)), (M,)])
    assert found.errors == pytest.approx([*whole.errors, whole.errors[1]], rel=1e-11)


def test_a_rotation_and_a_shift_change_only_the_intercept():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    turned = rs.Mixture([axes @ mean + 1000 for mean in M.means], [axes @ C @ axes.T for C in M.matrices], M.sizes)
    plain = Classifier(HINGE, 0.1).predict(M)
    for digits in None, 14:
        assert float(Classifier(HINGE, 0.1).predict(turned, digits=digits).error) == pytest.approx(
            plain.error, rel=1e-10
        )


def test_the_probit_loss_finds_a_probit_teacher():
    found = Classifier("-log((1 + erf(t/sqrt(2)))/2)").predict(Teacher("sign", 1e-6, 9, 1, noise="normal(0, 1)"))
    assert [found.bias, found.intercept] == pytest.approx([1, 1], rel=1e-4)


def test_with_many_points_the_error_is_that_of_the_teacher():
    floor = 2 * integrate.quad(lambda s: (1 - s) / 2 * stats.norm.pdf(s), 0, 1)[0]
    found = Classifier(SQUARE).predict(Teacher("sign", 1e-6, noise="uniform(-1, 1)"))
    assert 0 < found.error - floor < 1e-6


def test_a_fraction_in_an_array_keeps_its_digits():
    single, several = (Classifier(HINGE, ridge).predict(M, digits=25).error for ridge in ("1/3", ["1/3"]))
    assert single == several[0]


def test_arrays_broadcast():
    ridges, thresholds = np.array([[0], [0.5]]), [0.5, 1, 2]
    teacher = Teacher("linear", [0.2, 0.3, 0.4], noise="normal(0, 2)")
    found = Regression("huber(t, k)", ridges).predict(teacher, values={"k": thresholds})
    single = Regression("huber(t, 2)", 0.5).predict(Teacher("linear", 0.4, noise="normal(0, 2)"))
    assert found.squared_error.shape == (2, 3) and found.margins().cdf([0, 1]).shape == (2, 3, 2)
    assert found.squared_error[1, 2] == pytest.approx(single.squared_error, rel=1e-12)
    assert pickle.loads(pickle.dumps(found)).norm2 == pytest.approx(found.norm2)


def test_the_best_ridge_is_that_of_the_posterior_mean():
    risk = Regression("t^2/2", lam).predict(Teacher("linear", 2, 4, noise="normal(0, 3)")).squared_error
    assert rs.optimum(risk, lam).argument == pytest.approx(4.5, rel=1e-9)
    assert str(rs.optimum(risk, lam, digits=15).argument) == "4.50000000000000"


def test_a_parameter_of_the_loss_is_tuned():
    risk = Regression("huber(t, k)").predict(
        Teacher("linear", 0.25, noise="atoms([-6, -1, 1, 6], [.05, .45, .45, .05])")
    )
    best = rs.optimum(risk.squared_error, k, between=(0.5, 5))
    around = rs.evaluate(risk.squared_error, {k: best.argument * np.array([0.999, 1, 1.001])})
    assert around[1] == pytest.approx(best.value) and around[1] < min(around[0], around[2])


def test_quantities_combine():
    first, second = Classifier(HINGE, lam).predict(M).errors
    balanced = sum(Classifier(HINGE, 0.1).predict(M).errors) / 2
    assert rs.evaluate((first + second) / 2, {lam: 0.1}) == pytest.approx(balanced)
    assert float(rs.evaluate((first + second) / 2, {lam: 0.1}, digits=20)) == pytest.approx(balanced)


def test_the_norm_has_its_pole_at_the_threshold():
    """|w| grows like the reciprocal of the distance, up to a logarithm."""
    limit = float(rs.separability(M))
    norms = Classifier(LOGISTIC).predict(M, ratio=limit - np.array([1e-5, 1e-6])).norm2
    assert math.sqrt(norms[1] / norms[0]) == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("loss", [LOGISTIC, HINGE, SQUARE])
def test_distant_means(loss):
    """The score of a mean tends to the least point of loss(m) + ridge m^2/(2 |mu|^2)."""
    found = Classifier(loss, 1e4).predict(rs.Mixture([[1e3], [-1e3]], [1, 1], [1, 1]))
    ell = sp.lambdify(t, Classifier(loss).loss, "math")
    m = optimize.minimize_scalar(lambda m: ell(m) + m * m / 200, (0, 5)).x
    assert math.sqrt(found.norm2) * 1e3 == pytest.approx(m, rel=0.01)


def test_a_lasso_that_leaves_no_weight():
    found = Classifier(LOGISTIC, 0.1, [3, 100]).predict(M)
    assert found.error[1] == pytest.approx(0.3) and found.intercept[1] == pytest.approx(math.log(3 / 7))
    assert found.active[1] == found.norm2[1] == 0 < found.active[0]


SIGN, GAUSSIAN = Teacher("sign", 0.5), Teacher("linear", 0.5, noise="normal(0, 1)")
UNEQUAL = rs.Mixture([[1, 0], [-1, 0]], [1, 2], [2, 2])
REFUSALS = [
    ("second derivative is negative", lambda: Regression("log(1 + t^2)").predict(GAUSSIAN)),
    ("slope falls", lambda: Classifier("min(1, max(0, 1 - t))", 1).predict(SIGN)),
    ("jumps", lambda: Classifier(sp.Heaviside(-t) - t, 1).predict(SIGN)),
    ("separable", lambda: Classifier(LOGISTIC).predict(Teacher("logistic", 0.33, 5))),
    ("at ratio = 2: with p >= n", lambda: Regression("t^2").predict(GAUSSIAN, ratio=[0.5, 2])),
    ("least value", lambda: Classifier("-t", intercept=False).predict(SIGN)),
    ("no single best intercept", lambda: Classifier("-t", 1).predict(M)),
    ("intercept is not determined", lambda: Classifier(HINGE, 100).predict(UNEQUAL)),
    ("least at the margin 0", lambda: Classifier("max(0, -t)", 1).predict(M)),
    ("best w is 0", lambda: Classifier(HINGE, 0.1).predict(rs.Mixture([[0.1], [-0.1]], [1, 1], [10, 90]))),
    ("recovered exactly", lambda: Regression("abs(t)").predict(Teacher("linear", 0.5))),
    ("error, is infinite", lambda: Regression("t^2").predict(Teacher("linear", 0.5, noise="student(2)"))),
    ("training loss is infinite", lambda: KNOWN["median"][0]().training_loss),
    ("must be diagonal", lambda: Classifier(HINGE, lasso=1).predict(toeplitz_classes())),
    ("Gaussian or elliptical", lambda: Classifier(HINGE, 1).predict(rs.Mixture(M.means, entries="uniform"))),
]
BAD_INPUT = [
    ("formula in t", lambda: Classifier("hinge")),
    ("unknown function", lambda: Classifier("relu(t)")),
    ("huber must be positive", lambda: Regression("huber(t, -1)")),
    ("real and finite", lambda: Classifier("-log(t)", 1).predict(M)),
    ("must be finite", lambda: Classifier("1/t^2", 1).predict(M)),
    ("ridge must be non-negative", lambda: Classifier(HINGE, [1, -1])),
    ("needs rs.ConvexRegression", lambda: Classifier(HINGE).predict(GAUSSIAN)),
    ("both labels", lambda: Classifier(HINGE).predict(M, (1, 1))),
    ("needs ratio", lambda: Classifier(HINGE).predict(Teacher("sign"))),
    ("give values for k", lambda: rs.evaluate(Regression("huber(t, k)").predict(GAUSSIAN))),
    ("a teacher only", lambda: Classifier(HINGE, 1).predict(M).bias),
    ("give one of the two", lambda: Teacher("linear", 1, 3, coefficients=1)),
]


@pytest.mark.parametrize(("reason", "call"), REFUSALS + BAD_INPUT, ids=[reason for reason, _ in REFUSALS + BAD_INPUT])
def test_refusals(reason, call):
    with pytest.raises(rs.NotComputable if reason in dict(REFUSALS) else rs.InputError, match=reason):
        call()
