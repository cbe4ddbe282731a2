"""The values of deterministic equivalents: known ones, the branch, digits, and expressions drawn at random."""

import random

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.errors import InputError, NotComputable
from rmtsym.numeric.dyson.problem import Problem

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, z = sp.Symbol("lambda", positive=True), sp.Symbol("z")
C, A, B, mu = rs.covariance("C", p), rs.symmetric("A", p), rs.matrix("B", p, p), rs.vector("mu", p)
Z, G, I = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p), sp.Identity(p)
S = rs.sqrt(C) * Z * Z.T * rs.sqrt(C) / n
Q = (S + lam * I).inv()
MP = rs.equivalent(rs.tr((Z * Z.T / n - z * I).inv()) / p)


@pytest.mark.parametrize(
    ("expr", "changes", "expected"),
    [
        (lam * Q, {C: 1}, 0.41421),
        (lam * Q, {}, 0.33030),
        (lam**2 * Q * A * Q * C, {}, 0.23068),
        (lam * Q * S * Q * C, {}, 0.29870),
        (lam**2 * Q * A * Q * A, {A: np.eye(300)[::-1]}, 0.09925),
    ],
)
def test_ridge_resolvents(expr, changes, expected):
    values = {C: np.linspace(0.5, 3, 300), A: np.linspace(2, 0.1, 300), p: 300, n: 600, lam: 0.5} | changes
    assert rs.evaluate(rs.equivalent(rs.tr(expr) / p), values) == pytest.approx(expected, abs=6e-6)


def test_random_features():
    X = Z / sp.sqrt(p)
    F = (rs.gaussian_matrix("W", m, p) * X / 2 + rs.gaussian_matrix("E", m, n) * 3 / 10) / sp.sqrt(m * lam)
    K = (F.T * F + sp.Identity(n)).inv()
    found = rs.evaluate(rs.equivalent([rs.tr(K) / n, rs.tr(X.T * X * K) / n]), {p: 12, n: 8, m: 15, lam: 0.1})
    assert found == pytest.approx((0.36060, 0.25830), abs=6e-6)


@pytest.mark.parametrize(
    ("sizes", "place", "expected"),
    [
        ((1, 4), -1, 0.5311288741),
        ((1, 4), 0.1, 1.642183308),
        ((1, 4), 3, -0.5425728922),
        ((2, 1), 0.1 + 0.01j, -4.302743507 + 0.518233186j),
        ((2, 1), 0.1 - 0.01j, -4.302743507 - 0.518233186j),
    ],
)
def test_the_branch(sizes, place, expected):
    assert rs.evaluate(MP, {p: sizes[0], n: sizes[1], z: place}) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("c", [0.01, 0.5, 1, 3, 100])
def test_the_branch_over_the_whole_half_plane(c):
    grid = np.add.outer(np.linspace(-2, 1.2 * (1 + c**0.5) ** 2, 40) + 0.003, [1e-9j, 1e-3j, 1j, 1e4j]).ravel()
    radical = np.sqrt(grid - (1 + c**0.5) ** 2) * np.sqrt(grid - (1 - c**0.5) ** 2)
    problem = Problem(MP, {p: 100 * c, n: 100}, [z])
    assert problem.compile(problem.results)(problem.solve(grid), grid)[:, 0] == pytest.approx(
        2 / (1 - c - grid - radical), rel=1e-9
    )


def test_a_gap_of_the_support_is_reached():
    limit, values = rs.equivalent(rs.tr((S - z * I).inv()) / p), {C: "atoms([1, 3, 7])", p: 1, n: 10}
    above = rs.evaluate(limit, values | {z: 1.6 + 1e-9j})
    assert rs.evaluate(limit, values | {z: 1.6}) == pytest.approx(above.real, rel=1e-12)


@pytest.mark.parametrize(("sizes", "place"), [((1, 4), 1), ((1, 4), 2.25), ((1, 4), 0.25), ((2, 1), 0), ((1, 1), 0)])
def test_there_is_no_limit_on_the_support(sizes, place):
    with pytest.raises(NotComputable, match="unbounded"):
        rs.evaluate(MP, {p: sizes[0], n: sizes[1], z: place})


