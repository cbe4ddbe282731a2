"""The numbers that a user puts into an expression: names matched, sizes inferred, shapes and symmetry checked."""

import numbers as tower
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from .checks import nodes
from .errors import InputError
from .fields import complex_parts
from .law_input import as_law
from .laws import Law
from .matrices import Hermitian, Symmetric
from .parse import exact
from .samples import Sample
from .variables import Variable

_NAMED = (sp.Symbol, sp.MatrixSymbol, Variable, Sample)


class Blocks:
    """A block-diagonal matrix, or a stacked vector, whose k-th block is repeated ``counts[k]`` times.

    The blocks are numbers, or small arrays of one shape. Nothing grows with the counts, so p may be 10**12.
    """

    def __init__(self, blocks: ArrayLike, counts: Sequence[int]) -> None:
        self.blocks = _array(blocks, "blocks")
        self.counts = [exact(count, "a count of blocks") for count in np.ravel(np.array(counts, dtype=object))]
        if not 1 <= self.blocks.ndim <= 3 or len(self.blocks) != len(self.counts) or not len(self.counts):
            raise InputError(f"Blocks needs one count for each block; got {len(self.counts)} for {self.blocks.shape}")
        if not all(count.is_Integer and count >= 0 for count in self.counts):
            raise InputError(f"the counts of blocks must be whole numbers; got {self.counts}")

    @property
    def size(self) -> int:
        return int(sum(self.counts)) * (self.blocks.shape[1] if self.blocks.ndim > 1 else 1)

    def written_out(self, blocks: np.ndarray) -> np.ndarray:
        """With these `blocks` for its own, as read in some arithmetic: the whole matrix, or else a flat array."""
        repeats = np.repeat(blocks, [int(count) for count in self.counts], axis=0)
        if repeats.ndim < 3:
            return repeats.ravel()
        # The zeros are of the blocks' own kind of number.
        count, rows, cols = repeats.shape
        whole, each = np.full((count, rows, count, cols), 0 * blocks.flat[0], blocks.dtype), np.arange(count)
        whole[each, :, each] = repeats
        return whole.reshape(self.size, -1)

    def __repr__(self) -> str:
        return f"Blocks({self.blocks.tolist()}, {self.counts})"


class Values(dict[Any, Any]):
    """A value for each symbol of an expression.

    A scalar is an exact SymPy number, a float or complex, or an array of them. A matrix is a 2-D array, a 1-D array
    (the diagonal of a square matrix), a `Law` (its spectrum) or `Blocks`. A vector is a 2-D array or `Blocks`. A
    sample is an array with one point in each row. A function, under its name, is a callable.
    """

    has_floats = False  # even if each became a whole number

    def __missing__(self, symbol: Any) -> Any:
        raise InputError(f"{symbol} has no value: add it to the values")

    def size(self, size: sp.Expr) -> int:
        """A dimension, as a number."""
        number = sp.S(size).xreplace({symbol: exact(self[symbol], str(symbol)) for symbol in sp.S(size).free_symbols})
        if not (number.is_Integer and number > 0):
            raise InputError(f"the size {size} must be a positive whole number; it is {number}")
        return int(number)


def resolve(expr: sp.Basic, values: Mapping[Any, Any]) -> Values:
    """`values` keyed by the symbols of `expr`. A key is a symbol or its name, and sizes follow from the arrays.

    A number stands for a multiple of the identity, or for a constant vector.
    """
    if not isinstance(values, Mapping):
        raise InputError(f"values must be a dict from symbols to numbers or arrays; got {type(values).__name__}")
    known: dict[str, set[Any]] = {}
    # A key that a result no longer holds may still give a size, such as p.
    for source in (expr, *(key for key in values if isinstance(key, sp.MatrixExpr | Sample))):
        for node in nodes(source):
            if isinstance(node, _NAMED) and not isinstance(node, sp.Dummy):
                known.setdefault(node.name, set()).add(node)
    resolved = Values()
    for key, value in values.items():
        name = key if isinstance(key, str) else getattr(key, "name", None)
        if not isinstance(name, str):
            raise InputError(f"a key of the values must be a symbol or its name; got {key!r}")
        if callable(value) and not isinstance(key, _NAMED) and name not in known:
            resolved[name] = value
        for symbol in known.get(name, set()) | ({key} if isinstance(key, sp.Symbol) else set()):
            resolved[symbol] = _scalar(value, symbol) if isinstance(symbol, sp.Symbol) else _matrix(value, symbol)
            resolved.has_floats |= _has_floats(value) or _has_floats(resolved[symbol])
    _infer_sizes(resolved, known)
    # A symbol may find its own value from the others, or refuse them.
    for symbol in (node for named in known.values() for node in named if hasattr(node, "value_at")):
        sizes = {size: value for size, value in resolved.items() if isinstance(value, sp.Integer)}
        resolved[symbol] = symbol.value_at({**values, **sizes})
    for symbol, value in resolved.items():
        if isinstance(symbol, sp.MatrixExpr) and isinstance(value, np.ndarray) and value.ndim == 0:
            resolved[symbol] = Blocks(value[None], [resolved.size(symbol.cols if symbol.rows == 1 else symbol.rows)])
    return resolved


