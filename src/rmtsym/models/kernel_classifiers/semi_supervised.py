"""Graph-based semi-supervised learning, in its PageRank form.

Of the points, l are labelled and m are not. With degrees D = diag(K 1), the scores of the unlabelled ones are
Y = (I - A)^-1 W, where A and W are the blocks of K D^-1 that lead to them from unlabelled points and from each class.
"""

from collections.abc import Callable
from functools import cache

import sympy as sp

from ...core.matrices import matrix, ones, vector
from ...core.scalars import dot
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...symbolic.expansions import Expansion, expand
from ...symbolic.lower import normal_form
from .base import KernelClassifier

l, m = sp.symbols("l m", positive=True, integer=True)
E, w, one = matrix("E", m, m), vector("w", m), ones(m)
UNIFORM = sp.Identity(m) - one * one.T / (l + m)


@cache
def series() -> Expansion:
    """A column of scores, when the walk A is the uniform one plus a small E."""
    return expand((UNIFORM - E).inv() * w, E, 0)


@cache
def spread() -> sp.Expr:
    """The c for which the inverse in the series is I + c 1 1'."""
    c = sp.Dummy("c")
    [solution] = sp.solve(normal_form(dot(one, UNIFORM * (one + c * one * one.T * one))) - m, c)
    return solution


@cache
def column_limit() -> sp.Expr:
    """The limit of every score in the column of a class with l_a labelled points."""
    source = sp.Symbol("l_a", positive=True) / (l + m) * one
    return sp.factor(normal_form(dot(one, source + spread() * one * one.T * source)) / m)


class SemiSupervised(KernelClassifier):
    """The statistic is n times the difference of a point's two scores, each divided by its class's labelled count.

    The mixture's training sample holds the labelled points, and the new point is one of the unlabelled.
    """

    def _score(self, affinity: Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]) -> sp.Expr:
        g, others = self.mixture, self.mixture.unlabelled

        def source(point: sp.MatrixExpr) -> sp.Expr:
            """What one labelled point gives to the new one: directly, and through all the unlabelled points."""
            labelled, unlabelled = (part.average(None, lambda z: affinity(z, point)) for part in (g, others))
            direct = affinity(g.x, point)
            degree = (g.n * labelled + others.n * unlabelled + direct) / (g.n + others.n + 1)
            # Each column of K D^-1 sums to 1, so in a contrast the unlabelled rows sum to minus the labelled rows.
            return (direct - (spread() * l).subs(l, g.n) * labelled) / degree

        return g.average(1, source) - g.average(2, source)

    @property
    def reduction(self) -> Steps:
        Y, G, A = sp.MatrixSymbol("Y", m, 1), sp.Symbol("G"), sp.MatrixSymbol("A", m, m)
        definition = (
            r"Of $n = l + m$ points, $l$ are labelled. With the degrees $D = \operatorname{diag}(K\mathbf{1})$, let "
            "$A$ be the block of $KD^{-1}$ between unlabelled points, and $w$ the sum of its columns for the labelled "
            "points of a class. The scores of that class are"
        )
        norm = (
            r"The centred kernel matrix has a norm of order at most 1, and $f(\tau) \neq 0$. As the degrees "
            r"concentrate, $A = \mathbf{1}\mathbf{1}^\top/n + E$ with $\lVert E \rVert \to 0$."
        )
        limit = (
            "So every score in the column of a class with $l_a$ labelled points tends to one constant, and the columns "
            "must be divided by $l_a$ before they are compared:"
        )
        statistic = (
            "Let $G$ be $n$ times the difference of the divided columns. Each column of $KD^{-1}$ sums to 1, so there "
            r"the sum over unlabelled points is minus that over labelled ones. With $\bar K_j$ the mean kernel of a "
            r"labelled point $j$ with the labelled points, and $\bar d_j$ that with all points, $G$ is the mean over "
            "class 1, less that over class 2, of"
        )
        direct, labelled, degree = sp.symbols("K_xj Kbar_j dbar_j")
        inverse = w + spread() * dot(one, w) * one
        return Steps(
            [
                Step("assumed", Prose(definition), [equation(Y, (sp.Identity(m) - A).inv() * w)]),
                Step("assumed", Prose(norm)),
                Step(
                    "derived",
                    Prose("Expanding the inverse leaves the remainder $R$:"),
                    [
                        equation(Y, series().series),
                        equation(series().series, inverse),
                        equation(sp.Symbol("R"), series().remainder),
                    ],
                ),
                Step("derived", Prose(limit), [equation(sp.Symbol("Y_ia"), column_limit())]),
                Step(
                    "assumed",
                    Prose(statistic),
                    [equation(sp.Symbol(f"{G}_j"), (direct - spread() * l * labelled) / degree)],
                ),
            ]
        )
