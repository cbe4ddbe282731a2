"""Consistent estimates of the eigenvalues of a covariance (section 2.4.1)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation(
    "gallery-eigenvalue-estimates", "Estimating the population eigenvalues", source=BOOK, section="2.4.1", cost=5
)

p, n = sp.symbols("p n", positive=True, integer=True)
C, w, (low, high) = rs.covariance("C", p), sp.Symbol("w"), sp.symbols("ell_1 ell_2", positive=True)
law = rs.spectrum(S := rs.wishart("W", n, C) / n)
d.show(law)
d.assume(rs.Prose(r"On data $w$ has zeros $\lambda_i$ and poles $\eta_i$: their gaps sum to $\oint z\,dw/(2\pi i w)$."))
z = law.inverse_map.replace(rs.Mean, lambda f, t, _: (f.subs(t, low) + f.subs(t, high)) / 2)
limits = sp.Tuple(*(2 * n / p * sp.cancel(z / w * (w - pole)).subs(w, pole).factor() for pole in (low, high)))
d.derive("The residues give the limits", *map(rs.equation, sp.symbols("L_1 L_2"), limits), name="limits")
text = rs.Prose(
    r"Let half of the eigenvalues of $C$ be $\ell_1$ and half $\ell_2$, and let the spectrum of the sample covariance "
    r"of $n \asymp p$ Gaussian points split in two. Let $\lambda$ hold its eigenvalues, and $\eta$ those of "
    r"$\operatorname{diag}\lambda - \sqrt\lambda\sqrt\lambda^\top/n$, in order. The mean of $n(\lambda_i - \eta_i)$ "
    r"over half $a$ tends to"
)
d.proposition(text, "limits")


def estimates(rng: np.random.Generator, p: int, ell_1: float, ell_2: float) -> np.ndarray:
    poles = np.linalg.eigvalsh(rs.draw(S, {n: 5 * p, C: np.repeat([ell_1, ell_2], p // 2)}, 16, rng))
    zeros = np.linalg.eigvalsh(poles[:, None] * np.eye(p) - np.sqrt(poles[:, None] * poles[:, :, None]) / (5 * p))
    return 5 * p * (poles - zeros).reshape(16, 2, -1).mean(axis=2)


at = {"ell_1": 1, "ell_2": 4}
claim = d.limit("consistent", "Both estimates, at n = 5p.", limits, estimates, at=at, sizes=(16, 32, 64, 128))
caption = rs.Prose(r"Here $n = 5p$. The estimates fail on the left, where the spectrum does not split.")
d.curve(claim, "ell_2", np.linspace(1, 4, 13), "estimate", legend=[r"$\ell_1$", r"$\ell_2$"], caption=caption, calls=1)
