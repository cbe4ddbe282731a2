import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import rmtsym as rs


def test_the_branch_off_the_support():
    law = rs.SampleCovariance(1, "1/4")
    np.testing.assert_allclose(law.stieltjes([-1, 0.1, 3]), [0.5311288741, 1.642183308, -0.5425728922], atol=1e-9)


def test_a_small_residual_does_not_identify_the_root():
    law = rs.SampleCovariance(1, 2)
    assert law.stieltjes(0.1 + 0.01j) == pytest.approx(-4.302743507 + 0.518233186j)
    assert law.stieltjes(0.1 - 0.01j) == pytest.approx(-4.302743507 - 0.518233186j)


def test_at_the_edge():
    law = rs.SampleCovariance(1, "1/4")
    assert law.stieltjes(2.25) == pytest.approx(-4 / 3, abs=1e-14)
    assert law.density(2.25) == 0 == law.density("9/4", digits=40)
    assert str(law.stieltjes("9/4", digits=30).real) == "-1." + "3" * 29


def test_atoms_and_the_hard_edge():
    above, square = rs.SampleCovariance(1, 2), rs.SampleCovariance(1, 1)
    np.testing.assert_allclose(above.cdf([-1e-9, 0, 0.1, 1, np.inf]), [0, 0.5, 0.5, 0.6591549431, 1], atol=1e-10)
    assert above.atoms() == [(0, 0.5)] and square.support() == [(0, 4)]
    assert square.cdf(1) == pytest.approx(0.6089977810, abs=1e-10)
    assert square.density([0, 1e-30]) == pytest.approx([np.inf, 1e15 / math.pi])
    assert rs.SampleCovariance("atoms([0, 2], [0.75, 0.25])", 2).atoms() == [(0, 0.75)]
    assert rs.SampleCovariance(0, 2).support() == []
    with pytest.raises(rs.NotComputable, match="atom"):
        above.stieltjes(0)


def test_a_decimal_ratio_is_exact():
    assert str(rs.SampleCovariance(1, 0.1).support(40)[0][1]) == "1.732455532033675866399778708886543706744"


@pytest.mark.parametrize("c", [1e-6, 0.3, 1 + 1e-6, 50])
def test_marchenko_pastur(c):
    lower, upper = (1 - c) ** 2 / (1 + c**0.5) ** 2, (1 + c**0.5) ** 2
    law, x = rs.SampleCovariance(1, c), np.linspace(lower, upper, 300)[1:-1]
    np.testing.assert_allclose(law.support(), [[lower, upper]], rtol=1e-9)
    np.testing.assert_allclose(law.density(x), np.sqrt((upper - x) * (x - lower)) / (2 * np.pi * c * x), rtol=1e-10)


def test_three_components():
    law = rs.SampleCovariance("atoms([1, 3, 7])", "1/10")
    edges = [0.6004175610327745, 1.2850184371397566, 1.9363071239864178, 3.999018575258156, 4.928488497801933]
    np.testing.assert_allclose(np.ravel(law.support()), [*edges, 9.984083138114295], rtol=2e-15)
    np.testing.assert_allclose(law.density([2.06715, 9.97903]), [0.1405663103340516, 0.0037533310804965282], atol=1e-14)
    assert str(law.cdf(1.5, digits=30)) == "0." + "3" * 30
    assert law.cdf(law.quantile([0.1, 0.5, 0.99])) == pytest.approx([0.1, 0.5, 0.99], abs=1e-12)


def test_many_eigenvalues():
    population = np.random.default_rng(0).lognormal(size=10_000)
    law = rs.SampleCovariance(population, "1/4")
    # Each gap of the support separates the population exactly.
    counts = 10_000 * law.cdf([upper for _, upper in law.support()])
    assert len(counts) > 5 and abs(counts - counts.round()).max() < 1e-8


@pytest.mark.parametrize("c", [0.25, 1, 3])
@pytest.mark.parametrize(
    ("text", "population"),
    [
        ("uniform(1, 3)", stats.uniform(1, 2)),
        ("exponential(1)", stats.expon()),
        ("student(1)**2", stats.f(1, 1)),
        ("invgamma(3, 2)", stats.invgamma(3, scale=2)),
        ("lognormal(0, 1)", stats.lognorm(1)),
        ("pareto(1.5)", stats.pareto(1.5)),
        ("3*beta(2, 5)", stats.beta(2, 5, scale=3)),
    ],
)
def test_continuous_laws_solve_the_equation_on_the_axis(text, population, c):
    law, z = rs.SampleCovariance(text, c), 1.7
    m = law.stieltjes(z)
    mean = integrate.quad(
        lambda u: 1 / (population.ppf(u) * (1 - c - c * z * m) - z), 0, 1, complex_func=True, epsabs=1e-9
    )[0]
    assert m == pytest.approx(mean, abs=1e-8) and m.imag == pytest.approx(np.pi * law.density(z)) and m.imag > 0
    assert (law.cdf(z + 1e-5) - law.cdf(z - 1e-5)) / 2e-5 == pytest.approx(law.density(z), rel=1e-7)
    assert np.isinf(law.support()[-1][1]) == np.isinf(population.support()[1])


def test_a_thin_tail_keeps_its_relative_accuracy():
    law = rs.SampleCovariance("exponential(1)", "1/4")
    assert law.density([10, 100]) == pytest.approx(law.density([10, 100], digits=13).astype(float), rel=1e-10, abs=0)
    # Far out, an eigenvalue t moves to t + c E[t].
    assert law.density(100) == pytest.approx(math.exp(-99.75), rel=0.01, abs=0)


def test_an_edge_that_lies_at_the_pole_to_working_precision():
    model = rs.RobustKernel("3/(2+t)", "pareto(2)", "1/4")
    assert model.spectrum().support()[-1][1] == pytest.approx(5.81418712292354326, rel=1e-14, abs=0)


def test_digits_of_a_continuous_law():
    with mpmath.workdps(50):

        def x(w):
            return w + w * (w * mpmath.log((w - 1) / (w - 3)) - 2) / 8

        edge = x(mpmath.findroot(lambda w: mpmath.diff(x, w), 3.3))
        assert abs(mpmath.mpf(rs.SampleCovariance("uniform(1, 3)", "1/4").support(40)[0][1]) - edge) < 1e-39


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rs.SampleCovariance(1, 0), "ratio"),
        (lambda: rs.SampleCovariance([1, -1], 1), "negative"),
        (lambda: rs.SampleCovariance(1, 1).density(np.nan), "NaN"),
        (lambda: rs.SampleCovariance(1, 1).cdf(1j), "real"),
        (lambda: rs.SampleCovariance(1, 1).quantile(2), "level"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.InputError, match=cause):
        call()
