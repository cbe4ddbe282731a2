"""A product by entries, multiplied out until its masks and its diagonals stand as factors."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import product
from math import prod
from operator import mul

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.ensembles import ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.independent import Bernoulli
from ...core.nonlinear import Entrywise
from ...core.typical import Jitter
from .terms import is_noisy, multiplied_out, total

# The product, entry by entry, of a scalar and some matrices.
Product = tuple[sp.Expr, tuple[sp.MatrixExpr, ...]]


def opened(matrix: sp.MatrixExpr) -> list[Product]:
    """Multiplied out, entry by entry. A sum is opened only if it holds a mask or a diagonal."""
    if isinstance(matrix, Hadamard):
        choices = product(*map(opened, matrix.args))
        return [(prod(c for c, _ in chosen), sum((factors for _, factors in chosen), ())) for chosen in choices]
    if isinstance(matrix, DiagonalPart):
        return [(scale, (*factors, sp.Identity(matrix.rows))) for scale, factors in opened(matrix.body)]
    if matrix.is_MatAdd and any(_entrywise_terms(matrix)):
        plain, special = sp.sift(matrix.args, lambda term: not any(_entrywise_terms(term)), binary=True)
        return [each for term in [*special, *([total(plain, matrix.shape)] if plain else [])] for each in opened(term)]
    scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
    if scale == 1 or is_random(scale):
        return [(sp.S.One, (matrix,))]
    return [(scale * inner, rest) for inner, rest in opened(reduce(mul, factors))]


def _entrywise_terms(matrix: sp.MatrixExpr) -> Iterator[sp.MatrixExpr]:
    """The masks, diagonals and products by entries of which `matrix` is a linear combination."""
    parts = [arg for arg in matrix.args if arg.is_Matrix]
    if matrix.is_MatAdd or (matrix.is_MatMul and len(parts) == 1):
        yield from (each for part in parts for each in _entrywise_terms(part))
    elif isinstance(matrix, Hadamard | DiagonalPart | Entrywise | sp.Identity) or mask_of(matrix):
        yield matrix


def with_jitters_collected(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """With the diagonals of masks multiplied out, so that they cancel where they are added and subtracted."""
    plain, jittery = [], []
    waiting = [(sp.S.One, matrix)]
    while waiting:
        scale, part = waiting.pop()
        number, factors = part.as_coeff_matrices() if part.is_MatMul else (sp.S.One, [part])
        if part.has(Jitter) and not is_noisy(part):
            jittery.append(scale * part)
        elif part.has(Jitter) and len(factors) == 1 and factors[0].is_MatAdd:
            waiting += [(scale * number, term) for term in factors[0].args]
        else:
            plain.append(scale * part)
    terms = multiplied_out(sp.MatAdd(*jittery)) if jittery else []
    return total([*plain, *(term.matrix for term in terms)], matrix.shape)


def is_bernoulli(node: sp.Basic) -> bool:
    return isinstance(ensemble_of(node), Bernoulli)


def mask_of(matrix: sp.MatrixExpr) -> sp.MatrixExpr | None:
    """The Bernoulli matrix that `matrix` is, or is the transpose of."""
    inner = matrix.arg if isinstance(matrix, sp.Transpose) else matrix
    return inner if is_bernoulli(inner) else None


def has_mask(matrices: Iterable[sp.MatrixExpr]) -> bool:
    return any(getattr(node, "is_mask", False) for node in nodes(sp.Tuple(*matrices)))
