"""An activation as a function of arrays, and the places where it is not smooth."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.codegen.numpy_nodes import logaddexp

from .activations import as_activation, t
from .errors import InputError, NotComputable
from .kinks import CORNERS, kinks


def own_activation(given: object) -> sp.Expr:
    """An activation that holds no symbol but its argument."""
    sigma = as_activation(given)
    if sigma.free_symbols != {t} or sigma.atoms(sp.core.function.AppliedUndef):
        raise InputError(f"an activation depends on its argument and on nothing else; got {sigma}")
    return sigma


@lru_cache(maxsize=64)
def on_arrays(sigma: sp.Expr) -> Callable[[np.ndarray], np.ndarray]:
    """Its values in doubles. Where it is not real, or overflows, they are not finite."""
    # The exponential in a softplus overflows long before its logarithm does.
    x = sp.Wild("x")
    function = sp.lambdify(t, sigma.replace(sp.log(1 + sp.exp(x)), logaddexp(0, x), exact=False), ["scipy", "numpy"])

    def values(points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = function(points)
        if np.shape(found) != points.shape or found is points:
            found = np.broadcast_to(found, points.shape).copy()
        return np.where(found.imag, np.nan, found.real) if np.iscomplexobj(found) else np.asarray(found, float)

    return values


def corners(sigma: sp.Expr, end: float, most: int) -> np.ndarray:
    """Places between -`end` and `end` at which it has a kink or a jump: all that its formula shows, up to a `most`."""
    steps, found = sigma.atoms(sp.floor, sp.ceiling), []
    for line in (step.args[0] for step in steps):
        if (slope := line.diff(t)).is_number and slope:
            level, count = float(line.subs(t, 0)), int(min(abs(slope) * end + 1, most))
            found += list((np.arange(-count, count + 1) - level % 1) / float(slope))
    places = np.array([*found, *_kinks(sigma.xreplace({step: step.args[0] for step in steps}))])
    return places[np.abs(places) < end]


@lru_cache(maxsize=64)
def _kinks(sigma: sp.Expr) -> list[float]:
    try:
        return [kink.place for kink in kinks(sigma, t, (-math.inf, math.inf))] if sigma.has(*CORNERS) else []
    except NotComputable:
        return []
