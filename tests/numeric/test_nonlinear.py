"""Functions of the entries: known limits, draws of the real function, and what must be refused."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.spatial.distance import cdist

import rmtsym as rs
from rmtsym import entrywise

d, N, n, m = sp.symbols("d N n m", positive=True, integer=True)
lam, gain = sp.symbols("lambda g", positive=True)
I, ones = sp.Identity, rs.ones
W, X, Z = rs.gaussian_matrix("W", N, d), rs.gaussian_matrix("X", d, n), rs.gaussian_matrix("Z", d, n)
W2, G = rs.gaussian_matrix("W2", m, N), rs.gaussian_matrix("G", n, n)
beta, mu, j, x = rs.vector("beta", d), rs.vector("mu", d), rs.vector("j", n), rs.gaussian("x", 0, I(d))
C, D, A = rs.covariance("C", d), rs.symmetric("D", n), rs.matrix("A", N, d)
M, y = W * X / sp.sqrt(d), X.T * beta + rs.gaussian("e", 0, I(n)) / 2
CENTRED_ABS, TENTH = "abs(t) - sqrt(2/pi)", sp.Rational(1, 10)
SIZES, SMALL = {d: 400, N: 600, n: 800}, {d: 100, N: 150, n: 200}
RNG = np.random.default_rng(0)
WEIGHTS = RNG.standard_normal((150, 100))


def resolvent(features):
    rows, cols = features.shape
    return rs.tr((features * features.T / cols + TENTH * I(rows)).inv()) / rows


def kernel(function, points=X, diagonal=False):
    K = entrywise(function, points.T * points / sp.sqrt(d)) / sp.sqrt(d)
    return K if diagonal else K - rs.diagonal_part(K)


def gram(features):
    return features * features.T / features.cols


def limit(expression, values, digits=None):
    return rs.evaluate(rs.equivalent(expression), values, digits)


def test_draws_and_values_use_the_real_function():
    found, plain = rs.draw([entrywise("t*step(abs(t) - 1)", M), M], {d: 3, N: 4, n: 5}, 2, seed=0)
    assert np.array_equal(found, plain * (abs(plain) > 1))
    assert rs.evaluate(rs.tr(entrywise("relu", A) * A.T), {A: [[1, -2], [3, 0]]}) == 10
    assert np.allclose(rs.evaluate(entrywise(sp.cos, A), {A: WEIGHTS}), np.cos(WEIGHTS))
    assert entrywise("2*t", M) == 2 * M and entrywise("abs", entrywise("tanh", M)) == entrywise("abs(tanh(t))", M)


@pytest.mark.parametrize("function", ["x", "t +", 3, np.tanh, lambda t: sp.I * t, lambda t: t * W])
def test_a_bad_function(function):
    with pytest.raises(rs.InputError):
        entrywise(function, M)


def test_one_layer():
    found = rs.equivalent(resolvent(entrywise("tanh(t)", M)))
    assert rs.evaluate(pickle.loads(pickle.dumps(found)), SIZES) == pytest.approx(4.959259999, abs=1e-9)
    assert str(rs.evaluate(found, SIZES, digits=20)) == "4.9592599992890535291"
    assert [step.label for step in found.steps if "Gaussian equivalence" in step.text] == ["assumed"]
    assert len(repr(found).splitlines()) < 12


def test_a_coefficient_has_the_digits_that_sympy_asks_for():
    mean_square = rs.equivalent(rs.tr(gram(entrywise("tanh", M))) / N).value
    assert str(sp.N(mean_square, 20)) == "0.39429449039784117442"


def test_two_layers():
    features = entrywise("tanh", W2 * entrywise("tanh", M) / sp.sqrt(N))
    assert limit(resolvent(features), SIZES | {m: 400}) == pytest.approx(5.389394251, abs=1e-9)


@pytest.mark.parametrize(("function", "expected"), [("tanh", 0.5434065613), ("relu", 0.9760630632)])
def test_risk_with_an_intercept(function, expected):
    F, centring = entrywise(function, M), I(n) - ones(n) * ones(n).T / n
    w = (F * centring * F.T / n + lam * I(N)).inv() * F * centring * y / n
    score = rs.dot(w, entrywise(function, W * x / sp.sqrt(d)) - F * ones(n) / n) + rs.dot(ones(n), y) / n
    risk = rs.equivalent(rs.mean_over((score - rs.dot(x, beta)) ** 2, x) + sp.Rational(1, 4))
    values = {N: 500, n: 750, lam: 0.01, beta: np.full(250, 250**-0.5)}
    assert rs.evaluate(risk, values) == pytest.approx(expected, abs=1e-9)
    assert len(repr(risk)) < 1500


def test_the_sign_kernel():
    spikes = rs.spikes(kernel("sign(t)", mu * j.T + X))
    found = rs.evaluate([spikes.location(), spikes.overlap(j)], {mu: np.eye(200)[0] * 2**0.5, j: [1, -1] * 200})
    assert found == pytest.approx([5.338059504, 0.5621927286], abs=1e-9)


@pytest.mark.parametrize(("points", "expected"), [(X, 2.900833018), (X * D, 4.280676787)])
def test_the_norms_make_two_spikes(points, expected):
    spikes = rs.spikes(kernel(CENTRED_ABS, points))
    values = {d: 400, n: 1600, D: rs.Blocks([1.1**0.5, 0.9**0.5], [800, 800])}
    top, least = rs.evaluate([spikes.location(), spikes.location(-1)], values)
    assert (top - least) / 2 == pytest.approx(expected, abs=1e-9)


def test_the_spikes_of_features():
    relu = rs.spikes(gram(entrywise("relu", M))).location()
    assert rs.evaluate(relu, SIZES) == pytest.approx(600 / (2 * np.pi), rel=0.01)
    # Rows of signs have one norm, so only the points make a spike.
    signs = rs.iid_matrix("S", N, d, entries="rademacher")
    spikes = rs.spikes(gram(entrywise(CENTRED_ABS, signs * X / sp.sqrt(d))))
    found = rs.evaluate([spikes.location(), spikes.location(1)], {d: 300, N: 1200, n: 1200})
    assert found == pytest.approx([2.1037, 1.4535], abs=1e-4)


def test_the_spike_of_fixed_weights_stands_apart():
    values = {A: WEIGHTS / np.linalg.norm(WEIGHTS, axis=1, keepdims=True), n: 600}
    matrix = gram(entrywise(CENTRED_ABS, A * X))
    spikes, drawn = rs.spikes(matrix), np.linalg.eigvalsh(rs.draw(matrix, values, 8, seed=0)).mean(axis=0)
    assert rs.evaluate([spikes.location(), spikes.location(1)], values) == pytest.approx(drawn[:-3:-1], rel=0.04)


def test_unequal_covariances():
    values = SIZES | {D: np.repeat([0.25, 1.75], 400) ** 0.5}
    assert limit(resolvent(entrywise("tanh", M * D)), values) == pytest.approx(5.29555, abs=1e-5)


def test_the_residuals_of_one_argument_are_correlated():
    """E |z| max(z, 0) is 1/2. With independent residuals it would be 1/pi."""
    both = rs.tr(entrywise("abs", M) * entrywise("relu", M.T)) / (N * n)
    assert limit(both, SIZES) == pytest.approx(0.5)
    apart = limit(resolvent(entrywise("tanh", M) - entrywise("sign", 2 * M)), SIZES)
    assert apart == pytest.approx(limit(resolvent(entrywise("tanh(t) - sign(t)", M)), SIZES), rel=1e-10)


def test_a_kernel_of_small_entries_is_linear_with_another_ridge():
    def risk(K, k):
        return rs.mean_over((rs.dot(k, (K + lam * I(n)).inv() * y) - rs.dot(x, beta)) ** 2, x)

    values = {n: 200, beta: np.full(100, 0.1)}
    found = limit(risk(entrywise("exp", X.T * X / d), entrywise("exp", X.T * x / d)), values | {lam: 0.1})
    assert found == pytest.approx(limit(risk(X.T * X / d, X.T * x / d), values | {lam: 0.1 + np.e - 2}), rel=1e-10)


def test_the_kernel_models_agree_where_both_apply():
    """They expand the kernel by another route, and take off what its diagonal adds."""
    points, centring = mu * j.T + X, I(n) - ones(n) * ones(n).T / n
    spike = rs.spikes(centring * entrywise("exp", points.T * points / d) * centring).location()
    model = rs.KernelClustering("exp(t)", 2000, (2000, 2000), mean_gap2=8, argument="inner")
    found = rs.evaluate(spike, {mu: rs.Blocks([2**0.5, 0], [1, 1999]), j: rs.Blocks([1, -1], [2000, 2000])})
    assert found - (np.e - 1) == pytest.approx(model.spike(), rel=1e-9)


def gaussian_kernel(*points):
    return entrywise("exp(-t/2)", rs.squared_distances(*points) / d)


def test_distances_and_cosines():
    left, right = WEIGHTS[:5, :3], WEIGHTS[5:10, :4]
    B = rs.matrix("B", N, n)
    distances, cosines = (rs.evaluate(f(A, B), {A: left, B: right}) for f in (rs.squared_distances, rs.cosines))
    assert np.allclose(distances, cdist(left.T, right.T) ** 2)
    assert np.allclose(cosines, 1 - cdist(left.T, right.T, "cosine"))
    with pytest.raises(rs.InputError, match="one dimension"):
        rs.squared_distances(W, X)


@pytest.mark.parametrize(
    ("matrix", "argument"), [("centred", "distance"), ("laplacian", "distance"), ("plain", "cosine")]
)
def test_a_kernel_of_norms_has_the_spike_of_the_clustering_model(matrix, argument):
    points, centring = mu * j.T + X, I(n) - ones(n) * ones(n).T / n
    K = gaussian_kernel(points) if argument == "distance" else entrywise("exp(t)", rs.cosines(points))
    roots = rs.diagonal_part(K * ones(n) * ones(n).T) ** sp.Rational(-1, 2)
    written = {"centred": centring * K * centring, "laplacian": n * roots * K * roots / sp.E, "plain": K}[matrix]
    kernel, shift = ("exp(-t/2)", 1 - 1 / np.e) if argument == "distance" else ("exp(t)", np.e - 1)
    model = rs.KernelClustering(kernel, 400, (400, 400), mean_gap2=8, matrix=matrix, argument=argument, regime=1)
    spikes, index = rs.spikes(written), int(matrix != "centred")
    values = {mu: np.eye(400)[0] * 2**0.5, j: [1, -1] * 400}
    found = rs.evaluate([spikes.location(index), spikes.overlap(j, index)], values)
    assert found == pytest.approx([model.spike() + shift, model.alignment()], rel=1e-9)


def test_norms_that_scale_a_kernel_make_a_spike():
    norms, centring = rs.diagonal_part(X.T * X / d), I(n) - ones(n) * ones(n).T / n
    matrix = centring * norms * entrywise("3 + exp(t)", X.T * X / d) * norms * centring
    # The constant 4 makes 4 s s', of norm 16, and the R-transform of the Gram matrix is 1/(1 - 2 w).
    found = rs.evaluate(rs.spikes(matrix).location(), {d: 2000, n: 4000})
    assert found == pytest.approx(16 + 1 / (1 - 2 / 16) + np.e - 2, rel=1e-9)
    with pytest.raises(rs.NotComputable, match="centring makes a spike"):
        rs.spikes(centring * norms * gram(entrywise("relu", M.T)) * norms * centring)


def test_classes_with_unequal_covariances_under_a_smooth_kernel():
    """Along the classes, the square adds its factor times n tr dC^2/(4 p^2) to the diagonal's 9."""
    other = rs.covariance("B", d)
    points = sp.BlockMatrix([[rs.sqrt(C) * X, rs.sqrt(other) * rs.gaussian_matrix("Y", d, m)]])
    K, signs = entrywise("t + 8*t^2", points.T * points / d), rs.vector("v", n + m)
    values = {n: 300, m: 300, C: np.repeat([0.4, 1.6], 300), other: np.repeat([1.6, 0.4], 300)}
    found = limit(rs.dot(signs, K * signs) / (n + m), values | {signs: np.repeat([1, -1], 300)})
    assert found == pytest.approx(9 + 8 * 1.2**2 / 4, rel=1e-9)
    # The diagonal varies by 17 times a norm's deviation, and draws put the second spike 10% above its limit.
    with pytest.raises(rs.NotComputable, match="follow its tangent"):
        rs.evaluate(rs.spikes(K).location(1), values)


