import numpy as np
import pytest

import rmtsym as rs

PAPER = "2/(1+t)", "abs(student(1))", "1/4"


@pytest.mark.parametrize(("weight", "p"), [("2/(1+t)", 5), ("1/(1+tau)", 5), ("1/(1+tau)", 40), (np.arange(24.0), 5)])
def test_against_the_kernel_written_out(weight, p):
    X, labels, _ = rs.elliptical_mixture([np.full(p, 1), np.full(p, -1)], [8, 16], "exponential(1)", seed=0)
    found = rs.robust_eigenpairs(X, weight, np.array(["b", "a"])[labels], count=2)
    if isinstance(weight, str):
        own = rs.maronna(X, weight).weights if "tau" not in weight else 1 / (1 + np.mean(X**2, axis=1))
        assert found.weights == pytest.approx(own, rel=1e-5)
    values, vectors = np.linalg.eigh(np.sqrt(np.outer(found.weights, found.weights)) * (X @ X.T) / 24)
    assert found.values == pytest.approx(values[::-1][: min(p, 24)], rel=1e-5)
    assert abs(found.vectors.T @ vectors[:, :-3:-1]) == pytest.approx(np.eye(2), abs=1e-5)
    top = vectors[:, -1]
    assert found.alignment == pytest.approx(top[:8].sum() ** 2 / 8 + top[8:].sum() ** 2 / 16, rel=1e-5)
    wrong = (np.sign(top.round(12) * (1 - 2 * labels)).mean() + 1) / 2
    assert found.error == pytest.approx(min(wrong, 1 - wrong)) and "alignments" in repr(found)


@pytest.mark.parametrize(
    "options",
    [
        {"weight": "2/(1+t)"},
        {"weight": "1/(1+tau)", "scatter": [2, 6]},
        {"weight": "2/(1+t)", "scatter": [1, 3], "direction": [0, 1]},
        {"weight": "1/t", "texture": "uniform(1, 2)", "scatter": [[3, 1], [1, 3]], "direction": [1, -1]},
        {"weight": "2/(1+t)", "scatter": [[2, 1], [1, 2]], "direction": 3},
        {"weight": "2/(1+t)", "scatter": "uniform(1, 3)"},
        {"weight": "2/(1+t)", "scatter": "atoms([1, 4])", "direction": "atoms([1, 4], [0.9, 0.1])"},
    ],
)
def test_a_draw_takes_the_arguments_of_the_model(options):
    options = {"texture": "uniform(0, 2)", "ratio": "1/4"} | options
    model, rng = rs.RobustKernel(**options), np.random.default_rng(0)
    draws = [rs.sample_robust_kernel(**options, p=128, rng=rng, strength=12) for _ in range(12)]
    for name in ("spike", "alignment"):
        assert np.mean([getattr(draw, name) for draw in draws]) == pytest.approx(
            float(getattr(model, name)(12)), rel=0.06
        )


def test_tylers_estimator_has_the_scale_of_the_scatter():
    draw = rs.sample_robust_kernel("1/t", "uniform(1, 2)", "1/4", 20, 0, strength=2, scatter=[2, 6])
    assert draw.values.sum() == pytest.approx(80) and draw.weights * draw.forms == pytest.approx(1, rel=1e-5)


def test_means_along_the_eigenvalues_of_a_law():
    means, along, law = [[4, 0], [-4, 1]], [3, 1], "atoms([1, 3])"
    draws = [rs.sample_robust_kernel(*PAPER, 128, seed, means=means, scatter=law, along=along) for seed in range(8)]
    limit = rs.RobustKernel(*PAPER, scatter=law).classes(means, along=along).spikes[0]
    assert np.mean([draw.spike for draw in draws]) == pytest.approx(float(limit), rel=0.06)


def test_several_classes():
    draw = rs.sample_robust_kernel(*PAPER, 25, 0, means=4 * np.eye(3), proportions=[1, 1, 2])
    assert np.bincount(draw.labels).tolist() == [25, 25, 50] and draw.overlaps.shape == (3, 4)
    with pytest.raises(rs.NotComputable, match="two classes"):
        _ = draw.error


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rs.robust_eigenpairs(np.eye(3), [1, 1, 1]).alignment, "give labels"),
        (lambda: rs.robust_eigenpairs(np.eye(3), [1, -1, 1]), "non-negative"),
        (lambda: rs.robust_eigenpairs(np.eye(3), [1, 1, 1], count=4), "has rank 3"),
        (lambda: rs.robust_eigenpairs(np.eye(3), [1, 1, 1], [0, 1]), "each of the 3 points"),
        (lambda: rs.sample_robust_kernel(*PAPER, 8), "either a strength"),
        (lambda: rs.sample_robust_kernel(*PAPER, 10**6, strength=1), "the limit is"),
        (lambda: rs.sample_robust_kernel(*PAPER, 2, means=np.eye(3)), "at most p = 2"),
        (lambda: rs.sample_robust_kernel(*PAPER, 8, strength=1, direction=[0, 0]), "not zero"),
        (lambda: rs.sample_robust_kernel(*PAPER, 8, strength=1, scatter=[1, 3], direction=2), "not an eigenvalue"),
        (lambda: rs.sample_robust_kernel(*PAPER, 8, means=np.eye(2), scatter="uniform(1, 2)"), "along must"),
        (lambda: rs.sample_robust_kernel(*PAPER, 8, strength=1, proportions=[1, 1000]), "empty"),
        (lambda: rs.Derivation("d").check_robust_kernel("gap", {}), "one of edge"),
        (lambda: rs.Derivation("d").check_robust_kernel("edge", {"weight": "1"}), "at needs"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.InputError, match=cause):
        call()
