"""Quadratic discriminant analysis: its debiased form, the p^(1/4) rate and Remark 1."""

from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER, both_classes

import rmtsym as rs
from rmtsym import strategies as st

d = rs.Derivation("qda", "Quadratic discriminant analysis", source=PAPER, section="3.2.1", cost=5)
g = rs.GaussianMixture()
p, Q, HALF, QUARTER = g.p, sp.Function("Q"), sp.S.Half, sp.Rational(1, 4)
k, o, n = sp.Symbol("k"), sp.Symbol("o"), sp.Symbol("n", positive=True, integer=True)


def distance(x: sp.MatrixExpr, sample: Any, factor: sp.Expr, offset: sp.Expr) -> sp.Expr:
    gap = x - sample.mean
    return factor * rs.dot(gap, sample.scatter.inv() * gap) + rs.logdet(sample.scatter) - offset


def qda(g: rs.GaussianMixture, rule: str) -> sp.Expr:
    first, second = (distance(g.x, s, *(constant.subs(n, s.size) for constant in RULES[rule])) for s in g.samples)
    return second - first


d.heading("Three rules")
x, mu, C = rs.vector("x", p), rs.vector("mu", p), rs.covariance("C", p)
D = distance(x, rs.sample("X", n, mu, C), k, o)
d.assume(
    rs.Prose(
        r"QDA chooses class 1 when $D_2 - D_1 > 0$, where $D$ is a class's distance, from the mean $\bar X$ and the "
        r"scatter matrix $W_X$ of its $n$ points. The plug-in rule has $k = n$ and $o = p\log n$. "
        r"The paper's correction, here called half-corrected, makes $k = n - p$."
    ),
    rs.equation(sp.Symbol("D"), D),
)
target = -2 * rs.log_density(x, mu, C) - p * sp.log(2 * sp.pi)
excess = sp.expand(rs.normal_form(rs.expectation(D, conditions=False) - target))
[debiasing] = sp.solve([excess.coeff(rs.dot(x, C.inv() * x)), excess.as_independent(x, mu)[0]], [k, o], dict=True)
RULES = {
    "debiased": (debiasing[k], sp.expand(debiasing[o])),
    "half-corrected": (n - p, p * sp.log(n)),
    "plug-in": (n, p * sp.log(n)),
}
d.derive(
    rs.Prose(
        "The debiased rule asks that the mean of $D$ over training sets be the oracle's distance, for every $x$. "
        r"With $\psi_p(a)$ the sum of the digamma function at $a - i/2$ for $0 \le i < p$, matching terms gives"
    ),
    *map(rs.equation, (k, o), RULES["debiased"]),
)
SMALL = rs.Mixture(([1, 0, -1], [0, 1, 0]), ([[2, 1, 0], [1, 2, 1], [0, 1, 3]], [1, 2, 1]), (14, 20))
POINT = np.array([2.0, 0, -3])
UNEVEN = rs.Mixture((np.full(10, 0.5), np.zeros(10)), (np.resize([0.25, 4], 10), 1), (30, 100))
# Near the means the score tests the offsets o. Far along class 1's narrow axes it tests that class's factor k.
PROBES = np.array([UNEVEN.means[0], UNEVEN.means[1], np.resize([3, 0], 10)])


def trained(classes: rs.Mixture, rng: np.random.Generator, x: np.ndarray, rule: str) -> np.ndarray:
    first, second = classes.training(rng)
    return rs.qda_scores(first, second, x, rule)


unbiased = d.exact(
    "unbiased",
    "At three fixed points, the debiased algorithm's mean score over training sets is the oracle's score.",
    rs.oracle_scores(UNEVEN, PROBES),
    lambda rng: trained(UNEVEN, rng, PROBES, "debiased"),
)


def both_forms(rule: str) -> tuple[float, float]:
    first, second = SMALL.training(np.random.default_rng(0))
    pinned = SMALL.values | dict(zip(g.samples, (first, second), strict=True)) | {g.x: POINT}
    return rs.draw(qda(g, rule), pinned, 1, 0, given=1)[0], rs.qda_scores(first, second, POINT, rule)[0]


algorithm = d.identity(
    "algorithm",
    "Each rule's score is what the algorithm computes on data.",
    lambda: tuple(zip(*map(both_forms, RULES), strict=True)),
)

d.heading("The debiased rule")
rates = rs.rates(qda(g, "debiased"))
SAMPLERS = {rule: partial(rs.sample_qda, rule=rule) for rule in RULES}
debiased = d.check_rates(
    rates,
    name="debiased",
    method="QDA, debiased",
    printed={"norm_mu": QUARTER, "trace_dC2": 1},
    errata={
        "trace_dC2": (
            "A7",
            rs.Prose(
                r"$\|\Delta C\| \geq O(1)$ is not minimal. The rate is $\operatorname{tr}\Delta C^2 \sim \sqrt{p}$, "
                r"which $\|\Delta C\| \sim p^{-1/4}$ reaches at full rank. With $n_1 = n_2$, the paper's correction "
                r"gives the debiased rule, but for a factor $1 + O(1/p)$ on its quadratic forms."
            ),
            "Section 3.2.1, the rates of QDA",
        )
    },
    sampler=SAMPLERS["debiased"],
    law=False,
)

