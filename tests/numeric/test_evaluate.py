from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.linalg import block_diag, sqrtm

import rmtsym as rs
from rmtsym import dot, tr

p, n = sp.symbols("p n", positive=True, integer=True)
z = sp.Symbol("z")
A, B, C, mu = rs.symmetric("A", p), rs.matrix("B", p, p), rs.covariance("C", p), rs.vector("mu", p)
I, W = sp.Identity(p), rs.wishart("W", n, C)
MIXED = tr((C + z * I).inv() * B * A * B.T) + dot(mu, rs.sqrt(C) * B * mu) * rs.logdet(C) + tr(B * (mu * mu.T + A))


def by_hand(a, b, c, v, shift):
    first = np.trace(np.linalg.inv(c + shift * np.eye(len(c))) @ b @ a @ b.T)
    return first + v @ sqrtm(c) @ b @ v * np.linalg.slogdet(c)[1] + v @ b @ v + np.trace(b @ a)


SMALL, TURN = np.array([[2, 1], [1, 3]]), np.array([[1, 2], [0, -1]])
FORMS = {
    A: [(3, 3 * np.eye(6)), (rs.Blocks([1, -2], [1, 5]), np.diag([1, *[-2] * 5]))],
    B: [
        (rs.Blocks([TURN, SMALL], [2, 1]), block_diag(TURN, TURN, SMALL)),
        (np.arange(36).reshape(6, 6), np.arange(36).reshape(6, 6)),
    ],
    C: [
        (np.arange(1, 7), np.diag(range(1, 7))),
        (rs.Blocks([SMALL], [3]), block_diag(*[SMALL] * 3)),
        (rs.Blocks([1, 4], [2, 4]), np.diag([1, 1, 4, 4, 4, 4])),
    ],
    mu: [(np.arange(6), np.arange(6)), (rs.Blocks([[1, 2], [0, 1]], [1, 2]), np.array([1, 2, 0, 1, 0, 1]))],
}


@pytest.mark.parametrize("shift, digits", [(0.5, None), (Fraction(1, 2), None), (1j, None), (0.5, 20)])
def test_every_way_to_give_a_matrix_agrees(shift, digits):
    for choice in np.ndindex(*map(len, FORMS.values())):
        given, dense = zip(*(forms[k] for forms, k in zip(FORMS.values(), choice, strict=True)), strict=True)
        found = rs.evaluate(MIXED, dict(zip(FORMS, given, strict=True)) | {z: shift}, digits)
        assert complex(found) == pytest.approx(by_hand(*dense, complex(shift)), rel=1e-12)


def test_exact_in_exact_out_without_overflow():
    assert rs.evaluate(p**70 * tr(C**40), {C: np.array([5, 7])}) == 2**70 * (5**40 + 7**40)
    assert rs.evaluate(tr(C.inv()), {"C": sp.Matrix([[2, 1], [1, 2]])}) == sp.Rational(4, 3)
    assert rs.evaluate(C.inv() * mu, {C: [2, Fraction(1, 3)], mu: [sp.sqrt(2), 1]}) == sp.Matrix([sp.sqrt(2) / 2, 3])
    assert isinstance(rs.evaluate(tr(C), {C: [1.0, 2.0]}), float)


def test_digits_read_floats_as_decimals_and_survive_cancellation():
    assert str(rs.evaluate((1 + sp.sqrt(z)) ** 2, {z: 0.1}, 40)) == "1.732455532033675866399778708886543706744"
    root = tr(rs.sqrt(C)) ** 2 - tr(C) - 2 * sp.sqrt(3)
    assert rs.evaluate(root, {C: [[2, 1], [1, 2]]}, 30) == 0
    assert str(rs.evaluate(root + z, {C: [[2, 1], [1, 2]], z: "1e-150"}, 5)) == "1.0000e-150"
    assert str(rs.evaluate(sp.exp(2 * z) - sp.exp(z), {z: "1e-300"}, 5)) == "1.0000e-300"


def test_log_det_moments_term_by_term_and_at_huge_sizes():
    with mpmath.workdps(40):
        terms = sum(mpmath.digamma(mpmath.mpf(9 - i) / 2) + mpmath.log(2) for i in range(5))
        found = rs.evaluate(rs.expectation(rs.logdet(W)), {C: 1, p: 5, n: 9}, 30)
        assert abs(mpmath.mpf(found) - terms) < 1e-28
    huge = {C: rs.Blocks([1.0, 3.0], [10**20, 10**20]), n: 2 * p}
    assert rs.evaluate(rs.variance(rs.logdet(W)), huge) == pytest.approx(2 * np.log(2), rel=1e-14)


