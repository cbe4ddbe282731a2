"""Estimators written as in a textbook give the formulas of a textbook."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, z = sp.Symbol("lambda", positive=True), sp.Symbol("z")
C, beta, I = rs.covariance("C", p), rs.vector("beta", p), sp.Identity(p)
Z, S, noise = rs.gaussian_matrix("Z", n, p), rs.gaussian_matrix("S", m, n), rs.gaussian("e", 0, sp.Identity(n))


def squared(vector):
    return rs.dot(vector, vector)


def test_sketched_least_squares_has_a_closed_form():
    X = Z * rs.sqrt(C)
    y = X * beta + noise
    residuals = [y - X * (X.T * W * X).inv() * X.T * W * y for W in (S.T * S, sp.Identity(n))]
    limit = rs.equivalent(squared(residuals[0]) / squared(residuals[1]))
    assert (limit.value, limit.equations) == (m / (m - p), [])
    assert set(limit.conditions) == {m - p > 0, n - p > 0}


def test_a_square_sketch_has_no_limit():
    square = rs.gaussian_matrix("S", p, n)
    with pytest.raises(rs.NotComputable):
        rs.evaluate(rs.equivalent(rs.tr((Z.T * square.T * square * Z).inv())), {p: 100, n: 300})


@pytest.mark.parametrize("X", [Z, Z * rs.sqrt(C)])
def test_the_ridge_risk_as_defined(X):
    Q = (X.T * X / n + lam * I).inv()
    errors = Q * X.T * (X * beta + noise) / n - beta, Q * (X.T * noise / n - lam * beta)
    defined, simplified = (rs.equivalent(squared(error)) for error in errors)
    assert len(str(defined.unfolded)) < 200
    values = {C: [1, 2, 5], beta: [1, -1, 2], n: 2, lam: np.array([0.01, 3])}
    assert rs.evaluate(defined, values) == pytest.approx(rs.evaluate(simplified, values), rel=1e-10)


def test_canonical_correlations_need_two_unknowns():
    U, V = Z.T, S
    law = rs.spectrum((U * U.T).inv() * U * V.T * (V * V.T).inv() * V * U.T, {p: 1, m: 2, n: 8})
    assert len(law.equations) == 2
    assert law.support()[0] == pytest.approx([(np.sqrt(14) + sign * np.sqrt(6)) ** 2 / 64 for sign in (-1, 1)])


def test_the_mutual_information_has_three_terms():
    limit = rs.equivalent(rs.logdet(I + lam * Z.T * Z / n))
    assert len(limit.value.args) == 3
    assert rs.evaluate(limit, {p: 1, n: 1, lam: 2}) == pytest.approx(2 * np.log(2) - 1 / 2)


def test_sympys_log_of_a_determinant_is_a_logdet():
    W = rs.wishart("W", n, C)
    assert rs.expectation(sp.log(sp.det(W / n))) == rs.expectation(rs.logdet(W / n))
    assert rs.equivalent(sp.log(sp.det(I + W / n))).value == rs.equivalent(rs.logdet(I + W / n)).value


def test_an_ensemble_on_random_subsets_has_rational_equations():
    """LeJeune, Javadi and Baraniuk's risk, for two members on half the features and three quarters of the points."""
    truth = rs.gaussian("b", 0, I / p)

    def member(k):
        columns = rs.diagonal(f"S_{k}", p, "atoms([0, 1])")
        X = rs.diagonal(f"T_{k}", n, "atoms([0, 1], [1/4, 3/4])") * Z * columns
        return (X.T * X / n + I - columns).inv() * X.T * (Z * truth + noise) / n

    limit, c = rs.equivalent(squared((member(1) + member(2)) / 2 - truth)), p / n
    risk = limit.unfolded.subs(sp.solve(limit.equations, limit.unknowns))
    assert sp.cancel(risk - ((1 + c) / (4 - c) + (3 + 4 * c) / (6 - 4 * c)) / 2) == 0
