import functools

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p = sp.Symbol("p", positive=True, integer=True)
A, C = rs.symmetric("A", p), rs.covariance("C", p)
x = rs.gaussian("x", 0, C)


def nested(times, step, start):
    return functools.reduce(lambda inner, _: step(inner), range(times), start)


def doubled(inner):
    return sp.Add(sp.Mul(inner, inner, evaluate=False), inner, evaluate=False)


@pytest.mark.parametrize("engine", [rs.expectation, rs.equivalent, rs.rates, lambda e: rs.evaluate(e, {C: [1, 2]})])
@pytest.mark.parametrize(
    ("build", "what"),
    [
        (lambda: nested(400, lambda inner: (inner + 1) * p, rs.tr(C)), "depth"),
        (lambda: nested(30, doubled, rs.tr(C)), "number of parts"),
        (lambda: rs.tr(C) ** 10**10, "degree"),
        (lambda: nested(3, lambda inner: (inner + 1) ** 1000, rs.tr(C)), "degree"),
    ],
)
def test_every_engine_refuses_an_expression_past_a_limit(engine, build, what):
    with pytest.raises(rs.InputError, match=f"its {what} is past the limit"):
        engine(build())


def test_an_expression_just_within_the_depth_is_taken():
    mean = rs.expectation(nested(47, lambda inner: (inner + 1) * p, rs.dot(x, x)))
    assert rs.evaluate(mean, {C: [1, 2]}) == nested(47, lambda inner: (inner + 1) * 2, 3)


def test_a_power_of_a_sum_is_refused_only_if_its_terms_do_not_commute():
    assert rs.evaluate(rs.normal_form(rs.tr((A + sp.Identity(p)) ** 60)), {A: [1, 2]}) == 2**60 + 3**60
    with pytest.raises(rs.InputError, match="too large"):
        rs.normal_form(rs.tr((A + C) ** 60))


@pytest.mark.parametrize("gram", [lambda x: rs.kernel_matrix(np.exp, x), lambda x: rs.ExtremeLearningMachine().gram(x)])
def test_a_kernel_matrix_past_the_limit_is_refused(gram):
    with pytest.raises(rs.InputError, match="the limit is 250,000,000"):
        gram(np.ones((200_000, 2)))
