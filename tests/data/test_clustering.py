import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.linalg import toeplitz
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

import rmtsym as rs
from rmtsym.core.errors import InputError
from rmtsym.data.clustering import matched_accuracy
from rmtsym.data.embedding import embed

CAUCHY, SIZES = "abs(student(1))", (200, 200, 400)


def draw(seed, s=4, p=200, texture=CAUCHY, sizes=SIZES, scatter=None):
    return rs.elliptical_mixture(s * np.eye(len(sizes), p), sizes, texture, scatter, seed=seed)


def fit(data, k=3, **options):
    return rs.RobustSpectralClustering(k, **options).fit(data)


def test_scikit_learn_accepts_it():
    check_estimator(rs.RobustSpectralClustering(), on_skip=None)


@pytest.mark.parametrize("texture", [CAUCHY, "student(1)**2"])
@pytest.mark.parametrize(("s", "margin"), [(4, 0.005), (2, 0.015)])
def test_near_the_rule_that_knows_the_means(texture, s, margin):
    sizes, results = (500, 500, 1000), []
    for seed in range(6):
        data, truth, tau = draw(seed, s, 500, texture, sizes)
        reference = (np.log(sizes) + (s * data[:, :3] - s**2 / 2) / tau[:, None]).argmax(axis=1)
        model = fit(data + 1000)
        assert model.structure_found_
        results.append([matched_accuracy(model.labels_, truth), np.mean(reference == truth), model.expected_accuracy_])
    ours, best, expected = np.mean(results, axis=0)
    assert ours > best - margin
    assert abs(expected - ours) < 0.03


def test_estimates_of_the_model():
    data, truth, tau = draw(1)
    model = fit(data)
    assert model.strengths_ == pytest.approx([6, 4], rel=0.15)
    assert np.median(np.abs(np.log(model.textures_ / tau))) < 0.03
    assert np.abs(model.cluster_centers_[0] - 4 * np.eye(200)[2]).max() < 0.3
    assert matched_accuracy(model.labels_, truth) > 0.9 and "Class structure found" in repr(model.steps)


def test_a_point_is_left_out_of_its_own_projection():
    data, ones = draw(2, texture="1", p=300, sizes=(150, 150)).data, np.ones(300)
    embedding, points = embed(data, ones, ones, 1)
    gaps = []
    for i in range(0, 300, 30):
        without = embed(np.delete(data, i, axis=0), ones[1:], ones[1:], 1)[0]
        z = without.project(data[[i]]).z[0, 0] * np.sign(without.axes.T @ embedding.axes).item()
        gaps.append([points.z[i, 0] - z, embedding.project(data[[i]]).z[0, 0] - z])
    corrected, raw = np.abs(gaps).mean(axis=0)
    assert corrected < raw / 5


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
@pytest.mark.parametrize("p", [4, 60])
def test_pure_noise_has_no_structure(rho, p):
    textures, scatter = ["1", CAUCHY, "student(1)**2"], toeplitz(rho ** np.arange(p))
    models = [fit(draw(seed, 0, p, textures[seed % 3], (400,), scatter).data, 2 + seed % 2) for seed in range(24)]
    assert sum(model.structure_found_ for model in models) <= 1


def test_a_pole_in_the_law_of_the_radius_is_no_class():
    assert not any(
        fit(draw(seed, 0, 5, "student(1)**2", (400,)).data, 2 + seed % 2).structure_found_ for seed in range(8)
    )


CHANGES = {
    "tiny units": lambda x: x * 1e-200,
    "huge units": lambda x: x * 1e200,
    "offset": lambda x: x + 1e9,
    "units by column": lambda x: x * np.geomspace(1e-4, 1e4, 200),
    "constant columns": lambda x: np.hstack([x, np.ones((800, 9))]),
    "nearly constant columns": lambda x: np.hstack([x, 1 + 1e-9 * x[::-1, :9], np.eye(800, 9)]),
    "duplicated columns": lambda x: np.hstack([x, x[:, -40:]]),
    "zero rows": lambda x: np.vstack([x, np.zeros((900, 200))]),
    "repeated rows": lambda x: np.vstack([x, x, np.tile(x[0], (400, 1))]),
    "a fill value": lambda x: np.vstack([x, np.full(200, 1e300)]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_awkward_data(change):
    data, truth, _ = draw(3)
    clean, changed = (matched_accuracy(fit(x).labels_[:800], truth) for x in (data, CHANGES[change](data)))
    assert changed > clean - 0.02 > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"p": 900, "sizes": (100, 100, 100)},
        {"scatter": toeplitz(0.5 ** np.arange(200)), "texture": "1", "s": 3},  # One axis of the classes is in the bulk.
        {"scatter": np.r_[np.ones(198), 30, 50], "texture": "1"},
    ],
)
def test_other_shapes_and_scatters(options):
    data, truth, _ = draw(4, **options)
    assert matched_accuracy(fit(data).labels_, truth) > 0.88


