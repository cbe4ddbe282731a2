"""The least-squares support vector machine: its leading term, errors and rates in three regimes."""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp

import rmtsym as rs

d = rs.Derivation(
    "lssvm",
    "The least-squares support vector machine",
    source="Classification asymptotics in the random matrix regime",
    section="3.2.2",
)
HALF, QUARTER = sp.S.Half, sp.Rational(1, 4)
first, second, third = map(rs.LeastSquaresSVM, (1, 2, 3))
sphere = rs.LeastSquaresSVM(3, equal_norms=True)
g = first.mixture

d.heading("From the algorithm to a statistic")
d.show(first.reduction)
n, gamma = sp.Symbol("n", positive=True, integer=True), sp.Symbol("gamma", positive=True)
K, k, y, one = rs.symmetric("K", n), rs.vector("k", n), rs.vector("y", n), rs.ones(n)
P = rs.covariance("P", n)
centred, deviation = P * K * P, P * (k - K * one / n)
following = -((gamma / n) ** 2) * rs.dot(y, centred * (k - K * one / n))
PROJECTOR = {P: sp.Identity(n) - one * one.T / n}
next_term = d.identity(
    "next-term",
    rs.Prose("The second-order term of the series involves $K$ only through $PKP$ and $K\\mathbf{1}$."),
    lambda: rs.normal_form(first.series.next_term - following.xreplace(PROJECTOR)) == 0,
)
SMALL = rs.Mixture(([1, 0, -1], [0, 1, 0]), (1, [1, 2, 1]), (3, 4))
X1, X2 = SMALL.training(np.random.default_rng(0))
NEW = np.array([0.5, -1, 2])


def gauss(t: Any) -> Any:
    return sp.exp(-t / 2) if isinstance(t, sp.Expr) else np.exp(-t / 2)


def three_forms() -> tuple[list[float], list[float]]:
    """Equation (5), its centred form and its first-order term, against the algorithm."""
    points = np.vstack([X1, X2])
    given = {K: rs.kernel_matrix(gauss, points), k: rs.kernel_matrix(gauss, points, NEW)[:, 0], gamma: 2}
    given[y] = np.repeat([1, -1], SMALL.sizes)
    resummed = rs.dot(one, y) / n + rs.dot(y, (n / gamma * sp.Identity(n) + centred).inv() * deviation)
    sizes = {g.n1: len(X1), g.n2: len(X2)}
    pinned = dict(zip((*g.samples, g.x, g.mu1, g.mu2, g.C1, g.C2), (X1, X2, NEW, 0, 0, 1, 1), strict=True)) | sizes
    statistic = rs.draw(first.score(gauss), pinned, 1, 0, given=1)[0]
    threshold, scale = (float(x.subs(sizes | {gamma: 1e-6})) for x in (first.threshold, first.scale))
    exact, slight = (rs.lssvm_scores(X1, X2, NEW, gauss, ridge)[0] for ridge in (2, 1e-6))
    forms = rs.evaluate([first.definition, resummed.xreplace(PROJECTOR)], given)
    return [*forms, statistic], [exact, exact, (slight - threshold) / scale]


algorithm = d.identity(
    "algorithm",
    rs.Prose(r"On data, $S$ and its form in $PKP$ are what the algorithm computes, and so is $T$ as $\gamma \to 0$."),
    three_forms,
    tolerance=1e-5,
)


def orders(model: rs.LeastSquaresSVM) -> list[sp.Expr]:
    """The exponents of the next term and of the noise of T, where the covariances can just be told apart."""
    point = {"trace_dC2": model.rates.minimal["trace_dC2"]}
    matrix = rs.clustering_rates(g, lambda a, b: model.kernel(rs.dot(a - b, a - b) / g.p))
    return [sp.Add(x.at(**point).exponents["noise"], shift) for x, shift in ((matrix, -3 * HALF), (model.rates, 0))]


d.assume(
    rs.Prose(
        r"The next term is $R$. By that norm of $PKP$, it is at most $n^{{-3/2}}$ times the norm of its last vector, "
        r"which the engine finds from the kernel's degenerate part. So $R$ is at most of order $p^{{{}}}$ if "
        r"$f'(\tau) \neq 0$, where the noise of $T$ is $p^{{{}}}$, and of order $p^{{{}}}$ if $f'(\tau) = 0$, where "
        r"the noise is $p^{{{}}}$. Then $T$ decides, and $\gamma$ drops out.".format(*orders(first), *orders(second))
    ),
    rs.equation(sp.Symbol("R"), following),
)

