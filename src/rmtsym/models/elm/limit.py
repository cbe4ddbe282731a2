"""The limiting error on a Gaussian mixture, at any ridge, for classes at the minimal rates or closer.

The kernel matrix is that of p + 2 features and of a part that each point has to itself. The machine is ridge
regression on those, so `equivalent` gives its outputs.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.matrices import covariance, vector
from ...core.samples import sample
from ...core.scalars import Dot, Tr, dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...numeric.dyson.equivalent import Equivalent, equivalent
from ...numeric.dyson.problem import Problem
from ...symbolic.activations import r
from ...symbolic.kernel_matrices import powers, setting
from ...symbolic.kernel_matrices.setting import tau
from ...symbolic.lower import normal_form
from ..mixture import GaussianMixture
from .linearised import Linearised, linearised, own
from .primal import Gamma, primal, q, u
from .theory import gamma, lam, m, n, y

_LABELS = (1, -1)
_SIZES = sp.symbols("n1 n2", positive=True, integer=True)
_MEANS = [vector(f"m{label}", q) for label in (1, 2)]
_COVARIANCES = [covariance(f"Sigma{label}", q) for label in (1, 2)]
# The largest ratio of two traces that counts as close.
_WIDEST = 3


def _moments(offset: sp.MatrixExpr, Sigma: sp.MatrixExpr, amplitude: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The mean and the variance of the output, over the hidden layer and over features of this mean and covariance."""
    found = primal(own)
    readout, spread = found.to_mean * u, own + normal_form(tr(Sigma * found.to_spread))
    return dot(offset, readout), dot(readout, Sigma * readout) + amplitude * spread


@cache
def _equivalent(centred: bool) -> tuple[Equivalent, Callable[..., Any]]:
    """The limits of some forms and traces, and a function of them: gamma, then each class's mean and variance."""
    # The engine needs covariances of order 1, so these samples are the features times sqrt(n).
    size, found = sum(_SIZES), primal(own)
    samples = [sample(f"X{i + 1}", *law) for i, law in enumerate(zip(_SIZES, _MEANS, _COVARIANCES, strict=True))]
    first, second = (each.size / size for each in samples)
    level = first - second if centred else sp.S.Zero
    centre = first * samples[0].mean + second * samples[1].mean if centred else sp.ZeroMatrix(q, 1)
    gram, target = (lam + own) * sp.Identity(q), sp.ZeroMatrix(q, 1)
    for each, label in zip(samples, _LABELS, strict=True):
        mean = normal_form(each.mean - centre)
        gram += each.scatter / size + each.size / size * mean * mean.T
        target += each.size / sp.sqrt(size) * (label - level) * mean

    results = [found.ridge]
    for mean, Sigma in zip(_MEANS, _COVARIANCES, strict=True):
        score, variance = _moments((mean - centre) / sp.sqrt(size), Sigma / size, found.amplitude)
        results += [score + level, variance]
    whole = sp.Tuple(*results).xreplace({dot(y, y): size * (1 - level**2), n: size})
    forms = {node: sp.Dummy() for node in sp.ordered(whole.atoms(Dot, Tr))}
    limit = equivalent([form.xreplace({Gamma: gram.inv(), u: normal_form(target)}) for form in forms])
    return limit, sp.lambdify([lam, own, m, q, *_SIZES, *forms.values()], whole.xreplace(forms))


def errors(kernel: sp.Expr, intercept: bool, classes: Any, neurons: float, ridges: np.ndarray) -> np.ndarray:
    """One row for each class, and one column for each ridge."""
    from scipy.optimize.elementwise import find_root

    # A mean feature that is not zero acts as an intercept.
    limit, function = _equivalent(intercept or kernel.subs(r, 0) != 0)
    values, length = _features(linearised(kernel, intercept), classes)
    problem = Problem(limit, values, [lam])
    forms = problem.compile(problem.results)

    def at(logarithms: np.ndarray) -> np.ndarray:
        ridge, sizes = np.exp(logarithms), (classes.p + 2, *classes.sizes)
        return np.array(function(ridge, values[own], neurons, *sizes, *forms(problem.solution(ridge), ridge).T))

    # The equation for lambda puts lambda m between n gamma and n gamma + tr P.
    ends = np.log(sum(classes.sizes) * np.array([ridges / 2, 2 * (ridges + length)]) / neurons)
    root = find_root(lambda x, ridge: at(x)[0] / ridge - 1, ends, args=(ridges,), tolerances={"xatol": 1e-9})
    if not root.success.all() or not ((found := at(root.x))[2::2] > 0).all():
        raise NotComputable(
            f"the limit cannot be computed in doubles at ridges from {ridges.min():g} to {ridges.max():g}"
        )
    return DOUBLES.erfc(np.c_[list(_LABELS)] * found[1::2] / np.sqrt(2 * found[2::2])) / 2


