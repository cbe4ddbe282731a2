"""The outputs of ridge regression on Gaussian features with a given kernel, from `equivalent`."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.matrices import covariance, sqrt, symmetric, vector
from ...core.scalars import Dot, Tr, dot
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.variables import gaussian_matrix
from ...numeric.dyson.equivalent import Equivalent, equivalent
from ...symbolic.lower import normal_form

n, m = sp.symbols("n m", positive=True, integer=True)
gamma, lam, kappa = sp.symbols("gamma lambda kappa", positive=True)
P, G, y, k = covariance("P", n), covariance("G", n), vector("y", n), vector("k", n)


class Theory(NamedTuple):
    """With G = (P + lambda I)^-1: at a new point the mean is k' `to_mean` y, and the variance is
    `amplitude` (kappa - k' `to_variance` k)."""

    effective_ridge: Equivalent
    to_mean: sp.MatrixExpr
    to_variance: sp.MatrixExpr
    amplitude: sp.Expr
    train_mse: sp.Expr
    steps: Steps


@cache
def theory() -> Theory:
    features = sqrt(P) * gaussian_matrix("Z", n, m)
    Q = (features * features.T / n + gamma * sp.Identity(n)).inv()
    # The features of a new point are features' u, with k = P u, and independent noise that brings their variance to
    # kappa. Its output is then u'(y - gamma Q y) and that noise times the readout.
    u, M = vector("u", n), symmetric("M", n)
    residual, readout = gamma * Q * y, features.T * Q * y / n
    limit = equivalent(
        [dot(u, residual), dot(residual, M * residual), dot(readout, readout), dot(residual, residual) / n]
    )
    (delta,), (fixed_point,), (R, inverse) = limit.unknowns, limit.equations, limit.definitions[0].args
    # R = (gamma I + c P)^-1 is G/c, if lambda = gamma/c.
    c = sp.Add(*(term.as_coeff_matrices()[0] for term in inverse.arg.args if term.has(P)))
    (delta_at,) = sp.solve(c - gamma / lam, delta)

    def in_ridge(expr: sp.Expr) -> sp.Expr:
        named = {node: normal_form(node.xreplace({R: lam / gamma * G, M: u * u.T})) for node in expr.atoms(Tr, Dot)}
        return sp.factor(expr.xreplace(named).subs(delta, delta_at))

    shrunk, second_moment, norm, train_mse = map(in_ridge, limit.unfolded)
    ridge_equation = sp.solve(in_ridge(fixed_point.lhs - fixed_point.rhs), gamma)[0]
    spread = (_spectral(second_moment, u) - _spectral(shrunk**2, u)).expand() + (kappa - _e) * norm
    amplitude = sp.factor(spread.diff(kappa))
    # Each function of P between u and u, or u and y, is now written between k and k, or k and y.
    to_mean = _in_powers((1 - _spectral(shrunk, u) / _mixed) / _e)
    to_variance = _in_powers((kappa - spread / amplitude) / _e**2)

    A = sp.Symbol("A")
    steps = [
        Step(
            "assumed",
            Prose(
                r"Given the data, the $m$ features act like independent Gaussian ones with the same kernel. On the $n$ "
                r"training points they are the columns of $P^{1/2} Z$, with $P = [k(x_i, x_j)]$. For a new point $x$, "
                r"write $k = [k(x_i, x)]$ and $\kappa = k(x, x)$. Its features are their regression on the training "
                r"features, plus independent noise that brings their variance to $\kappa$."
            ),
        ),
        limit.steps[0],
        Step(
            "derived",
            Prose(r"The resolvent of the features has a deterministic equivalent with one unknown:"),
            [equation(*fixed_point.args), equation(R, inverse)],
        ),
        Step(
            "derived",
            Prose(r"So the machine is kernel ridge regression with a larger ridge $\lambda$, and noise:"),
            [
                equation(gamma, sp.factor(ridge_equation)),
                equation(G, (P + lam * sp.Identity(n)).inv()),
                equation(A, amplitude),
                equation(_MEAN, dot(k, to_mean * y)),
                equation(_VARIANCE, A * (kappa - normal_form(dot(k, to_variance * k)))),
            ],
        ),
        Step("derived", "The mean squared error on the training points is", [_in_amplitude(train_mse, amplitude, A)]),
    ]
    effective = equivalent(gamma / c.subs(delta, fixed_point.rhs.xreplace({R: Q})))
    return Theory(effective, to_mean, to_variance, amplitude, train_mse, Steps(steps))


_MEAN, _VARIANCE = (sp.Function(name)(sp.Symbol("x")) for name in "fv")
# An eigenvalue of P, and the product of the components of u and y along its eigenvector.
_e, _mixed = sp.Dummy("e"), sp.Dummy("uy")


def _spectral(expr: sp.Expr, u: sp.MatrixExpr) -> sp.Expr:
    """`expr` with each form u' f(P) v replaced by f at an eigenvalue."""

    def at_eigenvalue(form: Dot) -> sp.Expr:
        scalars = {P: _e, G: 1 / (_e + lam), u: sp.S.One, y: _mixed}
        factors = (form.left, *sp.MatMul.make_args(form.right))
        return sp.Mul(*(scalars[f.base] ** f.exp if isinstance(f, sp.MatPow) else scalars[f] for f in factors))

    return expr.xreplace({form: at_eigenvalue(form) for form in expr.atoms(Dot) if form.has(u)})


def _in_powers(function: sp.Expr) -> sp.MatrixExpr:
    """A function of the eigenvalue as a polynomial in G. It is one only if no P^-1 is left."""
    g = sp.Dummy()
    terms = sp.Poly(sp.cancel(function.subs(_e, 1 / g - lam)), g).terms()
    return sp.MatAdd(*(coefficient * G**power for (power,), coefficient in terms)).doit()


def _in_amplitude(expr: sp.Expr, amplitude: sp.Expr, name: sp.Symbol) -> sp.Expr:
    (form,) = amplitude.atoms(Dot)
    return sp.factor(expr.subs(form, name * form / amplitude))
