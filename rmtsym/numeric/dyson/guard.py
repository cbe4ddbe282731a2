"""The orders of an equivalent, found again at the user's values.

On paper a fixed vector has a norm of order 1, and nothing cancels that is not written alike. The values may say
otherwise: b may have entries of order 1, a symbol c may be p/n, and a matrix may be one spike.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.laws import Law
from ...core.scalars import Dot, LogDet, Tr
from ...core.values import Blocks, Values
from ...symbolic.dyson.analysis import Analysis
from ...symbolic.dyson.cancellation import all_cancels
from ...symbolic.dyson.letters import Trace
from ...symbolic.dyson.new_point import check_test_sizes
from ...symbolic.dyson.scale import Scale
from ...symbolic.dyson.system import System
from .few_directions import FewDirections, amplifiers, suspects
from .point import SystemPoint

# A smaller dimension stands for its ratio to the others: the orders are then read as if it were this large.
LEAST_DIMENSION = 100
# A sum below this share of its terms is 0, but for rounding.
_ROUNDING = 1e-12


class Guard:
    """Refuses the values at which `exprs`, whose limits in `system` are `results`, do not concentrate."""

    def __init__(self, system: System, exprs: Sequence[sp.Expr], results: Sequence[sp.Expr]) -> None:
        self._system, self._exprs, self._scale = system, tuple(exprs), Scale(exprs)
        self._results = list(results)
        self._known = cache(lambda formulas: system.relevant(formulas)[1])
        self._elementary = list(sp.Tuple(*exprs).atoms(Tr, Dot, LogDet))
        self._spiked = lru_cache(maxsize=256)(partial(suspects, self._elementary))
        self._amplifiers = lru_cache(maxsize=256)(partial(amplifiers, self._elementary))
        self._leaves = sp.Tuple(*exprs).free_symbols | self._scale.growing
        self._in_logdets = set().union(*(node.free_symbols for node in sp.Tuple(*exprs).atoms(LogDet)))
        self._is_safe = lru_cache(maxsize=256)(self._is_safe_whatever_cancels)

    def formulas(self, given: Values) -> list[sp.Expr]:
        """The results, and the traces and forms that cancel from them but may be 0, if the values allow for those."""
        if not all(leaf in given and not isinstance(given[leaf], Law) for leaf in self._leaves):
            return self._results
        limits = self._system.limits
        return [*self._results, *(limits[node] for node in self._elementary if node in limits)]

    def check(self, given: Values, point: SystemPoint, columns: Mapping[sp.Symbol, Any]) -> None:
        """`point` holds the solution at each row of `columns`, the values of the parameters that vary."""
        check_test_sizes(self._exprs, {**given, **columns})
        for symbol in self._in_logdets & given.keys():
            if symbol.is_Symbol and np.any(np.imag(np.array(given[symbol], dtype=complex))):
                raise InputError(f"{symbol} stands in a logdet, which needs a positive matrix, so it must be real")
        least = min((abs(complex(size.xreplace(given))) for size in self._sizes(given)), default=LEAST_DIMENSION)
        base = max(least, LEAST_DIMENSION)

        def order(norm: float) -> float:
            found = round(math.log(norm, base), 1) if norm else -math.inf
            return found if least == base else max(found, 0.0)

        norms = {x: norms_of(given[x], x) for x in self._scale.leaves if x in given and x not in columns}
        fixed = {leaf: order(mean) for leaf, (mean, _) in norms.items()}
        peaks = frozenset((x, round(math.log(top, base), 2)) for x, (_, top) in norms.items() if top > 1)
        spiked, amplified = self._spiked(peaks), self._amplifiers(peaks)
        # In a small dimension, no reading is lowered by the zeros beside a spike.
        fixed |= {node: excess for node, excess in spiked.items() if least == base}
        known = self._known(tuple(self.formulas(given)))
        shares, few = _Shares(self._system, known, point), FewDirections(self._system, known, point, base, least)
        for row in range(max(map(len, columns.values()), default=1)):
            readings = fixed | {symbol: order(abs(column[row])) for symbol, column in columns.items()}
            noisy = {node: found for node, by in amplified.items() if (found := few.estimate(node, row, by))}
            noisy |= {node: found for node in spiked if (found := few.estimate(node, row))}
            if noisy or not self._is_safe(base, frozenset(readings.items())):

                def drop(formula: sp.Expr, terms: tuple[sp.Expr, ...], row: int = row) -> float:
                    share = np.ravel(shares.of(formula, terms))
                    share = share[row % len(share)]
                    if np.isnan(share) or (terms == (1,) and least < base):
                        return -math.inf
                    return math.inf if share <= _ROUNDING * (not terms) else -math.log(share, base)

                scale = self._scale.at(base, readings, noisy)
                scale.shortfall = math.log(base / least, base)
                self._analyse(scale, drop)

    def _sizes(self, given: Values) -> list[sp.Expr]:
        return [s for s in self._scale.sizes if all(x in given and not np.ndim(given[x]) for x in s.free_symbols)]

    def _is_safe_whatever_cancels(self, base: float, readings: frozenset[tuple[sp.Basic, float]]) -> bool:
        try:
            self._analyse(self._scale.at(base, dict(readings), {}), all_cancels, strictly=True)
        except NotComputable:
            return False
        return True

    def _analyse(self, scale: Scale, drop: Any, strictly: bool = False) -> None:
        analysis = Analysis(self._system, scale, drop)
        for expr in self._exprs:
            if not analysis.accepted(expr).converges and strictly:
                raise NotComputable("the error does not vanish")


class _Shares:
    """How much of a formula is left at `point`, against the terms that it is made of. `known` symbols have values."""

    def __init__(self, system: System, known: set[sp.Symbol], point: SystemPoint) -> None:
        self._system, self._known, self._point = system, known, point
        self.of, self._own = cache(self._of), cache(self._own_share)

    def _of(self, formula: sp.Expr, terms: tuple[sp.Expr, ...]) -> Any:
        """Against the largest of `terms`, or else against its own terms at any depth; NaN where that is not known."""
        if not self._system.needs([formula, *terms]) <= self._known:
            return np.nan
        try:
            if not terms:
                return self._own(formula)
            value, *parts = self._point([formula, *terms])
        except NotComputable:
            return np.nan  # it holds a function that only SymPy evaluates
        return _ratio(value, parts)

    def _own_share(self, formula: sp.Expr) -> Any:
        meaning, point = self._system.algebra.meanings.get(formula), self._point
        if isinstance(meaning, sp.Expr):
            return self._own(meaning)
        if isinstance(meaning, Trace):
            return _ratio(point.scalar(formula), [point.trace(meaning.word, moduli=True)])
        if formula.is_Mul or (formula.is_Pow and formula.exp.is_positive):
            return reduce(np.minimum, map(self._own, formula.args))
        if isinstance(formula, sp.log):
            return abs(point([formula])[0])
        if formula.is_number or formula.is_Pow:
            return float(formula != 0)
        if not formula.is_Add:
            return 1.0 * ((point.scalar(formula) if formula.is_Symbol else point([formula])[0]) != 0)
        parts = point(formula.args)
        # The sum is as sound as its largest term, and the others need not be looked at.
        leaders = np.unique(np.argmax(np.broadcast_arrays(*map(abs, parts)), axis=0))
        return np.minimum(_ratio(sum(parts), parts), reduce(np.maximum, (self._own(formula.args[k]) for k in leaders)))


def _ratio(value: Any, parts: Sequence[Any]) -> Any:
    largest = reduce(np.maximum, map(abs, parts))
    return abs(value) / np.where(largest == 0, 1, largest)


def norms_of(value: Any, leaf: sp.Basic) -> tuple[float, float]:
    """The length of a vector, or the root mean square of the singular values of a matrix; and about how many times
    that the largest singular value is."""
    if isinstance(value, Law):
        return 1.0, 1.0
    array, counts = (value.blocks, value.counts) if isinstance(value, Blocks) else (np.asarray(value)[None], [1])
    array = array.astype(complex if array.dtype == object else np.result_type(array, float), copy=False)
    squares = abs(array) ** 2
    total = squares.reshape(len(array), -1).sum(axis=1) @ np.array(counts, dtype=float)
    if not leaf.is_Matrix or 1 in leaf.shape or not total:
        return math.sqrt(total), 1.0
    mean = math.sqrt(total / (value.size if isinstance(value, Blocks) else min(value.shape)))
    return mean, (max(map(_top, array, squares)) if array.ndim == 3 else math.sqrt(squares.max())) / mean


def _top(matrix: Any, squares: Any) -> float:
    """A lower bound on the operator norm, by the power method from the longest row. It is sharp for a large spike."""
    vector = matrix[squares.sum(axis=1).argmax()].conj()
    for _ in range(2):
        vector = ((matrix @ (vector / (np.linalg.norm(vector) or 1))).conj() @ matrix).conj()
    return math.sqrt(np.linalg.norm(vector))
