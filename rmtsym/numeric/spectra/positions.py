"""Where points lie against the edges of a support, in any number type."""

from typing import Any

import numpy as np

from ..digits import Effort


def at_edges(x: Any, edges: Any, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
    """Which points are within rounding of an edge, and the index of the nearest edge."""
    flat = edges.ravel()
    above = np.clip(np.searchsorted(flat, x), 1, len(flat) - 1)
    nearest = above - (abs(x - flat[above - 1]) < abs(flat[above] - x))
    return abs(x - flat[nearest]) <= 8 * effort.numbers.epsilon * abs(x), nearest


def locate(x: Any, edges: Any, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
    """How many intervals end at or below each point, and which points are strictly inside one."""
    if not len(edges):
        return np.zeros(len(x), int), np.zeros(len(x), bool)
    at_edge, nearest = at_edges(x, edges, effort)
    position = np.where(at_edge, nearest + 1, np.searchsorted(edges.ravel(), x))
    return position // 2, (position % 2 == 1) & ~at_edge


def same(points: Any, place: Any, effort: Effort) -> np.ndarray:
    """Which points are within rounding of a finite `place`."""
    return np.asarray((abs(points - place) <= 8 * effort.numbers.epsilon * abs(place)) & (abs(place) < np.inf), bool)


def reached(points: Any, place: Any, effort: Effort) -> np.ndarray:
    return np.asarray(points >= place, bool) | same(points, place, effort)
