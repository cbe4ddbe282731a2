"""The support of a sample covariance spectrum, and no eigenvalue outside it (section 2.3)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-support", "The support of the spectrum", source=BOOK, section="2.3", cost=5)

p, n = sp.symbols("p n", positive=True, integer=True)
C = rs.covariance("C", p)
S = rs.wishart("W", n, C) / n
law = rs.spectrum(S)
d.show(law)
d.assume("That the increasing branches give the whole complement of the support is Silverstein and Choi's theorem.")
d.proposition(
    rs.Prose(
        r"Let $n \asymp p$ points have the law $\mathcal{N}(0, C)$, and let $t$ be an eigenvalue of $C$, drawn "
        r"uniformly. A number $z \neq 0$ lies outside the limiting spectrum of their sample covariance just if this "
        r"map takes it at a real $w$, outside the spectrum of $C$, where it increases:"
    ),
    "z",
)


def edges(gap: float) -> np.ndarray:
    return np.ravel(law.at({p: 1, n: 10, C: f"atoms([1, {1 + gap}])"}).support())


def extremes(rng: np.random.Generator, p: int, gap: float) -> np.ndarray:
    found = np.linalg.eigvalsh(rs.draw(S, {n: 10 * p, C: np.repeat([1, 1 + gap], p // 2)}, 16, rng))
    return found[:, [0, p // 2 - 1, p // 2, -1]]


statement = "Each half of the eigenvalues ends at the edges of its own interval, so none stays outside."
ends = d.limit("edges", statement, edges, extremes, at={"gap": 3.0}, sizes=(16, 32, 64, 128))
caption = rs.Prose(r"The four edges at $p/n = 1/10$, when half of the eigenvalues of $C$ are 1 and half are 1 + gap.")
d.curve(ends, "gap", np.linspace(1.5, 5, 15), "eigenvalue", caption=caption, size=200, calls=1, points=8)
