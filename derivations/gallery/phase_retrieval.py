"""The spectral method of phase retrieval (section 6.4)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-phase-retrieval", "Phase retrieval", source=BOOK, section="6.4", cost=2)

p, n = sp.symbols("p n", positive=True, integer=True)
a, b, Z = rs.vector("a", p), sp.Symbol("b", positive=True), rs.gaussian_matrix("Z", p, n)
weights = rs.entrywise(lambda t: (t**2 - 1) / (t**2 + b), Z.T * a)
method = rs.spikes(Z * rs.diagonal_part(weights * rs.ones(n).T) * Z.T / n)

setting = rs.Prose(
    r"A vector $a$ is measured by $y_i = (z_i^\top a)^2$, for $n \asymp p$ standard normal $z_i$. It is estimated "
    r"by the top eigenvector of the mean of $f(y_i) z_i z_i^\top$, where $f(y) = (y - 1)/(y + b)$. With means over "
    r"a standard normal $g_i$, an eigenvalue that leaves the bulk is a root $z$ of"
)
d.show(method)
d.proposition(setting, "0", "delta", "h")


def values(c: float) -> dict[sp.Expr, object]:
    return {a: np.full(200, 200**-0.5), n: round(200 / c), b: (2 / c) ** 0.5 - 1}


top = d.check_spikes(method, values, vector=a, at={"c": 0.25}, tolerance=0.05, show=False)
caption = rs.Prose(r"$\|a\| = 1$, $p = 200$, $c = p/n$, and $b = \sqrt{2/c} - 1$, which finds $a$ for each $c < 2$.")
d.curve(top.claims[1], "c", np.linspace(0.1, 1.5, 8), "squared cosine with $a$", caption=caption, points=8, calls=2)