def test_ridge_regression_with_a_kernel_of_distances():
    """It is linear regression, with the slope -2 f' and the ridge that the diagonal adds."""

    def risk(K, k):
        return rs.mean_over((rs.dot(k, (K + lam * I(n)).inv() * y) - rs.dot(x, beta)) ** 2, x)

    values = {n: 200, beta: np.full(100, 0.1)}
    found = limit(risk(gaussian_kernel(X), gaussian_kernel(X, x)), values | {lam: 0.1})
    assert found == pytest.approx(limit(risk(X.T * X / d, X.T * x / d), values | {lam: 1.1 * np.e - 2}), rel=1e-10)


def training_error(kernel_matrix):
    labels = rs.vector("labels", N)
    return rs.dot(labels, (kernel_matrix / N + TENTH * I(N)) ** -2 * labels) / (100 * N)


GIVEN = {A: WEIGHTS / 10, n: 80, "labels": np.sign(WEIGHTS[:, 0] + 1)}


@pytest.mark.parametrize("function", ["relu", "cos"])
def test_features_of_given_data_are_the_extreme_learning_machine(function):
    F, machine = entrywise(function, A * X), rs.ExtremeLearningMachine(function)
    expected = machine.outputs(GIVEN[A], GIVEN["labels"], GIVEN[A][:1], neurons=80, ridge=0.1).train_mse
    assert limit(training_error(F * F.T), GIVEN) == pytest.approx(expected, rel=1e-10)


