"""The limits of random expressions with functions of the entries, against their twins in NumPy."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from gate import entrywise as grammar
from gate import test_profiles as checks
from gate.outcomes import run_gate
from hypothesis import strategies as st
from scipy.special import erf

import rmtsym as rs

FUNCTIONS = {
    "tanh": np.tanh,
    "relu": lambda t: np.maximum(t, 0),
    "sign": np.sign,
    "abs(t) - 1": lambda t: abs(t) - 1,
    "cos(t + 1)": lambda t: np.cos(t + 1),
    "gelu": lambda t: t * (1 + erf(t / 2**0.5)) / 2,
    "t*step(abs(t) - 1)": lambda t: t * (abs(t) > 1),
}


class Symbolic(grammar.Symbolic):
    entrywise = staticmethod(rs.entrywise)
    squared_distances = staticmethod(rs.squared_distances)
    ones = rs.ones(grammar.n)

    def weights(self, name):
        return rs.gaussian_matrix(name, self.p, self.p) / sp.sqrt(self.p)


class Drawn(grammar.Drawn):
    def __init__(self, size, rng):
        super().__init__(size, rng)
        self.weights, self.ones = cache(lambda _: rng.standard_normal((size, size)) / size**0.5), np.ones((2 * size, 1))

    def entrywise(self, name, x):
        return FUNCTIONS[name](x)

    def squared_distances(self, x):
        squares = (x * x).sum(axis=0)
        return squares[:, None] + squares - 2 * x.T @ x


def _kernel(e, name, x):
    return e.entrywise(name, x @ x.T / e.sqrt(e.n)) / e.sqrt(e.n)


RULES = {
    "features": lambda e, name, weights, x: e.entrywise(name, e.weights(weights) @ x),
    "biased": lambda e, name, x: e.entrywise(name, e.weights("W") @ x + e.sqrt(e.p) * e.v @ e.ones.T),
    "applied": lambda e, name, x: e.entrywise(name, x),
    "halved": lambda e, x: x / 2,
    "kernel": _kernel,
    "hollow kernel": lambda e, name, x: (K := _kernel(e, name, x)) - e.diagonal(K),
    "smooth kernel": lambda e, name, x: e.entrywise(name, x @ x.T / e.n),
    "distance kernel": lambda e, name, x: e.entrywise(name, e.squared_distances(x.T) / e.n),
    "tangent": lambda e, x, y: e.hadamard(x @ x.T / e.n, y @ y.T / e.n),
}


@pytest.fixture(autouse=True)
def with_functions(monkeypatch):
    monkeypatch.setattr(grammar, "RULES", grammar.RULES | RULES)
    monkeypatch.setattr(grammar, "Drawn", Drawn)
    monkeypatch.setattr(checks, "Symbolic", Symbolic)


def node(rules, *parts):
    return st.tuples(st.sampled_from(rules), *parts)


names = st.sampled_from(list(FUNCTIONS))
noise = node(["noise"], st.sampled_from("ZZU"))
points = noise | node(["coloured", "scaled", "signal", "halved"], noise)
gaussian = st.just(("noise", "Z"))
layer = st.one_of(
    node(["features"], names, st.just("W"), points),
    node(["biased"], names, points),
    node(["applied"], names, gaussian | node(["coloured", "signal", "halved"], gaussian)),
)
features = st.one_of(
    layer, node(["added"], layer, layer | points), node(["features"], names, st.sampled_from(["W", "W2"]), layer)
)
kernels = node(
    ["kernel", "hollow kernel", "smooth kernel", "distance kernel"], names, noise | node(["signal", "halved"], noise)
)
leaves = st.one_of(
    node(["gram"], features),
    node(["cross"], layer, layer | points),
    kernels,
    node(["kernel", "smooth kernel"], names, layer),
    node(["tangent"], noise, layer),
)
matrices = leaves | node(["deformed"], leaves) | node(["difference"], leaves, leaves)
scalars = node(["trace", "form"], matrices)


def test_equivalents():
    run_gate(scalars, checks.check_equivalent, count=4, least_right=0.3)


def test_spikes():
    run_gate(node(["spiked"], node(["gram"], layer) | kernels), checks.check_spike, count=2, least_right=0.3)
