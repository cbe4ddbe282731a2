"""Whether a rewriting holds at the user's values: masks and profiles are dense, and what it left out is small."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import nodes
from ...core.coefficients import AlongSide
from ...core.entrywise import Hadamard
from ...core.errors import InputError, NotComputable
from ...core.laws import Law
from ...core.nonlinear import Entrywise
from ...core.parse import shorten
from ...core.typical import is_fixed_by_entries
from ...core.values import Blocks, Values, resolve
from ...symbolic.dyson.sizes import SMALL
from ...symbolic.dyson.thin import has_thin
from ...symbolic.orders import RESOLUTION
from ...symbolic.rewrite.entrywise import SPARSE, Rewriting
from ...symbolic.rewrite.magnitudes import check_diagonals
from ...symbolic.rewrite.terms import Noise
from ..grids import ParameterGrid
from .fixed_values import FixedValues, by_entries
from .guard import LEAST_DIMENSION, norms_of
from .lindeberg import check_lindeberg
from .nonlinear import NonlinearProvisos


def check_rewriting(rewriting: Rewriting, values: Mapping[Any, Any]) -> None:
    """Refuses `values` at which `rewriting` does not hold. What has no value yet is not judged."""
    check_lindeberg(sp.Tuple(*rewriting.sources), values)
    if not rewriting.is_needed:
        return
    given = resolve(sp.Tuple(*rewriting.sources), values)
    grids = {symbol: value for symbol, value in given.items() if symbol.is_Symbol and np.ndim(value)}
    watched = sp.Tuple(*rewriting.graphs, *rewriting.provisos.averaged, *_profiles(rewriting)).free_symbols
    watched |= {x for node in sp.Tuple(*rewriting.sources).atoms(Entrywise) for x in node.free_symbols}
    # A ridge moves no proviso, and a strength is judged at its largest.
    largest = {x: value.flat[abs(value).argmax()] for x, value in grids.items() if x not in watched}
    varied = {x: value for x, value in grids.items() if x in watched}
    with DOUBLES.active():
        for point in ParameterGrid(varied) if varied else [{}]:
            _Provisos(rewriting, Values(given | largest | point)).check()


def _profiles(rewriting: Rewriting) -> dict[sp.MatrixExpr, tuple[sp.MatrixExpr, ...]]:
    """The noises that have amplitudes, with those. Of a noise and its transpose, one is enough."""
    found: dict[sp.MatrixExpr, tuple[sp.MatrixExpr, ...]] = {}
    for node in sp.ordered(sp.Tuple(*rewriting.plain).atoms(Hadamard)):
        if (noise := Noise.of(node)) and node.T not in found:
            found[node] = noise.amplitudes
    return found


class _Provisos:
    def __init__(self, rewriting: Rewriting, given: Values) -> None:
        self._rewriting, self._given, self._values = rewriting, given, FixedValues(given, DOUBLES)
        sizes = [abs(self._values.scalar(size)) for size in rewriting.sizes.scale.sizes if self._is_known(size)]
        self._least = min(sizes, default=LEAST_DIMENSION)
        self._base = max(self._least, LEAST_DIMENSION)

    def check(self) -> None:
        rewriting = self._rewriting
        for graphs in dict.fromkeys([*((graph,) for graph in rewriting.graphs), *rewriting.masks]):
            if self._is_known(*(part for graph in graphs for part in graph.args[1:4])):
                self._check_degrees(graphs)
        for node, amplitudes in _profiles(rewriting).items():
            if self._is_known(*amplitudes):
                self._check_profile(node, amplitudes)
        for matrix in dict.fromkeys(rewriting.provisos.averaged):
            if self._is_known(matrix) and not isinstance(self._given.get(matrix), Blocks):
                self._check_averaged(matrix)
        for node in filter(is_fixed_by_entries, nodes(sp.Tuple(*rewriting.plain))):
            is_term = not isinstance(node, AlongSide) and has_thin(node, rewriting.sizes.scale.finite)
            if is_term and self._is_known(node):
                self._check_spread(node)
        if rewriting.is_exact:
            return
        if rewriting.is_nonlinear:
            NonlinearProvisos(rewriting, self._given, self._least).check()
        readings = self._readings()
        sizes = rewriting.sizes.at(self._base, readings | self._magnitudes())
        for faint in rewriting.provisos.faint:
            if not faint.holds(sizes):
                raise NotComputable(
                    f"the entries of {shorten(faint.term)} are not small at these values, so they count in a variance "
                    "or on a diagonal. Raise the sizes, or write sqrt(p)*v for a vector whose entries are of order 1. "
                    "If a vector rests on few entries, give the whole term as one fixed matrix"
                )
        # A constant factor does not make a diagonal random, so numbers are not read as powers of p here.
        check_diagonals(rewriting.tagged, rewriting.sizes.at(0, {x: max(order, 0) for x, order in readings.items()}))

    def _magnitudes(self) -> dict[sp.Basic, float]:
        """The orders of the scalars and the square matrices, against which a faint term is measured."""
        sizes = self._rewriting.sizes
        leaves = (x for x in sizes.scale.leaves - sizes.chances if self._is_known(x) and (x.is_Symbol or x.is_square))
        return {leaf: self._order(norms_of(self._given[leaf], leaf)[0]) for leaf in leaves}

    def _order(self, size: float) -> float:
        return math.log(size, self._base) if size else -math.inf

    def _is_known(self, *exprs: sp.Basic) -> bool:
        leaves = sp.Tuple(*exprs).free_symbols
        return all(leaf in self._given and not isinstance(self._given[leaf], Law) for leaf in leaves)

    def _require(self, count: float, what: str, remedy: str) -> None:
        """A sum of `count` independent terms fluctuates by the share count^(-1/2), which must tend to 0."""
        needed = self._base ** (2 * RESOLUTION) * self._least / self._base
        if count < needed:
            raise NotComputable(f"{what} about {count:.3g} at these values, and the limit needs {needed:.3g}. {remedy}")

    def _check_degrees(self, graphs: tuple[sp.MatrixExpr, ...]) -> None:
        """The fourth cumulant of an entry is about its variance, so a row counts for the sum of its variances."""
        values, shape = self._values, [abs(self._values.scalar(size)) for size in graphs[0].shape]
        if self._rewriting.sizes.scale.finite.intersection(graphs[0].shape):
            shape = [max(shape)] * 2
        chances = [graph.ensemble.chance for graph in graphs]
        chance = math.prod(values.chances(q).dense() if q.is_Matrix else values.scalar(q) for q in chances)
        is_mask = any(graphs[0] in mask for mask in self._rewriting.masks)
        if np.ndim(chance) and max(shape) <= SMALL and not is_mask:
            raise InputError(
                f"the chances of {graphs[0]} have one entry for each pair of vertices, and the limit needs many. "
                "Repeat each block to its true size, as with np.kron, or write the chances as J*M*J.T"
            )
        variances = np.asarray(chance if is_mask else chance * (1 - chance))
        if variances.any():
            count = _count(variances, variances) if variances.ndim else float(variances * min(shape))
            self._require(
                count,
                f"{' and '.join(map(str, graphs))} is too sparse: the entries that count in a row or a column number",
                SPARSE,
            )

    def _check_profile(self, node: sp.MatrixExpr, amplitudes: tuple[sp.MatrixExpr, ...]) -> None:
        variances = abs(reduce(by_entries, map(self._values.matrix, amplitudes)).dense()) ** 2
        if variances.any():
            variances /= variances.max()
            self._require(
                _count(variances, variances**2),
                f"the profile of {shorten(node)} is too thin: the entries that count in a row or a column number",
                "So few do not average out. rs.draw simulates the expression",
            )

    def _check_averaged(self, matrix: sp.MatrixExpr) -> None:
        operand = self._values.matrix(matrix)
        squares = (abs(operand.array) ** 2).sum()
        if squares and matrix.is_square:
            sizes = abs(operand.array) if operand.diagonal else np.linalg.svd(operand.array, compute_uv=False)
            self._require(
                sizes.sum() ** 2 / squares,
                f"a mask or a diagonal part needs an average over {shorten(matrix)}, whose effective rank is",
                "So few directions do not average out. rs.draw simulates the expression",
            )

    def _check_spread(self, node: sp.MatrixExpr) -> None:
        """The order of a term of finite rank, taken by entries, is that of one whose entries are alike."""
        squares = abs((operand := self._values.matrix(node)).array) ** 2
        if operand.diagonal and squares.any():
            self._require(
                squares.sum() / squares.max(),
                f"the entries of {shorten(node)} that count number",
                "Give a term that rests on so few entries as one fixed matrix",
            )

    def _readings(self) -> dict[sp.Basic, float]:
        """The orders of the leaves. A vector that rests on few entries counts as one with many entries of that size."""
        found = {}
        for leaf in (leaf for leaf in self._rewriting.sizes.scale.leaves if self._is_known(leaf)):
            if leaf.is_Symbol or leaf.is_square or leaf in self._rewriting.sizes.scale.readings:
                continue
            if not self._rewriting.sizes.scale.finite.intersection(leaf.shape):
                continue
            value = self._given[leaf]
            entries, counts = (value.blocks, value.counts) if isinstance(value, Blocks) else (value.ravel(), [1])
            squares = abs(entries.astype(complex)).reshape(len(counts), -1) ** 2
            shares = np.array(counts, float) / float(sum(counts))
            if squares.any():
                peak = shares @ (squares**2).mean(axis=1) / (shares @ squares.mean(axis=1)) ** 2
                found[leaf] = self._order(norms_of(value, leaf)[0] * math.sqrt(peak))
        return found


def _count(variances: np.ndarray, fourth: np.ndarray) -> float:
    """The least effective number of terms in a row or a column. A light one is measured against the mean one."""
    counts = []
    for axis in (axis for axis in (0, 1) if variances.shape[axis] > 1):
        sums, noise = variances.sum(axis=axis), fourth.sum(axis=axis)
        counts.append((np.maximum(sums, sums.mean())[noise > 0] ** 2 / noise[noise > 0]).min())
    return float(min(counts, default=1))
