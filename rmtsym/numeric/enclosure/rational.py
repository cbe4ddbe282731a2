"""Exact facts about a formula made of rational functions, min, max and abs, on the positive half-line.

Every polynomial that decides a choice, a sign or a slope is factored, and its positive roots are isolated. Between two
neighbouring roots nothing changes sign, so one point speaks for the whole interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import sympy as sp
from flint import acb_poly, arb

from ...core.errors import NotComputable
from ...core.kinks import CORNERS, branches, followed, switches
from .balls import Balls, sign

_MAX_BRANCHES = 64
_MAX_DEGREE = 200
_ISOLATION_DIGITS = 100


@dataclass(frozen=True)
class Root:
    """The positive root of rank `index` of a `polynomial` with simple roots."""

    polynomial: sp.Poly
    index: int

    def enclose(self, balls: Balls) -> arb:
        return _positive_roots(self.polynomial, balls)[self.index]


class PiecewiseRational:
    """`expr` follows ``pieces[i]`` between ``kinks[i - 1]`` and ``kinks[i]``, and is continuous at each kink."""

    def __init__(self, expr: sp.Expr, variable: sp.Symbol) -> None:
        self.variable = variable
        if not all(branch.is_rational_function(variable) for branch in branches(expr, _MAX_BRANCHES)):
            raise NotComputable("it is not made of rational functions, min, max and abs")
        differences = (switch for corner in expr.atoms(*CORNERS) for switch in switches(corner))
        roots, samples = self._partition([branch for difference in differences for branch in branches(difference)])
        chosen = [sp.factor(self._chosen(expr, sample)) for sample in samples]
        self.pieces, self.kinks = chosen[:1], []
        for root, (left, right) in zip(roots, pairwise(chosen), strict=True):
            if sp.cancel(left - right) != 0:
                if not self.vanishes(left - right, root):
                    raise NotComputable("it could not be shown to be continuous")
                self.pieces.append(right)
                self.kinks.append(root)
        self._expr, self._deciders = expr, [root.polynomial.as_expr() for root in roots]

    def vanishes(self, function: sp.Expr, root: Root) -> bool:
        """Whether a rational `function` is shown to be 0 at `root`."""
        above = sp.numer(sp.cancel(function))
        return above == 0 or root.polynomial in self._factors(above)

    def signs(self, *, power: int = 0, slope: bool = False) -> set[int]:
        """The signs that ``variable**power * expr``, or its slope, takes on open intervals."""

        def wanted(piece: sp.Expr) -> sp.Expr:
            return sp.cancel((self.variable**power * piece).diff(self.variable, int(slope)))

        _, samples = self._partition([*self._deciders, *self.pieces, *map(wanted, self.pieces)])
        return {sign(wanted(self._chosen(self._expr, sample)).subs(self.variable, sample)) for sample in samples}

    def limit(self, *, power: int = 0, at_infinity: bool) -> sp.Expr:
        """The limit of ``variable**power * expr`` at 0 or at infinity. An infinite one is given without its sign."""
        terms = [
            next(term for term in sp.Poly(part, self.variable).terms()[:: 1 if at_infinity else -1] if sign(term[1]))
            for part in self.pieces[-at_infinity].as_numer_denom()
        ]
        ((top,), above), ((bottom,), below) = terms
        growth = (top + power - bottom) * (1 if at_infinity else -1)
        return above / below if growth == 0 else sp.oo if growth > 0 else sp.S.Zero

    def _chosen(self, expr: sp.Expr, point: sp.Rational) -> sp.Expr:
        """The branch that `expr` follows at `point`."""
        return followed(expr, lambda switch: sign(sp.cancel(switch).subs(self.variable, point)))

    def _factors(self, expr: sp.Expr) -> set[sp.Poly]:
        """The irreducible factors above and below, other than the variable itself."""
        parts = expr.as_numer_denom()
        if max(sp.degree(part, self.variable) for part in parts) > _MAX_DEGREE:
            raise NotComputable(f"it leads to a polynomial of degree above {_MAX_DEGREE}")
        factors = (factor for part in parts for factor in sp.Mul.make_args(sp.factor(part)))
        bases = {factor.as_base_exp()[0] for factor in factors if factor.has(self.variable)} - {self.variable}
        return {sp.Poly(sp.Poly(base, self.variable).monic().as_expr(), self.variable) for base in bases}

    def _partition(self, functions: Sequence[sp.Expr]) -> tuple[list[Root], list[sp.Rational]]:
        """The positive zeros and poles of `functions` in order, and a point of each interval that they leave."""
        balls = Balls(_ISOLATION_DIGITS)
        with balls.active():
            polynomials = set().union(*map(self._factors, functions))
            found = [(ball, Root(p, i)) for p in polynomials for i, ball in enumerate(_positive_roots(p, balls))]
            found.sort(key=lambda pair: pair[0].mid())
            places = [arb(0), *(ball for ball, _ in found)]
            places.append(2 * places[-1] + 2)
            samples = [((left + right) / 2).mid() for left, right in pairwise(places)]
            if not all(left < x < right for x, (left, right) in zip(samples, pairwise(places), strict=True)):
                raise NotComputable("two of its turning points could not be told apart")
        return [root for _, root in found], [sp.Rational(str(sample.fmpq())) for sample in samples]


def _positive_roots(polynomial: sp.Poly, balls: Balls) -> list[arb]:
    coefficients = polynomial.all_coeffs()[::-1]
    if len({sign(coefficient) for coefficient in coefficients} - {0}) == 1:
        return []
    if len(coefficients) == 2:
        return [balls.convert(-coefficients[0] / coefficients[1])]
    finer = Balls(4 * balls.digits)  # roots in a cluster lose digits
    try:
        with finer.active():
            boxes = acb_poly(list(finer.array(coefficients))).roots(tol=balls.epsilon, maxprec=4 * finer.bits)
    except ValueError:
        raise NotComputable(f"the roots of {polynomial.as_expr()} could not be isolated") from None
    roots = []
    for box in boxes:
        if box.imag > 0 or box.imag < 0 or box.real < 0:
            continue
        # Roots come in conjugate pairs, so one whose mirror image meets no other root is real.
        if not box.real > 0 or sum(box.conjugate().overlaps(other) for other in boxes) != 1:
            raise NotComputable(f"the roots of {polynomial.as_expr()} could not be isolated")
        roots.append(box.real)
    return sorted(roots, key=arb.mid)
