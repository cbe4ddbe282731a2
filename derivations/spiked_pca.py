"""When principal component analysis sees a spike: the threshold, the top eigenvalue and its overlap."""

from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st

import rmtsym as rs

d = rs.Derivation("spiked-pca", "When does PCA see a spike?", cost=2)

p, n = sp.symbols("p n", positive=True, integer=True)
c, ell = sp.symbols("c ell", positive=True)
v = rs.vector("v", p)
S = rs.wishart("W", n, sp.Identity(p) + ell * v * v.T) / n

d.text(
    rs.Prose(
        r"The population has one spike, of strength $\ell$, along a unit vector $v$. The sample covariance is $W/n$, "
        r"and $c = p/n$."
    )
)
pca = rs.spikes(S)
d.show(pca)
unit = {rs.dot(v, v): 1, p: c * n}
quantities = pca.threshold(ell), pca.location(), pca.overlap(v)
threshold, location, overlap = (quantity.subs(unit) for quantity in quantities)
d.derive(
    rs.Prose(r"The threshold, the largest eigenvalue, and the squared overlap $\zeta$ of its eigenvector with $v$:"),
    *map(rs.equation, (quantity.name for quantity in quantities), (threshold, location, overlap)),
)
d.proposition(
    rs.Prose(
        r"Let $n$ points in dimension $p$ have the law $\mathcal{N}(0, I + \ell v v^\top)$, with $\|v\| = 1$ and $p/n "
        r"\to c$. The threshold $\ell^*$ of the strength, the largest eigenvalue of the sample covariance, and the "
        r"squared overlap $\zeta$ of its eigenvector with $v$ tend to"
    ),
    "ell^*",
    "lambda_max",
    "zeta",
)


def values(p: int, ratio: float, strength: float) -> dict[Any, Any]:
    return {v: np.full(p, p**-0.5), n: round(p / ratio), ell: strength}


ratios = st.sampled_from([0.25, 0.5, 1.0])
d.check_spikes(
    pca,
    values,
    vector=v,
    name="above",
    show=False,
    at={"ratio": 0.5, "strength": 3.0},
    over={"ratio": ratios, "strength": st.floats(3, 8)},
)
d.check_spikes(
    pca,
    values,
    vector=v,
    name="below",
    show=False,
    tolerance=0.04,
    at={"ratio": 2.0, "strength": 0.25},
    over={"ratio": st.sampled_from([1.0, 2.0]), "strength": st.floats(0.05, 0.3)},
)


@d.figure("transition", rs.Prose(r"The limits at $c = 1/2$, and single draws at $p = 300$."))
def transition(figure: Any, rng: np.random.Generator) -> None:
    grid, strengths, half = np.linspace(0.01, 3, 200), np.linspace(0.1, 3, 24), sp.Rational(1, 2)
    pairs = [np.linalg.eigh(rs.draw(S, values(300, 0.5, strength), 1, rng)[0]) for strength in strengths]
    drawn = [each[-1] for each, _ in pairs], [vectors[:, -1].sum() ** 2 / 300 for _, vectors in pairs]
    labels = "largest eigenvalue", "squared overlap"
    for axes, formula, points, label in zip(figure.subplots(1, 2), (location, overlap), drawn, labels, strict=True):
        axes.plot(grid, rs.evaluate(formula, {c: half, ell: grid}))
        axes.plot(strengths, points, "o", markersize=3)
        axes.axvline(float(threshold.subs(c, half)), color="grey", linestyle=":")
        axes.set(xlabel=r"strength $\ell$", ylabel=label)
