"""The degree-corrected block model, with the modularity matrix normalised by the degrees (section 7.1.2)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-corrected-block-model", "The degree-corrected block model", source=BOOK, section="7.1.2")

n = sp.Symbol("n", positive=True, integer=True)
P, j, ones = rs.symmetric("P", n), rs.vector("j", n), rs.ones(n)
edges = rs.bernoulli_matrix("A", n, n, P, symmetric=True)
graph = edges - rs.diagonal_part(edges)
degrees = rs.define("k", graph * ones)
modularity = rs.define("B", graph - degrees * degrees.T / rs.dot(degrees, ones))
scale = rs.diagonal_part(degrees * ones.T) ** -sp.S.Half
L = sp.sqrt(n) * scale * modularity * scale

setting = rs.Prose(
    r"Of $n$ vertices with classes $j_i = \pm 1$ and weights $q_i$ of order 1, join $i$ and $k$ with the chance "
    r"$P_{ik} = q_i q_k (1 + \theta j_i j_k/\sqrt n)$. Scale the modularity matrix by $\sqrt n$, and by the power "
    r"$-1/2$ of the degrees on each side. Its Stieltjes transform at $z$ is"
)
d.text(rs.Prose(r"The checks have $\theta = 4$, and weights of 0.4 and 0.8 in turn."))
q, classes = np.resize([0.4, 0.8], 400), np.repeat([1, -1], 200)
values = {P: np.outer(q, q) * (1 + 4 * np.outer(classes, classes) / 400**0.5), j: classes}
d.check_spectrum(L, values)
d.check_spikes(L, values, vector=j, show=False)
d.proposition(setting, "m", "d", "R")
