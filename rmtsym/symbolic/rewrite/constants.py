"""Terms along the vector of ones, taken out of traces and forms.

A function with a mean adds a term of rank one that is far larger than its bulk. Inverses tame it by cancellations that
no bound on norms can see. So each scalar is written exactly in forms of the bulk, and those that a change of sign shows
to have the limit 0 are left out. The order of that error is read off one trial, in which each form is a random number
times its own power of a huge p.
"""

import math
import random
from functools import cache, reduce
from itertools import product
from operator import add, mul

import sympy as sp
from flint import fmpq

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.matrices import Ones, is_positive
from ...core.mean import Mean
from ...core.parse import shorten
from ...core.scalars import Dot, LogDet, Tr
from ..algebra.coefficients import Coefficient
from ..dyson.finite_rank import is_large
from ..dyson.new_point import rebuilt
from ..orders import NEVER, RESOLUTION, Estimate
from .magnitudes import Magnitudes
from .norms import UNKNOWN
from .woodbury import Marks, Unsplit, Woodbury, Word, nested

_ELEMENTARY = Tr, Dot, LogDet
# In a trial, p is 2 to this power.
_BITS = 256
# What is kept of a scalar: its bulk alone, the terms along ones too, or also those along the small vectors.
_BULK, _LARGE, _ALL = "bulk", "large", "all"


class ConstantTerms:
    """Scalars that hold ones, or the `small` vectors, in scalars that hold them only at the ends of forms."""

    def __init__(self, sizes: Magnitudes, small: set[sp.MatrixExpr]) -> None:
        self._sizes, self._reduced, self._names = sizes, cache(self._reduce), dict[sp.Expr, sp.Dummy]()
        self._marks = Marks(small, self._reduced)
        self._runs = {way: Woodbury(self._marks, self._symbolic, way == _ALL) for way in (_LARGE, _ALL)}
        self._ways: dict[sp.Expr, str] = {}
        self._trial = _Trial(self._marks, sizes, self._ways)

    def reduced(self, expr: sp.Expr) -> sp.Expr:
        found = self._reduced(expr)
        return found.xreplace({UNKNOWN: sp.S.Zero}) if found.has(UNKNOWN) else found

    def error(self, expr: sp.Expr, sizes: Magnitudes | None = None) -> Estimate | None:
        """The order of what `reduced` leaves out, on paper or at the `sizes` of some values. None if that counts."""
        trial = self._trial if sizes is None else _Trial(self._marks, sizes, self._ways)
        if any(isinstance(node, _ELEMENTARY) and node.has(UNKNOWN) for node in nodes(self._reduced(expr))):
            return None
        for scale in {node.as_coeff_matrices()[0] for node in nodes(expr) if isinstance(node, sp.MatMul)}:
            if scale.has(*_ELEMENTARY) and not trial.estimate(scale).concentrates:
                return None
        found = trial.estimate(expr)
        return found._replace(value=NEVER) if found.converges or found.concentrates else None

    def _reduce(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, _ELEMENTARY) and any(map(self._marks.is_marked, expr.args)):
            try:
                return self._shortest(expr)
            except Unsplit:
                self._ways.pop(expr, None)
                return expr
        return rebuilt(expr, [*map(self._reduced, expr.args)])

    def _shortest(self, expr: sp.Expr) -> sp.Expr:
        """Terms are left out while they stay within the error of a trace, or the fluctuation of a form."""
        is_trace, exact = is_large(expr, self._sizes.scale.finite), self._trial.exact(expr)
        within = _order(exact) + RESOLUTION - (1 if is_trace else 1 / 2)
        ways = [_BULK] * is_trace + [_LARGE, _ALL] * (not isinstance(expr, LogDet))
        way = next((x for x in ways if _order(self._trial.limit(expr, x) - exact) < within), ways[-1])
        self._ways[expr] = way
        if way == _BULK:
            return expr.func(self._marks.bulk(expr.arg))
        is_inner = isinstance(expr, Dot) and expr.left.rows != 1 and all(map(is_random, expr.args))
        if is_inner and self._trial.limit(expr, way):
            # Unless its large terms must cancel, a form stays one form, which is shorter and has sharper orders.
            sides, slight = (self._runs[way].column(side).items() for side in expr.args), self._slight(expr, within)
            found = Dot(*(nested({x: self._written(value) for x, value in side if x not in slight}) for side in sides))
            if self._trial.orders(found).gap < _order(exact) - RESOLUTION:
                return found
        return self._written(self._runs[way].elementary(expr))

    def _slight(self, form: Dot, within: float) -> set[Word]:
        """The words in the sides of `form` that add less than this order. There are none if a fixed vector meets the
        ones, since its values may make it long, and give it a mean."""
        sizes = {ones.rows for ones in form.atoms(Ones)}
        if any(x.cols == 1 and x.rows in sizes for x in form.atoms(sp.MatrixSymbol)):
            return set()
        return {word for word, order in self._trial.contributions(form).items() if order < within}

    def _written(self, value: Coefficient) -> sp.Expr:
        return value.expr().xreplace({name: node for node, name in self._names.items()})

    def _symbolic(self, expr: sp.Expr) -> Coefficient:
        rest = self._trial.vanished(expr)
        forms = (node for node in nodes(rest) if isinstance(node, _ELEMENTARY))
        return Coefficient.of(rest.xreplace({form: self._names.setdefault(form, sp.Dummy()) for form in forms}))


