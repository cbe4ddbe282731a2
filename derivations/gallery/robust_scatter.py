"""The spectrum of Maronna's robust estimator of scatter (section 3.3)."""

from typing import Any

import numpy as np

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-robust-scatter", "The robust estimator of scatter", source=BOOK, section="3.3", cost=10)

setting: dict[str, Any] = {"weight": "2/(1+t)", "texture": "student(3)^2", "ratio": "1/4"}
model = rs.RobustKernel(**setting)
law = model.spectrum()
d.show([*model.theory.weights.steps, *law.steps])
d.proposition(
    rs.Prose(
        r"Let $x_i = \sqrt{\tau_i}\, w_i$, for $n$ points $w_i$ uniform on the sphere of radius $\sqrt p$, with $p/n "
        r"\to c < 1$. Maronna's estimator $\hat C$ weights $x_i$ by $u(x_i^\top \hat C^{-1} x_i/p)$, which tends to $v "
        r"= v(\gamma\tau_i)$ for a constant $\gamma$ given below. With means over $\tau$, the Stieltjes transform $m$ "
        r"of the spectrum of $\hat C$ at $z$ solves"
    ),
    "m",
    "N",
    "b",
    "v(y)",
)


def eigenvalues(rng: np.random.Generator, p: int) -> np.ndarray:
    return rs.sample_robust_kernel(**setting, p=p, rng=rng, strength=0).values


x = law.quantile([0.2, 0.5, 0.8])
statement = "The distribution function at three quantiles, against the estimator itself."
d.limit("cdf", statement, law.cdf(x), lambda rng, p: np.mean(eigenvalues(rng, p)[:, None] <= x, axis=0), scale=0.5)
caption = rs.Prose(r"Here $u(t) = 2/(1+t)$, $c = 1/4$, and $\sqrt\tau$ is Student's with 3 degrees of freedom.")
d.histogram(eigenvalues, law, caption=caption, at={"p": 200})