def _scalar(value: Any, symbol: sp.Symbol) -> Any:
    if isinstance(value, sp.Expr) and value.free_symbols:
        return value
    array = _array(exact(value, str(symbol)) if isinstance(value, str) else value, str(symbol))
    if symbol.is_real and _is_complex(array):
        raise InputError(
            f"{symbol} is declared real, but its value is complex: declare it as sp.Symbol({symbol.name!r})"
        )
    if symbol.is_nonnegative and np.any(_real(array) < 0):
        raise InputError(f"{symbol} is declared positive, but its value is {value}")
    if symbol.is_positive and symbol.is_integer and np.any(_real(array) == 0):
        raise InputError(f"{symbol} must be positive, as it is declared, but its value is {value}")
    if array.ndim:
        return array
    number = array.item()
    if isinstance(number, float) and symbol.is_integer and number.is_integer():
        return exact(number, str(symbol))
    return sp.Integer(number) if isinstance(number, int) else number


def _matrix(value: Any, symbol: sp.MatrixExpr | Sample) -> Any:
    if isinstance(symbol, Sample):
        points = _array(value, symbol.name)
        _check_field(points, symbol)
        return points
    is_square, is_vector = symbol.rows == symbol.cols, 1 in symbol.shape
    if isinstance(value, str | Law):
        if not is_square:
            raise InputError(f"a law gives the spectrum of a square matrix, but {symbol} has shape {symbol.shape}")
        return as_law(value, symbol.name)
    given = value if isinstance(value, Blocks) else _array(value, symbol.name)
    array = given.blocks if isinstance(given, Blocks) else given[None]
    if array.ndim > 3 or (not (is_square or is_vector) and (array.ndim < 3 or isinstance(given, Blocks))):
        raise InputError(f"{symbol} has shape {symbol.shape}, but its value has shape {array.shape[1:]}")
    if isinstance(given, Blocks) and array.ndim > 1 and array.shape[2:] != (array.shape[1:2] if is_square else ()):
        raise InputError(f"the blocks of {symbol} must be {'square' if is_square else 'flat'}; got {array.shape[1:]}")
    _check_field(array, symbol)
    if isinstance(symbol, Symmetric | Hermitian):
        _check_symmetric(array, symbol)
    if is_vector and isinstance(given, np.ndarray) and given.ndim == 1:
        return given[:, None] if symbol.cols == 1 else given[None, :]
    return given


def _array(value: Any, name: str) -> np.ndarray:
    """An array of floats, of complex numbers, of machine integers, or (as objects) of exact SymPy numbers."""
    try:
        array = np.array(value.tolist(), dtype=object) if isinstance(value, sp.MatrixBase) else np.asarray(value)
    except ValueError:
        raise InputError(f"the value of {name} must be a rectangular array of numbers") from None
    if array.dtype == object:
        if any(isinstance(entry, float | complex | sp.Float) for entry in array.flat):
            array = np.array([complex(_entry(entry, name)) for entry in array.flat]).reshape(array.shape)
            return _array(array if array.imag.any() else array.real, name)
        return np.array([_entry(entry, name) for entry in array.flat], dtype=object).reshape(array.shape)
    if array.dtype.kind not in "biufc" or not array.size:
        raise InputError(f"the value of {name} must be a number or an array of numbers; got {value!r:.60}")
    if not np.isfinite(array).all():
        raise InputError(f"the value of {name} must be finite")
    return array.astype({"f": float, "c": complex, "b": int}.get(array.dtype.kind, array.dtype), copy=False)


def _entry(entry: Any, name: str) -> Any:
    is_complex = isinstance(entry, tower.Complex) and not isinstance(entry, tower.Real)
    if is_complex or (isinstance(entry, sp.Expr) and entry.is_number and entry.has(sp.I)):
        return entry
    return exact(entry, f"the value of {name}")


def _has_floats(value: object) -> bool:
    array = value.blocks if isinstance(value, Blocks) else value
    is_array = isinstance(array, np.ndarray | np.generic)
    return isinstance(array, float | complex | sp.Float) or (is_array and np.asarray(array).dtype.kind in "fc")


