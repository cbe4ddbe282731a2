import sympy as sp

import rmtsym as rs
from rmtsym.report.figures import rendered

p, n = sp.symbols("p n", positive=True, integer=True)
B, Z = rs.symmetric("B", p), rs.gaussian_matrix("Z", p, n)


def test_a_true_law_is_confirmed_and_a_near_one_refuted():
    d = rs.Derivation("sum", "A sum")
    values = {n: p / 2, B: "atoms([0, 4])"}
    law, claims = d.check_spectrum(Z * Z.T / n + B, values, sizes=(24, 48, 96, 192))
    right = law.at({**values, p: 100})
    wrong = law.at({**values, p: 100, B: "atoms([0, 4.5])"})
    points = right.density_quantile([0.03, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.97])
    d.erratum("E1", "A wrong shift.", claims[0], predict=lambda: wrong.cdf(points))
    assert [result.verdict for result in d.verify()] == ["confirmed", "refuted", "confirmed"]
    assert rendered(lambda figure: right.plot(figure.subplots(), [0.0, 1.0, 5.0]), 2).startswith(b"%PDF")
