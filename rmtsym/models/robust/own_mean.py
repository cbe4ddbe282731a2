"""What a point's own mean does to its weight, in a sample of finite dimension.

A weight is read from a form x' G x, which is tau for the noise alone: the squared norm over tr C, or Maronna's form
over gamma. The mean adds `shift` = mu' G mu to it, and twice its product with the noise. That vanishes in the limit,
but is about l/p, which a strong mean makes large. Without shrinkage Maronna's G adapts, and keeps it near 1/p.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...core.mean import Mean
from ...core.named import Named
from ...core.program import Program, Rule
from ...core.steps import Step, equation
from ...core.text import Prose
from ...numeric.digits import IN_DOUBLES, Effort
from .branch import BranchPoint
from .equivalent import resolvents
from .evaluation import SpikeEvaluator
from .symbols import E, b, c, delta, l, rho, sigma, tau, v, z
from .theory import real_parts, theory
from .weighting import Nodes, Weighting

_G, _rate = sp.Function("G")(rho), sp.Function("eta_tau")(tau)  # the rate is d log v/d tau
_ADAPTING_STEPS = 12


def sees_its_mean(weighting: Weighting) -> bool:
    return weighting.weight.variable != "t" or bool(weighting.shrinkage)


class _Shifted(Weighting):
    """The weights of `base`, for discrete textures that are read `shift` too large. In doubles."""

    def __init__(self, base: Weighting, shift: Any) -> None:
        super().__init__(base.weight, base.texture, base.ratio, base.shrinkage)
        self._base, self._shift = base, shift

    @property
    def is_bounded(self) -> bool:
        return True

    def gamma(self, effort: Effort) -> Any:
        return self._base.gamma(effort)

    def v(self, numbers: Arithmetic, gamma: Any, textures: Any) -> Any:
        seen = textures + self._shift
        values = self._base.v(numbers, gamma, seen.ravel()).reshape(seen.shape)
        if not (np.all(values >= 0) and np.all(values < np.inf) and np.any(values * textures > 0)):
            raise NotComputable(
                f"the mean adds {np.max(self._shift):.3g} to each texture as its norm gives it, and there the weight "
                f"{self.weight} is not positive. Take a weaker strength, or more samples"
            )
        return values

    def elasticities(self, nodes: Nodes) -> Any:
        seen = Rule(nodes.rule.points + self._shift, nodes.rule.weights)
        return self._base.elasticities(Nodes(seen, nodes.gamma, nodes.v, seen.points * nodes.v, nodes.top))

    def _breaks(self, numbers: Arithmetic, gamma: Any) -> list[Any]:
        return []


@cache
def _formulas() -> tuple[Program, Step]:
    """n beta times what the product with the noise adds to the variance of the spike; and d log(spike)/d shift."""
    T, R = theory(isotropic=False), resolvents().left.xreplace({sigma: rho})
    # The spike moves with log d_i by z u_i^2, and u_i has the law of an entry.
    response = Named("kappa_i", z * T.shape**2 * _rate)
    signal, noise = Named("A2", T.A2, "A^2"), Named("B2", T.B2, "B^2")
    pull = response * (signal + noise * tau)
    # By Stein's lemma, the covariance with the spike itself is a mean slope of the spike in x_i.
    along = Mean(rho * _G * R, rho) / Mean(R, rho)
    variance = 8 * z * signal * along * E(pull * tau * sp.sqrt(v) * T.shape)
    variance += 4 * l * Mean(rho * _G**2, rho) * E(pull**2 * tau)
    text = Prose(
        r"A weight in $\tau$, or one with shrinkage, is read from a form $x_i^\top G x_i$, to which the mean adds "
        r"$\mu^\top G \mu$, about $\ell/p$. So $v$ is taken at $\tau + \mu^\top G \mu$. The form also holds twice the "
        r"product of the mean and the noise. With $\eta_\tau = d \log v/d\tau$, and $A$ and $B$ as in the law of an "
        r"entry, that adds this to $n \beta$ times the variance of the spike:"
    )
    step = Step("assumed", text, [variance, equation(response, response.definition)])
    return Program([variance, E(pull) / z], [delta, z, c, l, v, b, _rate, _G]), step


def own_mean_step() -> Step:
    return _formulas()[1]


@cache
def _at_zero() -> tuple[Program, Program]:
    """R on the eigenvalues that the mean sees, with F; and a point's term in F, up to a common factor."""
    eigenvalues, noise = sp.Symbol("seen"), resolvents()
    wanted = [noise.left.xreplace({sigma: eigenvalues}), theory(isotropic=False).F]
    return Program(wanted, [delta, z, c, l, v, b, eigenvalues]), Program([v / noise.N], [delta, v, b])