def test_random_fourier_features():
    cosines, sines = (entrywise(function, A * X) for function in ("cos", "sin"))
    error = training_error(cosines * cosines.T + sines * sines.T)
    assert limit(error, GIVEN) == pytest.approx(rs.draw(error, GIVEN, 60, seed=0).mean(), rel=0.035)
    with pytest.raises(rs.NotComputable, match="one even and one odd"):
        rs.equivalent(training_error(cosines * cosines.T + gram(entrywise("abs", A * X))))


def test_a_risk_with_a_mean_in_the_labels_is_short():
    """The constant feature fits that mean, so the risk is the one without it, but for terms of order 1/d."""

    def risk(mean):
        weights = (gram(RELU) + lam * I(N)).inv() * RELU * (X.T * beta + mean * ones(n)) / n
        score = rs.dot(weights, entrywise("relu", W * x / sp.sqrt(d)))
        return rs.equivalent(rs.mean_over((score - rs.dot(beta, x) - mean) ** 2, x))

    found, values = risk(1), {N: 4000, n: 6000, lam: 0.01, beta: np.full(2000, 2000**-0.5)}
    assert len(repr(found).splitlines()) < 16
    assert rs.evaluate(found, values) == pytest.approx(rs.evaluate(risk(0), values), abs=1 / 2000)


