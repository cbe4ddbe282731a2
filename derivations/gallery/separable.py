"""The spectrum of a separable, or bi-correlated, sample covariance (section 2.2.3)."""

import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-separable", "A separable covariance", source=BOOK, section="2.2.3")

p, n = sp.symbols("p n", positive=True, integer=True)
C, T = rs.covariance("C", p), rs.covariance("T", n)
X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n) * rs.sqrt(T)

d.check_spectrum(X * X.T / n, {n: 4 * p, C: "atoms([1, 8])", T: "atoms([1, 3])"})
d.proposition(
    rs.Prose(
        r"Let $X = C^{1/2} Z T^{1/2}$, where $Z$ is $p \times n$ and standard normal, $p \asymp n$, and the "
        r"covariances $C$ of the rows and $T$ of the columns are bounded. The Stieltjes transform $m$ of the "
        r"eigenvalues of $XX^\top/n$, at a point $z$ off the real axis, is given in the limit by"
    ),
    "m",
    "delta_1",
    "delta_2",
    "R_1",
    "R_2",
)
