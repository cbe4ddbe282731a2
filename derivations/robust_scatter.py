"""Spikes and eigenvectors of the robust kernel when the scatter matrix is not the identity."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._robust_model import LIMITS, PAPER, SETTING, controls, kernel, limits

import rmtsym as rs

d = rs.Derivation("robust-scatter", "A general scatter matrix", source=PAPER, section="3")

# The diagonal of C repeats these eigenvalues. Directions and means are given on the first two coordinates.
SCATTER, QUIET, NOISY = (1, 3), (1, 0), (0, 1)
DIRECTIONS = {QUIET: "eigenspace of 1", (1, 1): "both, equally", NOISY: "eigenspace of 3"}
MEANS, SHARES = np.array([[6, 2], [-6, 4], [0, -5]]), np.array([1, 1, 2]) / 4

printed = kernel(**SETTING)

d.text(
    rs.Prose(
        r"The paper's model allows any bounded $C$, and Theorem 1 holds for all of them, but Equation (1) and "
        r"Theorems 2 and 3 are those of $C = I$. The same derivation goes through without that, starting from the "
        r"same $R$ and $N$."
    )
)
d.show(printed.theory.scatter_steps)
d.proposition(
    rs.Prose(
        r"In the model of the robust kernel, let the scatter $C$ be any bounded matrix, and $N = 1 + b\delta$. Draw "
        r"an eigenvalue $\sigma$ of $C$ uniformly, and an eigenvalue $\rho$ in proportion to the squared component of "
        r"the mean along it. For two classes of means $\pm\mu$, with $\ell = |\mu|^2$, an isolated eigenvalue $z$ "
        "solves"
    ),
    "q*E[v/N]+1",
    "a",
    "delta",
    "q",
)


@d.table(
    rs.Prose(
        r"Two classes with means $\pm\mu$ and $|\mu|^2 = 6$, for $u = 2/(1+t)$, $\tau = |t_1|$ and $c = 1/4$. Half of "
        r"the eigenvalues of $C$ are 1 and half are 3. A mean along the noisier directions gives a spike sooner, but "
        r"at this strength a worse eigenvector."
    ),
    ["The mean lies in", *LIMITS],
)
def table() -> Iterator[list[Any]]:
    rows = {name: kernel(**SETTING, scatter=SCATTER, direction=direction) for direction, name in DIRECTIONS.items()}
    for name, model in {**rows, rs.Prose("(as printed, $C = I$)"): printed}.items():
        yield [name, *limits(model, 6, digits=10)]


@d.figure(
    "directions",
    rs.Prose(
        r"The top eigenvalue and its alignment in the same setting (lines), and the mean of 4 draws at $p = 256$ "
        r"(dots). The dashed lines are the paper's formulas, which do not see $C$."
    ),
    height=2.6,
)
def directions(figure: Any, rng: Any) -> None:
    left, right = figure.subplots(1, 2)
    strengths = np.linspace(0, 14, 281)
    for k, (direction, name) in enumerate(DIRECTIONS.items()):
        setting = SETTING | {"scatter": SCATTER, "direction": direction}
        model = kernel(**setting)
        left.plot(strengths, model.spike(strengths), f"C{k}", label=name)
        right.plot(strengths, model.alignment(strengths), f"C{k}")
        for strength in (1, 3.5, 6, 9, 13):
            draws = [rs.sample_robust_kernel(**setting, p=256, rng=rng, strength=strength) for _ in range(4)]
            left.plot(strength, np.mean([draw.spike for draw in draws]), f"C{k}o")
            right.plot(strength, np.mean([draw.alignment for draw in draws]), f"C{k}o")
    left.plot(strengths, printed.spike(strengths), "k--", label="$C = I$")
    right.plot(strengths, printed.alignment(strengths), "k--")
    left.set(xlabel=r"$|\mu|^2$", ylabel="top eigenvalue")
    right.set(xlabel=r"$|\mu|^2$", ylabel="alignment", ylim=(0, 1))
    left.legend()


AT = SETTING | {"scatter": SCATTER, "direction": NOISY, "strength": 8}
OVER = {"weight": rs.strategies.weights(2), "strength": rs.strategies.numbers(10, 14)}

edge, spike, alignment, error = (d.check_robust_kernel(name, AT) for name in ("edge", "spike", "alignment", "error"))
d.erratum(
    "B2",
    rs.Prose(r"The equation and its edge need $C = I$, although the model allows any bounded $C$."),
    edge,
    place="Section 2, Equation (1)",
    kind="condition",
    predict=printed.edge,
)
d.erratum(
    "B6",
    rs.Prose("The threshold and the isolated eigenvalues need $C = I$."),
    spike,
    place="Theorem 2",
    kind="condition",
    predict=lambda strength: printed.spike(strength),
)
d.erratum(
    "B7",
    rs.Prose("The alignments need $C = I$."),
    alignment,
    place="Theorem 3",
    kind="condition",
    predict=lambda strength: printed.alignment(strength),
)
quiet = [
    d.check_robust_kernel(name, AT | {"direction": QUIET, "strength": 12}, name=f"{name}-quiet", over=OVER)
    for name in ("spike", "alignment")
]


@cache
def three() -> Any:
    return kernel(**SETTING, scatter=SCATTER).classes(MEANS, SHARES)


def three_classes(rng: Any, p: int) -> Any:
    return rs.sample_robust_kernel(**SETTING, p=p, rng=rng, means=MEANS, proportions=SHARES, scatter=SCATTER)


mixed = [
    d.limit(
        "three-spikes",
        "Both spikes of three classes whose means mix the eigenspaces.",
        lambda: three().spikes,
        three_classes,
        observe=lambda draw: draw.values[:2],
        controls=controls,
        cost=4,
        tolerance=0.025,
    ),
    d.limit(
        "three-alignments",
        "Their alignments.",
        lambda: three().alignments,
        three_classes,
        observe=lambda draw: draw.alignments[:2],
        controls=controls,
        cost=4,
        tolerance=0.025,
    ),
]


def rescaled(weight: str, texture: str, ratio: Fraction, scale: Fraction) -> tuple[list[float], list[float]]:
    general, plain = rs.RobustKernel(weight, texture, ratio, scatter=scale), rs.RobustKernel(weight, texture, ratio)
    strength = 2 * sp.Rational(str(float(plain.threshold())))
    return (
        [float(general.spike(scale * strength)), float(general.alignment(scale * strength))],
        [float(scale) * float(plain.spike(strength)), float(plain.alignment(strength))],
    )


d.identity(
    "multiple-of-identity",
    rs.Prose("When $C$ is a multiple of $I$, these formulas give those of $C = I$, rescaled."),
    rescaled,
    at=SETTING | {"scale": Fraction(7, 2)},
    over={"weight": rs.strategies.weights(2), "texture": rs.strategies.laws()},
)


def by_the_general_engine(strength: float) -> tuple[list[float], list[float]]:
    """The spiked matrix goes to `rs.spikes` as it is written, with weights that are given directly."""
    p, n = sp.symbols("p n", positive=True, integer=True)
    C, mu, j, D = rs.covariance("C", p), rs.vector("mu", p), rs.vector("j", n), rs.diagonal("tau", n, "uniform(0, 4)")
    X = mu * j.T + rs.sqrt(C) * rs.gaussian_matrix("W", p, n) * rs.sqrt(D)
    spikes = rs.spikes(X * D.apply(lambda tau: 1 / (1 + tau)) * X.T / n)
    mean = np.sqrt(float(strength)) * np.array([0.6, 0.8])
    values = {C: np.diag([1.0, 3.0]), mu: mean, j: np.tile([1.0, -1.0], 4)}
    model = rs.RobustKernel("1/(1+tau)", "uniform(0, 4)", "1/4", scatter=[1, 3], direction=mean)
    return (
        [float(rs.evaluate(quantity, values)) for quantity in (spikes.location(), spikes.right_overlap(j))],
        [float(model.spike(strength)), float(model.alignment(strength))],
    )


d.identity(
    "general-engine",
    "The engine for finite-rank perturbations, given the whole matrix, finds the same spike and alignment.",
    by_the_general_engine,
    at={"strength": 9},
)


d.covers("Theorems 2 and 3, for a general C", edge, spike, alignment, error, *quiet, *mixed, note="Extended.")
