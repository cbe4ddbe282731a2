"""The spike of a sample covariance, and the alignment of its eigenvector (section 2.5)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-spikes", "Spikes and alignments", source=BOOK, section="2.5", cost=5)

p, n = sp.symbols("p n", positive=True, integer=True)
c, ell = sp.symbols("c ell", positive=True)
v = rs.vector("v", p)
S = rs.wishart("W", n, sp.Identity(p) + ell * v * v.T) / n
pca = rs.spikes(S)
d.show(pca)
limits = {x.name: x.subs({rs.dot(v, v): 1, p: c * n}) for x in (pca.location(), pca.overlap(v))}
d.derive("Its root, and the residue there:", *map(rs.equation, limits, limits.values()), name="limits")
d.proposition(
    rs.Prose(
        r"Let $n$ points have the law $\mathcal{N}(0, I_p + \ell v v^\top)$, with $\|v\| = 1$ and $p/n \to c$. The "
        r"largest eigenvalue of their sample covariance, and the squared cosine $\zeta$ between its eigenvector and "
        r"$v$, tend to"
    ),
    "limits",
)


def top(rng: np.random.Generator, p: int, c: float, ell: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(rs.draw(S, {v: np.eye(p, 1), n: round(p / c), "ell": ell}, 16, rng))
    return np.column_stack([values[:, -1], vectors[:, 0, -1] ** 2])


at, both = {"c": 0.25, "ell": 2.0}, sp.Tuple(*limits.values())
claim = d.limit("top", "The largest eigenvalue and its alignment.", both, top, at=at, sizes=(16, 32, 64, 128))
d.curve(claim, "ell", np.linspace(0.1, 3, 59), ["largest eigenvalue", r"alignment $\zeta$"], size=128, calls=1)
