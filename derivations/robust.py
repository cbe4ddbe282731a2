"""The robust kernel of an elliptical mixture: weights, spectrum, spikes and eigenvectors."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._robust_model import PAPER, RATIO, SETTING, TEXTURE, WEIGHT, controls, kernel
from scipy.special import ndtr

import rmtsym as rs

d = rs.Derivation("robust", "The robust kernel", source=PAPER)

paper = kernel(WEIGHT, TEXTURE, RATIO)
T = paper.theory

d.heading("The weights (Theorem 1)")
d.show(T.weights)
d.heading("Spectrum, spikes and eigenvectors (Theorems 2 and 3)")
d.show(T.spike_steps)
d.proposition(
    rs.Prose(
        r"Let $x_i = \mu_a + \sqrt{\tau_i}\, w_i$ in class $a$, with $w_i$ uniform on the sphere of radius $\sqrt p$, "
        r"independent textures $\tau_i$ and $p/n \to c < 1$. Maronna's estimator with the function $u$ gives point "
        r"$i$ a weight that tends to $v(\gamma\tau_i)$. With $\psi(y) = y\, v(y)$, and $\mathbb{E}$ the mean over "
        r"$\tau$,"
    ),
    "v(y)",
    "E[psi(gamma*tau)/(c*psi(gamma*tau)+1)]",
)
d.proposition(
    rs.Prose(
        r"Write $v$ for $v(\gamma\tau)$, and $b = \tau v$. A direction of the means whose strength $\ell$ is above "
        "the threshold gives the weighted kernel matrix an isolated eigenvalue $x$, whose eigenvector has the "
        r"alignment $\zeta$ with the classes. Here $m$ solves the first equation, and $x' = dx/dm$:"
    ),
    "ell*m*E[v/N]+1",
    "N",
    "x",
    "r",
    "zeta",
)


@d.table(
    rs.Prose(
        r"The paper's setting, to 50 digits: $u = 2/(1+t)$, $c = 1/4$, $\ell = 8$, and $\tau = |t_1|$, where $t_1$ is "
        r"a Student variable with one degree of freedom."
    ),
    ["Quantity", "Value"],
)
def digits() -> Iterator[list[Any]]:
    yield [T.gamma, paper.gamma(digits=50)]
    yield from ([name, getattr(paper, name)(digits=50)] for name in ("edge", "threshold"))
    yield from ([name, getattr(paper, name)(8, digits=50)] for name in ("spike", "alignment", "error"))
    yield ["limit of the alignment", paper.alignment_limit(digits=50)]


d.text(
    "The simulations run Maronna's estimator itself, on two equal classes with opposite means unless more are named. "
    "They draw the textures of a class one from each of its cells of equal probability, which leaves every limit as "
    "it is and lowers the noise."
)

# Claims at the same point share their draws.
AT: dict[str, Any] = SETTING | {"strength": 8}
RESCALED = AT | {"weight": "2/(1/4+t)"}
OVER = {
    "weight": rs.strategies.weights(2),
    "texture": rs.strategies.laws(),
    "ratio": rs.strategies.ratios(0.2, 0.3),
    "strength": rs.strategies.numbers(5, 8),
}


def with_model(predict: Any) -> Any:
    """`predict` takes the model and the strength."""
    return lambda weight, texture, ratio, strength: predict(kernel(weight, texture, ratio), strength)


def claim(name: str, statement: str, predict: Any, observe: Any, **options: Any) -> Any:
    options = {"observe": observe, "controls": controls, "at": AT, "over": OVER, "cost": 4, **options}
    return d.limit(name, rs.Prose(statement), with_model(predict), rs.sample_robust_kernel, **options)


# Theorem 1.
estimator = sp.lambdify(list(T.weights.estimator.free_symbols), T.weights.estimator)


def unexplained(draw: Any, weight: str, texture: str, ratio: Fraction) -> float:
    gaps = draw.weights - kernel(weight, texture, ratio).weights(draw.textures)
    return float(np.mean(gaps**2) / np.mean(draw.weights**2))


def estimated_texture(draw: Any, gamma: float) -> float:
    ratio = len(draw.values) / len(draw.weights)
    return float(np.median(estimator(q_i=draw.forms, d_i=draw.weights, c=ratio, gamma=gamma) / draw.textures))


gamma = claim(
    "gamma",
    r"$\frac1p \mathrm{tr}\, \hat C^{-1}$ tends to $\gamma$.",
    lambda model, _: model.gamma(),
    lambda draw: np.mean(1 / draw.values),
    tolerance=0.025,
)
weights = claim(
    "weights",
    r"The mean square of $d_i - v(\tau_i \gamma)$, over that of $d_i$, tends to 0.",
    lambda model, _: 0,
    unexplained,
    tolerance=0.002,
    scale=1,
)
texture = claim(
    "texture",
    r"The median of $\hat\tau_i/\tau_i$ tends to 1, with $\gamma$ estimated as above.",
    lambda model, _: 1,
    lambda draw: estimated_texture(draw, np.mean(1 / draw.values)),
)
d.erratum(
    "B12",
    rs.Prose(r"$\frac1p x_i^\top \hat C_{-i}^{-1} x_i$ estimates $\gamma \tau_i$, not $\tau_i$."),
    texture,
    place="Section 4",
    observe=lambda draw: estimated_texture(draw, 1),
)


def trace_identity(bound: float) -> tuple[float, float]:
    """Iterate the system for u = bound/(1+t). At any solution tr(C^-1 C) = p, which says that phi has the mean 1."""
    points = np.random.default_rng(0).standard_normal((40, 10))
    d_i = np.ones(40)
    for _ in range(200):
        forms = np.sum(points @ np.linalg.inv(points.T * d_i @ points / 40) * points, axis=1) / 10
        d_i = bound / (1 + forms)
    return float(np.mean(d_i * forms)), 1.0


exists = d.identity(
    "existence",
    rs.Prose(r"With $u = 2/(1+t)$ and $c = 1/4$, iteration solves the system, so that $\varphi$ has the mean 1."),
    lambda: trace_identity(2),
)
d.erratum(
    "B1",
    rs.Prose(
        r"The $d_i$ exist only if also $\sup\varphi > 1$, since at any solution $\varphi$ has the mean 1. The weight "
        r"$u = 1/(2 + 2t)$ meets the printed conditions, and has none."
    ),
    exists,
    place="Section 2, the conditions on u",
    kind="condition",
    sides=lambda: trace_identity(0.5),
)

# The spectrum.
Z, FAR = 0.5 + 0.5j, 1000


def parts(value: complex) -> list[float]:
    return [value.real, value.imag]


stieltjes = claim(
    "stieltjes",
    r"The Stieltjes transform of $\hat C$ at $(1 + i)/2$, in its real and imaginary parts.",
    lambda model, _: parts(complex(model.stieltjes(Z))),
    lambda draw: parts(np.mean(1 / (draw.values - Z))),
    tolerance=0.025,
    scale=0.5,
)
tail = claim(
    "tail",
    rf"Far from the spectrum, at $z = {FAR}$, $z\,m(z)$ is close to $-1$.",
    lambda model, _: FAR * complex(model.stieltjes(FAR)).real,
    lambda draw: np.mean(FAR / (draw.values - FAR)),
    tolerance=0.025,
)
d.erratum(
    "B9",
    rs.Prose(
        r"For large $z$, $m \sim -1/z$ and $m' \sim 1/z^2$. Both signs are reversed, which Equation (2) survives."
    ),
    tail,
    place="Remark 1",
    predict=1,
)
edge = d.check_robust_kernel("edge", AT)


def printed_edge() -> float:
    """x(m) at the largest m of a grid where x'(m) <= 0, with means over the quantiles of |t_1|. That m is positive."""
    textures = np.tan(np.pi / 2 * (np.arange(2000) + 0.5) / 2000)
    b, c, m = textures * paper.weights(textures), float(RATIO), np.geomspace(1e-3, 1e9, 200)
    shares = b / (1 + c * m[:, None] * b)
    falling = 1 / m**2 - c * np.mean(shares**2, axis=1) <= 0
    return float((shares.mean(axis=1) - 1 / m)[falling][-1])


