"""rs.fluctuations against published limits, exact moments and NumPy. A small matrix stands for its repeats."""

import mpmath
import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.numeric.fluctuations.pointwise import Pointwise

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, theta, kappa, z = *sp.symbols("lambda theta", positive=True), sp.Symbol("kappa", real=True), sp.Symbol("z")
C, A, B, I = rs.covariance("C", p), rs.symmetric("A", p), rs.symmetric("B", p), sp.Identity(p)
u, v, T = rs.vector("u", p), rs.vector("v", p), rs.covariance("T", n)
Z, Y, W = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("Y", p, n), rs.wishart("W", n, C) / n
CIRCULAR, ANY = rs.gaussian_matrix("Z", p, n, field="complex"), rs.iid_matrix("Z", p, n, kurtosis=kappa)
UNIFORM, QPSK, SKEWED = (rs.iid_matrix("Z", p, n, entries=law) for law in ("uniform", "qpsk", "exponential(1)"))
HALF = {C: np.array([[2, 1], [1, 2]]), n: 4}
ALL = HALF | {A: [1, 2], B: np.array([[1, -1], [-1, 3]]), T: [0.5, 1.5] * 2, v: [1, 0], m: 8}


def sample(entries, root=None):
    root = rs.sqrt(C) if root is None else root
    return root * entries * entries.adjoint() * root / n


def two_resolvents(entries):
    Q = (sample(entries) + I / 2).inv()
    return rs.tr(Q * A * Q * B)


def fisher(law):
    X, Y = rs.iid_matrix("X", p, n, entries=law), rs.iid_matrix("Y", p, m, entries=law)
    return rs.logdet(I + X * X.T / n * (Y * Y.T / m).inv())


def capacity(entries):
    return rs.logdet(I + 10 * rs.sqrt(C) * entries * T * entries.adjoint() * rs.sqrt(C) / n)


X, Q = rs.sqrt(C) * Z, (sample(Z) + I / 2).inv()


def risk(noise):
    error = Q * X * (X.T * v + noise) / n - v
    return sp.sqrt(n) * rs.dot(error, C * error)


def masked():
    kept = rs.hadamard(rs.bernoulli_matrix("M", p, n, "1/2"), Z)
    return rs.logdet(I + kept * kept.T / n)


CHECKED = {
    "trace": (lambda: rs.tr(sample(Z)), 5, 0),
    "square": (lambda: rs.tr(sample(Z) ** 2), 321, 2.5),
    "log det": (lambda: rs.logdet(sample(Z)), 1.38629436, -0.346573590),
    "complex trace": (lambda: rs.tr(sample(CIRCULAR)), 2.5, 0),
    "complex square": (lambda: rs.tr(sample(CIRCULAR) ** 2), 160.5, 0),
    "complex log det": (lambda: rs.logdet(sample(CIRCULAR)), 0.693147181, 0),
    "uniform trace": (lambda: rs.tr(sample(UNIFORM)), 2.6, 0),
    "uniform square": (lambda: rs.tr(sample(UNIFORM) ** 2), 203.4, 0.1),
    "uniform log det": (lambda: rs.logdet(sample(UNIFORM)), 0.786294361, -0.0465735903),
    "Fisher": (lambda: fisher("gaussian"), 0.403489976, 0.0443444345),
    "uniform Fisher": (lambda: fisher("uniform"), 0.205633856, 0.00261115642),
    "two resolvents": (lambda: two_resolvents(Z), 18.0593932, 1.34755837),
    "uniform resolvents": (lambda: two_resolvents(UNIFORM), 14.0462988, 0.176733920),
    "risk": (lambda: risk(rs.gaussian("e", 0, sp.Identity(n) / 2)), 0.608834115, None),
    "risk without noise": (lambda: risk(sp.ZeroMatrix(n, 1)), 0.177951139, None),
    "averaged risk": (lambda: rs.tr(Q * C * Q) / 4 + p * rs.tr(Q * C * Q * sample(Z)) / (2 * n), 0.152010956, None),
    "capacity": (lambda: capacity(CIRCULAR), 0.556789878, 0),
    "QPSK capacity": (lambda: capacity(QPSK), 0.131349728, 0.212720075),
    "improper": (lambda: rs.logdet(I + sample((sp.sqrt(3) * Z + sp.I * Y) / 2)), 0.217036757, -0.0205779620),
    "mask": (masked, 0.224706989, None),
}


