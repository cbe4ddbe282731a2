"""The right root of a Dyson equation, for a batch of parameters.

Each inverse is shifted far away, where the root is plain, and the shift is brought back along a ray. A root is
accepted, on the way and at the end, only if its stability matrix has spectral radius below 1, which no false root has.
So the path affects how soon the root is found, never which.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from ...symbolic.dyson.core import Core
from ...symbolic.dyson.system import System
from ..fixed_point.newton import narrowed
from ..fixed_point.paths import PathPoints, by_values, follow
from ..fixed_point.stability import spectral_radius
from .equations import Equations, Known, chosen
from .point import Setting, SystemPoint

FAR, NEAREST = 1e40, 1e-170
# On the support, and at its edges, the radius is 1. Newton's method gets within about 1e-8 of such a double root.
MARGIN = 1e-7


@dataclass
class _Shifted(PathPoints):
    """Roots at shifts of modulus z, with the spectral radii of their stability matrices."""

    radius: Any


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
            for direction in directions(constants):
                if waiting.size:
                    real = constants[waiting].imag == 0
                    found[waiting] = self._descend(x[waiting], chosen(state, waiting), shift, direction[waiting], real)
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
            table = self._equations.point(x[good], chosen(known, good)).table(self._stability, len(good))
            radius[good] = spectral_radius(table.reshape(-1, k, k))
        return radius

    def _descend(self, start: Any, known: Known, shift: sp.Symbol, direction: Any, real: Any) -> Any:
        """Bring one shift from far away to 0. In a `real` row, the argument of the inverse is real at 0."""
        is_real, has_real_matrices = self._is_real(known), not self._equations.setting.matrices.is_complex

        def attempt(rows: Any, size: Any, guess: Any) -> _Shifted:
            on_axis = (size == 0) & real[rows]
            state = {**chosen(known, rows), shift: narrowed(direction[rows] * size)}
            may_be_real = on_axis[:, None] & is_real
            root = self._equations.roots(narrowed(np.where(may_be_real & has_real_matrices, guess.real, guess)), state)
            # With complex matrices the root is real if they are Hermitian, and need not be otherwise.
            root = narrowed(np.where(may_be_real & (abs(root.imag) <= 1e-13 * abs(root)), root.real, root))
            radius = self._radius(root, state)
            good = radius < np.where(on_axis, 1 - MARGIN, 1 + 1e-13)
            return _Shifted(size, np.where(good[:, None], root + 0j, np.nan), radius)

        def meets_support(rows: Any, now: _Shifted) -> Any:
            return (real[rows] & (now.radius > 1 - MARGIN)) | (now.z < NEAREST)

        # The path begins at the first shift that is large enough for the root from far away to be a good guess.
        first = attempt(np.arange(len(start)), np.ones(len(start)), start)
        while (waiting := np.flatnonzero(~first.found & (30 * first.z <= FAR))).size:
            first[waiting] = attempt(waiting, 30 * first.z[waiting], start[waiting])
        return follow(first, np.zeros(len(start)), attempt, by_values, 0.1, meets_support).x

    def _is_real(self, known: Known) -> bool:
        values = [*known.values(), *self._equations.setting.parameters.values()]
        return not any(map(np.iscomplexobj, values)) and not any(e.has(sp.I) for e in self._core.equations.values())


def directions(constants: Any) -> Sequence[Any]:
    """Rays for the shift, best first. For a real spectrum, the vertical one on the constant's side always works."""
    real = constants.imag == 0
    outward = np.where(constants == 0, 1, constants / abs(constants))
    vertical = np.where(constants.imag < 0, -1j, 1j)
    return np.where(real, outward, vertical), np.where(real, vertical, outward), -np.where(real, outward, vertical)
