"""Shortening changes no value: what a result displays is what it computes, and what is simulated."""

import numpy as np
import pytest
import sympy as sp
from gate import grammar, published
from gate.displayed import displayed
from gate.outcomes import run_gate
from gate.published import C, beta, lam, m, mu1, mu2, n, n1, n2, p, sigma

import rmtsym as rs


def in_full(values):
    return {key: np.diag(value) if getattr(key, "positive", False) else value for key, value in values.items()}


def agrees(limit, values):
    return displayed(limit, in_full(values)) == pytest.approx([rs.evaluate(limit, values)] * 2, rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("problem", [*published.HARDEST, *published.OTHERS])
def test_published_problems(problem):
    expr, sizes = problem(), published.SIZES.get(problem, {})
    limit = rs.equivalent(expr)
    assert len(str(limit)) < 1500 and str(limit).startswith("L ~ ") and rs.latex(limit).count(r"\\ ") < 20
    assert agrees(limit, published.values(12, **sizes))
    values = published.values(100, **sizes)
    draws = rs.draw(expr, values, 24, seed=0)
    assert abs(draws.mean() - rs.evaluate(limit, values)) < 4 * draws.std() / 24**0.5 + 0.02 * abs(draws.mean())


def check_displayed(tree):
    limit = rs.equivalent(grammar.symbolic(tree))
    values = grammar.values(8)
    assert displayed(limit, values) == pytest.approx([rs.evaluate(limit, values)] * 2, rel=1e-7, abs=1e-9), limit
    assert rs.latex(limit)


def test_random_expressions():
    run_gate(grammar.trees(grammar.Grammar.scalar), check_displayed, count=20, least_right=0.6)


def test_the_minimum_norm_risk_has_its_two_terms():
    limit = rs.equivalent(published.minimum_norm())
    (kappa,), (R, df) = limit.unknowns, (line.lhs for line in limit.definitions)
    assert limit.value == n * kappa**2 * rs.dot(beta, C * R**2 * beta) / (n - df) + sigma**2 * df / (n - df)
    assert (kappa.name, df.name) == ("kappa", "df_2") and "tr(C*R) = n" in str(limit)


def test_closed_forms_are_the_published_ones():
    assert rs.equivalent(published.sketch()).value == (n - p) / (m - p)
    portfolio = rs.equivalent(published.portfolio())
    assert portfolio.value == 1 - p / n and str(portfolio).startswith("L ~ 1 - c\n  where        c = p/n")


def test_a_function_of_the_sizes_alone_is_left_as_it_is():
    limit = rs.equivalent((1 - 1 / n) ** n * published.portfolio())
    assert rs.evaluate(limit, published.values(100)) == pytest.approx(2 / 3 * (1 - 1 / 300) ** 300)


def test_a_block_inverse_is_its_schur_complement():
    limits = [rs.equivalent(problem()) for problem in (published.two_tasks, published.two_tasks_in_blocks)]
    assert all(isinstance(line.rhs, sp.MatrixBase) for x in limits for line in x.definitions if str(line.lhs) == "K")
    for coupling in (0, 0.9):
        first, second = (rs.evaluate(x, published.values(12) | {published.gamma: coupling}) for x in limits)
        assert first == pytest.approx(second, rel=1e-10)


def test_block_matrices_are_drawn_and_evaluated():
    Z, values = published.Z, {C: [1, 2], beta: [3, 4], n: 3}
    fixed = rs.evaluate(sp.BlockMatrix([[C, beta], [beta.T, sp.Identity(1)]]), values)
    assert np.array(fixed).tolist() == [[1, 0, 3], [0, 2, 4], [3, 4, 1]]
    whole, part = rs.draw([sp.BlockMatrix([[Z, C]]), Z], values, 2, seed=0)
    assert whole[1] == pytest.approx(np.block([part[1], np.diag([1, 2])]))


def test_the_spectrum_and_the_spikes_of_a_block_matrix():
    Z, v, zeros = published.Z / sp.sqrt(n), rs.vector("v", n), [sp.ZeroMatrix(size, size) for size in (p, n)]
    values = {p: 4, n: 16, beta: [1, 1, 1, 1], v: [0.25] * 16}
    # The eigenvalues of [0, Y; Y', 0] are the singular values of Y, and their negatives.
    law = rs.spectrum(sp.BlockMatrix([[zeros[0], Z], [Z.T, zeros[1]]]), values)
    assert law.support()[-1] == pytest.approx((0.5, 1.5))
    Y = Z + beta * v.T
    top = rs.evaluate(rs.spikes(sp.BlockMatrix([[zeros[0], Y], [Y.T, zeros[1]]])).location(), values)
    assert top**2 == pytest.approx((1 + 4) * (0.25 + 4) / 4)


def test_a_result_in_the_users_letters():
    limit, values = rs.equivalent(published.ridge()), published.values(12)
    (delta,), (kappa, c) = limit.unknowns, sp.symbols("kappa c", positive=True)
    restated = limit.in_terms_of({kappa: lam * (1 + delta)}).rename(R="Q")
    Q = restated.definitions[0].lhs
    assert restated.unknowns == (kappa,) and restated.definitions[0].rhs.arg.doit() == C + kappa * sp.Identity(p)
    assert sp.expand(restated.equations[0].rhs - lam - kappa * rs.tr(C * Q) / n) == 0 and Q.name == "Q"
    assert restated.fixed_point(values)[kappa] == pytest.approx(0.7 * (1 + limit.fixed_point(values)[delta]))
    assert agrees(restated, values) and limit.unknowns == (delta,)

    isotropic = rs.equivalent(published.ridge().xreplace({C: sp.Identity(p)}).doit())
    isotropic = isotropic.in_terms_of({c: p / n}, r=sp.sqrt(rs.dot(beta, beta)))
    assert {str(x) for x in isotropic.value.free_symbols} == {"c", "r", "delta", "lambda", "sigma"}
    assert agrees(isotropic, values)

    sketch = rs.equivalent(published.sketch()).in_terms_of({c: p / n, kappa: m / n})
    assert sp.cancel(sketch.value - (1 - c) / (kappa - c)) == 0 and sp.cancel(sketch.unfolded - (n - p) / (m - p)) == 0


@pytest.mark.parametrize(
    ("restate", "reason"),
    [
        (lambda limit: limit.rename(kappa="m"), "not a name in this result"),
        (lambda limit: limit.rename(delta="sigma"), "in use"),
        (lambda limit: limit.rename(R=sp.Symbol("r")), "shapes differ"),
        (lambda limit: limit.in_terms_of(t=limit.unknowns[0] ** 3), "ratio of linear functions"),
        (lambda limit: limit.in_terms_of(t=rs.tr(published.Z * published.Z.T)), "is random"),
        (lambda limit: limit.in_terms_of(t=m + 1), "nothing in this result"),
    ],
)
def test_a_bad_letter_is_refused(restate, reason):
    with pytest.raises(rs.InputError, match=reason):
        restate(rs.equivalent(published.ridge()))


def test_defined_names_survive():
    total, gap = rs.define("M", n1 + n2), rs.define("d", mu1 - mu2)
    Sigma = rs.define("Sigma", published.C1 + published.C2)
    Q = (rs.wishart("W", n1 + n2, published.C1 + published.C2) / total + lam * sp.Identity(p)).inv()
    limit = rs.equivalent(rs.define("E", rs.dot(gap, Q * Sigma * Q * gap)))
    shown = str(limit)
    assert shown.startswith("E ~ ") and shown.count("n1") == shown.count("mu1") == shown.count("C1") == 1, shown
    assert agrees(limit, published.values(12))
