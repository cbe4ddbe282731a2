"""Random statistics: a law, its formula and its moments agree with draws in plain NumPy, or are refused."""

from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from gate.outcomes import answer, run_gate
from hypothesis import strategies as st
from scipy import stats

import rmtsym as rs

p, n, m, q = sp.symbols("p n m q", positive=True, integer=True)
DRAWS, LEVELS = 8000, np.array([0.03, 0.25, 0.5, 0.75, 0.97])
# Each comparison fails by chance about once in a million.
MOST_ERRORS = 5

# The same text is run on SymPy expressions and on stacks of arrays.
VECTORS = ["x", "x", "y", "s", "s", "a", "(y - mu)", "(mean - mu)", "(y - mean)", "(mean - a)", "(x + 2*s)"]
MIDDLES = [
    *["inv(W)"] * 4,
    "inv(S)",
    "inv(W + V)",
    "inv(W + mul(x, H(x)))",
    "inv(C)",
    "mul(inv(W), C, inv(W))",
    "mul(inv(C), W, inv(C))",
    "mul(B, inv(mul(H(B), W, B)), H(B))",
    "mul(inv(W), B, inv(mul(H(B), inv(W), B)), H(B), inv(W))",
    "inv(N)",
]
SCALARS = [
    *(f"det({matrix})" for matrix in ("W", "W", "V", "W + V", "S", "W + S", "N", "W + mul(y, H(y))")),
    *(f"det(mul(H(B), {matrix}, B))" for matrix in ("W", "W + V", "inv(W)")),
    *(f"tr(mul(inv(C), {matrix}))" for matrix in ("W", "W + V")),
]
OUTER = ["{}", "{}", "{}", "log({})", "1/(1 + {})", "2 - 3*{}", "sqrt({})"]


class Case(NamedTuple):
    text: str
    field: str
    size: int


@st.composite
def cases(draw):
    def pick(options):
        return draw(st.sampled_from(options))

    u, v, usual = pick(VECTORS), pick(VECTORS), pick(MIDDLES)

    def part():
        middle, w = pick([usual, usual, usual, pick(MIDDLES)]), pick([u, v])
        own = f"re(dot({w}, mul({middle}, {w})))"
        return pick([own, own, f"(1 + {own})", f"abs(dot({u}, mul({middle}, {v})))**2", pick(SCALARS)])

    choose = pick([part, part, part, lambda: pick(SCALARS)])
    product = "*".join(f"({choose()})**{pick([1, -1])}" for _ in range(pick([1, 2, 2, 3])))
    signed = f"re(dot({u}, mul({usual}, {v})))/sqrt({part()})"
    text = pick([*(outer.format(f"({product})") for outer in OUTER), signed])
    return Case(text, pick(["real", "complex"]), pick([4, 4, 3, 2]))


@cache
def symbolic(field):
    C, mu = rs.covariance("C", p, field), rs.vector("mu", p, field)
    W, sample = rs.wishart("W", n, C, field), rs.sample("X", m, mu, C, field)
    names = {"C": C, "mu": mu, "W": W, "mean": sample.mean, "S": sample.scatter, "B": rs.matrix("B", p, q, field)}
    names |= {"s": rs.vector("s", p, field), "a": rs.vector("a", p, field), "V": rs.wishart("V", m, C, field)}
    names |= {"x": rs.gaussian("x", 0, C, field), "y": rs.gaussian("y", mu, C, field)}
    names |= {"N": rs.wishart("N", m, W, field), "H": lambda M: M.adjoint() if field == "complex" else M.T}
    names |= {"mul": sp.MatMul, "inv": sp.Inverse, "det": sp.Determinant, "tr": rs.tr, "dot": rs.dot}
    return names | {"re": sp.re, "log": sp.log, "sqrt": sp.sqrt}


