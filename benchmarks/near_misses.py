"""Classical slips, each beside the true formula, with a plain NumPy simulator."""

from collections.abc import Callable
from math import e, exp, factorial, gamma, log, pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import digamma
from scipy.stats import norm, t

import rmtsym as rs

SMALL, USUAL = (16, 32, 64, 128), (32, 64, 128, 256)


class Case(NamedTuple):
    """A limit has `sizes`. Its `group` says what makes it hard."""

    name: str
    group: str
    slip: str
    true: float
    wrong: float
    simulate: Callable
    sizes: tuple[int, ...] = ()

    @property
    def gap(self):
        return abs(self.wrong / self.true - 1)

    def verdict(self, formula, seed):
        """With default settings."""
        d = rs.Derivation("case")
        if self.sizes:
            d.limit(self.name, "", formula, self.simulate, sizes=self.sizes)
        else:
            d.exact(self.name, "", formula, self.simulate)
        return d.verify(seed=seed)[0]


CASES = {}


def case(slip, true, wrong, sizes=(), group=None):
    def add(simulate):
        name = simulate.__name__
        CASES[name] = Case(name, group or ("limit" if sizes else "exact"), slip, true, wrong, simulate, sizes)

    return add


def wisharts(rng, p, n, count=500):
    z = rng.standard_normal((count, p, n))
    return z @ z.mT


def covariance(rng, p, c, spike=1):
    z = rng.standard_normal((p, round(p / c)))
    z[0] *= sqrt(spike)
    return z @ z.T / z.shape[1]


def wigner(rng, p, spike=0):
    z = rng.standard_normal((p, p))
    h = (z + z.T) / sqrt(2 * p)
    h[0, 0] += spike
    return h


# Exact moments. Some simulators return one replicate, and some a batch.


@case("n for n - 1", 49 / 50, 1)
def variance_with_divisor_n(rng):
    return rng.standard_normal(50).var()


@case("n - p for n - p - 1", 5 / 34, 5 / 35)
def inverse_wishart(rng):
    return np.trace(np.linalg.inv(wisharts(rng, 5, 40)), axis1=1, axis2=2)


@case("complex for real", 1 + 5 / 12, 1 + 4 / 12)
def wishart_square(rng):
    return np.sum((wisharts(rng, 4, 12) / 12) ** 2, axis=(1, 2)) / 4


@case("the root of the mean square", sqrt(2) * gamma(5.5) / gamma(5), sqrt(10))
def norm_of_a_gaussian(rng):
    return np.linalg.norm(rng.standard_normal(10))


@case("s is unbiased", sqrt(2 / 19) * gamma(10) / gamma(9.5), 1)
def standard_deviation(rng):
    return rng.standard_normal((1000, 20)).std(axis=1, ddof=1)


@case("n - 1 for n - 2", 30 / 28, 30 / 29)
def student_variance(rng):
    return rng.standard_t(30, 10_000) ** 2


@case("n for n - 1", 1 / 9, 1 / 10)
def squared_correlation(rng):
    x, y = (z - z.mean(axis=1, keepdims=True) for z in rng.standard_normal((2, 1000, 10)))
    return np.vecdot(x, y) ** 2 / (np.vecdot(x, x) * np.vecdot(y, y))


@case("n for n - 1", 2 / 29, 2 / 30)
def variance_of_a_variance(rng):
    return (rng.chisquare(29, 10_000) / 29 - 1) ** 2


@case("the log of the mean", sum(digamma((10 - i) / 2) + log(2) for i in range(4)), log(10 * 9 * 8 * 7))
def log_determinant(rng):
    return np.linalg.slogdet(wisharts(rng, 4, 10))[1]


@case("n - p for n - p - 2", 3 * 39 / 35, 3 * 39 / 37)
def hotelling(rng):
    x = rng.standard_normal((500, 3, 40))
    mean = x.mean(axis=2, keepdims=True)
    return 40 * (mean.mT @ np.linalg.solve((x - mean) @ (x - mean).mT / 39, mean)).ravel()


@case("first order in p/n", 1 + 5 / 19, 1 + 5 / 25)
def least_squares_risk(rng):
    x, noise = rng.standard_normal((500, 5, 25)), rng.standard_normal((500, 25, 1))
    return 1 + np.sum(np.linalg.solve(x @ x.mT, x @ noise) ** 2, axis=(1, 2))


