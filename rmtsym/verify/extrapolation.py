"""The limit of means at growing sizes p: every value for which the limit plus some bias fits the means.

That is a profile-likelihood interval over a list of models for the bias, each one or two functions of p with free
coefficients. Some models leave the limit almost free, so a rarer one pays a penalty on its chi-square: it widens the
interval in full only where it fits better than the common ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtri

from .samples import Array, Interval, RunningMean

# No model is exact. A fit trusts it only to this share of the drift between the sizes, and an extrapolation to this
# share of its length.
_MODEL_ERROR, _OVERSHOOT = 0.0005, 0.1
# The penalties of each family, in the interval that confirms (z**2 is 11) and in the cautious one (z**2 is about 31).
_PENALTIES = {
    "power": (0, 0),
    "series in 1/p": (2, 0),
    "corrected power": (7, 0),
    "slow power": (12, 0),
    "logarithm": (13, 12),
    "two free powers": (15, 22),
    "root of a logarithm": (15, 22),
    "corrected slow power": (15, 27),
}
# Between these drifts, in standard errors, the cautious interval drops its penalty on logarithms.
_CLEAR_DRIFT = 4, 10


def limit_interval(
    sizes: Sequence[int], samples: Sequence[RunningMean], risk: float, cautious: bool = False
) -> Interval:
    z, last = float(-ndtri(risk / 2)), samples[-1]
    means = np.array([sample.mean - last.mean for sample in samples])
    errors = np.hypot([sample.radius(risk) / z for sample in samples], _MODEL_ERROR * np.ptp(means))
    # A witness without noise is still fitted, as if it had a little.
    errors = np.maximum(errors, max(1e-2 * errors.max(), 1e-12 * abs(last.mean), 1e-300))
    models, penalties, is_logarithmic = _models(tuple(sizes))
    steps, deviations, misfits = _fit(models, means, errors)
    # A misfit that the best model still has is counted as noise.
    excess = max(1.0, misfits.min() / chdtri(len(sizes) - 2, 0.05))
    # Means that clearly drift are evidence of a bias, and then a logarithmic one is as likely as any.
    drift = abs(means[0]) / np.hypot(errors[0], errors[-1])
    charged = np.where(is_logarithmic & cautious, np.interp(drift, _CLEAR_DRIFT, (1, 0)), 1)
    scores = misfits / excess + charged * penalties[:, int(cautious)]
    room = scores.min() + z**2 - scores
    steps, deviations, room = steps[room > 0], deviations[room > 0], room[room > 0]
    reaches = deviations * np.sqrt(excess * room) + _OVERSHOOT * np.abs(steps)
    low, high = float((steps - reaches).min()), float((steps + reaches).max())
    if cautious:
        # The smallest size has the most replicates, so it shows the tail best.
        unseen = replace(last, heaviness=min(last.heaviness, samples[0].heaviness)).unseen(risk)
        # Extrapolation alone never refutes a formula that the largest size agrees with.
        # Nor one that the larger sizes have passed through: a bias like a/sqrt(p) - b/p changes sign, and turns later.
        passed = [-last.radius(risk), last.radius(risk), *means[-3:].tolist()]
        low, high = min(low, *passed) - unseen, max(high, *passed) + unseen
    return last.mean + low, last.mean + high


@lru_cache(maxsize=64)
def _models(sizes: tuple[int, ...]) -> tuple[Array, Array, np.ndarray]:
    """The functions, with the axes (model, function, size); the penalties; and which models are logarithms.

    A missing second function is 0.
    """
    p = np.array(sizes, dtype=float)
    x, log = p[0] / p, np.log(p)

    def corrected(*orders: tuple[float, float]) -> list[list[Array]]:
        """A leading power, and a faster one that is w times as large at the first size and cannot cancel it."""
        weights = [-1 / 4, -1 / 8, *np.geomspace(1 / 8, 64, 28)]
        return [[x**b + w * x**c] for b, c in orders for w in weights]

    families = {
        "power": [[x**b] for b in np.geomspace(1 / 2, 2, 25)],
        "series in 1/p": [[x, x**2]],
        "corrected power": [*corrected((1 / 2, 1), (2 / 3, 1)), [log / p]],
        "slow power": [*([x**b] for b in np.linspace(1 / 4, 1 / 2, 7)), [log / p**0.5]],
        "logarithm": [[1 / (log + k)] for k in (0, 1 / 2, 1, 3 / 2)],
        "two free powers": [[x**0.5, x], [x ** (2 / 3), x], [x, x * log]],
        "root of a logarithm": [[log**-b] for b in (1 / 2, 5 / 8)],
        "corrected slow power": corrected((1 / 4, 1 / 2), (1 / 3, 2 / 3), (1 / 3, 1)),
    }
    names = [name for name, family in families.items() for _ in family]
    functions = np.array([[*terms, 0 * p][:2] for family in families.values() for terms in family])
    return functions, np.array([_PENALTIES[name] for name in names]), np.array(["logarithm" in name for name in names])


def _fit(models: Array, means: Array, errors: Array) -> tuple[Array, Array, Array]:
    """Weighted least squares for each model: the intercept, its standard error, and the chi-square that is left."""
    weights = errors.max() / errors
    # Gram-Schmidt takes the bias out of the means and of the constant. What is left is a regression through 0.
    rest = np.stack(np.broadcast_arrays(*np.moveaxis(models * weights, 1, 0), weights, means / errors))
    for _ in range(models.shape[1]):
        column, rest = rest[0], rest[1:]
        rest -= (np.vecdot(rest, column) / np.maximum(np.vecdot(column, column), 1e-300))[..., None] * column
    constant, scores = rest
    information = np.vecdot(constant, constant)
    intercepts = np.vecdot(constant, scores) / information
    misfits = np.sum((scores - intercepts[:, None] * constant) ** 2, axis=1)
    return errors.max() * intercepts, errors.max() / np.sqrt(information), misfits
