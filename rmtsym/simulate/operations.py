"""How the interpreter carries out one operation: where it cuts a product or a power, and a function in NumPy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from ..core.errors import NotComputable
from ..core.mean import Mean
from ..core.named import Named
from ..core.polygamma import MultiPolygamma
from ..core.scalars import ScalarNode


def is_number(expr: sp.Expr) -> bool:
    return bool(expr.is_number)


def scale_and_factors(matrix: sp.MatrixExpr) -> tuple[sp.Expr, tuple[sp.MatrixExpr, ...]]:
    scale, factors = matrix.as_coeff_matrices() if isinstance(matrix, sp.MatMul) else (sp.S.One, [matrix])
    return scale, tuple(factors)


def halved(power: sp.MatPow) -> tuple[sp.MatrixExpr, ...]:
    return tuple(sp.MatPow(power.base, k) for k in (power.exp // 2, power.exp - power.exp // 2))


def left_length(*factors: sp.MatrixExpr) -> int:
    """How many factors make the left part of a product: 0 if it has the form B M B'."""
    if all(right == left.T for left, right in zip(factors[: len(factors) // 2], factors[::-1], strict=False)):
        return 0
    cut = next((k for k, factor in enumerate(factors[:-1], 1) if factor.cols == 1), None)
    return cut or (len(factors) - 1 if factors[0].rows == 1 else 1)


def whole_power(base: np.ndarray, exponent: int) -> np.ndarray:
    """By multiplication, which is many times as fast as NumPy's general power."""
    if exponent < 0:
        return 1 / whole_power(base, -exponent)
    if exponent < 2:
        return base**exponent
    square = np.square(whole_power(base, exponent // 2)) if exponent > 3 else np.square(base)
    return square * base if exponent % 2 else square


@lru_cache(maxsize=256)
def in_numpy(expr: sp.Expr) -> tuple[Callable[..., Any], list[sp.Expr]]:
    """A scalar function in NumPy, and its arguments. They become dummies, so no user's name reaches generated code."""
    leaves: dict[sp.Expr, sp.Dummy] = {}

    def stripped(node: sp.Basic) -> sp.Basic:
        if isinstance(node, Mean | sp.MatrixExpr | sp.Sum | sp.Integral | sp.Derivative):
            raise NotComputable(f"cannot simulate {expr}: there is no rule for {type(node).__name__} there")
        if isinstance(node, sp.Symbol | ScalarNode | AppliedUndef | Named | sp.Trace | sp.Determinant | MultiPolygamma):
            return leaves.setdefault(node, sp.Dummy())
        return node.func(*map(stripped, node.args)) if node.args else node

    body = stripped(expr)
    return sp.lambdify(list(leaves.values()), body, ["scipy", "numpy"], docstring_limit=0), list(leaves)
