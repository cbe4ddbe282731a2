"""rs.equivalent on random expressions: against NumPy, against the exact moments, and against itself rewritten."""

import numpy as np
import sympy as sp
from gate.grammar import Grammar, simulate, styles, symbolic, trees, trees_elsewhere, values
from gate.outcomes import answer, run_gate
from hypothesis import strategies as st

import rmtsym as rs


def distances(tree, limit, size, count):
    """From the limit: of the mean, less five standard errors, and of a typical draw. In units of the limit, or of 1."""
    value = rs.evaluate(limit, values(size))
    gaps = (simulate(tree, size, count, seed=size) - value) / max(abs(value), 1)
    return abs(gaps.mean()) - 5 * gaps.std() / count**0.5, np.quantile(abs(gaps), 0.75), abs(gaps.mean())


def approaches(tree, limit, small, large, count):
    """A wrong limit leaves a distance that does not shrink. A right one halves it as p is multiplied by 4."""
    (_, spread, bias), (excess, later_spread, _) = (distances(tree, limit, size, count) for size in (small, large))
    is_noise = (
        limit.orders.value == -sp.oo and limit.orders.fluctuation > limit.orders.error and limit.orders.fluctuation >= 0
    )
    return excess <= 0.6 * bias + 1e-9 and (is_noise or later_spread <= 0.8 * spread + 1e-9)


def check_equivalent(case):
    tree, style = case
    limit = rs.equivalent(symbolic(tree))
    # A doubt at small sizes is settled at larger ones.
    stages = (16, 64, 24), (32, 128, 48), (64, 384, 48)
    assert any(approaches(tree, limit, *stage) for stage in stages), limit

    other = answer(lambda: rs.equivalent(symbolic(tree, style)))
    assert other is not None, "an equal expression is refused"
    gaps = [abs(rs.evaluate(other, values(size, style)) - rs.evaluate(limit, values(size))) for size in (16, 64)]
    value = abs(rs.evaluate(limit, values(64)))
    # The determinant lemma may move a term of finite rank out of a normalised trace, where it is of order 1/p.
    allowed = gaps[0] / 3 if style.lemma and limit.orders.error < 0 else 0
    assert gaps[1] <= 1e-9 * (1 + value) + allowed, (limit, other)


def test_equivalents():
    run_gate(st.tuples(trees(Grammar.scalar), styles), check_equivalent, count=40, least_right=0.6)


def test_equivalents_of_other_ensembles():
    run_gate(st.tuples(trees_elsewhere(Grammar.scalar), styles), check_equivalent, count=20, least_right=0.5)


def test_means_over_a_new_point():
    run_gate(st.tuples(trees(Grammar.loss), styles), check_equivalent, count=8, least_right=0.6)


def check_against_moments(tree):
    """The limit of a polynomial is the leading order of its exact mean."""
    expr = symbolic(tree)
    limit, mean = rs.equivalent(expr), rs.expectation(expr)
    gaps = [abs(rs.evaluate(limit, values(size)) - rs.evaluate(mean, values(size))) for size in (32, 128)]
    assert gaps[1] <= 0.55 * gaps[0] + 1e-9 * (1 + abs(rs.evaluate(mean, values(128)))), (limit, mean)


def test_equivalents_against_exact_moments():
    run_gate(trees(Grammar.elementary, inverses=False), check_against_moments, count=25, least_right=0.8)


def test_other_ensembles_against_exact_moments():
    run_gate(trees_elsewhere(Grammar.elementary, inverses=False), check_against_moments, count=15, least_right=0.7)
