import pickle

import pytest
import sympy as sp

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
c, b = sp.symbols("c b", positive=True)
C, I, v = rs.covariance("C", p), sp.Identity(p), rs.vector("v", p)
S, white = rs.wishart("W", n, C) / n, rs.wishart("W", n, I) / n

MOMENTS = {
    "power": lambda: rs.expectation(rs.tr(S**3) / p),
    "inverse": lambda: rs.variance(rs.tr(S.inv())),
    "form": lambda: rs.expectation(rs.dot(v, S.inv() ** 2 * v)) / rs.dot(v, v),
    "log det": lambda: rs.expectation(rs.logdet(S)),
    "scaled variance": lambda: n**3 * rs.variance(rs.logdet(S)),
    "deviation": lambda: sp.sqrt(rs.variance(rs.logdet(S))),
    "third cumulant": lambda: rs.cumulant(*[rs.logdet(S)] * 3),
    "two samples": lambda: rs.variance(rs.logdet(S) - rs.logdet(rs.wishart("V", m, C) / m)),
}


@pytest.mark.parametrize("name", MOMENTS)
@pytest.mark.parametrize("order", [1, 4])
def test_the_remainder_has_the_stated_order(name, order):
    moment = MOMENTS[name]()
    series = rs.expand_in_size(moment, n, {p: c * n, m: b * n}, order)
    assert pickle.loads(pickle.dumps(series)) == series and series.getO() == sp.O(n**-order, (n, sp.oo))

    def gap(size):
        values = {C: rs.Blocks([1, 3], [size, size]), v: rs.Blocks([1, 2], [size, size]), n: 6 * size, m: 9 * size}
        values |= {c: sp.Rational(1, 3), b: sp.Rational(3, 2)}
        return abs(float(rs.evaluate(moment - series.removeO(), values, digits=10)))

    assert gap(10**6) <= 1.01 * 1000.0**-order * gap(10**3)


def test_the_log_det_has_its_published_centre_and_variance():
    mean, variance = (rs.expand_in_size(f(rs.logdet(white)), n, {p: c * n}, 1) for f in (rs.expectation, rs.variance))
    at = {c: sp.Rational(1, 4)}
    published = n * ((c - 1) * sp.log(1 - c) - c) + sp.log(1 - c) / 2
    assert sp.expand((mean.removeO() - published).subs(at)) == 0
    assert variance.removeO().subs(at) == -2 * sp.log(sp.Rational(3, 4))


def test_sympy_s_own_series_takes_a_log_det():
    variance = rs.variance(rs.logdet(white))
    assert sp.expand(variance.subs(p, n / 2).series(n, sp.oo, 2).removeO()) == 2 * sp.log(2) + 1 / n
    assert variance.subs(p, 3).series(n, sp.oo, 2).removeO() == 6 / n


@pytest.mark.parametrize(
    "expression, sizes, message",
    [
        (lambda: rs.expectation(rs.logdet(S)), {p: 2 * n}, "in this form only"),
        (lambda: rs.tr((C + n * I).inv()), {p: c * n}, "changes with the sizes"),
        (lambda: rs.tr(S), {p: c * n}, "random"),
        (lambda: rs.expectation(rs.tr(S)), {p: c * p}, "each other size"),
    ],
)
def test_refusals(expression, sizes, message):
    with pytest.raises((rs.InputError, rs.NotComputable), match=message):
        rs.expand_in_size(expression(), n, sizes)


def test_a_series_prints_by_falling_order_and_says_how_to_evaluate_it():
    series = rs.expand_in_size(rs.variance(rs.logdet(S)), n, {p: c * n})
    assert str(series) == "-2*log(1 - c)*provided(1 - c > 0) + c/(n*(1 - c)) + O(n**(-2), (n, oo))"
    with pytest.raises(rs.InputError, match="removeO"):
        rs.evaluate(series, {c: 0.5, n: 10})
    with pytest.raises(rs.NotComputable, match="in this form only"):
        rs.evaluate(series.removeO(), {c: 1, n: 10})


def test_a_positive_factor_keeps_its_sign():
    series = rs.expand_in_size(rs.expectation(rs.tr(white.inv() ** 2) / p), n, {p: c * n}, order=2)
    assert "+ (c + 3)/(n*(1 - c)**4)" in str(series)


def test_a_ratio_in_floats_meets_the_length_of_an_array():
    form = rs.dot(v, v).subs(p, c * n)
    assert all(rs.evaluate(form / n, {v: [1.0] * 100, c: 100 / k}) == pytest.approx(100 / k) for k in range(101, 140))


@pytest.mark.parametrize("order", [1, 3])
def test_a_normalised_trace_is_not_absorbed_into_the_remainder(order):
    A = rs.covariance("A", p)
    U = rs.haar("U", p, field="complex")
    variance = rs.variance(rs.tr(A * U * A * U.adjoint()))
    series, values = rs.expand_in_size(variance, p, order=order), {A: rs.Blocks([1, 3], [500, 500])}
    for each in (series, (series + 1) - 1):
        assert abs(rs.evaluate(each.removeO() - variance, values)) < 2 * 1000.0**-order