class _Trial:
    """Scalars as exact numbers, whose parts have the orders of `sizes`. `ways` says how each is reduced."""

    def __init__(self, marks: Marks, sizes: Magnitudes, ways: dict[sp.Expr, str]) -> None:
        self._marks, self._sizes, self._ways, self._random = marks, sizes.rounded(), ways, random.Random(0)
        self.value, self._drawn, self._both = cache(self._value), cache(self._draw), cache(self._pair)
        self._woodbury = Woodbury(marks, self.value)
        self._limits = {
            x: Woodbury(marks, lambda part: self.value(self.vanished(part)), x == _ALL) for x in (_LARGE, _ALL)
        }

    def vanished(self, expr: sp.Expr) -> sp.Expr:
        """Without the forms whose limit is 0."""
        forms = (node for node in nodes(expr) if isinstance(node, _ELEMENTARY) and self.orders(node).value == NEVER)
        return expr.xreplace(dict.fromkeys([*forms, UNKNOWN], sp.S.Zero))

    def limit(self, expr: sp.Expr, way: str) -> fmpq:
        return self.value(expr.func(self._marks.bulk(expr.arg))) if way == _BULK else self._limits[way].elementary(expr)

    def estimate(self, expr: sp.Expr) -> Estimate:
        """The orders of the reduced form of `expr`, and of its distance from `expr`."""
        exact, limit = self._both(expr)
        return Estimate(_order(limit), NEVER, _order(exact - limit))

    def orders(self, expr: sp.Expr) -> Estimate:
        return self._sizes.analysis.scalar(self._sizes.plain(expr))

    def exact(self, expr: sp.Expr) -> fmpq:
        """Of a trace, a form or a log det, with nothing left out."""
        if not isinstance(expr, LogDet):
            return self._woodbury.elementary(expr)
        if (bulk := self._marks.bulk(expr.arg)).is_ZeroMatrix or not is_positive(bulk):
            raise Unsplit
        return self.value(LogDet(bulk)) + self._drawn(expr, 0)

    def contributions(self, form: Dot) -> dict[Word, float]:
        """The order of the largest term of `form` that each word of its sides is in."""
        found: dict[Word, float] = {}
        for (u, a), (v, b) in product(*(self._woodbury.column(side).items() for side in form.args)):
            order = _order(a * b * self.value(self._marks.form(u, v)))
            found |= {word: max(order, found.get(word, NEVER)) for word in (u, v)}
        return found

    def _value(self, expr: sp.Expr) -> fmpq:
        """Of a rational function of parts that are taken apart no further."""
        scale, (base, exponent) = self._sizes.scale, expr.as_base_exp()
        if expr.is_Rational:
            # Beside sizes that are numbers, any number counts as a power of p.
            return fmpq(int(expr.p), int(expr.q)) * _power(scale.of_number(expr) if expr else 0)
        if expr.is_Add or expr.is_Mul:
            return reduce(add if expr.is_Add else mul, map(self.value, expr.args))
        if base.is_Symbol and (2 * exponent).is_Integer:
            return self._drawn(base, round(2 * max(scale.of_leaf(base), -8)) / 4) ** int(2 * exponent)
        if expr.is_Pow and exponent.is_Integer:
            return self.value(base) ** int(exponent)
        found = self.orders(expr)
        return self._drawn(expr, round(2 * max(found.value, found.gap, -64)) / 2)

    def _draw(self, expr: sp.Expr, order: float) -> fmpq:
        return fmpq(self._random.randrange(2**20, 2**21), 2**20) * fmpq(2) ** round(_BITS * order)

    def _pair(self, expr: sp.Basic) -> tuple[fmpq, fmpq]:
        """The values of `expr` and of its reduced form."""
        if not expr.has(*_ELEMENTARY, UNKNOWN):
            return (value := self.value(expr) if isinstance(expr, sp.Expr) else fmpq(1)), value
        if expr == UNKNOWN:
            return self.value(expr), fmpq(0)
        if isinstance(expr, _ELEMENTARY):
            if expr in self._ways:
                return self.exact(expr), self.limit(expr, self._ways[expr])
            return (value := self.value(self._marks.reduced(expr))), value
        parts = [*map(self._both, [expr.lhs - expr.rhs] if expr.is_Relational else expr.args)]
        if expr.is_Add or expr.is_Mul:
            exact, limit = (reduce(add if expr.is_Add else mul, each) for each in zip(*parts, strict=True))
            return exact, limit
        if isinstance(expr, Mean | sp.Abs):
            return abs(parts[0][0]), abs(parts[0][1])
        if expr.is_Pow and expr.exp.is_Rational:
            return self._raised(expr, *parts[0])
        # A step or a logarithm follows the relative gap of its argument, and any other function the gap.
        is_relative = isinstance(expr, sp.log | sp.sign | sp.Heaviside | sp.Rel)
        gaps = (abs((x - y) / (y or x) if is_relative else x - y) for x, y in parts if x != y)
        return (value := self._drawn(expr, 0)) * (1 + sum(gaps)), value

    def _raised(self, power: sp.Pow, exact: fmpq, limit: fmpq) -> tuple[fmpq, fmpq]:
        if power.exp < 0 and not (exact and limit):
            raise NotComputable(f"{shorten(power.base)} has the limit 0, so its inverse has no equivalent")
        if power.exp.is_Integer:
            return exact ** int(power.exp), limit ** int(power.exp)
        size = self._drawn(power, float(power.exp) * _order(limit or exact)) if limit or exact else limit
        return (size * exact / limit, size) if limit else (size, limit)


def _order(number: fmpq) -> float:
    return round(4 * (math.log2(abs(int(number.p))) - math.log2(int(number.q))) / _BITS) / 4 if number else NEVER


def _power(order: float) -> fmpq:
    return fmpq(2) ** (_BITS // 2 * round(2 * order))
