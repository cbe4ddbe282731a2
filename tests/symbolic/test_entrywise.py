"""Random expressions against an oracle that knows no traces: it expands every entry in independent scalar variables."""

import math
import operator
import random
from dataclasses import dataclass
from functools import cache, reduce
from itertools import permutations

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

import rmtsym as rs
from rmtsym.core.samples import Average, SampleMean, Scatter
from rmtsym.core.scalars import Dot, LogDet, Tr

p, n, k, m, nu = sp.symbols("p n k m nu", positive=True, integer=True)
A, B, F = rs.symmetric("A", p), rs.matrix("B", p, p), rs.matrix("F", p, k)
C, D, mu, v = rs.covariance("C", p), rs.covariance("D", p), rs.vector("mu", p), rs.vector("v", p)
G = rs.matrix("G", k, k)
x, y = rs.gaussian("x", mu, C), rs.gaussian("y", 0, D)
h = rs.gaussian("h", B * x + v, 4 * sp.Identity(p))
Z, W, U = rs.gaussian_matrix("Z", p, k), rs.wishart("W", m, C), rs.wishart("U", nu, D)
s, t = rs.sample("s", n, mu, C), rs.sample("t", m, v, D)
SIZES = {n: 3, k: 2, m: 2, nu: 15}


RING = fmpq_mpoly_ctx.get(("g", 60), "lex")


def flint(entry):
    return entry.polynomial if isinstance(entry, Entry) else RING.constant(entry)


def lifted(operation):
    return lambda a, b: NotImplemented if isinstance(b, np.ndarray) else Entry(operation(flint(a), flint(b)))


@dataclass
class Entry:
    """A polynomial that NumPy does not take for a sequence."""

    polynomial: object
    __add__ = __radd__ = lifted(operator.add)
    __mul__ = __rmul__ = lifted(operator.mul)
    __sub__ = lifted(operator.sub)
    __rsub__ = lifted(lambda a, b: b - a)


def product(a, b):
    return a @ b if np.ndim(a) and np.ndim(b) else a * b


class Oracle:
    """Matrices of polynomials in standard normal variables, and in the entries of U's Bartlett factor."""

    def __init__(self, size, rng):
        self.size = size
        unused = map(Entry, RING.gens())

        def fresh(rows, cols):
            return np.array([[next(unused) for _ in range(cols)] for _ in range(rows)], dtype=object)

        def integers(rows, cols):
            return np.array([[rng.randint(-2, 2) for _ in range(cols)] for _ in range(rows)], dtype=object)

        # The first generators are the chi variables, their reciprocals and the logarithms of their squares.
        chis, reciprocals, logs = fresh(3, size)
        L, M = (np.tril(integers(size, size), -1) + np.diag(range(1, size + 1)) for _ in range(2))
        half = integers(size, size)
        self.values = SIZES | {p: size, A: half + half.T, B: integers(size, size), C: L @ L.T, D: M @ M.T}
        self.values |= {F: integers(size, 2), G: integers(2, 2), mu: integers(size, 1), v: integers(size, 1)}
        self.known = {key: value for key, value in self.values.items() if key.is_Matrix}
        self.known |= {x: self.known[mu] + L @ fresh(size, 1), y: M @ fresh(size, 1), Z: fresh(size, 2)}
        self.known[h] = self.known[B] @ self.known[x] + self.known[v] + 2 * fresh(size, 1)
        self.known |= {s: self.known[mu] + L @ fresh(size, 3), t: self.known[v] + M @ fresh(size, 2)}
        root = L @ fresh(size, 2)
        below = np.tril(fresh(size, size), -1)
        bartlett = M @ (below + np.diag(chis))
        step = -1 * np.diag(reciprocals) @ below
        series = sum(reduce(np.matmul, [step] * j, np.eye(size, dtype=object)) for j in range(size))
        undone = np.array([[fmpq(e.p, e.q) for e in row] for row in sp.Matrix(M).inv().tolist()])
        inverse = series @ np.diag(reciprocals) @ undone
        self.known |= {W: root @ root.T, U: bartlett @ bartlett.T, U.inv(): inverse.T @ inverse}
        # log det U - log det D.
        self.known[LogDet(U)], self.known[LogDet(D)] = sum(logs), 0

    def __call__(self, expr, points=None):
        points = points or {}

        def value(part):
            return self(part, points)

        if expr in points or expr in self.known:
            return points[expr] if expr in points else self.known[expr]
        if not expr.is_Matrix and not expr.has(sp.MatrixExpr):
            number = expr.subs(SIZES | {p: self.size})
            return fmpq(number.p, number.q)
        if isinstance(expr, sp.Add):
            return sum(map(value, expr.args))
        if isinstance(expr, sp.Mul):
            return reduce(product, map(value, expr.args))
        if isinstance(expr, sp.Pow | sp.MatPow):
            base = value(expr.base if expr.exp > 0 else expr.base.inv())
            return reduce(product, [base] * abs(expr.exp))
        if isinstance(expr, sp.Transpose):
            return value(expr.arg).T
        if isinstance(expr, sp.Identity):
            return np.eye(self.values[expr.rows], dtype=object)
        if isinstance(expr, sp.ZeroMatrix):
            return np.zeros([self.values.get(side, 1) for side in expr.shape], dtype=object)
        if isinstance(expr, Tr):
            return np.trace(value(expr.arg))
        if isinstance(expr, Dot):
            return (value(expr.left) * value(expr.right)).sum()
        if expr == rs.ones(p):
            return np.ones((self.size, 1), dtype=object)
        data = self.known[expr.sample]
        mean = data.sum(axis=1, keepdims=True) * fmpq(1, data.shape[1])
        if isinstance(expr, SampleMean | Scatter):
            return mean if isinstance(expr, SampleMean) else (data - mean) @ (data - mean).T
        assert isinstance(expr, Average)
        choices = list(permutations(data.T[:, :, None], len(expr.points)))
        terms = (self(expr.body, points | dict(zip(expr.points, choice, strict=True))) for choice in choices)
        return sum(terms) * fmpq(1, len(choices))

    def mean(self, polynomial):
        """Isserlis for one variable: E g^(2j) = (2j - 1)!!. Exact unless a logarithm appears."""
        total, size = sp.S.Zero, self.size
        for powers, coefficient in flint(polynomial).terms():
            if not any(power % 2 for power in powers[3 * size :]):
                term = int(math.prod(math.prod(range(1, int(power), 2)) for power in powers[3 * size :] if power))
                for i in range(size):
                    term *= chi_moment(SIZES[nu] - i, int(powers[i] - powers[size + i]), int(powers[2 * size + i]))
                total += sp.Rational(int(coefficient.p), int(coefficient.q)) * term
        return total

    def means(self, value):
        return sp.Matrix(np.vectorize(self.mean, otypes=[object])(value)) if np.ndim(value) else self.mean(value)


