"""What Arb does faster, done for arrays of gmpy2 numbers at their current precision: mostly dense linear algebra."""

from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
from flint import acb, acb_mat, arb, arb_mat

from ..core.errors import NotComputable
from ..core.exclusive import arb_precision


def product(left: Any, right: Any) -> Any:
    # Conversion costs more than it saves unless all three dimensions are large.
    return left @ right if min(*left.shape[-2:], right.shape[-1]) < 8 else _in_arb(lambda a, b: a * b, left, right)


def inverse(matrix: Any) -> Any:
    identity = np.eye(matrix.shape[-1], dtype=int).astype(object)
    return _in_arb(lambda a, b: a.solve(b, nonstop=True, algorithm="approx"), matrix, identity)


def determinant(matrix: Any) -> Any:
    return _in_arb(lambda a, b: b * a.det(), matrix, np.ones((1, 1), dtype=int).astype(object))[0, 0]


def cholesky(matrix: Any) -> Any:
    """The lower triangular L with L L' = matrix."""
    root = np.zeros_like(matrix)
    for k in range(len(matrix)):
        column = matrix[k:, k] - root[k:, :k] @ root[k, :k]
        if not column[0] > 0:
            raise NotComputable("to any digits, the covariance must be positive definite")
        root[k:, k] = column / gmpy2.sqrt(column[0])
    return root


def exponentials(values: Any) -> Any:
    def one(value: Any) -> Any:
        # Beyond this size MPFR overflows or underflows, as it should.
        return middle(as_ball(value).exp()) if abs(value) < 1e8 else gmpy2.exp(value)

    with arb_precision(gmpy2.get_context().precision + 48):
        return np.frompyfunc(one, 1, 1)(values)


def ball_matrices(*arrays: Any) -> list[Any]:
    """Arrays of balls as Arb's matrices, all complex if any entry is."""
    is_complex = any(isinstance(entry, acb) for array in arrays for entry in array.flat)
    return [(acb_mat if is_complex else arb_mat)(array.tolist()) for array in arrays]


def middle(ball: Any) -> Any:
    """The midpoint of a ball, as a gmpy2 number."""
    if isinstance(ball, acb):
        return gmpy2.mpc(middle(ball.real), middle(ball.imag))
    if not (centre := ball.mid()).is_finite():
        return gmpy2.nan()
    mantissa, exponent = map(int, centre.man_exp())
    return gmpy2.mpfr(mantissa) * gmpy2.exp2(exponent)


def as_ball(value: Any) -> Any:
    if isinstance(value, gmpy2.mpc):
        return acb(as_ball(value.real), as_ball(value.imag))
    value = gmpy2.mpfr(value, 1)
    return arb(tuple(map(int, value.as_mantissa_exp()))) if gmpy2.is_finite(value) else arb("nan")


def _in_arb(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if left.ndim > 2 or right.ndim > 2:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (left, right))
        return np.array([_in_arb(operation, a, b) for a, b in zip(left, right, strict=True)], dtype=object)
    with arb_precision(gmpy2.get_context().precision + 16):
        result = operation(*ball_matrices(*map(np.frompyfunc(as_ball, 1, 1), (left, right))))
        return np.array([[middle(entry) for entry in row] for row in result.tolist()], dtype=object)
