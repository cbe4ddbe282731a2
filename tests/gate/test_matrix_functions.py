"""Traces and forms of random functions of random matrices: against NumPy, and against the rational engine."""

from functools import reduce
from operator import matmul, mul

import numpy as np
import pytest
import sympy as sp
from gate.outcomes import run_gate
from hypothesis import strategies as st

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
C, A, b = rs.covariance("C", p), rs.symmetric("A", p), rs.vector("b", p)
SYMBOLS = {
    "C": C,
    "A": A,
    "b": b,
    "X": rs.sqrt(C) * rs.gaussian_matrix("Z", p, n) / sp.sqrt(n),
    "G": rs.gaussian_matrix("G", p, p) / sp.sqrt(2 * p),
}
# Each takes the product to use, and SymPy's matrices or NumPy's.
MATRICES = {
    "sample": lambda times, X, **_: times(X, X.T),
    "scaled": lambda times, X, **_: -times(X, X.T) / 2,
    "shifted": lambda times, X, C, **_: times(X, X.T) + C,
    "spiked": lambda times, X, b, **_: times(X, X.T) + 9 * times(b, b.T),
    "sandwich": lambda times, X, A, **_: times(times(A, X), times(X.T, A)),
    "wigner": lambda times, G, **_: G + G.T,
    "split": lambda times, G, A, **_: G + G.T + 4 * A,
    "sum": lambda times, G, X, **_: G + G.T + times(X, X.T),
}
FUNCTIONS = {
    "exp(-t/2)": lambda t: np.exp(-t / 2),
    "cos(t)": np.cos,
    "tanh(t)": np.tanh,
    "sqrt(t)": lambda t: np.sqrt(t.clip(0)),
    "log(t)": np.log,
    "log(1 + t^2)": lambda t: np.log1p(t**2),
    "abs(t)": abs,
    "(1 - exp(-t/3))/t": lambda t: np.where(t == 0, 1 / 3, -np.expm1(-t / 3) / np.where(t == 0, 1, t)),
}
RATIONAL = {
    "t^2": lambda M: M * M,
    "1/(t + 13)": lambda M: (M + 13 * sp.Identity(p)).inv(),
    "1/(t + 1/4)": lambda M: (M + sp.Identity(p) / 4).inv(),
    "t/(1 + t^2)": lambda M: M * (sp.Identity(p) + M * M).inv(),
}


def cases(functions):
    factor = st.tuples(st.sampled_from([*functions]), st.sampled_from([*MATRICES]), st.sampled_from(["A", "C", None]))
    return st.tuples(st.lists(factor, min_size=1, max_size=2), st.booleans(), st.sampled_from([0.5, 1, 2, 4]))


def fixed(size):
    return {"C": np.resize([1.0, 2], size), "A": np.resize([1, 1, -1, -1.5], size), "b": np.full(size, size**-0.5)}


def word(factors, apply, times, parts):
    matrices = (x for f, M, then in factors for x in (apply(f, MATRICES[M](times, **parts)), parts.get(then)))
    return reduce(times, (matrix for matrix in matrices if matrix is not None))


def symbolic(factors, is_form, apply=rs.matrix_function):
    matrix = word(factors, apply, mul, SYMBOLS)
    return rs.dot(b, matrix * b) if is_form else rs.tr(matrix) / p


def simulated(factors, is_form, share, size, count):
    def apply(name, matrix):
        values, vectors = np.linalg.eigh(matrix)
        return vectors * FUNCTIONS[name](np.where(abs(values) < 1e-11, 0, values)) @ vectors.T

    rng, given, points = np.random.default_rng(size), fixed(size), int(share * size)
    for _ in range(count):
        parts = {"C": np.diag(given["C"]), "A": np.diag(given["A"]), "b": given["b"][:, None]}
        parts["X"] = np.sqrt(given["C"] / points)[:, None] * rng.normal(size=(size, points))
        parts["G"] = rng.normal(size=(size, size)) / (2 * size) ** 0.5
        matrix = word(factors, apply, matmul, parts)
        yield given["b"] @ matrix @ given["b"] if is_form else np.trace(matrix) / size


def check_against_numpy(case):
    factors, is_form, share = case
    value = rs.evaluate(rs.equivalent(symbolic(factors, is_form)), fixed(16) | {p: 16, n: int(16 * share)})

    def excess(size, count):
        draws = np.array([*simulated(*case, size, count)])
        return abs(draws.mean() - value) - 4 * draws.std() / count**0.5

    # A bias falls like 1/p, and a wrong limit stays.
    first = excess(48, 20)
    assert first < 1e-9 or excess(192, 20) < first / 2, (value, first)


def check_against_rational(case):
    factors, is_form, share = case
    exprs = symbolic(factors, is_form), symbolic(factors, is_form, lambda f, M: RATIONAL[f](M))
    # The two may keep different terms of order 1/p, so p is huge.
    size = 4**24
    values = {name: rs.Blocks(fixed(4)[name], [size // 4] * 4) for name in "CA"}
    values |= {b: size**-0.5, p: size, n: int(size * share)}
    found, expected = (rs.evaluate(rs.equivalent(expr), values) for expr in exprs)
    assert found == pytest.approx(expected, rel=1e-10, abs=1e-11)


def test_against_numpy():
    run_gate(cases(FUNCTIONS), check_against_numpy, count=5, least_right=0.5)


def test_against_the_rational_engine():
    run_gate(cases(RATIONAL), check_against_rational, count=4, least_right=0.5)
