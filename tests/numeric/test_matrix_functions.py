"""Functions of matrices: as written against SciPy, and their limits against NumPy and the Marchenko-Pastur density."""

import pickle

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
t, sigma, ell = sp.symbols("t sigma ell", positive=True)
x = sp.Symbol("x", real=True)
C, A, I, b = rs.covariance("C", p), rs.symmetric("A", p), sp.Identity(p), rs.vector("b", p)
X, G = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p)
S, H, W = X * X.T / n, (G + G.T) / sp.sqrt(2 * p), rs.wishart("W", n, C)
FILTER = rs.matrix_function(lambda s: (1 - sp.exp(-t * s)) / s, S)
ERROR = FILTER * X * (X.T * b + sigma * rs.gaussian("e", 0, sp.Identity(n))) / n - b
RISK = rs.dot(ERROR, C * ERROR)


def white(size):
    return {C: 1, p: 100, n: size, b: 0.1, sigma: "1/2"}


def over_marchenko_pastur(f, ratio):
    """The integral against the density, without the atom."""
    a, c = (1 - mp.sqrt(ratio)) ** 2, (1 + mp.sqrt(ratio)) ** 2
    return mp.quad(lambda s: f(s) * mp.sqrt((c - s) * (s - a)) / (2 * mp.pi * ratio * s), [a, (a + c) / 2, c])


def white_risk(time, ratio):
    def terms(s):
        return mp.exp(-2 * time * s) + ratio * mp.expm1(-time * s) ** 2 / (4 * s)

    return over_marchenko_pastur(terms, ratio) + max(0, 1 - 1 / ratio)


def test_draw_and_evaluate_apply_the_function():
    M = np.array([[2.0, 1], [1, 3]])
    assert np.allclose(rs.evaluate(sp.exp(-t * A), {A: M, t: 0.3}), scipy.linalg.expm(-0.3 * M))
    assert np.allclose(rs.evaluate(sp.exp(sp.I * A), {A: M}), scipy.linalg.expm(1j * M))
    assert np.allclose(rs.evaluate(sp.log(C * A), {A: M, C: [1.0, 2]}), scipy.linalg.logm(np.diag([1, 2]) @ M))
    assert str(rs.evaluate(rs.tr(sp.log(A)), {A: M}, digits=30)) == str(sp.log(5).evalf(30))
    assert rs.evaluate(rs.tr(sp.log(A)), {A: [2, 3]}) == sp.log(2) + sp.log(3)
    values = {C: [1, 2, 3, 4], n: 2, t: 0.7}
    matrices, decays, filters = rs.draw([S, sp.exp(-t * S), FILTER], values, 3, seed=0)
    for matrix, decay, found in zip(matrices, decays, filters, strict=True):
        assert np.allclose(decay, scipy.linalg.expm(-0.7 * matrix))
        # The corner of this exponential is the integral of exp(-s S), which a singular S has too.
        block = np.block([[-matrix, np.eye(4)], [np.zeros((4, 8))]])
        assert np.allclose(found, scipy.linalg.expm(0.7 * block)[:4, 4:])


def test_printing():
    assert str(sp.exp(-A)) == "exp(-A)"
    assert str(rs.matrix_function("1/(1 + t^2)", A)) == "matrix_function(lambda t: 1/(t**2 + 1), A)"
    assert rs.latex(rs.matrix_function(lambda s: sp.exp(-t * s), A)) == r"\left[e^{- t x}\right]_{x = A}"
    limit = rs.equivalent(rs.tr(sp.exp(-t * S)) / p)
    assert "contour(exp(-t*z)*tr(R)/p, z)" in str(limit) and r"\oint" in limit.latex()


@pytest.mark.parametrize("size", [200, 50])
def test_gradient_flow_at_every_time(size):
    times = np.array([1e-20, 0.3, 30, 1e12])
    found = rs.evaluate(rs.equivalent(RISK), white(size) | {t: times})
    assert found == pytest.approx([float(white_risk(time, mp.mpf(100) / size)) for time in times], rel=1e-11)


def test_digits():
    with mp.workdps(28):
        expected = white_risk(2, mp.mpf(2)), over_marchenko_pastur(mp.sqrt, mp.mpf(2))
        found = rs.evaluate(rs.equivalent([RISK, rs.tr(rs.sqrt(S)) / p]), white(50) | {t: 2}, digits=20)
        assert [*map(str, found)] == [mp.nstr(each, 20, strip_zeros=False) for each in expected]


