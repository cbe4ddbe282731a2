"""Random scores over the parts of rs.GaussianMixture, as trees with two readings: rmtsym's nodes, and plain NumPy.

A tree is a leaf's name or (operation, *arguments). In NumPy the first axis runs over training sets, the second over
new points, and the rest over coordinates.
"""

from functools import cached_property

import numpy as np
import scipy.special
import sympy as sp
from hypothesis import strategies as st

import rmtsym as rs

FUNCTIONS = {
    "identity": (lambda t: t,) * 2,
    "parabola": (lambda t: (t - 1) ** 2,) * 2,
    "decay": (lambda t: sp.exp(-t / 2), lambda t: np.exp(-t / 2)),
    "tanh": (sp.tanh, np.tanh),
    "erf": (sp.erf, scipy.special.erf),
    "cos": (sp.cos, np.cos),
    # A symbolic kernel, for which the decay is substituted in the result.
    "kernel": (None, lambda t: np.exp(-t / 2)),
    "log": (sp.log, np.log),
    "sqrt": (sp.sqrt, np.sqrt),
    "reciprocal": (lambda t: 1 / t,) * 2,
}
# These take a linear form of order 1, which does not concentrate.
ROUGH = {
    "sign": (sp.sign, np.sign),
    "abs": (sp.Abs, np.abs),
    "relu": (lambda t: sp.Max(0, t), lambda t: np.maximum(0, t)),
    "steps": (lambda t: sp.sign(t) + sp.sign(t - 1), lambda t: np.sign(t) + np.sign(t - 1)),
}
EVERY = FUNCTIONS | ROUGH
MIXTURES = ["", "", "", "equal_covariances", "identity", "isotropic", "equal_sizes", "equal_norms"]
SETTINGS = ["close", "traces", "shapes", "far", "shifted", "spiked", "small", "large", "few"]
RIDGE = 0.7


def one(names):
    return st.sampled_from(names.split())


def node(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts))


labels, anywhere = st.sampled_from([1, 2]), st.sampled_from(list(FUNCTIONS)[:7])
invertible = one("C1 C2 C A S1 S2 pooled S1 ridged")
matrices = one("C1 C2 dC A S1 S2 pooled") | node("inverse", invertible) | node("minus", one("S1 C1"), one("S2 C2"))
trained = one("m1 m2 mu1 mu ones u1") | node("minus", one("m1 u1"), one("m2 mu2")) | node("midway", "m1", "m2")
new = st.just("x") | node("minus", "x", trained)


def statistics(vectors):
    """Scalars that hold one of the `vectors`, and those of them that are positive and concentrate."""
    others = trained | vectors
    positive = node("length", vectors)
    forms = node("dot", vectors, others | node("apply", matrices, others))
    return forms | node("of", st.sampled_from(list(FUNCTIONS)), positive), positive


def kernels(*head):
    return node(*head, anywhere, one("distance inner")) | node(*head, one("sqrt log"), "distance")


of_point, length = statistics(new)
of_point |= kernels("average", st.sampled_from([1, 2, None])) | kernels("contrast")
of_samples = (
    node("dot", one("m1 m2") | node("minus", "m1", "m2"), trained | node("apply", matrices, trained))
    | node("trace", one("S1 S2 pooled") | node("minus", "S1", "S2") | node("times", one("S1 S2"), matrices))
    | node("of", st.sampled_from(list(FUNCTIONS)), node("level", one("S1 S2")))
    | kernels("pairs", labels, labels)
    | node("logdet", one("S1 S2"))
)
weights = one("1 -1 0.3 -2.5 lambda")


def combined(first, others, divisors):
    return (
        first
        | node("sum", first, weights, others)
        | node("sum", first, "-1", first)
        | node("times", first, others)
        | node("over", first, divisors)
    )


scores = combined(of_point, of_point | of_samples, length | node("of", "sqrt", length))
tests = combined(of_samples, of_samples, node("level", one("S1 S2")))
added = node("length", new)
entries = kernels("entry")

rough = st.sampled_from([*ROUGH, "erf", "cos"])
of_form = node("of", rough, node("dot", new, one("m1 mu ones") | node("minus", "m1", "m2")))
of_forms = node("contrast", rough, "wide") | node("average", st.sampled_from([1, 2, None]), rough, "wide") | of_form
rough_scores = of_forms | node("sum", of_forms, weights, of_forms | node("dot", "x", "mu"))
rough_entries = node("entry", rough, "wide")
diagonals = node("diagonal", one("S1 S2 pooled ridged C1"))
scaled = node("apply", diagonals | node("reciprocals", diagonals), node("minus", "m1", "m2") | new)
bayes = node("sum", node("dot", new, scaled), weights, node("logarithms", diagonals))
diagonal_scores = node("dot", new, scaled) | bayes | node("sum", bayes, "-1", bayes)


