"""The grammar, extended by what has exact moments: Wishart sums and their parts, samples, averages and norms.

The new leaves and operations join those of `grammar`, so that its two readings take them. A third reads in mpmath.
"""

from dataclasses import fields
from functools import cache, reduce
from operator import add, mul
from random import Random

import mpmath
import numpy as np
import sympy as sp
from gate import grammar
from gate.grammar import FUNCTIONS, PLAIN, Grammar, Style, minus, outer, over, p
from hypothesis import strategies as st

import rmtsym as rs
from rmtsym.core.samples import SamplePoint

P, N, M, FEW = 4, 8, 32, 3  # M degrees leave an inverse enough moments for a simulation to test a variance
m = sp.Symbol("m", positive=True, integer=True)
mp = mpmath.MPContext()
mp.dps = 90


@cache
def leaves(style=PLAIN):
    known, name = grammar.leaves(style), style.name
    C, first = known["C"], known["mean"].sample
    second = rs.sample(name("t"), m, known["v"], C)
    known |= {
        "E": rs.wishart(name("E"), m, C) / m,
        "H": rs.wishart(name("H"), FEW, C) / m,
        "X": rs.gaussian_matrix(name("X"), p, m) / sp.sqrt(m),
        "g": rs.gaussian(name("g"), 0, C) / sp.sqrt(m),
        "scatter": first.scatter / m,
        "scatter2": second.scatter / m,
        "mean2": second.mean,
        "child": rs.gaussian(name("k"), known["x"], known["W"]),
        "m": m,
        "i": SamplePoint(first, sp.Integer(-(10**6))),
        "j": SamplePoint(first, sp.Integer(-(10**6) - 1)),
    }
    if style == PLAIN:
        grammar.leaves().update(known)
    return known


def _average(body):
    """Over the points i and j, whichever the body holds."""
    points = [point for point in sp.ordered(body.atoms(SamplePoint)) if point.index < 0]
    if not points:
        return body
    average = points[0].sample.average if len(points) == 1 else points[0].sample.pair_average
    return average(lambda *new: body.xreplace(dict(zip(points, new, strict=True))))


def _numeric_average(body):
    """The points run along the axes before that of the draws."""
    body = body.reshape((1,) * (5 - body.ndim) + body.shape)
    return body[~np.eye(N, dtype=bool)].mean(axis=0) if body.shape[:2] == (N, N) else body.mean(axis=(0, 1))


FUNCTIONS["average"] = _average, _numeric_average


def symbolic(tree, style=PLAIN):
    leaves(style)
    return grammar.symbolic(tree, style)


def numeric(tree, arrays):
    leaves(PLAIN)
    return grammar.numeric(tree, arrays)


def values(style=PLAIN):
    return grammar.values(P, style) | {m: M}


class Draws(grammar.Draws):
    def __init__(self, count, seed=0):
        super().__init__(P, count, seed)
        self["m"] = np.full((1, 1), float(M))

    def __missing__(self, name):
        def wishart(degrees):
            return (columns := self["root"] @ self.normal(P, degrees)) @ columns.mT / M

        rules = {
            "E": lambda: wishart(M),
            "H": lambda: wishart(FEW),
            "X": lambda: self.normal(P, M) / M**0.5,
            "g": lambda: self["root"] @ self.normal(P, 1) / M**0.5,
            "scatter": lambda: self["cov"] * (N - 1) / M,
            "points2": lambda: self["v"] + self["root"] @ self.normal(P, M),
            "mean2": lambda: self["points2"].mean(axis=-1, keepdims=True),
            "scatter2": lambda: (centred := self["points2"] - self["mean2"]) @ centred.mT / M,
            "child": lambda: self["x"] + np.linalg.cholesky(self["W"]) @ self.normal(P, 1),
            "i": lambda: np.moveaxis(self["points"], -1, 0)[..., None],
            "j": lambda: self["i"][:, None],
        }
        if name not in rules:
            return super().__missing__(name)
        self[name] = rules[name]()
        return self[name]


