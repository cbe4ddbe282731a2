"""Hypothesis strategies for the parameters of claims.

They draw exact values from grids, because ``floats(0, 1)`` draws 5e-324, where no limit can be seen.
"""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from .core.errors import InputError

# Dimensions that are multiples of this give a whole n for every drawn ratio, and equal shares for drawn spectra.
GRAIN = 8


def numbers(low: float, high: float, steps: int = 16) -> st.SearchStrategy[Fraction]:
    """Fractions that divide [low, high] into equal steps."""
    start, end = Fraction(str(low)), Fraction(str(high))
    if start > end:
        raise InputError(f"low={low} is above high={high}")
    return st.integers(0, steps).map(lambda k: start + (end - start) * k / steps)


def ratios(low: float = 0.125, high: float = 0.5) -> st.SearchStrategy[Fraction]:
    """Ratios c = p/n between `low` and `high`, for which n is whole when 8 divides p."""
    grid = [c for c in (Fraction(GRAIN, n) for n in range(1, 64 * GRAIN + 1)) if low <= float(c) <= high]
    if not grid:
        raise InputError(f"no ratio {GRAIN}/n with n up to {64 * GRAIN} lies between low={low} and high={high}")
    return st.sampled_from(grid)


def spectra(low: float = 0.5, high: float = 4) -> st.SearchStrategy[tuple[Fraction, ...]]:
    """One, two or four eigenvalues in equal shares: ``np.resize(spectrum, p)`` is the diagonal."""
    return st.sampled_from([1, 2, 4]).flatmap(lambda count: st.tuples(*[numbers(low, high)] * count))


def covariances(p: int) -> st.SearchStrategy[NDArray[np.int64]]:
    """Positive definite p x p matrices of small integers, which in general do not commute."""
    entries = st.lists(st.integers(-2, 2), min_size=p * p, max_size=p * p)
    factors = entries.map(lambda flat: np.reshape(flat, (p, p)))
    return factors.map(lambda factor: factor @ factor.T + np.eye(p, dtype=np.int64))


def laws(heavy: bool = True) -> st.SearchStrategy[str]:
    """Laws on the positive axis, as text. With ``heavy=False``, only those that have every moment."""
    light = [
        st.builds("exponential({})".format, numbers(0.5, 2)),
        st.builds("gamma({}, {})".format, numbers(1, 5), numbers(0.25, 1)),
        st.builds("lognormal(0, {})".format, numbers(0.25, 1)),
        st.builds("uniform({}, {})".format, numbers(0.25, 1), numbers(1.5, 3)),
        st.builds("atoms([{}, {}])".format, numbers(0.25, 1), numbers(1.5, 4)),
    ]
    tailed = [
        st.builds("abs(student({}))".format, st.integers(1, 5)),
        st.builds("student({})**2".format, st.integers(1, 5)),
        st.builds("pareto({})".format, numbers(1, 3)),
        st.builds("invgamma({}, 1)".format, numbers(1, 3)),
    ]
    return st.one_of(light + tailed if heavy else light)


def weights(bound: float = 2.5) -> st.SearchStrategy[str]:
    """Student-type and Huber weights u, as text, with 1.5 <= sup t u(t) <= `bound`. Keep `bound` below 1/c."""
    top = numbers(1.5, bound)
    return top.map(lambda k: f"({k})/({k - 1} + t)") | top.map(lambda k: f"min(1, ({k})/t)")
