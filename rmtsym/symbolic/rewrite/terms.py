"""A polynomial in matrices of independent entries, multiplied out; and its mean to leading order."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product
from operator import mul
from typing import NamedTuple

import sympy as sp

from ...core.checks import nodes
from ...core.ensembles import Columns, Diagonal, Gram, RandomMatrix, Standard, ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard, is_diagonal
from ...core.errors import NotComputable
from ...core.fields import adjoint, is_complex
from ...core.independent import Entries
from ...core.matrices import Ones
from ...core.parse import shorten
from ...core.scalars import Dot, Tr
from ...core.typical import Jitter, RowMeans
from ..dyson.pencil import LARGEST_POWER, as_factors

_MOST_TERMS = 256


class Noise(NamedTuple):
    """The matrix `source` of independent standardised entries, in one of its four forms, times `amplitudes`."""

    source: sp.MatrixExpr
    transposed: bool = False
    conjugated: bool = False
    amplitudes: tuple[sp.MatrixExpr, ...] = ()

    @classmethod
    def of(cls, matrix: sp.MatrixExpr) -> "Noise | None":
        if isinstance(matrix, sp.Transpose | sp.Adjoint):
            inner = cls.of(matrix.arg)
            if inner is None or inner.amplitudes:
                return None
            return cls(inner.source, not inner.transposed, inner.conjugated != isinstance(matrix, sp.Adjoint))
        if isinstance(matrix, Hadamard):
            random, fixed = sp.sift(matrix.args, is_noisy, binary=True)
            inner = cls.of(random[0]) if len(random) == 1 else None
            return inner and inner._replace(amplitudes=tuple(fixed))
        return cls(matrix) if isinstance(ensemble_of(matrix), Standard | Entries) else None

    @property
    def T(self) -> "Noise":
        return self._replace(transposed=not self.transposed, amplitudes=tuple(x.T for x in self.amplitudes))

    def pairs_with(self, other: "Noise") -> bool:
        """Whether the (i, j) entry of one and the (j, i) entry of the other are correlated."""
        is_mirror = self.source == other.source and self.transposed != other.transposed
        return is_mirror and (self.conjugated != other.conjugated or not is_complex(self.source))

    def profile_with(self, other: "Noise") -> sp.MatrixExpr | None:
        """The covariances of those entries; None if all are 1."""
        factors = [*self.amplitudes, *other.T.amplitudes]
        return Hadamard(*factors) if factors else None


class Term(NamedTuple):
    """`scale` times a product, in which `fixed` matrices and `noises` alternate, with a fixed one at each end."""

    scale: sp.Expr
    fixed: tuple[sp.MatrixExpr, ...]
    noises: tuple[sp.MatrixExpr, ...] = ()

    @property
    def factors(self) -> list[sp.MatrixExpr]:
        return [self.fixed[0], *(each for pair in zip(self.noises, self.fixed[1:], strict=True) for each in pair)]

    @property
    def matrix(self) -> sp.MatrixExpr:
        return self.scale * reduce(mul, self.factors)

    def times(self, other: "Term") -> "Term":
        number, joint = _contracted(self.fixed[-1] * other.fixed[0])
        fixed = (*self.fixed[:-1], joint, *other.fixed[1:])
        return Term(self.scale * other.scale * number, fixed, self.noises + other.noises)


def is_noisy(matrix: sp.Basic) -> bool:
    """Whether it holds a random matrix, other than in a scalar or a random diagonal."""
    if isinstance(matrix, RandomMatrix):
        return not isinstance(matrix.ensemble, Diagonal)
    return not isinstance(matrix, Jitter) and any(is_noisy(arg) for arg in matrix.args if arg.is_Matrix)


def total(matrices: Iterable[sp.MatrixExpr], shape: Sequence[sp.Expr]) -> sp.MatrixExpr:
    # Adding them one by one would collect the like terms again at each step.
    return sp.MatAdd(sp.ZeroMatrix(*shape), *matrices).doit()


def multiplied_out(matrix: sp.MatrixExpr) -> list[Term]:
    """Its terms. Sums of fixed matrices are opened too, so that those of finite rank stand apart."""
    if matrix.is_ZeroMatrix:
        return []
    if Noise.of(matrix):
        return [Term(sp.S.One, (sp.Identity(matrix.rows), sp.Identity(matrix.cols)), (matrix,))]
    if isinstance(matrix, sp.MatAdd):
        return _collected(term for arg in matrix.args for term in multiplied_out(arg))
    if isinstance(matrix, sp.Transpose | sp.Adjoint) and not isinstance(matrix.arg, sp.MatrixSymbol):
        mirror = adjoint if isinstance(matrix, sp.Adjoint) else sp.transpose
        if is_noisy(matrix) or matrix.arg.is_MatMul or matrix.arg.is_MatAdd:
            return [each for term in multiplied_out(matrix.arg) for each in multiplied_out(mirror(term.matrix))]
    is_power = isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer and 0 < matrix.exp <= LARGEST_POWER
    if matrix.is_MatMul or is_power or isinstance(ensemble_of(matrix), Gram | Columns):
        scale, factors = as_factors(matrix)
        terms = [Term(scale, (sp.Identity(matrix.rows),))]
        for factor in factors:
            terms = _collected(a.times(b) for a, b in product(terms, multiplied_out(factor)))
            if len(terms) > _MOST_TERMS:
                raise NotComputable(f"{shorten(matrix)} has more than {_MOST_TERMS} terms, too many to take by entries")
        return terms
    if is_noisy(matrix):
        raise NotComputable(
            f"the entries of {shorten(matrix)} are not known: a mask, a profile or a diagonal part is taken of "
            "polynomials in matrices of independent entries only. rs.draw gives draws"
        )
    return [Term(sp.S.One, (matrix,))]


def mean(term: Term) -> sp.MatrixExpr:
    """The sum over the nested pairings: the first noise pairs with a later one, and what lies between is averaged."""
    if not term.noises:
        return term.matrix
    found, first = [], Noise.of(term.noises[0])
    for k in range(1, len(term.noises), 2):
        second = Noise.of(term.noises[k])
        assert first and second
        if first.pairs_with(second):
            inner = mean(Term(sp.S.One, term.fixed[1 : k + 1], term.noises[1:k]))
            rest = mean(Term(term.scale, term.fixed[k + 1 :], term.noises[k + 1 :]))
            if (profile := first.profile_with(second)) is None:
                found.append(Tr(inner) * term.fixed[0] * rest)
            else:
                for each in multiplied_out(diagonal_of(inner)):
                    means = RowMeans(profile, each.fixed[0])
                    found.append(each.scale * profile.cols * term.fixed[0] * means * rest)
    return total(found, (term.fixed[0].rows, term.fixed[-1].cols))


def diagonal_of(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """The diagonal part of a fixed matrix, with its scalars and its diagonal factors taken out."""
    found = []
    for term in multiplied_out(matrix):
        left, core, right = peeled(term.fixed[0])
        if is_diagonal(core) or is_all_ones(core):
            found.append(term.scale * left * (core if is_diagonal(core) else sp.Identity(core.rows)) * right)
        elif any(isinstance(node, RandomMatrix | Jitter) for node in nodes(core)):
            raise NotComputable(
                f"the diagonal of {shorten(core)} stays random. Declare its random diagonal with rs.symmetric, and "
                "give the entries"
            )
        else:
            found.append(term.scale * left * DiagonalPart(core) * right)
    return total(found, matrix.shape)


def peeled(matrix: sp.MatrixExpr) -> tuple[sp.MatrixExpr, sp.MatrixExpr, sp.MatrixExpr]:
    """A product without a scalar, as its diagonal factors on the left, the middle, and those on the right."""
    factors = list(matrix.args) if matrix.is_MatMul else [matrix]
    left, right = sp.Identity(matrix.rows), sp.Identity(matrix.cols)
    while factors and factors[0].is_square and is_diagonal(factors[0]):
        left = left * factors.pop(0)
    while factors and factors[-1].is_square and is_diagonal(factors[-1]):
        right = factors.pop() * right
    return left, reduce(mul, factors, sp.Identity(matrix.rows)), right


def is_all_ones(matrix: sp.MatrixExpr) -> bool:
    return bool(matrix == all_ones(*matrix.shape) or isinstance(matrix, sp.OneMatrix))


def all_ones(rows: sp.Expr, cols: sp.Expr) -> sp.MatrixExpr:
    return Ones(rows) if cols == 1 else Ones(cols).T if rows == 1 else Ones(rows) * Ones(cols).T


def _contracted(matrix: sp.MatrixExpr) -> tuple[sp.Expr, sp.MatrixExpr]:
    """A product as a scalar and the rest. A row times a column within it is a scalar."""
    if not matrix.is_MatMul:
        return sp.S.One, matrix
    scale, factors = matrix.as_coeff_matrices()
    cuts = [0] * (matrix.rows == 1) + [k for k, factor in enumerate(factors, 1) if factor.cols == 1]
    if len(cuts) > 1 and cuts[1] > cuts[0] + 1:
        row, *others = factors[cuts[0] : cuts[1]]
        number, rest = _contracted(reduce(mul, [*factors[: cuts[0]], *factors[cuts[1] :]] or [sp.Identity(1)]))
        is_count = others == [row.T] and isinstance(row.T, Ones)
        return scale * number * (row.cols if is_count else Dot(row.T, reduce(mul, others))), rest
    return scale, reduce(mul, factors)


def _collected(terms: Iterable[Term]) -> list[Term]:
    scales: dict[Term, sp.Expr] = {}
    for term in terms:
        word = term._replace(scale=sp.S.One)
        scales[word] = scales.get(word, sp.S.Zero) + term.scale
    return [word._replace(scale=scale) for word, scale in scales.items() if scale != 0]
