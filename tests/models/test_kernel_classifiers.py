from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad
from scipy.stats import norm

import rmtsym as rs
from rmtsym.models.kernel_classifiers import lssvm
from rmtsym.models.kernel_classifiers import lssvm_series as series
from rmtsym.models.kernel_classifiers import propagation as pr

classes, HALVES = rs.Mixture.near_identity, (256, 256)


@cache
def model(kind, regime, equal_norms=False):
    return kind(regime, equal_norms=equal_norms)


def gauss(t):
    return sp.exp(-t / 2)


SVM, GRAPH = rs.LeastSquaresSVM, rs.SemiSupervised
# The mean and deviation for class 1, in units of 1/p or p^(-3/2), and the error.
POINTS = [
    ((SVM, 1), classes(512, (128, 384), 9), gauss, (2.483, 1.393, 0.1567)),
    ((SVM, 1), classes(1024, HALVES, 0, 128), (1, -0.5, 1), (8.016, 6.680, 0.1024)),
    ((SVM, 2), classes(1024, HALVES, 0, 0, 0.75), (1, 0, 1), (18, 16.06, 0.1177)),
    # Simulation gives a deviation of 8.25 +/- 0.04 and an error of 0.0151 +/- 0.0006 here.
    ((SVM, 2, True), classes(1024, HALVES, 0, 0, 0.75), (1, 0, 1), (18, 8.28, 0.01487)),
    ((SVM, 3, True), classes(1024, HALVES, 4, 0, 0.5), (1, -1 / 16, 1), (16, 16.07, 0.1596)),
    # Simulation gives an error of 0.220 +/- 0.002 here. The norm of x moves the two classes' scores in opposite ways.
    ((SVM, 3), classes(1024, HALVES, 4, 0, 0.5), (1, -1 / 16, 1), (16, 22.32, 0.2192)),
    ((GRAPH, 1), classes(512, (64, 192), 9), gauss, (6.75, 4.435, 0.1850)),
    ((GRAPH, 2), classes(1024, HALVES, 0, 0, 0.75), (1, 0, 1), (18, 16.06, 0.1177)),
]


@pytest.mark.parametrize(("which", "given", "kernel", "expected"), POINTS)
def test_check_points(which, given, kernel, expected):
    found, unit = model(*which).predict(given, kernel), given.p ** (1 if which[1] == 1 else 1.5)
    assert (found.means[0] * unit, found.deviations[0] * unit, found.error) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("which", "given", "kernel", "error"),
    [
        ((SVM, 1), classes(512, HALVES, 9), (1, 0.5, 1), 0.894),
        ((SVM, 2), classes(1024, HALVES, 0, 16, 0.75), (1, 0, 1), 0.197),
        ((SVM, 2), classes(2**14, (2**12,) * 2, 0, 32, (18 / 2**7) ** 0.5), (1, 0, 1), 0.315),
        ((GRAPH, 1), classes(512, (128, 128), 9), gauss, 0.1375),
        ((GRAPH, 1), classes(1024, (128, 128), 0, 128), (1, -0.5, 1), 0.151),
        ((GRAPH, 1), classes(1024, (128, 128), 0, 128), (1, -1.5, 1), 0.764),
    ],
)
def test_limiting_errors(which, given, kernel, error):
    assert model(*which).limit(given, kernel).error == pytest.approx(error, abs=6e-4)


def test_the_threshold_and_the_scale():
    machine = model(SVM, 1)
    values = {"n1": 1, "n2": 3, "gamma": 2}
    assert rs.evaluate([machine.threshold, machine.scale], values) == [-sp.S.Half, sp.Rational(3, 4)]


@pytest.mark.parametrize(
    "definition",
    [pr.PAGERANK, pr.Propagation(pr.PAGERANK.walk / 2, pr.PAGERANK.source), pr.Propagation(pr.PAGERANK.walk, pr.K_ul)],
)
def test_the_statistic_follows_the_definition(definition):
    # With a nearly constant kernel, the first term of the series is the score.
    noise, y = np.random.default_rng(0).standard_normal((12, 12)), np.repeat([1 / 3, -1 / 4], (3, 4))
    K = 2 + 1e-6 * (noise + noise.T)
    blocks = {"K_uu": K[7:, 7:], "K_ul": K[7:, :7], "D_u": K[7:].sum(axis=1), "D_l": K[:7].sum(axis=1), "y": y}
    share = sp.lambdify((pr.direct, pr.labelled, pr.degree, pr.l, pr.m), definition.share)
    found = y @ share(K[-1, :7], K[:7, :7].mean(axis=0), K[:7].mean(axis=1), 7, 5)
    assert found == pytest.approx(12 * np.ravel(rs.evaluate(definition.scores, blocks))[-1], rel=1e-4)


