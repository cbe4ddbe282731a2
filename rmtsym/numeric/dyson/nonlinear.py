"""Whether Gaussian equivalence holds at the user's values. Each test compares what it leaves out with what it keeps."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from ...core.activation_values import on_arrays
from ...core.errors import NotComputable
from ...core.features import GaussianFeatures
from ...core.parse import shorten
from ...symbolic.dyson.universality import is_tamed
from ...symbolic.orders import RESOLUTION
from ...symbolic.rewrite.arguments import Preactivation, refusal, trace
from .guard import norms_of
from .series_provisos import POINTS, WEIGHTS, Open, SeriesProvisos, count_of, not_faint


class NonlinearProvisos(SeriesProvisos):
    def check(self) -> None:
        rules = self._rules
        checks: list[tuple[Any, ...]] = [
            *((self._check_residual, family.argument, f) for family in rules.families for f in family.functions),
            *((self._check_series, each) for each in rules.series),
            *((self._check_product, *each) for each in rules.products),
            *((self._check_diagonal, *each) for each in rules.kept_diagonals),
            *((self._check_overlap, *each) for each in rules.overlaps),
            *((self._check_spread, *each) for each in rules.weights),
        ]
        for check, *parts in checks:
            # What has no value yet, or is given as a law or as random, is not judged.
            with suppress(Open):
                check(*parts)
        vectors = (x for x in self._rewriting.sizes.scale.leaves if x.is_Matrix and not x.is_square)
        norms = {x: norms_of(self._given[x], x)[0] for x in vectors if x in self._given}
        orders = {x: round(2 * math.log(max(norm, 1), self._base)) / 2 for x, norm in norms.items()}
        self._rewriting.errors(frozenset((x, order) for x, order in orders.items() if order))

    def _check_residual(self, argument: Preactivation, image: sp.Expr) -> None:
        self._check_averages(argument)
        with suppress(Open):
            self._check_rows(argument)
        function, deviation = self._function(image), self._number(argument.variance) ** 0.5
        features = GaussianFeatures(function, np.array([deviation]))
        level, _, second = features.coefficients(3)[:, 0]
        spread = max(features.second_moments[0] - level**2, 0) ** 0.5
        # A bias moves the argument away from where this test would look.
        if spread and argument.biases[0].is_ZeroMatrix:
            self._check_tails(argument, function, deviation, level, spread)
        if len(argument.uneven) == 2:
            self._check_even(argument)
        for term in argument.faint if deviation else ():
            share = self._mean_square(term) / deviation**2
            # The square of a faint term is left out too. It must be too weak to make a spike.
            is_spiked = (
                abs(second) * share * self._size(max(argument.matrix.shape, key=self._size)) ** 0.5 > 2**0.5 * spread
            )
            if share > self._base ** (-2 * RESOLUTION) or is_spiked:
                raise not_faint(argument, term, share)

    def _check_tails(
        self, argument: Preactivation, function: sp.Expr, deviation: float, level: float, spread: float
    ) -> None:
        """A few large entries must not carry the variance of a row, nor make an eigenvalue."""
        squares = ((on_arrays(function)(deviation * POINTS) - level) / spread) ** 2
        lengths, node = [self._size(size) for size in argument.matrix.shape], argument.node
        if (
            WEIGHTS @ np.where(squares <= max(lengths) ** (1 - 2 * RESOLUTION), squares, 0) < 1 / 2
            and self._shrunk == 1
        ):
            raise refusal(
                node, "at these sizes most of its variance lies in a few entries of each row, as in a sparse matrix"
            )
        sources = self._rewriting.sources
        if not self._rewriting.has_extremes and all(x.is_Matrix or is_tamed(x, node) for x in sources):
            return
        try:
            GaussianFeatures(function**2, np.array([deviation]))
        except NotComputable:
            raise refusal(
                node,
                "its entries have no moment of order 4, so the largest of them set the extreme eigenvalues. It may "
                "stand in rs.spectrum, or inside one inverse or log det of a positive matrix",
            ) from None
        large = math.prod(lengths) * (WEIGHTS @ (squares > max(lengths)))
        if self._rewriting.has_extremes and large > 1 and self._shrunk == 1:
            raise refusal(node, "at these sizes single entries are large enough to make eigenvalues of their own")

    def _check_rows(self, argument: Preactivation) -> None:
        if argument.uneven == [0] and argument.matrix.rows not in argument.sizes.scale.finite:
            count = count_of(self._array(argument.covariances[0]))
            if count < self._base ** (2 * RESOLUTION) * self._shrunk:
                raise refusal(
                    argument.node,
                    f"one direction carries 1/{count:.3g} of the variance of its argument at these values, so the "
                    "entries do not average out. Centre the fixed matrix",
                )

    def _check_diagonal(self, argument: Preactivation, image: sp.Expr, slope: sp.Expr) -> None:
        function, rows = self._function(image), argument.matrix.rows
        own = self._number(trace(argument.diagonal / rows)) / self._shrunk**0.5
        features = GaussianFeatures(function, np.array([self._number(argument.variance) ** 0.5]))
        level = features.coefficients(1)[0, 0]
        rest = on_arrays(function)(np.array([own]))[0] - self._number(slope) * own - level
        if not rest**2 <= 4 * self._size(rows) * (features.second_moments[0] - level**2) * self._base ** (-1 / 2):
            raise refusal(
                argument.node,
                "at these values its diagonal is far from its limit. Drop it, with K - rs.diagonal_part(K)",
            )

    def _check_overlap(self, node: sp.MatrixExpr, first: sp.MatrixExpr, second: sp.MatrixExpr) -> None:
        """Two residuals are correlated by at most the square of the cosine between the rows that make them."""
        a, b = (np.diag(x) if x.ndim == 1 else x for x in map(self._array, (first, second)))
        a, b = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-300) for x in (a, b))
        if ((a @ b.T) ** 4).sum() * self._shrunk > self._base ** (-2 * RESOLUTION):
            raise refusal(
                node,
                f"the rows of {shorten(first)} and {shorten(second)} are too far from orthogonal at these values, so "
                "the functions of them are correlated beyond their lines",
            )

    def _check_spread(self, node: sp.MatrixExpr, vector: sp.MatrixExpr) -> None:
        squares = self._array(vector) ** 2
        if squares.any() and squares.sum() / squares.max() < self._base ** (2 * RESOLUTION) * self._shrunk:
            raise refusal(
                node,
                f"{vector} rests on a few entries, so a form in it is not Gaussian, as a loss above degree 2 needs",
            )
