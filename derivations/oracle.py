"""The oracle: the likelihood-ratio test, its moments, minimal rates and limiting error."""

from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER, both_classes

import rmtsym as rs
from rmtsym import strategies as st

d = rs.Derivation("oracle", "The oracle", source=PAPER, section="3.1", cost=5)
g = rs.GaussianMixture()
p, C1, C2, Q, S = g.p, g.C1, g.C2, sp.Function("Q"), sp.Symbol("S")

score = 2 * (rs.log_density(g.x, g.mu1, C1) - rs.log_density(g.x, g.mu2, C2)) / p


def values(m: rs.Mixture) -> dict[Any, Any]:
    return m.values | {"mu": m.means[0] - m.means[1]}


def small(first: np.ndarray, second: np.ndarray) -> rs.Mixture:
    return rs.Mixture(([1, 0, -1], [0, 1, 0]), (first, second))


def draws(rng: np.random.Generator, m: rs.Mixture, sampler: bool = False) -> np.ndarray:
    """Scores of 20,000 points, with a column for each class."""
    if sampler:
        return both_classes(rs.sample_oracle, m, 20_000, rng)
    return np.column_stack([rs.oracle_scores(m, m.draw(a, 20_000, rng)) for a in (1, 2)])


def mistakes(draw: np.ndarray) -> np.ndarray:
    return draw * [1, -1] < 0


SMALL = {"first": np.array([[2, 1, 0], [1, 2, 1], [0, 1, 3]]), "second": np.array([[2, 0, 1], [0, 1, 0], [1, 0, 2]])}
ANY_SMALL = {"first": st.covariances(3), "second": st.covariances(3)}

d.heading("The test and its moments")
d.assume(
    rs.Prose(
        r"With equal priors the best test chooses class 1 when $f_1(x) > f_2(x)$, where $f_a$ is the density of "
        r"$\mathcal{N}(\mu_a, C_a)$ (Neyman and Pearson). Its score is $S = \frac{2}{p}\log(f_1/f_2)$."
    )
)
mu, w = rs.vector("mu", p), rs.gaussian("w", sp.ZeroMatrix(p, 1), sp.Identity(p))
whitened = rs.normal_form(score.xreplace({g.x: g.mu1 + rs.sqrt(C1) * w}).xreplace({g.mu1: g.mu2 + mu}))
d.derive(
    rs.Prose(
        r"For $x = \mu_1 + C_1^{1/2} w$ in class 1, with $\mu = \mu_1 - \mu_2$, this is the paper's Equation (2):"
    ),
    rs.equation(S, whitened),
)