def _is_complex(array: np.ndarray) -> bool:
    if array.dtype == object:
        return any(entry.has(sp.I) and sp.im(entry) != 0 for entry in map(sp.S, array.flat))
    return array.dtype.kind == "c" and bool(array.imag.any())


def _real(array: np.ndarray) -> np.ndarray:
    return np.real(array.astype(complex) if array.dtype == object else array).astype(float, copy=False)


def _check_field(array: np.ndarray, symbol: sp.MatrixExpr | Sample) -> None:
    if _is_complex(array) and not complex_parts(symbol):
        raise InputError(f'{symbol} is real, but its value is complex: declare it with field="complex"')


def _check_symmetric(stack: np.ndarray, symbol: Symmetric | Hermitian) -> None:
    """`stack` holds numbers, diagonals or matrices."""
    stack = stack.astype(complex) if _is_complex(stack) else _real(stack)
    kind = "Hermitian" if isinstance(symbol, Hermitian) else "symmetric"
    slack = 1e-10 * np.abs(stack).max()
    if stack.ndim == 3 and stack.shape[1] != stack.shape[2]:
        raise InputError(f"{symbol} is square, but its value has shape {stack.shape[1:]}")
    if np.abs(stack - (stack.mT if stack.ndim == 3 else stack).conj()).max() > slack:
        raise InputError(f"{symbol} is declared {kind}, but its value is not; rs.matrix declares any matrix")
    if getattr(symbol, "positive", False) and slack:
        stack = stack if stack.ndim == 3 else stack.reshape(-1, 1, 1)
        try:
            np.linalg.cholesky(stack + slack * np.eye(stack.shape[1]))
        except np.linalg.LinAlgError:
            raise InputError(f"{symbol} is a covariance, but its value has a negative eigenvalue") from None


def _infer_sizes(values: Values, known: dict[str, set[Any]]) -> None:
    """Adds the sizes that the arrays imply, and the scalars that are given in terms of others, such as n = 2 p."""
    demands = [(size, length, symbol) for symbol, value in values.items() for size, length in _sizes(symbol, value)]
    formulas = {s: values.pop(s) for s in list(values) if isinstance(values[s], sp.Expr) and values[s].free_symbols}

    def filled(expr: sp.Expr) -> sp.Expr:
        numbers = {s.name: value for s, value in values.items() if isinstance(s, sp.Symbol) and not np.ndim(value)}
        return expr.xreplace({s: sp.S(numbers[s.name]) for s in expr.free_symbols if s.name in numbers})

    found = -1
    while found < len(values):
        found = len(values)
        for size, length, _ in demands:
            for symbol, root in _linear_root(filled(size) - length):
                values |= dict.fromkeys(known[symbol.name], root)
        for symbol in [symbol for symbol, formula in formulas.items() if filled(formula).is_number]:
            values[symbol] = _scalar(filled(formulas.pop(symbol)), symbol)
    for symbol, formula in formulas.items():
        missing = min(map(str, filled(formula).free_symbols))
        raise InputError(f"{symbol} is given as {formula}, in which {missing} has no value: add it to the values")
    for size, length, symbol in demands:
        # A ratio given as a float meets a size only up to rounding.
        if (actual := filled(size)).is_number and abs(actual - length) > 1e-12 * length:
            rivals = [str(other) for equal, number, other in demands if equal == size and not actual - number]
            origin = "" if size.is_number else f" {size} = {actual}" + (f", from {rivals[0]}" if rivals else "")
            raise InputError(f"the value of {symbol} has {length} where its shape has{origin or f' {size}'}")


@lru_cache(maxsize=1 << 10)
def _linear_root(gap: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]]:
    """Its symbol and its root, if `gap` is linear in one symbol."""
    if len(gap.free_symbols) != 1 or not (slope := gap.diff(*gap.free_symbols)).is_number:
        return []
    return [(symbol, -gap.subs(symbol, 0) / slope) for symbol in gap.free_symbols]


def _sizes(symbol: Any, value: Any) -> list[tuple[sp.Expr, int]]:
    if isinstance(symbol, Sample):
        if value.ndim != 2:
            raise InputError(f"the sample {symbol} needs one point in each row; its value has shape {value.shape}")
        return [(symbol.size, value.shape[0]), (symbol.population_mean.rows, value.shape[1])]
    if not isinstance(symbol, sp.MatrixExpr) or isinstance(value, Law):
        return []
    if isinstance(value, Blocks):
        return [(symbol.cols if symbol.rows == 1 else symbol.rows, value.size)]
    return list(zip(symbol.shape, value.shape, strict=False))
