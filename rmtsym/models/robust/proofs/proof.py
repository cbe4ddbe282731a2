"""One attempt, at one precision, to enclose gamma, the edge and the spikes. `lemmas` has the facts that it uses."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from flint import arb

from ....core.program import Program
from ....numeric.digits import Digits
from ....numeric.enclosure.balls import Balls, compiled
from ....numeric.enclosure.formulas import enclose
from ....numeric.enclosure.interval import Attempt
from ....numeric.enclosure.roots import bracket, require
from ..branch import Branch
from ..equivalent import point_law
from ..signals import Strength
from ..symbols import b, b_max, c, gamma, l, m, tau, v, varrho
from ..theory import theory
from .lemmas import balance, establish_branch, phi, phi_of_texture
from .weights import Weights, shape

_FEATURES = (v, b, phi_of_texture)
_AT_SPIKE = ("x", "alignment", "snr")


@dataclass(frozen=True)
class BranchEstimates:
    """Where to look for each root. Nothing rests on their being right."""

    branch: Branch

    def gamma(self, digits: int) -> Digits:
        return self.branch.weighting.confirm("value of gamma", self.branch.weighting.gamma, digits)

    def position(self, strength: sp.Expr | None, digits: int) -> Digits:
        """m at the spike of this strength, or at the edge."""
        signal = None if strength is None else Strength(strength, None)
        return self.branch.weighting.confirm(
            "root m", lambda effort: self.branch.solve(effort, signal).position, digits
        )


@dataclass(frozen=True)
class ProvedEdge:
    """m_+ lies between `lower` and `upper`, or between the pole and `upper` if `lower` is None."""

    lower: arb | None
    upper: arb
    x: arb
    h: arb | None  # None if v has no mean


class Proof:
    def __init__(self, estimates: BranchEstimates, attempt: Attempt, balls: Balls) -> None:
        self.estimates, self.attempt, self.balls, self.formulas = estimates, attempt, balls, theory()
        weighting = estimates.branch.weighting
        self.shape = shape(weighting.weight, (1 - weighting.shrinkage) * weighting.ratio)
        self.texture, self._weighting = weighting.texture, weighting
        self.ratio = balls.convert(weighting.ratio)
        self._spikes: dict[sp.Expr, dict[str, arb]] = {}

    @cached_property
    def gamma(self) -> arb:
        """The balance does not decrease with gamma, so all its roots lie inside a strict change of sign."""
        if self.shape.direct or (self.shape.is_tyler and not self._weighting.shrinkage):
            # Every gamma balances Tyler's weight. This one makes b = 1.
            return self.balls.convert(self.shape.psi.subs(phi, 1))
        estimate = self.balls.convert(self.estimates.gamma(self.attempt.accuracy(2) + 2).decimal)
        require(estimate > 0, "the estimate of gamma is not positive")
        ends = bracket(estimate, self.attempt.width(2))
        formula = balance(bool(shrinkage := self._weighting.shrinkage))
        for end, side in zip(ends, (-1, 1), strict=True):
            constants = {c: self.ratio, gamma: end, varrho: self.balls.convert(shrinkage)}
            (value,) = self._enclose([(formula, constants)], self._weights(end), stage=3)
            require(side * (value - 1) > 0, "the equation for gamma shows no change of sign around its estimate")
        return arb.union(*ends)

    def shrunk(self, x: arb) -> arb:
        """The estimator's eigenvalue at the theory's x."""
        return self._weighting.shrunk(self.balls, x)

    @cached_property
    def weights(self) -> Weights:
        return self._weights(self.gamma)

    def _weights(self, gamma: arb) -> Weights:
        return Weights(self.shape, gamma, self.balls, self.attempt.accuracy(4))

    @cached_property
    def pole(self) -> arb:
        """b grows with the texture, so N first vanishes at the top of its support."""
        establish_branch(self.formulas)
        top = self.weights.at(self.balls.array([self.texture.support[1]]))[1][0]
        return _program(self.formulas.bulk.pole, b_max, c)(self.balls, top, self.ratio)[0]

    @cached_property
    def edge(self) -> ProvedEdge:
        """The gain falls as m grows, and the branch ends where it reaches 1, or else at the pole."""
        lower, upper = self._bracket(None)
        gain = self.formulas.bulk.gain
        values = [self.formulas.x, self.formulas.h] if self.shape.has_mean(self.texture) else [self.formulas.x]
        clear = lower > self.pole * (1 - self.attempt.width(1))
        ends, position = ([upper, lower], lower.union(upper)) if clear else ([upper], upper)
        found = self._on_branch([*((gain, end) for end in ends), *((value, position) for value in values)])
        gains, (x, *h) = found[: len(ends)], found[len(ends) :]
        require(gains[0] < 1, "x' is not shown to be positive to the right of the estimate of its root")
        if clear:
            require(gains[1] > 1, "x' is not shown to be negative to the left of the estimate of its root")
            return ProvedEdge(lower, upper, x, h[0] if h else None)
        # The root, if there is one, is too near the pole to matter: on the branch, x and h have bounded slopes.
        step = (upper - self.pole).union(arb(0))
        return ProvedEdge(None, upper, x - step / upper**2, h[0] - step * self._slope_of_h(h[0] / upper) if h else None)

    def _slope_of_h(self, above_mean_v: arb) -> arb:
        """A bound on E[v/N**2] wherever the gain is at most 1. Split at any texture: above it v is at most its value
        there, and E[1/N**2] at most 2 + 2 c; below it N is at least its value there, at the pole."""
        splits = np.array([arb((1, -(2**k))) / self.gamma.mid() for k in range(12)], dtype=object)
        weights, sizes, _ = self.weights.at(splits)
        (least,) = _program(self.formulas.N, b, m, c)(self.balls, sizes, self.pole, self.ratio)
        factor = self.balls.convert(point_law().mean ** 2) * (2 + 2 * self.ratio)
        bounds = [w * factor + above_mean_v / (N * N) for w, N in zip(weights, least, strict=True) if N > 0]
        require(bool(bounds), "h has no bounded slope next to the pole")
        return min(bounds, key=arb.mid)

    def spike(self, strength: sp.Expr) -> dict[str, arb]:
        """The theory's x, alignment and snr, for a strength that is proved to exceed the threshold. F rises with m."""
        if strength not in self._spikes:
            lower, upper = self._bracket(strength)
            require(lower > self.pole, "the spike could not be told apart from the pole")
            F, position = self.formulas.F, lower.union(upper)
            wanted = [(getattr(self.formulas, name), position) for name in _AT_SPIKE]
            left, right, *values = self._on_branch([(F, lower), (F, upper), *wanted], strength)
            require(left < -1 < right, "the equation for the spike shows no change of sign around its estimate")
            self._spikes[strength] = dict(zip(_AT_SPIKE, values, strict=True))
        return self._spikes[strength]

    def snr_limit(self, strength: sp.Expr) -> arb:
        return _program(self.formulas.snr_limit, l)(self.balls, self.balls.convert(strength))[0]

    def at_threshold(self, strength: sp.Expr, name: str) -> arb:
        """The theory's formula `name` at every m between the edge and any spike that `strength` has, when the enclosure
        of the threshold holds that strength."""
        edge = self.edge
        require(edge.lower is not None, "the strength could not be told apart from a threshold at which values jump")
        assert edge.lower is not None and edge.h is not None
        far = (edge.upper * (1 - 4 * (edge.h.rad() / abs(edge.h) + self.attempt.width(1)))).mid()
        require(edge.upper < far < 0, "the threshold is not known well enough")
        requests = [(self.formulas.F, far), (getattr(self.formulas, name), edge.lower.union(far))]
        F, value = self._on_branch(requests, strength)
        require(F > -1, "the strength could not be told apart from the threshold")
        return value

    def _bracket(self, strength: sp.Expr | None) -> tuple[arb, arb]:
        estimate = self.balls.convert(self.estimates.position(strength, self.attempt.accuracy(1) + 2).decimal)
        lower, upper = bracket(estimate, self.attempt.width(1))
        require(self.pole < upper < 0, "an estimate of m does not lie between the pole and 0")
        return lower, upper

    def _on_branch(self, requests: list[tuple[sp.Expr, arb]], strength: sp.Expr = sp.S.One) -> list[arb]:
        if self.shape.is_unbounded_on(self.texture):
            # v is b/tau, and b is bounded: the powers of tau go into partial moments of the law.
            requests = [(expr.xreplace({b: b, v: b / tau}), position) for expr, position in requests]
        constants = {c: self.ratio, l: self.balls.convert(strength)}
        return self._enclose([(expr, {m: position, **constants}) for expr, position in requests], self.weights, stage=2)

    def _enclose(self, requests: list[tuple[sp.Expr, dict[sp.Expr, arb]]], weights: Weights, stage: int) -> list[arb]:
        return enclose(requests, self.texture, weights, _FEATURES, self.balls, self.attempt.accuracy(stage))


@lru_cache(maxsize=8)
def _program(expr: sp.Expr, *inputs: sp.Expr) -> Program:
    return compiled([expr], inputs)
