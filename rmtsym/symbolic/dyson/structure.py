"""Whether the way in which a matrix is written shows it to be Hermitian, or to have real eigenvalues.

A complex matrix is declared so, or is written with real ones and ``sp.I``. A symmetric one need not be Hermitian.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import nodes
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.fields import complex_parts, is_complex, plain_adjoints
from ...core.matrices import Covariance, is_palindrome, is_positive, is_symmetric
from ...core.nonlinear import Entrywise
from ...core.parse import exact
from ...core.reality import is_nonnegative, is_real
from ...core.scalars import ScalarNode
from ...core.typical import RowMeans

# A matrix multiplied out: the coefficient of each product of indivisible factors.
Terms = dict[tuple[object, ...], sp.Expr]


def conjugate(expr: sp.Expr) -> sp.Expr:
    """The complex conjugate, if the scalar symbols in `expr` are real."""
    rule = {node: sp.conjugate(node) for node in _declared(expr)} | {sp.I: -sp.I}
    rule |= {node: node.arg.T for node in nodes(expr) if isinstance(node, sp.Adjoint)}
    return expr.xreplace(rule | {node: node for node in _real_scalars(expr)})


def _declared(expr: sp.Basic) -> list[sp.MatrixExpr]:
    return [node for node in complex_parts(expr) if node.is_Matrix]


def _real_scalars(expr: sp.Basic) -> list[sp.Expr]:
    """The traces and forms of complex matrices that are real."""
    return [node for node in nodes(expr) if isinstance(node, ScalarNode) and complex_parts(node) and is_real(node)]


def adjoint(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    return conjugate(matrix).T


class Structure:
    """What can be shown at the values `given`. Before there are any, a symbol is taken to be real, and not negative."""

    def __init__(self, given: Mapping[Any, Any] | None = None) -> None:
        self._trusting = given is None
        self._numbers = {
            symbol: _exact(value, symbol)
            for symbol, value in (given or {}).items()
            if isinstance(symbol, sp.Symbol) and not np.ndim(value)
        }

    def is_hermitian(self, matrix: sp.MatrixExpr) -> bool:
        return self._are_adjoint(matrix, matrix) or (self.is_real(matrix) and is_symmetric(matrix))

    def is_positive(self, matrix: sp.MatrixExpr) -> bool:
        """Whether it is Hermitian, with no negative eigenvalue."""
        if isinstance(matrix, sp.MatPow):
            return self.is_positive(matrix.base) or bool(matrix.exp.is_even and self.is_hermitian(matrix.base))
        if isinstance(matrix, sp.MatAdd | sp.Transpose):
            return all(map(self.is_positive, matrix.args))
        if isinstance(matrix, sp.MatMul):
            scale, factors = matrix.as_coeff_matrices()
            return self._is_nonnegative(scale) and self._is_positive_product(factors)
        return is_positive(matrix) if self._trusting else is_nonnegative(self._filled(matrix))

    def has_real_spectrum(self, matrix: sp.MatrixExpr) -> bool:
        """Whether it is, up to a shift and a rotation of its factors, a positive matrix times a Hermitian one."""
        if self.is_hermitian(matrix):
            return True
        if isinstance(matrix, sp.MatPow | sp.Transpose):
            return self.has_real_spectrum(matrix.args[0])
        if isinstance(matrix, sp.MatAdd):
            terms = [term for term in matrix.args if set(self._terms(term)) != {()} or not self.is_real(term)]
            return len(terms) == 1 and self.has_real_spectrum(terms[0])
        if not isinstance(matrix, sp.MatMul):
            return False
        scale, factors = matrix.as_coeff_matrices()
        if len(factors) == 1:
            return self.is_real(scale) and self.has_real_spectrum(factors[0])
        turns = [factors[start:] + factors[:start] for start in range(len(factors))]
        halves = ((turn[:cut], turn[cut:]) for turn in turns for cut in range(1, len(turn)))
        return any(
            self._is_positive_product(left) and self.is_hermitian(sp.MatMul(scale, *right)) for left, right in halves
        )

    def is_real(self, expr: sp.Expr) -> bool:
        """Whether a scalar, or each entry of a matrix, is real."""
        if self._trusting:
            return not is_complex(expr.xreplace({node: sp.Dummy(real=True) for node in _real_scalars(expr)}))
        return is_real(self._filled(expr))

    def is_conjugable(self, expr: sp.Expr) -> bool:
        """Whether `conjugate` is right for `expr`."""
        real = {
            node: (Covariance if is_positive(node) else sp.MatrixSymbol)(f"#{node}", *node.shape)
            for node in _declared(expr)
        }
        parts = [expr, *(arg for node in real for arg in getattr(node, "real_parts", ()))]
        return all(self.is_real(plain_adjoints(part.xreplace(real | {sp.I: sp.Dummy(real=True)}))) for part in parts)

    def _is_nonnegative(self, scalar: sp.Expr) -> bool:
        if self._trusting:
            return self.is_real(scalar) and not (scalar.is_negative or scalar.as_coeff_Mul()[0] < 0)
        return is_nonnegative(self._filled(scalar))

    def _is_positive_product(self, factors: Sequence[sp.MatrixExpr]) -> bool:
        """Whether the product reads B M B*, with M absent or positive."""
        return is_palindrome(factors, self.is_positive, self._are_adjoint)

    def _are_adjoint(self, first: sp.MatrixExpr, second: sp.MatrixExpr) -> bool:
        return self._terms(first) == self._terms(second, transposed=True, conjugated=True)

    def _terms(self, matrix: sp.MatrixExpr, transposed: bool = False, conjugated: bool = False) -> Terms:
        if isinstance(matrix, sp.Transpose):
            return self._terms(matrix.arg, not transposed, conjugated)
        if isinstance(matrix, sp.Adjoint):
            return self._terms(matrix.arg, not transposed, not conjugated)
        if isinstance(matrix, sp.Identity | sp.ZeroMatrix):
            return {(): sp.S.One} if isinstance(matrix, sp.Identity) else {}
        if isinstance(matrix, sp.MatAdd):
            return _collected(
                [pair for arg in matrix.args for pair in self._terms(arg, transposed, conjugated).items()]
            )
        if isinstance(matrix, sp.MatMul):
            scale, factors = matrix.as_coeff_matrices()
            parts = [self._terms(factor, transposed, conjugated) for factor in factors[:: -1 if transposed else 1]]
            return reduce(_multiplied, parts, {(): self._coefficient(scale, conjugated)})
        if isinstance(matrix, sp.MatPow):
            base = self._terms(matrix.base, transposed, conjugated)
            return {((frozenset(base.items()), matrix.exp),): sp.S.One}
        if isinstance(matrix, sp.MatrixBase):
            entries = matrix.applyfunc(lambda entry: self._coefficient(entry, conjugated))
            return {(entries.T if transposed else entries,): sp.S.One}
        if isinstance(matrix, Hadamard | DiagonalPart | RowMeans | Entrywise):
            form = matrix.conjugated() if conjugated and not self.is_real(matrix) else matrix
            return {(form.T if transposed else form,): sp.S.One}
        if complex_parts(matrix) and matrix == matrix.adjoint():
            return {((matrix, transposed != conjugated, False),): sp.S.One}
        flipped = transposed and matrix != matrix.T
        return {((matrix, flipped, conjugated and not self.is_real(matrix)),): sp.S.One}

    def _coefficient(self, scalar: sp.Expr, conjugated: bool) -> sp.Expr:
        filled = self._filled(scalar)
        if conjugated:
            return conjugate(filled) if self.is_conjugable(filled) else sp.conjugate(filled, evaluate=False)
        return filled

    def _filled(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with the numbers in it. A symbol stays where it is the size of a matrix."""
        if self._trusting:
            return expr.xreplace({node: conjugate(node.args[0]) for node in expr.atoms(sp.conjugate)})
        sizes = {symbol for node in nodes(expr) if node.is_Matrix for symbol in sp.Tuple(*node.shape).free_symbols}
        filled = expr.xreplace({symbol: number for symbol, number in self._numbers.items() if symbol not in sizes})
        kept = {node: node for node in filled.atoms(ScalarNode)}
        return filled if filled.is_Matrix else filled.xreplace(kept | self._numbers)


def _exact(value: Any, symbol: sp.Symbol) -> sp.Expr:
    if isinstance(value, sp.Expr):
        return value
    return exact(value.real, str(symbol)) + sp.I * exact(value.imag, str(symbol))


def _multiplied(left: Terms, right: Terms) -> Terms:
    return _collected([(u + v, a * b) for (u, a), (v, b) in product(left.items(), right.items())])


def _collected(pairs: Sequence[tuple[tuple[object, ...], sp.Expr]]) -> Terms:
    sums: Terms = {}
    for word, coefficient in pairs:
        sums[word] = sp.expand_mul(sums.get(word, 0) + coefficient)
    return {word: coefficient for word, coefficient in sums.items() if coefficient != 0}
