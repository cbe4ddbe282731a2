"""Exact laws against closed forms in SciPy and mpmath. The gate compares them with draws."""

import pickle
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import rmtsym as rs

p, n, m, q = sp.symbols("p n m q", positive=True, integer=True)
snr = sp.Symbol("rho", positive=True)
dot = rs.dot
VALUES = {"C": [[2, 1, 0, 0], [1, 2, 1, 0], [0, 1, 3, 0], [0, 0, 0, 1]], "s": [1, 0, 2, 1], "mu": [0.5, 0, 0.25, 0]}
VALUES |= {n: 11, m: 6, snr: 2, "B": [[1, 0], [-1, 1], [0, -1], [0, 0]]}
COVARIANCE, STEERING, MEAN, BASIS = (np.array(VALUES[name], dtype=float) for name in ("C", "s", "mu", "B"))
GAIN, DISTANCE = (v @ np.linalg.solve(COVARIANCE, v) for v in (STEERING, MEAN))
CONTRAST = BASIS.T @ MEAN @ np.linalg.solve(BASIS.T @ COVARIANCE @ BASIS, BASIS.T @ MEAN)


@cache
def statistics(field):
    def H(matrix):
        return matrix.adjoint() if field == "complex" else matrix.T

    C, B = rs.covariance("C", p, field), rs.matrix("B", p, q, field)
    s, mu = rs.vector("s", p, field), rs.vector("mu", p, field)
    W, V, x = rs.wishart("W", n, C, field), rs.wishart("V", m, C, field), rs.gaussian("x", 0, C, field)
    X, Y, Z = rs.sample("X", n, mu, C, field), rs.sample("Y", m, mu, C, field), rs.gaussian_matrix("Z", p, n, field)
    Q, data, gap, contrast = W.inv(), rs.sqrt(C) * Z, X.mean - Y.mean, H(B) * X.mean
    groups = [rs.sample(f"G{k}", 4, mu, C, field) for k in range(3)]
    within, centre = sp.MatAdd(*(g.scatter for g in groups)), sp.MatAdd(*(g.mean for g in groups)) / 3
    between = sp.MatAdd(*(4 * (g.mean - centre) * H(g.mean - centre) for g in groups))
    hat, noise = B * (H(B) * B).inv() * H(B), rs.gaussian("e", 0, sp.Identity(p), field)

    def amf(x, Q=Q):
        return abs(dot(s, Q * x)) ** 2 / dot(s, Q * s)

    def kelly(x, Q=Q):
        return amf(x, Q) / (1 + dot(x, Q * x))

    return {
        "hotelling": n * dot(X.mean - mu, X.covariance.inv() * (X.mean - mu)),
        "hotelling, power": n * dot(X.mean, X.covariance.inv() * X.mean),
        "two samples": n * m / (n + m) * dot(gap, ((X.scatter + Y.scatter) / (n + m - 2)).inv() * gap),
        "contrasts": n * dot(contrast, (H(B) * X.covariance * B).inv() * contrast),
        "student": sp.sqrt(n) * dot(s, X.mean) / sp.sqrt(dot(s, X.covariance * s)),
        "regression": dot(noise, hat * noise) / dot(noise, noise),
        "wilks": sp.det(W) / sp.det(W + V),
        "manova": sp.sqrt(sp.det(within) / sp.det(within + between)),
        "loss": abs(dot(s, Q * s)) ** 2 / (dot(s, Q * C * Q * s) * dot(s, C.inv() * s)),
        "capon": 1 / dot(s, Q * s),
        "kelly": kelly(x),
        "kelly, data": kelly(x, (data * H(data)).inv()),
        "kelly, centred": kelly(sp.sqrt(n / (n + 1)) * (rs.gaussian("y", mu, C, field) - X.mean), X.scatter.inv()),
        "kelly, subspace": dot(H(B) * Q * x, (H(B) * Q * B).inv() * H(B) * Q * x) / (1 + dot(x, Q * x)),
        "kelly, target": kelly(x + sp.sqrt(snr / dot(s, C.inv() * s)) * s),
        "kelly, fluctuating": kelly(rs.gaussian("x", 0, C + snr * s * H(s), field)),
        "amf": amf(x),
        "ace": amf(x) / dot(x, Q * x),
        "correlation": dot(s, W * mu) / sp.sqrt(dot(s, W * s) * dot(mu, W * mu)),
    }


