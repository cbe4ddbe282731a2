import numpy as np
import pytest

import rmtsym as rs
from rmtsym.verify.controls import Regression


def skewed(rng, p=1):
    """The mean is 1 + 1/p. Nearly all of the noise is that of the first control."""
    z = rng.exponential(size=(20, 3)) - 1
    return {"value": 1 + 1 / p + (z[:, 0] + 0.05 * z[:, 1] ** 2 - 0.05) / p**0.5, "noise": z, "wrong": z + 1}


def test_controls_sharpen_a_verdict_and_still_refute():
    d = rs.Derivation("controls")
    for name, formula, controls in (("plain", 1, None), ("sharp", 1, "noise"), ("miss", 1.05, "noise")):
        d.limit(name, "", formula, skewed, observe="value", controls=controls, budget=20)
    plain, sharp, miss = d.verify()
    assert (sharp.verdict, miss.verdict) == ("confirmed", "refuted")
    assert sharp.resolution < plain.resolution / 4


def test_a_small_sample_gets_no_bias_from_its_own_regression():
    """For a square on a skewed control, fitting and correcting the same 48 replicates would bias their mean."""
    rng, means = np.random.default_rng(0), []
    for z in rng.exponential(size=(1500, 2, 48, 1)) - 1:
        smaller = Regression(1, None)
        smaller.corrected(z[0] ** 2, z[0])
        means.append(Regression(1, smaller).corrected(z[1] ** 2, z[1]).mean())
    assert np.mean(means) == pytest.approx(1, abs=0.03)


def test_a_rare_event_is_left_as_it_is():
    z = np.random.default_rng(1).lognormal(size=(3000, 1)) - np.exp(0.5)
    assert np.array_equal(Regression(1, None).corrected(1.0 * (z > 15), z), z > 15)


@pytest.mark.parametrize(
    "controls, message",
    [("wrong", "must have the mean 0"), ("absent", "controls='absent'"), (lambda draw: [0, 1], "a row for each")],
)
def test_refusals(controls, message):
    d = rs.Derivation("controls")
    d.exact("mean", "", 2, skewed, observe="value", controls=controls, budget=50)
    with pytest.raises(rs.InputError, match=message):
        d.verify()


def assert_centred(draws):
    assert (abs(np.mean(draws, axis=0)) <= 4 * np.std(draws, axis=0) / len(draws) ** 0.5 + 1e-12).all()
    assert np.count_nonzero(np.std(draws, axis=0)) >= 6


@pytest.mark.parametrize("entries", ["gaussian", "rademacher", "uniform", "student"])
def test_the_controls_of_a_mixture_have_the_mean_0(entries):
    dense = [[2, 1, 0], [1, 2, 1], [0, 1, 3]]
    classes, rng = (
        rs.Mixture(([1, 0, 2], [0, 1, 0]), (dense, [1, 3, 1]), (300, 400), entries, 9),
        np.random.default_rng(2),
    )
    assert_centred([classes.controls(*classes.training(rng)) for _ in range(300)])


@pytest.mark.parametrize(
    "options", [{"strength": 1, "scatter": [1, 3]}, {"means": [[1, 1j], [0, 2], [0, 0]], "field": "complex"}]
)
def test_the_controls_of_a_robust_kernel_have_the_mean_0(options):
    rng = np.random.default_rng(3)
    draws = (rs.sample_robust_kernel("1/(1+tau)", "student(1)^2", 0.005, 3, rng, **options) for _ in range(200))
    assert_centred([draw.controls for draw in draws])
