"""The alpha-beta kernel, between the Marchenko-Pastur law and the semicircle (section 4.2.4)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-alpha-beta-kernel", "The α-β kernel", source=BOOK, section="4.2.4")

p, n = sp.symbols("p n", positive=True, integer=True)
alpha, beta = sp.symbols("alpha beta", positive=True)
C = rs.covariance("C", p)
X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
K = rs.entrywise(lambda t: alpha * t + beta * t**2, X.T * X / sp.sqrt(p)) / sp.sqrt(p)
centring = sp.Identity(n) - rs.ones(n) * rs.ones(n).T / n

setting = rs.Prose(
    r"Let $n \asymp p$ points have the law $\mathcal{N}(0, C)$, with $\|C\|$ bounded. The kernel "
    r"$f(x_i^\top x_j/p)$ has the small slope $f'(0) = \alpha/\sqrt p$ and the curvature $f''(0) = 2\beta$. Its "
    r"matrix is centred, has no diagonal, and is scaled by $\sqrt p$. The spectrum is the free sum of a "
    r"Marchenko-Pastur law, from $\alpha$, and a semicircle, from $\beta$. Its Stieltjes transform at $z$ is"
)
values = {C: "atoms([1/2, 3/2])", p: 400, n: 400, alpha: 3, beta: 0.5}
d.check_spectrum(centring * (K - rs.diagonal_part(K)) * centring, values)
d.proposition(setting, "m", "h", "delta_1", "delta_2", "R", "gamma_1", "gamma_r")
