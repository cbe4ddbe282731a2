"""A function of one matrix of numbers, through its eigenvectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.errors import NotComputable
from .precision import as_rational, is_complex, realified


def matrix_image(matrix: Any, image: Callable[[sp.Expr], sp.Expr], numbers: Arithmetic) -> Any:
    """In doubles, or else as exact numbers that are right to the digits of `numbers`.

    None unless the eigenvalues are real and the eigenvectors a basis. Those within rounding of 0 are taken to be 0.
    """
    size, rounding = len(matrix), 4 * len(matrix) * numbers.epsilon
    is_doubled = False
    if abs(matrix - np.conj(matrix.T)).max() <= 1e3 * rounding * abs(matrix).max():
        is_doubled = numbers is not DOUBLES and is_complex(matrix)
        values, vectors = numbers.eigh(realified(matrix) if is_doubled else matrix)
        inverse = np.conj(vectors.T)
    elif numbers is DOUBLES:
        values, vectors = np.linalg.eig(matrix)
        inverse, rounding = numbers.inverse(vectors), 1e-11
        if not abs(inverse).max() < 1e7 or abs(values.imag).max() > 1e-9 * abs(values).max():
            return None
    else:
        raise NotComputable(
            "a function of a matrix that is not symmetric or Hermitian is worked in doubles only: give it as an array "
            "of floats, and leave out digits"
        )
    least = rounding * abs(values).max()
    images = np.array([numbers.convert(image(as_rational(x.real) if abs(x) > least else sp.S.Zero)) for x in values])
    result = numbers.product(vectors * images, inverse)
    if numbers is DOUBLES:
        return result if is_complex(matrix) or is_complex(images) else result.real
    result = result[:size, :size] + result[size:, :size] * 1j if is_doubled else result
    return np.frompyfunc(lambda x: as_rational(x.real) + sp.I * as_rational(x.imag), 1, 1)(result)
