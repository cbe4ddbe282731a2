"""The risk of ridge regression, the best ridge, and the double descent of least squares."""

from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st

import rmtsym as rs

d = rs.Derivation("ridge", "Ridge risk and double descent", cost=2)

p, n = sp.symbols("p n", positive=True, integer=True)
lam, sigma, c, r = sp.symbols("lambda sigma c r", positive=True)
beta, C, identity = rs.vector("beta", p), rs.covariance("C", p), sp.Identity(p)
Z, noise = rs.gaussian_matrix("Z", p, n), rs.gaussian("epsilon", 0, sp.Identity(n))
RISK = sp.Symbol("E")


def ridge_error(X: sp.MatrixExpr) -> sp.MatrixExpr:
    y = rs.define("y", X.T * beta + sigma * noise)
    return rs.define("betahat", (X * X.T / n + lam * identity).inv() * X * y / n) - beta


def values(p: int, ratio: float, ridge: float = 1.0) -> dict[Any, Any]:
    weights = np.linspace(2, 0.5, p)
    signal = 2 * weights / np.linalg.norm(weights)
    return {beta: signal, C: np.linspace(0.5, 3, p), n: round(p / ratio), lam: ridge, sigma: 1}


d.text(
    rs.Prose(r"The columns of $X$ are $n$ points with covariance $C$, and $E$ is the excess risk of ridge regression.")
)
error = ridge_error(rs.define("X", rs.sqrt(C) * Z))
d.check_equivalent(
    rs.define("E", rs.dot(error, C * error)),
    values,
    name="risk",
    tolerance=0.05,
    at={"ratio": 2.0, "ridge": 0.5},
    over={"ratio": st.sampled_from([0.5, 1.0, 2.0]), "ridge": st.floats(0.2, 2)},
)
d.proposition(
    rs.Prose(
        r"Let $n$ points $x \sim \mathcal{N}(0, C)$ in dimension $p \asymp n$ have the responses $\beta^\top x$ plus "
        r"noise of deviation $\sigma$. If $C$ and $\beta$ are bounded, regression with the ridge $\lambda$ has the "
        "excess risk"
    ),
    "E",
    "delta",
    "R",
)

d.heading("The best ridge")
error = ridge_error(Z)
isotropic = rs.equivalent(rs.dot(error, error))
named = {rs.dot(beta, beta): r**2, p: c * n}
# The fixed point is linear in lambda, so its unknown parametrises the whole curve of the risk.
(delta,), (fixed_point,) = isotropic.unknowns, isotropic.equations
(ridge_at,) = sp.solve(fixed_point.subs(named), lam)
curve = sp.factor(isotropic.unfolded.subs(named).subs(lam, ridge_at))
(stationary,) = (f for f, _ in sp.factor_list(sp.numer(sp.together(curve.diff(delta))))[1] if f.has(sigma))
best = sp.factor(sp.solve(sp.resultant(stationary, sp.numer(sp.together(lam - ridge_at)), delta), lam)[0])
d.derive(
    rs.Prose(r"For $C = I$, with $c = p/n$ and $r = \|\beta\|$, the ridge and the risk are functions of $\delta$:"),
    rs.equation(lam, sp.factor(ridge_at)),
    rs.equation(RISK, sp.collect(sp.expand(curve), [r, sigma], sp.factor)),
)
d.derive(rs.Prose(r"Eliminating $\delta$ from $dE/d\delta = 0$ leaves"), rs.equation(sp.Symbol("lambda^*"), best))
d.proposition(rs.Prose(r"For $C = I$, with $c = p/n$ and $r = \|\beta\|$, the best ridge is"), "lambda^*")


def flat(size: int, samples: int, ridge: Any, signal: float = 2) -> dict[Any, Any]:
    """Values for C = I, with equal entries in beta."""
    return {beta: rs.Blocks([signal / np.sqrt(size)], [size]), n: samples, sigma: 1, lam: ridge}


