"""The laws come from a differential equation. Their witness here is Fredholm's determinant, in NumPy."""

import numpy as np
import pytest
from scipy.special import airy

import rmtsym as rs


def fredholm(beta, x):
    """log F, from the eigenvalues of the kernel Ai(s + a + b) on the half-line."""
    s = x * np.sqrt(2) if beta == 4 else x
    nodes, weights = np.polynomial.legendre.leggauss(70)
    length = 20 if s < 4 else 40 / np.sqrt(s)
    a, roots = (nodes + 1) * length / 2, np.sqrt(weights * length / 2)
    values = np.linalg.eigvalsh(roots[:, None] * airy(s + a[:, None] + a)[0] * roots)
    if beta == 1:
        return np.log1p(-values).sum()
    half = np.log1p(-(values**2)).sum() / 2
    if beta == 2:
        return 2 * half
    return np.log((np.prod(1 - values) + np.prod(1 + values)) / 2)


@pytest.mark.parametrize("beta", [1, 2, 4])
def test_doubles_match_the_determinant(beta):
    law, x = rs.TracyWidom(beta), np.linspace(-5, 5, 23) + 0.0137
    assert law.cdf(x) == pytest.approx(np.exp([fredholm(beta, point) for point in x]), abs=1e-13, rel=0)
    assert law.pdf(x) == pytest.approx((law.cdf(x + 1e-5) - law.cdf(x - 1e-5)) / 2e-5, abs=1e-9)


@pytest.mark.parametrize("beta", [1, 2])
def test_the_upper_tail_has_relative_accuracy(beta):
    law = rs.TracyWidom(beta)
    levels = 10.0 ** -np.arange(5, 101, 19)
    found = [-np.expm1(fredholm(beta, x)) for x in law.isf(levels)]
    assert found == pytest.approx(levels, rel=1e-10, abs=0)


@pytest.mark.parametrize("beta", [1, 2, 4])
def test_quantiles_and_tails_hold_to_the_end_of_doubles(beta):
    law, levels = rs.TracyWidom(beta), 10.0 ** -np.linspace(0.1, 300, 300)
    assert law.sf(law.isf(levels)) == pytest.approx(levels, rel=1e-11, abs=0)
    assert law.cdf(law.ppf(levels)) == pytest.approx(levels, rel=1e-11, abs=0)
    assert float(law.sf(law.isf(1e-100), digits=15)) == pytest.approx(1e-100, rel=1e-11, abs=0)
    assert float(law.cdf(law.ppf(1e-300), digits=15)) == pytest.approx(1e-300, rel=1e-11, abs=0)
    assert law.cdf([-np.inf, -1e300, 1e300, np.inf]).tolist() == [0, 0, 1, 1]
    assert law.pdf([-np.inf, np.inf]).tolist() == [0, 0] and law.ppf([0, 1]).tolist() == [-np.inf, np.inf]


def test_digits():
    real, unitary = rs.TracyWidom(1), rs.TracyWidom(2)
    assert str(real.cdf(-3, digits=30)) == "0.0696001188673698884362202011163"
    assert str(unitary.cdf(-6, digits=30)) == "1.06225467412445106877418921043e-8"
    assert str(real.sf(11, digits=16)) == "6.248362641209849e-13"
    assert str(real.ppf("0.989597571084826992073197033354", digits=25)) == "2." + "0" * 24
    assert str(unitary.var(digits=14)) == "0.81319479283296"


@pytest.mark.parametrize(
    ("beta", "mean", "variance"),
    [
        (1, -1.20653357458202, 1.60778103458136),
        (2, -1.7710868074116, 0.81319479283296),
        (4, -2.306884893241, 0.5177237207726),
    ],
)
def test_moments(beta, mean, variance):
    law = rs.TracyWidom(beta)
    assert (law.mean(), law.var()) == pytest.approx((mean, variance), abs=2e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.TracyWidom(3), "beta must be"),
        (lambda: rs.TracyWidom().isf(5), "between 0 and 1"),
        (lambda: rs.TracyWidom().cdf(np.nan), "must be a number"),
        (lambda: rs.TracyWidom().cdf(-1000, digits=20), "at most"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.RmtsymError, match=message):
        call()
