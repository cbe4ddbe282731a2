"""Properly scaling kernels (section 4.3)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-scaling-kernel", "Properly scaling kernels", source=BOOK, section="4.3")

p, n = sp.symbols("p n", positive=True, integer=True)
mu, j = rs.vector("mu", p), rs.vector("j", n)
X = mu * j.T + rs.gaussian_matrix("Z", p, n)
K = rs.entrywise("sign", X.T * X / sp.sqrt(p)) / sp.sqrt(p)
K -= rs.diagonal_part(K)

setting = rs.Prose(
    r"Let $n \asymp p$ points have the laws $\mathcal{N}(j_i \mu, I)$, with $j_i = \pm 1$ and $\|\mu\|$ bounded. "
    r"The matrix of $f(x_i^\top x_j/\sqrt p)/\sqrt p$, without its diagonal, sees an odd $f$ only through its best "
    r"line and the variance of the rest. Here $f$ is the sign, so an entry takes one bit. The Stieltjes "
    r"transform at $z$ is"
)
values = {mu: np.full(300, 0.1), j: np.resize([1, -1], 300)}
d.check_spectrum(K, values)
d.check_spikes(K, values, vector=j, tolerance=0.05, show=False)
d.proposition(setting, "m", "delta", "alpha_1", "alpha_r")
