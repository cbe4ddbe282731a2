"""The false alarms of the generalised likelihood ratio test for a signal in white noise (section 3.1.1)."""

import numpy as np
import sympy as sp

import rmtsym as rs

BOOK = "Random Matrix Methods for Machine Learning"
d = rs.Derivation("gallery-glrt", "The GLRT for a signal in white noise", source=BOOK, section="3.1.1", cost=3)

p, n = sp.symbols("p n", positive=True, integer=True)
S = rs.wishart("W", n, sp.Identity(p)) / n
sizes, power = {p: 40, n: 80}, rs.tr(S) / p
top = rs.largest_eigenvalue(S, sizes)
d.show(top.steps[-3:])
d.derive("The mean eigenvalue has the variance", rs.equation(sp.Symbol("V"), rs.variance(power)))
d.assume(rs.Prose(r"That is far below the variance $p^{-4/3}$ of the largest, so the mean is replaced by 1."))
d.proposition(
    rs.Prose(
        r"Let $n \asymp p$ points be white Gaussian noise of unknown power. The GLRT divides the largest eigenvalue of "
        r"their sample covariance by the mean eigenvalue. The ratio has the limit law of $\lambda_{\max}$ for unit "
        r"power, a scaled Tracy-Widom variable. At $p = 40$ and $n = 80$,"
    ),
    "lambda_max",
)


def alarms(rng: np.random.Generator, threshold: float) -> np.ndarray:
    found = np.linalg.eigvalsh(rs.draw(7 * S, sizes, 100, rng))  # the power, here 7, cancels
    return found[:, -1] / found.mean(axis=1) > threshold


statement, at = "At p = 40, the 10% test has its level to within 0.04.", {"threshold": top.isf(0.1)}
level = d.exact(
    "level", statement, lambda threshold: top.sf(threshold), alarms, at=at, approximate=True, tolerance=0.04, scale=1
)
caption = "At this size the test is conservative."
d.curve(level, "threshold", np.linspace(2.4, 3.1, 36), "chance of a false alarm", caption=caption)
