"""A function on a spectrum as a sum of few poles, for products of more than two functions.

A product of k functions takes its kernel at N^k nodes. A loop has 40 to 200 nodes, and a near-best rational
approximation 10 to 30 poles. That is found by the AAA algorithm, in doubles.
"""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from . import analytic

_SAMPLES = 200  # on each piece, at Chebyshev's points
_MOST_POLES = 40
# Errors against the largest value of the function off 0: one that ends the search, and one that a fit must reach.
_GOOD, _ALLOWED = 3e-11, 1e-5
# The fewest poles may lie far out, with terms that cancel. A fit that must also vanish beyond some reach, in lengths of
# the spectrum, has its poles nearer. Each trial is a reach and the error that the fit aims at.
_TRIALS = tuple(product((1e3, 16, 4, 1.5), (1e-13, 1e-11)))
# A ring of poles sets the value at 0 alone, as 1/(1 + (x/radius)^8) does. Its radius is a share of the gap round 0.
_RING, _RING_RADIUS = np.exp(1j * np.pi * np.arange(1, 16, 2) / 8), 1 / 32


class Poles(NamedTuple):
    """They serve as nodes, but need not come in conjugate pairs."""

    places: tuple[complex, ...]

    @property
    def points(self) -> Any:
        return np.array(self.places)

    @property
    def residue(self) -> tuple[Any, Any]:
        """An eigenvalue at 0 is fitted like any other, so no residue is taken there."""
        return np.zeros(len(self.places), bool), np.zeros(0)


def partial_fractions(
    image: sp.Expr, pieces: Sequence[tuple[float, float]], origin: sp.Expr | None, variant: int
) -> tuple[Poles, Any]:
    """Poles z and coefficients c such that the sum of c/(z - x) is `image` on the `pieces`, and `origin` at 0.

    Each `variant` has other poles.
    """
    shares = (1 - np.cos(np.linspace(0, np.pi, 2 * _SAMPLES))) / 2
    places = [lower + (upper - lower) * shares for lower, upper in pieces]
    balls = (analytic.values(analytic.branch(image, x[0], x[-1]), x.tolist(), 64) for x in places)
    x, f = np.concatenate(places), np.array([complex(ball) for each in balls for ball in each])
    scale = abs(f).max()
    if origin is not None:
        x, f = np.append(0.0, x), np.append(complex(origin), f)
    if not f.any():
        return Poles((complex(x.max(), np.ptp(x)),)), np.zeros(1)
    f, scale, fits = f if f.imag.any() else f.real, scale or abs(f).max(), []
    stretch, sizes = 1 + variant / 16, np.maximum(abs(f), scale)
    for has_ring, (reach, aim) in product((False, True)[: 1 + (origin is not None)], _TRIALS):
        poles = _poles(x[has_ring:], f[has_ring:], aim * scale, reach * stretch)
        if has_ring:
            radius = _RING_RADIUS / stretch * abs(x[1:]).min()
            poles = np.append(poles[abs(poles) > radius], radius * _RING)
        terms = 1 / (poles - x[:, None])
        norms, damping = abs(terms / sizes[:, None]).max(axis=0), aim * np.eye(len(poles))
        padded = np.vstack([terms / norms / sizes[:, None], damping]), np.pad(f / sizes, (0, len(poles)))
        coefficients = np.linalg.lstsq(*padded, rcond=1e-17)[0] / norms
        # Rounding grows by the cancellation among the terms, once for each of four functions.
        growth = (abs(terms) @ abs(coefficients) / sizes).max()
        error = (abs(terms @ coefficients - f) / sizes).max() + DOUBLES.epsilon * growth**4
        real = poles.real[poles.imag == 0]
        if error <= _ALLOWED and not any(((lower <= real) & (real <= upper)).any() for lower, upper in pieces):
            fits.append((error, Poles(tuple(poles)), coefficients))
            if error <= _GOOD:
                break
    if not fits:
        raise NotComputable(
            f"a product of more than two matrix functions needs each as a sum of at most {_MOST_POLES} poles, and "
            f"{analytic.written(image)} varies too fast on the spectrum for that. rs.draw simulates anything"
        )
    return min(fits, key=lambda fit: fit[0])[1:]


def _poles(x: Any, f: Any, error: float, reach: float) -> Any:
    """Half of the places are held back, so that a spurious pole between the samples shows in the error."""
    from scipy.interpolate import AAA

    beyond = (x.min() + x.max()) / 2 + reach * np.ptp(x) / np.cos(np.linspace(0, np.pi, _SAMPLES // 4))
    samples = np.append(x[::2], beyond), np.append(f[::2], 0 * beyond)
    with warnings.catch_warnings(action="ignore"):
        return AAA(*samples, rtol=error / abs(f).max(), max_terms=_MOST_POLES + 1).poles()
