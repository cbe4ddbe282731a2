import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.linalg import toeplitz
from typer.testing import CliRunner

import rmtsym as rs
from rmtsym.cli.main import app
from rmtsym.core.errors import InputError
from rmtsym.data.diagnosis import ridge
from rmtsym.data.diagnosis.distances import distances
from rmtsym.data.diagnosis.unbiased import UnbiasedEstimates, g, mu
from rmtsym.models.ridge_lda import n1, n2


def mixture(p=40, sizes=(150, 220), **options):
    means = np.full(p, np.sqrt(4 / p)), np.zeros(p)
    return rs.Mixture(means, (toeplitz(0.3 ** np.arange(p)), 1.2 * np.eye(p)), sizes, **options)


def labelled(model, seed=0):
    return np.vstack(model.training(np.random.default_rng(seed))), np.repeat(["a", "b"], model.sizes)


def test_any_polynomial_is_estimated_without_bias():
    model, rng = mixture(3, (14, 20)), np.random.default_rng(0)
    formulas = [rs.dot(mu, g.C1 * mu), rs.tr(g.C1**2) * rs.tr(g.C2), rs.tr(g.C1 * g.C2.inv()) - rs.logdet(g.C1)]
    draws = np.array([list(map(UnbiasedEstimates(model.training(rng), 3), formulas)) for _ in range(300)])
    values = {mu: model.means[0], g.C1: model.matrices[0], g.C2: model.matrices[1]}
    truths = [float(rs.evaluate(formula, values)) for formula in formulas]
    assert (np.abs(draws.mean(axis=0) - truths) < 4 * draws.std(axis=0) / np.sqrt(300)).all()


def test_distances_equal_their_u_statistics():
    X, Y = np.random.default_rng(1).exponential(size=(2, 7, 4))

    def square(Z):
        return np.mean([((a - b) @ (c - d)) ** 2 / 4 for a, b, c, d in permutations(Z, 4)])

    inner = [np.mean([a @ b for a, b in permutations(Z, 2)]) for Z in (X, Y)]
    found = distances(UnbiasedEstimates([X, Y], 4))
    assert found["norm_mu2"].value == pytest.approx(sum(inner) - 2 * X.mean(axis=0) @ Y.mean(axis=0))
    assert found["trace_dC2"].value == pytest.approx(square(X) + square(Y) - 2 * (np.cov(X.T) * np.cov(Y.T)).sum())


@pytest.mark.parametrize("entries", ["gaussian", "student"])
def test_standard_errors_are_the_spread(entries):
    # The estimates hold fourth powers, whose spread exists only above 8 degrees of freedom.
    model, rng = mixture(60, (40, 50), entries=entries, degrees=9), np.random.default_rng(2)
    found = [distances(UnbiasedEstimates(model.training(rng), 60)) for _ in range(60)]
    for name in found[0]:
        spread = np.std([each[name].value for each in found])
        assert np.mean([each[name].standard_error for each in found]) == pytest.approx(spread, rel=0.3)


def test_the_estimates_for_ridge_lda_come_out_of_the_equivalents():
    q, w1, _, h1, h2 = ridge.observables(2)
    means, variances = ridge.moments()
    assert sp.cancel(variances[0] - w1 / (1 - h1) ** 2) == 0
    assert sp.cancel(means[0] - q / 2 + (n1 + n2 - 2) * (h1 / (1 - h1) / n1 + h2 / (1 - h2) / n2) / 2) == 0


@pytest.mark.parametrize(("p", "sizes"), [(40, (150, 220)), (300, (90, 70))])
def test_predictions_follow_cross_validation(p, sizes):
    results = [rs.diagnose(*labelled(mixture(p, sizes), seed)) for seed in range(8)]
    for key, first in results[0].methods.items():
        if key == "qda" and p > sizes[0]:
            assert "p + 4 = 304" in first.refusal
            continue
        assert (
            abs(np.mean([each.methods[key].predicted - each.methods[key].cross_validated for each in results])) < 0.02
        )


def test_units_rates_and_forms():
    data, labels = labelled(mixture())
    plain, moved = rs.diagnose(data, labels), rs.diagnose(np.column_stack([1e3 * data + 1e6, np.ones(370)]), labels)
    assert moved.distances["trace_dC2"].value == pytest.approx(1e12 * plain.distances["trace_dC2"].value)
    assert moved.methods["lssvm"].predicted == pytest.approx(plain.methods["lssvm"].predicted)
    assert plain.methods["qda"].rates["norm_mu"] == sp.Rational(1, 4)
    assert plain.over_rate("qda", "norm_mu2") == pytest.approx(plain.scaled["norm_mu2"].value / 40**0.5)
    assert plain.over_rate("lda", "trace_dC") is None
    assert "nearest centroid" in repr(plain) and r"\Delta C" in rs.latex(plain) and "[derived]" in repr(plain.steps)


def test_a_singular_class_refuses_only_qda():
    data, labels = labelled(mixture(5))
    methods = rs.diagnose(np.hstack([data, data[:, :1]]), labels).methods
    assert [key for key, outlook in methods.items() if outlook.cross_validated is None] == ["qda"]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0] * 30, "have 1"),
        ([0] * 27 + [1] * 3, "has 3 rows"),
        ([0, 1], "each of the 30"),
        ([0, np.nan] * 15, "missing"),
    ],
)
def test_refusals(labels, cause):
    with pytest.raises(InputError, match=cause):
        rs.diagnose(np.eye(30), labels)


def test_command(tmp_path):
    data, labels = labelled(mixture(6, (40, 50)))
    pd.DataFrame(data).add_prefix("x").assign(kind=[*labels[:-2], "c", "c"]).to_csv(tmp_path / "t.csv")
    arguments = ["diagnose", str(tmp_path / "t.csv"), "--label", "kind", "--json"]
    with pytest.raises(InputError, match="--classes"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    result = json.loads(CliRunner().invoke(app, [*arguments, "--classes", "a", "b"], catch_exceptions=False).stdout)
    assert result["methods"]["lda"]["predicted"] == pytest.approx(
        rs.diagnose(data[:-2], labels[:-2]).methods["lda"].predicted
    )
