"""Bounds on vectors and matrices that have an entry for each sample point or pair, and on products of them."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import sympy as sp

from ..core.bounds import OfOrder
from ..core.checks import check
from ..core.classes import SampleSize, p
from ..core.errors import NotComputable
from ..core.variables import NewPoint, with_class
from .rates.lowering import free_point, label_of
from .rates.problems import Magnitudes
from .rates.region import Point, to_sympy
from .rates.signal_and_noise import Study


class Entry:
    """An `entry` as a function of `count` distinct points of a mixture's samples, and perhaps of the new point."""

    def __init__(self, mixture: Any, entry: Callable[..., sp.Expr], count: int = 1) -> None:
        cases = []
        for samples in product(mixture.samples, repeat=count):
            expr = check(entry(*(mixture.observed(free_point(sample, i)) for i, sample in enumerate(samples))))
            versions = [with_class(expr, label) for label in (1, 2)] if expr.has(NewPoint) else [expr]
            cases += [(version, tuple(map(label_of, samples))) for version in versions]
        expressions, scopes = zip(*cases, strict=True)
        # For an upper bound, the remainder of the shortest expansion serves as well as its terms.
        self._study = Study(Magnitudes(mixture.classes, expressions[0], expressions, mixture.samples, scopes), 1)

    def exponent(self, point: Point) -> sp.Expr:
        """A bound on the root mean square, over the classes of all the points."""
        return to_sympy(max(self._study.magnitude(i, point) for i in range(len(self._study.means))))


def exponent_of(bound: sp.Expr, exponents: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """The exponent of p in a sum of products of norms and sizes, given that of each norm. Symbols are constants."""
    if bound in exponents:
        return exponents[bound]
    if isinstance(bound, SampleSize):
        return bound.growth
    if bound.is_Symbol or bound.is_number:
        return sp.Integer(bound == p) if bound else -sp.oo
    if isinstance(bound, OfOrder | sp.Abs | sp.Add):
        return max(exponent_of(part, exponents) for part in bound.args)
    if bound.is_Mul:
        return sp.Add(*(exponent_of(factor, exponents) for factor in bound.args))
    # A sum in a denominator has the order of its largest term only if it cannot cancel.
    if bound.is_Pow and bound.exp.is_Rational and (bound.exp > 0 or bound.base.is_positive):
        return bound.exp * exponent_of(bound.base, exponents)
    raise NotComputable(f"the order of {bound} is not known")
