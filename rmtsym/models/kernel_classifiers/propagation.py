"""Label propagation, from its matrices to what one labelled point gives to the score of a new one.

Of the n points, l are labelled and m are not. The scores of the unlabelled ones are (I - A)^-1 W y, where the walk A
and the source W are written in the blocks of the kernel matrix K and of the degrees D = diag(K 1).
"""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import covariance, matrix, ones, symmetric, vector
from ...core.scalars import dot
from ...symbolic.algebra.lowering import lower
from ...symbolic.algebra.words import Word, transpose
from ...symbolic.expansions import Expansion, expand
from ...symbolic.normal_form import normal_form

l, m, l_a = sp.symbols("l m l_a", positive=True, integer=True)
n, level = l + m, sp.Symbol("f_0", positive=True)
K_uu, K_ul, D_u, D_l = symmetric("K_uu", m), matrix("K_ul", m, l), covariance("D_u", m), covariance("D_l", l)
# The coordinate vector e picks out the new point.
E, w, e, y, one = matrix("E", m, m), vector("w", m), vector("e", m), vector("y", l), ones(m)
# For a labelled point j: its kernel with the new point, and its mean kernels with the labelled points and with all.
direct, labelled, degree = sp.symbols("K_xj Kbar_j dbar_j")
own_degree, Y_0 = sp.Symbol("dbar_x"), vector("Y_0", m)

_CONSTANT_KERNEL = {
    K_uu: level * one * one.T,
    K_ul: level * one * ones(l).T,
    D_u: n * level * sp.Identity(m),
    D_l: n * level * sp.Identity(l),
}
# Entry j of K_ul' times each vector. The unlabelled points make up the part of a degree that the labelled do not.
_COLUMN = {e: direct, one: n * degree - l * labelled}


@dataclass(frozen=True)
class Propagation:
    walk: sp.MatrixExpr
    source: sp.MatrixExpr

    @property
    def scores(self) -> sp.MatrixExpr:
        return (sp.Identity(m) - self.walk).inv() * self.source * y

    @cached_property
    def uniform(self) -> sp.MatrixExpr:
        """The walk of a constant kernel."""
        return normal_form(self.walk.xreplace(_CONSTANT_KERNEL))

    @cached_property
    def series(self) -> Expansion:
        """The scores, for the uniform walk plus a small E and with w = W y."""
        return expand((sp.Identity(m) - self.uniform - E).inv() * w, E, 0)

    @cached_property
    def remainder(self) -> sp.Expr:
        """A bound on the norm of all that follows the first term Y_0, as a product of norms."""
        return expand((sp.Identity(m) - self.inverse * E).inv() * Y_0, E, 0).remainder

    @cached_property
    def deviation(self) -> sp.Expr:
        """An entry of E, from the kernel of its two points and their mean kernels with all points."""

        def entry(matrix: sp.MatrixExpr) -> sp.Expr:
            return sp.Add(*(factor.expr() * _walk_entry(word) for (_, word), factor in lower(matrix).terms.items()))

        return entry(self.walk) - entry(self.uniform)

    @cached_property
    def constant(self) -> sp.Expr:
        """The c for which the inverse in the series is I + c 1 1'."""
        c = sp.Dummy("c")
        guess = sp.Identity(m) + c * one * one.T
        residual = lower((sp.Identity(m) - self.uniform) * guess - sp.Identity(m))
        solution = sp.solve([coefficient.expr() for coefficient in residual.terms.values()], c, dict=True)
        if not solution:
            raise NotComputable(f"I minus the walk {self.uniform} of a constant kernel has no inverse I + c 1 1'")
        return solution[0][c]

    @cached_property
    def inverse(self) -> sp.MatrixExpr:
        return normal_form(sp.Identity(m) + self.constant * one * one.T)

    @cached_property
    def leading(self) -> sp.Expr:
        """The first term of the series at the new point."""
        return normal_form(dot(e, self.inverse * self.source * y)).xreplace({dot(e, one): 1})

    @cached_property
    def limit(self) -> sp.Expr:
        """Its value for a constant kernel, when y marks the l_a labelled points of a class."""
        value = normal_form(self.leading.xreplace(_CONSTANT_KERNEL))
        return sp.factor(value.xreplace({dot(e, one): 1, dot(y, ones(l)): l_a}))

    @cached_property
    def share(self) -> sp.Expr:
        """The G_j for which n times the leading term is the sum of y_j G_j, for any y that sums to zero."""
        terms = lower(self.leading).terms.items()
        total = sp.expand(sp.Add(*(n * factor.expr() * _entry(form.word) for ((form,), _), factor in terms)))
        parts = map(sp.factor, sp.Add.make_args(total))
        return sp.factor(sp.Add(*(part for part in parts if part.has(direct, labelled, degree))))


def _entry(form: Word) -> sp.Expr:
    """The coefficient of y_j in a form y' D_l^k K_ul' u."""
    _, *degrees, block, end = form if form[0].base == y else transpose(form)
    if block.base != K_ul or any(part.base != D_l for part in degrees):
        raise NotComputable("the source must be a multiple of K_ul times a power of D_l")
    return _COLUMN[end.base] * (n * degree) ** sp.Rational(sum(part.power for part in degrees))


def _walk_entry(word: Word) -> sp.Expr:
    """Entry (x, j) of D_u^a K_uu D_u^b, or of 1 1'."""
    bases = [part.base for part in word]
    if bases == [one, one]:
        return sp.S.One
    if [(part.base, part.power) for part in word if part.base != D_u] != [(K_uu, 1)]:
        raise NotComputable("the walk must be a multiple of K_uu between powers of D_u")
    left, right = (
        sum(part.power for part in side) for side in (word[: bases.index(K_uu)], word[bases.index(K_uu) + 1 :])
    )
    return (n * own_degree) ** sp.Rational(left) * direct * (n * degree) ** sp.Rational(right)


PAGERANK = Propagation(K_uu * D_u.inv(), K_ul * D_l.inv())
