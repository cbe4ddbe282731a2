"""Spikes, thresholds and overlaps."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.errors import InputError, NotComputable

p, n, k = sp.symbols("p n k", positive=True, integer=True)
c, ell, theta = *sp.symbols("c ell", positive=True), sp.Symbol("theta", real=True)
C, v, j = rs.covariance("C", p), rs.vector("v", p), rs.vector("j", n)
Z, G, I = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p), sp.Identity(p)
WIGNER = (G + G.T) / sp.sqrt(2 * p)
PCA = rs.spikes(rs.wishart("W", n, I + ell * v * v.T) / n)
UNIT = {rs.dot(v, v): 1, rs.dot(j, j): n, p: c * n}


def same(found, expected):
    return sp.simplify(found - expected) == 0


def test_spiked_covariance_in_closed_form():
    (spike, condition), (edge, _) = PCA.location().subs(UNIT).args
    assert same(spike, (1 + ell) * (1 + c / ell)) and same(edge, (1 + sp.sqrt(c)) ** 2)
    assert condition == (ell > sp.sqrt(c)) and PCA.threshold(ell).subs(UNIT) == sp.sqrt(c)
    assert same(PCA.overlap(v).subs(UNIT).args[0].expr, (1 - c / ell**2) / (1 + c / ell))


def test_a_mean_has_a_left_and_a_right_overlap():
    Y = sp.sqrt(ell) * v * j.T + Z
    spikes = rs.spikes(Y * Y.T / n)
    assert same(spikes.left_overlap(v).subs(UNIT).args[0].expr, (1 - c / ell**2) / (1 + c / ell))
    assert same(spikes.right_overlap(j).subs(UNIT).args[0].expr, (1 - c / ell**2) / (1 + 1 / ell))


@pytest.mark.parametrize(
    "matrix",
    [
        WIGNER + ell * v * v.T,
        Z * Z.T / n + ell * v * v.T,
        (I + ell * v * v.T) * Z * Z.T / n,
        (sp.sqrt(ell) * v * j.T + Z) * (sp.sqrt(ell) * v * j.T + Z).T / n,
    ],
)
@pytest.mark.parametrize("strength", [0.3, 1.9])
def test_closed_forms_agree_with_the_solver(matrix, strength):
    spikes, values = rs.spikes(matrix), {v: [0.6, 0.8, 0.5], j: np.ones(5), n: 5, ell: strength}
    for quantity in (
        spikes.edge(),
        spikes.location(),
        spikes.left_overlap(v),
        spikes.overlap(v),
        spikes.threshold(ell),
    ):
        assert quantity.is_closed
        assert rs.evaluate(quantity, values) == pytest.approx(rs.evaluate(quantity.formula, values), rel=1e-11)


def test_digits_on_both_sides_of_the_threshold():
    values = {v: [1], n: 2, ell: 2}
    assert str(rs.evaluate(PCA.location(), values, digits=40)) == "3.75" + "0" * 37
    assert str(rs.evaluate(PCA.overlap(v), values, digits=40)) == "0.7" + "0" * 39
    assert str(rs.evaluate(PCA.threshold(ell), values, digits=40)) == str(sp.N(1 / sp.sqrt(2), 40))
    assert str(rs.evaluate(PCA.location(), values | {ell: 0.5}, digits=30)) == str(sp.N((1 + 1 / sp.sqrt(2)) ** 2, 30))
    assert rs.evaluate(PCA.overlap(v), values | {ell: 0.5}) == 0


@pytest.mark.parametrize("excess", [1e-2, 1e-4, 1e-6, 1e-9])
def test_just_above_the_threshold(excess):
    strength = 1 + sp.Rational(str(excess))
    found = rs.evaluate(rs.spikes(WIGNER + ell * v * v.T).overlap(v), {v: [1], ell: strength}, digits=20)
    assert str(found) == str(rs.evaluate(1 - 1 / strength**2, digits=20))


def test_any_rank_with_repeated_and_negative_spikes():
    U, L = rs.matrix("U", p, k), rs.symmetric("L", k)
    spikes, values = rs.spikes(WIGNER + U * L * U.T), {U: np.eye(60)[:, :5], L: [4, 2, 2, 0.5, -3], v: np.eye(60)[1]}
    found = rs.evaluate(spikes, values)
    assert [count for _, count in found] == [1, 2, 1]
    assert [place for place, _ in found] == pytest.approx([4.25, 2.5, -10 / 3])
    assert [rs.evaluate(spikes.location(i), values) for i in (2, 3, -1, -2)] == pytest.approx([2.5, 2, -10 / 3, -2])
    assert [rs.evaluate(spikes.overlap(v, i), values) for i in (0, 1)] == pytest.approx([0, 0.75])


def test_strengths_in_an_explicit_matrix():
    U = rs.matrix("U", p, 2)
    spikes = rs.spikes(WIGNER + U * sp.ImmutableMatrix([[ell, 0], [0, 3]]) * U.T)
    assert rs.evaluate(spikes.threshold(ell), {U: 2 * np.eye(40)[:, :2]}) == pytest.approx(1 / 4)


def test_a_spike_in_a_gap():
    # A population eigenvalue t goes to t + c t E[s/(t - s)].
    spikes = rs.spikes(rs.wishart("W", n, C + ell * v * v.T) / n)
    (found,) = rs.evaluate(spikes, {C: [1, 10], v: [1, 0], ell: 3, n: 40})
    assert found.location == pytest.approx(4 + 4 / 20 * (1 / 3 - 10 / 6) / 2)


@pytest.mark.parametrize(
    ("mean", "expected"),
    [([6**0.5, 0], (4.601852, 7.962766, 0.669751)), ([0, 6**0.5], (1.895374, 10.101664, 0.553555))],
)
def test_robust_weights_with_a_general_scatter(mean, expected):
    model = rs.RobustKernel(weight="2/(1+t)", texture="abs(student(1))", ratio="1/4")
    gamma, tau = sp.Rational(str(model.gamma())), rs.diagonal("tau", n, "abs(student(1))")

    def weight(t):
        # The root of v = u(x/(1 + x v/4)) at x = gamma t, for u = 2/(1 + t).
        x = gamma * t
        return 4 / (1 + x / 2 + sp.sqrt((1 + x / 2) ** 2 + 2 * x))

    X = v * j.T + rs.sqrt(C) * Z * rs.sqrt(tau)
    spikes, values = rs.spikes(X * tau.apply(weight) * X.T / n), {C: [1, 3], v: mean, j: [1, -1] * 4}
    quantities = spikes.threshold(rs.dot(v, v)), spikes.location(), spikes.right_overlap(j), spikes.edge()
    assert rs.evaluate(list(quantities), values) == pytest.approx((*expected, 7.083877), abs=1e-6)


def test_a_wishart_and_a_wigner_matrix_against_simulation():
    matrix = rs.wishart("W", n, C) / n + WIGNER / 2 + ell * v * v.T
    values = {C: np.linspace(0.5, 2, 300), v: np.full(300, 300**-0.5), n: 450, ell: 4}
    pairs = [np.linalg.eigh(draw) for draw in rs.draw(matrix, values, 12, seed=1)]
    spikes = rs.spikes(matrix)
    assert rs.evaluate(spikes.location(), values) == pytest.approx(np.mean([w[-1] for w, _ in pairs]), rel=0.025)
    overlaps = [(u[:, -1] @ values[v]) ** 2 for _, u in pairs]
    assert rs.evaluate(spikes.overlap(v), values) == pytest.approx(np.mean(overlaps), rel=0.025)


def test_an_unbounded_bulk_has_no_spike():
    X = v * j.T + Z * rs.sqrt(rs.diagonal("tau", n, "exponential(1)"))
    spikes, values = rs.spikes(X * X.T / n), {v: [3], j: np.ones(4)}
    assert rs.evaluate([spikes.threshold(rs.dot(v, v)), spikes.location()], values) == [np.inf, np.inf]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: rs.spikes(Z * Z.T), "no term of finite rank"),
        (lambda: rs.spikes(Z + v * j.T), "Y \\* Y.adjoint"),
        (lambda: PCA.threshold(n), "a strength is"),
        (lambda: PCA.overlap(j), "length p"),
        (lambda: PCA.location("top"), "index must be"),
    ],
)
def test_refusals_name_the_cause(call, reason):
    with pytest.raises(InputError, match=reason):
        call()


@pytest.mark.parametrize("strength", [3.0, 1e3, 3e6, 1e12, 1e30])
@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_any_scale_and_any_distance_from_the_bulk(strength, scale):
    spikes = rs.spikes(theta * WIGNER + ell * v * v.T)
    found = rs.evaluate([spikes.location(), spikes.overlap(v)], {v: [1], theta: scale, ell: scale * strength})
    assert found == pytest.approx([scale * (strength + 1 / strength), 1 - 1 / strength**2], rel=1e-11, abs=0)


def test_a_remote_spike_below_the_bulk_is_found_or_refused():
    spikes = rs.spikes(WIGNER - ell * v * v.T)
    assert rs.evaluate(spikes, {v: [1], ell: 1e60}) == [(pytest.approx(-1e60), 1)]
    with pytest.raises(NotComputable, match="too far from the bulk"):
        rs.evaluate(spikes, {v: [1], ell: 1e120})


def test_the_upper_edge_is_that_of_the_last_component_however_light():
    matrix, values = (
        rs.wishart("W", n, C) / n + ell * v * v.T,
        {C: rs.Blocks([1, 6], [9999, 1]), v: 0.01, n: 20000, ell: 1},
    )
    support = rs.spectrum(matrix, values).support()
    assert len(support) == 2 and rs.evaluate(rs.spikes(matrix).edge(), values) == pytest.approx(support[1][1])


def test_gaussian_directions_are_a_perturbation_too():
    directions = rs.gaussian_matrix("U", p, 3)
    found = rs.evaluate(rs.spikes(WIGNER + 2 * directions * directions.T / p), {p: 100})
    assert found == [(pytest.approx(2.5), 3)]


@pytest.mark.parametrize("scale", [1e-30, 1e-20, 1e20, 1e30])
def test_a_threshold_scales_with_the_covariance(scale):
    threshold = rs.spikes(rs.wishart("W", n, C + ell * v * v.T) / n).threshold(ell)
    values = {C: np.full(4, scale), v: np.full(4, 0.5), n: 16}
    assert rs.evaluate(threshold, values) == pytest.approx(scale / 2, rel=1e-13, abs=0)


def test_parallel_vectors_that_pull_down_have_no_threshold():
    w, values = rs.vector("w", p), {C: np.linspace(1, 2, 6), v: np.linspace(0.1, 0.6, 6), n: 12}
    spikes = rs.spikes(rs.wishart("W", n, C) / n - ell * (v * w.T + w * v.T))
    assert rs.evaluate(spikes.threshold(ell), values | {w: 0.7 * values[v]}) == np.inf


def test_a_spiked_canonical_correlation():
    """The strength multiplies a random matrix of the bulk. The values are those of Bao, Hu, Pan and Zhou."""
    w, Y = rs.vector("w", k), rs.gaussian_matrix("Y", k, n)
    X = Z + ell * v * w.T * Y
    spikes = rs.spikes((X * X.T).inv() * X * Y.T * (Y * Y.T).inv() * Y * X.T)
    values, a, b = {v: [1], w: [1, 0], n: 8}, 1 / 8, 1 / 4
    critical = np.sqrt(a * b / ((1 - a) * (1 - b)))
    assert rs.evaluate(spikes.threshold(ell), values) == pytest.approx(np.sqrt(critical / (1 - critical)))
    assert rs.evaluate(spikes.location(), values | {ell: 1}) == pytest.approx((1 + a) * (1 + b) / 2)
    assert len(str(spikes)) < 400
