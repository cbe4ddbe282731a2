"""Gram matrices: Bartlett's factor of a Wishart matrix, and the Cholesky factor and the spectrum of any other."""

from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import sympy as sp
from scipy.linalg import eigh, eigh_tridiagonal, get_lapack_funcs
from scipy.linalg.lapack import dsterf

from ..core.fields import Field, adjoint
from ..core.memory import check_size
from .ensembles import in_field
from .variates import normals

# Below this order, NumPy's loop over a batch is faster than one call of LAPACK for each matrix.
_SMALL = 20
# A pivot below this share of its diagonal entry may be a rounded 0.
_LEAST_PIVOT = 1e-6


def bartlett(order: int, degrees: float, count: int, field: Field, rng: np.random.Generator) -> np.ndarray:
    """`count` triangular L for which L L* is Wishart. Each complex number counts for two real degrees of freedom."""
    check_size(count * order * order)
    parts = 2 if field == "complex" else 1
    below = in_field(lambda: normals((count, order * (order - 1) // 2), rng), field)
    squares = rng.chisquare(parts * (degrees - np.arange(order)), (count, order)) / parts
    entries = np.concatenate([np.zeros((count, 1)), np.sqrt(squares), below], axis=1)
    return entries.take((_places if order <= 1000 else _places.__wrapped__)(order), axis=1, mode="wrap")


@lru_cache(maxsize=16)
def _places(order: int) -> np.ndarray:
    """Where each entry of a lower triangle is found, in a list of a zero, the diagonal and the rest."""
    places = np.diag(1 + np.arange(order))
    places[np.tri(order, k=-1, dtype=bool)] = 1 + order + np.arange(order * (order - 1) // 2)
    return places


def only_in_product(expr: sp.Basic, matrix: sp.MatrixExpr, on_left: bool) -> bool:
    """Whether `expr` holds a matrix Z only as Z Z*, or else only as Z* Z. Any factor of that can then stand for Z."""
    pair = (matrix, adjoint(matrix))[:: 1 if on_left else -1]

    @cache
    def holds_alone(node: sp.Basic) -> bool:
        starts = [k for k, both in enumerate(pairwise(node.args)) if both == pair and isinstance(node, sp.MatMul)]
        rest = (arg for k, arg in enumerate(node.args) if k not in starts and k - 1 not in starts)
        return node == matrix or any(map(holds_alone, rest))

    return not holds_alone(expr)


def upper_factors(matrices: np.ndarray) -> np.ndarray | None:
    """The triangular R with R* R = A for each A, or None unless all are Hermitian and safely positive definite."""
    order, diagonals = matrices.shape[-1], np.linalg.diagonal(matrices).real
    if not (diagonals > 0).all():
        return None
    # A matrix that is not Hermitian differs from its adjoint on a generic vector, here in the units of its diagonal.
    units = np.sqrt(diagonals)
    probe = (np.cos(np.arange(1, order + 1) ** 2) / units)[..., None]
    if not (abs(matrices @ probe - (matrices.mT @ probe).conj())[..., 0] <= 1e-14 * order * units).all():
        return None
    if order < _SMALL:
        try:
            factors = np.linalg.cholesky(matrices, upper=True)
        except np.linalg.LinAlgError:
            return None
    else:
        factors, potrf = matrices.copy(), get_lapack_funcs("potrf", [matrices])
        if any(potrf(each.T, lower=1, overwrite_a=1)[1] for each in factors.reshape(-1, order, order)):
            return None
    return factors if (np.linalg.diagonal(factors).real ** 2 > _LEAST_PIVOT * diagonals).all() else None


def upper_inverses(factors: np.ndarray) -> np.ndarray:
    """The inverses of such factors."""
    order, inverses = factors.shape[-1], factors.copy()
    if order >= _SMALL:
        trtri = get_lapack_funcs("trtri", [factors])
        for each in inverses.reshape(-1, order, order):
            trtri(each.T, lower=1, overwrite_c=1)
        return inverses
    for k in range(order):
        pivots = inverses[..., k, k] = 1 / factors[..., k, k]
        inverses[..., :k, k] = np.einsum("...ij,...j", inverses[..., :k, :k], factors[..., :k, k]) * -pivots[..., None]
    return inverses


def spectrum_and_top(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """All eigenvalues of a Hermitian matrix in increasing order, and the eigenvectors of the last `count`. Both come
    from one tridiagonal form."""
    order, unit = len(matrix), abs(matrix.diagonal()).max()
    if order < _SMALL or not unit:
        values, vectors = eigh(matrix)
        return values, vectors[:, -count:]
    reduce, reflect = get_lapack_funcs(("hetrd", "unmqr") if np.iscomplexobj(matrix) else ("sytrd", "ormqr"), [matrix])
    packed, diagonal, beside, scales, _ = reduce(matrix.conj().T / unit, lower=1, lwork=16 * order, overwrite_a=1)
    _, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(order - count, order - 1))
    vectors = vectors.astype(matrix.dtype)
    vectors[1:] = reflect("L", "N", packed[1:, :-1], scales, vectors[1:], count)[0]
    return unit * dsterf(diagonal, beside)[0], vectors
