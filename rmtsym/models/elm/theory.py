"""The outputs of ridge regression on Gaussian features with a given kernel, from `equivalent`."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.activations import t
from ...core.checks import variables
from ...core.coefficients import FeatureKernel
from ...core.matrices import covariance, matrix, symmetric, vector
from ...core.nonlinear import Entrywise
from ...core.scalars import Dot, Tr, dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.variables import gaussian_matrix
from ...numeric.dyson.equivalent import Equivalent
from ...numeric.equivalents import equivalent
from ...symbolic.dyson.cancellation import in_lowest_terms
from ...symbolic.dyson.inequalities import roots
from ...symbolic.dyson.limit import Asymptotic
from ...symbolic.normal_form import normal_form
from ...symbolic.rewrite.entrywise import Rewriting

n, m = sp.symbols("n m", positive=True, integer=True)
gamma, lam, kappa = sp.symbols("gamma lambda kappa", positive=True)
P, G, y, k = covariance("P", n), covariance("G", n), vector("y", n), vector("k", n)


class OutputTheory(NamedTuple):
    """With G = (P + lambda I)^-1: at a new point the mean is k' `to_mean` y, and the variance is
    `amplitude` (kappa - k' `to_variance` k). `ridge` is gamma as a function of lambda."""

    effective_ridge: Equivalent
    ridge: sp.Expr
    to_mean: sp.MatrixExpr
    to_variance: sp.MatrixExpr
    amplitude: sp.Expr
    train_mse: sp.Expr
    steps: Steps


def penalty() -> sp.Expr:
    """The readout minimises the mean squared error on the training points, plus this times its squared length."""
    return gamma


def _features() -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    """Those of any activation on the rows of X, and what the rules for a function of the entries put in their place."""
    p = sp.Symbol("p", positive=True, integer=True)
    definition = Entrywise.of(sp.Function("sigma", real=True)(t), matrix("X", n, p) * gaussian_matrix("W", p, m))
    found = Rewriting([tr(definition * definition.T)]).written(definition)
    (kernel,), (noise,) = found.atoms(FeatureKernel), variables(found)
    return definition, found.xreplace({kernel: P, noise: gaussian_matrix("Z", n, m)})


@cache
def theory() -> OutputTheory:
    (definition, features), weight = _features(), penalty()
    Q = (features * features.T / n + weight * sp.Identity(n)).inv()
    # The features of a new point are features' u, with k = P u, and independent noise that brings their variance to
    # kappa. Its output is then u'(y - residual) and that noise times the readout.
    u, M = vector("u", n), symmetric("M", n)
    residual, readout = weight * Q * y, features.T * Q * y / n
    limit = equivalent(
        [dot(u, residual), dot(residual, M * residual), dot(readout, readout), dot(residual, residual) / n]
    )
    (delta,), (fixed_point,), (R, inverse) = limit.unknowns, limit.equations, limit.definitions[0].args
    # R = (weight I + c P)^-1 is G/c, if lambda = weight/c.
    c = sp.Add(*(term.as_coeff_matrices()[0] for term in inverse.arg.args if term.has(P)))
    (delta_at,) = roots(c - weight / lam, delta, 1) or []

    def in_ridge(expr: sp.Expr) -> sp.Expr:
        named = {node: normal_form(node.xreplace({R: lam / weight * G, M: u * u.T})) for node in expr.atoms(Tr, Dot)}
        return sp.factor(expr.xreplace(named).subs(delta, delta_at))

    shrunk, second_moment, norm, train_mse = map(in_ridge, sp.flatten(limit.unfolded))
    (ridge_equation,) = map(sp.factor, roots(in_ridge(fixed_point.lhs - fixed_point.rhs), gamma, 1) or [])
    spread = (_spectral(second_moment, u) - _spectral(shrunk**2, u)).expand() + (kappa - eigenvalue) * norm
    amplitude = sp.factor(spread.diff(kappa))
    # Each function of P between u and u, or u and y, is now written between k and k, or k and y.
    to_mean = in_powers((1 - _spectral(shrunk, u) / _mixed) / eigenvalue, G, lam)
    to_variance = in_powers((kappa - spread / amplitude) / eigenvalue**2, G, lam)

    A = sp.Symbol("A")
    steps = [
        Step(
            "assumed",
            Prose(
                r"Given the data, the $m$ features act like independent Gaussian ones with the same kernel, "
                r"$P = [k(x_i, x_j)]$. For a new point $x$, write $k = [k(x_i, x)]$ and $\kappa = k(x, x)$. Its "
                r"features are their regression on the training features, plus independent noise that brings their "
                r"variance to $\kappa$. With the training points in the rows of $X$, and standard normal $W$ and $Z$,"
            ),
            [Asymptotic(definition, features, evaluate=False)],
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
                equation(gamma, ridge_equation),
                equation(G, (P + lam * sp.Identity(n)).inv()),
                equation(A, amplitude),
                equation(MEAN, dot(k, to_mean * y)),
                equation(VARIANCE, A * (kappa - normal_form(dot(k, to_variance * k)))),
            ],
        ),
        Step("derived", "The mean squared error on the training points is", [_in_amplitude(train_mse, amplitude, A)]),
    ]
    effective = equivalent(weight / c.subs(delta, fixed_point.rhs.xreplace({R: Q})))
    return OutputTheory(effective, ridge_equation, to_mean, to_variance, amplitude, train_mse, Steps(steps))


MEAN, VARIANCE = (sp.Function(name)(sp.Symbol("x")) for name in "fv")
# An eigenvalue of P, and the product of the components of u and y along its eigenvector.
eigenvalue, _mixed = sp.Dummy("e"), sp.Dummy("uy")


def of_eigenvalue(expr: sp.Expr) -> sp.Expr:
    """The function of an eigenvalue of P that stands in a matrix, a trace or a form, all made of P and G."""
    if isinstance(expr, sp.MatrixSymbol):
        return {P: eigenvalue, G: 1 / (eigenvalue + lam)}.get(expr, sp.S.One)
    if not expr.has(sp.MatrixSymbol):
        return expr
    combine = sp.Add if isinstance(expr, sp.MatAdd) else sp.Pow if isinstance(expr, sp.MatPow) else sp.Mul
    return combine(*map(of_eigenvalue, expr.args))


def in_powers(function: sp.Expr, resolvent: sp.MatrixExpr, ridge: sp.Expr) -> sp.MatrixExpr:
    """A function of the eigenvalue as a polynomial in a resolvent. It is one only if no other inverse is left."""
    g = sp.Dummy()
    terms = sp.Poly(in_lowest_terms(function.xreplace({eigenvalue: 1 / g - ridge})), g).terms()
    return sp.MatAdd(*(sp.factor(coefficient) * resolvent**power for (power,), coefficient in terms)).doit()


def _spectral(expr: sp.Expr, u: sp.MatrixExpr) -> sp.Expr:
    """`expr` with each form u' f(P) u or u' f(P) y replaced by f at an eigenvalue."""
    forms = (form for form in expr.atoms(Dot) if form.has(u))
    return expr.xreplace({form: of_eigenvalue(form) * (_mixed if form.has(y) else 1) for form in forms})


def _in_amplitude(expr: sp.Expr, amplitude: sp.Expr, name: sp.Symbol) -> sp.Expr:
    (form,) = amplitude.atoms(Dot)
    return sp.factor(expr.subs(form, name * form / amplitude))
