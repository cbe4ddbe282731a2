"""Roots followed along straight paths of a parameter z, for a batch of paths at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

_MOST_STEPS = 300


@dataclass
class PathPoints:
    """The roots x at each z, as rows. NaN marks a failure. A subclass adds an array for whatever else it knows."""

    z: Any
    x: Any

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(*(part[chosen] for part in vars(self).values()))

    def __setitem__(self, chosen: Any, other: Self) -> None:
        for name, part in vars(other).items():
            getattr(self, name)[chosen] = part

    def map(self, function: Callable[[Any], Any]) -> Self:
        return type(self)(*map(function, vars(self).values()))

    def joined(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def found(self) -> np.ndarray:
        return np.asarray(self.x[:, 0] == self.x[:, 0], dtype=bool)


P = TypeVar("P", bound=PathPoints)


def by_values(now: PathPoints, before: PathPoints, origin: Any, z: Any) -> Any:
    """A guess of x at `z`, as the power of the distance to `origin` that fits the last two roots."""
    distance, earlier, later = (abs(point - origin)[:, None] for point in (now.z, before.z, z))
    powers = np.log(abs(now.x / before.x)) / np.log(distance / earlier)
    return now.x * (later / distance) ** np.where(np.isfinite(powers) & (later > 0), np.clip(powers, -2, 2), 0)


def by_slopes(now: Any, before: Any, origin: Any, z: Any) -> Any:
    """A guess of x at `z`, as the constant plus a power of the distance to `origin` that fits the last two `dx`."""
    distance, earlier, later = (np.asarray(point - origin)[:, None] for point in (now.z, before.z, z))
    rises, runs = (np.log(abs(ratio).astype(float)) for ratio in (now.dx / before.dx, distance / earlier))
    powers = np.where(runs == 0, 1, np.nan_to_num(1 + rises / runs, nan=1, posinf=1, neginf=1))
    simple = np.round(powers * 12) / 12
    powers = np.where(abs(powers - simple) < 0.01, simple, powers)
    powers = np.where(later == 0, np.maximum(powers, 0.5), np.where(powers == 0, 1e-3, powers))
    return now.x + now.dx * distance * ((later / distance) ** powers - 1) / powers


def follow(
    start: P,
    goal: Any,
    attempt: Callable[[Any, Any, Any], P],
    predict: Callable[[P, P, Any, Any], Any],
    shrink: float,
    is_stuck: Callable[[Any, P], Any],
    is_near: Callable[[Any, P], Any] = lambda rows, points: True,
) -> P:
    """The roots at `goal`, along the segments from `start`. Each callback but `predict` is told its rows of the batch.

    ``attempt(rows, z, guess)`` finds roots, and must reject those on a wrong branch. The goal is tried from any new
    point that `is_near` it. Otherwise a step leaves the share `shrink` of the way, since close to a singular point the
    roots follow powers of the distance. A path is given up where it `is_stuck`, or its steps come to nothing.
    """
    here, before, roots = start.map(np.copy), start.map(np.copy), start.map(lambda part: part * np.nan)
    shares, may_finish, active = np.full(len(goal), shrink), np.ones(len(goal), bool), np.flatnonzero(start.found)
    roots.z = goal.copy()
    for _ in range(_MOST_STEPS):
        now = here[active]
        final = may_finish[active] & is_near(active, now)
        going = final | np.logical_not(is_stuck(active, now))
        if not going.all():
            active, now, final = active[going], now[going], final[going]
        if not active.size:
            break
        aim, share = goal[active], shares[active]
        z = aim + np.where(final, 0, share) * (now.z - aim)
        trial = attempt(active, z, predict(now, before[active], aim.real, z))
        good = trial.found
        roots[active[good & final]] = trial[good & final]
        if (good & final).all():
            break
        before[active[good]], here[active[good]] = now[good], trial[good]
        shares[active] = np.where(final, share, np.where(good, np.maximum(share**1.5, 1e-3), share**0.5))
        may_finish[active] = ~final & (good | may_finish[active])
        active = active[~(good & final) & (shares[active] <= 0.93)]
    return roots
