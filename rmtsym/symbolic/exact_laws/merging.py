"""Fewer factors, by the algebra of normal, Gamma and Beta variables. Each rule is tried, and kept if it is exact."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import NamedTuple

import sympy as sp

from .factors import Factor, NoReduction, Scalars
from .shapes import is_simple, normal_in
from .tidying import tidy

_MOST_FACTORS = 12
# The operations of one expression, and of all that are tried: a few seconds.
_LONGEST, _MOST_WORK = 200, 5000
_Images = dict[sp.Expr, sp.Expr]


class State(NamedTuple):
    """A function of independent `factors`, and the rules that led to it."""

    expr: sp.Expr
    factors: tuple[Factor, ...]
    rules: tuple[str, ...] = ()

    @property
    def everything(self) -> sp.Tuple:
        return sp.Tuple(self.expr, *(factor.noncentrality for factor in self.factors))

    def single(self, kind: str) -> list[Factor]:
        return [factor for factor in self.factors if factor.kind == kind and factor.count is None]


class Merger:
    def __init__(self, scalars: Scalars) -> None:
        self._scalars, self._work = scalars, 0

    def _spend(self, state: State) -> None:
        self._work += (size := sum(map(sp.count_ops, state.everything)))
        if size > _LONGEST or self._work > _MOST_WORK:
            raise NoReduction(f"its {len(state.factors)} factors do not merge within the limit on work")

    def __call__(self, state: State) -> State:
        if len(state.factors) > _MOST_FACTORS:
            raise NoReduction(f"it takes {len(state.factors)} factors, past the limit of {_MOST_FACTORS}")
        while (fewer := next(self._fewer(state), None) or next(self._regrouped(state), None)) is not None:
            state = fewer
        scalars, left = self._scalars, state.single("normal")
        if scalars.beta == 1 or not left:
            return state
        scalars.beta = 1
        images = {z.symbol: (scalars.normal() + sp.I * scalars.normal()) / sp.sqrt(2) for z in left}
        return self(self.moved(state, images, "a complex normal has independent real and imaginary parts"))

    def _fewer(self, state: State) -> Iterator[State]:
        for first, second in permutations(state.single("normal"), 2):
            yield from self._combination(state, first.symbol, second.symbol)
        for factor in state.single("normal"):
            yield from self._square(state, factor.symbol)
        pairs = [pair for pair in combinations(state.single("chi2"), 2) if _are_independent(*pair)]
        for first, second in pairs:
            yield from self._sum(state, first, second)
        for first, second in pairs:
            yield from self._ratio(state, *((first, second) if second.noncentrality == 0 else (second, first)))

    def moved(self, state: State, images: _Images, rule: str = "") -> State:
        self._spend(state)
        scalars = self._scalars
        images = {scalars.conjugate(old): scalars.conjugate(new) for old, new in images.items()} | images
        expr = tidy(state.expr.xreplace(images))
        scalars.factors |= {factor.symbol: factor for factor in state.factors}
        for symbol, factor in scalars.factors.items():
            if factor.noncentrality.has(*images):
                scalars.factors[symbol] = replace(factor, noncentrality=tidy(factor.noncentrality.xreplace(images)))
        return State(expr, tuple(scalars.used([expr])), (*state.rules, rule))

    def _slope(self, state: State, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
        """The first function that holds `symbol`, and its derivative."""
        self._spend(state)
        expr = next((expr for expr in state.everything if expr.has(symbol)), sp.S.Zero)
        return expr, expr.diff(symbol)

    def _fits(self, weight: sp.Expr, z: sp.Symbol) -> bool:
        """Whether it lies in the field of z."""
        return not z.is_real or tidy(weight - self._scalars.conjugate(weight)) == 0

    def _combination(self, state: State, z: sp.Symbol, w: sp.Symbol) -> Iterator[State]:
        conjugate = self._scalars.conjugate
        expr, slope = self._slope(state, z)
        both = z, w, conjugate(z), conjugate(w)
        if not expr.has(w) or _varies(weight := expr.diff(w) / slope, both) or (weight := tidy(weight)).has(*both):
            return
        if self._fits(weight, z) and not self.moved(state, {z: z - weight * w}).everything.has(w, conjugate(w)):
            length = tidy(sp.sqrt(tidy(1 + weight * conjugate(weight))))
            yield self.moved(state, {z: length * z, w: sp.S.Zero}, "a combination of normals is normal")

    def _square(self, state: State, z: sp.Symbol) -> Iterator[State]:
        scalars, mirror = self._scalars, self._scalars.conjugate(z)
        lines = (part.as_base_exp()[0] for part in sp.Mul.make_args(tidy(self._slope(state, mirror)[1])))
        lines = (line.args[0] if isinstance(line, sp.sign | sp.Abs) else line for line in lines)
        shifts = [tidy(line / line.diff(z) - z) for line in lines if line.has(z) and line.is_polynomial(z)]
        for shift in dict.fromkeys(
            [sp.S.Zero, *(shift for shift in shifts if self._fits(shift, z) and not shift.has(z, mirror))]
        ):
            square = tidy(shift * scalars.conjugate(shift))
            root, phase = sp.sqrt(scalars.square_norm(sp.S.One, square)), sp.Dummy() if scalars.beta == 2 else -1
            upright, turned = (
                self.moved(
                    state,
                    {mirror: root / turn - scalars.conjugate(shift)} | {z: root * turn - shift},
                    "the square of a normal is a chi-square",
                )
                for turn in (1, phase)
            )
            if upright.everything == turned.everything:
                yield upright

    def _sum(self, state: State, x: Factor, y: Factor) -> Iterator[State]:
        if not self.moved(state, {x.symbol: x.symbol - y.symbol}).everything.has(y.symbol):
            shift = tidy(x.noncentrality + y.noncentrality)
            total = self._scalars.add("chi2", x.degrees[0] + y.degrees[0], noncentrality=shift)
            yield self.moved(state, {x.symbol: total, y.symbol: sp.S.Zero}, "a sum of chi-squares is a chi-square")

    def _ratio(self, state: State, x: Factor, y: Factor) -> Iterator[State]:
        if y.noncentrality == 0:
            ratio = self._scalars.add("ratio", *x.degrees, *y.degrees, noncentrality=x.noncentrality)
            moved = self.moved(state, {x.symbol: ratio * y.symbol}, "a ratio of chi-squares is an F variable")
            if not moved.everything.has(y.symbol):
                yield moved

    def _regrouped(self, state: State) -> Iterator[State]:
        """Two chi-squares as their ratio and their sum, which are independent, if that leads somewhere."""
        if is_simple(state.expr, state.factors):
            return
        central = [factor for factor in state.single("chi2") if factor.noncentrality == 0]
        sums = state.everything.atoms(sp.Add) | ({state.expr} if normal_in(state.expr, state.factors) else set())
        for x, y in combinations(central, 2):
            if any(total.has(x.symbol) and total.has(y.symbol) for total in sums):
                ratio = self._scalars.add("ratio", *x.degrees, *y.degrees)
                share = self._scalars.add("chi2", x.degrees[0] + y.degrees[0]) / (1 + ratio)
                rule = "the ratio of two chi-squares is independent of their sum"
                moved = self.moved(state, {x.symbol: ratio * share, y.symbol: share}, rule)
                if is_simple(moved.expr, moved.factors) or next(self._fewer(moved), None):
                    yield moved


def _varies(expr: sp.Expr, symbols: tuple[sp.Expr, ...]) -> bool:
    """Whether two values show that it depends on `symbols`. That is far quicker than to put it in lowest terms."""
    point = {symbol: sp.Float(math.sqrt(k + 2.1), 30) for k, symbol in enumerate(sp.ordered(expr.free_symbols))}
    moved = {symbol: point[symbol] + 1 / point[symbol] for symbol in symbols if symbol in point}
    first, second = (expr.xreplace(values).evalf() for values in (point, point | moved))
    return bool((abs(first - second) - 1e-9 * (1 + abs(first))).is_positive)


def _are_independent(x: Factor, y: Factor) -> bool:
    return not (x.noncentrality.has(y.symbol) or y.noncentrality.has(x.symbol))
