"""Taylor series in the small quantities of a kernel matrix, cut at a total degree, with a bound on the rest.

s_i is |x_i|^2/p less its mean, and g_ij is x_i'x_j/p. Both are of order p^(-1/2). The mean of row i is a constant, a
multiple of s_i, and a rest r_i of order 1/p, since a mean over the other, centred, points gains a factor n^(-1/2).
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from operator import add
from typing import NamedTuple

import sympy as sp

from ...core.errors import NotComputable
from ...core.kernel import kernel_of
from ..taylor import NotSmooth, Taylor
from .setting import order

s_i, s_j, g, r_i, r_j, r = SMALL = sp.symbols("s_i s_j g_ij r_i r_j rbar", real=True)
_DEGREES = (1, 1, 1, 2, 2, 2)


class Monomial(NamedTuple):
    """The powers of s_i, s_j and g_ij, and of the rests of a row, a column and the whole matrix."""

    left: int = 0
    right: int = 0
    product: int = 0
    left_rest: int = 0
    right_rest: int = 0
    rest: int = 0

    @property
    def degree(self) -> int:
        """Its entries are of order p^(-degree/2)."""
        return sum(power * degree for power, degree in zip(self, _DEGREES, strict=True))

    @property
    def holds_both_points(self) -> bool:
        return bool(self.product or ((self.left or self.left_rest) and (self.right or self.right_rest)))

    @property
    def has_rest(self) -> bool:
        return bool(self.left_rest or self.right_rest or self.rest)

    @property
    def is_power(self) -> bool:
        """Whether it is a power of g_ij alone."""
        return self == Monomial(product=self.product)

    @property
    def mirrored(self) -> "Monomial":
        return Monomial(self.right, self.left, self.product, self.right_rest, self.left_rest, self.rest)

    @property
    def expr(self) -> sp.Expr:
        return sp.Mul(*(symbol**power for symbol, power in zip(SMALL, self, strict=True)))


Series = dict[Monomial, sp.Expr]
Order = Callable[[sp.Expr], sp.Expr]
CONSTANT = Monomial()


class CutSeries(NamedTuple):
    """The `terms` up to some degree, and an exponent of p that bounds the function less those terms."""

    terms: Series
    rest: sp.Expr = -sp.oo

    def size(self, order: Order) -> sp.Expr:
        """An exponent of p that bounds the whole."""
        return max([self.rest, *(order(value) - sp.S(term.degree) / 2 for term, value in self.terms.items())])

    def without(self, *monomials: Monomial) -> "CutSeries":
        return CutSeries({term: value for term, value in self.terms.items() if term not in monomials}, self.rest)


_THEMSELVES = {x: CutSeries({Monomial(*(int(x == other) for other in SMALL)): sp.S.One}) for x in SMALL}


def taylor(
    expr: sp.Expr, degree: int, given: Mapping[sp.Symbol, CutSeries] | None = None, order: Order = order
) -> CutSeries:
    """The series of `expr`, in which the symbols of `given` stand for their series.

    The rest is carried through every sum, product and function of `expr`. The terms that are kept say nothing about it,
    since a derivative may grow with p where the earlier ones do not.
    """
    leaves = {**_THEMSELVES, **(given or {})}
    arithmetic = _SeriesArithmetic(degree, order)

    def walk(node: sp.Expr) -> CutSeries:
        if node in leaves:
            return leaves[node]
        moving = [arg for arg in node.args if arg.free_symbols & leaves.keys()]
        if not moving:
            return _total(CutSeries({CONSTANT: node}))
        if node.is_Add:
            return _total(*map(walk, node.args))
        if node.is_Mul:
            return reduce(arithmetic.product, map(walk, node.args))
        if len(moving) > 1:
            raise NotComputable(f"{node} is a function of several quantities that vary; write it with exp and log")
        return arithmetic.composed(node, moving[0], walk(moving[0]))

    return walk(expr)


class _SeriesArithmetic(NamedTuple):
    degree: int
    order: Order

    def product(self, first: CutSeries, second: CutSeries) -> CutSeries:
        sizes = [{x: CutSeries({x: value}).size(self.order) for x, value in f.terms.items()} for f in (first, second)]
        wholes = [max([factor.rest, *size.values()]) for factor, size in zip((first, second), sizes, strict=True)]
        parts = [CutSeries({}, max(first.rest + wholes[1], second.rest + wholes[0]))]
        for a, b in itertools.product(first.terms, second.terms):
            if a.degree + b.degree <= self.degree:
                parts.append(CutSeries({Monomial(*map(add, a, b)): first.terms[a] * second.terms[b]}))
            else:
                parts.append(CutSeries({}, sizes[0][a] + sizes[1][b]))
        return _total(*parts)

    def composed(self, node: sp.Expr, argument: sp.Expr, inner: CutSeries) -> CutSeries:
        """The series of a function of one `argument`, whose own series is `inner`."""
        centre, step, x = inner.terms.get(CONSTANT, sp.S.Zero), inner.without(CONSTANT), sp.Dummy("x", real=True)
        series = Taylor(node.func(*(x if arg == argument else arg for arg in node.args)), x, centre)
        size, power, terms = step.size(self.order), CutSeries({CONSTANT: sp.S.One}), []
        for k in range(self.degree + 1 if size > -sp.oo else 1):
            value = _coefficient(series, k, node)
            terms.append(self.product(CutSeries({CONSTANT: value} if value != 0 else {}), power))
            power = self.product(power, step)
        if size == -sp.oo or series.derivative(self.degree + 1) == 0:
            return _total(*terms)
        return _total(*terms, CutSeries({}, self._lagrange(node, series, size)))

    def _lagrange(self, node: sp.Expr, series: Taylor, size: sp.Expr) -> sp.Expr:
        """The order of the next derivative within a step of this `size` from the centre, times its power."""
        k, level = self.degree + 1, self.order(series.centre)
        is_power = node.is_Pow and node.exp.is_number
        if is_power and node.exp.is_Integer and node.exp > 0:
            return (node.exp - k) * max(level, size) + k * size
        # A power and a logarithm have no scale of their own. Any other function has the scale 1.
        is_scale_free = is_power or isinstance(node, sp.log)
        if size >= (level if is_scale_free else 0) or (level > 0 and not is_scale_free):
            raise NotComputable(
                f"the argument of {'a power' if node.is_Pow else node.func.__name__} grows with p or does not "
                "concentrate, and the entry is no polynomial in it; divide squared distances and inner products by p, "
                "or write a function of x'z/sqrt(p) with rs.entrywise"
            )
        if is_scale_free:
            return ((node.exp if is_power else 0) - k) * level + k * size
        # The centre may tend to a corner without being one.
        limit = sp.Add(*(term for term in sp.Add.make_args(series.centre) if self.order(term) == 0))
        _coefficient(Taylor(series.derivative(k), series.variable, limit), 0, node)
        orders = kernel.orders if (kernel := kernel_of(node)) else {}
        return max([k * size, *(own + j * size for j, own in orders.items() if j >= k and own is not None)])


def _coefficient(series: Taylor, k: int, node: sp.Expr) -> sp.Expr:
    with suppress(NotSmooth):
        if not (value := series.coefficient(k)).has(sp.I, sp.DiracDelta, sp.Derivative):
            return value
    raise NotComputable(f"{node.func.__name__} is not smooth and real at {series.centre}, the limit of its argument")


def _total(*parts: CutSeries) -> CutSeries:
    gathered = defaultdict(list)
    for part in parts:
        for monomial, value in part.terms.items():
            gathered[monomial].append(value)
    sums = {monomial: sp.expand_mul(sp.Add(*values)) for monomial, values in gathered.items()}
    return CutSeries({x: value for x, value in sums.items() if value != 0}, max(part.rest for part in parts))
