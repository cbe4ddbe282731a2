"""How far a score is from Gaussian at given values, and its tails with the skewness taken in."""

from collections import defaultdict
from collections.abc import Callable
from math import pi
from typing import NamedTuple

import gmpy2
import numpy as np
import sympy as sp
from gmpy2 import mpq
from numpy.polynomial import HermiteE

from ...core.errors import NotComputable
from ...core.scalars import Provided
from ...symbolic.rates import graphs, scatters
from ...symbolic.rates.chaos import Chaos
from ...symbolic.rates.ring import Poly
from ...symbolic.rates.space import TooLarge
from ...symbolic.rates.terms import Members
from .moments import SIMULATE, Moments

# The most by which the next term may move an error.
TOLERANCE = 0.01
# Kinds of term that together hold less than this share of the variance count only to first order.
_QUIET = mpq(1, 20)


class Shape(NamedTuple):
    """The third and fourth cumulants of a standardised score."""

    skewness: mpq
    excess: float

    def check(self, z: float) -> None:
        """Refuses if the terms of Edgeworth's series that a gamma law may miss are not small at the point z."""
        # Each term has zeros of its own, so it is taken where it is largest nearby.
        near, skewness = np.clip(z + np.linspace(-1, 1, 9), -40, 40), float(self.skewness)
        fourth = abs(self.excess - 1.5 * skewness**2) / 24 * np.abs(HermiteE.basis(3)(near))
        third = abs(skewness) ** 3 / 1296 * np.abs(HermiteE.basis(8)(near))
        if (following := ((fourth + third) * np.exp(-(near**2) / 2)).max() / (2 * pi) ** 0.5) > TOLERANCE:
            raise NotComputable(
                f"the score is not nearly Gaussian at these values: with the skewness {skewness:.2g} and the "
                f"excess kurtosis {self.excess:.2g}, the next term of its error is {following:.2g}. {SIMULATE}"
            )

    def quantile(self, z: mpq) -> mpq:
        """The Gaussian quantile of the point z, under the gamma law with this skewness (Wilson and Hilferty)."""
        root = gmpy2.cbrt(1 + self.skewness * z / 2)
        return mpq(3 * z / (1 + root + root**2) + self.skewness / 6)


def shape_of(moments: Moments, outcome: int, evaluate: Callable[[sp.Expr], sp.Expr]) -> Shape:
    """The cumulants of the terms that carry the variance here, and what the others add to the third."""
    try:
        return _Cumulants(moments, outcome).shape(evaluate)
    except (TooLarge, scatters.NoWishartMoments):
        raise NotComputable(
            f"the score is not known to be nearly Gaussian: its fourth moment is too long to compute. {SIMULATE}"
        ) from None


class _Cumulants:
    def __init__(self, moments: Moments, outcome: int) -> None:
        self.study, self.totals, self.outcome = moments.study, moments.totals, outcome
        self.variance, lowering, space = moments.variances[outcome], moments.study.lowering, moments.study.space
        # Higher moments exist for fewer sizes, so their conditions are gathered apart.
        self.wisharts = lowering.wisharts and space.once("higher", lambda: scatters.Wisharts(space, lowering.value))
        space.work = 0

    def shape(self, evaluate: Callable[[sp.Expr], sp.Expr]) -> Shape:
        moments = self.study.moments
        loud, quiet = self._by_loudness(self._centred(moments.outcomes[self.outcome]))
        square = self._centred(loud.times(loud, ()))
        third = self._covariance(square, loud.plus(quiet.scaled(Poly.number(3))))
        fourth = self._covariance(square, square) - 2 * self._covariance(loud, loud) ** 2
        if moments.added:
            # Noise whose variance is itself random.
            own = self._centred(moments.added[self.outcome])
            third += 3 * self._covariance(loud.plus(quiet), own)
            fourth += self._covariance(own, own.plus(square, square)) * 3
        if self.wisharts:
            evaluate(sp.Mul(*map(Provided, self.wisharts.expectation.conditions)))
        with self.totals.precision():
            return Shape(mpq(third / gmpy2.sqrt(self.variance) ** 3), float(fourth / self.variance**2))

    def _by_loudness(self, score: Chaos) -> tuple[Chaos, Chaos]:
        """Terms of one shape may cancel each other, so they stay together."""
        shapes = defaultdict[graphs.Graph, Members](dict)
        for graph, poly in score.terms.items():
            shapes[graphs.shape(graph)][graph] = poly
        parts = [score.like(members) for members in shapes.values()]
        variances = [self._covariance(part, part) for part in parts]
        loud, quiet, total = score.like({}), score.like({}), mpq(0)
        for variance, part in sorted(zip(variances, parts, strict=True), key=lambda pair: pair[0]):
            total += variance
            loud, quiet = (loud.plus(part), quiet) if total > _QUIET * self.variance else (loud, quiet.plus(part))
        return loud, quiet

    def _centred(self, chaos: Chaos) -> Chaos:
        """With a number for each factor that is not random, and without its mean."""
        terms = {graph: self._numeric(poly) for graph, poly in chaos.terms.items()}
        terms[()] = terms.get((), Poly()) - Poly.number(self._mean(chaos.mean))
        return chaos.like(terms)

    def _numeric(self, poly: Poly) -> Poly:
        parts = defaultdict[tuple, Poly](Poly)
        for monomial, value in poly.items():
            random = tuple(factor for factor in monomial if factor[0].samples)
            parts[random][tuple(factor for factor in monomial if not factor[0].samples)] = value
        return Poly({random: number for random, rest in parts.items() if (number := self.totals(rest))})

    def _mean(self, poly: Poly) -> mpq:
        return self.totals(self.wisharts.mean(self._numeric(poly)) if self.wisharts else poly)

    def _covariance(self, first: Chaos, second: Chaos) -> mpq:
        """Of two centred sums. Graphs with different signatures are orthogonal."""
        groups, total = defaultdict[object, list[graphs.Graph]](list), first.mean * second.mean
        for graph in filter(None, second.terms):
            groups[graphs.signature(graph)].append(graph)
        for graph, poly in first.terms.items():
            for other in groups[graphs.signature(graph)]:
                total.add(self._moment(graph, other) * poly * second.terms[other])
        return self._mean(total)

    def _moment(self, first: graphs.Graph, second: graphs.Graph) -> Poly:
        pair = sorted((first, second))
        return self.study.space.once(("covariance", *pair), lambda: self.study.algebra.covariance(*pair))