def test_a_parameter_of_the_function():
    found = rs.equivalent(resolvent(entrywise(lambda t: sp.Max(t, gain * t), M)))
    values = rs.evaluate(found, SIZES | {gain: np.array([1, 0.1999, 0.2001])})
    assert values[0] == pytest.approx(limit(resolvent(M), SIZES), rel=1e-10)
    slope = rs.evaluate(rs.derivative(found, gain), SIZES | {gain: 0.2})
    assert slope == pytest.approx((values[2] - values[1]) / 2e-4, rel=1e-6)


def tangent_kernel():
    steps = entrywise("step", M)
    return rs.tr((rs.hadamard(X.T * X / d, steps.T * steps / N) + I(n)).inv()) / n


def along_ones():
    return rs.dot(ones(N), (gram(entrywise("relu", M)) + I(N)).inv() * ones(N))


def labels_with_a_mean():
    F = entrywise("relu", M)
    return rs.dot(j, (F.T * F / N + I(n)).inv() * j) / n


DRAWN = {
    "fixed weights": lambda: resolvent(entrywise("relu", A * rs.sqrt(C) * X / sp.sqrt(d))),
    "fixed bias": lambda: resolvent(entrywise("tanh", M + rs.vector("b", N) * ones(n).T)),
    "random phase": lambda: resolvent(entrywise("cos", M + rs.diagonal("u", N, "uniform(0, 6)") * ones(N) * ones(n).T)),
    "inner mean": lambda: resolvent(entrywise("relu", W2 * entrywise("relu", M) / sp.sqrt(N))),
    "tangent kernel": tangent_kernel,
    "along ones": along_ones,
    "labels with a mean": labels_with_a_mean,
}


@pytest.mark.parametrize("name", DRAWN)
def test_against_draws(name):
    """At these sizes the bias is up to 3%."""
    fixed = {A: WEIGHTS, C: np.linspace(0.5, 3, 100), "b": np.linspace(-2, 2, 150), j: np.repeat([1, -1], [40, 160])}
    expression, values = DRAWN[name](), SMALL | fixed | {m: 120}
    assert limit(expression, values) == pytest.approx(rs.draw(expression, values, 16, seed=0).mean(), rel=0.035)


def test_a_derivation_checks_it():
    derivation = rs.Derivation("features")
    derivation.check_equivalent(resolvent(entrywise("sign", M)), {N: d, n: 2 * d}, sizes=(16, 24, 40, 64))
    assert [result.verdict for result in derivation.verify(effort="quick")] == ["confirmed"]


