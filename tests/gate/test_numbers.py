"""Values, normal forms and derivatives of random expressions at one set of data, against NumPy and mpmath."""

from functools import cache
from random import Random

import pytest
from gate.exact_grammar import N, P, leaves, mp, names, numeric, precise, replaced, symbolic, values, with_style
from gate.grammar import Draws, Grammar, fixed, trees
from gate.outcomes import run_gate

import rmtsym as rs

# rs.evaluate takes data for a variable, but not for a sample or a function of a diagonal.
scalars = trees(Grammar.scalar).map(lambda tree: replaced(tree, {"mean": "x", "cov": "W", "fD": "D"}))
SQUARED_DIVISORS = {"Z": N, "Y": N, "G": P, "W": N**2, "D": 1, "x": 1, "y": 1, "e": N}
DATA = {
    name: (Draws(P, 1, seed)[name][0] * size**0.5).round(2)
    for seed, (name, size) in enumerate(SQUARED_DIVISORS.items())
}
DIRECTIONS = {"A": "C", "B": "A", "C": "A", "b": "v", "Z": "Y"}


def given(style):
    return values(style) | {style.name(name): array for name, array in DATA.items()}


@cache
def matrices():
    exact = {name: mp.matrix(array.astype(str).tolist()) for name, array in (fixed(P) | DATA).items()}
    exact |= {name: exact[name] / mp.sqrt(size) for name, size in SQUARED_DIVISORS.items()}
    numbers = {"p": mp.mpf(P), "n": mp.mpf(N), "lam": mp.mpf("0.7"), "z": mp.mpc("0.5", 1)}
    return exact | numbers | {"I": mp.eye(P), "ones": mp.ones(N, 1) / mp.sqrt(N), "root": mp.sqrtm(exact["C"])}


def in_numpy(tree):
    arrays = Draws(P, 1)
    arrays.update({name: DATA[name] / size**0.5 for name, size in SQUARED_DIVISORS.items()})
    return pytest.approx(numeric(tree, arrays).item(), rel=1e-8, abs=1e-9)


def doubles_are_right(case):
    tree, style = case
    expr, truth = symbolic(tree, style), in_numpy(tree)
    assert rs.evaluate(expr, given(style)) == truth
    assert rs.draw(expr, given(style), 1)[0] == truth
    assert rs.evaluate(rs.normal_form(expr), given(style)) == truth


def digits_are_right(case):
    tree, style = case
    found, truth = rs.evaluate(symbolic(tree, style), given(style), 30), precise(tree, matrices())
    parts = (found, 0) if isinstance(found, rs.Digits) else found.as_real_imag()
    for part, exact in zip(parts, (mp.re(truth), mp.im(truth)), strict=True):
        assert abs(mp.mpf(str(part)) - exact) <= 0.6e-29 * abs(exact) + 1e-75


def derivatives_are_right(case):
    tree, style = case
    name = Random(repr(tree)).choice([each for each in ("lam", "z", *DIRECTIONS) if each in names(tree)] or ["lam"])
    expr, known, step = symbolic(tree, style), leaves(style), mp.mpf("1e-25")
    direction = matrices()[DIRECTIONS[name]] if name in DIRECTIONS else 1

    def moved(sign):
        changed = matrices() | {name: matrices()[name] + sign * step * direction}
        return precise(tree, changed | ({"root": mp.sqrtm(changed["C"])} if name == "C" else {}))

    truth = pytest.approx(complex((moved(1) - moved(-1)) / (2 * step)), rel=1e-7, abs=1e-8)
    if name in DIRECTIONS:
        variable, towards = (known[each].as_coeff_mmul()[1].args[0] for each in (name, DIRECTIONS[name]))
        slopes = [rs.derivative(expr, variable, direction=towards), rs.tr(rs.derivative(expr, variable) * towards.T)]
    else:
        slopes = [rs.derivative(expr, known[name])]
    assert rs.evaluate(slopes, given(style)) == [truth] * len(slopes)


def test_doubles():
    run_gate(scalars.map(with_style), doubles_are_right, count=40, least_right=0.95)


def test_digits():
    run_gate(scalars.map(with_style), digits_are_right, count=30, least_right=0.9)


def test_derivatives():
    run_gate(scalars.map(with_style), derivatives_are_right, count=25, least_right=0.8)
