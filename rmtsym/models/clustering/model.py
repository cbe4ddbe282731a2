"""Kernel spectral clustering: its classes, its regime, and the test of a limit against its next terms."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ...core.errors import InputError, NotComputable
from ...core.parse import exact
from ...core.results import Result
from ...numeric.digits import Digits, check_digits
from ...symbolic.kernel_matrices.equivalent import KernelEquivalent
from ..next_term.rule import EIGENVALUE, Change, is_small, require_small
from . import definitions
from .classes import TwoClasses
from .directions import ClassGeometry, Direction, described
from .judge import Judge
from .limit import ENDS, LimitMatrix

NO_LIMIT = "on raw data with a small f'(tau), the edge of the bulk depends on the sample's norms and has no limit"
RUN = "rs.kernel_eigenpairs runs the algorithm on a sample"
# The defaults of the arguments that a Mixture replaces.
_UNSET: tuple[Any, ...] = None, 0, 0, None, 1, 1


class ClusteringModel(Result):
    """The arguments are those of `KernelClustering`, which reads its values off the limit that is chosen here."""

    def __init__(
        self,
        kernel: object,
        p: Any,
        sizes: object = None,
        mean_gap2: object = 0,
        trace: object = 0,
        square: object = None,
        covariance: object = 1,
        equal_norms: bool = False,
        matrix: Any = "centred",
        *,
        argument: Any = "distance",
        regime: int | None = None,
        end: str | None = None,
        norm_variance: object = 1,
        approximate: bool = False,
    ) -> None:
        if hasattr(p, "covariances"):
            given: tuple[Any, ...] = sizes, mean_gap2, trace, square, covariance, norm_variance
            if not all(map(np.array_equal, given, _UNSET)):
                raise InputError("a Mixture says all about the classes: give no sizes, distances or covariance with it")
            p, sizes, mean_gap2, covariance, is_rescaled, norm_variance = described(p)
            equal_norms = equal_norms or is_rescaled
        self._geometry = ClassGeometry(() if sizes is None else sizes, mean_gap2)
        self._directions, self._given = self._geometry.directions(), (p, trace, square, covariance)
        # The bulk, and the outermost spike, are those of the strongest direction.
        self._classes = classes = self._two_classes(self._directions[0])
        if len(self._directions) > 1 and classes.square:
            raise NotComputable(f"with three or more classes, the limit is derived for one covariance only. {RUN}")
        if equal_norms and classes.trace:
            raise InputError("data of equal norms have no difference of traces: give trace=0 and the traceless square")
        if end not in (None, *ENDS):
            raise InputError(f"end must be 'largest' or 'least', not {end!r}")
        if (spread := exact(norm_variance, "norm_variance")) < 0:
            raise InputError(f"norm_variance is a factor on a variance, so it cannot be {spread}")
        self._method = method = definitions.Method(argument, matrix, bool(equal_norms))
        self._numbers = definitions.KernelValues(kernel, classes, method.equivalent(1))
        self.derivatives = self._numbers.derivatives
        if matrix != "centred" and not self.derivatives[0] > 0:
            raise NotComputable("a matrix that is not centred needs f(tau) > 0")
        is_flat = self.derivatives[1] == 0
        if regime is not None and (regime not in tuple(definitions.KERNELS) or is_flat != (regime == 2)):
            raise InputError(f"regime must be {'2' if is_flat else '1 or 3'} for this f'(tau), not {regime!r}")
        self._spread, self._is_judged, self._approximate = spread, regime is None, bool(approximate)
        self.regime = regime or (2 if is_flat else 3 if equal_norms else 1)
        self._limit = self._limit_of(self.regime, end)
        self.end = self._limit.end
        if self._is_judged and self.regime == 1 and self._has_small_slope():
            self.regime, self._limit = 3, self._limit_of(3, self.end)
        self.equivalent: KernelEquivalent = self._limit.equivalent
        self.depends_on_norms = self._limit.depends_on_norms

    def _two_classes(self, direction: Direction) -> TwoClasses:
        dimension, *others = self._given
        return TwoClasses(dimension, direction.sizes, direction.mean_gap2, *others)

    def _along(self, direction: Direction) -> Self:
        """The model of the two classes that stand for one direction."""
        other = copy(self)
        vars(other).pop("_judge", None)
        other._directions, other._classes = [direction], self._two_classes(direction)
        other._numbers = self._numbers.on(other._classes)
        other._limit = other._limit_of(self.regime, self.end)
        return other

    def _inward(self, index: int, digits: int | None) -> tuple[Self, int]:
        """The model that has this eigenvalue, and its index there."""
        count = 3 if len(self._directions) == 1 else len(self._directions)
        if index not in range(count):
            raise InputError(f"index counts eigenvalues inward from the end, from 0 to {count - 1}; got {index!r}")
        if len(self._directions) == 1:
            return self, index
        directions = self._directions if digits is None else self._geometry.directions(check_digits(digits) + 20)
        return self._along(directions[int(index)]), 0

    def _limit_of(self, regime: int, end: str | None) -> LimitMatrix:
        return LimitMatrix(self._method.equivalent(regime), self._numbers, self._classes, self._spread, end)

    def _has_small_slope(self) -> bool:
        """Regime 3 keeps every term of regime 1, but on raw data it has no edge. So it is taken where its further terms
        hold most of the bulk's variance; with `approximate`, as soon as they count."""
        first = self._method.equivalent(1)
        whole = sum(self._numbers(square, first) for square in first.mean_squares().values())
        ratio = (whole + self._numbers.diagonal_variance(first)) / self._numbers(first.variance(), first)
        return bool(ratio > ((1 + EIGENVALUE) ** 2 if self._approximate else 2))

    def _whole_bulk(self) -> LimitMatrix:
        """The law of the bulk has a limit in regime 3 too, which is taken where that of regime 1 is too far off."""
        if self.regime == 1 and not self._passes(lambda judge: judge.bulk(self._limit.deviation)):
            return self._limit_of(3, self.end)
        return self._limit

    def _judged(
        self,
        compute: Callable[[], float | Digits],
        changes: Callable[[Judge, float], list[Change]],
        has_limit: bool = False,
    ) -> float | Digits:
        if has_limit or not self.depends_on_norms:
            value = compute()
            self._require(lambda judge: changes(judge, float(value)))
            return value
        bulk = partial(Judge.resolvent, limit=self._limit)
        if not self._approximate:
            rough = ", and approximate=True gives rough values at typical norms" * self._passes(bulk)
            raise NotComputable(f"{NO_LIMIT}. {RUN}{rough}")
        self._require(bulk)
        return compute()

    @property
    def _remedy(self) -> str:
        rough = " with approximate=True" * self._limit.depends_on_norms
        return f"{RUN}, and regime={self.regime}{rough} gives the leading terms all the same"

    @cached_property
    def _judge(self) -> Judge:
        entry = self._method.entry(self._numbers.function)
        return Judge(self._classes, float(self._spread), entry, self.equivalent.entries, ENDS[self.end], self._remedy)

    def _changes(self, changes: Callable[[Judge], list[Change]]) -> list[Change]:
        return changes(self._judge) if self._is_judged and self._judge.finite.is_resolved else []

    def _require(self, changes: Callable[[Judge], list[Change]]) -> None:
        require_small(self._changes(changes), self._remedy)

    def _passes(self, changes: Callable[[Judge], list[Change]]) -> bool:
        try:
            return is_small(self._changes(changes))
        except NotComputable:
            return False
