"""The mean and the variance of ridge LDA's score, from what one training set shows.

The deterministic equivalents of those moments hold traces of an unknown resolvent. The equivalents of some observable
statistics hold the same ones, which can therefore be eliminated.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import sympy as sp

from ...core.samples import Scatter
from ...core.scalars import Dot, Tr, dot
from ...models import ridge_lda as model
from ...numeric.dyson.equivalent import Equivalent
from ...numeric.equivalents import equivalent
from ...symbolic.algebra.coefficients import Coefficient
from .unbiased import SampleMoments


def observables(count: int) -> tuple[sp.Symbol, ...]:
    """With d the gap of the first two sample means and Q the resolvent: d'Qd, each d'Q S_a Q d, and each leverage
    tr(S_a Q)/N, where N is the divisor of the pooled covariance."""
    return tuple(sp.symbols(f"q w1:{count + 1} h1:{count + 1}", seq=True))


def sizes(count: int) -> tuple[sp.Symbol, ...]:
    return tuple(sp.symbols(f"n1:{count + 1}", positive=True, integer=True))


@cache
def moments(count: int = 2) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Among `count` classes, as functions of the `observables`: the means M_1 and M_2, less the debiasing threshold,
    and the variances V_a."""
    formulas = model.ScoreLimits(count)
    q, *forms = observables(count)[: count + 1]
    direction = formulas.means[0].right
    samples = sorted((scatter.sample for scatter in direction.atoms(Scatter)), key=str)
    whole = dot(samples[0].mean - samples[1].mean, direction)
    means, variances = [], []
    for mean, sign in zip(formulas.means, (1, -1), strict=True):
        limit = equivalent([mean - sign * whole / 2, *formulas.leverages])
        means.append(sign * q / 2 + _in_leverages(limit, limit.unfolded[0], count) - formulas.debiasing[1])
    for own, form, variance in zip(samples, forms, formulas.variances, strict=True):
        limit = equivalent([variance, dot(direction, own.covariance * direction), *formulas.leverages])
        variances.append(form * _in_leverages(limit, limit.unfolded[0] / limit.unfolded[1], count))
    return means, variances


def _in_leverages(limit: Equivalent, expression: sp.Expr, count: int) -> sp.Expr:
    """`expression` with every unknown of `limit` eliminated. Its last `count` values are the leverages."""
    leverages = limit.unfolded[-count:]
    first = [unknown for unknown in limit.unknowns if any(each.has(unknown) for each in leverages)]
    others = [unknown for unknown in limit.unknowns if unknown not in first]
    equations = sp.Tuple(expression, *(each.lhs - each.rhs for each in limit.equations if each.lhs not in first))
    for definition in reversed(limit.definitions):
        if not definition.lhs.is_Matrix:
            equations = equations.xreplace({definition.lhs: definition.rhs})
    expression, *rest = equations.xreplace({atom: sp.Dummy() for atom in equations.atoms(Tr, Dot)})
    for unknown in others:  # The second-order unknowns enter linearly.
        pivot = rest.pop(0)
        at_zero, at_one = (pivot.xreplace({unknown: sp.S(value)}) for value in (0, 1))
        expression, *rest = sp.Tuple(expression, *rest).xreplace({unknown: at_zero / (at_zero - at_one)})
    (values,) = sp.solve([a - b for a, b in zip(leverages, observables(count)[-count:], strict=True)], first, dict=True)
    return Coefficient.of(Coefficient.of(expression).expr().xreplace(values)).expr()


def observe(classes: Sequence[np.ndarray], ridge: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On one training set, with the centred sample means as the columns of M: M'QM, each M'Q S_a Q M, and the
    leverages."""
    means, _, covariances = zip(*map(SampleMoments.of, classes), strict=True)
    degrees = [len(points) - 1 for points in classes]
    pooled = sum(S * own for S, own in zip(covariances, degrees, strict=True)) / sum(degrees)
    resolvent, gaps = np.linalg.inv(pooled + ridge * np.eye(len(means[0]))), (means - np.mean(means, axis=0)).T
    directions = resolvent @ gaps
    forms = np.array([directions.T @ S @ directions for S in covariances])
    return gaps.T @ directions, forms, np.array([(S * resolvent).sum() / sum(degrees) for S in covariances])
