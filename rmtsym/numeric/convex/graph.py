"""The graph of the subgradient of a convex loss: arcs along which r moves, and vertical segments at its kinks.

A point with the left-out value h is fitted at the r for which r + k loss'(r) = h. A table of points on the graph, so
close that the curvature changes little between two of them, gives such h explicitly for every k. They bracket r, and
they are the places at which a quadrature in h must be cut.
"""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError, NotComputable
from ...core.losses import t
from ...core.program import Program
from ...symbolic.convex.pieces import Erfcx, not_convex, smooth_pieces
from ..precision import Multiprecision

VERTICAL = -1
_WIDE = Multiprecision(60)  # decides ties, and has room for what overflows in doubles
_TIE = 1e-25
_RATIO = 4.5  # by which the curvature may change between two points of the table
_OUTWARDS, _INWARDS = 3.0 ** np.arange(320), 3.0 ** np.arange(-300, 0)
_MOST_POINTS = 20_000
_FARTHEST_TAIL = 1e4  # beyond it, the derivatives of a Gaussian tail's logarithm cancel in doubles


class Table(NamedTuple):
    """Points (r, slope) in order. `after` is the piece that follows each, or VERTICAL."""

    r: Any
    slope: Any
    curvature: np.ndarray
    after: np.ndarray
    is_end: np.ndarray  # of a piece
    is_corner: np.ndarray  # where the formula changes


@lru_cache(maxsize=512)
def _compiled(forms: tuple[sp.Expr, ...], symbols: tuple[sp.Symbol, ...]) -> Program:
    return Program(forms, (t, *symbols))