SKEWED, SIGNS = (rs.iid_matrix("S", d, n, entries=law) for law in ("exponential(1)", "rademacher"))
COSINE, RELU = entrywise("cos", X.T * X / d), entrywise("relu", M)
SPECTRA = {
    "no second moment": gram(entrywise("1/t", M)),
    "grow with the dimension": gram(entrywise("tanh", W * X)),
    "not Gaussian": gram(entrywise("tanh", SIGNS)),
    "are not Gaussian": gram(entrywise("tanh", Z + entrywise("abs", X))),
    "argument are not Gaussian": gram(entrywise("tanh", rs.hadamard(Z, X))),
    "both the rows and the columns": kernel("sign", X * rs.diagonal("u", n, "exponential(1)")),
    "no multiple of it": gram(entrywise("tanh", M) + entrywise("tanh", W * (X + Z) / sp.sqrt(d))),
    "correlated with its transpose": gram(entrywise("tanh", G + G.T / 2)),
    "diagonal stays random": kernel("t^2 - 1", diagonal=True),
    "few entries of each row": kernel("t*step(abs(t) - 3)"),
    "differ by": kernel("sign", X * D),
    "one direction": kernel("abs", rs.sqrt(C) * X),
    "first power": kernel("sign", mu * j.T + X),
    "follow its tangent": entrywise("tanh(30*t)", X.T * X / d),
    "must be smooth": entrywise("abs(t - 2)", rs.squared_distances(X) / d),
    "no real value": entrywise("log(t)", rs.squared_distances(X) / d),
    "without an inverse": gram(entrywise("tanh", rs.haar("U", d) * X)),
}
SCALARS = {
    "cancels": rs.tr(entrywise("relu", G + G.T)) / n,
    "stays random": rs.dot(RELU * X.T * beta, RELU * X.T * beta) / n**2,
    "vanish or cancel": rs.tr((sp.sqrt(d) * (COSINE - rs.diagonal_part(COSINE) + I(n)) + 9 * I(n)).inv()) / n,
    "rests on a few": rs.mean_over(sp.Abs(rs.dot(rs.vector("v", N), entrywise("sign", W * x / sp.sqrt(d)))), x),
    "order 4": rs.tr(gram(entrywise("exp(t^2/7)", M)) ** 2) / N,
}
UNFIT = SMALL | {D: np.repeat([0.5, 1.3], 100), C: np.r_[30, np.ones(99)], mu: np.full(100, 0.4), j: [1, -1] * 100}


@pytest.mark.parametrize("reason", SPECTRA)
def test_spectra_that_are_refused(reason):
    with pytest.raises(rs.NotComputable, match=reason):
        rs.spectrum(SPECTRA[reason], UNFIT)


@pytest.mark.parametrize("reason", SCALARS)
def test_scalars_that_are_refused(reason):
    with pytest.raises(rs.NotComputable, match=reason):
        limit(SCALARS[reason], SMALL | {beta: np.full(100, 0.1), "v": np.eye(150)[0]})


def test_spikes_whose_norms_are_not_derived():
    sphere = X * rs.sqrt(rs.diagonal_part(X.T * X / d)).inv()
    for points in (SKEWED, sphere):
        with pytest.raises(rs.NotComputable, match="norms of rows and columns"):
            rs.spikes(kernel(CENTRED_ABS, points))


def test_kernels_that_are_far_from_their_limits():
    narrow = entrywise("exp(-2*t)", rs.squared_distances(X) / d)
    roots = rs.diagonal_part(narrow * ones(n) * ones(n).T) ** sp.Rational(-1, 2)
    with pytest.raises(rs.NotComputable, match="degrees are over"):
        rs.spectrum(n * roots * narrow * roots, SMALL)
    with pytest.raises(rs.NotComputable, match="small slope"):
        rs.evaluate(rs.spikes(entrywise("(t - 2)^2", rs.squared_distances(X) / d)).edge(), SIZES)


@pytest.mark.parametrize(
    "engine",
    [
        rs.expectation,
        rs.fluctuations,
        lambda trace: rs.exact_law(trace, SMALL),
        lambda trace: rs.largest_eigenvalue(trace.arg / n, SMALL),
    ],
)
def test_other_engines_refuse_it(engine):
    with pytest.raises(rs.NotComputable, match="entrywise"):
        engine(rs.tr(RELU * RELU.T))
