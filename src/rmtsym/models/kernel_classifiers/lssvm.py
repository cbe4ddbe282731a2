"""The least-squares support vector machine.

K is the n x n kernel matrix, k holds the kernel between the new point and each training point, and y the labels.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import product
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import ones, symmetric, vector
from ...core.scalars import Dot, dot
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...symbolic.expansions import Expansion, expand
from .base import KernelClassifier

n, gamma = sp.Symbol("n", positive=True, integer=True), sp.Symbol("gamma", positive=True)
K, k, y, one = symmetric("K", n), vector("k", n), vector("y", n), ones(n)
RESOLVENT = (K + n / gamma * sp.Identity(n)).inv()
b = sp.Symbol("b")
WRITTEN, INTERCEPT = dot(k, RESOLVENT * (y - b * one)) + b, dot(one, RESOLVENT * y) / dot(one, RESOLVENT * one)
SCORE = WRITTEN.xreplace({b: INTERCEPT})

_LABELS = {y: (1, -1), one: (1, 1)}
_SIZES = sp.symbols("n1 n2", positive=True)
# The means of k over each class, and of K over each pair of classes.
_NEW = sp.symbols("k_1 k_2")
_PAIRS = {(a, b): sp.Symbol(f"K_{min(a, b) + 1}{max(a, b) + 1}") for a, b in product(range(2), repeat=2)}


@cache
def series() -> Expansion:
    """The score with its inverses expanded."""
    return expand(SCORE, [K, k], 1)


def by_class(term: sp.Expr) -> sp.Expr:
    """A term of the series in class means, since y and 1 are constant on each class."""

    def form(node: Dot) -> sp.Expr:
        ends = [_LABELS[part] for part in (node.left, *sp.Mul.make_args(node.right)) if part in _LABELS]
        if node.has(k):
            return sum(size * label * mean for size, label, mean in zip(_SIZES, ends[0], _NEW, strict=True))
        if node.has(K):
            return sum(_SIZES[i] * _SIZES[j] * ends[0][i] * ends[1][j] * mean for (i, j), mean in _PAIRS.items())
        return sum(size * u * v for size, u, v in zip(_SIZES, *ends, strict=True))

    return term.xreplace({node: form(node) for node in term.atoms(Dot)}).subs(n, sum(_SIZES))


class LeastSquaresSVM(KernelClassifier):
    """LS-SVM with labels +1 and -1. Its score is `threshold` plus `scale` times the statistic of ``score``."""

    # The score in terms of K, k, y and gamma.
    definition = SCORE

    @property
    def series(self) -> Expansion:
        return series()

    @cached_property
    def _parts(self) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        constant, linear = (sp.expand(by_class(term)) for term in series().terms)
        scale = sp.factor(linear.coeff(_NEW[0]))
        statistic = sp.Add(*(sp.factor(linear.coeff(mean) / scale) * mean for mean in {*_NEW, *_PAIRS.values()}))
        sizes = dict(zip(_SIZES, (self.mixture.n1, self.mixture.n2), strict=True))
        return sp.factor(constant).xreplace(sizes), scale.xreplace(sizes), statistic.xreplace(sizes)

    @property
    def threshold(self) -> sp.Expr:
        """The limit of the score for every new point, to which it must be compared."""
        return self._parts[0]

    @property
    def scale(self) -> sp.Expr:
        return self._parts[1]

    def _score(self, affinity: Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]) -> sp.Expr:
        g = self.mixture

        def mean(label: int, point: sp.MatrixExpr) -> sp.Expr:
            return g.average(label + 1, lambda other: affinity(other, point))

        means = {symbol: mean(a, g.x) for a, symbol in enumerate(_NEW)}
        means |= {_PAIRS[i, j]: g.average(i + 1, partial(mean, j)) for i, j in _PAIRS if i <= j}
        return self._parts[2].xreplace(means)

    @property
    def reduction(self) -> Steps:
        S, T = sp.symbols("S T")
        definition = (
            "The score of a new point is $S$, where $K$ is the kernel matrix of the $n$ training points, $k$ holds "
            r"their kernels with the new point, and $y$ their labels, $\pm 1$."
        )
        norm = (
            r"The centred kernel matrix $PKP$, with $P = I - \mathbf{1}\mathbf{1}^\top/n$, has a norm of order at most "
            r"1. The weights sum to zero, so the inverse acts only through $PKP/n$, and its series converges."
        )
        means = (
            "The labels are constant on each class. So with $k_a$ the mean of $k$ over class $a$, and $K_{ab}$ that "
            "of $K$ over a pair of classes,"
        )
        return Steps(
            [
                Step("assumed", Prose(definition), [equation(S, WRITTEN), equation(b, INTERCEPT)]),
                Step("assumed", Prose(norm)),
                Step("derived", "To first order in the kernel,", [equation(S, series().series)]),
                Step(
                    "derived", Prose(means), [equation(S, self.threshold + self.scale * T), equation(T, self._parts[2])]
                ),
            ]
        )

    @cached_property
    def best_ratio(self) -> sp.Expr:
        """The f'(tau)/f''(tau) that maximises the signal over the root of the average variance."""
        slope, curvature, ratio = self.derivative(1), self.derivative(2), sp.Dummy("ratio")
        if self.regime == 2:
            return sp.S.Zero
        higher = {self.derivative(j): 0 for j in range(3, 6)}
        signal, variance = (
            x.xreplace({slope: ratio, curvature: 1} | higher)
            for x in (self.formulas.signal, sp.Add(*self.formulas.variances))
        )
        # The signal is u + v r and the variance A + B r + C r^2, so the condition for a maximum is linear in r.
        (u, v), (A, B, C) = (_taylor(x, ratio, degree) for x, degree in ((signal, 1), (variance, 2)))
        return sp.factor(2 * v * A - u * B) / (2 * u * C - v * B)

    def best_slope(self, classes: Any, curvature: float = 1) -> float:
        """The best f'(tau) for these `classes`, an ``rs.Mixture``, given f''(tau)."""
        ratio = self._numbers(classes, (1, 0, curvature))(self.best_ratio)
        if not ratio.is_finite:
            raise NotComputable("the covariances are equal, so the best kernel has f''(tau) = 0 and any f'(tau) < 0")
        return curvature * float(ratio)


def _taylor(polynomial: sp.Expr, variable: sp.Symbol, degree: int) -> list[sp.Expr]:
    return [polynomial.diff(variable, j).xreplace({variable: 0}) / sp.factorial(j) for j in range(degree + 1)]
