"""The limiting error on a Gaussian mixture, at any ridge, for classes at the minimal rates or closer.

To second order, the kernel is that of p + 2 Gaussian features and of a part that each point has to itself. The
machine is ridge regression on those, so `equivalent` gives its outputs.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.matrices import covariance, vector
from ...core.samples import sample
from ...core.scalars import dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...numeric.dyson.equivalent import Equivalent, equivalent
from ...numeric.dyson.problem import Problem
from ...symbolic.activations import a, b, r
from ...symbolic.lower import normal_form
from .primal import Gamma, primal, q, u
from .theory import gamma, lam, m, n, y

tau, own = sp.symbols("tau omega", positive=True)
_SIZES = sp.symbols("n1 n2", positive=True, integer=True)
_MEANS = [vector(f"m{label}", q) for label in (1, 2)]
_COVARIANCES = [covariance(f"Sigma{label}", q) for label in (1, 2)]
_LABELS = (1, -1)
_WIDEST = 3


class Coefficients(NamedTuple):
    """Of g, of g^2 and of s_i s_j in the kernel, and what its diagonal has beside them."""

    linear: sp.Expr
    square: sp.Expr
    norms: sp.Expr
    own: sp.Expr


@cache
def coefficients(kernel: sp.Expr, intercept: bool) -> Coefficients:
    """For two points with the product g and the squared norms tau + s_i and tau + s_j."""
    g, s_i, s_j = sp.symbols("g s_i s_j", real=True)
    # Without an intercept, the mean of a feature is fitted in its place, and that takes out the part at a right angle.
    kept = kernel if intercept else kernel - kernel.subs(r, 0)
    entry = kept.subs(r, g / (a * b)).subs({a: sp.sqrt(tau + s_i), b: sp.sqrt(tau + s_j)})
    level, linear, square, norms = (
        sp.factor(sp.diff(entry, *variables).subs({g: 0, s_i: 0, s_j: 0}))
        for variables in ([(g, 0)], [g], [g, g], [s_i, s_j])
    )
    diagonal = kept.subs(r, 1).subs({a: sp.sqrt(tau), b: sp.sqrt(tau)})
    return Coefficients(linear, square / 2, norms, sp.factor(diagonal - level - linear * tau))


@cache
def _equivalent(centred: bool) -> Equivalent:
    """The ridge gamma and the error on each class, as functions of lambda. Features are sqrt(n) times too long."""
    size, found = sum(_SIZES), primal(own)
    samples = [sample(f"X{i + 1}", *law) for i, law in enumerate(zip(_SIZES, _MEANS, _COVARIANCES, strict=True))]
    shares = [each.size / size for each in samples]
    level = sum(share * label for share, label in zip(shares, _LABELS, strict=True)) if centred else sp.S.Zero
    centre = shares[0] * samples[0].mean + shares[1] * samples[1].mean if centred else sp.ZeroMatrix(q, 1)
    means = [normal_form(each.mean - centre) for each in samples]
    first, second = (
        each.scatter / size + x * mean * mean.T for each, x, mean in zip(samples, shares, means, strict=True)
    )
    resolvent = (first + second + (lam + own) * sp.Identity(q)).inv()
    target = normal_form(shares[0] * (_LABELS[0] - level) * means[0] + shares[1] * (_LABELS[1] - level) * means[1])

    def filled(expr: sp.Expr) -> sp.Expr:
        values = {dot(y, y): size * (1 - level**2), Gamma: resolvent, u: sp.sqrt(size) * target, n: size}
        return expr.xreplace(values)

    readout, errors = filled(found.to_mean) * target, []
    for label, mean, C in zip(_LABELS, _MEANS, _COVARIANCES, strict=True):
        layer = filled(found.amplitude * (own + normal_form(tr(C * found.to_spread)) / n))
        score = dot(mean - centre, readout) + level
        errors.append(sp.erfc(label * score / sp.sqrt(2 * (dot(readout, C * readout) + layer))) / 2)
    return equivalent([filled(found.ridge), *errors])


def errors(kernel: sp.Expr, intercept: bool, classes: Any, neurons: float, ridges: np.ndarray) -> np.ndarray:
    """One row for each class, and one column for each ridge."""
    from scipy.optimize.elementwise import find_root

    # A mean feature that is fitted acts as an intercept.
    limit = _equivalent(intercept or kernel.subs(r, 0) != 0)
    values, total = _features(coefficients(kernel, intercept), classes)
    problem = Problem(limit, values | {m: neurons}, [lam])
    results = problem.compile(problem.results)

    def at(logarithms: np.ndarray) -> np.ndarray:
        return results(problem.solution(np.exp(logarithms)), np.exp(logarithms)).T

    # The equation for lambda puts lambda m between n gamma and n gamma + tr P.
    ends = np.log(sum(classes.sizes) * np.array([ridges / 2, 2 * (ridges + total)]) / neurons)
    found = find_root(lambda x, ridge: at(x)[0] / ridge - 1, ends, args=(ridges,), tolerances={"xatol": 1e-9})
    found = at(found.x)[1:] if found.success.all() else np.array(np.nan)
    if not np.isfinite(found).all():
        raise NotComputable(f"the ridge {ridges.min():g} is too small for the limit to be computed in doubles")
    return found


def steps(kernel: sp.Expr, intercept: bool) -> Steps:
    """From the kernel to the errors."""
    found, (mean, variance) = primal(own), sp.symbols("M_a V_a")
    names = sp.symbols("alpha beta eta omega")
    coefficient = map(equation, names, coefficients(kernel, intercept))
    Sigma, gap = covariance("Sigma_a", q), vector("d_a", q)
    readout, amplitude = found.to_mean * u, sp.Symbol("A")
    spread = own + normal_form(tr(Sigma * found.to_spread))
    formulas = [
        equation(gamma, _grouped(found.ridge)),
        equation(amplitude, _grouped(found.amplitude)),
        equation(mean, dot(gap, readout)),
        equation(variance, dot(readout, Sigma * readout) + amplitude * _grouped(spread)),
    ]
    return Steps(
        [
            Step("derived", Prose(_SERIES), list(coefficient)),
            Step("assumed", Prose(_NORM)),
            Step("derived", Prose(_OUTPUTS), formulas),
        ]
    )


def _grouped(expr: sp.Expr) -> sp.Expr:
    """With a name for the sum of the two ridges."""
    return expr.subs(lam + own, sp.Symbol("nu", positive=True))


def _features(found: Coefficients, classes: Any) -> tuple[dict[Any, Any], float]:
    """The law of the features in each class, and their mean squared length."""
    from scipy.linalg import block_diag

    if not all(hasattr(classes, name) for name in ("means", "covariances", "sizes", "is_gaussian")):
        raise InputError(f"the classes are an rs.Mixture; got {type(classes).__name__}")
    if not classes.is_gaussian:
        raise NotComputable("the limiting error is derived for Gaussian classes, without rescaling to equal norms")
    p, size = classes.p, sum(classes.sizes)
    diagonal = all(C.ndim == 1 for C in classes.covariances)
    matrices = classes.covariances if diagonal else classes.matrices
    traces = [C.sum() if diagonal else np.trace(C) for C in matrices]
    far = max(traces) > _WIDEST * min(traces) or any(mean @ mean > np.mean(traces) / 2 for mean in classes.means)
    if far and found.own != 0:
        raise NotComputable(
            f"the kernel is expanded for close classes: it needs traces within a factor of {_WIDEST} of each other, "
            "and means whose squared norms are at most half their average. Use .outputs on a sample"
        )
    squares = [(trace + mean @ mean) / p for trace, mean in zip(traces, classes.means, strict=True)]
    centre = np.average(squares, weights=classes.sizes)
    linear, square, norms, rest = (max(float(x.subs(tau, centre)), 0.0) for x in found)
    gap = np.sqrt(square * np.sum((matrices[0] - matrices[1]) ** 2)) / p
    values, total = dict(zip(_SIZES, classes.sizes, strict=True)) | {own: rest}, rest
    for i, (mean, C, share) in enumerate(
        zip(classes.means, matrices, (classes.sizes[1], -classes.sizes[0]), strict=True)
    ):
        means = np.r_[np.sqrt(linear / p) * mean, np.sqrt(norms) * (squares[i] - centre), gap * share / size]
        blocks = size * linear / p * C, size * np.array([2 * norms * np.sum(C**2) / p**2, 0])
        values[_MEANS[i]] = np.sqrt(size) * means
        values[_COVARIANCES[i]] = np.concatenate(blocks) if diagonal else block_diag(blocks[0], np.diag(blocks[1]))
        total += means @ means + linear * traces[i] / p + blocks[1][0] / size
    return values, total


_SERIES = (
    r"For two points let $g = x^\top z/p$, and let $\tau + s_x$ and $\tau + s_z$ be their squared norms over $p$. "
    r"To second order, the terms of the kernel in both points are $\alpha g + \beta g^2 + \eta s_x s_z$, and its "
    r"diagonal has $\omega$ more. Without an intercept, a mean feature that is not zero has a weight of order $n$, so "
    r"it is fitted as an intercept would be, and takes $\eta$ with it. For this machine"
)
_NORM = (
    r"The order of the centred kernel matrix's norm, term by term: it is 1 for $g$, $s_x s_z$ and the class means of "
    r"$g^2$, and tends to 0 for the rest."
)
_OUTPUTS = (
    r"So $P = \Phi\Phi^\top + \omega I$, with $q = p + 2$ features: $\sqrt{\alpha/p}\,x$, $\sqrt\eta\,s_x$, and a "
    r"constant that differs by $\sqrt{\beta\operatorname{tr}\Delta C^2}/p$ between the classes. In class $a$ they "
    r"have the covariance $\Sigma_a$, and their mean is $d_a$ from the centre. With $\nu = \lambda + \omega$, "
    r"$\Gamma = (\Phi^\top\Phi + \nu I)^{-1}$ and $u = \Phi^\top y$, the output has the mean $M_a$ and the variance "
    r"$V_a$, and the engine of deterministic equivalents gives the limit of each form and trace:"
)
