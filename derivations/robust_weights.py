"""The best of all weights for the robust kernel, and the best of Maronna's, which is Tyler's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._robust_model import PAPER, RATIO, kernel, two_classes

import rmtsym as rs

d = rs.Derivation("robust-weights", "The best weights", source=PAPER, section="4")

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


d.text(
    rs.Prose(
        r"The paper asks whether its procedure is the best one. The alignment is no fair measure here, since it "
        r"charges for the factor $\sqrt v/N$, which is known and can be divided out. What is left of an entry is "
        r"$A j_i + B \sqrt{\tau_i}\, \xi_i$, so every error rate falls as $\kappa = A^2/B^2$ rises."
    )
)
d.assume(
    rs.Prose(
        r"$C = I$, and each texture is known in the limit, as $|x_i|^2/p$. So the weight can be any function "
        r"$v(\tau)$, and the formulas of Theorems 2 and 3 apply to it."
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
        r"For a given $\kappa$, the numerator less $\kappa$ times the denominator is the mean of a quadratic $S(f)$ "
        r"with the second derivative $H$, and the constraint is linear. As $H < 0$, the stationary point is best. "
        r"Its constant $\eta$ follows from the constraint, and gives the best weight $v_*$ up to a factor."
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
d.proposition(
    rs.Prose(
        r"In the model of the robust kernel, let $C = I$, and let the weight be any function of the texture $\tau$. "
        r"At the strength $\ell$, the signs of the top eigenvector err least for a multiple of the weight $v_*$. No "
        r"weight has a threshold below $\ell_*$:"
    ),
    "v_*",
    "ell_*",
)

# Tyler's weight makes tau f a constant. Any other f differs from it by some e, and E[e] = 0 by the spike equation.
e = sp.Function("e")(tau)
crossing, level = sp.symbols("tau_0 f_1", positive=True)
f_of_b = -m * T.b / T.N
tyler_f = level * written_out(f_of_b / tau, 1 / tau).as_independent(tau)[1]
gain = sp.expand(surplus.subs(f, tyler_f + e) - surplus.subs(f, tyler_f))
linear, quadratic = sp.factor(gain.coeff(e) - gain.coeff(e).subs(tau, crossing)), sp.factor(gain.coeff(e, 2))
b, phi = sp.symbols("b varphi", positive=True)
psi = T.weights.psi.replace(sp.Function("u"), lambda form: phi / form)
rises = [sp.factor(written_out(f_of_b.xreplace({T.b: b}), free).diff(b)), sp.factor(psi.diff(phi))]
d.derive(
    rs.Prose(
        r"For a Maronna weight $\varphi$ increases with $\tau$. Since $m < 0$, so do $b = \psi/\gamma$ and $\tau f$."
    ),
    *map(rs.equation, (sp.Derivative(sp.Symbol("psi"), phi), sp.Derivative(tau * sp.Symbol("f"), b)), rises[::-1]),
)
d.derive(
    rs.Prose(
        rf"Tyler's weight has $f_T = {rs.latex(tyler_f)}$, with a constant $f_1$. So at the same strength "
        r"$e = f - f_T$ has mean 0, and for any $\tau_0$,"
    ),
    rs.equation(
        rs.MeanOf(sp.Function("S")(sp.Symbol("f")) - sp.Function("S")(sp.Symbol("f_T"))),
        E(linear * e + quadratic * e**2),
    ),
)
d.assume(
    rs.Prose(
        r"As $\tau e$ increases, $e$ changes sign once, from negative to positive. With $\tau_0$ there, neither mean "
        r"on the right is negative: among Maronna's weights, Tyler's has the greatest $\kappa$, the least error and "
        r"the least threshold."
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
        r"How far Maronna's weights are from the best, at $c = 1/4$: Tyler's, and the paper's choice $\alpha = 1$ in "
        r"$u = (1+\alpha)/(\alpha+t)$. Errors are at $\ell = 1$. For the paper's texture the mean of $1/\tau$ is "
        r"infinite, and Tyler's weight attains the error of one who knows the means, though only at very large $p$."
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
            draws = [
                rs.sample_robust_kernel(weight(strength), texture, RATIO, 256, rng, strength=strength) for _ in range(6)
            ]
            left.plot(strength, np.mean([draw.error for draw in draws]), f"C{k}o")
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


AT: dict[str, Any] = {"weight": best(1), "texture": "atoms([1/2, 4])", "ratio": RATIO, "strength": 1}

best_weight = sp.lambdify(tau, shape.subs(l, AT["strength"]))


def spike_at_known_textures(rng: Any, p: int) -> dict[str, Any]:
    """An estimated texture holds the point's own signal, which would lower the spike by about 7/p: 2% at p = 256."""
    X, labels, textures = two_classes(rng, p, AT["texture"], AT["strength"])
    weights, noise = best_weight(textures), X[:, 0] * (1 - 2 * labels) - AT["strength"] ** 0.5
    controls = [np.mean(weights * noise), np.mean(weights * (noise**2 - textures))]
    return {"spike": rs.robust_eigenpairs(X, weights).spike, "controls": controls}


direct_claims = [
    d.limit(
        "spike",
        "The spike of the best weight, applied to the true textures.",
        lambda: kernel(AT["weight"], AT["texture"], RATIO).spike(AT["strength"]),
        spike_at_known_textures,
        observe="spike",
        controls="controls",
        tolerance=0.025,
        cost=4,
    ),
    *(
        d.check_robust_kernel(name, AT, statement=f"The {name} of the best weight, applied to estimated textures.")
        for name in ("alignment", "error")
    ),
]


def signs() -> bool:
    size = sp.Symbol("size", positive=True)
    parts = [*(rise.subs(m, -size) for rise in rises), -quadratic, -sp.cancel(linear / (tau - crossing))]
    return all(top.is_positive and bottom.is_nonnegative for top, bottom in map(sp.fraction, parts))


def ranking(weight: str, texture: str, strength: float) -> bool:
    first, second, third = (kernel(name, texture, RATIO).snr(strength) for name in (best(strength), "1/t", weight))
    return bool(first >= second >= third)


def optimum(texture: str, strength: float) -> tuple[float, float]:
    found = rs.best_weight("1/(tau*(tau+a))", texture, RATIO, strength, criterion="error", bounds=(0.1, 30), digits=10)
    return float(found.value), float(strength)


optimal = [
    d.identity("signs", rs.Prose(r"The signs on which those steps rest hold for all $\tau$, $\kappa$ and $c$."), signs),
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

d.covers("Section 4, the best procedure", *direct_claims, *optimal, note="Left open in the paper.")
