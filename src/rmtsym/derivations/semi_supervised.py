"""Graph-based semi-supervised learning: the normalisation that it needs, its errors and its rates."""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp

import rmtsym as rs

d = rs.Derivation(
    "semi-supervised",
    "Semi-supervised learning",
    source="Classification asymptotics in the random matrix regime",
    section="3.2.4",
)
HALF = sp.S.Half
first, second, third = map(rs.SemiSupervised, (1, 2, 3))
g = first.mixture

d.heading("From the algorithm to a statistic")
d.show(first.reduction)
d.text(rs.Prose("Below, $n_1$ and $n_2$ count the labelled points of each class, and $m_1$ and $m_2$ the others."))


def gauss(t: Any) -> Any:
    return sp.exp(-t / 2) if isinstance(t, sp.Expr) else np.exp(-t / 2)


def both_forms() -> tuple[float, float]:
    """G from the kernel matrix, with the uniform walk in place of A, and from the engine's score."""
    classes, rng = rs.Mixture(([1, 0, -1], [0, 1, 0]), (1, 2), (3, 4)), np.random.default_rng(0)
    samples, new = (*classes.training(rng), *classes.training(rng)), np.array([0.5, -1, 2])
    K, l = rs.kernel_matrix(gauss, np.vstack([*samples, new])), sum(classes.sizes)
    w = (K / K.sum(axis=0))[l:, :l] @ np.repeat([1 / classes.sizes[0], -1 / classes.sizes[1]], classes.sizes)
    series = len(K) * np.linalg.solve(np.eye(len(w)) - 1 / len(K), w)[-1]
    names = (*g.samples, *g.unlabelled.samples, g.x, g.mu1, g.mu2, g.C1, g.C2)
    pinned = dict(zip(names, (*samples, new, 0, 0, 1, 1), strict=True))
    pinned |= {sample.size: len(points) for sample, points in zip(names, samples, strict=False)}
    return series, rs.draw(first.score(gauss), pinned, 1, 0, given=1)[0]


statistic = d.identity("statistic", rs.Prose("On data, $G$ is the first term of the series."), both_forms)


def definition_and_algorithm() -> tuple[list[float], list[float]]:
    points = np.random.default_rng(0).standard_normal((12, 3))
    K, y = rs.kernel_matrix(gauss, points), np.repeat([1, 0], (3, 4))
    blocks = {"K_uu": K[7:, 7:], "K_ul": K[7:, :7], "D_u": K[7:].sum(axis=1), "D_l": K[:7].sum(axis=1), "y": y}
    found = rs.semi_supervised_scores(points[:3], points[3:7], points[7:], gauss)[:, 0]
    return list(np.ravel(rs.evaluate(first.propagation.scores, blocks))), list(found)


algorithm = d.identity("algorithm", rs.Prose("On data, $Y$ is what the algorithm computes."), definition_and_algorithm)

# Each case has a model, then |mu|^2, tr dC and the entries of dC's traceless part, then f, f' and f'' at tau.
CASES = {
    "regime-1": lambda p: (first, (2, 2 * p**0.5, 0.4), (2, -1, 1)),
    "unequal": lambda p: (first, (4, 0, 0), (2, -1, 1)),
    "regime-2": lambda p: (second, (0, 0, 2 * p**-0.25), (2, 0, 1)),
    "gauss": lambda p: (first, (0, 4 * p**0.5, 0), gauss),
}


