"""The kernel models give a right value or refuse, and follow their definitions."""

import json
import pickle

import numpy as np
import pytest
import sympy as sp
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app
from rmtsym.models.kernel_classifiers import lssvm_series as series
from rmtsym.models.kernel_classifiers import propagation as pr

SVM, GRAPH, GAUSS = rs.LeastSquaresSVM, rs.SemiSupervised, "exp(-t/2)"
# Orthogonal to the first axis.
UNIT = np.append(0, np.full(199, 199**-0.5))


def spiked(variance, half_gap=1.5, direction=UNIT):
    C = np.append(variance, np.ones(199))
    return rs.Mixture((half_gap * direction, -half_gap * direction), (C, C), (200, 200))


def gauss_matrix(X, Z):
    return np.exp(-(np.vecdot(X, X)[:, None] + np.vecdot(Z, Z) - 2 * X @ Z.T) / (2 * X.shape[1]))


def measured(classes, statistic, runs):
    """The means, deviations and errors of `statistic(training points, new points)`."""
    rng = np.random.default_rng(0)
    draws = (
        [np.vstack(classes.training(rng)), np.vstack([classes.draw(a, 60, rng) for a in (1, 2)])] for _ in range(runs)
    )
    scores = np.hstack([statistic(*points).reshape(2, -1) for points in draws])
    return scores.mean(axis=1), scores.std(axis=1), np.mean(scores * [[1], [-1]] < 0, axis=1)


def svm_scores(X, Z, y, ridge):
    labels, ones = np.linalg.solve(gauss_matrix(X, X) + ridge * np.eye(len(X)), np.column_stack([y, y**0])).T
    b = labels.sum() / ones.sum()
    return gauss_matrix(Z, X) @ (labels - b * ones) + b


def assert_close(found, simulated):
    means, deviations, errors = simulated
    assert found.means == pytest.approx(means, abs=0.12 * deviations.max())
    assert found.deviations == pytest.approx(deviations, rel=0.1)
    assert found.errors == pytest.approx(errors, abs=0.025)


@pytest.mark.parametrize("kind", [SVM, GRAPH])
@pytest.mark.parametrize("classes", [rs.Mixture((5 * UNIT, -5 * UNIT), (25, 25), (200, 200)), spiked(100)])
def test_a_large_next_term_is_refused(kind, classes):
    """The limits are 0.21 and 0.34. LS-SVM's errors are 0.36 and 0.19."""
    with pytest.raises(rs.NotComputable, match=r"would move .* limit\(\)"):
        kind().predict(classes, GAUSS)
    assert 0.2 < kind().limit(classes, GAUSS).error < 0.34


def test_small_next_terms_leave_the_limit():
    assert SVM().predict(spiked(10), GAUSS) == SVM().limit(spiked(10), GAUSS)


def test_a_large_gamma_is_a_next_term():
    with pytest.raises(rs.NotComputable, match="the inverse"):
        SVM(gamma=300).predict(spiked(10), GAUSS)


def test_the_next_terms_part_the_errors_of_a_blind_graph():
    """The limit is 1/2 for both. Plain NumPy gives 0.58 and 0.42, each to 0.02."""
    found = GRAPH().predict(rs.Mixture.near_identity(1024, (128, 128), trace=128), GAUSS)
    assert found.errors == pytest.approx((0.58, 0.42), abs=0.02)


def test_a_gap_along_a_large_variance():
    C, gap = np.append(1800, np.full(319, 10)), np.append(98, np.zeros(319))
    classes, y = rs.Mixture((gap / 2, 0 * gap), (C / 4, C / 4), (86, 86)), np.repeat([1, -1], 86)
    found = SVM().predict(classes, GAUSS)
    assert found.means[0] < SVM().limit(classes, GAUSS).means[0] / 2
    assert_close(found, measured(classes, lambda X, Z: 2 * svm_scores(X, Z, y, 172), 40))


SMALL = rs.Mixture.near_identity(48, (24, 48), 5, 10)