def test_laws():
    assert rs.evaluate(tr(C**2) / tr(C.inv()), {C: "atoms([1, 2, 3])", p: 10**12}) == sp.Rational(84, 11)
    assert rs.evaluate(tr((C + A).inv()) / p, {C: "uniform(1, 2)", A: 1, p: 8}) == pytest.approx(np.log(1.5), rel=1e-15)
    uniform = {C: "uniform(1, 2)", p: 1, z: 1j}
    assert rs.evaluate(tr(rs.sqrt(C)), uniform) == pytest.approx((8**0.5 - 1) / 1.5, rel=1e-15)
    assert rs.evaluate(tr((C - z * I).inv()), uniform) == pytest.approx(np.log((2 - 1j) / (1 - 1j)), rel=1e-15)
    assert rs.evaluate(tr(rs.sqrt(C)), {C: "atoms([1, 4])", p: 2}) == 3
    with pytest.raises(rs.NotComputable, match="diverges"):
        rs.evaluate(tr(C.inv()), {C: "exponential(1)", p: 8})


def test_a_long_diagonal_is_never_written_out():
    values = {C: np.linspace(1, 2, 300_000), mu: np.ones(300_000)}
    assert rs.evaluate(tr(C.inv() * (mu * mu.T + I)) / p, values) == pytest.approx(2 * np.log(2), rel=1e-5)
    assert rs.evaluate(C.inv() - I, values, diagonal=True) == pytest.approx(1 / values[C] - 1)


def test_grids_vectors_and_results_with_their_own_hook():
    assert rs.evaluate(tr((C + z * I).inv()), {C: [1, 1], z: np.array([1.0, 3.0])}) == pytest.approx([1, 0.5])
    assert rs.evaluate([p, tr(C)], {"C": [1, 2]}) == [2, 3]
    assert rs.evaluate(C * mu, {C: [1.0, 2], mu: [1, 1]}).shape == (2,)
    assert rs.evaluate(C * mu, {C: [1.0, 2], mu: np.ones((2, 1))}).shape == (2, 1)

    class Result:
        def _evaluate(self, values, digits):
            return values, digits

    assert rs.evaluate(Result(), {n: 1}, 7) == ({n: 1}, 7)


@pytest.mark.parametrize(
    "expr, values, message",
    [
        (tr(C * B), {C: SMALL}, "B has no value"),
        (tr(C * B), {C: SMALL, B: np.eye(3)}, "p = 2, from C"),
        (tr(C), {C: SMALL, p: 3}, "p = 3"),
        (tr(B), {B: np.ones((2, 3))}, "has 3 where"),
        (tr(C), {C: TURN}, "declared symmetric"),
        (tr(C), {C: [1, -1]}, "negative eigenvalue"),
        (tr(B), {B: [[1, 2], [3]]}, "rectangular"),
        (tr(B), {B: [1, np.nan]}, "finite"),
        (tr(B), {B: None}, "real number"),
        (n * tr(B), {B: SMALL, n: -1}, "declared positive"),
        (tr(W), {C: SMALL, n: 3}, "W is random"),
        (tr(B.inv()), {B: [[1, 2], [2, 4]]}, "singular"),
        (tr(B.inv()), {B: [[0.1, 0.2], [0.3, 0.6]]}, "singular"),
        (rs.logdet(B), {B: [1, -1]}, "not positive"),
        (1 / (n - p), {n: 2, p: 2}, "divides by zero"),
        (tr(C * A), {C: "uniform(1, 2)", A: "uniform(1, 2)", p: 2}, "eigenvectors"),
        (tr(C * A), {C: "uniform(1, 2)", A: [1, 2]}, "eigenvectors"),
        (mu * mu.T, {mu: 1, p: 10**12}, "write out"),
    ],
)
def test_refusals(expr, values, message):
    with pytest.raises(rs.RmtsymError, match=message):
        rs.evaluate(expr, values)


def test_large_matrices_to_digits_agree_with_exact_arithmetic():
    A, C = rs.symmetric("A", p), rs.covariance("C", p)
    index = np.arange(20)
    values = {C: 20 - abs(index[:, None] - index), A: np.add.outer(index, index) % 7}
    shifted = (C + sp.Identity(p) / 10**200).inv()
    # The last three cancel to 200 digits, between scalars or between matrices, or altogether.
    for expr in (
        rs.tr(A * C.inv() * A) + rs.logdet(C),
        rs.tr(shifted) - rs.tr(C.inv()),
        rs.tr(shifted - C.inv()),
        rs.tr(C.inv() * (C + A)) - rs.tr(C.inv() * A) - p,
    ):
        truth = rs.evaluate(expr, values)
        assert abs(sp.S(rs.evaluate(expr, values, digits=30)) - truth) <= abs(truth) / 10**29
    assert rs.evaluate(C.inv(), values, digits=20)[2, 9] == 0


def test_enormous_exact_numbers_are_refused_and_rounded_ones_are_not():
    for expr in ((1 - 1 / n) ** n, sp.loggamma(n) / n):
        with pytest.raises(rs.NotComputable, match="digits="):
            rs.evaluate(expr, {n: 2**64})
    assert float(rs.evaluate((1 - 1 / n) ** n, {n: 2**64}, digits=15)) == pytest.approx(np.exp(-1), rel=1e-14)
    assert float(rs.evaluate(sp.loggamma(n) / n, {n: 2**64}, digits=15)) == pytest.approx(64 * np.log(2) - 1, rel=1e-14)
    with pytest.raises(rs.NotComputable, match="exact powers"):
        rs.evaluate(rs.tr(rs.covariance("C", p) ** n), {"C": [1, 2], n: 10**10})
