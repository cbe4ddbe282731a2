"""rs.recovery_threshold: how many measurements basis pursuit needs."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.types import Value
from ...numeric.digits import Effort
from .convex import Convex
from .distance import Distance
from .problem import answer, share
from .theory import H, Least, half_lines, mechanism, subdifferential, t

_EPSILON = sp.Symbol("epsilon", positive=True)


class _Recovery(Convex):
    name, symbol = "the recovery threshold", sp.Symbol("delta^*")

    def __init__(self, nonnegative: bool) -> None:
        least = sp.S.Zero if nonnegative else -sp.oo
        self.intervals = [subdifferential(sp.Abs(t), place, least) for place in (1, 0)]
        # Each term is (whether its coefficient is 0, the a of its H(a t, 1)).
        self.terms = [(zero, end) for zero, ends in enumerate(self.intervals) for end in half_lines(*ends)]

    def steps(self, *point: sp.Expr) -> Sequence[Step]:
        total = sp.Add(*((_EPSILON, 1 - _EPSILON)[zero] * H(end * t, 1) for zero, end in self.terms))
        slopes = [
            equation(sp.Function("S")(at), sp.Interval(*ends)) for at, ends in zip((1, 0), self.intervals, strict=True)
        ]
        return [
            *mechanism(),
            Step(
                "assumed",
                Prose(
                    r"A share $\epsilon$ of the $p$ coefficients are not 0, and may be taken as 1. They minimise the "
                    r"$\ell_1$ norm under $n = \delta p$ Gaussian measurements when the span of those meets the "
                    r"subdifferential: a coordinate at $w$ must lie in $t S(w)$, for one $t$."
                ),
            ),
            Step("derived", "The slopes of the penalty on either side give these intervals.", slopes),
            Step("derived", "Each finite end adds one half-line.", [equation(self.symbol, Least(total, t))]),
        ]

    def known(self, *point: sp.Expr) -> tuple[float, str] | None:
        return (0, "With every coefficient at 0, no measurement is needed.") if point[0] == 0 else None

    def distance(self, effort: Effort, *columns: Any) -> Distance:
        numbers, [sparsity] = effort.numbers, columns
        weights = np.stack([1 - sparsity if zero else sparsity for zero, _ in self.terms], axis=1)
        rows = weights[..., None] * 0 + numbers.array([end for _, end in self.terms])[:, None]
        return Distance(numbers, weights, rows, weights * 0, np.eye(1, dtype=int), np.zeros(1, dtype=int))


_problem = cache(_Recovery)


def recovery_threshold(
    sparsity: object, *, nonnegative: bool = False, digits: int | None = None, certify: bool = False
) -> Value:
    """The least n/p at which basis pursuit recovers, from n Gaussian measurements, p coefficients of which the share
    `sparsity` are not 0. With `nonnegative`, none is negative and the linear program knows it."""
    return answer(_problem(bool(nonnegative)), {"the sparsity": share(sparsity, "the sparsity")}, digits, certify)
