"""The risk of a minimum-variance portfolio from Tyler's shrunk estimator (section 3.5)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-robust-portfolio", "The robust portfolio", source=BOOK, section="3.5", cost=10)

p, n = sp.symbols("p n", positive=True, integer=True)
b, rho, C, e = sp.Symbol("b", positive=True), sp.Symbol("rho", positive=True), rs.covariance("C", p), rs.vector("e", p)
d.assume(rs.Prose(r"Tyler's weights cancel the textures, so the estimator acts as $bW/n + \rho I$ for some $b$."))
Q = (b * rs.wishart("W", n, C) / n + rho * sp.Identity(p)).inv()
risk = rs.equivalent(rs.define("r", rs.dot(Q * e, C * Q * e) / rs.dot(e, Q * e) ** 2))
d.show(risk)
text = rs.Prose(
    r"Let $n \asymp p$ returns be elliptical with the scatter $C$, and let $\hat C$ be Tyler's estimator, shrunk by "
    r"$\rho$. Let $e$ be the unit vector of equal entries, and fix $b$ by $\operatorname{tr} R = p$. The portfolio $h "
    r"= \hat C^{-1} e/(e^\top \hat C^{-1} e)$ has the risk $r = h^\top C h$, where"
)
d.proposition(text, "r", "R", "delta")


def predicted(shrinkage: float) -> float:
    weight = rs.RobustKernel("1/t", "1", "1/2", scatter=[1, 5], shrinkage=shrinkage).weights(1)
    return rs.evaluate(risk, {C: [1, 5], e: [0.5**0.5] * 2, n: 4, rho: shrinkage, b: (1 - shrinkage) * weight})


def realised(rng: np.random.Generator, p: int, shrinkage: float) -> float:
    variances = np.resize([1, 5], p)
    returns, _, _ = rs.elliptical_mixture(np.zeros(p), 2 * p, "student(3)^2", variances, seed=rng)
    h = np.linalg.solve(rs.maronna(returns, "1/t", 1e-6, shrinkage=shrinkage).scatter, np.ones(p))
    return p * variances @ h**2 / h.sum() ** 2


claim = d.limit("risk", "The risk, against the estimator itself.", predicted, realised, at={"shrinkage": 0.5})
caption = rs.Prose(r"Here $n = 2p$, and the diagonal $C$ alternates between 1 and 5.")
d.curve(claim, "shrinkage", np.linspace(0.05, 0.95, 19), "risk $r$", caption=caption)