def test_every_output_of_lssvm_follows_its_definition():
    """A quarter of the ridge, and a score that is turned round and doubled."""
    resolvent = (series.K + series.n / (4 * series.gamma) * sp.Identity(series.n)).inv()
    y, one = series.y, series.one

    class Other(SVM):
        machine = series.Machine(
            -2 * (rs.dot(series.k, resolvent * (y - series.b * one)) + series.b),
            rs.dot(one, resolvent * y) / rs.dot(one, resolvent * one),
        )

    other, usual = Other(), SVM()
    assert sp.cancel(other.threshold / usual.threshold) == -2 and sp.cancel(other.scale / usual.scale) == -8
    assert other.machine.feedback == -4 * series.gamma and other.steps != usual.steps
    assert sp.simplify(other.remainder * other.scale - usual.remainder * usual.scale) == 0
    found = other.predict(SMALL, GAUSS)
    assert np.ravel(found) == pytest.approx(np.ravel(SVM(gamma=4).predict(SMALL, GAUSS)))
    assert found.means[0] < 0.95 * usual.predict(SMALL, GAUSS).means[0]
    threshold, scale = rs.evaluate([other.threshold, other.scale], {"n1": 24.0, "n2": 48.0, "gamma": 1.0})
    labels = np.repeat([1, -1], SMALL.sizes)
    assert_close(found, measured(SMALL, lambda X, Z: (-2 * svm_scores(X, Z, labels, 18) - threshold) / scale, 150))


def test_every_output_of_the_graph_follows_its_definition():
    """A walk that is normalised by rows, and three times the source."""

    class Other(GRAPH):
        propagation = pr.Propagation(pr.D_u.inv() * pr.K_uu, 3 * pr.PAGERANK.source)

    def statistic(X, Z):
        K = gauss_matrix(*[np.vstack([Z, X])] * 2)
        walk = (K / K.sum(axis=0)[:, None])[:120, :120]
        source = 3 * (K / K.sum(axis=0))[:120, 120:] @ np.repeat([1 / 24, -1 / 24], 24)
        return len(K) * np.linalg.solve(np.eye(120) - walk, source)

    other, usual, classes = Other(), GRAPH(), rs.Mixture.near_identity(48, (24, 24), 5)
    assert sp.simplify(other.rates.asymptotic.signal / usual.rates.asymptotic.signal) == 3
    assert other.propagation.limit == 3 * usual.propagation.limit
    assert other.propagation.deviation != usual.propagation.deviation
    assert repr(other.reduction) != repr(usual.reduction)
    assert other.limit(classes, GAUSS).deviations == pytest.approx(3 * np.array(usual.limit(classes, GAUSS).deviations))
    assert_close(other.predict(classes, GAUSS), measured(classes, statistic, 100))


def test_every_output_of_clustering_follows_its_definition():
    """The square of a kernel as a normalisation, and as a kernel. Their next terms must agree too."""
    given = {"p": 400, "sizes": (200, 200), "mean_gap2": 9, "covariance": [0.5, 1.5]}
    squared = rs.KernelClustering("1/(1 + t)", matrix=lambda K, d_i, d_j, d: K**2, **given)
    direct = rs.KernelClustering("1/(1 + t)^2", matrix="plain", **given)
    usual = rs.KernelClustering("1/(1 + t)", matrix="plain", **given)

    def outputs(model):
        return [model.edge(), model.spike(), model.spectrum().support()[0][0], model.resolvent(0.2 + 0.1j)]

    assert outputs(squared) == pytest.approx(outputs(direct))
    assert not np.isclose(outputs(squared), outputs(usual), rtol=0.1).any()
    assert (squared.alignment(), squared.threshold()) == pytest.approx((direct.alignment(), direct.threshold()))
    with pytest.raises(rs.NotComputable, match="next terms"):
        rs.KernelClustering("1/(1 + t)", matrix=lambda K, d_i, d_j, d: K**16, **given).spike()


def test_the_judge_has_the_derived_limit():
    model = rs.KernelClustering((1, -0.5, 1), 2**22, (2**20, 2**21), 9, 2**12, covariance=[0.5, 1.5], matrix="plain")
    finite = model._judge.finite
    assert (finite.edge, *finite.outliers[0][:2]) == pytest.approx(
        (model.edge(), model.spike(), model.alignment()), 1e-3
    )


