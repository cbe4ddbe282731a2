"""The robust kernel with a vanishing share of outliers: their own eigenvalues, and their entries."""

from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._robust_model import PAPER, RATIO, kernel, two_classes

import rmtsym as rs

d = rs.Derivation("robust-outliers", "Rare outliers", source=PAPER, section="4", cost=4)

T = kernel("1", "1", RATIO).theory
c, l, m = T.c, T.l, T.m
p, n = sp.symbols("p n", positive=True, integer=True)
v_1, b_o, tau_o = sp.symbols("v_1 b_o tau_o", positive=True)

mu, j = rs.vector("mu", p), rs.vector("j", n)
X, outlier = mu * j.T + rs.gaussian_matrix("W", p, n), rs.gaussian("x_o", mu, tau_o * sp.Identity(p))
estimate = v_1 / n * X * X.T + b_o / (tau_o * n) * outlier * outlier.T
d.assume(
    rs.Prose(
        r"$C = I$, and all textures are 1, but for a fixed number of outliers. These leave every mean over $\tau$, and "
        r"so $\gamma$, as it is. An ordinary point has the weight $v_1 = v(\gamma)$, and an outlier $x_o$ of texture "
        r"$\tau_o$ has $b_o = \tau_o v(\tau_o \gamma)$. With the noise $W$, the signs $j$ of the classes and "
        "one outlier,"
    ),
    rs.equation(sp.MatrixSymbol("Chat", p, p), estimate),
)

spikes = rs.spikes(estimate)
(delta,), (fixed_point,) = spikes.unknowns, spikes.equations


def in_the_limit(expr: sp.Expr) -> sp.Expr:
    expr = expr.subs([named.args for named in reversed(spikes.definitions)])
    return sp.limit(sp.cancel(expr.subs({rs.dot(mu, mu): l, rs.dot(j, j): n}).subs(p, c * n)), n, sp.oo)


# For C = I the resolvent is m times the identity, so the unknown is a multiple of m, and m z tends to -1.
trace = in_the_limit(fixed_point.rhs)
in_m = {delta: -m * sp.limit(trace * spikes.z, spikes.z, sp.oo)}
(eigenvalue,) = sp.solve((trace - delta).subs(in_m), spikes.z)
determinant = sp.factor(in_the_limit(spikes.equation.lhs).subs(in_m | {spikes.z: eigenvalue}))
d.derive(
    rs.Prose(
        r"Both the means and the outlier are perturbations of rank one. At the point $z = x(m)$ of the branch, their "
        r"determinant has one factor for each:"
    ),
    rs.equation(sp.Symbol("x"), sp.apart(eigenvalue, m)),
    rs.equation(determinant, sp.S.Zero),
)

outlier_m, class_m = sorted(sp.solve(determinant, m), key=lambda root: root.has(l))
own_eigenvalue, class_spike = (sp.factor(eigenvalue.subs(m, root)) for root in (outlier_m, class_m))
edge_m = max(sp.solve(eigenvalue.diff(m), m), key=lambda root: eigenvalue.subs(m, root).subs({c: RATIO, v_1: 1}))
(visible,) = sp.solve(outlier_m - edge_m, b_o)
(overtaken,) = sp.solve(outlier_m - class_m, l)
amplification = sp.factor((T.shape / sp.sqrt(T.v)).xreplace({T.N: T.N.definition.xreplace({T.b: b_o, m: class_m})}))
d.derive(
    rs.Prose(
        r"So the outlier has an eigenvalue $\lambda_o$ of its own, which lies outside the spectrum as soon as $b_o$ "
        r"exceeds $b_+$. The spike $\lambda$ of the classes is that of clean data."
    ),
    rs.equation(sp.Symbol("lambda_o"), own_eigenvalue),
    rs.equation(sp.Symbol("b_+"), sp.factor(visible)),
    rs.equation(sp.Symbol("lambda"), class_spike),
)
d.derive(
    rs.Prose(
        r"For a strength between the threshold and $\ell_o$ the outlier comes first, and the top eigenvector says "
        r"nothing of the classes. In the eigenvector of the classes, the entry law amplifies the outlier's entry by "
        r"$1/N_o$. This is the spurious behaviour that the paper expects: the factor has a pole at $\ell_o$, and is "
        r"negative below it."
    ),
    rs.equation(sp.Symbol("ell_o"), sp.factor(overtaken)),
    rs.equation(1 / sp.Symbol("N_o"), amplification),
)
d.proposition(
    rs.Prose(
        "In the model of the robust kernel, let $C = I$, and let all textures be 1 but that of one outlier, "
        r"$\tau_o$. Put $v_1 = v(\gamma)$ and $b_o = \tau_o v(\tau_o\gamma)$. If $b_o > b_+$, the outlier has an "
        r"isolated eigenvalue $\lambda_o$. It hides the eigenvalue $\lambda$ of the classes while their strength "
        r"$\ell$ is below $\ell_o$:"
    ),
    "b_+",
    "lambda_o",
    "lambda",
    "ell_o",
)
d.text(
    rs.Prose(
        r"Without weights $b_o = \tau_o$, so one large outlier is enough. If $\sup \varphi < 1/c$ then $b_o$ is "
        r"bounded, and above some strength no outlier of any size comes first."
    )
)


def with_outlier(formula: sp.Expr, weight: str, size: float, strength: float = 1) -> float:
    ordinary, outlier = kernel(weight, "1", RATIO).weights([1, float(size)])
    given = {c: RATIO, l: strength, v_1: ordinary, b_o: float(size) * outlier}
    return float(formula.xreplace({symbol: sp.S(value) for symbol, value in given.items()}))


