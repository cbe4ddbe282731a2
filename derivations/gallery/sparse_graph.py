"""The non-backtracking matrix of a sparse block model (section 7.2)."""

import numpy as np
import sympy as sp
from scipy import sparse

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-sparse-graph", "Sparse graphs", source=BOOK, section="7.2", cost=4)
(a, b), m = sp.symbols("a b", positive=True), sp.Symbol("m", positive=True, integer=True)
A, B = rs.bernoulli_matrix("A", m, m, a / (2 * m), symmetric=True), rs.bernoulli_matrix("B", m, m, b / (2 * m))
ones = rs.ones(m)
within, across = (A - rs.diagonal_part(A)) * ones, B * ones  # the neighbours of one class's vertices
steps = [(rs.dot(ones, s), rs.dot(s, s) - rs.dot(ones, within + across)) for s in (within + across, within - across)]
growth = [sp.limit(rs.expectation(two) / rs.expectation(one), m, sp.oo).factor() for one, two in steps]
d.derive("Exact means of the walks of two steps, over those of one:", *map(rs.equation, sp.symbols("c g"), growth))
d.assume(rs.Prose(r"The graph is locally a tree, so $c$ and $g$ are eigenvalues, beyond a bulk of radius $\sqrt c$."))
setting = rs.Prose(
    r"Two classes of $m \to \infty$ vertices have edges with the chances $a/2m$ within and $b/2m$ across. Walks that "
    r"do not backtrack grow at the rate $c$, or $g$ if signed by the classes of their ends. If $g^2 > c$, these are "
    r"the two largest eigenvalues of the non-backtracking matrix."
)
d.proposition(setting, "c", "g")


def moduli(rng: np.random.Generator, p: int, a: float, b: float) -> np.ndarray:
    chances = np.where(np.equal.outer(np.arange(p) % 2, np.arange(p) % 2), a, b) / p
    graph = (upper := sparse.csr_array(np.triu(rng.random((p, p)) < chances, 1) * 1.0)) + upper.T
    ihara = sparse.block_array([[graph, sparse.diags_array(1 - graph.sum(0))], [sparse.eye_array(p), None]])
    return np.sort(abs(sparse.linalg.eigs(ihara, 2, v0=rng.random(2 * p), tol=1e-4)[0]))[::-1]


text = rs.Prose("The two largest moduli, by the Ihara-Bass matrix of $p = 2m$ vertices.")
limits = sp.Tuple(growth[0], sp.Max(growth[1], sp.sqrt(growth[0])))
top = d.limit("moduli", text, limits, moduli, at={"a": 12, "b": 2}, sizes=(100, 200, 400, 800))
d.curve(top, "a", np.linspace(2, 16, 57), "modulus", legend=["largest", "second"], caption=text, calls=3)
