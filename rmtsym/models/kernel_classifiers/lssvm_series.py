"""LS-SVM's score as a series in the kernel.

K is the n x n kernel matrix, k holds the kernel between the new point and each training point, and y the labels.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import ones, symmetric, vector
from ...core.scalars import Dot, dot
from ...symbolic.derivative import derivative
from ...symbolic.expansions import Expansion, expand
from ...symbolic.normal_form import normal_form

n, gamma, b = sp.Symbol("n", positive=True, integer=True), sp.Symbol("gamma", positive=True), sp.Symbol("b")
K, k, y, one = symmetric("K", n), vector("k", n), vector("y", n), ones(n)
# P K P and P (k - K 1/n), with P the projector that centres.
K_c, k_c = symmetric("K_c", n), vector("k_c", n)

SIZES = sp.symbols("n1 n2", positive=True)
# The means of k over each class, and of K over each pair of classes.
NEW = sp.symbols("k_1 k_2")
PAIRS = {(i, j): sp.Symbol(f"K_{min(i, j) + 1}{max(i, j) + 1}") for i, j in product(range(2), repeat=2)}
_LABELS = {y: (1, -1), one: (1, 1)}


@dataclass(frozen=True)
class Machine:
    """A score, `written` with the symbol b for its `intercept`."""

    written: sp.Expr
    intercept: sp.Expr

    @property
    def score(self) -> sp.Expr:
        return self.written.xreplace({b: self.intercept})

    @cached_property
    def series(self) -> Expansion:
        return expand(self.score, [K, k], 1)

    @cached_property
    def ignores_centring(self) -> bool:
        """Whether the score is constant along K + u 1' + 1 u' and k + u + c 1, which lead to K_c and k_c."""
        t, c, u = sp.Dummy("t", real=True), sp.Dummy("c", real=True), vector("u", n)
        moved = self.score.xreplace({K: K + t * (u * one.T + one * u.T), k: k + t * (u + c * one)})
        slope = derivative(moved, t).xreplace({t: sp.S.Zero})
        forms = slope.replace(lambda node: isinstance(node, Dot), normal_form)
        return bool(sp.cancel(forms.xreplace({node: sp.Dummy() for node in forms.atoms(Dot)})) == 0)

    @cached_property
    def following(self) -> sp.Expr:
        """The term after the linear one, for the centred kernel."""
        if not self.ignores_centring or self.series.next_term is None:
            raise NotComputable("this score changes when the kernel is centred, and K/n is not small")
        term = self.series.next_term
        zeros = {node: 0 for node in term.atoms(Dot) if node.has(one) and node.has(K, k)}
        return normal_form(term.xreplace(zeros).xreplace({K: K_c, k: k_c}))

    @cached_property
    def feedback(self) -> sp.Expr:
        """The series is geometric, in this factor times K_c/n."""
        first = self.series.terms[1].coeff(normal_form(dot(k, y)))
        return sp.factor(n * self.following.coeff(normal_form(dot(k_c, K_c * y))) / first)

    @cached_property
    def remainder(self) -> sp.Expr:
        """A bound on all that follows the linear term, as a product of norms."""
        return expand(self.following, [K_c, k_c], 1).remainder

    @cached_property
    def parts(self) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        """The constant term, and the linear one as a scale times a statistic of the class means."""
        constant, linear = (sp.expand(_by_class(term)) for term in self.series.terms)
        scale = sp.factor(linear.coeff(NEW[0]))
        statistic = sp.Add(*(sp.factor(linear.coeff(mean) / scale) * mean for mean in {*NEW, *PAIRS.values()}))
        return sp.factor(constant), scale, statistic


def _by_class(term: sp.Expr) -> sp.Expr:
    """A term of the series in class means, since y and 1 are constant on each class."""

    def form(node: Dot) -> sp.Expr:
        ends = [_LABELS[part] for part in (node.left, *sp.Mul.make_args(node.right)) if part in _LABELS]
        if node.has(k):
            return sum(size * label * mean for size, label, mean in zip(SIZES, ends[0], NEW, strict=True))
        if node.has(K):
            return sum(SIZES[i] * SIZES[j] * ends[0][i] * ends[1][j] * mean for (i, j), mean in PAIRS.items())
        return sum(size * u * v for size, u, v in zip(SIZES, *ends, strict=True))

    return term.xreplace({node: form(node) for node in term.atoms(Dot)}).subs(n, sum(SIZES))


RESOLVENT = (K + n / gamma * sp.Identity(n)).inv()
LSSVM = Machine(dot(k, RESOLVENT * (y - b * one)) + b, dot(one, RESOLVENT * y) / dot(one, RESOLVENT * one))
