"""Where QDA overtakes LDA."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq
from scipy.special import ndtr

import rmtsym as rs
from rmtsym import strategies as st
from rmtsym.derivations import lda, qda
from rmtsym.derivations.qda import F, c1, c2, d2, g, kappa

d = rs.Derivation(
    "qda-crossover",
    "Where QDA overtakes LDA",
    source="Classification asymptotics in the random matrix regime",
    section="3.2.1",
)

d.assume(
    rs.Prose(
        r"Both rules are debiased, $d^2$ is of order 1, and $\Delta C$ vanishes in norm. So $d^2$, being below QDA's "
        r"minimal rate, is left out of its error, and LDA has the error that it has for equal covariances. At finite "
        r"$p$, QDA's error is taken from the normal law with its exact mean and variance."
    )
)
[boundary] = sp.solve(qda.margin.subs(d2, 0).doit() - lda.balanced, F)
d.derive(
    rs.Prose(
        r"The limiting errors of the sections above are equal at $F = F^*$, and beyond it QDA wins. There "
        rf"$\|\Delta C\|$ may be as small as ${rs.latex(g.p ** qda.rates.operator_norm['trace_dC2'])}$."
    ),
    rs.equation(sp.Symbol("F^*"), boundary),
)
RATIOS = {c1: sp.S.Half, c2: sp.S.Half, lda.c: sp.Rational(1, 4)}  # n1 = n2 = 2 p


def leading_gap(p: int, gap2: float) -> float:
    """The h at which F = F* for C = I +/- h J, where J = diag(+1, -1, ...) and so F = 4 h^2 p."""
    return float(sp.sqrt(boundary.subs(kappa, qda.noise).subs(RATIOS | {g.p: p, d2: gap2}) / (4 * p)))


def mixture(p: int, gap2: float, h: float) -> rs.Mixture:
    return rs.Mixture.near_identity(p, (2 * p, 2 * p), float(gap2), delta=2 * h)


def formulas(p: int, gap2: float, h: float) -> tuple[float, float]:
    """The errors of LDA, from its deterministic equivalent, and of QDA, from its exact mean and variance."""
    means = (gap2 / p) ** 0.5, 0
    covariances = [rs.Blocks([1 + sign * h, 1 - sign * h], [p // 2] * 2) for sign in (1, -1)]
    linear = rs.RidgeLDA(means, covariances, (2 * p, 2 * p)).errors(debias=True)[0]
    mean, deviation = qda.moments("debiased", 1)
    given = dict(zip((g.mu1, g.mu2, g.C1, g.C2), (*means, *covariances), strict=True)) | {g.n1: 2 * p, g.n2: 2 * p}
    return float(linear), float(ndtr(-rs.evaluate(mean / deviation, given)))


def finite_gap(p: int, gap2: float) -> float:
    return float(brentq(lambda h: np.subtract(*formulas(p, gap2, h)), 0, 0.9, xtol=1e-5))


def shared_error(gap2: float) -> float:
    return float(ndtr(-float(lda.balanced.subs(RATIOS | {d2: gap2}))))


claims = [
    d.limit(
        name,
        rs.Prose(f"At $F = F^*$, the error of {name.upper()} tends to the limit that the two rules share."),
        shared_error,
        simulate,
        sizes=sizes,
        at={"gap2": 1},
        over={"gap2": st.numbers(0.5, 1.5)},
    )
    for name, simulate, sizes in (
        (
            "lda",
            lambda rng, p, gap2: rs.lda_errors(mixture(p, gap2, leading_gap(p, gap2)), 1, 4, rng, debias=True),
            (16, 32, 64, 128),
        ),
        (
            "qda",
            lambda rng, p, gap2: rs.qda_errors(mixture(p, gap2, leading_gap(p, gap2)), 1, 40, rng, "debiased"),
            (64, 256, 1024, 4096),
        ),
    )
]


@d.table(
    rs.Prose(
        r"The crossover for $\|\mu\|^2 = 4$, $n_a = 2p$ and $C_{1,2} = I \pm hJ$, with $J = \mathrm{diag}(\pm 1)$: "
        r"from the two error formulas at finite $p$, and from $F^*$."
    ),
    [*map(rs.Prose, ("$p$", "$h$", "Error", "$h$ from $F^*$"))],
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
    note=rs.Prose(r"The paper compares $\|\Delta C\|$ with $\|\mu\|$; the boundary is $F = F^*$ (erratum Q1a)."),
)
