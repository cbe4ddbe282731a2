"""The errors of k-means on the extreme eigenvectors of a kernel matrix.

The noise has no preferred direction among the points. So in class a, an entry of sqrt(n) times an eigenvector with the
alignment z is Gaussian, with the mean sqrt(z) times the class's coordinate and the variance 1 - z. The eigenvectors are
orthogonal, and so are their class parts, which leaves their entries independent.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError, NotComputable
from ...core.steps import Step
from ...core.text import Prose
from ...numeric.digits import Effort, check_digits
from ...numeric.orthants.law import ScoreLaw
from ..next_term.rule import ERROR, Change, refusal, require_small
from .directions import ClassGeometry, Direction
from .judge import Judge
from .k_means import Embedding
from .limit import ENDS, LimitMatrix

# More than the finest run that confirms digits adds to them.
_GUARD = 280
_MANY = (
    r"With $k$ classes, each eigenvalue of the covariance of the class means takes the place of $\kappa \|\mu\|^2$ in "
    "these equations, and its eigenvector that of the indicator. They do not mix, since the means are spread evenly."
)
_ENTRIES = (
    r"In each class, the entries of $\sqrt{n}$ times an eigenvector with the alignment $\zeta$ are Gaussian with the "
    r"variance $1 - \zeta$, independently of the others. Each centre of $k$-means is the mean of its cell."
)
STEPS = [Step("assumed", Prose(text)) for text in (_MANY, _ENTRIES)]


class Along(NamedTuple):
    """The model of the two classes that stand for a direction. The `judge` is made when it is called for."""

    limit: LimitMatrix
    judge: Callable[[], Judge]


class Outlier(NamedTuple):
    """An eigenvalue, counted outward, and the position of its direction; None for that of the norms."""

    place: float
    direction: int | None


class Clusters:
    """`along` gives the model of two classes for a direction. `count` eigenvectors are used."""

    def __init__(self, geometry: ClassGeometry, along: Callable[[Direction], Along], count: int | None) -> None:
        self._geometry, self._directions, self._along = geometry, geometry.directions(), along
        # Symmetric classes have directions of one strength.
        self._alignment = cache(
            lambda gap, sizes, digits=None: along(Direction([], sizes, gap)).limit.alignment(digits)
        )
        self._alignments = [self._alignment(each.mean_gap2, each.sizes) for each in self._directions]
        limits = [along(each).limit for each, x in zip(self._directions, self._alignments, strict=True) if x > 0]
        outliers = [Outlier(limit.number(limit.model().location()), i) for i, limit in enumerate(limits)]
        if not outliers:
            raise NotComputable("no eigenvector carries the classes below the threshold, so the clusters are arbitrary")
        # A spike fluctuates by about 2/sqrt(n) of its value, and two that are closer than that share their vectors.
        self._near = 1 - 4 / float(sum(geometry.sizes)) ** 0.5
        weakest, norms = min(x.place for x in outliers), limits[0].norm_spike(None)
        outliers += [] if norms is None else [Outlier(ENDS[limits[0].end] * norms, None)]
        outliers.sort(key=lambda x: -x.place)
        most = len(geometry.sizes) + 1
        if count is not None and (isinstance(count, bool) or count not in range(1, most + 1)):
            raise InputError(f"count is the number of eigenvectors, from 1 to {most}; got {count!r}")
        self.count = sum(x.place >= self._near * weakest for x in outliers) if count is None else int(count)
        self._cut = outliers[self.count - 1 : self.count + 1]
        if len(self._cut) == 2 and self._cut[0].place - self._cut[1].place < 1e-9 * abs(weakest):
            raise NotComputable(f"eigenvalues {self.count} and {self.count + 1} have one limit: take both or neither")
        used = [x.direction for x in outliers[: self.count]]
        if all(i is None for i in used):
            raise NotComputable("the first eigenvector carries only the norms of the points: take more")
        # A direction below its threshold may still show a little in an eigenvector at the edge of the bulk.
        hidden = [i for i in range(len(self._directions)) if i not in used]
        self._used = [*used, *hidden, *[None] * self.count][: self.count]

    def embedding(self) -> Embedding:
        return self._embedding(self._directions, self._alignments)

    def _embedding(
        self, directions: Sequence[Direction], alignments: Sequence[Any], numbers: Arithmetic = DOUBLES
    ) -> Embedding:
        sizes = self._geometry.sizes
        own = numbers.array(0 if i is None else alignments[i] for i in self._used)
        rows = [numbers.array([0] * len(sizes) if i is None else directions[i].coordinates) for i in self._used]
        shares = numbers.array(size / sum(sizes) for size in sizes)
        return Embedding(shares, np.transpose(rows) * numbers.sqrt(own), 1 - own, numbers)

    def law(self, digits: int | None, remedy: str | None) -> ScoreLaw:
        """With a `remedy`, it is refused where the next terms are not small."""
        directions = self._directions if digits is None else self._geometry.directions(check_digits(digits) + _GUARD)
        # Equal strengths leave the basis open, so doubles start from the basis in which the digits are found.
        limit = self._embedding(directions, self._alignments)
        if remedy is not None:
            require_small(self._changes(limit, directions, remedy), remedy)

        def moments(effort: Effort) -> tuple[Any, Any]:
            numbers = effort.numbers
            finer = self._geometry.directions(numbers.digits + 5)
            alignments = [str(self._alignment(each.mean_gap2, each.sizes, numbers.digits)) for each in finer]
            precise = self._embedding(directions, alignments, numbers)
            return precise.scores(limit.refined(precise))

        return limit.law() if digits is None else limit.law().to_digits(moments, digits)

    def _changes(self, limit: Embedding, directions: Sequence[Direction], remedy: str) -> list[Change]:
        sizes = np.array(self._geometry.sizes, float)
        # A spike fluctuates by about 2/sqrt(n) of its value, and two that are closer than that share their vectors.
        if len(self._cut) == 2 and self._cut[1].place > self._cut[0].place * self._near:
            raise refusal(f"eigenvalues {self.count} and {self.count + 1} are too close to keep apart", remedy)
        finite = cache(self._finite_alignment)
        alignments = [finite(x.mean_gap2, x.sizes) if i in self._used else 0 for i, x in enumerate(self._directions)]
        moved = self._embedding(directions, alignments).errors_from(sizes)
        cause = "the next terms of the alignments, and the choice of centres in a sample of this size,"
        pairs = enumerate(zip(limit.rough_errors(), moved, strict=True), 1)
        return [Change(cause, f"the error on class {a}", before, after, ERROR) for a, (before, after) in pairs]

    def _finite_alignment(self, gap: Any, sizes: tuple[int, int]) -> float:
        """With the next terms. Within n^(-1/3) of its threshold, a direction is as if above it in some samples and
        below it in others."""
        judge, own = self._along(Direction([], sizes, gap)).judge(), self._alignment(gap, sizes)
        after = judge.alignment(own, 0)[0].after if judge.finite.is_resolved else own
        width = sp.Rational(round(1000 * sum(sizes) ** (-1 / 3)), 1000)
        blurred = sum(self._alignment(gap * (1 + sign * width), sizes) for sign in (1, -1)) / 2
        return float(np.clip(after + blurred - own, 0, 1 - 1e-9))
