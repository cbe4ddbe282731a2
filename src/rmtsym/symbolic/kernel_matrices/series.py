"""Taylor series in the small quantities of a kernel matrix, cut at a total degree.

s_i is |x_i|^2/p less its mean, and g_ij is x_i'x_j/p. Both are of order p^(-1/2). The mean of row i is a constant, a
multiple of s_i, and a rest r_i of order 1/p, since a mean over the other, centred, points gains a factor n^(-1/2).
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import add
from typing import NamedTuple

import sympy as sp

from ...core.errors import NotComputable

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
CONSTANT = Monomial()
_THEMSELVES = {x: {Monomial(*(int(x == other) for other in SMALL)): sp.S.One} for x in SMALL}


def taylor(expr: sp.Expr, degree: int, given: Mapping[sp.Symbol, Series] | None = None) -> Series:
    """The series of `expr`, in which the symbols of `given` stand for their series."""
    leaves = {**_THEMSELVES, **(given or {})}

    def walk(node: sp.Expr) -> Series:
        if node in leaves:
            return leaves[node]
        moving = [arg for arg in node.args if arg.free_symbols & leaves.keys()]
        if not moving:
            return _total({CONSTANT: node})
        if node.is_Add:
            return _total(*map(walk, node.args))
        if node.is_Mul:
            return reduce(lambda first, second: _product(first, second, degree), map(walk, node.args))
        if len(moving) > 1:
            raise NotComputable(f"{node} is a function of several quantities that vary; write it with exp and log")
        return _composed(node, moving[0], walk(moving[0]), degree)

    return walk(expr)


def _composed(node: sp.Expr, argument: sp.Expr, inner: Series, degree: int) -> Series:
    """The series of a function of one `argument`, whose own series is `inner`."""
    centre, x = inner.get(CONSTANT, sp.S.Zero), sp.Dummy("x", real=True)
    step = {monomial: value for monomial, value in inner.items() if monomial != CONSTANT}
    slope, power, terms = node.func(*(x if arg == argument else arg for arg in node.args)), {CONSTANT: sp.S.One}, []
    for k in range(degree + 1 if step else 1):
        value = slope.xreplace({x: centre}) / sp.factorial(k)
        if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.DiracDelta, sp.Derivative):
            raise NotComputable(f"{node.func.__name__} is not smooth and real at {centre}, where its argument gathers")
        terms.append({monomial: value * coefficient for monomial, coefficient in power.items()})
        slope, power = slope.diff(x), _product(power, step, degree)
    return _total(*terms)


def _product(first: Series, second: Series, degree: int) -> Series:
    pairs = ((a, b) for a in first for b in second if a.degree + b.degree <= degree)
    return _total(*({Monomial(*map(add, a, b)): first[a] * second[b]} for a, b in pairs))


def _total(*parts: Series) -> Series:
    gathered = defaultdict(list)
    for part in parts:
        for monomial, value in part.items():
            gathered[monomial].append(value)
    sums = {monomial: sp.expand_mul(sp.Add(*values)) for monomial, values in gathered.items()}
    return {monomial: value for monomial, value in sums.items() if value != 0}