@cache
def chi_moment(degrees, power, logs):
    """E chi^power (log chi^2)^logs."""
    if not logs:
        return 2 ** sp.Rational(power, 2) * sp.rf(sp.Rational(degrees, 2), sp.Rational(power, 2))
    with mpmath.workdps(40):
        slope = mpmath.diff(lambda a: 2**a * mpmath.rf(mpmath.mpf(degrees) / 2, a), mpmath.mpf(power) / 2, logs)
        return sp.Float(slope, 40)


class Grammar:
    """Random expressions of at most a given degree."""

    def __init__(self, rng, vectors, matrices, samples=()):
        self.rng, self.vectors, self.matrices, self.samples = rng, vectors, matrices, samples

    def pick(self, *options):
        return self.rng.choice(options)()

    def average(self, kind, degree):
        def body(*points):
            return kind(Grammar(self.rng, [*self.vectors, *points * 3], self.matrices, self.samples[:1]), degree)

        sample = self.rng.choice(self.samples)
        return self.rng.choice([sample.average, sample.average, sample.pair_average])(body)

    def either(self, kind, degree, *options):
        if self.samples and degree and self.rng.random() < 0.3:
            return self.average(kind, degree)
        return self.pick(*options)

    def scalar(self, degree):
        part = self.rng.randint(0, degree)
        return self.either(
            Grammar.scalar,
            degree,
            lambda: rs.dot(self.vector(degree // 2), self.vector(degree - degree // 2)),
            lambda: rs.tr(self.matrix(degree)) / p,
            lambda: rs.tr(self.matrix(part)) * rs.dot(v, self.vector(degree - part)) + 1,
        )

    def vector(self, degree):
        if degree == 0:
            return self.rng.choice([mu, v, rs.ones(p), B * v])
        if degree == 1:
            return self.matrix(0) * self.rng.choice(self.vectors) - self.rng.choice([0 * v, v, *self.vectors])
        part = self.rng.randint(2, degree)
        return self.either(
            Grammar.vector,
            degree,
            lambda: self.matrix(part) * self.vector(degree - part),
            lambda: self.scalar(part) * self.vector(degree - part),
        )

    def matrix(self, degree):
        if degree == 0:
            return self.rng.choice([A, B, B.T, C, sp.Identity(p), A + B])
        if degree == 1:
            return self.vector(1) * self.vector(0).T
        if degree == 2 and self.matrices and self.rng.random() < 0.7:
            return self.matrix(0) * self.rng.choice(self.matrices)
        return self.either(
            Grammar.matrix,
            degree,
            lambda: self.vector(1) * self.vector(degree - 1).T,
            lambda: self.matrix(2) * self.matrix(degree - 2).T if degree > 2 else self.vector(1) * self.vector(1).T,
        )


FAMILIES = {
    "vectors": ([x, x, y, h], [], (), 6),
    "matrices": ([x, Z * G * F.T * v], [W, W, Z * G * Z.T, Z * F.T, Z * Z.T + W], (), 6),
    "samples": ([x, s.mean, t.mean], [s.covariance, s.scatter, t.covariance], (s, s, t), 4),
    "one sample": ([s.mean], [s.covariance], (s,), 6),
    "inverses": ([y], [U.inv(), U.inv(), U], (), 8),
}


def case(family, size, seed, kinds=("scalar", "scalar", "vector", "matrix"), share=1):
    rng = random.Random(f"{family} {size} {seed}")
    *parts, degree = FAMILIES[family]
    degree -= 2 * (size == 3 and degree > 4)
    grammar = Grammar(rng, *parts)
    return Oracle(size, rng), lambda: getattr(grammar, rng.choice(kinds))(max(2, degree // share))


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_expectations_match_isserlis(family, size):
    for seed in range(8):
        oracle, expression = case(family, size, seed)
        expr = expression()
        assert rs.evaluate(rs.expectation(expr), oracle.values) == oracle.means(oracle(expr)), expr


@pytest.mark.parametrize("family", FAMILIES)
def test_joint_cumulants_match_isserlis(family):
    for seed in range(3):
        oracle, expression = case(family, 2, seed, ["scalar"], share=3)
        exprs = [expression() for _ in range(3)]
        centred = [oracle(expr) - fmpq(*map(int, oracle.mean(oracle(expr)).as_numer_denom())) for expr in exprs]
        for order in (2, 3):
            found = rs.evaluate(rs.cumulant(*exprs[:order]), oracle.values)
            assert found == oracle.mean(math.prod(centred[:order])), exprs


@pytest.mark.parametrize("size", [2, 3])
def test_log_determinants_match_bartlett(size):
    for seed in range(3):
        oracle, expression = case("inverses", size, seed, ["scalar"], share=2)
        expr = (rs.logdet(U) - rs.logdet(D)) ** (seed + 1) * expression()
        found = rs.evaluate(rs.expectation(expr), oracle.values, digits=25)
        assert abs(sp.S(found) - oracle.mean(oracle(expr))) <= 1e-22 * abs(sp.S(found)), expr


@pytest.mark.parametrize("fixed", [[x], [s], [s.mean], [s.scatter], [s.mean, s.covariance], [x, t]], ids=str)
def test_conditional_expectations_average_to_the_whole(fixed):
    for seed in range(4):
        oracle, expression = case("samples", 2, seed)
        expr = expression()
        assert oracle.means(oracle(rs.expectation(expr, fixed=fixed))) == oracle.means(oracle(expr)), expr


@pytest.mark.parametrize("fixed, probe", [([x], x), ([s], s.mean), ([s.scatter], s.scatter * v), ([s.mean], s.mean)])
def test_what_conditioning_removes_is_uncorrelated_with_what_is_fixed(fixed, probe):
    for seed in range(3):
        oracle, expression = case("samples", 2, seed, ["scalar"])
        expr = expression()
        residual = oracle(expr) - oracle(rs.expectation(expr, fixed=fixed))
        assert oracle.mean(residual * oracle(rs.dot(probe, v))) == 0, expr


@pytest.mark.parametrize("family", ["vectors", "matrices", "samples", "one sample"])
def test_the_interpreter_and_the_normal_form_keep_the_value(family):
    for seed in range(8):
        oracle, expression = case(family, 3, seed)
        expr, point = expression(), [fmpq(j * j % 7 - 3, 2) for j in range(60)]

        def at_point(value, point=point):
            return np.vectorize(lambda entry: float(flint(entry)(*point)))(value)

        pinned = {key: at_point(oracle.known[key]) for key in (x, y, h, Z, W)}
        pinned |= {sample: at_point(oracle.known[sample]).T for sample in (s, t)}
        [drawn] = rs.draw(expr, oracle.values | pinned, 1)
        assert drawn == pytest.approx(at_point(oracle(expr)), rel=1e-9, abs=1e-6), expr
        assert not any(map(flint, np.ravel(oracle(rs.normal_form(expr)) - oracle(expr)))), expr
