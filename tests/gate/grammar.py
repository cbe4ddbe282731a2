"""Random expressions as trees of tuples, with two readings: as rmtsym's nodes, and in plain NumPy.

A tree is a leaf's name, a number written as text, or (operation, *arguments). Square matrices are p x p, data matrices
p x n and vectors p x 1. All are scaled to a norm of order 1, but for the point x. Every inverse is bounded.
"""

from dataclasses import dataclass
from functools import cache, reduce
from operator import add, matmul, mul

import numpy as np
import scipy.linalg
import scipy.special
import sympy as sp
from hypothesis import strategies as st

import rmtsym as rs
from rmtsym.core.fields import adjoint

p, n = sp.symbols("p n", positive=True, integer=True)
lam, z = sp.Symbol("lambda", positive=True), sp.Symbol("z")
FUNCTIONS = {
    "exp": (sp.exp, np.exp),
    "log": (sp.log, np.log),
    "sqrt": (sp.sqrt, np.sqrt),
    "tanh": (sp.tanh, np.tanh),
    "erfc": (sp.erfc, scipy.special.erfc),
    "sign": (sp.sign, np.sign),
    "abs": (sp.Abs, np.abs),
    "re": (sp.re, np.real),
    "im": (sp.im, np.imag),
}


@dataclass(frozen=True)
class Style:
    """Ways to write one expression."""

    renamed: bool = False  # the alphabetical order of the names is reversed
    reordered: bool = False
    traces: bool = False  # tr(v u') for dot(u, v)
    lemma: bool = False  # the determinant lemma, and Sherman and Morrison's formula
    pushed: bool = False  # (X X' + a)^-1 X as X (X' X + a)^-1
    floats: bool = False

    def name(self, name):
        return f"q{sum((200 - ord(letter)) * 1000 ** (3 - i) for i, letter in enumerate(name))}" * self.renamed or name


PLAIN = Style()
styles = st.builds(Style, *[st.booleans()] * 6)


@cache
def leaves(style=PLAIN):
    name, identity = style.name, sp.Identity(p)
    C, b = rs.covariance(name("C"), p), rs.vector(name("b"), p)
    sample, D = rs.sample(name("s"), n, b, C), rs.diagonal(name("D"), n, "uniform(1, 2)")
    return {
        "I": identity,
        "A": rs.symmetric(name("A"), p),
        "B": rs.matrix(name("B"), p, p),
        "C": C,
        "root": rs.sqrt(C),
        "U": rs.matrix(name("U"), p, 2),
        "b": b,
        "v": rs.vector(name("v"), p),
        "ones": rs.ones(n) / sp.sqrt(n),
        "Z": rs.gaussian_matrix(name("Z"), p, n) / sp.sqrt(n),
        "Y": rs.gaussian_matrix(name("Y"), p, n) / sp.sqrt(n),
        "G": rs.gaussian_matrix(name("G"), p, p) / sp.sqrt(p),
        "W": rs.wishart(name("W"), n, C) / n,
        "D": D,
        "fD": D.apply(lambda t: 2 / (1 + t)),
        "x": rs.gaussian(name("x"), b, C),
        "new": rs.gaussian(name("new"), b, C),
        "y": rs.gaussian(name("y"), 0, identity),
        "e": rs.gaussian(name("e"), 0, sp.Identity(n)) / sp.sqrt(n),
        "mean": sample.mean,
        "cov": sample.covariance,
        "p": p,
        "n": n,
        "lam": lam,
        "z": z,
    } | _other_leaves(name)


