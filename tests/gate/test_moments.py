"""Exact moments and draws of random statistics, against plain NumPy and under equal rewritings."""

from functools import cache
from random import Random

import numpy as np
import pytest
from gate.exact_grammar import Draws, names, numeric, statistics, symbolic, values, with_style
from gate.grammar import Style
from gate.outcomes import answer, run_gate

import rmtsym as rs
from rmtsym.core.checks import variables

DEGREES = dict.fromkeys(["Z", "Y", "G", "X", "x", "y", "e", "g", "i", "j", "mean", "mean2"], 1)
DEGREES |= dict.fromkeys(["W", "E", "H", "cov", "scatter", "scatter2", "child"], 2)
draws = cache(Draws)


def degree(tree):
    if not isinstance(tree, tuple):
        return DEGREES.get(tree, 0)
    operation, *parts = tree
    if operation == "pow":
        return degree(parts[0]) * abs(parts[1])
    return (max if operation == "add" else sum)(map(degree, parts))


def agrees(truth, tree, term):
    """Whether `truth` is the mean of ``term(draws)``. A skewed sample can mislead, so a miss gets a larger one."""
    few = 2_000 if "j" in names(tree) else 10_000
    for arrays in (lambda: draws(few), lambda: Draws(30 * few, seed=1)):
        terms = term(numeric(tree, arrays())[..., 0, 0])
        if abs(terms.mean() - truth) <= 4.5 * terms.std() / terms.size**0.5 + 1e-9 * (1 + abs(truth)):
            return True
    return False


def cumulants_are_right(case):
    tree, style = case
    highest = 3 if degree(tree) <= 2 else 2 if degree(tree) <= 5 else 1

    def cumulants(style):
        return rs.evaluate([rs.cumulant(*[symbolic(tree, style)] * k) for k in range(1, highest + 1)], values(style))

    found, rewritten = answer(lambda: cumulants(Style())), answer(lambda: cumulants(style))
    # The lemma takes the logarithm of a form, which has no exact moment.
    if not (style.lemma and "logdet+" in names(tree)):
        assert (found is None) == (rewritten is None), "one way to write it is refused, and another is not"
    found = found or cumulants(Style())
    assert rewritten is None or rewritten == pytest.approx(found, rel=1e-8, abs=1e-9)
    # The mean of a conditional mean, whichever variable is held.
    expr = symbolic(tree)
    held = Random(repr(tree)).choice(sorted(variables(expr), key=str) or [()])
    twice = answer(lambda: rs.evaluate(rs.expectation(rs.expectation(expr, fixed=held)), values()))
    assert twice is None or twice == pytest.approx(found[0], rel=1e-8, abs=1e-9)
    for order, truth in enumerate(found, 1):
        assert agrees(truth, tree, lambda x, k=order: x if k == 1 else (x - found[0]) ** k), (order, truth)


def draws_have_the_law(case):
    """The share of the draws below each of five quantiles of NumPy's."""
    tree, style = case
    found = rs.draw(symbolic(tree, style), values(style), 1500, seed=0)
    plain = numeric(tree, draws(2_000))[..., 0, 0].ravel()
    for level in (0.1, 0.3, 0.5, 0.7, 0.9):
        cut, slack = np.quantile(plain, level), 1e-9 * (1 + abs(plain).max())
        error = 5.5 * (level * (1 - level) * (1 / 1500 + 1 / 2000)) ** 0.5
        assert np.mean(found < cut - slack) - error < level < np.mean(found <= cut + slack) + error


def test_cumulants():
    run_gate(statistics.map(with_style), cumulants_are_right, count=60, least_right=0.7)


def test_draws():
    run_gate(statistics.map(with_style), draws_have_the_law, count=20, least_right=0.95)
