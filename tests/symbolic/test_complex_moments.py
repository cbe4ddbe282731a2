"""Moments of complex Gaussians: known values, the real engine on real and imaginary parts, and refusals."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
COMPLEX, one, q = {"field": "complex"}, sp.Identity(p), n - p
C, H, A = rs.covariance("C", p, **COMPLEX), rs.symmetric("H", p, **COMPLEX), rs.symmetric("A", p)
B, a, b = rs.matrix("B", p, p, **COMPLEX), rs.vector("a", p, **COMPLEX), rs.vector("b", p, **COMPLEX)
W, V, Z = rs.wishart("W", n, C, **COMPLEX), rs.wishart("V", m, C, **COMPLEX), rs.gaussian_matrix("Z", p, n, **COMPLEX)
x, g, s = rs.gaussian("x", a, C, **COMPLEX), rs.gaussian("g", 0, C, **COMPLEX), rs.sample("s", n, a, C, **COMPLEX)
u, K, G = rs.gaussian("u", 0, one, **COMPLEX), C.inv(), Z * Z.adjoint()
VALUES = {C: [[2, sp.I, 0], [-sp.I, 2, 1], [0, 1, 3]], A: [1, 2, 3], n: 10, m: 5}


def mean(expression, **options):
    return rs.expectation(expression, conditions=False, **options)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (W * B * W, n**2 * C * B * C + n * rs.tr(B * C) * C),
        (W * B * W.T, n**2 * C * B * C.T + n * C * B.T * C.T),
        (W.inv() * B * W.inv(), (q * K * B * K + rs.tr(B * K) * K) / (q * (q**2 - 1))),
        (W.T.inv(), K.T / q),
        ((W.T + V.T).inv(), K.T / (q + m)),
        (x * x.T, a * a.T),
        (x * x.adjoint(), C + a * a.adjoint()),
        (Z * Z.T, 0 * one),
        (Z.adjoint() * G.inv() * Z, p * sp.Identity(n) / n),
        ((Z.conjugate() * Z.T).inv(), one / q),
        (rs.tr((Z.adjoint() * Z).inv()), n / (p - n)),
        (sp.re(rs.dot(b, g)) ** 2, rs.dot(b, C * b) / 2),
        (sp.Abs(rs.dot(b, g)) ** 4, 2 * rs.dot(b, C * b) ** 2),
        (rs.dot(u, H * u) ** 2 / rs.dot(u, u) ** 2, (rs.tr(H) ** 2 + rs.tr(H * H)) / (p * (p + 1))),
        (1 / rs.dot(g, K * g), 1 / (p - 1)),
        (rs.tr(G * G) / rs.tr(G) ** 2, (n + p) / (n * p + 1)),
        (W * (W + V).inv(), n * one / (n + m)),
        (s.average(lambda y: rs.dot(y - s.mean, n * s.scatter.inv() * (y - s.mean)) ** 2), p * (p + 1) * (n - 1) / n),
        (s.average(lambda y: (y - a) * (y - s.mean).adjoint()), (n - 1) * C / n),
    ],
    ids=str,
)
def test_known_means(expression, expected):
    assert rs.normal_form(mean(expression) - expected) in (0, sp.ZeroMatrix(*getattr(expected, "shape", (1, 1))))


def test_exact_values():
    assert rs.evaluate([mean(rs.tr(W * A * W * A)), mean(rs.tr(W**-2))], VALUES) == [13950, sp.Rational(3, 56)]
    bartlett = [sum(sp.polygamma(r, 10 - i) for i in range(3)) for r in (0, 1)]
    found = rs.evaluate([mean(rs.logdet(W)), rs.variance(rs.logdet(W.T))], VALUES, digits=20)
    assert [*map(float, found)] == pytest.approx([float(bartlett[0] + sp.log(7)), float(bartlett[1])], rel=1e-14)


def test_wilks_lambda_is_a_product_of_betas():
    found = rs.evaluate(rs.variance(rs.logdet(W) - rs.logdet(W + V)), VALUES, digits=20)
    assert float(found) == pytest.approx(float(sum(sp.trigamma(10 - i) - sp.trigamma(15 - i) for i in range(3))))


@pytest.mark.parametrize(
    ("expression", "condition"),
    [
        (rs.tr(W.inv()), "n > p"),
        (rs.tr(W.inv() * W.T.inv()), "n > p + 1"),
        (rs.logdet(W), "n > p - 1"),
        (rs.tr(Z.adjoint() * G.inv() * A * Z), "n > p - 1"),
        (rs.tr(Z.T * G.inv() * Z.conjugate()), "n > p"),
        (rs.dot(u, u) ** -2, "p > 2"),
    ],
    ids=str,
)
def test_conditions_of_existence(expression, condition):
    assert f"provided({condition})" in str(rs.expectation(expression))


def test_a_variance_conjugates_and_a_cumulant_does_not():
    z = rs.dot(b, x)
    assert (rs.variance(z), rs.cumulant(z, z), rs.variance(x)) == (rs.dot(b, C * b), 0, C)
    assert rs.variance(sp.I * rs.tr(rs.wishart("R", n, one))) == 2 * n * p
    assert rs.variance(rs.tr(B * W)) == n * rs.tr(B * C * B.adjoint() * C)


def test_real_noise_about_a_complex_mean_is_conjugated():
    y = rs.gaussian("y", sp.I * rs.ones(p), one)
    assert mean(sp.Abs(rs.tr(y * rs.ones(p).T)) ** 2) == rs.normal_form(p**2 + p)


def test_new_points():
    y = rs.new_point("y", (a, C), (b, one), **COMPLEX)
    assert mean(rs.dot(y, y), given=2) == rs.dot(b, b) + p
    assert mean(rs.mean_over(sp.Abs(rs.dot(y, u)) ** 2, y), given=1) == rs.dot(a, a) + rs.tr(C)
    draws = rs.draw(rs.dot(y, y) ** 2, {b: [0, 0], a: [0, 0], C: [1, 1]}, 20_000, seed=0, given=2)
    assert abs(draws.mean() - 6) < 4 * draws.std() / 20_000**0.5


def test_results_are_short_and_pickle():
    found = mean(rs.dot(x - b, H * (x - b)))
    assert str(found) in ("dot(a - b, H*(a - b)) + tr(C*H)", "tr(C*H) + dot(a - b, H*(a - b))")
    assert pickle.loads(pickle.dumps(found)) == found
    assert (str(B.conjugate() * B.adjoint()), rs.latex(B.conjugate())) == ("conj(B)*B.adjoint()", r"\overline{B}")


R, Y = rs.wishart("R", n, one), rs.gaussian_matrix("Y", p, p)


@pytest.mark.parametrize(
    "matrix",
    [Z * Z.T, W + W.T, G + R, s.average(lambda y: (y - s.mean) * (y - s.mean).T), Y * Y.T + Y.T * Y],
    ids=str,
)
def test_a_sum_that_is_not_wishart_is_refused(matrix):
    with pytest.raises(rs.NotComputable, match="no exact moment"):
        mean(rs.tr(matrix.inv()))


def hermitian(rng, size):
    root = rng.normal(size=(size, size)) + 1j * rng.normal(size=(size, size))
    return root @ root.conj().T


@pytest.mark.parametrize(("size", "digits"), [(3, None), (3, 20), (17, 20)])
def test_numbers_agree_with_numpy(size, digits):
    rng = np.random.default_rng(size)
    c, h = (np.round(hermitian(rng, size) + np.eye(size), 2) for _ in range(2))
    d = np.round(rng.normal(size=(size, size)) + 1j * rng.normal(size=(size, size)), 2)
    real = rs.tr(K * B * H * B.adjoint() * A) + rs.tr(A * B * H * B.adjoint() * K) + rs.logdet(C + H * H)
    e = np.diag(np.arange(1.0, size + 1))
    truth = 2 * np.trace(np.linalg.inv(c) @ d @ h @ d.conj().T @ e).real + np.linalg.slogdet(c + h @ h)[1]
    found = rs.evaluate(real, {C: c, H: h, B: d, A: e}, digits)
    assert float(found) == pytest.approx(truth, rel=1e-10)
    if size == 3:
        weights, axes = np.linalg.eigh(c)
        truth = np.trace(axes * weights**0.5 @ axes.conj().T @ d.T)
        assert complex(rs.evaluate(rs.tr(rs.sqrt(C) * B.T), {C: c, B: d}, digits)) == pytest.approx(truth, rel=1e-10)


def test_exact_numbers_and_blocks():
    block, column = [[2, sp.I], [-sp.I, 3]], [1, 1 + sp.I]
    assert rs.evaluate(rs.dot(a, K * a), {C: block, a: column}) == sp.Rational(9, 5)
    assert rs.evaluate(rs.logdet(C), {C: block}) == sp.log(5)
    assert rs.evaluate(rs.tr(B.inv()), {B: [1 + sp.I, 2]}) == 1 - sp.I / 2
    huge = {C: rs.Blocks([block], [10**12]), a: rs.Blocks([column], [10**12])}
    assert rs.evaluate(rs.dot(a, K * a) + rs.tr(C * C.T), huge) == 10**12 * sp.Rational(64, 5)


def test_a_hermitian_covariance_is_tested_at_the_values():
    moment = rs.expectation(rs.tr(rs.wishart("T", n, C - a * a.adjoint(), **COMPLEX)))
    values = {C: [[2, sp.I], [-sp.I, 2]], n: 1}
    assert rs.evaluate(moment, values | {a: [sp.I, 1]}) == 2
    with pytest.raises(rs.InputError, match="negative eigenvalue"):
        rs.evaluate(moment, values | {a: [1, sp.I]})


def test_derivatives():
    t = sp.Symbol("t", real=True)
    assert rs.derivative(rs.logdet(C + t * H), t) == rs.tr((C + t * H).inv() * H)
    slope = rs.derivative(rs.dot(a, H * a), a, direction=b)
    assert rs.normal_form(slope - 2 * sp.re(rs.dot(b, H * a))) == 0
    with pytest.raises(rs.NotComputable, match="is complex"):
        rs.derivative(rs.dot(a, a), a)


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        (B.T, B.adjoint(), "refuted"),
        ((C + H).inv(), (C + H).T.inv(), "refuted"),
        (rs.dot(a, (C + one).inv() * b), rs.dot(b, (C + one).inv() * a), "refuted"),
        (rs.tr(W * B * B.T) / rs.tr(W), rs.tr(W * B * B.adjoint()) / rs.tr(W), "refuted"),
        ((C + a * a.adjoint()).inv() * a, K * a / (1 + rs.dot(a, K * a)), "confirmed"),
        (rs.logdet(W + a * a.adjoint()), rs.logdet(W) + sp.log(1 + rs.dot(a, W.inv() * a)), "confirmed"),
        ((one + sp.I * H) * (one - sp.I * H), one + H * H, "confirmed"),
    ],
    ids=str,
)
def test_identities(left, right, verdict):
    d = rs.Derivation("complex")
    d.identity("claim", "Two sides.", lambda: (left, right))
    assert [result.verdict for result in d.verify()] == [verdict]


@pytest.mark.parametrize("statistic", [rs.dot(a, W * x), W], ids=str)
def test_moments_are_checked_in_both_parts(statistic):
    d = rs.Derivation("complex")
    d.check_moments(statistic, VALUES | {a: [1, 1j, 2], n: 300})
    assert {result.verdict for result in d.verify()} == {"confirmed"}


@pytest.mark.parametrize("spread", [VALUES[C], [1, 2, 3]])
def test_the_law_of_a_hermitian_form(spread):
    values = {C: spread, a: [1, sp.I, 2], b: [sp.I, 0, 1 - sp.I], A: [1, -2, 3]}
    for form in (rs.dot(x, A * x) + sp.im(rs.dot(b, x)), sp.Abs(rs.dot(b, x - b)) ** 2):
        law = rs.QuadraticLaw(form, values)
        expected = [float(rs.evaluate(moment(form), values)) for moment in (rs.expectation, rs.variance)]
        assert [law.mean, law.variance] == pytest.approx(expected)
    gamma = rs.QuadraticLaw(rs.dot(g, K * g), values)
    assert float(gamma.sf(1, digits=20)) == pytest.approx(2.5 / np.e, rel=1e-14)
    with pytest.raises(rs.NotComputable, match="not a Hermitian form"):
        rs.QuadraticLaw(sp.re(rs.dot(b, x)) ** 2, values)


def test_other_ensembles_mix_with_complex_gaussians():
    U = rs.haar("U", p, **COMPLEX)
    assert rs.evaluate(mean(rs.tr(rs.hadamard(W, W.T))), VALUES) == 110 * 17
    assert rs.normal_form(mean(sp.Abs(rs.dot(u, U * g)) ** 2)) == rs.tr(C)