def lowest(ratio: float, signal: float) -> bool:
    ridges = float(best.subs({c: ratio, r: signal, sigma: 1})) * np.array([1, 0.99, 1.01, 0.1, 10])
    return bool(np.argmin(rs.evaluate(isotropic, flat(100, round(100 / ratio), ridges, signal))) == 0)


d.identity(
    "best",
    "The risk is lower at this ridge than beside it.",
    lowest,
    at={"ratio": 2.0, "signal": 2.0},
    over={"ratio": st.sampled_from([0.25, 1.0, 4.0]), "signal": st.floats(0.5, 4)},
)

d.heading("Without a ridge")
d.assume(
    rs.Prose(
        r"Let $C = I$. For $p < n$ the estimate is that of least squares, $(X X^\top)^{-1} X y$, and for $p > n$ the "
        r"solution of least norm, $X (X^\top X)^{-1} y$."
    )
)
y = Z.T * beta + sigma * noise
estimates = {"tall": ((Z * Z.T).inv() * Z * y, 0.5), "wide": (Z * (Z.T * Z).inv() * y, 2.0)}
cases = []
for name, (estimate, ratio) in estimates.items():
    risk = rs.dot(estimate - beta, estimate - beta)
    limit = rs.equivalent(risk)
    cases.append((sp.collect(sp.apart(limit.unfolded.subs(named), c), [r, sigma], sp.factor), limit.conditions[0]))
    d.check_equivalent(limit, values, name=name, show=False, symbol=RISK, tolerance=0.05, at={"ratio": ratio})
# At c = 1 the ridge vanishes only as delta grows.
peak = sp.limit(curve.subs(c, 1), delta, sp.oo)
ridgeless = sp.Piecewise(*((risk, sp.simplify(bound.xreplace({p: c, n: 1}))) for risk, bound in cases), (peak, True))
d.derive(
    rs.Prose(r"Each formula holds where its inverse is bounded. At $c = 1$ the value is that of a vanishing ridge:"),
    rs.equation(RISK, ridgeless),
)


def vanishing_ridge(size: int) -> tuple[float, float]:
    return rs.evaluate(ridgeless, {c: size / 100, r: 2.0, sigma: 1}), rs.evaluate(isotropic, flat(size, 100, 1e-9))


d.identity(
    "cases",
    rs.Prose(r"On either side of $c = 1$, that is the risk of ridge regression at $\lambda = 10^{-9}$."),
    lambda below, above: tuple(zip(vanishing_ridge(below), vanishing_ridge(above), strict=True)),
    at={"below": 50, "above": 200},
    over={"below": st.sampled_from([10, 90]), "above": st.sampled_from([110, 400])},
    tolerance=1e-6,
)


@d.figure(
    "descent", rs.Prose(r"The risk for $C = I$, $r = 2$ and $\sigma = 1$. Dots are means of 20 draws at $n = 100$.")
)
def descent(figure: Any, rng: np.random.Generator) -> None:
    axes = figure.subplots()

    def given(size: int, samples: int) -> dict[Any, Any]:
        return flat(size, samples, float(best.subs({c: sp.Rational(size, samples), r: 2, sigma: 1})))

    grid, sizes = np.arange(25, 4000, 50), np.array([20, 40, 60, 75, 130, 160, 200, 250, 300, 380])
    axes.plot(grid / 1000, rs.evaluate(ridgeless, {c: grid / 1000, r: 2, sigma: 1}), label="no ridge")
    axes.plot(grid / 1000, [rs.evaluate(isotropic, given(int(size), 1000)) for size in grid], label="best ridge")
    least = [estimates["tall" if size < 100 else "wide"][0] - beta for size in sizes]
    for errors, colour in ((least, "C0"), ([error] * len(sizes), "C1")):
        means = [rs.draw(rs.dot(e, e), given(int(k), 100), 20, rng).mean() for e, k in zip(errors, sizes, strict=True)]
        axes.plot(sizes / 100, means, "o", color=colour, markersize=3)
    axes.set(xlabel="$c = p/n$", ylabel="risk", ylim=(0, 8))
    axes.legend()
