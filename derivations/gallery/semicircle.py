"""Wigner's semicircle law (section 2.2.2)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-semicircle", "The semicircle law", source=BOOK, section="2.2.2")

p = sp.Symbol("p", positive=True, integer=True)
G = rs.iid_matrix("G", p, p, entries="uniform")

d.check_spectrum((G + G.T) / sp.sqrt(2 * p), {})
d.proposition(
    rs.Prose(
        r"Let the $p \times p$ matrix $G$ have independent entries of mean 0 and variance 1. As $p$ grows, the law of "
        r"the eigenvalues of $(G + G^\top)/\sqrt{2p}$ tends to the density $\rho$ between $E_-$ and $E_+$:"
    ),
    "rho(x)",
    "E_-",
    "E_+",
)
