"""Arb's balls as a number type for the compiler.

A real ball (`arb`) encloses a value. A complex ball (`acb`), a "box", also vouches for analyticity: a function of a box
is finite only if the function is analytic on all of it. Comparisons are true only if they hold for every point, so they
are false for NaN; `contains` and `overlaps` are true for NaN, and are never used to accept anything.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from functools import reduce
from typing import Any

import gmpy2
import numpy as np
import sympy as sp
from flint import acb, arb, fmpq

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable
from ...core.exclusive import arb_precision
from ...core.named import Named
from ...core.program import Program
from ..precision import as_ball, ball_matrices

_SIGN_DIGITS = (30, 300, 10_000)

NO_BOX = acb(arb.nan(), arb.nan())


def _elementwise(real: Callable[..., arb], box: Callable[..., acb] = lambda *_: NO_BOX, arity: int = 1) -> Any:
    def one(*values: Any) -> Any:
        return (box if acb in map(type, values) else real)(*values)

    return np.frompyfunc(one, arity, 1)


def _real_sqrt(value: arb) -> arb:
    """A ball around [0, x] pokes below 0 by rounding. Only its other points have a real root."""
    return arb(0).union(value.upper().sqrt()) if value.is_finite() and not value > 0 else value.sqrt()


class Balls(Arithmetic):
    """Balls whose midpoints have `digits` digits, singly or in NumPy arrays of objects."""

    exp = _elementwise(arb.exp, acb.exp)
    log = _elementwise(arb.log, lambda box: box.log(analytic=True))
    sqrt = _elementwise(_real_sqrt, lambda box: box.sqrt(analytic=True))
    sin, cos = _elementwise(arb.sin, acb.sin), _elementwise(arb.cos, acb.cos)
    tanh = _elementwise(arb.tanh, acb.tanh)
    erf = _elementwise(arb.erf, acb.erf)
    erfc = _elementwise(arb.erfc, acb.erfc)
    # These have cuts or corners that Arb does not flag, so they vouch for no box.
    atan = _elementwise(arb.atan)
    loggamma = _elementwise(arb.lgamma)
    minimum = _elementwise(arb.min, arity=2)
    maximum = _elementwise(arb.max, arity=2)
    isfinite = np.vectorize(lambda ball: ball.is_finite(), otypes=[bool])

    def __init__(self, digits: int) -> None:
        self.digits, self.bits = digits, math.ceil(digits * math.log2(10))
        self.epsilon = arb((1, -self.bits))
        self._constants: dict[sp.Expr, arb] = {}

    def active(self) -> AbstractContextManager[Any]:
        return arb_precision(self.bits)

    def convert(self, value: Any) -> arb:
        if isinstance(value, sp.Expr):
            if value not in self._constants:
                self._constants[value] = self._constant(value)
            return self._constants[value]
        if isinstance(value, gmpy2.mpfr):
            return as_ball(value)
        return arb(str(value) if isinstance(value, Decimal) else value)

    def read(self, array: np.ndarray) -> Any:
        return self.array(map(repr, array.ravel().tolist())).reshape(array.shape)

    def product(self, left: Any, right: Any) -> Any:
        first, second = ball_matrices(left, right)
        return np.array((first * second).tolist(), dtype=object)

    def inverse(self, matrix: Any) -> Any:
        """Of one matrix. It is not finite unless the matrix is shown to be regular."""
        square, identity = ball_matrices(matrix, np.eye(len(matrix), dtype=object))
        return np.array(square.solve(identity, nonstop=True).tolist(), dtype=object)

    def step(self, value: Any) -> Any:
        raise NotComputable("a formula with a jump has no enclosure")

    def _constant(self, value: sp.Expr) -> arb:
        if value.is_Rational:
            return arb(fmpq(int(value.p), int(value.q)))
        named = {sp.pi: arb.pi, sp.E: arb.const_e, sp.oo: arb.pos_inf}
        if value in named:
            return named[value]()
        parts = [self.convert(part) for part in value.args]
        folds = {sp.Add: arb.__add__, sp.Mul: arb.__mul__, sp.Pow: arb.__pow__, sp.Min: arb.min, sp.Max: arb.max}
        if value.func in folds:
            return reduce(folds[value.func], parts)
        if value.func in (sp.exp, sp.log, sp.sin, sp.cos, sp.tanh, sp.atan, sp.erf, sp.erfc, sp.loggamma):
            return getattr(self, value.func.__name__)(*parts)
        if value.func is sp.Abs:
            return abs(parts[0])
        raise NotComputable(f"{value} is not known exactly, so nothing can be proved about it")


def compiled(expressions: Sequence[sp.Expr], inputs: Sequence[sp.Expr]) -> Program:
    """A program for balls. Python's ``**`` and ``abs`` would take a box across a cut or a corner in silence, so they
    are written with the logarithm and the maximum."""

    def guarded(part: sp.Expr) -> sp.Expr:
        if isinstance(part, sp.Abs):
            return sp.Max(part.args[0], -part.args[0], evaluate=False)
        return sp.exp(Named("power", part.exp * sp.log(part.base)))

    def silent(part: sp.Basic) -> bool:
        by_operator = part.is_Pow and not (part.exp.is_Rational and part.exp.q in (1, 2))
        return bool((by_operator or isinstance(part, sp.Abs)) and part.free_symbols)

    return Program([sp.S(expr).replace(silent, guarded) for expr in expressions], inputs)


class Centred:
    """An analytic function on boxes, by the tighter of its formula and the mean value theorem. The latter does not
    suffer when the variable occurs several times."""

    def __init__(self, expr: sp.Expr, slope: sp.Expr, variable: sp.Symbol) -> None:
        self._value, self._with_slope = compiled([expr], [variable]), compiled([expr, slope], [variable])

    def __call__(self, balls: Balls, boxes: Any) -> Any:
        centres = midpoints(boxes)
        plain, slope = self._with_slope(balls, boxes)
        return _tighter(plain + 0 * boxes, self._value(balls, centres)[0] + slope * (boxes - centres))


midpoints = np.frompyfunc(lambda ball: ball.real.mid(), 1, 1)
hull = np.frompyfunc(arb.union, 2, 1)
# Only the plain formula vouches for analyticity.
_tighter = np.frompyfunc(lambda plain, other: other if plain.is_finite() and other.rad() < plain.rad() else plain, 2, 1)


def around(centre: Any, radius: Any) -> Any:
    """Real balls that hold every number within `radius` of `centre`."""
    return centre + radius * arb(0, 1)


def sign(value: sp.Expr) -> int:
    """The proved sign of an exact number."""
    if value.is_Rational or value.is_infinite:
        return int(sp.sign(value))
    for digits in _SIGN_DIGITS:
        balls = Balls(digits)
        with balls.active():
            ball = balls.convert(value)
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        if sp.cancel(sp.expand(value)) == 0:
            return 0
    raise NotComputable(f"the sign of {value} could not be proved")
