"""Bounds on vectors and matrices that have an entry for each sample point or pair."""

from collections.abc import Callable
from itertools import product
from typing import Any

import sympy as sp

from ..core.checks import check
from ..core.variables import NewPoint, with_class
from .rates.orders.signal_and_noise import ProblemExpansion
from .rates.problems import Magnitudes
from .rates.region import RegionPoint, to_sympy
from .rates.vertices import free_point, label_of


class EntryBound:
    """An `entry` as a function of `count` distinct points of a mixture's samples, and perhaps of the new point."""

    def __init__(self, mixture: Any, entry: Callable[..., sp.Expr], count: int = 1) -> None:
        cases = []
        for samples in product(mixture.samples, repeat=count):
            expr = check(entry(*(mixture.observed(free_point(sample, i)) for i, sample in enumerate(samples))))
            versions = [with_class(expr, label) for label in (1, 2)] if expr.has(NewPoint) else [expr]
            cases += [(version, tuple(map(label_of, samples))) for version in versions]
        expressions, scopes = zip(*cases, strict=True)
        # For an upper bound, the remainder of the shortest expansion serves as well as its terms.
        self._expansion = ProblemExpansion(
            Magnitudes(mixture.classes, expressions[0], expressions, mixture.samples, scopes), 1
        )

    def exponent(self, point: RegionPoint) -> sp.Expr:
        """A bound on the root mean square, over the classes of all the points."""
        return to_sympy(self._expansion.magnitude(point))
