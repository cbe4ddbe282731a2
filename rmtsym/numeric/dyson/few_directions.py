"""Traces and forms that a few directions dominate at the given values, so that their noise does not average out.

The trace of a word W in the limit of a form is the mean of g'Wg for a Gaussian vector g, which deviates from it by
about the Frobenius norm of W. That is a small share only if many eigenvalues of W count. The norms of the factors
cannot tell: a power of a matrix brings its spike forward, and a resolvent may take it back.

A form u' M A v with a random M deviates by about |u| |A v|/sqrt(p). If v lies along a spike of A, then A v is far
longer than the mean singular value of A suggests.
"""

import math
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.program import Program
from ...core.reality import is_nonnegative
from ...core.scalars import Dot, Tr
from ...symbolic.algebra.words import Word
from ...symbolic.dyson.finite_rank import as_row_times_column
from ...symbolic.dyson.letters import Fixed, Trace
from ...symbolic.dyson.system import System
from ...symbolic.orders import RESOLUTION, Estimate
from .point import SystemPoint

# The step of the differences, in Frobenius norms.
_STEP = 1e-3
# A product whose spikes stand this many orders above its bulk may be dominated by them.
_DOMINANT = 1 / 2 - RESOLUTION


def suspects(scalars: Iterable[sp.Expr], peaks: Iterable[tuple[sp.Basic, float]]) -> dict[sp.Expr, float]:
    """The random traces and forms that spikes may dominate, and by how many orders. `peaks` has those by which the
    norm of each fixed matrix exceeds the root mean square of its singular values."""
    known, random = dict(peaks), [node for node in scalars if isinstance(node, Tr | Dot) and is_random(node)]

    def peak(expr: sp.Basic) -> float:
        if isinstance(expr, sp.MatPow):
            # An inverse is bounded, whatever spikes it holds.
            return peak(expr.base) * float(expr.exp) if expr.exp.is_positive and expr.exp.is_number else 0.0
        parts = [known.get(expr, 0.0), *map(peak, expr.args)]
        return max(parts) if isinstance(expr, sp.Add) else sum(parts)

    def inverts_fixed(expr: sp.Expr) -> bool:
        """Then a small eigenvalue can make a spike, of a size that the peaks do not show."""
        return any(isinstance(x, sp.MatPow) and x.exp.is_negative and not is_random(x) for x in nodes(expr))

    found = {node: excess for node in random if (excess := peak(node)) >= _DOMINANT}
    return dict.fromkeys(filter(inverts_fixed, random), 0.0) | found


def amplifiers(scalars: Iterable[sp.Expr], peaks: Iterable[tuple[sp.Basic, float]]) -> dict[sp.Expr, frozenset]:
    """For each random form of either sign, the fixed matrices with spikes that stand outside its random factors."""
    spiked = {matrix for matrix, peak in peaks if peak >= RESOLUTION}

    def outside(expr: sp.Basic) -> set[sp.Basic]:
        if not is_random(expr):
            return spiked & expr.free_symbols
        is_open = isinstance(expr, sp.MatAdd | sp.MatMul | sp.Transpose | sp.Adjoint)
        is_open |= isinstance(expr, sp.MatPow) and bool(expr.exp.is_positive)
        return set().union(*map(outside, expr.args)) if is_open else set()

    forms = (node for node in scalars if spiked and isinstance(node, Tr | Dot) and is_random(node))
    found = {node: frozenset(outside(as_row_times_column(node))) for node in forms if not is_nonnegative(node)}
    return {node: matrices for node, matrices in found.items() if matrices}


