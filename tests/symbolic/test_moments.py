"""Published values, the moments that the entrywise oracle cannot reach, and refusals."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot, tr

p, n, m = sp.symbols("p n m", positive=True, integer=True)
A, B, C, D = rs.symmetric("A", p), rs.matrix("B", p, p), rs.covariance("C", p), rs.covariance("D", p)
mu, G, I = rs.vector("mu", p), rs.matrix("G", n, n), sp.Identity(p)
x, W, Z = rs.gaussian("x", mu, C), rs.wishart("W", n, C), rs.gaussian_matrix("Z", p, n)
s, t, centred = rs.sample("s", n, mu, C), rs.sample("t", m, -mu, C), rs.sample("c", n, 0, C)
pooled = (s.scatter + t.scatter) / (n + m - 2)


def bare(moment, *expressions, **options):
    return moment(*expressions, conditions=False, **options)


@pytest.mark.parametrize(
    "statistic, value",
    [
        (tr(W**2), 6600),
        (tr(W) ** 2, 14960),
        (tr(W**3), 444240),
        (tr(W.inv()), sp.Rational(11, 96)),
        (tr(W**-2), sp.Rational(905, 137088)),
    ],
)
def test_wishart_values(statistic, value):
    assert rs.evaluate(rs.expectation(statistic), {C: [1, 2, 3], n: 20}) == value


def test_results_equal_the_formulas_as_a_user_writes_them():
    assert rs.variance(dot(x, A * x)) == 2 * tr(A * C * A * C) + 4 * dot(A * mu, C * A * mu)
    assert rs.expectation(x * x.T) == C + mu * mu.T
    assert rs.variance(B * x) == B * C * B.T
    assert rs.cumulant(x, s.mean).is_ZeroMatrix


def test_high_orders_reduce_to_the_chi_square_in_one_dimension():
    one = {C: [[1]], A: [[1]], B: [[1]], mu: [0], n: 30}
    assert rs.evaluate(rs.expectation(tr(W**12)), one) == 2**12 * sp.rf(15, 12)
    assert rs.evaluate(rs.expectation(tr((W * B) ** 8)), one) == 2**8 * sp.rf(15, 8)
    assert rs.evaluate(rs.expectation(dot(x, A * x) ** 12), one) == sp.factorial2(23)
    assert rs.evaluate(rs.expectation(tr(W**-6)), one) == sp.rf(15, -6) / 2**6


def test_small_numeric_sizes():
    line, plane = rs.covariance("C", 1), rs.covariance("C", 2)
    assert rs.expectation(tr(rs.wishart("W", 9, line)) ** 2) == 99 * tr(line) ** 2
    scatter, point = rs.wishart("W", 9, plane), rs.gaussian("x", 0, plane)
    assert rs.expectation(dot(point, scatter.inv() * point)) == sp.Rational(1, 3)
    assert rs.evaluate(rs.expectation(tr(rs.wishart("W", 9, line).inv())), {line: 2}) == sp.Rational(1, 14)
    pair = rs.sample("s", 2, mu, C)
    assert rs.expectation(pair.pair_average(dot) ** 2) == rs.expectation(s.pair_average(dot) ** 2).subs(n, 2)


def test_hotelling_is_a_multiple_of_f():
    statistic = n * dot(centred.mean, centred.covariance.inv() * centred.mean)
    third = ((n - 1) ** 3 * sp.rf(p / 2, 3) * sp.rf((n - p) / 2, -3)).expand(func=True)
    assert sp.cancel(bare(rs.expectation, statistic**3) - third) == 0


def test_mardia_kurtosis():
    kurtosis = s.average(lambda u: dot(u - s.mean, n * s.scatter.inv() * (u - s.mean)) ** 2)
    assert bare(rs.expectation, kurtosis) == p * (p + 2) * (n - 1) / (n + 1)
    spread = 8 * p * (p + 2) * (n - 3) * (n - p - 1) * (n - p + 1) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    assert rs.evaluate(rs.variance(kurtosis), {n: 6, p: 4}) == spread.subs({n: 6, p: 4})


def test_least_squares_risk_on_both_sides_of_interpolation():
    y = Z.T * mu + rs.gaussian("e", 0, sp.Identity(n))
    under, over = (Z * Z.T).inv() * Z * y - mu, Z * (Z.T * Z).inv() * y - mu
    assert bare(rs.expectation, dot(under, under)) == p / (n - p - 1)
    assert sp.cancel(bare(rs.expectation, dot(over, over)) - dot(mu, mu) * (1 - n / p) - n / (p - n - 1)) == 0


def test_law_of_total_variance_with_a_new_point():
    y = rs.new_point("y", (mu, C), (-mu, D))
    score = s.average(lambda u: dot(u - y, u - y) ** 2) - dot(y, t.covariance.inv() * y)
    for fixed in ([y], [s, t]):
        inner = {"given": 2, "fixed": fixed}
        parts = bare(rs.expectation, rs.variance(score, **inner)) + bare(rs.variance, rs.expectation(score, **inner))
        assert rs.normal_form(parts - bare(rs.variance, score, given=2)) == 0


AGAINST_DRAWS = [
    dot(x - s.mean, pooled.inv() * (s.mean - t.mean)),
    tr(pooled.inv() * s.scatter * B) + rs.logdet(pooled),
    s.average(lambda u: dot(u, pooled.inv() * B * u)) - t.average(lambda u: dot(u, pooled.inv() * s.mean)),
    s.pair_average(lambda u, v: dot(u - v, s.covariance.inv() * u)) + rs.logdet(s.covariance),
    tr((Z * Z.T).inv() * Z * G * Z.T * B) + rs.logdet(Z * Z.T),
    centred.average(lambda u: dot(u, centred.average(lambda v: v * v.T).inv() * (centred.mean + mu)) * dot(u, mu)),
    tr(((W + centred.scatter) / n).inv() * B * W),
    dot(mu, (B * rs.sqrt(C) * Z * Z.T * rs.sqrt(C) * B.T).inv() * mu),
    dot(mu, rs.gaussian("y", s.mean, s.covariance.inv())) * s.average(lambda u: dot(u, u)),
]


@pytest.mark.parametrize("statistic", AGAINST_DRAWS, ids=range(len(AGAINST_DRAWS)))
def test_inverses_of_sums_against_draws(statistic):
    rng = np.random.default_rng(0)
    values = {C: [[2.0, 1], [1, 1]], B: [[1, 2], [-1, 1]], G: rng.normal(size=(16, 16)) + np.eye(16), mu: [1, -1], m: 5}
    draws = rs.draw(statistic, values, 60_000, rng)
    mean, variance = rs.evaluate([rs.expectation(statistic), rs.variance(statistic)], values)
    for sample, truth in ((draws, mean), ((draws - mean) ** 2, variance)):
        assert abs(sample.mean() - truth) < 5 * sample.std() / len(sample) ** 0.5


@pytest.mark.parametrize(
    "statistic, least",
    [
        (tr(W.inv()), 5),
        (tr(W.inv()) ** 3, 9),
        (rs.logdet(W), 3),
        (tr(s.covariance.inv()), 6),
        (dot(x - mu, W.inv() * mu), 5),
        (tr(Z.T * (Z * Z.T).inv() * B * (Z * Z.T).inv() * Z), 5),
    ],
)
def test_a_moment_is_refused_where_it_does_not_exist(statistic, least):
    moment, values = rs.expectation(statistic), {C: [1, 2, 3], mu: 1, B: 1}
    if moment != 0:
        assert rs.evaluate(moment, values | {n: least}).is_finite is not False
        with pytest.raises(rs.NotComputable, match="in this form only for"):
            rs.evaluate(moment, values | {n: least - 1})
        with pytest.raises(rs.NotComputable, match="in this form only for"):
            moment.subs({p: 3, n: least - 1})
    with pytest.raises(rs.NotComputable, match="does not exist"):
        rs.expectation(statistic.subs({p: 3, n: least - 1}))


def test_only_the_strictest_condition_is_shown():
    assert str(rs.variance(rs.expectation(dot(x, W**-2 * x), fixed=x) + tr(W.inv()))).count("provided") == 1


@pytest.mark.parametrize(
    "statistic, part",
    [
        (tr((W + C).inv()), r"\(C \+ W\)\*\*\(-1\)"),
        (sp.exp(dot(x, x)), "exp"),
        (1 / dot(x, x), r"1/dot\(x, x\)"),
        (tr(rs.sqrt(W)), r"W\*\*\(1/2\)"),
        (tr((W + rs.wishart("V", m, D)).inv()), "V"),
        (tr(pooled.inv() * (s.scatter + W).inv()), "overlap"),
        (s.average(lambda u: dot(u, pooled.inv() * s.covariance.inv() * u)), "the points of a sample"),
        (tr((Z * rs.diagonal("tau", n, "uniform(0, 1)") * Z.T).inv()), "tau"),
    ],
)
def test_what_has_no_exact_moment_is_named(statistic, part):
    with pytest.raises(rs.NotComputable, match=part):
        rs.expectation(statistic)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: rs.expectation(dot(x - s.mean, B * x) ** 1000), "degree 2000"),
        (lambda: rs.variance(tr(W**11)), "degree 44"),
        (lambda: rs.expectation(rs.new_point("y", (mu, C), (mu, D))), "given=1"),
        (lambda: rs.variance(W), "at most one matrix"),
        (lambda: rs.expectation(x, fixed=[A]), "fixed must list"),
        (lambda: rs.cumulant(), "at least one"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rs.InputError, match=message):
        call()


def test_a_mean_over_a_new_point_is_exact_where_its_body_is():
    risk = rs.mean_over(dot(x - s.mean, x - s.mean), x)
    assert rs.normal_form(rs.expectation(risk) - tr(C) * (1 + 1 / n)) == 0
    assert rs.variance(risk) == 2 * tr(C * C) / n**2
    assert rs.draw(risk, {C: [1, 2], mu: 1, n: 3}, 400, seed=0).mean() == pytest.approx(4, abs=0.3)
