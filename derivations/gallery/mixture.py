"""The spectrum of the sample covariance of a mixture of k classes (section 2.2.3)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-mixture", "The sample covariance of a mixture", source=BOOK, section="2.2.3")

p, n1, n2, n3 = sp.symbols("p n1:4", positive=True, integer=True)
C1, C2, C3 = (rs.covariance(f"C{a}", p) for a in (1, 2, 3))
S = (rs.wishart("W1", n1, C1) + rs.wishart("W2", n2, C2) + rs.wishart("W3", n3, C3)) / (n1 + n2 + n3)

d.check_spectrum(
    S, lambda p: {n1: p, n2: 2 * p, n3: 3 * p, C1: 1, C2: np.repeat([2, 4], p // 2), C3: np.repeat([1, 9], p // 2)}
)
d.proposition(
    rs.Prose(
        r"Let class $a$ have $n_a \asymp p$ points of law $\mathcal{N}(0, C_a)$, with $C_a$ bounded, for $a = 1, 2, "
        r"3$. The Stieltjes transform $m$ of the eigenvalues of the sample covariance of all the points, at a point "
        r"$z$ off the real axis, is given in the limit by"
    ),
    "m",
    "R",
    "delta_1",
    "delta_2",
    "delta_3",
    "N",
)
