"""A Wigner matrix under a random mask (section 2.2.3)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-masked-wigner", "A masked Wigner matrix", source=BOOK, section="2.2.3")

p, q = sp.Symbol("p", positive=True, integer=True), sp.Symbol("q", positive=True)
G = rs.gaussian_matrix("G", p, p)
B = rs.bernoulli_matrix("B", p, p, q, symmetric=True)

d.check_spectrum(rs.hadamard(B, G + G.T) / sp.sqrt(2 * p), {q: 0.5})
d.proposition(
    rs.Prose(
        r"Keep each entry of a $p \times p$ Wigner matrix, with its mirror image, with a fixed chance $q$, and set the "
        r"others to 0. If the entries had the variance $1/p$, the law of the eigenvalues tends to a narrower "
        r"semicircle, with the density $\rho$ between $E_-$ and $E_+$:"
    ),
    "rho(x)",
    "E_-",
    "E_+",
)
