"""What an extreme learning machine can tell apart, at every ridge, for each activation."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from rmtsym.derivations._two_classes import PAPER, PRINTED, RATE_COLUMNS, error_rate

import rmtsym as rs

d = rs.Derivation("elm-rates", "Extreme learning machines: minimal rates", source=PAPER, section="3.2.3", cost=5)
NAMES = {"linear": "linear", "erf": "erf", "sign": "sign", "relu": "ReLU", "cos": "cos", "abs": "abs"}
machine = cache(rs.ExtremeLearningMachine)
relu = machine("relu", True).discrimination
g = relu.mixture

d.heading("Bounds at every ridge")
d.show(relu)
d.proposition(
    rs.Prose(
        r"Let the machine have $m \asymp n \asymp p$ features with Gaussian weights, any ridge and the best "
        r"threshold, and let $\mu_1 = -\mu_2$, $n_1 = n_2$ and the spectra be bounded. With $D$ the distance between "
        r"the classes' mean features, it is at chance if $n D^2 \to 0$, and perfect if $n D^2 \to \infty$. For ReLU "
        "with an intercept,"
    ),
    "n1*D**2",
)
plain = machine("relu", False).discrimination.rates().at(**relu.minimal())
d.derive(
    rs.Prose(
        r"That is ReLU with an intercept. Without one, $\Pi$ all but removes the direction of the mean feature, and "
        "the trace goes with it. At the same rates, and but for a positive constant,"
    ),
    rs.equation(g.n1 * sp.Symbol("D") ** 2, plain.signal),
)


def within_bounds(seed: int, ridge: float, intercept: bool) -> bool:
    """The outputs at the two means of further samples give the signal, whose mean features stand for the classes'."""
    classes, relu = rs.Mixture.near_identity(6, (12, 12), mean_gap2=9, delta=1), machine("relu", intercept)
    rng = np.random.default_rng(seed)
    points, others = (np.vstack(classes.training(rng)) / 6**0.5 for _ in range(2))
    y, bounds = np.repeat([1, -1], 12), relu.discrimination.bounds
    outputs = relu.limiting_outputs(points, y, others, 40, ridge)
    spectrum, basis = np.linalg.eigh(relu.gram(np.vstack([points, others])))
    features, new = np.split(basis * np.sqrt(spectrum.clip(0)), 2)
    e, gap, mean = y @ features / 12, y @ new / 12, features.mean(axis=0)
    within, centre = features - mean - np.outer(y, e) / 2, mean * (not intercept)
    values = {"H": within.T @ within, "phibar": centre, "lambda": outputs.effective_ridge, "n": 24, "e": e}
    M, metric = rs.evaluate([bounds.inverse, bounds.metric], values)
    values |= {"M": M, "s": np.linalg.norm(within, 2) ** 2}
    factor, floor = rs.evaluate([bounds.factor, bounds.floor], values)
    lengths = {"D": gap @ metric @ gap, "E": (e - gap) @ metric @ (e - gap)}
    lengths["E_0"] = e @ e - (e @ centre) ** 2 / (mean @ mean)
    ends = rs.evaluate([*bounds.signal, *bounds.length], {"rho": floor} | {k: x**0.5 for k, x in lengths.items()})
    signal = y @ outputs.mean / 12 / factor
    return bool(
        np.isclose(signal, gap @ M @ e) and ends[0] <= signal <= ends[1] and ends[2] <= np.linalg.norm(M @ e) <= ends[3]
    )


bounded = d.identity(
    "bounds",
    rs.Prose(r"On samples, the signal of the ReLU machine is $c\,d^\top M e$, and the four bounds hold."),
    within_bounds,
    at={"seed": 0, "ridge": 3.0, "intercept": False},
    over={
        "seed": st.integers(0, 999),
        "ridge": st.floats(-3, 3).map(lambda power: 10**power),
        "intercept": st.booleans(),
    },
)

d.heading("The rates of each activation")
rows: dict[tuple[Any, ...], list[str]] = {}
for name, intercept in product(NAMES, (False, True)):
    minimal, without = (machine(name, flag).discrimination.minimal() for flag in (intercept, False))
    if not intercept or minimal != without:
        rows.setdefault((intercept, *minimal.values()), []).append(name)


def label(names: list[str], intercept: bool) -> str:
    return ", ".join(NAMES[name] for name in names) + " with intercept" * intercept


# The paper gives no rates of its own. It says that the kernel's derivatives are not easily set, so f'(tau) is not 0.
SOURCE = rs.Prose(r"The source gives every ELM the rates of LS-SVM. Those printed for $f'(\tau) \neq 0$ are shown.")
TRACE = "The trace needs a shifted threshold (erratum A22), and the sign of its signal depends on the ridge."
for (intercept, _, trace, _), names in rows.items():
    note = SOURCE if trace is None else "" if intercept else TRACE
    d.rate_row(f"ELM, {label(names, intercept)}", machine(names[0], intercept).discrimination.rates(), PRINTED[1], note)