# Each case has a model, then |mu|^2, tr dC and the entries of dC's traceless part, then f' and f'' at tau.
CASES = {
    "regime-1": lambda p: (first, (2, 2 * p**0.5, 0.4), (-1, 1)),
    "unequal": lambda p: (first, (4, 0, 0), (-1, 1)),
    "regime-2": lambda p: (second, (0, 0, 2 * p**-0.25), (0, 1)),
    "regime-3": lambda p: (sphere, (2, 0, 1.5 * p**-0.25), (-(p**-0.5), 1)),
    "linear": lambda p: (first, (0, 4 * p**0.5, 0), (-0.5, 0)),
    "trace": lambda p: (first, (0, 4 * p**0.5, 0), (-0.5, 1)),
    "increasing": lambda p: (first, (4, 0, 0), (0.5, 1)),
    "decreasing": lambda p: (first, (4, 0, 0), (-0.5, 1)),
    "alpha+": lambda p: (sphere, (2, 0, 2 * p**-0.25), (2 * p**-0.5, 1)),
    "alpha-": lambda p: (sphere, (2, 0, 2 * p**-0.25), (-2 * p**-0.5, 1)),
}
GAMMA = 0.1
d.text(
    rs.Prose(
        rf"The machines below are trained with $\gamma = {GAMMA}$. Relative to $T$, the next term is about "
        r"$10\gamma/p$, so with a larger $\gamma$ the limits show only at larger $p$."
    )
)