near, kappa = rs.Separation(g), sp.Symbol("kappa", positive=True)
c1, c2 = near.c1, near.c2


def by_class(formula: sp.Expr) -> sp.Expr:
    """A function of c1 and c2 as a person would set it: each logarithm once, and a fraction for each class."""
    u1, u2 = sp.symbols("u1 u2", positive=True)  # 1 - c1 and 1 - c2

    def tidy(part: sp.Expr) -> sp.Expr:
        return sp.factor(part).xreplace({c1 - 1: -u1, c2 - 1: -u2})

    formula = sp.expand_log(formula.replace(sp.log, lambda argument: sp.log(tidy(argument))))
    zeros = dict.fromkeys(formula.atoms(sp.log), 0)
    rest = sp.cancel(formula.xreplace(zeros))
    logs = {log: formula.xreplace(zeros | {log: 1}) - rest for log in zeros}  # the formula is linear in them
    parts = [rest.subs(c2, 0), rest.subs(c1, 0)]
    total = sp.Add(*(tidy(weight) * log for log, weight in logs.items()), *map(tidy, [*parts, rest - sum(parts)]))
    return total.subs({u1: 1 - c1, u2: 1 - c2})


noise = by_class(near.rewrite(rates.asymptotic.variances[0]) / (2 * p))
margin = near.rewrite(rates.asymptotic.signal) / (2 * sp.sqrt(2 * p * kappa, evaluate=False))
d.derive(
    rs.Prose(r"If $\Delta C$ vanishes in norm, then with $c_a = p/n_a$ each error tends to"),
    rs.equation(sp.Symbol("err"), Q(margin)),
    rs.equation(kappa, noise),
    *near.definitions,
)
d.proposition(
    rs.Prose(
        r"Let the spectra be bounded above and below, $p/n_a \to c_a < 1$ and $\|\Delta C\| \to 0$. Near the minimal "
        "rates, QDA with unbiased estimates of the two distances has on each class the limiting error"
    ),
    "err",
    "kappa",
    "d^2",
    "F",
)


def critical(p: int, means: float, shape: float) -> rs.Mixture:
    """|mu|^2 = means sqrt(p), and a traceless dC of norm shape p^(-1/4)."""
    half = np.resize([1, -1], p) * float(shape) / p**0.25 / 2
    return rs.Mixture((np.full(p, (float(means) / p**0.5) ** 0.5), np.zeros(p)), (1 + half, 1 - half), (2 * p, 3 * p))


limit = d.limit(
    "error",
    rs.Prose(
        r"At $\|\mu\|^2 = $ means $\times \sqrt p$ and $\|\Delta C\| = $ shape $\times p^{-1/4}$, errors tend to err."
    ),
    lambda means, shape: [near.error(margin.subs(kappa, noise), critical(16, means, shape).values)] * 2,  # p cancels
    lambda rng, p, means, shape: both_classes(rs.qda_errors, critical(p, means, shape), 40, rng, "debiased"),
    sizes=(64, 256, 1024, 4096),
    at={"means": 0.5, "shape": 1},
    over={"means": st.numbers(0.25, 0.75), "shape": st.numbers(0, 1)},
)


@cache
def moments(rule: str, label: int) -> tuple[sp.Expr, sp.Expr]:
    """The exact mean and deviation of a rule's score, for a new point of one class."""
    score = qda(g, rule)
    return rs.expectation(score, label, conditions=False), sp.sqrt(rs.variance(score, label, conditions=False))


def at(formula: sp.Expr, p: int, first: Any = 1, sizes: tuple[int, int] = (2, 2)) -> Any:
    """At mu = 0, C1 = first, C2 = I and n_a = sizes[a] p."""
    given = {g.p: p, g.mu1: 0, g.mu2: 0, g.C1: first, g.C2: 1, g.n1: sizes[0] * p, g.n2: sizes[1] * p}
    return rs.evaluate(formula, given, digits=15)


def signal_over_noise(p: int, first: Any) -> Any:
    (mean, deviation), (other, _) = moments("debiased", 1), moments("debiased", 2)
    return at((mean - other) / deviation, p, first)


estimation = d.rate(
    "estimation-noise",
    rs.Prose(r"For identical classes, the score over $p$ fluctuates at order $p^{-1/2}$."),
    -HALF,
    lambda p: at(moments("debiased", 1)[1] / g.p, p),
    rests_on=debiased.moments,
)
spiked = rates.snr(trace_dC=0, trace_dC2=0)
rank = d.rate(
    "rank-one",
    rs.Prose(
        rf"For $C_1 = \mathrm{{diag}}(4, 1, \dots, 1)$ and $C_2 = I$, signal over noise is of order $p^{{{spiked}}}$."
    ),
    spiked,
    lambda p: signal_over_noise(p, rs.Blocks([4, 1], [1, p - 1])),
    rests_on=debiased.moments,
)
d.remark(
    "A8",
    rs.Prose(r"The rates are necessary, not sufficient: a $\Delta C$ of norm 3 and rank one leaves QDA at chance."),
    rank,
    place="Section 3.2.1, the rates of QDA",
)

