"""Graph-based semi-supervised learning: the normalisation that it needs, its errors and its rates."""

from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._kernel_cases import BENT, Case, Cases, relative_gap, third_derivative_verb
from rmtsym.derivations._two_classes import PAPER, PRINTED, error_rate, gauss, new_points

import rmtsym as rs

d = rs.Derivation("semi-supervised", "Semi-supervised learning", source=PAPER, section="3.2.4", cost=5)
first, second, third = map(rs.SemiSupervised, (1, 2, 3))
g = first.mixture

d.heading("From the algorithm to a statistic")
d.show(first.reduction)
d.text(rs.Prose("Below, $n_1$ and $n_2$ count the labelled points of each class, and $m_1$ and $m_2$ the others."))


def first_term(K: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """G at each unlabelled point, with the uniform walk in place of A. The labelled points come first."""
    l = sum(sizes)
    w = (K / K.sum(axis=0))[l:, :l] @ np.repeat([1 / sizes[0], -1 / sizes[1]], sizes)
    return len(K) * np.linalg.solve(np.eye(len(w)) - 1 / len(K), w)


def both_forms() -> tuple[float, float]:
    """G from the kernel matrix, and from the engine's score."""
    classes, rng = rs.Mixture(([1, 0, -1], [0, 1, 0]), (1, 2), (3, 4)), np.random.default_rng(0)
    samples, new = (*classes.training(rng), *classes.training(rng)), np.array([0.5, -1, 2])
    series = first_term(rs.kernel_matrix(gauss, np.vstack([*samples, new])), classes.sizes)[-1]
    pinned = classes.values | dict(zip((*g.samples, *g.unlabelled.samples, g.x), (*samples, new), strict=True))
    return series, rs.draw(first.score(gauss), pinned, 1, 0, given=1)[0]


statistic = d.identity("statistic", rs.Prose("On data, $G$ is the first term of the series."), both_forms)


def definition_and_algorithm() -> tuple[list[float], list[float]]:
    points = np.random.default_rng(0).standard_normal((12, 3))
    K, y = rs.kernel_matrix(gauss, points), np.repeat([1, 0], (3, 4))
    blocks = {"K_uu": K[7:, 7:], "K_ul": K[7:, :7], "D_u": K[7:].sum(axis=1), "D_l": K[:7].sum(axis=1), "y": y}
    found = rs.semi_supervised_scores(points[:3], points[3:7], points[7:], gauss)[:, 0]
    return list(np.ravel(rs.evaluate(first.propagation.scores, blocks))), list(found)


algorithm = d.identity("algorithm", rs.Prose("On data, $Y$ is what the algorithm computes."), definition_and_algorithm)

SIZES, FEW = (32, 64, 128, 256), (24, 48, 96, 192)


def divided(Y: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """G from the algorithm's scores, in one row for each class."""
    return (len(Y) + sum(sizes)) * (Y[:, 0] / sizes[0] - Y[:, 1] / sizes[1]).reshape(2, -1)


def propagated(setting: Case, rng: np.random.Generator) -> dict[str, Any]:
    """One run of the algorithm, with p/2 unlabelled points of each class."""
    points = new_points(setting.classes, setting.p // 2, rng)
    first, second = setting.classes.training(rng)
    Y = rs.semi_supervised_scores(first, second, points, setting.f)
    measured = setting.measured(divided(Y, setting.classes.sizes), first, second, points)
    return measured | {"undivided": error_rate(Y[:, 0] - Y[:, 1])}


cases = Cases(
    d,
    "Semi-supervised",
    propagated,
    {
        "regime-1": lambda p: Case(first, p, (2, 2 * p**0.5, 0.4), (2, -1, 1)),
        "unequal": lambda p: Case(first, p, (4, 0, 0), (2, -1, 1), shares=(0.25, 0.5)),
        "means": lambda p: Case(first, p, (2, 0, 0), gauss),
        "gauss": lambda p: Case(first, p, (0, 4 * p**0.5, 0), gauss),
        "regime-2": lambda p: Case(second, p, (0, 0, 2 * p**-0.25), (2, 0, 1)),
        "regime-2.bent": lambda p: Case(second, p, (0, 0, 2 * p**-0.25), (2, 0, 1), bent=True),
        "regime-3.bent": lambda p: Case(third, p, (2, 0, 1.5 * p**-0.25), (2, -(p**-0.5), 1), bent=True),
    },
)


def claim(case: str, what: str, statement: str = "", sizes: Any = SIZES) -> Any:
    return cases.claim(case, what, statement or f"The {what} of the algorithm's $G$ tends to its formula.", sizes)


def remainders(rng: np.random.Generator, p: int) -> list[float]:
    """In regimes 1 and 2, how far the algorithm's G is from the first term of its series."""
    found = []
    for setting in (cases.at(case, p) for case in ("regime-1", "regime-2")):
        first, second = setting.classes.training(rng)
        samples, sizes = (first, second, new_points(setting.classes, p // 4, rng)), setting.classes.sizes
        series = first_term(rs.kernel_matrix(setting.f, np.vstack(samples)), sizes).reshape(2, -1)
        found.append(relative_gap(series, divided(rs.semi_supervised_scores(*samples, setting.f), sizes)))
    return found


def few_and_many(rng: np.random.Generator, p: int) -> dict[str, Any]:
    """The same labelled and unlabelled points: the unlabelled in eight separate runs, and all in one."""
    setting = cases.at("means", p)
    (first, second), points = setting.classes.training(rng), new_points(setting.classes, p, rng).reshape(2, p, p)

    def run(unlabelled: np.ndarray) -> np.ndarray:
        scores = rs.semi_supervised_scores(first, second, unlabelled.reshape(-1, p), gauss)
        return divided(scores, setting.classes.sizes)

    few, many = np.hstack([run(part) for part in np.split(points, 8, axis=1)]), run(points)
    return {"errors": [error_rate(G) for G in (few, many)], "gap": relative_gap(few, many)}


d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
setting_step, *other_steps = first.rates.steps
d.assume(rs.Prose(setting_step.text + " $G$."))
d.show([*other_steps, first.remainder_step])
d.proposition(
    rs.Prose(
        r"Let the spectra be bounded above and below, and the kernel $f$ smooth, with $f(\tau) > 0$. Let each class "
        "have of the order of $p$ labelled and unlabelled points. Label propagation, with each class's scores "
        r"divided by its number of labels, then decides by a contrast $G$ of means of the kernel. If $f'(\tau) \neq "
        "0$, the means of $G$ in the two classes differ, to leading order, by"
    ),
    "signal",
)
remainder = d.limit(
    "remainder",
    rs.Prose("In regimes 1 and 2, what the first term leaves out of the algorithm's $G$, over its noise, tends to 0."),
    [0, 0],
    remainders,
    scale=1,
    tolerance=0.03,
    sizes=FEW,
)
usual = [claim("regime-1", what) for what in ("signal", "variance", "error")]
rates1 = cases.check_rates(first, usual, note=rs.Prose(r"The trace needs $f f'' \neq f'^2$."))
d.remark(
    "A24",
    rs.Prose(
        "No decision rule is printed. Each score must be divided by its class's number of labelled points: compared as "
        "they stand, they send every point to the class with more labels."
    ),
    claim("unequal", "error", "With twice the labels in one class, the error of $G$ tends to its formula."),
    cases.claim("unequal", "undivided", "There the undivided scores have an error that tends to 1/2.", SIZES, 0.5),
    place="Section 3.2.4, the scores",
)

d.heading("Unlabelled points do not help")
leading = [model.rates.asymptotic for model in (first, second, third)]
formulas = [sp.Tuple(terms.signal, terms.bias, *terms.variances) for terms in leading]
d.derive(
    rs.Prose(
        f"The leading terms of the three regimes {'hold' if sp.Tuple(*formulas).has(*g.unlabelled.n.args) else 'lack'} "
        "$m_1$ and $m_2$. The claims run the algorithm with $p/8$ and with $p$ unlabelled points of each class."
    )
)
unlabelled = [
    d.limit(
        "unlabelled",
        "With few unlabelled points and with eight times as many, the error tends to one formula.",
        lambda p: [cases.at("means", p).predicted["error"]] * 2,
        few_and_many,
        observe="errors",
        sizes=(16, 32, 64, 128),
    ),
    d.limit(
        "unlabelled.scores",
        rs.Prose("What the further points change in the $G$ of a point, over its noise, tends to 0."),
        0,
        few_and_many,
        observe="gap",
        scale=1,
        tolerance=0.03,
        sizes=(16, 32, 64, 128),
    ),
]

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
BLIND = rs.Prose(
    r"The trace has the rate of LS-SVM only if $f f'' \neq f'^2$ at $\tau$. That excludes $\exp(-t/2)$, with which "
    "LS-SVM does reach it."
)
rates_gauss = d.check_rates(
    blind,
    name="gauss",
    method=rs.Prose(r"Semi-supervised, $\exp(-t/2)$"),
    printed=PRINTED[1],
    errata={"trace_dC": ("A25", BLIND, "Section 3.2.4, last sentence", "condition")},
    rests_on=[*usual, chance],
    show=False,
)

d.heading(rs.Prose(r"Regimes 2 and 3: $f'(\tau)$ zero, or of order $p^{-1/2}$"))


def like_lssvm(model: rs.SemiSupervised) -> bool:
    """Whether the rates, means and variances are those of LS-SVM on the labelled points, with the kernel f/f(tau)."""
    ours, theirs, value = model.rates.asymptotic, rs.LeastSquaresSVM(model.regime).rates.asymptotic, model.derivative(0)
    gaps = [x * value - y for x, y in ((ours.signal, theirs.signal), (ours.bias, theirs.bias))]
    gaps += [x * value**2 - y for x, y in zip(ours.variances, theirs.variances, strict=True)]
    return ours.minimal == theirs.minimal and all(sp.cancel(gap) == 0 for gap in gaps)


d.text(rs.Prose(r"Here $f'(\tau)^2$ is negligible, and the score is that of LS-SVM divided by $f(\tau)$."))
d.derive(
    "In regime 3 the signal is",
    rs.equation(sp.Symbol("M_1") - sp.Symbol("M_2"), third.rates.asymptotic.signal),
)
same = d.identity(
    "like-lssvm",
    rs.Prose(r"In regimes 2 and 3 the minimal rates, means and variances are those of LS-SVM for $f/f(\tau)$."),
    lambda: like_lssvm(second) and like_lssvm(third),
)
d.show(third.remainder_step)
d.derive(
    rs.Prose(
        r"At $\operatorname{tr}\Delta C^2 \asymp p^{1/2}$ the leading terms of both regimes "
        f"{third_derivative_verb(second, third)} "
        r"$f'''(\tau)$. Two of the claims run the algorithm with a kernel that is a line plus $\exp(\tau - t)$."
    )
)
flat = [claim("regime-2", "error"), claim("regime-2.bent", "error", BENT, FEW)]
rates2 = cases.check_rates(second, flat)
tuned = [claim("regime-3.bent", "error", BENT, FEW)]
rates3 = cases.check_rates(third, tuned + flat)

d.covers("The semi-supervised scores", algorithm, statistic, remainder, *usual, *unlabelled, note="Remark A24.")
minimal = [claim for rates in (rates1, rates_gauss, rates2, rates3) for claim in rates.minimal.values()]
d.covers("Semi-supervised rates", *minimal, same, *flat, *tuned, chance, note="Erratum A25.")