class _Form(NamedTuple):
    shifts: Any  # of each texture
    G: Any  # on the eigenvalues that the mean sees
    share: Any  # by which G falls, in proportion, as the spike grows


@dataclass(frozen=True)
class OwnMean:
    """For `size` points, whose quantiles have the `plain` evaluator, and a mean of this `strength`."""

    plain: SpikeEvaluator
    size: int
    strength: float

    @cached_property
    def evaluator(self) -> SpikeEvaluator:
        """That of the same points, with the weights that they get."""
        plain = self.plain
        return SpikeEvaluator(
            _Shifted(plain.weighting, self._typical.shifts), plain.scatter, plain.direction, plain.field
        )

    def weights(self, sample: Rule) -> Any:
        """For the textures in each row of the points."""
        return self._weights(sample, self._form(sample).shifts)

    def _weights(self, sample: Rule, shift: Any) -> Any:
        return _Shifted(self.plain.weighting, shift).v(DOUBLES, self.plain.weighting.gamma(IN_DOUBLES), sample.points)

    @cached_property
    def _typical(self) -> _Form:
        return self._form(self.plain.weighting.nodes(IN_DOUBLES).rule)

    def _form(self, sample: Rule) -> _Form:
        weighting, (scatter, seen) = self.plain.weighting, self.plain.geometry()
        ratio, shrinkage, gamma = float(weighting.ratio), float(weighting.shrinkage), weighting.gamma(IN_DOUBLES)
        if weighting.weight.variable != "t":
            G = 1 / (self.size * ratio * scatter.points @ scatter.weights)
            return _Form(self.strength * G, G, 0.0)
        # Chat^-1 is the resolvent where the estimator's eigenvalue is 0. Along the mean it has the divisor 1 + F.
        kept, shifts, (at_zero, term) = 1 - shrinkage, 0.0, _at_zero()
        place, scale = kept * ratio * gamma, kept * self.size * ratio * gamma
        for _ in range(_ADAPTING_STEPS):
            weights = self._weights(sample, shifts)
            both = np.array([weights, weights * sample.points])
            given = place, -shrinkage / kept, ratio, self.strength, *both[..., None, :], seen.points
            R, F = at_zero(DOUBLES, *given, rules={tau: sample, rho: seen})
            # A point is left out of its own form. That counts where a few tiny textures make up most of F.
            (terms,) = term(DOUBLES, place, *both)
            others = np.maximum(1 - terms / (self.size * terms @ sample.weights)[..., None], 0)
            shifts = self.strength * (R @ seen.weights)[..., None] / (scale * (1 + F * others))
        return _Form(shifts, R / (scale * (1 + F)), F / (1 + F))

    def spike_variance(self, variance: Any, point: BranchPoint) -> Any:
        """The `variance` of the spike at this `point` of the `evaluator`, once the weights follow the noise."""
        nodes, (place, spike, rules), (shifts, G, share) = point.nodes, point.general(), self._typical
        textures = nodes.rule.points
        step = 1e-6 * (textures + shifts)
        above, below = (self.evaluator.weighting.v(DOUBLES, nodes.gamma, textures + sign * step) for sign in (1, -1))
        rate = np.where(nodes.v > 0, (above - below) / (2 * step * nodes.v), 0)
        given = point.ratio, self.strength, nodes.v, nodes.b, rate, G + 0 * rules[rho].points
        added, growth = _formulas()[0](DOUBLES, place, spike, *given, rules=rules)
        whole = variance + added / (self.size * real_parts(self.plain.field))
        return whole / (1 + growth * np.min(shifts) * share) ** 2
