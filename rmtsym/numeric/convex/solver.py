"""The fixed point between the samples' side and the weights' side of a convex estimator, for a batch of parameters.

Each class has three unknowns: the mean m of x'w, its deviation s, and the leverage kappa. The last unknown is the
intercept b. The objective is convex, so there is at most one root, and any that is found is the right one.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic
from ..digits import Effort
from ..fixed_point.newton import newton
from ..fixed_point.paths import PathPoints, follow

_ROUGH, _ALONG_PATH = Effort(DOUBLES, 0.5, 0.5), Effort(DOUBLES, 0.7, 0.7)
_LEAST_EASING = 1e-150
_LONGEST_STEP = 1.5  # in the logarithm of s or kappa
_SETTLED = 1e-5


class System(Protocol):
    """`free` says which of m, s, kappa and b are unknown. A row numbers one point of the parameters."""

    classes: int
    free: tuple[bool, bool, bool, bool]

    def means(self, rows: Any, state: Any, effort: Effort) -> Any:
        """From (m, s, kappa, b) on the last axis to the four means through which the loss acts, class by class."""

    def response(self, rows: Any, means: Any, easing: Any, effort: Effort) -> Any:
        """The unknowns that the weights give back, but for the last, which is 0 at the right b.

        An `easing` of 1 makes the problem so mild that `start` is close to its root. The true problem has 0.
        """

    def start(self, rows: Any, easing: Any) -> Any:
        """A guess of the unknowns."""

    def leeway(self, b: Any) -> Any:
        """How far the intercept can move, at s = 0, before a point meets a corner of the loss."""


@dataclass
class _Points(PathPoints):
    """z is the easing, and `drift` the change in x since the last point."""

    drift: Any


class Solver:
    def __init__(self, system: System) -> None:
        self.system, count = system, system.classes
        self._kinds = np.repeat(np.arange(4), [count, count, count, 1])
        self._classes = np.append(np.tile(np.arange(count), 3), 0)
        self._free = np.flatnonzero(np.array(system.free)[self._kinds])
        self.unknowns = len(self._free)
        self._is_scale = (self._kinds == 1) | (self._kinds == 2)
        self.jacobians: dict[int, Any] = {}  # the last of each row
        self.lost: dict[int, tuple[Any, Any, float]] = {}  # of a path that failed: its first and last x, and easing

    def state(self, x: Any) -> Any:
        """The unknowns by class."""
        count = self.system.classes
        return x[:, np.minimum(np.arange(count)[:, None] + count * np.arange(4), 3 * count)]

    def units(self, x: Any) -> Any:
        """The change in each unknown that counts as large. m and b move on the scale of s."""
        deviations = x[:, self._kinds == 1]
        of_intercept = np.maximum(deviations.min(axis=1), self.system.leeway(x[:, -1]) / 10)
        return np.hstack([deviations, x[:, self._is_scale], of_intercept[:, None]])

    def sizes(self, x: Any) -> Any:
        """What the error of each unknown is relative to."""
        return np.where(self._is_scale, x, self.units(x) + abs(x))

    def _residual(self, x: Any, given: Any, numbers: Arithmetic) -> Any:
        """Without dimension, and growing like a logarithm, since the means depend exponentially on a far m."""
        count = self.system.classes
        given_m, own_m = (each[..., :count] / x[..., count : 2 * count] for each in (given, x))
        means = _asinh(given_m, numbers) - _asinh(own_m, numbers)
        scales = numbers.log(given[..., count:-1] / x[..., count:-1])
        return np.concatenate([means, scales, given[..., -1:]], axis=-1)[..., self._free]

    def residual(self, rows: Any, x: Any, effort: Effort) -> Any:
        given = self.system.response(rows, self.system.means(rows, self.state(x), effort), 0 * rows, effort)
        return self._residual(x, given, effort.numbers)

    def linearised(self, rows: Any, x: Any, easing: Any, effort: Effort) -> tuple[Any, Any]:
        """The residual, and its derivatives in the free unknowns by differences.

        The two sides are differenced apart. One pass over the samples then moves an unknown in every class at once,
        and most passes over the weights keep their matrix.
        """
        system, numbers, (count, size), classes = self.system, effort.numbers, x.shape, self.system.classes
        steps = (units := self.units(x)) * numbers.sqrt(numbers.epsilon * self.sizes(x) / units)
        kinds = np.unique(self._kinds[self._free])
        moved = x[:, None] + steps[:, None] * np.vstack([np.zeros(size, bool), self._kinds == kinds[:, None]])
        means = system.means(rows.repeat(len(kinds) + 1), self.state(moved.reshape(-1, size)), effort)
        means = means.reshape(count, len(kinds) + 1, 4 * classes)
        base, changes = means[:, :1], means[:, 1:] - means[:, :1]
        widths = abs(changes).max(axis=1, keepdims=True)
        widths = np.where(widths > 0, widths, numbers.epsilon * abs(base) + 1e-290)
        shifted = (base + widths * np.eye(4 * classes + 1, 4 * classes, -1, dtype=int)).reshape(-1, classes, 4)
        given = system.response(rows.repeat(4 * classes + 1), shifted, easing.repeat(4 * classes + 1), effort)
        given = given.reshape(count, 4 * classes + 1, size)
        # An unknown moves the means of its own class alone, and b those of all.
        reaches = (self._classes[self._free, None] == np.arange(classes).repeat(4)) | (
            self._kinds[self._free, None] == 3
        )
        shares = (changes / widths)[:, np.searchsorted(kinds, self._kinds[self._free])] * reaches
        given = np.concatenate([given[:, :1], given[:, :1] + shares @ (given[:, 1:] - given[:, :1])], axis=1)
        moved = x[:, None] + steps[:, None] * np.vstack([np.zeros(size, bool), np.arange(size) == self._free[:, None]])
        residuals = self._residual(moved, given, numbers)
        return residuals[:, 0], ((residuals[:, 1:] - residuals[:, :1]) / steps[:, self._free, None]).swapaxes(1, 2)

    def step(self, x: Any, residual: Any, jacobian: Any, numbers: Arithmetic) -> Any:
        """Newton's step, with zeros for the unknowns that are not free."""
        step, units = x * 0, self.units(x)[:, self._free]
        step[:, self._free] = numbers.solve(jacobian * units[:, None], -residual[..., None])[..., 0] * units
        return step

    def magnification(self, x: Any, jacobian: Any) -> Any:
        """The largest relative change in an unknown, for a unit change in each equation."""
        inverse = DOUBLES.solve(jacobian * self.sizes(x)[:, None, self._free], np.eye(self.unknowns) + 0 * jacobian)
        # The rounding of m and b themselves is felt on the scale of s.
        felt = (self.sizes(x) / self.units(x)).max(axis=1)
        return np.nan_to_num(np.maximum(abs(inverse).sum(axis=2).max(axis=1), felt), nan=1 / DOUBLES.epsilon)

    def _bent(self, x: Any, step: Any, longest: float = _LONGEST_STEP) -> Any:
        """A long step is cut, and is taken in the logarithms of s and kappa. Whatever moves with s keeps pace."""
        step = step / np.maximum(abs(step / self.sizes(x)).max(axis=1, keepdims=True) / longest, 1)
        return step * self._pace(step / x)

    def _pace(self, rates: Any) -> Any:
        """How much further than its tangent each unknown goes, if s and kappa grow exponentially at these rates."""
        along = rates[:, self._kinds == 1]
        rates = np.hstack([along, rates[:, self._is_scale], along.mean(axis=1, keepdims=True)])
        return np.where(rates == 0, 1, np.expm1(rates) / rates)

    def _newton(self, rows: Any, guess: Any, easing: Any, effort: Effort, most: int) -> Any:
        def linearised(active: Any, x: Any) -> Any:
            residual, jacobian = self.linearised(rows[active], x.real, easing[active], effort)
            self.jacobians |= zip(rows[active].tolist(), jacobian, strict=True)
            return x.real, residual, jacobian

        def stepper(x: Any, residual: Any, jacobian: Any, numbers: Arithmetic) -> tuple[Any, Any]:
            return self._bent(x, self.step(x, residual, jacobian, numbers)), np.zeros((*x.shape, 0))

        def settled(active: Any, x: Any, step: Any, earlier: Any) -> Any:
            return (abs(step) < _SETTLED * self.units(x.real) + 1e-14 * abs(x)).all(axis=1)

        return newton(linearised, guess, DOUBLES, 0, settled, stepper, most).x.real

    def roots(self, rows: Any) -> Any:
        """Rough roots in doubles, or NaN: from a guess, or else along a path from a mild problem."""
        none = np.zeros(len(rows))
        x = self._newton(rows, self.system.start(rows, none), none, _ROUGH, 20)
        if (failed := np.isnan(x[:, 0])).any():
            x[failed] = self._along_path(rows[failed], 8)
        # A path that broke off early met a sharp turn, as at a phase transition, which takes many short steps.
        if turned := [k for k in np.flatnonzero(np.isnan(x[:, 0])) if self.lost[rows[k]][2] > 1e-30]:
            x[turned] = self._along_path(rows[turned], 40)
        return x

    def _along_path(self, rows: Any, patience: int) -> Any:
        whole = np.ones(len(rows))
        first = self._newton(rows, self.system.start(rows, whole), whole, _ROUGH, 40)
        reached = _Points(whole.copy(), first.copy(), np.inf * whole)

        def attempt(active: Any, z: Any, guess: Any) -> _Points:
            x = self._newton(rows[active], guess, z, _ALONG_PATH, patience)
            found = _Points(z, x, abs((x - reached.x[active]) / self.sizes(x)).max(axis=1))
            reached[active[found.found]] = found[found.found]
            return found

        def predict(now: _Points, before: _Points, origin: Any, z: Any) -> Any:
            """The unknowns follow powers of the easing."""
            share = np.where((z > 0) & (now.z != before.z), np.log(z / now.z) / np.log(now.z / before.z), 0)
            back = (before.x - now.x) / self._pace(np.log(before.x / now.x))
            return now.x + self._bent(now.x, -share[:, None] * back, 30)

        def is_stuck(active: Any, now: _Points) -> Any:
            is_lost = (self.units(now.x) < 1e-11 * self.sizes(now.x)) | (now.x > 1e100 * abs(first[active]) + 1e100)
            return (now.z < _LEAST_EASING) | is_lost.any(axis=1)

        start = reached.map(np.copy)
        x = follow(start, 0 * whole, attempt, predict, 0.4, is_stuck, lambda _, now: now.drift < 0.3).x
        self.lost |= {rows[k]: (first[k], reached.x[k], reached.z[k]) for k in np.flatnonzero(np.isnan(x[:, 0]))}
        return x


def _asinh(x: Any, numbers: Arithmetic) -> Any:
    if numbers is DOUBLES:
        return np.arcsinh(x)
    return np.sign(x) * numbers.log1p(abs(x) + x * x / (1 + numbers.sqrt(1 + x * x)))
