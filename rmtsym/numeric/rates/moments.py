"""The means and variances of a statistic at given values: exact, or expanded until the next term is small."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import sympy as sp
from gmpy2 import mpq

from ...core.errors import NotComputable
from ...core.scalars import Provided
from ...symbolic.rates.orders.noise import CHAOS
from ...symbolic.rates.orders.signal_and_noise import ProblemExpansion
from ...symbolic.rates.problems import RateProblem
from ...symbolic.rates.scalars.ring import TooLarge
from .polynomials import PolyEvaluator

# The last degree may move a mean by this share of the noise, and a variance by this share of itself. Either moves an
# error by 0.01 at most.
MEAN_TOLERANCE, VARIANCE_TOLERANCE = mpq(1, 40), mpq(1, 20)
# A function may be flat to second order at its centre, so agreement counts from the third degree on.
_LEAST_DEGREE, _HIGHEST_DEGREE = 3, 6
# The next degree costs some five times this many products.
_AFFORDABLE = 50_000
# After two degrees in a row that change the moments by this many tolerances, no affordable one settles them.
_DIVERGING = 5
SIMULATE = "Draw the statistic at these values with rs.draw"


class ExpansionMoments:
    """The means and variances of one expansion, as numbers."""

    def __init__(self, expansion: ProblemExpansion, evaluator: PolyEvaluator) -> None:
        self.expansion, self.evaluator = expansion, evaluator

    @cached_property
    def signal(self) -> mpq:
        return self.evaluator(self.expansion.signal_terms)

    @cached_property
    def bias(self) -> mpq:
        return self.evaluator(self.expansion.bias_terms)

    @cached_property
    def means(self) -> list[mpq]:
        return list(map(self.evaluator, self.expansion.means))

    @cached_property
    def variances(self) -> list[mpq]:
        return list(map(self.evaluator.of_products, self.expansion.variance_terms))

    def change(self, other: "ExpansionMoments") -> float:
        """How far the other's moments are from these, in units of the tolerances."""
        noise = max(self.variances)
        if noise <= 0 or min(self.variances) < 0:
            same = (self.signal, self.bias, self.variances) == (other.signal, other.bias, other.variances)
            return 0 if same else float("inf")
        # Only a classifier's variances are used apart. Otherwise the largest sets the scale.
        scales = (
            self.variances if self.expansion.lowered.midpoint and all(self.variances) else [noise] * len(self.variances)
        )
        spreads = (abs(a - b) / scale for a, b, scale in zip(self.variances, other.variances, scales, strict=True))
        # In a series that diverges, what a degree adds to the variance may happen to cancel what it takes away.
        newest = (self._variance_of_new_terms(other, outcome) / scale for outcome, scale in enumerate(scales))
        half, middle = (self.signal - other.signal) / 2, self.bias - other.bias
        shifts = (shift**2 / scale for shift, scale in zip((middle + half, middle - half), scales, strict=False))
        return max(float(max(shifts)) ** 0.5 / MEAN_TOLERANCE, float(max(*spreads, *newest) / VARIANCE_TOLERANCE))

    def _variance_of_new_terms(self, other: "ExpansionMoments", outcome: int) -> mpq:
        """Of the graphs with more edges than any in the other expansion."""
        most = max(map(len, other.expansion.lowered.outcomes[outcome].terms), default=0)
        parts = (part for part in self.expansion.parts[outcome] if part.kind == CHAOS)
        terms = {graph: poly for part in parts for graph, poly in part.summands.items() if len(graph) > most}
        algebra = self.expansion.lowered.outcomes[outcome].algebra
        self.expansion.ring.work = 0
        squares = self.expansion.ring.cached(
            ("newest", outcome, most),
            lambda: [(poly, poly, algebra.covariance(graph, graph)) for graph, poly in terms.items()],
        )
        return self.evaluator.of_products(squares)


def moments_at(
    problem: RateProblem, degree: int, shifted: bool, evaluator: PolyEvaluator, evaluate: Callable[[sp.Expr], sp.Expr]
) -> ExpansionMoments:
    """With `shifted`, the midpoint of the two means is not the origin."""

    def expanded(degree: int) -> ExpansionMoments:
        expansion, conditions = _expansion(problem, degree, shifted)
        evaluate(conditions)
        return ExpansionMoments(expansion, evaluator)

    last = expanded(max(degree, _LEAST_DEGREE - 1))
    if last.expansion.stands_in:
        return last
    change = None
    try:
        while (
            not last.expansion.is_exact
            and last.expansion.degree < _HIGHEST_DEGREE
            and last.expansion.work < _AFFORDABLE
        ):
            last, before = expanded(last.expansion.degree + 1), last
            was_diverging = change is not None and change > _DIVERGING
            change = last.change(before)
            if change <= 1 and not was_diverging:
                return last
            if was_diverging and change > _DIVERGING:
                break
    except TooLarge:
        pass
    if last.expansion.is_exact:
        return last
    if change is None:
        raise NotComputable(
            f"the next term of the expansion is too long to compute, so its size is unknown. {SIMULATE}"
        )
    raise NotComputable(
        f"the arguments of the statistic's smooth functions do not concentrate at these values: the terms of degree "
        f"{last.expansion.degree} or the one before still move its moments by more than is allowed. {SIMULATE}"
    )


@lru_cache(maxsize=16)
def _expansion(problem: RateProblem, degree: int, shifted: bool) -> tuple[ProblemExpansion, sp.Expr]:
    """The expansion, and the condition under which its Wishart moments exist."""
    expansion = ProblemExpansion(problem, degree, shifted)
    wisharts = [lowering.wisharts for lowering in expansion.lowered.lowerings if lowering.wisharts]
    return expansion, sp.Mul(*(Provided(x) for each in wisharts for x in each.expectation.conditions))