d.erratum(
    "B3",
    rs.Prose(
        r"$m_+$ must be sought among negative $m$. As printed, $\sup\{m \mid x'(m) \leq 0\}$ is infinite, since "
        r"$x' < 0$ for all large $m$ when $c < 1$, and $x$ tends to 0 there."
    ),
    edge,
    place="Section 2, after Equation (1)",
    predict=printed_edge,
)


# Theorem 2.
@cache
def spike_curve() -> tuple[Any, Any]:
    strengths = np.geomspace(1.01 * float(paper.threshold()), 100, 400)
    return paper.spike(strengths), strengths


spike = d.check_robust_kernel("spike", AT, over=OVER)
inverted = claim(
    "strength",
    "Theorem 2, solved for the strength at the top eigenvalue, estimates it.",
    lambda _, strength: strength,
    lambda draw: np.interp(draw.spike, *spike_curve()),
    over={},
)

# Theorem 3.
PROFILES, LEVELS = [1 / (1 + T.tau), T.tau / (1 + T.tau)], np.array([-1, 0, 1])
AS_PRINTED = T.r * T.E(sp.sqrt(T.v) / T.N) ** 2
profiles = sp.lambdify(T.tau, PROFILES)


TEXTURES = np.geomspace(1e-9, 1e9, 4000)


