"""How far an average of functions of linear forms is from Gaussian, given the new point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy as sp
from gmpy2 import mpq
from scipy.special import ndtri

from ...core.activation_values import on_arrays
from ...core.checks import is_random
from ...core.features import GaussianFeatures
from ...symbolic.rates.conditioned import Given

_QUANTILES = ndtri((np.arange(4000) + 0.5) / 4000)
# A function with no more values than this is a staircase.
_FEW = 64


class Summand(NamedTuple):
    """The sum of so many independent `copies` of `weight` times a `function` of a Gaussian variable."""

    function: sp.Expr
    weight: float
    copies: float
    mean: float
    variance: float

    def cumulants(self) -> tuple[mpq, mpq]:
        """The third and the fourth."""
        law = np.sqrt([self.variance]), self.mean
        centred = self.function - sp.Rational(GaussianFeatures(self.function, *law).coefficients(1).item())
        second, third, fourth = (GaussianFeatures(centred**k, *law).coefficients(1).item() for k in (2, 3, 4))
        return mpq(self.copies * self.weight**3 * third), mpq(self.copies * self.weight**4 * (fourth - 3 * second**2))

    def values(self) -> np.ndarray:
        """Equally likely values of one copy."""
        return self.weight * on_arrays(self.function)(self.mean + self.variance**0.5 * _QUANTILES)


def summands(given: Given, level: Callable[[sp.Expr], mpq]) -> list[Summand]:
    """With each statistic at its `level`."""
    return [
        Summand(term.function, *(float(level(x)) for x in (term.weight / count, count, *each.law(term))))
        for each, count in given.sums
        for term in each.terms
    ]


def lattice_term(given: Given, level: Callable[[sp.Expr], mpq], threshold: float) -> float:
    """Esseen's term in the distribution function of a sum of staircases, over the density. A tie counts as half.

    It is a sawtooth with the period of a step, damped by the characteristic function at that frequency.
    """
    rest = given.rest + sp.Add(*(each.rest for each, _ in given.sums))
    # Anything else that is random smooths the steps out.
    if is_random(sp.Tuple(rest, *(term.weight for each, _ in given.sums for term in each.terms))):
        return 0.0
    pairs, largest = [(each.values(), each.copies) for each in summands(given, level)], 0.0
    offset = float(level(rest))
    for levels in (np.unique(values) for values, _ in pairs):
        if 1 < len(levels) <= _FEW:
            step = np.diff(levels).min()
            waves = [np.mean(np.exp(2j * np.pi * values / step)) ** count for values, count in pairs]
            wave = np.prod(waves) * np.exp(2j * np.pi * (offset - threshold) / step)
            if abs(phase := np.angle(wave)) > 1e-6:
                # The sum of the harmonics, whose damping is a power of that of the first.
                k = np.arange(1, 200)
                largest = max(largest, step / np.pi * abs(np.sum(abs(wave) ** k**2 * np.sin(k * phase) / k)))
    return float(largest)
