"""rs.KernelClustering: where the class eigenvalue of a kernel matrix lies, and how much its eigenvector knows."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.classes import require_two_classes
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.parse import exact
from ...core.results import Result
from ...core.scalars import dot
from ...core.steps import Step, Steps
from ...core.types import Value
from ...numeric.digits import MAX_DIGITS, Digits, check_digits
from ...numeric.evaluate import evaluate, presented
from ...numeric.orthants.law import ScoreLaw
from ...numeric.spectra.expression import MatrixSpectrum
from ...symbolic.kernel_matrices.blocks import A, B, E, theta
from ...symbolic.kernel_matrices.equivalent import KernelEquivalent
from ...symbolic.kernel_matrices.setting import mu, q, v
from ..next_term.rule import EIGENVALUE, Change, is_small, require_small
from . import definitions
from .classes import TwoClasses
from .directions import ClassGeometry, Direction, described
from .errors import STEPS, Along, Clusters
from .judge import Judge
from .limit import ENDS, LimitMatrix, constant

_NO_LIMIT = "on raw data with a small f'(tau), the edge of the bulk depends on the sample's norms and has no limit"
_RUN = "rs.kernel_eigenpairs runs the algorithm on a sample"
# The defaults of the arguments that a Mixture replaces.
_UNSET: tuple[Any, ...] = None, 0, 0, None, 1, 1


class KernelClustering(Result):
    """Spectral clustering of Gaussian classes with K_ij = f(|x_i - x_j|^2/p), or f of another `argument`.

    `kernel` is a formula in t, or (f, f', f'') at tau, where the argument gathers. The classes have `sizes` points, and
    differ by `mean_gap2` = |mu|^2, `trace` = tr dC and `square` = q. `covariance` holds the eigenvalues of their mean
    C, in equal shares, and mu and dC are spread evenly over them. Eigenvalues are those of `matrix`, less what its
    diagonal adds to all, and are counted from the `end` of the spectrum where the classes show.

    Three or more classes have one covariance, and `mean_gap2` is then that of every pair, or a table. An ``rs.Mixture``
    may stand in place of `p` and all that describes the classes.

    A value is refused where the next terms at this p would move it too far, unless `regime` asks for one limit as it
    stands. Where there is no limit it is refused too, unless `approximate` asks for the value at typical norms.
    """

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
            raise NotComputable(f"with three or more classes, the limit is derived for one covariance only. {_RUN}")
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

    def spectrum(self) -> MatrixSpectrum:
        """The bulk."""
        limit = self._whole_bulk()
        self._require(lambda judge: judge.bulk(limit.deviation))
        return limit.bulk()

    def resolvent(self, z: Any) -> Value:
        """v'(M - z)^-1 v for the centred unit class indicator v. Near the real axis, its imaginary part over pi shows
        how the alignment is spread over the eigenvalues, those of the bulk too."""
        require_two_classes(len(self._geometry.sizes), "resolvent")
        limit = self._whole_bulk()
        self._require(lambda judge: judge.resolvent(limit))
        return evaluate(definitions.class_resolvent(limit.matrix()), limit.values | {definitions.z: z})

    def edge(self, digits: int | None = None) -> float | Digits:
        """Where the bulk ends."""
        return self._judged(lambda: self._limit.edge(digits), Judge.edge)

    def spike(self, digits: int | None = None, index: int = 0) -> float | Digits:
        """The outermost eigenvalue that can carry the classes, or a further one. Below the threshold it is the edge."""
        model, index = self._inward(index, digits)
        limit = model._limit

        def value() -> Any:
            return limit.eigenvalue(limit.model().location(index), digits) if limit.has_signal() else limit.edge(digits)

        return model._judged(value, lambda judge, x: judge.spike(x, index), self._is_of_norms(index))

    def alignment(self, digits: int | None = None, index: int = 0) -> float | Digits:
        """The squared cosine between its eigenvector and the span of the centred class indicators."""
        model, index = self._inward(index, digits)
        value = partial(model._limit.alignment, digits, index)
        return model._judged(value, lambda judge, x: judge.alignment(x, index), self._is_of_norms(index))

    def norm_spike(self, digits: int | None = None) -> float | Digits | None:
        """On raw data with equal traces, an eigenvalue that carries only the norms. It can pass the class spike."""
        place = None if self._classes.trace else self._limit.norm_spike(digits)
        return None if place is None else self._judged(lambda: place, Judge.norm_spike, has_limit=True)

    def law(self, count: int | None = None, digits: int | None = None) -> ScoreLaw:
        """The errors and the confusion matrix of k-means on the outermost `count` eigenvectors, by default as many as
        take in all that carry the classes. The score of a centre c is c'x - |c|^2/2, at a row x of `embedding`."""
        return self._clusters(count).law(digits, self._remedy if self._is_judged else None)

    def embedding(self, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The entries of sqrt(n) times those eigenvectors are independent and Gaussian. These are their means, with a
        row for each class, and their variances. The eigenvectors of a repeated eigenvalue may be turned at will."""
        for index in range(len(self._directions)):
            self.alignment(index=index)
        found = self._clusters(count).embedding()
        return found.means, found.variances

    def threshold(self, quantity: str = "mean_gap2", digits: int | None = None) -> float | Digits:
        """The `mean_gap2` or the `square` at which the spike leaves the bulk, with everything else as it is.

        With more classes the gaps grow together, and this is the largest of them when the first spike leaves.
        """
        if quantity not in ("mean_gap2", "square"):
            raise InputError(f"a threshold is that of 'mean_gap2' or of 'square', not of {quantity!r}")
        if quantity == "square":
            require_two_classes(len(self._geometry.sizes), "the threshold of square")
        if len(self._directions) == 1:
            return self._judged(
                lambda: self._threshold(quantity, digits), lambda judge, x: judge.threshold(x, quantity)
            )
        # Without any gap, the classes are taken to be equally far apart.
        geometry = self._geometry if self._geometry.gaps.any() else ClassGeometry(self._geometry.sizes, 1)
        finer = None if digits is None else min(check_digits(digits) + 10, MAX_DIGITS)
        strongest = geometry.directions(finer or 20)[0]
        found = self._along(strongest).threshold(quantity, finer)
        if not np.isfinite(float(found)):
            return found
        return presented(exact(found) * geometry.gaps.max() / strongest.mean_gap2, digits)

    @property
    def steps(self) -> Steps:
        limit = self._limit
        own = limit.model() if limit.has_signal() else limit.bulk()
        text = (
            "At the given p, a value is judged by a Dyson equation that keeps the next terms. It takes the inner "
            "product of two points to be Gaussian given their norms, and the variance of an entry to be a product of "
            "factors for its row and its column."
        )
        many = STEPS * (len(self._directions) > 1)
        return Steps([*self.equivalent.steps, *own.steps, *many, *[Step("assumed", text)] * self._is_judged])

    def latex(self) -> str:
        names = {"edge": "z_+" if self.end == "largest" else "z_-", "spike": r"\lambda", "alignment": r"\zeta"}
        values, _ = self._summary()
        return r", \quad ".join(f"{names[name]} = {x:.6g}" for name, x in values.items()) or latex(self.equivalent)

    def __repr__(self) -> str:
        where = f"regime {self.regime}" + ", least eigenvalue" * (self.end == "least")
        where += ", typical norms" * (self.depends_on_norms and self._approximate)
        values, refused = self._summary()
        parts = [", ".join(f"{name} {value:.6g}" for name, value in values.items())]
        parts += [f"no {' or '.join(refused)}: {next(iter(refused.values()))}"] if refused else []
        k = len(self._geometry.sizes)
        where += f", {k} classes, the strongest of their {k - 1} directions" * (k > 2)
        return f"Kernel clustering ({where}): " + "; ".join(filter(None, parts))

    def _summary(self) -> tuple[dict[str, float], dict[str, NotComputable]]:
        values, refused = {}, {}
        for name in ("edge", "spike", "alignment"):
            try:
                values[name] = getattr(self, name)()
            except NotComputable as reason:
                refused[name] = reason
        return values, refused

    def _two_classes(self, direction: Direction) -> TwoClasses:
        dimension, *others = self._given
        return TwoClasses(dimension, direction.sizes, direction.mean_gap2, *others)

    def _along(self, direction: Direction) -> "KernelClustering":
        """The model of the two classes that stand for one direction."""
        other = copy(self)
        vars(other).pop("_judge", None)
        other._directions, other._classes = [direction], self._two_classes(direction)
        other._numbers = self._numbers.on(other._classes)
        other._limit = other._limit_of(self.regime, self.end)
        return other

    def _inward(self, index: int, digits: int | None) -> tuple["KernelClustering", int]:
        """The model that has this eigenvalue, and its index there."""
        count = 3 if len(self._directions) == 1 else len(self._directions)
        if index not in range(count):
            raise InputError(f"index counts eigenvalues inward from the end, from 0 to {count - 1}; got {index!r}")
        if len(self._directions) == 1:
            return self, index
        directions = self._directions if digits is None else self._geometry.directions(check_digits(digits) + 20)
        return self._along(directions[int(index)]), 0

    def _clusters(self, count: int | None) -> Clusters:
        if self.depends_on_norms:
            raise NotComputable(f"{_NO_LIMIT}. {_RUN}")
        if self._classes.trace or (self._classes.square and self.regime == 1):
            raise NotComputable(f"the law of the eigenvectors' entries is derived for one covariance only. {_RUN}")

        def along(direction: Direction) -> Along:
            model = self._along(direction)
            return Along(model._limit, lambda: model._judge)

        return Clusters(self._geometry, along, count)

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

    def _threshold(self, quantity: str, digits: int | None) -> Any:
        limit, classes = self._limit, self._classes
        term, strength, factor = (mu, dot(mu, mu), A) if quantity == "mean_gap2" else (theta, q, B)
        if limit.has_signal(off={term}) and limit.number(limit.model(off={term}).overlap(v)):
            return constant(0, digits)
        if not (limit.outward.get(factor, 0) > 0 or (term == mu and limit.outward.get(E))):
            return constant(np.inf, digits)
        if quantity == "square" and classes.trace and limit.has_norms:
            raise NotComputable("with a difference of traces, square also changes the noise, and has no one threshold")
        found = limit.number(limit.model(on={term}).threshold(strength), digits)
        if quantity == "square" and float(found) > float(classes.largest_square):
            raise NotComputable(
                f"the threshold is beyond tr dC^2 = {float(classes.largest_square):g}, the most that two covariances "
                "with this mean can have"
            )
        return found

    def _is_of_norms(self, index: int) -> bool:
        """The norms' own eigenvalue is far outside the bulk, and has a limit. With two traces it is the first spike."""
        return bool(index == 0 and self._classes.trace and self._limit.has_norms)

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
            raise NotComputable(f"{_NO_LIMIT}. {_RUN}{rough}")
        self._require(bulk)
        return compute()

    @property
    def _remedy(self) -> str:
        rough = " with approximate=True" * self._limit.depends_on_norms
        return f"{_RUN}, and regime={self.regime}{rough} gives the leading terms all the same"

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