class Exact(Grammar):
    """Scalars that have exact moments, or nearly do."""

    def __init__(self, random):
        super().__init__(random, inverses=False)

    def some(self, *options):
        return self.random.sample(options, self.random.randint(0, 2))

    def sums(self):
        """A Wishart sum that has an inverse, and another that is the same, holds it, or overlaps it."""
        if self.random.random() < 0.2:
            base, parts = outer("X", "X"), [outer(over("y", ("sqrt", "m")), over("y", ("sqrt", "m"))), "I"]
            return base, self.pick(base, ("add", base, self.pick(*parts)))
        coloured = outer(("mul", "root", "X"), ("mul", "root", "X"))
        base, parts = self.pick("E", "E", "scatter2", coloured), ("H", "scatter", outer("g", "g"))
        small = ("add", base, *self.some(*parts))
        return small, self.pick(small, ("add", base, *parts), ("add", base, *self.some(*parts)))

    def column(self):
        return self.pick("b", "v", "x", "y", "g", "mean", "mean2", "child", minus("mean", "mean2"), self.vector)

    def between(self):
        return self.pick("I", "A", "B", "C", "H", "E", "scatter", "W", outer("g", "g"), outer("X", "X"))

    def of_sum(self, total):
        inverse = ("inv", total)
        return self.pick(
            ("logdet", total),
            ("logdet", ("scale", self.number(), total)),
            ("logdet", ("mul", "B", total, self.pick("C", ("T", "B")))),
            lambda: ("logdet+", total, self.pick("g", "g", "g", "b")),
            lambda: ("tr", ("mul", inverse, self.between())),
            lambda: ("tr", ("mul", inverse, self.between(), self.pick(inverse, "B", total))),
            lambda: ("dot", self.column(), ("mul", inverse, self.column())),
        )

    def averaged(self, sums):
        point = self.pick("i", minus("i", "mean"), minus("i", "x"), minus("i", "j"))
        middle = self.pick("I", "B", "cov", ("inv", sums[0]))
        return self.pick(
            lambda: ("average", ("dot", point, ("mul", middle, self.pick("i", "j", point, self.column)))),
            lambda: ("average", ("pow", ("dot", point, self.column()), 2)),
            lambda: ("tr", ("mul", middle, ("average", outer(point, self.pick("i", "j", point))))),
        )

    def radial(self):
        norm = self.pick(("dot", "y", "y"), ("dot", "g", ("mul", ("inv", "C"), "g")), ("tr", outer("X", "X")))
        top = self.pick(("dot", "y", ("mul", "A", "y")), ("dot", "g", "g"), ("tr", ("pow", outer("X", "X"), 2)))
        return self.pick(("scale", top, ("sqrt", norm)), over(top, ("tr", outer("X", "X"))), ("sqrt", norm))

    def term(self, sums):
        return self.pick(
            *[lambda: self.of_sum(self.pick(*sums))] * 4,
            *[lambda: self.elementary(0)] * 2,
            lambda: self.averaged(sums),
            lambda: self.averaged(sums),
            lambda: ("dot", self.column(), ("mul", self.between(), self.column())),
            self.radial,
        )

    def statistic(self):
        sums = self.sums()

        def shifted():
            return ("tr", ("mul", minus(self.between(), ("scale", "z", "A")), self.between()))

        return self.pick(
            *[lambda: self.term(sums)] * 2,
            lambda: self.elementary(1),
            lambda: self.pick(("im", shifted()), ("re", shifted()), ("pow", ("abs", shifted()), 2)),
            lambda: minus(self.term(sums), ("scale", self.number(), self.term(sums))),
            lambda: minus(self.of_sum(sums[0]), self.of_sum(sums[1])),
            lambda: ("scale", self.term(sums), self.term(sums)),
        )


statistics = st.randoms(use_true_random=True).map(lambda random: Exact(random).statistic())


def with_style(tree):
    """The style follows from the tree, so that distinct cases are distinct expressions."""
    random = Random(repr(tree))
    return tree, Style(*(random.random() < 0.5 for _ in fields(Style)))


def names(tree):
    return [name for each in tree for name in names(each)] if isinstance(tree, tuple) else [tree]


def replaced(tree, images):
    return tuple(replaced(each, images) for each in tree) if isinstance(tree, tuple) else images.get(tree, tree)


def precise(tree, matrices):
    """The value in mpmath. A scalar is a number."""
    if isinstance(tree, str):
        return matrices[tree] if tree in leaves() else mp.mpf(tree)
    operation, *trees = tree
    if operation == "pow":
        return precise(trees[0], matrices) ** trees[1]
    rules = {
        "add": lambda *parts: reduce(add, parts),
        "mul": lambda *parts: reduce(mul, parts),
        "scale": mul,
        "T": lambda X: X.T,
        "inv": mp.inverse,
        "dot": lambda u, v: (u.T * v)[0],
        "tr": lambda X: sum(X[k, k] for k in range(X.rows)),
        "logdet": lambda X: mp.log(mp.det(X)),
        "ridge": lambda X, a: mp.inverse(X * X.T + a * mp.eye(P)) * X,
        "logdet+": lambda X, u: mp.log(mp.det(X + u * u.T)),
        "inv+": lambda X, u: mp.inverse(X + u * u.T),
        "abs": abs,
    }
    return (rules.get(operation) or getattr(mp, operation))(*(precise(each, matrices) for each in trees))
