"""The robust kernel for other weights and textures: Tyler's estimator, an edge at the pole, and saturation."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from rmtsym.derivations._robust_model import LIMITS, PAPER, RATIO, kernel, limits
from scipy.integrate import quad

import rmtsym as rs

d = rs.Derivation("robust-cases", "Other weights and textures", source=PAPER, section="3")


d.assume(
    rs.Prose(
        r"Tyler's estimator, $u = 1/t$, has no scale of its own, and is given that of $C$. If $v$ has no finite mean, "
        r"the formulas are taken at their limits: the threshold and the alignment are 0, the spike is infinite, and "
        r"$\kappa$ has its value far from the edge."
    )
)


@d.table(
    rs.Prose(
        r"The limits at $c = 1/4$ and $\ell = 8$. In the last row $b$ is unbounded, so no strength gives a spike."
    ),
    ["Weight", "Texture", *LIMITS],
)
def cases() -> Iterator[list[Any]]:
    for weight, texture in [
        ("2/(1+t)", "student(1)^2"),
        ("min(1, 2/t)", "lognormal(0, 1)"),
        ("3/(2+t)", "exponential(1)"),
        ("3/(2+t)", "pareto(2)"),
        ("1/t", "gamma(5, 1/5)"),
        ("1/t", "abs(student(1))"),
        ("1", "1"),
        ("1", "abs(student(1))"),
    ]:
        yield [weight, texture, *limits(kernel(weight, texture, RATIO), 8, digits=7)]


def thresholds_rise(texture: str) -> bool:
    weights = ["1/t", *(f"(1+{alpha})/({alpha}+t)" for alpha in (0.1, 1, 2.5))]
    return bool((np.diff([float(kernel(weight, texture, RATIO).threshold(6)) for weight in weights]) > 0).all())


tyler = d.check_robust_kernel(
    "alignment",
    {"weight": "1/t", "texture": "gamma(5, 1/5)", "ratio": RATIO, "strength": 3},
    name="tyler",
    statement=rs.Prose(r"The alignment for Tyler's estimator, where the mean of $1/\tau$ is finite."),
)
earliest = d.identity(
    "earliest-transition",
    rs.Prose(
        r"The threshold is lowest for Tyler's weight, and rises through $u = (1+\alpha)/(\alpha+t)$ at "
        r"$\alpha = 0.1$, 1 and 2.5."
    ),
    thresholds_rise,
    at={"texture": "gamma(5, 1/5)"},
)
saturation = d.limit(
    "saturation",
    rs.Prose(r"With a strength that grows like $\sqrt p$, the alignment tends to $\zeta_\infty$, and not to 1."),
    lambda weight, texture: kernel(weight, texture, RATIO).alignment_limit(),
    lambda rng, p, weight, texture: rs.sample_robust_kernel(weight, texture, RATIO, p, rng, strength=p**0.5).alignment,
    at={"weight": "2/(1+t)", "texture": "student(1)^2"},
    cost=4,
)

steep = kernel("3/(2+t)", "exponential(1)", RATIO)


@cache
def gain_at_pole() -> float:
    """c m^2 E[b^2/N^2] at the pole, by SciPy's quadrature. x' has a root only if this exceeds 1."""

    def b(tau: float) -> float:
        return float(tau * steep.weights([tau])[0])

    largest = b(1e12)
    return float(quad(lambda tau: np.exp(-tau) * (b(tau) / (largest - b(tau))) ** 2, 0, 60)[0] / RATIO)


pole = d.identity(
    "edge-at-pole",
    rs.Prose(r"For $u = 3/(2+t)$ and an exponential texture, $x'$ has no root, and the edge lies at the pole."),
    lambda: gain_at_pole() < 1 and float(steep.pole_distance()) == 0,
)
d.remark(
    "B4",
    rs.Prose(r"For some textures $x'$ has no root between the pole $m_0$ and 0. The edge is then $x(m_0)$."),
    pole,
    place="Section 2, after Equation (1)",
)

d.covers("The edge of Equation (1), where it lies at the pole", pole, note="Remark B4.")
d.covers("Tyler's weight has the earliest transition", earliest, tyler)
d.covers("Equation (2)", saturation)

d.proposition(
    rs.Prose(
        r"In the model of the robust kernel, with $C = I$, the weight $u$ and the texture $\tau$ decide these "
        "limiting cases:"
    ),
    "earliest-transition",
    "saturation",
    "edge-at-pole",
)
