"""The limiting error of an extreme learning machine on a Gaussian mixture, at every ridge."""

from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st
from rmtsym.derivations._two_classes import PAPER, error_rate

import rmtsym as rs

d = rs.Derivation(
    "elm-ridge", "Extreme learning machines: the error at every ridge", source=PAPER, section="3.2.3", cost=5
)
machine = cache(rs.ExtremeLearningMachine)

d.text("The classes are at the minimal rates or closer. The coefficients shown are those of ReLU with an intercept.")
d.show(machine("relu", True).discrimination.error_steps)
d.proposition(
    rs.Prose(
        r"Let the covariances be multiples of $I$, unless the activation sees only one of $x$ and its norm. "
        r"At the minimal rates, the machine with $m$ features and the ridge $\gamma$ acts as a regression of the "
        r"labels $y$, with the ridge $\nu = \lambda + \omega$, on $q = p + 2$ Gaussian features $\Phi$. These have "
        r"the mean $d_a$ and the covariance $\Sigma_a$ in class $a$, and $\omega$ is what the diagonal of the kernel "
        r"matrix adds. With $\Gamma = (\Phi^\top\Phi + \nu I)^{-1}$ and $u = \Phi^\top y$, the output in class $a$ "
        "has the mean $M_a$ and the variance $V_a$:"
    ),
    "M_a",
    "V_a",
    "gamma",
    "A",
)
d.text(
    rs.Prose(
        r"The errors are $Q(M_1/\sqrt{V_1})$ and $Q(-M_2/\sqrt{V_2})$; with unequal sizes, an intercept adds the mean "
        r"label to $M_a$. The features $x_i$ and $s_i$ are independent in the limit if the covariances are multiples "
        r"of $I$, and only one of them is present if $\alpha$ or $\eta$ is zero. That leaves ReLU with an intercept on "
        "other covariances. There the two are only uncorrelated, so the formula is not derived; the last claim "
        "simulates it."
    )
)


@d.table(
    rs.Prose(r"The classes of the claims. A list repeats along a vector or a diagonal, and $m = 2p$."),
    ["kind", "classes", rs.Prose("$n_1, n_2$")],
    "assumed",
    appendix=True,
)
def kinds() -> Any:
    every_way = r"\pm[1.2, 0]/\sqrt{p}, [0.6, 0.6, 1.4, 1.4] \pm (0.7/\sqrt{p} + [0.3, -0.3])"
    laws = {"mean": r"\pm\mathbf{1}/\sqrt{p}, I", "scale": r"0, (1 \pm 1/\sqrt{p}) I", "shape": r"0, I \pm [-0.6, 0.6]"}
    for kind, law in (laws | {"every way": every_way}).items():
        yield [kind, rs.Prose(rf"$\mathcal{{N}}({law})$"), rs.Prose("$p, p$" if kind in laws else "$p, 5p/4$")]


@cache
def classes(p: int, kind: str) -> rs.Mixture:
    """Classes at the minimal rates. Those that differ in every way also differ in size, and are not isotropic."""
    if kind == "every way":
        mean, spectrum = np.resize([1.2, 0], p) / p**0.5, np.resize([0.6, 0.6, 1.4, 1.4], p)
        half = 0.7 / p**0.5 + np.resize([0.3, -0.3], p)
        return rs.Mixture((mean, -mean), (spectrum + half, spectrum - half), (p, 5 * p // 4))
    gaps = {"mean": {"mean_gap2": 4}, "scale": {"trace": 2 * p**0.5}, "shape": {"delta": 1.2}}
    return rs.Mixture.near_identity(p, (p, p), **gaps[kind])


def predicted(p: int, name: str, intercept: bool, kind: str, ridge: Any) -> Any:
    return np.mean(machine(name, intercept).discrimination.limiting_errors(classes(p, kind), 2 * p, ridge), axis=0)


def error(rng: Any, p: int, name: Any, intercept: bool, kind: str, ridge: float) -> float:
    return error_rate(rs.sample_elm(classes(p, kind), 2 * p, name, ridge, rng, intercept, max(100, 2 * p), paired=True))


CASES = {
    "mean": ("erf", "erf", False),
    "scale": ("abs", "abs", True),
    "shape": ("cos", "cos", False),
    "every way": ("relu", "ReLU", True),
}
seen = {
    kind: d.limit(
        kind.replace(" ", "-"),
        f"With {label} features and {'an' if intercept else 'no'} intercept, for classes that differ in {kind}, the "
        "mean error approaches the formula.",
        predicted,
        error,
        sizes=(20, 40, 80, 160),
        at={"name": name, "intercept": intercept, "kind": kind, "ridge": 0.1},
        over={"ridge": st.floats(-1.3, 2).map(lambda power: 10**power)},
    )
    for kind, (name, label, intercept) in CASES.items()
}
d.remark(
    "A19",
    rs.Prose(
        r"The scale of $W$ is left open. We take standard normal entries and divide the inputs by $\sqrt p$. Without "
        "that factor, cos features are at chance."
    ),
    d.limit(
        "unscaled",
        rs.Prose(r"Without the factor $1/\sqrt p$, the error of cos features on classes of two shapes tends to 1/2."),
        0.5,
        lambda rng, p: error(rng, p, lambda t: np.cos(p**0.5 * t), False, "shape", 0.1),
        sizes=(20, 40, 80, 160),
    ),
    seen["shape"],
    place="Section 3.2.3, first paragraph",
)


@d.figure(
    "ridge",
    rs.Prose(
        r"The mean error against the ridge in the four cases below, for $p = 120$ and $m = 2p$: the limit (lines), and "
        "the mean of 12 machines (points). The ReLU case has unequal sizes, so a large ridge favours the larger class."
    ),
    height=2.3,
)
def curves(figure: Any, rng: Any) -> None:
    axes, grid = figure.subplots(), np.geomspace(1e-3, 10, 17)
    for kind, (name, label, intercept) in CASES.items():
        (line,) = axes.semilogx(grid, predicted(120, name, intercept, kind, grid), label=f"{label}, {kind}")
        runs = [[error(rng, 120, name, intercept, kind, ridge) for _ in range(12)] for ridge in grid[::4]]
        axes.plot(grid[::4], np.mean(runs, axis=1), ".", color=line.get_color())
    axes.set(xlabel=r"ridge $\gamma$", ylabel="error")
    figure.legend(loc="outside right upper")


d.covers("ELM: its asymptotic performance", *seen.values(), note="Remark A19.")
