"""The generalised chi-square law against closed forms, in both tails."""

import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import stats

import rmtsym as rs

Law = rs.GeneralisedChiSquare
mp = mpmath.MPContext()
mp.dps = 400


def close(value, truth, tolerance=1e-12):
    return abs(mp.mpf(value) / truth - 1) < tolerance


def exponentials(weights, x):
    """P(sum of w chi2(2) > x) for x >= 0, by partial fractions."""
    w = [mp.mpf(weight) for weight in weights]
    return sum(mp.exp(-x / (2 * a)) * mp.fprod(a / (a - b) for b in w if b != a) for a in w if a > 0)


def test_a_tail_on_which_imhofs_integral_goes_negative():
    law, truth = Law([2, 1], 2), 2 * mp.exp(-25) - mp.exp(-50)
    assert close(law.sf(100), truth)
    assert str(law.sf(100, digits=50)) == "2.7775887729735166204527135713871979539146819502935e-11"
    assert close(law.sf(100, digits=200), truth, 1e-199)


@pytest.mark.parametrize("seed", range(12))
def test_mixed_signs_and_scales(seed):
    rng = np.random.default_rng(seed)
    count = [2, 3, 8, 40][seed % 4]
    w = np.exp(rng.normal(size=count) * [0.5, 2, 6][seed % 3]) * (-1) ** np.arange(count)
    for sign, tail in ((1, Law(w, 2).sf), (-1, Law(w, 2).cdf)):
        x = (sign * w).max() * np.array([0, 1e-30, 1e-3, 0.5, 1, 3, 4, 30, 31, 460, 1200])
        assert all(map(close, tail(sign * x), [exponentials(sign * w, mp.mpf(point)) for point in x]))


@pytest.mark.parametrize("degrees", [0.01, 1, 3, 5000, 1e6])
@pytest.mark.parametrize("level", [0.3, 1e-10, 1e-100])
def test_both_tails_of_one_chi_square(degrees, level):
    law, rough = Law(1, degrees), mpmath.MPContext()
    rough.dps = 130
    for x in (stats.chi2.isf(level, degrees), stats.chi2.ppf(level, degrees)):
        if x > 0:
            a, y = rough.mpf(degrees) / 2, rough.mpf(x) / 2
            lower = y**a * rough.exp(-y) / rough.gamma(a + 1) * rough.hyp1f1(1, a + 1, y, maxterms=10**6)
            assert close(law.cdf(x), lower) and close(law.sf(x), 1 - lower)
            assert close(law.pdf(x), y ** (a - 1) * rough.exp(-y) / rough.gamma(a) / 2)


def test_thousands_of_terms_add_up():
    many, one = Law(np.full(4000, 0.7), 1, 0.25), Law(0.7, 4000, 1000)
    for x in (one.ppf(1e-100), one.mean, one.isf(1e-100)):
        assert close(many.sf(x), mp.mpf(one.sf(x, 20))) and close(many.cdf(x), mp.mpf(one.cdf(x, 20)))


@pytest.mark.parametrize("shift", [0.5, 30, 2**10, 2**40])
def test_a_noncentral_square_however_near_to_normal(shift):
    law = Law(1, 1, shift**2, offset=-(shift**2))
    for z in (-0.25, 2, 21, -min(21, 0.75 * shift)):
        x = 2 * shift * z + z * z
        root = mp.sqrt(mp.mpf(shift) ** 2 + x)
        upper = mp.ncdf(shift - root) + mp.ncdf(-shift - root)
        assert close(law.sf(x), upper) and close(law.cdf(x), 1 - upper)
        assert close(law.sf(Fraction(x), 40), upper, 1e-39)


@pytest.mark.parametrize("normal", [1e-6, 1, 50])
def test_an_exponential_with_a_normal_term(normal):
    law, s = Law("1/2", 2, normal=Fraction(normal)), mp.mpf(normal)
    for x in (-21 * normal, -normal, 0, 1, 20 * normal + 200):
        excess = mp.exp(s * s / 2 - x) * mp.ncdf(x / s - s)
        assert close(law.cdf(x), mp.ncdf(x / s) - excess) and close(law.sf(x), mp.ncdf(-x / s) + excess)
        assert close(law.pdf(x), excess) and close(law.pdf(Fraction(x), 30), excess, 1e-29)


def test_a_faint_fast_oscillation_is_not_mistaken_for_convergence():
    assert close(Law([0.0751511, 2.61053], 1, [0.113057, 36.0672]).sf(61.3115661), 0.877510650811103739)


def test_numbers_in_text_and_floats_are_decimals():
    assert close(Law(0.1, 2).sf(0.3, 60), mp.exp(-1.5), 1e-59)
    assert close(Law("sqrt(2)", 2).sf("1/3", 60), mp.exp(-1 / mp.sqrt(72)), 1e-59)
    assert close(Law(1, 2).sf(10**6, 30), mp.exp(-500000), 1e-29)


def test_edges():
    law = Law([1, 3], 1, offset=2)
    assert law.support() == (2, np.inf) and (law.mean, law.variance) == (6, 20)
    assert law.cdf([-np.inf, 1, 2, 1e300, np.inf]).tolist() == [0, 0, 0, 1, 1]
    assert close(law.pdf(2), 1 / mp.sqrt(12)) and Law([1, -1]).pdf(0) == np.inf
    assert close(Law([1, -1]).sf(0), 0.5) and close(Law([1e200, -1e200]).sf(0, 30), 0.5, 1e-29)
    assert close(Law([], normal=2).sf(42), mp.ncdf(-21)) and Law([0], offset=1).cdf([0, 1]).tolist() == [0, 1]
    assert law.sf(np.full((2, 3), 4.0), 20).shape == (2, 3) and pickle.loads(pickle.dumps(law)).sf(4) == law.sf(4)
    assert repr(law) == "law of 1 chi2(1, 0) + 3 chi2(1, 0) + 2" and r"3\,\chi^2_{1}(0)" in rs.latex(law)


@pytest.mark.parametrize("level", [1e-100, 0.01, 0.5, 0.9])
def test_quantiles(level):
    for law in (Law([1, 2], 1, [0, 3]), Law([1, -2], normal=1)):
        assert close(law.cdf(law.ppf(level)), level, 1e-10) and close(law.sf(law.isf(level)), level, 1e-10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Law([1, 2], [1, 2, 3]), "3 entries"),
        (lambda: Law([1], 0), "degrees must be positive"),
        (lambda: Law([1], 1, -1), "negative"),
        (lambda: Law([1, np.nan]), "finite"),
        (lambda: Law([1j]), "weights"),
        (lambda: Law([[1, 2]]), "shape"),
        (lambda: Law([1]).sf(np.nan), "number"),
        (lambda: Law([1]).sf(1, digits=0), "digits"),
        (lambda: Law([1]).ppf(2), "between 0 and 1"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.InputError, match=cause):
        call()