@cache
def numeric(field, size):
    """The values, and the draws."""
    rng = np.random.default_rng(size)

    def normal(*shape):
        return rng.normal(size=shape) if field == "real" else rng.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)

    def H(M):
        return M.conj().mT

    def gram(columns):
        return columns @ H(columns)

    def mul(first, *others):
        return first @ mul(*others) if others else first

    root = np.linalg.cholesky(gram(normal(size, size)) + np.eye(size)) / 4
    fixed = {"C": gram(root), "B": normal(size, 2), **{name: normal(size, 1) / 4 for name in ("mu", "s", "a")}}
    W, points = gram(root @ normal(DRAWS, size, 14)), fixed["mu"] + root @ normal(DRAWS, size, 11)
    mean = points.mean(axis=2, keepdims=True)
    names = {"W": W, "V": gram(root @ normal(DRAWS, size, 11)), "mean": mean, "S": gram(points - mean)}
    names |= {"x": root @ normal(DRAWS, size, 1), "y": fixed["mu"] + root @ normal(DRAWS, size, 1)}
    names |= {"N": gram(np.linalg.cholesky(W) @ normal(DRAWS, size, 11)), "H": H, "mul": mul, "inv": np.linalg.inv}
    names |= {"det": lambda M: np.linalg.det(M).real, "tr": lambda M: np.linalg.trace(M).real}
    names |= {"dot": lambda u, v: (H(u) @ v)[..., 0, 0], "re": np.real, "log": np.log, "sqrt": np.sqrt}
    return fixed | {"n": 14, "m": 11, "p": size, "q": 2}, fixed | names


def drawn(formula, values):
    """Draws of a formula, from the laws that it names."""
    rng, found, waiting = np.random.default_rng(1), {}, list(formula.factors)
    random = {symbol for factor in waiting for symbol in (factor.symbol, factor.complement)} - {None}

    def value(expr):
        if not expr.free_symbols & random:
            return complex(rs.evaluate(expr, values))
        if expr in found:
            return found[expr]
        parts = sp.symbols(f"u:{len(expr.args)}")
        return sp.lambdify(parts, expr.func(*parts), ["scipy", "numpy"])(*map(value, expr.args))

    def one(factor, index):
        sizes = [value(size.subs({factor.index: index} if factor.index else {})).real for size in factor.parameters]
        if factor.law == "N":
            return rng.normal(size=DRAWS)
        degrees = 2 * np.array(sizes) if factor.law == "Beta" else sizes
        top = rng.noncentral_chisquare(degrees[0], np.maximum(np.real(value(factor.noncentrality)), 0), DRAWS)
        if factor.law == "chi2":
            return top
        bottom = rng.chisquare(degrees[1], DRAWS)
        return top / (top + bottom) if factor.law == "Beta" else top / bottom * degrees[1] / degrees[0]

    while waiting:
        factor = next(each for each in waiting if each.noncentrality.free_symbols & random <= found.keys())
        waiting.remove(factor)
        count = 1 if factor.count is None else round(value(factor.count).real)
        parts = np.reshape([one(factor, index + 1) for index in range(count)], (count, DRAWS))
        found |= {factor.symbol: parts.prod(axis=0) + 0j, factor.complement: (1 - parts).prod(axis=0) + 0j}
    return np.real(value(formula.expression))


def is_near_mean(value, draws):
    """Only where no few draws make up the variance, since the error of a mean is otherwise unknown."""
    squares = (draws - draws.mean()) ** 2
    is_known = squares.max() < 0.03 * squares.sum()
    return not is_known or abs(value - draws.mean()) < MOST_ERRORS * draws.std() / np.sqrt(DRAWS)


def check_law(case):
    statistic = eval(case.text, dict(symbolic(case.field)))
    values, arrays = numeric(case.field, case.size)
    draws = np.broadcast_to(eval(case.text, dict(arrays)), DRAWS)
    if abs(draws).std() <= 1e-9 * abs(draws).mean() + 1e-12:
        assert answer(lambda: rs.exact_law(statistic, values)) is None
        raise rs.NotComputable("it is constant, or a sign")
    mean = answer(lambda: complex(rs.evaluate(rs.expectation(statistic), values)).real)
    assert mean is None or is_near_mean(mean, draws)
    law = answer(lambda: rs.exact_law(statistic, values))
    if law is not None or case.size == 4:
        formula = (law or rs.exact_law(statistic)).formula
        assert stats.ks_2samp(drawn(formula, values), draws, method="asymp").pvalue > 1e-6, formula
    if law is None:
        raise rs.NotComputable("it has no law")
    thresholds = law.isf(LEVELS)
    errors = ((draws[:, None] > thresholds).mean(axis=0) - LEVELS) / np.sqrt(LEVELS * (1 - LEVELS) / DRAWS)
    assert abs(errors).max() < MOST_ERRORS, law
    np.testing.assert_allclose(law.cdf(thresholds), 1 - LEVELS, rtol=1e-6)
    if mean is not None:
        assert abs(law.mean() - mean) <= 1e-9 * (abs(mean) + thresholds[1] - thresholds[3])
    elif (own := answer(law.mean)) is not None:
        assert is_near_mean(own, draws)


def test_laws():
    run_gate(cases(), check_law, 40, 0.3)
