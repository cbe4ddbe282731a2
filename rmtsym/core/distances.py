"""The matrices of squared distances and of cosines between points, which kernels are functions of."""

import sympy as sp

from .entrywise import DiagonalPart
from .errors import InputError
from .fields import is_complex
from .matrices import Ones, as_matrix, same_size
from .types import Expression


def squared_distances(points: object, others: object = None) -> Expression:
    """The matrix of |x_i - z_j|^2, for the columns x_i of `points` and z_j of `others`, by default the same."""
    X, Z = _both(points, others, "squared_distances")
    ones = sp.MatMul(*(x for x in (Ones(X.cols), Ones(Z.cols).T) if x.shape != (1, 1)), sp.Identity(Z.cols)).doit()
    return DiagonalPart(X.T * X) * ones + ones * DiagonalPart(Z.T * Z) - 2 * (X.T * Z)


def cosines(points: object, others: object = None) -> Expression:
    """The matrix of the cosines between the columns of `points` and those of `others`, by default the same."""
    X, Z = _both(points, others, "cosines")
    left, right = (sp.MatPow(DiagonalPart(x.T * x), -sp.S.Half) for x in (X, Z))
    return left * X.T * Z * right


def _both(points: object, others: object, name: str) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    X, Z = (as_matrix(x, f"each argument of {name}") for x in (points, points if others is None else others))
    if is_complex(sp.Tuple(X, Z)) or not same_size(X.rows, Z.rows):
        raise InputError(f"{name} takes real points of one dimension, in columns; got the shapes {X.shape}, {Z.shape}")
    return X, Z