@cache
def law_of(name, field="real"):
    return rs.exact_law(statistics(field)[name], VALUES)


@pytest.mark.parametrize(
    ("name", "field", "known"),
    [
        ("hotelling", "real", stats.f(4, 7, scale=40 / 7)),
        ("hotelling", "complex", stats.f(8, 14, scale=40 / 7)),
        ("hotelling, power", "real", stats.ncf(4, 7, 11 * DISTANCE, scale=40 / 7)),
        ("two samples", "real", stats.f(4, 12, scale=5)),
        ("contrasts", "real", stats.ncf(2, 9, 11 * CONTRAST, scale=20 / 9)),
        ("student", "real", stats.nct(10, STEERING @ MEAN * np.sqrt(11 / (STEERING @ COVARIANCE @ STEERING)))),
        ("regression", "real", stats.beta(1, 1)),
        ("manova", "real", stats.beta(6, 4)),
        ("loss", "real", stats.beta(4.5, 1.5)),
        ("loss", "complex", stats.beta(9, 3)),
        ("capon", "complex", stats.gamma(8, scale=1 / GAIN)),
        ("kelly", "real", stats.beta(0.5, 4)),
        ("kelly, data", "complex", stats.beta(1, 8)),
        ("kelly, centred", "complex", stats.beta(1, 7)),
        ("kelly, subspace", "complex", stats.beta(2, 8)),
    ],
)
def test_against_scipy(name, field, known):
    law, levels = law_of(name, field), np.array([1e-3, 0.3, 0.5, 0.9])
    x = known.isf(levels)
    for ours, theirs in [(law.isf(levels), x), (law.ppf(1 - levels), x), (law.sf(x), levels), (law.cdf(x), 1 - levels)]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)
    np.testing.assert_allclose([*law.pdf(x), law.mean(), law.var()], [*known.pdf(x), *known.stats()], rtol=1e-10)


def over_the_loss(function):
    """A mean over the complex loss factor, at p = 4 and n = 11."""
    return mp.quad(lambda b: function(b) * b**8 * (1 - b) ** 2, [0, 0.5, 1]) / mp.beta(9, 3)


def detection(t):
    """Kelly's finite sum, for the noncentrality 2."""

    def miss(b):
        gammas = (mp.gammainc(k, 2 * b * (1 - t), regularized=True) for k in range(1, 9))
        return sum(mp.binomial(8, k) * t**k * (1 - t) ** (8 - k) * gamma for k, gamma in enumerate(gammas, 1))

    return 1 - over_the_loss(miss)


@pytest.mark.parametrize("level", ["0.2", "1e-100"])
@pytest.mark.parametrize(
    ("name", "tail"),
    [
        ("kelly", lambda t: (1 - t) ** 8),
        ("amf", lambda t: mp.hyp2f1(8, 9, 12, -t)),
        ("ace", lambda t: mp.hyp2f1(8, 3, 12, -t / (1 - t))),
        ("hotelling", lambda t: mp.betainc(7, 4, 0, 10 / (10 + t), regularized=True)),
    ],
)
def test_complex_thresholds_to_many_digits(name, tail, level):
    law = law_of(name, "complex")
    with mp.workdps(90):
        threshold = law.isf(level, digits=70)
        assert abs(tail(mp.mpf(threshold)) / mp.mpf(level) - 1) < 1e-35
        assert abs(mp.mpf(law.sf(threshold, digits=40)) / tail(mp.mpf(threshold)) - 1) < 1e-39
    assert law.isf(float(level)) == pytest.approx(float(threshold), rel=1e-13)


def test_detection_probabilities():
    with mp.workdps(25):
        assert abs(mp.mpf(law_of("kelly, target", "complex").sf("0.4", digits=20)) - detection(mp.mpf("0.4"))) < 1e-19
    known = over_the_loss(lambda b: (1 + 0.4 / 0.6 / (1 + 2 * GAIN * b)) ** -8)
    assert law_of("kelly, fluctuating", "complex").sf(0.4) == pytest.approx(float(known), rel=1e-12)