def test_many_classes_and_common_ties():
    data, truth, _ = draw(9, 7, 100, "1", (40,) * 30)
    assert matched_accuracy(fit(data, 30).labels_, truth) > 0.99
    rng, truth = np.random.default_rng(9), np.arange(3000) % 2
    assert fit((rng.normal(size=(3000, 2)) + 3 * truth[:, None]).round(), 2).structure_found_


def test_digits():
    data, truth = load_digits(return_X_y=True)
    plain = matched_accuracy(KMeans(10, n_init=10, random_state=0).fit_predict(data), truth)
    assert matched_accuracy(fit(data, 10).labels_, truth) > plain - 0.02
    rng = np.random.default_rng(0)
    size = 2 * data.std(axis=0).mean() * np.sqrt(np.abs(rng.standard_cauchy((len(data), 1))))
    assert matched_accuracy(fit(data + size * rng.standard_normal(data.shape), 10).labels_, truth) > 0.55


@pytest.mark.parametrize("digits", [(1, 8), (3, 9), (1, 2), (8, 9), (1, 7, 9)])
def test_no_accuracy_is_expected_of_clusters_that_the_model_does_not_fit(digits):
    data, truth = load_digits(return_X_y=True)
    model = fit(data[np.isin(truth, digits)], len(digits))
    assert model.structure_found_ and model.expected_accuracy_ is None
    assert model.findings()[-1].startswith("No expected accuracy is given: the clusters differ in the shape")


def test_other_reasons_to_expect_no_accuracy():
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    assert "skewed" in fit(rng.exponential(size=(600, 6)) + 4 * truth[:, None], 2).accuracy_withheld_
    assert "2 clusters explain" in fit(draw(0, sizes=(300, 300)).data, 3).accuracy_withheld_
    # These classes are too few and too close for the test, yet nine labels in ten are right.
    close = fit(rng.normal(size=(100, 5)) + 2.5 * np.outer(truth[:100], np.eye(5)[0]), 2)
    assert close.expected_accuracy_ is None and "neither show" in close.accuracy_withheld_
    assert "chance alone" in fit(rng.normal(size=(100, 200)), 2).accuracy_withheld_


@pytest.mark.parametrize("texture", ["1", CAUCHY, "student(1)**2"])
@pytest.mark.parametrize(("p", "rho"), [(20, 0), (60, 0.5), (400, 0)])
def test_the_expected_accuracy_is_given_on_data_from_the_model(texture, p, rho):
    data, truth, _ = draw(10, 3, p, texture, (200, 400), toeplitz(rho ** np.arange(p)))
    model = fit(data, 2)
    assert model.expected_accuracy_ == pytest.approx(matched_accuracy(model.labels_, truth), abs=0.05)


@pytest.mark.parametrize("method", ["mixture", "two-step"])
def test_predict(method):
    (data, _, _), (new, truth, _) = draw(5), draw(6)
    model = pickle.loads(pickle.dumps(fit(data, method=method)))
    np.testing.assert_array_equal(model.predict(data[::-1]), model.labels_[::-1])
    assert matched_accuracy(model.predict(new), truth) > 0.9


def test_two_step_chooses_a_smaller_alpha_for_weaker_classes():
    weak, strong = (fit(draw(7, s).data, method="two-step").alpha_ for s in (2, 6))
    assert weak < strong


def test_two_step_takes_more_columns_than_rows_with_shrinkage():
    data, truth, _ = draw(7, 6, 150, CAUCHY, (50, 50))
    model = fit(1e6 * data, 2, method="two-step", shrinkage=0.8)
    assert matched_accuracy(model.labels_, truth) > 0.9
    assert np.mean(model.predict(1e6 * data + 1) == model.labels_) > 0.98
    with pytest.raises(rs.InputError, match="or else shrinkage"):
        fit(data, 2, method="two-step")
    with pytest.raises(rs.InputError, match="must exceed 1 - n/p"):
        fit(data, 2, method="two-step", shrinkage=0.3)
    with pytest.raises(rs.InputError, match="for the two-step method"):
        fit(data, 2, shrinkage=0.8)


def test_memory_is_proportional_to_the_data():
    data, truth, _ = draw(8, p=50, sizes=(10_000, 20_000))
    tracemalloc.start()
    model = fit(data, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * data.nbytes and matched_accuracy(model.labels_, truth) > 0.9


@pytest.mark.parametrize(
    ("data", "k", "cause"),
    [(np.ones((9, 2)), 2, "distinct rows"), ([[1, 2], [3, np.nan]], 2, r"X\[1, 1\]"), (np.eye(3), 2.5, "integer")],
)
def test_refusals(data, k, cause):
    with pytest.raises(InputError, match=cause):
        fit(data, k)


ENTRIES = st.sampled_from([0.0, 1.0, -1.0, 2.0]) | st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.filterwarnings("error")
@settings(max_examples=120, deadline=None, database=None, phases=[Phase.generate])
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=25), elements=ENTRIES), st.integers(1, 4))
def test_any_finite_data_give_labels_or_a_refusal(data, k):
    try:
        model = fit(data, k)
    except InputError:
        assert len(np.unique(data + 0.0, axis=0)) < max(k, 2)
    else:
        assert np.allclose(model.probabilities_.sum(axis=1), 1) and np.isfinite(model.evidence_)
