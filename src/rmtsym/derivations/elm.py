"""Extreme learning machines: the kernel of each activation, the errors, and what each can tell apart."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from scipy.special import erf

import rmtsym as rs

d = rs.Derivation(
    "elm", "Extreme learning machines", source="Classification asymptotics in the random matrix regime", section="3.2.3"
)
NAMES = {"linear": "linear", "relu": "ReLU", "abs": "abs", "erf": "erf", "sign": "sign", "cos": "cos"}
FEATURES = {
    "linear": np.positive,
    "relu": lambda u: u.clip(0),
    "abs": np.abs,
    "erf": erf,
    "sign": np.sign,
    "cos": np.cos,
}
machine = cache(rs.ExtremeLearningMachine)

d.heading("The kernel of each activation")
d.assume(
    rs.Prose(
        r"The machine is $S(x) = \beta^\top \sigma(W x)$, where $\beta$ is the regression, with ridge $\gamma$, of "
        r"the labels $y$ on the $m$ features. $W$ has standard normal entries, and each input is divided by $\sqrt p$."
    )
)
d.derive(
    rs.Prose(
        r"The kernel is $k(x, z) = \mathbb{E}\,\sigma(w^\top x)\sigma(w^\top z)$. Let $a = \|x\|$, $b = \|z\|$ and "
        r"$r = x^\top z/(ab)$. By Price's theorem $\partial k/\partial r$ is $ab$ times the kernel of $\sigma'$, and "
        "integrating back from an elementary derivative gives"
    ),
    *(rs.equation(sp.Symbol(f"k_{label}"), machine(name).kernel) for name, label in NAMES.items()),
)


def pair(first: float, second: float, cosine: float) -> np.ndarray:
    return np.array([[first, 0], [second * cosine, second * np.sqrt(1 - cosine**2)]])


def kernels(first: float, second: float, cosine: float) -> list[float]:
    return [machine(name).gram(pair(first, second, cosine))[0, 1] for name in NAMES]


def feature_products(rng: Any, first: float, second: float, cosine: float) -> np.ndarray:
    inputs = rng.standard_normal((20_000, 2)) @ pair(first, second, cosine).T
    return np.column_stack([FEATURES[name](inputs).prod(axis=1) for name in NAMES])


kernel = d.exact(
    "kernels",
    "Each kernel is the mean product of two features.",
    kernels,
    feature_products,
    at={"first": 1.5, "second": 1.0, "cosine": 0.6},
    over={"first": st.floats(0.5, 1.5), "second": st.floats(0.5, 1.5), "cosine": st.floats(0.4, 0.95)},
)
d.erratum(
    "E4",
    rs.Prose(
        r"The kernel is not a function of $x^\top z$ alone: it depends on both norms, unless $\sigma$ is linear. It is "
        r"set by $\sigma$ and the law of $W$, and $m/n$ enters only through $\lambda$ and the noise."
    ),
    kernel,
    predict=lambda first, second, cosine: kernels(1, 1, first * second * cosine),
)

d.heading("Training and test error")
d.show(machine("relu").steps[1:])
d.assume(
    rs.Prose(
        r"With such features $S(x)$ is taken to be Gaussian in the limit. At a point with target $t$ the squared "
        r"error has mean $(t - f)^2 + v$, and the sign is wrong with probability $Q(t f/\sqrt{v})$."
    )
)


def data(m: rs.Mixture, rng: Any, tests: int) -> tuple[np.ndarray, ...]:
    """Training points, their labels, test points and their labels. The points are divided by sqrt(p)."""
    points, new = np.vstack(m.training(rng)), np.vstack([m.draw(label, tests, rng) for label in (1, 2)])
    return points / m.p**0.5, np.repeat([1.0, -1.0], m.sizes), new / m.p**0.5, np.repeat([1.0, -1.0], tests)


@cache
def fixed_data(p: int) -> tuple[np.ndarray, ...]:
    """One data set for each p, whose classes differ in mean and in shape."""
    return data(rs.Mixture.near_identity(p, (p, p), mean_gap2=6, delta=1.4), np.random.default_rng(p), p)


def predicted(p: int, name: str, intercept: bool = False, width: float = 3, ridge: float = 0.05) -> list[float]:
    X, y, x, t = fixed_data(p)
    outputs = machine(name, intercept).outputs(X, y, x, round(width * p), ridge)
    return [outputs.train_mse, outputs.test_mse(t), outputs.test_error(t)]


def measured(rng: Any, p: int, name: str, intercept: bool = False, width: float = 3, ridge: float = 0.05) -> list[Any]:
    X, y, x, t = fixed_data(p)
    train, test = rs.elm_scores(X, y, x, round(width * p), name, ridge, rng, intercept)
    return [np.mean((train - y) ** 2), np.mean((test - t) ** 2), np.mean(test * t < 0)]


errors = [
    d.limit(
        f"errors.{name}",
        f"With {label} features on fixed data, the training MSE, test MSE and test error approach the formulas.",
        predicted,
        measured,
        sizes=(12, 24, 48, 96),
        at={"name": name, "intercept": name == "abs", "ridge": 0.2},
        over={"intercept": st.booleans(), "ridge": st.floats(0.1, 0.5)},
    )
    for name, label in NAMES.items()
]


@d.figure(
    "width",
    rs.Prose(
        r"Test MSE against the width, for $p = 50$, $n = 100$ and $\gamma = 0.003$: the formula (lines), and the mean "
        r"of 12 draws of $W$ (points). The peak is near $m = n$."
    ),
    height=2.3,
)
def widths(figure: Any, rng: Any) -> None:
    axes, grid = figure.subplots(), 2 * 2 ** np.linspace(-2.5, 2.5, 21)
    for name in ("relu", "erf", "cos"):
        curve = [predicted(50, name, False, width, 0.003)[1] for width in grid]
        draws = [np.mean([measured(rng, 50, name, False, width, 0.003)[1] for _ in range(12)]) for width in grid[::2]]
        (line,) = axes.semilogx(grid / 2, curve, label=NAMES[name])
        axes.plot(grid[::2] / 2, draws, ".", color=line.get_color())
    axes.set(xlabel="$m/n$", ylabel="test MSE")
    axes.set_xticks([0.25, 0.5, 1, 2, 4], labels=["1/4", "1/2", "1", "2", "4"])
    axes.set_xticks([], minor=True)
    axes.legend()


d.heading("Minimal rates")
relu, even = machine("relu", True).discrimination, machine("abs", True).discrimination
g = relu.mixture
d.show(relu)
d.text("Without an intercept, and for features whose mean is not zero, the first term is another.")
d.show(machine("relu").discrimination.steps[1:3])
d.derive(
    "For ReLU with an intercept, the signal and the variance of the mean output are, to leading order,",
    rs.equation(sp.Symbol("signal"), relu.leading.signal),
    rs.equation(sp.Symbol("V_1"), relu.leading.variances[0]),
)
d.derive(
    rs.Prose(
        r"The hidden layer adds the mean of $\lambda^2 v$, which the engine takes over the pairs of training points. "
        "It finds that this variance concentrates and that the mean output is asymptotically Gaussian, which gives "
        "the error at a large ridge."
    )
)

rows: dict[tuple[Any, ...], list[str]] = {}
for name, intercept in product(NAMES, (False, True)):
    minimal, plain = (machine(name, flag).discrimination.minimal() for flag in (intercept, False))
    if not intercept or minimal != plain:
        rows.setdefault((intercept, *minimal.items()), []).append(NAMES[name])
for (intercept, *items), labels in rows.items():
    minimal = dict(items)
    # The paper gives the rates of LS-SVM. A kernel that cannot see the means is one with f'(tau) = 0.
    printed = {"trace_dC2": sp.S.Half} if minimal["norm_mu"] is None else {"trace_dC": sp.S.Half, "trace_dC2": 1}
    note = "At its best threshold: see erratum E2." * (not intercept and minimal["trace_dC"] is not None)
    d.rate_row(f"ELM, {', '.join(labels)}" + " with intercept" * intercept, minimal, {"norm_mu": 0} | printed, note)


QUANTITIES = [r"$\|\mu\|$", r"$|\operatorname{tr}\Delta C|$", r"$\operatorname{tr}\Delta C^2$"]


def cell(rate: Any) -> Any:
    if isinstance(rate, rs.Undecided):
        return rs.Prose(f"undecided, but at least ${rs.latex(g.p**rate.low)}$")
    return "never" if rate is None else g.p**rate


@d.table(
    rs.Prose(
        r"Minimal rates for $m \asymp p$, each quantity alone, at the best threshold and under the steps assumed above."
    ),
    ["activation", *map(rs.Prose, QUANTITIES)],
    label="derived",
)
def rates() -> Iterator[list[Any]]:
    for (intercept, *items), labels in rows.items():
        yield [", ".join(labels) + ", with an intercept" * intercept, *(cell(rate) for _, rate in items)]


def classes(p: int, kind: str) -> rs.Mixture:
    """Classes that differ in one way, at the rate that the kind names."""
    gaps = {
        "means": {"mean_gap2": 4},
        "scale": {"trace": 2 * p**0.5},
        "shape": {"delta": 1.2},
        "slight shape": {"delta": 3 * p**-0.25},
    }
    return rs.Mixture.near_identity(p, (p, p), **gaps[kind])


def error(
    rng: Any, p: int, name: str, kind: str, intercept: bool, ridge: float = 0.5, width: int = 2, scale: float = 1
) -> float:
    X, y, x, t = data(classes(p, kind), rng, 100)
    return float(np.mean(rs.elm_scores(scale * X, y, scale * x, width * p, name, ridge, rng, intercept)[1] * t < 0))


def large_ridge_error(p: int, name: str, kind: str) -> float:
    m = classes(p, kind)
    values = dict(zip(("mu1", "mu2", "C1", "C2"), (*m.means, *m.covariances), strict=True)) | {"n1": p, "m": 2 * p}
    return float(np.mean(rs.evaluate(machine(name, True).discrimination.large_ridge_errors, values)))


SIZES, SMALL = (20, 40, 80, 160), (16, 32, 64)
seen = {
    kind: d.limit(
        f"sees.{kind}",
        f"With {NAMES[name]} features, an intercept and a large ridge, classes that differ in {kind} at the minimal "
        "rate give the error that this signal and both noises predict.",
        large_ridge_error,
        error,
        sizes=SIZES,
        at={"name": name, "kind": kind, "intercept": True, "ridge": 1e4},
    )
    for name, kind in (("relu", "means"), ("abs", "scale"), ("cos", "shape"))
}


def blind(label: str, statement: str, **point: Any) -> Any:
    return d.limit(f"blind.{label}", statement + " the error tends to 1/2.", 0.5, error, sizes=SIZES, at=point)


def like_lssvm(rng: Any, p: int, name: str, kind: str, intercept: bool, ridge: float = 0.5) -> float:
    """The machine's error, less that of LS-SVM on the same classes."""
    m = classes(p, kind)
    f = rs.quadratic_kernel(2, 1, 0, 1) if "shape" in kind else rs.quadratic_kernel(2, 1, -0.5, 1)
    scores = rs.lssvm_scores(*m.training(rng), np.vstack([m.draw(label, 100, rng) for label in (1, 2)]), f)
    return error(rng, p, name, kind, intercept, ridge) - float(np.mean(scores * np.repeat([1, -1], 100) < 0))


