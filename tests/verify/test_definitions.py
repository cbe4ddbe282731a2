"""A report defines the letters of a user's expression, and says where it was checked."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.verify.checks.sentences import describe_values

p, n = sp.symbols("p n", positive=True, integer=True)
C = rs.covariance("C", p)


def test_each_law_is_stated_once():
    d, W = rs.Derivation("mine"), rs.wishart("W", n, C)
    Z, D, s = rs.gaussian_matrix("Z", p, n), rs.diagonal("D", n, "gamma(2, 1)"), rs.sample("s", n, 0, C)
    d.state_laws([rs.tr(W)])
    d.state_laws([rs.tr(W**2)])
    d.state_laws([rs.tr(W * Z * D * Z.T * s.covariance)])
    first, second = map(str, d.blocks)
    assert "W be the sum of the outer products of n independent" in first and "W be" not in second
    assert all(words in second for words in ("from gamma(2, 1)", "Z have p × n", "outer products W_s"))


def test_an_equivalent_is_shown_with_its_laws_and_values():
    d = rs.Derivation("mine")
    d.check_equivalent(rs.tr(rs.wishart("W", n, C) ** 2) / p**3, {C: "atoms([1, 3])", n: 2 * p})
    assert "Let W be" in str(d.blocks[0]) and r"\simeq" in rs.latex(d.blocks[-2].formulas[0])
    assert d.blocks[-1].text == "At $C$ = atoms([1, 3]), $n = 2 p$, $p = 256$, this is $28.0$."


def test_long_arrays_are_given_by_their_rule():
    text = describe_values(rs.Derivation("mine"), {C: np.eye(9), "v": [1, 1 / 3]})
    assert text == "$C$ = diag(full(9, 1)), $v = [1, 0.333333]$"


def test_a_moment_is_shown_with_its_laws_and_values():
    d = rs.Derivation("mine")
    mean, _ = d.check_moments(rs.tr(rs.wishart("W", n, C)), {C: [1, 2], n: 5}).claims
    assert "Let W be" in str(d.blocks[0]) and mean.statement.endswith("at $C = [1, 2]$, $n = 5$.")


def test_repeated_checks_get_names_of_their_own_and_repeat_no_step():
    d, W = rs.Derivation("mine"), rs.wishart("W", n, C)
    first = rs.equivalent(rs.tr(W.inv()))
    d.show(first)
    for subject in (first, rs.tr(W**2) / p**3):
        d.check_equivalent(subject, {C: 2, n: 2 * p})
        d.check_moments(rs.tr(W), {C: [1, 2], n: 5})
    names = ["equivalent", "moments.mean", "moments.variance", "equivalent-2", "moments-2.mean", "moments-2.variance"]
    assert [claim.id for claim in d.claims] == [f"mine.{name}" for name in names]
    assert "Let W be" in str(d.blocks[0]) and all(d.blocks.count(step) == 1 for step in first.steps)


def test_the_size_that_grows_may_have_any_name():
    N, K = sp.symbols("N K", positive=True, integer=True)
    H, d = rs.gaussian_matrix("H", N, K), rs.Derivation("mine")
    for values in ({K: 2 * N}, lambda N: {K: 2 * N}, {N: 20, K: 40}):
        d.check_equivalent(rs.logdet(sp.Identity(N) + H * H.T / K) / N, values, sizes=(8, 16, 32, 64))
    assert [(result.kind, result.verdict) for result in d.verify()] == [
        (kind, "confirmed") for kind in ("limit", "limit", "exact")
    ]
    with pytest.raises(rs.InputError, match="neither K nor N"):
        d.check_equivalent(rs.tr(H * H.T), {})


def test_names_are_defined_once_and_in_order():
    S = rs.define("S", rs.wishart("W", n, C) / n)
    Q, d = rs.define("Q", (S + sp.Identity(p)).inv()), rs.Derivation("mine")
    loss = rs.define("L", rs.tr(Q * S) / p)
    assert d.check_equivalent(loss, {C: 1, n: 2 * p}).result.sources == (rs.equivalent(loss.definition).sources)
    d.check_moments(rs.tr(S), {C: [1, 2], n: 5})
    (definitions,) = [step.formulas for step in d.blocks if step.text == "Define"]
    assert [rs.latex(line) for line in definitions[:2]] == [r"S = \frac{1}{n} W", r"Q = \left(I + S\right)^{-1}"]
    assert r"L \simeq" in rs.latex([formula for step in d.blocks for formula in step.formulas])
    with pytest.raises(rs.InputError, match="depends on the point of an average"):
        rs.sample("s", n, 0, C).average(lambda x: rs.define("r", rs.dot(x, x)))


@pytest.mark.parametrize(
    ("values", "least"),
    [({C: 1, n: 2 * p}, 32), ({C: 1, n: 4 * p / 3}, 33), ({C: "atoms([1, 3], [0.2, 0.8])", n: p}, 30)],
)
def test_default_sizes_need_no_rounding(values, least):
    (claim,) = rs.Derivation("mine").check_equivalent(rs.tr(rs.wishart("W", n, C)), values).claims
    assert claim.sizes == [least, 2 * least, 4 * least, 8 * least]


def test_a_derived_formula_and_a_spectrum_say_what_they_are_about():
    d, W = rs.Derivation("mine"), rs.wishart("W", n, C)
    U = rs.define("U", rs.tr(W))
    d.derive("Its mean:", rs.equation(rs.MeanOf(U), rs.expectation(U)))
    d.check_spectrum(W / n, {C: 2, n: 2 * p})
    assert [block.text[:6] for block in d.blocks[:4]] == ["Let $W", "Define", "Its me", "Consid"]
    assert r"$C = 2\,I$" in d.blocks[-1].caption
