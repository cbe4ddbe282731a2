"""Linear discriminant analysis: its rate, its error, and the bias of unequal classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from hypothesis.strategies import integers, tuples
from rmtsym.derivations._two_classes import PAPER, both_classes

import rmtsym as rs
from rmtsym import strategies as st

d = rs.Derivation("lda", "Linear discriminant analysis", source=PAPER, section="3.2.1", cost=5)


def lda(g: rs.GaussianMixture) -> sp.Expr:
    m1, m2 = g.sample_means
    return rs.dot(g.x - (m1 + m2) / 2, g.pooled_covariance.inv() * (m1 - m2))


g = rs.GaussianMixture(equal_covariances=True)
p, C, Q = g.p, g.C, sp.Function("Q")
mu = rs.vector("mu", p)
near = rs.Separation(g)
c, c1, c2 = near.c, near.c1, near.c2
TOEPLITZ = 0.5 ** np.abs(np.subtract.outer(np.arange(3), np.arange(3)))

d.heading("Equal covariances")
rates = rs.rates(lda(g))
leading = rates.asymptotic
equal = d.check_rates(
    rates, name="equal", method="LDA, equal covariances", printed={"norm_mu": 0}, sampler=rs.sample_lda, law=False
)


def in_ratios(formula: sp.Expr) -> sp.Expr:
    """In terms of d^2, c_a = p/n_a and c = p/(n1 + n2)."""
    return sp.factor(sp.factor(near.rewrite(formula)).subs(c1 * c2 - c1 - c2, (c - 1) * (c1 + c2)))


def margin(mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
    """The mean over the deviation, with the powers of 1 - c gathered."""
    rest = sp.Symbol("1 - c", positive=True)
    top, bottom = (sp.factor(in_ratios(part).subs(c, 1 - rest)) for part in (mean, variance))
    gap, power = top.as_independent(rest)
    return (sp.together(sp.expand(gap)) * power / sp.sqrt(bottom)).subs(rest, 1 - c)


margins = [
    margin(leading.signal / 2 + sign * sp.S(leading.bias), v)
    for sign, v in zip((1, -1), leading.variances, strict=True)
]
d.derive(
    rs.Prose(r"With $d^2 = \mu^\top C^{-1}\mu$, $c_a = p/n_a$ and $c = p/(n_1 + n_2) < 1$, the errors tend to"),
    *(rs.equation(sp.Symbol(f"err_{a}"), Q(z)) for a, z in enumerate(margins, 1)),
)
bias = rs.normal_form(sum(rs.expectation(lda(g), a, conditions=False) for a in (1, 2)) / 2)
balanced = margin(leading.signal / 2, leading.variances[0])
d.derive(
    rs.Prose(
        "The exact midpoint of the two means is $B$. With it subtracted from the score, both errors tend to one limit:"
    ),
    rs.equation(sp.Symbol("B"), bias),
    rs.equation(sp.Symbol("err"), Q(balanced)),
)
d.proposition(
    rs.Prose(
        r"Let $C_1 = C_2 = C$ have a spectrum bounded above and below, $d^2 = \mu^\top C^{-1}\mu$, $p/n_a \to c_a$ "
        r"and $p/n \to c < 1$. LDA with the pooled sample covariance has the limiting errors"
    ),
    "err_1",
    "err_2",
)
d.proposition(rs.Prose("With the bias $B$ subtracted from its score, it has on both classes the error"), "err", "B")
d.text(
    rs.Prose("As written, LDA penalises the smaller class. $B$ depends on the sizes alone, so it needs no estimate.")
)


def mixture(p: int, gap2: float, sizes: tuple[float, float]) -> rs.Mixture:
    """d^2 = gap2 and n_a = sizes[a] p, for a covariance with two eigenvalues."""
    variances = np.resize([0.5, 3], p)
    means = np.sqrt(float(gap2) * variances / p), np.zeros(p)
    return rs.Mixture(means, (variances, variances), [round(size * p) for size in sizes])


def error(z: sp.Expr, gap2: float, sizes: tuple[float, float]) -> float:
    m = mixture(100, gap2, sizes)
    return near.error(z, m.values | {C: m.covariances[0]})


def errors(rng: np.random.Generator, p: int, gap2: float, sizes: tuple[float, float]) -> np.ndarray:
    return rs.lda_errors(mixture(p, gap2, sizes), None, 1000, rng)


def shifted_scores(rng: np.random.Generator, p: int, gap2: float, sizes: tuple[float, float]) -> np.ndarray:
    """Scores less B, with a column for each class."""
    m = mixture(p, gap2, sizes)
    shift = float(rs.evaluate(bias, {g.p: p, g.n1: m.sizes[0], g.n2: m.sizes[1]}))
    return both_classes(rs.sample_lda, m, 20_000, rng) - shift


AT = {"gap2": 4, "sizes": (1, 4)}
OVER = {"gap2": st.numbers(1, 6), "sizes": tuples(integers(1, 4), integers(1, 4))}
SIZES = (64, 256, 1024, 4096)
formula = d.limit(
    "error",
    rs.Prose(r"For $d^2 = $ gap2 and $n_a = p \times$ sizes, the error on each class tends to its formula."),
    lambda gap2, sizes: [error(z, gap2, sizes) for z in margins],
    errors,
    sizes=SIZES,
    at=AT,
    over=OVER,
    tolerance=0.025,
)
d.exact(
    "bias",
    rs.Prose("The score less $B$ has opposite means in the two classes."),
    0,
    shifted_scores,
    observe=lambda draw: draw.mean(axis=1),
    at=AT | {"p": 32},
    over=OVER,
    scale=1,
)
d.limit(
    "debiased-error",
    rs.Prose("With $B$ subtracted, both errors tend to one limit."),
    lambda gap2, sizes: [error(balanced, gap2, sizes)] * 2,
    shifted_scores,
    observe=lambda draw: draw * [1, -1] < 0,
    sizes=SIZES,
    at=AT,
    over=OVER,
)


@d.figure(
    "errors",
    rs.Prose(
        r"LDA with $d^2 = 4$ and $n_2 = 3p$, as class 1 grows: the limits (lines) and simulations at $p = 100$ "
        r"(points). Only the rate is the oracle's; the error is not."
    ),
    height=2.4,
)
def imbalance(figure: Any, rng: np.random.Generator) -> None:
    axes, counts = figure.subplots(), np.geomspace(10, 3000, 45).round().astype(int)
    grid = [(count / 100, 3) for count in counts]
    for z, label in zip([*margins, balanced], ["class 1", "class 2", "either, debiased"], strict=True):
        axes.semilogx(counts / 100, [error(z, 4, sizes) for sizes in grid], label=label)
    axes.set_prop_cycle(None)
    axes.plot(counts[::4] / 100, [errors(rng, 100, 4, sizes).mean(axis=0) for sizes in grid[::4]], ".")
    axes.axhline(rs.oracle_error([[2], [0]])[0], color="grey", linestyle=":", label="oracle")
    axes.set(xlabel="$n_1/p$", ylabel="error")
    axes.legend()


d.heading("Unequal covariances")
unequal = d.check_rates(
    lda(rs.GaussianMixture()), name="unequal", method="LDA, unequal covariances", printed={"norm_mu": 0}, law=False
)
d.text(
    "The covariances give LDA no signal, but they do shift its bias and its two variances. So it can beat chance on "
    "average with equal means. The section on LDA with a ridge derives these errors."
)


@d.table(
    rs.Prose(r"LDA with $\mu = 0$, $C_1 = tI$, $C_2 = I$ and $n_1 = n_2 = p = 100$, from 100 training sets."),
    [rs.Prose("$t$"), "Error on class 1", "formula", "Error on class 2", "formula"],
    "simulated",
)
def no_means(rng: np.random.Generator) -> Iterator[list[Any]]:
    for scale in (2, 4, 16):
        m = rs.Mixture(np.zeros((2, 100)), (scale, 1), (100, 100))
        found = rs.lda_errors(m, None, 100, rng).T
        cells = [f"{draws.mean():.3f} ± {draws.std(ddof=1) / len(draws) ** 0.5:.3f}" for draws in found]
        first, second = map(float, rs.RidgeLDA(m.means, m.covariances, m.sizes).errors())
        yield [scale, cells[0], first, cells[1], second]


d.heading("The paper's argument")
w = rs.gaussian("w", sp.ZeroMatrix(p, 1), sp.Identity(p))
KNOWN = {s.scatter: (s.size - 1) * C for s in g.samples} | dict(zip(g.sample_means, (mu / 2, -mu / 2), strict=True))
known = rs.normal_form(lda(g).xreplace(KNOWN | {g.x: mu / 2 + rs.sqrt(C) * w}))
d.derive(
    rs.Prose(r"With the parameters known and $x = \mu_1 + C^{1/2}w$ in class 1, the score is"),
    rs.equation(sp.Symbol("S"), known),
)
PLAIN = rs.Mixture(([2, 0, 1], [0, 0, 0]), (TOEPLITZ, TOEPLITZ), (8, 12))


def accuracy(statistic: sp.Expr) -> float:
    return float(rs.QuadraticLaw(statistic, {mu: PLAIN.means[0], C: TOEPLITZ}).sf(0))


sign = d.exact(
    "known-parameters",
    "That score is positive as often as the test with known parameters is right.",
    lambda: accuracy(known),
    lambda rng: rs.oracle_scores(PLAIN, PLAIN.draw(1, 10_000, rng)) > 0,
)
d.erratum(
    "A11",
    rs.Prose(
        r"For $x$ in class 1 the score is $(C^{1/2}w + \mu/2)^\top C^{-1}\mu$. The printed "
        r"$(w - \mu/2)^\top C^{-1}\mu$ has the sign of class 2, and no $C^{1/2}$. Its order is not affected."
    ),
    sign,
    place="Section 3.2.1, on LDA",
    predict=lambda: accuracy(rs.dot(w - mu / 2, C.inv() * mu)),
)

inverse = rs.expectation(g.pooled_covariance.inv(), conditions=False)
d.derive(
    rs.Prose(r"The inverse of the pooled covariance $\hat C$ has the exact mean"),
    rs.equation(rs.MeanOf(sp.MatrixSymbol("Chat", p, p).inv()), inverse),
)


def corrected_inverse(rng: np.random.Generator, p: int) -> float:
    """The normalised trace of (1 - p/n) times the inverse of the pooled covariance, for n = 4p."""
    first, second = mixture(p, 1, (2, 2)).training(rng)
    return 0.75 * np.trace(np.linalg.inv((np.cov(first.T) + np.cov(second.T)) / 2)) / p


def normalised_trace(matrix: sp.MatrixExpr, p: int) -> float:
    return float(rs.evaluate(rs.tr(matrix), {C: np.resize([0.5, 3], p), g.n1: 2 * p, g.n2: 2 * p}) / p)


estimate = d.limit(
    "inverse",
    rs.Prose(r"With $n = n_1 + n_2$, the normalised trace of $(1 - p/n)\hat C^{-1}$ tends to that of its exact mean."),
    lambda p: normalised_trace((1 - g.p / g.n) * inverse, p),
    corrected_inverse,
    sizes=(8, 16, 32, 64),
)


def limit_of_mean() -> tuple[sp.Expr, int]:
    size = sp.Symbol("r", positive=True) * p
    mean = sp.cancel(rs.normal_form(rs.tr((1 - p / g.n) * inverse * C)) / p)
    return sp.limit(mean.subs({g.n1: size, g.n2: size}), p, sp.oo), 1


stands_in = d.identity("inverse-limit", rs.Prose(r"For $n_a = rp$, that mean tends to $C^{-1}$."), limit_of_mean)
d.erratum(
    "A12",
    rs.Prose(r"$(1 - p/n)\hat C^{-1}$ is substituted for $C^{-1}$, not for $C$."),
    estimate,
    place="Section 3.2.1, on LDA",
    predict=lambda p: normalised_trace(C, p),
)


def directions(seed: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = PLAIN.training(np.random.default_rng(seed))
    pooled = np.diff(rs.lda_scores(first, second, np.tril(np.ones((4, 3)), -1)))
    total = np.linalg.solve(np.cov(np.vstack([first, second]).T), first.mean(axis=0) - second.mean(axis=0))
    return pooled / np.linalg.norm(pooled), total / np.linalg.norm(total)


direction = d.identity(
    "total-covariance",
    "The covariance of all points gives the same direction as the pooled one.",
    directions,
    at={"seed": 0},
    over={"seed": integers(0, 10**6)},
)

d.covers("LDA score with known parameters", sign, note="Erratum A11.")
d.covers("LDA's estimate of the covariance", estimate, stands_in, direction, note="Erratum A12.")
d.covers("LDA rate, equal covariances", equal.minimal["norm_mu"], formula)
d.covers("LDA rate, unequal covariances", unequal.minimal["norm_mu"])
