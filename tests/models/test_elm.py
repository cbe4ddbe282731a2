import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad
from scipy.special import erf

import rmtsym as rs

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


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "activation, means, sees_covariances",
    [
        ("linear", 0, False),
        ("erf", 0, False),
        ("sign", 0, False),
        ("abs", None, True),
        ("cos", None, True),
        ("relu", 0, True),
    ],
)
def test_rates(activation, intercept, means, sees_covariances):
    minimal = rs.ExtremeLearningMachine(activation, intercept).discrimination.minimal()
    trace = minimal["trace_dC"]
    assert minimal["norm_mu"] == means
    assert minimal["trace_dC2"] == (1 if sees_covariances else None)
    if not sees_covariances:
        assert trace is None
    elif intercept:
        assert trace == HALF
    else:
        # The trace is seen only once it is so large that tr dC^2 is of order p.
        assert (trace.low if isinstance(trace, rs.Undecided) else trace) == 1


@pytest.mark.parametrize("intercept", [False, True])
def test_the_typed_steps_of_the_rates_are_labelled(intercept):
    steps = rs.ExtremeLearningMachine("relu", intercept).discrimination.steps
    assumed = " ".join(step.text for step in steps if step.label == "assumed")
    assert "a norm of order 1" in assumed and "at every ridge" in assumed
    assert ("are dropped" in assumed) != intercept


@pytest.mark.parametrize("activation, intercept", [("erf", False), ("relu", True), ("relu", False)])
def test_the_reduction_is_the_output_at_a_large_ridge(activation, intercept):
    X, y, x, _ = det_data()
    machine, neurons = rs.ExtremeLearningMachine(activation, intercept), 10**6
    points = np.vstack([X, x[:1]])
    h = np.linalg.norm(points, axis=1) / np.sqrt(2 * np.pi) * (activation == "relu")
    T = machine.gram(points) - np.outer(h, h)
    # Without an intercept the limit needs (ridge/h'h)^2 << |T| << ridge, so T is made smaller.
    size, ridge = (1e-8, 1e-4) if h.any() and not intercept else (1, 1e5)
    T = size * T
    K = T + np.outer(h, h)
    P, k, own = K[:-1, :-1], K[:-1, -1], K[-1, -1]
    if intercept:
        J = np.eye(200) - 1 / 200
        P, k, own = J @ P @ J, J @ (k - P.mean(axis=1)), own - 2 * k.mean() + P.mean()
    G = np.linalg.inv(P + ridge * np.eye(200))
    amplitude = y @ G @ P @ G @ y / (neurons - np.sum((G @ P) ** 2))
    exact = [ridge * k @ G @ y, ridge**2 * amplitude, own - k @ G @ k - ridge * k @ G @ G @ k]
    values = {"T": T[:-1, :-1], "t": T[:-1, -1], "T_x": T[-1, -1], "h": h[:-1], "h_x": h[-1], "y": y}
    values |= {"m": neurons, "lambda": ridge, "n": 200}
    output = machine.discrimination.output
    names = {symbol.name for part in output for symbol in part.free_symbols} | {"n"}
    found = rs.evaluate(list(output), {name: values[name] for name in names})
    assert found == pytest.approx(exact, rel=1e-2, abs=0)


def test_a_narrow_layer_is_a_random_projection():
    """It keeps the share m/p of |mu|^2, so m = sqrt(p) needs |mu|^2 of order sqrt(p)."""
    assert rs.ExtremeLearningMachine("linear").discrimination.minimal(width=HALF)["norm_mu"] == HALF / 2
    with pytest.raises(rs.RmtsymError, match="need an intercept"):
        rs.ExtremeLearningMachine("relu").discrimination.minimal(width=HALF)


def test_width_and_origin_change_the_rates():
    even = rs.ExtremeLearningMachine("abs", intercept=True).discrimination
    assert even.minimal(width=2)["trace_dC2"] == HALF
    assert even.minimal(origin=even.mixture.mu2)["norm_mu"] == sp.Rational(1, 4)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: rs.ExtremeLearningMachine("tanh(t)"), "no closed form"),
        (lambda: rs.ExtremeLearningMachine("max(1, t)"), "no closed form"),
        (lambda: rs.ExtremeLearningMachine(np.tanh), "SymPy function"),
        (lambda: rs.ExtremeLearningMachine().outputs(np.eye(2), [1], np.eye(2), 5, 1), "each of the 2 points"),
        (lambda: rs.ExtremeLearningMachine().outputs(np.eye(2), [1, -1], np.eye(3), 5, 1), "coordinates"),
        (lambda: rs.ExtremeLearningMachine().outputs(np.eye(2), [1, -1], np.eye(2), 5, 0), "ridge must be positive"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.RmtsymError, match=message):
        call()
