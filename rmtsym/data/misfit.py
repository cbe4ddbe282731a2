"""A test of whether the clusters are classes of the model: symmetric about their means, with one shape of scatter.

Whatever the textures, the directions of the residuals are then independent draws from one symmetric law. Two
U-statistics of their cosines test that. They use every column, so in high dimension a few dozen rows are enough.
"""

import numpy as np
from scipy.special import chdtrc

from .rows import Units

LEVEL = 0.001  # of each of the two tests
_ROWS = 800  # More would only find the small errors of the fitted posterior.


def misfit(
    data: np.ndarray, units: Units, posterior: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> str | None:
    """How the clusters differ from classes of the model, if they do."""
    rows = rng.permutation(len(data))[: max(_ROWS, 10 * len(posterior))]
    # The quiet points come first, to fix the means. A finer order than this would follow the errors of the fit.
    rows = rows[np.argsort(-np.round(np.log10(weights[rows] / np.median(weights))), kind="stable")]
    # A label that is drawn from its posterior has the law of the true one. The likeliest label would cut off tails.
    labels = (posterior[:, rows].cumsum(axis=0)[:-1] < rng.random(len(rows))).sum(axis=0)
    classes = [_directions(units(data[own]), weights[own]) for own in (rows[labels == a] for a in np.unique(labels))]
    classes = [directions for directions in classes if len(directions)]
    if sum(map(len, classes)) < 4:
        return "there are too few rows to test the model"
    member = np.repeat(np.eye(len(classes)), list(map(len, classes)), axis=1)
    same = (member.T / member.sum(axis=1)) @ member
    directions = np.vstack(classes)
    cosines = directions @ directions.T
    np.fill_diagonal(cosines, 0)

    squares = cosines**2
    totals = squares.sum(axis=1) / (len(squares) - 2)
    squares += totals.sum() / (len(squares) - 1) - totals - totals[:, None]
    np.fill_diagonal(squares, 0)
    if len(classes) > 1 and _chance(np.vdot(same, squares), squares / len(squares), len(classes) - 1) < LEVEL:
        return "the clusters differ in the shape of their scatter, and the model gives them one shape"
    # The part of the cubes that is linear in the cosines only says where the centre lies.
    squares = cosines**2
    cubes = same * cosines * (squares - np.vdot(same * squares, squares) / (np.vdot(same, squares) + 1e-300))
    if _chance(cubes.sum(), cubes, 1) < LEVEL:
        return "the clusters are skewed, and the model's are symmetric"
    return None


def _directions(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each point from the weighted mean of those before it. Unlike ordinary residuals, these are uncorrelated."""
    residuals = points[1:] - (np.cumsum(weights[:, None] * points, axis=0) / np.cumsum(weights)[:, None])[:-1]
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    return (residuals / (lengths + 1e-300))[lengths[:, 0] > 0]


def _chance(statistic: float, kernel: np.ndarray, copies: int) -> float:
    """The tail of a sum of centred chi-squares, `copies` for each eigenvalue of `kernel`, from three cumulants."""
    second, third = copies * np.vdot(kernel, kernel), copies * np.vdot(kernel @ kernel.T, kernel)
    if second < 1e-20:
        return 1.0
    degrees = second**3 / max(third, 1e-3 * second**1.5) ** 2
    return float(chdtrc(degrees, max(degrees + statistic * np.sqrt(degrees / second), 0)))
