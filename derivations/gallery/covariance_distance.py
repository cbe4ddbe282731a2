"""A consistent estimate of the Fisher distance between two covariances (section 3.2)."""

import numpy as np
import sympy as sp
from scipy.fftpack import diff

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-covariance-distance", "The Fisher distance", source=BOOK, section="3.2", cost=30)

(p, n), t = sp.symbols("p n", positive=True, integer=True), sp.Symbol("t")
C = rs.covariance("C", p)  # C1^(-1/2) C2 C1^(-1/2): nothing else counts
d.show(law := rs.spectrum(F := rs.wishart("W1", n, sp.Identity(p)).inv() * rs.wishart("W2", n, C)))
d.assume("The estimator of the proposition is typed in. It is evaluated at this m, and at that of data.")
text = rs.Prose(
    r"Let $m(z)$ be the Stieltjes transform of the spectrum of $S_1^{-1} S_2$, for the sample covariances of two "
    r"Gaussian sets of $n$ points, with $c = p/n < 1$. Put $\psi = 1 - c - c z m$ and $g = z (1 + c z m)/\psi$. The "
    r"estimator $\oint \psi \log^2 g \, dg/(2 \pi i c g)$, round the spectrum, is typed in. It tends to the mean of "
    r"$\log^2 t$ over the eigenvalues $t$ of $C = C_1^{-1} C_2$:"
)
angles = np.linspace(0, 2 * np.pi, 128, endpoint=False) + 0.01
loop = np.exp(0.7 + 4.5 * np.cos(angles) + 1.5j * np.sin(angles))


def estimate(m: np.ndarray, c: float = 0.25) -> np.ndarray:
    g = loop * (1 + c * loop * m) / (psi := 1 - c - c * loop * m)
    return np.mean(psi * np.log(g) ** 2 * diff(g) / g).imag / c


def on_data(rng: np.random.Generator, p: int, t: float) -> list[np.ndarray]:
    spectra = np.linalg.eigvals(rs.draw(F, {n: 4 * p, C: np.resize([1, t], p)}, 8, rng)).real
    return [estimate(np.mean(1 / (each[:, None] - loop), axis=0)) for each in spectra]


limit = estimate(np.asarray(law.at({p: 2, n: 8, C: [1, 4]}).stieltjes(loop)))
d.identity("limit", "The limiting spectrum gives it, for t = 1 and 4.", lambda: (limit, np.log(4) ** 2 / 2))
claim = d.limit("data", "Data give it too.", sp.log(t) ** 2 / 2, on_data, at={"t": 4}, sizes=(8, 16, 32, 64))
d.proposition(text, "limit", "data")
d.curve(claim, "t", np.linspace(1, 6, 41), "squared distance", caption="C alternates between 1 and t, and c = 1/4.")
