"""The least-squares support vector machine: its leading term, errors and rates in three regimes."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._kernel_cases import BENT, Case, Cases, relative_gap, third_derivative_verb
from rmtsym.derivations._two_classes import PAPER, error_rate, gauss, new_points

import rmtsym as rs

d = rs.Derivation("lssvm", "The least-squares support vector machine", source=PAPER, section="3.2.2", cost=5)
HALF, QUARTER = sp.S.Half, sp.Rational(1, 4)
first, second, third = map(rs.LeastSquaresSVM, (1, 2, 3))
sphere = rs.LeastSquaresSVM(3, equal_norms=True)
g = first.mixture

d.heading("From the algorithm to a statistic")
d.show(first.reduction)
n, gamma = sp.Symbol("n", positive=True, integer=True), sp.Symbol("gamma", positive=True)
K, k, y, one = rs.symmetric("K", n), rs.vector("k", n), rs.vector("y", n), rs.ones(n)
P = sp.Identity(n) - one * one.T / n
CENTRED = {rs.symmetric("K_c", n): P * K * P, rs.vector("k_c", n): P * (k - K * one / n)}
next_term = d.identity(
    "next-term",
    rs.Prose("With $K_c$ and $k_c$ written out, $R_2$ is the second-order term of the series of $S$."),
    lambda: rs.normal_form(first.machine.series.next_term - first.machine.following.xreplace(CENTRED)) == 0,
)
SMALL = rs.Mixture(([1, 0, -1], [0, 1, 0]), (1, [1, 2, 1]), (3, 4))
X1, X2 = SMALL.training(np.random.default_rng(0))
NEW = np.array([0.5, -1, 2])


@cache
def constants(sizes: tuple[int, ...], ridge: float) -> list[float]:
    return [float(x.subs({g.n1: sizes[0], g.n2: sizes[1], gamma: ridge})) for x in (first.threshold, first.scale)]


def three_forms() -> tuple[list[float], list[float]]:
    """Equation (5), its centred form and its first-order term, against the algorithm."""
    points = np.vstack([X1, X2])
    given = {K: rs.kernel_matrix(gauss, points), k: rs.kernel_matrix(gauss, points, NEW)[:, 0], gamma: 2}
    given[y] = np.repeat([1, -1], SMALL.sizes)
    centred = first.machine.score.xreplace(dict(zip((K, k), CENTRED.values(), strict=True)))
    pinned = SMALL.values | dict(zip((*g.samples, g.x), (X1, X2, NEW), strict=True))
    statistic = rs.draw(first.score(gauss), pinned, 1, 0, given=1)[0]
    threshold, scale = constants(SMALL.sizes, 1e-6)
    exact, slight = (rs.lssvm_scores(X1, X2, NEW, gauss, ridge)[0] for ridge in (2, 1e-6))
    forms = rs.evaluate([first.machine.score, centred], given)
    return [*forms, statistic], [exact, exact, (slight - threshold) / scale]


algorithm = d.identity(
    "algorithm",
    rs.Prose(r"On data, $S$ and its form in $K_c$ are what the algorithm computes, and so is $T$ as $\gamma \to 0$."),
    three_forms,
    tolerance=1e-5,
)


GAMMA = 0.1
SIZES, FEW = (24, 48, 96, 192), (32, 48, 80, 128)
# In regime 1 the variance has a bias near 200/p, and a second order that is half as large at p = 24.
LARGER = (48, 96, 192, 384)


def statistic(scores: np.ndarray, setting: Case, ridge: float) -> np.ndarray:
    threshold, scale = constants(setting.classes.sizes, ridge)
    return (scores.reshape(2, -1) - threshold) / scale


def trained(setting: Case, rng: np.random.Generator) -> dict[str, Any]:
    """One machine, on 200 new points of each class."""
    points = new_points(setting.classes, 200, rng)
    first, second = setting.classes.training(rng)
    scores = rs.lssvm_scores(first, second, points, setting.f, GAMMA)
    return setting.measured(statistic(scores, setting, GAMMA), first, second, points) | {"at-zero": error_rate(scores)}


cases = Cases(
    d,
    "LS-SVM",
    trained,
    {
        "regime-1": lambda p: Case(first, p, (2, 2 * p**0.5, 0.4), (1, -1, 1)),
        "unequal": lambda p: Case(first, p, (4, 0, 0), (1, -1, 1), shares=(0.5, 1)),
        "regime-2": lambda p: Case(second, p, (0, 0, 2 * p**-0.25), (1, 0, 1)),
        "bent": lambda p: Case(second, p, (0, 0, 2 * p**-0.25), (1, 0, 1), bent=True),
        "regime-3": lambda p: Case(sphere, p, (2, 0, 1.5 * p**-0.25), (1, -(p**-0.5), 1)),
        "linear": lambda p: Case(first, p, (0, 4 * p**0.5, 0), (1, -0.5, 0)),
        "increasing": lambda p: Case(first, p, (4, 0, 0), (1, 0.5, 1)),
        "alpha+": lambda p: Case(sphere, p, (2, 0, 2 * p**-0.25), (1, 2 * p**-0.5, 1)),
    },
)


def simulated(case: str, *quantities: str, sizes: tuple[int, ...] = SIZES) -> list[Any]:
    names = {"signal": "signal of $T$", "variance": "variance of $T$ over new points", "error": "error"}
    statement = f"The {{}} of the machine trained with $\\gamma = {GAMMA}$ tends to its formula."
    return [cases.claim(case, what, statement.format(names[what]), sizes) for what in quantities]


def remainders(rng: np.random.Generator, p: int, ridge: float = 1) -> list[float]:
    """In each regime, how far a trained machine's statistic is from T, which is its limit as gamma -> 0."""
    found = []
    for setting in (cases.at(f"regime-{regime}", p) for regime in (1, 2, 3)):
        first, second = setting.classes.training(rng)
        data = (first, second, new_points(setting.classes, 32, rng), setting.f)
        found.append(relative_gap(*(statistic(rs.lssvm_scores(*data, x), setting, x) for x in (1e-4, ridge))))
    return found


