import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad
from scipy.special import erf

import rmtsym as rs
from rmtsym.core.features import GaussianFeatures
from rmtsym.models.elm import limit, primal, theory
from rmtsym.models.elm.normality import normality

HALF = sp.Rational(1, 2)


def det_data():
    i, j = np.arange(1, 101)[None, :], np.arange(1, 401)[:, None]
    y = (-1.0) ** j
    X = (np.sqrt(2) * np.cos(i * j * (i + j) + j) * (1 + 0.4 * y * (-1.0) ** i) + 1.5 * y * (i == 1)) / 10
    return X[:200], y[:200, 0], X[200:], y[200:, 0]


@pytest.mark.parametrize(
    "activation, train, test, error",
    [
        ("linear", 0.1942, 0.570, 0.184),
        ("relu", 0.0407, 0.541, 0.162),
        ("abs", 0.0247, 0.950, 0.299),
        ("erf", 0.0767, 0.580, 0.181),
        ("sign", 0.0142, 0.869, 0.252),
        ("cos", 0.0469, 0.835, 0.283),
    ],
)
def test_check_points(activation, train, test, error):
    X, y, x, t = det_data()
    outputs = rs.ExtremeLearningMachine(activation).outputs(X, y, x, 300, 0.05)
    assert outputs.train_mse == pytest.approx(train, abs=6e-5)
    assert [outputs.test_mse(t), outputs.test_error(t)] == pytest.approx([test, error], abs=6e-4)


def test_each_point_with_an_intercept_and_unbalanced_targets():
    X, y, x, _ = det_data()
    X, y, rng = X[:120], 3 + y[:120] + X[:120, 5], np.random.default_rng(0)
    outputs = rs.ExtremeLearningMachine("relu", intercept=True).outputs(X, y, x[:10], 90, 0.02)
    draws = np.array([rs.elm_scores(X, y, x[:10], 90, "relu", 0.02, rng, intercept=True)[1] for _ in range(600)])
    assert (np.abs(draws.mean(axis=0) - outputs.mean) < 4.5 * np.sqrt(outputs.variance / len(draws))).all()
    assert draws.var(axis=0) == pytest.approx(outputs.variance, rel=0.3)


@pytest.mark.parametrize(
    "activation, function",
    [
        ("relu", lambda u: np.maximum(u, 0)),
        ("sign", np.sign),
        ("erf", erf),
        ("t*abs(t)", lambda u: u * np.abs(u)),
        (lambda t: sp.Piecewise((t, t > 0), (t / 3, True)), lambda u: np.maximum(u / 3, u)),
        ("max(t/10, t)", lambda u: np.maximum(u / 10, u)),
        ("max(0, t)^2 + 1", lambda u: np.maximum(u, 0) ** 2 + 1),
        ("t*exp(-t^2)", lambda u: u * np.exp(-u * u)),
        ("t*(1 + erf(t))", lambda u: u * (1 + erf(u))),
        (lambda t: sp.sin(2 * t) + sp.cos(t), lambda u: np.sin(2 * u) + np.cos(u)),
    ],
)
def test_kernels_against_quadrature_in_polar_coordinates(activation, function):
    points = np.array([[1.3, 0], [-0.4, 0.6]])
    nodes, weights = np.polynomial.legendre.leggauss(120)
    radii = 5 * (nodes + 1)

    def ray(angle):
        first, second = function(np.outer(points @ [np.cos(angle), np.sin(angle)], radii))
        return 5 * weights @ (first * second * radii * np.exp(-(radii**2) / 2)) / (2 * np.pi)

    kinks = np.add.outer(np.arctan2(*points.T[::-1]), [np.pi / 2, 3 * np.pi / 2]).ravel() % (2 * np.pi)
    expected = quad(ray, 0, 2 * np.pi, points=kinks)[0]
    assert rs.ExtremeLearningMachine(activation).gram(points)[0, 1] == pytest.approx(expected, rel=1e-9)


def test_the_relu_kernel_depends_on_the_norms():
    relu = rs.ExtremeLearningMachine("relu")
    assert [relu.gram(norm * np.eye(2))[0, 1] for norm in (1, 2)] == pytest.approx([0.159, 0.637], abs=5e-4)


