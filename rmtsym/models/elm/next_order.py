"""The features of a kernel with the terms that the limit leaves out, for classes in a given dimension.

In the norms a and b of two inputs and the cosine r of their angle, the kernel is the sum of h_k(a) h_k(b) r^k. So the
features of degree k are h_k(|x|) times the k-th tensor power of x/|x|. The limit takes h_k at one norm for all points,
and the features of degree 2 and 3 to be infinitely many. Here each class has its own law of the norm, and those
features are counted. Each feature is replaced by a Gaussian one with its mean and variance.
"""

from math import factorial
from typing import NamedTuple

import numpy as np
import sympy as sp

from ...core.features import GaussianFeatures
from ...core.steps import Step
from ...core.text import Prose
from ..next_term.table import gauss_rule
from .limit import FeatureLaws

_NODES, _WEIGHTS = gauss_rule(11)
_DEGREES = 4
# So many features act as infinitely many.
_COUNTLESS = 10**9
# Where the three features that are quadratic forms of the input stand: after the linear ones, before the counted ones.
FORMS = slice(-6, -3)

STEP = Step(
    "assumed",
    Prose(
        r"In a given dimension, write the kernel as $\sum_k h_k(a) h_k(b) r^k$. The features $h_k(\|x\|)\,(x/\|x\|)^{"
        r"\otimes k}$ act like Gaussian ones with their means and variances in each class, and the same equivalents "
        "give the errors. They are refused if that moves them far from the limit, or if the terms after it would."
    ),
)


class InputLaw(NamedTuple):
    """That of an input: its mean, and the diagonal of its covariance."""

    mean: np.ndarray
    spectrum: np.ndarray

    @property
    def square(self) -> float:
        return float(self.spectrum.sum() + self.mean @ self.mean)

    def cumulant(self, k: int) -> float:
        """Of the squared norm."""
        return float(2 ** (k - 1) * factorial(k - 1) * self.spectrum ** (k - 1) @ (self.spectrum + k * self.mean**2))

    @property
    def squares(self) -> np.ndarray:
        """Nodes for the squared norm, under the gamma law with its mean and variance (Wilson and Hilferty)."""
        spread = self.cumulant(2) / (3 * self.square) ** 2
        return self.square * (1 - spread + spread**0.5 * _NODES).clip(0.05) ** 3

    def slope(self, values: np.ndarray) -> float:
        """That of a function of the squared norm, given at its nodes."""
        deviation = self.squares - _WEIGHTS @ self.squares
        return float(_WEIGHTS @ (deviation * values) / (_WEIGHTS @ deviation**2))


class _Class(NamedTuple):
    """The mean and the variances of the linear features, the mean and the covariance of the three quadratic forms,
    and the total variance of the other features of degree 2, of degree 3, and above."""

    mean: np.ndarray
    spectrum: np.ndarray
    form_mean: np.ndarray
    form_covariance: np.ndarray
    rests: np.ndarray


def features(sigma: sp.Expr, laws: list[InputLaw], overlaps: np.ndarray) -> FeatureLaws:
    """`overlaps` holds tr(M_a M_b), for the second moments M_a of the inputs."""
    h = _coefficients(sigma, np.array([law.squares for law in laws]))
    # Of the features of degree 2, two in the span of M_1 and M_2 carry the class means.
    values, vectors = np.linalg.eigh(overlaps)
    basis = (vectors / np.sqrt(np.where(values > 1e-12 * values[-1], values, np.inf))).T
    found = [_of_class(law, laws, h[:, i], basis, basis @ overlaps[i]) for i, law in enumerate(laws)]
    axes = np.linalg.eigh(found[0].form_covariance + found[1].form_covariance)[1]
    # A spectrum counts as the flat one with its trace and its sum of squares.
    pooled = laws[0].spectrum + laws[1].spectrum + laws[0].mean ** 2 + laws[1].mean ** 2
    rank = pooled.sum() ** 2 / (pooled @ pooled)
    counts = [*(min(max(round(rank**k / factorial(k)), 1), _COUNTLESS) for k in (2, 3)), _COUNTLESS]
    own = min(each.rests[-1] for each in found)
    means, spectra = [], []
    for each in found:
        means.append(np.r_[each.mean, each.form_mean @ axes, 0, 0, 0])
        forms = np.diag(axes.T @ each.form_covariance @ axes).clip(0)
        spectra.append(np.r_[each.spectrum, forms, (each.rests - [0, 0, own]) / counts])
    return FeatureLaws(means, spectra, own, [1] * (len(pooled) + 3) + counts)


