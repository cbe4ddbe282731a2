"""Exact moments in Haar matrices, independent entries, masks and diagonals, against sums over every outcome.

Each random matrix has a finite rule that is exact for polynomials of degree 6: its outcomes, or a Gaussian quadrature.
"""

from functools import cache, reduce
from itertools import product
from random import Random

import numpy as np
import sympy as sp
from gate.outcomes import answer, run_gate
from hypothesis import strategies as st

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
SIZES = {p: 3, n: 2, 1: 1}
DEGREE = 6
rng = np.random.default_rng(0)
square, wide = rng.normal(size=(3, 3)), rng.uniform(size=(3, 3))
FIXED = {
    rs.matrix("M", p, p): square,
    rs.symmetric("A", p): square + square.T + np.diag([1, 0, 2]),
    rs.symmetric("P", p): (wide + wide.T) / 2,
    rs.matrix("R", p, n): rng.uniform(size=(3, 2)),
    rs.matrix("F", n, n, field="complex"): rng.normal(size=(2, 2)) + 1j * rng.normal(size=(2, 2)),
    rs.vector("u", p): rng.normal(size=(3, 1)),
    rs.vector("v", n): rng.normal(size=(2, 1)),
}
P, R = list(FIXED)[2:4]
CONSTANTS = {sp.Identity(p): np.eye(3), rs.ones(p): np.ones((3, 1)), rs.ones(n): np.ones((2, 1))}


def independent(shape, points, weights):
    """`weights` may have a row for each entry."""
    count = int(np.prod(shape))
    picks = np.array(list(product(range(len(points)), repeat=count)))
    shares = np.broadcast_to(weights, (count, len(points)))[np.arange(count), picks].prod(axis=1)
    return np.array(points)[picks].reshape(-1, *shape), shares / shares.sum()


def mask(chances):
    return independent(chances.shape, [0.0, 1.0], np.stack([1 - chances.ravel(), chances.ravel()], axis=1))


def graph(chances):
    upper = np.triu_indices(3)
    edges, shares = mask(chances[upper])
    matrices = np.zeros((len(edges), 3, 3))
    matrices[:, upper[0], upper[1]] = matrices[:, upper[1], upper[0]] = edges
    return matrices, shares


def groups():
    """O(3) and U(2), in Euler angles."""
    angles, (cosines, weights) = 2 * np.pi * np.arange(7) / 7, np.polynomial.legendre.leggauss(4)

    def turn(c, s):
        return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])

    real, unitary = [], []
    for a, b, (c, weight) in product(angles, angles, zip(cosines, weights, strict=True)):
        rotation = turn(np.cos(a), np.sin(a)) @ turn(c, (1 - c * c) ** 0.5)[::-1, ::-1] @ turn(np.cos(b), np.sin(b))
        real += [(sign * rotation, weight) for sign in (1, -1)]
        x, y = ((1 + c) / 2) ** 0.5 * np.exp(1j * a), ((1 - c) / 2) ** 0.5 * np.exp(1j * b)
        unitary += [(np.exp(1j * g) * np.array([[x, y], [-y.conj(), x.conj()]]), weight) for g in angles]
    return [
        (np.array([m for m, _ in rule]), np.array([w for _, w in rule]) / sum(w for _, w in rule))
        for rule in (real, unitary)
    ]


def mapped(function, rule):
    return function(rule[0]), rule[1]


@cache
def rules():
    orthogonal, unitary = groups()
    normal = np.polynomial.hermite_e.hermegauss(4)
    skewed = [-(0.5**0.5), 2**0.5], [2, 1]
    return {
        rs.haar("O", p): orthogonal,
        rs.haar("V", p, columns=n): mapped(lambda m: m[..., :2], orthogonal),
        rs.haar("o", p, columns=1): mapped(lambda m: m[..., :1], orthogonal),
        rs.haar("U", n, field="complex"): unitary,
        rs.haar("w", n, field="complex", columns=1): mapped(lambda m: m[..., :1], unitary),
        rs.iid_matrix("S", p, n, entries="rademacher"): independent((3, 2), [-1.0, 1.0], [1, 1]),
        rs.iid_matrix("T", p, p, entries="atoms([0, 0, 1])"): independent((3, 3), *skewed),
        rs.iid_matrix("x", p, 1, entries="uniform"): mapped(
            lambda m: m * 3**0.5, independent((3, 1), *np.polynomial.legendre.leggauss(4))
        ),
        rs.iid_matrix("z", n, 1, entries="atoms([0, 0, 1])", field="complex"): mapped(
            lambda m: (m[..., :1] + 1j * m[..., 1:]) / 2**0.5, independent((2, 2), *skewed)
        ),
        rs.iid_matrix("Q", n, n, entries="qpsk"): independent((2, 2), 1j ** np.arange(0.5, 4), [1] * 4),
        rs.bernoulli_matrix("B", p, n, "1/3"): mask(np.full((3, 2), 1 / 3)),
        rs.bernoulli_matrix("K", p, n, R): mask(FIXED[R]),
        rs.bernoulli_matrix("G", p, p, "1/4", symmetric=True): graph(np.full((3, 3), 1 / 4)),
        rs.bernoulli_matrix("H", p, p, P, symmetric=True): graph(FIXED[P]),
        rs.diagonal("D", p, "atoms([-1, 2, 2])"): mapped(
            lambda m: m * np.eye(3), independent((3, 1), [-1.0, 2.0], [1, 2])
        ),
        rs.gaussian("g", rs.vector("u", p), sp.Identity(p)): mapped(
            lambda m: m + FIXED[rs.vector("u", p)], independent((3, 1), *normal)
        ),
        rs.gaussian_matrix("X", n, n): independent((2, 2), *normal),
        rs.wishart("W", 2, sp.Identity(n)): mapped(lambda m: m @ m.mT, independent((2, 2), *normal)),
    }


