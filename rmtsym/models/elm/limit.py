"""The limiting error on a Gaussian mixture, at any ridge, for classes at the minimal rates or closer.

The kernel matrix is that of p + 2 features and of a part that each point has to itself. The machine is ridge
regression on those, so `equivalent` gives its outputs.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.latex import latex
from ...core.matrices import covariance, vector
from ...core.samples import sample
from ...core.scalars import Dot, Tr, dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.values import Blocks
from ...numeric.dyson.equivalent import Equivalent
from ...numeric.dyson.problem import Problem
from ...numeric.equivalents import equivalent
from ...symbolic.kernel_matrices import powers, setting
from ...symbolic.normal_form import normal_form
from ..mixture import GaussianMixture
from . import theory
from .linearised import has_level, linearised, own
from .primal import Gamma, primal, q, u
from .theory import gamma, lam, m, n, y

_LABELS = (1, -1)
_SIZES = sp.symbols("n1 n2", positive=True, integer=True)
_MEANS = [vector(f"m{label}", q) for label in (1, 2)]
_COVARIANCES = [covariance(f"Sigma{label}", q) for label in (1, 2)]


def _moments(offset: sp.MatrixExpr, Sigma: sp.MatrixExpr, amplitude: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The mean and the variance of the output, over the hidden layer and over features of this mean and covariance."""
    found = primal(own)
    readout, spread = found.to_mean * u, own + normal_form(tr(Sigma * found.to_spread))
    return dot(offset, readout), dot(readout, Sigma * readout) + amplitude * spread


class _FormLimits(NamedTuple):
    """The limits of some forms and traces. gamma is a function of the `first` few, and `outputs` one of them all: it
    gives each class's mean and variance."""

    forms: Equivalent
    first: int
    ridge: Callable[..., Any]
    outputs: Callable[..., Any]


@cache
def _equivalent(centred: bool) -> _FormLimits:
    # The engine needs covariances of order 1, so these samples are the features times sqrt(n). It is not told that n is
    # the sum of the sizes, which keeps its coefficients monomials.
    found = primal(own)
    samples = [sample(f"X{i + 1}", *law) for i, law in enumerate(zip(_SIZES, _MEANS, _COVARIANCES, strict=True))]
    (first, second), (one, other) = (size / n for size in _SIZES), (each.mean for each in samples)
    bulk = (lam + own) * sp.Identity(q) + (samples[0].scatter + samples[1].scatter) / n
    if centred:
        # About their centre, both means lie along their difference.
        level, centre, gap = first - second, first * one + second * other, one - other
        gram, target = bulk + first * second * gap * gap.T, 2 * first * second * sp.sqrt(n) * gap
    else:
        level, centre = sp.S.Zero, sp.ZeroMatrix(q, 1)
        gram = bulk + first * one * one.T + second * other * other.T
        target = sp.sqrt(n) * (first * one - second * other)

    results = [found.ridge]
    for mean, Sigma in zip(_MEANS, _COVARIANCES, strict=True):
        score, variance = _moments((mean - centre) / sp.sqrt(n), Sigma / n, found.amplitude)
        results += [score + level, variance]
    whole = sp.Tuple(*results).xreplace({dot(y, y): n * (1 - level**2)})
    # The equation for lambda needs only the first of them.
    few = list(sp.ordered(whole[0].atoms(Dot, Tr)))
    forms = {node: sp.Dummy() for node in (*few, *sp.ordered(whole.atoms(Dot, Tr)))}
    # Divided by the size, a trace does not see the terms of finite rank.
    scales = {form: n if isinstance(form, Tr) else 1 for form in forms}
    inverses = {form: (bulk if isinstance(form, Tr) else gram).inv() for form in forms}
    limit = equivalent([form.xreplace({Gamma: inverses[form], u: target}) / scales[form] for form in forms])
    whole = whole.xreplace({form: name * scales[form] for form, name in forms.items()})
    parameters, names = [lam, own, m, q, n, *_SIZES], list(forms.values())
    ridge, outputs = (
        sp.lambdify([*parameters, *names[: len(few)]], whole[0]),
        sp.lambdify([*parameters, *names], whole[1:]),
    )
    return _FormLimits(limit, len(few), ridge, outputs)


class Inputs(NamedTuple):
    """The classes' means, their covariances as two diagonals or two matrices, their sizes, and tr dC^2."""

    means: list[np.ndarray]
    covariances: list[np.ndarray]
    sizes: tuple[int, ...]
    square_gap: float


class FeatureLaws(NamedTuple):
    """The mean and the covariance of the features in each class, and the variance of the part that a point has to
    itself. A covariance is a matrix, or a diagonal whose entries are repeated `counts` times."""

    means: list[np.ndarray]
    covariances: list[np.ndarray]
    own: float
    counts: list[int] | None = None

    @property
    def length(self) -> float:
        """A bound on their mean squared length."""
        diagonals = (C if C.ndim == 1 else C.diagonal() for C in self.covariances)
        return float(self.own + np.sum((np.square(self.means) + list(diagonals)) * (self.counts or 1)))


class OutputMoments(NamedTuple):
    """Of the output, with a row for each class and a column for each ridge. `effective` holds each lambda."""

    means: np.ndarray
    variances: np.ndarray
    effective: np.ndarray

    @property
    def margins(self) -> np.ndarray:
        return np.c_[list(_LABELS)] * self.means / np.sqrt(self.variances)


