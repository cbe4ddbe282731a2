"""Traces and forms that a few directions dominate at the given values, so that their noise does not average out.

The trace of a word W in the limit of a form is the mean of g'Wg for a Gaussian vector g, which deviates from it by
about the Frobenius norm of W. That is a small share only if many eigenvalues of W count. The norms of the factors
cannot tell: a power of a matrix brings its spike forward, and a resolvent may take it back.
"""

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import is_random, nodes
from ...core.program import Program
from ...core.scalars import Tr
from ...symbolic.algebra.words import transpose
from ...symbolic.dyson.letters import Trace
from ...symbolic.dyson.system import System
from .point import SystemPoint

# The step of the differences, in Frobenius norms.
_STEP = 1e-3


def peak(expr: sp.Basic, peaks: Mapping[sp.Basic, float]) -> float:
    """The orders by which a product may exceed the root mean square of its singular values, given the `peaks` of its
    fixed matrices. An inverse is bounded, whatever spikes it holds."""
    if isinstance(expr, sp.MatPow):
        return max(float(expr.exp), 0) * peak(expr.base, peaks)
    if isinstance(expr, sp.MatrixSymbol) or expr.is_Atom:
        return peaks.get(expr, 0.0)
    return (max if expr.is_Add or expr.is_MatAdd else math.fsum)([0.0, *(peak(arg, peaks) for arg in expr.args)])


@lru_cache(maxsize=256)
def inverts_fixed(expr: sp.Expr) -> bool:
    """Whether a small eigenvalue of a fixed matrix can make a spike."""
    return any(isinstance(x, sp.MatPow) and x.exp.is_negative and not is_random(x) for x in nodes(expr))


class FewDirections:
    """At `point`. A word has few directions if its Frobenius norm is at least this `share` of its trace."""

    def __init__(self, system: System, point: SystemPoint, share: float) -> None:
        self._system, self._point, self._share = system, point, share
        self._deviation = cache(self._own_deviation)

    def deviation(self, node: sp.Expr, is_form: bool) -> Any:
        """What those words give to a form, by the slope of its limit in their traces. A trace of a large matrix has no
        Gaussian vector, and needs two such words, as in tr(A Z B Z'); so its limit counts by the second derivative."""
        system, limit = self._system, self._system.limits[node]
        # A trace that is written as a coefficient is no mean over a vector.
        written = system.needs(system.limits[x] for x in node.atoms(Tr) - {node} if x in system.limits)
        steps = {symbol: self._deviation(symbol) for symbol in system.relevant([limit])[1] - written}
        if not (steps := {symbol: step for symbol, step in steps.items() if np.any(step)}):
            return 0.0
        at = (self._moved(limit, {symbol: k * _STEP * step for symbol, step in steps.items()}) for k in (1, -1, 0))
        above, below, centre = at
        return abs(above - below) / (2 * _STEP) if is_form else abs(above - 2 * centre + below) / (2 * _STEP**2)

    def _own_deviation(self, symbol: sp.Symbol) -> Any:
        """The Frobenius norm of a large word that has few directions, with the sign of its trace. Otherwise 0."""
        meaning = self._system.algebra.meanings.get(symbol)
        if not isinstance(meaning, Trace) or any(x.rows in self._system.algebra.finite for x in meaning.word):
            return 0.0
        trace = self._point.scalar(symbol)
        norm = np.sqrt(abs(self._point.trace(meaning.word + transpose(meaning.word))))
        return np.where(norm >= self._share * abs(trace), np.copysign(norm, np.real(trace)), 0.0)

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
