"""Kernel spectral clustering: its rates, the threshold beyond them, and the alignment of its eigenvector."""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

import rmtsym as rs

d = rs.Derivation(
    "clustering",
    "Kernel spectral clustering",
    source="Classification asymptotics in the random matrix regime",
    section="3.2.5",
)
HALF = sp.S.Half
SIZES, WIDE = (48, 96, 192, 384), (256, 448, 832, 1536)
# An alignment of 0 has no relative error, and is held to 0.02.
VANISHES: dict[str, Any] = {"scale": 1, "tolerance": 0.02}


def rates(orders: dict[int, Any], equal_norms: bool = False) -> Any:
    g, f = rs.GaussianMixture(equal_norms=equal_norms), rs.kernel("f", orders=orders)
    return rs.clustering_rates(g, lambda x, y: f(rs.dot(x - y, x - y) / g.p))


class Case(NamedTuple):
    """f, f' and f'' at tau, |mu|^2, tr dC, and tr dC^2 of the traceless part. A class has p/`per_point` points."""

    kernel: tuple[float, float, float]
    gap2: float = 0
    trace: float = 0
    square: float = 0
    equal_norms: bool = False
    per_point: int = 2


# With equal norms the bias of an alignment is about 8/tr dC^2, so those cases have a large p and few points.
CASES = {
    "means": lambda p: Case((1, -0.5, 0.03125), gap2=16),
    "weak": lambda p: Case((1, -0.5, 0.25), gap2=0.5),
    "traces": lambda p: Case((1, -0.5, 0.75), trace=5 * p**0.5),
    "plain": lambda p: Case((2, -0.5, 0.75), trace=4 * p**0.5),
    "sphere": lambda p: Case((1, 0, 1), square=48 * p**0.5, equal_norms=True, per_point=8),
    "mixed": lambda p: Case((1, -(p**-0.5), 1), 16, square=48 * p**0.5, equal_norms=True, per_point=8),
    "raw": lambda p: Case((1, 0, 1), square=9 * p**0.5),
}