def moments(
    features: FeatureLaws, centred: bool, sizes: tuple[int, ...], neurons: float, ridges: np.ndarray
) -> OutputMoments:
    from scipy.optimize.elementwise import find_root

    limit, size, counts = _equivalent(centred), sum(sizes), features.counts
    values: dict[Any, Any] = dict(zip(_SIZES, sizes, strict=True)) | {own: features.own, n: size}
    for symbols, arrays, scale in ((_MEANS, features.means, size**0.5), (_COVARIANCES, features.covariances, size)):
        values |= {s: Blocks(scale * x, counts) if counts else scale * x for s, x in zip(symbols, arrays, strict=True)}
    problem = Problem(limit.forms, values, [lam])
    parameters = features.own, neurons, sum(counts) if counts else len(features.means[0]), size, *sizes

    def at(function: Callable[..., Any], count: int | None, ridge: np.ndarray) -> np.ndarray:
        forms = problem.compile(problem.results[:count])(problem.solution(ridge), ridge)
        return np.array(function(ridge, *parameters, *forms.T))

    def excess(logarithms: np.ndarray, ridge: np.ndarray) -> np.ndarray:
        return at(limit.ridge, limit.first, np.exp(logarithms)) / ridge - 1

    # The equation for lambda puts lambda m between n times the penalty, and that plus tr P.
    weights = sp.lambdify([gamma, m, n], theory.penalty())(ridges, neurons, size)
    ends = np.log(size * np.array([weights / 2, 2 * (weights + features.length)]) / neurons)
    root = find_root(excess, ends, args=(ridges,), tolerances={"xatol": 1e-9})
    if not root.success.all() or not ((found := at(limit.outputs, None, np.exp(root.x)))[1::2] > 0).all():
        raise NotComputable(
            f"the limit cannot be computed in doubles at ridges from {ridges.min():g} to {ridges.max():g}"
        )
    return OutputMoments(found[::2], found[1::2], np.exp(root.x))


def features(sigma: sp.Expr, intercept: bool, inputs: Inputs) -> FeatureLaws:
    """Those of the limit."""
    from scipy.linalg import block_diag

    means, matrices, sizes, square_gap = inputs
    p, size, diagonal = len(means[0]), sum(sizes), matrices[0].ndim == 1
    traces = np.array([C.sum() if diagonal else np.trace(C) for C in matrices])
    squares = (traces + np.sum(np.square(means), axis=1)) / p
    centre = np.average(squares, weights=sizes)
    linear, square, norms, rest = linearised(intercept or not has_level(sigma)).at(sigma, centre)
    shape = np.sqrt(square * float(_contrast().subs({setting.q: square_gap, setting.p: p})))
    places = np.array([sizes[1], -sizes[0]]) / size
    centres, covariances = [], []
    for i, C in enumerate(matrices):
        gram = linear / p * C
        others = np.array([norms * _norm_variance(np.sum(C**2), p), 0])
        centres.append(np.r_[np.sqrt(linear / p) * means[i], np.sqrt(norms) * (squares[i] - centre), shape * places[i]])
        covariances.append(np.r_[gram, others] if diagonal else block_diag(gram, np.diag(others)))
    return FeatureLaws(centres, covariances, rest)


@cache
def _contrast() -> sp.Expr:
    """What centring leaves of the class means of g_ij^2, in q = tr dC^2."""
    return setting.leading(powers.power(2).means[1, 1])


def _norm_variance(trace_of_square: float, p: int) -> float:
    """That of s_i in a single class."""
    values = {tr(setting.C**2): trace_of_square, setting.kappa: 0, setting.p: p}
    return float(powers.norms().variance.xreplace(values))


def steps(sigma: sp.Expr, intercept: bool) -> Steps:
    """From the kernel to the mean and the variance in each class."""
    gap = sp.sqrt(sp.Symbol("beta") * _contrast().subs(setting.q, tr(GaussianMixture().dC ** 2)))
    feature_map = Prose(
        r"Those terms are read as $P = \Phi\Phi^\top + \omega I$, with $q = p + 2$ Gaussian features: "
        rf"$\sqrt{{\alpha/p}}\,x_i$, $\sqrt\eta\,s_i$, and a constant that differs by ${latex(gap)}$ between the "
        r"classes. In class $a$ they have the covariance $\Sigma_a$, and their mean is $d_a$ from the centre."
    )
    text = Prose(
        r"With $\nu = \lambda + \omega$, "
        r"$\Gamma = (\Phi^\top\Phi + \nu I)^{-1}$ and $u = \Phi^\top y$, the output has the mean $M_a$ and the "
        r"variance $V_a$. Each form and trace has a deterministic equivalent, as in LDA with a ridge:"
    )
    found, names = primal(own), [gamma, *sp.symbols("A M_a V_a")]
    values = [found.ridge, found.amplitude, *_moments(vector("d_a", q), covariance("Sigma_a", q), names[1])]
    named = (value.subs(lam + own, sp.Symbol("nu", positive=True)) for value in values)
    outputs = Step("derived", text, list(map(equation, names, named)))
    return Steps([linearised(intercept or not has_level(sigma)).step(sigma), Step("assumed", feature_map), outputs])
