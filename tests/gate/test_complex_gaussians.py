"""Exact moments of random statistics of complex Gaussians, each built together with its twin in plain NumPy."""

from collections.abc import Callable
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
import sympy as sp
from gate.outcomes import answer, run_gate
from hypothesis import strategies as st

import rmtsym as rs
from rmtsym.core.checks import variables
from rmtsym.symbolic.moments.expectations import _degree

P, N, FEW = 3, 24, 4
p, n, m = sp.symbols("p n m", positive=True, integer=True)
COMPLEX = {"field": "complex"}
C, H, B = rs.covariance("C", p, **COMPLEX), rs.symmetric("H", p, **COMPLEX), rs.matrix("B", p, p, **COMPLEX)
A, a = rs.symmetric("A", p), rs.vector("a", p, **COMPLEX)
W, x = rs.wishart("W", n, C, **COMPLEX), rs.gaussian("x", a, C, **COMPLEX)
s = rs.sample("s", n, a, C, **COMPLEX)
FIXED = {
    "C": np.array([[2, 1j, 0.5], [-1j, 2, 1 - 0.5j], [0.5, 1 + 0.5j, 3]]) / 2,
    "H": np.array([[1, 1 - 2j, 1j], [1 + 2j, -1, 1], [-1j, 1, 2]]) / 2,
    "B": np.array([[1 + 1j, 2, -1j], [1j, 1, 1 - 1j], [-1, 2j, 1 + 2j]]) / 2,
    "A": np.array([[1, 1, 0], [1, 2, -1], [0, -1, 1]]) / 2,
    "a": np.array([[1], [0.5j], [0.5 - 1j]]),
}
LEAVES = {"C": C, "H": H, "B": B, "A": A, "a": a, "I": sp.Identity(p), "W": W, "x": x} | {
    "V": rs.wishart("V", m, C, **COMPLEX),
    "R": rs.wishart("R", m, sp.Identity(p)),
    "Z": rs.gaussian_matrix("Z", p, n, **COMPLEX),
    "Y": rs.gaussian_matrix("Y", n, p, **COMPLEX),
    "G": rs.gaussian_matrix("G", p, p, **COMPLEX),
    "g": rs.gaussian("g", 0, C, **COMPLEX),
    "u": rs.gaussian("u", 0, sp.Identity(p), **COMPLEX),
    "r": rs.gaussian("r", 0, sp.Identity(p)),
    "child": rs.gaussian("child", x, W / n, **COMPLEX),
    "mean": s.mean,
    "scatter": s.scatter,
    "root": rs.sqrt(C),
}


def star(array):
    return array.conj().mT


@cache
def draws(count):
    rng = np.random.default_rng(count)

    def normal(*shape):
        return (rng.normal(size=(count, *shape)) + 1j * rng.normal(size=(count, *shape))) / 2**0.5

    def gram(columns):
        return columns @ star(columns)

    weights, axes = np.linalg.eigh(FIXED["C"])
    root = axes * weights**0.5 @ star(axes)
    points = FIXED["a"] + root @ normal(P, N)
    found = FIXED | {"I": np.eye(P), "root": root, "Z": normal(P, N), "Y": normal(N, P), "G": normal(P, P)}
    found |= {"W": gram(root @ normal(P, N)), "V": gram(root @ normal(P, FEW)), "R": gram(normal(P, FEW).real) * 2}
    found |= {"x": FIXED["a"] + root @ normal(P, 1), "g": root @ normal(P, 1), "u": normal(P, 1)}
    found |= {"r": normal(P, 1).real * 2**0.5, "mean": points.mean(axis=-1, keepdims=True)}
    found |= {"child": found["x"] + np.linalg.cholesky(found["W"] / N) @ normal(P, 1)}
    return found | {"scatter": gram(points - found["mean"]), "point": np.moveaxis(points, -1, 0)[..., None]}


class Twin(NamedTuple):
    """Both readings, as functions of the point of an average and of the draws. A NumPy scalar is 1 x 1."""

    symbolic: Callable
    numeric: Callable


def leaf(name):
    return Twin(lambda point: LEAVES.get(name, point), lambda arrays: arrays[name])


def operation(symbolic, numeric):
    def applied(*parts):
        twins = [leaf(part) if isinstance(part, str) else part for part in parts]
        return Twin(
            lambda point: symbolic(*(each.symbolic(point) for each in twins)),
            lambda arrays: numeric(*(each.numeric(arrays) for each in twins)),
        )

    return applied


