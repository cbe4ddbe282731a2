"""The theory's formulas at one signal to any digits, or at many strengths in doubles, in whichever regime holds."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.fields import Field
from ...core.laws import Continuous
from ...core.program import Rule
from ...numeric.digits import IN_DOUBLES, MAX_DIGITS, Digits, Effort, efforts
from ...numeric.quadrature import peak, rule
from .branch import Branch, BranchPoint
from .equivalent import scatter_error
from .scatter import ScatterMatrix
from .signals import Direction, Signal, Strength
from .symbols import b, c, compiled, l, rho, sigma, tau, v, varrho
from .theory import Theory, real_parts
from .weighting import Weighting

_SWEEP = [Effort(DOUBLES, fineness, fineness) for fineness in (1.0, 1.25, 2.0, 4.0, 8.0)]
_SWEEP_TOLERANCE = 1e-12
_STRENGTHS_AT_ONCE = 1024  # strengths that are solved for together, each on every node of the texture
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
    def __init__(
        self, weighting: Weighting, scatter: ScatterMatrix | None, direction: Direction | None, field: Field
    ) -> None:
        self.weighting, self.scatter, self.direction, self.field = weighting, scatter, direction, field
        self.branch = Branch(weighting, scatter)
        self.formulas = self.branch.formulas
        self.is_bounded = weighting.is_bounded and (scatter is None or math.isfinite(scatter.support[1]))
        self.max_digits = scatter.max_digits if scatter else None
        self.default_digits = self.max_digits or 15

    def confirm(self, name: str, compute: Callable[[Effort], Any], digits: int, lost: int = 0) -> Digits:
        self._check_supplied(digits)
        return self.weighting.confirm(name, compute, digits, lost)

    def _check_supplied(self, digits: int) -> None:
        if (limit := self.max_digits) and digits > limit:
            raise NotComputable(
                f"a large dense scatter is diagonalised in doubles, which fixes at most {limit} digits, and fewer next "
                "to the threshold; ask for fewer, or give its eigenvalues and the means in its eigenbasis"
            )

    @property
    def has_threshold(self) -> bool:
        """Otherwise no strength gives a spike, or every strength gives an infinite one."""
        return self.is_bounded and self.weighting.has_mean

    def geometry(self) -> tuple[Rule, Rule]:
        """The rules for sigma and rho, in doubles."""
        if self.scatter is None or self.direction is None:
            return (Rule(np.ones(1), np.ones(1)),) * 2
        return self.scatter(IN_DOUBLES)[0], self.direction(IN_DOUBLES)

    def gamma(self, digits: int) -> Digits:
        return self.confirm("value of gamma", self.weighting.gamma, digits)

    def edge(self, effort: Effort) -> Any:
        return self._eigenvalue(self.branch.edge(effort)) if self.is_bounded else sp.oo

    def _eigenvalue(self, point: BranchPoint) -> Any:
        return self.weighting.shrunk(point.numbers, point(self.formulas.x)[0])

    def threshold(self, effort: Effort) -> Any:
        if not self.has_threshold:
            return sp.S.Zero if self.is_bounded else sp.oo
        return self.branch.edge(effort).see(Strength(1, self.direction))(-1 / self.formulas.h)[0]

    def alignment_limit(self, effort: Effort) -> Any:
        if not self.has_threshold:
            return sp.S.Zero
        nodes = self.weighting.nodes(effort)
        return compiled((self.formulas.alignment_limit,), v)(effort.numbers, nodes.v, rules={tau: nodes.rule})[0]

    def scatter_error(self, effort: Effort) -> Any:
        weighting, numbers, law = self.weighting, effort.numbers, self.scatter.law if self.scatter else None
        if not (weighting.is_bounded or weighting.texture.has_moment(2)) or not (law is None or law.has_moment(2)):
            raise NotComputable(
                "the error of the scatter needs the variances of the weighted noise and of the eigenvalues of C, and "
                "one of them may be infinite. Take more shrinkage, or a weight nearer Tyler's"
            )
        nodes, identity = weighting.nodes(effort, deep=not weighting.is_bounded), Rule(*[numbers.array([1])] * 2)
        rules = {tau: nodes.rule, sigma: self.scatter(effort)[0] if self.scatter else identity}
        constants = map(numbers.convert, (weighting.ratio, weighting.shrinkage))
        return compiled((scatter_error(),), b, c, varrho)(numbers, nodes.b, *constants, rules=rules)[0]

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
        inputs = sp.Tuple(*numbers, *own, self.weighting.ratio, self.weighting.shrinkage, self.weighting.weight.formula)
        return max(
            int(max(abs(part.p), part.q)).bit_length() * 3 // 10 + 1 for part in inputs.atoms(sp.Rational) | {sp.S.One}
        )

    def regime(self, signal: Signal, digits: int, written: int) -> SpikeRegime:
        """Compare the strength with the threshold. They are equal if they agree to well past the `written` digits of
        the input, as 1/2 does with the square root of 1/4."""
        if not self.has_threshold:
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

    def at(self, name: str | sp.Expr, strength: sp.Expr, digits: int) -> Digits:
        signal = Strength(strength, self.direction)
        regime = self.regime(signal, digits, self.written([strength])) if strength else SpikeRegime(False)
        compute = partial(self.quantity, name, signal=signal, isolated=regime.isolated)
        lost = regime.lost(self.strong_cancels(name))
        return self.confirm(name if isinstance(name, str) else "formula", compute, digits, lost)

    def once(self, name: str, strength: sp.Expr, effort: Effort) -> Any:
        """A quantity, at this strength if it has one, from a single run: for a caller that confirms its digits."""
        if name == "scatter_error":
            return self.scatter_error(effort)
        threshold = self.threshold(effort)
        if name == "threshold":
            return threshold
        isolated = effort.numbers.convert(strength) > effort.numbers.convert(threshold)
        return self.quantity(name, effort, Strength(strength, self.direction), isolated)

    def quantity(self, name: str | sp.Expr, effort: Effort, signal: Signal, isolated: bool) -> Any:
        """The "spike", "alignment", "snr" or "error", or any formula at the spike."""
        if not isinstance(name, str):
            if not isolated:
                raise NotComputable("there is no spike: the strength does not exceed the threshold")
            if not self.weighting.has_mean:
                raise NotComputable("the spike is infinite, since the weights have no finite mean")
            return self.branch.solve(effort, signal)(name)[0]
        if name == "error":
            snr = self.quantity("snr", effort, signal, isolated)
            return self._error(effort, snr * real_parts(self.field)) if isolated else sp.S.Half
        if not isolated:
            return self.edge(effort) if name == "spike" else sp.S.Zero
        if self.weighting.has_mean:
            point = self.branch.solve(effort, signal)
            return self._eigenvalue(point) if name == "spike" else point(getattr(self.formulas, name))[0]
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

    def over_strengths(self, name: str | sp.Expr, strengths: Any) -> Any:
        """A quantity, or any formula at the spike, in doubles. It is NaN wherever two runs do not agree."""
        if len(strengths) > _STRENGTHS_AT_ONCE:
            starts = range(0, len(strengths), _STRENGTHS_AT_ONCE)
            return np.concatenate([self.over_strengths(name, strengths[i : i + _STRENGTHS_AT_ONCE]) for i in starts])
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
        if self.has_threshold and not (self.branch.edge(effort).nodes.fit_doubles and self.weighting.fits_doubles):
            return values
        if self.weighting.lost > 2:
            return values
        threshold = float(self.threshold(effort))
        if name == "threshold":
            return np.full(len(strengths), threshold)
        # Digits cancel next to the threshold. A large dense scatter has no more of them in any number type.
        margin = 1e-7 if self.max_digits else 1e-4
        above = strengths > threshold * (1 + margin)
        below = strengths <= threshold * (1 - 1e-7)
        if self.has_threshold and self.strong_cancels(name):
            above &= strengths < 1e3 * threshold
        if above.any():
            signal = Strength(tuple(strengths[above].tolist()), self.direction)
            values[above] = self.quantity(name, effort, signal, True)
        if isinstance(name, str):
            values[below] = self.quantity(name, effort, Strength(0, self.direction), False)
        return values
