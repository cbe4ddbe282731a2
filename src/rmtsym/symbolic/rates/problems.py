"""What signal and noise mean for a classifier, a test and spectral clustering."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from ...core.classes import Classes
from ...core.variables import with_class
from . import graphs
from .lowering import Lowering
from .region import HALF
from .ring import Poly
from .study import Moments
from .vertices import FREE, kind

CLASSIFICATION, DETECTION, CLUSTERING = "classification", "detection", "clustering"


@dataclass(frozen=True)
class Problem:
    """`written` is the user's expression, and `whole` holds everything that `moments` lowers."""

    name: str
    classes: Classes
    written: sp.Expr
    whole: sp.Basic
    moments: Callable[[Lowering], Moments]


def classification(score: sp.Expr) -> Callable[[Lowering], Moments]:
    """The signal is the difference of the class means, the noise a standard deviation, and the bias their midpoint."""

    def moments(lowering: Lowering) -> Moments:
        outcomes = [lowering.value(with_class(score, label)) for label in (1, 2)]
        return Moments([lowering] * 2, outcomes, [Poly.number(1), Poly.number(-1)], outcomes, [Poly.number(HALF)] * 2)

    return moments


def detection(statistic: sp.Expr) -> Callable[[Lowering], Moments]:
    """The signal is how far the mean moves from its value when both samples have one law."""

    def moments(lowering: Lowering) -> Moments:
        lowerings = [lowering, lowering.under_null()]
        outcomes = [each.value(statistic) for each in lowerings]
        return Moments(lowerings, outcomes, [Poly.number(1), Poly.number(-1)], outcomes)

    return moments


def clustering(entries: dict[tuple[int, int], sp.Expr], size: sp.Expr) -> Callable[[Lowering], Moments]:
    """`entries` holds the kernel between two free points of each pair of classes.

    Centring the kernel matrix leaves the block of class-pair means, of norm n times their contrast, and the degenerate
    part of the Hoeffding decomposition: the graphs that hold both points. Its n^2 entries are uncorrelated.
    """

    def moments(lowering: Lowering) -> Moments:
        values = [lowering.value(entry, pair) for pair, entry in entries.items()]
        n, root = (lowering.value(size**power).mean for power in (1, sp.S.Half))
        outcomes = []
        for value in values:
            both = {g: poly for g, poly in value.terms.items() if sum(kind(v) == FREE for v in graphs.degrees(g)) == 2}
            outcomes.append(value.like(both, value.error).scaled(root))
        return Moments([lowering] * 3, values, [n.scaled(1 if a == b else -2) for a, b in entries], outcomes)

    return moments
