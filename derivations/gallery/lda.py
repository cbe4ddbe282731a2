"""The scores of regularised linear discriminant analysis (section 3.1.2)."""

import numpy as np
import sympy as sp
from scipy.stats import norm

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-lda", "Linear discriminant analysis", source=BOOK, section="3.1.2", cost=5)

(p, n), gamma = sp.symbols("p n", positive=True, integer=True), sp.Symbol("gamma", positive=True)
mu, C1, C2 = rs.vector("mu", p), rs.covariance("C1", p), rs.covariance("C2", p)
one, two = rs.sample("X1", n, mu, C1), rs.sample("X2", n, -mu, C2)
w = rs.define("w", ((one.covariance + two.covariance) / 2 + gamma * sp.Identity(p)).inv() * (one.mean - two.mean))
centre = (one.mean + two.mean) / 2
moments = [rs.dot(w, mu - centre), rs.dot(w, -mu - centre), rs.dot(w, C1 * w), rs.dot(w, C2 * w)]


def values(p: int) -> dict[object, object]:
    return {mu: 1.5 * np.eye(p, 1), C1: np.ones(p), C2: np.resize([1, 3], p), n: p, gamma: 0.5}


names = sp.symbols("M1 M2 V1 V2")
limit, _ = d.check_equivalent(moments, values, symbol=names, sizes=(8, 16, 32, 64), tolerance=0.08)
text = rs.Prose(
    r"Let two classes have $n \asymp p$ points each, of laws $\mathcal{N}(\mu, C_1)$ and $\mathcal{N}(-\mu, C_2)$, "
    r"with bounded parameters. LDA inverts their pooled covariance plus $\gamma I$. Its score for a new point of class "
    r"$a$ tends to $\mathcal{N}(M_a, V_a)$. The $u_i$ solve a linear system given below, and"
)
d.proposition(text, "M1", "M2", "V1", "V2", "delta_1", "delta_2", "R", "N")

M1, M2, V1, V2 = rs.evaluate(limit, values(128))
score = rs.dot(w, rs.new_point("x", (mu, C1), (-mu, C2)) - centre)
laws = {"class 1": norm(M1, V1**0.5), "class 2": norm(M2, V2**0.5)}
d.histogram(
    lambda rng, p: np.dstack([rs.draw(score, values(p), 30, rng, a, 200) for a in (1, 2)]), laws, "score", at={"p": 128}
)
