"""rs.fluctuations on random expressions: against NumPy, and against the exact moments of polynomials."""

import re

import numpy as np
import pytest
from gate import entrywise
from gate.displayed import solved
from gate.grammar import Grammar, simulate, symbolic, trees, trees_elsewhere, values
from gate.outcomes import answer, run_gate

import rmtsym as rs
from rmtsym.numeric.dyson.problem import Problem


def misfit(result, given, draws):
    """How far the draws' mean and variance lie beyond four standard errors, against the deviation and the variance."""
    variance, mean = rs.evaluate(result.variance, given), answer(lambda: rs.evaluate(result.mean, given))
    count, squares = len(draws), abs(draws - draws.mean()) ** 2
    if squares.mean() <= 1e-22 * (1 + abs(draws.mean()) ** 2):
        return variance > 1e-12
    shift = 0 if mean is None else abs(draws.mean() - mean) / variance**0.5
    excess = abs(squares.mean() - variance) - 4 * squares.std() / count**0.5
    return max(shift - 4 / count**0.5, excess / variance)


def settle(result, given, draws, sizes=(16, 48, 160)):
    """A doubt at a small size is settled at larger ones, where what the formulas leave out has shrunk."""
    for size in sizes:
        found = misfit(result, given(size), draws(size))
        if found <= 2 / size:
            return
    raise AssertionError(found)


def check_against_draws(tree):
    def draws(size):
        return np.concatenate([simulate(tree, size, 50, seed=[size, k]) for k in range(8)])

    settle(rs.fluctuations(symbolic(tree)), values, draws)


def test_fluctuations():
    run_gate(trees(Grammar.scalar), check_against_draws, count=6, least_right=0.5)


def test_fluctuations_of_other_ensembles():
    run_gate(trees_elsewhere(Grammar.scalar), check_against_draws, count=6, least_right=0.2)


def by_entries(trees):
    """Without the masks and the diagonal parts of Gram matrices, which are always refused."""
    return trees.filter(lambda tree: not re.search("hollow|correlation|punctured|thinned", repr(tree)))


def check_by_entries(tree):
    result = rs.fluctuations(entrywise.build(tree, entrywise.Symbolic()))
    settle(result, entrywise.values, lambda size: entrywise.simulate(tree, size, 400), sizes=(32, 64, 160))


def check_spike_by_entries(tree):
    result = rs.fluctuations(rs.spikes(entrywise.build(tree, entrywise.Symbolic())).location())

    def draws(size):
        return np.linalg.eigvalsh(entrywise.simulate(tree, size, 400))[:, -1]

    settle(result, entrywise.values, draws, sizes=(32, 64, 160))


def test_profiles_graphs_and_masks():
    run_gate(by_entries(entrywise.scalars), check_by_entries, count=4, least_right=0.5)


def test_their_spikes():
    run_gate(by_entries(entrywise.spiked), check_spike_by_entries, count=2, least_right=0.5)


def approach_moments(expr, values):
    """In units of p^-1 for a mean and of the variance itself, what is left out shrinks at least like p^(-1/2)."""
    result, exact = rs.fluctuations(expr), [rs.variance(expr), rs.expectation(expr)]
    gaps = []
    for size in (32, 128):
        variance, mean = rs.evaluate(exact, values(size))
        found = answer(lambda size=size: rs.evaluate(result.mean, values(size)))
        errors = abs(rs.evaluate(result.variance, values(size)) - variance), 0 if found is None else abs(found - mean)
        gaps.append([errors[0] / max(abs(variance), size**-2.0), errors[1] * size])
    assert np.all(np.array(gaps[1]) <= 0.6 * np.array(gaps[0]) + 1e-9), gaps


def check_against_moments(tree):
    approach_moments(symbolic(tree), values)


def check_moments_by_entries(tree):
    """A Gram matrix is already of the second degree, and any other is squared."""
    engine = entrywise.Symbolic()
    matrix = entrywise.build(tree, engine)
    other = engine.C if re.search("gram|cross", repr(tree)) else matrix
    approach_moments(rs.tr(other * matrix) / engine.p, entrywise.values)


def test_profiles_graphs_and_masks_against_exact_moments():
    run_gate(by_entries(entrywise.matrices), check_moments_by_entries, count=4, least_right=0.5)


def test_fluctuations_against_exact_moments():
    run_gate(trees(Grammar.elementary, inverses=False), check_against_moments, count=8, least_right=0.7)


def test_other_ensembles_against_exact_moments():
    run_gate(trees_elsewhere(Grammar.elementary, inverses=False), check_against_moments, count=10, least_right=0.3)


def check_displayed(tree):
    """Shortening changes no value. The fixed point that is shown is solved from near that of the engine."""
    given = values(8)
    for part in (result := rs.fluctuations(symbolic(tree))).variance, result.bias:
        assert len(repr(part)) < 3000 and rs.latex(part)
        if "too many to print" not in repr(part):
            problem, shown = Problem(part, given), part.as_printed[0]
            start = problem.point(problem.solution())([shown.symbols[unknown] for unknown in shown.rights])
            known = {getattr(key, "name", key): value for key, value in given.items()}
            (found,) = solved(shown.values, shown.equations, shown.definitions, known, [*map(np.sum, start)])
            assert found == pytest.approx(rs.evaluate(part, given), rel=1e-6, abs=1e-9)


def test_the_formulas_that_are_displayed():
    run_gate(trees(Grammar.elementary), check_displayed, count=3, least_right=0.6)
