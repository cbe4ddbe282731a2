"""Means over a new point."""

import mpmath
import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot

p, n = sp.symbols("p n", positive=True, integer=True)
I, C, b, mu = sp.Identity(p), rs.covariance("C", p), rs.vector("b", p), rs.vector("mu", p)
X, noise = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n), rs.gaussian("e", 0, sp.Identity(n))
w = (X * X.T / n + I).inv() * X * (X.T * b + noise) / n
x, white = rs.gaussian("x", mu, C), rs.gaussian("x", 0, I)
VALUES = {C: np.linspace(0.5, 2, 200), b: np.full(200, 0.1), mu: np.cos(np.arange(200) / 150) / 20, n: 300}


def indicator(condition):
    return sp.Piecewise((1, condition), (0, True))


@pytest.fixture(scope="module")
def scores():
    """x'w and x'b in plain NumPy: many new points for each of many training sets."""
    rng, root, found = np.random.default_rng(0), np.sqrt(VALUES[C]), []
    for _ in range(60):
        data = root[:, None] * rng.standard_normal((200, 300))
        fitted = np.linalg.solve(
            data @ data.T + 300 * np.eye(200), data @ (data.T @ VALUES[b] + rng.standard_normal(300))
        )
        found.append((VALUES[mu] + root * rng.standard_normal((1000, 200))) @ np.c_[fitted, VALUES[b]])
    return np.moveaxis(found, -1, 0)


@pytest.mark.parametrize(
    ("loss", "plain"),
    [
        (lambda s, t: (s - t) ** 2, None),
        (lambda s, t: s**3 * t, None),
        (lambda s, t: sp.log(1 + sp.exp(-s)), lambda s, t: np.logaddexp(0, -s)),
        (lambda s, t: sp.Piecewise((1, s < 0.2), (0, True)), lambda s, t: s < 0.2),
        (lambda s, t: sp.Heaviside(-s * t), lambda s, t: s * t < 0),
        (lambda s, t: sp.Max(0, 1 - sp.sign(t) * s), lambda s, t: np.maximum(0, 1 - np.sign(t) * s)),
        (lambda s, t: sp.Max(0, abs(s - t) - 1), lambda s, t: np.maximum(0, abs(s - t) - 1)),
        # Ties that have a positive probability.
        (lambda s, t: indicator(sp.sign(s) >= sp.sign(t)), lambda s, t: np.sign(s) >= np.sign(t)),
        (lambda s, t: indicator(sp.sign(s) > sp.sign(t)), lambda s, t: np.sign(s) > np.sign(t)),
        (lambda s, t: indicator(sp.Eq(sp.sign(s), sp.sign(t))), lambda s, t: s * t > 0),
        (lambda s, t: indicator(sp.Eq(sp.sign(sp.Max(s, 0)), sp.sign(t))), lambda s, t: (s > 0) & (t > 0)),
        (lambda s, t: indicator(t * sp.Max(s, 0) > 0), lambda s, t: (s > 0) & (t > 0)),
        (lambda s, t: sp.Heaviside(sp.Max(s, 0)), lambda s, t: (1 + (s > 0)) / 2),
        (lambda s, t: sp.sign(sp.Max(s, 0)), lambda s, t: s > 0),
        (lambda s, t: (sp.tanh(s) - sp.Max(t, 0)) ** 2, lambda s, t: (np.tanh(s) - np.maximum(t, 0)) ** 2),
    ],
)
def test_losses_against_numpy(loss, plain, scores):
    found = rs.evaluate(rs.equivalent(rs.mean_over(loss(dot(x, w), dot(x, b)), x)), VALUES)
    means = (plain or loss)(*scores).mean(axis=1)
    assert abs(found - means.mean()) < 4 * means.std() / len(means) ** 0.5 + 2 * abs(found) / 200


def test_the_ways_to_write_a_test_error_agree():
    eps, test = rs.gaussian("eps", 0, sp.Identity(1)), rs.sample("T", n, mu, C)
    error = w - b
    ways = [
        dot(error, C * error) + dot(mu, error) ** 2,
        rs.mean_over(dot(error, x * x.T * error), x),
        rs.mean_over((x.T * w - x.T * b - eps) ** 2, x, eps) - 1,
        test.average(lambda point: dot(point, error) ** 2),
    ]
    first, *others = (rs.evaluate(rs.equivalent(way), VALUES) for way in ways)
    assert others == pytest.approx([first] * 3, rel=1e-12)


def test_a_test_sample_brings_its_own_noise():
    test = rs.sample("T", n, 0, C)
    mean, square = test.average(lambda point: dot(point, b)), test.average(lambda point: dot(point, b) ** 2)
    assert rs.equivalent(square).orders.fluctuation == -sp.S.Half
    assert rs.equivalent(sp.sqrt(n) * (square - dot(b, C * b))).orders.fluctuation == 0
    with pytest.raises(rs.NotComputable, match="does not concentrate"):
        rs.equivalent(n * mean**2)


def test_a_test_sample_of_one_point_is_no_ratio():
    m = sp.Symbol("m", positive=True, integer=True)
    limit = rs.equivalent(rs.sample("T", m, 0, C).average(lambda point: dot(point, w) ** 2))
    exact = rs.evaluate(rs.equivalent(dot(w, C * w)), VALUES)
    assert rs.evaluate(limit, VALUES | {m: 400}) == pytest.approx(exact, rel=1e-12)
    with pytest.raises(rs.NotComputable, match="m = 1 points does not concentrate"):
        rs.evaluate(limit, VALUES | {m: 1})


