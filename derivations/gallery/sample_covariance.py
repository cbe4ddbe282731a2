"""The spectrum of a sample covariance matrix (section 2.2.3)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-sample-covariance", "The spectrum of a sample covariance", source=BOOK, section="2.2.3")

p, n = sp.symbols("p n", positive=True, integer=True)
C = rs.covariance("C", p)

d.check_spectrum(rs.wishart("W", n, C) / n, {n: 10 * p, C: "atoms([1, 3, 7])"})
d.proposition(
    rs.Prose(
        r"Let $n$ points in dimension $p \asymp n$ have the law $\mathcal{N}(0, C)$, with $C$ bounded. At a point $z$ "
        r"off the real axis, the Stieltjes transform of the eigenvalues of their sample covariance is "
        r"$\operatorname{tr} R/p$ in the limit, where"
    ),
    "delta",
    "R",
)
