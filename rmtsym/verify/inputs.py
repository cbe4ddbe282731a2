"""An array as text from which a reader can make it again: its entries, the rule that gives them, or a file."""

import hashlib
import io
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np

# The most entries that are spelt out, and the most runs, or entries of a period, in a rule.
_LISTED, _PARTS = 16, 6


def long_array(value: Any) -> np.ndarray | None:
    """`value` as an array of numbers, if it is one with too many entries to list."""
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return None
    try:
        array = np.asarray(value)
        if array.size <= _LISTED or array.dtype.kind not in "biufcO":
            return None
        array = array.astype(complex) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        return None
    return array if array.imag.any() else array.real


def recipe(array: np.ndarray) -> str:
    """A call of NumPy or SciPy that gives `array` back to twelve digits. Failing a rule, it loads a file."""
    return _rule(array) or f'load("{_saved(array)[0]}")'


def input_files(values: Iterable[Any]) -> dict[str, bytes]:
    """The files that the recipes of these values name."""
    arrays = (array for value in values if (array := long_array(value)) is not None)
    return dict(_saved(array) for array in arrays if not _rule(array))


def _saved(array: np.ndarray) -> tuple[str, bytes]:
    np.save(buffer := io.BytesIO(), np.ascontiguousarray(array))
    return f"inputs/{hashlib.sha256(buffer.getvalue()).hexdigest()[:10]}.npy", buffer.getvalue()


def _rule(array: np.ndarray) -> str | None:
    if array.dtype.kind == "c" or not array.size or not np.isfinite(array).all():
        return None
    array = array.astype(float)
    if _same(array, array.flat[0]):
        return f"full({array.shape if array.ndim > 1 else array.size}, {array.flat[0]:.14g})"
    if array.ndim == 1:
        return _vector(array)
    if array.ndim == 2 and array.shape[1] == 1:
        return (column := _vector(array[:, 0])) and f"{column}[:, None]"
    if array.ndim == 2 and array.shape[0] == array.shape[1]:
        if _same(array, np.diag(diagonal := np.diag(array))):
            return (rule := _rule(diagonal)) and f"diag({rule})"
        index = np.arange(len(array))
        if _same(array, array[0][abs(index[:, None] - index)]):
            return (rule := _vector(array[0])) and f"toeplitz({rule})"
    return None


def _vector(v: np.ndarray) -> str | None:
    ends = f"({v[0]:.14g}, {v[-1]:.14g}, {v.size})"
    if v.size <= _PARTS:
        return _listed(v)
    if np.allclose(v, np.linspace(v[0], v[-1], v.size), rtol=0, atol=1e-14 * np.abs(v).max()):
        return f"linspace{ends}"
    if (v > 0).all() and _same(v, np.geomspace(v[0], v[-1], v.size)):
        return f"geomspace{ends}"
    if len(runs := [(value, len(list(run))) for value, run in groupby(v)]) <= _PARTS:
        return "repeat({}, {})".format(*map(_listed, zip(*runs, strict=True)))
    period = next((k for k in range(2, _PARTS + 1) if _same(v, np.resize(v[:k], v.size))), None)
    return f"resize({_listed(v[:period])}, {v.size})" if period else None


def _same(array: np.ndarray, other: Any) -> bool:
    return np.allclose(array, other, rtol=1e-13, atol=0)


def _listed(values: Iterable[float]) -> str:
    return f"[{', '.join(f'{value:.14g}' for value in values)}]"