@case("the intercept is not counted", 28, 29)
def residual_sum_of_squares(rng):
    basis = np.linalg.qr(np.vander(np.arange(30.0), 2))[0]
    y = rng.standard_normal((1000, 30))
    return np.sum((y - y @ basis @ basis.T) ** 2, axis=1)


@case("p for p + 2", 3 / 42, 3 / 40)
def participation_ratio(rng):
    squares = rng.standard_normal((1000, 40)) ** 2
    return np.sum(squares**2, axis=1) / np.sum(squares, axis=1) ** 2


@case("complex for real", 2 * 6**3 + 5 * 6**2 + 5 * 6, 2 * 6**3 + 6)
def goe_fourth_moment(rng):
    z = rng.standard_normal((500, 6, 6))
    h = (z + z.mT) / sqrt(2)
    return np.sum((h @ h) ** 2, axis=(1, 2))


@case("p - 1 for p - 2", 2, 2 + 1 / 10)
def james_stein_risk(rng):
    squares = rng.chisquare(12, 10_000)
    return (1 - 10 / squares) ** 2 * squares


@case("n for n + 1", 8 / 9, 7 / 8)
def uniform_maximum(rng):
    return rng.random(8).max()


@case("the estimate is unbiased", 40 / 39, 1)
def exponential_rate(rng):
    return 1 / rng.exponential(size=(1000, 40)).mean(axis=1)


@case("the ratio of the means", 100 / 98, 1)
def variance_ratio(rng):
    return rng.f(20, 100, 10_000)


@case("first order in the variance", exp(0.75**2 / 2), 1 + 0.75**2 / 2)
def lognormal_mean(rng):
    return rng.lognormal(0, 0.75)


@case("the limit at finite n", sum(1 / k for k in range(1, 11)), log(10) + np.euler_gamma)
def exponential_maximum(rng):
    return rng.exponential(size=(1000, 10)).max(axis=1)


@case("the limit at finite n", 1 - (19 / 20) ** 20, 1 - 1 / e)
def bootstrap_share(rng):
    return len(set(rng.integers(20, size=20).tolist())) / 20


@case("the estimate is unbiased", 3 * 59 / 61, 3)
def sample_kurtosis(rng):
    x = rng.standard_normal((1000, 60))
    squares = (x - x.mean(axis=1, keepdims=True)) ** 2
    return np.mean(squares**2, axis=1) / np.mean(squares, axis=1) ** 2


@case("n - 1 for n", factorial(12) / factorial(10), factorial(11) / factorial(9))
def generalised_variance(rng):
    return np.linalg.det(wisharts(rng, 2, 12, 2000))


@case("normal for Student", 2 * t.sf(norm.isf(0.025), 29), 0.05)
def size_of_a_z_test(rng):
    return abs(rng.standard_t(29, 10_000)) > norm.isf(0.025)


@case("complex for real", 2 * 14, 14)
def variance_of_a_form(rng):
    return (rng.standard_normal((5000, 3)) ** 2 @ [1, 2, 3] - 6) ** 2


# Rare events and heavy tails.
RARE = "rare event or heavy tail"


@case("Mills' ratio", norm.sf(3), norm.pdf(3) / 3, group=RARE)
def three_sigma(rng):
    return rng.standard_normal(100_000) > 3


@case("Mills' ratio", 100 * norm.sf(3.5), 100 * norm.pdf(3.5) / 3.5, group=RARE)
def rare_event_in_percent(rng):
    return 100 * np.mean(rng.standard_normal(10_000) > 3.5)


@case("the leading term", norm.pdf(2.5) - 2.5 * norm.sf(2.5), norm.pdf(2.5) / 2.5**2, group=RARE)
def excess_over_a_threshold(rng):
    return np.maximum(rng.standard_normal(10_000) - 2.5, 0)


@case("the outliers are left out", 1 + 9 / 200, 1, group=RARE)
def contaminated_mean(rng):
    return rng.normal(1, 0.1) * (10 if rng.random() < 1 / 200 else 1)


@case("a + 1 for a", 3 / 2, 4 / 3, group=RARE)
def pareto_mean(rng):
    return 1 + rng.pareto(3, 10_000)


# Limits, one replicate in each call.


