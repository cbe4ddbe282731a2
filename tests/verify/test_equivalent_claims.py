"""A user's expression gets a verdict with no simulator of their own."""

from dataclasses import replace

import numpy as np
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
C, v, z = rs.covariance("C", p), rs.vector("v", p), sp.Symbol("z")
S = rs.wishart("W", n, C) / n
TRACE = rs.tr((S - z * sp.Identity(p)).inv()) / p
SIZES = (16, 32, 64, 128)


def verdicts(derivation):
    return [result.verdict for result in derivation.verify()]


def test_a_mapping_that_leaves_the_size_open_gives_a_limit_claim():
    d = rs.Derivation("mine")
    (claim,) = d.check_equivalent(TRACE, {C: "atoms([1, 3])", n: 2 * p, z: 1 + 1j}, sizes=SIZES).claims
    assert claim.sizes == SIZES and verdicts(d) == ["confirmed"]


def test_arrays_give_a_claim_at_their_size_and_a_wrong_value_is_refuted():
    d = rs.Derivation("mine")
    (claim,) = d.check_equivalent(TRACE, {C: np.linspace(1, 2, 60), n: 90, z: -1}).claims
    d.claims.append(replace(claim, id="mine.wrong", predict=1.1 * claim.predict()))
    assert "given size" in claim.statement and verdicts(d) == ["confirmed", "refuted"]


def test_spikes_with_both_overlaps():
    d, X = rs.Derivation("mine"), v * rs.ones(n).T + rs.gaussian_matrix("Z", p, n)
    checked = d.check_spikes(
        X * X.T / n, lambda p: {v: np.full(p, 3 / p**0.5), n: p}, vector=v, right=rs.ones(n), sizes=SIZES
    )
    assert len(checked.claims) == 3 and verdicts(d) == ["confirmed"] * 3
