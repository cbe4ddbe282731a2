import numpy as np
import sympy as sp

import rmtsym as rs
from rmtsym.verify.checks.witness import Witness

p, n = sp.symbols("p n", positive=True, integer=True)
C, mu = rs.covariance("C", p), rs.vector("mu", p)
x, W = rs.new_point("x", (0, C), (mu, C)), rs.wishart("W", n, C)


def test_true_moments_are_confirmed_and_one_off_by_a_tenth_is_refuted():
    d = rs.Derivation("mine")
    values = {C: [1, 2, 3], mu: [1, 0, 1], n: 40}
    form = d.check_moments(rs.dot(x, W.inv() * x), values, given=2)
    d.check_moments(rs.dot(x, mu), values, name="centred", given=1)
    d.check_moments(W, lambda size: values | {n: size}, name="matrix", at={"size": 5})
    d.erratum("E1", "A tenth too large.", form.claims[1], predict=1.1 * rs.evaluate(form.variance, values))
    assert [result.verdict for result in d.verify()] == [claim.expected for claim in d.claims]
    assert len(d.claims) == 6
    assert rs.latex(n > p + 3) in d.blocks[2].text


def test_points_that_print_alike_do_not_share_a_simulator():
    first, second = np.ones(2000), np.ones(2000)
    second[1000] = 2
    witness = Witness([rs.tr(C)], lambda levels: {C: levels}, lambda simulator, rng: simulator(1, rng)[0][0])
    assert [witness(0, levels=levels) for levels in (first, second, first)] == [2000, 2001, 2000]