class Symbolic:
    """Reads a tree with rmtsym's nodes, in one of the ways to write it."""

    def __init__(self, g, style):
        self.g, self.style, self.kernel = g, style, rs.kernel(style.name("f"))
        (m1, m2), (S1, S2), ridge = g.sample_means, g.sample_covariances, sp.Symbol(style.name("lambda"), positive=True)
        self.leaves = {name: getattr(g, name) for name in ("x", "mu", "mu1", "mu2", "C", "C1", "C2", "dC")}
        self.leaves |= {"m1": m1, "m2": m2, "S1": S1, "S2": S2, "pooled": g.pooled_covariance, "lambda": ridge}
        self.leaves |= {"A": rs.covariance(style.name("A"), g.p), "ones": rs.ones(g.p) / sp.sqrt(g.p)}
        self.leaves |= {"ridged": S1 + ridge * sp.Identity(g.p), "u1": g.unlabelled.sample_means[0]}

    def __call__(self, tree):
        if isinstance(tree, tuple):
            return getattr(self, tree[0])(*tree[1:])
        return self.leaves[tree] if tree in self.leaves else float(tree) if self.style.floats else sp.Rational(tree)

    def inner(self, u, v):
        u, v = (v, u) if self.style.reordered else (u, v)
        return rs.tr(v * u.T) if self.style.traces else rs.dot(u, v)

    def entry(self, name, kind):
        f, scale = EVERY[name][0] or self.kernel, sp.sqrt(self.g.p) if kind == "wide" else self.g.p
        return lambda u, v: f((self.inner(u - v, u - v) if kind == "distance" else self.inner(u, v)) / scale)

    def minus(self, a, b):
        return -self(b) + self(a) if self.style.reordered else self(a) - self(b)

    def midway(self, a, b):
        return (self(a) + self(b)) / (2.0 if self.style.floats else 2)

    def sum(self, a, weight, b):
        return self(a) + self(weight) * self(b)

    def times(self, a, b):
        return self(a) * self(b)

    apply = times

    def over(self, a, b):
        return self(a) / self(b)

    def inverse(self, M):
        return self(M).inv()

    def dot(self, u, v):
        return self.inner(self(u), self(v))

    def length(self, u):
        return self.dot(u, u) / self.g.p

    def trace(self, M):
        return rs.tr(self(M))

    def level(self, M):
        return self.trace(M) / self.g.p

    def logdet(self, M):
        return rs.logdet(self(M))

    def of(self, name, a):
        return (EVERY[name][0] or self.kernel)(self(a))

    def diagonal(self, M):
        return rs.diagonal_part(self(M))

    reciprocals, logarithms = inverse, logdet

    def average(self, label, *entry):
        return self.g.average(label, lambda z: self.entry(*entry)(z, self.g.x))

    def contrast(self, *entry):
        return self.average(1, *entry) - self.average(2, *entry)

    def pairs(self, a, b, *entry):
        return self.g.pair_average(a, b, self.entry(*entry))


def values(setting, mixture, inverts, rng):
    """Classes near the minimal rates, or far from them in one way."""
    p = 6 if setting == "small" else 32
    n1, n2 = (2 * p + 16, 3 * p + 12) if inverts else (3, 5) if setting == "few" else (30, 45)
    basis, other = np.linalg.qr(rng.standard_normal((2, p, p)))[0]
    C = np.eye(p) if mixture in ("identity", "isotropic") else basis * rng.uniform(0.6, 1.4, p) @ basis.T
    gap = other * rng.uniform(-1, 1, p) @ other.T * (0.9 if setting == "shapes" else 0.2)
    gap = (gap + 0.35 * (setting == "traces") * np.eye(p)) * (mixture not in ("identity", "equal_covariances"))
    if mixture not in ("identity", "isotropic"):
        C = C + 15 * (setting == "spiked") * np.outer(basis[0], basis[0])
        C, gap = (9 * C, 9 * gap) if setting == "large" else (C, gap)
    half, middle = rng.standard_normal((2, p)) / p**0.5 * [[4 if setting == "far" else 1], [3 * (setting == "shifted")]]
    found = {"p": p, "n1": n1, "n2": n1 if mixture == "equal_sizes" else n2, "m1": n1 + 4, "lambda": RIDGE}
    found |= {"mu1": middle + half, "mu2": middle - half, "C": C, "C1": C + gap / 2, "C2": C - gap / 2}
    return found | {"A": other * rng.uniform(0.5, 2, p) @ other.T}