def test_what_is_typed_is_labelled_assumed():
    def assumed(steps):
        return [step.text for step in steps if step.label == "assumed"]

    machine = rs.ExtremeLearningMachine("erf")
    found, own = machine.discrimination, assumed(machine.steps)
    assert len(own) == 3 and "act like independent Gaussian" in own[0] and "The norm of $Z$" in own[2]
    assert "Gaussian features" in assumed(found.error_steps)[0]
    for shown in (found.steps, found.rates().steps, found.rates().at(norm_mu=0).steps):
        assert any("contrast of the kernel's means" in text for text in assumed(shown))
    assert "Assumed: The squared distance" in repr(found.rates())
    assert "[assumed] At a large ridge" in repr(found.leading)
    assert (normality().gradient, normality().hessian) == (0, -HALF)


ANY = {
    "tanh": np.tanh,
    "sigmoid": lambda u: 1 / (1 + np.exp(-u)),
    "softplus": lambda u: np.logaddexp(0, u),
    "max(-1/2, min(1, t))": lambda u: u.clip(-0.5, 1),
    "sign(t - 1) + sign(t) + sign(t + 1)": lambda u: np.sign(u - 1) + np.sign(u) + np.sign(u + 1),
    "sqrt(abs(t))": lambda u: np.abs(u) ** 0.5,
}


@pytest.mark.parametrize("name", ANY)
def test_the_outputs_of_an_activation_without_a_closed_form(name):
    (X, y, x, t), rng = det_data(), np.random.default_rng(0)
    errors = [np.mean((rs.elm_scores(X, y, x, 300, ANY[name], 0.05, rng)[1] - t) ** 2) for _ in range(120)]
    assert rs.ExtremeLearningMachine(name).outputs(X, y, x, 300, 0.05).test_mse(t) == pytest.approx(
        np.mean(errors), rel=0.04
    )
    W = rng.standard_normal((30, 100))
    by_text, by_function = (rs.elm_scores(X, y, x, W, sigma, 0.05, None)[1] for sigma in (name, ANY[name]))
    assert by_text == pytest.approx(by_function)


@pytest.mark.parametrize("name", ["relu", "sign", "erf", "gelu"])
@pytest.mark.parametrize("p, scale", [(1, 1), (2, 1), (20, 30)])
def test_the_series_and_the_integrals_meet_the_closed_forms(name, p, scale):
    """In few dimensions many pairs are nearly parallel, and at a large norm a smooth activation is nearly a step."""
    X, machine = np.random.default_rng(0).standard_normal((12, p)) * scale / p**0.5, rs.ExtremeLearningMachine(name)
    norms, each, expected = np.linalg.norm(X, axis=1), np.arange(12), machine.gram(X)
    cosines = np.where(np.eye(12), 1, (X @ X.T / np.outer(norms, norms)).clip(-1, 1))
    found = GaussianFeatures(machine.activation, norms).kernel(each[:, None], each, cosines)
    assert found == pytest.approx(expected, abs=1e-9 * expected.max())


def test_kernels_at_awkward_inputs():
    clipped, points = rs.ExtremeLearningMachine(lambda t: sp.Max(-1, sp.Min(2, sp.floor(t)))), [[0, 0], [1, 0], [-2, 0]]
    u = (np.arange(-80_000, 80_000) + 0.5) / 10_000
    features = np.floor(np.outer([0, 1, -2], u)).clip(-1, 2)
    expected = features * np.exp(-u * u / 2) @ features.T / (2 * np.pi) ** 0.5 / 10_000
    assert clipped.gram(points) == pytest.approx(expected, abs=1e-7)
    # The factors of the closed form overflow here.
    assert rs.ExtremeLearningMachine("cos").gram(40 * np.eye(2)) == pytest.approx(np.eye(2) / 2, abs=1e-9)


