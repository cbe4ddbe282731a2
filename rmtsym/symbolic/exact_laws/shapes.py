"""A function of independent factors as a chain of monotone maps, applied to a product of their powers if it can be."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import sympy as sp

from .factors import Factor
from .tidying import powers, tidy

_DEEPEST = 12
Exponents = dict[Factor, tuple[sp.Expr, sp.Expr]]
_Test = Callable[[sp.Expr], bool]


class Map(NamedTuple):
    """A "fraction" (a y + b)/(c y + d) with these `weights`, "exp", "log", or the "sine" of the angle of tangent y."""

    kind: Literal["fraction", "exp", "log", "sine", "tangent"]
    weights: tuple[sp.Expr, ...] = ()

    @property
    def inverse(self) -> "Map":
        if self.weights:
            a, b, c, d = self.weights
            return fraction(d, -b, -c, a)
        return next(pair[pair[0] == self] for pair in ((EXP, LOG), (SINE, TANGENT)) if self in pair)


EXP, LOG, SINE, TANGENT = Map("exp"), Map("log"), Map("sine"), Map("tangent")
Maps = tuple[Map, ...]


def fraction(a: object, b: object = 0, c: object = 0, d: object = 1) -> Map:
    return Map("fraction", tuple(map(sp.S, (a, b, c, d))))


def power(exponent: sp.Expr) -> Maps:
    return () if exponent == 1 else (fraction(0, 1, 1, 0),) if exponent == -1 else (LOG, fraction(exponent), EXP)


class Shape(NamedTuple):
    """The `maps`, from the innermost out, applied to the `core`."""

    maps: Maps
    core: sp.Expr


def exponents(expr: sp.Expr, factors: Sequence[Factor]) -> Exponents | None:
    """Those of each factor and of its companion, if `expr` is the product of their powers."""
    found, symbols = powers(expr), symbols_of(factors)
    pairs = {
        factor: (found.pop(factor.symbol, sp.S.Zero), found.pop(factor.companion, sp.S.Zero))
        for factor in factors
        if factor.kind != "normal"
    }
    found.pop(sp.S.One, None)
    is_plain = not found and not sp.Tuple(*pairs.values()).has(*symbols)
    return {factor: pair for factor, pair in pairs.items() if pair != (0, 0)} if is_plain else None


def normal_in(expr: sp.Expr, factors: Sequence[Factor]) -> sp.Symbol | None:
    """The one real normal factor, if `expr` is linear in it."""
    normals = [factor.symbol for factor in factors if factor.kind == "normal"]
    if len(normals) == 1 and normals[0].is_real and expr.is_polynomial(normals[0]) and expr.has(normals[0]):
        return None if tidy(expr.diff(normals[0])).has(normals[0]) else normals[0]
    return None


def modulated(expr: sp.Expr, factors: Sequence[Factor]) -> Iterator[tuple[Factor, sp.Expr, Exponents]]:
    """Each way to read `expr` as any function of one factor, times a product of powers of the others."""
    for outer in factors:
        if outer.kind != "normal" and outer.count is None:
            rest, own = expr.as_independent(outer.symbol, as_Add=False)
            found = exponents(rest, [factor for factor in factors if factor != outer])
            if found is not None and not own.has(*set(symbols_of(factors)) - outer.symbols):
                yield outer, own, found


def is_simple(expr: sp.Expr, factors: Sequence[Factor]) -> bool:
    """Whether it is a monotone function of a product, or of a normal whose mean holds at most one factor."""
    core = _peeled(expr, factors, lambda part: exponents(part, factors) is not None).core if factors else sp.S.One
    if (z := normal_in(core, factors)) is not None:
        return sum(map(tidy(core.xreplace({z: 0})).has, symbols_of(factors))) < 2
    return exponents(core, factors) is not None


def shape_of(expr: sp.Expr, factors: Sequence[Factor]) -> Shape:
    def is_product(part: sp.Expr) -> bool:
        return exponents(part, factors) is not None

    def is_modulated(part: sp.Expr) -> bool:
        return any(others for _, _, others in modulated(part, factors))

    shape = _peeled(expr, factors, is_product)
    return shape if is_product(shape.core) or normal_in(shape.core, factors) else _peeled(expr, factors, is_modulated)


def _peeled(expr: sp.Expr, factors: Sequence[Factor], is_core: _Test) -> Shape:
    maps: Maps = ()
    for _ in range(_DEEPEST):
        if (
            is_core(expr)
            or normal_in(expr, factors)
            or (found := next(_peelings(expr, factors, is_core), None)) is None
        ):
            break
        maps, expr = found.maps + maps, tidy(found.core)
    return Shape(maps, expr)


def symbols_of(factors: Sequence[Factor]) -> list[sp.Symbol]:
    return [symbol for factor in factors for symbol in factor.symbols]


def _peelings(expr: sp.Expr, factors: Sequence[Factor], is_core: _Test) -> Iterator[Shape]:
    symbols = symbols_of(factors)
    scale, rest = expr.as_independent(*symbols, as_Add=False)
    if scale != 1:
        yield Shape((fraction(scale),), rest)
    if isinstance(expr, sp.log | sp.exp):
        yield Shape((LOG if isinstance(expr, sp.log) else EXP,), expr.args[0])
    if isinstance(expr, sp.atanh):
        yield Shape((fraction(1, 1, -1, 1), LOG, fraction(sp.S.Half)), expr.args[0])
    found = powers(expr)
    if len(found) > 1 and all(isinstance(base, sp.exp) for base in found):
        yield Shape((EXP,), sp.Add(*(base.args[0] * k for base, k in found.items())))
    yield from _correlation(expr, factors)
    plain = {*symbols, *(factor.companion for factor in factors)}
    for base, k in found.items():
        if base.has(*symbols) and base not in plain and abs(k) != 1 and not sp.Tuple(*found.values()).has(*symbols):
            shares = {other: sp.cancel(own / k) for other, own in found.items() if other != base}
            if all(other.is_positive or (k.is_Integer and share.is_Integer) for other, share in shares.items()):
                yield Shape(power(k), base * sp.Mul(*(other**share for other, share in shares.items())))
    if expr.is_Add:
        logs = [log for log in expr.atoms(sp.log) if log.has(*symbols)]
        terms = sp.collect(sp.expand_mul(expr), logs, evaluate=False)
        shift = terms.pop(sp.S.One, sp.S.Zero)
        if terms and terms.keys() <= set(logs) and not sp.Tuple(shift, *terms.values()).has(*symbols):
            weight = next(iter(terms.values()))
            inner = sp.Mul(*(log.args[0] ** sp.cancel(w / weight) for log, w in terms.items()))
            yield Shape((LOG, fraction(weight, shift)), inner)
    yield from _fractional_linear(expr, factors, is_core)


def _correlation(expr: sp.Expr, factors: Sequence[Factor]) -> Iterator[Shape]:
    """l/sqrt(l^2 + r), with l linear in a normal, is the sine of the angle whose tangent is l/sqrt(r)."""
    for base, k in powers(expr).items():
        if k == -sp.S.Half and (z := normal_in(line := tidy(expr * sp.sqrt(base)), factors)) is not None:
            weight = tidy(base.diff(z, 2) / (2 * line.diff(z) ** 2))
            rest = tidy(base / weight - line**2) if weight != 0 else z
            if not weight.has(*symbols_of(factors)) and not rest.has(z) and rest.is_positive:
                yield Shape((SINE, fraction(1 / sp.sqrt(weight))), line / sp.sqrt(rest))


def _fractional_linear(expr: sp.Expr, factors: Sequence[Factor], is_core: _Test) -> Iterator[Shape]:
    """If f is such a function of a product, then that is (f - a)/(f - b), for two limits a and b of f."""
    symbols = symbols_of(factors)
    names: dict[sp.Expr, sp.Expr] = {}
    for part in _generators(expr, symbols):
        names[part] = 1 / names[1 / part] if 1 / part in names else sp.Dummy()
    top, bottom = sp.fraction(sp.together(expr.xreplace(names)))
    variables = [name for name in names.values() if name.is_Symbol]
    limits: dict[sp.Expr, None] = {}
    for name in variables:
        pair = [sp.Poly(side, name) for side in (top, bottom)]
        for degree in (max(side.degree() for side in pair), min(side.monoms()[-1][0] for side in pair)):
            above, below = (side.nth(degree) for side in pair)
            if below != 0 and not (limit := tidy(above / below)).has(*variables):
                limits[limit] = None
    trials = [(fraction(1, a), expr - a) for a in limits if a != 0]
    trials += [(fraction(a, 1, 1, 0), 1 / (expr - a)) for a in limits]
    trials += [(fraction(-b, a, -1, 1), (expr - a) / (expr - b)) for a in limits for b in limits if a != b]
    tried = [Shape((step,), tidy(inner)) for step, inner in trials]
    rests = [shape.core.as_independent(*symbols, as_Add=False)[1] for shape in tried]
    for is_simpler in (
        is_core,
        lambda rest: rest != expr and (rest in names or (rest.is_Add and rest.has(sp.log) and not expr.is_Add)),
        lambda rest: len(_sums(rest, factors)) < len(_sums(expr, factors)),
    ):
        yield from (shape for shape, rest in zip(tried, rests, strict=True) if is_simpler(rest))


def _sums(expr: sp.Expr, factors: Sequence[Factor]) -> set[sp.Expr]:
    return {total for total in expr.atoms(sp.Add) if total.has(*symbols_of(factors))} - {f.companion for f in factors}


def _generators(expr: sp.Expr, symbols: list[sp.Symbol]) -> dict[sp.Expr, None]:
    """The random parts in which `expr` is rational."""
    if not expr.has(*symbols):
        return {}
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return {part: None for arg in expr.args for part in _generators(arg, symbols)}
    return {expr: None}