@pytest.mark.parametrize("samples", [5, 10])
def test_a_ridgeless_inverse_needs_more_points_than_dimensions(samples):
    with pytest.raises(NotComputable, match="unbounded"):
        rs.evaluate(rs.equivalent(rs.tr(S.inv())), {C: 1, p: 10, n: samples})


def test_a_tiny_ridge_gives_the_ridgeless_risk():
    limit = rs.equivalent(rs.tr(Q * S * Q * C) / n)
    for size, expected in ((1, 1), (6, 0.5)):
        assert rs.evaluate(limit, {C: 1, p: size, n: 2, lam: 1e-12}) == pytest.approx(expected, rel=1e-9)


def test_a_spectrum_in_the_plane_is_respected():
    # The holomorphic root -1/z solves the equation inside the unit disc too, where it is not the limit.
    resolvent = (G / sp.sqrt(p) - z * I).inv()
    limit = rs.equivalent([rs.tr(resolvent) / p, rs.tr(resolvent * resolvent.T) / p])
    assert rs.evaluate(limit, {p: 1, z: 2}) == pytest.approx((-1 / 2, 1 / 3))
    for inside in (0.9, 0.5 + 0.5j):
        with pytest.raises(NotComputable, match="unbounded"):
            rs.evaluate(limit, {p: 1, z: inside})


def test_digits():
    assert str(rs.evaluate(MP, {p: 1, n: 2, z: "-1/2"}, digits=60)) == str(sp.N(2 * sp.sqrt(2) - 2, 60))
    place = sp.Rational(1, 10) + sp.I / 100
    value = rs.evaluate(MP, {p: 2, n: 1, z: 0.1 + 0.01j}, digits=40)
    assert abs(sp.expand(2 * place * value**2 + (1 + place) * value + 1)) < 1e-38 and sp.im(value) > 0


def test_dense_matrices_to_many_digits_do_not_depend_on_the_basis():
    turn = sp.eye(9) - 2 * sp.ones(9) / 9
    spectrum, other = sp.diag(*range(1, 10)), sp.Matrix(9, 9, lambda i, j: int(i + j == 8))
    limit = rs.equivalent(rs.tr(Q * A * Q * rs.sqrt(C) * A) / p)
    plain = rs.evaluate(limit, {C: spectrum, A: other, n: 12, lam: 1}, digits=30)
    turned = rs.evaluate(limit, {C: turn * spectrum * turn, A: turn * other * turn, n: 12, lam: 1}, digits=30)
    assert str(plain) == str(turned)


def test_laws_blocks_and_arrays_agree():
    limit, rest = rs.equivalent(rs.tr(Q * Q * C) / p), {lam: 0.3}
    expected = rs.evaluate(limit, {C: [1, 4, 4], n: 5} | rest)
    assert rs.evaluate(limit, {C: "atoms([1, 4], [1/3, 2/3])", p: 3, n: 5} | rest) == pytest.approx(expected)
    assert rs.evaluate(limit, {C: rs.Blocks([1, 4], [10**11, 2 * 10**11]), n: 5 * 10**11} | rest) == pytest.approx(
        expected
    )
    midpoints = rs.evaluate(limit, {C: 1 + (np.arange(3000) + 0.5) / 1500, n: 5000} | rest)
    assert rs.evaluate(limit, {C: "uniform(1, 3)", p: 3, n: 5} | rest) == pytest.approx(midpoints, rel=1e-7)


def test_a_diagonal_with_a_kink_to_many_digits():
    # With p/n -> 0 the sample covariance is E min(t, 2) = 1 - exp(-2) times the identity.
    weights = rs.diagonal("t", n, "exponential(1)").apply(lambda t: sp.Min(t, 2))
    value = rs.evaluate(rs.equivalent(rs.tr((Z * weights * Z.T / n).inv()) / p), {p: 1, n: 10**40}, digits=25)
    assert str(value) == str(sp.N(1 / (1 - sp.exp(-2)), 25))


def test_an_unbounded_law_leaves_no_room_on_the_positive_axis():
    limit = rs.equivalent(rs.tr((S - z * I).inv()) / p)
    for place in (5, 200):
        with pytest.raises(NotComputable):
            rs.evaluate(limit, {C: "exponential(1)", p: 1, n: 4, z: place})