class Graph:
    """The graph of `loss` at these `values` of its parameters. A loss that is not convex is refused."""

    def __init__(self, loss: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.loss, self.values = loss, dict(values)
        self.pieces = smooth_pieces(loss, values)
        self._tables: dict[Arithmetic, Table] = {}
        self._ends: dict[Arithmetic, list[Any]] = {}
        with _WIDE.active():
            self.jumps = [self._jump(index) for index in range(1, len(self.pieces))]
            far = [self.on_piece(index, _WIDE, _WIDE.array([side * 1e100, side * 1e200])) for index, side in _SIDES]
            self.far_slopes = tuple(float(slope[1]) for slope, _ in far)
        with DOUBLES.active():
            self._offsets = [self._mesh(index) for index in range(len(self.pieces))]

    def __reduce__(self) -> tuple[Any, ...]:
        return graph_of, (self.loss, tuple(self.values.items()))

    def ends(self, numbers: Arithmetic) -> list[Any]:
        """Where each piece starts, and where the last one ends."""
        if numbers not in self._ends:
            exact = _WIDE if numbers is DOUBLES else numbers
            with exact.active():
                inner = [piece.kink(self.values).locate(exact) for piece in self.pieces[1:]]
            self._ends[numbers] = [numbers.convert(end) for end in (-math.inf, *inner, math.inf)]
        return self._ends[numbers]

    def on_piece(self, index: int, numbers: Arithmetic, r: Any, value: bool = False) -> list[Any]:
        """The slope and the curvature of one piece at the places `r`, or else its `value`."""
        forms = self.pieces[index].forms
        program = _compiled(forms[:1] if value else forms[1:], tuple(self.values))
        found = program(numbers, r, *map(numbers.convert, self.values.values()))
        found = [part if np.ndim(part) else np.full(r.shape, part, r.dtype) for part in found]
        if numbers is DOUBLES and (lost := np.isnan(sum(found)) & np.isfinite(r)).any():
            with _WIDE.active():
                wide = self.on_piece(index, _WIDE, _WIDE.array(r[lost]), value)
            found = [part.copy() for part in found]
            for part, right in zip(found, wide, strict=True):
                part[lost] = right
        return found

    def _at_end(self, index: int, side: int, numbers: Arithmetic, value: bool = False) -> Any:
        """The limit from inside a piece at its lower (0) or upper (1) end, where its formula may be 0 log 0."""
        end = self.ends(numbers)[index + side]
        inside = end + (1 - 2 * side) * (abs(end) * 4 * numbers.epsilon or numbers.epsilon**16)
        there, near = self.on_piece(index, numbers, np.array([end, inside], numbers.dtype), value)[0]
        return there if there == there else near

    def _jump(self, index: int) -> bool:
        """Whether the slope jumps where this piece starts."""
        place = float(self.ends(_WIDE)[index])
        left, right, before, after = (
            self._at_end(index - 1 + k, 1 - k, _WIDE, value) for value in (True, False) for k in (0, 1)
        )
        if not all(map(_WIDE.isfinite, (left, right, before, after))):
            raise InputError(f"the loss and its slope must be finite for every t, and are not at t = {place:.6g}")
        # Where both sides vanish, their rounding errors are measured against the loss a little way off.
        reach = _WIDE.convert(abs(place) or 1e-100)
        steepness = sum(abs(self.subgradient(_WIDE, place + side * reach, side)[0]) for side in (-1, 1))
        tie = _TIE * (abs(before) + abs(after) + min(steepness, 1))
        if abs(left - right) > _TIE * (abs(left) + abs(right) + 1e-20) + tie * reach:
            raise not_convex(f"it jumps at t = {place:.6g}")
        if after < before - tie:
            raise not_convex(f"its slope falls from {float(before):.4g} to {float(after):.4g} at t = {place:.6g}")
        return bool(after > before + tie)

    @cached_property
    def growth(self) -> tuple[float, float]:
        """The power of |t| like which the loss grows, towards -inf and +inf. It is 0 if the loss stays bounded."""
        powers = []
        with _WIDE.active():
            for (index, side), slope in zip(_SIDES, self.far_slopes, strict=True):
                near, far = abs(self.on_piece(index, _WIDE, _WIDE.array([side * 1e100, side * 1e200]), True)[0])
                power = float(_WIDE.log(far / near)) / math.log(1e100) if abs(slope) > 1e-150 else 0
                powers.append(round(power, 9) if power == power else math.inf)
        return powers[0], powers[1]

    def _mesh(self, index: int) -> list[tuple[int, np.ndarray]]:
        """The table's points inside a piece, as offsets from the ends with the given numbers."""
        ends = self.ends(DOUBLES)
        if self.pieces[index].is_quadratic:
            return []
        half = (ends[index + 1] - ends[index]) / 2
        anchors = [(index + side, 1 - 2 * side) for side in (0, 1) if np.isfinite(ends[index + side])]
        return [(end, (way * self._offsets_from(index, ends[end], way, half))[::way]) for end, way in anchors]

    def _offsets_from(self, index: int, end: float, way: int, length: float) -> np.ndarray:
        piece, unit = self.pieces[index], min(1.0, length / 3)
        radicands = [
            part.args[0] for part in piece.forms[2].atoms(sp.log, sp.Pow) if not (part.is_Pow and part.exp.is_Integer)
        ]
        sizes = _compiled(tuple(radicands), tuple(self.values))(
            DOUBLES, np.float64(end), *map(float, self.values.values())
        )
        is_singular = (
            any(abs(size) < 1e-13 for size in sizes)
            or not 0 < self.on_piece(index, DOUBLES, np.array([end]))[1][0] < np.inf
        )
        x = np.concatenate([unit * _INWARDS if is_singular else [0.0], unit * _OUTWARDS])
        x = x[x < _FARTHEST_TAIL] if piece.forms[2].has(Erfcx) else x
        x = np.append(x[x < length / 1.5], [length] if length < np.inf else [])
        while len(x) < _MOST_POINTS:
            middles = (x[1:] + x[:-1]) / 2
            (slope, curvature), (_, inner) = (self.on_piece(index, DOUBLES, end + way * at) for at in (x, middles))
            if (
                not piece.proved
                and (negative := curvature < -1e-12 * np.nanmax(curvature[np.isfinite(curvature)])).any()
            ):
                raise not_convex(f"its second derivative is negative at t = {end + way * x[negative][0]:.4g}")
            three = np.clip([curvature[1:], inner, curvature[:-1]], 1e-200, 1e200)
            least, most, widths = three.min(axis=0), three.max(axis=0), np.diff(x)
            # A narrow peak of the curvature shows in the slope, even if it lies between the samples.
            rounding = 1e-12 * (abs(slope[1:]) + abs(slope[x <= unit]).max())
            hidden = abs(np.diff(slope)) > 2 * most * widths + rounding
            coarse = ((most > _RATIO * least) | (hidden & (most < 1e200))) & (widths > 1e-13 * (abs(end) + x[1:]))
            if not coarse.any():
                # Past the range of doubles the table ends.
                return x[(x > 0) & ((abs(slope) < 1e200) | (x <= unit))]
            x = np.sort(np.concatenate([x, middles[coarse]]))
        raise NotComputable(f"the curvature of {self.loss} changes too fast, or its terms cancel in doubles")

    def table(self, numbers: Arithmetic) -> Table:
        if numbers not in self._tables:
            ends, rows = self.ends(numbers), list[tuple[Any, ...]]()

            def add_end(index: int, side: int, after: int) -> None:
                is_corner = self.pieces[index + side].formula != self.pieces[index + side - 1].formula
                slope = self._at_end(index, side, numbers)
                rows.append(([ends[index + side]], [slope], [0.0], [after], [True], [is_corner or after == VERTICAL]))

            for index, mesh in enumerate(self._offsets):
                if index:
                    if self.jumps[index - 1]:
                        add_end(index - 1, 1, VERTICAL)
                    add_end(index, 0, index)
                for end, offsets in mesh:
                    r = ends[end] + numbers.array(offsets)
                    r = r[(ends[index] < r) & (r < ends[index + 1])]
                    slope, curvature = self.on_piece(index, numbers, r)
                    flags = np.zeros(len(r), bool)
                    rows.append((r, slope, curvature.astype(float), np.full(len(r), index), flags, flags))
            self._tables[numbers] = Table(*map(np.concatenate, zip(*rows, strict=True)))
        return self._tables[numbers]

    def subgradient(self, numbers: Arithmetic, place: Any, side: int) -> tuple[Any, Any]:
        """The slope and the curvature just below (-1) or just above (1) a place."""
        index = sum(end < place or (side > 0 and end == place) for end in self.ends(numbers)[1:-1])
        slope, curvature = self.on_piece(index, numbers, np.array([place], numbers.dtype))
        return slope[0], curvature[0]


_SIDES = ((0, -1), (-1, 1))


@lru_cache(maxsize=128)
def graph_of(loss: sp.Expr, values: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> Graph:
    return Graph(loss, dict(values))
