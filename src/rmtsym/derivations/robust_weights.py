"""The robust paper's open questions: the best of all weights, and a vanishing share of outliers."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import eigh

import rmtsym as rs

d = rs.Derivation(
    "robust-weights",
    "The best weights, and rare outliers",
    source="High dimensional robust classification",
    section="4",
)

RATIO = Fraction(1, 4)
kernel = cache(rs.RobustKernel)
T = kernel("1", "1", RATIO).theory
c, l, m, tau, kappa, E = T.c, T.l, T.m, T.tau, T.kappa, T.E


def each_mean(expr: sp.Expr, change: Any) -> sp.Expr:
    """`expr` with each of its means replaced by `change` of the integrand."""
    return expr.xreplace({mean: change(mean.integrand) for mean in expr.atoms(rs.Mean)})


def written_out(expr: sp.Expr, v: sp.Expr) -> sp.Expr:
    """`expr` without its names, for the weight `v`."""
    while names := {name: v if name == T.v else name.definition for name in expr.atoms(rs.Named)}:
        expr = expr.xreplace(names)
    return expr


d.heading("The best weights")
d.assume(
    rs.Prose(
        r"The paper asks whether its procedure is the best one. The textures can be estimated, so any weight "
        r"$v(\tau)$ can be used, and Theorems 2 and 3 hold for it. The alignment is no fair measure here, since it "
        r"charges for the factor $\sqrt v/N$, which is known and can be divided out. What is left of an entry is "
        r"$A j_i + B \sqrt{\tau_i}\, \xi_i$, so every error rate falls as $\kappa = A^2/B^2$ rises."
    )
)

# f is a free function of tau, and the spike equation is linear in it.
f, free, eta = sp.Function("f")(tau), sp.Symbol("v"), sp.Symbol("eta", positive=True)
(v_of_f,) = sp.solve(written_out(-m * T.v / T.N, free) - f, free)


def in_f(expr: sp.Expr) -> sp.Expr:
    return sp.cancel(each_mean(written_out(expr, v_of_f), lambda integrand: E(sp.expand(sp.cancel(integrand)))))


snr, constraint = in_f(T.snr), in_f(-T.F / l)
d.derive(
    rs.Prose(r"Take $f = -m v/N$ as the unknown. Then $m$ drops out of $\kappa$ and of the spike equation."),
    rs.equation(kappa, snr),
    rs.equation(constraint, 1 / l),
)

above, below = (part * sp.sign(sp.numer(snr).subs(c, 0)) for part in sp.fraction(snr))
surplus = each_mean(above - kappa * below, lambda integrand: integrand)  # its mean is 0
multiplier = sp.Symbol("lambda")
(stationary,) = sp.solve((surplus + multiplier * f).diff(f), f)
best_f = sp.factor(
    stationary.subs(multiplier, sp.solve(sp.limit(stationary * tau**2, tau, sp.oo) - eta, multiplier)[0])
)
# At the stationary f the surplus is affine in f, so its mean follows from the spike equation.
slope = sp.cancel((surplus.subs(f, best_f) - surplus.subs(f, 0)) / best_f)
(best_eta,) = sp.solve(surplus.subs(f, 0) + slope / l, eta)
best_v = sp.factor(v_of_f.subs(f, best_f).subs(eta, best_eta))
shape = best_v.as_independent(tau)[1]
d.derive(
    rs.Prose(
        r"For a given $\kappa$, the numerator less $\kappa$ times the denominator is the mean of a quadratic in $f$ "
        r"with the second derivative $H$, and the constraint is linear. As $H < 0$, the stationary point is best. "
        r"Its constant $\eta$ follows from the constraint, and gives the best weight up to a factor."
    ),
    rs.equation(sp.Symbol("H"), sp.factor(surplus.diff(f, 2))),
    rs.equation(f, best_f),
    rs.equation(eta, best_eta),
    rs.equation(sp.Symbol("v_*"), shape),
)

at_threshold = E(best_f.subs(eta, best_eta).subs(kappa, 0))
moment = sp.Symbol("moment", positive=True)
(least_threshold,) = sp.solve(each_mean(at_threshold, lambda _: moment) - 1 / l, l)
least_threshold = least_threshold.subs(moment, *at_threshold.atoms(rs.Mean))
d.derive(
    rs.Prose(r"$\kappa$ falls to 0 at the least threshold that any weight can have."),
    rs.equation(sp.Symbol("ell_*"), least_threshold),
)
d.assume(
    rs.Prose(
        r"For a Maronna weight $\tau v$ increases with $\tau$, and so does $\tau f$, while at the optimum it "
        r"decreases. The increasing function closest to a decreasing one in weighted least squares is a constant. So "
        r"the best Maronna weight, for the error and for the threshold, is Tyler's."
    )
)


def best(strength: Any) -> str:
    """The derived weight, as a formula in tau."""
    return str(shape.subs(l, sp.Rational(str(float(strength)))))


def least(texture: str) -> Any:
    formula = each_mean(least_threshold, lambda integrand: rs.Mean(integrand, tau, texture))
    return rs.evaluate(formula.subs(c, RATIO), {})


TEXTURES = ["gamma(5, 1/5)", "lognormal(0, 1)", "atoms([1/4, 4])"]


@d.table(
    rs.Prose(
        r"How far Maronna's weights are from the best, at $c = 1/4$. Tyler's is the best of them; $\alpha = 1$ is the "
        r"paper's choice. Errors are at $\ell = 1$. For the paper's texture the mean of $1/\tau$ is infinite, and "
        r"Tyler's weight already attains the error of one who knows the means, though only very slowly."
    ),
    [
        "Texture",
        "Threshold: best",
        "Tyler",
        rs.Prose(r"$\alpha = 1$"),
        "Error: best",
        "Tyler",
        rs.Prose(r"$\alpha = 1$"),
    ],
)
def gaps() -> Iterator[list[Any]]:
    for texture in [*TEXTURES, "abs(student(1))"]:
        models = [kernel(weight, texture, RATIO) for weight in (best(1), "1/t", "2/(1+t)")]
        lowest = least(texture) if texture in TEXTURES else models[0].threshold()
        thresholds = [lowest, *(model.threshold() for model in models[1:])]
        yield [texture, *map(float, thresholds), *(float(model.error(1)) for model in models)]


def top_pairs(X: Any, weights: Any, count: int) -> tuple[Any, Any, Any]:
    """The top eigenvalues of the kernel, its eigenvectors times sqrt(n), and those of the weighted scatter."""
    Y = np.sqrt(weights / len(X))[:, None] * X
    values, vectors = eigh(Y.T @ Y, subset_by_index=[X.shape[1] - count, X.shape[1] - 1])
    return values[::-1], (Y @ vectors * np.sqrt(len(X) / values))[:, ::-1], vectors[:, ::-1]


def draw_classes(rng: Any, p: int, texture: Any, strength: float) -> tuple[Any, Any, Any]:
    mean, half = float(strength) ** 0.5 * np.eye(1, p)[0], round(p / RATIO / 2)
    X, labels, textures = rs.elliptical_mixture([mean, -mean], [half, half], texture, seed=rng, stratified=True)
    return X, 1 - 2 * labels, textures


def weighted(rng: Any, p: int, weight: str, texture: str, strength: float) -> SimpleNamespace:
    """A weight in tau is applied to the textures as they are estimated from the norms."""
    X, signs, _ = draw_classes(rng, p, texture, strength)
    direct = "tau" in weight
    weights = kernel(weight, texture, RATIO).weights(np.mean(X**2, axis=1)) if direct else rs.maronna(X, weight).weights
    values, u, _ = top_pairs(X, weights, 1)
    signed = u[:, 0] * signs
    return SimpleNamespace(spike=values[0], alignment=signed.mean() ** 2, error=np.mean(signed * signed.sum() < 0))


@d.figure(
    "best",
    rs.Prose(
        r"Left: the error for a texture that is 1/4 or 4 with equal chances, at $c = 1/4$ (lines), and the mean of 6 "
        r"draws at $p = 256$ (dots). Right: the error of $u = (1+\alpha)/(\alpha+t)$ at $\ell = 1$, over that of the "
        r"best weight. It falls all the way to Tyler's, as $\alpha \to 0$."
    ),
    height=2.7,
)
def errors(figure: Any, rng: Any) -> None:
    left, right = figure.subplots(1, 2)
    texture, strengths = TEXTURES[2], np.geomspace(0.1, 10, 61)
    curves = {"best": best, "Tyler": lambda _: "1/t", r"$\alpha = 1$": lambda _: "2/(1+t)", "no weights": lambda _: "1"}
    for k, (name, weight) in enumerate(curves.items()):
        curve = [kernel(weight(round(x, 4)), texture, RATIO).error([x])[0] for x in strengths]
        left.semilogx(strengths, curve, f"C{k}", label=name)
        for strength in (0.3, 1, 3):
            draws = [weighted(rng, 256, weight(strength), texture, strength).error for _ in range(6)]
            left.plot(strength, np.mean(draws), f"C{k}o")
    left.set(xlabel=r"strength $\ell$", ylabel="error")
    left.legend()
    alphas = np.geomspace(0.003, 2.5, 50).round(5)
    for k, texture in enumerate(TEXTURES):
        curve = [kernel(f"(1+{alpha})/({alpha}+t)", texture, RATIO).error([1])[0] for alpha in alphas]
        right.semilogx(
            alphas, np.divide(curve, float(kernel(best(1), texture, RATIO).error(1))), f"C{k + 4}", label=texture
        )
    right.set(xlabel=r"$\alpha$", ylabel="error over the least error")
    right.legend()


AT = {"weight": best(1), "texture": "atoms([1/2, 4])", "strength": 1}
direct_claims = [
    d.limit(
        name,
        f"The {name} of the best weight, applied to estimated textures.",
        lambda weight, texture, strength, name=name: getattr(kernel(weight, texture, RATIO), name)(strength),
        weighted,
        observe=lambda draw, name=name: getattr(draw, name),
        at=AT,
        tolerance=0.08 if name == "error" else 0.025,
    )
    for name in ("spike", "alignment", "error")
]


def ranking(weight: str, texture: str, strength: float) -> bool:
    first, second, third = (kernel(name, texture, RATIO).snr(strength) for name in (best(strength), "1/t", weight))
    return bool(first >= second >= third)


def optimum(texture: str, strength: float) -> tuple[float, float]:
    found = rs.best_weight("1/(tau*(tau+a))", texture, RATIO, strength, criterion="error", bounds=(0.1, 30), digits=10)
    return float(found.value), float(strength)


optimal = [
    d.identity(
        "ranking",
        "The best weight beats Tyler's, which beats any other Maronna weight.",
        ranking,
        at={"weight": "1.01/(0.01+t)", "texture": "lognormal(0, 1)", "strength": 2},
        over={
            "weight": rs.strategies.weights(2),
            "texture": rs.strategies.laws(),
            "strength": rs.strategies.numbers(1, 8),
        },
    ),
    d.identity(
        "optimum",
        rs.Prose(r"A numerical search among the weights $1/(\tau(\tau + a))$ finds the least error at $a = \ell$."),
        optimum,
        at={"texture": "gamma(5, 1/5)", "strength": 2},
    ),
    d.identity(
        "least-threshold",
        rs.Prose(r"The best weight for the strength $\ell_*$ has the threshold $\ell_*$."),
        lambda texture: (float(kernel(best(least(texture)), texture, RATIO).threshold()), float(least(texture))),
        at={"texture": "atoms([1/4, 4])"},
    ),
]

d.heading("A vanishing share of outliers")
v_1, b_o = sp.symbols("v_1 b_o", positive=True)
d.assume(
    rs.Prose(
        r"All textures are 1, but for a fixed number of outliers. These leave every mean over $\tau$, and so "
        r"$\gamma$, as it is. An ordinary point has the weight $v_1 = v(\gamma)$, and an outlier of texture $\tau_o$ "
        r"has $b_o = \tau_o v(\tau_o \gamma)$."
    )
)


def without_outliers(expr: sp.Expr) -> sp.Expr:
    return each_mean(written_out(expr, v_1), lambda integrand: integrand.subs(tau, 1))


outlier_N = T.N.definition.xreplace({T.b: b_o})
(outlier_m,), (class_m,) = sp.solve(outlier_N, m), sp.solve(without_outliers(1 + T.F), m)
own_eigenvalue, class_spike = (sp.factor(without_outliers(T.x).subs(m, root)) for root in (outlier_m, class_m))
edge_m = min(sp.solve(without_outliers(T.slope), m), key=lambda root: root.subs({c: RATIO, v_1: 1}))
(visible,) = sp.solve(outlier_m - edge_m, b_o)
(overtaken,) = sp.solve(outlier_m - class_m, l)
amplification = sp.factor(1 / outlier_N.subs(m, class_m))
d.assume(
    rs.Prose(
        r"The equivalent $\tilde R$ and the entry law hold for an outlier too. Its own entry has a pole where "
        r"its $N$ vanishes, and that pole is taken to be an eigenvalue of its own."
    )
)
d.derive(
    rs.Prose(
        r"That eigenvalue is $\lambda_o$, which lies outside the spectrum as soon as $b_o$ exceeds $b_+$. The spike of "
        r"the classes is $\lambda$."
    ),
    rs.equation(sp.Symbol("lambda_o"), own_eigenvalue),
    rs.equation(sp.Symbol("b_+"), sp.factor(visible)),
    rs.equation(sp.Symbol("lambda"), class_spike),
)
d.derive(
    rs.Prose(
        r"The outlier comes first, and the top eigenvector says nothing of the classes, when $\ell < \ell_o$. In the "
        r"eigenvector of the classes, the outlier's entry is amplified by $1/N_o$. This is the spurious behaviour "
        r"that the paper expects: the factor has a pole at $\ell_o$, and is negative below it."
    ),
    rs.equation(sp.Symbol("ell_o"), sp.factor(overtaken)),
    rs.equation(1 / sp.Symbol("N_o"), amplification),
)
d.text(
    rs.Prose(
        r"Without weights $b_o = \tau_o$, so one large outlier is enough. If $\sup \varphi < 1/c$ then $b_o$ is "
        r"bounded, and above some strength no outlier of any size comes first."
    )
)


def with_outlier(formula: sp.Expr, weight: str, size: float, strength: float = 1) -> float:
    ordinary, outlier = kernel(weight, "1", RATIO).weights([1, float(size)])
    return float(formula.subs({c: RATIO, l: strength, v_1: ordinary, b_o: float(size) * outlier}))


def contaminated(rng: Any, p: int, weight: str, size: float, strength: float, count: int) -> SimpleNamespace:
    """The first `count` points are outliers. `plain` holds the entries that the others' eigenvector predicts."""
    textures = np.ones(round(p / RATIO))
    textures[:count] = size
    X, signs, _ = draw_classes(rng, p, textures, strength)
    weights = rs.maronna(X, weight, tol=1e-6).weights
    values, u, vectors = top_pairs(X, weights, 2)
    alignments = (signs @ u / len(X)) ** 2
    rank = int(np.argmax(alignments))
    others = top_pairs(X[count:], weights[count:], 1)[2][:, 0]
    plain = np.sqrt(weights[:count] / values[rank]) * (X[:count] @ others) * np.sign(others @ vectors[:, rank])
    return SimpleNamespace(
        values=values, alignments=alignments, amplification=u[:count, rank] @ plain / (plain @ plain)
    )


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
        axes.plot(sizes[::5], [contaminated(rng, 256, weight, size, 3, 1).values for size in sizes[::5]], "k.")
        axes.set(title=f"$u = {weight}$", xlabel=r"$\tau_o$", ylim=(1.8, 30))
    figure.axes[0].set_yticks([2, 5, 10, 20], labels=["2", "5", "10", "20"])
    figure.axes[0].set_yticks([], minor=True)
    figure.axes[0].set_ylabel("eigenvalue")


