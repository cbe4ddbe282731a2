"""`samples=n` against data sets of n points, and the limits that print with such values."""

import json
import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

K = rs.RobustKernel
REMOTE = "3/(2+t)", "lognormal(0, 0.25)", "1/4"


def simulated(weight, texture, p, n, strength, draws, scatter=None):
    rng, means = np.random.default_rng(0), np.outer([1, -1], np.full(p, np.sqrt(strength / p)))
    diagonal = None if scatter is None else np.resize(scatter, p)
    samples = (rs.elliptical_mixture(means, [n // 2] * 2, texture, diagonal, seed=rng) for _ in range(draws))
    found = [rs.robust_eigenpairs(data, weight, labels) for data, labels, _ in samples]
    return np.mean([[draw.alignment, draw.error] for draw in found], axis=0)


@pytest.mark.parametrize(
    ("weight", "texture", "p", "n", "strength", "draws", "scatter"),
    [
        ("3/(2+t)", "lognormal(0, 0.25)", 400, 1600, 2, 3, None),
        ("1", "lognormal(0, 0.1)", 400, 1600, 4, 3, None),
        ("1", "1", 50, 200, 0.5, 200, None),  # at the threshold
        ("1", "lognormal(0, 1)", 50, 200, 6, 300, None),  # an outlier wins in some samples
        ("1/t", "student(1)**2", 50, 200, 2, 40, None),
        ("1", "exponential(1)", 50, 200, 8, 200, [1, 3]),
    ],
)
def test_against_data(weight, texture, p, n, strength, draws, scatter):
    model = K(weight, texture, f"{p}/{n}", scatter, samples=n)
    alignment, error = simulated(weight, texture, p, n, strength, draws, scatter)
    assert abs(model.alignment(strength) - alignment) < 0.05 and abs(model.error(strength) - error) < 0.03


@pytest.mark.parametrize(
    ("arguments", "strongest"),
    # A weight in tau is read from the norms, so its limit needs a strength far below p.
    [(("2/(1+t)", "abs(student(1))", "1/4"), 1e7), (("1/(1+tau)", "uniform(0, 2)", "0.6", "atoms([1, 4])"), 100)],
)
def test_many_samples_give_the_limit(arguments, strongest):
    limit, finite = K(*arguments), K(*arguments, samples=10**6)
    strengths = float(limit.threshold()) * np.array([0.5, 1.5, 5, strongest])
    assert finite.threshold() == pytest.approx(float(limit.threshold()), rel=1e-3)
    assert finite.spike(strengths) == pytest.approx(limit.spike(strengths), rel=3e-3)
    for name in ("alignment", "error"):
        assert getattr(finite, name)(strengths) == pytest.approx(getattr(limit, name)(strengths), abs=3e-3)


def test_a_scatter_has_p_eigenvalues():
    assert K(1, 1, "1/4", "exponential(1)").edge() == np.inf
    model = K(1, 1, "1/4", "exponential(1)", samples=400)
    quantiles = -np.log((np.arange(100) + 0.5) / 100)
    assert model.edge() == pytest.approx(float(K(1, 1, "1/4", quantiles).edge()), rel=1e-3)
    assert model.classes([[9], [-9]], along=[20]).spikes[0] > 100


def test_a_limit_that_no_sample_reaches_prints_with_what_samples_give():
    model = K(*REMOTE)
    error = model.error(2)
    small, large = (K(*REMOTE, samples=size).error(2) for size in (10**3, 10**6))
    assert str(error) == f"0.500000000000000 (the limit; {small} at n = 1,000, {large} at n = 1,000,000)"
    assert str(small) in error._repr_latex_() and "At n = 1,000,000" in str(model.classes([[1.4], [-1.4]]))
    assert str(model.error(2, 3)) == "0.500" and "n = 1,000" in repr(model.error(2, 3))
    assert error == 0.5 and sp.sympify(error) == 0.5 and model.alignment(2 * model.threshold()) > 0
    assert model.alignment(model.edge()) > 0
    assert repr(pickle.loads(pickle.dumps(model.edge()))) == repr(model.edge())


def test_a_limit_that_samples_reach_prints_alone():
    assert "limit" not in repr(K(*REMOTE).error(8))
    assert K("2/(1+t)", "abs(student(1))", "1/4").in_samples(8) == {}


@pytest.mark.parametrize("scatter", ["uniform(1, 3)", "lognormal(0, 1)"])
def test_one_strength_and_an_array_see_the_same_sample_of_the_scatter(scatter):
    model = K("2/(1+t)", "1", "1/4", scatter, samples=40)
    assert str(model.snr(9)) == f"{model.snr([9])[0]:#.4g}"


def test_the_command(rmtsym):
    model = ["--weight", 1, "--texture", "lognormal(0, 0.1)", "--ratio", "1/4", "--strength", 4]
    finite = json.loads(rmtsym("threshold", *model, "--samples", 1600, "--json").stdout)
    assert float(finite["error"]) == pytest.approx(0.027, abs=0.003) and "samples" not in finite
    rows = {line[:15].strip(): line[15:].split() for line in rmtsym("threshold", *model).stdout.splitlines()}
    errors = [float(rows[name][-1]) for name in ("limit", "n = 1,000", "n = 1,000,000")]
    assert errors == pytest.approx([0.5, 0.027, 0.027], abs=0.003)


def test_results_pickle_and_render():
    model = pickle.loads(pickle.dumps(K(*REMOTE, scatter=[1, 3], samples=1e3)))
    assert "samples=1000" in repr(model) and "n = 1000" in model._repr_latex_() and model.steps[-1].label == "assumed"
    assert (
        rs.phase_diagram("a/(1+t)", [2], [3], 1, "1/4")._repr_latex_() and "derived" in model.theory._repr_markdown_()
    )
    law = K("2/(1+t)", "atoms([1, 3])", "1/4").spectrum()
    assert law.support() == pickle.loads(pickle.dumps(law)).support()


def test_a_phase_diagram_for_samples():
    diagram = rs.phase_diagram("a/(1+t)", [2], [2], "atoms([1, 3])", "1/4", samples=400)
    assert diagram.alignments[0, 0] == K("2/(1+t)", "atoms([1, 3])", "1/4", samples=400).alignment([2])[0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: K(*REMOTE, samples=100.5), "whole number"),
        (lambda: K(*REMOTE, samples=10**10), "whole number from 1 to 1,000,000,000"),
        (lambda: K(*REMOTE, samples=20), "dimension 5"),
        (lambda: K(*REMOTE, samples=400).error(-1), "negative"),
        (lambda: K(*REMOTE, samples=400).edge(certify=True), "only a limit"),
        (lambda: rs.best_weight("a/(1+t)", *REMOTE[1:], 2, samples=400), "phase_diagram"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises((rs.InputError, rs.NotComputable), match=cause):
        call()
