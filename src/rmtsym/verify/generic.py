"""Compares two formulas at generic values. Two analytic functions that differ do so almost everywhere."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from ..core.checks import check, is_random, nodes
from ..core.errors import InputError, NotComputable
from ..core.matrices import Covariance, Symmetric
from ..core.values import Blocks

_TRIES, _POINTS, _LEAST_POINTS = 60, 6, 2
_DIGITS = 20
# Sizes are multiplied by the square of this to compare limits, so that what is below the leading order does not show.
_LARGE = 10**8

Pair = tuple[np.ndarray, np.ndarray]


def is_limit(side: object) -> bool:
    """Whether `side` is an engine's result that holds to leading order."""
    return hasattr(side, "sources") and hasattr(side, "_evaluate")


def difference(left: Any, right: Any) -> str | None:
    """Where the two sides differ, or None if they agree at several points. A side may be a limit."""
    if not (is_limit(left) or is_limit(right)):
        return _difference(*_without_functions(check(left), check(right)))
    if found := _difference(left, right, scale=_LARGE, diagonal=True):
        return found
    # Only diagonal matrices can be that large, and they commute. Dense ones are tried at small sizes.
    squares = [symbol for symbol in _fixed(_whole(left, right)) if 1 not in symbol.shape]
    if len(squares) < 2 and all(isinstance(symbol, Symmetric) for symbol in squares):
        return None
    if (found := _difference(left, right)) and _difference(left, right, diagonal=True):
        raise InputError(
            "the two limits agree for matrices that commute. To try the others, both sides must have the same terms "
            "of lower order, such as the n - 1 of a sample covariance"
        )
    return found


def _difference(left: Any, right: Any, scale: int = 1, diagonal: bool = False) -> str | None:
    whole = _whole(left, right)
    is_drawn = any(not is_limit(side) and is_random(check(side)) for side in (left, right))
    if is_drawn and (is_limit(left) or is_limit(right)):
        raise InputError("a limit is compared with a formula or another limit, and this other side is random")
    compute, margin = _drawn if is_drawn else _evaluated, 1e-8 if is_drawn or scale > 1 else 10.0 ** (4 - _DIGITS)
    rng, agreed, obstacle = np.random.default_rng(0), 0, ""
    for _ in range(_TRIES):
        scalars = dict(_scalars(whole, rng, scale))
        try:
            matrices = {symbol: _matrix(symbol, scalars, rng, scale, diagonal) for symbol in _fixed(whole)}
            a, b = compute(left, right, scalars | matrices)
        except (InputError, NotComputable) as error:
            obstacle = str(error)
            continue
        gaps = abs(a - b)
        if gaps.max() > margin * max(abs(a).max(), abs(b).max()):
            place = ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in scalars.items())
            first, second = (_shown(np.broadcast_to(side, gaps.shape).flat[gaps.argmax()]) for side in (a, b))
            return f"{first} is not {second}, at generic values" + (place and f" with {place}")
        if (agreed := agreed + 1) == _POINTS:
            break
    if agreed < _LEAST_POINTS:
        raise InputError(f"the two sides cannot be compared at generic values: {obstacle}")
    return None


def _evaluated(left: Any, right: Any, values: dict[Any, Any]) -> Pair:
    from ..numeric.evaluate import evaluate

    a, b = (np.ravel(np.array(evaluate(side, values, _DIGITS), dtype=object)) for side in (left, right))
    return np.array([sp.S(entry) for entry in a]), np.array([sp.S(entry) for entry in b])


def _drawn(left: Any, right: Any, values: dict[Any, Any]) -> Pair:
    """An identity between random expressions holds draw by draw."""
    from ..simulate.interpreter import Simulator

    a, b = Simulator([left, right], values)(1, 0)
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise NotComputable("a side is not finite")
    return a, b


def _whole(*sides: Any) -> sp.Tuple:
    return sp.Tuple(*(part for side in sides for part in (side.sources if is_limit(side) else [check(side)])))


def _fixed(whole: sp.Basic) -> list[sp.MatrixSymbol]:
    return list(sp.ordered(node for node in nodes(whole) if isinstance(node, sp.MatrixSymbol)))


def _without_functions(*sides: sp.Expr) -> list[sp.Expr]:
    """The value of an unspecified function is one more parameter."""
    names = {call: sp.Symbol(str(call), real=True) for call in sp.Tuple(*sides).atoms(AppliedUndef)}
    return [side.xreplace(names) for side in sides]


def _scalars(whole: sp.Basic, rng: np.random.Generator, scale: int) -> Iterator[tuple[sp.Symbol, Any]]:
    sizes = sp.Tuple(*(size for node in nodes(whole) if node.is_Matrix for size in node.shape)).free_symbols
    for symbol in sp.ordered(sizes | {node for node in whole.free_symbols if isinstance(node, sp.Symbol)}):
        if symbol.is_integer or symbol in sizes:
            yield symbol, int(rng.integers(5, 16)) * scale**2
        else:
            sign = 1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else int(rng.choice([-1, 1]))
            yield symbol, Fraction(sign * round(1 + 1000 * np.exp(rng.normal())), 1000)


def _matrix(
    symbol: sp.MatrixSymbol, scalars: dict[sp.Symbol, Any], rng: np.random.Generator, scale: int, diagonal: bool
) -> Any:
    """Its norm is of order 1 at any size, so that no term hides another."""
    shape = [int(sp.S(size).xreplace(scalars)) for size in symbol.shape]
    if min(shape) < 1:
        raise NotComputable(f"{symbol} would have the shape {shape}")
    if (diagonal and shape[0] == shape[1]) or (max(shape) > _LARGE and 1 in shape):
        ends = [max(shape) * k // 5 for k in range(6)]
        entries = rng.integers(10, 300, 5) * (1 if isinstance(symbol, Covariance) else rng.choice([-1, 1], 5))
        return Blocks(entries.astype(object) * Fraction(1, 100 * (scale if 1 in shape else 1)), np.diff(ends).tolist())
    if max(shape) > _LARGE:
        raise NotComputable(f"in a limit, the fixed matrix {symbol} must be square or a vector")
    entries = rng.integers(-99, 100, shape)
    if isinstance(symbol, Covariance):
        entries = entries @ entries.T // (30 * shape[0]) + 30 * np.eye(shape[0], dtype=int)
    elif isinstance(symbol, Symmetric):
        entries = entries + entries.T
    return entries.astype(object) * Fraction(1, 100)


def _shown(number: Any) -> str:
    value = complex(number)
    return f"{value if value.imag else value.real:.12g}"
