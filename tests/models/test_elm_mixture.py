from functools import cache

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.models.elm.next_order import InputLaw, stretch
from rmtsym.report.regions import regions_of

HALF = sp.Rational(1, 2)


@cache
def of(activation, intercept=False):
    return rs.ExtremeLearningMachine(activation, intercept).discrimination


def classes(p, kind):
    zero, J, flat = np.zeros((2, p)), np.resize([1.0, -1.0], p), np.full(p, p**-0.5)
    means, logarithm = {
        "means": ([1.5 * flat, -1.5 * flat], 0),
        "scale": (zero, 2 / p**0.5),
        "shape": (zero, J),
        "slight": (zero, 1.2 * p**-0.25 * J),
        "one mean": ([3 * flat, 0 * flat], 0),
        "one far mean": ([2 * p**0.25 * flat, 0 * flat], 0),
    }[kind]
    return rs.Mixture(means, (np.exp(logarithm), np.exp(-logarithm)), (p, p))


def simulated(mixture, neurons, activation, ridge, intercept, machines):
    rng = np.random.default_rng(0)
    scores = np.array([rs.sample_elm(mixture, neurons, activation, ridge, rng, intercept) for _ in range(machines)])
    return np.mean(scores * [[1], [-1]] < 0, axis=(0, 2))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "activation, means, sees_covariances",
    [
        *((odd, 0, 0) for odd in ("linear", "erf", "sign", "tanh", "sigmoid", "max(-1, min(1, t))")),
        *((even, None, 1) for even in ("abs", "cos", "log(cosh(t))", "sqrt(abs(t))")),
        *((neither, 0, 1) for neither in ("relu", "gelu", "softplus")),
    ],
)
def test_rates(activation, intercept, means, sees_covariances):
    covariances = (HALF if intercept else 1, 1) if sees_covariances else (None, None)
    assert tuple(of(activation, intercept).minimal().values()) == (means, *covariances)


@pytest.mark.parametrize("first, second, intercept", [("linear", "erf", 0), ("cos", "abs", 0), ("cos", "abs", 1)])
def test_activations_that_share_a_row_share_its_regions(first, second, intercept):
    for ours, theirs in zip(*(regions_of(of(name, bool(intercept)).rates()) for name in (first, second)), strict=True):
        assert np.array_equal(np.sign(ours), np.sign(theirs))


@pytest.mark.parametrize("intercept", [False, True])
def test_each_typed_step_of_the_rates_is_labelled(intercept):
    steps = [*of("relu", intercept).steps, *of("relu", intercept).error_steps]
    assumed = [step.text for step in steps if step.label == "assumed"]
    typed = ["has a norm of order 1", "mean features", "Those terms are read as", "write the kernel as"]
    assert all(words in text for words, text in zip(typed, assumed, strict=True))


def test_the_distance_without_an_intercept_is_that_of_the_mean_features():
    """For abs features a neuron's mean is sqrt(2 w'Cw/(pi p)), so the distance can be had from the neurons."""
    p, found = 400, of("abs").rates().signal
    C = np.exp(0.3 * np.resize([1, -1], p)), np.exp(-0.3 * np.resize([1, -1], p))
    squares = np.random.default_rng(0).standard_normal((20_000, p)) ** 2
    first, second = (np.sqrt(2 * squares @ each / (np.pi * p)) for each in C)
    expected = p * np.linalg.det(np.inner([first, second], [first, second]) / len(squares))
    assert rs.evaluate(found, {"C1": C[0], "C2": C[1], "n1": p, "lambda": 1}) == pytest.approx(expected, rel=0.05)


def test_the_nearest_mean_rule_is_the_score_at_a_large_ridge():
    found, whole = of("cos", True).leading, rs.rates(of("cos", True).score()).at(trace_dC=HALF, trace_dC2=1)
    values = {"C1": np.linspace(1, 2, 8), "C2": np.linspace(2, 0.5, 8), "n1": 5}
    ours, theirs = (rs.evaluate([r.signal, *r.variances], values) for r in (found.asymptotic, whole.asymptotic))
    assert ours == pytest.approx(theirs)


