"""The robust kernel with shrinkage, for more dimensions than points."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._robust_model import LIMITS, PAPER, kernel, limits

import rmtsym as rs

d = rs.Derivation("robust-shrinkage", "More dimensions than points", source=PAPER)

SETTING: dict[str, Any] = {
    "weight": "2/(1+t)",
    "texture": "atoms([0.5, 5.5], [0.9, 0.1])",
    "ratio": 2,
    "scatter": "atoms([1, 3])",
    "shrinkage": Fraction(4, 5),
}
STRENGTH = 16
COST = 10  # for each random number, against the simplest simulators
model = kernel(**SETTING)

d.text(
    rs.Prose(
        r"For $p \geq n$ Maronna's estimator does not exist, and is shrunk towards the identity. The step that leaves "
        r"one point out is the same. Only the equation for $\gamma$ gains a term, through which it depends on $C$."
    )
)
d.show(model.theory.weights)
d.proposition(
    rs.Prose(
        "In the model of the robust kernel, let $c$ be any positive number, and shrink the estimator towards $I$ by "
        r"$\varrho = 1 - \bar\varrho$. The weight of point $i$ still tends to $v(\gamma\tau_i)$. With $\psi(y) = y\, "
        r"v(y)$, and $\sigma$ an eigenvalue of $C$ drawn uniformly,"
    ),
    "v(y)",
    "theta",
    "gamma",
)


@d.table(
    rs.Prose(
        r"Two classes at $c = 2$ and $\ell = 16$. The texture is 1/2 for nine points in ten, and else 11/2. Half of "
        r"the eigenvalues of $C$ are 1 and half are 3. Tyler's eigenvectors do not depend on the shrinkage."
    ),
    [rs.Prose("$u$"), rs.Prose(r"$\varrho$"), rs.Prose(r"$\gamma$"), *LIMITS],
)
def table() -> Iterator[list[Any]]:
    for weight, shrinkage in (("2/(1+t)", "0.3"), ("2/(1+t)", "0.8"), ("1/t", "0.7"), ("1/t", "0.9")):
        each = kernel(**SETTING | {"weight": weight, "shrinkage": shrinkage})
        yield [weight, shrinkage, each.gamma(digits=6), *limits(each, STRENGTH, digits=6)]


def spectral_means(draw: Any) -> list[float]:
    """The kernel has the n largest eigenvalues of the estimator, and the other p - n are the shrinkage."""
    share, rest = 1 / SETTING["ratio"], float(SETTING["shrinkage"])
    return [float(share * np.mean(f(draw.values)) + (1 - share) * f(rest)) for f in (np.reciprocal, np.log1p)]


t = sp.Symbol("t")
d.limit(
    "spectrum",
    rs.Prose(r"The means of $1/t$ and of $\log(1 + t)$ over the eigenvalues of $\hat C$ tend to those of its law."),
    lambda: [rs.evaluate(rs.Mean(f, t, model.spectrum())) for f in (1 / t, sp.log(1 + t))],
    rs.sample_robust_kernel,
    observe=spectral_means,
    at=SETTING | {"strength": 0},
    cost=COST,
    tolerance=0.025,
)


def without_shrinkage(weight: str, texture: str) -> tuple[list[float], list[float]]:
    each = (rs.RobustKernel(weight, texture, "1/4", [1, 3], shrinkage=share) for share in ("1e-20", 0))
    little, none = ([float(model.gamma()), float(model.edge())] for model in each)
    return little, none


d.identity(
    "no-shrinkage",
    rs.Prose(r"For $c < 1$, $\gamma$ and the edge tend to those of Maronna's estimator as $\varrho \to 0$."),
    without_shrinkage,
    at={"weight": "min(1, 2/t)", "texture": "lognormal(0, 1)"},
)


def best_for_tyler(ratio: int) -> tuple[float, float]:
    best = rs.best_shrinkage("1/t", "1", ratio, criterion="scatter_error", scatter=SETTING["scatter"])
    spread = np.var([1, 3]) / np.mean([1, 3]) ** 2
    return float(best.score), float(ratio * spread / (ratio + spread))


d.identity(
    "best",
    rs.Prose(
        r"At its best shrinkage, Tyler's estimator is as near to $C$ as the best linear shrinkage of the sample "
        r"covariance of Gaussian data: its error is $cs/(c + s)$, where $s$ is the variance of the eigenvalues of $C$ "
        r"over their squared mean."
    ),
    best_for_tyler,
    at={"ratio": 2},
)
