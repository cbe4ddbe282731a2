"""Standard deviations and the detection threshold of the robust kernel, against Maronna's iteration in NumPy."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs


def top_pairs(strength, scatter, draws, n=120):
    """The top eigenvalue and the alignment for u = 2/(1 + t) and lognormal textures. The mean is on the last axis."""
    rng, p, signs = np.random.default_rng(0), len(scatter), np.repeat([1, -1], n // 2)
    x = rng.normal(size=(draws, n, p))
    x *= np.sqrt(rng.lognormal(size=(draws, n, 1)) * scatter / (x**2).mean(axis=2, keepdims=True))
    x[..., -1] += np.sqrt(strength) * signs
    weights = 1 / (1 + (x**2).mean(axis=2, keepdims=True) / scatter.mean())
    for _ in range(25):
        forms = (x @ np.linalg.inv(x.mT @ (weights * x) / n) * x).mean(axis=2, keepdims=True)
        # The mean of phi is 1 at the solution, which fixes the slow mode, the scale.
        for _ in range(3):
            forms /= (2 * forms / (1 + forms)).mean(axis=1, keepdims=True) ** 2
        weights = 2 / (1 + forms)
    y = np.sqrt(weights / n) * x
    values, vectors = np.linalg.eigh(y.mT @ y)
    return values[:, -1], ((y @ vectors[..., -1:])[..., 0] @ signs) ** 2 / (n * values[:, -1])


def test_deviations_against_the_estimator():
    model = rs.RobustKernel("2/(1+t)", "lognormal(0, 1)", "1/4", "atoms([1, 2])", 1, samples=120)
    spikes, alignments = top_pairs(10, np.repeat([2.0, 1.0], 15), 800)
    assert spikes.std() == pytest.approx(float(model.spike_sd(10)), rel=0.1)
    assert alignments.std() == pytest.approx(float(model.alignment_sd(10)), rel=0.1)


def test_a_weight_in_tau_is_read_from_norms_that_hold_the_mean():
    """At l/p = 0.3 the weights of the true textures would give a spike 20% higher, and a deviation 40% larger."""
    rng, n, p, signs = np.random.default_rng(0), 160, 40, np.repeat([1, -1], 80)
    x = rng.normal(size=(1000, n, p))
    x *= np.sqrt(rng.exponential(size=(1000, n, 1)) / (x**2).mean(axis=2, keepdims=True))
    x[..., 0] += np.sqrt(12) * signs
    spikes = np.linalg.eigvalsh(x.mT @ (x / (1 + (x**2).mean(axis=2, keepdims=True))) / n)[:, -1]
    model = rs.RobustKernel("1/(1+tau)", "exponential(1)", "1/4", samples=n)
    assert spikes.std() == pytest.approx(float(model.spike_sd(12)), rel=0.1)
    assert np.median(spikes) == pytest.approx(float(model.spike(12)), rel=0.04)


def test_the_threshold_holds_its_level_only_with_the_textures():
    model = rs.RobustKernel("2/(1+t)", "lognormal(0, 1)", "1/4", samples=120)
    found = top_pairs(0, np.ones(30), 1000)[0]
    for rate, error in ((0.5, 0.05), (0.05, 0.02)):
        assert np.mean(found > float(model.detection_threshold(rate))) == pytest.approx(rate, abs=error)
    assert np.mean(found > float(model.detection_threshold(0.05, given_textures=True))) > 0.1


def test_without_weights_the_general_engine_agrees():
    p, n = sp.symbols("p n", positive=True, integer=True)
    C, mu, j = rs.covariance("C", p), rs.vector("mu", p), rs.vector("j", n)
    Y = (mu * j.T * sp.sqrt(n) + rs.sqrt(C) * rs.gaussian_matrix("Z", p, n, field="complex")) / sp.sqrt(n)
    spikes = rs.spikes(Y * Y.adjoint())
    values = {C: np.repeat([1.0, 2.0], 50), mu: np.full((100, 1), 0.06**0.5), j: np.full((400, 1), 0.05)}
    expected = rs.evaluate(rs.fluctuations([spikes.location(), spikes.right_overlap(j)]).variance, values)
    model = rs.RobustKernel("1", "1", "1/4", "atoms([1, 2])", samples=400, field="complex")
    assert np.r_[model.spike_sd([6]), model.alignment_sd([6])] ** 2 == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "shrinkage", "size"), [(("1/4",), 0, 10**4), ((2, "atoms([1, 3])"), "4/5", 10**9)]
)
def test_the_textures_add_the_variance_of_their_influence(arguments, shrinkage, size):
    """With two textures, their share is binomial, and the limit is a function of it."""

    def model(share, **options):
        return rs.RobustKernel(
            "2/(1+t)", f"atoms([1, 9], [{1 - share}, {share}])", *arguments, shrinkage=shrinkage, **options
        )

    half, step = sp.Rational(1, 2), sp.Rational(1, 10**5)
    finite = model(half, samples=size)
    for name in ("spike", "alignment"):
        after, before = (float(getattr(model(half + sign * step), name)(20)) for sign in (1, -1))
        drawn, given = (getattr(finite, f"{name}_sd")([20], given_textures=flag)[0] for flag in (False, True))
        assert drawn**2 - given**2 == pytest.approx(((after - before) / 2e-5) ** 2 / 4 / size, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("arguments", "samples", "method", "at", "message"),
    [
        (("2/(1+t)", "1"), None, "spike_sd", 8, "give samples"),
        (("2/(1+t)", "1"), 100, "alignment_sd", 0.8, "clear of the edge"),
        (("2/(1+t)", "1"), 100, "detection_threshold", 5, "is a chance"),
        (("1/t", "gamma(2, 1)"), 100, "spike_sd", 8, "no finite variance"),
        (("1", "lognormal(0, 1)"), 100, "detection_threshold", 0.05, "unbounded"),
        (("1", "atoms([1, 50], [0.99, 0.01])"), 100, "detection_threshold", 0.05, "a few extreme textures"),
    ],
)
def test_refusals(arguments, samples, method, at, message):
    with pytest.raises(rs.RmtsymError, match=message):
        getattr(rs.RobustKernel(*arguments, "1/4", samples=samples), method)(at)