class FewDirections:
    """At `point`, where the `known` symbols have values. Orders are powers of `base`, for which the `least` dimension
    stands."""

    def __init__(self, system: System, known: set[sp.Symbol], point: SystemPoint, base: float, least: float) -> None:
        self._system, self._known, self._point, self._base, self._least = system, known, point, base, least
        self._share = base**-RESOLUTION
        self._noise, self._deviation = cache(self._own_noise), cache(self._own_deviation)

    def estimate(self, node: sp.Expr, row: int, amplifiers: frozenset[sp.Basic] = frozenset()) -> Estimate | None:
        """The orders of a trace or a form at one `row` of the point, if its noise is about as large as its value.

        That is the noise which `amplifiers` magnify, if there are any, and else that of its traces."""
        try:
            value, deviation = (np.ravel(x)[row % np.size(x)] for x in self._noise(node, amplifiers))
        except NotComputable:
            return None  # its limit holds a function that only SymPy evaluates
        deviation *= math.sqrt(self._least / self._base)
        if not (deviation > 0 and deviation >= self._share * value):
            return None
        # Orders come in halves, and the constants of a resolvent must not pass for a slow decay.
        order = math.log(deviation, self._base)
        return Estimate(*[max(order, round(2 * order) / 2)] * 3)

    def _own_noise(self, node: sp.Expr, amplifiers: frozenset[sp.Basic]) -> tuple[Any, Any]:
        """The size of its limit, and the deviation that words of few directions give it."""
        system, limit = self._system, self._system.limits.get(node)
        if limit is None or not system.needs([limit]) <= self._known:
            return np.nan, 0.0
        # A trace that is written as a coefficient is no mean over a vector.
        written = system.needs(system.limits[x] for x in node.atoms(Tr) - {node} if x in system.limits)
        steps = {x: _STEP * self._deviation(x, amplifiers) for x in system.relevant([limit])[1] - written}
        if not (steps := {symbol: step for symbol, step in steps.items() if np.any(step)}):
            return np.nan, 0.0
        above, centre, below = (self._moved(limit, {x: k * step for x, step in steps.items()}) for k in (1, 0, -1))
        if amplifiers or sp.expand(as_row_times_column(node).rows) in system.algebra.finite:
            return abs(centre), abs(above - below) / (2 * _STEP)
        # The trace of a large matrix averages over one side, unless that has few directions too, as in tr(A Z B Z').
        return abs(centre), abs(above - 2 * centre + below) / (2 * _STEP**2)

    def _own_deviation(self, symbol: sp.Symbol, amplifiers: frozenset[sp.Basic]) -> Any:
        """That of a word, with the sign of its trace, or 0 if it is a small share of that."""
        meaning, finite = self._system.algebra.meanings.get(symbol), self._system.algebra.finite
        if not isinstance(meaning, Trace):
            return 0.0
        word = meaning.word
        start = next((k for k, letter in enumerate(word) if letter.rows in finite), None)
        if (start is None) == bool(amplifiers):
            return 0.0
        trace = self._point.scalar(symbol)
        size = self._point.norm(word) if start is None else self._amplified(word[start:] + word[:start], amplifiers)
        return np.where(size >= self._share * abs(trace), np.copysign(size, np.real(trace)), 0.0)

    def _amplified(self, form: Word, amplifiers: frozenset[sp.Basic]) -> Any:
        """The largest deviation that a random factor beside one of the `amplifiers` gives to the word of a form."""

        def beside(cut: int, step: int) -> Any:
            # A resolvent damps its own noise, whichever of its sides the spike lies on.
            size = self._point.norm(form[:cut]) * self._point.norm(form[cut:])
            is_last = isinstance(form[min(cut, cut + step)].base, Fixed) or not 0 < cut + step < len(form)
            return size if is_last else np.minimum(size, beside(cut + step, step))

        inner = enumerate(form[1:-1], 1)
        places = [k for k, x in inner if isinstance(x.base, Fixed) and x.base.node.free_symbols & amplifiers]
        sizes = [size for k in places for size in (beside(k, -1), beside(k + 1, 1))]
        return reduce(np.maximum, sizes, 0.0) / math.sqrt(self._least)

    def _moved(self, formula: sp.Expr, steps: Mapping[sp.Symbol, Any]) -> Any:
        """`formula` with its traces moved by `steps`. Each stage of unknowns follows by one pass of its equations."""
        system = self._system
        values = {symbol: self._point.scalar(symbol) + step for symbol, step in steps.items()}

        def of(expr: sp.Expr) -> Any:
            program, inputs = _program(expr)
            return program(DOUBLES, *map(scalar, inputs))[0]

        def scalar(symbol: sp.Symbol) -> Any:
            if symbol not in values and isinstance(meaning := system.algebra.meanings.get(symbol), sp.Expr):
                return named(meaning)
            return values[symbol] if symbol in values else self._point.scalar(symbol)

        named = cache(of)
        for stage in system.relevant([formula])[0]:
            values |= {unknown: of(system.equations[unknown]) for unknown in stage.unknowns}
            named.cache_clear()
        return of(formula)


@lru_cache(maxsize=1024)
def _program(expr: sp.Expr) -> tuple[Program, list[sp.Symbol]]:
    inputs = list(expr.free_symbols)
    return Program([expr], inputs), inputs
