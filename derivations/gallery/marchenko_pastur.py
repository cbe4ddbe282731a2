"""The Marchenko-Pastur law (section 2.2.2)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-marchenko-pastur", "The Marchenko-Pastur law", source=BOOK, section="2.2.2")

p, n = sp.symbols("p n", positive=True, integer=True)
Z = rs.iid_matrix("Z", p, n, entries="uniform")

d.check_spectrum(Z * Z.T / n, {n: 4 * p})
d.proposition(
    rs.Prose(
        r"Let the $p \times n$ matrix $Z$ have independent entries of mean 0 and variance 1, and let $p/n$ tend to a "
        r"positive number. The law of the eigenvalues of $ZZ^\top/n$ tends to one with the density $\rho$ between "
        r"$E_-$ and $E_+$, and the mass $\pi_0$ at 0:"
    ),
    "rho(x)",
    "E_-",
    "E_+",
    "pi_0",
)