class Builder:
    """Random matrices as triples: the expression, its value at each outcome, and its degree."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.sources = self.random.sample(list(rules()), self.random.choice([1, 1, 2]))
        if np.prod([len(rules()[source][1]) for source in self.sources]) > 40_000:
            self.sources.pop()
        self.weights = reduce(np.multiply.outer, [rules()[source][1] for source in self.sources]).ravel()
        picks = np.indices([len(rules()[source][1]) for source in self.sources]).reshape(len(self.sources), -1)
        self.drawn = [(s, rules()[s][0][k], 1 + s.name.count("W")) for s, k in zip(self.sources, picks, strict=True)]
        self.fixed = [(matrix, value[None], 0) for matrix, value in (FIXED | CONSTANTS).items()]

    def leaf(self, rows, cols):
        for leaves in [self.drawn] * (self.random.random() < 0.65) + [self.fixed]:
            forms = [
                *leaves,
                *((e.T, x.mT, d) for e, x, d in leaves),
                *((e.adjoint(), x.conj().mT, d) for e, x, d in leaves),
            ]
            if fitting := [form for form in forms if form[0].shape == (rows, cols)]:
                return self.random.choice(fitting)
        return self.product(rows, cols, 0)

    def product(self, rows, cols, depth):
        middle = self.random.choice([p, n, *self.random.choice(self.sources).shape])
        (a, x, d), (b, y, e) = self.matrix(rows, middle, depth), self.matrix(middle, cols, depth)
        return a * b, x @ y, d + e

    def matrix(self, rows, cols, depth):
        operation = self.random.choice(["leaf", "sum", "diagonal", "scale", *["product", "hadamard"] * 2])
        if depth == 0 or operation == "leaf":
            return self.leaf(rows, cols)
        if operation == "product" or (operation == "diagonal" and rows != cols):
            return self.product(rows, cols, depth - 1)
        a, x, d = self.matrix(rows, cols, depth - 1)
        if operation == "diagonal":
            return rs.diagonal_part(a), x * np.eye(SIZES[rows]), d
        if operation == "scale":
            b, y, e = self.scalar(depth - 1)
            return b * a, y * x, d + e
        b, y, e = self.matrix(rows, cols, depth - 1)
        return (a + 2 * b, x + 2 * y, max(d, e)) if operation == "sum" else (rs.hadamard(a, b), x * y, d + e)

    def scalar(self, depth):
        size = self.random.choice(self.random.choice(self.sources).shape)
        a, x, d = self.matrix(size, size, depth)
        return rs.tr(a), np.trace(x, axis1=1, axis2=2)[:, None, None], d

    def statistic(self):
        while True:
            shape = [self.random.choice([p, n, 1]) for _ in range(2)]
            found = self.scalar(3) if self.random.random() < 0.6 else self.matrix(*shape, 3)
            if 2 <= found[2] <= DEGREE:
                return found

    def mean(self, values):
        return np.tensordot(self.weights, values, 1)


def value_of(formula, shape):
    return np.array(rs.evaluate(formula, FIXED | {p: 3, n: 2}), dtype=complex).reshape(shape)


def moments_are_right(seed):
    builder = Builder(seed)
    expr, values, degree = builder.statistic()
    mean, slack = builder.mean(values), 1e-9 * (1 + builder.mean(abs(values)).max()) ** 3
    assert abs(value_of(rs.expectation(expr), mean.shape) - mean).max() < slack, expr
    twice = rs.expectation(rs.expectation(expr, fixed=builder.sources[0]))
    assert abs(value_of(twice, mean.shape) - mean).max() < slack, expr
    # One outcome, with the expression multiplied out.
    outcome = {source: draws[-1] for source, draws, _ in builder.drawn}
    plain = {source: rs.matrix(source.name, *source.shape, field=source.field) for source in outcome}
    if expr.free_symbols:
        normal = rs.normal_form(expr)
        assert rs.normal_form(normal) == normal, expr
        given = FIXED | {p: 3, n: 2} | {plain[source]: draw for source, draw in outcome.items()}
        found = np.array(rs.evaluate(normal.xreplace(plain), given), dtype=complex).reshape(mean.shape)
        assert abs(found - values[-1]).max() < 1e-9 * (1 + abs(values).max()), expr
    for order in (2, 3) if not expr.is_Matrix else ():
        if order * degree <= DEGREE:
            found = answer(lambda k=order: value_of(rs.cumulant(*[expr] * k), ()))
            assert found is None or abs(found - builder.mean((values - mean) ** order).item()) < slack, (order, expr)


def test_moments():
    run_gate(st.integers(0, 10**9), moments_are_right, count=120, least_right=0.85)
