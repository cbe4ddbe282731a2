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

# With d the gap of the sample means and Q the resolvent: d'Qd, d'Q S_a Q d, and the leverages tr(S_a Q)/(n1 + n2 - 2).
OBSERVABLES = sp.symbols("q w1 w2 h1 h2")


@cache
def moments() -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The means M_a, less the debiasing threshold, and the variances V_a, as functions of `OBSERVABLES`."""
    formulas = model.ScoreLimits()
    q, *forms = OBSERVABLES[:3]
    direction = formulas.means[0].right
    samples = sorted((scatter.sample for scatter in direction.atoms(Scatter)), key=str)
    whole = dot(samples[0].mean - samples[1].mean, direction)
    means, variances = [], []
    for a, sign in enumerate((1, -1)):
        limit = equivalent([formulas.means[a] - sign * whole / 2, *formulas.leverages])
        means.append(sign * q / 2 + _in_leverages(limit, limit.unfolded[0]) - formulas.debiasing[1])
        seen = dot(direction, samples[a].covariance * direction)
        limit = equivalent([formulas.variances[a], seen, *formulas.leverages])
        variances.append(forms[a] * _in_leverages(limit, limit.unfolded[0] / limit.unfolded[1]))
    return means, variances


def _in_leverages(limit: Equivalent, expression: sp.Expr) -> sp.Expr:
    """`expression` with every unknown of `limit` eliminated. Its last two values are the leverages."""
    leverages = [limit.unfolded[-2], limit.unfolded[-1]]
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
    (values,) = sp.solve([a - b for a, b in zip(leverages, OBSERVABLES[3:], strict=True)], first, dict=True)
    return Coefficient.of(Coefficient.of(expression).expr().xreplace(values)).expr()


def observe(classes: Sequence[np.ndarray], ridge: float) -> np.ndarray:
    """The values of `OBSERVABLES` on one training set."""
    centred = [points - points.mean(axis=0) for points in classes]
    scatters, degrees = [points.T @ points for points in centred], sum(map(len, classes)) - 2
    resolvent = np.linalg.inv((scatters[0] + scatters[1]) / degrees + ridge * np.eye(len(scatters[0])))
    gap = classes[0].mean(axis=0) - classes[1].mean(axis=0)
    direction = resolvent @ gap
    covariances = [scatter / (len(points) - 1) for scatter, points in zip(scatters, classes, strict=True)]
    forms = [direction @ S @ direction for S in covariances]
    return np.array([gap @ direction, *forms, *((S * resolvent).sum() / degrees for S in covariances)])
