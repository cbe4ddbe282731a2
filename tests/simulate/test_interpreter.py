import numpy as np
import pytest
import sympy as sp
from scipy.spatial.distance import cdist, pdist
from scipy.special import erf

import rmtsym as rs
from rmtsym import dot, tr
from rmtsym.simulate.grams import only_in_product
from rmtsym.simulate.interpreter import Simulator

p, n = sp.symbols("p n", positive=True, integer=True)
C, mu, I = rs.covariance("C", p), rs.vector("mu", p), sp.Identity(p)
s, x, Z = rs.sample("s", n, mu, C), rs.new_point("x", (mu, C), (-mu, 4 * C)), rs.gaussian_matrix("Z", p, n)
DATA = np.random.default_rng(0).normal(size=(7, 3))
POINT, LAW = np.array([1.0, -2, 0.5]), {C: [[2.0, 1, 0], [1, 2, 0], [0, 0, 1]], mu: [1, 0, 2], n: 7}
UNITS = DATA / np.linalg.norm(DATA, axis=1, keepdims=True)
RIDGE = np.cov(DATA.T) + np.eye(3)
f = sp.Function("f")


def distance(u, v):
    return sp.sqrt(dot(u - v, u - v))


@pytest.mark.parametrize(
    "expr, expected",
    [
        (s.average(lambda u: sp.erf(distance(u, x))), erf(cdist(DATA, POINT[None])).mean()),
        (s.pair_average(lambda u, v: 1 / distance(u, v)), (1 / pdist(DATA)).mean()),
        (s.average(lambda u: s.average(lambda v: distance(u, v)) ** 2), (cdist(DATA, DATA).mean(1) ** 2).mean()),
        (s.average(lambda u: u / sp.sqrt(dot(u, u))), UNITS.mean(0)[:, None]),
        (s.average(lambda u: u * u.T / dot(u, u)), UNITS.T @ UNITS / 7),
        (s.average(lambda u: f(dot(u, x))), np.tanh(DATA @ POINT).mean()),
        (s.average(lambda u: sp.Max(0, dot(u, x))), (DATA @ POINT).clip(0).mean()),
        (s.average(lambda u: sp.Piecewise((1, dot(u, x) > 0), (0, True))), (DATA @ POINT > 0).mean()),
        (dot(x, (s.covariance + I) ** -2 * x), np.square(np.linalg.solve(RIDGE, POINT)).sum()),
        (rs.logdet(s.covariance + I), np.log(np.linalg.det(RIDGE))),
        (tr(rs.sqrt(s.covariance + I)), np.sqrt(np.linalg.eigvalsh(RIDGE)).sum()),
    ],
)
def test_on_given_data(expr, expected):
    [found] = rs.draw(expr, {s: DATA, x: POINT}, 1, given=1, functions={"f": np.tanh})
    assert found == pytest.approx(expected, rel=1e-7)


def test_new_points_share_their_training_set_and_have_their_class():
    point, mean = rs.draw([x, s.mean], LAW, 300, seed=1, given=2, points=200)
    assert point.shape == mean.shape == (300, 200, 3, 1)
    assert not np.ptp(mean, axis=1).any()
    assert point.mean(axis=(0, 1)).ravel() == pytest.approx([-1, 0, -2], abs=0.06)
    assert np.cov(point.reshape(-1, 3).T) == pytest.approx(4 * np.array(LAW[C]), abs=0.25)


@pytest.mark.parametrize("degrees", [2, 7])
def test_wishart_draws_singular_or_not(degrees):
    draws = rs.draw(rs.wishart("W", degrees, C), LAW, 40_000, seed=2)
    c = np.array(LAW[C])
    assert draws.mean(axis=0) / degrees == pytest.approx(c, abs=0.05)
    assert draws.var(axis=0) / degrees == pytest.approx(c**2 + np.outer(c.diagonal(), c.diagonal()), rel=0.08)
    assert np.linalg.matrix_rank(draws[0]) == min(degrees, 3)


