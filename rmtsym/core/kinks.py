"""Where a formula with min, max, abs, sign, Heaviside or Piecewise changes from one smooth piece to another."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import sympy as sp

from .arithmetic import DOUBLES, Arithmetic
from .errors import NotComputable
from .program import Program
from .zeros import Search, Unresolved, Zero, between, inside

HALF_LINE = (1e-300, 1e300)
CORNERS = (sp.Min, sp.Max, sp.Abs, sp.sign, sp.Heaviside, sp.Rel)


@dataclass(frozen=True)
class Kink:
    """The root of `condition`, a formula in `variable`, next to `place`."""

    place: float
    condition: sp.Expr
    variable: sp.Symbol

    @cached_property
    def _program(self) -> Program:
        return Program([self.condition, self.condition.diff(self.variable)], [self.variable])

    def locate(self, numbers: Arithmetic) -> Any:
        """The place to the accuracy of `numbers`. Each Newton step doubles the digits."""
        place = numbers.convert(self.place)
        for _ in range(0 if numbers is DOUBLES else numbers.digits.bit_length()):
            value, slope = self._program(numbers, place)
            place -= value / slope if value and slope else 0
        return place

    def __getstate__(self) -> dict[str, Any]:
        return {"place": self.place, "condition": self.condition, "variable": self.variable}


class SmoothPiece(NamedTuple):
    """A smooth `formula` that holds from `lower` to `upper`, and the `kink` at which it takes over."""

    lower: float
    upper: float
    formula: sp.Expr
    kink: Zero | None


def switches(corner: sp.Basic) -> list[sp.Expr]:
    """The formulas whose signs decide which branch a corner takes."""
    compares = isinstance(corner, sp.Min | sp.Max | sp.Rel)
    return [a - b for a, b in combinations(corner.args, 2)] if compares else [corner.args[0]]


def _branch(corner: sp.Basic, sign: Callable[[sp.Expr], int]) -> sp.Basic:
    best, *others = corner.args
    if isinstance(corner, sp.Min | sp.Max):
        for option in others:
            best = option if sign(option - best) == (-1 if isinstance(corner, sp.Min) else 1) else best
        return best
    side = sp.Integer(sign(*switches(corner)))
    if isinstance(corner, sp.Abs):
        return -best if side < 0 else best
    return corner.func(side, 0) if corner.is_Relational else corner.func(side, *others)


def followed(expr: sp.Expr, sign: Callable[[sp.Expr], int]) -> sp.Expr:
    """The smooth formula that `expr` follows at a place where each switch has this `sign`."""
    return expr.replace(lambda part: isinstance(part, CORNERS), lambda corner: _branch(corner, sign))


def piece(expr: sp.Expr, variable: sp.Symbol, place: float) -> sp.Expr:
    """The smooth formula that `expr` follows around `place`."""
    return followed(expr, lambda switch: int(sp.sign(switch.evalf(subs={variable: place}))))


def branches(expr: sp.Expr, most: int = 10_000) -> list[sp.Expr]:
    """Every smooth formula that `expr` might follow, wherever that may be. There may be no more than `most`."""
    corner = next((part for part in sp.preorder_traversal(expr) if isinstance(part, (*CORNERS, sp.Piecewise))), None)
    if corner is None:
        return [expr]
    if isinstance(corner, sp.Abs | sp.sign | sp.Heaviside):
        options = [_branch(corner, lambda _: 1), _branch(corner, lambda _: -1)]
    else:
        options = [arg.expr if corner.is_Piecewise else arg for arg in corner.args]
    found: list[sp.Expr] = []
    for option in options:
        if len(found := found + branches(expr.xreplace({corner: option}), most)) > most:
            raise NotComputable(f"it has more than {most} branches")
    return found


def pieces(expr: sp.Expr, search: Search, lower: float, upper: float) -> list[SmoothPiece]:
    """The smooth formulas that `expr` follows, in order."""
    found: list[SmoothPiece] = []
    for part in _pieces(SmoothPiece(lower, upper, expr, None), search, []):
        if found and found[-1].formula == part.formula:
            found[-1] = found[-1]._replace(upper=part.upper)
        else:
            found.append(part)
    return found


def _pieces(whole: SmoothPiece, search: Search, seen: list[Zero]) -> Iterator[SmoothPiece]:
    """`seen` gathers the zeros of the switches, also those too close together to hold a piece between them."""
    # The tests of a Piecewise come first, since a case need not be defined where it does not hold.
    start = next((part for part in sp.preorder_traversal(whole.formula) if part.is_Relational), whole.formula)
    corner = next((part for part in sp.postorder_traversal(start) if isinstance(part, CORNERS)), None)
    if corner is None:
        yield whole
        return
    ties = [zero for switch in switches(corner) for zero in search.zeros(switch, whole.lower, whole.upper)]
    seen += ties
    for lower, upper, kink in between(ties, whole.lower, whole.upper):
        branch = _branch(corner, partial(search.sign_at, place=inside(lower, upper)))
        formula = whole.formula.xreplace({corner: branch})
        yield from _pieces(SmoothPiece(lower, upper, formula, kink or whole.kink), search, seen)


def kinks(expr: sp.Basic, variable: sp.Symbol, support: Sequence[Any] = (0, math.inf)) -> list[Kink]:
    """The places inside `support` at which `expr` may have a kink or a jump, in increasing order."""
    size, found = sp.Dummy(positive=True), {Kink(0.0, variable, variable)} if support[0] < 0 < support[1] else set()
    expr = expr.xreplace({number: sp.Rational(number) for number in expr.atoms(sp.Float)})
    for side in (1, -1):
        least, greatest = sorted(side * float(end) for end in support)
        lower, upper = max(least * (1 + 1e-15), HALF_LINE[0]), min(greatest * (1 - 1e-15), HALF_LINE[1])
        zeros: list[Zero] = []
        try:
            if lower < upper:
                whole = SmoothPiece(lower, upper, expr.xreplace({variable: side * size}), None)
                list(_pieces(whole, Search(size, strict=False), zeros))
        except Unresolved:
            raise NotComputable(
                f"the kinks of {expr} could not be found: it is not real on the whole support, or its terms cancel"
            ) from None
        found |= {Kink(side * zero.upper, zero.factor.xreplace({size: side * variable}), variable) for zero in zeros}
    return sorted(found, key=lambda kink: kink.place)


def indicator(condition: sp.Basic) -> sp.Expr:
    """1 where `condition` holds and 0 elsewhere, written with Heaviside and sign."""
    condition = condition if condition.is_Relational else sp.to_nnf(condition, simplify=False)
    if isinstance(condition, sp.And | sp.Or):
        parts = [indicator(part) for part in condition.args]
        return sp.Mul(*parts) if isinstance(condition, sp.And) else 1 - sp.Mul(*(1 - part for part in parts))
    if isinstance(condition, sp.Eq | sp.Ne):
        a, b = condition.args
        are_signs = isinstance(a, sp.sign) and isinstance(b, sp.sign)
        # On -1, 0 and 1, this polynomial tells whether two numbers differ.
        differ = a**2 + b**2 - 3 * a**2 * b**2 / 2 - a * b / 2 if are_signs else sp.sign(a - b) ** 2
        return differ if isinstance(condition, sp.Ne) else 1 - differ
    if condition in (sp.true, sp.false):
        return sp.Integer(bool(condition))
    if not hasattr(condition, "gts"):
        raise NotComputable(f"a condition under a mean must be made of equations and inequalities; got {condition}")
    return sp.Heaviside(condition.gts - condition.lts, int(isinstance(condition, sp.Ge | sp.Le)))
