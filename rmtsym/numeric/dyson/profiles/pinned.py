"""The equations of a resolvent with a profile as one equation in one coordinate, which is what a fold needs.

At an edge 1 - J is singular along the one direction w in which the root moves. Adding w (s - v'x) to the right side
makes it regular. The new root x(s, z) is a true one just where v'x = s (the reduction of Lyapunov and Schmidt).
"""

from typing import Any

import numpy as np

from ...fixed_point.folds import Folds, folds, sizes_of, with_one_held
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
        """At rows (s, z): v'x - s, and its two derivatives. `x` keeps the last roots."""
        system, (s, z) = self._system, point.T
        pin, shifts = Pin(self._move[rows], self._normal[rows], s), {self._node: -z}
        self.x[rows] = x = roots(system, _plain(self.x[rows] + pin.pull(self.x[rows])), shifts, pin)
        state = State(system, _plain(x), shifts)
        rights = pin.move + 0 * x, state.pushes(system.pencil.port(self._node))
        along, across = ((pin.normal * state.response(_plain(b), _TOLERANCE, pin)).sum(axis=1) for b in rights)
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
    normal = np.conj(guess.move) / sizes_of(guess.x, guess.move) ** 2
    normal = normal / (normal * guess.move).sum(axis=1, keepdims=True)
    pinned, s = Pinned(system, node, guess.x, guess.move, normal), (normal * guess.x).sum(axis=1, keepdims=True)
    found = folds(pinned.linearised, Folds(guess.z, s, 1 + 0 * abs(s)), system.numbers)
    return Folds(found.z, pinned._settled(np.column_stack([found.x, found.z])), guess.move)


def _plain(x: Any) -> Any:
    return x if x.dtype == object else narrowed(x)