def _other_leaves(name):
    """Complex leaves end in c. `elsewhere` puts them, and the other ensembles, into a tree."""
    field, identity = {"field": "complex"}, sp.Identity(p)
    C, b = rs.covariance(name("Cc"), p, **field), rs.vector(name("bc"), p, **field)
    sample = rs.sample(name("sc"), n, b, C, **field)
    return {
        "Ac": rs.symmetric(name("Ac"), p, **field),
        "Bc": rs.matrix(name("Bc"), p, p, **field),
        "Cc": C,
        "rootc": rs.sqrt(C),
        "Uc": rs.matrix(name("Uc"), p, 2, **field),
        "bc": b,
        "vc": rs.vector(name("vc"), p, **field),
        "Zc": rs.gaussian_matrix(name("Zc"), p, n, **field) / sp.sqrt(n),
        "Yc": rs.gaussian_matrix(name("Yc"), p, n, **field) / sp.sqrt(n),
        "Gc": rs.gaussian_matrix(name("Gc"), p, p, **field) / sp.sqrt(p),
        "Wc": rs.wishart(name("Wc"), n, C, **field) / n,
        "xc": rs.gaussian(name("xc"), b, C, **field),
        "yc": rs.gaussian(name("yc"), 0, identity, **field),
        "ec": rs.gaussian(name("ec"), 0, sp.Identity(n), **field) / sp.sqrt(n),
        "meanc": sample.mean,
        "covc": sample.covariance,
        "signs": rs.iid_matrix(name("Zs"), p, n, entries="rademacher") / sp.sqrt(n),
        "skew": rs.iid_matrix(name("Zk"), p, n, entries="exponential(1)") / sp.sqrt(n),
        "qpsk": rs.iid_matrix(name("Zq"), p, n, entries="qpsk") / sp.sqrt(n),
        "flat": rs.iid_matrix(name("Gf"), p, p, entries="uniform") / sp.sqrt(p),
        "spins": rs.iid_matrix(name("ys"), p, 1, entries="rademacher"),
        "O": rs.haar(name("O"), p),
        "Oc": rs.haar(name("Oc"), p, **field),
        "V": rs.haar(name("V"), n, columns=p).T,
        "Vc": rs.haar(name("Vc"), n, columns=p, **field).adjoint(),
        "unit": rs.haar(name("u"), p, columns=1),
    }


def symbolic(tree, style=PLAIN):
    if isinstance(tree, str):
        return leaves(style)[tree] if tree in leaves(style) else (sp.Float if style.floats else sp.Rational)(tree)
    operation, *trees = tree
    if operation == "pow":
        return symbolic(trees[0], style) ** trees[1]
    parts = [symbolic(each, style) for each in trees]
    if operation == "mean":
        return rs.mean_over(parts[0], leaves(style)["new"])
    if operation == "add":
        return reduce(add, parts[:: -1 if style.reordered else 1])
    if operation in ("mul", "scale"):
        return reduce(mul, parts)
    if operation == "T":
        return parts[0].T
    if operation == "H":
        return adjoint(parts[0])
    if operation == "dot":
        u, v = parts[:: -1 if style.reordered else 1]
        return rs.tr(v * u.T) if style.traces else rs.dot(u, v)
    if operation == "inner":
        u, v = parts
        return rs.tr(v * adjoint(u)) if style.traces else rs.dot(u, v)
    if operation == "ridge":
        X, a = parts
        H = adjoint(X)
        return X * (H * X + a * sp.Identity(n)).inv() if style.pushed else (X * H + a * sp.Identity(p)).inv() * X
    if operation == "logdet+":
        M, u = parts
        return rs.logdet(M) + sp.log(1 + rs.dot(u, M.inv() * u)) if style.lemma else rs.logdet(M + u * adjoint(u))
    if operation == "inv+":
        M, u = parts
        Q, spike = M.inv(), u * adjoint(u)
        return Q - Q * spike * Q / (1 + rs.dot(u, Q * u)) if style.lemma else (M + spike).inv()
    others = {"inv": lambda M: M.inv(), "tr": rs.tr, "logdet": rs.logdet}
    return (others.get(operation) or FUNCTIONS[operation][0])(*parts)


def star(array):
    return array.conj().mT


