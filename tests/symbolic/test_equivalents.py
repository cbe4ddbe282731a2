"""The systems that rs.equivalent prints."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.errors import InputError, NotComputable

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, z = sp.Symbol("lambda", positive=True), sp.Symbol("z")
C, T, A, mu = rs.covariance("C", p), rs.covariance("T", n), rs.symmetric("A", p), rs.vector("mu", p)
Z, G, I = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p), sp.Identity(p)
X = rs.sqrt(C) * Z
S = X * X.T / n
Q = (S + lam * I).inv()


def stieltjes(matrix):
    return rs.equivalent(rs.tr((matrix - z * I).inv()) / p)


@pytest.mark.parametrize(
    ("matrix", "unknowns"),
    [
        (Z * Z.T / n, 1),
        (S, 1),
        (X * T * X.T / n, 2),
        ((G + G.T) / sp.sqrt(2 * p) + A, 1),
        (X * rs.diagonal("tau", n, "gamma(2, 1)") * X.T / n, 1),
        (S + rs.wishart("W", m, A) / m, 2),
        ((Z + rs.matrix("M", p, n)) * (Z + rs.matrix("M", p, n)).T / n, 2),
    ],
)
def test_a_system_has_as_few_unknowns_as_a_person_would_use(matrix, unknowns):
    assert len(stieltjes(matrix).unknowns) == unknowns


def test_marchenko_pastur_is_its_quadratic():
    limit, s = stieltjes(Z * Z.T / n), sp.Symbol("s")
    (line,), c = limit.equations, p / n
    relation = sp.resultant(
        sp.numer(sp.together(line.lhs - line.rhs)), sp.numer(sp.together(s - limit.value)), line.lhs
    )
    assert not sp.cancel(relation / (c * z * s**2 - (1 - c - z) * s + 1)).has(s)


def test_the_anisotropic_system_reads_as_in_print():
    limit = rs.equivalent(rs.tr(Q) / p)
    (delta,), (definition,) = limit.unknowns, limit.definitions
    assert (delta.name, definition.lhs.name) == ("delta", "R")
    assert limit.equations[0].rhs == rs.tr(C * definition.lhs) / n
    assert definition.rhs.doit() == (C / (1 + delta) + lam * I).inv()
    assert limit.value == rs.tr(definition.lhs) / p


def test_the_printed_system_has_the_value_that_is_computed():
    limit = rs.equivalent(rs.tr(Q * A * Q * A) / p)
    values = {C: np.linspace(0.5, 3, 30), A: np.eye(30)[::-1], n: 50, lam: 0.5}
    known = {limit.unknowns[0]: 1.0}
    for _ in range(80):
        for line in [*limit.definitions, *limit.equations]:
            known[line.lhs] = rs.evaluate(line.rhs, values | known)
    assert rs.evaluate(limit.value, values | known) == pytest.approx(rs.evaluate(limit, values), rel=1e-12)


def test_polynomials_agree_with_the_leading_order_of_the_exact_moments():
    expr = rs.tr(S * A * S * S * A) / p
    values = {C: rs.Blocks([1, 3], [10**9] * 2), A: rs.Blocks([2, -1, 5], [10**9 // 2] * 2 + [10**9]), n: 3 * 10**9}
    exact = rs.evaluate(rs.expectation(expr), values)
    assert float(rs.evaluate(rs.equivalent(expr).value, values)) == pytest.approx(float(exact), rel=1e-8)


def test_ridgeless_inverses_have_closed_forms_with_their_conditions():
    limit = rs.equivalent(rs.tr(rs.wishart("W", n, C).inv()))
    assert sp.cancel(limit.value - rs.tr(C.inv()) / (n - p)) == 0
    assert [bool(limit.conditions[0].xreplace({p: 2, n: k})) for k in (1, 2, 3)] == [False, False, True]


def test_a_term_of_finite_rank_leaves_a_trace_alone_but_not_a_form():
    spiked = (S + mu * mu.T + lam * I).inv()
    assert not rs.equivalent(rs.tr(spiked) / p).value.has(mu)
    plain, changed, traced = rs.equivalent(
        [rs.dot(mu, Q * mu), rs.dot(mu, spiked * mu), rs.tr(spiked * mu * mu.T)]
    ).value
    assert changed == traced != plain


def test_new_names_avoid_the_users():
    delta, R = sp.Symbol("delta", positive=True), rs.covariance("R", p)
    limit = rs.equivalent(rs.tr((rs.wishart("W", n, R) / n + delta * I).inv()))
    assert {line.lhs.name for line in limit.equations + limit.definitions} == {"delta_1", "R_1"}


def test_a_result_prints_and_pickles():
    limit = rs.equivalent(rs.tr(Q * A * Q * C) / p)
    assert "tr(C*R)/n" in repr(limit) and r"\delta" in rs.latex(limit)
    assert [step.label for step in limit.steps] == ["assumed", "derived", "derived"]
    values = {C: [1, 2], A: [3, 1], n: 3, lam: 1}
    assert rs.evaluate(pickle.loads(pickle.dumps(limit)), values) == pytest.approx(rs.evaluate(limit, values))


D = rs.diagonal("D", p, "uniform(1, 2)")


@pytest.mark.parametrize(
    ("expr", "error", "reason"),
    [
        (Q, InputError, "needs a scalar"),
        ("tr(Q)", InputError, "SymPy expression"),
        (rs.tr(G.inv()), NotComputable, "square Gaussian"),
        (rs.tr((G * G.T + 0 * I).inv()), NotComputable, "square"),
        (rs.tr((rs.sqrt(S) + C).inv()), NotComputable, "inside an inverse"),
        (rs.tr((S + D).inv()), NotComputable, "entries from a law"),
        (rs.tr(S**100), InputError, "past the limit"),
        (rs.dot(rs.GaussianMixture().x, rs.GaussianMixture().x), InputError, "given="),
    ],
)
def test_refusals_name_the_cause(expr, error, reason):
    with pytest.raises(error, match=reason):
        rs.equivalent(expr)


def test_a_pooled_covariance_prints_with_its_condition():
    g = rs.GaussianMixture(equal_covariances=True)
    limit = rs.equivalent(rs.tr(g.pooled_covariance.inv()) / g.p)
    assert limit.conditions == [g.n1 + g.n2 - g.p > 0] and "provided" in repr(limit)


def test_closed_log_determinants_are_collected():
    m = sp.Symbol("m", positive=True, integer=True)
    first, second = rs.wishart("W", n, sp.Identity(p)), rs.wishart("V", m, sp.Identity(p))
    wilks = rs.equivalent(rs.logdet(first) - rs.logdet(first + second)).value
    known = sum(sign * size * sp.log(size) for sign, size in [(1, n), (-1, n - p), (-1, m + n), (1, m + n - p)])
    assert sp.expand(wilks - known) == 0 and len(wilks.args) == 4
    general = rs.equivalent(rs.logdet(rs.wishart("W", n, C))).value
    assert sp.expand(general - rs.logdet(C) - n * sp.log(n) + (n - p) * sp.log(n - p) + p) == 0


def test_each_pencil_is_counted_by_itself():
    other = (S + G * G.T / p + I).inv()
    assert "into a pencil of 2 × 2 blocks" in repr(rs.equivalent(rs.tr(Q) / p).steps)
    assert "into 2 pencils of 2 × 2 and 3 × 3 blocks" in repr(rs.equivalent(rs.tr(Q * other) / p).steps)
