"""A scalar is real only where that follows from its arguments."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot, logdet, tr

p, n = sp.symbols("p n", positive=True, integer=True)
z, ridge = sp.Symbol("z"), sp.Symbol("lambda", positive=True)
A, B, C, mu, I = rs.symmetric("A", p), rs.matrix("B", p, p), rs.covariance("C", p), rs.vector("mu", p), sp.Identity(p)
W, x, s = rs.wishart("W", n, C), rs.gaussian("x", mu, C), rs.sample("s", n, mu, C)
m = tr((W / n - z * I).inv()) / p


def test_the_parts_of_a_stieltjes_transform():
    values, parts = {C: [1, 2, 3, 4] * 50, n: 400, z: 2 + 1j}, [sp.im(m), sp.Abs(m) ** 2, sp.conjugate(m)]
    X = np.sqrt(values[C])[:, None] * np.random.default_rng(0).standard_normal((200, 400))
    plain = np.mean(1 / (np.linalg.eigvalsh(X @ X.T / 400) - values[z]))
    truth = pytest.approx([plain.imag, abs(plain) ** 2, plain.conjugate()], abs=0.01)
    assert list(rs.evaluate(rs.equivalent(parts), values)) == truth
    assert [draws[0] for draws in rs.draw(parts, values, 1, seed=1)] == truth


def test_what_is_known_to_be_real():
    real = [
        tr(B * rs.sqrt(C) * (s.covariance + ridge * I).inv()),
        logdet(s.covariance + x * x.T / dot(x, x)),
        s.average(lambda u: sp.log(1 + sp.exp(dot(u, x)))),
        rs.define("q", dot(x, A * x)),
    ]
    unknown = [
        tr(A + sp.I * B),
        dot(mu, x + z * mu),
        dot(mu, rs.gaussian("y", z * mu, C)),
        logdet(A),
        logdet(W - ridge * I),
        logdet(W + z * I),
        tr(A ** sp.Rational(1, 2)),
        s.average(lambda u: sp.log(dot(u, x))),
        tr(rs.diagonal("D", n, "uniform(1, 2)").apply(lambda t: 1 / (t - z))),
        rs.define("m", m),
    ]
    assert [each.is_real for each in real + unknown] == [True] * len(real) + [None] * len(unknown)


@pytest.mark.parametrize("given", [[1, 2, 3, 4], np.diag([1, 2, 3, 4])])
@pytest.mark.parametrize("scale", [-2, 1j - 3])
def test_a_log_det_is_the_principal_one_however_it_is_written(given, scale):
    sign, size = np.linalg.slogdet(scale * np.diag([1, 2, 3, 4]))
    values, truth = {C: given, z: scale}, pytest.approx(size + np.log(sign))
    for expr in (logdet(z * C), rs.normal_form(logdet(z * C))):
        assert complex(rs.evaluate(expr, values)) == truth
        assert complex(rs.evaluate(expr, values, 20)) == truth
        assert rs.draw(expr, values, 1)[0] == truth


def test_the_slope_of_a_modulus():
    t = sp.Symbol("t", real=True)
    slope = rs.derivative(sp.Abs(tr((C - (t + sp.I) * I).inv())), t)
    assert rs.evaluate(slope, {C: [3], t: 1.0}) == pytest.approx(2 * 5**-1.5)


def test_a_complex_value_for_what_is_real_is_refused_and_the_remedy_works():
    for expr, values in ((sp.im(tr(B)), {B: [[1j]]}), (sp.Abs(tr(C + ridge * I)) ** 2, {C: [1], ridge: 1j})):
        with pytest.raises(rs.InputError, match="real, but its value is complex"):
            rs.evaluate(expr, values)
    assert rs.evaluate(sp.im(tr(A + sp.I * B)), {A: [[0]], B: [[1]]}) == 1


def test_the_exact_mean_of_a_squared_modulus():
    trace, values = tr((A + z * I) * W), {A: [1, 2], C: [1, 1], n: 5, z: 1 + 2 * sp.I}
    # The trace is (2 + 2i) U + (3 + 2i) V, with U and V chi-squares of 5 degrees.
    assert rs.evaluate(rs.cumulant(trace, sp.conjugate(trace)), values) == 10 * (8 + 13)
    assert rs.evaluate(rs.expectation(sp.Abs(trace) ** 2), values) == 210 + 25**2 + 20**2
    assert rs.evaluate(rs.variance(sp.im(trace)), values) == 80


def test_the_modulus_of_a_trace_with_a_negative_sum():
    for scalar in (tr(C * (-W - I)), dot(mu, (-W - I).inv() * mu), dot(mu, C * (B * mu - mu))):
        values = {C: [1, 2], W: [3, 1], B: [-1, 0], mu: 1}
        assert rs.evaluate([sp.Abs(scalar), sp.simplify(-scalar)], values) == [-rs.evaluate(scalar, values)] * 2


def test_a_draw_refuses_what_is_not_real_and_symmetric():
    with pytest.raises(rs.NotComputable, match="symmetric or Hermitian"):
        rs.draw(tr(B ** sp.Rational(1, 2)), {B: [[2, 1], [0, 2]]})
    with pytest.raises(rs.InputError, match="must be real"):
        rs.draw(rs.gaussian("y", 0, z * C), {C: [1, 2], z: 1j})