def test_digits_and_a_steep_loss():
    limit = rs.equivalent(rs.mean_over(sp.log(1 + sp.exp(-dot(white, b))), white))
    with mpmath.workdps(40):
        for scale in (1, 100):
            known = mpmath.quad(
                lambda g, k=scale: mpmath.log1p(mpmath.exp(-k * g)) * mpmath.npdf(g), [-20, -3, -0.1, 0, 0.1, 3, 20]
            )
            assert abs(mpmath.mpf(rs.evaluate(limit, {b: [scale, 0]}, digits=25)) / known - 1) < 1e-24
            assert rs.evaluate(limit, {b: [scale, 0.0]}) == pytest.approx(float(known), rel=1e-12)


def test_a_draw_averages_over_new_points():
    expr = rs.mean_over(sp.Heaviside(-dot(x, w)), x)
    draws = rs.draw(expr, VALUES, 20, seed=0)
    assert draws.std() < 0.05 and draws.mean() == pytest.approx(rs.evaluate(rs.equivalent(expr), VALUES), abs=0.02)


@pytest.mark.parametrize(
    ("loss", "at_zero", "elsewhere"),
    [
        (lambda s: indicator(s <= 0), 1, 0.5),
        (lambda s: indicator(s < 0), 0, 0.5),
        (lambda s: sp.Heaviside(s), 0.5, 0.5),
        (lambda s: indicator(sp.Eq(s, 0)), 1, 0),
        (lambda s: sp.sign(s) ** 2, 0, 1),
        (lambda s: indicator(abs(s) > 0), 0, 1),
        (lambda s: indicator(s * dot(rs.gaussian("y", 0, I), mu) >= 0), 1, 0.5),
        (lambda s: indicator(sp.Ne(sp.sign(s), sp.sign(dot(rs.gaussian("y", 0, I), mu)))), 1, 0.5),
    ],
)
def test_a_form_of_variance_zero_sits_on_the_jump(loss, at_zero, elsewhere):
    limit = rs.equivalent(rs.mean_over(loss(dot(white, b)), white, rs.gaussian("y", 0, I)))
    for entry, expected in ((0, at_zero), (0.1, elsewhere)):
        assert rs.evaluate(limit, {b: np.full(200, entry), mu: VALUES[mu]}) == pytest.approx(expected, abs=1e-12)


def test_refusals():
    with pytest.raises(rs.NotComputable, match="diverges"):
        rs.evaluate(rs.equivalent(rs.mean_over(sp.exp(dot(white, b) ** 2), white)), {b: [1, 0]})
    with pytest.raises(rs.NotComputable, match="at most 2"):
        rs.equivalent(rs.mean_over(sp.Max(dot(x, b), dot(x, mu), dot(x, C * b)), x))
    with pytest.raises(rs.InputError, match="one or more vectors"):
        rs.mean_over(dot(x, b), b)


def test_the_output_at_one_fixed_point_is_refused_where_it_stays_random():
    """With labels of order 1 its limit and its noise are both of order 1, so its square is not the squared limit."""
    F, y, e = rs.gaussian_matrix("F", p, n), rs.vector("y", n), rs.vector("e", n)
    output = dot((F * F.T / n + I).inv() * F * y / n, F * e)
    labels, first = np.resize([1.0, -1.0], 300), np.eye(300)[0]
    for statistic in (output, output**2):
        with pytest.raises(rs.NotComputable, match="does not concentrate at these values"):
            rs.evaluate(rs.equivalent(statistic), {p: 300, y: labels, e: first})
    # The same labels are answered against a vector that they are not orthogonal to. There F'QF/n has the mean 1 - m.
    aligned = rs.evaluate(rs.equivalent(output), {p: 300, y: labels, e: labels / np.sqrt(300)})
    assert aligned == pytest.approx(np.sqrt(300) * (3 - np.sqrt(5)) / 2)


@pytest.mark.parametrize("rank", [1, 5])
def test_a_form_is_refused_where_a_matrix_of_low_rank_carries_a_long_vector_into_it(rank):
    """A y has the length 1, far above the mean singular value of A times |y|. So the form stays random."""
    F, y, A = rs.gaussian_matrix("F", p, n), rs.vector("y", p), rs.matrix("A", p, p)
    Q, rows = (F * F.T / n + I).inv(), np.random.default_rng(0).choice([-1.0, 1.0], (rank, 200))
    given = {n: 200, y: rows[0], A: np.vstack([rows / 200, np.zeros((200 - rank, 200))])}
    for form in (dot(y, Q * A * y), dot(y, Q * A * Q * y)):
        with pytest.raises(rs.NotComputable, match="does not concentrate at these values"):
            rs.evaluate(rs.equivalent(form**2), given)
    # A projection on the labels leaves a form far above its noise.
    projected = rs.evaluate(rs.equivalent(dot(y, Q * A * y)), given | {A: rows.T @ np.linalg.pinv(rows.T)})
    assert projected == pytest.approx(200 * (np.sqrt(5) - 1) / 2)