def both_forms(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    m, point = small(first, second), np.array([0.5, -1, 2])
    variances, axes = np.linalg.eigh(np.asarray(first, dtype=float))
    x = m.means[0] + axes @ (np.sqrt(variances) * (point @ axes))
    return rs.evaluate(whitened, values(m) | {w: point}), rs.oracle_scores(m, x)[0] / m.p


form = d.identity(
    "form", "The paper's Equation (2) is the log ratio of the densities.", both_forms, at=SMALL, over=ANY_SMALL
)
moments = d.check_moments(
    whitened, lambda first, second: values(small(first, second)), symbol=S, at=SMALL, over=ANY_SMALL
)

ratio = rs.sqrt(C1) * C2.inv() * rs.sqrt(C1) - sp.Identity(p)
printed_mean = (rs.tr(C1 * C2.inv()) + rs.dot(mu, C2.inv() * mu) - rs.logdet(C1) + rs.logdet(C2)) / p - 1
printed_variance = (2 * rs.tr(ratio * ratio) + 4 * rs.dot(mu, C2.inv() * C1 * C2.inv() * mu)) / p**2
as_printed = d.identity(
    "equations-3-4",
    "The derived mean and variance are the printed Equations (3) and (4), symbol for symbol.",
    lambda: rs.normal_form(moments.mean - printed_mean) == rs.normal_form(moments.variance - printed_variance) == 0,
)

d.heading("Nearly equal classes")
C, dC = rs.covariance("C", p), rs.symmetric("Delta", p)
series = [rs.expand(moment.xreplace({C1: C + dC, C2: C}), [dC, mu]).series for moment in moments[:2]]
d.derive(
    rs.Prose(r"To second order in $\mu$ and $\Delta C = C_1 - C_2$, about $C = C_2$:"),
    *(
        rs.equation(sign(S), part.xreplace({dC: g.dC}))
        for sign, part in zip((rs.MeanOf, rs.VarianceOf), series, strict=True)
    ),
)


def remainder(p: int, moment: int) -> Any:
    """Relative to the series, at |mu| ~ 1 and ||dC|| ~ p^(-1/2), for matrices that do not commute."""
    base, step = sp.Matrix([[2, 1], [1, 3]]), 1 / sp.sqrt(p)
    gap = step * sp.diag(2, -1)
    blocks = {C: base, C1: base + gap, C2: base, dC: gap}
    given = {key: rs.Blocks([block.tolist()], [p // 2]) for key, block in blocks.items()} | {mu: step, "p": p}
    return rs.evaluate(moments[moment] / series[moment] - 1, given, digits=15)


taylor = [
    d.rate(
        f"taylor-{name}",
        rs.Prose(
            rf"At $\|\Delta C\| \sim p^{{-1/2}}$ the series of the {name} has a relative error of order $p^{{-1/2}}$."
        ),
        -sp.S.Half,
        partial(remainder, moment=i),
        rests_on=moments.claims,
    )
    for i, name in enumerate(("mean", "variance"))
]

d.heading("Minimal rates")
rates = rs.rates(score)
ONE_DIRECTION = {"trace_dC": -sp.S.Half, "trace_dC2": -1}
checked = d.check_rates(
    rates,
    method="Oracle",
    printed={"norm_mu": 0, "trace_dC2": 0},
    sampler=lambda m, label, count, rng: rs.sample_oracle(m, label, count, rng) / m.p,
    law=False,
)

near, leading = rs.Separation(g), rates.asymptotic
margin = sp.sqrt(sp.cancel(near.rewrite(leading.signal) ** 2 / near.rewrite(leading.variances[0]))) / 2
d.derive(
    rs.Prose(r"So, as $\|\Delta C\| \to 0$, the error on each class tends to"),
    rs.equation(sp.Symbol("err"), Q(margin)),
    *near.definitions,
)
d.proposition(
    rs.Prose(
        r"Let both laws be known, with equal priors and spectra bounded above and below. Let $\|\Delta C\| \to 0$, "
        r"with $\|\Delta C\|^2 = o(\operatorname{tr}\Delta C^2)$ unless $\Delta C = 0$. Near the minimal rates, the "
        "likelihood-ratio test has on each class the limiting error"
    ),
    "err",
    "d^2",
    "F",
)


def critical(p: int, gap2: float, shape: float) -> rs.Mixture:
    """|mu|^2 = gap2, and dC = shape I/sqrt(p), about a covariance with two eigenvalues."""
    base = np.resize([0.5, 2], p)
    return rs.Mixture((np.full(p, (float(gap2) / p) ** 0.5), np.zeros(p)), (base + float(shape) / p**0.5, base))


equal = d.exact(
    "accuracy-equal",
    rs.Prose(r"With $C_1 = C_2$, so that $F = 0$, that is the error at every $p$."),
    lambda first: [near.error(margin, small(first, first).values)] * 2,
    lambda rng, first: draws(rng, small(first, first)),
    observe=mistakes,
    at={"first": SMALL["first"]},
    over={"first": st.covariances(3)},
)
unequal = d.limit(
    "accuracy",
    rs.Prose(r"For $\|\mu\|^2 = $ gap2 and $\Delta C = $ shape $\times I/\sqrt p$, the errors tend to that limit."),
    lambda p, gap2, shape: [near.error(margin, critical(p, gap2, shape).values)] * 2,
    lambda rng, p, gap2, shape: draws(rng, critical(p, gap2, shape), sampler=True),
    observe=mistakes,
    sizes=(256, 1024, 4096, 16384),
    at={"gap2": 1, "shape": 1},
    over={"gap2": st.numbers(0, 2), "shape": st.numbers(0.5, 1.5)},
)

d.erratum(
    "A2",
    rs.Prose(
        r"The test must choose class 1 on $\geq$, as Equation (2) does, and not on $\leq$. A two-way sign may have "
        "been lost in transcription."
    ),
    equal,
    place="Section 3.1, Equation (1)",
    observe=lambda draw: mistakes(-draw),
)


def separation(p: int, first: Any, second: Any, gap: Any) -> Any:
    """The mean of the score over its deviation, for class 1."""
    given = {C1: first, C2: second, mu: gap, "p": p}
    return rs.evaluate(moments.mean / sp.sqrt(moments.variance), given, digits=15)


ODD = [size**2 for size in (2**24 + 1, 2**32 + 1, 2**40 + 1)]
bounded = d.rate(
    "bounded-spectra",
    rs.Prose(r"With $\|\mu\| = 1$ and $C = I$, the mean and the deviation are of one order along odd $p$."),
    0,
    lambda p: separation(p, 1, 1, 1 / sp.sqrt(p)),
    sizes=ODD,
    rests_on=moments.claims,
)
d.erratum(
    "A1",
    rs.Prose(
        r"It needs $\limsup$. The printed $\liminf$ allows $C = I$ for even $p$ and $C = I/p$ for odd $p$, where "
        r"$\|\mu\| = 1$ already separates the classes perfectly."
    ),
    bounded,
    place="Section 3, Assumption 1",
    formula=lambda p: separation(p, sp.Rational(1, p), sp.Rational(1, p), 1 / sp.sqrt(p)),
)


rank = d.rate(
    "rank-one",
    rs.Prose(
        rf"For a $\Delta C$ of rank one and of norm $p^{{-1/2}}$, signal over noise is of order "
        rf"$p^{{{rates.snr(**ONE_DIRECTION)}}}$."
    ),
    rates.snr(**ONE_DIRECTION),
    lambda p: separation(p, rs.Blocks([1 + 1 / sp.sqrt(p), 1], [1, p - 1]), 1, 0),
    rests_on=moments.claims,
)
d.erratum(
    "A4",
    rs.Prose(
        r"That $\|\Delta C\| \geq O(p^{-1/2})$ achieves non-trivial classification needs a $\Delta C$ of rank of order "
        r"$p$. At rank one the test stays at chance. In general it takes $\operatorname{tr}\Delta C^2 \gtrsim 1$."
    ),
    rank,
    place="Section 3.1, last display",
    kind="condition",
    exponent=0,
)

d.covers("Assumption 1", bounded, note="Erratum A1.")
d.covers("Equation (1)", equal, note="Erratum A2.")
d.covers("Equation (2)", form)
d.covers("Central limit theorem for the oracle", unequal, note="Erratum A3.")
d.covers("Equation (3)", as_printed, moments.claims[0])
d.covers("Equation (4)", as_printed, moments.claims[1])
d.covers("Taylor expansion of (3) and (4)", *taylor)
d.covers("Oracle accuracy, equal covariances", equal)
d.covers("Oracle accuracy, unequal covariances", unequal)
d.covers("Oracle rates", *checked.minimal.values(), rank, note="Erratum A4.")