def test_gradient_descent_in_numpy():
    rng, spectrum, signal = np.random.default_rng(0), np.resize([1.0, 3], 100), np.linspace(0, 0.2, 100)
    data = np.sqrt(spectrum)[:, None] * rng.normal(size=(60, 100, 80))
    labels, w = np.vecmat(signal, data) + 0.5 * rng.normal(size=(60, 80)), np.zeros((60, 100))
    for _ in range(400):
        w += np.matvec(data, labels - np.vecmat(w, data)) / 80 / 400
    risks = (w - signal) ** 2 @ spectrum
    limit = rs.evaluate(rs.equivalent(RISK), {C: spectrum, b: signal, n: 80, sigma: 0.5, t: 1})
    assert abs(risks.mean() - limit) < 4 * risks.std() / 60**0.5 < 0.1 * limit


def test_the_best_stopping_time():
    def slope(time):
        return float(
            over_marchenko_pastur(lambda s: (0.25 - (2 * s + 0.25) * mp.exp(-time * s)) * mp.exp(-time * s), 0.5)
        )

    best = rs.optimum(limit := rs.equivalent(RISK), t, white(200)).argument
    assert slope(best * (1 - 1e-9)) < 0 < slope(best * (1 + 1e-9))
    assert rs.evaluate(rs.derivative(limit, t), white(200) | {t: 1}) == pytest.approx(slope(1), rel=1e-10)


@pytest.mark.parametrize("strength", [4, -0.9])
def test_a_form_sees_a_spike(strength):
    """The spike and its overlap are known, and the bulk takes the rest of the vector."""
    spiked = rs.wishart("W", n, I + sp.Rational(str(strength)) * b * b.T) / n
    place = (1 + strength) * (1 + 0.5 / strength)
    overlap = (1 - 0.5 / strength**2) / (1 + 0.5 / strength)
    bulk = over_marchenko_pastur(lambda s: mp.log(s) * 0.5 * (1 + strength) / (strength * (place - s)), mp.mpf(0.5))
    found = rs.evaluate(rs.equivalent(rs.dot(b, sp.log(spiked) * b)), white(200))
    assert found == pytest.approx(overlap * np.log(place) + float(bulk), rel=1e-11)


def test_singular_points_near_the_support():
    ratio, values = 100 / 101, {C: 1, p: 100, n: 101}
    found = rs.evaluate(rs.equivalent(rs.tr(sp.log(S)) / p), values)
    assert found == pytest.approx((ratio - 1) / ratio * np.log(1 - ratio) - 1, rel=1e-11)
    # A kink and a pole in a gap. The two halves are mirror images.
    values = {A: rs.Blocks([-5, 5], [50, 50])}
    parts = [rs.matrix_function(text, H + A) for text in ("abs(t)", "max(t, 0)", "1/(t - 1)")]
    parts = [rs.tr(matrix) / p for matrix in (*parts, (H + A - I).inv())]
    whole, half, pole, resolvent = rs.evaluate(rs.equivalent(parts), values)
    assert (
        whole == pytest.approx(2 * half, rel=1e-12) and 5 < whole < 5.1 and pole == pytest.approx(resolvent, rel=1e-11)
    )


def test_a_bulk_that_all_but_touches_the_atom():
    values = {C: rs.Blocks([1e-11, 1], [75, 25]), n: 50}
    found = rs.evaluate(
        rs.equivalent([rs.tr(rs.matrix_function("1/(1 + t)", S)) / p, rs.tr((I + S).inv()) / p]), values
    )
    assert found[0] == pytest.approx(found[1], rel=1e-11)


def test_a_function_of_a_fixed_matrix_is_one_more_fixed_matrix():
    values, written = {A: np.linspace(-1, 1, 8), n: 16, C: 1}, rs.covariance("E", p)
    limits = (rs.equivalent(rs.tr(sp.exp(-S - shift)) / p) for shift in (sp.exp(t * A), written))
    first, second = (rs.evaluate(limit, values | {t: 2, written: np.exp(2 * values[A])}) for limit in limits)
    assert first == pytest.approx(second, rel=1e-12)


