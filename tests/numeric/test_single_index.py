"""Weights that are a function of one projection of the data, and kinks in the function of a random diagonal."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
a, b, C = rs.vector("a", p), rs.vector("b", p), rs.covariance("C", p)
Z, I = rs.gaussian_matrix("Z", p, n), sp.Identity(p)


def diag(vector):
    return rs.diagonal_part(vector * rs.ones(n).T)


def normal_mean(function, *kinks):
    return integrate.quad(lambda g: function(g) * np.exp(-g * g / 2), -12, 12, points=kinks)[0] / np.sqrt(2 * np.pi)


@pytest.mark.parametrize(
    ("text", "f", "kinks"),
    [
        ("t^2*step(9 - t^2)", lambda t: t * t * (t * t < 9), (-3, 3)),
        ("min(t^2, 4)", lambda t: min(t * t, 4), (-2, 2)),
        ("tanh(t - 1)", lambda t: np.tanh(t - 1), (0,)),
    ],
)
def test_the_spectral_method_against_lu_and_li(text, f, kinks):
    norm, c = 1.2, 1 / 8
    method = rs.spikes(Z * diag(rs.entrywise(text, Z.T * a)) * Z.T / n)
    found = rs.evaluate([method.location(), method.overlap(a)], {a: [norm, 0], n: 16})

    def mean(function):
        return normal_mean(lambda g: function(f(norm * g), g), *(kink / norm for kink in kinks))

    top = max(f(t) for t in np.linspace(-20, 20, 4001))
    root = optimize.brentq(lambda x: mean(lambda w, g: w * (g * g - 1) / (x - w)) - c, 1.02 * top, 100)
    slope = c - mean(lambda w, g: (w / (root - w)) ** 2)
    assert slope > 0
    overlap = slope / (slope + mean(lambda w, g: (w * g / (root - w)) ** 2))
    assert found == pytest.approx([root * mean(lambda w, g: w * g * g / (root - w)), overlap], rel=1e-7)


def test_a_newton_step_on_rows_with_a_covariance():
    X = rs.gaussian_matrix("Y", n, p) * rs.sqrt(C)
    hessian = X.T * diag(rs.entrywise("exp(-t^2)", X * a / 2)) * X / n + I / 10
    step = hessian.inv() * X.T * rs.entrywise("tanh", X * a / 2) / n
    forms, values = [rs.dot(a, step), rs.tr(hessian.inv()) / p], {C: np.resize([0.5, 1.5], 150), n: 450}
    values[a] = np.full(150, 0.15)
    drawn = [rs.draw(form, values, 16, 0).mean() for form in forms]
    assert rs.evaluate(rs.equivalent(forms), values) == pytest.approx(drawn, rel=0.03)


def test_weights_from_two_projections_are_refused():
    with pytest.raises(rs.NotComputable):
        rs.spikes(Z * diag(rs.entrywise("tanh", Z.T * a)) * diag(rs.entrywise("tanh", Z.T * b)) * Z.T / n)


def test_a_kink_on_a_continuous_law_has_no_contour():
    def clipped(law):
        return Z * rs.diagonal("tau", n, law).apply(lambda t: sp.Min(t, 2)) * Z.T / n

    sizes, z = {p: 100, n: 400}, sp.Rational(3, 10) + sp.I / 10
    with pytest.raises(rs.NotComputable, match="quantiles"):
        rs.spectrum(clipped("exponential(1)"), sizes).stieltjes(complex(z))
    transform = rs.evaluate(rs.equivalent(rs.tr((clipped("exponential(1)") - z * I).inv()) / p), sizes)
    quantiles = -np.log((np.arange(200) + 0.5) / 200)
    assert rs.spectrum(clipped(quantiles), sizes).stieltjes(complex(z)) == pytest.approx(transform, rel=1e-4)