def every_output(activation, ridge):
    (X, y, x, _), machine = det_data(), rs.ExtremeLearningMachine(activation, intercept=True)
    found, classes = (
        machine.outputs(X, y, x[:3], 150, ridge),
        rs.Mixture.near_identity(100, (100, 120), mean_gap2=4, trace=6),
    )
    errors = [
        each(classes, 150, ridge) for each in (machine.discrimination.errors, machine.discrimination.limiting_errors)
    ]
    return np.r_[found.mean, found.variance, found.train_mse, np.ravel(errors)]


def test_every_output_follows_the_activation():
    """Features that are twice as large act as a quarter of the ridge."""
    assert every_output("2*max(0, t)", 2) == pytest.approx(every_output("relu", 0.5), rel=1e-6)
    assert not np.isclose(every_output("2*max(0, t)", 2), every_output("relu", 2), rtol=1e-3).any()
    single, double = (rs.ExtremeLearningMachine(sigma).discrimination for sigma in ("erf", "2*erf(t)"))
    assert sp.simplify(double.rates().signal / single.rates().signal) == 4
    assert sp.simplify(double.large_ridge_variances[0] / single.large_ridge_variances[0]) == 16


def test_every_output_follows_the_penalty(monkeypatch):
    expected, steps = every_output("relu", 2), rs.ExtremeLearningMachine().steps
    monkeypatch.setattr(theory, "penalty", lambda: 4 * theory.gamma)
    derived = theory.theory, primal.primal, limit._equivalent, normality
    try:
        for each in derived:
            each.cache_clear()
        assert every_output("relu", 0.5) == pytest.approx(expected, rel=1e-6)
        changed = [step for step in rs.ExtremeLearningMachine().steps if str(step) not in map(str, steps)]
        assert sum("4*gamma" in str(step) for step in changed) >= 2
    finally:
        for each in derived:
            each.cache_clear()


def test_given_weights_are_the_hidden_layer():
    X, y, x, _ = det_data()
    W = np.random.default_rng(0).choice([-1.0, 1.0], (30, 100))
    Z = np.abs(W @ X.T)
    readout = np.linalg.solve(Z @ Z.T / 200 + 0.1 * np.eye(30), Z @ y / 200)
    assert rs.elm_scores(X, y, x, W, "abs", 0.1, None)[1] == pytest.approx(readout @ np.abs(W @ x.T))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: rs.ExtremeLearningMachine("tanh", True).discrimination.score(), "no closed form"),
        (lambda: rs.evaluate(rs.ExtremeLearningMachine("tanh").kernel, {"a": 1, "b": 1, "r": 0.5}), "gram gives"),
        (lambda: rs.ExtremeLearningMachine("1/t").gram(np.eye(2)), "no second moment"),
        (lambda: rs.ExtremeLearningMachine("exp(t^2/8)").gram(2 * np.eye(2)), "no second moment"),
        (lambda: rs.ExtremeLearningMachine("log(t)").discrimination, "not a real number"),
        (lambda: rs.ExtremeLearningMachine("rellu"), "one of .*relu"),
        (lambda: rs.ExtremeLearningMachine("3"), "depends on its argument"),
        (lambda: rs.ExtremeLearningMachine().outputs(*det_data()[:3], 201, 1e-9), "more neurons to spare"),
        (lambda: rs.ExtremeLearningMachine(np.tanh), "SymPy function"),
        (lambda: rs.ExtremeLearningMachine().outputs(np.eye(2), [1], np.eye(2), 5, 1), "each of the 2 points"),
        (lambda: rs.ExtremeLearningMachine().outputs(np.eye(2), [1, -1], np.eye(3), 5, 1), "coordinates"),
        (lambda: rs.ExtremeLearningMachine().outputs(np.eye(2), [1, -1], np.eye(2), 5, 0), "ridge must be positive"),
        (lambda: rs.elm_scores(np.eye(2), [1, -1], np.eye(2), 10**10, "relu", 1, None), "the limit is"),
        (lambda: rs.elm_scores(np.eye(2), [1, -1], np.eye(2), 10, 1.0, "relu", None), "ridge must be zero or"),
        (lambda: rs.elm_scores(np.eye(2), [1, -1], np.eye(2), np.eye(3), "relu", 1, None), "a row of 2 numbers"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.RmtsymError, match=message):
        call()
