"""Whether a series in small entries holds at the user's values, and the readings that the other rules need too."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import sympy as sp

from ...core.activations import t
from ...core.arithmetic import DOUBLES
from ...core.checks import is_random
from ...core.entrywise import is_diagonal
from ...core.errors import InputError, NotComputable
from ...core.laws import Law
from ...core.matrices import Ones
from ...core.parse import shorten
from ...core.scalars import Tr
from ...core.values import Values
from ...core.variables import DiagonalFunction, RandomDiagonal
from ...symbolic.dyson.thin import directions
from ...symbolic.kernel_matrices.series import CONSTANT, SMALL, s_i, s_j
from ...symbolic.orders import RESOLUTION
from ...symbolic.rewrite.arguments import Preactivation, refusal, trace, transposed
from ...symbolic.rewrite.entrywise import Rewriting
from ...symbolic.rewrite.kernels import CENTRE, CURVATURE, SLOPE, KernelSeries
from ...symbolic.rewrite.terms import Term, mean
from ..evaluate import evaluate
from .fixed_values import FixedValues
from .guard import LEAST_DIMENSION, norms_of

# A rough rule for the share of a variance that lies in large entries.
POINTS = np.linspace(-9, 9, 7200)
WEIGHTS = np.exp(-(POINTS**2) / 2) / np.exp(-(POINTS**2) / 2).sum()
# The share by which the edge of a kernel matrix, or its degrees, may be off their limits.
_ACCURACY = 0.05


class SeriesProvisos:
    """A dimension below 100 stands for its ratio to the others, so what falls like 1/p is read as if it were 100."""

    def __init__(self, rewriting: Rewriting, given: Values, least: float) -> None:
        self._rewriting, self._rules, self._given = rewriting, rewriting.functions, given
        self._values, self._base = FixedValues(given, DOUBLES), max(least, LEAST_DIMENSION)
        self._shrunk = least / self._base

    def _number(self, expr: sp.Expr) -> float:
        """A random diagonal counts as the identity, which is near enough for a test of orders."""
        expr = expr.xreplace({x: sp.Identity(x.rows) for x in expr.atoms(RandomDiagonal, DiagonalFunction)})
        if is_random(expr) or not expr.free_symbols <= self._given.keys():
            raise Open
        return complex(evaluate(expr, self._given) if expr.free_symbols else expr).real

    def _array(self, matrix: sp.MatrixExpr) -> np.ndarray:
        """A diagonal matrix as its diagonal."""
        if is_random(matrix) or any(isinstance(self._given.get(x), Law | None) for x in matrix.free_symbols):
            raise Open
        try:
            return np.asarray(self._values.matrix(matrix).array.real)
        except InputError:
            raise Open from None

    def _function(self, image: sp.Expr, variables: Iterable[sp.Symbol] = (t,)) -> sp.Expr:
        if is_random(image) or not image.free_symbols - set(variables) <= self._given.keys():
            raise Open
        traces = {node: sp.Float(self._number(node)) for node in image.atoms(Tr)}
        return self._values.filled(image.xreplace(traces), frozenset(variables))

    def _size(self, size: sp.Expr) -> float:
        """As if the least one were at least 100."""
        return self._number(size) / self._shrunk

    def _check_averages(self, argument: Preactivation) -> None:
        """An entry is a sum over directions. The square of the part from one of them must be too weak for a spike."""
        with suppress(Open):
            if not (argument.has_blocks or is_diagonal(argument.diagonal)) and self._array(argument.diagonal).ndim > 1:
                raise argument.not_diagonal()
        needed = max(map(self._size, argument.matrix.shape)) ** 0.5 * self._shrunk
        for middle in {middle for term in argument.noise for middle in term.fixed[1:-1]}:
            with suppress(Open):
                count = self._number(middle.rows) if middle.is_Identity else count_of(self._array(middle * middle.T))
                if count < needed:
                    raise refusal(
                        argument.node,
                        f"one direction of {shorten(middle)} carries 1/{count:.3g} of the variance of an entry at "
                        f"these values, and the entries are Gaussian enough only below 1/{needed:.3g}",
                    )

    def _mean_square(self, term: Term) -> float:
        """Of the entries of a faint term, weighted towards the rows and the columns in which they are large."""
        rows, cols = term.matrix.shape
        found = self._number(trace(mean(term.times(transposed(term))) / (rows * cols))) * self._shrunk
        for ends in (directions(x, self._rewriting.sizes.scale.finite) for x in (term.fixed[0], term.fixed[-1].T)):
            with suppress(Open):
                squares = self._array(ends[0]) ** 2 if ends else np.ones(1)
                squares = squares.sum(axis=1) if squares.ndim == 2 else squares
                found *= (squares**2).mean() ** 0.5 / squares.mean() if squares.any() else 1
        return found

    def _check_even(self, argument: Preactivation) -> None:
        """The variances of rows and columns may differ by shares of order p^(-1/2)."""
        parts = [(argument.covariances[side], argument.variance) for side in argument.uneven]
        if argument.has_blocks:
            # Each block keeps its own variance, so only the norms must be even.
            parts = [] if argument.diagonal.is_ZeroMatrix else [(argument.diagonal, argument.mean_diagonal)]
        for covariance, variance in parts:
            share = self._number(trace(covariance * covariance / covariance.rows) / variance**2) - 1
            if share > self._base ** (2 * RESOLUTION - 1) * self._shrunk**2:
                raise refusal(
                    argument.node,
                    f"the variances of its entries differ by {share**0.5:.0%} along the rows or columns at these "
                    "values. Only one side may be inhomogeneous, unless both are so only slightly",
                )

    def _check_series(self, series: KernelSeries) -> None:
        """Beyond its line the function adds noise, which must be nearer to its own order, p^(-1/2), than to 1."""
        argument = series.products
        for part in series.parts.values():
            self._check_averages(part)
            self._check_even(part)
        variance, slope = self._number(argument.variance) * self._shrunk, self._number(series[SLOPE])
        shares = {term: self._mean_square(term) for term in argument.faint}
        size, deviation = max(map(self._size, argument.matrix.shape)), (variance + sum(shares.values())) ** 0.5
        axes = [self._norms(series.parts.get(x)) for x in (s_i, s_j)]
        points = np.meshgrid(*(x for x, _ in axes), deviation * POINTS[::4], indexing="ij")
        weights = np.einsum("i,j,k", *(w for _, w in axes), WEIGHTS[::4] / WEIGHTS[::4].sum())

        def values(formula: sp.Expr) -> np.ndarray:
            """No sample reaches the far tails, where a distance could be negative."""
            filled = self._function(formula.xreplace({x: 0 * x for x in CENTRE.keys() - SMALL[:3]}), SMALL)
            with np.errstate(all="ignore"):
                found = sp.lambdify(SMALL[:3], filled, ["scipy", "numpy"])(*points) + 0 * weights
            return np.where(np.isnan(found) & (weights < 1e-8), 0, found)

        rest = values(series.entry) - slope * points[2]
        rest -= (np.sum(weights * rest, axis=2) / weights.sum(axis=2))[..., None]
        rest, kept = (size * np.sum(weights * rest**2)) ** 0.5, 2 * abs(slope) * (size * variance) ** 0.5
        shift = abs(self._number(series.own(series.entry) - series[CONSTANT])) if argument.matrix.is_square else 0
        move = 0.0
        if self._rewriting.has_extremes:
            # That noise, and the spread of the diagonal, would move the edge of a semicircle so far.
            spread = 0 if argument.diagonal.is_ZeroMatrix else self._number(series.own_slope) * (2 * variance) ** 0.5
            move = math.hypot(kept, 2 * rest, 2 * spread) - kept
        is_near = move <= _ACCURACY * (kept + shift)
        if (kept := max(kept, shift)) and not (is_near and rest <= kept * self._base ** (-1 / 4)):
            raise refusal(
                argument.node,
                "at these values the entries of its argument vary too much for the function to follow its tangent. "
                "Take a wider kernel, or write the argument with entries of order 1, as X.T*X/sqrt(p). For a small "
                "slope, see rs.kernel_equivalent",
            )
        for term, share in shares.items():
            if not argument.has_row_means and 2 * abs(self._number(series[CURVATURE])) * share * size > kept:
                raise not_faint(argument, term, share / variance)
        for kernel in series.degrees:
            level = self._number(kernel.xreplace(CENTRE))
            own = (self._number(series.own(kernel)) - level) / size if argument.matrix.is_square else 0
            if not abs(np.sum(weights * values(kernel)) + own - level) <= _ACCURACY * abs(level):
                raise refusal(
                    argument.node,
                    f"at these values the degrees are over {_ACCURACY:.0%} from their limit. Take a wider kernel",
                )

    def _norms(self, gram: Preactivation | None) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights for the deviation of a diagonal entry, whose variance is twice that of the others."""
        if gram is None:
            return np.zeros(1), np.ones(1)
        variance = 2 * self._number(gram.variance) * self._shrunk + sum(map(self._mean_square, gram.faint))
        variance += max(self._number(trace(gram.diagonal**2 / gram.matrix.rows) - gram.mean_diagonal**2), 0)
        nodes, weights = np.polynomial.hermite_e.hermegauss(4)
        return variance**0.5 * nodes, weights / weights.sum()

    def _check_product(self, *factors: Preactivation) -> None:
        for each in factors:
            self._check_averages(each)
        size = max(map(self._size, factors[0].matrix.shape))
        a, b = ((self._number(x.variance) + sum(self._squares(x.faint))) ** 0.5 for x in factors)
        a, b = a * self._shrunk**0.5, b * self._shrunk**0.5
        shifts = [abs(self._number(x.shift)) for x in factors]
        diagonals = [self._number(trace(x.diagonal / x.matrix.rows)) if x.matrix.is_square else 0 for x in factors]
        kept = max(2 * size**0.5 * (shifts[0] * b + shifts[1] * a), abs(math.prod(diagonals)))
        if kept and a * b * size**0.5 > kept * self._base ** (-1 / 4):
            raise refusal(factors[0].node, "at these values the entries of its factors are too far from constant")

    def _squares(self, terms: Iterable[Term]) -> list[float]:
        return [self._mean_square(term) / self._shrunk for term in terms]


class Open(Exception):
    """A test needs a value that is not there."""


def count_of(covariance: np.ndarray) -> float:
    """The trace over the largest eigenvalue."""
    if covariance.ndim == 1:
        return float(covariance.sum() / covariance.max()) if covariance.any() else math.inf
    mean, excess = norms_of(covariance, sp.MatrixSymbol("#", *covariance.shape))
    return float(np.trace(covariance) / (mean * excess)) if mean else math.inf


def not_faint(argument: Preactivation, term: Term, share: float) -> NotComputable:
    remedy = ". Write a large mean that all points share as sqrt(p)*mu*rs.ones(n).T" * term.matrix.has(Ones)
    return refusal(
        argument.node,
        f"at these values the entries of {shorten(term.matrix)} are {share**0.5:.0%} of those of the noise, so more "
        f"than the first power of that term counts{remedy}",
    )
