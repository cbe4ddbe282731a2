"""Values with nothing special about them, for every symbol of an expression."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ..core.checks import nodes
from ..core.errors import NotComputable
from ..core.matrices import Covariance, Symmetric
from ..core.values import Blocks


class Region(NamedTuple):
    """Sizes lie in `sizes`, times the square of `scale`. Numbers, and the norms of matrices, are of order 1; if `wide`,
    they range from 1e-4 to 1e4. Only `diagonal` matrices can be large."""

    sizes: tuple[int, int] = (5, 15)
    scale: int = 1
    diagonal: bool = False
    wide: bool = False

    def values(self, whole: sp.Basic, rng: np.random.Generator) -> dict[Any, Any]:
        sizes = sp.Tuple(*(size for node in nodes(whole) if node.is_Matrix for size in node.shape)).free_symbols
        symbols = sp.ordered(sizes | {node for node in whole.free_symbols if isinstance(node, sp.Symbol)})
        scalars = {s: self._size(rng) if s in sizes else self._number(s, rng) for s in symbols}
        return scalars | {symbol: self._matrix(symbol, scalars, rng) for symbol in fixed(whole)}

    def _size(self, rng: np.random.Generator) -> int:
        return round(np.exp(rng.uniform(*np.log(self.sizes)))) * self.scale**2

    def _magnitude(self, rng: np.random.Generator) -> Fraction:
        return Fraction(10) ** int(rng.integers(-4, 5)) if self.wide else Fraction(1)

    def _number(self, symbol: sp.Symbol, rng: np.random.Generator) -> int | Fraction:
        sign = 1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else int(rng.choice([-1, 1]))
        if symbol.is_integer:
            return sign * self._size(rng)
        return Fraction(sign * round(1 + 1000 * np.exp(rng.normal())), 1000) * self._magnitude(rng)

    def _matrix(self, symbol: sp.MatrixSymbol, scalars: dict[sp.Symbol, Any], rng: np.random.Generator) -> Any:
        """Its norm does not grow with `scale`, so that no term hides another."""
        shape = [int(sp.S(size).xreplace(scalars)) for size in symbol.shape]
        if min(shape) < 1:
            raise NotComputable(f"{symbol} would have the shape {shape}")
        unit = self._magnitude(rng) / 100
        if self.diagonal:
            if symbol.rows != symbol.cols and 1 not in symbol.shape:
                raise NotComputable(f"in a limit, the fixed matrix {symbol} must be square or a vector")
            ends = [max(shape) * k // 5 for k in range(6)]
            entries = rng.integers(10, 300, 5) * (1 if isinstance(symbol, Covariance) else rng.choice([-1, 1], 5))
            return Blocks(entries.astype(object) * unit / (self.scale if 1 in shape else 1), np.diff(ends).tolist())
        entries = rng.integers(-99, 100, shape)
        if isinstance(symbol, Covariance):
            entries = entries @ entries.T // (30 * shape[0]) + 30 * np.eye(shape[0], dtype=int)
        elif isinstance(symbol, Symmetric):
            entries = entries + entries.T
        return entries.astype(object) * unit


def fixed(whole: sp.Basic) -> list[sp.MatrixSymbol]:
    return list(sp.ordered(node for node in nodes(whole) if isinstance(node, sp.MatrixSymbol)))


def repeated(values: dict[Any, Any], copies: int) -> dict[Any, Any]:
    """The same point in doubles, at `copies` times the sizes. Matrices keep their spectra, and vectors their norms."""

    def grown(symbol: Any, value: Any) -> Any:
        if isinstance(symbol, sp.Symbol):
            return value * copies if isinstance(value, int) else float(value)
        if 1 in symbol.shape:
            return np.tile(value.astype(float).ravel(), copies) / copies**0.5
        return np.kron(np.eye(copies), value.astype(float))

    return {symbol: grown(symbol, value) for symbol, value in values.items()}


def nudge(values: dict[Any, Any], step: float) -> dict[Any, Any]:
    """The same sizes, with every other value larger by this share."""
    return {symbol: value if isinstance(value, int) else value * (1 + step) for symbol, value in values.items()}
