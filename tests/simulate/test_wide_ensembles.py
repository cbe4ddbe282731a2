"""Complex, Haar and independent entries, as the simulator draws them."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
k, s = sp.symbols("k s", real=True)
C, A, a = rs.covariance("C", p, field="complex"), rs.symmetric("A", p), rs.vector("a", p, field="complex")
W, Z = rs.wishart("W", n, C, field="complex"), rs.gaussian_matrix("Z", p, n, field="complex")
x, points = rs.gaussian("x", a, C, field="complex"), rs.sample("points", n, a, C, field="complex")
U, O = rs.haar("U", p, field="complex"), rs.haar("O", p)
VALUES = {C: np.array([[2, 1j, 0], [-1j, 2, 1], [0, 1, 3]]), A: [1, 2, 3], a: [1, 1j, 2 - 1j], n: 10}


@pytest.mark.parametrize(
    ("statistic", "mean"),
    [
        (rs.tr(W * A * W * A), 13950),
        (rs.tr(W**-2), 3 / 56),
        (rs.tr(rs.wishart("V", 2, C, field="complex") ** 2), 4 * 21 + 2 * 49),
        (rs.tr(Z * Z.adjoint()), 30),
        (rs.dot(x, x), 14),
        (rs.tr(points.covariance), 7),
        (points.average(lambda y: rs.dot(y, y)) - rs.dot(points.mean, points.mean), 6.3),
        (rs.tr(U * A * U.adjoint() * C), 14),
        (sp.Abs(rs.tr(U)) ** 4, 2),
        (rs.tr(O) ** 4, 3),
        (rs.tr(O), 0),
        (rs.tr(rs.bernoulli_matrix("B", p, p, "1/3", symmetric=True) ** 2), 3),
        (rs.tr(rs.bernoulli_matrix("B", p, p, A / 4)), 1.5),
        (rs.tr(rs.diagonal_part(W) ** 2), 110 * 17),
    ],
    ids=str,
)
def test_a_hermitian_statistic_is_real_and_has_its_mean(statistic, mean):
    draws = rs.draw(pickle.loads(pickle.dumps(statistic)), VALUES, 20_000, seed=0)
    assert np.isrealobj(draws)
    assert abs(draws.mean() - mean) < 4 * draws.std() / 20_000**0.5


@pytest.mark.parametrize(
    ("options", "third", "fourth"),
    [
        ({"entries": "rademacher"}, 0, 1),
        ({"entries": "uniform"}, 0, 1.8),
        ({"entries": "qpsk"}, 0, 1),
        ({"entries": "atoms([0, 1], [0.8, 0.2])"}, 1.5, 3.25),
        ({"kurtosis": k}, 0, 4),
        ({"kurtosis": k, "skewness": s}, -1, 4),
        ({"kurtosis": k, "field": "complex"}, 0, 3),
    ],
)
def test_entries_are_standardised_and_keep_their_shape(options, third, fourth):
    entries = rs.draw(rs.iid_matrix("Y", 40, 50, **options), {k: 1, s: -1}, 200, seed=0)
    found = [entries.mean(), (abs(entries) ** 2).mean(), (entries**3).mean(), (abs(entries) ** 4).mean()]
    assert found == pytest.approx([0, 1, third, fourth], abs=0.03)


def test_dot_conjugates_its_first_vector_and_adjoints_of_real_matrices_are_transposes():
    b, M = rs.vector("b", p), rs.matrix("M", p, p)
    assert rs.evaluate(rs.dot(a, b), VALUES | {b: [0, 1, 1]}) == 2
    assert rs.evaluate(rs.dot(a, b), VALUES | {b: [0, 1, 0]}) == -1j
    assert rs.tr(M * M.adjoint()) == rs.tr(M * M.T)
    assert rs.normal_form(sp.Abs(rs.dot(a, b)) ** 2 - rs.dot(b, a * a.adjoint() * b)) == 0


def test_entrywise_operations_evaluate_as_in_numpy():
    c = VALUES[C]
    statistic, expected = rs.tr(rs.hadamard(C, C.T) * rs.diagonal_part(C * C)), abs(c.diagonal()) ** 2 @ np.diag(c @ c)
    assert rs.evaluate(statistic, VALUES) == pytest.approx(expected)
    assert rs.draw(statistic, VALUES, 1)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rs.wishart("W", n, C), 'unless field="complex"'),
        (lambda: rs.gaussian("x", a, sp.Identity(p)), 'needs field="complex"'),
        (lambda: rs.vector("a", p, field="quaternion"), "field must be"),
        (lambda: rs.evaluate(rs.tr(C), {C: [[1, 1j], [1j, 1]]}), "declared Hermitian"),
        (lambda: rs.evaluate(rs.tr(A), {A: [[1, 1j], [-1j, 1]]}), 'declare it with field="complex"'),
        (lambda: rs.sqrt(Z * Z.T), "positive semi-definite"),
        (lambda: rs.haar("U", 3, columns=4), "cannot have 4"),
        (lambda: rs.iid_matrix("Y", p, n, "student(2)"), "finite variance"),
        (lambda: rs.iid_matrix("Y", p, n, kurtosis=-3), "no law has"),
        (lambda: rs.bernoulli_matrix("B", p, n, 2), "between 0 and 1"),
        (lambda: rs.hadamard(Z, C), "one shape"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(rs.InputError, match=cause):
        call()
