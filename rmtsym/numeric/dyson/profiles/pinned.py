"""The equations of a resolvent with a profile as one equation in one coordinate, which is what a fold needs.

At an edge 1 - J is singular along the one direction w in which the root moves. Adding w (s - v'x) to the right side
makes it regular. The new root x(s, z) is a true one just where v'x = s (the reduction of Lyapunov and Schmidt).
"""

from typing import Any

import numpy as np

from ...fixed_point.folds import Folds, bending, folds, normal_at, with_one_held
from ...fixed_point.newton import narrowed
from .branch import roots
from .system import ProfileSystem, State
from .transfer import Pin

_TOLERANCE = 1e-13


class Pinned:
    """Next to the rows of `x`, along `move`, with the coordinate ``normal @ x``. z shifts the inverse at `node`."""

    def __init__(self, system: ProfileSystem, node: int, x: Any, move: Any, normal: Any) -> None:
        self._system, self._node, self._normal = system, node, normal
        self._move = move / (normal * move).sum(axis=1, keepdims=True)
        self.x = x.astype(np.result_type(x, complex))

    def linearised(self, rows: Any, point: Any) -> tuple[Any, Any]:
        """At rows (s, z): v'x - s, and its two derivatives. `x` keeps the last roots, and `slopes` theirs."""
        system, (s, z) = self._system, point.T
        pin, shifts = Pin(self._move[rows], self._normal[rows], s), {self._node: -z}
        self.x[rows] = x = roots(system, _plain(self.x[rows] + pin.pull(self.x[rows])), shifts, pin)
        state = State(system, _plain(x), shifts)
        rights = pin.move + 0 * x, state.pushes(system.pencil.port(self._node))
        self.slopes = [state.response(_plain(b), _TOLERANCE, pin) for b in rights]
        along, across = ((pin.normal * slope).sum(axis=1) for slope in self.slopes)
        return ((pin.normal * x).sum(axis=1) - s)[:, None], np.column_stack([along - 1, across])[:, None]

    def at(self, s: Any, z: Any) -> Any:
        """The rows (x, z) that have the coordinate `s`, from a guess of z."""
        found = with_one_held(self.linearised, np.column_stack([s, z]), 0, self._system.numbers)
        return np.column_stack([self._settled(found), found[:, 1]])

    def _settled(self, point: Any) -> Any:
        self.linearised(np.arange(len(point)), point)
        return self.x


def profile_folds(system: ProfileSystem, node: int, guess: Folds) -> Folds:
    """The soft edges next to `guess`; NaN where there is none."""
    pinned, reduced = _reduced(system, node, guess)
    found = folds(pinned.linearised, reduced, system.numbers)
    return Folds(found.z, pinned._settled(np.column_stack([found.x, found.z])), guess.move)


def profile_bending(system: ProfileSystem, node: int, found: Folds) -> tuple[Any, Any]:
    """The tangent to x at each fold, and the second derivative of z along it."""
    pinned, reduced = _reduced(system, node, found)
    pinned.linearised(np.arange(len(found.z)), np.column_stack([reduced.x, reduced.z]))
    tangent = pinned.slopes[0]
    return tangent, bending(pinned.linearised, reduced, system.numbers)[1]


def _reduced(system: ProfileSystem, node: int, fold: Folds) -> tuple[Pinned, Folds]:
    """The one equation, and `fold` in its coordinate."""
    normal = normal_at(fold)[:, :-1]
    s = (normal * fold.x).sum(axis=1, keepdims=True)
    return Pinned(system, node, fold.x, fold.move, normal), Folds(fold.z, s, 1 + 0 * abs(s))


def _plain(x: Any) -> Any:
    return x if x.dtype == object else narrowed(x)