remainder = d.limit(
    "remainder",
    rs.Prose(r"In each regime, at $\gamma = 1$, the remainder of a trained machine over the noise of $T$ tends to 0."),
    [0, 0, 0],
    remainders,
    scale=1,
    sizes=(64, 96, 160, 256),
)


@d.table(
    rs.Prose(
        r"The remainder of trained machines over the noise of $T$: the mean of 8 runs, on the classes of the claims."
    ),
    [rs.Prose(r"$\gamma$"), rs.Prose("$p$"), "regime 1", "regime 2", "regime 3"],
    label="simulated",
)
def measured_remainders(rng: np.random.Generator) -> Iterator[list[Any]]:
    for ridge, p in ((GAMMA, 64), (GAMMA, 256), (1, 64), (1, 256)):
        yield [f"{ridge:g}", p, *(f"{x:.2g}" for x in np.mean([remainders(rng, p, ridge) for _ in range(8)], axis=0))]


d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
setting_step, *other_steps = first.rates.steps
d.assume(rs.Prose(setting_step.text + " $T$."))
d.show([*other_steps, first.remainder_step])
d.proposition(
    rs.Prose(
        r"Let the spectra be bounded above and below, $n_a \asymp p$, the kernel $f$ smooth, and the ridge of order "
        "$n$. Up to a constant and a positive factor, the score of LS-SVM is then close to a contrast $T$ of means "
        r"of the kernel. If $f'(\tau) \neq 0$, the means of $T$ in the two classes differ, to leading order, by"
    ),
    "signal",
)
usual = simulated("regime-1", "signal", "variance", "error", sizes=LARGER)
rates1 = cases.check_rates(first, usual, note="Printed with AND between the first two; either suffices.")
FIRST_RULE = "Section 3.2.2, first rule"
d.erratum(
    "A14",
    rs.Prose(
        r"In (i), the rates for $\mu$ and $\operatorname{tr}\Delta C$ are joined by OR, not AND: either is enough."
    ),
    rates1.minimal["norm_mu"],
    place=FIRST_RULE,
    exponent=None,
)
d.erratum(
    "A13",
    rs.Prose(
        r"The threshold 0 needs $n_1 = n_2$. In general it is $(n_1 - n_2)/n$: at 0, and at the minimal rates, every "
        "point goes to the larger class."
    ),
    cases.claim("unequal", "error", "With unequal classes, the error at that threshold tends to its formula.", SIZES),
    place="Section 3.2.2, Equation (5)",
    kind="condition",
    observe="at-zero",
)
CURVED = rs.Prose(r"The rates for the covariances need $f''(\tau) \neq 0$. The kernel $f(t) = -t$ never sees a trace.")
chance = cases.claim(
    "linear", "error", r"With $f''(\tau) = 0$, traces that differ by $4\sqrt{p}$ leave chance.", FEW, 0.5
)
d.check_rates(
    first.score(lambda t: -t),
    name="linear",
    printed={"trace_dC": HALF},
    errata={"trace_dC": ("A15", CURVED, FIRST_RULE, "condition")},
    rests_on=[*usual, chance],
    show=False,
    row=False,
)
d.remark(
    "A16",
    rs.Prose(r"Signs matter too: with $f'(\tau) > 0$, the machine is worse than chance on the means."),
    cases.claim("increasing", "error", r"With $f'(\tau) > 0$ the error tends to its formula, above 1/2.", FEW),
    place=FIRST_RULE,
)
d.remark(
    "A18",
    rs.Prose(
        r"The oracle's covariance rate is reached in one case: $\Delta C = I/\sqrt{p}$ has "
        r"$\operatorname{tr}\Delta C^2 = 1$ and is seen through its trace."
    ),
    rates1.minimal["trace_dC"],
    place="Section 3.2.2, after the rules",
)