@cache
def predicted(case: str, matrix: str = "centred", equal_norms: bool = False) -> dict[str, float]:
    """The limits, which the formulas have reached at this dimension."""
    p = 2**24
    kernel, gap2, trace, square, sphere, per_point = CASES[case](p)
    sphere |= equal_norms
    model = rs.KernelClustering(kernel, p, [p // per_point] * 2, gap2, trace, square or None, 1, sphere, matrix)
    return {"spike": (p**0.5 if sphere else 1) * model.spike(), "alignment": model.alignment()}


def clustered(rng: np.random.Generator, p: int, case: str) -> dict[str, float]:
    """One run of the algorithm."""
    kernel, gap2, trace, square, sphere, per_point = CASES[case](p)
    size = p // per_point
    classes = rs.Mixture.near_identity(p, (size, size), gap2, trace, (square / p) ** 0.5, equal_norm=sphere)
    points = np.vstack(classes.training(rng))
    f: Any = rs.quadratic_kernel(2, *kernel)
    # The spike moves with the sample's own distances. Their deviations have mean 0, and taking them off cuts the noise.
    control = 0.0
    if not sphere and gap2:
        control = (np.sum((points[:size].mean(axis=0) - points[size:].mean(axis=0)) ** 2) - gap2 - 2 * p / size) / 4
    if trace:
        spread = np.mean((np.sum(points**2, axis=1) - p) ** 2) / p - 2 - trace**2 / (2 * p**2) - trace**2 / (4 * p)
        control = spread * (kernel[2] - (kernel[1] ** 2 / kernel[0] if case == "plain" else 0))
    if case == "plain":
        return {"spike": rs.kernel_eigenpairs(points, f, 2, "plain")[0][1] - f(0) + f(2) - control}
    values, vectors = rs.kernel_eigenpairs(points, f)
    return {
        "spike": (p**0.5 if sphere else 1) * (values[0] - f(0) + f(2) - control),
        "alignment": (vectors[:, 0] @ np.repeat([1, -1], size)) ** 2 / (2 * size),
    }


def claim(case: str, what: str, statement: str, predict: Any = None, sizes: Any = SIZES, **margin: Any) -> Any:
    predict = (lambda: predicted(case)[what]) if predict is None else predict
    margin = {"tolerance": 0.025, **margin}
    return d.limit(
        f"{case}.{what}", rs.Prose(statement), predict, clustered,
        observe=what, at={"case": case}, sizes=sizes, budget=1000, **margin,
    )  # fmt: skip


def both(case: str, place: str, sizes: Any = SIZES) -> list[Any]:
    return [claim(case, what, f"The {what} of $M$, {place}.", sizes=sizes) for what in ("spike", "alignment")]


d.heading("The equivalent matrix")
example = rs.KernelClustering((1, -0.5, 1), 1024, (512, 512), mean_gap2=6)
d.show(example.steps)

d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
first = rates({})
means, traces = both("means", "for classes that differ in their means"), both("traces", "for a difference of traces")
printed = {"norm_mu": 0, "trace_dC": HALF, "trace_dC2": 1}
regime1 = d.check_rates(first, name="regime1", method="Clustering, f'(τ) ≠ 0", printed=printed, rests_on=means + traces)

for matrix in ("plain", "laplacian"):
    d.show(rs.KernelClustering((1, -0.5, 1), 1024, (512, 512), 6, matrix=matrix).steps[:2])
plain = claim("plain", "spike", "The second eigenvalue of $K$ itself.", lambda: predicted("plain", "plain")["spike"])
d.erratum(
    "9",
    rs.Prose(
        r"The choice of matrix matters. The top eigenvector of $K$ is nearly constant, and its other spikes see traces "
        r"through $f'' - f'^2/f$, not $f''$ as in LS-SVM. That factor is 0 for $\exp(-t/2)$."
    ),
    plain,
    predict=lambda: predicted("plain")["spike"],
)
weak = claim("weak", "alignment", r"With $|\mu|^2 = 1/2$ and $n = p$, the alignment tends to 0.", **VANISHES)
threshold = rs.KernelClustering((1, -0.5, 0.25), 1024, (512, 512)).threshold()
PRINTED = 0.1
d.erratum(
    "10",
    rs.Prose(
        rf"Reaching the rate is not enough, since there is a threshold: here $|\mu|^2 > {threshold:.4g}$. The printed "
        rf"claim is read as an alignment of {PRINTED}, which is an error of "
        rf"{math.erfc((PRINTED / (1 - PRINTED) / 2) ** 0.5) / 2:.0%}."
    ),
    weak,
    predict=PRINTED,
)

d.heading(rs.Prose(r"Regimes 2 and 3: $f'(\tau)$ zero, or of order $p^{-1/2}$"))
second, third = rates({1: None}, True), rates({1: -HALF}, True)
flat = rs.KernelClustering((1, 0, 1), 1024, (512, 512), square=400, equal_norms=True)
d.show([step for step in flat.steps if step not in example.steps])
sphere = both("sphere", r"for equal norms and $f'(\tau) = 0$; eigenvalues are multiplied by $\sqrt p$", WIDE)
mixed = both("mixed", r"for equal norms and $f'(\tau) = -1/\sqrt p$, with both kinds of difference", WIDE)
on_sphere = partial(d.check_rates, note="On data of equal norms.", show=False)
regime2 = on_sphere(
    second, name="regime2", method="Clustering, f'(τ) = 0", printed={"trace_dC2": HALF}, rests_on=sphere
)
printed = {"norm_mu": 0, "trace_dC2": HALF}
regime3 = on_sphere(third, name="regime3", method="Clustering, f'(τ) ~ 1/√p", printed=printed, rests_on=mixed)
raw = claim(
    "raw", "alignment", r"On raw data with $f'(\tau) = 0$, the top eigenvector ignores the classes.", 0, **VANISHES
)
d.erratum(
    "11",
    rs.Prose(
        r"Regime 2 needs data of equal norms. On raw data the norms make a spike of order 1, and the class spike is of "
        r"order $p^{-1/2}$."
    ),
    raw,
    predict=lambda: predicted("raw", equal_norms=True)["alignment"],
)
d.text(
    rs.Prose(
        r"Not covered, and refused: spikes on raw data in regimes 2 and 3, $f'(\tau) > 0$, and "
        r"$q$ of order $p$ in regimes 2 and 3. The simulations use quadratic kernels. On raw data "
        r"their spikes are corrected by a control variate of mean 0."
    )
)

d.covers("Spectral clustering, minimal rates", *(c for r in (regime1, regime2, regime3) for c in r.minimal.values()))
d.covers("Spectral clustering, regime 1", *means, *traces, plain, weak, note="Errata 9 and 10.")
d.covers("Spectral clustering, regimes 2 and 3", *sphere, *mixed, raw, note="Erratum 11.")


@d.table(
    rs.Prose(r"Limits for 512 points in each class. For equal norms, eigenvalues are multiplied by $\sqrt p$."),
    ["kernel", "p", "difference", "edge", "spike", "alignment"],
)
def limits() -> Any:
    cases: list[tuple[Any, int, str, dict[str, Any]]] = [
        ("exp(-t/2)", 512, r"$\ell = 6$", {"mean_gap2": 6}),
        ((1, -0.5, 1), 1024, r"$\ell = 6$, $t = 64$", {"mean_gap2": 6, "trace": 64}),
        ((1, 0, 1), 1024, "$q = 368.64$, equal norms", {"square": 368.64, "equal_norms": True}),
        (
            (1, -0.0625, 1),
            1024,
            r"$\ell = 4$, $q = 256$, equal norms",
            {"mean_gap2": 4, "square": 256, "equal_norms": True},
        ),
    ]
    for kernel, p, text, options in cases:
        model, unit = rs.KernelClustering(kernel, p, (512, 512), **options), 32 if "equal_norms" in options else 1
        yield [str(kernel), p, rs.Prose(text), unit * model.edge(), unit * model.spike(), model.alignment()]


@d.figure("transition", rs.Prose(r"The alignment for $\exp(-t/2)$ at $n = 2p$, with single runs at $p = 200$."))
def transition(figure: Any, rng: np.random.Generator) -> None:
    def model(gap2: float) -> Any:
        return rs.KernelClustering("exp(-t/2)", 200, (200, 200), gap2)

    def run(gap2: float) -> float:
        points = np.vstack(rs.Mixture.near_identity(200, (200, 200), gap2).training(rng))
        top = rs.kernel_eigenpairs(points, lambda t: np.exp(-t / 2))[1][:, 0]
        return float(np.mean(top * np.repeat([1, -1], 200)) ** 2 * 400)

    axes, threshold, gaps = figure.subplots(), model(1).threshold(), np.linspace(0.5, 16, 32)
    grid = threshold + (16 - threshold) * np.linspace(0, 1, 16)[1:] ** 2
    axes.plot([0, threshold, *grid], [0, 0, *(model(gap2).alignment() for gap2 in grid)])
    axes.plot(gaps, [run(gap2) for gap2 in gaps], "o")
    axes.axvline(threshold, color="grey", linestyle=":")
    axes.set(xlabel=r"$|\mu|^2$", ylabel="alignment")