@cache
def setting(case: str, p: int) -> tuple[rs.SemiSupervised, rs.Mixture, Any]:
    model, distances, kernel = CASES[case](p)
    sizes = (p // 4, p // 2) if case == "unequal" else (p // 2, p // 2)
    return model, rs.Mixture.near_identity(p, sizes, *distances), kernel


@cache
def predicted(case: str, p: int) -> dict[str, Any]:
    model, classes, kernel = setting(case, p)
    found, unit = model.predict(classes, kernel), p if model is first else p**1.5
    means, variances = np.array(found.means) * unit, (np.array(found.deviations) * unit) ** 2
    return {"error": found.error, "signal": means[0] - means[1], "variance": variances.mean()}


def propagated(rng: np.random.Generator, p: int, case: str) -> dict[str, Any]:
    """One run of the algorithm, with p/2 unlabelled points of each class."""
    model, classes, kernel = setting(case, p)
    points = np.vstack([classes.draw(label, p // 2, rng) for label in (1, 2)])
    f = kernel if callable(kernel) else rs.quadratic_kernel(2, *kernel)
    Y = rs.semi_supervised_scores(*classes.training(rng), points, f)
    G = (p + sum(classes.sizes)) * (Y[:, 0] / classes.sizes[0] - Y[:, 1] / classes.sizes[1]).reshape(2, -1)
    G, signs = G * (p if model is first else p**1.5), np.array([[1], [-1]])
    return {
        "error": np.mean(signs * G < 0),
        "undivided": np.mean(signs * (Y[:, 0] - Y[:, 1]).reshape(2, -1) < 0),
        "signal": G[0].mean() - G[1].mean(),
        "variance": G.var(axis=1, ddof=1).mean(),
    }


def claim(case: str, what: str, statement: str = "", sizes: Any = (32, 64, 128, 256)) -> Any:
    statement = statement or f"The {what} of the algorithm's $G$ tends to its formula."
    return d.limit(
        f"{case}.{what}", rs.Prose(statement), lambda p: predicted(case, p)[what], propagated,
        observe=what, at={"case": case}, sizes=sizes, budget=4000,
    )  # fmt: skip


d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
setting_step, *other_steps = first.rates.steps
d.assume(rs.Prose(setting_step.text + " $G$."))
d.show(other_steps)
usual = [claim("regime-1", what) for what in ("signal", "variance", "error")]
rates1 = d.check_rates(
    first.rates,
    name="regime-1",
    method=rs.Prose(r"Semi-supervised, $f'(\tau) \neq 0$"),
    printed={"norm_mu": 0, "trace_dC": HALF, "trace_dC2": 1},
    note=rs.Prose(r"The trace needs $f f'' \neq f'^2$."),
    rests_on=usual,
    show=False,
)
d.erratum(
    "7",
    rs.Prose(
        "No decision rule is printed, and comparing the two scores as they stand sends every point to the class with "
        "more labels. Each must be divided by its class's number of labelled points."
    ),
    claim("unequal", "error", "With twice the labels in one class, the error of $G$ tends to its formula."),
    observe="undivided",
)
unlabelled = d.identity(
    "unlabelled",
    "In every regime the numbers of unlabelled points are absent from the leading terms: those points do not help.",
    lambda: (
        not any(
            sp.Tuple(x.rates.signal, x.rates.bias, *x.rates.variances).has(*g.unlabelled.n.args)
            for x in (first, second, third)
        )
    ),
)

d.heading(rs.Prose(r"Why $\exp(-t/2)$ cannot see traces"))
curvature = first.rates.conditions["trace_dC"].lhs
blind = rs.rates(first.score(gauss))
d.derive(
    rs.Prose(
        r"The trace enters through the factor below, which vanishes for $\exp(-t/2)$. For that kernel the minimal rate "
        rf"of $|\operatorname{{tr}}\Delta C|$ is ${rs.latex(g.p ** blind.minimal['trace_dC'])}$."
    ),
    rs.equation(curvature, first.kernel.substitute(curvature, gauss)),
)
d.text("That kernel is a function of each norm times one of the inner product, and the degrees divide the norms out.")
chance = claim(
    "gauss", "error", r"With $\exp(-t/2)$, traces that differ by $4\sqrt{p}$ leave chance.", (64, 96, 160, 256)
)
rates_gauss = d.check_rates(
    blind,
    name="gauss",
    method=rs.Prose(r"Semi-supervised, $\exp(-t/2)$"),
    printed={"norm_mu": 0, "trace_dC": HALF, "trace_dC2": 1},
    errata={"trace_dC": ("8a", rs.Prose(r"The rates are not those of LS-SVM for $\exp(-t/2)$: it loses the trace."))},
    rests_on=[*usual, chance],
    show=False,
)
d.erratum(
    "8b",
    rs.Prose(
        r"On classes that differ in their traces, LS-SVM with $\exp(-t/2)$ beats chance and this method does not."
    ),
    chance,
    predict=lambda p: rs.LeastSquaresSVM().predict(*setting("gauss", p)[1:]).error,
)

d.heading(rs.Prose(r"Regimes 2 and 3: $f'(\tau)$ zero, or of order $p^{-1/2}$"))


def like_lssvm(model: rs.SemiSupervised) -> bool:
    """Whether the rates, means and variances are those of LS-SVM on the labelled points, with the kernel f/f(tau)."""
    ours, theirs, value = model.rates, rs.LeastSquaresSVM(model.regime).rates, model.derivative(0)
    gaps = [x * value - y for x, y in ((ours.signal, theirs.signal), (ours.bias, theirs.bias))]
    gaps += [x * value**2 - y for x, y in zip(ours.variances, theirs.variances, strict=True)]
    return ours.minimal == theirs.minimal and all(sp.cancel(gap) == 0 for gap in gaps)


d.text(rs.Prose(r"Here $f'(\tau)^2$ is negligible, and the score is that of LS-SVM divided by $f(\tau)$."))
d.derive(
    "In regime 3 the signal is",
    rs.equation(sp.Symbol("M_1") - sp.Symbol("M_2"), third.rates.signal),
)
same = d.identity(
    "like-lssvm",
    rs.Prose(r"In regimes 2 and 3 the minimal rates, means and variances are those of LS-SVM for $f/f(\tau)$."),
    lambda: like_lssvm(second) and like_lssvm(third),
)
flat = [claim("regime-2", "error")]
d.rate_row(rs.Prose(r"Semi-supervised, $f'(\tau) = 0$"), second.rates, {"trace_dC2": HALF})
d.rate_row(rs.Prose(r"Semi-supervised, $f'(\tau) \asymp p^{-1/2}$"), third.rates, {"norm_mu": 0, "trace_dC2": HALF})

d.covers("The semi-supervised scores", algorithm, statistic, *usual, unlabelled, note="Erratum 7.")
d.covers(
    "Semi-supervised rates",
    *rates1.minimal.values(),
    *rates_gauss.minimal.values(),
    same,
    *flat,
    chance,
    note="Errata 8a and 8b.",
)
