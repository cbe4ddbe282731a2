"""A formula as a paper would give it: common factors outside, and n - p - 1 or 1 - c in place of their negatives.

A formula is read as a sum of products of traces, forms and logarithms, each with a rational coefficient in
irreducible factors. A step is taken only if it lowers the `length`, and a formula too long to read is left alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from math import comb, gcd, lcm, prod
from operator import mul
from typing import Any, NamedTuple

import sympy as sp

from ..core.named import Bracket, Named
from ..core.scalars import product
from .algebra.atoms import opaque
from .algebra.coefficients import Coefficient
from .algebra.polynomial import ATOMIC, Polynomial
from .algebra.words import Word

# A sum of more terms is left as it is. Only in a sum of few is each coefficient looked into.
MOST_TERMS, _FEW_TERMS = 60, 16
# The most terms that multiplying out a formula may give, and the greatest length at which it is tried.
_MOST_PRODUCTS, _LONGEST = 10**6, 1000
# Brackets around some of the terms of a sum must save this much length.
_WORTH_BRACKETS = 3
# What holds one of these is not part of a coefficient.
_ATOMS = (*ATOMIC, Named, sp.Function)


class _Term(NamedTuple):
    """A number times a product of powers."""

    number: sp.Rational
    powers: dict[sp.Expr, Any]

    def over(self, other: "_Term") -> "_Term":
        powers = self.powers | {base: self.powers.get(base, 0) - k for base, k in other.powers.items()}
        return _Term(self.number / other.number, {base: k for base, k in powers.items() if k})

    def expr(self, *more: sp.Expr) -> sp.Expr:
        return sp.Mul(self.number, *(base**k for base, k in self.powers.items()), *more)


def short_form(expr: sp.Expr, conditions: Iterable[sp.Basic] = ()) -> sp.Expr:
    """A scalar that equals `expr`, and is no longer. Traces and the arguments of functions stay as they are.

    The `conditions`, such as n > p + 3, say which way round to write a difference.
    """
    if expr.is_Matrix or length(expr) > _LONGEST or expr.has(sp.Float, sp.Order, sp.nan, sp.zoo, sp.oo, -sp.oo):
        return expr
    denominators = {node for node in expr.atoms(sp.Pow) if node.exp.is_negative}
    if _products(expr) * prod(map(_products, denominators)) > _MOST_PRODUCTS or _products(expr, True) > 10 * MOST_TERMS:
        return expr
    return min(short_sum(_read(expr), conditions), expr, key=length)


def short_sum(polynomial: Polynomial, conditions: Iterable[sp.Basic] = ()) -> sp.Expr:
    """The short form of a scalar or a matrix in normal form."""
    if len(polynomial.terms) > MOST_TERMS or all(value.ring is None for value in polynomial.terms.values()):
        return polynomial.expr()
    gaps = (each.gts - each.lts for each in conditions if isinstance(each, sp.StrictGreaterThan | sp.StrictLessThan))
    positive = frozenset(gap.as_coeff_Add()[1] for gap in gaps if not gap.is_Matrix)
    by_word = defaultdict[Word, list[_Term]](list)
    for (atoms, word), value in polynomial.terms.items():
        factors = _shortest_factors(value, positive) if len(polynomial.terms) <= _FEW_TERMS else value.factors()
        by_word[word].append(_term([*factors, *(atom.node**k for atom, k in Counter(atoms).items())], positive))
    if polynomial.shape is None:
        return _factored(by_word[()], positive)
    common = (
        _common([term for terms in by_word.values() for term in terms]) if len(by_word) > 1 else _Term(sp.S.One, {})
    )
    matrices = []
    for word, terms in by_word.items():
        scale = _factored([term.over(common) for term in terms], positive)
        matrix = product([part.node for part in word] or [sp.Identity(polynomial.shape[0])])
        matrices.append(sp.MatMul(scale, matrix).doit(deep=False))
    return sp.MatMul(common.expr(), sp.MatAdd(*matrices).doit(deep=False)).doit(deep=False)


@lru_cache(maxsize=1 << 14)
def length(expr: sp.Basic) -> int:
    """The number of symbols, numbers and pairs of brackets. A sign counts for nothing, and so does a factor 1."""
    if expr.is_Rational:
        return int(abs(expr.p) != 1) + int(expr.q != 1)
    if expr.is_Add:
        return sum(length(term) or 1 for term in expr.args)
    if expr.is_Mul:
        return sum(length(factor) + factor.is_Add for factor in expr.args)
    if expr.is_Pow:
        return length(expr.base) + expr.base.is_Add + length(expr.exp)
    is_name = isinstance(expr, sp.MatrixSymbol | Named) and not isinstance(expr, Bracket)
    return 1 if is_name else 1 + sum(map(length, expr.args))


def _products(expr: sp.Expr, of_atoms: bool = False) -> int:
    """A bound on the number of terms when all is multiplied out, or only all that holds traces and logarithms."""
    if of_atoms and not expr.has(*_ATOMS):
        return 1
    if expr.is_Add or expr.is_Mul:
        counts = [_products(arg, of_atoms) for arg in expr.args]
        return sum(counts) if expr.is_Add else prod(counts)
    if expr.is_Pow and expr.exp.is_Rational and not of_atoms:
        degree, terms = int(abs(expr.exp)) + 1, min(_products(expr.base), _MOST_PRODUCTS)
        return comb(degree + terms - 1, degree) if degree < MOST_TERMS else _MOST_PRODUCTS + 1
    return 1


def _read(expr: sp.Expr) -> Polynomial:
    if not expr.has(*_ATOMS):
        return Polynomial.scalar(Coefficient.of(expr))
    if expr.is_Add or expr.is_Mul:
        parts = list(map(_read, expr.args))
        return Polynomial.sum(parts) if expr.is_Add else reduce(mul, parts)
    is_whole_power = expr.is_Pow and expr.exp.is_Integer and expr.exp > 0
    return Polynomial.scalar(1, (opaque(expr.base),) * int(expr.exp) if is_whole_power else (opaque(expr),))


def _term(factors: Iterable[sp.Expr], positive: frozenset[sp.Expr]) -> _Term:
    number, powers = sp.S.One, defaultdict[sp.Expr, Any](int)
    for factor in factors:
        base, k = factor.args if factor.is_Pow and factor.exp.is_Rational else (factor, sp.S.One)
        if factor.is_Rational:
            number *= factor
        elif k.is_Integer and base.is_Add and _is_backwards(base, positive):
            number *= sp.S.NegativeOne**k
            powers[-base] += int(k)
        else:
            powers[base] += int(k) if k.is_Integer else k
    return _Term(number, {base: k for base, k in powers.items() if k})


@lru_cache(maxsize=1 << 12)
def _is_backwards(total: sp.Add, positive: frozenset[sp.Expr]) -> bool:
    """Whether a sum reads better negated: p - n + 1 where n > p is known, and c - 1 unless c is a size."""
    # Term by term, since SymPy finds the sign of a sum from the roots of its derivative.
    if all(term.is_positive for term in total.args) or all(term.is_negative for term in total.args):
        return bool(total.args[0].is_negative)
    constant, rest = total.as_coeff_Add()
    if rest in positive or (positive and -rest in positive):
        return rest not in positive
    return bool(constant < 0 and not rest.is_Add and not all(symbol.is_integer for symbol in rest.free_symbols))


def _factored(terms: list[_Term], positive: frozenset[sp.Expr]) -> sp.Expr:
    """The sum, with what its terms share outside."""
    common = terms[0] if len(terms) == 1 else _common(terms)
    rest = _grouped([term.over(common) for term in terms], positive) if len(terms) > 1 else sp.S.One
    if common.number < 0:
        # A difference whose sign is not known can take the minus.
        for base in sp.ordered(base for base, k in common.powers.items() if base.is_Add and k % 2 == 1):
            if base.as_coeff_Add()[1] not in positive and not (base.is_integer or base.is_positive):
                k = common.powers[base]
                return common.over(_Term(sp.S.NegativeOne, {base: k})).expr((-base) ** k, rest)
    return common.expr(rest)


def _common(terms: list[_Term]) -> _Term:
    """The factor to take out of a sum. A denominator that most terms have comes out too, and multiplies the rest."""
    powers = {}
    for base in {base for term in terms for base in term.powers}:
        exponents = Counter(term.powers.get(base, 0) for term in terms)
        # The least exponent leaves no fraction inside.
        k = min(exponents)
        saving = sum(count * (_cost(base, own) - _cost(base, own - k)) for own, count in exponents.items())
        is_usual = k > 0 or (2 * exponents[k] >= len(terms) >= 4 * exponents[0])
        if k and is_usual and saving >= _cost(base, k):
            powers[base] = k
    if not powers:
        # SymPy would multiply a number back into the sum.
        return _Term(sp.S.One, {})
    numbers = [term.number for term in terms]
    top, bottom = gcd(*(x.p for x in numbers)), lcm(*(x.q for x in numbers))
    choices = sp.Rational(top, bottom), sp.Rational(top, gcd(*(x.q for x in numbers))), sp.S.One
    number = min(choices, key=lambda choice: length(choice) + sum(length(x / choice) for x in numbers))
    return _Term(-number if max(numbers) < 0 else number, powers)


def _cost(base: sp.Expr, k: Any) -> int:
    return length(base) + base.is_Add + (abs(k) != 1) if k else 0


def _grouped(terms: list[_Term], positive: frozenset[sp.Expr]) -> sp.Expr:
    """The sum, with a bracket for each set of terms that share enough of their coefficients."""
    parts: list[sp.Expr] = []
    while len(terms) > 2 or (parts and len(terms) == 2):
        sharing = defaultdict[tuple[sp.Expr, Any], list[_Term]](list)
        for term in terms:
            for factor in term.powers.items():
                sharing[factor].append(term)
        # Nested brackets of traces would be shorter, but harder to read.
        savings = {key: _saving(group) for key, group in sharing.items() if len(group) > 1 and _is_scalar(key[0])}
        if (most := max(savings.values(), default=0)) < _WORTH_BRACKETS:
            break
        base, k = next(sp.ordered(key for key, saving in savings.items() if saving == most))
        parts.append(_factored(sharing[base, k], positive))
        terms = [term for term in terms if term.powers.get(base) != k]
    return sp.Add(*parts, *(term.expr() for term in terms))


@lru_cache(maxsize=1 << 12)
def _is_scalar(base: sp.Expr) -> bool:
    return not base.has(sp.MatrixExpr)


def _saving(group: list[_Term]) -> int:
    shared = set.intersection(*(set(term.powers.items()) for term in group))
    saving = (len(group) - 1) * sum(_cost(*factor) for factor in shared)
    if all(k > 0 for _, k in shared):
        return saving
    # A fraction within a fraction is hard to read.
    return saving - sum(_cost(base, k) for term in group for base, k in term.powers.items() - shared if k < 0)


def _shortest_factors(value: Coefficient, positive: frozenset[sp.Expr]) -> list[sp.Expr]:
    """The factors of a coefficient. One with a long factor may be shorter in partial fractions, as f(n1) - f(n2) is."""
    factors = value.factors()
    if not any(factor.is_Add and len(factor.args) > 3 for factor in factors) or len(value.numerator) > MOST_TERMS:
        return factors
    parts = min(((limit, value - limit) for limit in _limits(value)), key=_numerator_terms, default=(value,))
    if _numerator_terms(parts) >= len(value.numerator):
        return factors
    total = sp.Add(*(_term(_shortest_factors(part, positive), positive).expr() for part in parts))
    # A sum has no factor to share with the other terms, so it must be much shorter.
    return [total] if 4 * length(total) < 3 * length(sp.Mul(*factors)) else factors


def _numerator_terms(fractions: Iterable[Coefficient]) -> int:
    return sum(len(fraction.numerator) for fraction in fractions)


def _limits(value: Coefficient) -> Iterator[Coefficient]:
    """The limits that are finite and not zero, as one symbol of the denominator grows. By l'Hopital's rule."""
    for i, degree in enumerate(() if value.denominator is None else value.denominator.degrees()):
        if degree and value.numerator.degrees()[i] == degree:
            top, bottom = value.numerator, value.denominator
            for _ in range(degree):
                top, bottom = top.derivative(i), bottom.derivative(i)
            yield Coefficient(top, None, value.ring) / Coefficient(bottom, None, value.ring)