d.heading(rs.Prose(r"Regime 2: $f'(\tau) = 0$"))
d.text("The setting and the statistic are those of regime 1.")
d.show([*second.rates.steps[1:], second.remainder_step])
d.text(
    rs.Prose(
        r"Now take $\mu = 0$, a bounded $\operatorname{tr}\Delta C$ and $\operatorname{tr}\Delta C^2 \asymp p^{1/2}$."
    )
)
d.show(second.rates.at(trace_dC=0, trace_dC2=HALF).given_norm_steps)
d.derive(
    rs.Prose(
        r"The error is the mean of $Q((M_1 + h_1)/\sqrt{W_1})$ over $z$. At this rate the leading terms "
        f"{third_derivative_verb(second, third, sphere)} "
        r"$f'''(\tau)$, here and in regime 3."
    )
)
bent = cases.claim("bent", "error", BENT, SIZES)
flat = simulated("regime-2", "signal", "error")
rates2 = cases.check_rates(second, flat, points=[{"trace_dC": QUARTER, "trace_dC2": HALF}])
d.erratum(
    "A17",
    rs.Prose(
        r"With $f'(\tau) = 0$, $\operatorname{tr}\Delta C = o(\sqrt{p})$ is too weak on raw data. A growing trace adds "
        r"the noise $h_1$ before it adds signal, so it must stay bounded, or the norms must be equalised."
    ),
    rates2.points[0],
    place="Section 3.2.2, second rule",
    kind="condition",
    exponent=0,
)

d.heading(rs.Prose(r"Regime 3: $f'(\tau)$ of order $p^{-1/2}$"))
both = sphere.rates.at(norm_mu=0, trace_dC2=HALF)
d.derive(
    rs.Prose(
        rf"The minimal rates are now $\lVert\mu\rVert \asymp {rs.latex(g.p ** third.rates.minimal['norm_mu'])}$ and "
        rf"$\operatorname{{tr}}\Delta C^2 \asymp p^{{{third.rates.minimal['trace_dC2']}}}$. When every point is "
        rf"rescaled to one norm, the score is {'' if both.gaussian else 'not known to be '}asymptotically Gaussian, and"
    ),
    rs.equation(sp.Symbol("M_1") - sp.Symbol("M_2"), both.asymptotic.signal),
    rs.equation(sp.Symbol("V_1"), both.asymptotic.variances[0]),
)
d.show(sphere.remainder_step)
tuned = simulated("regime-3", "variance", "error")
rates3 = cases.check_rates(third, tuned + flat)
d.remark(
    "A32",
    rs.Prose(
        r"The sign of $\alpha$ in Quad is not given. With a distance kernel it must be negative: a positive one sets "
        "the signal of the means against that of the covariances."
    ),
    cases.claim("alpha+", "error", r"With $\alpha > 0$ the two signals cancel here, and leave chance.", FEW),
    place="Table 1, caption",
)

d.covers("Equation (5)", algorithm, next_term, remainder, *usual, note="Erratum A13.")
d.covers(
    rs.Prose(r"LS-SVM rates for $f'(\tau) \neq 0$"),
    *rates1.minimal.values(),
    note="Errata A14 and A15; remarks A16 and A18.",
)
d.covers(rs.Prose(r"LS-SVM rate for $f'(\tau) = 0$"), rates2.minimal["trace_dC2"], *flat, bent, note="Erratum A17.")
d.covers(rs.Prose(r"LS-SVM rates for $f'(\tau) \asymp p^{-1/2}$"), *rates3.minimal.values(), *tuned, note="Remark A32.")
d.covers(
    "Remark 2", flat[-1], rates2.minimal["trace_dC2"], note="A kernel with a minimum at τ sees smaller differences."
)
