"""A displayed formula in the shortest of a few equal forms, down to the coefficients of its matrices."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp

from ...core.checks import nodes
from ...core.entrywise import DiagonalPart
from ...core.implicit import Diag
from ...core.mean import Mean
from ...core.scalars import Dot, LogDet, Tr, power, product
from .. import short_form
from ..algebra.coefficients import Coefficient
from .tidy import collected, denominators

# Past these, a common denominator takes long to find and is never the shorter form.
_LONGEST, _MOST_DENOMINATORS, _MOST_TERMS = 300, 5, 60
# A product up to this length is also tried term by term.
_SHORT = 16


@lru_cache(maxsize=1 << 14)
def length(expr: sp.Basic) -> int:
    """The number of symbols that are printed, with one more for each level of a continued fraction."""
    if expr.is_Add:
        # The numerator 1 is printed too.
        return sum((length(term) or 1) + (term.is_Pow and bool(term.exp.is_negative)) for term in expr.args)
    if expr.is_Mul:
        return sum(length(factor) + factor.is_Add for factor in expr.args)
    if isinstance(expr, sp.Pow | sp.MatPow):
        is_nested = expr.exp.is_negative and not expr.is_Matrix and bool(denominators(expr.base))
        return length(expr.base) + expr.base.is_Add + length(expr.exp) + bool(is_nested)
    if isinstance(expr, sp.MatrixBase):
        return sum(length(entry) or 1 for entry in expr)
    if isinstance(expr, Tr | Dot | LogDet | sp.Function | sp.Transpose | DiagonalPart) and not hasattr(
        expr, "entry_name"
    ):
        return 1 + sum(map(length, expr.args))
    return 1 if expr.is_Matrix or hasattr(expr, "entry_name") else short_form.length(expr)


def replaced(expr: sp.Basic, rule: Mapping[Any, Any]) -> Any:
    """`expr` under `rule`, which leaves the shapes of matrices as they are."""
    if not expr.has_xfree(set(rule)) and not any(isinstance(key, sp.MatrixExpr) for key in rule):
        return expr
    leaves = {node: node for node in nodes(expr) if node.is_Matrix and not isinstance(node, (*COMPOUND, Diag))}
    return expr.xreplace({**leaves, **rule})


COMPOUND = sp.MatAdd, sp.MatMul, sp.MatPow, sp.Transpose, sp.MatrixBase, sp.BlockMatrix, DiagonalPart


def entries(expr: sp.Basic) -> Iterable[sp.Basic]:
    """The parts of `expr` that are printed."""
    return expr if isinstance(expr, sp.MatrixBase) else expr.args


def on_coefficients(matrix: sp.MatrixExpr, function: Callable[[sp.Expr], sp.Expr]) -> sp.MatrixExpr:
    """`matrix` with `function` applied to each scalar in it."""
    if isinstance(matrix, sp.MatrixBase):
        return matrix.applyfunc(function)
    if isinstance(matrix, sp.MatAdd):
        return sp.Basic.__new__(sp.MatAdd, *(on_coefficients(term, function) for term in matrix.args))
    if isinstance(matrix, sp.MatMul):
        scale, factors = matrix.as_coeff_matrices()
        return scaled(function(scale), [on_coefficients(factor, function) for factor in factors])
    if isinstance(matrix, sp.MatPow):
        return power(on_coefficients(matrix.base, function), matrix.exp)
    return matrix


def scaled(scale: sp.Expr, factors: list[sp.MatrixExpr]) -> sp.MatrixExpr:
    return product(factors if scale == 1 else [scale, *factors])


@lru_cache(maxsize=1 << 13)
def compact(expr: sp.Expr) -> sp.Expr:
    """An equal formula that is no longer."""
    if expr.is_Matrix:
        return on_coefficients(expr, compact)
    if expr.is_Atom or not isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function | Dot) or isinstance(expr, Mean):
        return expr
    args = [compact(arg) if isinstance(arg, sp.Expr) else arg for arg in expr.args]
    inner = expr if args == list(expr.args) else expr.func(*args)
    if not (_is_rational(inner) and 2 < length(inner) <= _LONGEST and _height(inner) and _shares_parts(inner)):
        return _signs_out(inner)
    if inner.is_Add and len(traces := {x for x in inner.atoms(Tr, Dot) if length(x) > 1}) > 1:
        terms = collected(inner, traces)
        if terms and len(terms) > 1:
            inner = min(inner, sp.Add(*(trace * compact(c) for trace, c in terms.items())), key=length)
    sums = [factor for factor in inner.args if factor.is_Add] if inner.is_Mul else []
    if len(sums) == 1 and length(inner) <= _SHORT:
        inner = min(inner, sp.Add(*(compact(inner / sums[0] * term) for term in sums[0].args)), key=length)
    # A sum that is kept whole, as 1 + delta often should be, is one more variable.
    forms = (_rewritten(inner, height) for height in range(min(_height(inner), 3)))
    return _signs_out(min(inner, *forms, key=length))


def _is_rational(expr: sp.Expr) -> bool:
    return bool(expr.is_Add or expr.is_Mul or (expr.is_Pow and (expr.exp.is_Integer or expr.base.is_Symbol)))


@lru_cache(maxsize=1 << 13)
def _height(expr: sp.Expr) -> int:
    """How deeply sums are nested."""
    return expr.is_Add + max(map(_height, expr.args)) if _is_rational(expr) else 0


def _shares_parts(expr: sp.Expr) -> bool:
    """Whether two of its terms or factors have a variable in common. If not, it is as short as they are."""
    parts = [_variables(arg) for arg in expr.args]
    return sum(map(len, parts)) > len(frozenset().union(*parts))


@lru_cache(maxsize=1 << 13)
def _variables(expr: sp.Expr) -> frozenset[sp.Expr]:
    return (
        frozenset().union(*map(_variables, expr.args))
        if _is_rational(expr)
        else frozenset([] if expr.is_Number else [expr])
    )


def _rewritten(expr: sp.Expr, height: int) -> sp.Expr:
    """In lowest terms, where the sums that are nested no deeper than `height` stay whole."""
    names: dict[sp.Expr, sp.Expr] = {}

    def hidden(part: sp.Expr) -> sp.Expr:
        if part.is_Atom:
            return part
        if _is_rational(part) and not (part.is_Add and _height(part) <= height):
            return part.func(*map(hidden, part.args))
        sign = -1 if part.is_Add and -part in names else 1
        return sign * names.setdefault(sign * part, sp.Symbol(f"#{len(names):02}"))

    plain = hidden(expr)
    if sum(base.is_Add for base in denominators(plain)) > _MOST_DENOMINATORS or len(plain.free_symbols) > 20:
        return expr
    try:
        value = Coefficient.of(plain)
    except ZeroDivisionError:
        return expr
    if value.ring is None or not value:
        return value.expr()
    if max(len(value.numerator), len(value.denominator or ())) > 5 * _MOST_TERMS:
        return expr
    meanings = {name: part for part, name in names.items()}
    generators = tuple(each.xreplace(meanings) for each in value.ring.generators)
    # Horner's rule does not make up for many more symbols.
    factors = (
        factor for part in (value.numerator, value.denominator) if part is not None for factor, _ in part.factor()[1]
    )
    if sum(bool(k) for factor in factors for powers in factor.monoms() for k in powers) > 1.5 * length(plain):
        return expr
    top = _nested(value.numerator, generators)
    bottom = sp.S.One if value.denominator is None else _nested(value.denominator, generators)
    if top is None or bottom is None:
        return expr
    whole = _signs_out(top / bottom)
    # 1 - p/n for (n - p)/n.
    return min(sp.Add(*(term / bottom for term in top.args)), whole, key=length) if top.is_Add else whole


def _nested(polynomial: Any, generators: tuple[sp.Expr, ...]) -> sp.Expr | None:
    """Factored, and each factor collected by Horner's rule in the variable that saves most."""
    number, factors = polynomial.factor()
    if any(len(factor) > _MOST_TERMS for factor, _ in factors):
        return None
    parts = [sp.Rational(int(number.p), int(number.q))]
    for factor, exponent in factors:
        terms = factor.to_dict()
        forms = [sp.Add(*(_monomial(powers, c, generators) for powers, c in terms.items()))]
        counts = [sum(bool(powers[k]) for powers in terms) for k in range(len(generators))]
        savings = sorted(((count - 1) * length(generators[k]), k) for k, count in enumerate(counts) if count > 1)
        for _, k in savings[-2 if len(terms) <= 6 else -1 :]:
            halves = ({powers: c for powers, c in terms.items() if bool(powers[k]) == side} for side in (True, False))
            first, second = (_nested(factor.context().from_dict(half), generators) for half in halves)
            forms += [] if first is None or second is None else [first + second]
        parts.append(min(forms, key=length) ** int(exponent))
    return sp.Mul(*parts)


