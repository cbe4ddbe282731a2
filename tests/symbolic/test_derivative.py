import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot, tr

p, n = sp.symbols("p n", positive=True, integer=True)
z = sp.Symbol("z")
A, B, C, mu = rs.symmetric("A", p), rs.matrix("B", p, p), rs.covariance("C", p), rs.vector("mu", p)
s, Q = rs.sample("s", n, mu, C), (C + z * A + B * B.T).inv()
VALUES = {A: np.array([[1, 2], [2, -1]]), B: np.array([[1, 2], [0, 3]]), C: np.array([[3, 1], [1, 2]])}
VALUES |= {mu: np.array([[1], [2]]), z: 0.3, s: np.array([[1, 2], [0, 1], [2, -1]])}
SCALARS = [
    tr(Q * A * Q * B) / p,
    rs.logdet(C + z * A) * dot(mu, Q**2 * B * mu),
    sp.sqrt(tr((z * B + C) ** 3)) / tr(Q),
    tr(rs.sqrt(C + z * B * B.T)),
]


def difference(expr, variable, step):
    ahead, behind = (rs.draw(expr, VALUES | {variable: VALUES[variable] + h * step}, 1)[0] for h in (1e-6, -1e-6))
    return (ahead - behind) / 2e-6


@pytest.mark.parametrize("expr", [*SCALARS, Q * B * Q.T * z, s.pair_average(lambda u, v: sp.exp(z * dot(u, Q * v)))])
def test_in_a_scalar(expr):
    assert rs.draw(rs.derivative(expr, z), VALUES, 1)[0] == pytest.approx(difference(expr, z, 1), rel=1e-6)


@pytest.mark.parametrize("expr", SCALARS)
@pytest.mark.parametrize("variable, direction", [(C, A), (B, B * C), (mu, B * mu)])
def test_gradients_and_directions(expr, variable, direction):
    step = rs.evaluate(direction, VALUES)
    expected = pytest.approx(difference(expr, variable, step), rel=1e-6, abs=1e-8)
    assert rs.evaluate(rs.derivative(expr, variable, direction=direction), VALUES) == expected
    assert (rs.evaluate(rs.derivative(expr, variable), VALUES) * step).sum() == expected


def test_the_cases_that_sympy_gets_wrong():
    assert rs.derivative(rs.logdet(B), B) == B.T.inv()
    assert rs.derivative(tr(B * B) + tr(A * B), B) == 2 * B.T + A
    assert rs.derivative(rs.logdet(C + z * sp.Identity(p)), z, 3) == 2 * tr((C + z * sp.Identity(p)) ** -3)


def test_refusals():
    with pytest.raises(rs.NotComputable, match="no closed form"):
        rs.derivative(tr(B * rs.sqrt(C + z**2 * C * C)), z)
    with pytest.raises(rs.InputError, match="different assumptions"):
        rs.derivative(tr(Q), sp.Symbol("z", positive=True))
    with pytest.raises(rs.InputError, match="direction"):
        rs.derivative(Q, C)
