"""Random expressions with profiles, masks, graphs and diagonal parts. Each is built twice: in rmtsym, and in NumPy."""

from functools import cache

import numpy as np
import sympy as sp
from hypothesis import strategies as st

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
HALF = sp.Rational(1, 2)


@cache
def fixed(size):
    """The fixed values at p = `size` and n = 2 p. Each is a pattern that does not depend on the size."""
    s, t = (np.arange(size) + 0.5) / size, (np.arange(2 * size) + 0.5) / (2 * size)
    halves = np.repeat([0, 1], size // 2)
    return {
        "V": 0.4 + 1.2 * abs(s[:, None] - t) + 0.5 * np.outer(s > 0.5, t > 0.25),
        "R": 0.5 + np.add.outer(s, s) ** 2 / 3,
        "P": np.array([[0.7, 0.2], [0.2, 0.5]])[halves][:, halves],
        "O": 0.3 + 0.5 * np.outer(halves, t > 0.5),
        "C": np.kron(np.eye(size // 2), [[1, 0.6], [0.6, 2]]),
        "D": np.diag(0.5 + s),
        "T": np.diag(0.5 + (t > 0.5)),
        "A": np.kron(np.eye(size // 2), [[1, 0, -0.5, 0.3], [0.4, 0.6, 0, -1]]),
        "v": (s[:, None] + 0.5) / np.linalg.norm(s + 0.5),
        "j": np.resize([1.0, -1.0], (2 * size, 1)),
    }


def values(size):
    return fixed(size) | {"p": size, "n": 2 * size}


class Symbolic:
    p, n, I, sqrt = p, n, sp.Identity(p), staticmethod(rs.sqrt)
    hadamard, diagonal, tr, logdet = map(staticmethod, (rs.hadamard, rs.diagonal_part, rs.tr, rs.logdet))
    V, O, A = (rs.matrix(name, p, n) for name in "VOA")
    R, P, C, D, T = rs.symmetric("R", p), rs.symmetric("P", p), *map(rs.covariance, "CDT", (p, p, n))
    v, j, z = rs.vector("v", p), rs.vector("j", n), sp.I + HALF

    def noise(self, name):
        if name == "U":
            return rs.iid_matrix(name, p, n, entries="uniform")
        return rs.gaussian_matrix(name, p, p if name == "G" else n, field="complex" if name == "Y" else "real")

    def mask(self, name):
        chance = {"B": HALF, "E": sp.Rational(3, 4), "F": self.O, "K": sp.Rational(2, 5), "H": self.P}[name]
        return rs.bernoulli_matrix(name, p, p if name in "KH" else n, chance, symmetric=name in "KH")

    def adjoint(self, x):
        return x.adjoint()

    def inverse(self, x):
        return x.inv()

    def form(self, x):
        return rs.dot(self.v, x * self.v)


class Drawn:
    """One draw."""

    hadamard, tr, inverse, z = np.multiply, staticmethod(np.trace), staticmethod(np.linalg.inv), 0.5 + 1j

    def __init__(self, size, rng):
        vars(self).update(fixed(size), p=size, n=2 * size, I=np.eye(size), rng=rng)
        self.noise, self.mask = cache(self._noise), cache(self._mask)

    def _noise(self, name):
        shape = self.p, self.p if name == "G" else self.n
        if name == "U":
            return self.rng.uniform(-(3**0.5), 3**0.5, shape)
        real = self.rng.standard_normal(shape)
        return (real + 1j * self.rng.standard_normal(shape)) / 2**0.5 if name == "Y" else real

    def _mask(self, name):
        chance = {"B": 0.5, "E": 0.75, "F": self.O, "K": 0.4, "H": self.P}[name]
        mask = 1.0 * (self.rng.random((self.p, self.p if name in "KH" else self.n)) < chance)
        return np.triu(mask) + np.triu(mask, 1).T if name in "KH" else mask

    def sqrt(self, x):
        if not np.ndim(x):
            return x**0.5
        eigenvalues, vectors = np.linalg.eigh(x)
        return vectors * eigenvalues**0.5 @ vectors.conj().T

    def diagonal(self, x):
        return np.diag(np.diag(x))

    def adjoint(self, x):
        return x.conj().T

    def logdet(self, x):
        return np.linalg.slogdet(x)[1]

    def form(self, x):
        return (self.v.T @ x @ self.v).item()


def _correlation(e, x):
    scaled = e.inverse(e.sqrt(e.diagonal(x @ e.adjoint(x)))) @ x
    return scaled @ e.adjoint(scaled)


def _hollow(e, x):
    return x - e.diagonal(x)


RULES = {
    # Data, p x n with entries of order 1.
    "noise": lambda e, name: e.noise(name),
    "profile": lambda e, name: e.hadamard(e.V, e.noise(name)),
    "coloured": lambda e, x: e.sqrt(e.C) @ x,
    "scaled": lambda e, x: e.diagonal(e.D) @ x @ e.sqrt(e.diagonal(e.T)),
    "masked": lambda e, name, x: e.hadamard(e.mask(name), x),
    "shifted": lambda e, x: x + e.sqrt(e.n) * e.A,
    "signal": lambda e, x: x + e.v @ e.j.T,
    "added": lambda e, x, y: x + y,
    # Hermitian matrices with a bulk of order 1.
    "gram": lambda e, x: x @ e.adjoint(x) / e.n,
    "cross": lambda e, x, y: (x @ e.adjoint(y) + y @ e.adjoint(x)) / e.n,
    "hollow": lambda e, x: _hollow(e, x @ e.adjoint(x) / e.n),
    "correlation": _correlation,
    "punctured": lambda e, name, x: e.hadamard(_hollow(e, e.mask(name)) + e.I, x @ e.adjoint(x) / e.n),
    "thinned": lambda e, name, x: e.hadamard(e.mask(name), x @ e.adjoint(x) / e.n),
    "wigner": lambda e: e.hadamard(e.R, e.noise("G") + e.noise("G").T) / e.sqrt(2 * e.p),
    "diluted": lambda e, name: e.hadamard(e.mask(name), e.noise("G") + e.noise("G").T) / e.sqrt(e.p),
    "graph": lambda e, name: e.mask(name) / e.sqrt(e.p),
    "simple graph": lambda e, name: _hollow(e, e.mask(name)) / e.sqrt(e.p),
    "deformed": lambda e, m: m + e.C,
    "conjugated": lambda e, m: e.sqrt(e.C) @ m @ e.sqrt(e.C),
    "difference": lambda e, m, k: m - k,
    "spiked": lambda e, m: m + 9 * e.v @ e.v.T,
    # Scalars of order 1.
    "trace": lambda e, m: e.tr(e.D @ e.inverse(m - e.z * e.I)) / e.p,
    "form": lambda e, m: e.form(e.inverse(m - e.z * e.I)),
    "logdet": lambda e, m: e.logdet(m @ e.adjoint(m) + e.I) / e.p,
    "pair": lambda e, m, k: e.tr(e.inverse(m - e.z * e.I) @ e.C @ e.inverse(k + e.z * e.I)) / e.p,
}


def build(tree, engine):
    rule, *parts = tree
    return RULES[rule](engine, *(part if isinstance(part, str) else build(part, engine) for part in parts))


def simulate(tree, size, count):
    rng = np.random.default_rng(size)
    return np.array([build(tree, Drawn(size, rng)) for _ in range(count)])


def _node(rules, *parts):
    return st.tuples(st.sampled_from(rules), *parts)


def _data(depth):
    leaves = _node(["noise", "profile"], st.sampled_from("ZZYU"))
    if not depth:
        return leaves
    inner = _data(depth - 1)
    masked = _node(["masked"], st.sampled_from("BBEF"), inner)
    return st.one_of(
        leaves, masked, _node(["coloured", "scaled", "shifted", "signal"], inner), _node(["added"], leaves, inner)
    )


def _matrices(depth):
    graphs = st.sampled_from("KH")
    leaves = st.one_of(
        _node(["gram", "hollow", "correlation"], _data(2)),
        _node(["gram"], _node(["masked"], st.sampled_from("BF"), _data(1))),
        _node(["cross"], _data(1), _data(1)),
        _node(["punctured", "thinned"], graphs, _data(1)),
        _node(["diluted", "graph", "simple graph"], graphs) | _node(["wigner"]),
    )
    if not depth:
        return leaves
    inner = _matrices(depth - 1)
    return st.one_of(leaves, _node(["deformed", "conjugated"], inner), _node(["difference"], inner, inner))


matrices = _matrices(1)
spiked = _node(["spiked"], matrices)
scalars = st.one_of(_node(["trace", "form", "logdet"], matrices), _node(["pair"], _matrices(0), _matrices(0)))