def test_a_result_is_like_any_other_equivalent():
    limit, values = rs.equivalent(rs.tr(sp.exp(-t * S)) / p), {C: np.array([1.0, 3]), n: 4, t: 1}
    value = rs.evaluate(limit, values)
    assert rs.evaluate(pickle.loads(pickle.dumps(limit)), values) == pytest.approx(value, rel=1e-13)
    assert rs.evaluate(2 * limit.subs(t, 1), values) == pytest.approx(2 * value, rel=1e-13)
    assert "tr(Q)" in str(limit.rename(R="Q")) and limit.orders == (0, -1, -1)
    values[C] *= 2
    assert rs.evaluate(limit, values | {t: 0.5}) == pytest.approx(value, rel=1e-12)
    d = rs.Derivation("mine")
    d.check_equivalent(limit, {C: "atoms([1, 3])", n: 2 * p, t: 1}, sizes=(4, 8, 16, 32))
    assert [result.verdict for result in d.verify()] == ["confirmed"]


def test_fluctuations_have_the_checked_values():
    root, blocks = rs.fluctuations(rs.tr(rs.sqrt(W / n))), rs.Blocks([[[2, 1], [1, 2]]], [40])
    found = rs.evaluate([root.variance, root.bias], {C: blocks, n: 40})
    assert found == pytest.approx([1.04648687, -0.142353636], rel=1e-8) and "contour(" in str(root)
    wigner = pickle.loads(pickle.dumps(rs.fluctuations(rs.tr(sp.exp(A + H)))))
    found = rs.evaluate([wigner.variance, wigner.bias], {A: [-1, 1]})
    assert found == pytest.approx([21.2334681, 1.09805702], rel=1e-8)


def test_fluctuations_agree_with_those_of_rational_twins():
    Y = rs.sqrt(C) * rs.iid_matrix("Y", p, n, entries="uniform")
    M, values = Y * Y.T / n, {C: [1, 3], b: [0.6, 0.8], n: 4}
    twins = [(rs.tr(sp.log(M)), rs.matrix_function("1/(1 + t)", M)), (rs.logdet(M), (I + M).inv())]
    results = [rs.fluctuations([trace / rs.tr(M), rs.dot(b, inverse * b)]) for trace, inverse in twins]
    found, expected = (rs.evaluate([F.bias, F.covariance], values) for F in results)
    assert found[0] == pytest.approx(expected[0], rel=1e-10) and found[1] == pytest.approx(expected[1], rel=1e-10)


def test_the_variance_of_a_trace_prints_as_a_logarithm_whose_integral_is_its_value():
    Y = rs.iid_matrix("Y", p, n, entries="uniform")
    variance, sizes = rs.fluctuations(rs.tr(sp.exp(-Y * Y.T / n))).variance, {p: 100, n: 200}
    integrand, *variables = variance.unfolded.subs(sizes).args
    assert integrand.has(sp.log) and len(str(variance)) < 500
    steps = 3 * np.exp(2j * np.pi * np.arange(64) / 64)
    known = dict(zip(variables, [1.5 + steps[:, None], 1.5 + steps], strict=True))
    for equation in variance.equations:
        (point,), delta = equation.free_symbols & set(variables), 0
        update = sp.lambdify([equation.lhs, point], equation.rhs.subs(sizes))
        for _ in range(100):
            delta = update(delta, known[point])
        known[equation.lhs] = delta
    total = steps @ sp.lambdify(list(known), integrand)(*known.values()) @ steps / 64**2
    assert total == pytest.approx(rs.evaluate(variance, sizes), rel=1e-10)


def test_two_functions_in_a_trace_fluctuate_as_their_product_does():
    values = {C: [1, 3], A: [1, 1], n: 1}
    found = rs.evaluate(rs.fluctuations(rs.tr(rs.sqrt(S) * A * rs.sqrt(S) * C)), values)
    assert found == pytest.approx(rs.evaluate(rs.fluctuations(rs.tr(S * C)), {C: [1, 3], n: 1}), rel=1e-9, abs=1e-9)


def test_a_long_gradient_flow_fluctuates_as_least_squares_does():
    error = X * (X.T * X).inv() * (X.T * b + sigma * rs.gaussian("e", 0, sp.Identity(n))) - b
    least, flow = (rs.fluctuations(risk).variance for risk in (rs.dot(error, C * error), RISK))
    assert rs.evaluate(flow, white(50) | {t: 300}) == pytest.approx(rs.evaluate(least, white(50)), rel=1e-6)
    with pytest.raises(rs.NotComputable, match="drop digits"):
        rs.evaluate(flow, white(50) | {t: 300}, digits=20)


