"""How far a score is from Gaussian at given values, and its tails with the skewness taken in."""

from collections import defaultdict
from collections.abc import Callable
from math import pi
from operator import add
from typing import NamedTuple

import gmpy2
import numpy as np
import sympy as sp
from gmpy2 import mpq
from numpy.polynomial import HermiteE

from ...core.classes import COVARIANCES
from ...core.entrywise import DiagonalPart
from ...core.errors import NotComputable
from ...core.scalars import Provided, Tr
from ...symbolic.rates.conditioned import ConditionedClassification
from ...symbolic.rates.lowering.wisharts import NoWishartMoments
from ...symbolic.rates.scalars.atoms import LogDetTail, TraceOrForm
from ...symbolic.rates.scalars.letters import DIAGONAL
from ...symbolic.rates.scalars.polynomial import Poly, nested_atoms
from ...symbolic.rates.scalars.ring import TooLarge
from ...symbolic.rates.wick import graphs
from ...symbolic.rates.wick.chaos import Chaos
from .averages import lattice_term, summands
from .moments import SIMULATE, ExpansionMoments

# The most by which the next term may move an error.
TOLERANCE = 0.01
# Kinds of term that together hold less than this share of the variance count only to first order.
_MINOR = mpq(1, 20)
_CHI_SQUARE_SKEWNESS, _CHI_SQUARE_KURTOSIS = 8**0.5, 15


class EdgeworthTerms(NamedTuple):
    """The third and fourth cumulants of a standardised score, and the size of any skewness that is left out."""

    skewness: mpq
    excess: float
    left_out: float = 0.0

    def check(self, z: float) -> None:
        """Refuses if the terms of Edgeworth's series that a gamma law may miss are not small at the point z."""
        # Each term has zeros of its own, so it is taken where it is largest nearby.
        near, skewness = np.clip(z + np.linspace(-1, 1, 9), -40, 40), float(self.skewness)
        fourth = abs(self.excess - 1.5 * skewness**2) / 24 * np.abs(HermiteE.basis(3)(near))
        third = abs(skewness) ** 3 / 1296 * np.abs(HermiteE.basis(8)(near))
        third += self.left_out / 6 * np.abs(HermiteE.basis(2)(near))
        if (following := ((fourth + third) * np.exp(-(near**2) / 2)).max() / (2 * pi) ** 0.5) > TOLERANCE:
            raise NotComputable(
                f"the score is not nearly Gaussian at these values: with the skewness {skewness:.2g} and the "
                f"excess kurtosis {self.excess:.2g}, the next term of its error is {following:.2g}. {SIMULATE}"
            )

    def quantile(self, z: mpq) -> mpq:
        """The Gaussian quantile of the point z, under the gamma law with this skewness (Wilson and Hilferty)."""
        root = gmpy2.cbrt(1 + self.skewness * z / 2)
        return mpq(3 * z / (1 + root + root**2) + self.skewness / 6)


def edgeworth_terms(moments: ExpansionMoments, outcome: int, evaluate: Callable[[sp.Expr], sp.Expr]) -> EdgeworthTerms:
    """The cumulants of the terms that carry the variance here, and what the others add to the third."""
    try:
        return _Cumulants(moments, outcome).standardised(evaluate)
    except (TooLarge, NoWishartMoments):
        raise NotComputable(
            f"the score is not known to be nearly Gaussian: its fourth moment is too long to compute. {SIMULATE}"
        ) from None


def check_lattice(moments: ExpansionMoments, outcome: int, threshold: mpq, z: float) -> None:
    """Refuses if the score takes so few values that it matters where the `threshold` falls between two of them."""
    if isinstance(problem := moments.expansion.problem, ConditionedClassification):
        density = np.exp(-z * z / 2) / (2 * pi * float(moments.variances[outcome])) ** 0.5
        move = density * lattice_term(problem.given(outcome), _Cumulants(moments, outcome).level, float(threshold))
        if move > TOLERANCE:
            raise NotComputable(
                f"the score moves in steps at these values, and the place of the threshold between two of them "
                f"changes its error by {move:.2g}. {SIMULATE}"
            )


def _diagonal_samples(score: Chaos) -> set[frozenset[int]]:
    """The samples behind each diagonal of a sample covariance in it."""
    atoms = nested_atoms(score.terms.values())
    words = [word for graph in score.terms for _, word, _ in graph] + [
        x.word for x in atoms if isinstance(x, TraceOrForm)
    ]
    matrices = [part.base for word in words for part in word] + [x.matrix for x in atoms if isinstance(x, LogDetTail)]
    return {matrix.samples for matrix in matrices if matrix.samples and matrix.family == DIAGONAL}


