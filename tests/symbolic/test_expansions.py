import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p = sp.Symbol("p", positive=True, integer=True)
C, D, v = rs.covariance("C", p), rs.symmetric("D", p), rs.vector("v", p)
e = sp.Symbol("e")


@pytest.mark.parametrize(
    "expression",
    [rs.logdet(C + D), rs.dot(v, (C + D).inv() * v), sp.sqrt(rs.tr((C + D) ** 2)), rs.tr(C + D) / rs.tr((C - D).inv())],
)
@pytest.mark.parametrize("degree", [1, 3])
def test_the_remainder_has_the_stated_order(expression, degree):
    found = rs.expand(expression, D, degree)

    def error(size):
        values = {C: np.array([[2.0, 1], [1, 3]]), D: size * np.array([[1.0, -2], [-2, 0.5]]), v: [1.0, 2]}
        return rs.evaluate(expression - found.series, values)

    assert found.order == degree + 1
    assert np.log2(error(0.01) / error(0.005)) == pytest.approx(found.order, abs=0.1)


def test_the_oracles_mean_in_the_difference_of_covariances():
    other = rs.covariance("B", p)
    found = rs.expand(rs.tr(other * C.inv()) - p - rs.logdet(other) + rs.logdet(C), {other: C})
    assert found.terms[:2] == (0, 0)
    assert rs.normal_form(found.series - rs.tr((C.inv() * (other - C)) ** 2) / 2) == 0
    assert str(found.remainder) == "O(||dB||*tr(dB**2))"


def test_matrices_keep_their_order_and_polynomials_end():
    assert rs.normal_form(rs.expand((C + D).inv(), D, 1).series - C.inv() + C.inv() * D * C.inv()).is_ZeroMatrix
    assert rs.expand(rs.tr((C + D) ** 2), D, 2).remainder == 0
    assert rs.expand(sp.cos(rs.tr(D)), D, 2).order == 4


@pytest.mark.parametrize("arguments", [(rs.logdet(D), D), (rs.tr(D.inv()), D), (sp.sqrt(e), e)])
def test_a_singular_point_is_refused(arguments):
    with pytest.raises(rs.NotComputable, match="not smooth"):
        rs.expand(*arguments)


@pytest.mark.parametrize("arguments", [(rs.tr(C), D), (rs.tr(D), D, -1), (rs.tr(D), {D: v})])
def test_bad_input(arguments):
    with pytest.raises(rs.InputError):
        rs.expand(*arguments)


@pytest.mark.parametrize(
    ("expression", "bound"),
    [
        (e**3 + p**2 * e**4, "O(p**2*|e|**4 + |e|**3)"),
        (p * e**9, "O(p*|e|**9)"),
        (sp.exp(p * e), "O(p**3*|e|**3*|exp(e*p*theta)|)"),
        (1 / (2 + e), "O(|e|**3)"),
    ],
)
def test_the_remainder_bounds_all_later_terms(expression, bound):
    assert str(rs.expand(expression, e).remainder) == bound


def test_the_remainder_holds_a_quantity_that_the_next_term_lacks():
    other = sp.Symbol("h")
    assert str(rs.expand(sp.exp(e) + sp.cos(other), [e, other]).remainder) == "O(|e|**3 + |h|**3)"