class Numeric:
    """Reads a tree in NumPy, on `sets` training sets with `points` new points each."""

    def __init__(self, values, equal_norms, rng, sets, points):
        self.values, self.equal_norms, self.rng, self.sets, self.points = values, equal_norms, rng, sets, points
        self.p, self.mu, self.dC = values["p"], values["mu1"] - values["mu2"], values["C1"] - values["C2"]
        self.ones = np.full(self.p, self.p**-0.5)

    def draw(self, label, count):
        root = np.linalg.cholesky(self.values[f"C{label}"])
        x = self.rng.standard_normal((self.sets * count, self.p)) @ root.T + self.values[f"mu{label}"]
        if self.equal_norms:
            x *= np.sqrt(np.trace(self.values["C"]) / np.sum(x**2, axis=1, keepdims=True))
        return x.reshape(self.sets, count, self.p)

    def given(self, label, tree):
        self.x = self.draw(label, self.points)
        return np.broadcast_to(self(tree), (self.sets, self.points))

    def __call__(self, tree):
        if isinstance(tree, tuple):
            return getattr(self, tree[0])(*tree[1:])
        return getattr(self, tree) if hasattr(type(self), tree) or tree in vars(self) else self.values.get(tree, tree)

    X1 = cached_property(lambda self: self.draw(1, self.values["n1"]))
    X2 = cached_property(lambda self: self.draw(2, self.values["n2"]))
    m1 = cached_property(lambda self: self.X1.mean(axis=1, keepdims=True))
    m2 = cached_property(lambda self: self.X2.mean(axis=1, keepdims=True))
    u1 = cached_property(lambda self: self.draw(1, self.values["m1"]).mean(axis=1, keepdims=True))
    S1 = cached_property(lambda self: (self.X1 - self.m1).mT @ (self.X1 - self.m1) / (self.values["n1"] - 1))
    S2 = cached_property(lambda self: (self.X2 - self.m2).mT @ (self.X2 - self.m2) / (self.values["n2"] - 1))
    ridged = cached_property(lambda self: self.S1 + RIDGE * np.eye(self.p))

    @cached_property
    def pooled(self):
        first, second = self.values["n1"] - 1, self.values["n2"] - 1
        return (first * self.S1 + second * self.S2) / (first + second)

    def entry(self, name, kind):
        def between(U, V):
            inner = U @ V.mT
            distance = np.sum(U**2, axis=-1)[..., :, None] + np.sum(V**2, axis=-1)[..., None, :] - 2 * inner
            return EVERY[name][1](
                (distance.clip(1e-300) if kind == "distance" else inner) / self.p ** (1 - (kind == "wide") / 2)
            )

        return between

    def minus(self, a, b):
        return self(a) - self(b)

    def midway(self, a, b):
        return (self(a) + self(b)) / 2

    def sum(self, a, weight, b):
        return self(a) + float(self(weight)) * self(b)

    def times(self, a, b):
        return self(a) @ self(b) if a in ("S1", "S2") else self(a) * self(b)

    def apply(self, M, v):
        return np.atleast_2d(self(v)) @ self(M).mT

    def over(self, a, b):
        return self(a) / self(b)

    def inverse(self, M):
        return np.linalg.inv(self(M))

    def dot(self, u, v):
        return np.sum(self(u) * self(v), axis=-1)

    def length(self, u):
        return self.dot(u, u) / self.p

    def trace(self, M):
        return np.trace(self(M), axis1=1, axis2=2)[:, None]

    def level(self, M):
        return self.trace(M) / self.p

    def logdet(self, M):
        return np.linalg.slogdet(self(M))[1][:, None]

    def of(self, name, a):
        return EVERY[name][1](self(a))

    def diagonal(self, M):
        return self(M) * np.eye(self.p)

    reciprocals = inverse

    def logarithms(self, M):
        return np.linalg.slogdet(self(M))[1][..., None]

    def average(self, label, *entry):
        points = self(f"X{label}") if label else np.concatenate([self.X1, self.X2], axis=1)
        return self.entry(*entry)(self.x, points).mean(axis=2)

    def contrast(self, *entry):
        return self.average(1, *entry) - self.average(2, *entry)

    def pairs(self, a, b, *entry):
        matrix = self.entry(*entry)(self(f"X{a}"), self(f"X{b}"))
        return matrix[:, (a != b) | ~np.eye(*matrix.shape[1:], dtype=bool)].mean(axis=1, keepdims=True)