def numeric(tree, arrays):
    """The value on each draw. Every array ends in two matrix axes, which are 1 x 1 for a scalar."""
    if isinstance(tree, str):
        return arrays[tree] if tree in leaves() else np.full((1, 1), float(tree))
    operation, *trees = tree
    if operation == "pow":
        base = numeric(trees[0], arrays)
        return np.linalg.matrix_power(base, trees[1]) if base.shape[-1] > 1 else base ** float(trees[1])
    parts = [numeric(each, arrays) for each in trees]
    if operation == "mean":
        return parts[0].mean(axis=-1, keepdims=True)
    if operation in ("add", "mul", "scale"):
        return reduce({"add": add, "mul": matmul, "scale": mul}[operation], parts)
    rules = {
        "T": lambda M: M.mT,
        "H": star,
        "inv": np.linalg.inv,
        "dot": lambda u, v: u.mT @ v,
        "inner": lambda u, v: star(u) @ v,
        "tr": lambda M: np.trace(M, axis1=-2, axis2=-1)[..., None, None],
        "logdet": lambda M: np.linalg.slogdet(M)[1][..., None, None],
        "ridge": lambda X, a: np.linalg.solve(X @ star(X) + a * arrays["I"], X),
        "logdet+": lambda M, u: np.linalg.slogdet(M + u @ star(u))[1][..., None, None],
        "inv+": lambda M, u: np.linalg.inv(M + u @ star(u)),
    }
    return (rules.get(operation) or FUNCTIONS[operation][1])(*parts)


