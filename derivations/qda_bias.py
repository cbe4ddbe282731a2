"""The bias of plug-in and half-corrected QDA."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER, both_classes
from rmtsym.derivations.qda import RULES, SAMPLERS, at, by_class, g, moments, near, qda
from scipy.optimize import brentq

import rmtsym as rs

d = rs.Derivation("qda-bias", "The bias of QDA without debiasing", source=PAPER, section="3.2.1", cost=5)
p, QUARTER = g.p, sp.Rational(1, 4)


def identical(rng: np.random.Generator, p: int, rule: str) -> np.ndarray:
    return SAMPLERS[rule](rs.Mixture(np.zeros((2, p)), sizes=(2 * p, 4 * p)), 1, 1000, rng)


d.heading("Classes of different sizes")
d.text(rs.Prose("The rules and the setting are those of the section before, $S$ is the score, and $c_a = p/n_a$."))
exact = {}
for rule in ("half-corrected", "plug-in"):
    rates = rs.rates(qda(g, rule))
    note = "At its best threshold. As written, its bias keeps it at chance if the classes differ in size."
    d.check_rates(rates, name=rule, method=f"QDA, {rule}", note=note, sampler=SAMPLERS[rule], show=False, law=False)
    shift = by_class(near.rewrite(rates.at().asymptotic.bias) / p)
    noise = rs.latex(p ** rates.at().exponents["noise"])
    d.derive(
        rs.Prose(f"For identical classes the {rule} score has noise of order ${noise}$ and this mean:"),
        rs.equation(rs.MeanOf(sp.Symbol("S")) / p, shift),
    )
    draws = partial(identical, rule=rule)
    d.limit(
        f"{rule}.bias-limit",
        rs.Prose(f"The mean of the {rule} score over $p$ tends to that limit."),
        shift,
        draws,
        observe=lambda draw, p: draw / p,
        at={"c1": 2 * QUARTER, "c2": QUARTER},
    )
    exact[rule] = d.exact(
        f"{rule}.bias",
        rs.Prose(f"The exact mean of the {rule} score for identical classes, with $n_1 = 2p$ and $n_2 = 4p$."),
        lambda p, rule=rule: at(moments(rule, 1)[0], p, sizes=(2, 4)),
        draws,
        at={"p": 100},
    )
d.proposition(
    rs.Prose(
        r"Let the spectra be bounded above and below, and $p/n_a \to c_a < 1$. Even for identical classes, the score "
        "$S$ of plug-in QDA has the mean"
    ),
    "E[S]/p",
)
d.proposition("So the rules that are not debiased need a shifted threshold. Their rates are those at the best one.")
d.remark(
    "A9",
    rs.Prose(
        r"The paper corrects the quadratic forms only. $\log\det\hat C_a$ is biased too: unless $n_1 = n_2$, it shifts "
        r"the corrected score by order $p$, far more than its noise."
    ),
    exact["half-corrected"],
    place="Section 3.2.1, the corrected quadratic form",
)

d.heading("Classes of one size")
one_size = rs.Separation(rs.GaussianMixture(equal_sizes=True))
balanced = rs.rates(qda(one_size.mixture, "plug-in"))
checked = d.check_rates(
    balanced,
    name="one-size",
    method=rs.Prose("QDA, plug-in, $n_1 = n_2$"),
    note="At its best threshold. As written, its bias keeps it at chance for classes that differ in trace.",
    sampler=SAMPLERS["plug-in"],
    show=False,
    law=False,
)
regime, trace_rate = balanced.critical["trace_dC"], sp.Rational(balanced.minimal["trace_dC"])
d.derive(
    rs.Prose(
        rf"At $|\operatorname{{tr}}\Delta C| \sim p^{{{trace_rate}}}$, its minimal rate, "
        "the plug-in rule has a bias $B$ even with $n_1 = n_2$:"
    ),
    rs.equation(sp.Symbol("B"), by_class(one_size.rewrite(balanced.asymptotic.bias))),
)


def bias_over_noise(p: int) -> Any:
    (first, deviation), (second, _) = moments("plug-in", 1), moments("plug-in", 2)
    return at((first + second) / deviation, p, 1 + p ** (trace_rate - 1))


excess = sp.Rational(regime.exponents["bias"]) - sp.Rational(regime.exponents["noise"])
dominates = d.rate(
    "one-size.bias",
    rs.Prose(rf"There, bias over noise is of order $p^{{{excess}}}$."),
    excess,
    bias_over_noise,
    rests_on=checked.moments,
)
d.remark(
    "A10",
    rs.Prose(r"Equal sizes leave the plug-in rule a bias: a multiple of $\operatorname{tr} C^{-1}\Delta C$."),
    dominates,
    place="Section 3.2.1, the plug-in rule",
)


def least_scale(size: int) -> float:
    """The t > 1 above which the plug-in score of class 2 has a negative mean, for C1 = t C2 and n_a = 2 p."""
    return float(brentq(lambda t: float(at(moments("plug-in", 2)[0] / p, size, t)), 1.5, 20, xtol=1e-6))


@d.table(
    rs.Prose(
        r"For $C_1 = tC_2$ and $n_a = 2p$, the mean of the plug-in score on class 2 has the wrong sign for every "
        r"scale between 1 and this $t$."
    ),
    [rs.Prose("$p$"), rs.Prose("$t$")],
)
def scales() -> Iterator[list[Any]]:
    yield from ([f"{size:,}", least_scale(size)] for size in (100, 10**9))


@d.table(
    "The errors of the three rules on class 1 and on class 2, and the largest of their standard errors.",
    ["Classes", *RULES, "s.e."],
    "simulated",
)
def error_rows(rng: np.random.Generator) -> Iterator[list[Any]]:
    cases = {
        r"$p = 100$, $n = 200 + 400$, $\|\mu\| = 4$, $C_a = I$": rs.Mixture.near_identity(100, (200, 400), 16),
        r"$p = 1600$, $n_a = 2p$, $\mu = 0$, $C_1 = e^{2p^{-1/4}}C_2$": rs.Mixture(
            np.zeros((2, 1600)), (np.exp(2 / 1600**0.25), 1), (3200, 3200)
        ),
    }
    for name, m in cases.items():
        draws = np.array([both_classes(rs.qda_errors, m, 2000, rng, rule) for rule in RULES])
        cells = ("{:.3f}, {:.3f}".format(*means) for means in draws.mean(axis=1))
        yield [rs.Prose(name), *cells, f"{draws.std(axis=1, ddof=1).max() / draws.shape[1] ** 0.5:.3f}"]


d.covers("Plug-in QDA", *exact.values(), dominates, note="Remarks A9 and A10.")