def test_width_and_origin_change_the_rates():
    g = of("cos").mixture
    assert of("cos", True).minimal(width=2)["trace_dC2"] == HALF
    assert of("cos", True).minimal(width="3/2")["trace_dC2"] == sp.Rational(3, 4)
    assert of("abs", True).minimal(origin=g.mu2)["norm_mu"] == HALF / 2
    assert of("cos", True).minimal(origin=rs.ones(g.p))["norm_mu"] == 0
    # The mean feature is small here, and must not count as of order 1.
    assert of("linear").minimal(origin=g.mu2)["norm_mu"] == of("sign").minimal(origin=g.mu2)["norm_mu"] == 0
    # A narrow layer is a random projection. It keeps the share m/p of |mu|^2.
    assert of("linear").minimal(width=HALF)["norm_mu"] == HALF / 2


@pytest.mark.parametrize(
    "kind, intercept, errors",
    [
        ("means", False, {"linear": 0.13, "erf": 0.13, "sign": 0.18, "relu": 0.15, "abs": 0.5, "cos": 0.5}),
        ("scale", False, {"relu": 0.5, "abs": 0.5, "cos": 0.49}),
        ("scale", True, {"relu": 0.26, "abs": 0.16, "cos": 0.15, "erf": 0.5}),
        ("shape", False, {"relu": 0.41, "abs": 0.26, "cos": 0.26, "sign": 0.5}),
        ("slight", False, {"abs": 0.48}),
    ],
)
def test_the_limit_meets_known_simulations_at_800_dimensions(kind, intercept, errors):
    """Those have a sampling error of 0.01."""
    found = {name: np.mean(of(name, intercept).limiting_errors(classes(800, kind), 1600, 0.5)) for name in errors}
    assert found == pytest.approx(errors, abs=0.02)


@pytest.mark.parametrize(
    "p, kind, activation, intercept, error",
    [
        (50, "scale", "cos", False, 0.41),
        (50, "scale", "relu", True, 0.28),
        (50, "slight", "abs", False, 0.41),
        (100, "shape", lambda t: np.cos(10 * t), True, 0.503),
        (100, "one mean", "abs", True, 0.39),
        (100, "one far mean", "abs", True, 0.07),
        (200, "scale", "cos", False, 0.47),
        (200, "slight", "abs", False, 0.44),
        (400, "one mean", "abs", True, 0.46),
        (400, "one far mean", "abs", True, 0.04),
    ],
)
def test_known_simulations_before_the_limit(p, kind, activation, intercept, error):
    found = simulated(classes(p, kind), 2 * p, activation, 0.5, intercept, 24 if p > 100 else 60)
    assert found.mean() == pytest.approx(error, abs=0.02)


def test_an_infinite_layer_sees_a_slight_shape():
    rng, mixture, y, errors = np.random.default_rng(0), classes(50, "slight"), np.repeat([1, -1], 50), []
    for _ in range(60):
        points, new = (np.vstack(mixture.training(rng)) / 50**0.5 for _ in range(2))
        errors.append(rs.ExtremeLearningMachine("abs").outputs(points, y, new, 10**12, 0.5).test_error(y))
    assert np.mean(errors) == pytest.approx(0.14, abs=0.02)


@pytest.mark.parametrize("activation, intercept", [("relu", True), ("relu", False), ("erf", False), ("softplus", True)])
def test_each_class_with_unequal_sizes_and_dense_covariances(activation, intercept):
    index = np.arange(96)
    toeplitz, mean = 0.4 ** abs(index[:, None] - index), np.resize([1.5, 0], 96) / 96**0.5
    mixture = rs.Mixture((mean, -mean), (toeplitz, 1.1), (130, 90))
    found = of(activation, intercept).errors(mixture, 150, 0.05)
    assert found == pytest.approx(simulated(mixture, 150, activation, 0.05, intercept, 80), abs=0.025)


