"""Graph-based semi-supervised learning, in its PageRank form."""

from collections.abc import Callable

import sympy as sp

from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from . import propagation as names
from .base import KernelClassifier


class SemiSupervised(KernelClassifier):
    """The statistic is n times the difference of a point's two scores, each divided by its class's labelled count.

    The mixture's training sample holds the labelled points, and the new point is one of the unlabelled.
    """

    propagation = names.PAGERANK

    def _score(self, affinity: Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]) -> sp.Expr:
        g, others = self.mixture, self.mixture.unlabelled

        def share(point: sp.MatrixExpr) -> sp.Expr:
            labelled, unlabelled = (part.average(None, lambda z: affinity(z, point)) for part in (g, others))
            direct = affinity(g.x, point)
            degree = (g.n * labelled + others.n * unlabelled + direct) / (g.n + others.n + 1)
            means = {names.direct: direct, names.labelled: labelled, names.degree: degree}
            return self.propagation.share.xreplace(means | {names.l: g.n, names.m: others.n + 1})

        return g.average(1, share) - g.average(2, share)

    @property
    def reduction(self) -> Steps:
        found, m = self.propagation, names.m
        Y, A, A0 = sp.MatrixSymbol("Y", m, 1), sp.MatrixSymbol("A", m, m), sp.MatrixSymbol("A_0", m, m)
        definition = (
            r"Of $n = l + m$ points, $l$ are labelled and $m$ are unlabelled, which gives the blocks of the kernel "
            r"matrix $K$ and of the degrees $D = \operatorname{diag}(K\mathbf{1})$. If $y$ marks the labelled points "
            "of a class, the scores of that class are"
        )
        norm = (
            r"The centred kernel matrix has a norm of order at most 1, and $f(\tau) \neq 0$. So $K/n$ and $D/n$ are "
            r"near those of a constant kernel, and $A$ is the walk $A_0$ of that kernel plus an $E$ with "
            r"$\lVert E \rVert \to 0$."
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
                Step("assumed", Prose(norm)),
                Step(
                    "derived",
                    Prose("Expanding the inverse around $A_0$ leaves the remainder $R$:"),
                    [
                        equation(A0, found.uniform),
                        equation(Y, found.series.series),
                        equation((sp.Identity(m) - A0).inv(), found.inverse),
                        equation(sp.Symbol("R"), found.series.remainder),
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
