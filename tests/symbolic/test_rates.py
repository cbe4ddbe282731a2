"""Known rates, and the exponents of many scores against the slopes of exact moments at very large p."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R

import rmtsym as rs
from rmtsym import dot, logdet, tr

HALF, QUARTER = R(1, 2), R(1, 4)
g = rs.GaussianMixture()
x, p, I = g.x, g.p, sp.Identity(g.p)
(m1, m2), (S1, S2) = g.sample_means, g.sample_covariances
f, flat, slow = (rs.kernel("f", orders) for orders in ({}, {1: None}, {1: -HALF}))
ridge = sp.Symbol("lambda", positive=True)


def square(v):
    return dot(v, v)


def linear(g, metric=I):
    first, second = g.sample_means
    return dot(g.x - (first + second) / 2, metric * (first - second))


def lda(g, shift=0):
    return linear(g, (g.pooled_covariance + shift * I).inv())


def oracle(g):
    first, second = (dot(g.x - m, C.inv() * (g.x - m)) + logdet(C) for m, C in ((g.mu1, g.C1), (g.mu2, g.C2)))
    return second - first


def qda(g, debiased=True, shift=0):
    def distance(sample):
        n, gap, S = sample.size, g.x - sample.mean, sample.covariance + shift * I
        if not debiased:
            return dot(gap, S.inv() * gap) + logdet(S)
        offset = p / n + rs.expectation(logdet(S)) - logdet(sample.population_covariance)
        return (n - p - 2) / (n - 1) * dot(gap, S.inv() * gap) + logdet(S) - offset

    return distance(g.samples[1]) - distance(g.samples[0])


def contrast(g, h):
    return g.average(1, h) - g.average(2, h)


def distance_kernel(kernel, g=g):
    return contrast(g, lambda z: kernel(square(z - g.x) / p))


def inner_kernel(kernel):
    return contrast(g, lambda z: kernel(dot(z, x) / p))


KNOWN = {
    "centroid": (lambda: linear(g), 0, None, None),
    "centroid, few samples": (lambda: linear(rs.GaussianMixture(HALF)), R(1, 8), None, None),
    "centroid, one small class": (lambda: linear(rs.GaussianMixture((1, R(1, 3)))), R(1, 6), None, None),
    "oracle": (lambda: oracle(g), 0, HALF, 0),
    "lda": (lambda: lda(g), 0, None, None),
    "lda, equal": (lambda: lda(rs.GaussianMixture(equal_covariances=True)), 0, None, None),
    "ridge lda": (lambda: lda(g, ridge), 0, None, None),
    "mean mahalanobis distance": (
        lambda: contrast(g, lambda z: -dot(z - x, g.pooled_covariance.inv() * (z - x))),
        0,
        None,
        None,
    ),
    "narrow kernel": (lambda: distance_kernel(rs.kernel("exp(-200*t)")), 0, HALF, 1),
    "qda": (lambda: qda(g), QUARTER, R(3, 4), HALF),
    "qda, remark 1": (lambda: qda(rs.GaussianMixture(identity=True)), QUARTER, None, None),
    "qda, many samples": (lambda: qda(rs.GaussianMixture(R(3, 2))), R(1, 8), R(5, 8), QUARTER),
    "plug-in": (lambda: qda(g, False), QUARTER, HALF, "undecided"),
    "plug-in, equal sizes": (lambda: qda(rs.GaussianMixture(equal_sizes=True), False), QUARTER, R(3, 4), HALF),
    "plug-in, isotropic": (lambda: qda(rs.GaussianMixture(isotropic=True), False), QUARTER, HALF, HALF),
    "ridge qda": (lambda: qda(g, False, ridge), QUARTER, "undecided", "undecided"),
    "norm": (lambda: square(x), None, HALF, None),
    "log norm": (lambda: sp.log(square(x)), None, HALF, None),
    "energy": (lambda: -distance_kernel(sp.sqrt), 0, HALF, 1),
    "covariance form": (lambda: dot(x, (S1 - S2) * x), None, R(3, 4), HALF),
    "known form": (lambda: dot(x, g.dC * x), None, HALF, 0),
    "cosine": (lambda: dot(x, m1 - m2) / sp.sqrt(square(x) * square(m1 - m2)), 0, None, None),
    "distance ratio": (lambda: square(x - m2) / square(x - m1) - 1, 0, 1, None),
    "sum of entries": (lambda: dot(rs.ones(p), x), "undecided", None, None),
    "cubic kernel": (lambda: inner_kernel(lambda t: (1 + t) ** 3), 0, 1, 1),
    "kernel": (lambda: distance_kernel(f), 0, HALF, 1),
    "gaussian kernel": (lambda: distance_kernel(rs.kernel("exp(-t/2)")), 0, HALF, 1),
    "flat kernel": (lambda: distance_kernel(flat), QUARTER, HALF, HALF),
    "slow kernel": (lambda: distance_kernel(slow), 0, HALF, HALF),
    "slower kernel": (lambda: distance_kernel(rs.kernel("f", {1: -QUARTER})), 0, HALF, R(3, 4)),
    "straight kernel": (lambda: distance_kernel(rs.kernel("f", {2: None})), 0, R(3, 4), None),
    "flat inner product": (lambda: inner_kernel(flat), QUARTER, R(3, 4), HALF),
    "equal norms": (lambda: distance_kernel(f, rs.GaussianMixture(equal_norms=True)), 0, "undecided", 1),
}


@cache
def known(name):
    return rs.rates(KNOWN[name][0]())


@pytest.mark.parametrize("name", KNOWN)
def test_minimal_rates(name):
    rates = known(name)
    assert tuple(rates.minimal.values()) == KNOWN[name][1:]
    assert "Minimal rates" in repr(rates)
    assert r"\begin{aligned}" in rs.latex(rates)
    assert {step.label for step in rates.steps} == {"assumed", "derived"}


def classes(mu, trace, shape, size, rank):
    """Non-commuting blocks. A traceless dC is spread over every block, or has the least rank that it can."""

    def power(exponent):
        return 0 if exponent is None else sp.Integer(size) ** exponent

    blocks = size // 2 if rank == "full" or shape is None else max(1, power(max(shape, 0)) // 2)
    traceless = sp.Matrix([[3, 1], [1, -3]]) / 6 * sp.sqrt(power(shape) / sp.S(2 * blocks))
    C, scalar = sp.Matrix([[6, 1], [1, 3]]) / 4, power(trace) / sp.S(3 * size) * sp.eye(2)
    counts, mean = [blocks, size // 2 - blocks], power(mu) / sp.sqrt(2 * blocks)
    values = {p: size, g.n1: 3 * size, g.n2: 5 * size}
    for sign, centre, covariance in ((1, g.mu1, g.C1), (-1, g.mu2, g.C2)):
        values[centre] = rs.Blocks([[sign * mean, sign * mean / 2], [0, 0]], counts)
        matrices = C + sign * (scalar + traceless) / 2, C + sign * scalar / 2
        values[covariance] = rs.Blocks([matrix.tolist() for matrix in matrices], counts)
    return values


POLYNOMIALS = {
    "oracle": oracle(g),
    "inverse difference": dot(x - m1, (S2.inv() - S1.inv()) * x),
    "covariance form": dot(x, (S1 - S2) * x),
    "trained norm": (square(x) - tr(S1 + S2) / 2) * tr(S1 - S2),
    "parabola": distance_kernel(lambda t: (t - g.tau) ** 2),
    "product": dot(x, m1 - m2) * square(x - m1),
    "whitened": square(g.C2.inv() * (x - m2)) - square(g.C1.inv() * (x - m1)),
}
POINTS = [(0, None, None), (R(3, 4), None, None), (None, 1, None), (None, None, 1), (-HALF, 0, -HALF), (0, HALF, HALF)]


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_exponents_are_the_slopes_of_the_exact_moments(name):
    score, decided = POLYNOMIALS[name], 0
    rates = rs.rates(score)
    means = [rs.expectation(score, given=a, conditions=False) for a in (1, 2)]
    formulas = {"signal": means[0] - means[1], "noise": sp.sqrt(sum(rs.variance(score, given=a) for a in (1, 2)))}
    for point, rank in zip(POINTS, ["full", "low"] * 3, strict=True):
        small, large = (rs.evaluate(list(formulas.values()), classes(*point, 2**k, rank)) for k in (64, 96))
        for part, first, last in zip(formulas, small, large, strict=True):
            slope = float(sp.log(abs(last.evalf(60) / first.evalf(60)), 2**32).evalf(60)) if last else -np.inf
            claimed = rates.at(*point).exponents[part]
            low, high = (claimed.low, claimed.high) if claimed == "undecided" else (claimed, claimed)
            assert float(low) - 0.02 <= slope <= float(high) + 0.02, (part, point)
            decided += claimed != "undecided"
    assert decided >= 8


def test_with_a_flat_kernel_a_growing_trace_adds_noise():
    rates = known("flat kernel")
    assert [rates.snr(trace_dC=t, trace_dC2=HALF) for t in (None, 0, QUARTER, HALF)] == [0, 0, -QUARTER, 0]
    assert rates.snr(trace_dC2=0) == -HALF
    on_sphere = rs.rates(distance_kernel(flat, rs.GaussianMixture(equal_norms=True, isotropic=True)))
    assert on_sphere.snr(trace_dC=QUARTER, trace_dC2=HALF) == 0
    assert on_sphere.gaussian


def test_signals_of_opposite_signs_that_tie_are_undecided():
    answer = known("flat kernel").snr(norm_mu=QUARTER, trace_dC=HALF)
    assert answer == "undecided"
    assert "may cancel" in answer.reason
    assert pickle.loads(pickle.dumps(answer)).reason == answer.reason


def test_a_term_dropped_for_one_class_is_not_taken_for_signal():
    score = sp.log(square(x)) * dot(x, m1 - m2) + distance_kernel(lambda t: sp.log(p * t))
    assert rs.rates(score).at(trace_dC2=HALF).exponents["signal"] == -R(3, 2)


def test_symmetry_gives_an_exact_zero():
    assert known("cosine").snr(trace_dC=HALF) == known("log norm").snr(norm_mu=2) == -sp.oo


def test_beyond_its_range_an_expansion_decides_nothing():
    assert "up to p**(1/2)" in known("kernel").snr(norm_mu=1).reason


def test_the_operator_norm():
    assert known("oracle").operator_norm == {"trace_dC": -HALF, "trace_dC2": -HALF}
    assert known("qda").operator_norm == {"trace_dC": -QUARTER, "trace_dC2": -QUARTER}


def test_tau_and_the_sign_conditions():
    rates = known("kernel")
    slope, curvature = (f.derivative(k)(rates.tau) for k in (1, 2))
    assert rs.normal_form(rates.tau - tr(g.C1 + g.C2) / p) == 0
    assert rates.conditions == {"norm_mu": slope < 0, "trace_dC": curvature > 0, "trace_dC2": curvature > 0}
    assert known("plug-in").provisos["trace_dC"] == [g.n1 - g.n2]


@pytest.mark.parametrize(
    ("score", "warning"),
    [
        (lambda: known("plug-in"), "is at chance, since its bias dominates the signal (unless n1 = n2)"),
        (lambda: known("kernel"), "is at chance, since its bias dominates the signal, for classes that differ in |tr"),
        (lambda: rs.rates(-linear(g)), "signal has the wrong sign"),
        (
            lambda: rs.rates(dot(x, m1 + m2) * tr(S1) - dot(x, m1 + m2) * tr(S2)),
            "no difference in means or covariances",
        ),
        (lambda: known("qda"), None),
        (lambda: known("centroid"), None),
    ],
)
def test_a_score_at_or_below_chance_says_so_first(score, warning):
    first_line, rest = repr(score()).split("\n", 1)
    assert first_line.startswith("Minimal rates") and ("chance" in first_line) == bool(warning)
    assert warning in rest if warning else "chance" not in rest


def test_translation_invariance_is_told():
    assert "not translation invariant" in repr(known("cosine"))
    assert "not translation invariant" not in repr(rs.rates(dot(x, m1 - m2) - (square(m1) - square(m2)) / 2))


def test_errors_exist_only_for_a_gaussian_limit():
    assert known("flat kernel").errors is None
    assert known("flat kernel").at(trace_dC2=HALF).gaussian is False
    assert known("flat kernel").at(trace_dC=HALF).errors is not None
    assert "as long as ||dC||^2 = o(tr dC^2)" in repr(known("oracle"))


def test_limiting_error_formulas():
    def errors(name, size, square_norm, **values):
        half = np.full(size, (square_norm / size) ** 0.5 / 2)
        return rs.evaluate(known(name).asymptotic.errors, {"mu1": half, "mu2": -half} | values)

    assert errors("lda, equal", 100, 4, C=1, n1=150, n2=300) == pytest.approx([0.2350, 0.1966], abs=6e-4)
    assert errors("qda", 1600, 80, C1=1, C2=1, n1=3200, n2=3200) == pytest.approx([0.15866] * 2, abs=1e-5)
    assert errors("oracle", 10, 4, C1=1, C2=1) == pytest.approx([0.15866] * 2, abs=1e-5)


def test_the_plug_in_bias():
    values = {p: 1000, "mu1": 0, "mu2": 0, "C1": 1, "C2": 1, "n1": 2000, "n2": 4000}
    assert rs.evaluate(known("plug-in").asymptotic.bias, values, digits=6) / 1000 == pytest.approx(-0.4968, abs=1e-4)


def test_formulas_survive_sympy():
    signal = known("oracle").signal
    assert rs.normal_form(sp.simplify(signal) - signal) == 0
    assert pickle.loads(pickle.dumps(known("kernel").signal)) == known("kernel").signal


def test_the_two_sample_test():
    rates = rs.detection_rates(square(m1 - m2) - tr(S1) / g.n1 - tr(S2) / g.n2)
    assert rates.minimal == {"norm_mu": -QUARTER, "trace_dC": None, "trace_dC2": None}
    assert rs.detection_rates(tr(S1 - S2)).minimal["trace_dC"] == 0


@pytest.mark.parametrize(("kernel", "expected"), [(f, (0, HALF, 1)), (slow, (0, HALF, HALF))])
def test_clustering(kernel, expected):
    rates = rs.clustering_rates(g, lambda a, b: kernel(square(a - b) / p))
    assert tuple(rates.minimal.values()) == expected


@pytest.mark.parametrize(
    ("action", "error", "cause"),
    [
        (lambda: rs.rates(sp.sign(square(x) - p)), rs.NotComputable, "cannot expand sign"),
        (lambda: rs.rates(sp.tanh(dot(x, m1) * dot(x, m2))), rs.NotComputable, "does not concentrate"),
        (lambda: rs.rates(sp.exp(-square(x))), rs.NotComputable, "grows with p"),
        (lambda: rs.rates(1 / dot(x, m1)), rs.NotComputable, "does not concentrate"),
        (lambda: rs.rates(square(x) / tr(S1 - S2)), rs.NotComputable, "not bounded away from zero"),
        (lambda: rs.rates(dot(x, (g.C1 - g.C2).inv() * x)), rs.NotComputable, "not positive definite"),
        (lambda: rs.rates(dot(x, rs.vector("v", p))), rs.NotComputable, "size of v"),
        (lambda: rs.rates(lda(rs.GaussianMixture(HALF))), rs.InputError, "singular"),
        (lambda: rs.rates(dot(x, rs.gaussian("w", 0, I))), rs.InputError, "w is not part of"),
        (lambda: rs.rates(square(x) / sp.Symbol("p")), rs.InputError, "use g.p"),
        (lambda: rs.rates(square(m1)), rs.InputError, "rs.detection_rates"),
        (lambda: rs.rates(x), rs.InputError, "must be a scalar"),
        (lambda: rs.rates("x"), rs.InputError, "expected a SymPy expression"),
        (lambda: rs.rates(flat(square(x) / p) + distance_kernel(flat)), rs.NotComputable, "ambiguous"),
        (lambda: known("norm").snr(trace_dC=1, trace_dC2=0), rs.InputError, "needs trace_dC2 >= 1"),
        (lambda: known("norm").snr(trace_dC2=2), rs.InputError, "at most 1"),
        (lambda: known("lda, equal").snr(trace_dC=0), rs.InputError, "equal covariances"),
        (lambda: rs.GaussianMixture(0), rs.InputError, "positive exponent"),
        (lambda: rs.kernel("f", {-1: 0}), rs.InputError, "orders maps"),
        (lambda: rs.kernel(np.exp)(square(x)), rs.InputError, "sp.exp, not np.exp"),
    ],
)
def test_refusals_name_the_cause(action, error, cause):
    with pytest.raises(error, match=cause):
        action()
