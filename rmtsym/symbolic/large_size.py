"""rs.expand_in_size: an exact moment as a series in 1/n, when the other sizes grow in proportion to n."""

from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral

import sympy as sp

from ..core.checks import check, is_random
from ..core.errors import InputError, NotComputable
from ..core.floats import without_floats
from ..core.latex import latex
from ..core.matrices import Ones
from ..core.named import NamedScalar, abbreviate
from ..core.scalars import Dot, LogDet, Provided, Tr
from ..core.term_order import in_reading_order
from ..core.types import Expression
from .algebra.coefficients import Coefficient
from .algebra.lowering import lower
from .short_form import short_form

HIGHEST_ORDER = 30


class _Normalised(NamedScalar):
    """A trace over its dimension. Read as a power of 1/p, it would be absorbed into the remainder of a series."""

    def __new__(cls, *args: sp.Basic) -> "_Normalised":
        return sp.Expr.__new__(cls, *args)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        # SymPy finds an order at infinity by putting the inverse of a dummy for the size.
        return self if sp.Tuple(old, new).has(sp.Dummy) else super()._eval_subs(old, new)


def expand_in_size(
    expression: object, size: sp.Symbol, sizes: Mapping[sp.Symbol, object] | None = None, order: int = 2
) -> Expression:
    """The series of a scalar in 1/`size`, with its remainder O(size^-order).

    `sizes` gives the other sizes that grow, as in ``{p: c * n}``. Bilinear forms stay bounded, and so do traces and log
    dets once they are divided by the dimension.
    """
    expr = without_floats(check(expression))
    if not isinstance(size, sp.Symbol):
        raise InputError(f"size is the symbol that grows, such as n; got {size!r}")
    if not isinstance(sizes, Mapping | None):
        raise InputError(f"sizes gives the other sizes that grow, as in {{p: c * n}}; got {sizes!r}")
    if not isinstance(order, Integral) or not 0 <= int(order) <= HIGHEST_ORDER:
        raise InputError(f"order must be a whole number from 0 to {HIGHEST_ORDER}; got {order!r}")
    if expr.is_Matrix or is_random(expr):
        raise InputError(f"{expr} is a matrix, or is random: expand a moment, such as rs.expectation(rs.tr(M))")
    rules = {key: without_floats(check(value)) for key, value in (sizes or {}).items()}
    if not all(isinstance(key, sp.Symbol) and not value.has(*rules) for key, value in rules.items()):
        raise InputError(f"sizes maps each other size to a formula in {size}, as in {{p: c * n}}; got {sizes}")
    expr = expr.xreplace({node: lower(node).expr() for node in expr.atoms(Tr, Dot, LogDet)})
    bounded = {node: _bounded(node, {size, *rules}) for node in expr.atoms(Tr, Dot, LogDet)}
    symbols = {node: sp.Dummy(real=node.is_real) for node in bounded}
    plain = expr.xreplace({node: factor * symbols[node] for node, (factor, _) in bounded.items()}).subs(rules)
    series = plain.series(size, sp.oo, int(order))
    provisos = series.atoms(Provided)
    names = {symbols[node]: name for node, (_, name) in bounded.items()}
    coefficients = _by_power(series.removeO().xreplace(dict.fromkeys(provisos, sp.S.One)), size)
    conditions = [proviso.condition for proviso in provisos]
    terms = [power * short_form(value.xreplace(names), conditions) for power, value in coefficients.items()]
    first, *others = in_reading_order([*terms, sp.Order(size**-order, (size, sp.oo))])[:-1] or [sp.S.Zero]
    return sp.Add(sp.Mul(*provisos, first), *others, series.getO() or 0)


def _bounded(node: sp.Expr, growing: set[sp.Symbol]) -> tuple[sp.Expr, sp.Expr]:
    """`node` as a size times a quantity that stays bounded."""
    scalars = [part.as_coeff_matrices()[0] for part in node.atoms(sp.MatMul)] + [
        part.exp for part in node.atoms(sp.MatPow)
    ]
    if growing & sp.Tuple(*scalars).free_symbols or node.has(Ones):
        raise NotComputable(
            f"{node} changes with the sizes in a way that is not known: write a symbol for it with subs"
        )
    if isinstance(node, Dot) or not growing & (rows := node.arg.rows).free_symbols:
        return sp.S.One, node
    name = abbreviate(f"({node / rows})", rf"\left({latex(node / rows)}\right)", node / rows)
    return rows, _Normalised(*name.args)


def _by_power(series: sp.Expr, size: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """The coefficient of each power of `size`, as a sum over the logarithms and the traces."""
    groups: dict[sp.Expr, dict[sp.Expr, Coefficient]] = defaultdict(lambda: defaultdict(lambda: Coefficient.of(0)))
    for term in sp.Add.make_args(sp.expand(series, log=False, power_base=False, multinomial=False)):
        # Expanding multiplies the size into a denominator such as 1 - c.
        coefficient, power = sp.factor_terms(term).as_independent(size, as_Add=False)
        rational, rest = coefficient.as_independent(sp.log, sp.Dummy, as_Add=False)
        groups[power][rest] += Coefficient.of(rational)
    return {power: sp.Add(*(value.expr() * rest for rest, value in group.items())) for power, group in groups.items()}
