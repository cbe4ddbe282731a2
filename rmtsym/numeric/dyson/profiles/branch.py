"""The right root of the Dyson equation of a profile. As in `dyson.branch`, the shifts of its inverses come from far."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....core.arithmetic import DOUBLES, Arithmetic
from ...fixed_point.newton import narrowed, newton
from ...fixed_point.paths import PathPoints, by_values, follow
from ..branch import FAR, MARGIN, NEAREST, directions
from .stability import margin
from .system import ProfileSystem, Shifts, State
from .transfer import Pin

_BLOCK = 60_000  # matrix entries that are worked on at once
_LONGEST_STEP = 30  # in units of the unknowns: a longer one shows that the guess was too poor


@dataclass
class _Shifted(PathPoints):
    margin: Any


def in_blocks(function: Callable[[slice], Any], count: int, system: ProfileSystem) -> Any:
    """`function` on a few rows at a time, which keeps its arrays in the cache."""
    rows = 1 + _BLOCK // system.entries
    return np.concatenate([function(slice(k, k + rows)) for k in range(0, max(count, 1), rows)])


def chosen(shifts: Shifts, rows: Any) -> dict[int, Any]:
    return {node: shift[rows] for node, shift in shifts.items()}


def roots(system: ProfileSystem, guess: Any, shifts: Shifts, pin: Pin | None = None) -> Any:
    """The roots next to the rows of `guess`, on whichever branch that is; NaN without quick convergence."""
    return in_blocks(
        lambda rows: _roots(system, guess[rows], chosen(shifts, rows), pin and pin.at(rows)), len(guess), system
    )


def _roots(system: ProfileSystem, guess: Any, shifts: Shifts, pin: Pin | None) -> Any:
    numbers = system.numbers
    sizes: Any = np.zeros(len(guess), numbers.dtype)

    def linearised(rows: Any, x: Any) -> tuple[Any, Any]:
        state = State(system, x, chosen(shifts, rows))
        return state.image - x + (pin.at(rows).pull(x) if pin else 0), (rows, state)

    def stepper(residual: Any, slopes: Any, numbers: Arithmetic) -> tuple[Any, Any]:
        rows, state = slopes
        # A step leaves an error of about its square, so it need be no more accurate than that.
        left = abs(residual / state.scales).max(axis=1)
        step = state.response(residual, np.clip(left.astype(float), 1e-7, 1e-2), pin and pin.at(rows))
        sizes[rows] = np.maximum(abs(step / state.scales).max(axis=1), left)
        return np.where((sizes[rows] < _LONGEST_STEP)[:, None], step, np.nan), step[..., None][..., :0]

    return newton(linearised, guess, numbers, 0, lambda rows, *_: sizes[rows] <= numbers.epsilon**0.5, stepper).x


def margins(system: ProfileSystem, x: Any, shifts: Shifts, bound: Any) -> np.ndarray:
    """Those of `stability.margin`, in doubles."""
    found, good = np.full(len(x), np.nan), np.flatnonzero(np.isfinite(x).all(axis=1))
    bounds = np.broadcast_to(bound, len(x))
    if good.size:
        found[good] = in_blocks(
            lambda rows: margin(State(system, x[good[rows]], chosen(shifts, good[rows])), bounds[good[rows]]),
            len(good),
            system,
        )
    return found


def stable_roots(system: ProfileSystem, goals: Shifts, count: int = 1) -> Any:
    """The unknowns in doubles where the inverses have the shifts `goals`, or none; NaN if one is not bounded."""
    x, nodes = np.zeros((count, system.size)), [node for node in system.pencil.inverses if node in system.inner]
    if not system.size:
        return x
    shifts = {node: np.full(count, FAR) for node in nodes}
    with DOUBLES.active():
        for node in nodes:
            block, goal = system.blocks.get((node, node)), narrowed(goals.get(node, np.zeros(count)))
            constants = goal + (_mean(block.entries()) if block else 0)
            found, waiting = np.full(x.shape, np.nan, complex), np.flatnonzero(np.isfinite(x).all(axis=1))
            for direction in directions(constants):
                if waiting.size:
                    ray = _Ray(system, chosen(shifts, waiting), node, goal[waiting], direction[waiting])
                    found[waiting] = ray.descend(x[waiting], constants[waiting].imag == 0)
                    waiting = waiting[np.isnan(found[waiting]).any(axis=1)]
            x, shifts[node] = narrowed(found), goal
        return x if nodes else narrowed(roots(system, _iterated(system, x, {}), {}))


def _mean(entries: Any) -> Any:
    mean = entries.mean()
    return mean if abs(mean.imag) > 1e-14 * abs(entries).max() else mean.real


def _iterated(system: ProfileSystem, x: Any, shifts: Shifts) -> Any:
    """Far away, plain iteration gives the unknowns their sizes: each pass reaches those that rest on the last."""

    def iterated(rows: slice) -> Any:
        found = x[rows]
        for _ in system.profiles:
            found = State(system, found, chosen(shifts, rows)).image
        return found

    return in_blocks(iterated, len(x), system)


class _Ray:
    """The shift of one inverse, from far away along `direction` to its `goal`."""

    def __init__(self, system: ProfileSystem, shifts: Shifts, node: int, goal: Any, direction: Any) -> None:
        self._system, self._shifts, self._node, self._goal, self._direction = system, shifts, node, goal, direction

    def descend(self, start: Any, real: Any) -> Any:
        """In a `real` row, the argument of the inverse is real at the goal."""
        system, everyone = self._system, np.arange(len(start))

        def attempt(rows: Any, size: Any, guess: Any) -> _Shifted:
            shifts, on_axis = self._at(rows, size), (size == 0) & real[rows]
            x = narrowed(roots(system, narrowed(guess), shifts))
            found = margins(system, x, shifts, np.where(on_axis, 1 - MARGIN, 1))
            return _Shifted(size, np.where(found[:, None] > 0, x + 0j, np.nan), found)

        def from_afar(rows: Any, size: Any) -> _Shifted:
            return attempt(rows, size, _iterated(system, start[rows], self._at(rows, size)))

        def meets_support(rows: Any, now: _Shifted) -> Any:
            return (real[rows] & (now.margin < MARGIN)) | (now.z < NEAREST)

        # The path begins at the first shift that is large enough for the root from far away to be a good guess.
        first = from_afar(everyone, np.ones(len(start)))
        while (waiting := np.flatnonzero(~first.found & (30 * first.z <= FAR))).size:
            first[waiting] = from_afar(waiting, 30 * first.z[waiting])
        x = follow(first, np.zeros(len(start)), attempt, by_values, 0.1, meets_support).x
        # A real equation has a real root, in which a path from above leaves a trace of rounding.
        return np.where(real[:, None] & (abs(x.imag) <= 1e-14 * abs(x)).all(axis=1, keepdims=True), x.real, x)

    def _at(self, rows: Any, size: Any) -> Shifts:
        return {**chosen(self._shifts, rows), self._node: narrowed(self._goal[rows] + self._direction[rows] * size)}
