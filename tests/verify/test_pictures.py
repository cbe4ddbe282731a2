"""d.curve and d.histogram, read back from the axes that they draw on."""

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure
from scipy import stats

import rmtsym as rs

s = sp.Symbol("s")


def drawn(d):
    figure = Figure()
    d.blocks[-1].draw(figure, np.random.default_rng(0))
    return figure.axes


def powers(rng, s):
    return (s * rng.standard_normal((5000, 1))) ** [2, 4]


def moments(predict=None):
    d = rs.Derivation("moments")
    return d, d.exact("even", "Even moments.", predict or sp.Tuple(s**2, 3 * s**4), powers, at={"s": 1})


def test_a_curve_has_the_formula_as_a_line_and_the_simulator_as_points():
    d, claim = moments(sp.Tuple(2 * s**2, 3 * s**4))
    d.curve(claim, "s", grid := np.geomspace(1, 4, 9), ["second", "fourth"], points=3)
    second, fourth = drawn(d)
    assert second.get_xscale() == "log" and fourth.get_ylabel() == "fourth"
    assert second.lines[0].get_ydata() == pytest.approx(2 * grid**2)
    # The points do not follow a wrong formula.
    assert list(second.lines[1].get_ydata()) == pytest.approx([1, 4, 16], rel=0.05)
    assert list(fourth.lines[1].get_ydata()) == pytest.approx([3, 48, 768], rel=0.1)


def test_a_line_breaks_off_where_the_formula_is_refused():
    def predict(s):
        if s == 2:
            raise rs.NotComputable("a pole")
        return s**2, 3 * s**4

    d, claim = moments(predict)
    d.curve(claim, "s", [1, 2, 3], legend=["second", "fourth"])
    (axes,) = drawn(d)
    assert np.isnan(axes.lines[0].get_ydata()).tolist() == [False, True, False]


def test_a_curve_takes_the_claims_of_a_check():
    p, n = sp.symbols("p n", positive=True, integer=True)
    d, S = rs.Derivation("check"), rs.wishart("W", n, sp.Identity(p)) / n
    found = d.check_equivalent(rs.tr(S * S) / p, lambda p, k: {n: k * p}, at={"k": 2})
    d.curve(found, "k", [1, 2, 4])
    line, points = drawn(d)[0].lines[:2]
    assert line.get_ydata() == pytest.approx([2, 1.5, 1.25])
    assert list(points.get_ydata()) == pytest.approx([2, 1.5, 1.25], rel=0.03)


def test_histograms_go_with_their_own_laws():
    d, laws = rs.Derivation("two"), {"left": stats.norm(-2), "right": stats.norm(2).pdf}
    d.histogram(lambda rng, gap: rng.normal([-gap, gap], size=(500, 2)), laws, at={"gap": 2}, count=20_000)
    (axes,) = drawn(d)
    for line, bars in zip(axes.lines, axes.patches, strict=True):
        heights, edges, _ = bars.get_data()
        assert heights == pytest.approx(np.interp((edges[1:] + edges[:-1]) / 2, *line.get_data()), abs=0.03)


def test_bad_input():
    d, claim = moments()
    with pytest.raises(rs.InputError, match="key of at="):
        d.curve(claim, "t", [1, 2])
    with pytest.raises(rs.InputError, match="two or more real numbers"):
        d.curve(claim, "s", [1, np.nan])
    with pytest.raises(rs.InputError, match="have a simulator"):
        d.curve(d.identity("one", "One.", lambda: (1, 1)), "s", [1, 2])
    with pytest.raises(rs.InputError, match="a law is"):
        d.histogram(powers, "normal")
    d.curve(claim, "s", [1, 2], legend=["one name"])
    with pytest.raises(rs.InputError, match="2 lines do not fit"):
        drawn(d)