def test_three_functions_in_a_product():
    three, one = rs.tr(sp.exp(sp.I * S) * A * sp.exp(-sp.I * S) * A * sp.cos(S) * C), rs.tr(sp.cos(S) * C)
    found = rs.evaluate([rs.equivalent(three), rs.equivalent(one)], {C: [1, 3], A: [1, 1], n: 4})
    assert found[0] == pytest.approx(found[1], rel=1e-8)


@pytest.mark.parametrize(
    ("expr", "size", "message"),
    [
        (rs.tr(sp.log(S)), 50, "singular here"),
        (rs.tr(sp.log(S)), 100, "no contour"),
        (rs.tr(rs.matrix_function("1/(t - 1)", S)), 200, "no contour"),
        (rs.tr(rs.matrix_function("abs(t - 1)", S)), 200, "no contour"),
        (rs.tr(rs.matrix_function("exp(-10^6*(t - 1)^2)", S)), 200, "no contour"),
        (rs.tr(sp.log(H)), 200, "not real"),
        (rs.tr(sp.exp(G / sp.sqrt(p))), 200, "must be real"),
        (rs.tr(sp.sin(H)), 200, "cancels"),
        (rs.tr(sp.exp(-S)) - sp.Rational("0.452") * p, 200, "cancels"),
        (rs.tr(sp.exp(rs.hadamard(A, S))), 200, "a mask"),
        (rs.tr(sp.exp(W)), 200, "grows"),
        (rs.tr((sp.exp(S) + C).inv()), 200, "inside an inverse"),
        (rs.tr(sp.exp(-S * p / rs.tr(S))), 200, "random parameter"),
        (rs.tr((sp.exp(S) * C) ** 5), 200, "at most 4"),
    ],
)
def test_refusals(expr, size, message):
    with pytest.raises(rs.NotComputable, match=message):
        rs.evaluate(rs.equivalent(expr), white(size))


@pytest.mark.parametrize(
    ("function", "matrix", "message"),
    [(np.exp, S, "NumPy"), ("exp(-s)", S, "unknown name"), (sp.exp(-t), S, "callable"), (sp.exp, X, "square")],
)
def test_bad_input(function, matrix, message):
    with pytest.raises(rs.InputError, match=message):
        rs.matrix_function(function, matrix)


def test_a_spectrum_is_a_law():
    def mean(integrand, law, digits=None):
        return rs.evaluate(rs.Mean(integrand, x, law), digits=digits)

    thin, square, wide = (rs.SampleCovariance(1, ratio) for ratio in ("1/2", 1, 2))
    assert str(mean(sp.log(x), thin, 30)) == str((sp.log(2) - 1).evalf(30))
    assert mean(sp.Heaviside(x - 1), thin) == pytest.approx(1 - thin.cdf(1), rel=1e-12)
    assert mean(sp.log(x), square) == pytest.approx(-1, rel=1e-12)
    assert mean(sp.sqrt(x) + 1 / (x + 1), wide) == pytest.approx(
        0.5 + float(over_marchenko_pastur(lambda s: mp.sqrt(s) + 1 / (s + 1), 2)), rel=1e-12
    )
    assert mean(x**2, rs.SampleCovariance("exponential(1)", "1/2")) == pytest.approx(2.5, rel=1e-11)
    wigner = rs.spectrum(H, {p: 100})
    assert mean(x**3, wigner) == 0 and mean(abs(x), wigner) == pytest.approx(8 / (3 * np.pi), rel=1e-12)
    for integrand, law in (1 / x, square), (sp.log(x), wide), (sp.sqrt(x), wigner):
        with pytest.raises(rs.NotComputable, match="diverges"):
            mean(integrand, law)


@pytest.mark.parametrize("expr", [rs.tr(S * sp.log(S)), rs.tr(sp.exp(-S) * A) / rs.tr(S)])
def test_fluctuations_with_several_integrals_print(expr):
    found = rs.fluctuations(expr)
    assert "centre" in str(found) and "oint" in found.latex() and found.steps
    assert len(str(found)) < 2500
