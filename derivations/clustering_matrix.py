"""The spectrum of a kernel matrix: its equivalent from its entries, and its edge, threshold, spike and alignment."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from rmtsym.derivations._entry_witnesses import aligned
from rmtsym.derivations._two_classes import PAPER

import rmtsym as rs

d = rs.Derivation("clustering-matrix", "The spectrum of a kernel matrix", source=PAPER, section="3.2.5", cost=5)
SIZES, SMALL, GAP = (512, 512), (48, 96, 192, 384), 16
# The limits depend on p only through ratios, and have been reached at this dimension.
LARGE = 2**24


def show(steps: Iterable[rs.Step]) -> None:
    """The cases share most of their steps, and each is shown once."""
    shown = set(map(str, d.blocks))
    d.show([step for step in steps if str(step) not in shown])


@cache
def mixture(p: int, **classes: Any) -> rs.Mixture:
    return rs.Mixture.near_identity(p, (p // 2, p // 2), **classes)


def sample(rng: np.random.Generator, p: int, **classes: Any) -> tuple[Any, Any]:
    """p/2 points from each class, and the centred unit class indicator."""
    return np.vstack(mixture(p, **classes).training(rng)), np.repeat([1, -1], p // 2) / p**0.5


d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
show(rs.KernelClustering((1, -0.5, 1), 1024, SIZES, mean_gap2=6).steps)
d.proposition(
    rs.Prose(
        r"Let $\Delta_C$ be spread evenly, in the sense given below. "
        r"Let $n \asymp p$ points have the laws $\mathcal{N}(y_i \mu, C + y_i \Delta_C)$, with bounded spectra and "
        r"$\|\mu\|$, and $q = \operatorname{tr}\Delta_C^2$. Here $y = \sqrt{n\kappa}\, v$, with $v$ the centred class "
        r"indicator of unit length and $\kappa = n_1 n_2/n^2$. Let $G$ hold the inner products $x_i^\top x_j/p$ off "
        r"its diagonal, let $s_i = \|x_i\|^2/p - \tau/2$, and let $f_k$ be the $k$-th derivative of the kernel at "
        r"$\tau$. If $f_1 \neq 0$, the centred kernel matrix is, but for a multiple of $I$,"
    ),
    "M",
    "A",
    "B",
    "F",
    "theta",
)


@cache
def least() -> dict[str, float]:
    model = rs.KernelClustering("sqrt(t)", LARGE, (LARGE // 2, LARGE // 2), mean_gap2=GAP)
    return {"spike": float(model.spike()), "alignment": float(model.alignment())}


def scaling(rng: np.random.Generator, p: int) -> dict[str, Any]:
    """The least eigenpair of the centred matrix of distances, which is the largest of its negative."""
    points, v = sample(rng, p, mean_gap2=GAP)
    values, vectors = rs.kernel_eigenpairs(points, lambda t: -np.sqrt(t))
    # The spike moves with the gap between the sample's means. Its deviation has mean 0, and is taken off.
    control = (np.sum((v @ points) ** 2) / p - GAP / 4 - 1) / 2**0.5
    controls = mixture(p, mean_gap2=GAP).controls(*np.split(points, 2))
    return {"spike": 2**0.5 - values[0] + control, "alignment": (v @ vectors[:, 0]) ** 2, "controls": controls}


d.text(
    rs.Prose(r"No step needs a sign. With $f'(\tau) > 0$, $A$ is negative, and the means make the least eigenvalue.")
)
rising = [
    d.limit(
        f"rising.{what}",
        rs.Prose(rf"The {what} at the lower end, for $f(t) = \sqrt t$."),
        lambda what=what: least()[what],
        scaling,
        observe=what,
        controls="controls",
        sizes=SMALL,
        tolerance=0.025,
    )
    for what in ("spike", "alignment")
]

d.heading("Other matrices and kernels")


def coefficients(**options: Any) -> list[Any]:
    definitions = rs.KernelClustering((1, -0.5, 1), 1024, SIZES, **options).equivalent.definitions
    values = {line.lhs.name: line.rhs for line in definitions}
    return [values.get(name, 0) for name in "AFB"]


@d.table(
    rs.Prose(
        r"The same steps for other definitions, in regime 1. The top eigenvector of $K$ and of the normalised "
        r"Laplacian is nearly constant, and is taken out by a Schur complement. Here $d_i$ is the mean of row $i$ of "
        r"$K$."
    ),
    ["matrix", rs.Prose("argument of $f$"), *(rs.Prose(f"${name}$") for name in "AFB")],
    label="derived",
)
def definitions() -> Any:
    distance = rs.Prose(r"$\lVert x_i - x_j\rVert^2/p$")
    yield [rs.Prose("$PKP$"), distance, *coefficients()]
    yield [rs.Prose("$K$"), distance, *coefficients(matrix="plain")]
    yield [rs.Prose(r"$\bar d K_{ij}/\sqrt{d_i d_j}$"), distance, *coefficients(matrix="laplacian")]
    yield [rs.Prose("$PKP$"), rs.Prose(r"$x_i^\top x_j/p$"), *coefficients(argument="inner")]
    yield [rs.Prose("$PKP$"), "cosine", *coefficients(argument="cosine")]


d.heading("Regimes 2 and 3 on data of equal norms")
d.text(rs.Prose(r"Let $f'(\tau)$ be of order $p^{-1/2}$. Regime 2 is the case $A = 0$."))
show(rs.KernelClustering((1, -0.0625, 1), 1024, SIZES, 4, square=256, equal_norms=True).steps)
d.proposition(
    rs.Prose("If $f_1$ is of order $p^{-1/2}$ and the norms are equal, a standard Wigner matrix $W$ enters:"), "M", "w"
)

d.heading("Regimes 2 and 3 on raw data")
raw = rs.KernelClustering((1, -0.0625, 1), 1024, SIZES, 4, square=256).equivalent
show(raw.steps)
d.assume(
    rs.Prose(
        r"The extreme eigenvalue of the bulk is at least the length of its longest row. The largest $\sqrt p\, |s_i|$ "
        r"grows like $\sqrt{\log n}$, so the bulk has no edge in the limit."
    )
)
d.text(
    rs.Prose(
        r"So the norms act twice. Their term of rank one is $\sqrt p$ times the bulk, and takes the top eigenvector. "
        r"And as the bulk has no edge, at the minimal rates the class eigenvalue ends up inside it, where its "
        r"alignment is shared among many eigenvectors. What has a limit is the measure of that sharing, whose "
        r"transform is $v^\top (M - z)^{-1} v$. At a given $n$, a strong enough signal still makes the second "
        r"eigenvalue. The table below finds it with the norms at their quantiles."
    )
)


def transform(z: Any, square: float, equal_norms: bool = False) -> Any:
    """The imaginary part of v'(sqrt(p) M - z)^-1 v for f'(tau) = 0, n = p and q = square sqrt(p), in the limit."""
    root = LARGE**0.5
    model = rs.KernelClustering((1, 0, 1), LARGE, (LARGE // 2,) * 2, square=square * root, equal_norms=equal_norms)
    return model.resolvent(z / root).imag / root


def flat(rng: np.random.Generator, p: int, square: float, equal_norms: bool = False) -> tuple[Any, Any]:
    """One draw of that sqrt(p) M, and v."""
    points, v = sample(rng, p, delta=(square / p**0.5) ** 0.5, equal_norm=equal_norms)
    f: Any = rs.quadratic_kernel(2, 1, 0, 1)
    K = rs.kernel_matrix(f, points) - (f(0) - f(2)) * np.eye(p)
    K -= K.mean(axis=0)
    return p**0.5 * (K - K.mean(axis=1)[:, None]), v


PLACE, SQUARE = 4 + 3j, 4


def transformed(rng: np.random.Generator, p: int) -> float:
    M, v = flat(rng, p, SQUARE)
    return float((v @ np.linalg.solve(M - PLACE * np.eye(p), v)).imag)


statement = rs.Prose(
    rf"On raw data with $f'(\tau) = 0$, $n = p$ and $q = {SQUARE} \sqrt p$, the imaginary part of "
    rf"$v^\top (\sqrt p\, M - z)^{{-1}} v$ at $z = {PLACE.real:g} + {PLACE.imag:g}i$."
)
spread = d.limit("raw.measure", statement, lambda: transform(PLACE, SQUARE), transformed, sizes=SMALL)
d.text(
    rs.Prose(
        r"Unconfirmed: those values at a given $n$, which have no limit to check. Not covered, and refused: $q$ of "
        r"order $p$ in regimes 2 and 3, where the Wigner term differs between the classes."
    )
)
d.covers("Spectral clustering, a rising kernel and raw data", *rising, spread)

d.heading("Values")


@d.table(
    rs.Prose(
        r"Values for 512 points in each class. A kernel is a formula, or $f_0$, $f_1$ and $f_2$. The threshold is that "
        r"of the first difference alone. In regimes 2 and 3, eigenvalues are multiplied by $\sqrt p$. The last row "
        "is an approximation, and no limit."
    ),
    ["kernel", rs.Prose("$p$"), "difference", "norms", "edge", "threshold", "spike", "alignment"],
)
def limits() -> Any:
    cases: list[tuple[Any, int, dict[str, Any], bool]] = [
        ("exp(-t/2)", 512, {"mean_gap2": 6}, False),
        ("sqrt(t)", 512, {"mean_gap2": 6}, False),
        ((1, -0.5, 1), 1024, {"mean_gap2": 6, "trace": 64}, False),
        ((1, -0.0625, 1), 1024, {"mean_gap2": 4, "square": 256}, True),
        ((1, 0, 1), 1024, {"square": 368.64}, True),
        ((1, 0, 1), 1024, {"square": 900}, False),
    ]
    names = {"mean_gap2": r"\lVert\mu\rVert^2", "trace": r"\operatorname{tr} \Delta_C", "square": "q"}
    for kernel, p, difference, equal_norms in cases:
        model = rs.KernelClustering(kernel, p, SIZES, equal_norms=equal_norms, approximate=True, **difference)
        same = rs.KernelClustering(kernel, p, SIZES, equal_norms=equal_norms, approximate=True)
        alone = same.threshold(next(iter(difference)))
        text = rs.Prose(", ".join(f"${names[name]} = {value}$" for name, value in difference.items()))
        unit, norms = 1 if model.regime == 1 else p**0.5, "equal" if equal_norms else "raw"
        yield [str(kernel), p, text, norms, unit * model.edge(), alone, unit * model.spike(), model.alignment()]


@d.figure("transition", rs.Prose(r"The alignment for $\exp(-t/2)$ at $n = 2p$, with single runs at $p = 200$."))
def transition(figure: Any, rng: np.random.Generator) -> None:
    def model(gap2: float) -> Any:
        return rs.KernelClustering("exp(-t/2)", 200, (200, 200), gap2)

    axes, threshold, gaps = figure.subplots(), model(1).threshold(), np.linspace(0.5, 16, 32)
    grid = threshold + (16 - threshold) * np.linspace(0, 1, 16)[1:] ** 2
    axes.plot([0, threshold, *grid], [0, 0, *(model(gap2).alignment() for gap2 in grid)])
    run = aligned("exp(-t/2)")
    axes.plot(gaps, [run(rs.Mixture.near_identity(200, (200, 200), gap2), rng)[0] for gap2 in gaps], "o")
    axes.axvline(threshold, color="grey", linestyle=":")
    axes.set(xlabel=r"$|\mu|^2$", ylabel="alignment")


@d.figure(
    "measure",
    rs.Prose(
        r"Where the class indicator lies in the spectrum of $\sqrt p\, M$, for $f'(\tau) = 0$, $n = p$ and "
        r"$q = 9 \sqrt p$: the imaginary part of $v^\top (\sqrt p\, M - z)^{-1} v/\pi$ at $z = x + i/2$. Lines "
        r"are limits, and dots are single runs at $p = 600$."
    ),
)
def measure(figure: Any, rng: np.random.Generator) -> None:
    axes, z = figure.subplots(), np.linspace(-10, 14, 97) + 0.5j
    for label, equal_norms in (("equal norms", True), ("raw", False)):
        (line,) = axes.plot(z.real, transform(z, 9, equal_norms) / np.pi, label=label)
        M, v = flat(rng, 600, 9, equal_norms)
        values, vectors = np.linalg.eigh(M)
        found = (v @ vectors) ** 2 @ (1 / (values[:, None] - z[::2])).imag
        axes.plot(z.real[::2], found / np.pi, ".", color=line.get_color())
    axes.set(xlabel="$x$", ylabel="density of alignment")
    axes.legend()
