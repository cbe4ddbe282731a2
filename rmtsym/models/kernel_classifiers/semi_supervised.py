"""Graph-based semi-supervised learning, in its PageRank form."""

from functools import cached_property, partial

import numpy as np
import sympy as sp

from ...core.bounds import Norm
from ...core.errors import NotComputable
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Expression
from ...symbolic.entry_bounds import EntryBound
from ...symbolic.rates.results.regime import Regime
from ..next_term.population import Array
from ..next_term.table import NodeTable, numpy_function
from . import propagation as names
from .base import KernelClassifier
from .method import Affinity
from .prediction import Linear


class SemiSupervised(KernelClassifier):
    """The statistic is n times the difference of a point's two scores, each divided by its class's labelled count.

    The mixture's training sample holds the labelled points, and the new point is one of the unlabelled. With more
    classes, it goes where the divided score is largest.
    """

    propagation = names.PAGERANK
    symbol = sp.Symbol("G")
    algorithms = "semi_supervised_scores", "semi_supervised_class_scores"

    def _score(self, affinity: Affinity) -> sp.Expr:
        g, others = self.mixture, self.mixture.unlabelled

        def share(point: sp.MatrixExpr) -> sp.Expr:
            labelled, unlabelled = (part.average(None, lambda z: affinity(z, point)) for part in (g, others))
            direct = affinity(g.x, point)
            degree = (g.n * labelled + others.n * unlabelled + direct) / (g.n + others.n + 1)
            means = {names.direct: direct, names.labelled: labelled, names.degree: degree}
            return self.propagation.share.xreplace(means | {names.l: g.n, names.m: others.n + 1})

        return g.average(1, share) - g.average(2, share)

    def _contrasts(self, shares: Array) -> Array:
        """n times the score of a class over its labelled count, less the average of those."""
        return np.eye(len(shares)) - 1 / len(shares)

    def _linear(self, table: NodeTable, means: Array, labels: Array) -> dict[str, Linear]:
        """The unlabelled points drop out of the limit, so the answer must hold for few of them and for many."""
        count, even = table.classes.n, table.within / len(labels)
        return {
            "": self._walk(table, means, labels, count, even),
            "having few unlabelled points": self._walk(table, means, labels, count / 4, even),
            "having many unlabelled points": self._walk(table, means, labels, 8 * count, even),
            "unlabelled classes of unequal sizes": self._walk(table, means, labels, count, table.weights),
        }

    def _walk(self, table: NodeTable, means: Array, labels: Array, m: float, weights: Array) -> Linear:
        """With `m` unlabelled points of these `weights`. The series in E sums to an inverse between the nodes."""
        found, l = self.propagation, table.classes.n
        share = numpy_function(found.share, (names.direct, names.labelled, names.degree, names.l, names.m))
        entry = numpy_function(found.deviation, (names.direct, names.own_degree, names.degree, names.l, names.m))
        labelled = table.row_means(means, table.weights, l)
        degrees = table.row_means(means, (l * table.weights + m * weights) / (l + m), l + m)
        # A degree that is not positive is a fault only if a sample would hold such a point.
        degrees = np.where((degrees > 0) | (table.weights * (l + m) > 1), degrees, table.centre)
        labels = (labels / table.classes.shares)[table.labels]
        offset = labels * share(0, labelled, degrees, l, m)
        slope = (labels * share(table.centre, labelled, degrees, l, m) - offset) / table.centre
        first = (means * slope + offset) @ table.weights

        between = entry(means, degrees[:, None], degrees, l, m)
        loops = entry(table.diagonal, degrees, degrees, l, m) - np.diag(between)
        identity = np.eye(len(first))
        factor = float(found.constant.subs({names.l: l, names.m: m}))
        series = (identity + factor * m * weights) @ (between * m * weights + np.diag(loops))
        gain = 1 / (1 - loops)
        feedback = m * np.diff(entry([0, table.centre], table.centre, table.centre, l, m))[0] / table.centre
        return Linear(slope, offset, gain, np.linalg.solve(identity - series, first) - gain * first, feedback)

    def _check_kernel(self, value: sp.Expr, slope: sp.Expr, curvature: sp.Expr) -> None:
        super()._check_kernel(value, slope, curvature)
        if not value > 0:
            raise NotComputable(f"the degrees need f(tau) > 0, not {float(value):.3g}; add a constant to the kernel")

    @property
    def remainder(self) -> Expression:
        """The points of a class are exchangeable, so each has its share of the norm."""
        return names.n * self.propagation.remainder / sp.sqrt(names.m)

    @cached_property
    def _walk_entries(self) -> tuple[EntryBound, EntryBound]:
        """Of E, on its diagonal and off it."""
        g, others, affinity = self.mixture, self.mixture.unlabelled, self._affinity(self.kernel)

        def degree(point: sp.MatrixExpr) -> sp.Expr:
            return sum(part.n * part.average(None, partial(affinity, point)) for part in (g, others)) / (g.n + others.n)

        def entry(row: sp.MatrixExpr, column: sp.MatrixExpr) -> sp.Expr:
            values = {names.direct: affinity(row, column), names.own_degree: degree(row), names.degree: degree(column)}
            return self.propagation.deviation.xreplace(values | {names.l: g.n, names.m: others.n})

        return EntryBound(others, lambda point: entry(point, point)), EntryBound(others, entry, 2)

    def _exponents(self, regime: Regime) -> dict[sp.Expr, sp.Expr]:
        growth = self.mixture.n1.growth
        on, off = (entry.exponent(regime.point) for entry in self._walk_entries)
        # The Frobenius norm bounds that of E, and the entries of Y_0 are the statistic over n.
        norms = {names.E: max(growth / 2 + on, growth + off), names.Y_0: regime.magnitude - growth / 2}
        return {Norm(name): exponent for name, exponent in norms.items()} | {names.l: growth, names.m: growth}

    @property
    def reduction(self) -> Steps:
        found, m = self.propagation, names.m
        Y, A, A0 = sp.MatrixSymbol("Y", m, 1), sp.MatrixSymbol("A", m, m), sp.MatrixSymbol("A_0", m, m)
        definition = (
            r"Of $n = l + m$ points, $l$ are labelled and $m$ are unlabelled, which gives the blocks of the kernel "
            r"matrix $K$ and of the degrees $D = \operatorname{diag}(K\mathbf{1})$. If $y$ marks the labelled points "
            r"of a class, and $f(\tau) > 0$, the scores of that class are"
        )
        series = (
            r"Let $A_0$ be the walk of a constant kernel, and $E = A - A_0$. The inverse is a series in $E$, with the "
            "first term $Y_0$ and the remainder $R$:"
        )
        limit = (
            "So every score in the column of a class with $l_a$ labelled points tends to one constant, and the columns "
            "must be divided by $l_a$ before they are compared:"
        )
        statistic = (
            "Let $G$ be $n$ times the difference of the divided columns at a point $x$, with coordinate vector $e$. "
            r"Its $y$ sums to zero. For a labelled point $j$, let $\bar K_j$ be its mean kernel with the labelled "
            r"points and $\bar d_j$ that with all. Written out in these, the first term of the series makes $G$ the "
            "mean of $G_j$ over class 1, less that over class 2:"
        )
        return Steps(
            [
                Step(
                    "assumed",
                    Prose(definition),
                    [
                        equation(Y, (sp.Identity(m) - A).inv() * names.w),
                        equation(A, found.walk),
                        equation(names.w, found.source * names.y),
                    ],
                ),
                Step(
                    "derived",
                    Prose(series),
                    [
                        equation(A0, found.uniform),
                        equation(names.Y_0, found.series.series),
                        equation((sp.Identity(m) - A0).inv(), found.inverse),
                        equation(Norm(sp.MatrixSymbol("R", m, 1)), found.remainder),
                    ],
                ),
                Step("derived", Prose(limit), [equation(sp.Symbol("Y_ia"), found.limit)]),
                Step(
                    "derived",
                    Prose(statistic),
                    [equation(sp.Symbol("Y_x"), found.leading), equation(sp.Symbol("G_j"), found.share)],
                ),
            ]
        )
