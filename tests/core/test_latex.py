"""Whatever a user is handed has a LaTeX form, and that form cannot be misread."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.text import to_plain

p, n = sp.symbols("p n", positive=True, integer=True)
W = rs.wishart("W", n, sp.Identity(p))


def test_a_divisor_inside_a_fraction_follows_its_matrix():
    assert "W/n" in rs.latex(rs.tr((W / n - sp.Identity(p)) ** 2) / p)
    assert r"- 2 W/\left(n p\right)" in rs.latex(rs.logdet(sp.Identity(p) - 2 * W / (n * p)) / p)


def test_arrays_and_complex_numbers_are_mathematics():
    assert rs.latex(np.complex128(1 + 2j)) == "1.0 + 2.0 i"
    assert rs.latex(-1 + 2j) == "-1.0 + 2.0 i"
    assert r"\begin{matrix}1 & 2\\3 & 4\end{matrix}" in rs.latex(np.array([[1, 2], [3, 4]]))
    assert rs.latex(np.array([0.5, 2])) == rs.latex([0.5, 2.0])


def test_results_keep_their_form_inside_a_list():
    edge = rs.RobustKernel("1/t", "1", "1/4").edge(digits=3)
    assert rs.latex([edge]) == rf"\left[ {edge.latex()}\right]"


def test_steps_are_set_row_by_row():
    source = rs.latex(rs.equivalent(rs.tr(W.inv())).steps)
    assert source.startswith(r"\begin{aligned}&\text{[assumed]") and r"\simeq" in source


@pytest.mark.parametrize(
    ("source", "plain"),
    [
        (r"\frac{1}{\sqrt[4]{p}}", "(1/(p^(1/4)))"),
        (r"p^{-1/4}", "p^(-1/4)"),
        (r"\frac{a + b}{2} c", "((a + b)/2) c"),
        (r"\left\|\mu\right\|^2", "‖μ‖^2"),
        (r"\sqrt p", "√p"),
    ],
)
def test_mathematics_keeps_its_meaning_in_a_terminal(source, plain):
    assert to_plain(rs.Prose(f"${source}$")) == plain


def test_formulas_are_set_as_a_person_would():
    c, u = sp.Symbol("c", positive=True), rs.vector("u", p)
    assert rs.latex(sp.sqrt(2 * n * p)) == r"\sqrt{2 n p}"
    assert rs.latex(-c / sp.sqrt(2 * n)) == r"- \frac{c}{\sqrt{2 n}}"
    assert rs.latex(sp.sqrt(n * c / p) / 3) == r"\frac{\sqrt{c n}}{3 \sqrt{p}}"
    assert r"\displaystyle \frac{c}{1 - c} & \text{for } c < 1" in rs.latex(
        sp.Piecewise((-c / (c - 1), c < 1), (0, True))
    )
    assert rs.latex(rs.sqrt(W)) == "W^{1/2}"
    assert rs.latex(rs.dot(u, (W / n).inv() * u)) == r"n u^{\top} W^{-1} u"


def test_a_kernel_shows_its_formula_or_its_orders():
    assert rs.kernel("1/(1 + t)")._repr_latex_() == r"$t \mapsto \frac{1}{1 + t}$"
    assert repr(rs.kernel(lambda t: t**2)) == "kernel('t**2')"
    assert rs.latex(rs.kernel("f", {1: None})).endswith(r"f'\!\left(\tau\right) = 0")


def test_a_greek_letter_may_be_typed_as_it_looks():
    assert [rs.latex(sp.Symbol(name)) for name in ("λ_1", "Σ", "x_τ")] == [r"\lambda_{1}", r"\Sigma", r"x_{\tau}"]
