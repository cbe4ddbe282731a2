import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special

import rmtsym as rs
from rmtsym.core.activations import as_activation
from rmtsym.symbolic.hermite import gaussian_mean, hermite_coefficient

CLOSED = {
    "relu": lambda t: max(t, 0),
    "sign(t)*step(abs(t) - 1)": lambda t: np.sign(t) * (abs(t) > 1),
    "min(max(t, -1), 1/2)": lambda t: min(max(t, -1), 0.5),
    "cos(2*t) + t*sin(t)": lambda t: np.cos(2 * t) + t * np.sin(t),
    "gelu": lambda t: t * special.ndtr(t),
    "exp(-abs(t))": lambda t: np.exp(-abs(t)),
}
OPEN = {"tanh": np.tanh, "silu": lambda t: t * special.expit(t)}


def by_quadrature(function, deviation, mean):
    kinks = [(place - mean) / deviation for place in (-1, 0, 0.5, 1)]
    return integrate.quad(lambda z: function(z) * np.exp(-z * z / 2), -12, 12, points=kinks)[0] / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("text", CLOSED | OPEN)
@pytest.mark.parametrize(("k", "mean"), [(0, 0), (1, 0), (2, sp.Rational(1, 3))])
def test_a_coefficient_agrees_with_quadrature(text, k, mean):
    found = hermite_coefficient(as_activation(text), k, sp.Rational(3, 2), sp.S(mean))
    function, m = (CLOSED | OPEN)[text], float(mean)
    right = by_quadrature(lambda z: function(m + 1.5 * z) * special.eval_hermitenorm(k, z), 1.5, m)
    assert float(rs.evaluate(found, {})) == pytest.approx(right / math.sqrt(math.factorial(k)), abs=1e-10)
    assert text in OPEN or not found.has(rs.Mean, sp.I)


def test_symmetry_gives_exact_means():
    s = sp.Symbol("s", positive=True)
    assert gaussian_mean(as_activation("tanh"), s) == 0
    assert gaussian_mean(as_activation("sigmoid"), s) == sp.S.Half
    assert hermite_coefficient(as_activation("silu"), 1, s) == s / 2


def test_the_second_moment_of_gelu_is_closed():
    found = gaussian_mean(as_activation("gelu") ** 2)
    assert not found.has(rs.Mean)
    assert float(found) == pytest.approx(by_quadrature(lambda z: CLOSED["gelu"](z) ** 2, 1, 0))
