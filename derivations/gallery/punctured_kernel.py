"""Spectral clustering with a punctured kernel matrix (section 4.6)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-punctured-kernel", "Punctured kernels", source=BOOK, section="4.6")

p, n = sp.symbols("p n", positive=True, integer=True)
c, rho, epsilon = sp.symbols("c rho epsilon", positive=True)
mu, j, B = rs.vector("mu", p), rs.vector("j", n), rs.bernoulli_matrix("B", n, n, epsilon, symmetric=True)
X = mu * j.T + rs.gaussian_matrix("Z", p, n)
kernel = rs.spikes(rs.hadamard(B - rs.diagonal_part(B), X.T * X / p))
d.show(kernel)
limits, norms = (kernel.location(), kernel.overlap(j)), {rs.dot(mu, mu): rho, rs.dot(j, j): n, p: c * n}
above = [rs.equation(x.name, x.subs(norms).args[0].expr) for x in limits]
d.derive("Above the threshold, the root and its residue are", *above, name="top")
setting = rs.Prose(
    r"Let $n$ points have the laws $\mathcal{N}(j_i \mu, I_p)$, with $j_i = \pm 1$, $\|\mu\|^2 = \rho$ and $p/n \to "
    r"c$. Compute each $x_i^\top x_k/p$ off the diagonal with the chance $\epsilon$, and put 0 elsewhere. Once $\rho$ "
    r"makes $\zeta$ positive, the top eigenvalue and the squared cosine $\zeta$ of its eigenvector with $j$ tend to"
)
d.proposition(setting, "top")


def values(rho: float) -> dict[sp.Expr, object]:
    return {mu: np.full(400, (rho / 400) ** 0.5), j: np.resize([1, -1], 400), epsilon: 0.3}


top = d.check_spikes(kernel, values, vector=j, at={"rho": 3.0}, tolerance=0.05, show=False)
caption = rs.Prose(r"$n = p = 400$ and $\epsilon = 0.3$.")
d.curve(top.claims[1], "rho", np.linspace(0.6, 4, 18), r"alignment $\zeta$", caption=caption, calls=1)
