"""The closed forms of quadratic laws, against the numbers of the solver."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
a = sp.Symbol("a", real=True)
Z, G, I = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p), sp.Identity(p)


@pytest.mark.parametrize("values", [{p: 3, n: 8, a: 2}, {p: 5, n: 2, a: -3}])
@pytest.mark.parametrize("matrix", [Z * Z.T / n, Z.T * Z / p, a * Z * Z.T / p + I, a * (G + G.T) / sp.sqrt(p) - 2 * I])
def test_the_density_the_edges_and_the_atom(matrix, values):
    density, lower, upper, *mass = (line.subs(values) for line in rs.spectrum(matrix).closed_form)
    law = rs.spectrum(matrix, values)
    assert [(float(lower.rhs), float(upper.rhs))] == [pytest.approx(law.support()[0])]
    x = np.linspace(*law.support()[0], 6)[1:-1]
    formula = density.rhs.subs({lower.lhs: lower.rhs, upper.lhs: upper.rhs})
    assert rs.evaluate(formula, {"x": x}) == pytest.approx(law.density(x))
    assert sum(float(line.rhs) for line in mass) == pytest.approx(sum(weight for _, weight in law.atoms()))


def test_other_laws_are_refused():
    C, T = rs.covariance("C", p), rs.covariance("T", n)
    with pytest.raises(rs.NotComputable, match="not quadratic"):
        rs.spectrum(C * Z * Z.T / n).closed_form  # noqa: B018
    with pytest.raises(rs.NotComputable, match="cannot be solved for z"):
        rs.spectrum(C * Z * T * Z.T / n).inverse_map  # noqa: B018
