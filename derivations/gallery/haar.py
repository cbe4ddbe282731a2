"""The sample covariance of orthogonal points, from a Haar matrix (section 2.6)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-haar", "A Haar sample covariance", source=BOOK, section="2.6")

p, n = sp.symbols("p n", positive=True, integer=True)
C = rs.covariance("C", p)
X = rs.sqrt(C) * rs.haar("U", p, columns=n)

d.check_spectrum(p * X * X.T / n, {n: p / 2, C: "atoms([1, 3, 7])"})
d.proposition(
    rs.Prose(
        r"Let $U$ hold $n$ columns of a uniformly drawn $p \times p$ orthogonal matrix, with $n \asymp p$, and let $C$ "
        r"be a bounded covariance. The Stieltjes transform $m$ of the eigenvalues of $(p/n)\, C^{1/2} U U^\top "
        r"C^{1/2}$, at a point $z$ off the real axis, is given in the limit by"
    ),
    "m",
    "R",
    "g",
    "delta",
)
