"""The fixed point between the samples' side and the weights' side of a convex estimator, for a batch of parameters.

Each class has three unknowns: the mean m of x'w, its deviation s, and the leverage kappa. The last unknown is the
intercept b. The objective is convex, so there is at most one root, and any that is found is the right one.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic
from ..digits import IN_DOUBLES, Effort
from ..fixed_point.newton import newton
from ..fixed_point.paths import PathPoints, follow

_ROUGH = Effort(DOUBLES, 0.5, 0.5)
_LONGEST_STEP = 1.5  # in the logarithm of s or kappa
_SETTLED = 1e-5


class System(Protocol):
    """`free` says which of m, s, kappa and b are unknown. A row numbers one point of the parameters."""

    classes: int
    free: tuple[bool, bool, bool, bool]

    def means(self, rows: Any, state: Any, effort: Effort) -> Any:
        """From (m, s, kappa, b) on the last axis to the four means through which the loss acts, class by class."""

    def response(self, rows: Any, means: Any, extra: Any, effort: Effort) -> Any:
        """The unknowns that the weights give back, with `extra` added to the ridge. The last is 0 at the right b."""

    def start(self, rows: Any, extra: Any, is_shrunk: bool) -> Any:
        """A guess of the unknowns: a broad one, or one for a w that the penalty has shrunk close to 0."""

    def ridges(self, rows: Any) -> tuple[Any, Any]:
        """The ridge, and one so large that the loss hardly bends the solution."""


@dataclass
class _Points(PathPoints):
    """z is an extra ridge, and `drift` the change in x since the last point."""

    ridge: Any
    drift: Any


class Solver:
    def __init__(self, system: System) -> None:
        self.system, count = system, system.classes
        self._kinds = np.repeat(np.arange(4), [count, count, count, 1])
        self._classes = np.append(np.tile(np.arange(count), 3), 0)
        self._free = np.flatnonzero(np.array(system.free)[self._kinds])
        self.unknowns = len(self._free)
        self._is_scale = (self._kinds == 1) | (self._kinds == 2)
        self.last: dict[int, np.ndarray] = {}  # where a path that failed ended

    def state(self, x: Any) -> Any:
        """The unknowns by class."""
        count = self.system.classes
        return x[:, np.minimum(np.arange(count)[:, None] + count * np.arange(4), 3 * count)]

    def units(self, x: Any) -> Any:
        """The change in each unknown that counts as large. m and b move on the scale of s."""
        deviations = x[:, self._kinds == 1]
        return np.hstack([deviations, x[:, self._is_scale], deviations.min(axis=1, keepdims=True)])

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

    def linearised(self, rows: Any, x: Any, extra: Any, effort: Effort) -> tuple[Any, Any]:
        """The residual, and its derivatives in the free unknowns by differences.

        The two sides are differenced apart. One pass over the samples then moves an unknown in every class at once,
        and most passes over the weights keep their matrix.
        """
        system, numbers, (count, size), classes = self.system, effort.numbers, x.shape, self.system.classes
        steps = numbers.sqrt(numbers.epsilon * self.units(x) * self.sizes(x))
        kinds = np.unique(self._kinds[self._free])
        moved = x[:, None] + steps[:, None] * np.vstack([np.zeros(size, bool), self._kinds == kinds[:, None]])
        means = system.means(rows.repeat(len(kinds) + 1), self.state(moved.reshape(-1, size)), effort)
        means = means.reshape(count, len(kinds) + 1, 4 * classes)
        base, changes = means[:, :1], means[:, 1:] - means[:, :1]
        widths = abs(changes).max(axis=1, keepdims=True)
        widths = np.where(widths > 0, widths, numbers.epsilon * abs(base) + numbers.epsilon**8)
        shifted = (base + widths * np.eye(4 * classes + 1, 4 * classes, -1, dtype=int)).reshape(-1, classes, 4)
        given = system.response(rows.repeat(4 * classes + 1), shifted, extra.repeat(4 * classes + 1), effort)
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
        rates = step[:, self._is_scale] / x[:, self._is_scale]
        along = rates[:, : self.system.classes]
        rates = np.hstack([along, rates, along.mean(axis=1, keepdims=True)])
        return step * np.where(rates == 0, 1, np.expm1(rates) / rates)

    def _newton(self, rows: Any, guess: Any, extra: Any, effort: Effort, most: int) -> Any:
        def linearised(active: Any, x: Any) -> Any:
            return x.real, *self.linearised(rows[active], x.real, extra[active], effort)

        def stepper(x: Any, residual: Any, jacobian: Any, numbers: Arithmetic) -> tuple[Any, Any]:
            return self._bent(x, self.step(x, residual, jacobian, numbers)), np.zeros((*x.shape, 0))

        def settled(active: Any, x: Any, step: Any, earlier: Any) -> Any:
            return (abs(step) < _SETTLED * self.units(x.real) + 1e-14 * abs(x)).all(axis=1)

        return newton(linearised, guess, DOUBLES, 0, settled, stepper, most).x.real

    def roots(self, rows: Any) -> Any:
        """Rough roots in doubles, or NaN: from a guess, or else along a path on which a large ridge comes down."""
        x = self._from_guesses(rows, np.zeros(len(rows)), 20)
        for factor in 1, 1e-2, 1e2:
            # Another start is of no use where a path has been followed and lost.
            if (failed := np.isnan(x[:, 0]) & ~np.isin(rows, [*self.last])).any():
                x[failed] = self._along_path(rows[failed], factor)
        return x

    def _from_guesses(self, rows: Any, extra: Any, most: int) -> Any:
        x = self._newton(rows, self.system.start(rows, extra, False), extra, _ROUGH, most)
        if (failed := np.isnan(x[:, 0])).any():
            rows, extra = rows[failed], extra[failed]
            x[failed] = self._newton(rows, self.system.start(rows, extra, True), extra, _ROUGH, most)
        return x

    def _along_path(self, rows: Any, factor: float) -> Any:
        ridge, extra = self.system.ridges(rows)
        extra = extra * factor
        first = self._from_guesses(rows, extra, 40)
        reached = first.copy()

        def attempt(active: Any, z: Any, guess: Any) -> _Points:
            x = self._newton(rows[active], guess, z, IN_DOUBLES, 8)
            drift = abs((x - reached[active]) / self.sizes(x)).max(axis=1)
            reached[active] = np.where(np.isnan(x), reached[active], x)
            return _Points(z, x, ridge[active], drift)

        def predict(now: _Points, before: _Points, origin: Any, z: Any) -> Any:
            """The unknowns follow powers of the whole ridge."""
            last, coming = (
                np.log((now.ridge + now.z) / (now.ridge + before.z)),
                np.log((now.ridge + z) / (now.ridge + now.z)),
            )
            share = np.where((last != 0) & np.isfinite(coming), coming / last, 0)[:, None]
            return now.x + self._bent(now.x, -share * self._straight(now.x, before.x), 15)

        def is_near(active: Any, now: _Points) -> Any:
            return (now.z < 30 * now.ridge) | ((now.drift < 0.1) & (now.z < extra[active] / 100))

        def is_stuck(active: Any, now: _Points) -> Any:
            return (now.z < 1e-60 * extra[active]) | (self.units(now.x) < 1e-11 * self.sizes(now.x)).any(axis=1)

        start = _Points(extra, first, ridge, np.full(len(rows), np.inf))
        x = follow(start, np.zeros(len(rows)), attempt, predict, 0.2, is_stuck, is_near).x
        failed = np.isnan(x[:, 0]) & start.found
        self.last |= dict(zip(rows[failed].tolist(), np.stack([first, reached], axis=1)[failed], strict=True))
        return x

    def _straight(self, x: Any, other: Any) -> Any:
        """The step that `_bent` turns into the way from x to `other`."""
        rates = np.log(other[:, self._is_scale] / x[:, self._is_scale])
        along = rates[:, : self.system.classes]
        rates = np.hstack([along, rates, along.mean(axis=1, keepdims=True)])
        return (other - x) * np.where(rates == 0, 1, rates / np.expm1(rates))


def _asinh(x: Any, numbers: Arithmetic) -> Any:
    if numbers is DOUBLES:
        return np.arcsinh(x)
    return np.sign(x) * numbers.log1p(abs(x) + x * x / (1 + numbers.sqrt(1 + x * x)))
