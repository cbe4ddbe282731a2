"""The theory's formulas at one signal to any digits, or at many strengths in doubles, in whichever regime holds."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.laws import Continuous
from ...numeric.digits import MAX_DIGITS, Digits, Effort, confirmed, efforts
from ...numeric.quadrature import peak, rule
from .branch import Branch, BranchPoint, compiled
from .scatter import ScatterMatrix
from .signals import Direction, Signal, Strength
from .symbols import l, rho, tau
from .theory import Theory
from .weighting import Weighting

_SWEEP = [Effort(DOUBLES, fineness, fineness) for fineness in (1.0, 1.25, 2.0, 4.0, 8.0)]
_SWEEP_TOLERANCE = 1e-12
_SWEEP_BLOCK = 1024  # strengths that are solved for together, each on every node of the texture
_DEEPEST_ROOT = 450


@dataclass(frozen=True)
class SpikeRegime:
    """Whether a signal gives a spike, and the decimal exponent of its relative distance from the threshold."""

    isolated: bool
    scale: int = 0

    def lost(self, strong_cancels: bool = False) -> int:
        """How many digits cancel next to the threshold; and far above it, in a formula that has 1 - r."""
        if not self.isolated or abs(self.scale) <= 2:
            return 0
        # A small error loses the digits of its exponent, of which there are at most 9.
        return -self.scale if self.scale < 0 else min(self.scale, 9) + self.scale * strong_cancels


class SpikeEvaluator:
    def __init__(self, weighting: Weighting, scatter: ScatterMatrix | None, direction: Direction | None) -> None:
        self.weighting, self.scatter, self.direction = weighting, scatter, direction
        self.branch = Branch(weighting, scatter)
        self.formulas = self.branch.formulas
        self.is_bounded = weighting.is_bounded and (scatter is None or math.isfinite(scatter.support[1]))

    def confirm(self, name: str, compute: Callable[[Effort], Any], digits: int, lost: int = 0) -> Digits:
        self._check_supplied(digits)
        key = f"the {name}"
        return confirmed(lambda effort: {key: compute(effort)}, digits, lost + self.weighting.lost)[key]

    def _check_supplied(self, digits: int) -> None:
        limit = self.scatter.max_digits if self.scatter else None
        if limit and digits > limit:
            raise NotComputable(
                f"a large dense scatter is diagonalised in doubles, which fixes at most {limit} digits, and fewer next "
                "to the threshold; ask for fewer, or give its eigenvalues and the means in its eigenbasis"
            )

    def edge(self, effort: Effort) -> Any:
        return self.branch.edge(effort)(self.formulas.x)[0] if self.is_bounded else sp.oo

    def threshold(self, effort: Effort) -> Any:
        if not self.is_bounded or not self.weighting.has_mean:
            return sp.S.Zero if self.is_bounded else sp.oo
        return self.branch.edge(effort).see(Strength(1, self.direction))(-1 / self.formulas.h)[0]

    def edge_is_at_pole(self) -> bool:
        """As far as doubles can tell."""
        with DOUBLES.active():
            return self.branch.at_floor(self.branch.edge(_SWEEP[0]).xi, DOUBLES)

    def pole_distance(self, digits: int) -> Digits:
        if not self.is_bounded:
            return Digits("0")
        lost, gain = 0, None
        while lost <= _DEEPEST_ROOT:
            effort = next(efforts(digits + lost + self.weighting.lost))
            with effort.numbers.active():
                point = self.branch.edge(effort)
                if not self.branch.at_floor(point.xi, effort.numbers):
                    lost = max(0, math.ceil(-float(point.xi) / math.log(10)) - 1)
                    return self.confirm(
                        "distance to the pole", lambda run: self.branch.edge(run).distance, digits, lost
                    )
                # No root so far. There is none further on if the gain has stopped growing.
                previous, (gain,) = gain, point(self.formulas.bulk.gain)
                if previous is not None and abs(gain - previous) < 1e-6 * (1 - gain) * gain:
                    return Digits("0")
            lost = 2 * lost + 30
        raise NotComputable(f"x' has no root further than 1e-{_DEEPEST_ROOT} from the pole, but it may have one nearer")

    def written(self, numbers: list[sp.Expr]) -> int:
        """How many digits it takes to write the longest of these numbers and of the model's own."""
        texture = self.weighting.texture
        own = [texture.scale, *texture.parameters] if isinstance(texture, Continuous) else texture.support
        inputs = sp.Tuple(*numbers, *own, self.weighting.ratio, self.weighting.weight.formula)
        return max(
            int(max(abs(part.p), part.q)).bit_length() * 3 // 10 + 1 for part in inputs.atoms(sp.Rational) | {sp.S.One}
        )

    def regime(self, signal: Signal, digits: int, written: int) -> SpikeRegime:
        """Compare the strength with the threshold. They are equal if they agree to well past the `written` digits of
        the input, as 1/2 does with the square root of 1/4."""
        if not self.is_bounded or not self.weighting.has_mean:
            return SpikeRegime(self.is_bounded)
        limit = min(2 * written + 40, MAX_DIGITS)

        def ratio(effort: Effort) -> Any:
            return -self.branch.edge(effort).see(signal)(self.formulas.F)[0]

        tried = max(digits, 10)
        while (found := self.confirm("threshold", ratio, tried)) == 1:
            if tried >= limit:
                return SpikeRegime(False)
            tried = min(2 * tried + 20, limit)
        regime = SpikeRegime(found > 1, (found.decimal - 1).adjusted())
        self._check_supplied(digits - 3 - regime.scale * regime.isolated)
        return regime

    def quantity(self, name: str, effort: Effort, signal: Signal, isolated: bool) -> Any:
        """The spike, alignment, snr or error."""
        if name == "error":
            snr = self.quantity("snr", effort, signal, isolated)
            return self._error(effort, snr) if isolated else sp.S.Half
        if not isolated:
            return self.edge(effort) if name == "spike" else sp.S.Zero
        if self.weighting.has_mean:
            return self.branch.spike(effort, signal)(getattr(self.formulas, "x" if name == "spike" else name))[0]
        # Points of tiny texture and huge weight carry the spike to infinity, and all of the eigenvector's norm.
        if name != "snr":
            return sp.oo if name == "spike" else sp.S.Zero
        strength, direction = signal.seen(effort, None, None)
        rules = {rho: direction} if direction else {}
        return compiled((self.formulas.snr_limit,), l)(effort.numbers, strength, rules=rules)[0]

    def _error(self, effort: Effort, snr: Any) -> Any:
        numbers, texture = effort.numbers, self.weighting.texture
        breaks, hints, depth = [], [], 1.0
        if isinstance(texture, Continuous) and np.ndim(snr) == 0:
            # A small error comes from rare, large textures: Q(x) is about exp(-x**2/2).
            place, height = peak(texture, lambda points: -float(snr) / (2 * points))
            breaks, hints = [place] * (height < -15), [snr]
            depth += max(-height, 0) / (numbers.digits * math.log(10))
        # Q falls doubly exponentially in log(tau), which halves the strip in which the integrand is tame.
        points = rule(texture, numbers, breaks, 2.2 * effort.fineness, depth * effort.depth, hints)
        (value,) = compiled((self.formulas.error,), Theory.kappa)(numbers, snr, rules={tau: points})
        if numbers is not DOUBLES and value == 0:
            raise NotComputable("the error is too small to be written: it is below 10**(-300,000,000)")
        return value

    def strong_cancels(self, name: str | sp.Expr) -> bool:
        """Whether this quantity, or formula, may hold 1 - r, which cancels far above the threshold."""
        return not isinstance(name, str) or (self.scatter is not None and name in ("snr", "error"))

    def spike_point(self, effort: Effort, signal: Signal, regime: SpikeRegime) -> BranchPoint:
        if not regime.isolated:
            raise NotComputable("there is no spike: the strength does not exceed the threshold")
        if not self.weighting.has_mean:
            raise NotComputable("the spike is infinite, since the weights have no finite mean")
        return self.branch.spike(effort, signal)

    def sweep(self, name: str | sp.Expr, strengths: Any) -> Any:
        """A quantity, or any formula at the spike, in doubles. It is NaN wherever two runs do not agree."""
        if len(strengths) > _SWEEP_BLOCK:
            starts = range(0, len(strengths), _SWEEP_BLOCK)
            return np.concatenate([self.sweep(name, strengths[i : i + _SWEEP_BLOCK]) for i in starts])
        values, previous = np.full((2, len(strengths)), np.nan)
        with DOUBLES.active(), suppress(NotComputable):
            for effort in _SWEEP:
                left = np.isnan(values)
                if not left.any():
                    break
                fine, rough = self._sweep(name, effort, strengths[left]), previous[left]
                agree = (rough == fine) | (abs(rough - fine) <= _SWEEP_TOLERANCE * abs(fine))
                values[left], previous[left] = np.where(agree, fine, np.nan), fine
        return values

    def _sweep(self, name: str | sp.Expr, effort: Effort, strengths: Any) -> Any:
        values = np.full(len(strengths), np.nan)
        solved = self.is_bounded and self.weighting.has_mean
        if solved and not (self.branch.edge(effort).nodes.fit_doubles and self.weighting.fits_doubles):
            return values
        if self.weighting.lost > 2:
            return values
        threshold = float(self.threshold(effort))
        if name == "threshold":
            return np.full(len(strengths), threshold)
        # Digits cancel next to the threshold. A large dense scatter has no more of them in any number type.
        margin = 1e-7 if self.scatter and self.scatter.max_digits else 1e-4
        above, below = strengths > threshold * (1 + margin), strengths <= threshold * (1 - 1e-7)
        if solved and self.strong_cancels(name):
            above &= strengths < 1e3 * threshold
        if above.any():
            signal = Strength(tuple(strengths[above].tolist()), self.direction)
            if isinstance(name, str):
                values[above] = self.quantity(name, effort, signal, True)
            else:
                values[above] = self.spike_point(effort, signal, SpikeRegime(True))(name)[0]
        if isinstance(name, str):
            values[below] = self.quantity(name, effort, Strength(0, self.direction), False)
        return values
