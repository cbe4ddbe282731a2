"""How the rates of an extreme learning machine change with its width, the origin of its inputs, and its weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER, RATE_COLUMNS, error_rate

import rmtsym as rs

d = rs.Derivation(
    "elm-scope", "Extreme learning machines: width, origin and weights", source=PAPER, section="3.2.3", cost=5
)
even, cosine = (rs.ExtremeLearningMachine(name, intercept=True).discrimination for name in ("abs", "cos"))
g = even.mixture
SIZES, SMALL = (20, 40, 80, 160), (16, 32, 64)
COLUMNS = [rs.Prose(f"$p = {p}$") for p in SMALL]


def error(rng: Any, classes: rs.Mixture, neurons: Any, name: str, ridge: float = 0.5) -> float:
    return error_rate(rs.sample_elm(classes, neurons, name, ridge, rng, True, max(100, 2 * classes.p), paired=True))


def mean_error(rng: Any, classes: rs.Mixture, neurons: int, name: str) -> str:
    return f"{np.mean([error(rng, classes, neurons, name) for _ in range(20)]):.2f}"


d.heading("The width")
d.text(
    rs.Prose(
        r"Every machine in this section has an intercept, and $n = 2p$. An even activation has a kernel without slope, "
        r"for which LS-SVM needs only $\operatorname{tr}\Delta C^2 \asymp \sqrt p$. The noise of the hidden layer "
        r"hides that unless $m$ is far above $n$. The bounds do not reach so wide a layer, so its rate is derived for "
        "a large ridge, where the machine is the nearest-mean rule on its features. Other ridges are only simulated."
    )
)


def slight(p: int) -> rs.Mixture:
    return rs.Mixture.near_identity(p, (p, p), delta=3 * p**-0.25)


def gain(p: int) -> Any:
    half = 3 / (2 * sp.root(p, 4))
    first, second = (rs.Blocks([1 + sign * half, 1 - sign * half], [p // 2] * 2) for sign in (1, -1))
    values = {"mu1": 0, "mu2": 0, "C1": first, "C2": second, "n1": p, "m": 2 * p}
    return rs.evaluate(sp.S.Half - even.large_ridge_errors[0], values, digits=15)


follows = d.limit(
    "slight",
    rs.Prose(
        r"With abs features, $m = n$ and a large ridge, the error at $\operatorname{tr}\Delta C^2 = 9\sqrt p$ follows "
        "that of the nearest-mean rule."
    ),
    lambda p: rs.evaluate(even.large_ridge_errors[0], slight(p).values | {"m": 2 * p}),
    lambda rng, p: error(rng, slight(p), 2 * p, "abs", 1e4),
    sizes=SIZES,
)
fading = d.rate("fading", rs.Prose("That error tends to $1/2$, like $p^{-1/2}$."), -sp.S.Half, gain, rests_on=[follows])
d.remark(
    "A23",
    rs.Prose(
        r"An even activation has a kernel without slope, yet for $m \asymp n$ it does not reach LS-SVM's rate "
        r"$\operatorname{tr}\Delta C^2 \asymp \sqrt p$: the noise of the hidden layer is of order 1, and the signal of "
        r"order $\operatorname{tr}\Delta C^2/p$."
    ),
    follows,
    fading,
    place="Section 3.2.3, last sentence",
)


@d.table(
    rs.Prose(
        r"Abs features: the derived rate for each width, and the mean error of 20 machines with $\gamma = 0.5$ at "
        r"$\operatorname{tr}\Delta C^2 = 9\sqrt p$."
    ),
    [rs.Prose("$m$"), rs.Prose(r"minimal $\operatorname{tr}\Delta C^2$"), *COLUMNS],
    label="simulated",
)
def wide(rng: Any) -> Iterator[list[Any]]:
    for power in (1, 2):
        rate = g.p ** even.minimal(power)["trace_dC2"]
        yield [2 * g.p**power, rate, *(mean_error(rng, slight(p), 2 * p**power, "abs") for p in SMALL)]


d.heading("The origin")
d.text(
    rs.Prose(
        r"The bounds hold wherever the origin is, so only $D$ changes. An even activation is blind to the means only "
        r"if they are opposite. With $\mu_2 = 0$ it sees them through the norm. A common mean of norm $\sqrt p$ gives "
        "its kernel a slope. Unconfirmed: the rate of "
        r"$\|\mu\|$ for odd activations away from the midpoint, which is derived but not simulated."
    )
)


@d.table(
    rs.Prose(r"Cos features: the derived rates for each origin, and the mean error of 20 machines at $\|\mu\| = 3$."),
    ["means", *RATE_COLUMNS, *COLUMNS],
    label="simulated",
)
def origins(rng: Any) -> Iterator[list[Any]]:
    for label, origin, share, common in [
        (r"$\pm\mu/2$", None, 0, 0),
        (r"$\mu$ and $0$", g.mu2, 1, 0),
        (r"$\mathbf{1} \pm \mu/2$", -rs.ones(g.p), 0, 1),
    ]:
        rates = ["never" if rate is None else g.p**rate for rate in cosine.minimal(origin=origin).values()]
        halves = [np.resize([1.5, -1.5], p) / p**0.5 for p in SMALL]
        mixtures = [rs.Mixture(common + np.outer([share + 1, share - 1], x), sizes=(len(x),) * 2) for x in halves]
        yield [rs.Prose(label), *rates, *(mean_error(rng, m, 2 * m.p, "cos") for m in mixtures)]


d.heading("Weights that are not Gaussian")
d.text(
    rs.Prose(
        r"The rates do not hold for every law of $W$. A neuron sees a centred class only through $w^\top C_a w$, and "
        r"weights $\pm 1$ give $w^\top \Delta C w = 0$ for a diagonal $\Delta C$ without trace. The two claims below "
        r"simulate such weights. Unconfirmed: the rates for a general law of $W$."
    )
)


def shapes(p: int, diagonal: bool) -> rs.Mixture:
    """The two differences are rotations of each other."""
    half = np.kron(np.eye(p // 2), [[0.6, 0], [0, -0.6]] if diagonal else [[0, 0.6], [0.6, 0]])
    return rs.Mixture(np.zeros((2, p)), (np.eye(p) + half, np.eye(p) - half), (p, p))


def with_signs(rng: Any, p: int, diagonal: bool) -> float:
    return error(rng, shapes(p, diagonal), rng.choice([-1.0, 1.0], (2 * p, p)), "abs")


signs = [
    d.limit(
        "signs.diagonal",
        rs.Prose(
            r"With abs features, weights $\pm 1$ and a diagonal $\Delta C$ at the rate $p$, the error tends to 1/2."
        ),
        0.5,
        with_signs,
        sizes=SIZES,
        at={"diagonal": True},
    ),
    d.limit(
        "signs.rotated",
        rs.Prose(r"With that $\Delta C$ rotated off the diagonal, the error approaches the one for Gaussian weights."),
        lambda p: np.mean(even.limiting_errors(shapes(p, True), 2 * p, 0.5)),
        with_signs,
        sizes=SIZES,
        at={"diagonal": False},
    ),
]

d.covers("ELM: its width and its weights", follows, fading, *signs, note="Remark A23.")

d.proposition(
    rs.Prose(
        "The rates of a machine with $m$ features depend on its width, on the origin and on the law of its weights "
        "$W$. With an intercept and $n = 2p$:"
    ),
    "slight",
    "fading",
    "signs.diagonal",
    "signs.rotated",
)
