"""A consistent estimate of the Wasserstein distance between two centred Gaussian laws (section 3.5)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-wasserstein", "The Wasserstein distance", source=BOOK, section="3.5", cost=10)

(p, n), t = sp.symbols("p n", positive=True, integer=True), sp.Symbol("t")
C1, C2 = rs.covariance("C1", p), rs.covariance("C2", p)
d.show(law := rs.spectrum(product := rs.wishart("W1", n, C1) * rs.wishart("W2", n, C2) / n**2))
d.assume(rs.Prose(r"The estimator is $-(2/\pi c) \int_0^\infty \log(1 - c + c s^2 m(-s^2))\, ds$, with $c = p/n$."))
text = rs.Prose(
    r"The squared distance is $\operatorname{tr}(C_1 + C_2) - 2p D$, with $D = \operatorname{tr} (C_1 C_2)^{1/2}/p$. "
    r"Let $\lambda$ hold the eigenvalues of the product of two sample covariances, of $n > p$ Gaussian points each, "
    r"and $\eta$ those of $\operatorname{diag}\lambda - \sqrt\lambda\sqrt\lambda^\top/n$. The estimator $(2n/p) \sum_i "
    r"(\sqrt{\lambda_i} - \sqrt{\eta_i})$, which is typed in, tends to $D$:"
)


def in_the_limit(t: float, c: float = 0.5) -> tuple[float, float]:
    s = np.exp(np.arange(-20, 20, 0.4))  # the trapezoid rule in log s
    m = law.at({p: 2, n: 4, C1: [1, 1], C2: [1, t]}).stieltjes(-(s**2)).real
    return -2 / (np.pi * c) * 0.4 * s @ np.log(1 - c + c * s**2 * m), (1 + t**0.5) / 2


def on_data(rng: np.random.Generator, p: int, t: float) -> np.ndarray:
    lam = np.linalg.eigvals(rs.draw(product, {n: 2 * p, C1: 1, C2: np.resize([1, t], p)}, 8, rng)).real
    eta = np.linalg.eigvalsh(lam[:, None] * np.eye(p) - np.sqrt(lam[:, None] * lam[:, :, None]) / (2 * p))
    return 4 * np.sum(np.sqrt(lam) - np.sqrt(eta), axis=1)


d.identity("limit", "The limiting spectrum gives that value.", in_the_limit, at={"t": 4}, tolerance=1e-6)
claim = d.limit("data", "Data give it too.", (1 + sp.sqrt(t)) / 2, on_data, at={"t": 4}, sizes=(8, 16, 32, 64))
d.proposition(text, "limit", "data")
caption = rs.Prose("Here $C_1 = I$, the diagonal $C_2$ alternates between 1 and $t$, and $n = 2p$.")
d.curve(claim, "t", np.linspace(0.2, 6, 41), "$D$", caption=caption, calls=1)
