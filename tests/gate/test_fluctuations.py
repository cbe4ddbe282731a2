"""rs.fluctuations on random expressions: against NumPy, and against the exact moments of polynomials."""

import numpy as np
from gate.grammar import Grammar, simulate, symbolic, trees, trees_elsewhere, values
from gate.outcomes import answer, run_gate

import rmtsym as rs


def misfit(tree, result, size, count):
    """How far the draws' mean and variance lie beyond four standard errors, against the deviation and the variance."""
    variance, mean = rs.evaluate(result.variance, values(size)), answer(lambda: rs.evaluate(result.mean, values(size)))
    draws = np.concatenate([simulate(tree, size, 50, seed=[size, k]) for k in range(count // 50)])
    squares = abs(draws - draws.mean()) ** 2
    if squares.mean() <= 1e-22 * (1 + abs(draws.mean()) ** 2):
        return variance > 1e-12
    shift = 0 if mean is None else abs(draws.mean() - mean) / variance**0.5
    excess = abs(squares.mean() - variance) - 4 * squares.std() / count**0.5
    return max(shift - 4 / count**0.5, excess / variance)


def check_against_draws(tree):
    result = rs.fluctuations(symbolic(tree))
    # A doubt at a small size is settled at larger ones, where what the formulas leave out has shrunk.
    for size in (16, 48, 160):
        found = misfit(tree, result, size, 400)
        if found <= 2 / size:
            return
    raise AssertionError(found)


def test_fluctuations():
    run_gate(trees(Grammar.scalar), check_against_draws, count=12, least_right=0.5)


def test_fluctuations_of_other_ensembles():
    run_gate(trees_elsewhere(Grammar.scalar), check_against_draws, count=8, least_right=0.2)


def check_against_moments(tree):
    """In units of p^-1 for a mean and of the variance itself, what is left out shrinks at least like p^(-1/2)."""
    expr = symbolic(tree)
    result, exact = rs.fluctuations(expr), [rs.variance(expr), rs.expectation(expr)]
    gaps = []
    for size in (32, 128):
        variance, mean = rs.evaluate(exact, values(size))
        found = answer(lambda size=size: rs.evaluate(result.mean, values(size)))
        errors = abs(rs.evaluate(result.variance, values(size)) - variance), 0 if found is None else abs(found - mean)
        gaps.append([errors[0] / max(abs(variance), size**-2.0), errors[1] * size])
    assert np.all(np.array(gaps[1]) <= 0.6 * np.array(gaps[0]) + 1e-9), gaps


def test_fluctuations_against_exact_moments():
    run_gate(trees(Grammar.elementary, inverses=False), check_against_moments, count=12, least_right=0.7)


def test_other_ensembles_against_exact_moments():
    run_gate(trees_elsewhere(Grammar.elementary, inverses=False), check_against_moments, count=10, least_right=0.3)