def test_an_array_of_parameters_gives_an_array():
    places = np.array([[-1, 0.1, 3]])
    assert rs.evaluate(MP, {p: 1, n: 4, z: places}) == pytest.approx(
        np.array([[0.5311288741, 1.642183308, -0.5425728922]])
    )


def test_the_jacobian_passes_through_nested_inverses():
    problem = Problem(rs.equivalent(rs.tr((Q + A - z * I).inv())), {C: [1, 2], A: [[0, 1], [1, 3]], n: 3, lam: 1}, [z])
    place, step = np.array([1 + 1j]), 1e-6
    x, rights = problem.solve(place), problem.compile(list(problem.equations.values()))
    slopes = [
        rights(x + step, place) - rights(x - step, place),
        rights(x, place + step) - rights(x, place - step),
    ]
    [(unknown, right)] = problem.equations.items()
    jacobian = problem.compile([problem.system.diff(right, variable) for variable in (unknown, z)])
    assert jacobian(x, place).ravel() == pytest.approx(np.ravel(slopes) / (2 * step), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(
    ("values", "error", "reason"),
    [
        ({C: [1, 2], A: [1, 2], lam: 1}, InputError, "n has no value"),
        ({C: [1, 2], A: [1, 2, 3], n: 4, lam: 1}, InputError, "has 3 where"),
        ({C: [1, 2], A: [1, 2], n: 0, lam: 1}, InputError, "must be positive"),
        ({C: "uniform(1, 2)", A: "uniform(1, 3)", p: 2, n: 4, lam: 1}, NotComputable, "eigenvectors"),
    ],
)
def test_bad_values_are_refused(values, error, reason):
    with pytest.raises(error, match=reason):
        rs.evaluate(rs.equivalent(rs.tr(Q * A * Q)), values)


class Grammar:
    """Random rational expressions in which every inverse is bounded."""

    def __init__(self, seed):
        self.choose = random.Random(seed).choice

    def pick(self, *options):
        return self.choose(options)()

    def data(self):
        noise = self.choose([Z, rs.gaussian_matrix("Y", p, n)])
        return self.choose([noise, B * noise, rs.sqrt(C) * noise + Z, noise + mu * rs.ones(n).T]) / sp.sqrt(n)

    def positive(self, depth):
        leaves = [lambda: (X := self.data()) * X.T, lambda: C + mu * mu.T, lambda: rs.wishart("W", n, C) / n]
        nested = [lambda: self.positive(0) + self.positive(depth - 1), lambda: (self.positive(depth - 1) + I).inv()]
        return self.pick(*leaves, *nested * depth)

    def symmetric(self):
        wigner = (G + G.T) / sp.sqrt(2 * p)
        return self.pick(lambda: wigner + A, lambda: wigner - self.positive(0), lambda: self.positive(1) + A)

    def scalar(self):
        factors = [self.pick(lambda: (self.symmetric() - z * I).inv(), lambda: (self.positive(1) + lam * I).inv())]
        factors.append(self.pick(lambda: B, lambda: self.data() * self.data().T + I, lambda: self.positive(0)))
        factors.append(self.pick(lambda: factors[0], lambda: (self.positive(1) + I).inv(), lambda: B.T))
        return self.pick(lambda: rs.tr(sp.MatMul(*factors)) / p, lambda: rs.dot(mu, sp.MatMul(*factors, mu)))


@pytest.mark.parametrize("seed", range(24))
def test_random_expressions_against_simulation(seed):
    size, expr = 96, Grammar(seed).scalar()
    index = np.arange(size)
    values = {
        C: 0.5 ** abs(index[:, None] - index),
        A: np.eye(size)[::-1] / 2 + np.diag(np.cos(index)),
        B: np.eye(size) + np.eye(size, k=1) / 2,
        mu: np.full(size, size**-0.5),
        n: 144,
        lam: 0.5,
        z: 0.5 + 1j,
    }
    draws = rs.draw(expr, values, 40, seed)
    # The allowance is for sampling, and for the bias of order 1/p.
    allowance = 4 * draws.std() / 40**0.5 + 3 * abs(draws.mean()) / size + 0.2 / size
    assert abs(rs.evaluate(rs.equivalent(expr), values) - draws.mean()) < allowance


def test_the_log_determinant_of_a_wishart_matrix_is_the_leading_order_of_its_mean():
    expr, values = rs.logdet(rs.wishart("W", n, C) / n) / p, {C: rs.Blocks([1, 3], [10**8] * 2), n: 5 * 10**8}
    assert rs.evaluate(rs.equivalent(expr), values) == pytest.approx(float(rs.evaluate(rs.expectation(expr), values)))


@pytest.mark.parametrize("matrix", [S + lam * I, Q + Z * rs.diagonal("t", n, "gamma(2, 1)") * Z.T / n, S + B * B.T])
def test_log_determinants_against_simulation(matrix):
    index, limit = np.arange(12), rs.equivalent(rs.logdet(matrix) / p)
    small = {C: 0.5 ** abs(index[:, None] - index), B: np.eye(12) + np.eye(12, k=1), n: 20, lam: 2}
    large = {C: np.kron(np.eye(10), small[C]), B: np.kron(np.eye(10), small[B]), n: 200, lam: 2}
    value = rs.evaluate(limit, small)
    assert value == pytest.approx(rs.draw(rs.logdet(matrix) / p, large, 60, 0).mean(), abs=0.03)
    assert float(rs.evaluate(limit, small, digits=20)) == pytest.approx(value, rel=1e-12)


def test_a_narrow_matrix_of_given_size_keeps_its_ratio():
    data = rs.gaussian_matrix("Z", 5, 100)
    limit = rs.equivalent(rs.tr((data * data.T / 100 + sp.Identity(5)).inv()) / 5)
    assert rs.evaluate(limit) == pytest.approx(rs.evaluate(MP, {p: 5, n: 100, z: -1}))


def test_the_training_error_of_random_features_is_that_of_an_effective_ridge():
    from scipy.optimize import brentq

    features = rs.gaussian_matrix("W", m, p) * rs.sqrt(C)
    residual = lam * (features.T * features / p + lam * I).inv() * mu
    kernel, y, width, ridge = np.linspace(0.1, 2, 40), np.cos(np.arange(40)), 60, 0.05
    effective = brentq(lambda t: t * (width - np.sum(kernel / (kernel + t))) - 40 * ridge, 1e-9, 10, xtol=1e-15)
    g = 1 / (kernel + effective)
    spread = y @ (g**2 * kernel * y) / (width - np.sum((kernel * g) ** 2))
    expected = effective**2 * (y @ (g**2 * y) + spread * np.sum(kernel * g**2))
    values = {C: kernel, mu: y, m: width, lam: ridge}
    assert rs.evaluate(rs.equivalent(rs.dot(residual, residual)), values) == pytest.approx(expected, rel=1e-10)


def test_counts_of_blocks_may_pass_machine_integers():
    limit = rs.equivalent(rs.tr(Q) / p)
    huge, small = ({C: rs.Blocks([1, 3], [size] * 2), n: 10 * size, lam: 1} for size in (10**30, 1))
    assert rs.evaluate(limit, huge) == pytest.approx(rs.evaluate(limit, small), rel=1e-13)


@pytest.mark.parametrize("grid", [np.geomspace(0.01, 10, 7), np.array([[1], [2]]), np.linspace(-3, 1, 5) + 0.1j])
def test_a_grid_solved_in_batches_agrees_with_its_points(grid):
    limit = rs.equivalent([rs.tr((Q + A + z * I).inv()) / p, sp.exp(z) * rs.tr(Q * A) / p])
    values = {C: [[2, 1], [1, 2]], A: [[1, 1], [1, 3]], n: 3, lam: 1}
    singly = np.array([rs.evaluate(limit, values | {z: point}) for point in grid.ravel().tolist()])
    together = rs.evaluate(limit, values | {z: grid})
    assert together[0].shape == grid.shape
    np.testing.assert_allclose(np.reshape(together, (2, -1)).T, singly, rtol=1e-12)
