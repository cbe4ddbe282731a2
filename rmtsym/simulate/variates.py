"""Variates made on whole arrays, where NumPy draws its own one at a time.

Normal and Student ones come from the polar transform. A word of 64 random bits gives a radius and an angle. Their
functions are taken in single precision, so a variate is that of the exact transform to about 1e-6. The largest and the
least radii get further bits, so no tail is cut off.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.memory import check_size

# Below this many numbers NumPy's own loop is faster. A block of this many words stays in the cache.
_FEW, _BLOCK = 1800, 2**14
# A level within 2**-14 of 0 or 1 is refined.
_END, _BOTH_ENDS = np.uint32(2**18), np.uint32(2**19)


class PolarGenerator(np.random.Generator):
    """NumPy's generator, whose large arrays of normal doubles come from the polar transform.

    `spared` counts the random numbers that such short cuts have saved, so that work can be counted as without them.
    """

    spared = 0

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if dtype is np.float64 and out is None and (shape := _large(size)):
            return _pairs(shape, self)
        return super().standard_normal(size, dtype, out)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        is_plain = isinstance(loc, int | float) and isinstance(scale, int | float) and scale >= 0
        if is_plain and (shape := _large(size)):
            return _pairs(shape, self) * scale + loc
        return super().normal(loc, scale, size)


def spare(count: int, rng: np.random.Generator) -> None:
    if isinstance(rng, PolarGenerator):
        rng.spared += count


def _large(size: Any) -> tuple[int, ...]:
    """The shape, if it is plainly that of a large array. NumPy answers for any other size."""
    shape = size if isinstance(size, tuple) else (size,)
    return shape if all(type(length) is int and length > 0 for length in shape) and math.prod(shape) >= _FEW else ()


def normals(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    check_size(count := math.prod(shape))
    return rng.standard_normal(shape) if count < _FEW else _pairs(shape, rng)


def _pairs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Box and Muller: both coordinates of a point whose squared radius is twice an exponential variable."""
    spare((count := math.prod(shape)) // 2, rng)
    found, start = np.empty(count + count % 2), 0
    for logs, angles in _polar(len(found) // 2, rng):
        radii = np.sqrt(np.multiply(logs, -2, out=logs), out=logs).astype(float)
        for wave in (np.cos, np.sin):
            part = found[start : (start := start + len(radii))]
            part[:] = wave(angles)
            part *= radii
    return found[:count].reshape(shape)


def students(degrees: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Bailey: one coordinate of a point of the bivariate law. The other is not independent of it."""
    check_size(count := math.prod(shape))
    if count < _FEW // 3 or degrees < 1:
        return rng.standard_t(degrees, shape)
    spare(2 * count, rng)
    found, start = np.empty(count), 0
    for logs, angles in _polar(count, rng):
        squares = degrees * np.expm1(logs.astype(float) * (-2 / degrees))
        np.multiply(np.sqrt(squares), np.cos(angles), out=found[start : (start := start + len(logs))])
    return found.reshape(shape)


def uniforms(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Of mean 0 and variance 1."""
    found = rng.random(shape)
    found -= 0.5
    found *= 12**0.5
    return found


def signs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """One from each random bit."""
    count = math.prod(shape)
    bits = np.unpackbits((256 * rng.random(-(-count // 8))).astype(np.uint8), count=count).view(np.int8)
    return (2 * bits - 1).astype(float).reshape(shape)


def _polar(count: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of the logarithms of uniform levels, and of uniform angles. Neither is ever 0."""
    for done in range(0, count, _BLOCK):
        words = _words(min(_BLOCK, count - done), rng)
        levels, turns = words.view(np.uint32).reshape(2, -1)
        logs = levels.astype(np.float32)
        logs *= np.float32(2.0**-32)
        np.log(np.maximum(logs, np.float32(2.0**-32), out=logs), out=logs)
        for k in (levels + _END < _BOTH_ENDS).nonzero()[0].tolist():  # the sum wraps around
            logs[k] = min(math.log((levels.item(k) + (1 - rng.random())) * 2.0**-32), -(2.0**-54))
        angles = (turns.view(np.int32) | 1).astype(np.float32)
        angles *= np.float32(np.pi * 2.0**-31)
        yield logs, angles


def _words(count: int, rng: np.random.Generator) -> np.ndarray:
    """The raw output of some other generators has only 32 bits."""
    if type(rng.bit_generator) is np.random.PCG64:
        return rng.bit_generator.random_raw(count)
    return rng.integers(0, 2**64, count, np.uint64)
