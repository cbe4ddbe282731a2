"""Recognising an expression as a rational function of one random matrix."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import sympy as sp

from ..core.checks import is_random
from ..core.errors import NotComputable
from .algebra.coefficients import Coefficient

x = sp.Dummy("x")
_LARGEST_DEGREE = 24
# The factors of a product. Unlike in a word of `algebra`, sums and powers of sums stay whole.
Factors = tuple[sp.MatrixExpr, ...]


class FunctionOf(NamedTuple):
    """The matrix f(`base`), where `formula` is f(x)."""

    base: sp.MatrixExpr
    formula: sp.Expr


def as_function(matrix: sp.MatrixExpr, suits: Callable[[sp.MatrixExpr], bool]) -> FunctionOf | None:
    """`matrix` as a function, not an affine one, of its smallest part that `suits`."""
    parts = [part for part in dict.fromkeys(_parts(matrix)) if part.shape == matrix.shape and is_random(part)]
    for base in sorted(parts, key=lambda part: sum(map(_length, _terms(part)))):
        if (formula := in_terms_of(matrix, base)) is None:
            continue
        if _degree(formula) > _LARGEST_DEGREE:
            raise NotComputable(f"the degree of this function of one matrix is past the limit of {_LARGEST_DEGREE}")
        if Coefficient.of(formula.diff(x, 2)) and suits(base):
            return FunctionOf(base, formula)
    return None


def in_terms_of(matrix: sp.MatrixExpr, base: sp.MatrixExpr) -> sp.Expr | None:
    """The rational function f(x) for which `matrix` is f(`base`), if there is one."""
    formula = _translate(matrix, _terms(base))
    return None if formula is None or formula.has(sp.zoo, sp.nan) or is_random(formula) else formula


def _degree(formula: sp.Expr) -> int:
    """A bound on the degree, found without expanding anything."""
    if formula == x or not formula.has(x):
        return int(formula == x)
    if formula.is_Pow:
        return _degree(formula.base) * abs(int(formula.exp))
    degrees = map(_degree, formula.args)
    return max(degrees) if formula.is_Add and formula.is_polynomial(x) else sum(degrees)


def _parts(matrix: sp.MatrixExpr) -> Iterator[sp.MatrixExpr]:
    """Outer parts come first, since they carry the scale that gives them a limit."""
    if isinstance(matrix, sp.MatPow):
        yield from _parts(matrix.base)
    elif isinstance(matrix, sp.MatAdd):
        yield matrix
        terms = [term for term in matrix.args if () not in _terms(term)]
        if 1 < len(terms) < len(matrix.args):
            yield sp.MatAdd(*terms)
        for term in terms:
            yield from _parts(term)
    elif isinstance(matrix, sp.MatMul):
        yield matrix
        factors = matrix.as_coeff_matrices()[1]
        for factor in factors:
            yield from _parts(factor)
        for length in range(2, len(factors) // 2 + 1):
            if factors == factors[:length] * (len(factors) // length):
                yield sp.MatMul(*factors[:length])


def _length(word: Factors) -> int:
    return sum(1 for factor in word for node in sp.preorder_traversal(factor) if getattr(node, "is_Matrix", False))


def _terms(matrix: sp.MatrixExpr) -> dict[Factors, sp.Expr]:
    """The coefficient of each product. Only scalars are distributed over sums."""
    scale, factors = matrix.as_coeff_matrices() if isinstance(matrix, sp.MatMul) else (sp.S.One, [matrix])
    word = tuple(factor for factor in factors if not isinstance(factor, sp.Identity))
    if len(word) != 1 or not isinstance(word[0], sp.MatAdd | sp.MatMul):
        return {word: scale}
    found: dict[Factors, sp.Expr] = {}
    for term in word[0].args if isinstance(word[0], sp.MatAdd) else word:
        for inner, coefficient in _terms(term).items():
            found[inner] = found.get(inner, 0) + scale * coefficient
    return {inner: coefficient for inner, coefficient in found.items() if coefficient != 0}


def _translate(matrix: sp.MatrixExpr, base: dict[Factors, sp.Expr]) -> sp.Expr | None:
    terms, total = _terms(matrix), sp.S.Zero
    if base and base.keys() <= terms.keys():
        ratios = {Coefficient.of(terms[word] / coefficient).expr() for word, coefficient in base.items()}
        if len(ratios) == 1:
            terms, total = {word: terms[word] for word in terms if word not in base}, ratios.pop() * x
    for word, coefficient in terms.items():
        product = _product(word, base)
        if product is None:
            return None
        total += coefficient * product
    return total


def _product(word: Factors, base: dict[Factors, sp.Expr]) -> sp.Expr | None:
    if not word:
        return sp.S.One
    first, used, value = word[0], 1, None
    run, scale = next(iter(base.items())) if len(base) == 1 else ((), 1)
    if run and word[: len(run)] == run:
        used, value = len(run), x / scale
    elif isinstance(first, sp.MatPow) and first.exp.is_Integer:
        inner = _translate(first.base, base)
        value = None if inner is None else inner**first.exp
    elif isinstance(first, sp.MatAdd | sp.MatMul):
        value = _translate(first, base)
    rest = None if value is None else _product(word[used:], base)
    return None if rest is None else value * rest
