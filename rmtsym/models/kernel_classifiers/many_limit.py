"""The limiting law of the scores of k classes, from the leading terms that are derived for two.

The statistic between classes a and e is the inner product of the new point's centred features with the gap between the
mean features of a and e. So the signal of a pair is the squared length of that gap, and the signals fix all the means.
In any class b the variance is a form in that gap, plus the noise of each sample. Both shapes are checked.
"""

from collections.abc import Callable, Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.program import Program
from ...core.scalars import Dot, Tr
from ...numeric.dyson.operands import Operand
from ...numeric.orthants.law import ScoreLaw, from_pairs
from ...symbolic.rates.results.regime import RateFormulas
from ..class_traces import ClassTraces, word_of
from ..mixture import GaussianMixture
from ..next_term.population import Array


def extends(formulas: RateFormulas, g: GaussianMixture) -> bool:
    """Whether the leading terms have those shapes. With a small f'(tau) they do not: the norms scale the noise."""
    if not (formulas.gaussian and formulas.means):
        return False
    form, own, other = _parts(formulas.variances[0], g)
    gaps, t = {g.mu: 1, g.dC: 1, g.C1: 0}, sp.Dummy()
    atoms = {atom: sp.Dummy() for atom in sp.Tuple(form, own, other, *formulas.means).atoms(Tr, Dot)}
    if any(factor not in gaps for atom in form.atoms(Tr, Dot) for factor in _factors(atom)):
        return False
    scaled = {atom: x * t ** sum(gaps.get(each, 0) for each in _factors(atom)) for atom, x in atoms.items()}
    residuals = (
        form.xreplace(scaled) - t**2 * form.xreplace(atoms),
        (own + other).xreplace(scaled) - (own + other).xreplace(atoms),
        (formulas.means[0] * g.n - formulas.signal * g.n2).xreplace(atoms),
    )
    return not sp.Tuple(own, other).has(g.n1, g.n2) and all(sp.cancel(each) == 0 for each in residuals)


def limit_law(
    formulas: RateFormulas, g: GaussianMixture, classes: Any, number: Callable[[sp.Expr], sp.Expr], contrasts: Array
) -> ScoreLaw:
    """`number` puts in all but the traces and the forms. Each row of `contrasts` makes a score from the classes' mean
    affinities, and sums to 0."""
    k, sizes = len(classes.sizes), np.array(classes.sizes)
    traces = ClassTraces(classes.means, [Operand(C, C.ndim == 1) for C in classes.covariances])
    first, second = np.transpose(traces.pairs)
    form, _, noise = _parts(formulas.variances[0], g)

    def table(formula: sp.Expr, roles: list[dict[Any, Any]]) -> Array:
        atoms = list(formula.atoms(Tr, Dot))
        names = [sp.Dummy() for _ in atoms]
        program = Program([number(formula.xreplace(dict(zip(atoms, names, strict=True))))], names)
        words = [word_of(atom, {x: x for x in (g.C1, g.C2, g.dC)}) for atom in atoms]
        inputs = [np.array([_value(traces, *word, role) for role in roles]) for word in words]
        return np.asarray(program(DOUBLES, *inputs)[0] + np.zeros(len(roles)))

    gaps = [{g.dC: [(1, a), (-1, e)], g.mu: pair} for pair, (a, e) in enumerate(traces.pairs)]
    signals, variances = np.zeros((k, k)), np.zeros((k, k, k))
    signals[first, second] = table(formulas.signal, gaps)
    variances[:, first, second] = table(form, [x | {g.C1: [(1, b)]} for b in range(k) for x in gaps]).reshape(k, -1)
    noises = table(noise, [{g.C1: [(1, b)], g.C2: [(1, a)]} for b, a in product(range(k), repeat=2)]).reshape(k, k)
    covariances = from_pairs(variances + variances.mT) + (noises / sizes)[..., None] * np.eye(k)
    # The gap between two mean statistics is the signal, as it is between the inner products of a gap with its ends.
    means = (np.eye(k) - sizes / sizes.sum()) @ from_pairs(signals + signals.T)
    return ScoreLaw.gaussian(means @ contrasts.T, contrasts @ covariances @ contrasts.T)


def _parts(variance: sp.Expr, g: GaussianMixture) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """What stays with infinite samples, and the factors of 1/n1 and 1/n2."""
    atoms = {atom: sp.Dummy() for atom in variance.atoms(Tr, Dot)}
    x, y = sp.Dummy(), sp.Dummy()
    plain = variance.xreplace(atoms).xreplace({g.n1: 1 / x, g.n2: 1 / y})
    back = {name: atom for atom, name in atoms.items()} | {x: 1 / g.n1, y: 1 / g.n2}
    form = plain.xreplace({x: 0, y: 0})
    return form.xreplace(back), plain.diff(x).xreplace(back), plain.diff(y).xreplace(back)


def _factors(atom: sp.Expr) -> list[sp.Expr]:
    powers = (x.args if isinstance(x, sp.MatPow) else (x, 1) for side in atom.args for x in sp.Mul.make_args(side))
    return [base for base, power in powers for _ in range(power)]


def _value(traces: ClassTraces, is_trace: bool, word: tuple[Any, ...], roles: Mapping[Any, Any]) -> float:
    """`roles` gives each matrix as a signed sum of covariances, and mu as the position of its pair."""
    pair = next((role for role in roles.values() if isinstance(role, int)), None)
    total = 0.0
    for choice in product(*(roles[letter] for letter in word)):
        letters = tuple(a for _, a in choice)
        total += prod(sign for sign, _ in choice) * (traces.trace(letters) if is_trace else traces.forms(letters)[pair])
    return total