def textures(p: int, size: float, count: int) -> Any:
    """The first `count` points are outliers."""
    return np.where(np.arange(round(p / RATIO)) < count, float(size), 1)


def one_outlier(rng: Any, p: int, weight: str, size: float, strength: float) -> Any:
    return rs.sample_robust_kernel(weight, textures(p, size, 1), RATIO, p, rng, strength=strength)


def top_two(rng: Any, p: int, weight: str, size: float, strength: float) -> dict[str, Any]:
    """The eigenvalues are divided by a factor that tends to 1 and carries most of their noise.

    It is the second moment of the ordinary points along the outlier, or along the means, over its expectation.
    """
    mean = float(strength) ** 0.5 * np.eye(1, p)[0]
    X, labels, _ = two_classes(rng, p, textures(p, size, 1), strength)
    found, axes = rs.robust_eigenpairs(X, weight, labels, count=2), np.array([X[0], mean])
    factors = np.mean((X[1:] @ axes.T) ** 2, axis=0) / (np.sum(axes**2, axis=1) + (axes @ mean) ** 2)
    # The noise of the ordinary points along the means has the moments 0 and 1.
    noise = X[1:, 0] * (1 - 2 * labels[1:]) - mean[0]
    controls = [noise.mean(), np.mean(noise**2) - 1]
    return {"values": found.values[:2] / factors, "alignments": found.alignments, "controls": controls}


def amplified(rng: Any, p: int, weight: str, size: float, strength: float, count: int) -> float:
    """The outliers' entries, regressed on those that the top axis of the other points would give them."""
    X, labels, _ = two_classes(rng, p, textures(p, size, count), strength)
    whole = rs.robust_eigenpairs(X, weight, labels, count=2)
    rank, Y = np.argmax(whole.alignments), np.sqrt(whole.weights / len(X))[:, None] * X
    u, others = whole.vectors[:, rank], rs.robust_eigenpairs(X[count:], whole.weights[count:]).vectors[:, 0]
    axis = others @ Y[count:] * np.sign(others @ u[count:])
    plain = Y[:count] @ axis / np.sqrt(whole.values[rank] * (axis @ axis))
    return float(u[:count] @ plain / (plain @ plain))


@d.figure(
    "outlier",
    rs.Prose(
        r"One outlier among 1,024 points, with $c = 1/4$ and $\ell = 3$: the two top eigenvalues of one draw (dots), "
        r"the spike of the classes (dashed) and the outlier's eigenvalue, or else the edge (line)."
    ),
    height=2.3,
)
def outlier_figure(figure: Any, rng: Any) -> None:
    sizes = np.geomspace(1, 1000, 61)
    for axes, weight in zip(figure.subplots(1, 3, sharey=True), ("1", "3.5/(2.5+t)", "2/(1+t)"), strict=True):
        seen = own_eigenvalue.subs(b_o, sp.Max(b_o, visible))
        axes.loglog(sizes, [with_outlier(seen, weight, size) for size in sizes], "C1")
        axes.axhline(with_outlier(class_spike, weight, 1, 3), color="C0", linestyle="--")
        axes.plot(sizes[::5], [one_outlier(rng, 256, weight, size, 3).values[:2] for size in sizes[::5]], "k.")
        axes.set(title=f"$u = {weight}$", xlabel=r"$\tau_o$", ylim=(1.8, 30))
    figure.axes[0].set_yticks([2, 5, 10, 20], labels=["2", "5", "10", "20"])
    figure.axes[0].set_yticks([], minor=True)
    figure.axes[0].set_ylabel("eigenvalue")


OUTLIER = {"weight": "3.8/(2.8+t)", "size": 400, "strength": 2}
outliers = [
    d.limit(
        "outlier-eigenvalue",
        rs.Prose(r"One outlier with $\tau_o = $ size gives the top eigenvalue, and the classes' spike comes second."),
        lambda weight, size, strength: [with_outlier(x, weight, size, strength) for x in (own_eigenvalue, class_spike)],
        top_two,
        observe="values",
        controls="controls",
        at=OUTLIER,
        tolerance=0.025,
    ),
    d.limit(
        "outlier-alignments",
        "The top eigenvector then has no alignment, and the second has that of clean data.",
        lambda weight, strength: [0, kernel(weight, "1", RATIO).alignment(strength)],
        top_two,
        observe="alignments",
        controls="controls",
        at=OUTLIER,
        tolerance=0.025,
        scale=0.5,
    ),
    d.limit(
        "outlier-entry",
        rs.Prose(r"The entries of four outliers in the eigenvector of the classes are amplified by $1/N_o$."),
        lambda weight, size, strength: with_outlier(amplification, weight, size, strength),
        amplified,
        at={"weight": "2/(1+t)", "size": 100, "strength": 3, "count": 4},
    ),
    d.identity(
        "outlier-at-edge",
        rs.Prose(r"At $b_o = b_+$ the outlier's eigenvalue is the edge."),
        lambda weight: (
            with_outlier(own_eigenvalue.subs(b_o, visible), weight, 1),
            float(kernel(weight, "1", RATIO).edge()),
        ),
        at={"weight": "3/(1+t)"},
    ),
    d.identity(
        "vanishing-share",
        rs.Prose(r"With outliers in the proportion $10^{-40}$, the general threshold is $\ell_o$."),
        lambda weight, size: (
            float(kernel(weight, f"atoms([1, {size}], [1 - 1e-40, 1e-40])", RATIO).threshold()),
            with_outlier(overtaken, weight, size),
        ),
        at={"weight": "3.5/(2.5+t)", "size": 50},
    ),
]

d.covers("Section 4, a vanishing share of outliers", *outliers, note="Left open in the paper.")