AS_PRINTED: dict[str, Any] = {"predict": 0, "simulate": like_lssvm, "scale": 0.5}
odd = blind("odd", "With erf features, for classes that differ in scale,", name="erf", kind="scale", intercept=True)
flat = blind("even", "With cos features, for classes that differ in mean,", name="cos", kind="means", intercept=True)
d.erratum("E1", "The rates are not those of LS-SVM in general: they depend on the activation.", odd, **AS_PRINTED)
cone = d.exact(
    "blind.scale",
    "With ReLU features and no intercept, classes that differ only in scale give an error of 1/2 at any p.",
    0.5,
    error,
    at={"p": 64, "name": "relu", "kind": "scale", "intercept": False},
)
d.erratum(
    "E2",
    rs.Prose(
        r"The printed machine has no intercept, so it loses the rate $\sqrt p$ for the trace. With ReLU or abs "
        r"features $S(cx) = cS(x)$, so proportional covariances are never told apart."
    ),
    cone,
    **AS_PRINTED,
)
slight = d.limit(
    "sees.slight",
    rs.Prose(r"With abs features at $\operatorname{tr}\Delta C^2 = 9\sqrt p$, the error follows the same formula."),
    large_ridge_error,
    error,
    sizes=SIZES,
    at={"name": "abs", "kind": "slight shape", "intercept": True, "ridge": 1e4},
)