OUTLIER = {"weight": "3.8/(2.8+t)", "size": 400, "strength": 2, "count": 1}
outliers = [
    d.limit(
        "outlier-eigenvalue",
        "One outlier gives the top eigenvalue, and the spike of the classes comes second.",
        lambda weight, size, strength: [with_outlier(x, weight, size, strength) for x in (own_eigenvalue, class_spike)],
        contaminated,
        observe=lambda draw: draw.values,
        at=OUTLIER,
        tolerance=0.025,
    ),
    d.limit(
        "outlier-alignments",
        "The top eigenvector then has no alignment, and the second has that of clean data.",
        lambda weight, strength: [0, kernel(weight, "1", RATIO).alignment(strength)],
        contaminated,
        observe=lambda draw: draw.alignments,
        at=OUTLIER,
        tolerance=0.025,
        scale=0.5,
    ),
    d.limit(
        "outlier-entry",
        rs.Prose(r"The entries of four outliers in the eigenvector of the classes are amplified by $1/N_o$."),
        lambda weight, size, strength: with_outlier(amplification, weight, size, strength),
        contaminated,
        observe=lambda draw: draw.amplification,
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

d.covers("Section 4, the best procedure", *direct_claims, *optimal, note="Left open in the paper.")
d.covers("Section 4, a vanishing share of outliers", *outliers, note="Left open in the paper.")
