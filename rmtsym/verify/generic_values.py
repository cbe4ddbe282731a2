"""Values with nothing special about them, for every symbol of an expression."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ..core.checks import is_random, nodes
from ..core.ensembles import ensemble_of
from ..core.entrywise import Hadamard
from ..core.errors import NotComputable
from ..core.independent import Bernoulli
from ..core.matrices import ComplexMatrix, Hermitian, Symmetric, is_positive
from ..core.pinned import Pinned
from ..core.values import Blocks

_BESIDE = [Fraction(1, 30), Fraction(1, 2), Fraction(9999, 10_000), Fraction(10_001, 10_000), Fraction(2), Fraction(30)]
_MOST_REGIONS, _CANDIDATES = 4, 24


class Region(NamedTuple):
    """Sizes lie in `sizes`, times the square of `scale`. Numbers, and the norms of matrices, are of order 1; if `wide`,
    they range from 1e-4 to 1e4. Only `diagonal` matrices can be large. With `landmarks`, most of them lie near one of
    those. In a `complex` region, a symbol that is not declared real has an imaginary part."""

    sizes: tuple[int, int] = (5, 15)
    scale: int = 1
    diagonal: bool = False
    wide: bool = False
    landmarks: tuple[Fraction, ...] = ()
    complex: bool = False

    def values(self, whole: sp.Basic, rng: np.random.Generator) -> dict[Any, Any]:
        sizes = _sizes(whole)
        symbols = sp.ordered(
            sizes | _ratios(whole) | {node for node in whole.free_symbols if isinstance(node, sp.Symbol)}
        )
        scalars = {s: self._size(rng) if s in sizes else self._number(s, rng) for s in symbols}
        # A small matrix of size c n needs a simple c.
        scalars |= {s: Fraction(int(rng.integers(1, 6)), 2) for s in sp.ordered(_ratios(whole)) if self.scale == 1}
        scalars |= {s: s.value_at({}) for s in scalars if isinstance(s, Pinned)}
        return scalars | {symbol: self._matrix(symbol, scalars, rng) for symbol in fixed(whole)}

    def _size(self, rng: np.random.Generator, is_dimension: bool = True) -> int:
        if (self.diagonal or not is_dimension) and self.scale == 1 and (near := self._near_landmark(rng)):
            return max(2, round(near))
        return round(np.exp(rng.uniform(*np.log(self.sizes)))) * self.scale**2

    def _near_landmark(self, rng: np.random.Generator) -> Fraction | None:
        if not self.landmarks or rng.random() < 1 / 3:
            return None
        return self.landmarks[rng.integers(len(self.landmarks))] * _BESIDE[rng.integers(len(_BESIDE))]

    def _magnitude(self, rng: np.random.Generator) -> Fraction:
        return Fraction(10) ** int(rng.integers(-4, 5)) if self.wide else self._near_landmark(rng) or Fraction(1)

    def _number(self, symbol: sp.Symbol, rng: np.random.Generator) -> Any:
        sign = 1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else int(rng.choice([-1, 1]))
        if symbol.is_integer:
            return sign * self._size(rng, is_dimension=False)
        value = sign * (self._near_landmark(rng) or _ordinary(rng) * self._magnitude(rng))
        if symbol.is_imaginary:
            return sp.I * value
        if not symbol.is_real and (self.complex or symbol.is_real is False):
            return value + sp.I * int(rng.choice([-1, 1])) * _ordinary(rng)
        return value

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
            entries = (rng.integers(10, 300, 5) * (1 if is_positive(symbol) else rng.choice([-1, 1], 5))).astype(object)
            if isinstance(symbol, ComplexMatrix) and not isinstance(symbol, Hermitian):
                entries = entries + sp.I * (rng.integers(10, 300, 5) * rng.choice([-1, 1], 5)).astype(object)
            return Blocks(entries * unit / (self.scale if 1 in shape else 1), np.diff(ends).tolist())
        entries = rng.integers(-99, 100, shape)
        entries = entries + 1j * rng.integers(-99, 100, shape) if isinstance(symbol, ComplexMatrix) else entries
        if is_positive(symbol):
            entries = entries @ entries.conj().T / (30 * shape[0]) + 30 * np.eye(shape[0])
        elif isinstance(symbol, Symmetric | Hermitian):
            entries = entries + entries.conj().T
        real, imaginary = (part.astype(int).astype(object) for part in (np.floor(entries.real), entries.imag))
        return real * unit + imaginary * unit * sp.I if imaginary.any() else real * unit


class GenericPoints:
    """Draws values, and learns in which orders of the sizes, such as p < m < n, the formulas are defined.

    To learn that a limit does not exist takes far longer than to compute one that does.
    """

    def __init__(self, whole: sp.Basic, conditions: Sequence[sp.Basic]) -> None:
        self._whole, self._conditions, self._rng = whole, conditions, np.random.default_rng(0)
        self._sizes = list(sp.ordered(_sizes(whole)))
        self._tries: Counter[tuple[bool, ...]] = Counter()
        self._kept: set[tuple[bool, ...]] = set()
        self._order: tuple[bool, ...] = ()

    def draw(self, region: Region) -> dict[Any, Any]:
        """Values that meet the conditions, in an order that has not failed twice; or else the next best."""
        candidates = []
        for _ in range(_CANDIDATES):
            values = region.values(self._whole, self._rng)
            order = tuple(values[a] < values[b] for a in self._sizes for b in self._sizes)
            sizes = {size: sp.Integer(values[size]) for size in self._sizes}
            is_excluded = any(condition.xreplace(sizes) == sp.false for condition in self._conditions)
            has_ties = len(set(sizes.values())) < len(sizes) and region.scale > 1
            doubts = is_excluded, has_ties, 0 if order in self._kept else self._tries[order] // 2
            candidates.append((doubts, order, values))
            if not any(doubts):
                break
        _, self._order, values = min(candidates, key=lambda candidate: candidate[0])
        self._tries[self._order] += 1
        return values

    def keep_order(self) -> None:
        """The formulas were defined at the last values."""
        self._kept.add(self._order)


def special_regions(whole: sp.Basic, ordinary: Region) -> list[Region]:
    """Where a formula may change its branch: off the real axis, and at its own constants, as Min(c, 10**6) does."""
    constants = {abs(node.n(15)) for node in nodes(whole) if isinstance(node, sp.Expr) and node.is_number}
    constants = {constant for constant in constants if constant.is_Float and constant}
    marks = {mark for k in constants if not 0.3 < k < 3 for mark in (k, 1 / k, sp.sqrt(k), k**2)}
    marks |= {sp.exp(sign * k) for k in constants if 3 < k < 700 and whole.has(sp.log) for sign in (1, -1)}
    landmarks = [Fraction(str(mark.n(6))) for mark in sorted(marks) if 1e-300 < mark < 1e300]
    count = min(_MOST_REGIONS, math.ceil(len(landmarks) / 3))
    regions = [ordinary._replace(landmarks=tuple(landmarks[k::count])) for k in range(count)]
    if any(isinstance(symbol, sp.Symbol) and not symbol.is_real for symbol in whole.free_symbols - _sizes(whole)):
        regions.append(ordinary._replace(complex=True))
    return regions


def _sizes(whole: sp.Basic) -> set[sp.Symbol]:
    """Not a ratio, such as the c of a size c n."""
    sizes = sp.Tuple(*(size for node in nodes(whole) if node.is_Matrix for size in node.shape))
    has_counts = any(symbol.is_integer for symbol in sizes.free_symbols)
    return {symbol for symbol in sizes.free_symbols if symbol.is_integer or symbol in sizes or not has_counts}


def _ratios(whole: sp.Basic) -> set[sp.Symbol]:
    return set(sp.Tuple(*(size for symbol in fixed(whole) for size in symbol.shape)).free_symbols) - _sizes(whole)


def _ordinary(rng: np.random.Generator) -> Fraction:
    return Fraction(round(1 + 1000 * np.exp(rng.normal())), 1000)


def fixed(whole: sp.Basic) -> list[sp.MatrixSymbol]:
    return list(sp.ordered(node for node in nodes(whole) if isinstance(node, sp.MatrixSymbol)))


def repeated(values: dict[Any, Any], copies: int, whole: sp.Basic) -> dict[Any, Any]:
    """The same point in doubles, at `copies` times the sizes. Matrices keep their spectra, and vectors their norms.

    The profiles and the chances in `whole` keep their entries, the chances moved to between 0 and 1.
    """
    chances = {law.chance for law in map(ensemble_of, nodes(whole)) if isinstance(law, Bernoulli)}
    profiles = {x for node in whole.atoms(Hadamard) if is_random(node) for x in node.args}

    def grown(symbol: Any, value: Any) -> Any:
        if isinstance(symbol, sp.Symbol):
            return value * copies if isinstance(value, int) else np.real_if_close(complex(value)).item()
        value = value.astype(complex if isinstance(symbol, ComplexMatrix) else float)
        if symbol in chances | profiles:
            return np.kron(np.ones((copies, copies)), (1 + np.tanh(value)) / 2 if symbol in chances else value)
        if 1 in symbol.shape:
            return np.tile(value.ravel(), copies) / copies**0.5
        return np.kron(np.eye(copies), value)

    return {symbol: grown(symbol, value) for symbol, value in values.items()}


def nudge(values: dict[Any, Any], step: float) -> dict[Any, Any]:
    """The same sizes, with every other value larger by this share."""
    return {symbol: value if isinstance(value, int) else value * (1 + step) for symbol, value in values.items()}