def _features(found: Linearised, classes: Any) -> tuple[dict[Any, Any], float]:
    """The law of the features times sqrt(n) in each class, and a bound on their mean squared length."""
    from scipy.linalg import block_diag

    if not all(hasattr(classes, name) for name in ("means", "covariances", "sizes", "is_gaussian")):
        raise InputError(f"the classes are an rs.Mixture; got {type(classes).__name__}")
    if not classes.is_gaussian:
        raise NotComputable("the limiting error is derived for Gaussian classes, without rescaling to equal norms")
    p, size, diagonal = classes.p, sum(classes.sizes), all(C.ndim == 1 for C in classes.covariances)
    matrices = classes.covariances if diagonal else classes.matrices
    traces = np.array([C.sum() if diagonal else np.trace(C) for C in matrices])
    lengths = np.sum(np.square(classes.means), axis=1)
    # Only a linear kernel has nothing more on its diagonal, and its expansion is exact.
    if found.coefficients[-1] != 0 and (traces.max() > _WIDEST * traces.min() or lengths.max() > traces.mean() / 2):
        raise NotComputable(
            f"the kernel is expanded for close classes: it needs traces within a factor of {_WIDEST} of each other, "
            "and means whose squared norms are at most half their average. Use .outputs on a sample"
        )
    squares = (traces + lengths) / p
    centre = np.average(squares, weights=classes.sizes)
    linear, square, norms, rest = (max(float(x.subs(tau, 2 * centre)), 0.0) for x in found.coefficients)
    shape = np.sqrt(
        square * float(_contrast().subs({setting.q: np.sum((matrices[0] - matrices[1]) ** 2), setting.p: p}))
    )
    places = np.array([classes.sizes[1], -classes.sizes[0]]) / size
    values, length = dict(zip(_SIZES, classes.sizes, strict=True)) | {own: rest}, rest
    for i, C in enumerate(matrices):
        mean = np.r_[np.sqrt(linear / p) * classes.means[i], np.sqrt(norms) * (squares[i] - centre), shape * places[i]]
        gram, others = linear / p * C, np.array([norms * _norm_variance(np.sum(C**2), p), 0])
        values[_MEANS[i]] = np.sqrt(size) * mean
        values[_COVARIANCES[i]] = size * (np.r_[gram, others] if diagonal else block_diag(gram, np.diag(others)))
        length += mean @ mean + linear * traces[i] / p + others[0]
    return values, length


@cache
def _contrast() -> sp.Expr:
    """What centring leaves of the class means of g_ij^2, in q = tr dC^2."""
    return setting.leading(powers.power(2).means[1, 1])


def _norm_variance(trace_of_square: float, p: int) -> float:
    """That of s_i in a single class."""
    values = {tr(setting.C**2): trace_of_square, setting.kappa: 0, setting.p: p}
    return float(powers.norms().variance.xreplace(values))


def steps(kernel: sp.Expr, intercept: bool) -> Steps:
    """From the kernel to the mean and the variance in each class."""
    gap = sp.sqrt(sp.Symbol("beta") * _contrast().subs(setting.q, tr(GaussianMixture().dC ** 2)))
    text = Prose(
        r"So $P = \Phi\Phi^\top + \omega I$, with $q = p + 2$ features: $\sqrt{\alpha/p}\,x_i$, $\sqrt\eta\,s_i$, and "
        rf"a constant that differs by ${latex(gap)}$ between the classes. In class $a$ "
        r"they have the covariance $\Sigma_a$, and their mean is $d_a$ from the centre. With $\nu = \lambda + \omega$, "
        r"$\Gamma = (\Phi^\top\Phi + \nu I)^{-1}$ and $u = \Phi^\top y$, the output has the mean $M_a$ and the "
        r"variance $V_a$. Each form and trace has a deterministic equivalent, as in LDA with a ridge:"
    )
    found, names = primal(own), [gamma, *sp.symbols("A M_a V_a")]
    values = [found.ridge, found.amplitude, *_moments(vector("d_a", q), covariance("Sigma_a", q), names[1])]
    named = (value.subs(lam + own, sp.Symbol("nu", positive=True)) for value in values)
    return Steps([linearised(kernel, intercept).step, Step("derived", text, list(map(equation, names, named)))])
