"""The range of a formula over boxes of its inputs, in intervals of doubles.

Arrays have one axis for the boxes, and one for each depth of traces and means: the outermost of those is the last.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, reduce
from operator import add, mul
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.kinks import CORNERS, indicator
from ...core.laws import Atoms, Law, SpectralLaw
from ...core.mean import Mean
from ...core.named import Named
from ...core.scalars import Dot, LogDet, Tr
from ...core.solution import Solution, outermost_solutions
from ...core.values import Values
from ..quadrature import rule
from .eigenbasis import Eigenbasis, NoRule, eigenbasis, leaves_of
from .intervals import UNDEFINED, WHOLE_LINE, Interval

_DEPTH = 3
_BATCH = 200_000  # entries that are worked on at once
_RISING = {
    sp.exp: np.exp, sp.tanh: np.tanh, sp.atan: np.arctan, sp.sinh: np.sinh, sp.asinh: np.arcsinh, sp.erf: special.erf,
    sp.sign: np.sign,
}  # fmt: skip
_free = lru_cache(maxsize=1 << 12)(lambda expr: frozenset(expr.free_symbols))

# The value of a formula at values, in doubles; and the interval that holds a solution there.
AtPoint = Callable[[sp.Expr, Values], complex]
Solve = Callable[[Solution, Values], Interval]


@dataclass
class _Scope:
    """`known` starts as the inputs that vary here. What depends on none of them is left to the `outer` scope."""

    known: dict[sp.Expr, Interval]
    outer: "_Scope | None" = None
    depth: int = 0
    is_careful: bool = True
    is_rough: bool = False  # whether a mean inside this one is
    own: frozenset[sp.Expr] = field(init=False)

    def __post_init__(self) -> None:
        self.own = frozenset(self.known)


class Ranges:
    """Formulas at `values`. It notes the most `entries` that a box has needed, whether some part `is_pointwise`, and
    whether a mean `is_rough`, so that its fixed rule gives only a few digits."""

    def __init__(self, values: Values, at_point: AtPoint, solve: Solve) -> None:
        self._values, self._at_point, self._solve = values, at_point, solve
        self._constants, self._basis = _Scope({}), cache(self._eigenbasis)
        self._is_complex = any(isinstance(v, complex) or getattr(v, "is_real", 1) is False for v in values.values())
        self.entries, self.is_pointwise, self.is_rough = 1, False, False

    def __call__(
        self, exprs: Sequence[sp.Expr], inputs: Mapping[sp.Expr, Interval], careful: bool = False
    ) -> list[Interval]:
        """Each input has one entry for each box. If `careful`, a rough mean is integrated between its kinks."""
        count, rows = max((len(box.lower) for box in inputs.values()), default=1), []
        size = max(1, _BATCH // self.entries)
        with DOUBLES.active():
            for start in range(0, count, size):
                place = (slice(start, start + size), *[None] * _DEPTH)
                boxes = {symbol: Interval(box.lower[place], box.upper[place]) for symbol, box in inputs.items()}
                scope, blank = _Scope(boxes, self._constants, 0, careful), np.zeros(min(size, count - start))
                found = (
                    self._pointwise(x, scope) if self._is_complex or x.has(sp.I) else self._of(x, scope) for x in exprs
                )
                rows.append([(np.ravel(each.lower) + blank, np.ravel(each.upper) + blank) for each in found])
        return [Interval(*ends) for ends in np.concatenate(rows, axis=2)]

    def _of(self, expr: sp.Expr, scope: _Scope) -> Interval:
        while scope.outer and scope.own.isdisjoint(_free(expr)):
            scope = scope.outer
        if expr not in scope.known:
            try:
                scope.known[expr] = self._by_rule(expr, scope)
            except NoRule as failure:
                if scope.depth:
                    raise
                scope.known[expr] = self._pointwise(expr, scope) + Interval(-failure.error, failure.error)
        return scope.known[expr]

    def _by_rule(self, expr: sp.Expr, scope: _Scope) -> Interval:
        if expr.is_Symbol or expr.is_Number or expr.is_NumberSymbol:
            return Interval.about(np.float64(self._values[expr] if expr.is_Symbol else expr))
        if isinstance(expr, Named):
            return self._of(expr.definition, scope)
        if isinstance(expr, Mean) and expr.law is not None:
            return self._mean(expr.law, scope, expr.variable, lambda inner: self._of(expr.integrand, inner), expr)
        if isinstance(expr, Tr | Dot | LogDet):
            return self._spectral(expr, scope)
        if isinstance(expr, sp.Piecewise):
            return self._cases(expr.args, scope)
        if expr.is_Pow:
            return self._power(self._of(expr.base, scope), expr.exp, scope)
        if expr.is_Add or expr.is_Mul:
            return reduce(add if expr.is_Add else mul, (self._of(part, scope) for part in expr.args))
        if isinstance(expr, sp.Min | sp.Max):
            pick, parts = (
                np.minimum if isinstance(expr, sp.Min) else np.maximum,
                [self._of(x, scope) for x in expr.args],
            )
            return Interval(reduce(pick, (x.lower for x in parts)), reduce(pick, (x.upper for x in parts)))
        if expr.func in _RISING:
            return self._of(expr.args[0], scope).rising(_RISING[expr.func])
        if expr.func in _FUNCTIONS:
            return _FUNCTIONS[expr.func](self._of(expr.args[0], scope))
        raise NoRule

    def _power(self, base: Interval, exponent: sp.Expr, scope: _Scope) -> Interval:
        if exponent.is_Symbol and isinstance(value := self._values.get(exponent), float | sp.Integer) and not value % 1:
            exponent = sp.Integer(int(value))
        if exponent.is_Rational and exponent.q <= 2:
            return (base.rising(np.sqrt, 0) if exponent.q == 2 else base).power(int(exponent.p))
        return (base.rising(np.log, 0) * self._of(exponent, scope)).rising(np.exp)

    def _cases(self, cases: Sequence[sp.Tuple], scope: _Scope) -> Interval:
        if not cases:
            return UNDEFINED
        value, holds = self._of(cases[0].expr, scope), self._of(indicator(cases[0].cond), scope)
        other = self._cases(cases[1:], scope)
        either = Interval(np.fmin(value.lower, other.lower), np.fmax(value.upper, other.upper))
        return value.where(holds.lower > 0.9, other.where(holds.upper < 0.1, either))

    def _eigenbasis(self, leaves: frozenset[sp.Expr], size: sp.Expr) -> Eigenbasis | None:
        try:
            return eigenbasis(list(leaves), self._values, self._values.size(size))
        except NoRule:
            return None

    def _spectral(self, expr: sp.Expr, scope: _Scope) -> Interval:
        size = expr.args[0].rows
        basis = self._basis(frozenset(leaf for matrix in expr.args for leaf in leaves_of(matrix)), size)
        if basis is None or scope.depth == _DEPTH:
            raise NoRule

        def term(entries: dict[sp.Expr, Interval]) -> Interval:
            product = reduce(mul, (self._entries(matrix, entries, scope) for matrix in expr.args))
            if isinstance(expr, LogDet) and ((product.upper < 0).any() and not basis.law):
                raise NoRule  # negative eigenvalues may come in pairs
            return product.rising(np.log, 0) if isinstance(expr, LogDet) else product

        if basis.law:
            leaf, law = basis.law
            return self._mean(law, scope, leaf, lambda at: term(basis.entries | at.known), expr) * self._of(size, scope)
        along = (..., *[None] * scope.depth)
        terms = term({leaf: entries.map(lambda end: end[along]) for leaf, entries in basis.entries.items()})
        return self._total(terms, basis.counts[along], scope)

    def _entries(self, matrix: sp.Expr, known: dict[sp.Expr, Interval], scope: _Scope) -> Interval:
        if not matrix.is_Matrix:
            return self._of(matrix, scope)
        if matrix not in known:
            if isinstance(matrix, sp.MatPow):
                known[matrix] = self._power(self._entries(matrix.base, known, scope), matrix.exp, scope)
            elif isinstance(matrix, sp.Identity | sp.ZeroMatrix):
                known[matrix] = self._of(sp.S(int(not matrix.is_ZeroMatrix)), scope)
            else:
                parts = (self._entries(part, known, scope) for part in matrix.args)
                known[matrix] = reduce(add if isinstance(matrix, sp.MatAdd) else mul, parts)
        return known[matrix]

    def _total(self, terms: Interval, weights: Any, scope: _Scope) -> Interval:
        self.entries = max(self.entries, int(np.prod(np.shape(terms.lower)[-_DEPTH:])))
        return terms.total(weights, -1 - scope.depth)

    def _mean(
        self, law: Law, scope: _Scope, variable: sp.Expr, integrand: Callable[[_Scope], Interval], expr: sp.Expr
    ) -> Interval:
        if scope.depth == _DEPTH or isinstance(law, SpectralLaw):
            raise NoRule
        nodes, axis = rule(law, DOUBLES, fineness=4.0 if scope.depth == 0 else 3.0, depth=2.0), -1 - scope.depth
        used = (nodes.weights > 0, *[None] * scope.depth)
        weights = nodes.weights[used]
        inner = _Scope({variable: Interval.about(nodes.points[used])}, scope, 1 + scope.depth)
        terms = integrand(inner)
        mean, size, below, above = self._total(terms, weights, scope), abs(terms).total(weights, axis).lower, 0.0, 0.0
        if not isinstance(law, Atoms):
            below, above = (_rule_error(end * weights, axis) for end in (terms.lower, terms.upper))
            self.is_rough |= expr.has(*CORNERS)
            inner.is_rough |= expr.has(*CORNERS) or not (above < 1e-13 * size).all()
        scope.is_rough |= inner.is_rough
        if inner.is_rough and scope.is_careful and not scope.depth:
            raise NoRule(np.nan_to_num(mean.radius + 1e-14 * size, nan=0.0, posinf=0.0))
        return Interval.rounded(mean.lower - below, mean.upper + above)

    def _pointwise(self, expr: sp.Expr, scope: _Scope) -> Interval:
        """From its values at the middle of each narrow box, and at the end of the box along each input."""
        inputs = {symbol: scope.known[symbol] for symbol in scope.own & _free(expr)}
        self.is_pointwise |= bool(inputs)
        if not isinstance(expr, Solution):
            bound = {mean.variable for mean in expr.atoms(Mean)}
            names = {node: sp.Dummy(real=True) for node in outermost_solutions(expr) if bound.isdisjoint(_free(node))}
            inputs |= {name: self._of(node, scope) for node, name in names.items()}
            expr = expr.xreplace(names)
        columns = np.broadcast_arrays(0.0, *(np.ravel(x) for box in inputs.values() for x in (box.middle, box.radius)))
        found = [
            self._near(expr, dict(zip(inputs, row[1::2], strict=True)), row[2::2])
            for row in np.column_stack(columns).tolist()
        ]
        ends = np.array([(each.lower, each.upper) for each in found]).T
        return Interval(*ends.reshape(2, -1, *[1] * _DEPTH))

    def _near(self, expr: sp.Expr, point: dict[sp.Expr, float], radii: list[float]) -> Interval:
        if np.isnan(radii).any():
            return UNDEFINED
        if not all(radius <= 1e-9 * abs(x) < np.inf for x, radius in zip(point.values(), radii, strict=True)):
            return WHOLE_LINE
        moved = [
            point | {symbol: point[symbol] + radius} for symbol, radius in zip(point, radii, strict=True) if radius
        ]
        centre, *others = (self._at(expr, Values(self._values | place)) for place in (point, *moved))
        return Interval.about(centre.middle, centre.radius + 2 * sum(abs(x.middle - centre.middle) for x in others))

    def _at(self, expr: sp.Expr, values: Values) -> Interval:
        try:
            if isinstance(expr, Solution):
                return self._solve(expr, values)
            value = self._at_point(expr, values)
        except NotComputable:
            return UNDEFINED
        if not np.isfinite(value):
            return WHOLE_LINE
        return UNDEFINED if value.imag else Interval.about(np.float64(value.real), 1e-14 * abs(value))


def _rule_error(terms: Any, axis: int) -> Any:
    """An estimate: how far the three rules of every third node lie apart, and what the outermost nodes still add."""
    terms = np.moveaxis(terms, axis, -1)
    spread = np.ptp([3 * terms[..., start::3].sum(-1) for start in range(3)], axis=0)
    error = spread + 100 * abs(terms[..., [0, -1]]).sum(-1)
    return np.expand_dims(np.where(np.isnan(error), np.inf, error), axis)


_FUNCTIONS: dict[Any, Callable[[Interval], Interval]] = {
    sp.Abs: abs,
    sp.log: lambda x: x.rising(np.log, 0),
    sp.cosh: lambda x: abs(x).rising(np.cosh),
    sp.erfc: lambda x: (-x).rising(lambda end: special.erfc(-end)),
    sp.sin: lambda x: x.wave(np.sin),
    sp.cos: lambda x: x.wave(np.cos),
    sp.Heaviside: lambda x: Interval.rounded(np.heaviside(x.lower, 0), np.heaviside(x.upper, 1)),
    sp.DiracDelta: lambda x: WHOLE_LINE.where(x.may_vanish, Interval.about(np.float64(0))),
}
