"""The oracle's exact error at any dimension, and where the normal law fails."""

from collections.abc import Iterator
from fractions import Fraction
from math import isqrt
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER
from rmtsym.derivations.oracle import ANY_SMALL, SMALL, draws, margin, mistakes, moments, near, score, small, values
from scipy.special import ndtr

import rmtsym as rs

d = rs.Derivation("oracle-exact", "The oracle's exact error", source=PAPER, section="3.1", cost=5)

d.text(rs.Prose("The score $S$ is quadratic in the new point $x$, which is taken here from class 1."))
d.show(rs.QuadraticLaw(score, values(small(**SMALL)), given=1))
d.proposition(
    rs.Prose(
        r"In every dimension, the oracle's score for a point of class 1 has the law of $y^\top A y + 2 b^\top y + k$ "
        r"with $y \sim \mathcal{N}(0, \Sigma)$, a generalised chi-square. Its error is the chance that this is "
        "negative, where"
    ),
    "A",
    "b",
    "k",
    "Sigma",
)


def exact_errors(m: rs.Mixture, digits: int | None = None) -> list[Any]:
    first, second = (rs.QuadraticLaw(score, values(m), given=a) for a in (1, 2))
    return [first.cdf(0, digits), second.sf(0, digits)]


def normal_errors(m: rs.Mixture) -> list[float]:
    """What the central limit theorem makes of the exact mean and variance."""
    z = moments.mean / sp.sqrt(moments.variance)
    return [float(ndtr(-rs.evaluate(z, values(side)))) for side in (m, m.swapped())]


exact = d.exact(
    "exact-error",
    "The generalised chi-square law gives the error on each class.",
    lambda first, second: exact_errors(small(first, second)),
    lambda rng, first, second: draws(rng, small(first, second)),
    observe=mistakes,
    at=SMALL,
    over=ANY_SMALL,
)


def scaled(p: int) -> rs.Mixture:
    return rs.Mixture((np.full(p, p**-0.5), np.zeros(p)), (1 + 2 / p**0.5, 1))


def scaled_values(p: int) -> dict[str, Any]:
    """The same, in exact numbers, for a square p of any size."""
    step = Fraction(1, isqrt(p))
    return {"mu1": step, "mu2": 0, "mu": step, "C1": 1 + 2 * step, "C2": 1, "p": p}


@d.table(
    rs.Prose(r"The error on class 1 for $\|\mu\| = 1$, $C_1 = (1 + 2/\sqrt{p})I$ and $C_2 = I$."),
    [rs.Prose("$p$"), "Exact", "Normal law"],
)
def error_rows() -> Iterator[list[Any]]:
    for size in (1, 100, 10**4, 10**8):
        given = scaled_values(size)
        z = rs.evaluate(moments.mean / sp.sqrt(moments.variance), given, digits=15)
        yield [f"{size:,}", rs.QuadraticLaw(score, given, given=1).cdf(0, digits=40), float(ndtr(-float(z)))]


@d.figure(
    "errors",
    "The same classes: the exact errors (solid), those of the normal law (dashed), their limit (dotted), and "
    "simulations (points).",
    height=2.3,
)
def convergence(figure: Any, rng: np.random.Generator) -> None:
    axes, sizes = figure.subplots(), [2**k for k in range(13)]
    mixtures = [scaled(size) for size in sizes]
    axes.semilogx(sizes, [exact_errors(m) for m in mixtures], label=["class 1", "class 2"])
    axes.set_prop_cycle(None)
    axes.plot(sizes, [normal_errors(m) for m in mixtures], "--")
    axes.set_prop_cycle(None)
    axes.plot(sizes, [mistakes(draws(rng, m, sampler=True)).mean(axis=0) for m in mixtures], ".")
    axes.axhline(near.error(margin, scaled_values(10**30)), color="grey", linestyle=":")
    axes.set(xlabel="$p$", ylabel="error")
    axes.legend()


def spiked(p: int) -> rs.Mixture:
    return rs.Mixture(np.zeros((2, p)), (np.r_[4, np.ones(p - 1)], 1))


skewed = d.limit(
    "one-direction",
    rs.Prose(r"With $\mu = 0$, $C_1 = \mathrm{diag}(4, 1, \dots, 1)$ and $C_2 = I$, the errors are the exact ones."),
    lambda p: exact_errors(spiked(p)),
    lambda rng, p: draws(rng, spiked(p), sampler=True),
    observe=mistakes,
)
d.erratum(
    "A3",
    rs.Prose(
        r"The central limit theorem does not follow from Assumption 1. It fails when one direction carries a share "
        r"of the variance, as for a $\Delta C$ of rank one."
    ),
    skewed,
    place="Section 3.1, before Equation (3)",
    kind="condition",
    predict=lambda p: normal_errors(spiked(p)),
)

d.covers("The error of Equation (1), at any dimension", exact, note="Extended.")
d.covers("Central limit theorem for the oracle, where it fails", skewed, note="Erratum A3.")