@cache
def fixed(size):
    """One pattern of 4 x 4 blocks at any p that 4 divides, so that every p has the same limit. No two commute."""
    index, repeats = np.arange(4), np.eye(size // 4)
    columns = np.array([[1, 1, 1, 1], [2, -1, 0, 1], [1, 0, -1, 1], [0, 2, 1, 0]]).T
    b, v, *U = (np.tile(column, size // 4)[:, None] / size**0.5 for column in columns.T)
    real = {
        "A": np.kron(repeats, np.eye(4)[::-1] / 2 + np.diag([1, -0.5, 0.25, 0.75])),
        "B": np.kron(repeats, np.eye(4) + np.eye(4, k=1) / 2),
        "C": np.kron(repeats, 0.5 ** abs(index[:, None] - index) + np.diag(index / 4)),
        "b": b,
        "v": v,
        "U": np.hstack(U),
    }
    turn = np.kron(repeats, np.eye(4, k=1) - np.eye(4, k=-1) + np.eye(4, k=3) - np.eye(4, k=-3))
    imaginary = {"A": turn.T / 2, "B": real["A"] / 2, "C": turn / 5, "b": U[0] / 2, "v": b / 2, "U": np.hstack([v, b])}
    return real | {name + "c": real[name] + 1j * imaginary[name] for name in real}


def scalars(size):
    return {"p": size, "n": 2 * size, "lam": 0.7, "z": 0.5 + 1j}


def values(size, style=PLAIN):
    """What rs.evaluate and rs.draw are given."""
    given = {style.name(name): array for name, array in fixed(size).items()}
    return given | {leaves()[name]: number for name, number in scalars(size).items()}


class Draws(dict):
    """The leaves in NumPy, each drawn when it is first used, with the draws along the first axis."""

    def __init__(self, size, count, seed=0):
        super().__init__(fixed(size), I=np.eye(size), ones=np.full((2 * size, 1), (2 * size) ** -0.5))
        self.update({name: np.full((1, 1), number * 1.0) for name, number in scalars(size).items()})
        self.size, self.count, self.rng = size, count, np.random.default_rng(seed)

    def normal(self, rows, cols):
        return self.rng.standard_normal((self.count, rows, cols))

    def circular(self, rows, cols):
        return (self.normal(rows, cols) + 1j * self.normal(rows, cols)) / 2**0.5

    def signs(self, rows, cols):
        return np.sign(self.normal(rows, cols))

    def __missing__(self, name):
        rows, cols = self.size, 2 * self.size
        rules = {
            "root": lambda: scipy.linalg.sqrtm(self["C"]),
            "Z": lambda: self.normal(rows, cols) / cols**0.5,
            "Y": lambda: self.normal(rows, cols) / cols**0.5,
            "G": lambda: self.normal(rows, rows) / rows**0.5,
            "W": lambda: (X := self["root"] @ self.normal(rows, cols)) @ X.mT / cols,
            "entries": lambda: self.rng.uniform(1, 2, (self.count, cols, 1)),
            "D": lambda: self["entries"] * np.eye(cols),
            "fD": lambda: 2 / (1 + self["entries"]) * np.eye(cols),
            "x": lambda: self["b"] + self["root"] @ self.normal(rows, 1),
            "new": lambda: self["b"] + self["root"] @ self.normal(rows, 4 * cols),
            "y": lambda: self.normal(rows, 1),
            "e": lambda: self.normal(cols, 1) / cols**0.5,
            "points": lambda: self["b"] + self["root"] @ self.normal(rows, cols),
            "mean": lambda: self["points"].mean(axis=-1, keepdims=True),
            "cov": lambda: (X := self["points"] - self["mean"]) @ X.mT / (cols - 1),
            "rootc": lambda: scipy.linalg.sqrtm(self["Cc"]),
            "Zc": lambda: self.circular(rows, cols) / cols**0.5,
            "Yc": lambda: self.circular(rows, cols) / cols**0.5,
            "Gc": lambda: self.circular(rows, rows) / rows**0.5,
            "Wc": lambda: (X := self["rootc"] @ self.circular(rows, cols)) @ star(X) / cols,
            "xc": lambda: self["bc"] + self["rootc"] @ self.circular(rows, 1),
            "yc": lambda: self.circular(rows, 1),
            "ec": lambda: self.circular(cols, 1) / cols**0.5,
            "pointsc": lambda: self["bc"] + self["rootc"] @ self.circular(rows, cols),
            "meanc": lambda: self["pointsc"].mean(axis=-1, keepdims=True),
            "covc": lambda: (X := self["pointsc"] - self["meanc"]) @ star(X) / (cols - 1),
            "signs": lambda: self.signs(rows, cols) / cols**0.5,
            "skew": lambda: (self.rng.exponential(size=(self.count, rows, cols)) - 1) / cols**0.5,
            "qpsk": lambda: (self.signs(rows, cols) + 1j * self.signs(rows, cols)) / (2 * cols) ** 0.5,
            "flat": lambda: self.rng.uniform(-1, 1, (self.count, rows, rows)) * (3 / rows) ** 0.5,
            "spins": lambda: self.signs(rows, 1),
            "O": lambda: _orthonormal(self.normal(rows, rows)),
            "Oc": lambda: _orthonormal(self.circular(rows, rows)),
            "V": lambda: _orthonormal(self.normal(cols, rows)).mT,
            "Vc": lambda: star(_orthonormal(self.circular(cols, rows))),
            "unit": lambda: _orthonormal(self.normal(rows, 1)),
        }
        self[name] = rules[name]()
        return self[name]


def _orthonormal(gaussian):
    Q, R = np.linalg.qr(gaussian)
    return Q * np.sign(np.diagonal(R, axis1=-2, axis2=-1))[..., None, :]


def simulate(tree, size, count, seed=0):
    """`count` draws of a scalar."""
    with np.errstate(all="ignore"):
        return np.broadcast_to(numeric(tree, Draws(size, count, seed))[..., 0, 0], count)


def minus(first, second):
    return ("add", first, ("scale", "-1", second))


def over(tree, divisor):
    return ("scale", ("pow", divisor, -1), tree)


def outer(left, right):
    return ("mul", left, ("T", right))


class Grammar:
    """Each method draws a tree. Without `inverses` it is a polynomial in the random leaves."""

    def __init__(self, random, inverses=True):
        self.random, self.inverses = random, inverses

    def pick(self, *options):
        """One of the options, called if it is a function. False ones are left out."""
        option = self.random.choice([option for option in options if option])
        return option() if callable(option) else option

    def number(self):
        return self.pick("0.3", "1", "2.5", "lam")

    def data(self):
        noise = self.pick("Z", "Z", "Y")
        return self.pick(
            noise,
            noise,
            ("mul", "root", noise),
            ("mul", "B", noise),
            ("add", noise, outer("b", "ones")),
            ("add", ("mul", "root", noise), "Y"),
            self.inverses and ("mul", noise, self.pick("D", "fD")),
        )

    def vector(self, depth=0):
        return self.pick(
            "b",
            "v",
            "mean",
            over(self.pick("x", "y"), ("sqrt", "p")),
            lambda: ("add", "v", ("mul", self.data(), self.pick("e", "ones"))),
            depth and (lambda: ("mul", self.square(depth - 1), self.vector())),
            depth and (lambda: minus(("mul", self.square(depth - 1), "b"), self.pick("b", "v"))),
            depth and self.inverses and (lambda: ("mul", ("ridge", self.data(), self.number()), "e")),
        )

    def positive(self, depth=0):
        return self.pick(
            lambda: outer(X := self.data(), X),
            lambda: outer(X := self.data(), X),
            self.pick("W", "cov"),
            lambda: ("add", self.pick("W", "C", outer("Z", "Z")), outer(u := self.pick("U", self.vector), u)),
            depth and (lambda: ("add", self.positive(), self.positive(depth - 1))),
            depth and self.inverses and (lambda: ("inv", self.definite(depth - 1))),
        )

    def definite(self, depth=0):
        shift = self.pick("I", "I", "C")
        return self.pick(
            *[lambda: ("add", self.positive(depth), ("scale", self.number(), shift))] * 4,
            self.pick("W", "cov", outer("Z", "Z")),
            lambda: ("add", self.positive(), ("scale", over(("tr", self.positive()), "p"), shift)),
        )

    def symmetric(self, depth=0):
        wigner = ("scale", "0.5", ("add", "G", ("T", "G")))
        return self.pick(
            ("add", wigner, self.pick("A", outer("v", "v"))),
            lambda: minus(wigner, self.positive()),
            lambda: ("add", self.positive(depth), "A"),
            lambda: self.positive(depth),
        )

    def square(self, depth=0, real=True):
        return self.pick(
            self.pick("A", "B", "C", "G"),
            self.symmetric,
            lambda: outer(self.data(), self.data()),
            lambda: outer(self.vector(), self.vector()),
            *[self.inverses and (lambda: ("inv", self.definite(depth)))] * 3,
            self.inverses and (lambda: ("inv+", self.definite(), self.vector())),
            *[not real and (lambda: ("inv", minus(self.symmetric(), ("scale", "z", "I"))))] * 4,
            *[depth and (lambda: ("mul", self.square(0, real), self.square(depth - 1)))] * 3,
            depth and (lambda: ("pow", self.square(0, real), 2)),
            depth and (lambda: minus(self.square(0, real), ("T", self.square()))),
        )

    def elementary(self, depth=1, real=True):
        """A trace, a form or a log det, of order 1."""
        return self.pick(
            lambda: over(("tr", self.square(depth, real)), "p"),
            lambda: over(("tr", self.square(depth, real)), "p"),
            lambda: ("dot", self.vector(), ("mul", self.square(depth, real), self.vector())),
            lambda: ("dot", u := self.vector(depth), u),
            self.inverses and (lambda: over(("logdet", self.definite(depth)), "p")),
        )

    def noise(self):
        """A form of order 1 that does not concentrate."""
        return ("dot", self.pick("x", "y"), self.vector(self.pick(1, lambda: 0)))

    def cancelled(self):
        """A difference whose terms agree to leading order."""
        M, u, term = self.definite(), self.vector(), self.elementary(0)
        return self.pick(
            minus(("logdet+", M, u), ("logdet", M)),
            minus(("tr", ("inv+", M, u)), ("tr", ("inv", M))),
            ("tr", ("mul", minus(("inv+", M, u), ("inv", M)), self.pick("A", "C", "W"))),
            ("scale", self.pick("p", "1", ("sqrt", "p")), minus(term, _replaced(term, {"Z": "Y", "W": "cov"}))),
            minus(("tr", ("pow", outer("Z", "Z"), 2)), ("scale", self.pick("1.5", ("add", "1", over("p", "n"))), "p")),
        )

    def loss(self):
        """A mean over a new point. In NumPy its draws lie along the last axis."""
        first, second = (("dot", self.vector(depth), "new") for depth in (1, 0))
        function = self.pick("tanh", "erfc", "sign", "abs")
        return ("mean", self.pick(
            (function, first),
            (function, minus(first, second)),
            ("log", ("add", "1", ("exp", first))),
            ("scale", ("sign", first), self.pick(second, (function, second))),
            ("scale", first, ("add", first, second, self.elementary(0))),
        ))  # fmt: skip

    def scalar(self):
        function = self.pick("exp", "tanh", "erfc", "sign", "abs")
        return self.pick(
            *[self.elementary] * 5,
            lambda: self.elementary(real=False),
            lambda: (self.pick("re", "im", "abs"), self.elementary(0, real=False)),
            lambda: ("scale", self.pick("p", ("sqrt", "n")), self.elementary()),
            lambda: ("add", self.elementary(0), ("scale", self.number(), self.elementary(0))),
            lambda: ("scale", self.elementary(0), self.elementary(0)),
            lambda: over(self.elementary(0), ("dot", u := self.vector(), u)),
            lambda: (function, self.elementary(0)),
            lambda: self.pick(self.noise, (function, self.noise()), ("pow", self.noise(), 2)),
            lambda: ("add", self.elementary(0), over(self.noise(), self.pick("1", ("sqrt", "p")))),
            *[self.cancelled] * 2,
        )


def _replaced(tree, names):
    return tuple(_replaced(each, names) for each in tree) if isinstance(tree, tuple) else names.get(tree, tree)


def elsewhere(tree, random):
    """`tree` with its real Gaussian leaves replaced by complex ones, other entries and Haar matrices."""
    c = random.choice(["", "c"])
    names = {"T": "H", "dot": "inner"} if c else {}
    for group in (["A"], ["B"], ["C", "root"], ["U"], ["b"], ["v"], ["x"], ["e"], ["mean", "cov"]):
        if random.random() < 0.7:
            names |= {name: name + c for name in group}
    haar, C, root = "O" + c, names.get("C", "C"), names.get("root", "root")
    entries = "qpsk" if c else "signs"
    choices = {
        "Z": ["Z" + c, entries, ("mul", haar, root, "Z" + c), ("add", "V" + c, ("scale", "0.3", entries))],
        # A complex matrix does not pair with its transpose, so its conjugate acts as an independent copy.
        "Y": ["Y" + c, "skew", "V" + c, ("T", ("H", "Zc")) if c else "Y"],
        "G": ["G" + c, "flat", haar, ("T", haar)],
        "W": ["W" + c, ("mul", haar, C, ("H", haar)), ("mul", root, entries, ("H", entries), root)],
        "y": ["y" + c, "spins", ("scale", ("sqrt", "p"), "unit")],
    }
    return _replaced(tree, names | {name: random.choice(options) for name, options in choices.items()})


def trees_elsewhere(draw_one, inverses=True):
    return st.randoms(use_true_random=True).map(lambda random: elsewhere(draw_one(Grammar(random, inverses)), random))


def trees(draw_one, inverses=True):
    """The strategy of ``draw_one(Grammar)``, such as ``trees(Grammar.scalar)``."""
    return st.randoms(use_true_random=True).map(lambda random: draw_one(Grammar(random, inverses)))