@pytest.mark.parametrize("name", CHECKED)
def test_checked_values(name):
    expression, variance, bias = CHECKED[name]
    result, values = rs.fluctuations(expression()), ALL | {p: 2}
    assert rs.evaluate(result.variance, values) == pytest.approx(variance, rel=5e-9)
    assert bias is None or rs.evaluate(result.bias, values) == pytest.approx(bias, rel=5e-9, abs=1e-12)


def test_the_kurtosis_sees_eigenvectors_and_the_root():
    result = rs.fluctuations(rs.tr(sample(UNIFORM) ** 2))
    for covariance in ([1, 3], rs.Blocks([1, 3], [500, 500])):
        given = {C: covariance, n: 2 * p}
        assert rs.evaluate([result.variance, result.bias], given) == pytest.approx([143.4, -0.5])
    with pytest.raises(rs.NotComputable, match="sees its eigenvectors"):
        rs.evaluate(result.variance, {C: "atoms([1, 3])", p: 2, n: 4})
    L = rs.matrix("L", p, p)
    variance = rs.fluctuations(rs.tr(L * UNIFORM * UNIFORM.T * L.T) / n).variance
    assert rs.evaluate(variance, {L: np.linalg.cholesky(HALF[C]), n: 4}) == pytest.approx(2.45)


def test_a_haar_projection():
    U = rs.haar("U", p, columns=m)
    variance = rs.fluctuations(rs.logdet(C + 2 * U * U.T)).variance
    assert rs.evaluate(variance, {C: [1, 3], m: 1}) == pytest.approx(0.0430321107, rel=5e-9)


def test_centring_shifts_the_mean():
    centring = sp.Identity(n) - rs.ones(n) * rs.ones(n).T / n
    centred, plain = rs.logdet(UNIFORM * centring * UNIFORM.T / (n - 1)), rs.logdet(UNIFORM * UNIFORM.T / n)
    result, sizes = rs.fluctuations(centred), {p: 10**10, n: 2 * 10**10}
    parts = [result.centre, result.bias, rs.equivalent(centred), rs.equivalent(plain)]
    centre, bias, limit, uncentred = map(sp.S, rs.evaluate(parts, sizes, digits=25))
    assert centre == limit and float(centre + bias - uncentred) == pytest.approx(-0.239720771, rel=5e-9)


def test_the_published_forms_of_a_sample_covariance():
    c, S = p / n, sample(ANY, I)
    result = rs.fluctuations([rs.tr(S), rs.tr(S**2), rs.logdet(S)])
    variances = (2 + kappa) * c, 4 * c**2 + 4 * (2 + kappa) * c * (1 + c) ** 2, kappa * c - 2 * sp.log(1 - c)
    biases = 0, (1 + kappa) * c, (sp.log(1 - c) - kappa * c) / 2
    for found, known in zip([*result.variance.unfolded, *result.bias.unfolded], [*variances, *biases], strict=True):
        assert sp.simplify(found - known) == 0
    assert sp.simplify(result.covariance.unfolded[2, 0] - (2 + kappa) * c) == 0
    assert len(repr(rs.fluctuations(rs.tr((W + lam * I).inv())).variance)) < 400


