import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
a, b = sp.symbols("a b", positive=True)
B, C = rs.symmetric("B", p), rs.covariance("C", p)
S = rs.wishart("W", n, C) / n
FULL = np.eye(301) + 1


@pytest.mark.parametrize(
    "job",
    [
        lambda: rs.evaluate(rs.logdet(C), {C: FULL}, digits=20),
        lambda: rs.evaluate(rs.logdet(C), {C: rs.Blocks([FULL], [2])}, digits=20),
        lambda: rs.evaluate(rs.equivalent(rs.tr(S.inv())), {C: FULL, n: 900}, digits=20),
        lambda: rs.spectrum(S, {C: FULL, n: 900}).support(digits=20),
        lambda: rs.oracle_error((np.ones(301), np.zeros(301)), (FULL, 1), digits=20),
    ],
)
def test_digits_are_refused_for_a_large_full_matrix(job):
    with pytest.raises(rs.InputError, match="at most 300 rows"):
        job()


def test_a_vast_grid_is_refused():
    with pytest.raises(rs.InputError, match="a grid has at most"):
        rs.evaluate(a + b, {a: np.ones((10**5, 1)), b: np.ones(10**5)})


def test_edges_are_refused_for_large_matrices_that_do_not_commute():
    law = rs.spectrum(S + B, {C: np.eye(501) + 0.01, B: np.linspace(0, 3, 501), n: 1000})
    with pytest.raises(rs.NotComputable, match="up to size 500"):
        law.support()


def test_a_vast_outer_product_is_refused():
    u = rs.vector("u", p)
    with pytest.raises(rs.NotComputable, match="outer product of size 2,000,000"):
        rs.evaluate(rs.logdet(sp.Identity(p) + u * u.T), {u: 1, p: 2 * 10**6}, 15)


def test_a_sum_through_a_pole_is_refused():
    k = sp.Symbol("k", positive=True, integer=True)
    with pytest.raises(rs.NotComputable, match="undefined at these values"):
        rs.evaluate(sp.Sum(sp.polygamma(0, (n - k + 1) / 2), (k, 1, p)), {n: 5, p: 9}, 20)