def test_each_value_of_clustering_is_judged_alone():
    """Plain NumPy gives a spike of 68, against the limit's 150, and an alignment of 0.57."""
    model = rs.KernelClustering("tanh(30*t)", 400, (300, 300), 8, argument="inner")
    assert model.alignment() == pytest.approx(5 / 9)
    for method in (model.edge, model.spike, model.spectrum, lambda: model.resolvent(1j)):
        with pytest.raises(rs.NotComputable, match="regime=1 gives"):
            method()
    assert "no edge or spike" in repr(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize(
    ("kernel", "p", "sizes", "options", "method"),
    [
        (GAUSS, 200, (200, 200), {"mean_gap2": 8, "covariance": [30] + [1] * 199}, "edge"),
        (GAUSS, 200, (200, 200), {"mean_gap2": 200}, "spike"),
        ((1, 0, 1), 256, (60, 452), {"square": 400, "equal_norms": True}, "edge"),
        ("(t - 2)^2 - (t - 2)^3", 1024, (512, 512), {"equal_norms": True}, "threshold"),
    ],
)
def test_classes_far_from_the_limit_are_refused(kernel, p, sizes, options, method):
    with pytest.raises(rs.NotComputable, match="next terms"):
        getattr(rs.KernelClustering(kernel, p, sizes, **options), method)()


def test_the_command_gives_what_it_can_and_a_remedy_that_works():
    arguments = ["clustering", "--dimension", "400", "--sizes", "300,300", "--mean-gap2", "8", "--json"]
    arguments += ["--kernel", "tanh(30*t)", "--argument", "inner"]
    first, second = (
        json.loads(CliRunner().invoke(app, arguments + more, catch_exceptions=False).stdout)
        for more in ([], ["--regime", "1"])
    )
    assert first["alignment"] == second["alignment"] and "--regime 1" in first["spike"]
    assert float(second["spike"]) == pytest.approx(150)


def test_the_equivalent_of_a_steep_kernel_is_refused_until_p_is_large():
    found = rs.kernel_equivalent(lambda x, z: sp.exp(sp.Symbol("b") * rs.dot(x, z) / x.rows))
    matrix = pickle.loads(pickle.dumps(found.matrix))

    def support(b, size):
        return rs.spectrum(
            matrix, {"b": b, "C": 1, "p": size, "n": size, "kappa": 0.25, "q": 0, "mu": 0, "v": 0}
        ).support()

    assert support(1, 400)[0] == pytest.approx((-1, 3)) and support(5, 10**7)[0] == pytest.approx((-5, 15))
    with pytest.raises(rs.NotComputable, match="larger p and n"):
        support(5, 400)


def test_a_diagnosis_withholds_what_a_large_variance_makes_wrong():
    classes = spiked(100)
    result = rs.diagnose(np.vstack(classes.training(np.random.default_rng(0))), np.repeat([1, 2], 200))
    for key in ("lssvm", "centroid"):
        assert result.methods[key].predicted is None and result.methods[key].cross_validated > 0
    assert result.methods["lda"].predicted is not None and "LS-SVM has no prediction" in repr(result)


def test_the_diagonal_of_a_kernel_with_a_root_counts():
    """It pulls both classes' scores down by about a fifth of their deviation. Rounding must not make it complex."""
    change, gap = 3 / 80**0.5 + 0.6 * (-1) ** np.arange(80), np.full(80, 0.7)
    classes = rs.Mixture((gap, 0 * gap), (3 + 1.5 * change, 3 - 1.5 * change), (78, 146))
    found = GRAPH().predict(classes, "(1 + sqrt(3*t))*exp(-sqrt(3*t))")
    assert np.average(found.means, weights=classes.sizes) < -0.15 * found.deviations[1]


def test_a_constant_that_hides_the_next_terms_does_not_excuse_them():
    """Neither LS-SVM nor a centred matrix sees the constant, and without it each limit is refused."""
    with pytest.raises(rs.NotComputable, match="Take a constant off"):
        SVM().predict(spiked(100), f"10**15 + {GAUSS}")
    with pytest.raises(rs.NotComputable, match="Take a constant off"):
        rs.KernelClustering("10**15 + tanh(30*t)", 400, (300, 300), mean_gap2=8, argument="inner").edge()
    huge = rs.KernelClustering((1, -1, 1), 10**14, (10**14, 10**14), mean_gap2=8)
    assert huge.edge() == rs.KernelClustering((1, -1, 1), 400, (400, 400), mean_gap2=8, regime=1).edge()


def test_the_next_terms_need_a_parameter_that_the_limit_lacks():
    matrix = rs.kernel_equivalent(lambda x, z: (g := rs.dot(x, z) / x.rows) + sp.Symbol("b") * g**3).matrix
    values = {"C": 1, "p": 400, "n": 400, "kappa": 0.25, "q": 0, "mu": 0, "v": 0}
    assert rs.spectrum(matrix, values | {"b": 0.1}).support()[0] == pytest.approx((-1, 3))
    with pytest.raises(rs.NotComputable, match="larger p and n"):
        rs.spectrum(matrix, values | {"b": 100}).support()
    with pytest.raises(rs.InputError, match="b has no value"):
        rs.spectrum(matrix, values).support()
