"""Kernel spectral clustering: its rates, the threshold beyond them, and the alignment of its eigenvector."""

from functools import cache
from typing import Any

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
SIZES = (32, 64, 128, 192)


def rates(orders: dict[int, Any], equal_norms: bool = False) -> Any:
    g, f = rs.GaussianMixture(equal_norms=equal_norms), rs.kernel("f", orders=orders)
    return rs.clustering_rates(g, lambda x, y: f(rs.dot(x - y, x - y) / g.p))


# Each case has f, f' and f'' at tau, then |mu|^2, tr dC and the entries of dC's traceless part, then whether the norms
# are made equal. Each class has p/2 points.
CASES = {
    "means": lambda p: ((1, -0.5, 0.25), (16, 0, 0), False),
    "weak": lambda p: ((1, -0.5, 0.25), (1, 0, 0), False),
    "traces": lambda p: ((1, -0.5, 0.75), (0, 4 * p**0.5, 0), False),
    "sphere": lambda p: ((1, 0, 1), (0, 0, 4 * p**-0.25), True),
    "mixed": lambda p: ((1, -2 * p**-0.5, 1), (4, 0, 4 * p**-0.25), True),
    "raw": lambda p: ((1, 0, 1), (0, 0, 3 * p**-0.25), False),
}
CASES["plain"] = CASES["traces"]


@cache
def predicted(case: str, p: int, matrix: str = "centred", equal_norms: bool | None = None) -> dict[str, float]:
    kernel, (gap2, trace, delta), sphere = CASES[case](p)
    square = p * delta**2 or None  # no case has both a trace and a traceless part
    sphere = sphere if equal_norms is None else equal_norms
    model = rs.KernelClustering(kernel, p, (p // 2, p // 2), gap2, trace, square, equal_norms=sphere, matrix=matrix)
    unit = p**0.5 if sphere else 1
    return {"spike": unit * model.spike(), "alignment": model.alignment()}


def clustered(rng: np.random.Generator, p: int, case: str) -> dict[str, float]:
    """One run of the algorithm."""
    kernel, distances, sphere = CASES[case](p)
    points = np.vstack(rs.Mixture.near_identity(p, (p // 2, p // 2), *distances, equal_norm=sphere).training(rng))
    f: Any = rs.quadratic_kernel(2, *kernel)
    unit = p**0.5 if sphere else 1
    if case == "plain":
        return {"spike": rs.kernel_eigenpairs(points, f, 2, "plain")[0][1] - f(0) + f(2)}
    values, vectors = rs.kernel_eigenpairs(points, f)
    return {
        "spike": unit * (values[0] - f(0) + f(2)),
        "alignment": np.mean(vectors[:, 0] * np.repeat([1, -1], p // 2)) ** 2 * p,
    }


def claim(case: str, what: str, statement: str, predict: Any = None, sizes: Any = SIZES, scale: float = 0) -> Any:
    predict = (lambda p: predicted(case, p)[what]) if predict is None else predict
    return d.limit(
        f"{case}.{what}", rs.Prose(statement), predict, clustered,
        observe=what, at={"case": case}, sizes=sizes, scale=scale, budget=1500,
    )  # fmt: skip


def both(case: str, place: str) -> list[Any]:
    return [claim(case, what, f"The {what} of $M$, {place}.") for what in ("spike", "alignment")]


d.heading("The equivalent matrix")
example = rs.KernelClustering((1, -0.5, 1), 1024, (512, 512), mean_gap2=6)
d.show(example.steps)
d.text(
    rs.Prose(
        r"A difference of covariances adds $n \kappa Q q\, v v^\top/p^2$ to $M$, and one of traces adds "
        r"$F s s^\top$ with $s = \psi + \sqrt{n \kappa}\, t v/p$. The Wigner term has variance $w$."
    )
)

d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
first = rates({})
d.show(first.steps)
means, traces = both("means", "for classes that differ in their means"), both("traces", "for a difference of traces")
printed = {"norm_mu": 0, "trace_dC": HALF, "trace_dC2": 1}
d.rate_row("Clustering, f'(τ) ≠ 0", first, printed)

d.show(rs.KernelClustering((1, -0.5, 1), 1024, (512, 512), 6, matrix="plain").steps[1:2])
plain = claim(
    "plain", "spike", "The second eigenvalue of $K$ itself.", lambda p: predicted("plain", p, "plain")["spike"],
    sizes=(64, 96, 160, 256),
)  # fmt: skip
d.erratum(
    "9",
    rs.Prose(
        r"The choice of matrix matters. The top eigenvector of $K$ is nearly constant, and its other spikes see traces "
        r"through $f'' - f'^2/f$, not $f''$ as in LS-SVM. That factor is 0 for $\exp(-t/2)$."
    ),
    plain,
    predict=lambda p: predicted("traces", p)["spike"],
)
weak = claim("weak", "alignment", r"With $|\mu| = 1$ and $n = p$, the alignment tends to 0.", scale=0.25)
d.erratum(
    "10",
    rs.Prose(
        r"Reaching the rate is not enough, since there is a threshold: for $C = I$, $\kappa |\mu|^2 > \sqrt{p/n}$. The "
        r"printed claim is read as an alignment of 0.1, which is an error of 37%."
    ),
    weak,
    predict=0.1,
)

d.heading(rs.Prose(r"Regimes 2 and 3: $f'(\tau)$ zero, or of order $p^{-1/2}$"))
second, third = rates({1: None}, True), rates({1: -HALF}, True)
d.show(rs.KernelClustering((1, 0, 1), 1024, (512, 512), square=400, equal_norms=True).steps[2:])
sphere = both("sphere", r"for equal norms and $f'(\tau) = 0$; eigenvalues are multiplied by $\sqrt p$")
mixed = both("mixed", r"for equal norms and $f'(\tau) = -2/\sqrt p$, with both kinds of difference")
d.rate_row("Clustering, f'(τ) = 0", second, {"trace_dC2": HALF}, "On data of equal norms.")
d.rate_row("Clustering, f'(τ) ~ 1/√p", third, {"norm_mu": 0, "trace_dC2": HALF}, "On data of equal norms.")
raw = claim(
    "raw", "alignment", r"On raw data with $f'(\tau) = 0$, the top eigenvector ignores the classes.", 0, scale=0.25
)
d.erratum(
    "11",
    rs.Prose(
        r"Regime 2 needs data of equal norms. On raw data the norms make a spike of order 1, and the class spike is of "
        r"order $p^{-1/2}$."
    ),
    raw,
    predict=lambda p: predicted("raw", p, equal_norms=True)["alignment"],
)
d.text(
    rs.Prose(
        r"Not covered, and refused or outside the formulas: spikes on raw data in regimes 2 and 3, $f'(\tau) > 0$, and "
        r"$\mathrm{tr}\,\Delta C^2$ of order $p$. The simulations use quadratic kernels."
    )
)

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
