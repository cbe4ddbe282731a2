"""The standard deviations of the spike and of the alignment over samples of n points, as numbers."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.program import Program
from ...numeric.digits import IN_DOUBLES
from .evaluation import SpikeEvaluator
from .own_mean import OwnMean, sees_its_mean
from .sample import Array
from .signals import Strength
from .symbols import b, c, delta, gamma, l, sigma, v, varrho, z
from .theory import real_parts
from .variances import beta, eta, psi, variances

# Nearer to the edge than this many deviations, the spike trades places with the top of the noise.
_LEAST_GAP = 3
_STRONGEST = 1e6  # times the threshold; beyond it doubles cancel


class Deviations(NamedTuple):
    spike: Array
    alignment: Array


@cache
def _program(balances: bool, is_shrunk: bool) -> Program:
    found, inputs = variances(is_shrunk), [delta, z, c, l, beta, v, b, psi, eta, gamma, varrho]
    return Program([*found.noise, *(found.through_gamma if balances else found.directly)], inputs)


def deviations(evaluator: SpikeEvaluator, size: int, strengths: Array, given_textures: bool) -> Deviations:
    """`evaluator` is that of the quantiles of `size` textures."""
    if not sees_its_mean(evaluator.weighting):
        return _deviations(evaluator, size, strengths, given_textures)
    each = (OwnMean(evaluator, size, strength) for strength in strengths)
    with DOUBLES.active():
        found = [_deviations(own.evaluator, size, np.array([own.strength]), given_textures, own) for own in each]
    return Deviations(*np.concatenate(found, axis=-1))


def _deviations(
    evaluator: SpikeEvaluator, size: int, strengths: Array, given_textures: bool, own: OwnMean | None = None
) -> Deviations:
    weighting = evaluator.weighting
    with DOUBLES.active():
        threshold, edge = float(evaluator.threshold(IN_DOUBLES)), evaluator.branch.edge(IN_DOUBLES).general()[1]
        if strengths.min() <= threshold:
            raise _too_weak(strengths.min(), threshold)
        if strengths.max() > _STRONGEST * threshold:
            raise NotComputable(f"a standard deviation is found up to the strength {_STRONGEST * threshold:.3g}")
        point = evaluator.branch.solve(IN_DOUBLES, Strength(tuple(strengths.tolist()), evaluator.direction))
        nodes, (place, spike, rules) = point.nodes, point.general()
        given = point.ratio, strengths, real_parts(evaluator.field), nodes.v, nodes.b, nodes.gamma * nodes.b
        of_weights = weighting.elasticities(nodes), nodes.gamma, float(weighting.shrinkage)
        program = _program(weighting.balances, bool(weighting.shrinkage))
        parts = program(DOUBLES, place, spike, *given, *of_weights, rules=rules)
        noise, textures = np.reshape(parts, (2, 2, -1)) / size
        of_spike, of_alignment = noise if given_textures else noise + textures
        found = Deviations(np.sqrt(own.spike_variance(of_spike, point) if own else of_spike), np.sqrt(of_alignment))
    if not np.isfinite(found).all():
        raise NotComputable("the textures of a sample span more than doubles can hold; rescale them")
    # The textures move the edge with the spike, so only the noise closes the gap.
    if (near := spike - edge < _LEAST_GAP * np.sqrt(noise[0])).any():
        raise _too_weak(strengths[near].max(), threshold)
    if weighting.has_free_scale:
        # Its trace is fixed, and the signal has a share of that. So a spike x becomes x/(1 + x/tr C), or nearly.
        trace = size * point.ratio * (rules[sigma].points @ rules[sigma].weights)
        return found._replace(spike=found.spike / (1 + strengths * (nodes.v @ nodes.rule.weights) / trace) ** 2)
    return found._replace(spike=float(1 - weighting.shrinkage) * found.spike)


def _too_weak(strength: float, threshold: float) -> NotComputable:
    return NotComputable(
        f"at the strength {strength:g} the spike is not {_LEAST_GAP} standard deviations clear of the edge, so it has "
        f"no normal law (the threshold is {threshold:.4g}). Take a greater strength or more samples, or simulate with "
        "elliptical_mixture and robust_eigenpairs"
    )