def test_with_equal_covariances_no_slope_is_best():
    with pytest.raises(rs.NotComputable, match="covariances are equal"):
        model(SVM, 1).best_slope(classes(64, (32, 32), 4))


def test_bad_input():
    with pytest.raises(rs.InputError, match="regime"):
        SVM(4)
    with pytest.raises(rs.InputError, match=r"rs\.Mixture"):
        model(SVM, 1).predict(rs.GaussianMixture(), gauss)
    with pytest.raises(rs.InputError, match="equal_norms=True"):
        model(SVM, 1).predict(classes(8, (4, 4), 1, equal_norm=True), gauss)
    with pytest.raises(rs.NotComputable, match="fourth moment"):
        model(SVM, 1).predict(classes(8, (4, 4), 1, entries="student", degrees=3), gauss)
    with pytest.raises(rs.NotComputable, match="diagonal"):
        model(SVM, 1).predict(rs.Mixture(([1, 0], [0, 1]), ([[2, 1], [1, 2]], 1), entries="uniform"), gauss)


@pytest.mark.parametrize(("entries", "kurtosis"), [("rademacher", -2), ("uniform", -1.2)])
def test_the_kurtosis_scales_the_noise_of_the_norm(entries, kurtosis):
    p, t = 1024, 128
    gaussian, other = (
        model(SVM, 1).limit(classes(p, HALVES, 0, t, entries=x), (1, -0.5, 1)) for x in ("gaussian", entries)
    )
    gain = kurtosis * p * (1 + t / (2 * p)) ** 2 * t**2 / p**4
    assert other.means == gaussian.means
    assert other.deviations[0] ** 2 - gaussian.deviations[0] ** 2 == pytest.approx(gain)


@pytest.mark.parametrize("kind", [SVM, GRAPH])
def test_the_remainder_is_below_the_noise(kind):
    assert model(kind, 1).remainder_exponent(norm_mu=0) == -sp.Rational(3, 2)
    assert model(kind, 2).remainder_exponent(trace_dC2=sp.S.Half) == -2
    assert model(kind, 1).remainder_step.text.endswith("decides.")


def test_the_remainder_follows_the_definition(monkeypatch):
    class Unbiased(SVM):
        machine = series.Machine(series.LSSVM.written, sp.S.Zero)

    with pytest.raises(rs.NotComputable, match="changes when the kernel is centred"):
        _ = Unbiased().remainder
    monkeypatch.setattr(lssvm, "CENTRED_NORM", sp.S.Half)
    assert model(SVM, 1).remainder_step.text.endswith("not known to be negligible.")


@pytest.mark.parametrize(
    ("which", "kernel", "cause"),
    [
        ((SVM, 2), "exp(-t/2)", "use regime 1 or 3"),
        ((GRAPH, 1), (0, -1, 1), r"f\(tau\) > 0"),
        ((SVM, 1), (1, 0, 0), "no noise"),
        ((SVM, 1), (1, np.nan, 1), "real numbers"),
        ((SVM, 1), "sqrt(t - 3)", "real numbers"),
        ((SVM, 1), "f", "real numbers"),
        ((SVM, 1), np.exp, "sp.exp, not np.exp"),
        ((SVM, 1), 3, "a kernel is"),
    ],
)
def test_kernels_that_are_refused(which, kernel, cause):
    with pytest.raises((rs.InputError, rs.NotComputable), match=cause):
        model(*which).predict(classes(16, (8, 8), 4), kernel)


def test_the_mean_over_the_norm_is_resolved():
    """Where the variance given the norm dips at 0, a Gauss-Hermite rule of 151 nodes is wrong in the fifth digit."""
    classes = rs.Mixture((np.full(100, 0.1), np.full(100, -0.1)), covariances=(1, 1.1), sizes=(200, 200))
    model = rs.LeastSquaresSVM(2)
    number, formulas = model._numbers(classes, (1, 0, 1)), model.formulas
    shift, variance = (sp.lambdify(formulas.z, number(part)) for part in formulas.given_norm[0])
    mean = float(number(formulas.means[0]))
    error, _ = quad(lambda z: norm.pdf(z) * norm.cdf(-(mean + shift(z)) / variance(z) ** 0.5), -12, 12, epsabs=1e-13)
    assert model.limit(classes, (1, 0, 1)).errors[0] == pytest.approx(error, rel=1e-9)
