import sympy as sp

import rmtsym as rs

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