class _Cumulants:
    def __init__(self, moments: ExpansionMoments, outcome: int) -> None:
        self.expansion, self.evaluator, self.outcome = moments.expansion, moments.evaluator, outcome
        self.variance = moments.variances[outcome]
        lowering = moments.expansion.lowering
        ring = moments.expansion.ring
        # Higher moments exist for fewer sizes, so their conditions are gathered apart.
        self.wisharts = lowering.wisharts and ring.cached("higher", lambda: lowering.scatter_means(0))
        ring.work = 0

    def standardised(self, evaluate: Callable[[sp.Expr], sp.Expr]) -> EdgeworthTerms:
        lowered = self.expansion.lowered
        dominant, minor = self._dominant_and_minor(self._centred(lowered.outcomes[self.outcome]))
        square = self._centred(dominant.times(dominant, ()))
        third = self._covariance(square, dominant.plus(minor.scaled(Poly.number(3))))
        if self.wisharts and (groups := _diagonal_samples(dominant)):
            third, fourth, left_out = self._with_sample_variances(dominant, minor, third, groups)
        else:
            fourth, left_out = self._fourth(dominant, square), 0.0
        if lowered.added:
            # Noise whose variance is itself random.
            own = self._centred(lowered.added[self.outcome])
            third += 3 * self._covariance(dominant.plus(minor), own)
            fourth += self._covariance(own, own.plus(square, square)) * 3
        if isinstance(problem := self.expansion.problem, ConditionedClassification):
            for each in summands(problem.given(self.outcome), self.level):
                third, fourth = map(add, (third, fourth), each.cumulants())
        if self.wisharts:
            evaluate(sp.Mul(*map(Provided, self.wisharts.expectation.conditions)))
        with self.evaluator.precision():
            return EdgeworthTerms(
                mpq(third / gmpy2.sqrt(self.variance) ** 3), float(fourth / self.variance**2), left_out
            )

    def _fourth(self, score: Chaos, square: Chaos) -> mpq:
        return self._covariance(square, square) - 2 * self._covariance(score, score) ** 2

    def _with_sample_variances(
        self, dominant: Chaos, minor: Chaos, third: mpq, groups: set[frozenset[int]]
    ) -> tuple[mpq, mpq, float]:
        """The two cumulants, where the means hold sample variances to first order only, and in pairs.

        Both are scaled to the true variance. The fourth is that with the sample variances held fixed, and the share of
        the variance that they bring counts as a sum of products of a chi-square variable and an inverse one.
        The skewness of that sum is what is left out.
        """
        assert self.wisharts is not None
        algebra, whole = dominant.algebra, dominant.plus(minor)
        gain = self.variance / self._covariance(whole, whole)
        fixed = self._centred(dominant.like(self.wisharts.means(dominant.terms)))
        brought = gain * (self._covariance(dominant, dominant) - self._covariance(fixed, fixed))
        shape = min(sum(self.evaluator(algebra.choices(label, 1)) for label in group) for group in groups) / 2
        if shape <= 4:
            raise NotComputable(
                f"with so few points, the inverse of a sample variance has no fourth moment. {SIMULATE}"
            )
        kurtosis = _CHI_SQUARE_KURTOSIS * (3 + (30 * shape - 66) / ((shape - 3) * (shape - 4)))
        # The number of independent coordinates that the correlated ones are worth.
        ratios = [DiagonalPart(C).inv() * C for C in COVARIANCES[self.expansion.problem.classes.covariances]]
        count = min(self.evaluator.number(Tr(x * x) ** 2 / Tr(x * x * x * x)) for x in ratios)
        fourth = gain**2 * self._fourth(fixed, self._centred(fixed.times(fixed, ())))
        skewness = _CHI_SQUARE_SKEWNESS * 4 * float(shape - 2) ** 0.5 / float(shape - 3)
        left_out = skewness * float(abs(brought / self.variance) ** 3 / count) ** 0.5
        return third * gain * mpq(gmpy2.sqrt(gain)), fourth + (kurtosis - 3) * brought**2 / count, left_out

    def level(self, expr: sp.Expr) -> mpq:
        """The mean of a statistic."""
        return self._mean(self.expansion.lowering.value(expr).mean)

    def _dominant_and_minor(self, score: Chaos) -> tuple[Chaos, Chaos]:
        """The score as the terms that carry its variance, and the rest. Those of one shape may cancel, so stay
        together.
        """
        parts = list(map(score.like, graphs.by_shape(score.terms).values()))
        variances = [self._covariance(part, part) for part in parts]
        dominant, minor, total = score.like({}), score.like({}), mpq(0)
        for variance, part in sorted(zip(variances, parts, strict=True), key=lambda pair: pair[0]):
            total += variance
            if total > _MINOR * self.variance:
                dominant = dominant.plus(part)
            else:
                minor = minor.plus(part)
        return dominant, minor

    def _centred(self, chaos: Chaos) -> Chaos:
        """With a number for each factor that is not random, and without its mean."""
        terms = {graph: self._numeric(poly) for graph, poly in chaos.terms.items()}
        terms[()] = terms.get((), Poly()) - Poly.number(self._mean(chaos.mean))
        return chaos.like(terms)

    def _numeric(self, poly: Poly) -> Poly:
        parts = poly.coefficients(lambda atom: atom.samples)
        return Poly({random: number for random, rest in parts.items() if (number := self.evaluator(rest))})

    def _mean(self, poly: Poly) -> mpq:
        return self.evaluator(self.wisharts.mean(self._numeric(poly)) if self.wisharts else poly)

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
        return self.expansion.ring.cached(("covariance", *pair), lambda: self.expansion.algebra.covariance(*pair))
