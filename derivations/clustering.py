"""Kernel spectral clustering: its rates, the threshold beyond them, and the alignment of its eigenvector."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import CASE_COLUMNS, DIMENSION, NEAR_IDENTITY, PAPER, PRINTED, REGIMES, exactly

import rmtsym as rs

d = rs.Derivation("clustering", "Kernel spectral clustering", source=PAPER, section="3.2.5", cost=5)
HALF, PLACE = sp.S.Half, "Section 3.2.5, first paragraph"
SIZES, WIDE = (48, 96, 192, 384), (256, 448, 832, 1536)
# An alignment of 0 has no relative error, and is held to 0.02.
VANISHES: dict[str, Any] = {"scale": 1, "tolerance": 0.02}


def rates(orders: dict[int, Any], **options: bool) -> Any:
    g, f = rs.GaussianMixture(**options), rs.kernel("f", orders=orders)
    return rs.clustering_rates(g, lambda x, y: f(rs.dot(x - y, x - y) / g.p))


class Case(NamedTuple):
    """f and its derivatives at tau, |mu|^2, tr dC, and tr dC^2 of the traceless part. A class has p/`per_point`."""

    kernel: tuple[float, ...]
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
    "sphere": lambda p: Case((1, 0, 1, 0.5), square=48 * p**0.5, equal_norms=True, per_point=8),
    "mixed": lambda p: Case((1, -(p**-0.5), 1, 0.5), 16, square=48 * p**0.5, equal_norms=True, per_point=8),
    "raw": lambda p: Case((1, 0, 1), square=9 * p**0.5),
}


@d.table(
    rs.Prose(
        rf"The cases of the claims. {NEAR_IDENTITY} The kernel is the polynomial with these derivatives at $\tau = 2$."
    ),
    [*CASE_COLUMNS, rs.Prose(r"$f, f', \dots$"), "norms"],
    "assumed",
    appendix=True,
)
def cases() -> Any:
    for name, case in CASES.items():
        kernel, gap2, trace, square, sphere, per_point = case(DIMENSION)
        distances = exactly(gap2), exactly(trace), sp.sqrt(exactly(square) / DIMENSION)
        yield [name, *distances, DIMENSION / per_point, exactly(*kernel), "equal" if sphere else "as drawn"]


@cache
def predicted(case: str, matrix: str = "centred") -> dict[str, float]:
    """The limits, which the formulas have reached at this dimension."""
    p = 2**24
    kernel, gap2, trace, square, sphere, per_point = CASES[case](p)
    classes, regime = ([p // per_point] * 2, gap2, trace, square or None), 2 if not kernel[1] else 3 if sphere else 1
    model = rs.KernelClustering(kernel[:3], p, *classes, 1, sphere, matrix, regime=regime)
    return {"spike": (p**0.5 if sphere else 1) * float(model.spike()), "alignment": float(model.alignment())}


@cache
def mixture(p: int, case: str) -> rs.Mixture:
    _, gap2, trace, square, sphere, per_point = CASES[case](p)
    return rs.Mixture.near_identity(p, [p // per_point] * 2, gap2, trace, (square / p) ** 0.5, equal_norm=sphere)


def clustered(rng: np.random.Generator, p: int, case: str) -> dict[str, Any]:
    """One run of the algorithm."""
    kernel, gap2, trace, _, sphere, per_point = CASES[case](p)
    size, training = p // per_point, mixture(p, case).training(rng)
    points, controls = np.vstack(training), mixture(p, case).controls(*training)
    taylor = [value / math.factorial(k) for k, value in enumerate(kernel)][::-1]

    def f(t: Any) -> Any:
        return np.polyval(taylor, t - 2)

    # The spike moves with the sample's own distances. Their deviations have mean 0, and taking them off cuts the noise.
    control = 0.0
    if not sphere and gap2:
        control = (np.sum((points[:size].mean(axis=0) - points[size:].mean(axis=0)) ** 2) - gap2 - 2 * p / size) / 4
    if trace:
        spread = np.mean((np.sum(points**2, axis=1) - p) ** 2) / p - 2 - trace**2 / (2 * p**2) - trace**2 / (4 * p)
        control = spread * (kernel[2] - (kernel[1] ** 2 / kernel[0] if case == "plain" else 0))
    if case == "plain":
        second = rs.kernel_eigenpairs(points, f, 2, "plain")[0][1]
        return {"spike": second - f(0) + f(2) - control, "controls": controls}
    values, vectors = rs.kernel_eigenpairs(points, f)
    return {
        "spike": (p**0.5 if sphere else 1) * (values[0] - f(0) + f(2) - control),
        "alignment": (vectors[:, 0] @ np.repeat([1, -1], size)) ** 2 / (2 * size),
        "controls": controls,
    }


def claim(case: str, what: str, statement: str, predict: Any = None, sizes: Any = SIZES, **margin: Any) -> Any:
    predict = (lambda: predicted(case)[what]) if predict is None else predict
    margin = {"tolerance": 0.025, **margin}
    return d.limit(
        f"{case}.{what}",
        rs.Prose(statement),
        predict,
        clustered,
        observe=what,
        controls="controls",
        at={"case": case},
        sizes=sizes,
        **margin,
    )


def both(case: str, place: str, sizes: Any = SIZES) -> list[Any]:
    return [claim(case, what, f"The {what} of $M$, {place}.", sizes=sizes) for what in ("spike", "alignment")]


d.text(
    rs.Prose(
        r"The algorithm takes the top eigenvector of the centred matrix $M$ of $f(\lVert x_i - x_j\rVert^2/p)$. Its "
        r"alignment is its squared cosine with the centred class indicator, and its eigenvalue, less $f(0) - f(\tau)$, "
        r"is the spike. This section finds the rates, and checks spikes and alignments against the algorithm. The next "
        r"derives their formulas."
    )
)

d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
first = rates({})
means, traces = both("means", "for classes that differ in their means"), both("traces", "for a difference of traces")
method = rs.Prose(r"Clustering, $f'(\tau) \neq 0$")
regime1 = d.check_rates(first, name="regime1", method=method, printed=PRINTED[1], rests_on=means + traces)
d.proposition(
    rs.Prose(
        r"Let the spectra be bounded above and below, $n_a \asymp p$ and the kernel $f$ smooth. Where $f'(\tau)$ is 0 "
        "or of order $p^{-1/2}$, let the points have equal norms, with $C_1 + C_2 = 2I$. Spectral clustering works "
        r"once the signal of the classes in the centred kernel matrix reaches the order of its bulk. If $f'(\tau) "
        r"\neq 0$,"
    ),
    "signal",
)

plain = claim("plain", "spike", "The second eigenvalue of $K$ itself.", lambda: predicted("plain", "plain")["spike"])
d.remark(
    "A26",
    rs.Prose(
        r"The choice of matrix matters. The top eigenvector of $K$ is nearly constant, and its other spikes see traces "
        r"through $f'' - f'^2/f$, not $f''$ as in LS-SVM. That factor is 0 for $\exp(-t/2)$."
    ),
    plain,
    place=PLACE,
)
weak = claim("weak", "alignment", r"With $|\mu|^2 = 1/2$ and $n = p$, the alignment tends to 0.", **VANISHES)
d.remark(
    "A27",
    "The paper speaks of orders only. At the minimal rate there is also a threshold, below which the alignment is 0.",
    weak,
    place=PLACE,
)

d.heading(rs.Prose(r"Regimes 2 and 3: $f'(\tau)$ zero, or of order $p^{-1/2}$"))
second, third = (rates({1: order}, equal_norms=True, isotropic=True) for order in (None, -HALF))
d.text(
    rs.Prose(
        r"These regimes need data of equal norms. Rescaling takes the scale out of each covariance, so a trace alone "
        r"is never seen. The rates are for $C_1 + C_2 = 2I$, so $\tau = 2$. With another $C$, a difference "
        r"$\Delta C \propto I$ changes the shape of the covariance too, and that change counts as any other does."
    )
)
sphere = both("sphere", r"for equal norms, $f'(\tau) = 0$ and a cubic $f$", WIDE)
mixed = both("mixed", r"for equal norms, $f'(\tau) = -1/\sqrt p$, a cubic $f$ and both kinds of difference", WIDE)


def on_sphere(found: Any, regime: int, witnesses: list[Any]) -> Any:
    minimal = [step for step in found.steps if " alone " in step.text]
    new = [step for step in minimal if step not in d.blocks]
    change = "the same steps give" if new == minimal else "the rates are the same, but for this"
    d.text(rs.Prose(f"With {REGIMES[regime]}, {change}:"))
    d.show(new)
    return d.check_rates(
        found,
        name=f"regime{regime}",
        method=rs.Prose(f"Clustering, {REGIMES[regime]}"),
        printed=PRINTED[regime],
        note="On data of equal norms.",
        rests_on=witnesses,
        show=False,
    )


regime2 = on_sphere(second, 2, sphere)
regime3 = on_sphere(third, 3, mixed)
raw = claim(
    "raw", "alignment", r"On raw data with $f'(\tau) = 0$, the top eigenvector ignores the classes.", 0, **VANISHES
)
d.remark(
    "A28",
    rs.Prose(
        r"The rate for $f'(\tau) = 0$ is reached on data of equal norms. On raw data the norms make a spike of order "
        r"1, and the class spike is of order $p^{-1/2}$."
    ),
    raw,
    *sphere,
    place=PLACE,
)
d.text(
    rs.Prose(
        r"In the checks, spikes on data of equal norms are multiplied by $\sqrt p$, and those on raw data are "
        r"corrected by control variates of mean 0."
    )
)

d.covers("Spectral clustering, minimal rates", *(c for r in (regime1, regime2, regime3) for c in r.minimal.values()))
d.covers("Spectral clustering, regime 1", *means, *traces, plain, weak, note="Remarks A26 and A27.")
d.covers("Spectral clustering, regimes 2 and 3", *sphere, *mixed, raw, note="Remark A28.")
