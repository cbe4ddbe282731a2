"""Two Gaussian classes, and the orders in p of their moments.

Point i is N(y_i mu, C + y_i dC). Its class coordinate y_i is c_2 in class 1 and -c_1 in class 2, where c_a = n_a/n. So
the points are centred, C is their mean covariance, and y = sqrt(n kappa) v with kappa = c_1 c_2 and v of unit length.
"""

from collections.abc import Mapping

import sympy as sp

from ...core.matrices import covariance, symmetric, vector
from ...core.scalars import Tr, tr
from ...core.variables import gaussian
from .. import orders
from ..algebra.lowering import lower
from ..normal_form import normal_form

p, n = sp.symbols("p n", positive=True, integer=True)
tau, kappa, q = sp.symbols("tau kappa q", positive=True)
t, y_i, y_j, skew = sp.symbols("t y_i y_j gamma", real=True)
C, dC, mu, v = covariance("C", p), symmetric("Delta_C", p), vector("mu", p), vector("v", n)
HALF = sp.S.Half

_OWN = {y: covariance(f"C_{y}", p) for y in (y_i, y_j)}
# Two independent points, with the class coordinates y_i and y_j.
x_i, x_j = (gaussian(name, y * mu, own) for name, (y, own) in zip(("x_i", "x_j"), _OWN.items(), strict=True))


def by_class(moment: sp.Expr) -> dict[tuple[int, int], sp.Expr]:
    """A moment of the two points as the coefficients of 1, y_i, y_j and y_i y_j, each under its two powers.

    A coordinate takes two values, the roots of y^2 = (c_2 - c_1) y + kappa. The coefficient of 1 is the mean over the
    classes, and that of y_i y_j is the contrast that centring leaves.
    """
    written = normal_form(moment.xreplace({own: C + y * dC for y, own in _OWN.items()}))
    found = dict.fromkeys([(0, 0), (1, 0), (0, 1), (1, 1)], sp.S.Zero)
    for term in sp.Add.make_args(sp.expand(written, deep=False)):
        for summand in sp.Add.make_args(sp.expand_mul(term)):
            factor, coordinates = summand.as_independent(y_i, y_j, as_Add=False)
            first, second = (_reduced(coordinates.as_coeff_exponent(y)[1]) for y in (y_i, y_j))
            for a, b in found:
                found[a, b] += factor * first[a] * second[b]
    return found


def mean_covariance(moment: sp.Expr) -> sp.Expr:
    """A moment with C for each class's covariance. They differ in a trace by that of dC, which is of a lower order."""
    return moment.xreplace(dict.fromkeys(_OWN.values(), C))


def _reduced(power: int) -> tuple[sp.Expr, sp.Expr]:
    """y^power as a constant and a multiple of y."""
    constant, slope = sp.S.One, sp.S.Zero
    for _ in range(power):
        constant, slope = kappa * slope, sp.expand(constant + skew * slope)
    return constant, slope


def order(expr: sp.Expr, square: sp.Expr = sp.S.One, known: Mapping[sp.Expr, sp.Expr] | None = None) -> sp.Expr:
    """The exponent of p, where tr dC^2 has the exponent `square` and `known` holds others."""

    def of_trace(node: sp.Expr) -> sp.Expr | None:
        """One factor dC is spread evenly over the spectrum of C, and its trace is at most of order sqrt(p)."""
        if not (isinstance(node, Tr) and node.has(dC)):
            return None
        words = [atom.word for atoms, _ in lower(node).terms for atom in atoms]
        return HALF if sum(letter.power for word in words for letter in word if letter.base == dC) == 1 else square

    return orders.order(expr, known, of_trace, generic=True)


def leading(expr: sp.Expr, square: sp.Expr = sp.S.One) -> sp.Expr:
    """The terms of the highest order, with the traces of dC under their names."""
    kept = orders.leading_terms(expr, lambda term: order(term, square))
    return sp.factor_terms(kept.xreplace({tr(dC): t, normal_form(tr(dC * dC)): q}))
