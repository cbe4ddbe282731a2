"""The formulas of rs.rates on random scores, however they are written, against NumPy and the exact moments."""

import zlib

import numpy as np
import pytest
from gate import scores
from gate.grammar import PLAIN, Style
from gate.outcomes import SEED, answer, run_gate
from hypothesis import strategies as st

import rmtsym as rs

# What the manual allows an expansion, beside five standard errors of the simulation.
MEAN, VARIANCE, ERROR = 0.025, 0.05, 0.015
styles = st.builds(Style, renamed=st.booleans(), reordered=st.booleans(), traces=st.booleans(), floats=st.booleans())


def cases(*trees):
    return st.tuples(st.tuples(*trees), st.sampled_from(scores.MIXTURES), st.sampled_from(scores.SETTINGS), styles)


class Case:
    """`engine` makes a result from the mixture and the trees, read in rmtsym's nodes."""

    def __init__(self, case, engine):
        (self.trees, self.mixture, setting, self.style), self.engine = case, engine
        self.rng = np.random.default_rng([SEED, zlib.crc32(repr(case).encode())])
        inverts = any(word in repr(self.trees) for word in ("inverse", "logdet"))
        self.values = scores.values(setting, self.mixture, inverts, self.rng)
        self.g = rs.GaussianMixture(**dict.fromkeys([self.mixture] * bool(self.mixture), True))
        self.result = self.derive(PLAIN)

    def derive(self, style):
        return self.engine(self.g, *map(scores.Symbolic(self.g, style), self.trees))

    def evaluate(self, formulas, style=PLAIN):
        kernel, values = rs.kernel(style.name("f")), {style.name(name): self.values[name] for name in ("A", "lambda")}
        concrete = [kernel.substitute(formula, scores.FUNCTIONS["decay"][0]) for formula in formulas]
        return np.array(rs.evaluate(concrete, self.values | values), dtype=float)

    def moments(self):
        """The signal and the variances, which must not depend on how the statistic is written."""
        other = None if self.style == PLAIN else answer(lambda: self.derive(self.style))
        assert self.style == PLAIN or (other and other.minimal == self.result.minimal)
        signal, *variances = self.evaluate([self.result.signal, *self.result.variances])
        if other:
            again = answer(lambda: self.evaluate([other.signal, *other.variances], self.style))
            assert again == pytest.approx([signal, *variances], rel=1e-6, abs=1e-9 * max(variances))
        return signal, variances

    def twin(self, sets, points, **changes):
        return scores.Numeric(self.values | changes, self.mixture == "equal_norms", self.rng, sets, points)


def assert_mean(predicted, draws, slack):
    """The rows of the draws are independent."""
    rows = draws.reshape(len(draws), -1).mean(axis=1)
    assert abs(predicted - rows.mean()) <= 5 * rows.std() / len(rows) ** 0.5 + slack + 1e-9 * abs(predicted)


def assert_variance(predicted, draws, scale):
    assert_mean(predicted, (draws - draws.mean()) ** 2, VARIANCE * scale + 1e-20)


def check_score(case):
    case = Case(case, lambda g, *score: rs.rates(*score))
    result, (_, variances), twin = case.result, case.moments(), case.twin(500, 12)
    means, (threshold,) = case.evaluate(result.means), case.evaluate([result.threshold])
    errors = answer(lambda: result.errors and case.evaluate([*result.errors, *result.best_errors]))
    for a, sign in enumerate((1, -1)):
        draws = twin.given(a + 1, case.trees[0])
        draws = draws + sum(np.sqrt(twin(own)) * case.rng.standard_normal(draws.shape) for own in case.trees[1:])
        assert_mean(means[a], draws, MEAN * variances[a] ** 0.5)
        assert_variance(variances[a], draws, variances[a])
        for error, level in zip(errors[a::2], (0, threshold), strict=True) if errors is not None else ():
            # A tie counts as half an error.
            assert_mean(error, (1 - np.sign(sign * np.round(draws - level, 12))) / 2, ERROR)
    if result.expansion.is_exact and len(case.trees) == 1:
        score = result.problem.written
        exact = answer(lambda: case.evaluate([rs.expectation(score, given=1), rs.variance(score, given=2)]))
        assert exact is None or exact == pytest.approx([means[0], variances[1]], rel=1e-7, abs=1e-9)


def check_test(case):
    case = Case(case, lambda g, statistic: rs.detection_rates(statistic))
    signal, variances = case.moments()
    null = {
        "mu1": 0 * case.values["mu1"],
        "mu2": 0 * case.values["mu1"],
        "C1": case.values["C"],
        "C2": case.values["C"],
    }
    draws = [case.twin(600, 1, **changes).given(1, case.trees[0]) for changes in ({}, null)]
    assert_mean(signal, draws[0] - draws[1], 2 * MEAN * max(variances) ** 0.5)
    for variance, each in zip(variances, draws, strict=True):
        assert_variance(variance, each, max(variances))


def check_kernel(case):
    case = Case(case, rs.clustering_rates)
    (signal, variances), twin, n = case.moments(), case.twin(4000, 1), case.values["n1"] + case.values["n2"]
    entry, (first, second) = twin(case.trees[0]), ([twin.draw(label, 2) for label in (1, 2)] for _ in range(2))
    blocks = [[entry(U, V) for V in second] for U in first]
    assert_mean(
        signal, n * (blocks[0][0] - blocks[0][1] - blocks[1][0] + blocks[1][1]), 2 * MEAN * max(variances) ** 0.5
    )
    for variance, block in zip(variances, (blocks[0][0], blocks[0][1], blocks[1][1]), strict=False):
        # A double difference leaves four copies of the degenerate part.
        assert_variance(variance, n**0.5 / 2 * np.diff(np.diff(block, axis=1), axis=2), max(variances))


def test_scores():
    run_gate(cases(scores.scores), check_score, 9, 0.4)


def test_scores_with_noise_of_their_own():
    run_gate(cases(scores.of_point, scores.added), check_score, 2, 0.4)


def test_test_statistics():
    run_gate(cases(scores.tests), check_test, 3, 0.3)


def test_clustering_kernels():
    run_gate(cases(scores.entries), check_kernel, 2, 0.4)


def test_functions_of_linear_forms():
    run_gate(cases(scores.rough_scores), check_score, 2, 0.3)


def test_clustering_kernels_that_do_not_concentrate():
    run_gate(cases(scores.rough_entries), check_kernel, 1, 0.3)


def test_diagonals_of_sample_covariances():
    run_gate(cases(scores.diagonal_scores), check_score, 2, 0.3)
