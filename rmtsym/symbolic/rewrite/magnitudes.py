"""The orders in p that decide what a rewriting may leave out."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from functools import cache

import sympy as sp

from ...core.checks import nodes
from ...core.entrywise import Hadamard
from ...core.errors import NotComputable
from ...core.typical import Jitter, OffDiagonal, Remainder, RowMeans, Typical, untagged
from ...core.variables import GaussianMatrix, RandomSource
from ..dyson.analysis import Analysis
from ..dyson.scale import Scale
from ..dyson.system import System
from ..dyson.thin import bulk
from ..orders import NEVER, RESOLUTION
from .terms import Noise, all_ones, is_noisy, multiplied_out, total


class Magnitudes:
    """The norms of matrices, as exponents of p. The entries of `chances` are of order 1, and their rank is finite."""

    def __init__(self, scale: Scale, chances: Iterable[sp.MatrixExpr] = ()) -> None:
        self.scale, self.chances = scale, frozenset(chances)
        self.analysis = Analysis(System(scale.finite), scale, drop=lambda *_: NEVER)
        self.plain = cache(self._plain)

    def at(self, base: float, readings: Mapping[sp.Basic, float]) -> "Magnitudes":
        return Magnitudes(self.scale.at(base, {**self.scale.readings, **readings}, {}), self.chances)

    def rounded(self) -> "Magnitudes":
        """Where numbers count as powers of p, with those rounded to halves."""
        if not self.scale.base:
            return self
        scale = copy(self.scale)
        # As at values, a small ridge is not taken to make its inverse large.
        scale.step, scale.readings = 1 / 2, {sp.S.One: 0.0} | dict(scale.readings)
        return Magnitudes(scale, self.chances)

    def whole(self, matrix: sp.MatrixExpr) -> float:
        return self.analysis.matrix(self.plain(matrix)).whole.value

    def bulk(self, matrix: sp.MatrixExpr) -> float:
        """Without the terms of finite rank."""
        return self.analysis.matrix(self.plain(matrix)).bulk.value

    def is_thin(self, matrix: sp.MatrixExpr) -> bool:
        return self.bulk(matrix) == NEVER

    def entries(self, matrix: sp.MatrixExpr) -> float:
        """Of a typical entry of a product, if no row or column stands out."""
        rows, cols = map(self.scale.of_size, matrix.shape)
        return self.whole(matrix) - ((rows + cols) / 2 if self.is_thin(matrix) else max(rows, cols) / 2)

    def _plain(self, expr: sp.Basic) -> sp.Basic:
        """`expr` with a multiple of a Gaussian matrix for each noise, which has the same orders."""
        if expr in self.chances:
            return all_ones(*expr.shape)
        if isinstance(expr, Typical):
            return self.plain(expr.body)
        if isinstance(expr, RowMeans):
            return RowMeans(sp.OneMatrix(*expr.profile.shape), self.plain(expr.weights))
        if isinstance(expr, Jitter):
            return sp.Identity(expr.rows)
        if isinstance(expr, Hadamard | RandomSource) and (noise := Noise.of(expr)):
            standard = GaussianMatrix(noise.source.args[0], *noise.source.shape)
            size = sum(map(self._amplitude, noise.amplitudes))
            factor = sp.S.Zero if size == NEVER else max(expr.shape, key=self.scale.of_size) ** sp.nsimplify(size)
            return factor * (standard.T if noise.transposed else standard)
        if isinstance(expr, sp.Adjoint):
            return sp.Transpose(self.plain(expr.arg))
        args = [self.plain(arg) for arg in expr.args]
        return expr if args == list(expr.args) else expr.func(*args)

    def _amplitude(self, matrix: sp.MatrixExpr) -> float:
        """Standard deviations are of order 1, unless they are the entries of a matrix whose norm is known."""
        if isinstance(matrix, OffDiagonal):
            return round(4 * size) / 4 if (size := self.entries(matrix.body)) > NEVER else NEVER
        return 0.0


def check_diagonals(exprs: Iterable[sp.Basic], sizes: Magnitudes) -> None:
    """Refuses where the spread of a typical diagonal is not small against the noise beside it, or against the whole."""
    whole = sp.Tuple(*exprs)

    def size(matrix: sp.MatrixExpr) -> float:
        return sizes.whole(matrix) if sizes.is_thin(matrix) else sizes.bulk(matrix)

    def left(matrix: sp.MatrixExpr) -> float:
        """Its size once like terms are collected: those of a series may have been taken off again."""
        if matrix.has(Remainder):
            with suppress(NotComputable):
                kept = untagged(matrix) if sizes.is_thin(matrix) else bulk(untagged(matrix), sizes.scale.finite)
                collected = total((term.matrix for term in multiplied_out(kept)), matrix.shape)
                return size(collected) if sizes.is_thin(matrix) else sizes.bulk(collected)
        return size(matrix)

    def require(found: float, against: float) -> None:
        if found > NEVER and found >= against - RESOLUTION:
            if whole.has(Remainder):
                raise NotComputable(
                    "the first terms of a series in small entries vanish or cancel here, and the rest is as large as "
                    "what is left. Write the function of entries of order 1, as in rs.entrywise(f, X.T*X/sqrt(p)), "
                    "and drop its diagonal. rs.draw simulates the expression as it is"
                )
            raise NotComputable(
                "a diagonal part stays random, by as much as the rest of its matrix, so it may not be replaced by its "
                "mean. Under a mask B, keep the diagonal with B - rs.diagonal_part(B) + I, or drop it with "
                "B - rs.diagonal_part(B). rs.draw simulates the expression as it is"
            )

    @cache
    def outright(matrix: sp.MatrixExpr) -> float:
        """The same as `spread`, for a polynomial, from whole norms alone. Terms of finite rank are counted in."""
        if not matrix.has(Typical):
            return NEVER
        if isinstance(matrix, Typical):
            return max(float(matrix.spread), outright(matrix.body))
        if matrix.is_MatAdd or isinstance(matrix, sp.Transpose):
            return max(map(outright, matrix.args))
        if not matrix.is_MatMul:
            return math.inf
        scale, factors = matrix.as_coeff_matrices()
        norms = [max(sizes.whole(factor), outright(factor)) for factor in factors]
        if math.inf in norms or NEVER in norms:
            return math.inf
        whole_order = sizes.whole(scale * sp.Identity(matrix.rows)) + sum(norms)
        shares = [outright(factor) - norm for factor, norm in zip(factors, norms, strict=True)]
        # A coefficient such as 1/(u'Mu) is off by as large a share as its matrix.
        inner = {arg for node in nodes(scale) if not node.is_Matrix for arg in node.args if arg.is_Matrix}
        return whole_order + max([*shares, *(outright(x) - sizes.whole(x) for x in inner if x.has(Typical))])

    @cache
    def spread(matrix: sp.MatrixExpr) -> float:
        """The order of the norm of what is left out of `matrix`."""
        if isinstance(matrix, Typical):
            return max(float(matrix.spread), spread(matrix.body))
        if not matrix.has(Typical):
            return NEVER
        if matrix.is_MatMul:
            scale, factors = matrix.as_coeff_matrices()
            orders = [size(factor) if size(factor) > NEVER else spread(factor) for factor in factors]
            shares = [spread(factor) - order for factor, order in zip(factors, orders, strict=True) if order > NEVER]
            if size(matrix) > NEVER:
                return min(size(matrix) + max(shares), outright(matrix))
            return sizes.whole(scale * sp.Identity(matrix.rows)) + sum(orders) + max(shares, default=NEVER)
        if matrix.is_MatAdd:
            found = max(map(spread, matrix.args))
            # Two large terms of finite rank may cancel, and then what is left out of them counts too.
            large = [term for term in matrix.args if sizes.whole(term) > size(matrix) + RESOLUTION]
            if len(large) > 1:
                grown = (min(spread(term) + sizes.whole(term) - size(term), outright(term)) for term in large)
                found = max(found, *grown)
            if noisy := [size(term) for term in matrix.args if is_noisy(term) and not sizes.is_thin(term)]:
                require(found, min(max(noisy), left(matrix)) if matrix.has(Remainder) else max(noisy))
            return found
        inner = matrix.args[0]
        if isinstance(matrix, sp.MatPow):
            require(spread(inner), left(inner))
            return spread(inner) + size(matrix) - size(inner)
        return max(spread(arg) for arg in matrix.args if arg.is_Matrix)

    for outer in (expr for expr in whole if expr.is_Matrix and expr.has(Remainder)):
        require(spread(outer), left(outer))
    for outer in (arg for node in nodes(whole) if not node.is_Matrix for arg in node.args if arg.is_Matrix):
        if outer.has(Typical):
            require(spread(outer), left(outer))
