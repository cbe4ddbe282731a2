"""A report defines the letters of a user's expression, and says where it was checked."""

import numpy as np
import sympy as sp

import rmtsym as rs
from rmtsym.verify.setting import describe_values, state_laws

p, n = sp.symbols("p n", positive=True, integer=True)
C = rs.covariance("C", p)


def test_each_law_is_stated_once():
    d, W = rs.Derivation("mine"), rs.wishart("W", n, C)
    Z, D, s = rs.gaussian_matrix("Z", p, n), rs.diagonal("D", n, "gamma(2, 1)"), rs.sample("s", n, 0, C)
    state_laws(d, [rs.tr(W)])
    state_laws(d, [rs.tr(W**2)])
    state_laws(d, [rs.tr(W * Z * D * Z.T * s.covariance)])
    first, second = map(str, d.blocks)
    assert "W be the sum of the outer products of n independent" in first and "W be" not in second
    assert all(words in second for words in ("from gamma(2, 1)", "Z have p × n", "outer products W_s"))


def test_an_equivalent_is_shown_with_its_laws_and_values():
    d = rs.Derivation("mine")
    d.check_equivalent(rs.tr(rs.wishart("W", n, C) ** 2) / p**3, {C: "atoms([1, 3])", n: 2 * p})
    assert "Let W be" in str(d.blocks[0]) and r"\simeq" in rs.latex(d.blocks[-2].formulas[0])
    assert d.blocks[-1].caption == "The values at p = 256, C = atoms([1, 3]), n = 2*p."


def test_long_arrays_are_given_by_their_shape():
    assert describe_values({C: np.eye(3), "v": [1, 1 / 3]}) == "C = an array of 3 × 3 numbers, v = [1, 0.333333]"


def test_a_moment_is_shown_with_its_laws_and_values():
    d = rs.Derivation("mine")
    mean, _ = d.check_moments(rs.tr(rs.wishart("W", n, C)), {C: [1, 2], n: 5}).claims
    assert "Let W be" in str(d.blocks[0]) and mean.statement.endswith("at C = [1, 2], n = 5.")