@case("first order in c", 4 / 3, 5 / 4, USUAL)
def inverse_trace(rng, p):
    return np.trace(np.linalg.inv(covariance(rng, p, 1 / 4))) / p


@case("the population's spike", 9 + 9 / 16, 9, USUAL)
def top_eigenvalue(rng, p):
    return np.linalg.eigvalsh(covariance(rng, p, 1 / 2, 9))[-1]


@case("a missing l/(l - 1)", 4 + 4 / 3, 5, SMALL)
def top_eigenvalue_at_c_1(rng, p):
    return np.linalg.eigvalsh(covariance(rng, p, 1, 4))[-1]


@case("a missing 1 - c", (8 / 7) ** 3, (8 / 7) ** 2, SMALL)
def inverse_square_trace(rng, p):
    return np.sum(np.linalg.inv(covariance(rng, p, 1 / 8)) ** 2) / p


@case("first order in the root of c", 9 / 4, 2, SMALL)
def upper_edge(rng, p):
    return np.linalg.eigvalsh(covariance(rng, p, 1 / 4))[-1]


@case("first order in the root of c", 9 / 16, 1 / 2, SMALL)
def lower_edge(rng, p):
    return np.linalg.eigvalsh(covariance(rng, p, 1 / 16))[0]


@case("first order in c", -1 - 3 * log(3 / 4), -1 / 8, SMALL)
def mean_log_eigenvalue(rng, p):
    return np.linalg.slogdet(covariance(rng, p, 1 / 4))[1] / p


@case("first order in c", 1 + 3 / 4 + 1 / 16, 1 + 3 / 4, SMALL)
def third_moment(rng, p):
    s = covariance(rng, p, 1 / 4)
    return np.sum(s @ s * s) / p


@case("a missing 1 + c/l", (1 - 1 / 32) / (1 + 1 / 8), 1 - 1 / 32, SMALL)
def pca_overlap(rng, p):
    return np.linalg.eigh(covariance(rng, p, 1 / 2, 5))[1][0, -1] ** 2


@case("the population's spike", 4 + 1 / 4, 4, SMALL)
def wigner_outlier(rng, p):
    return np.linalg.eigvalsh(wigner(rng, p, 4))[-1]


@case("a wrong exponent", 1 - 1 / 9, 1 - 1 / 27, SMALL)
def wigner_overlap(rng, p):
    return np.linalg.eigh(wigner(rng, p, 3))[1][0, -1] ** 2


@case("the population's resolvent", sqrt(17) / 2 - 3 / 2, 1 / 2, SMALL)
def ridge_resolvent(rng, p):
    return np.trace(np.linalg.inv(covariance(rng, p, 1 / 2) + np.eye(p))) / p


@case("first order in c", 4 / 3, 5 / 4, SMALL)
def portfolio_risk(rng, p):
    weights = np.linalg.solve(covariance(rng, p, 1 / 4), np.ones(p))
    return p * (weights @ weights) / weights.sum() ** 2


@case("a missing 1 - c", 1 / 3, 1 / 4, SMALL)
def least_squares_excess(rng, p):
    x = rng.standard_normal((p, 4 * p))
    return np.sum(np.linalg.solve(x @ x.T, x @ rng.standard_normal(4 * p)) ** 2)


@case("a normal law for the semicircle", 8 / (3 * pi), sqrt(2 / pi), SMALL)
def nuclear_norm(rng, p):
    return np.abs(np.linalg.eigvalsh(wigner(rng, p))).mean()


@case("complex for real", 2, 1, SMALL)
def variance_of_a_trace(rng, p):
    return np.mean((rng.chisquare(p * p, 100) / p - p) ** 2)


# Limits that are reached like 1/log p, log log p/log p and p**(-1/3).
SLOW = "slow bias"


@case("a factor 2", 1, 2, USUAL, SLOW)
def largest_exponential(rng, p):
    return rng.exponential(size=(100, p)).max(axis=1) / log(p)


@case("a missing root", sqrt(2), 2, USUAL, SLOW)
def largest_gaussian(rng, p):
    return rng.standard_normal((100, p)).max(axis=1) / sqrt(log(p))


@case("a + 1 for a", 4, 7 / 4, USUAL, SLOW)
def truncated_pareto_mean(rng, p):
    return np.minimum(1 + rng.pareto(4 / 3, 10_000), p).mean()
