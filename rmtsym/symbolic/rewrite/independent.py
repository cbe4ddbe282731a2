"""Graphs, masks, weights and diagonal parts of matrices of independent entries, rewritten with nothing left out.

A Bernoulli entry is q + sqrt(q (1 - q)) b, with b standardised. Multiplied out, each entry of a product is then a sum
of fixed amplitudes times letters, a letter being a product of independent standardised entries. Distinct letters are
uncorrelated, so each gets a Gaussian matrix as its stand-in, from which its higher cumulants can be looked up.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from operator import mul
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.ensembles import ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard, is_diagonal
from ...core.errors import NotComputable
from ...core.fields import conjugate, is_complex, mark
from ...core.independent import Bernoulli
from ...core.parse import shorten
from ...core.scalars import Dot
from ...core.typical import Deviation
from ...core.variables import GaussianMatrix
from ..dyson.finite_rank import as_row_times_column, flattened
from .entrywise import Rewriting
from .masks import Provisos
from .terms import Noise, all_ones, diagonal_of, is_all_ones, multiplied_out, peeled, total

Letter = frozenset[Noise]


class _Monomial(NamedTuple):
    """``scale * left * M * right``, with diagonal sides. M is the product, entry by entry, of `fixed` and `random`."""

    scale: sp.Expr
    left: sp.MatrixExpr
    right: sp.MatrixExpr
    fixed: tuple[sp.MatrixExpr, ...] = ()
    random: Letter = frozenset()
    is_diagonal: bool = False

    def times(self, other: "_Monomial") -> "_Monomial":
        """Entry by entry. A Bernoulli entry is its own square, and `Rewriting` refuses any other repeated factor."""
        scale, left, right = self.scale * other.scale, self.left * other.left, self.right * other.right
        is_diagonal = self.is_diagonal or other.is_diagonal
        return _Monomial(scale, left, right, self.fixed + other.fixed, self.random | other.random, is_diagonal)


def has_random_entries(expr: sp.Basic) -> bool:
    """Whether it holds a Bernoulli matrix, or a product by entries or a diagonal part of a random matrix."""
    return any(map(_is_by_entries, nodes(expr)))


def is_mask(noise: Noise) -> bool:
    return isinstance(ensemble_of(noise.source), Bernoulli)


def is_symmetric_mask(noise: Noise) -> bool:
    return is_mask(noise) and noise.source.ensemble.symmetric


def turned(noise: Noise) -> Noise:
    return noise if is_symmetric_mask(noise) else noise.T


class Independent(Rewriting):
    """The sources of the `rough` rewriting, which has shown that they have limits. `letters` has each stand-in's.

    A symmetric letter is (N + N')/sqrt(2) for its stand-in N. A random diagonal stays as the diagonal part of one.
    """

    def __init__(self, rough: Rewriting) -> None:
        vars(self).update(vars(rough))
        self.rough, self.provisos, self._shown = rough, Provisos(), {}
        self.letters: dict[sp.MatrixExpr, Letter] = {}
        self.exprs = self.plain = tuple(self._exactly(with_forms_as_factors(source)) for source in self.sources)

    def __reduce__(self) -> tuple[object, ...]:
        return Independent, (self.rough,)

    def _exactly(self, node: sp.Basic) -> sp.Basic:
        if _is_by_entries(node):
            return _collected([term for each in _monomials(node) for term in self._terms(each)], node.shape)
        if not has_random_entries(node):
            return node
        args = [*map(self._exactly, node.args)]
        if isinstance(node, sp.MatAdd):
            return _collected(args, node.shape)
        return node.func(*args).doit(deep=False) if isinstance(node, sp.Transpose) else node.func(*args)

    def _terms(self, monomial: _Monomial) -> Iterator[sp.MatrixExpr]:
        """Each mask gives either its chance, or its deviation and a factor of the letter."""
        masks, others = sp.sift(sorted(monomial.random, key=str), is_mask, binary=True)
        shape = monomial.left.cols, monomial.right.rows
        for choice in product((False, True), repeat=len(masks)):
            scale, fixed = monomial.scale, list(monomial.fixed)
            for mask, is_centred in zip(masks, choice, strict=True):
                if (chance := mask.source.ensemble.chance).is_Matrix:
                    chance = chance.T if mask.transposed else chance
                    fixed.append(Deviation(chance) if is_centred else chance)
                else:
                    scale *= sp.sqrt(abs(chance * (1 - chance))) if is_centred else chance
            letter = frozenset([*others, *(mask for mask, is_centred in zip(masks, choice, strict=True) if is_centred)])
            if letter:
                cores = [Hadamard(*fixed, each) for each in self._stand_ins(letter, shape)]
                cores = [*map(DiagonalPart, cores)] if monomial.is_diagonal else cores
            else:
                mean = Hadamard(*fixed) if fixed else all_ones(*shape)
                cores = [diagonal_of(mean) if monomial.is_diagonal else mean]
            yield from (scale / sp.sqrt(len(cores)) * monomial.left * core * monomial.right for core in cores)

    def _stand_ins(self, letter: Letter, shape: tuple[sp.Expr, sp.Expr]) -> list[sp.MatrixExpr]:
        """The four forms of a letter share one matrix. A letter that is one noise stands for itself."""

        def form(transposed: bool, conjugated: bool) -> Letter:
            found = map(turned, letter) if transposed else letter
            return frozenset(
                x._replace(conjugated=x.conjugated != (conjugated and is_complex(x.source))) for x in found
            )

        def key(flips: tuple[bool, ...]) -> list[tuple[str, bool, bool]]:
            return sorted((str(x.source), x.transposed, x.conjugated) for x in form(*flips))

        transposed, conjugated = flips = min(product((False, True), repeat=2), key=key)
        (first, *others), field = form(*flips), "complex" if any(is_complex(x.source) for x in letter) else "real"
        matrix = first.source
        if others or is_mask(first):
            name = ".".join(source + "'" * is_turned + "*" * has_bar for source, is_turned, has_bar in key(flips))
            matrix = GaussianMatrix(sp.core.symbol.Str(f"[{name}]"), *shape[:: -1 if transposed else 1], *mark(field))
            self.letters[matrix] = form(*flips)
        matrix = conjugate(matrix) if conjugated else matrix
        return [matrix, matrix.T] if all(map(is_symmetric_mask, letter)) else [matrix.T if transposed else matrix]


def with_forms_as_factors(expr: sp.Basic) -> sp.Basic:
    """A random form that multiplies a column times a row, as in A u u' A/(u' A u), as a 1 x 1 matrix between them."""

    def rewritten(node: sp.MatMul) -> sp.MatrixExpr:
        scale, factors = flattened(node)
        cut = next((k for k, factor in enumerate(factors[:-1], 1) if factor.cols == 1), None)
        powers = [part.as_base_exp() for part in sp.Mul.make_args(scale)]
        forms = {base: int(k) for base, k in powers if isinstance(base, Dot) and is_random(base) and k.is_Integer}
        if cut is None or not forms:
            return node
        numbers = [(as_row_times_column(form), k) for form, k in forms.items()]
        middle = [x if k > 0 else sp.Inverse(x) for x, k in numbers for _ in range(abs(k))]
        return sp.MatMul(scale / sp.Mul(*map(sp.Pow, forms, forms.values())), *factors[:cut], *middle, *factors[cut:])

    return expr.replace(lambda node: isinstance(node, sp.MatMul) and is_random(node.as_coeff_matrices()[0]), rewritten)


def _is_by_entries(node: sp.Basic) -> bool:
    return isinstance(ensemble_of(node), Bernoulli) or (isinstance(node, Hadamard | DiagonalPart) and is_random(node))


def _monomials(matrix: sp.MatrixExpr) -> list[_Monomial]:
    unit = _Monomial(sp.S.One, sp.Identity(matrix.rows), sp.Identity(matrix.cols))
    if isinstance(matrix, Hadamard) and is_random(matrix):
        return [reduce(_Monomial.times, chosen) for chosen in product(*map(_monomials, matrix.args))]
    if isinstance(matrix, DiagonalPart) and is_random(matrix):
        return [each._replace(is_diagonal=True) for each in _monomials(matrix.body)]
    if isinstance(ensemble_of(matrix), Bernoulli):
        return [unit._replace(random=frozenset({Noise(matrix)}))]
    if not has_random_entries(matrix):
        return [_of_term(term.scale, term.fixed, term.noises, matrix) for term in multiplied_out(matrix)]
    if isinstance(matrix, sp.MatAdd):
        return [each for term in matrix.args for each in _monomials(term)]
    if isinstance(matrix, sp.Transpose):
        return [
            _Monomial(scale, right, left, tuple(x.T for x in fixed), frozenset(map(turned, random)), on_diagonal)
            for scale, left, right, fixed, random, on_diagonal in _monomials(matrix.arg)
        ]
    scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [])
    place = next((k for k, factor in enumerate(factors) if is_random(factor)), None)
    if place is None or is_random(scale) or not all(map(_is_fixed_diagonal, factors[:place] + factors[place + 1 :])):
        raise _dependent(matrix)
    sides = _Monomial(scale, reduce(mul, factors[:place], unit.left), reduce(mul, factors[place + 1 :], unit.right))
    return [each.times(sides) for each in _monomials(factors[place])]


def _of_term(
    scale: sp.Expr, fixed: Sequence[sp.MatrixExpr], noises: Sequence[sp.MatrixExpr], whole: sp.MatrixExpr
) -> _Monomial:
    if is_random(sp.Tuple(scale, *fixed)) or len(noises) > 1 or (noises and not all(map(_is_fixed_diagonal, fixed))):
        raise _dependent(whole)
    if noises:
        return _Monomial(scale, fixed[0], fixed[1], random=frozenset(filter(None, map(Noise.of, noises))))
    if _is_fixed_diagonal(fixed[0]):
        return _Monomial(scale, fixed[0], sp.Identity(whole.cols), is_diagonal=True)
    left, core, right = peeled(fixed[0])
    return _Monomial(scale, left, right, () if is_all_ones(core) else (core,))


def _is_fixed_diagonal(matrix: sp.MatrixExpr) -> bool:
    return bool(matrix.is_square and is_diagonal(matrix) and not is_random(matrix))


def _collected(terms: Sequence[sp.MatrixExpr], shape: Sequence[sp.Expr]) -> sp.MatrixExpr:
    """Their sum, with scalars multiplied into inner sums, so that a mean cancels where it is subtracted."""
    scales: dict[sp.MatrixExpr, sp.Expr] = {}
    waiting = [(sp.S.One, term) for term in terms]
    while waiting:
        scale, term = waiting.pop()
        number, factors = term.as_coeff_matrices() if term.is_MatMul else (sp.S.One, [term])
        if len(factors) == 1 and (factors[0].is_MatAdd or factors[0].is_MatMul):
            waiting += [(scale * number, each) for each in sp.MatAdd.make_args(factors[0])]
        else:
            word = sp.MatMul(*factors) if factors[1:] else factors[0]
            scales[word] = scales.get(word, sp.S.Zero) + scale * number
    return total((scale * word for word, scale in scales.items() if sp.expand(scale) != 0), shape)


def _dependent(matrix: sp.MatrixExpr) -> NotComputable:
    return NotComputable(
        f"the entries of {shorten(matrix)} are not independent. Under a mask or in a diagonal part, the limit takes "
        "their mean squares for their squares, and the noise of that step is not derived. rs.draw simulates the "
        "expression as it is"
    )