def test_functions_of_a_diagonal_share_its_entries():
    D = rs.diagonal("tau", n, "uniform(1, 3)")
    assert rs.draw(tr(D * D.apply(lambda t: 1 / t)), {n: 50}, 3, seed=0) == pytest.approx(50)
    weighted = rs.draw(tr(Z * D.apply(lambda t: t**2) * Z.T) / (n * p), {n: 400, p: 200}, 20, seed=0)
    assert weighted.mean() == pytest.approx(13 / 3, rel=0.03)


def test_a_seed_gives_the_same_draws_on_first_and_later_calls():
    simulator = Simulator([dot(x, s.covariance * x)], LAW, given=1)
    first, again, other = (simulator(50, seed)[0] for seed in (3, 3, 4))
    assert (first == again).all() and not (first == other).any()


@pytest.mark.parametrize(
    "expr, values, message",
    [
        (dot(x, x), LAW, "given=1"),
        (tr(s.covariance.inv()), LAW | {n: 3}, "singular"),
        (rs.logdet(s.covariance), LAW | {n: 3}, "singular"),
        (sp.log(dot(mu, s.mean - mu)), LAW, "undefined"),
        (f(tr(s.covariance)), LAW, "f has no value"),
        (tr(Z * Z.T), {p: 10**6, n: 10**6}, "smaller sizes"),
    ],
)
def test_refusals(expr, values, message):
    with pytest.raises(rs.RmtsymError, match=message):
        rs.draw(expr, values, 20, seed=0)


@pytest.mark.parametrize("size, field", [(5, "real"), (24, "real"), (5, "complex"), (24, "complex")])
def test_short_cuts_for_a_positive_definite_matrix_agree_with_numpy(size, field):
    X = rs.gaussian_matrix("X", p, n, field)
    M, tilted = X * X.adjoint() + I, X * X.adjoint() + I + sp.Rational(1, 10**6) * C * X * X.adjoint()
    exprs = [M, tilted, M.inv(), tr(M**-2), rs.logdet(M), tr(rs.sqrt(M)), tilted.inv(), (M - 9 * I).inv()]
    m, other, *found = rs.draw(exprs, {n: 30, C: np.arange(1.0, size + 1)}, 3, seed=0)
    roots, inv = np.linalg.eigvalsh(m) ** 0.5, np.linalg.inv
    expected = inv(m), (roots**-4).sum(1), 2 * np.log(roots).sum(1), roots.sum(1), inv(other), inv(m - 9 * np.eye(size))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("rows, cols", [(8, 20), (20, 8)])
def test_a_gaussian_matrix_is_reduced_only_where_it_is_not_seen_alone(rows, cols):
    gram, sizes = Z * Z.T if rows < cols else Z.T * Z, {p: rows, n: cols}
    draws = rs.draw(gram, sizes, 20_000, seed=0)
    assert draws.mean(axis=0) == pytest.approx(20 * np.eye(8), abs=0.2)
    assert draws.var(axis=0) == pytest.approx(20 + 20 * np.eye(8), rel=0.06)
    assert np.allclose(*rs.draw([tr(gram**2), tr(Z.T * Z * Z.T * Z)], sizes, 5, seed=0))
    whole, z = rs.draw([gram, Z], sizes, 5, seed=0)
    assert np.allclose(whole, z @ z.mT if rows < cols else z.mT @ z)


def test_a_square_gaussian_matrix_around_its_own_gram_matrix_is_drawn_whole():
    G = rs.gaussian_matrix("G", p, p)
    assert only_in_product(G * G.T * C * G * G.T, G, True)
    assert not only_in_product(sp.MatMul(G, G, G.T, G.T), G, True)


def test_means_average_over_the_vectors_that_no_inverse_holds():
    noise, R = rs.gaussian("e", 0, sp.Identity(n)), (Z * Z.T + I).inv()
    exprs, values = [dot(Z * noise, R * Z * noise), tr((Z * Z.T + x * x.T).inv())], LAW | {n: 9}
    simulator = Simulator(exprs, values, given=1)
    plain, averaged = simulator(4000, 0), simulator.means(4000, 1)
    assert averaged[0].var() < plain[0].var() / 10
    for draws, means in zip(plain, averaged, strict=True):
        assert means.mean() == pytest.approx(draws.mean(), abs=5 * draws.std() / 4000**0.5)
