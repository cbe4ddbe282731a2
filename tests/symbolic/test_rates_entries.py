"""Moments for entries with a kurtosis, bounds on entries and products, and the contractions behind a Gaussian limit."""

from itertools import product

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot, tr
from rmtsym.symbolic.entry_bounds import EntryBound
from rmtsym.symbolic.rates.region import RegionPoint
from rmtsym.symbolic.rates.results.non_gaussian import NonGaussianExpansion
from rmtsym.symbolic.rates.scalars.polynomial import express

HALF = sp.S.Half
g = rs.GaussianMixture()
x, p, (m1, m2), (S1, S2) = g.x, g.p, g.sample_means, g.sample_covariances
SCALES = np.array([[1.0, 2.0], [0.5, 1.5]])
# The cumulants of a Rademacher variable.
VALUES = {"kappa": -2, "kappa_6": 16, "kappa_8": -272, "mu1": 0, "mu2": 0, "n1": 3, "n2": 2, p: 2}
VALUES |= {"C1": SCALES[0] ** 2, "C2": SCALES[1] ** 2}


def inner(u, v):
    return (u * v).sum(axis=-1)


@pytest.mark.parametrize(
    ("score", "directly"),
    [
        (dot(x, x) * dot(x, g.C2 * x), lambda x, a, b: inner(x, x) * inner(x, SCALES[1] ** 2 * x)),
        (dot(x, m1 - m2) ** 2, lambda x, a, b: inner(x, a.mean(axis=0) - b.mean(axis=0)) ** 2),
        (dot(x, S1 * x), lambda x, a, b: inner(x, a).var(axis=0, ddof=1)),
        (g.average(2, lambda z: dot(z, x) ** 2 * dot(z, z)), lambda x, a, b: (inner(x, b) ** 2 * inner(b, b)).mean(0)),
    ],
)
def test_moments_against_every_rademacher_sample(score, directly):
    signs = np.array(list(product((1, -1), repeat=12))).reshape(-1, 6, 2).transpose(1, 0, 2)
    values = directly(signs[0] * SCALES[0], signs[1:4] * SCALES[0], signs[4:] * SCALES[1])
    expansion = NonGaussianExpansion.like(rs.rates(score).expansion)
    formulas = map(express, (expansion.means[0], expansion.variance(expansion.lowered.outcomes[0])))
    # Terms with four factors of mu are known only by their order, and mu is zero.
    found = [rs.evaluate(formula.replace(rs.core.bounds.OfOrder, lambda _: 0), VALUES) for formula in formulas]
    assert found == pytest.approx([values.mean(), values.var()], abs=1e-9)


def test_the_kurtosis_enters_through_the_norm():
    norm = rs.rates(dot(x, x)).with_kurtosis
    assert sp.expand(norm.asymptotic.variances[0] - (2 + norm.kappa) * tr(g.C1**2)) == 0
    assert not norm.universal
    assert rs.rates(dot(x - (m1 + m2) / 2, m1 - m2)).with_kurtosis.universal
    assert rs.rates(dot(x, (S1 - S2) * x)).with_kurtosis.universal


def test_a_kurtosis_can_lift_a_term_into_the_noise():
    # For Gaussian entries the average is small, since its terms have mean zero. With a kurtosis they have not.
    alike = rs.GaussianMixture(identity=True)
    excess = alike.average(1, lambda z: (dot(z - alike.mu1, z - alike.mu1) - p) ** 2 / p - 2)
    found = rs.rates(dot(alike.x, alike.mu) + excess * dot(alike.x, rs.ones(p)) / sp.sqrt(p)).at(norm_mu=0)
    gain = sp.expand(found.asymptotic.with_kurtosis.variances[0] - found.asymptotic.variances[0])
    assert gain.has(found.with_kurtosis.kappa**2)
    assert gain.coeff(found.with_kurtosis.kappa, 2) == 1


def test_what_needs_gaussian_entries_is_refused():
    with pytest.raises(rs.NotComputable, match="inverted sample covariance"):
        _ = rs.rates(dot(x, S1.inv() * x)).with_kurtosis
    with pytest.raises(rs.NotComputable, match="degree at most 10"):
        _ = rs.rates(dot(x, x) ** 6).with_kurtosis
    with pytest.raises(rs.NotComputable, match="Hoeffding"):
        _ = rs.clustering_rates(g, lambda a, b: dot(a, b) / p).with_kurtosis


def test_contractions_give_the_gaussian_limit():
    assert rs.rates(dot(x, x)).law[:] == (True, False, -0.5)
    assert rs.rates(dot(x, g.dC * x)).at(trace_dC2=0).law.needs_rank
    assert rs.rates(dot(x, g.dC * x)).at(trace_dC2=HALF).law[:] == (True, False, -0.25)
    few = rs.GaussianMixture(HALF)
    assert rs.rates(dot(few.x, few.sample_covariances[0] * few.x)).at(norm_mu=0).law.defect == -0.25
    assert [step.label for step in rs.rates(dot(x, x)).steps].count("assumed") == 1


def test_a_form_that_is_correlated_with_the_norm_moves_the_mean():
    found = rs.rates(dot(x, x) + dot(x, g.C * x)).at(trace_dC=HALF)
    shift, variance = found.given_norm[0]
    values = {p: 40, "mu1": 0, "mu2": 0, "C1": np.resize([1.0, 3.0], 40), "C2": np.resize([1.0, 3.0], 40), "z": 1}
    shift, variance, total = rs.evaluate([shift, variance, found.variances[0]], values)
    assert 0 < variance < shift**2 == pytest.approx(total - variance)


@pytest.mark.parametrize(
    ("entry", "count", "point", "expected"),
    [
        (lambda z: dot(z, x) / p, 1, RegionPoint.of(), -HALF),
        (lambda z: dot(z, x) / p, 1, RegionPoint.of(1), 1),
        (lambda a, b: sp.exp(dot(a, b) / p) - 1, 2, RegionPoint.of(), -HALF),
        (lambda a, b: sp.cos(dot(a, b) / p) - 1, 2, RegionPoint.of(), -1),
        (lambda z: dot(z, z) - g.average(None, lambda w: dot(w, w)), 1, RegionPoint.of(trace=1), 1),
    ],
)
def test_the_order_of_an_entry(entry, count, point, expected):
    assert EntryBound(g, entry, count).exponent(point) == expected


def test_equal_norms_remove_the_trace_only_for_an_isotropic_covariance():
    def kernel(a, b):
        return dot(a, b) ** 2 / p**2

    def minimal(g):
        first, second = (g.average(label, lambda z: kernel(z, g.x)) for label in (1, 2))
        return rs.rates(first - second).minimal["trace_dC"]

    isotropic = rs.GaussianMixture(equal_norms=True, isotropic=True)
    assert minimal(isotropic) is rs.clustering_rates(isotropic, kernel).minimal["trace_dC"] is None
    general = minimal(rs.GaussianMixture(equal_norms=True))
    assert (general, general.low) == ("undecided", sp.Rational(3, 4))
    assert "some spectra" in general.reason
