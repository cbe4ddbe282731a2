"""The shortest of a few equal forms of a formula. Cancelling on paper also spares cancelling in floating point."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache

import sympy as sp

from ...core.scalars import LogDet
from ..algebra.coefficients import Coefficient

# A formula with at most this many leaves is written wherever it is used.
SHORT = 4
# Past these, a common denominator takes long to find and is never the shorter form.
MOST_LEAVES, MOST_DENOMINATORS, MOST_SYMBOLS, MOST_TERMS = 200, 4, 12, 400


# A formula repeats its parts, so that written out it can be exponentially longer than it is in memory.
@lru_cache(maxsize=1 << 16)
def size(expr: sp.Expr) -> int:
    """The number of leaves, a trace or a mean counting for three."""
    if expr.is_Atom:
        return 0 if expr == -1 else 1
    return sum(map(size, expr.args)) if expr.is_Add or expr.is_Mul or expr.is_Pow else 3


def tidy(expr: sp.Expr, leading: Collection[sp.Symbol]) -> sp.Expr:
    """`expr` as it is, factored, or collected in the symbols `leading` with factored coefficients."""
    if size(expr) > 3 * MOST_LEAVES:
        return expr
    forms = [expr]
    terms = collected(expr, set(leading))
    if terms is not None:
        groups: dict[sp.Expr, list[sp.Expr]] = {}
        for monomial, coefficient in terms.items():
            number, rest = lowest(coefficient).as_coeff_Mul()
            groups.setdefault(rest, []).append(number * monomial)
        forms.append(sp.Add(*(rest * sp.Add(*monomials) for rest, monomials in groups.items())))
        forms.append(lowest(expr))
    return min(reversed(forms), key=size)


def slope_of(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative. SymPy's own walks a repeated part each time, and every factor of a product."""

    @cache
    def slope(part: sp.Expr) -> sp.Expr:
        if part.is_Atom:
            return sp.S(int(part == symbol))
        if isinstance(part, sp.log) and _is_modulus(part.args[0]):
            # That of a pivot in the log det of a positive matrix, where the phases add up to a constant.
            inside = part.args[0].replace(sp.Abs, lambda argument: argument)
            return slope(inside) / inside
        slopes = [slope(arg) for arg in part.args]
        if part.is_Add:
            return sp.Add(*slopes)
        if part.is_Mul:
            args = part.args
            return sp.Add(*(sp.Mul(*args[:k], each, *args[k + 1 :]) for k, each in enumerate(slopes) if each != 0))
        if part.is_Pow and slopes[1] == 0:
            return part.exp * part.base ** (part.exp - 1) * slopes[0]
        return part.diff(symbol)

    return slope(expr)


def tidy_logs(expr: sp.Expr, positive: Collection[sp.Expr]) -> sp.Expr:
    """`expr` with each log|x| split over the factors of x, and equal logs collected. `positive` need no modulus."""

    def modulus(factor: sp.Expr) -> sp.Expr:
        return next((known for known in positive if known in (factor, -factor)), sp.Abs(factor))

    def split(log: sp.log) -> sp.Expr:
        # A product of moduli is the modulus of the product.
        parts = (factor.as_base_exp() for factor in sp.Mul.make_args(log.args[0]))
        inside = sp.Mul(*((base.args[0] if isinstance(base, sp.Abs) else base) ** power for base, power in parts))
        factors = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(inside)))
        return sp.Add(*(power * sp.log(modulus(base)) for base, power in factors))

    logs = {log: split(log) for log in expr.atoms(sp.log) if log.has(sp.Abs) and _is_modulus(log.args[0])}
    if not logs:
        return expr
    expr = expr.xreplace(logs)
    terms = collected(expr, expr.atoms(sp.log, LogDet))
    if terms is None:
        return expr
    return sp.Add(*(Coefficient.of(coefficient).expr() * log for log, coefficient in terms.items()))


def _is_modulus(expr: sp.Expr) -> bool:
    parts = [factor.as_base_exp() for factor in sp.Mul.make_args(expr)]
    return all(power.is_Integer and (isinstance(base, sp.Abs) or base.is_positive) for base, power in parts)


@lru_cache(maxsize=1 << 14)
def lowest(expr: sp.Expr) -> sp.Expr:
    """`expr` in lowest terms and factored, unless that is longer or would take long."""
    if (
        expr.is_Atom
        or size(expr) > MOST_LEAVES
        or sum(base.is_Add for base in denominators(expr)) > MOST_DENOMINATORS
        or len(expr.free_symbols) > MOST_SYMBOLS
    ):
        return expr
    fraction = Coefficient.of(expr)
    return expr if fraction.is_longer(MOST_LEAVES) else min(fraction.expr(), expr, key=size)


def denominators(expr: sp.Basic) -> set[sp.Expr]:
    return {part.base for part in expr.atoms(sp.Pow) if part.exp.is_negative}


def collected(expr: sp.Expr, leading: set[sp.Expr]) -> dict[sp.Expr, sp.Expr] | None:
    """Coefficients by monomial, or None if there are too many."""
    if not expr.has_xfree(leading):
        return {sp.S.One: expr}
    if expr.is_Pow and expr.exp.is_Integer and 1 < expr.exp < 5:
        factors = [expr.base] * int(expr.exp)
    elif expr.is_Add or expr.is_Mul:
        factors = expr.args
    else:
        return {expr: sp.S.One}
    total: dict[sp.Expr, sp.Expr] = {} if expr.is_Add else {sp.S.One: sp.S.One}
    for factor in factors:
        terms = collected(factor, leading)
        if terms is None or len(terms) * (1 if expr.is_Add else len(total)) > MOST_TERMS:
            return None
        if expr.is_Add:
            pairs = list(terms.items())
        else:
            pairs, total = [(u * v, a * b) for u, a in total.items() for v, b in terms.items()], {}
        for monomial, coefficient in pairs:
            total[monomial] = total.get(monomial, sp.S.Zero) + coefficient
    return total


@lru_cache(maxsize=1 << 12)
def by_sizes(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The factors of a product that are numbers, sizes or sums of sizes, which are never 0, and the others."""

    def is_size(factor: sp.Expr) -> bool:
        base, exponent = factor.as_base_exp()
        terms = sp.Add.make_args(base)
        is_count = all(term.is_Integer or (term.is_integer and term.is_positive) for term in terms)
        return bool(factor.is_number or (exponent.is_Rational and is_count))

    sizes, others = sp.sift(sp.Mul.make_args(expr), is_size, binary=True)
    return sp.Mul(*sizes), sp.Mul(*others)


def determinant(rows: Sequence[Sequence[sp.Expr]], name: Callable[[sp.Expr], sp.Expr] = lambda expr: expr) -> sp.Expr:
    """By Laplace's rule. Written out, k rows have k! terms, so a large one needs a `name` for each entry and minor."""
    entries = [[entry if entry.is_Atom else name(entry) for entry in row] for row in rows]

    @cache
    def minor(columns: tuple[int, ...]) -> sp.Expr:
        if not columns:
            return sp.S.One
        row = entries[-len(columns)]
        places = (k for k, column in enumerate(columns) if row[column] != 0)
        total = sp.Add(*((-1) ** k * row[columns[k]] * minor(columns[:k] + columns[k + 1 :]) for k in places))
        return name(total) if total.is_Add else total

    return minor(tuple(range(len(rows))))
