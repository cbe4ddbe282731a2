"""Spikes and eigenvectors of the robust kernel when the scatter matrix is not the identity."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import eigh

import rmtsym as rs

d = rs.Derivation(
    "robust-scatter", "A general scatter matrix", source="High dimensional robust classification", section="3"
)

RATIO, SCATTER = Fraction(1, 4), "atoms([1, 3])"
PAPER = {"weight": "2/(1+t)", "texture": "abs(student(1))"}
# Three classes whose means mix the two eigenspaces. The first coordinate has the eigenvalue 1, the second 3.
MEANS, SHARES, ALONG = np.array([[6, 2], [-6, 4], [0, -5]]), np.array([1, 1, 2]) / 4, [1, 3]


@cache
def kernel(weight: str, texture: str, direction: Any) -> Any:
    return rs.RobustKernel(weight, texture, RATIO, scatter=SCATTER, direction=direction)


T = kernel(**PAPER, direction=1).theory

d.text(
    rs.Prose(
        r"The paper's model allows any bounded $C$, and Theorem 1 holds for all of them, but Equation (1) and "
        r"Theorems 2 and 3 are those of $C = I$. The same derivation goes through without that, starting from the "
        r"same $R$ and $N$."
    )
)
d.show(T.scatter_steps)
d.assume(
    rs.Prose(
        r"With $k$ classes, a spike lies wherever an eigenvalue of $\mathbb{E}[v/N]\, D_n^{1/2} M^\top R M D_n^{1/2}$ "
        r"equals $-1$, and the formulas above hold with $e$ its eigenvector there. The spikes are then no longer set "
        r"by the strengths alone."
    )
)


def simulate(rng: Any, p: int, weight: str, texture: str, means: Any, shares: Any) -> SimpleNamespace:
    """One data set in which C has the eigenvalues 1 and 3 in turn, and the top eigenpairs of its kernel."""
    sizes = np.round(np.asarray(shares) * float(p / RATIO)).astype(int)
    means, scatter = np.pad(means, [(0, 0), (0, p - 2)]), np.diag(np.tile([1.0, 3.0], p // 2))
    X, labels, _ = rs.elliptical_mixture(means, sizes, texture, scatter, seed=rng, stratified=True)
    fit = rs.maronna(X, weight, tol=1e-6)
    values, vectors = eigh(fit.scatter, subset_by_index=[p - 3, p - 1])
    u = np.sqrt(fit.weights)[:, None] * (X @ vectors[:, ::-1])
    u /= np.linalg.norm(u, axis=0)
    alignments = sum(u[labels == a].sum(axis=0) ** 2 / size for a, size in enumerate(sizes))
    signed = u[:, 0] * (1 - 2 * labels)
    return SimpleNamespace(values=values[::-1], alignments=alignments, error=np.mean(signed * signed.sum() < 0))


def two_classes(rng: Any, p: int, weight: str, texture: str, direction: Any, strength: float) -> SimpleNamespace:
    """`direction` is the eigenvalue of C along the means, or None for equal parts of both."""
    mean = np.sqrt(float(strength) * np.array({1: [1, 0], 3: [0, 1], None: [0.5, 0.5]}[direction]))
    return simulate(rng, p, weight, texture, np.array([mean, -mean]), [0.5, 0.5])


DIRECTIONS = {1: "eigenspace of 1", None: "both, equally", 3: "eigenspace of 3"}


@d.table(
    rs.Prose(
        r"Two classes with means $\pm\mu$ and $|\mu|^2 = 6$, for $u = 2/(1+t)$, $\tau = |t_1|$ and $c = 1/4$. Half of "
        r"the eigenvalues of $C$ are 1 and half are 3. A mean along the noisier directions gives a spike sooner, but "
        r"a worse eigenvector."
    ),
    ["The mean lies in", "Edge", "Threshold", "Spike", "Alignment", "Error"],
)
def table() -> Iterator[list[Any]]:
    rows = {name: kernel(**PAPER, direction=direction) for direction, name in DIRECTIONS.items()}
    for name, model in {**rows, rs.Prose("(as printed, $C = I$)"): rs.RobustKernel(**PAPER, ratio=RATIO)}.items():
        at_strength = [quantity(6, digits=10) for quantity in (model.spike, model.alignment, model.error)]
        yield [name, model.edge(digits=10), model.threshold(digits=10), *at_strength]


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
        model = kernel(**PAPER, direction=direction)
        left.plot(strengths, model.spike(strengths), f"C{k}", label=name)
        right.plot(strengths, model.alignment(strengths), f"C{k}")
        for strength in (1, 3.5, 6, 9, 13):
            draws = [two_classes(rng, 256, **PAPER, direction=direction, strength=strength) for _ in range(4)]
            left.plot(strength, np.mean([draw.values[0] for draw in draws]), f"C{k}o")
            right.plot(strength, np.mean([draw.alignments[0] for draw in draws]), f"C{k}o")
    printed = rs.RobustKernel(**PAPER, ratio=RATIO)
    left.plot(strengths, printed.spike(strengths), "k--", label="$C = I$")
    right.plot(strengths, printed.alignment(strengths), "k--")
    left.set(xlabel=r"$|\mu|^2$", ylabel="top eigenvalue")
    right.set(xlabel=r"$|\mu|^2$", ylabel="alignment", ylim=(0, 1))
    left.legend()


OVER = {"weight": rs.strategies.weights(2), "strength": rs.strategies.numbers(10, 14)}


def claim(name: str, statement: str, quantity: str, observe: Any, direction: Any, **options: Any) -> Any:
    def predict(weight: str, texture: str, direction: Any, strength: float) -> Any:
        model = kernel(weight, texture, direction)
        return model.edge() if quantity == "edge" else getattr(model, quantity)(strength)

    options = {"at": PAPER | {"direction": direction, "strength": 12 if direction == 1 else 8}} | options
    return d.limit(name, statement, predict, two_classes, observe=observe, **options)


def top(draw: SimpleNamespace) -> float:
    return float(draw.values[0])


def aligned(draw: SimpleNamespace) -> float:
    return float(draw.alignments[0])


edge = claim(
    "edge", "The largest eigenvalue after the spike tends to the edge.", "edge", lambda draw: draw.values[1], 3
)
spike = claim("spike", "The spike of a mean in the noisier eigenspace.", "spike", top, 3, tolerance=0.025)
alignment = claim("alignment", "Its alignment.", "alignment", aligned, 3, tolerance=0.025)
error = claim("error", "The share of its entries that have the wrong sign.", "error", lambda draw: draw.error, 3)
quiet = [
    claim("spike-quiet", "The spike of a mean in the quieter eigenspace.", "spike", top, 1, over=OVER, tolerance=0.025),
    claim("alignment-quiet", "Its alignment.", "alignment", aligned, 1, over=OVER, tolerance=0.025),
]


@cache
def three() -> Any:
    return kernel(**PAPER, direction=None).classes(MEANS, SHARES, along=ALONG)


def three_classes(rng: Any, p: int) -> SimpleNamespace:
    return simulate(rng, p, **PAPER, means=MEANS, shares=SHARES)


mixed = [
    d.limit(
        "three-spikes",
        "Both spikes of three classes whose means mix the eigenspaces.",
        lambda: three().spikes,
        three_classes,
        observe=lambda draw: draw.values[:2],
        tolerance=0.025,
    ),
    d.limit(
        "three-alignments",
        "Their alignments.",
        lambda: three().alignments,
        three_classes,
        observe=lambda draw: draw.alignments[:2],
        tolerance=0.025,
    ),
]


def rescaled(weight: str, texture: str, scale: Fraction) -> tuple[list[float], list[float]]:
    general, plain = rs.RobustKernel(weight, texture, RATIO, scatter=scale), rs.RobustKernel(weight, texture, RATIO)
    strength = 2 * sp.Rational(str(plain.threshold()))
    return (
        [float(general.spike(scale * strength)), float(general.alignment(scale * strength))],
        [float(scale) * float(plain.spike(strength)), float(plain.alignment(strength))],
    )


d.identity(
    "multiple-of-identity",
    rs.Prose("When $C$ is a multiple of $I$, these formulas give those of $C = I$, rescaled."),
    rescaled,
    at=PAPER | {"scale": Fraction(7, 2)},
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
    model = rs.RobustKernel("1/(1+tau)", "uniform(0, 4)", RATIO, scatter=[1, 3], direction=mean)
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


def as_printed(quantity: str) -> Any:
    def predict(weight: str, texture: str, strength: float) -> Any:
        model = rs.RobustKernel(weight, texture, RATIO)
        return model.edge() if quantity == "edge" else getattr(model, quantity)(strength)

    return predict


d.erratum(
    "R2",
    rs.Prose(r"Equation (1) needs $C = I$, although the model allows any bounded $C$."),
    edge,
    predict=as_printed("edge"),
)
d.erratum("R2b", "So does Theorem 2.", spike, predict=as_printed("spike"))
d.erratum("R2c", "So does Theorem 3.", alignment, predict=as_printed("alignment"))
d.covers("Theorems 2 and 3, for a general C", edge, spike, alignment, error, *quiet, *mixed, note="Extended.")