def _monomial(powers: tuple[int, ...], number: Any, generators: tuple[sp.Expr, ...]) -> sp.Expr:
    factors = (generator ** int(k) for generator, k in zip(generators, powers, strict=True) if k)
    return sp.Mul(sp.Rational(int(number.p), int(number.q)), *factors)


def is_count(expr: sp.Expr) -> bool:
    """Whether it is made of sizes and whole numbers. SymPy's own deduction is slow."""
    return all(map(is_count, expr.args)) if expr.is_Add or expr.is_Mul else bool(expr.is_Atom and expr.is_integer)


def is_negated(expr: sp.Expr) -> bool:
    return bool(expr.as_coeff_Mul()[0].is_negative)


def _is_unsigned(total: sp.Expr) -> bool:
    """Whether a sum reads as well negated. A size less a number does not."""
    return any(map(is_negated, total.args)) and not (is_count(total) and total.as_coeff_Add()[0])


def _signs_out(expr: sp.Expr) -> sp.Expr:
    """Each factor with most of its terms added, or else its shortest; and a minus in front taken into a difference."""
    if not (expr.is_Mul or expr.is_Pow):
        return expr
    sign, factors = sp.S.One, []
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(expr)):
        if base.is_Add and exponent.is_Integer:
            balance = sum(1 if is_negated(term) else -1 for term in base.args)
            ranks = [(length(term), not is_count(term), is_negated(term)) for term in base.args]
            if not is_count(base) and (balance > 0 or (balance == 0 and min(ranks)[2])):
                sign, base = sign * sp.S.NegativeOne**exponent, -base
        factors.append((base, exponent))
    if is_negated(sign * sp.Mul(*(base for base, _ in factors if base.is_Number))):
        mixed = [k for wanted in (1, -1) for k, (base, power) in enumerate(factors) if base.is_Add and power == wanted]
        mixed.sort(key=lambda k: factors[k][0].as_coeff_Add()[0] != 0)  # 1 - c is the last to be turned
        if (k := next((k for k in mixed if _is_unsigned(factors[k][0])), None)) is not None:
            sign, factors[k] = -sign, (-factors[k][0], factors[k][1])
    return sp.Mul(sign, *(base**exponent for base, exponent in factors))