@cache
def entry_law(weight: str, texture: str, ratio: Fraction, strength: float) -> Any:
    """On a grid so fine that interpolation is good to 1e-5."""
    return kernel(weight, texture, ratio).entry_law(strength, TEXTURES)


def standardised(draw: Any, weight: str, texture: str, ratio: Fraction, strength: float) -> Any:
    mean, deviation = (np.interp(draw.textures, TEXTURES, part) for part in entry_law(weight, texture, ratio, strength))
    return np.mean((draw.signed - mean) / deviation <= LEVELS[:, None], axis=1)


alignment = d.check_robust_kernel("alignment", AT, over=OVER)
profile = claim(
    "profile",
    r"$(a^\top \boldsymbol{u})^2$ for $a_i = j_i f(\tau_i)/\sqrt n$, with $f = 1/(1+\tau)$ and $f = \tau/(1+\tau)$.",
    lambda model, strength: [model.at_spike(T.A2 * T.E(T.shape * f) ** 2, strength) for f in PROFILES],
    lambda draw: np.mean(draw.signed * profiles(draw.textures), axis=1) ** 2,
)
entries = claim(
    "entries",
    "Standardised by the entry law, the entries have the normal distribution function at $-1$, 0 and 1.",
    lambda model, _: ndtr(LEVELS),
    standardised,
)
error = d.check_robust_kernel("error", AT)
below = d.check_robust_kernel(
    "alignment",
    SETTING | {"strength": round(float(paper.threshold()) / 3, 3)},
    name="below-threshold",
    statement="At a third of the threshold, the alignment tends to 0.",
    tolerance=0.08,
    scale=1,
)
rescaled = d.check_robust_kernel(
    "alignment",
    RESCALED,
    name="alignment-rescaled",
    statement=rs.Prose(r"The alignment for $4 u(4 t)$, which is the same estimator in other units."),
)
d.erratum(
    "B8",
    rs.Prose(
        r"It lacks the divisor $\mathbb{E}[v/N^2]$, which the first display and Equation (2) have. Without it the "
        r"alignment changes with the units of $u$, and can exceed 1."
    ),
    rescaled,
    place="Theorem 3, second display",
    predict=with_model(lambda model, strength: model.at_spike(AS_PRINTED, strength)),
)
bound = d.identity(
    "bound",
    "The derived alignment lies between 0 and 1.",
    with_model(lambda model, strength: 0 <= float(model.alignment(strength)) <= 1),
    at=RESCALED,
    over=OVER | {"strength": rs.strategies.numbers(0.5, 50)},
)

d.covers("Theorem 1", exists, gamma, weights, note="Erratum B1.")
d.covers("Equation (1), and its edge", stieltjes, edge, note="Errata B2 and B3.")
d.covers("Theorem 2", spike, below, note="Erratum B6.")
d.covers("Theorem 3, first display", profile, entries, error)
d.covers("Theorem 3, second display", alignment, rescaled, note="Errata B7 and B8.")
d.covers("Remark 1", bound, tail, note="Erratum B9.")
d.covers("Section 4, the estimator of the textures", texture, note="Erratum B12.")
d.covers("Section 4, the two-step choice of the weight", inverted, texture)