def test_both_tails_of_wilks_lambda():
    # In dimension 2 its root is a Beta variable. The engine does not know that, and inverts the product.
    law = rs.exact_law(statistics("real")["wilks"], {p: 2, n: 20, m: 5})
    with mp.workdps(90):
        for x in ("1e-12", "0.5", "0.999999999999999999999999"):
            root = mp.sqrt(x)
            for ours, known in ((law.cdf, (19, 5, 0, root)), (law.sf, (5, 19, 0, 1 - root))):
                assert abs(mp.mpf(ours(x, digits=40)) / mp.betainc(*known, regularized=True) - 1) < 1e-39
                assert ours(x) == pytest.approx(float(mp.betainc(*known, regularized=True)), rel=1e-11)
    assert str(law.mean(digits=25)) == "0.6333333333333333333333333"


def test_the_density_of_a_correlation():
    rho = STEERING @ COVARIANCE @ MEAN / np.sqrt(STEERING @ COVARIANCE @ STEERING * (MEAN @ COVARIANCE @ MEAN))
    scale = 10 * mp.gamma(11) / mp.gamma(11.5) / mp.sqrt(2 * mp.pi) * (1 - rho**2) ** 5.5
    for r in (-0.5, 0.9):
        known = scale * (1 - r * r) ** 4 / (1 - rho * r) ** 10.5 * mp.hyp2f1(0.5, 0.5, 11.5, (1 + rho * r) / 2)
        assert law_of("correlation").pdf(r) == pytest.approx(float(known), rel=1e-10)


def test_a_mean_with_no_closed_form():
    with mp.workdps(30):
        known = mp.quad(lambda t: mp.hyp2f1(8, 3, 12, -t / (1 - t)), [0, 0.5, 1])
        assert abs(mp.mpf(law_of("ace", "complex").mean(digits=20)) - known) < 1e-20


def test_a_quantile_near_zero_keeps_its_digits():
    x = rs.gaussian("x", 0, sp.Identity(2))
    law = rs.exact_law(sp.log(dot(x, x)))
    with mp.workdps(90):
        level = mp.nstr(mp.exp(-0.5), 40)
        assert abs(mp.mpf(law.isf(level, digits=20)) / mp.log(-2 * mp.log(level)) - 1) < 1e-19


def test_the_formula_names_its_factors():
    formula = rs.exact_law(statistics("complex")["loss"]).formula
    assert str(formula) == "B\nB ~ Beta(n - p + 2, p - 1)"
    assert formula.factors[0].parameters == (n - p + 2, p - 1)
    assert "noncentrality n*dot(mu, C**(-1)*mu)" in str(law_of("hotelling, power").formula)


def test_the_ends_and_the_shapes():
    law = law_of("loss")
    assert law.support() == (0, 1) and law.sf([[-1, 0], [1, np.inf]]).tolist() == [[1, 1], [0, 0]]
    assert (law.isf(0), law.isf(1)) == (1, 0)


def test_a_law_takes_new_values_and_pickles():
    law = rs.evaluate(rs.exact_law(statistics("complex")["kelly"], {p: 4, n: 11}), {n: 20})
    assert pickle.loads(pickle.dumps(law)).sf(0.5) == pytest.approx(0.5**17, rel=1e-13)


def test_the_values_may_state_the_null_hypothesis():
    C, B1, B2 = rs.covariance("C", p), rs.matrix("B1", p, q), rs.matrix("B2", p, m)
    W = rs.wishart("W", n, C)
    ratio = sp.det(W) / (sp.det(B1.T * W * B1) * sp.det(B2.T * W * B2))
    values = {B1: np.eye(4)[:, :3], B2: np.eye(4)[:, 3:], C: COVARIANCE, n: 11}
    assert rs.exact_law(ratio, values).cdf(0.4) == pytest.approx(stats.beta(4, 1.5).cdf(0.4), rel=1e-12)
    with pytest.raises(rs.NotComputable, match="correlated"):
        rs.exact_law(ratio, values | {C: COVARIANCE + 0.1})


