"""The oracle: the likelihood-ratio test, its moments, minimal rates and exact error."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import sqrtm
from scipy.special import ndtr

import rmtsym as rs
from rmtsym import strategies as st

d = rs.Derivation(
    "oracle", "The oracle", source="Classification asymptotics in the random matrix regime", section="3.1"
)
g = rs.GaussianMixture()
p, C1, C2, Q, S = g.p, g.C1, g.C2, sp.Function("Q"), sp.Symbol("S")

score = 2 * (rs.log_density(g.x, g.mu1, C1) - rs.log_density(g.x, g.mu2, C2)) / p


def values(m: rs.Mixture) -> dict[Any, Any]:
    """A concrete mixture, by name."""
    return {"mu1": m.means[0], "mu2": m.means[1], "mu": m.means[0] - m.means[1]} | dict(
        zip(("C1", "C2"), m.covariances, strict=True)
    )


def small(first: np.ndarray, second: np.ndarray) -> rs.Mixture:
    return rs.Mixture(([1, 0, -1], [0, 1, 0]), (first, second))


def draws(rng: np.random.Generator, m: rs.Mixture, sampler: bool = False) -> np.ndarray:
    """Scores of 20,000 points, with a column for each class."""
    if sampler:
        return np.column_stack([rs.sample_oracle(m, a, 20_000, rng) for a in (1, 2)])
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
    rs.Prose(r"For $x = \mu_1 + C_1^{1/2} w$ in class 1, with $\mu = \mu_1 - \mu_2$, this is Equation (2):"),
    rs.equation(S, whitened),
)


def both_forms(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    m, point = small(first, second), np.array([0.5, -1, 2])
    x = m.means[0] + sqrtm(first) @ point
    return rs.evaluate(whitened, values(m) | {w: point}), rs.oracle_scores(m, x)[0] / m.p


form = d.identity("form", "Equation (2) is the log ratio of the densities.", both_forms, at=SMALL, over=ANY_SMALL)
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
C, dC, small_part = rs.covariance("C", p), rs.symmetric("Delta", p), sp.Symbol("epsilon", positive=True)


def second_order(moment: sp.Expr) -> sp.Expr:
    scaled = moment.xreplace({C1: C, C2: C - small_part * dC, mu: small_part * mu})
    terms = (rs.derivative(scaled, small_part, k).subs(small_part, 0) / sp.factorial(k) for k in range(3))
    return rs.normal_form(sp.Add(*terms))


series = [second_order(moments.mean), second_order(moments.variance)]
d.derive(
    rs.Prose(r"To second order in $\mu$ and $\Delta = C_1 - C_2$, about $C = C_1$:"),
    *(rs.equation(sign(S), part) for sign, part in zip((rs.MeanOf, rs.VarianceOf), series, strict=True)),
)


def remainder(p: int, moment: int) -> Any:
    """Relative to the series, at |mu| ~ 1 and ||dC|| ~ p^(-1/2), for matrices that do not commute."""
    base, step = sp.Matrix([[2, 1], [1, 3]]), 1 / sp.sqrt(p)
    gap = step * sp.diag(2, -1)
    blocks = {C: base, C1: base, C2: base - gap, dC: gap}
    given = {key: rs.Blocks([block.tolist()], [p // 2]) for key, block in blocks.items()} | {mu: step, "p": p}
    return rs.evaluate(moments[moment] / series[moment] - 1, given, digits=15)


taylor = [
    d.rate(
        f"taylor-{name}",
        rs.Prose(
            rf"At $\|\Delta\| \sim p^{{-1/2}}$ the series of the {name} has a relative error of order $p^{{-1/2}}$."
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

d2, F = sp.symbols("d^2 F", positive=True)
names = {rs.dot(mu, C.inv() * mu): d2, rs.tr(dC * C.inv() * dC * C.inv()): F}
signal, variance = (
    rs.normal_form(part.xreplace({g.mu: mu, g.dC: dC, g.C: C, C1: C, C2: C})).xreplace(names)
    for part in (rates.signal, rates.variances[0])
)
margin = sp.sqrt(sp.cancel(signal**2 / variance)) / 2
d.derive(
    rs.Prose(r"So, as $\|\Delta C\| \to 0$, the error on each class tends to"),
    rs.equation(sp.Symbol("err"), Q(margin)),
    *(rs.equation(name, meaning) for meaning, name in names.items()),
)


def limiting_error(m: rs.Mixture) -> float:
    first, second = m.covariances
    given = {mu: m.means[0] - m.means[1], C: first, dC: first - second}
    return float(ndtr(-rs.evaluate(margin.xreplace({name: part for part, name in names.items()}), given)))


def critical(p: int, gap2: float, shape: float) -> rs.Mixture:
    """|mu|^2 = gap2, and dC = shape I/sqrt(p), about a covariance with two eigenvalues."""
    base = np.resize([0.5, 2], p)
    return rs.Mixture((np.full(p, (float(gap2) / p) ** 0.5), np.zeros(p)), (base + float(shape) / p**0.5, base))


def critical_draws(rng: np.random.Generator, p: int, gap2: float, shape: float) -> np.ndarray:
    return draws(rng, critical(p, gap2, shape), sampler=True)


equal = d.exact(
    "accuracy-equal",
    rs.Prose(r"With $C_1 = C_2$, so that $F = 0$, that is the error at every $p$."),
    lambda first: [limiting_error(small(first, first))] * 2,
    lambda rng, first: draws(rng, small(first, first)),
    observe=mistakes,
    at={"first": SMALL["first"]},
    over={"first": st.covariances(3)},
)
unequal = d.limit(
    "accuracy",
    rs.Prose(r"At $\|\mu\| \sim 1$ and $\|\Delta C\| \sim p^{-1/2}$, the errors tend to that limit."),
    lambda p, gap2, shape: [limiting_error(critical(p, gap2, shape))] * 2,
    critical_draws,
    observe=mistakes,
    sizes=(256, 1024, 4096, 16384),
    at={"gap2": 1, "shape": 1},
    over={"gap2": st.numbers(0, 2), "shape": st.numbers(0.5, 1.5)},
)

d.heading("The exact error")
d.show(rs.QuadraticLaw(score, values(small(**SMALL)), given=1))


def exact_errors(m: rs.Mixture, digits: int | None = None) -> list[Any]:
    first, second = (rs.QuadraticLaw(score, values(m), given=a) for a in (1, 2))
    return [first.cdf(0, digits), second.sf(0, digits)]


def normal_errors(m: rs.Mixture) -> list[float]:
    """What the central limit theorem makes of the exact mean and variance."""
    z = moments.mean / sp.sqrt(moments.variance)
    return [float(ndtr(-rs.evaluate(z, values(side)))) for side in (m, m.swapped())]


exact = d.exact(
    "exact-error",
    "The generalised chi-square law gives the error on each class.",
    lambda first, second: exact_errors(small(first, second)),
    lambda rng, first, second: draws(rng, small(first, second)),
    observe=mistakes,
    at=SMALL,
    over=ANY_SMALL,
)


def scaled(p: int) -> rs.Mixture:
    return rs.Mixture((np.full(p, p**-0.5), np.zeros(p)), (1 + 2 / p**0.5, 1))


@d.table(
    rs.Prose(r"The error on class 1 for $\|\mu\| = 1$, $C_1 = (1 + 2/\sqrt{p})I$ and $C_2 = I$."),
    [rs.Prose("$p$"), "Exact", "Normal law"],
)
def error_rows() -> Iterator[list[Any]]:
    for size in (1, 100, 10**4, 10**8):
        step = Fraction(1, round(size**0.5))
        given = {"mu1": step, "mu2": 0, "mu": step, "C1": 1 + 2 * step, "C2": 1, "p": size}
        z = rs.evaluate(moments.mean / sp.sqrt(moments.variance), given, digits=15)
        yield [f"{size:,}", rs.QuadraticLaw(score, given, given=1).cdf(0, digits=40), float(ndtr(-float(z)))]


@d.figure(
    "errors",
    "The same classes: the exact errors (solid), those of the normal law (dashed), their limit (dotted), and "
    "simulations (points).",
    height=2.3,
)
def convergence(figure: Any, rng: np.random.Generator) -> None:
    axes, sizes = figure.subplots(), [2**k for k in range(13)]
    mixtures = [scaled(size) for size in sizes]
    axes.semilogx(sizes, [exact_errors(m) for m in mixtures], label=["class 1", "class 2"])
    axes.set_prop_cycle(None)
    axes.plot(sizes, [normal_errors(m) for m in mixtures], "--")
    axes.set_prop_cycle(None)
    axes.plot(sizes, [mistakes(draws(rng, m, sampler=True)).mean(axis=0) for m in mixtures], ".")
    axes.axhline(float(ndtr(-float(margin.subs({d2: 1, F: 4})))), color="grey", linestyle=":")
    axes.set(xlabel="$p$", ylabel="error")
    axes.legend()


d.erratum(
    "O1",
    rs.Prose(r"Equation (1) must choose class 1 on $\geq$, as Equation (2) does, and not on $\leq$."),
    equal,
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
    "O2",
    rs.Prose(
        r"Assumption 1 needs $\limsup$. Its $\liminf$ allows $C = I$ for even $p$ and $C = I/p$ for odd $p$, where "
        r"$\|\mu\| = 1$ already separates the classes perfectly."
    ),
    bounded,
    formula=lambda p: separation(p, sp.Rational(1, p), sp.Rational(1, p), 1 / sp.sqrt(p)),
)


def spiked(p: int) -> rs.Mixture:
    return rs.Mixture(np.zeros((2, p)), (np.r_[4, np.ones(p - 1)], 1))


skewed = d.limit(
    "one-direction",
    rs.Prose(r"With $\mu = 0$, $C_1 = \mathrm{diag}(4, 1, \dots, 1)$ and $C_2 = I$, the errors are the exact ones."),
    lambda p: exact_errors(spiked(p)),
    lambda rng, p: draws(rng, spiked(p), sampler=True),
    observe=mistakes,
)
d.erratum(
    "O3",
    rs.Prose(
        r"The central limit theorem does not follow from Assumption 1. It fails when one direction carries a share "
        r"of the variance, as for a $\Delta C$ of rank one."
    ),
    skewed,
    predict=lambda p: normal_errors(spiked(p)),
)
rank = d.rate(
    "rank-one",
    rs.Prose(
        r"A $\Delta C$ of rank one and of norm $p^{-1/2}$ has the signal-to-noise exponent that the engine gives."
    ),
    rates.snr(**ONE_DIRECTION),
    lambda p: separation(p, rs.Blocks([1 + 1 / sp.sqrt(p), 1], [1, p - 1]), 1, 0),
    rests_on=moments.claims,
)
d.erratum(
    "O4",
    rs.Prose(
        r"$\|\Delta C\| \gtrsim p^{-1/2}$ is necessary but not sufficient: at rank one it leaves the test at chance. "
        r"The condition is $\operatorname{tr}\Delta C^2 \gtrsim 1$."
    ),
    rank,
    exponent=0,
)

d.covers("Assumption 1", bounded, note="Erratum O2.")
d.covers("Equation (1)", equal, exact, note="Erratum O1.")
d.covers("Equation (2)", form)
d.covers("Central limit theorem for the oracle", unequal, skewed, note="Erratum O3.")
d.covers("Equation (3)", as_printed, moments.claims[0])
d.covers("Equation (4)", as_printed, moments.claims[1])
d.covers("Taylor expansion of (3) and (4)", *taylor)
d.covers("Oracle accuracy, equal covariances", equal)
d.covers("Oracle accuracy, unequal covariances", unequal)
d.covers("Oracle rates", *checked.minimal.values(), rank, note="Erratum O4.")
