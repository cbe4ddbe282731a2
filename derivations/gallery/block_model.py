"""The stochastic block model: its threshold, and the accuracy of spectral clustering (section 7.1.1)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-block-model", "The stochastic block model", source=BOOK, section="7.1.1")

n = sp.Symbol("n", positive=True, integer=True)
q, theta = sp.symbols("q theta", positive=True)
j, ones = rs.vector("j", n), rs.ones(n)
A = rs.bernoulli_matrix("A", n, n, q * ones * ones.T + theta * j * j.T / sp.sqrt(n), symmetric=True)
centred = rs.spikes((A - q * ones * ones.T) / sp.sqrt(n))
d.show(centred)
spike, zeta = (x.subs({rs.dot(j, j): n}).args[0].expr for x in (centred.location(), centred.overlap(j)))
d.derive("Above the threshold,", *map(rs.equation, sp.symbols("lambda zeta"), (spike, zeta)), name="top")
setting = rs.Prose(
    r"Of $n$ vertices in two equal classes $j_i = \pm 1$, join $i$ and $k$ with the chance $q + \theta j_i j_k/\sqrt "
    r"n$. Once $\theta$ makes $\zeta$ positive, the top eigenvalue of the centred adjacency matrix over $\sqrt n$, "
    r"and the squared cosine $\zeta$ of its eigenvector with $j$ tend to"
)
d.proposition(setting, "top")
accuracy = 1 - sp.erfc(sp.sqrt(sp.Max(0, sp.cancel(zeta / (1 - zeta))) / 2)) / 2
d.assume("The entries of the eigenvector are Gaussian, so their signs are right for the share", accuracy)


def cluster(rng: np.random.Generator, p: int, q: float, theta: float) -> list[float]:
    classes = np.resize([1, -1], p)
    graph = rs.draw(A - rs.diagonal_part(A), {j: classes, "q": q, "theta": theta}, 1, rng)[0]
    top = np.linalg.eigh(graph - np.outer(graph.sum(0), graph.sum(0)) / graph.sum())[1][:, -1]
    return [(top @ classes) ** 2 / p, rs.clustering_accuracy(top > 0, classes)]


text = rs.Prose("The top eigenvector of the modularity matrix, which centres by the degrees, with $n = p$.")
limits, at = sp.Tuple(sp.Max(0, zeta), accuracy), {"p": 300, "q": 0.4, "theta": 1.0}
top = d.exact("top", text, limits, cluster, at=at, approximate=True, cost=8)
d.curve(top, "theta", np.linspace(0.1, 1.5, 57), [r"alignment $\zeta$", "accuracy"], caption=text, calls=3)
