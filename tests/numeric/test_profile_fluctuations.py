"""rs.fluctuations under variance profiles, against the Kronecker model, exact moments and NumPy."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
lam, kappa, z = sp.Symbol("lambda", positive=True), sp.Symbol("kappa", real=True), sp.Symbol("z")
V, M, v, I = rs.matrix("V", p, n), rs.matrix("M", p, n), rs.vector("v", p), sp.Identity(p)
C, R, T = rs.covariance("C", p), rs.symmetric("R", p), rs.covariance("T", n)
Z = rs.gaussian_matrix("Z", p, n)
VALUES = {
    V: np.sqrt([[1, 2, 0, 1], [3, 0.5, 1, 4]]),
    M: np.array([[1, 0, 0.5, 0], [0.3, 1, 0, -1]]),
    C: np.array([[2, 1], [1, 2]]),
    R: np.array([[1, 0.5], [0.5, 2]]),
}


def gram(entries, mean=None):
    X = rs.hadamard(V, entries) / sp.sqrt(n)
    X = X if mean is None else mean + X
    return X * X.adjoint()


def second_order(scalars, values):
    result = rs.fluctuations(scalars)
    return np.array(rs.evaluate(result.bias, values)), rs.evaluate(result.covariance, values)


S = gram(Z)
Q = (S + I).inv()


def test_the_mutual_information_of_a_profile():
    result = rs.fluctuations(rs.logdet(gram(rs.gaussian_matrix("Z", p, n, field="complex")) + I / 2))
    centre, bias, variance = rs.evaluate(result, VALUES)
    assert (bias, variance) == pytest.approx((0, 0.331755022), abs=1e-9)
    assert centre == pytest.approx(rs.evaluate(rs.equivalent(result.sources[0]), VALUES))
    assert float(rs.evaluate(result.variance, VALUES, digits=25)) == pytest.approx(variance, rel=1e-13)
    law = pickle.loads(pickle.dumps(result)).law(VALUES)
    assert (law.mean(), law.var()) == pytest.approx((centre, variance))
    assert "fixed point" in repr(result) and "ladder" in repr(result.steps) and "centre" in result.latex()


@pytest.mark.parametrize("law", ["uniform", "qpsk"])
def test_a_separable_profile_is_a_kronecker_model(law):
    def scalars(X):
        Y = M + X / sp.sqrt(n)
        return [rs.logdet(C + Y * Y.adjoint()), 1 / rs.tr(C * (X * X.adjoint() / n - z * I).inv())]

    entries, D = rs.iid_matrix("Z", p, n, law), rs.covariance("D", p)
    values = VALUES | {D: [1, 3], T: [0.5, 1, 2, 1.5], V: np.sqrt(np.outer([1, 3], [0.5, 1, 2, 1.5])), z: -1 + 1j}
    found = second_order(scalars(rs.hadamard(V, entries)), values)
    expected = second_order(scalars(rs.sqrt(D) * entries * rs.sqrt(T)), values)
    assert all(a == pytest.approx(b, rel=1e-11) for a, b in zip(found, expected, strict=True))


def test_so_it_is_for_forms_terms_of_finite_rank_and_spikes():
    def scalars(X):
        signal = X * X.T / n + 9 * v * v.T
        return [rs.dot(v, C * (X * X.T / n + I).inv() * v), rs.spikes(signal).location(), rs.tr((signal + I).inv())]

    entries, D = rs.iid_matrix("Z", p, n, "uniform"), rs.covariance("D", p)
    values = VALUES | {D: [1, 3], V: np.sqrt(np.outer([1, 3], np.ones(4))), v: [1, 0.5]}
    results = (rs.fluctuations(scalars(X)) for X in (rs.hadamard(V, entries), rs.sqrt(D) * entries))
    found, expected = (rs.evaluate([result.mean, result.covariance], values) for result in results)
    assert all(a == pytest.approx(b, rel=1e-10) for a, b in zip(found, expected, strict=True))


def test_a_polynomial_has_the_limits_of_its_exact_moments():
    """With k repeats the mean is a k + b + c/k and the variance a + b/k + c/k^2, so three sizes give the limits."""
    scalar = rs.tr(C * gram(rs.iid_matrix("Z", p, n, "uniform")) ** 2)
    moments, repeats = [rs.expectation(scalar), rs.variance(scalar)], np.array([1, 2, 3])
    points = [{V: np.kron(VALUES[V], np.ones((k, k))), C: np.kron(VALUES[C], np.eye(k))} for k in repeats]
    means, variances = np.array([rs.evaluate(moments, point) for point in points], dtype=float).T
    centre, bias = np.polyfit(1 / repeats, means / repeats, 2)[:0:-1]
    expected = centre, bias, np.polyfit(1 / repeats, variances, 2)[-1]
    assert rs.evaluate(rs.fluctuations(scalar), VALUES) == pytest.approx(expected, rel=1e-9)


def test_a_log_det_loses_its_inner_inverses():
    nested = second_order([rs.logdet(I + Q), rs.tr(S)], VALUES)
    plain = second_order([rs.logdet(2 * I + S) - rs.logdet(I + S), rs.tr(S) - rs.tr(V * V.T) / n], VALUES)
    assert all(a == pytest.approx(b) for a, b in zip(nested, plain, strict=True))


def test_a_kurtosis_may_be_a_symbol():
    result = rs.fluctuations(rs.logdet(I + gram(rs.iid_matrix("Z", p, n, kurtosis=kappa))))
    known = [rs.fluctuations(rs.logdet(I + gram(x))).variance for x in (Z, rs.iid_matrix("Z", p, n, "rademacher"))]
    assert rs.evaluate(result.variance, VALUES | {kappa: np.array([0, -2])}) == pytest.approx(
        rs.evaluate(known, VALUES)
    )


def test_a_wigner_type_matrix_against_draws():
    G = rs.iid_matrix("G", p, p, "uniform")
    H = rs.hadamard(R, G + G.T) / sp.sqrt(2 * p) + C
    values = {R: np.kron(VALUES[R], np.ones((16, 16))), C: np.kron(VALUES[C], np.eye(16))}
    law = rs.fluctuations([rs.tr((H + 4 * I).inv()), rs.logdet(I + H * H.T)]).law(values)
    entries = np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, (2000, 32, 32))
    spectra = np.linalg.eigvalsh(values[R] * (entries + entries.mT) / 8 + values[C])
    draws = np.column_stack([(1 / (spectra + 4)).sum(axis=1), np.log1p(spectra**2).sum(axis=1)])
    white = np.linalg.solve(np.linalg.cholesky(law.cov), (draws - law.mean).T)
    # Four standard errors.
    assert abs(white.mean(axis=1)).max() < 0.09 and abs(np.cov(white) - np.eye(2)).max() < 0.13


def at_values(scalar, values=VALUES):
    return rs.evaluate(rs.fluctuations(scalar), values)


B = rs.bernoulli_matrix("B", p, n, "1/2")
REFUSED = {
    "random scalar": lambda: rs.fluctuations(rs.tr((S + I * rs.tr(S) / p).inv())),
    "not independent": lambda: rs.fluctuations(rs.tr((S - rs.diagonal_part(S)) ** 2)),
    "are not independent": lambda: rs.fluctuations(rs.tr((X := rs.hadamard(B, rs.sqrt(C) * Z)) * X.T)),
    "random diagonal": lambda: rs.fluctuations(rs.tr(S * rs.diagonal("D", p, "uniform(1, 2)"))),
    "orthogonal": lambda: at_values(
        rs.spikes(S + 9 * v * v.T).overlap(u := rs.vector("u", p)), VALUES | {v: [1, 0], u: [0, 1]}
    ),
    "no moment of order 8": lambda: rs.fluctuations(rs.tr(gram(rs.iid_matrix("Z", p, n, "student(6)")) ** 2)),
    "fluctuates by as much": lambda: at_values(sp.Abs(rs.tr(S) / p - lam), VALUES | {lam: 12.5 / 8}),
    "linear system .* rows": lambda: at_values(rs.tr(S**4), {V: np.random.default_rng(0).random((200, 400))}),
    "only the centre": lambda: rs.fluctuations(rs.tr(S)).variance.value,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_not_derived_is_refused_by_name(reason):
    with pytest.raises(rs.NotComputable, match=reason):
        REFUSED[reason]()
