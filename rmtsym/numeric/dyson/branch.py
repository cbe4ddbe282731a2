"""The right root of a Dyson equation, for a batch of parameters.

Each inverse is shifted far away, where the root is plain, and the shift is brought back along a ray. A root is
accepted, on the way and at the end, only if its stability matrix has spectral radius below 1, which no false root has.
So the path affects how soon the root is found, never which.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ...symbolic.dyson.core import Core
from ...symbolic.dyson.system import System
from ..fixed_point.stability import spectral_radius
from .point import Setting, SystemPoint

FAR = 1e40
# On the support, and at its edges, the radius is 1. Newton's method gets within about 1e-8 of such a double root.
MARGIN = 1e-7
MOST_STEPS, MOST_SHIFTS = 12, 120

Known = Mapping[sp.Symbol, Any]


class Equations:
    """``unknowns = rights``, with the symbolic Jacobian."""

    def __init__(self, system: System, setting: Setting, equations: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.setting, self.unknowns = setting, list(equations)
        rights = list(equations.values())
        self._exprs = rights + [system.diff(right, unknown) for right in rights for unknown in self.unknowns]

    def point(self, x: Any, known: Known) -> SystemPoint:
        return SystemPoint(self.setting, {**known, **dict(zip(self.unknowns, x.T, strict=True))})

    def linearised(self, x: Any, known: Known) -> tuple[Any, Any]:
        """The matrix and the right-hand side of a Newton step."""
        count, k = x.shape
        table = self.point(x, known).table(self._exprs, count)
        return np.eye(k, dtype=int) - table[:, k:].reshape(count, k, k), table[:, :k] - x

    def newton(self, start: Any, known: Known) -> Any:
        """The roots near the rows of `start`; NaN where there is no quick convergence."""
        roots, active, x = np.full(start.shape, np.nan, dtype=complex), np.arange(len(start)), start
        for _ in range(MOST_STEPS):
            matrix, residual = self.linearised(x, rows(known, active))
            step = self.setting.numbers.solve(matrix, residual[..., None])[..., 0]
            usable = np.isfinite(step).all(axis=1)
            active, x, step = active[usable], (x + step)[usable], step[usable]
            done = (abs(step) <= 1e-9 * abs(x) + 1e-15 * abs(x).max(axis=1, keepdims=True)).all(axis=1)
            roots[active[done]] = x[done]
            active, x = active[~done], x[~done]
            if not active.size:
                break
        return narrowed(roots)


class StableBranch:
    """The solver of one `core`."""

    def __init__(self, system: System, setting: Setting, core: Core) -> None:
        self._core, self._twin = core, core.twin
        # An inverse without unknowns must be bounded too; an idle unknown carries its verdict.
        equations = self._twin.equations or {sp.Dummy(): sp.S.One}
        self._equations, self._unknowns = Equations(system, setting, equations), list(core.equations or equations)
        self._stability = [entry for row in self._twin.stability for entry in row]

    def solve(self, known: Known, count: int) -> dict[sp.Symbol, Any]:
        """The core's unknowns; NaN where the inverse is not bounded."""
        shifts = self._twin.shifts
        state = {**known, **{shift: np.full(count, FAR) for shift in shifts.values()}}
        x = np.zeros((count, len(self._equations.unknowns)))
        for node, shift in shifts.items():
            # The pencil holds minus the argument of the inverse.
            constant = -self._core.pencil.fixed.get((node, node), {}).get((), sp.S.Zero)
            constants = SystemPoint(self._equations.setting, known).table([constant], count)[:, 0]
            found = np.full(x.shape, np.nan, dtype=complex)
            waiting = np.flatnonzero(np.isfinite(x).all(axis=1))
            for direction in _directions(constants):
                if waiting.size:
                    real = constants[waiting].imag == 0
                    found[waiting] = self._descend(x[waiting], rows(state, waiting), shift, direction[waiting], real)
                    waiting = waiting[np.isnan(found[waiting]).any(axis=1)]
            x, state[shift] = narrowed(found), np.zeros(count)
        return dict(zip(self._unknowns, x.T, strict=True))

    def radius(self, known: Known, count: int) -> Any:
        """The spectral radius of the stability matrix, given the unknowns of the reduced system."""
        x = SystemPoint(self._equations.setting, known).table(list(self._core.equations) or [sp.S.One], count)
        return self._radius(x, {**known, **dict.fromkeys(self._twin.shifts.values(), np.zeros(count))})

    def _radius(self, x: Any, known: Known) -> Any:
        k = len(self._twin.stability)
        radius = np.full(len(x), np.nan if k else 0.0)
        good = np.flatnonzero(np.isfinite(x).all(axis=1))
        if k and good.size:
            table = self._equations.point(x[good], rows(known, good)).table(self._stability, len(good))
            radius[good] = spectral_radius(table.reshape(-1, k, k))
        return radius

    def _descend(self, start: Any, known: Known, shift: sp.Symbol, direction: Any, real: Any) -> Any:
        """Bring one shift from far away to 0. After a success 0 is tried at once, after a failure a shorter step."""
        count = len(start)
        x, roots = start.astype(complex), np.full(start.shape, np.nan, dtype=complex)
        reached, trial, ratio = np.full(count, FAR), np.ones(count), np.full(count, 0.1)
        active, powers = np.arange(count), np.zeros(start.shape)
        for _ in range(MOST_SHIFTS):
            final = trial[active] == 0
            # Close to an atom or a hard edge, the unknowns follow powers of the shift.
            guess = x[active] * np.where(final, 1, trial[active] / reached[active])[:, None] ** powers[active]
            guess = np.where((final & real[active])[:, None] & self._is_real(known), guess.real, guess)
            state = {**rows(known, active), shift: narrowed(direction[active] * trial[active])}
            root = self._equations.newton(narrowed(guess), state)
            radius = self._radius(root, state)
            good = radius < np.where(final & real[active], 1 - MARGIN, 1 + 1e-13)

            won, lost, missed = active[good], active[~good & ~final], active[~good & final]
            slopes = np.log(abs(root[good] / x[won])) / np.log(trial[won] / reached[won])[:, None]
            powers[won] = np.where(np.isfinite(slopes) & (reached[won] < FAR)[:, None], np.clip(slopes, -2, 2), 0)
            x[won], roots[active[good & final]] = root[good], root[good & final]
            ratio[won] = np.where(reached[won] < FAR, np.maximum(ratio[won] ** 1.5, 1e-3), ratio[won])
            ratio[lost] = np.where(reached[lost] < FAR, np.sqrt(ratio[lost]), ratio[lost])
            reached[won], trial[won] = trial[won], 0
            trial[missed] = reached[missed] * ratio[missed]
            trial[lost] = np.where(reached[lost] < FAR, reached[lost] * ratio[lost], trial[lost] * 30)

            # A path ends where it meets the support: there the radius tends to 1, or the steps to nothing.
            blocked = (good & real[active] & (radius > 1 - MARGIN)) | (ratio[active] > 0.9) | (trial[active] > FAR)
            active = active[~(good & final) & ~blocked]
            if not active.size:
                break
        return roots

    def _is_real(self, known: Known) -> bool:
        values = [*known.values(), *self._equations.setting.parameters.values()]
        return not any(map(np.iscomplexobj, values)) and not any(e.has(sp.I) for e in self._core.equations.values())


def rows(known: Known, chosen: Any) -> dict[sp.Symbol, Any]:
    return {symbol: values[chosen] for symbol, values in known.items()}


def narrowed(values: Any) -> Any:
    """Real numbers where none has an imaginary part, since real linear algebra is several times as fast."""
    return values if values.imag.any() else values.real


def _directions(constants: Any) -> Sequence[Any]:
    """Rays for the shift, best first. For a real spectrum, the vertical one on the constant's side always works."""
    real = constants.imag == 0
    outward = np.where(constants == 0, 1, constants / abs(constants))
    vertical = np.where(constants.imag < 0, -1j, 1j)
    return np.where(real, outward, vertical), np.where(real, vertical, outward), -np.where(real, outward, vertical)