@d.table(
    rs.Prose(r"Minimal rates for $m \asymp p$, each quantity alone, at the best threshold."),
    ["activation", *RATE_COLUMNS],
    label="derived",
)
def rates() -> Iterator[list[Any]]:
    for (intercept, *found), names in rows.items():
        yield [label(names, intercept), *("never" if rate is None else g.p**rate for rate in found)]


d.text(
    rs.Prose(
        r"Below these rates the machine is at chance at every ridge. At the rate $p$, bounded spectra keep $nD^2$ "
        r"bounded too, so the lower bound may say nothing. For $\operatorname{tr}\Delta C^2$ the next section gives "
        r"the error at every ridge. For the trace without an intercept the ridge does matter. There $nD^2$ grows with "
        r"$\lambda$, so a large ridge gives a positive signal. A small one can give a negative signal, as a claim "
        "below shows, and then a ridge in between gives none."
    )
)


def turns(rng: Any, p: int) -> bool:
    classes = rs.Mixture(np.zeros((2, p)), (2, 0.5), (p, p))
    small, large = (rs.sample_elm(classes, 12 * p, "abs", ridge, rng, tests=8 * p).mean(axis=1) for ridge in (0.1, 9))
    return bool(small[0] < small[1] and large[0] > large[1])


turning = d.exact(
    "turns",
    rs.Prose(
        r"With abs features, no intercept, $C_1 = 2I$ and $C_2 = I/2$, nearly every machine has a negative signal at "
        r"$\gamma = 0.1$, and a positive one at $\gamma = 9$."
    ),
    1,
    turns,
    at={"p": 48},
    approximate=True,
)


@d.table("The classes of the claims, by their kind.", ["kind", "classes"], "assumed", appendix=True)
def kinds() -> Any:
    yield ["means", rs.Prose(r"$\mathcal{N}(\pm\mathbf{1}/\sqrt{p}, I)$, with $n_1 = n_2 = p$")]
    yield ["scale", rs.Prose(r"$\mathcal{N}(0, (1 \pm 1/\sqrt{p}) I)$, with $n_1 = n_2 = p$")]


def classes(p: int, kind: str) -> rs.Mixture:
    """Classes that differ in one way, at the rate that LS-SVM needs."""
    return rs.Mixture.near_identity(p, (p, p), **{"means": {"mean_gap2": 4}, "scale": {"trace": 2 * p**0.5}}[kind])


def error(rng: Any, p: int, name: str, kind: str, intercept: bool) -> float:
    return error_rate(rs.sample_elm(classes(p, kind), 2 * p, name, 0.5, rng, intercept, paired=intercept))


def blind(label: str, statement: str, **point: Any) -> Any:
    text = statement + " the error tends to 1/2."
    return d.limit(f"blind.{label}", text, 0.5, error, sizes=(20, 40, 80, 160), at=point | {"intercept": True})


def trace_rate(label: str, text: str, name: str, intercept: bool, derived: Any, statement: str) -> None:
    """The machine's minimal rate for the trace is `derived`, and not the one that is printed for LS-SVM."""
    found = machine(name, intercept).discrimination.minimal()["trace_dC"]
    claim = d.identity(f"trace-rate.{name}", rs.Prose(statement), lambda: found == derived)
    d.erratum(
        label,
        rs.Prose(text),
        claim,
        place="Section 3.2.3, last sentence",
        kind="condition",
        sides=lambda: found == PRINTED[1]["trace_dC"],
    )


odd = blind("odd", "With erf features, for classes that differ in scale,", name="erf", kind="scale")
flat = blind("even", "With cos features, for classes that differ in mean,", name="cos", kind="means")
trace_rate(
    "A21",
    "The rates are those of LS-SVM only for some activations. An odd one, such as erf, never sees a difference of "
    "covariances, and an even one never sees opposite means.",
    "erf",
    True,
    None,
    "With erf features, no rate of the trace is enough.",
)
cone = d.exact(
    "blind.scale",
    "With ReLU features and no intercept, classes that differ only in scale give an error of exactly 1/2.",
    0.5,
    error,
    at={"p": 64, "name": "relu", "kind": "scale", "intercept": False},
)
trace_rate(
    "A22",
    r"The rate $\sqrt p$ for the trace needs an intercept, which the printed machine lacks. With ReLU or abs features "
    r"$S(cx) = cS(x)$, so its sign never tells proportional covariances apart.",
    "relu",
    False,
    1,
    r"With ReLU features and no intercept, the minimal rate of the trace is $p$.",
)

d.covers("ELM: rates", bounded, turning, odd, flat, cone, note="Errata A21 and A22.")
