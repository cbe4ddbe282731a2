"""How well a sample eigenspace matches that of the population (section 2.4.2)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-eigenspaces", "Eigenspace projections", source=BOOK, section="2.4.2")

p, n = sp.symbols("p n", positive=True, integer=True)
C, P, s = rs.covariance("C", p), rs.symmetric("P", p), sp.Symbol("s", positive=True)
S = rs.wishart("W", n, C) / n
projector = rs.matrix_function(lambda t: sp.Heaviside(t - s), S)


def values(p: int, gap: float) -> dict[object, object]:
    upper = np.repeat([0, 1], p // 2)
    (_, left), (right, _) = rs.SampleCovariance([1, 1 + gap], "1/10").support()
    return {P: upper, C: 1 + gap * upper, n: 10 * p, s: round((left + right) / 2, 2)}


overlap = rs.tr(P * projector) / rs.tr(P)
found = d.check_equivalent(overlap, values, symbol=sp.Symbol("zeta"), at={"gap": 3.0}, sizes=(16, 32, 64, 128))
d.proposition(
    rs.Prose(
        r"Let $n \asymp p$ points have the law $\mathcal{N}(0, C)$, and let $P$ project on an eigenspace of $C$ whose "
        r"dimension is of order $p$. Let $s$ lie in a gap of the limiting spectrum of their sample covariance. The "
        r"share $\zeta$ of that eigenspace which lies in the span of the sample eigenvectors above $s$ is a contour "
        r"integral round the spectrum, in which $\theta$ is the unit step:"
    ),
    "zeta",
    "R",
    "delta",
)
caption = rs.Prose(r"Half of the eigenvalues of $C$ are 1 and half are 1 + gap, and $p/n = 1/10$.")
d.curve(found, "gap", np.linspace(1.5, 6, 10), r"overlap $\zeta$", caption=caption, calls=2)
