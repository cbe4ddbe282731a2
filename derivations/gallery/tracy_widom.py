"""The Tracy-Widom law of the largest eigenvalue (section 2.5)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-tracy-widom", "The Tracy-Widom law", source=BOOK, section="2.5")

p, n = sp.symbols("p n", positive=True, integer=True)
c, m = sp.Symbol("c", positive=True), sp.Symbol("m")
S = rs.wishart("W", n, sp.Identity(p)) / n
sizes = {p: 20, n: 40}
law, _ = d.check_largest_eigenvalue(S, sizes, tolerance=0.03)

z = rs.spectrum(S).inverse_map.subs({"w": -1 / m, p: c * n})
fold = max(sp.solve(z.diff(m), m), key=lambda root: z.subs(m, root).subs(c, 0.5))
r = sp.Dummy(positive=True)  # the formulas factor in the root of c
E, k = (sp.factor(x.subs(m, fold).subs(c, r**2)).subs(r, sp.sqrt(c)) for x in (z, z.diff(m, 2) / 2))
d.derive("In general, at the fold,", rs.equation(sp.Symbol("E"), E), rs.equation(sp.Symbol("k"), k), name="fold")
d.proposition(
    rs.Prose(
        r"Let $n$ points have the law $\mathcal{N}(0, I_p)$, with $p/n \to c$, and let $\lambda$ be the largest "
        r"eigenvalue of their sample covariance. Then $p^{2/3} k^{-1/3} (\lambda - E)$ tends to the real Tracy-Widom "
        r"law, whose universality is assumed. With $c = p/n$,"
    ),
    "fold",
)


def largest(rng: np.random.Generator) -> np.ndarray:
    return np.linalg.eigvalsh(rs.draw(S, sizes, 4000, rng))[:, -1]


d.histogram(largest, law, "largest eigenvalue", caption=rs.Prose("Here $p = 20$ and $n = 40$."))
