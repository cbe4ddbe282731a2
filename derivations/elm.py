"""Extreme learning machines: the kernel of each activation, and the errors on given data."""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from rmtsym.derivations._two_classes import PAPER
from scipy.special import erf, ndtr

import rmtsym as rs

d = rs.Derivation("elm", "Extreme learning machines", source=PAPER, section="3.2.3", cost=5)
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
    "A20",
    rs.Prose(
        r"The kernel is a function of $x^\top y$ alone only on data of equal norms, or for a linear $\sigma$. "
        "Otherwise it depends on both norms."
    ),
    kernel,
    place="Section 3.2.3, second paragraph",
    kind="condition",
    predict=lambda first, second, cosine: kernels(1, 1, first * second * cosine),
)

d.heading("Training and test error")
d.show(machine("relu").steps[1:])
d.proposition(
    rs.Prose(
        r"Let ridge regression, with the ridge $\gamma$, fit the labels $y$ of $n$ points on $m \asymp n$ random "
        "features. Let $P$ be the expected kernel matrix of those points, $k$ their kernels with a new point $x$, "
        r"and $\kappa$ that of $x$ with itself. Over the hidden layer, the output at $x$ is asymptotically Gaussian "
        r"with the mean $f(x)$ and the variance $v(x)$, where $\lambda$ solves the equation for $\gamma$:"
    ),
    "f(x)",
    "v(x)",
    "gamma",
    "G",
    "A",
)
d.text(
    rs.Prose(
        r"At a point with target $t$, the squared error therefore has the mean $(t - f)^2 + v$, and the sign is wrong "
        r"with probability $Q(t f/\sqrt{v})$."
    )
)


@cache
def fixed_data(p: int) -> tuple[np.ndarray, ...]:
    """Training points, their labels, test points and theirs, from classes that differ in mean and in shape."""
    classes, rng = rs.Mixture.near_identity(p, (p, p), mean_gap2=6, delta=1.4), np.random.default_rng(p)
    points, new = (np.vstack(classes.training(rng)) / p**0.5 for _ in range(2))
    return points, np.repeat([1.0, -1.0], p), new, np.repeat([1.0, -1.0], p)


@cache
def outputs(p: int, name: str, intercept: bool, width: float, ridge: float) -> Any:
    X, y, x, _ = fixed_data(p)
    return machine(name, intercept).limiting_outputs(X, y, x, round(width * p), ridge)


def predicted(p: int, name: str, intercept: bool, ridge: float, width: float = 3) -> list[float]:
    found, t = outputs(p, name, intercept, width, ridge), fixed_data(p)[3]
    return [found.train_mse, found.test_mse(t), found.test_error(t)]


def measured(rng: Any, p: int, name: str, intercept: bool, ridge: float, width: float = 3) -> dict[str, list[Any]]:
    X, y, x, t = fixed_data(p)
    train, test = rs.elm_scores(X, y, x, round(width * p), name, ridge, rng, intercept)
    found = outputs(p, name, intercept, width, ridge)
    scores = (test - found.mean) / np.sqrt(found.variance)
    return {
        "errors": [np.mean((train - y) ** 2), np.mean((test - t) ** 2), np.mean(test * t < 0)],
        "law": [np.mean(scores < level) for level in LEVELS],
    }


def fixed_claim(label: str, statement: str, name: str, predict: Any, observe: str) -> Any:
    at = {"name": name, "intercept": name == "abs", "ridge": 0.2}
    over = {"intercept": st.booleans(), "ridge": st.floats(0.1, 0.5)}
    return d.limit(label, statement, predict, measured, observe=observe, sizes=(12, 24, 48, 96), at=at, over=over)


LEVELS = np.array([-1, -0.5, 0.5, 1])
errors = [
    fixed_claim(
        f"errors.{name}",
        f"With {label} features on fixed data, the training MSE, test MSE and test error approach the formulas.",
        name,
        predicted,
        "errors",
    )
    for name, label in NAMES.items()
]
law = fixed_claim(
    "law",
    rs.Prose(r"With ReLU features, $(S - f)/\sqrt v$ has the normal distribution function at $\pm 1/2$ and $\pm 1$."),
    "relu",
    lambda: ndtr(LEVELS),
    "law",
)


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
        curve = [predicted(50, name, False, 0.003, width)[1] for width in grid]
        runs = [[measured(rng, 50, name, False, 0.003, width)["errors"][1] for _ in range(12)] for width in grid[::2]]
        (line,) = axes.semilogx(grid / 2, curve, label=NAMES[name])
        axes.plot(grid[::2] / 2, np.mean(runs, axis=1), ".", color=line.get_color())
    axes.set(xlabel="$m/n$", ylabel="test MSE")
    axes.set_xticks([0.25, 0.5, 1, 2, 4], labels=["1/4", "1/2", "1", "2", "4"])
    axes.set_xticks([], minor=True)
    axes.legend()


d.covers("ELM: output and readout", *errors, law)
d.covers("ELM: its kernel", kernel, note="Erratum A20.")
