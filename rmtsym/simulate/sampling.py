"""Draws from a law, plain or stratified."""

import math
from functools import lru_cache
from numbers import Integral

import numpy as np
from scipy import special

from ..core.errors import InputError
from ..core.law_input import as_law
from ..core.laws import Atoms, Continuous, Law, Signed
from ..core.memory import check_size
from .variates import students

Seed = int | np.random.SeedSequence | np.random.Generator | None

_parsed = lru_cache(maxsize=256)(as_law)


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a non-negative integer or a NumPy generator, not {seed!r}") from None


def sample(
    law: object, size: int | tuple[int, ...], seed: Seed = None, stratified: bool = False, signed: bool = False
) -> np.ndarray:
    """Draws from `law`. Stratified draws fall one in each of `size` cells of equal probability, in random order.

    A law that takes negative values is refused unless it may be `signed`.
    """
    law, rng = _law(law, signed), generator(seed)
    if not all(isinstance(length, Integral) and int(length) >= 0 for length in np.ravel(size)):
        raise InputError(f"size must be a non-negative integer, not {size!r}")
    count = math.prod(map(int, np.ravel(size)))
    check_size(count)
    if stratified:
        levels = (rng.permutation(count) + rng.random(count)) / count
        return quantile(law, np.clip(levels, 2.0**-60, 1 - 2.0**-53), signed).reshape(size)
    if isinstance(law, Atoms):
        return rng.choice(law.values, size, p=law.probabilities)
    if isinstance(law, Signed):
        signs = rng.choice([-1.0, 1.0], size) if law.symmetric else 1.0
        return float(law.location) + float(law.scale) * signs * sample(law.size, size, rng)
    assert isinstance(law, Continuous)
    a, b = _parameters(law)
    draws = {
        "student": lambda: np.abs(students(a, (count,), rng)).reshape(size),
        "gamma": lambda: rng.standard_gamma(a, size),
        "lognormal": lambda: rng.lognormal(a, b, size),
        "pareto": lambda: 1 + rng.pareto(a, size),
        "uniform": lambda: rng.uniform(a, b, size),
        "beta": lambda: rng.beta(a, b, size),
    }[law.family]()
    return _transformed(law, draws)


def quantile(law: object, levels: np.ndarray, signed: bool = False) -> np.ndarray:
    """The least x with P(X <= x) >= level."""
    law, levels = _law(law, signed), np.asarray(levels, dtype=float)
    if isinstance(law, Atoms):
        return law.values[np.searchsorted(np.cumsum(law.probabilities)[:-1], levels)]
    if isinstance(law, Continuous):
        return _between_masses(law, levels, 1 - levels)
    assert isinstance(law, Signed)
    if law.symmetric:
        points = np.sign(levels - 0.5) * _between_masses(law.size, abs(2 * levels - 1), 2 * np.fmin(levels, 1 - levels))
    else:
        points = _between_masses(law.size, *((levels, 1 - levels) if law.scale > 0 else (1 - levels, levels)))
    return float(law.location) + float(law.scale) * points


def even_quantiles(law: Law, count: int) -> np.ndarray:
    """The median of each of `count` cells of equal probability."""
    return quantile(law, (np.arange(count) + 0.5) / count)


def _between_masses(law: Continuous, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The point with these masses on its two sides. Both are given, since 1 minus a small one is rounded."""
    a, b = _parameters(law)
    # A negative power swaps the masses of the base variable.
    below, above = (below, above) if law.power > 0 else (above, below)
    points = {
        "student": lambda: np.abs(special.stdtrit(a, above / 2)),
        "gamma": lambda: np.where(below < 0.5, special.gammaincinv(a, below), special.gammainccinv(a, above)),
        "lognormal": lambda: np.exp(a + b * np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))),
        "pareto": lambda: above ** (-1 / a),
        "uniform": lambda: a + (b - a) * below,
        "beta": lambda: special.betaincinv(a, b, below),
    }[law.family]()
    return _transformed(law, points)


def _law(law: object, signed: bool) -> Law:
    return (_parsed if isinstance(law, str) else as_law)(law, signed=signed)


def _parameters(law: Continuous) -> tuple[float, float]:
    return float(law.parameters[0]), float(law.parameters[-1])


def _transformed(law: Continuous, points: np.ndarray) -> np.ndarray:
    """Scale and power, with draws that leave the range of doubles held at its ends."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.clip(float(law.scale) * points ** float(law.power), 1e-300, 1e300)