def gain(p: int) -> Any:
    half = 3 / (2 * sp.root(p, 4))
    first, second = (rs.Blocks([1 + sign * half, 1 - sign * half], [p // 2] * 2) for sign in (1, -1))
    values = {"mu1": 0, "mu2": 0, "C1": first, "C2": second, "n1": p, "m": 2 * p}
    return rs.evaluate(sp.S.Half - even.large_ridge_errors[0], values, digits=15)


fading = d.rate(
    "blind.shape", rs.Prose("That error tends to $1/2$, like $p^{-1/2}$."), -sp.S.Half, gain, rests_on=[slight]
)
d.erratum(
    "E3",
    rs.Prose(
        r"The rate $\operatorname{tr}\Delta C^2 \asymp \sqrt p$ is lost for $m \asymp n$: the noise of the hidden "
        r"layer is of order 1, and the signal of order $\operatorname{tr}\Delta C^2/p$."
    ),
    slight,
    **AS_PRINTED,
)
d.erratum(
    "E5",
    rs.Prose(r"No scaling of the inputs is stated. Without the factor $1/\sqrt p$, cos features are at chance."),
    seen["shape"],
    simulate=lambda rng, p, name, kind, intercept, ridge: error(rng, p, name, kind, intercept, ridge, scale=p**0.5),
)


@d.table(
    rs.Prose(
        r"Abs features with an intercept, at $\operatorname{tr}\Delta C^2 = 9\sqrt p$ and $n = 2p$: the derived rate "
        r"for each width, and the mean error of 20 machines."
    ),
    [rs.Prose("$m$"), rs.Prose(r"minimal $\operatorname{tr}\Delta C^2$"), *(rs.Prose(f"$p = {p}$") for p in SMALL)],
    label="simulated",
)
def wide(rng: Any) -> Iterator[list[Any]]:
    for power in (1, 2):
        runs = [
            [error(rng, p, "abs", "slight shape", True, width=2 * p ** (power - 1)) for _ in range(20)] for p in SMALL
        ]
        yield [2 * g.p**power, g.p ** even.minimal(power)["trace_dC2"], *(f"{np.mean(run):.2f}" for run in runs)]


shifted = rs.latex(g.p ** even.minimal(origin=g.mu2)["norm_mu"])
d.derive(
    rs.Prose(
        r"The origin matters too. With $\mu_2 = 0$, abs features with an intercept see the mean through the norm, at "
        rf"$\|\mu\| \asymp {shifted}$."
    )
)
d.text("Not settled here: the rates under a common mean that grows with p, and a W that is not Gaussian.")

d.covers("ELM: output and readout", *errors)
d.covers("ELM: its kernel", kernel, note="Erratum E4.")
d.covers("ELM: rates", *seen.values(), odd, flat, cone, slight, fading, note="Errata E1, E2, E3 and E5.")
