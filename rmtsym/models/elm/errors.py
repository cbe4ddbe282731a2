"""The errors on a Gaussian mixture: the limit and its next term, or a refusal where that term is not small."""

from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtr

from ...core.classes import require_two_classes
from ...core.errors import InputError, NotComputable
from . import limit, next_order
from .limit import FeatureLaws, Inputs, OutputMoments
from .linearised import has_level
from .next_order import FORMS, InputLaw

# The most by which an error may be moved: by the next term, which is added, and by those after it, which are not.
_NEXT, _LEFT_OUT = 0.05, 0.025
_REMEDY = "rs.sample_elm trains the machine itself on these classes"


def limiting(sigma: sp.Expr, intercept: bool, classes: Any, neurons: float, ridges: np.ndarray) -> np.ndarray:
    """One row for each class, and one column for each ridge."""
    return ndtr(-_margins(sigma, intercept, _inputs(classes), neurons, ridges))


def corrected(sigma: sp.Expr, intercept: bool, classes: Any, neurons: float, ridges: np.ndarray) -> np.ndarray:
    """The same with the next term."""
    inputs = _inputs(classes)
    first = start = _margins(sigma, intercept, inputs, neurons, ridges)
    pairs = list(zip(inputs.means, inputs.covariances, strict=True))
    overlaps = np.array([[_overlap(*one, *other) for other in pairs] for one in pairs])
    if inputs.covariances[0].ndim == 2:
        # The next term is found for the diagonals in one basis, which is exact if the covariances commute.
        basis = np.linalg.eigh(inputs.covariances[0] + np.pi / 3 * inputs.covariances[1])[1]
        pairs = [(mean @ basis, np.sum(basis * (C @ basis), axis=0)) for mean, C in pairs]
        inputs = inputs._replace(means=[mean for mean, _ in pairs], covariances=[C for _, C in pairs])
        start = _margins(sigma, intercept, inputs, neurons, ridges)
    laws = [InputLaw(mean / classes.p**0.5, C / classes.p) for mean, C in pairs]
    features = next_order.features(sigma, laws, overlaps / classes.p**2)
    found = limit.moments(features, intercept, classes.sizes, neurons, ridges)
    margins = first + found.margins - start
    moves = [
        ("its next term", np.abs(ndtr(margins) - ndtr(first)), _NEXT),
        ("the noise of the points' norms", _left_out(sigma, features, found, laws, sum(classes.sizes)), _LEFT_OUT),
    ]
    for cause, move, allowed in moves:
        if move.max() > allowed:
            raise NotComputable(
                f"the limit does not hold on these classes at the ridge {ridges[move.max(axis=0).argmax()]:g}: {cause} "
                f"moves an error by {move.max():.2g}, and at most {allowed} is allowed. {_REMEDY}"
            )
    return ndtr(-margins)


def _margins(sigma: sp.Expr, intercept: bool, inputs: Inputs, neurons: float, ridges: np.ndarray) -> np.ndarray:
    # In the limit, a mean feature that is not zero acts as an intercept.
    centred = intercept or has_level(sigma)
    return limit.moments(limit.features(sigma, intercept, inputs), centred, inputs.sizes, neurons, ridges).margins


def _inputs(classes: Any) -> Inputs:
    if not all(hasattr(classes, name) for name in ("means", "covariances", "sizes", "is_gaussian")):
        raise InputError(f"the classes are an rs.Mixture; got {type(classes).__name__}")
    require_two_classes(len(classes.sizes), "the extreme learning machine")
    if not classes.is_gaussian:
        raise NotComputable(f"the errors are derived for Gaussian classes, without rescaling to equal norms. {_REMEDY}")
    diagonal = all(C.ndim == 1 for C in classes.covariances)
    first, second = classes.covariances if diagonal else classes.matrices
    return Inputs(list(classes.means), [first, second], classes.sizes, float(np.sum((first - second) ** 2)))


def _overlap(u: np.ndarray, A: np.ndarray, v: np.ndarray, B: np.ndarray) -> float:
    """tr (A + u u')(B + v v')."""
    forms = (x @ (C @ x if C.ndim == 2 else C * x) for x, C in ((u, B), (v, A)))
    return float(np.sum(A * B) + sum(forms) + (u @ v) ** 2)


def _left_out(
    sigma: sp.Expr, features: FeatureLaws, found: OutputMoments, laws: list[InputLaw], size: int
) -> np.ndarray:
    """How far the errors would move with two things that those features lack: the skewness of the quadratic forms,
    and the stretch of the linear features along the means. Each counts with its share of the variance."""
    gap, spectra, p = np.subtract(*features.means), np.array(features.covariances), len(laws[0].mean)
    # The readout is near Fisher's direction with a ridge, scaled to give the signal.
    readout = gap / (size * spectra.mean(axis=0) + found.effective[:, None] + features.own)
    readout *= ((found.means[0] - found.means[1]) / (readout @ gap).clip(1e-300))[:, None]
    forms, linear = ((spectra[:, k] @ readout[:, k].T ** 2 / found.variances).clip(max=1) for k in (FORMS, slice(p)))
    skewness = np.c_[[law.cumulant(3) / law.cumulant(2) ** 1.5 for law in laws]] * forms**1.5
    stretch = np.c_[[next_order.stretch(sigma, law, gap[:p]) for law in laws]] * linear
    # Edgeworth's term has zeros of its own, so it is taken where it is largest near the margin.
    z = found.margins + np.linspace(-0.5, 0.5, 5)[:, None, None]
    skewed = skewness / 6 * np.abs((z**2 - 1) * np.exp(-(z**2) / 2)).max(axis=0) / (2 * np.pi) ** 0.5
    return skewed + np.abs(ndtr(found.margins / np.sqrt((1 + stretch).clip(1e-6))) - ndtr(found.margins))