@cache
def setting(case: str, p: int) -> tuple[rs.LeastSquaresSVM, rs.Mixture, tuple[float, ...]]:
    model, distances, derivatives = CASES[case](p)
    sizes = (p // 2, p) if case == "unequal" else (p // 2, p // 2)
    return model, rs.Mixture.near_identity(p, sizes, *distances, equal_norm=model is sphere), (1, *derivatives)


@cache
def predicted(case: str, p: int) -> dict[str, Any]:
    model, classes, derivatives = setting(case, p)
    found = model.predict(classes, derivatives)
    means, variances = np.array(found.means) * unit(model, p), (np.array(found.deviations) * unit(model, p)) ** 2
    return {"error": found.error, "signal": means[0] - means[1], "variance": variances.mean()}


def unit(model: rs.LeastSquaresSVM, p: int) -> float:
    return p if model is first else p**1.5


def trained(rng: np.random.Generator, p: int, case: str) -> dict[str, Any]:
    """One machine, on 200 new points of each class."""
    model, classes, derivatives = setting(case, p)
    f = rs.quadratic_kernel(2, *derivatives)
    points = np.vstack([classes.draw(label, 200, rng) for label in (1, 2)])
    scores = rs.lssvm_scores(*classes.training(rng), points, f, GAMMA).reshape(2, -1)
    threshold, scale = constants(classes.sizes)
    T, signs = (scores - threshold) / scale * unit(model, p), np.array([[1], [-1]])
    errors = {"error": np.mean(signs * T < 0), "at-zero": np.mean(signs * scores < 0)}
    return errors | {"signal": T[0].mean() - T[1].mean(), "variance": T.var(axis=1, ddof=1).mean()}


@cache
def constants(sizes: tuple[int, int]) -> list[float]:
    return [float(x.subs({g.n1: sizes[0], g.n2: sizes[1], gamma: GAMMA})) for x in (first.threshold, first.scale)]


FEW = (32, 48, 80, 128)


def claim(case: str, what: str, statement: str, predict: Any = None, sizes: Any = (24, 48, 96, 192)) -> Any:
    formula = (lambda p: predicted(case, p)[what]) if predict is None else predict
    options: dict[str, Any] = {"observe": what, "at": {"case": case}, "sizes": sizes, "budget": 4000}
    return d.limit(f"{case}.{what}", rs.Prose(statement), formula, trained, **options)


def simulated(case: str, *quantities: str) -> list[Any]:
    names = {"signal": "signal of $T$", "variance": "variance of $T$ over new points", "error": "error"}
    return [claim(case, what, f"The {names[what]} of the trained machine tends to its formula.") for what in quantities]


d.heading(rs.Prose(r"Regime 1: $f'(\tau) \neq 0$"))
setting_step, *other_steps = first.rates.steps
d.assume(rs.Prose(setting_step.text + " $T$."))
d.show(other_steps)
usual = simulated("regime-1", "signal", "variance", "error")
rates1 = d.check_rates(
    first.rates,
    name="regime-1",
    method=rs.Prose(r"LS-SVM, $f'(\tau) \neq 0$"),
    printed={"norm_mu": 0, "trace_dC": HALF, "trace_dC2": 1},
    note="Printed with AND between the first two; either suffices.",
    rests_on=usual,
    show=False,
)
d.erratum(
    "1",
    rs.Prose(r"The rates for $\mu$ and $\operatorname{tr}\Delta C$ are joined by OR, not AND: either is enough alone."),
    rates1.minimal["norm_mu"],
    exponent=None,
)
d.erratum(
    "2",
    rs.Prose(r"The threshold in Equation (5) must be $(n_1 - n_2)/n$. At 0, every point goes to the larger class."),
    claim("unequal", "error", "With unequal classes, the error at that threshold tends to its formula.", None, FEW),
    observe="at-zero",
)
d.erratum(
    "3",
    rs.Prose(r"Each covariance rate needs $f''(\tau) \neq 0$."),
    claim("linear", "error", r"With $f''(\tau) = 0$, traces that differ by $4\sqrt{p}$ leave chance.", 0.5, FEW),
    predict=lambda p: predicted("trace", p)["error"],
)
d.erratum(
    "4",
    rs.Prose(r"The sign conditions are missing. With $f'(\tau) > 0$, the machine is worse than chance on the means."),
    claim("increasing", "error", r"With $f'(\tau) > 0$ the error tends to its formula, above 1/2.", None, FEW),
    predict=lambda p: predicted("decreasing", p)["error"],
)
d.erratum(
    "6",
    rs.Prose(
        r"The oracle's covariance rate is reached in one case: $\Delta C = I/\sqrt{p}$ has "
        r"$\operatorname{tr}\Delta C^2 = 1$ and is seen through its trace."
    ),
    rates1.minimal["trace_dC"],
    exponent=first.rates.snr(trace_dC2=0),
)

d.heading(rs.Prose(r"Regime 2: $f'(\tau) = 0$"))
d.text("The setting and the statistic are those of regime 1.")
d.show(second.rates.steps[1:])
laws: Any = second.rates.at(trace_dC=0, trace_dC2=HALF).given_norm
law = laws[0]
shift, variance, z = sp.Function("h_1")(second.rates.z), sp.Function("W_1")(second.rates.z), second.rates.z
d.assume(
    rs.Prose(
        r"The central limit theorem holds for a Wiener chaos whose graphs are connected. Here they are, but for powers "
        r"of $z$, the standardised $\lVert x \rVert^2$. So the score is Gaussian given $z$."
    )
)
d.derive(
    rs.Prose(
        r"In class 1, $z$ moves the mean $M_1$ by $h_1$ and leaves the variance $W_1$, so the error is the mean of "
        r"$Q((M_1 + h_1)/\sqrt{W_1})$ over $z$. For $\mu = 0$ and a bounded $\operatorname{tr}\Delta C$,"
    ),
    rs.equation(shift, law.shift),
    rs.equation(variance, law.variance),
)
flat = simulated("regime-2", "signal", "error")
rates2 = d.check_rates(
    second.rates,
    name="regime-2",
    method=rs.Prose(r"LS-SVM, $f'(\tau) = 0$"),
    printed={"trace_dC2": HALF},
    points=[{"trace_dC": QUARTER, "trace_dC2": HALF}],
    rests_on=flat,
    show=False,
)
d.erratum(
    "5",
    rs.Prose(
        r"With $f'(\tau) = 0$, $\operatorname{tr}\Delta C = o(\sqrt{p})$ is too weak on raw data. A growing trace adds "
        r"the noise $h_1$ before it adds signal, so it must stay bounded, or the norms must be equalised."
    ),
    rates2.points[0],
    exponent=0,
)

d.heading(rs.Prose(r"Regime 3: $f'(\tau)$ of order $p^{-1/2}$"))
both = sphere.rates.at(norm_mu=0, trace_dC2=HALF)
d.derive(
    rs.Prose(
        rf"The minimal rates are now $\lVert\mu\rVert \asymp {rs.latex(g.p ** third.rates.minimal['norm_mu'])}$ and "
        rf"$\operatorname{{tr}}\Delta C^2 \asymp p^{{{third.rates.minimal['trace_dC2']}}}$. When every point is "
        rf"rescaled to one norm, the leading graphs are {'' if both.gaussian else 'not '}connected, and"
    ),
    rs.equation(sp.Symbol("M_1") - sp.Symbol("M_2"), both.signal),
    rs.equation(sp.Symbol("V_1"), both.variances[0]),
)
tuned = simulated("regime-3", "variance", "error")
rates3 = d.check_rates(
    third.rates,
    name="regime-3",
    method=rs.Prose(r"LS-SVM, $f'(\tau) \asymp p^{-1/2}$"),
    printed={"norm_mu": 0, "trace_dC2": HALF},
    rests_on=tuned + flat,
    show=False,
)
d.erratum(
    "14",
    rs.Prose(
        r"In $(t - \tau + \alpha/\sqrt{p})^2$, $\alpha$ must be negative for a distance kernel. A positive one sets "
        "the signal of the means against that of the covariances."
    ),
    claim("alpha+", "error", r"With $\alpha > 0$ the two signals cancel here, and leave chance.", None, FEW),
    predict=lambda p: predicted("alpha-", p)["error"],
)

d.heading("The best kernel for given classes")
d.derive(
    rs.Prose(
        r"The signal is linear in $f'(\tau)$ and $f''(\tau)$, and the variance quadratic. In regime 1 their ratio is "
        r"largest for the $f'(\tau)/f''(\tau)$ below, with $f''(\tau) > 0$."
    ),
    rs.equation(first.derivative(1) / first.derivative(2), first.best_ratio),
)
d.text(
    "It is 0 for equal traces, which leads to regime 3. The kernel then has its minimum near the distances that occur, "
    "so it is not decreasing, as Remark 2 says."
)


def is_best(case: str) -> bool:
    model, classes, _ = setting(case, 192)
    best = model.best_slope(classes)
    found = [model.predict(classes, (1, best * factor, 1)) for factor in (0.99, 1, 1.01)]
    ratios = [-np.diff(x.means)[0] / np.linalg.norm(x.deviations) for x in found]
    return bool(best < 0 and ratios[1] > max(ratios[0], ratios[2]))


best = d.identity(
    "best-slope",
    "Moving the best slope by 1% either way lowers signal over noise, in regime 1 and on equal-norm data in regime 3.",
    lambda: is_best("regime-1") and is_best("regime-3"),
)


@d.figure("slope", rs.Prose(r"The error against $f'(\tau)$ for $f''(\tau) = 1$, $p = 192$ and equal-norm data."))
def draw(figure: Any, rng: np.random.Generator) -> None:
    _, classes, _ = setting("regime-3", 192)
    axes, slopes = figure.subplots(), np.linspace(-0.3, 0.12, 22)
    axes.plot(slopes, [sphere.predict(classes, (1, slope, 1)).error for slope in slopes], label="formula")

    def error(slope: float) -> float:
        points = np.vstack([classes.draw(label, 200, rng) for label in (1, 2)])
        scores = rs.lssvm_scores(*classes.training(rng), points, rs.quadratic_kernel(2, 1, slope, 1))
        return float(np.mean((scores > 0) != (np.arange(400) < 200)))

    axes.plot(slopes[::3], [np.mean([error(slope) for _ in range(12)]) for slope in slopes[::3]], "o", label="LS-SVM")
    axes.axvline(sphere.best_slope(classes), color="grey", linestyle=":", label="best slope")
    axes.set(xlabel=r"$f'(\tau)$", ylabel="error")
    axes.legend()


d.covers("Equation (5)", algorithm, next_term, *usual, note="Erratum 2.")
d.covers(rs.Prose(r"LS-SVM rates for $f'(\tau) \neq 0$"), *rates1.minimal.values(), note="Errata 1, 3, 4 and 6.")
d.covers(rs.Prose(r"LS-SVM rate for $f'(\tau) = 0$"), rates2.minimal["trace_dC2"], *flat, note="Erratum 5.")
d.covers(rs.Prose(r"LS-SVM rates for $f'(\tau) \asymp p^{-1/2}$"), *rates3.minimal.values(), *tuned, note="Erratum 14.")
d.covers("Remark 2", best, flat[-1], rates2.minimal["trace_dC2"], note="Its kernel has a minimum at τ.")
