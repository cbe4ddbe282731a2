"""The steps from a convex objective to its fixed point."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import sympy as sp

from ...core.latex import latex
from ...core.laws import Law
from ...core.losses import ConvexObjective, t
from ...core.matrices import covariance, vector
from ...core.operators import MeanOf
from ...core.steps import Step, Steps, equation
from ...core.teacher import Teacher
from ...core.text import Prose
from ...numeric.convex.graph import graph_of
from ...symbolic.convex.system import R, force, g, give, h, kappa, n, one_point, p, ridge_moments, tau, thresholded

c, lam, lam1, sigma, gamma, theta, q, e = sp.symbols("c lambda lambda_1 sigma gamma theta q e", positive=True)
m, b, y, z, s, eta, rho, epsilon, u, w, w0 = sp.symbols("m b y z s eta rho epsilon u omega omega_0", real=True)


def derivation(
    objective: ConvexObjective, data: Any, labels: tuple[int, ...], texture: Law, parameters: Mapping[str, Any]
) -> Steps:
    has_lasso = bool(np.any(parameters["lasso"] != 0))
    if isinstance(data, Teacher):
        sides = _teacher(data, objective.intercept, has_lasso)
    else:
        sides = _mixture(labels, objective.intercept, has_lasso)
    frozen = Prose(
        r"One point moves $w$ little, so the other terms are taken to second order, with a Hessian $H$ that does not "
        r"depend on that point. Up to a constant and a sign, which are left out, its $t$ is $x_i^\top w$. Put "
        r"$R = H^{-1}$ and $k_i = x_i^\top R x_i / n$."
    )
    model = _model(objective, data, labels, texture, has_lasso)
    return Steps([model, Step("assumed", frozen), *one_point()[1], *_loss(objective, parameters), *sides])


def _model(objective: ConvexObjective, data: Any, labels: tuple[int, ...], texture: Law, has_lasso: bool) -> Step:
    shift = " + b" * objective.intercept
    argument = rf"y_i - (x_i^\top w{shift})" if objective.is_regression else rf"y_i (x_i^\top w{shift})"
    penalty = r"\lambda \|w\|^2/2" + r" + \lambda_1 \|w\|_1/\sqrt{p}" * has_lasso
    if not isinstance(data, Teacher):
        signs = ", ".join(f"y_{{{a}}} = {label}" for a, label in enumerate(labels, 1))
        points = rf"Class $a$ has the share $\pi_a$, with the labels ${signs}$. Its points are $\mu_a + \sqrt{{\tau}}"
        points += r"\, C_a^{1/2} z$"
    else:
        rule = {
            "logistic": r"$y = 1$ with the chance $1/(1 + e^{-s - b_0})$",
            "sign": rf"$y$ is the sign of $s + b_0 + \epsilon$, where the noise $\epsilon$ is {data.noise}",
            "linear": rf"$y = s + b_0 + \epsilon$, where the noise $\epsilon$ is {data.noise}",
        }[data.link]
        points = (
            rf"With $s = x^\top w_0$ and $S = w_0^\top C w_0$, {rule}. A point is $x = \sqrt{{\tau}}\, C^{{1/2}} z$"
        )
    text = (
        rf"The estimator minimises the mean of $\ell({argument})$, plus ${penalty}$. {points}, where $z$ is standard "
        rf"normal and the texture $\tau$ is {texture}. The ratio $p/n$ tends to $c$."
    )
    return Step("assumed", Prose(text), [equation(sp.Function("ell")(t), objective.loss)])


def _loss(objective: ConvexObjective, parameters: Mapping[str, Any]) -> list[Step]:
    """The cases of a loss depend on its parameters, so they are shown where those are single numbers."""
    values = tuple((x, parameters[f"loss {x.name}"]) for x in sorted(objective.loss.free_symbols - {t}, key=str))
    on_arcs = Step(
        "derived",
        Prose(r"Put $g = -\ell'(r)$. Where $\ell$ is smooth, the relation gives $g_h = \partial g/\partial h$."),
        [equation(sp.Symbol("g_h"), -give())],
    )
    if not all(getattr(value, "is_number", False) for _, value in values):
        return [on_arcs]
    graph, arcs, jumps = graph_of(objective.loss, values), [], []
    for formula, run in groupby(zip(graph.pieces, [False, *graph.jumps], strict=True), lambda pair: pair[0].formula):
        piece, jump = next(run)
        start = piece.start
        if start is not None:
            is_linear = not start.diff(t).has(t)
            start = -start.subs(t, 0) / start.diff(t) if is_linear else sp.Float(piece.lower, 12)
            jumps.append(jump)
        arcs.append((formula, start))
    is_proved = all(piece.proved for piece in graph.pieces)
    convex = "The loss is convex: its slope never jumps down, and its curvature is not negative, "
    convex += "as interval arithmetic shows." if is_proved else "wherever it was sampled."
    text = "So each $h$ has one $r$. " + "At a kink $r$ stays still while $g$ moves. " * any(jumps)
    cases = Step("derived", Prose(f"{text}From the pieces of the loss:"), [equation(g, force(arcs, jumps))])
    return [on_arcs, Step("derived" if is_proved else "assumed", convex), cases]


def _means(more: str, first: sp.Basic, h_is: sp.Expr) -> Step:
    text = rf"The other points fix $w_{{-i}}$, so $h$ is Gaussian{more}. The loss acts through these means alone."
    means = [equation(gamma, MeanOf(tau * g**2)), equation(theta, -MeanOf(tau * sp.Symbol("g_h")))]
    return Step("assumed", Prose(text), [equation(h, h_is), first, *means])


def _stein(where: str, intercept: bool, *formulas: sp.Basic) -> Step:
    text = (
        r"By Stein's lemma on the condition for a minimum, $w$ has the law of the minimiser of "
        rf"$w^\top A w/2 - w^\top (v + \xi)$ plus the penalty, with $\xi \sim N(0, \Xi)$. {where}"
    )
    text += " The last equation is that of the intercept." * intercept
    return Step("assumed", Prose(text), formulas[: None if intercept else -1])


def _mixture(labels: tuple[int, ...], intercept: bool, has_lasso: bool) -> list[Step]:
    def total(stem: str, term: Any) -> sp.Expr:
        terms = [sp.Symbol(f"pi_{a}") * sp.Symbol(f"{stem}_{a}") * term(a) for a in range(1, len(labels) + 1)]
        return sum(terms[1:], terms[0])

    def class_covariance(a: int) -> sp.Expr:
        return covariance(f"C_{a}", p)

    A, v, Xi = covariance("A", p), vector("v", p), covariance("Xi", p)
    steps = [
        _means(
            r". In each class, whose index is left out, $m = \mu^\top w$ and $q = w^\top C w$",
            equation(eta, MeanOf(y * g)),
            y * (m + b * int(intercept)) + sp.sqrt(tau * q) * z,
        ),
        _stein(
            "Each class enters with its own means.",
            intercept,
            equation(A, total("theta", class_covariance)),
            equation(v, total("eta", lambda a: vector(f"mu_{a}", p))),
            equation(Xi, total("gamma", class_covariance) / n),
            equation(total("eta", lambda a: 1), sp.S.Zero),
        ),
    ]
    if not has_lasso:
        found = ridge_moments()
        formulas = [equation(R, (lam * sp.Identity(p) + A).inv()), equation(m, found.m), equation(q, found.q)]
        text = Prose(
            r"Under a ridge $w = R (v + \xi)$. Its moments, with $\kappa$, close the system, and "
            rf"$\|w\|^2 = {latex(found.norm2)}$."
        )
        return [*steps, Step("derived", text, formulas)]
    mean, stiffness, field, noise = sp.symbols("nu A_j v_j Xi_j", real=True)
    where = r"with $\omega = \sqrt{p}\, w_j$, $\nu = \sqrt{p}\, \mu_j$ and $\sigma = C_{jj}$"
    closing = [equation(m, MeanOf(mean * w)), equation(q, MeanOf(sigma * w**2))]
    return [*steps, _coordinates(where, sp.sqrt(p) * (field + sp.sqrt(noise) * z), lam + stiffness, True, closing)]


def _teacher(teacher: Teacher, intercept: bool, has_lasso: bool) -> list[Step]:
    shift, S = b * int(intercept), sp.Symbol("S", positive=True)
    if teacher.link == "linear":
        h_is = epsilon + sp.Symbol("b_0") - shift + sp.sqrt(tau * e) * z
        means = _means(r" but for the noise, with $e = (w - w_0)^\top C (w - w_0)$", equation(rho, theta), h_is)
        closing, balance = [equation(e, MeanOf(sigma * (w - w0) ** 2))], MeanOf(g)
    else:
        h_is = y * (shift + m * s / S + sp.sqrt(tau * (q - m**2 / S)) * z)
        pull = equation(rho, MeanOf(tau * sp.Derivative(sp.Function("E_y")(y * g), s)))
        more = (
            r" given $s$, with $m = w^\top C w_0$ and $q = w^\top C w$. $E_y$ is the mean over the label given $s$, "
            r"and is differentiated at a fixed $x^\top w$"
        )
        means, balance = _means(more, pull, h_is), MeanOf(y * g)
        closing = [equation(m, MeanOf(sigma * w0 * w)), equation(q, MeanOf(sigma * w**2))]
    stein = _stein(
        r"Here $A = \theta C$, $v = \rho C w_0$ and $\Xi = \gamma C/n$.", intercept, equation(balance, sp.S.Zero)
    )
    where = r"with $\omega = \sqrt{p}\, w_j$, $\omega_0 = \sqrt{p}\, w_{0j}$ and $\sigma = C_{jj}$"
    field = rho * sigma * w0 + sp.sqrt(c * gamma * sigma) * z
    return [means, stein, _coordinates(where, field, lam + theta * sigma, has_lasso, closing)]


def _coordinates(where: str, field: sp.Expr, stiffness: sp.Expr, has_lasso: bool, closing: list[sp.Basic]) -> Step:
    weight = thresholded(u, stiffness, lam1) if has_lasso else u / stiffness
    leverage = equation(
        kappa, c * MeanOf(sigma * (sp.Derivative(sp.Function("omega")(u), u) if has_lasso else weight.diff(u)))
    )
    text = Prose(
        rf"Each coordinate solves a problem of its own, {where}. Means over $z$ and the coordinates close the system."
    )
    return Step("derived", text, [equation(u, field), equation(w, weight), *closing, leverage])
