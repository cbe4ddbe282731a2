"""Where QDA overtakes LDA."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER
from rmtsym.derivations.qda import g, kappa, near
from scipy.optimize import root_scalar
from scipy.special import ndtr, ndtri

import rmtsym as rs
from rmtsym import strategies as st
from rmtsym.derivations import lda, qda

d = rs.Derivation("qda-crossover", "Where QDA overtakes LDA", source=PAPER, section="3.2.1", cost=5)

p, d2, F = g.p, near.d2, near.F
d.assume(
    rs.Prose(
        r"Both rules are debiased, $d^2$ is of order 1, and $\Delta C$ vanishes in norm. LDA's limiting error is "
        r"taken to be continuous in the covariances, so it is the one derived for equal covariances."
    )
)
[crossing] = sp.solve(qda.margin.doit() - lda.balanced, F, check=False, simplify=False)
boundary = sp.factor(sp.expand(crossing).subs(p, 1 / p).as_leading_term(p).subs(p, 1 / p))
d.derive(
    rs.Prose(
        r"With $\kappa$, $c_a$ and $c$ as in the sections on LDA and QDA, their limiting errors are equal at one value "
        r"of $F$, beyond which QDA wins. Its leading term in $p$ is $F^*$. There $\|\Delta C\|$ may be as small as "
        rf"$p^{{{qda.rates.operator_norm['trace_dC2']}}}$."
    ),
    rs.equation(F, sp.Symbol("F^*") + sp.simplify(crossing - boundary)),
    rs.equation(sp.Symbol("F^*"), boundary),
)
d.proposition(
    rs.Prose(
        r"Let LDA and QDA be debiased, with $d^2 = \mu^\top C^{-1}\mu$ of order 1, $\|\Delta C\| \to 0$, $p/n_a \to "
        r"c_a < 1$, $p/n \to c$ and $\kappa = \sum_a c_a/(1 - c_a)$. QDA has the smaller limiting error once $F = "
        r"\operatorname{tr}(C^{-1}\Delta C\, C^{-1}\Delta C)$ exceeds a value whose leading term is"
    ),
    "F^*",
)
RATIOS = {near.c1: sp.S.Half, near.c2: sp.S.Half, near.c: sp.Rational(1, 4)}  # n1 = n2 = 2 p


def leading_gap(p: int, gap2: float, level: sp.Expr = boundary) -> float:
    """The h at which F is `level` for C = I +/- h J, where J = diag(+1, -1, ...) and so F = 4 h^2 p."""
    return float(sp.sqrt(level.subs(kappa, qda.noise).subs(RATIOS | {g.p: p, d2: gap2}) / (4 * p)))


def mixture(p: int, gap2: float, h: float) -> rs.Mixture:
    return rs.Mixture.near_identity(p, (2 * p, 2 * p), float(gap2), delta=2 * h)


@cache
def at_crossing(p: int, gap2: float) -> rs.Mixture:
    return mixture(p, gap2, leading_gap(p, gap2, crossing))


def formulas(p: int, gap2: float, h: float) -> tuple[float, float]:
    """The errors of LDA, from its deterministic equivalent, and of QDA, from its exact mean and variance."""
    means = [rs.Blocks([entry] * 2, [p // 2] * 2) for entry in ((gap2 / p) ** 0.5, 0.0)]
    covariances = [rs.Blocks([1 + sign * h, 1 - sign * h], [p // 2] * 2) for sign in (1, -1)]
    linear = rs.RidgeLDA(means, covariances, (2 * p, 2 * p)).errors(debias=True)[0]
    mean, deviation = qda.moments("debiased", 1)
    given = dict(zip((g.mu1, g.mu2, g.C1, g.C2), (*means, *covariances), strict=True)) | {g.n1: 2 * p, g.n2: 2 * p}
    return float(linear), float(ndtr(-rs.evaluate(mean / deviation, given)))


@cache
def finite_gap(p: int, gap2: float) -> float:
    """The margins, unlike the errors, are nearly linear in h^2, so that a root takes few steps."""

    def difference(square: float) -> float:
        return float(np.subtract(*ndtri(formulas(p, gap2, square**0.5))))

    start = min(leading_gap(p, gap2), 0.6) ** 2
    return float(root_scalar(difference, x0=start / 2, x1=start, rtol=1e-3, method="secant").root ** 0.5)


def shared_error(gap2: float) -> float:
    return near.error(lda.balanced, mixture(100, gap2, 0).values)


claims = [
    d.limit(
        name,
        rs.Prose(
            f"At that $F$, with $d^2 = $ gap2, the error of {name.upper()} tends to the limit that the two rules share."
        ),
        shared_error,
        simulate,
        sizes=sizes,
        at={"gap2": 4},
        over={"gap2": st.numbers(1, 4)},
    )
    for name, simulate, sizes in (
        (
            "lda",
            lambda rng, p, gap2: rs.lda_errors(at_crossing(p, gap2), 1, 4, rng, debias=True),
            (16, 32, 64, 128),
        ),
        (
            "qda",
            lambda rng, p, gap2: rs.qda_errors(at_crossing(p, gap2), 1, 40, rng, "debiased"),
            (64, 256, 1024, 4096),
        ),
    )
]


@d.table(
    rs.Prose(
        r"The crossover for $\|\mu\|^2 = 4$, $n_a = 2p$ and $C_{1,2} = I \pm hJ$, with $J = \mathrm{diag}(\pm 1)$: "
        r"from the two errors at finite $p$, and from $F^*$. LDA's is its deterministic equivalent, and QDA's is that "
        r"of a normal law with its exact mean and variance."
    ),
    [*map(rs.Prose, ("$p$", "$h$", "Error there", "$h$ from $F^*$"))],
)
def gaps() -> Iterator[list[Any]]:
    for size in (100, 400, 10**4):
        h = finite_gap(size, 4)
        yield [f"{size:,}", h, formulas(size, 4, h)[0], leading_gap(size, 4)]


@d.figure(
    "crossover",
    rs.Prose(
        r"The same classes. Left: the errors at $p = 100$, by formula (lines) and simulation (points). Right: QDA "
        r"wins above each curve, which is found at finite $p$ (solid) and from $F^*$ (dashed)."
    ),
)
def crossover(figure: Any, rng: np.random.Generator) -> None:
    left, right = figure.subplots(1, 2)
    grid = np.linspace(0, 0.45, 16)
    left.plot(grid, [formulas(100, 4, h) for h in grid], label=["LDA", "QDA"])
    left.set_prop_cycle(None)
    mixtures = [mixture(100, 4, h) for h in grid[::2]]
    left.plot(grid[::2], [rs.lda_errors(m, 1, 40, rng, debias=True).mean() for m in mixtures], ".")
    left.plot(grid[::2], [rs.qda_errors(m, 1, 1000, rng, "debiased").mean() for m in mixtures], ".")
    left.set(xlabel="$h$", ylabel="error")
    left.legend()
    norms = np.array([0.1, 0.5, 1, 1.5, 2.2, 3])
    for size in (100, 10**4):
        [line] = right.plot(norms, [finite_gap(size, norm**2) for norm in norms], label=f"$p$ = {size:,}")
        right.plot(norms, [leading_gap(size, norm**2) for norm in norms], "--", color=line.get_color())
    right.set(xlabel=r"$\Vert\mu\Vert$", ylabel="$h$", xlim=(0, 3), ylim=(0, None))
    right.legend()


d.covers(
    "LDA against QDA",
    *claims,
    note=rs.Prose(r"The paper compares $\|\Delta C\|$ with $\|\mu\|$; the boundary is $F = F^*$ (erratum A7)."),
)