d.heading("Remark 1")
alike = rs.Separation(rs.GaussianMixture(equal_covariances=True))
remark_rates = rs.rates(qda(alike.mixture, "debiased"))
remark = d.check_rates(remark_rates, name="remark-1", sampler=SAMPLERS["debiased"], show=False, row=False, law=False)
d.derive(
    rs.Prose(
        r"If $C_1 = C_2$ and QDA estimates both all the same, its noise stays. So the minimal rate is still "
        rf"$\|\mu\| \sim p^{{{remark_rates.minimal['norm_mu']}}}$:"
    ),
    rs.equation(sp.Symbol("V_a"), 2 * p * by_class(alike.rewrite(remark_rates.asymptotic.variances[0]) / (2 * p))),
    rs.equation(sp.Symbol("M_1") - sp.Symbol("M_2"), alike.rewrite(remark_rates.asymptotic.signal)),
)

d.heading("The paper's argument")
own = g.samples[1]
form = rs.dot(g.x - own.mean, (own.scatter / own.size).inv() * (g.x - own.mean)) / p
mean_form = rs.expectation(form, given=2, conditions=False)
d.derive(
    rs.Prose(r"For $x$ in class 2, and $\hat C_2 = W_{x_2}/n_2$, the quadratic form of the plug-in rule has the mean"),
    rs.equation(rs.MeanOf(rs.dot(g.x - own.mean, rs.covariance("Chat_2", p).inv() * (g.x - own.mean)) / p), mean_form),
)


def forms(rng: np.random.Generator, p: int) -> np.ndarray:
    given = {g.mu1: 1, g.mu2: 1, g.C1: 1, g.C2: 2, g.n2: 2 * p, g.p: p}
    return rs.draw(form, given, 20, rng, 2, points=20).mean(axis=1)


factor = d.limit(
    "factor",
    rs.Prose(r"The form tends to the limit of that mean, $1/(1 - p/n_2)$, here for $n_a = 2p$."),
    sp.cancel(mean_form.subs(g.n2, 2 * p).subs(p, 1 / k)).subs(k, 0),
    forms,
    sizes=(16, 32, 64, 128),
)
d.erratum(
    "A5",
    rs.Prose(r"The correction of $\hat C_a^{-1}$ is $1 - p/n_a$, and not $1 - p/n$, as Section 2 has $n = n_1 + n_2$."),
    factor,
    place="Section 3.2.1, the corrected quadratic form",
    predict=(1 / (1 - p / g.n)).subs({g.n1: 2 * p, g.n2: 2 * p}),
)

w = rs.gaussian("w", sp.ZeroMatrix(p, 1), sp.Identity(p))
term = rs.dot(w, (rs.sqrt(g.C1) * g.C2.inv() * rs.sqrt(g.C1) - sp.Identity(p)) * w) / p
d.assume(
    "The paper compares the fluctuation of that form with the oracle's quadratic term,",
    rs.equation(sp.Symbol("q"), term),
)
quadratic = d.check_moments(
    term, {g.C1: SMALL.covariances[0], g.C2: SMALL.covariances[1]}, name="oracle-term", symbol=sp.Symbol("q")
)
sizes = {
    name: d.rate(
        f"oracle-term.{name}-order",
        rs.Prose(rf"At $\Delta C = I/\sqrt{{p}}$, the {name} of $q$ is of order $p^{{{exponent}}}$."),
        exponent,
        lambda p, moment=moment: at(moment, p, 1 + 1 / sp.sqrt(p)),
        rests_on=quadratic.claims,
    )
    for name, moment, exponent in (("mean", quadratic.mean, -HALF), ("deviation", sp.sqrt(quadratic.variance), -1))
}
d.erratum(
    "A6",
    rs.Prose(
        r"Only the fluctuation of the oracle's quadratic term is $O(p^{-1})$. Its mean can be of order $p^{-1/2}$. The "
        r"log-determinant cancels that, so the argument stands."
    ),
    sizes["mean"],
    place="Section 3.2.1, the noise of QDA",
    exponent=-1,
)

d.covers("The QDA rule", algorithm)
d.covers("QDA's correction of the quadratic form", factor, unbiased, note="Erratum A5.")
d.covers("QDA's estimation noise", estimation, *sizes.values(), note="Erratum A6.")
d.covers("QDA rate for the means", debiased.minimal["norm_mu"], limit)
d.covers("QDA rate for the covariances", debiased.minimal["trace_dC2"], rank, note="Erratum A7 and remark A8.")
d.covers("Remark 1", remark.minimal["norm_mu"])
