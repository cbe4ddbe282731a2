"""The polar transform against the laws that it is to have."""

import numpy as np
import pytest
from scipy import stats

from rmtsym.simulate.variates import PolarGenerator, normals, signs, students, uniforms


class GivenWords(np.random.Generator):
    """Every word is the same, so that the rarest ones can be tried."""

    word = 0

    def integers(self, low, high, size, dtype):
        return np.full(size, self.word, dtype)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_normals_have_the_normal_law_and_are_independent(bits):
    z = normals((3, 133_333), np.random.Generator(bits(0))).ravel()
    assert stats.kstest(z, "norm").pvalue > 1e-3
    assert len(np.unique(z)) == len(z)
    # The two coordinates of a point lie one block apart.
    for lag in (1, 2**14):
        for power in (1, 2):
            assert abs(np.corrcoef(z[lag:] ** power, z[:-lag] ** power)[0, 1]) < 4 / len(z) ** 0.5


@pytest.mark.parametrize("degrees", [1, 2.5, 9])
def test_students_have_their_law(degrees):
    assert stats.kstest(students(degrees, (200, 201), np.random.default_rng(1)).ravel(), "t", [degrees]).pvalue > 1e-3


def test_signs_and_uniforms():
    rng = np.random.default_rng(4)
    drawn = signs((20_001, 9), rng)
    assert set(np.unique(drawn)) == {-1, 1} and abs(drawn.mean(axis=0)).max() < 0.03
    assert np.cov(drawn.T) == pytest.approx(np.eye(9), abs=0.03)
    assert stats.kstest(uniforms((99, 99), rng).ravel(), "uniform", [-(3**0.5), 12**0.5]).pvalue > 1e-3


def test_neither_end_of_the_radius_is_cut_off():
    rng = GivenWords(np.random.SFC64(2))
    # Given the level 0, the rest of the exponential variable is exponential again.
    halves = (normals((2, 2000), rng) ** 2).sum(axis=0) / 2
    assert stats.kstest(halves - 32 * np.log(2), "expon").pvalue > 1e-3
    rng.word = 2**64 - 1
    halves = (normals((2, 2000), rng) ** 2).sum(axis=0) / 2
    assert stats.kstest(halves * 2**32, "uniform").pvalue > 1e-3


def test_the_generator_takes_what_numpy_takes():
    rng = PolarGenerator(np.random.PCG64(3))
    assert stats.kstest(rng.normal(2, 3, (100, 99)).ravel(), "norm", [2, 3]).pvalue > 1e-3
    assert rng.standard_normal(5001).shape == (5001,) and isinstance(rng.standard_normal(), float)
    assert rng.standard_normal([50, 100], dtype=np.float32).dtype == np.float32
    assert rng.normal(np.arange(3), 1e-9, (2000, 3))[0] == pytest.approx([0, 1, 2], abs=1e-6)
    with pytest.raises(ValueError):
        rng.normal(0, -1, 5000)
