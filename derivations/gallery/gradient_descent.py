"""The test error of a linear classifier along gradient descent (section 5.2)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-gradient-descent", "The dynamics of gradient descent", source=BOOK, section="5.2", cost=4)

p, n = sp.symbols("p n", positive=True, integer=True)
t, sigma = sp.symbols("t sigma", positive=True)
mu, y = rs.vector("mu", p), rs.ones(n)  # each point is multiplied by its label
X = mu * y.T + rs.gaussian_matrix("Z", p, n)
S, start = X * X.T / n, sigma * rs.gaussian("u", 0, sp.Identity(p)) / sp.sqrt(p)
w = sp.exp(-t * S) * start + rs.matrix_function(lambda s: (1 - sp.exp(-t * s)) / s, S) * X * y / n

d.text(
    rs.Prose(
        r"Let $n \asymp p$ points, each times its label $\pm 1$, be the columns of $X = \mu \mathbf{1}^\top + Z$, "
        r"with $\|\mu\|$ bounded. Gradient flow on $\|\mathbf{1} - X^\top w\|^2/2n$ starts from $\sigma u/\sqrt p$. "
        r"At the time $t$, a new point's margin has the mean $E = \mu^\top w$ and the variance $V = \|w\|^2$."
    )
)


def values(p: int, t: float) -> dict[object, object]:
    return {mu: np.full(p, (2 / p) ** 0.5), n: 3 * p // 2, sigma: 0.3, "t": t}


mean, variance = rs.define("E", rs.dot(mu, w)), rs.define("V", rs.dot(w, w))
d.show(rs.equivalent([mean, variance]))
wrong = rs.define("error", sp.erfc(mean / sp.sqrt(2 * variance)) / 2)
error = d.check_equivalent(wrong, values, at={"t": 2.0}, sizes=(16, 32, 64, 128), tolerance=0.05, show=False)
d.curve(error, "t", np.geomspace(0.02, 200, 25), "test error", caption=rs.Prose(r"$\|\mu\|^2 = 2$, $n = 3p/2$."))
