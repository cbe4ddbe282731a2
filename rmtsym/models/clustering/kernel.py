"""rs.KernelClustering: where the class eigenvalue of a kernel matrix lies, and how much its eigenvector knows."""

from functools import partial
from typing import Any

import numpy as np

from ...core.classes import require_two_classes
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.parse import exact
from ...core.scalars import dot
from ...core.steps import Step, Steps
from ...core.types import Value
from ...numeric.digits import MAX_DIGITS, Digits, check_digits
from ...numeric.evaluate import evaluate, presented
from ...numeric.orthants.law import ScoreLaw
from ...numeric.spectra.expression import MatrixSpectrum
from ...symbolic.kernel_matrices.blocks import A, B, E, theta
from ...symbolic.kernel_matrices.setting import mu, q, v
from . import definitions
from .directions import ClassGeometry, Direction
from .errors import STEPS, Along, Clusters
from .judge import Judge
from .limit import constant
from .model import NO_LIMIT, RUN, ClusteringModel


class KernelClustering(ClusteringModel):
    """Spectral clustering of Gaussian classes with K_ij = f(|x_i - x_j|^2/p), or f of another `argument`.

    `kernel` is a formula in t, or (f, f', f'') at tau, where the argument concentrates. The classes have `sizes`
    points, and differ by `mean_gap2` = |mu|^2, `trace` = tr dC and `square` = q. `covariance` holds the eigenvalues of
    their mean C, in equal shares, and mu and dC are spread evenly over them. Eigenvalues are those of `matrix`, less
    what its diagonal adds to all, and are counted from the `end` of the spectrum where the classes show.

    Three or more classes have one covariance, and `mean_gap2` is then that of every pair, or a table. An ``rs.Mixture``
    may stand in place of `p` and all that describes the classes.

    A value is refused where the next terms at this p would move it too far, unless `regime` asks for one limit as it
    stands. Where there is no limit it is refused too, unless `approximate` asks for the value at typical norms.
    """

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
            "At the given p, a value is tested against a Dyson equation that keeps the next terms. It takes the "
            "inner product of two points to be Gaussian given their norms, and the variance of an entry to be a "
            "product of factors for its row and its column."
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

    def _clusters(self, count: int | None) -> Clusters:
        if self.depends_on_norms:
            raise NotComputable(f"{NO_LIMIT}. {RUN}")
        if self._classes.trace or (self._classes.square and self.regime == 1):
            raise NotComputable(f"the law of the eigenvectors' entries is derived for one covariance only. {RUN}")

        def along(direction: Direction) -> Along:
            model = self._along(direction)
            return Along(model._limit, lambda: model._judge)

        return Clusters(self._geometry, along, count)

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
