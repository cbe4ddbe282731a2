"""The equivalent of a kernel matrix follows from its entries."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.symbolic.kernel_matrices.blocks import A, B, E, F, G, S, W, h, psi, s, theta, w
from rmtsym.symbolic.kernel_matrices.powers import norms, power
from rmtsym.symbolic.kernel_matrices.series import g, s_i, s_j, taylor
from rmtsym.symbolic.kernel_matrices.setting import C, kappa, mu, n, p, q, t, tau, v

HALF = sp.S.Half
f0, (f1, f2) = sp.Symbol("f_0", positive=True), sp.symbols("f_1 f_2", real=True)
f, flat, small = (rs.kernel("f", orders) for orders in ({}, {1: None}, {1: -HALF}))


def distance(function):
    return lambda x, z: function(rs.dot(x - z, x - z) / p)


def inner(function):
    return lambda x, z: function(rs.dot(x, z) / p)


def coefficients(*arguments, **options):
    scalars = rs.kernel_equivalent(*arguments, **options).blocks.scalars
    return tuple(scalars.get(name, 0) for name in (A, F, B))


def test_the_coefficients_follow_the_definition():
    assert coefficients(distance(f)) == (-2 * f1, f2, 2 * f2)
    assert coefficients(distance(f), equal_norms=True) == (-2 * f1, 0, 2 * f2)
    assert coefficients(distance(f), centred=False) == (-2 * f1, f2 - f1**2 / f0, 2 * f2)
    assert coefficients(distance(f), lambda K, a, b, d: d * K / sp.sqrt(a * b), False)[1] == f2 - f1**2 / f0
    assert coefficients(distance(f), lambda K, a, b, d: K / (a * b), False)[0] == -2 * f1 / f0**2
    assert coefficients(inner(f)) == (f1, 0, f2 / 2)
    assert coefficients(lambda x, z: 0.1 * x.T * z / p) == (sp.Rational(1, 10), 0, 0)
    assert coefficients(lambda x, z: sp.acos(rs.dot(x, z) / sp.sqrt(rs.dot(x, x) * rs.dot(z, z)))) == (-2 / tau, 0, 0)
    assert coefficients(distance(rs.kernel("exp(-t/2)")), centred=False)[1] == 0


def test_the_blocks_follow_the_orders():
    signal, wigner = theta * v * v.T, sp.sqrt(w) * W
    assert rs.kernel_equivalent(distance(f)).formula == A * G + F * s * s.T + signal
    assert rs.kernel_equivalent(distance(flat), equal_norms=True).formula == wigner + signal
    assert rs.kernel_equivalent(distance(small), equal_norms=True).formula == A * G + wigner + signal
    assert rs.kernel_equivalent(inner(flat)).formula == wigner + signal + h * S
    raw = rs.kernel_equivalent(distance(flat))
    assert raw.formula == E * S * G + E * G * S + F * s * s.T + wigner + signal
    assert raw.blocks.scalars[w] == 2 * B**2 * n * rs.tr(C**2) ** 2 / p**4
    assert raw.dropped[g**3] == -sp.Rational(3, 4) and raw.dropped[s_i**2 * s_j] == -1
    between = rs.kernel_equivalent(distance(rs.kernel("f", {1: -HALF / 2}))).terms
    assert (between.bulk, between.square) == (-HALF / 2, 3 * HALF / 2)


def test_the_series_is_taylors():
    entry, size = sp.exp(g / sp.sqrt(2 + s_i)) * sp.log(3 + s_j - g), sp.Symbol("size")
    found = sum(value * monomial.expr for monomial, value in taylor(entry, 3).terms.items())
    graded = entry.xreplace({x: size * x for x in (g, s_i, s_j)})
    assert sp.expand(found - sum(graded.diff(size, k).subs(size, 0) / sp.factorial(k) for k in range(4))) == 0


@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_orders_of_a_power_are_those_of_its_trace_moments(k):
    def moments(size):
        points = np.random.default_rng(k).standard_normal((size, size))
        products, lengths = points @ points.T / size, np.sum(points**2, axis=1) / size**2
        part = products**k - (k == 2) * (lengths[:, None] + lengths - 1 / size)
        np.fill_diagonal(part, 0)
        return np.log([np.mean(part**2) * size, np.sum((part @ part) ** 2)]) / [2, 4]

    slopes = (moments(600) - moments(150)) / np.log(4)
    assert slopes == pytest.approx([float(power(k).bulk), float(power(k).degenerate_norm)], abs=0.06)


def test_the_parts_add_up_to_the_signal_that_the_rates_find():
    mixture = rs.GaussianMixture()
    whole = rs.clustering_rates(mixture, distance(f))
    scalars = rs.kernel_equivalent(distance(f)).blocks.scalars
    parts = scalars[A] * rs.dot(mixture.mu, mixture.mu) / p + scalars[F] * norms().gap ** 2
    parts += scalars[theta].xreplace(scalars) / (n * kappa)
    names = {f1: f.derivative(1)(whole.tau), f2: f.derivative(2)(whole.tau)}
    names |= {t: rs.tr(mixture.dC), q: rs.tr(mixture.dC * mixture.dC)}
    assert sp.expand(whole.asymptotic.signal - mixture.n * parts.xreplace(names)) == 0


def test_an_entry_of_ones_own_against_simulation():
    """Neither a distance nor an inner product, normalised by whole degrees, with a C that is not isotropic."""

    def entry(xx, zz, xz, exp):
        return exp(xz - (xx - zz) ** 2 / 2 - (xx + zz) / 4)

    found = rs.kernel_equivalent(
        lambda x, z: entry(rs.dot(x, x) / p, rs.dot(z, z) / p, rs.dot(x, z) / p, sp.exp),
        lambda K, d_i, d_j, d: K / (d_i * d_j),
        centred=False,
    )
    size, gap, trace = 400, 8.0, 60.0
    levels, indicator = np.tile([0.5, 1.5], size // 2), np.repeat([1, -1], size // 2) / size**0.5
    spread = 2 * (levels @ levels) / size
    values = {C: levels, n: size, kappa: 0.25, t: trace, q: trace**2 / size, mu: np.full(size, (gap / size) ** 0.5)}
    values |= {v: indicator, psi: np.tile([1, -1], size // 2) * (spread / size) ** 0.5}
    spikes = rs.spikes(found.matrix)
    predicted = rs.evaluate([spikes.location(), spikes.overlap(v)], values)
    covariances = levels + trace / size / 2, levels - trace / size / 2
    classes = rs.Mixture([values[mu] / 2, -values[mu] / 2], covariances, (size // 2, size // 2))

    def run(seed):
        points = np.vstack(classes.training(np.random.default_rng(seed)))
        products = points @ points.T / size
        K = entry(np.diag(products)[:, None], np.diag(products), products, np.exp)
        eigenvalues, vectors = np.linalg.eigh(K / np.outer(K.mean(axis=1), K.mean(axis=1)))
        return eigenvalues[-2] - rs.evaluate(found.shift, {C: levels}), (indicator @ vectors[:, -2]) ** 2

    assert np.mean([run(seed) for seed in range(10)], axis=0) == pytest.approx(predicted, rel=0.05)


def test_it_prints_and_assumes_only_its_setting_and_definition():
    found = rs.kernel_equivalent(distance(small))
    assert [step.label for step in found.steps].count("assumed") == 2
    assert "E = -2*f_2" in repr(found) and r"M &\simeq" in rs.latex(found)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((lambda x, z: f(rs.dot(x, z) / sp.sqrt(p)),), "grows with p"),
        ((lambda x, z: f(rs.dot(x, C * z) / p),), "only through their norms"),
        ((inner(sp.Abs),), "not smooth"),
        ((inner(lambda x: sp.Piecewise((x, x > 0), (0, True))),), "must be smooth"),
        ((inner(np.exp),), "SymPy symbols"),
        ((distance(f), lambda K, d_i, d_j, d: K / d_i), "symmetric"),
        ((distance(rs.kernel("f", {1: None, 2: None})),), "as large as the bulk"),
        ((inner(sp.sin), None, False), "concentrate at 0"),
        ((inner(lambda x: sp.Symbol("w") * x),), "rename"),
        ((lambda x, z: x * z.T,), "scalar"),
        ((lambda x, z: 1,), "no term"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        rs.kernel_equivalent(*arguments)


def scaled(function):
    return lambda x, z: function(rs.dot(x, z) / sp.sqrt(p)) / sp.sqrt(p)


def bulk_moments(found, levels, size):
    """The second and third moments of the limiting law."""
    values = {C: levels, n: size, kappa: 0.25, t: 0, q: 0, mu: 0 * levels, v: np.eye(size)[0]}
    return rs.evaluate(rs.equivalent([rs.tr(found.matrix**k) / n for k in (2, 3)]), values)


@pytest.mark.parametrize(("degree", "variance"), [(3, 6), (4, 24)])
def test_a_hermite_kernel_has_the_variance_of_its_polynomial(degree, variance):
    found = rs.kernel_equivalent(scaled(lambda x: sp.hermite_prob(degree, x)), equal_norms=True)
    assert bulk_moments(found, np.ones(400), 400) == pytest.approx([variance, 0], abs=1e-6)
    assert "Hermite" in repr(found.steps)


def test_a_high_power_holds_a_gram_matrix():
    size, levels = 700, np.tile([0.5, 1.5], 350)
    points = np.random.default_rng(0).standard_normal((size, size)) * levels**0.5
    points *= size**0.5 / np.linalg.norm(points, axis=1, keepdims=True)
    K = (points @ points.T / size**0.5) ** 3 / size**0.5
    np.fill_diagonal(K, 0)
    found = bulk_moments(rs.kernel_equivalent(scaled(lambda x: x**3), equal_norms=True), levels, size)
    assert found == pytest.approx([np.sum(K * K) / size, np.sum(K @ K * K) / size], rel=0.05)


@pytest.mark.parametrize(
    ("entry", "rest"),
    [
        (g + p**2 * g**5, -HALF),
        (p * sp.sin(g), -HALF),
        (sp.exp(p ** (HALF / 2) * g), -3 * HALF / 2),
        (sp.log(p + p * g), -3 * HALF),
        (rs.kernel("f", {6: 3})(g), 0),
        (g**2, -sp.oo),
    ],
)
def test_the_remainder_comes_from_the_function(entry, rest):
    assert taylor(entry, 2).rest == rest


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((scaled(lambda x: 1 / (1 + x**2)),), "does not concentrate"),
        ((scaled(lambda x: sp.sqrt(1 + x**2)),), "does not concentrate"),
        ((inner(lambda x: abs(x + 1 / p)),), "not smooth"),
        ((scaled(lambda x: x**3),), "diagonal"),
        ((scaled(lambda x: x**2 - 1), None, False, True), "nearly constant"),
        ((inner(lambda x: x + p**3 * x**7), None, True, True), "exceeds the remainder"),
    ],
)
def test_entries_whose_derivatives_grow_too_fast(arguments, cause):
    with pytest.raises(rs.NotComputable, match=cause):
        rs.kernel_equivalent(*arguments)