def test_any_digits_and_grids():
    variance = rs.fluctuations(rs.logdet(I + lam * sample(CIRCULAR, I))).variance
    with mpmath.workdps(60):
        # That of the capacity of a square channel, by Kamath and Hughes.
        known = -mpmath.log(1 - ((mpmath.sqrt(5) - 1) / (mpmath.sqrt(5) + 1)) ** 2)
        assert abs(mpmath.mpf(str(rs.evaluate(variance, {p: 9, n: 9, lam: 1}, digits=50))) - known) < 1e-49
    joint = rs.fluctuations([rs.tr(W), rs.logdet(W + lam * I)]).covariance
    table = rs.evaluate(joint, HALF | {lam: [0.5, 1, 2]})
    assert table.shape == (3, 2, 2) and table[1] == pytest.approx(rs.evaluate(joint, HALF | {lam: 1}))


def repeated(size):
    index, repeats = np.arange(size), np.eye(size // 2)
    return {
        C: np.kron(repeats, HALF[C]),
        A: 2.0 - 3 * (index % 2),
        u: 1.0 * (index < 2),
        v: np.eye(size)[0],
        n: 2 * size,
    }


x, D, points = rs.gaussian("x", v, C), rs.diagonal("D", n, "uniform(1, 2)"), rs.sample("s", n, v, C)
G = rs.iid_matrix("G", p, p, entries="uniform") / sp.sqrt(p)
EXACT = {
    "form of an inverse": lambda: rs.dot(u, W.inv() * v),
    "Hotelling": lambda: rs.dot(points.mean, points.covariance.inv() * points.mean),
    "n - 1": lambda: rs.logdet(points.covariance),
    "linear noise": lambda: rs.dot(x, W.inv() * u),
    "cancelled": lambda: rs.tr(A * (W - C) ** 2),
    "spiked": lambda: rs.dot(u, (rs.wishart("W", n, C + v * v.T) / n) ** 2 * v),
    "hidden spike": lambda: n * rs.tr(rs.wishart("W", n, C + 3 * v * v.T).inv()) / p,
    "random diagonal": lambda: rs.tr((Z * D * Z.T / n) ** 2),
    "random coefficient": lambda: rs.tr((W + rs.dot(u, W * u) * A) ** 2),
    "Wigner": lambda: rs.dot(v, (G + G.T + A) ** 3 * v),
    "QPSK and its transpose": lambda: rs.tr((QPSK * QPSK.T / n) ** 2 + sample(QPSK)),
    "skewed trace": lambda: rs.tr(sample(SKEWED) ** 2),
}


@pytest.mark.parametrize("name", EXACT)
def test_against_exact_moments(name):
    """The relative errors are of order 1/p, so twice that at 2p less that at p is of order 1/p^2."""
    expression = EXACT[name]()
    result, exact, ratios = rs.fluctuations(expression), [rs.expectation(expression), rs.variance(expression)], []
    for size in (100, 200):
        (centre, bias, variance), (mean, true) = (rs.evaluate(each, repeated(size)) for each in (result, exact))
        ratios.append(np.array([(mean - centre) / bias, true / variance], dtype=complex))
    assert 2 * ratios[1] - ratios[0] == pytest.approx([1, 1], abs=3e-3)


def test_a_mean_over_a_new_point_is_taken_exactly():
    errors = rs.mean_over(sp.Heaviside(-rs.dot(points.mean, x)), x), rs.mean_over(rs.dot(x, W * x), x)
    margin = rs.dot(points.mean, v) / sp.sqrt(2 * rs.dot(points.mean, C * points.mean))
    written = sp.erfc(margin) / 2, rs.tr(W * C) + rs.dot(v, W * v)
    found, known = (rs.evaluate(rs.fluctuations(each).variance, repeated(20)) for each in (errors, written))
    assert found == pytest.approx(known)


def test_a_complex_scalar():
    trace, values = rs.tr((W - z * I) ** 2), HALF | {z: 1 + 1j}
    parts = rs.fluctuations([sp.re(trace), sp.im(trace)]).law(values)
    assert rs.evaluate(rs.fluctuations(trace).variance, values) == pytest.approx(np.trace(parts.cov))
    with pytest.raises(rs.InputError, match="real scalars"):
        rs.fluctuations(trace).law(values)


def test_resolvents_on_a_contour_give_the_square():
    resolvent, turns = Pointwise([rs.tr((sample(UNIFORM) - z * I).inv())], z), np.exp(2j * np.pi * np.arange(64) / 64)
    nodes = 4 + 7 * turns
    weights = -7 * turns * nodes**2 / 64
    assert weights @ resolvent.covariance(0, 0, HALF, nodes, nodes) @ weights == pytest.approx(203.4)
    assert weights @ resolvent.bias(0, HALF, nodes) == pytest.approx(0.1)


SPIKE = {v: [1, 0], n: 4, theta: 3}
SPIKED = rs.wishart("W", n, I + theta * v * v.T) / n


@pytest.mark.parametrize(
    ("matrix", "known"),
    [
        (SPIKED, [30.2222222, 1.74149660, 0.254011809]),
        (sample(UNIFORM, rs.sqrt(I + theta * v * v.T)), [13.0962963, 0.466817838, 0.159137759]),
    ],
    ids=["Gaussian", "uniform"],
)
def test_a_spike_and_its_overlap(matrix, known):
    spikes = rs.spikes(matrix)
    covariance = rs.evaluate(rs.fluctuations([spikes.location(), spikes.overlap(v)]).covariance, SPIKE)
    assert 4 * covariance[np.triu_indices(2)] == pytest.approx(known, rel=5e-9)


def test_the_closed_forms_of_a_spike():
    result, ell = rs.fluctuations(rs.spikes(SPIKED).location()), 1 + theta
    variance, bias = (part.value.subs(rs.dot(v, v), 1) for part in (result.variance, result.bias))
    # Paul's variance, and Lawley's mean for a fixed p.
    assert sp.simplify(variance - 2 * ell**2 * (1 - p / (n * theta**2)) / n) == 0
    assert sp.simplify(bias.subs(p, 0) + ell / (n * theta)) == 0
    exact = bias.subs({theta: 3, p: 2, n: 4})
    assert abs(sp.S(rs.evaluate(result.bias, SPIKE, digits=30)) - exact) < 1e-30


def test_a_log_det_moves_with_its_own_spike():
    """Its term of finite rank is a form, which adds at leading order to its covariance with another form."""
    bulk = Z * Z.T / n + I
    scalars = rs.logdet(bulk + 3 * v * v.T), rs.logdet(bulk), sp.log(1 + 3 * rs.dot(v, bulk.inv() * v))
    whole, first, second, _ = rs.evaluate(rs.fluctuations([*scalars, rs.dot(v, bulk * v)]).covariance, ALL)[-1]
    assert whole == pytest.approx(first + second) and abs(second) > 0.01


def test_a_log_det_with_a_complex_signal_is_real():
    noise = CIRCULAR / sp.sqrt(n)
    scalars = [rs.logdet(I + x * x.adjoint()) for x in (noise + v * rs.vector("j", n).T, noise)]
    signal, bulk = rs.evaluate(rs.fluctuations(scalars).variance, ALL | {"j": [1, 0, 0, 1]})
    assert signal == pytest.approx(bulk)


def test_the_law_of_a_second_spike_beside_a_trace():
    size, values = 40, {p: 40, n: 160, u: np.eye(40)[0], v: np.eye(40)[1], C: np.linspace(0.5, 1.5, 40)}
    matrix = rs.wishart("W", n, C + 20 * u * u.T + 6 * v * v.T) / n
    law = rs.fluctuations([rs.spikes(matrix).location(1), rs.tr(matrix)]).law(values)
    scales = np.sqrt(values[C] + 20 * values[u] + 6 * values[v])
    data = scales[:, None] * np.random.default_rng(0).standard_normal((2000, size, 160))
    eigenvalues = np.linalg.eigvalsh(data @ data.mT / 160)
    draws = np.column_stack([eigenvalues[:, -2], eigenvalues.sum(axis=1)])
    white = np.linalg.solve(np.linalg.cholesky(law.cov), (draws - law.mean).T)
    # Four standard errors.
    assert abs(white.mean(axis=1)).max() < 0.09 and abs(np.cov(white) - np.eye(2)).max() < 0.13


U = rs.haar("U", p)
REFUSED = {
    "Haar matrix": lambda: rs.fluctuations(rs.tr(U * A * U.T * B)),
    "no moment of order 4": lambda: rs.fluctuations(rs.logdet(I + sample(rs.iid_matrix("Z", p, n, "student(3)")))),
    "no moment of order 8": lambda: rs.fluctuations(rs.tr(sample(rs.iid_matrix("Z", p, n, "student(6)")) ** 2)),
    "skewness .* variance": lambda: rs.fluctuations(rs.dot(w := v + SKEWED * rs.ones(n) / n, w)),
    "skewness .* bias": lambda: rs.fluctuations(rs.dot(v, sample(SKEWED) ** 3 * v)).bias,
    "not linear in the noise": lambda: rs.fluctuations(rs.dot(x, (v * v.T + I / p) * x)),
    "does not concentrate": lambda: rs.fluctuations(rs.dot(v, rs.wishart("W", 2, C) * v)),
    "vanishes to first order": lambda: rs.fluctuations(sp.sign(rs.tr(W))),
    "fluctuates by as much": lambda: rs.evaluate(
        rs.fluctuations(rs.dot(u, W * v) ** 2), {C: 1, u: [0, 1], v: [1, 0], n: 4}
    ),
    "few directions": lambda: rs.evaluate(rs.fluctuations(rs.dot(x, A * x)), {A: 200 * np.eye(200)[0], C: 1, v: 0}),
    "pass their own law on": lambda: rs.fluctuations(rs.dot(u, G * v)).law(repeated(50)),
    "not left the edge": lambda: rs.evaluate(rs.fluctuations(rs.spikes(SPIKED).location()), SPIKE | {theta: 0.5}),
    "square of a noise": lambda: rs.evaluate(rs.fluctuations(rs.spikes(SPIKED).overlap(u)), SPIKE | {u: [0, 1]}),
    "no fluctuation": lambda: rs.fluctuations(rs.spikes(SPIKED).edge()),
    "rs.fluctuations gives": lambda: rs.equivalent(rs.tr(W) - rs.tr(C)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_not_derived_is_refused_by_name(reason):
    with pytest.raises(rs.NotComputable, match=reason):
        REFUSED[reason]()


def test_blocks_stand_for_the_arrays_that_they_repeat():
    result = rs.fluctuations(rs.dot(v, (sample(UNIFORM) + I).inv() * v))
    blocks = {C: rs.Blocks([1, 3], [2, 4]), v: rs.Blocks([1, 0.5], [1, 5]), n: 12}
    arrays = {C: [1, 1, 3, 3, 3, 3], v: [1, 0.5, 0.5, 0.5, 0.5, 0.5], n: 12}
    assert rs.evaluate(result, blocks) == pytest.approx(rs.evaluate(result, arrays))


def test_bad_input():
    with pytest.raises(rs.InputError, match="no law has this excess kurtosis"):
        rs.evaluate(rs.fluctuations(rs.tr(sample(ANY))), HALF | {kappa: -3})
    with pytest.raises(rs.InputError, match="evaluate them first"):
        sp.sqrt(rs.fluctuations([rs.tr(W), rs.tr(W * W)]).variance)


def test_a_missing_bias_is_named_in_print():
    assert "No bias is given: the skewness" in repr(rs.fluctuations(rs.dot(v, sample(SKEWED) * v)))
