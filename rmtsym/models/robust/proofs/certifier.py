"""``certify=True``: which regime holds, and the enclosure of each quantity in it."""

from collections.abc import Callable
from decimal import ROUND_CEILING, Decimal
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ....core.errors import NotComputable
from ....core.fields import Field
from ....core.mean import Mean
from ....core.steps import Step, Steps
from ....numeric.digits import Effort
from ....numeric.enclosure.balls import Balls
from ....numeric.enclosure.interval import Attempt, Enclosure, proved, rounded
from ....numeric.enclosure.roots import require
from ....numeric.enclosure.support import enclose_support, t, w
from ..symbols import b, c, m
from ..theory import real_parts, theory
from .error import error
from .proof import BranchEstimates, Proof
from .weights import shape

_FORMULAS = {"spike": "x", "alignment": "alignment", "snr": "snr", "error": "snr"}

_TYLER = "Tyler's estimator is given the scale of C."
_BALANCE = "The balance of the weights does not decrease with gamma, and is proved to pass 1."
_UNBOUNDED = "The texture is unbounded and phi does not stay below 1/c, so b and the spectrum are unbounded."
_NO_MEAN = "v is of the order of 1/tau near 0, and 1/tau has no mean."
_BELOW = "The strength is proved not to exceed the threshold."
_AT_ROOT = "m_+ lies inside a proved change of sign of x', which has at most one root."
_AT_POLE = "x' is proved positive up to a point next to the pole, beyond which x and h have bounded slopes."
_SPIKE = "The strength is proved to exceed the threshold, and the increasing function 1 + F to change sign."
_TIE = "The strength cannot be told apart from the threshold, so the interval covers both sides of it."