def test_a_mean_that_matches_the_steering_vector_to_rounding():
    rng = np.random.default_rng(0)
    root, steering = rng.normal(size=(40, 80)) + 1j * rng.normal(size=(40, 80)), np.exp(1j * np.arange(40))
    values = {"C": root @ root.conj().T / 7, "s": steering, "mu": 0.7 * steering, n: 80}
    C, s = rs.covariance("C", p, "complex"), rs.vector("s", p, "complex")
    Q = rs.wishart("W", n, C, "complex").inv()
    tests = (rs.gaussian("x", mean, C, "complex") for mean in (rs.vector("mu", p, "complex"), 0.7 * s))
    given, written = (rs.exact_law(abs(dot(s, Q * x)) ** 2 / dot(s, Q * s), values) for x in tests)
    assert given.sf(0.3) == pytest.approx(written.sf(0.3), rel=1e-11)


def test_explicit_matrices():
    C, s = sp.ImmutableMatrix([[2, 1], [1, 2]]), sp.ImmutableMatrix([1, 3])
    x, Q = rs.gaussian("x", 0, C), rs.wishart("W", 7, C).inv()
    law = rs.exact_law(dot(s, Q * x) ** 2 / dot(s, Q * s) / (1 + dot(x, Q * x)))
    assert law.sf(0.3) == pytest.approx(stats.beta(0.5, 3).sf(0.3), rel=1e-12)


C, s = rs.covariance("C", p), rs.vector("s", p)
W, x, Z = rs.wishart("W", n, C), rs.gaussian("x", 0, C), rs.iid_matrix("Z", p, n, entries="rademacher")
z = rs.gaussian("z", 0, C, field="complex")


@pytest.mark.parametrize(
    ("statistic", "reason"),
    [
        (dot(x, (W + sp.Identity(p)).inv() * x), "not a sum of Wishart matrices"),
        (rs.tr(rs.wishart("V", m, C) * W.inv()), "eigenvalues"),
        (dot(x, x), "QuadraticLaw"),
        (rs.tr(C.inv() * W) - rs.logdet(W), "not a monotone"),
        (dot(s, (Z * Z.T).inv() * s), "Z is .*only Gaussian"),
        (dot(s, z), "complex: take its sp.Abs"),
        (dot(z, W.inv() * z), "mixes real data with complex"),
        (W.inv(), "is a matrix"),
        (rs.tr(C), "nothing in it is random"),
    ],
)
def test_refusals_give_the_reason_and_a_remedy(statistic, reason):
    with pytest.raises(rs.NotComputable, match=rf"no exact law is known for .*{reason}.*rs\.draw"):
        rs.exact_law(statistic, VALUES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.exact_law(dot(x, W.inv() * x), {p: 5, n: 4}), "needs n > p - 1"),
        (lambda: rs.exact_law(dot(x, W.inv() * x), {C: [1, 0], n: 4}), "C is singular"),
        (lambda: rs.exact_law(dot(x, W.inv() * x), {p: 5}), "n has no value"),
        (lambda: rs.exact_law(dot(x, W.inv() * x), {p: 2.5, n: 8}), "whole number"),
        (lambda: rs.exact_law(dot(x, W.inv() * x), {p: 5, n: [8, 9]}), "one number for n"),
        (lambda: rs.exact_law(dot(x, W.inv() * x), {p: 5, n: 6}).mean(), r"does not exist: it needs n > p \+ 1"),
        (lambda: rs.exact_law(sp.sqrt(dot(x + s, W.inv() * (x + s))), VALUES | {n: 4}).mean(), "may not exist"),
        (lambda: rs.exact_law(sp.det(W), {C: 1, p: 200, n: 400}).isf(0.5), "range of doubles"),
        (lambda: law_of("loss").isf(1.5), "between 0 and 1"),
        (lambda: law_of("loss").sf(0.5, digits=0), "digits must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(rs.RmtsymError, match=message):
        call()


def test_check_law_confirms_a_law_and_refutes_a_wrong_threshold():
    d, statistic = rs.Derivation("mine"), statistics("real")["kelly"]
    law, _ = d.check_law(statistic, VALUES, probabilities=[0.7, 0.4])
    d.check_law(statistic, VALUES, probabilities=0.4, thresholds=1.2 * law.isf(0.4))
    d.identity("same", "", lambda: (law, stats.beta(0.5, 4)))
    d.identity("other", "", lambda: (law, stats.beta(0.5, 4.5)))
    assert [result.verdict for result in d.verify()] == ["confirmed", "refuted"] * 2
    with pytest.raises(rs.InputError, match="rarer event"):
        d.check_law(statistic, VALUES, probabilities=1e-6)
