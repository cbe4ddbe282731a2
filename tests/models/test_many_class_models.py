"""LDA, the kernel classifiers, clustering and the diagnosis, on three or more classes."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app
from rmtsym.models.kernel_classifiers.many_limit import limit_law

GAUSS, SHARES = "exp(-t/2)", np.array([1, 1, 2]) / 4


def gauss(t):
    return np.exp(-t / 2)


def uneven(p, sizes, gap=1.6):
    """Classes that differ in everything, far from the origin."""
    rng, k = np.random.default_rng(p), len(sizes)
    covariances = [toeplitz((0.15 * (a - 1)) ** np.arange(p)) * (1 + a / p**0.5) for a in range(k)]
    return rs.Mixture(5 + gap * rng.normal(size=(k, p)) / p**0.5, covariances, sizes)


def simulated(scores, classes, runs, each=100):
    """The scores of new points less their average, with the axes: class, point, score."""
    rng, k = np.random.default_rng(0), len(classes.sizes)
    draws = (
        (classes.training(rng), np.vstack([classes.draw(a + 1, each, rng) for a in range(k)])) for _ in range(runs)
    )
    found = np.hstack([scores(*draw).reshape(k, each, k) for draw in draws])
    return found - found.mean(axis=2, keepdims=True)


def assert_close(law, scores):
    k, noise = len(scores), law.deviations.max()
    assert law.confusion == pytest.approx(np.eye(k)[scores.argmax(axis=2)].mean(axis=1), abs=0.025)
    # The models promise the lead of a class's own score to a tenth of that lead, or of its deviation. The
    # simulation adds three standard errors.
    leads = np.einsum("bib->bi", scores)[..., None] - scores
    gaps = np.diag(law.means)[:, None] - law.means - leads.mean(axis=1)
    errors = leads.reshape(k, 20, -1, k).mean(axis=2).std(axis=1) / 20**0.5
    assert (np.abs(gaps) <= 0.1 * np.maximum(np.abs(leads.mean(axis=1)), leads.std(axis=1)) + 3 * errors).all()
    assert law.covariances == pytest.approx(np.array([np.cov(own.T) for own in scores]), abs=0.12 * noise**2)


def test_the_known_error_of_lda():
    p = 4 * 10**10
    counts = [p // 4, p // 4, p // 2]
    means = [rs.Blocks(3 * row / np.sqrt(counts), counts) for row in np.eye(3)]
    model = rs.RidgeLDA(means, [rs.Blocks([1, 2, 3], counts)] * 3, [2 * count for count in counts])
    assert SHARES @ model.errors(0.5) == pytest.approx(0.1944956392, abs=1e-10)


def test_the_known_error_of_lssvm():
    law = rs.LeastSquaresSVM().predict(rs.Mixture(2 * np.eye(3, 500), sizes=(250, 250, 500)), GAUSS)
    assert SHARES @ law.errors == pytest.approx(0.2073980530, abs=1e-10)
    assert len(repr(law).splitlines()) == 5


def test_the_known_error_of_clustering():
    model = rs.KernelClustering(GAUSS, rs.Mixture(2.5 * np.eye(3, 600), sizes=[400] * 3))
    assert model.law().errors == pytest.approx([0.1167051409] * 3, abs=1e-10)
    # Each of the two directions has the strength l = 2.5^2/3, and shows once l^2 passes p/n.
    strength = 2.5**2 / 3
    assert model.alignment(index=1) == pytest.approx((strength**2 - 0.5) / (strength * (strength + 1)))
    assert model.threshold() == pytest.approx(6 * 0.5**0.5)


@pytest.mark.parametrize("debias", [False, True])
def test_lda_with_unequal_covariances(debias):
    classes = uneven(60, (25, 40, 70, 100))
    scores = simulated(lambda *data: rs.lda_class_scores(*data, 0.3, debias), classes, 400)
    assert_close(rs.RidgeLDA(classes).law(0.3, debias), scores)


def test_one_covariance_is_a_case_of_many():
    means, C, sizes = np.eye(4, 20), np.linspace(1, 2, 20), (9, 12, 20, 30)
    common, separate = (rs.RidgeLDA(means, [C, C, C, last], sizes) for last in (C, C * (1 + 1e-13)))
    assert common.law(1).confusion == pytest.approx(separate.law(1).confusion, abs=1e-11)
    assert np.shape(common.errors([1, 2])) == (4, 2) and common.errors([1, 2])[3][1] == common.errors(2)[3]


def test_seven_covariances_whose_definitions_are_nested():
    means, C, sizes = 2 * np.eye(7, 20), np.linspace(1, 2, 20), range(10, 17)
    common, separate = (rs.RidgeLDA(means, [C * (1 + a * gap) for a in range(7)], sizes) for gap in (0, 1e-13))
    assert common.law(1).confusion == pytest.approx(separate.law(1).confusion, abs=1e-11)


def test_two_classes_of_lda_are_a_case_of_many_to_every_digit():
    """0.3 - 0.1 is not 0.2 in doubles."""
    model = rs.RidgeLDA((np.full(10, 0.3), np.full(10, 0.1)), (1, 2), (10, 15))
    assert model.errors(1, True, digits=25) == model.law(1, True, digits=25).errors


@pytest.mark.parametrize("model", [rs.LeastSquaresSVM(), rs.SemiSupervised()])
def test_two_classes_of_a_kernel_classifier_are_a_case_of_many(model):
    classes, kernel, g = uneven(30, (20, 50)), "1/(1 + t)", model.mixture
    level, function = model._at_tau(classes, kernel)

    def number(formula):
        return model.kernel.substitute(formula, function).xreplace({model.rates.tau: level, g.p: 30})

    law = limit_law(model.formulas, g, classes, number, model._contrasts(np.array([2, 5]) / 7))
    assert law.confusion == pytest.approx(model.limit(classes, kernel).confusion)


def test_lssvm_where_the_limit_is_far_off():
    near = uneven(60, (30, 45, 60, 25))
    classes = rs.Mixture([*near.means[:3], near.means[3] + 0.6], near.covariances, near.sizes)
    model = rs.LeastSquaresSVM()
    law = model.predict(classes, GAUSS)
    assert np.abs(law.confusion - model.limit(classes, GAUSS).confusion).max() > 0.05
    assert_close(law, simulated(lambda *data: rs.lssvm_class_scores(*data, gauss), classes, 100))


def test_the_graph_with_unequal_covariances():
    classes = uneven(150, (50, 70, 60), gap=2)
    scores = simulated(lambda *data: 360 * rs.semi_supervised_class_scores(*data, gauss), classes, 80, each=60)
    assert_close(rs.SemiSupervised().predict(classes, GAUSS), scores)


def test_the_centres_of_uneven_classes_are_not_their_means():
    classes = rs.Mixture(np.diag([3.2, 3, 2.8]) @ np.eye(3, 150), sizes=(90, 130, 200))
    model, rng, found = rs.KernelClustering(GAUSS, classes), np.random.default_rng(0), []
    for _ in range(12):
        labels = rs.k_means(rs.kernel_eigenpairs(np.vstack(classes.training(rng)), gauss, 2)[1], 3)
        found.append(rs.confusion_matrix(labels, np.repeat([1, 2, 3], classes.sizes), clusters=True))
    law, (means, variances) = model.law(), model.embedding()
    assert law.confusion == pytest.approx(np.mean(found, axis=0), abs=0.02)
    # Each centre is the mean of its cell, here on a million points of the limit law.
    truth = np.repeat([0, 1, 2], 2400 * np.array(classes.sizes))
    points, centres = means[truth] + rng.standard_normal((len(truth), 2)) * variances**0.5, means
    tables = []
    for _ in range(8):
        labels = (points @ centres.T - np.vecdot(centres, centres) / 2).argmax(axis=1)
        centres = np.transpose([np.bincount(labels, x) / np.bincount(labels) for x in points.T])
        tables.append(np.bincount(3 * truth + labels).reshape(3, 3) / np.bincount(truth)[:, None])
    assert np.abs(law.confusion - tables[-1]).max() < 0.002 < np.abs(law.confusion - tables[0]).max()


SPIKED = rs.Mixture(2 * np.eye(3, 100), [np.append(np.ones(99), 60)] * 3, [100] * 3)
LINE = [[0, 9, 36], [9, 0, 9], [36, 9, 0]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rs.LeastSquaresSVM().predict(SPIKED, GAUSS), "would move"),
        (lambda: rs.LeastSquaresSVM(3).limit(SPIKED, GAUSS), "do not fix the limit"),
        (lambda: rs.LeastSquaresSVM().best_slope(SPIKED), "two classes, not 3"),
        (lambda: rs.RidgeLDA(np.eye(3, 90), [1] * 3, [30] * 3).law(), "give a ridge"),
        (lambda: rs.KernelClustering(GAUSS, SPIKED), "multiple of the identity"),
        (lambda: rs.KernelClustering(GAUSS, 600, [400] * 3, 9, trace=30), "one covariance"),
        (lambda: rs.KernelClustering(GAUSS, 600, [400] * 3, 1).law(), "below the threshold"),
        (lambda: rs.KernelClustering(GAUSS, 600, [400] * 3, 12).law(1), "one limit"),
        (lambda: rs.KernelClustering(GAUSS, 600, [400] * 3, LINE).law(2), "choice of centres"),
        (lambda: rs.KernelClustering(GAUSS, 600, [400] * 3, np.square(LINE)), "distances between some points"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        call()


def test_the_clustering_command():
    arguments = "clustering --dimension 600 --sizes 400,400,400 --mean-gap2 9,36,9 --regime 1 --errors --json"
    record = json.loads(CliRunner().invoke(app, arguments.split(), catch_exceptions=False).stdout)
    first, middle, last = map(float, record["errors"].split(","))
    assert first == last < middle and float(record["alignment_2"]) == 0


def test_a_diagnosis_predicts_the_error_on_new_points(tmp_path):
    classes, rng, names = uneven(40, (150, 220, 300, 180), gap=2), np.random.default_rng(0), list("abcd")
    data, labels = np.vstack(classes.training(rng)), np.repeat(names, classes.sizes)
    pd.DataFrame(data).add_prefix("x").assign(kind=labels).to_csv(tmp_path / "t.csv")
    arguments = ["diagnose", str(tmp_path / "t.csv"), "--label", "kind", "--json"]
    found = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    unit, methods = found["variance"] ** 0.5, found["methods"]
    training = [
        data[labels == name][:size] / unit for name, size in zip(names, methods["lda"]["training_sizes"], strict=True)
    ]
    new = np.vstack([classes.draw(a, 1500, rng) for a in (1, 2, 3, 4)]) / unit
    scores = {
        "centroid": np.column_stack([-np.linalg.norm(new - points.mean(axis=0), axis=1) for points in training]),
        "lda": rs.lda_class_scores(training, new, 1, debias=True),
        "lssvm": rs.lssvm_class_scores(training, new, gauss),
    }
    for key, each in scores.items():
        # Three standard errors of a share in the smallest class.
        held_out = rs.confusion_matrix(each, np.repeat(names, 1500))
        assert methods[key]["predicted_confusion"] == pytest.approx(held_out, abs=3 * (0.16 / 150) ** 0.5)
        assert methods[key]["predicted"] == pytest.approx(
            1 - np.trace(held_out) / 4, abs=2 * methods[key]["standard_error"]
        )
    assert methods["qda"]["predicted"] is None and methods["qda"]["cross_validated"] > 0
    kept = np.isin(labels, ["b", "d"])
    for name, distance in rs.diagnose(data[kept], labels[kept]).distances.items():
        assert found["pairs"][name][1][3] == pytest.approx(distance.value)