same = operation(lambda X: X, lambda X: X)
transposed = operation(lambda X: X.T, lambda X: X.mT)
conj = operation(sp.conjugate, np.conj)
adjoint = operation(lambda X: X.adjoint(), star)
inv = operation(lambda X: X.inv(), np.linalg.inv)
add = operation(lambda X, Y: X + Y, np.add)
minus = operation(lambda X, Y: X - Y, np.subtract)
mul = operation(lambda X, Y: X * Y, np.matmul)
over_root = operation(lambda y, z: y / sp.sqrt(z), lambda y, z: y / np.sqrt(z))
tr = operation(rs.tr, lambda X: np.trace(X, axis1=-2, axis2=-1)[..., None, None])
dot = operation(rs.dot, lambda u, v: star(u) @ v)
logdet = operation(rs.logdet, lambda X: np.linalg.slogdet(X)[1][..., None, None])
PARTS = [operation(sp.re, np.real), operation(sp.im, np.imag), conj]
square = operation(lambda z: sp.Abs(z) ** 2, lambda z: abs(z) ** 2)


def gram(part):
    return mul(part, adjoint(part))


def average(body):
    return Twin(lambda _: s.average(body.symbolic), lambda arrays: body.numeric(arrays).mean(axis=0))


class Statistics:
    def __init__(self, seed):
        self.random = Random(seed)
        coloured = gram(mul("root", "Z"))
        base, *parts = self.pick(
            *[(each, "V", gram("g")) for each in ("W", "scatter", coloured)],
            (gram("Z"), gram("u"), gram("G")),
            (gram(adjoint("Y")), gram("u"), gram(adjoint("G"))),
        )
        small = self.pick(base, base, add(base, parts[0]), add(base, parts[1]))
        self.sums = [small, self.pick(small, small, add(add(base, parts[0]), parts[1]))]
        self.near = [base, *parts]

    def pick(self, *options):
        chosen = self.random.choice(options)
        return chosen() if callable(chosen) else chosen

    def turned(self, matrix):
        return self.random.choice([same, same, transposed, conj, adjoint])(matrix)

    def column(self, *more):
        name = self.pick(*more or ("a", "x", "g", "g", "u", "r", "mean", "child"))
        return self.pick(name, name, conj(name), mul("B", name))

    def fixed(self):
        return self.turned(self.pick("I", "A", "B", "H", "C"))

    def matrix(self):
        return self.turned(self.pick(self.fixed, *self.near, "G", "R", mul("Z", transposed("Z")), mul("Z", "Y")))

    def inverse(self):
        return self.pick(inv(self.turned(total := self.pick(*self.sums))), self.turned(inv(total)))

    def averaged(self):
        point = self.pick("point", minus("point", "mean"), minus("point", "x"))
        middle = self.pick(self.fixed, self.turned("scatter"), self.turned(inv("scatter")))
        other = self.column(point, "a", "mean")
        return self.pick(
            average(dot(self.column(point), mul(middle, other))),
            average(square(dot(point, self.column("a", "mean", "x")))),
            tr(mul(middle, self.turned(average(mul(self.column(point), adjoint(other)))))),
        )

    def radial(self):
        name, norm = self.pick(("u", dot(conj("u"), conj("u"))), ("g", dot("g", mul(inv("C"), "g"))))
        return over_root(dot(self.column(name), mul(self.fixed(), self.column(name))), norm)

    def term(self):
        return self.pick(
            lambda: tr(mul(mul(self.matrix(), self.fixed()), self.matrix())),
            lambda: dot(self.column(), mul(self.matrix(), self.column())),
            lambda: dot(self.column(), mul(self.inverse(), self.column())),
            lambda: tr(mul(mul(self.inverse(), self.matrix()), self.pick(self.fixed, self.inverse))),
            lambda: logdet(self.turned(self.pick(*self.sums))),
            self.averaged,
            self.radial,
        )

    def statistic(self):
        return self.pick(
            self.term,
            self.term,
            lambda: self.random.choice(PARTS)(self.term()),
            lambda: minus(self.term(), self.term()),
            lambda: mul(logdet(self.pick(*self.sums)), tr(mul(self.inverse(), self.matrix()))),
        )


def agrees(truth, term):
    """Whether `truth` is the mean of ``term(draws)``. A skewed sample can mislead, so a miss gets a larger one."""
    for count in (4_000, 60_000):
        terms = term(draws(count))
        if abs(terms.mean() - truth) <= 4.5 * terms.std() / terms.size**0.5 + 1e-9 * (1 + abs(truth)):
            return True
    return False


def moments_are_right(seed):
    twin, values = Statistics(seed).statistic(), FIXED | {p: P, n: N, m: FEW}
    expr = twin.symbolic(None)
    mean = complex(rs.evaluate(rs.expectation(expr), values))
    assert agrees(mean, twin.numeric), expr
    held = Random(seed).choice(sorted(variables(expr), key=str) or [()])
    twice = answer(lambda: rs.evaluate(rs.expectation(rs.expectation(expr, fixed=held)), values))
    assert twice is None or abs(twice - mean) < 1e-8 * (1 + abs(mean)), (expr, held)
    if _degree(rs.normal_form(expr)) <= 5:
        spread = float(rs.evaluate(rs.variance(expr), values))
        assert agrees(spread, lambda arrays: abs(twin.numeric(arrays) - mean) ** 2), expr


def test_moments():
    run_gate(st.integers(0, 2**32), moments_are_right, count=40, least_right=0.85)
