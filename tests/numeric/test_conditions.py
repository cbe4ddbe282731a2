"""Values at which a law does not exist are refused, though the result no longer holds the law."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot, tr

p, n = sp.symbols("p n", positive=True, integer=True)
a = sp.Symbol("a")
A, C, mu, v, I = rs.symmetric("A", p), rs.covariance("C", p), rs.vector("mu", p), rs.vector("v", p), sp.Identity(p)


@pytest.mark.parametrize(
    "covariance, good, bad",
    [
        (I - mu * mu.T, {mu: [0.6, 0.8]}, {mu: [2, 0]}),
        (C + a * mu * mu.T, {C: [0, 1], mu: [0, 1], a: -1}, {C: [0, 1], mu: [1, 1], a: -0.01}),
        (C + mu * v.T + v * mu.T, {C: [2, 1], mu: [1, 0], v: [0, 1]}, {C: [2, 1], mu: [1, 0], v: [0, 2]}),
        (mu * mu.T - v * v.T, {mu: [2, 2], v: [1, 1]}, {mu: [2, 2], v: [1, 0]}),
        (a * C, {C: [1, 2], a: 2}, {C: [1, 2], a: -2}),
        (A, {A: [[2, 1], [1, 2]]}, {A: [[1, 2], [2, 1]]}),
        (C - a * I, {C: "uniform(1, 2)", a: 1, p: 4}, {C: "uniform(1, 2)", a: 1.4, p: 4}),
    ],
)
def test_a_covariance_with_a_negative_eigenvalue(covariance, good, bad):
    x = rs.gaussian("x", 0, covariance)
    square = dot(x, x)
    mean, limit = rs.expectation(square), rs.equivalent(tr(rs.wishart("W", 2 * p, covariance) + I) / p)
    assert float(rs.evaluate(mean, good)) == pytest.approx(float(rs.evaluate(tr(covariance), good)))
    for call in (
        lambda: rs.evaluate(mean, bad),
        lambda: rs.evaluate(rs.expectation(mean), bad, digits=20),
        lambda: rs.evaluate(limit, bad),
        lambda: rs.draw(square, bad),
        lambda: rs.draw(mean, bad),
        lambda: rs.QuadraticLaw(square, bad),
    ):
        with pytest.raises(rs.RmtsymError, match=r"eigenvalue|a >= 0"):
            call()


def test_no_matrix_is_written_out():
    spread = rs.variance(dot(mu, rs.gaussian("x", 0, I - mu * mu.T)))
    assert rs.evaluate(spread, {mu: 1e-7, p: 10**12}) == pytest.approx(0.0099)
    with pytest.raises(rs.InputError, match="negative eigenvalue"):
        rs.evaluate(spread, {mu: 1e-5, p: 10**12})


def test_a_sample_of_one_point():
    s = rs.sample("s", n, mu, C)
    values = {C: [1, 2], mu: 0}
    for statistic in (tr(s.covariance), s.pair_average(dot) + tr(C)):
        assert rs.evaluate(rs.expectation(statistic), values) == 3
        for result in (rs.expectation(statistic), rs.variance(statistic)):
            with pytest.raises(rs.NotComputable):
                rs.evaluate(result, values | {n: np.array([5, 1])})
        with pytest.raises(rs.RmtsymError):
            rs.draw(statistic, values | {n: 1})
    with pytest.raises(rs.NotComputable, match="n > 1"):
        rs.evaluate(rs.equivalent(tr(s.covariance)), values | {n: 1})
    assert rs.evaluate(rs.expectation(dot(s.mean, s.mean)), values | {n: 1}) == 3


def test_negative_degrees_of_freedom():
    with pytest.raises(rs.NotComputable, match="in this form only for"):
        rs.evaluate(rs.expectation(tr(rs.wishart("W", n - p, C))), {C: [1, 2, 3], n: 2})


def test_a_projector_needs_no_condition():
    one, x, Z = rs.ones(p), rs.gaussian("x", 0, I), rs.gaussian_matrix("Z", p, n)
    for projector, rank in (
        (I - one * one.T / p, p - 1),
        (I - x * x.T / dot(x, x), p - 1),
        (I - Z * (Z.T * Z).inv() * Z.T, p - n),
    ):
        y = rs.gaussian("y", 0, projector)
        assert rs.expectation(dot(y, y)).subs({p: 9, n: 3}) == rank.subs({p: 9, n: 3})
        assert not rs.expectation(dot(y, y)).has(sp.MatrixExpr)


def test_a_scale_leaves_a_log_det_only_if_it_is_positive():
    W = rs.wishart("W", n, C)
    shift = rs.expectation(rs.logdet(W / (n - p - 2)) - rs.logdet(W))
    assert shift.subs({n: 9, p: 2}) == -2 * sp.log(5)
    with pytest.raises(rs.NotComputable, match="in this form only for"):
        rs.evaluate(shift, {n: 3, p: 2})
    assert rs.evaluate(rs.expectation(rs.logdet(-W) - rs.logdet(W)), {n: 3, p: 2}) == 0