class Certifier:
    """Enclosures for the model that these `estimates` belong to."""

    def __init__(self, estimates: BranchEstimates, field: Field = "real") -> None:
        self._real_parts = real_parts(field)
        self._estimates, weighting = estimates, estimates.branch.weighting
        self._texture, self._ratio, self._shrinkage = weighting.texture, weighting.ratio, weighting.shrinkage
        self._shape = shape(weighting.weight, (1 - self._shrinkage) * self._ratio)
        self._is_bounded = bool(self._shape.saturates or self._texture.support[1].is_finite)
        self._proofs: dict[Attempt, Proof] = {}

    def gamma(self, digits: int) -> Enclosure:
        how = _TYLER if self._shape.is_tyler and not self._shrinkage else _BALANCE
        prove = self._on_branch if self._shrinkage else self._prove
        return prove("gamma", digits, lambda proof: Enclosure.of(proof.gamma, digits, _steps(how)))

    def edge(self, digits: int) -> Enclosure:
        return self._on_branch("the edge", digits, self._edge)

    def threshold(self, digits: int) -> Enclosure:
        def prove(proof: Proof) -> Enclosure:
            if not self._is_bounded:
                return Enclosure.exactly(np.inf, _steps(_UNBOUNDED))
            if not self._shape.has_mean(self._texture):
                return Enclosure.exactly(0, _steps(_NO_MEAN))
            return Enclosure.of(_threshold(proof), digits, _steps(_edge_reason(proof)))

        return self._on_branch("the threshold", digits, prove)

    def at(self, name: str, strength: sp.Expr, digits: int) -> Enclosure:
        """The "spike", "alignment", "snr" or "error"."""
        return self._on_branch(f"the {name}", digits, lambda proof: self._at(proof, name, strength))

    def support(self, roots: Callable[[Effort], Any], digits: int) -> list[tuple[Enclosure, Enclosure]]:
        """With w = -1/m and t = c b, the inverse map is a sample covariance's. `roots` estimates w at each edge."""
        if self._shrinkage or self._estimates.branch.scatter is not None:
            raise NotComputable("the support is certified for C = I without shrinkage; leave out certify, or take edge")
        in_t = theory().pointwise(theory().x.definition)
        x = Mean(in_t.xreplace({b: t / c, m: -1 / w}), t).subs(c, self._ratio)
        return enclose_support(x, self._texture, roots, digits, lambda *run: _WeightedNoise(self._proof(*run)))

    def _edge(self, proof: Proof, *reasons: str) -> Enclosure:
        if not self._is_bounded:
            return Enclosure.exactly(np.inf, _steps(_UNBOUNDED))
        return Enclosure.of(proof.shrunk(proof.edge.x), proof.attempt.digits, _steps(*reasons, _edge_reason(proof)))

    def _at(self, proof: Proof, name: str, strength: sp.Expr) -> Enclosure:
        if not strength or not self._is_bounded:
            return self._without_spike(proof, name)
        if not self._shape.has_mean(self._texture):
            if name in ("spike", "alignment"):
                return Enclosure.exactly(np.inf if name == "spike" else 0, _steps(_NO_MEAN))
            return self._finish(proof, name, proof.snr_limit(strength), _NO_MEAN)
        excess = proof.balls.convert(strength) - _threshold(proof)
        if excess < 0:
            return self._without_spike(proof, name)
        if excess > 0:
            return self._finish(proof, name, proof.spike(strength)[_FORMULAS[name]], _SPIKE)
        return self._tie(proof, name, strength)

    def _without_spike(self, proof: Proof, name: str) -> Enclosure:
        if name == "spike":
            return self._edge(proof, _BELOW)
        return Enclosure.exactly(0.5 if name == "error" else 0, _steps(_BELOW))

    def _finish(self, proof: Proof, name: str, value: arb, reason: str) -> Enclosure:
        """For the error, `value` is kappa."""
        if name == "error":
            value = error(value * self._real_parts, self._texture, proof.balls, proof.attempt.accuracy(1))
        return Enclosure.of(proof.shrunk(value) if name == "spike" else value, proof.attempt.digits, _steps(reason))

    def _tie(self, proof: Proof, name: str, strength: sp.Expr) -> Enclosure:
        """The strength may be the threshold itself, as 1/2 is for Marchenko and Pastur's law at c = 1/4."""
        attempt = proof.attempt
        if name in ("spike", "error"):
            value = proof.at_threshold(strength, _FORMULAS[name])
            return self._finish(proof, name, value if name == "spike" else value.union(arb(0)), _TIE)
        # A value that may be 0 has no significant digit, so first look well past the digits of the input.
        looked = attempt.accuracy(1) > len(f"{strength}{self._ratio}") + 10
        require(looked, "the strength could not be told apart from the threshold")
        most = abs(proof.at_threshold(strength, _FORMULAS[name]))
        require(most * 10**attempt.digits < 1, "the interval stays wider than was asked")
        return Enclosure(Decimal(0), rounded(most.upper(), 2, ROUND_CEILING), Steps(_steps(_TIE)))

    def _on_branch(self, name: str, digits: int, prove: Callable[[Proof], Enclosure]) -> Enclosure:
        if self._estimates.branch.scatter is not None:
            raise NotComputable(f"{name} can be certified only when the scatter is the identity")
        return self._prove(name, digits, prove)

    def _prove(self, name: str, digits: int, prove: Callable[[Proof], Enclosure]) -> Enclosure:
        return proved(name, lambda attempt, balls: prove(self._proof(attempt, balls)), digits)

    def _proof(self, attempt: Attempt, balls: Balls) -> Proof:
        if attempt not in self._proofs:
            self._proofs[attempt] = Proof(self._estimates, attempt, balls)
        return self._proofs[attempt]


class _WeightedNoise:
    """c b as a function of the texture."""

    def __init__(self, proof: Proof) -> None:
        self._weights, self._ratio, self.breaks = proof.weights, proof.ratio, proof.weights.breaks

    def at(self, points: Any) -> list[Any]:
        return [self._ratio * self._weights.at(points)[1]]

    def around(self, boxes: Any) -> list[Any]:
        return [self._ratio * self._weights.around(boxes)[1]]


def _threshold(proof: Proof) -> arb:
    assert proof.edge.h is not None
    return -1 / proof.edge.h


def _edge_reason(proof: Proof) -> str:
    return _AT_POLE if proof.edge.lower is None else _AT_ROOT


def _steps(*reasons: str) -> list[Step]:
    return [Step("evaluated", " ".join(["Enclosed in ball arithmetic, from the model's derived formulas.", *reasons]))]