def stretch(sigma: sp.Expr, law: InputLaw, direction: np.ndarray) -> float:
    """What the linear features' variance along a direction has, relatively, beyond that which `features` gives them.

    They are g(|x|^2) x, so the noise of the norm enters along the mean.
    """
    gain = _coefficients(sigma, law.squares)[1] / np.sqrt(law.squares)
    if not (variance := (_WEIGHTS @ gain) ** 2 * law.spectrum @ direction**2):
        return 0.0
    lever = law.slope(gain) * direction @ law.mean
    coupling = 2 * direction @ (law.spectrum * law.mean)
    return float((2 * (_WEIGHTS @ gain) * lever * coupling + lever**2 * law.cumulant(2)) / variance)


def _of_class(law: InputLaw, laws: list[InputLaw], h: np.ndarray, basis: np.ndarray, along: np.ndarray) -> _Class:
    """`h` is at the nodes of this class, and `along` is its second moment in the `basis`."""
    s, slope, (level, linear, square, cubic, whole) = law.squares, law.slope, h
    gain, curvature = linear / np.sqrt(s), _WEIGHTS @ square / law.square
    # By Stein's lemma, a gain that depends on the norm moves the mean along C mu.
    mean = (_WEIGHTS @ gain + 2 * slope(gain) * law.spectrum) * law.mean
    spectrum = max(_WEIGHTS @ linear**2 - mean @ mean, 0) * law.spectrum / law.spectrum.sum()
    # To first order, h_0 and those two features are quadratic forms in I, M_1 and M_2.
    forms = np.c_[np.r_[slope(level), slope(square / s) * along], np.r_[[[0, 0]], curvature * basis]]
    covariance = forms @ _form_covariances(law, laws) @ forms.T
    covariance[0, 0] = max(covariance[0, 0], _WEIGHTS @ (level - _WEIGHTS @ level) ** 2)
    kept = curvature**2 * along @ along + covariance[1, 1] + covariance[2, 2]
    rests = np.array([square**2 - kept, cubic**2, whole - np.sum(h[:-1] ** 2, axis=0)]) @ _WEIGHTS
    return _Class(mean, spectrum, np.r_[_WEIGHTS @ level, curvature * along], covariance, rests.clip(0))


def _form_covariances(law: InputLaw, laws: list[InputLaw]) -> np.ndarray:
    """Those of x'x, x'M_1 x and x'M_2 x, by Isserlis's theorem. Each matrix is a diagonal D plus u u'."""
    D = np.array([np.ones_like(law.mean), *(each.spectrum for each in laws)])
    U = np.array([0 * law.mean, *(each.mean for each in laws)])
    C, images = law.spectrum, D * law.mean + U * (U @ law.mean)[:, None]
    mixed = D @ (U * C).T ** 2
    return 2 * (D * C**2 @ D.T + mixed + mixed.T + (U * C @ U.T) ** 2) + 4 * images * C @ images.T


def _coefficients(sigma: sp.Expr, squares: np.ndarray) -> np.ndarray:
    """Each h_k, and the sum of all their squares, at these squared norms."""
    found = GaussianFeatures(sigma, np.sqrt(squares).ravel())
    return np.vstack([found.coefficients(_DEGREES), found.second_moments]).reshape(-1, *squares.shape)
