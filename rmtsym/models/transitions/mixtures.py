"""Separability of a mixture whose covariances are multiples of one matrix.

With C = I after whitening, a separator is a combination t of the k means, an intercept, and a part of norm 1 that is
orthogonal to the means. Its margins in a class are normal, with the deviation rho = |w|.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable
from ...core.laws import Atoms, Continuous, Law
from ...core.operators import MeanOf
from ...core.program import Rule
from ...core.steps import Step, equation
from ...core.text import Prose
from ...numeric.digits import Effort, check_dense
from ...numeric.enclosure.balls import Balls
from ...numeric.quadrature import rule
from .convex import Convex
from .distance import Distance
from .theory import THRESHOLD, H, Least, mechanism

_QUICK_DENSE, _QUICK_DIAGONAL = 20, 5_000  # the most rows for which digits take a moment
_ORDER = -9 / 8  # With this moment, doubles reach textures small enough for the mean of 1/tau.
_CLEAR = 1e-3  # A margin above this, in deviations, is not one that a truncated texture has held next to 0.


class Classes:
    """A mixture with its labels and texture. Coordinates of diagonal covariances that are alike are held once, with
    their `counts`."""

    def __init__(
        self, means: Any, covariances: Any, sizes: Sequence[int], labels: Sequence[int], texture: Law, intercept: bool
    ) -> None:
        self.labels, self.texture, self.intercept, self.p = np.array(labels), texture, intercept, len(means[0])
        self.shares = [sp.Rational(size, sum(sizes)) for size in sizes]
        self.means, self.counts, self.rough_digits = np.array(means), None, None
        if all(C.ndim == 1 for C in covariances):
            table, self.counts = np.unique([*means, *covariances], axis=1, return_counts=True)
            self.means, self.covariances = np.split(table, 2)
            if len(self.counts) > _QUICK_DIAGONAL:
                self.rough_digits = 11
        else:
            self.covariances = np.array([C if C.ndim == 2 else np.diag(C) for C in covariances])
            if self.p > _QUICK_DENSE:
                # An inverse in doubles loses the digits of the condition number, but none to the units of a feature.
                spectra = [np.linalg.eigvalsh(C / np.sqrt(np.outer(*[C.diagonal()] * 2))) for C in self.covariances]
                self.rough_digits = int(np.clip(14 + min(np.log10(abs(e[0] / e[-1])) for e in spectra), 1, 11))

    def read(self, numbers: Arithmetic) -> tuple[Any, Any]:
        """The means and the covariances. An intercept absorbs a common shift, which would only cost digits."""
        if numbers.dtype is object and self.counts is None:
            check_dense(self.covariances)
        means, covariances = numbers.read(self.means), numbers.read(self.covariances)
        return (means - means[0] if self.intercept else means), covariances

    def textures(self, effort: Effort) -> Rule:
        if isinstance(effort.numbers, Balls) and not isinstance(self.texture, Atoms):
            raise NotComputable("certify covers a texture with atoms: leave it out, and ask for digits")
        return texture_rule(self.texture, effort)

    def gram(self, numbers: Arithmetic, means: Any, matrix: Any) -> Any:
        """The products of the means in the inverse of `matrix`."""
        if self.counts is not None:
            return means * (self.counts / matrix) @ means.T
        return means @ numbers.inverse(matrix) @ means.T

    def distance(self, effort: Effort, gram: Any, variances: Any, margin: Any) -> Distance:
        """For covariances that are `variances` times the matrix of `gram`, and a column of margins."""
        numbers, textures, k = effort.numbers, self.textures(effort), len(gram)
        scales = 1 / numbers.sqrt(variances[:, None] * textures.points)
        directions = np.eye(k, k + self.intercept, dtype=int)
        directions[:, k:] = 1
        rows = ((self.labels[:, None] * scales)[..., None] * directions[:, None]).reshape(-1, directions.shape[1])
        weights, bars = (
            (numbers.array(self.shares)[:, None] * textures.weights).ravel(),
            margin[:, None] * scales.ravel(),
        )
        metric = np.eye(rows.shape[1], dtype=int) * numbers.convert(1)
        metric[:k, :k] = gram
        rows, weights = (np.broadcast_to(part, (len(margin), *part.shape)) for part in (rows, weights))
        return Distance(numbers, weights, rows, bars, metric, (np.arange(len(metric)) < k).astype(int), spread=True)

    def known(self) -> tuple[float, str] | None:
        if self.intercept and len(set(self.labels)) == 1:
            return 0, "All the labels are the same, so the intercept alone separates them."
        return None


def texture_rule(texture: Law, effort: Effort) -> Rule:
    """The terms grow like 1/tau, so the rule must reach further where that nearly has no mean."""
    least = float(texture.moment_range[0]) if isinstance(texture, Continuous) else -np.inf
    further = 1 / (1 + 1 / least) if texture.has_moment(_ORDER) else 1
    return rule(texture, effort.numbers, (), effort.fineness, effort.depth * further)


def check_texture(texture: Law, margins: Any) -> None:
    """Points of small texture lie next to their mean. If E 1/tau is infinite, each mean must keep a positive margin."""
    if not texture.has_moment(_ORDER) and not np.min(margins) > _CLEAR:
        raise NotComputable(
            f"the texture {texture} has no finite mean of 1/tau, or nearly none, so the few points of least texture "
            "decide whether these data are separable. Take a texture with less mass near 0, or simulate it with "
            "rs.separable_size"
        )


class MixtureSeparability(Convex):
    """The parameter is the margin. The covariances are all multiples of the identity, or else equal with no margin."""

    name, symbol = "the separability threshold", THRESHOLD

    def __init__(self, classes: Classes, is_isotropic: bool) -> None:
        self.classes, self.is_isotropic, self.rough_digits = classes, is_isotropic, classes.rough_digits
        self.has_quadrature = not isinstance(classes.texture, Atoms)

    def steps(self, *point: sp.Expr) -> Sequence[Step]:
        [margin], (y, b, m, rho, tau, v) = point, sp.symbols("y_a b m_a rho tau v_a", real=True)
        has_texture, intercept = self.classes.texture.support != (1, 1), self.classes.intercept
        mean = (y * (m + int(intercept) * b) - margin * rho) / sp.sqrt(tau ** int(has_texture) * v)
        text = Prose(
            r"Class $a$ has the label $y_a$ and the covariance $v_a C$. A separator $w$ is a combination $t$ of the "
            r"$C^{-1}\mu_a$, plus a part of norm 1 that is orthogonal to the means, and $b$ is its intercept, if any. "
            r"So $m_a = (Bt)_a$ and "
            r"$\rho^2 = 1 + t'Bt$, where $B_{ab} = \mu_a' C^{-1} \mu_b$. Each point asks that one coordinate lie on a "
            rf"half-line. The mean is over the classes{' and the texture' * has_texture}, and the data are separable "
            r"when $p/n > c^*$."
        )
        least = Least(MeanOf(H(mean, rho)), sp.Symbol("t"), *[b] * intercept)
        return [*mechanism(), Step("assumed", text, [equation(self.symbol, least)])]

    def known(self, *point: sp.Expr) -> tuple[float, str] | None:
        return self.classes.known()

    def check(self, distance: Distance, t: Any) -> None:
        # The terms of a class differ by positive factors, and the middle one has a typical texture.
        margins = distance.margins(t).reshape(len(self.classes.labels), -1) / distance.norm(t)
        check_texture(self.classes.texture, np.median(margins, axis=1))

    def distance(self, effort: Effort, *columns: Any) -> Distance:
        classes, numbers = self.classes, effort.numbers
        means, covariances = classes.read(numbers)
        if self.is_isotropic:
            matrix, variances = covariances[0] * 0 + 1, covariances[:, 0]
        else:
            matrix, variances = covariances[0], numbers.array([1] * len(means))
        return classes.distance(effort, classes.gram(numbers, means, matrix), variances, *columns)
