"""Phase transitions: when labelled points are separable, and when basis pursuit recovers a sparse vector."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from scipy.special import expit

import rmtsym as rs

d = rs.Derivation("phase-transitions", "Separability and exact recovery", cost=200)

SHARES = 3, 7
Sample = tuple[np.ndarray, np.ndarray]


def teacher(signal: Any, offset: Any) -> rs.Teacher:
    return rs.Teacher("logistic", signal=signal, offset=offset)


@cache
def classes(p: int, distance: float, contrast: float) -> rs.Mixture:
    """The means are +-`distance` on one axis. Each class has `contrast` more variance on its own half of the axes."""
    mean, half = distance * np.eye(p)[0], np.arange(p) % 2
    return rs.Mixture((mean, -mean), (1 + contrast * half, 1 + contrast * (1 - half)), SHARES)


def taught(rng: np.random.Generator, p: int, n: int, signal: float, offset: float) -> Sample:
    points = rng.standard_normal((n, p))
    return points, np.where(rng.random(n) < expit(offset + np.sqrt(signal) * points[:, 0]), 1, -1)


def mixed(rng: np.random.Generator, p: int, n: int, distance: float, contrast: float) -> Sample:
    first = rng.random(n) < SHARES[0] / sum(SHARES)
    points = np.where(first[:, None], *(classes(p, distance, contrast).draw(label, n, rng) for label in (1, 2)))
    return points, np.where(first, 1, -1)


def capacity(sample: Sample, intercept: bool = True, margin: float = 0) -> float:
    """The most points that stay separable, for each parameter of the hyperplane."""
    size = rs.separable_size(*sample, intercept, margin)
    assert size < len(sample[0]), "more points are needed"
    return size / (sample[0].shape[1] + intercept)


def measurements(rng: np.random.Generator, p: int, sparsity: float, nonnegative: bool = False) -> float:
    return rs.recovery_size(rng.standard_normal((p, p)), np.arange(p) < round(sparsity * p), nonnegative) / p


fitted = rs.separability(teacher(5, 1))
shared = rs.recovery_threshold("1/10").steps
mechanism = [step for step in shared if step in fitted.steps]


def show_own(result: Any) -> None:
    d.show([step for step in result.steps if step not in mechanism])


d.show(mechanism)
d.proposition(
    rs.Prose(
        r"With $z$ standard normal, of tail $Q$ and density $\varphi$, every threshold here is a least mean of the "
        "squared distance from $sz$ to the half-line below $M$, which is"
    ),
    "H(M,s)",
)
d.heading("A logistic teacher")
d.text("The score has the variance 5 and the offset 1. Above the threshold, logistic regression has no solution.")
show_own(fitted)
d.proposition(
    rs.Prose(
        r"Let the label $y = \pm 1$ of a standard normal point depend on its coordinate $V$ alone. In the limit, $n$ "
        "such points in dimension $p$ are linearly separable when $p/n$ exceeds this minimum, over the weight $t_1$ "
        "of a separator on $V$ and its intercept $t_0$:"
    ),
    "c^*",
)
d.heading("A mixture")
d.text(
    rs.Prose(
        r"The classes are $N(\pm\mu, I)$ with $|\mu| = 1$, in the shares 0.3 and 0.7. Random labels are $\mu = 0$."
    )
)
show_own(rs.separability(classes(2, 1, 0)))
d.text("Now each class has the variance 4 on its own half of the axes.")
show_own(rs.separability(classes(2, 1, 3)))
d.heading("Basis pursuit")
d.text("A tenth of the coefficients are not 0.")
show_own(rs.recovery_threshold("1/10"))
d.proposition(
    rs.Prose(
        r"Basis pursuit recovers $p$ coefficients, of which the share $\epsilon$ are not 0, from $\delta p$ Gaussian "
        r"measurements when $\delta$ exceeds this minimum over a soft threshold $t$:"
    ),
    "delta^*",
)


@d.table("Intervals that are proved to hold each threshold.", ["Data", "Ratio", "Interval"])
def proved() -> Iterator[list[Any]]:
    precision: dict[str, Any] = {"digits": 20, "certify": True}
    yield ["Random labels, margin 1/2", sp.Symbol("c^*"), rs.separability(margin="1/2", **precision)]
    for name, data in {
        "Logistic teacher": teacher(5, 1),
        "Mixture": classes(2, 1, 0),
        "Mixture, unequal covariances": classes(2, 1, 3),
    }.items():
        yield [name, sp.Symbol("c^*"), rs.separability(data, **precision)]
    yield ["Basis pursuit", sp.Symbol("delta^*"), rs.recovery_threshold("1/10", **precision)]


# Each threshold is a limit, and the mean of the witness at this dimension is off by a term of order 1/P.
P = 60
NEAR: dict[str, Any] = {"approximate": True, "tolerance": 0.05}
d.exact(
    "margin",
    rs.Prose(rf"With random labels and a margin, $1/c^*$ points for each dimension stay separable, at $p = {P}$."),
    lambda margin: 1 / rs.separability(None, False, margin=margin),
    lambda rng, margin: capacity(taught(rng, P, 3 * P, 0, 0), False, margin),
    at={"margin": 0.5},
    over={"margin": st.floats(0.1, 1)},
    **NEAR,
)
d.exact(
    "teacher",
    "So they do with a logistic teacher.",
    lambda signal, offset: 1 / rs.separability(teacher(signal, offset)),
    lambda rng, signal, offset: capacity(taught(rng, P, 6 * P, signal, offset)),
    at={"signal": 5, "offset": 1},
    over={"signal": st.floats(0, 5), "offset": st.floats(-1, 1)},
    **NEAR,
)
d.exact(
    "mixture",
    "So they do in a mixture with unequal covariances.",
    lambda distance, contrast: 1 / rs.separability(classes(2, distance, contrast)),
    lambda rng, distance, contrast: capacity(mixed(rng, P, 7 * P, distance, contrast)),
    at={"distance": 1, "contrast": 3},
    over={"distance": st.floats(0, 1), "contrast": st.floats(1, 10)},
    **NEAR,
)
d.exact(
    "recovery",
    rs.Prose(rf"The linear program of basis pursuit needs $\delta^* p$ measurements, at $p = {P}$."),
    lambda sparsity: rs.recovery_threshold(sparsity),
    lambda rng, sparsity: measurements(rng, P, sparsity),
    at={"sparsity": 0.25},
    over={"sparsity": st.sampled_from([0.2, 0.5, 0.75])},
    **NEAR,
)


@d.figure(
    "boundaries",
    rs.Prose(r"The thresholds, and single draws at $p = 100$. Each region lies above its curve."),
    height=2.5,
)
def boundaries(figure: Any, rng: np.random.Generator) -> None:
    p, (first, second, third) = 100, figure.subplots(1, 3)

    def plot(axes: Any, end: float, label: str, curve: Any, draw: Any) -> None:
        grid, places = np.linspace(0, end, 40), np.linspace(0, end, 9)[1:-1]
        [line] = axes.plot(grid, curve(grid), label=label)
        axes.plot(places, [draw(place) for place in places], "o", color=line.get_color())

    for offset in (0, 3):
        plot(
            first,
            8,
            f"offset {offset}",
            lambda root, b=offset: rs.separability(teacher(root**2, b)),
            lambda root, b=offset: 1 / capacity(taught(rng, p, 15 * p, root**2, b)),
        )
    for contrast in (0, 15):
        plot(
            second,
            1.6,
            f"variances 1 and {1 + contrast}",
            lambda grid, k=contrast: [float(rs.separability(classes(2, distance, k))) for distance in grid],
            lambda distance, k=contrast: 1 / capacity(mixed(rng, p, 15 * p, distance, k)),
        )
    for nonnegative in (False, True):
        plot(
            third,
            1,
            "non-negative" if nonnegative else "any signs",
            lambda grid, known=nonnegative: rs.recovery_threshold(grid, nonnegative=known),
            lambda sparsity, known=nonnegative: measurements(rng, p, sparsity, known),
        )
    first.set(title="Logistic teacher", xlabel="deviation of the score", ylabel="$p/n$", ylim=(0, 0.55))
    second.set(title="Mixture", xlabel=r"$|\mu|$", ylabel="$p/n$", ylim=(0, 0.55))
    third.set(title="Basis pursuit", xlabel=r"sparsity $\epsilon$", ylabel="$n/p$")
    for axes, place in zip((first, second, third), ("upper right", "lower left", "lower right"), strict=True):
        axes.legend(loc=place)