def spiked(p):
    return np.r_[p / 2, np.ones(p - 1)]


@pytest.mark.parametrize(
    "activation, intercept, p, covariances, ridge",
    [
        ("relu", True, 60, (25, 27), 1),
        ("erf", False, 60, (spiked(60), spiked(60)), 0.1),
        ("relu", False, 12, (1, 1), 0.1),
        ("t + 1/50", False, 60, (1, 1), 10),
        ("sin", True, 60, (1, 1.1), 0.1),
    ],
)
def test_awkward_classes_whose_next_term_is_small(activation, intercept, p, covariances, ridge):
    mean = np.full(p, 1.5 * (np.min(covariances[0]) / p) ** 0.5)
    mixture, function = (
        rs.Mixture((mean, -mean), covariances, (80, 80)),
        {"t + 1/50": lambda t: t + 0.02, "sin": np.sin},
    )
    expected = simulated(mixture, 120, function.get(activation, activation), ridge, intercept, 80)
    assert of(activation, intercept).errors(mixture, 120, ridge) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "activation, intercept, p, covariances, ridge",
    [
        ("abs", True, 100, (spiked(100), spiked(100)[::-1]), 1),
        ("abs", False, 60, (1, 1.8), 30),
        ("cos", False, 100, (1, 1.5), 0.01),
        ("relu", False, 4, ([0.3, 1.7, 0.3, 1.7], 2), 1),
    ],
)
def test_classes_on_which_the_limit_is_wrong_are_refused(activation, intercept, p, covariances, ridge):
    mixture, theory = rs.Mixture(np.zeros((2, p)), covariances, (80, 80)), of(activation, intercept)
    with pytest.raises(rs.NotComputable, match=r"the limit does not hold.*rs\.sample_elm"):
        theory.errors(mixture, 120, ridge)
    gaps = theory.limiting_errors(mixture, 120, ridge) - simulated(mixture, 120, activation, ridge, intercept, 40)
    assert np.abs(gaps).max() > 0.04


def test_a_gain_that_depends_on_the_norm_shrinks_the_noise_along_the_mean():
    law = InputLaw(np.full(40, 0.1), np.full(40, 1 / 40))
    x = law.mean + np.random.default_rng(0).standard_normal((20_000, 40)) / 40**0.5
    gain = 1 / np.linalg.norm(x, axis=1)
    expected = np.var(gain * x.sum(axis=1)) / np.mean(gain) ** 2 - 1
    assert stretch(of("sign").activation, law, np.ones(40)) == pytest.approx(expected, abs=0.03)


def test_a_large_ridge_gives_the_closed_form():
    mixture = rs.Mixture.near_identity(4000, (4000, 4000), mean_gap2=2, trace=80, delta=0.8)
    closed = rs.evaluate(of("relu", True).large_ridge_errors, mixture.values | {"m": 6000})
    small, large = np.mean(of("relu", True).limiting_errors(mixture, 6000, [1e-3, 1e6]), axis=0)
    assert large == pytest.approx(np.mean(closed), abs=1e-3) and small > large + 0.02


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: of("relu").minimal(width=HALF), "need an intercept"),
        (lambda: of("relu").minimal(width=0), "positive exponent"),
        (lambda: of("relu").score(), "without an intercept"),
        (lambda: of("relu").errors("classes", 10, 1), "an rs.Mixture"),
        (lambda: of("relu").errors(classes(8, "shape"), 10, 0), "ridge must be positive"),
        (lambda: of("relu").errors(rs.Mixture(np.zeros((2, 8)), entries="uniform"), 10, 1), "Gaussian classes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.RmtsymError, match=message):
        call()
