"""Dense linear algebra on gmpy2 numbers, at their current precision. Arb does the cubic work."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import gmpy2
import numpy as np

from ...core.errors import NotComputable


def product(left: Any, right: Any) -> Any:
    # Conversion costs more than it saves unless all three dimensions are large.
    return left @ right if min(*left.shape[-2:], right.shape[-1]) < 8 else _in_arb(lambda a, b: a * b, left, right)


def inverse(matrix: Any) -> Any:
    return solve(matrix, np.eye(matrix.shape[-1], dtype=int).astype(object))


def solve(matrix: Any, right: Any) -> Any:
    return _in_arb(lambda a, b: a.solve(b, nonstop=True, algorithm="approx"), matrix, right)


def determinant(matrix: Any) -> Any:
    return _in_arb(lambda a, b: b * a.det(), matrix, np.ones((1, 1), dtype=int).astype(object))[0, 0]


def power(array: Any, exponent: Fraction, diagonal: bool) -> Any:
    """A fractional power of a positive definite matrix."""
    if diagonal:
        return array ** (gmpy2.mpfr(exponent.numerator) / exponent.denominator)
    if exponent.denominator != 2:
        raise NotComputable(f"the power {exponent} of a dense matrix is computed in doubles only; leave out digits")
    # Denman and Beavers' iteration, which converges quadratically to the root and its inverse.
    root, reciprocal = array, np.eye(array.shape[-1], dtype=int).astype(object)
    close = gmpy2.exp2(-gmpy2.get_context().precision // 2 - 8)
    for _ in range(100):
        before, root, reciprocal = root, (root + inverse(reciprocal)) / 2, (reciprocal + inverse(root)) / 2
        if abs(root - before).max() <= close * abs(root).max():
            result = factor = root if exponent > 0 else reciprocal
            for _ in range(abs(exponent.numerator) - 1):
                result = product(result, factor)
            return result
    raise NotComputable("the square root of a dense matrix is computed to many digits only if it is positive definite")


def _in_arb(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    import flint

    if left.ndim > 2 or right.ndim > 2:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (left, right))
        return np.array([_in_arb(operation, a, b) for a, b in zip(left, right, strict=True)], dtype=object)

    def ball(value: Any) -> Any:
        value = gmpy2.mpfr(value, 1)
        return flint.arb(tuple(map(int, value.as_mantissa_exp()))) if gmpy2.is_finite(value) else flint.arb("nan")

    def middle(value: Any) -> Any:
        if not value.mid().is_finite():
            return gmpy2.nan()
        mantissa, exponent = map(int, value.mid().man_exp())
        return gmpy2.mpfr(mantissa) * gmpy2.exp2(exponent)

    with flint.ctx.workprec(gmpy2.get_context().precision + 16):
        if any(isinstance(value, gmpy2.mpc) for each in (left, right) for value in each.flat):
            a, b = (
                flint.acb_mat([[flint.acb(ball(v.real), ball(v.imag)) for v in row] for row in m])
                for m in (left, right)
            )
            rows = [[gmpy2.mpc(middle(v.real), middle(v.imag)) for v in row] for row in operation(a, b).tolist()]
        else:
            a, b = (flint.arb_mat([[ball(v) for v in row] for row in m]) for m in (left, right))
            rows = [[middle(v) for v in row] for row in operation(a, b).tolist()]
    return np.array(rows, dtype=object)
