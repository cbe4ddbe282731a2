"""The classifier that minimises a convex loss (section 6.1)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-convex-loss", "Convex losses", source=BOOK, section="6.1")


def classes(p: int) -> rs.Mixture:
    mean, variances = np.full(p, p**-0.5), np.resize([0.5, 2], p)
    return rs.Mixture([mean, -mean], [variances, variances], [p, p])


logistic = rs.ConvexClassifier("log(1 + exp(-t))", sp.Symbol("lambda", positive=True), intercept=False)
found = d.check_convex(logistic, classes, ["error", "training_loss"], at={"lambda": 0.1})
setting = rs.Prose(
    r"Let $w$ minimise the mean logistic loss $\ell$ plus $\lambda \|w\|^2/2$, on $n \asymp p$ points from classes "
    r"$\mathcal{N}(\mu_a, C_a)$ with the shares $\pi_a$ and the labels $y = \pm 1$. A new point's margin is $h$, with "
    r"$z$ standard normal and $\tau = 1$. A training point's is the $r$ with $r + \kappa \ell'(r) = h$, and $g = "
    r"-\ell'(r)$ has the derivative $g_h$ in $h$. Each class has its own numbers $m$ to $\theta$:"
)
d.proposition(setting, "h", "m", "q", "kappa", "eta", "gamma", "theta", "R", "A", "v", "Xi")
caption = rs.Prose(r"The means $\pm\mu$ have norm 1, the variances are 1/2 and 2 in turn, and $n = 2p$.")
d.curve(found, "lambda", np.geomspace(1e-3, 10, 25), ["test error", "training loss"], caption=caption, size=128)
