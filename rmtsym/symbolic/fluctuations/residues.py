"""Residues at a spike in closed form, where one unknown x parametrises z by a rational function."""

from copy import copy

import sympy as sp

from ...core.scalars import ScalarNode
from ..algebra.coefficients import Coefficient
from ..dyson.display import Display
from ..dyson.inequalities import roots
from ..dyson.letters import Trace
from ..dyson.system import System
from ..dyson.tidy import slope_of

_LONGEST = 100_000


class NotClosed(Exception):
    pass


class Rational:
    """The formulas of `system` as rational functions. A root of a form is one more variable, in place of that form."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._rule: dict[sp.Expr, sp.Expr] = {}
        self._roots: dict[sp.Expr, sp.Expr] = {}

    def of(self, formula: sp.Expr, moving: set[sp.Symbol]) -> sp.Expr:
        """No trace may hold the `moving` symbols."""
        system = self._system
        if not system.is_within_reach(formula, _LONGEST):
            raise NotClosed
        written = system.unfolded(formula)
        traces = [*sp.ordered(written.free_symbols & system.algebra.meanings.keys())]
        if system.needs(traces) & (moving | system.equations.keys()):
            raise NotClosed
        for power in sp.ordered(power for power in written.atoms(sp.Pow) if power.exp.is_Rational and power.exp.q == 2):
            own = [x for x in traces if power.base.has(x) and isinstance(system.algebra.meanings[x], Trace)]
            if own and own[0] not in self._rule:
                root = sp.Dummy(positive=True)
                if found := roots(power.base - root**2, own[0], degree=1):
                    self._rule[own[0]], self._roots[root] = found[0], sp.sqrt(power.base)
        written = written.xreplace(self._rule)
        return written.replace(lambda x: x.is_Pow and not x.exp.is_Integer, lambda x: _lowest(x.base) ** x.exp)

    def shown(self, formula: sp.Expr) -> sp.Expr:
        """In the user's own symbols."""
        # Each factor a + root is multiplied by its conjugates, where they stand beside it.
        sides = (side.as_independent(*self._roots, as_Add=False) for side in sp.fraction(_lowest(formula)))
        top, bottom = (
            plain * (sp.expand(rooted).xreplace(self._roots) if self._roots else rooted) for plain, rooted in sides
        )
        formula = _lowest(top / bottom)
        symbols = [*sp.ordered(formula.free_symbols & self._system.algebra.meanings.keys())]
        bare = copy(self._system)
        bare.stages = []  # these symbols need no equation
        shown = (Display(bare, [symbol]).formulas for symbol in symbols)
        return formula.xreplace({x: each.unfolded(each.values[0]) for x, each in zip(symbols, shown, strict=True)})


class Pole:
    """That of the limit `form` at z = `place`, a closed form in the user's symbols."""

    def __init__(self, system: System, rational: Rational, z: sp.Symbol, form: sp.Expr, place: sp.Expr) -> None:
        own = [x for x in system.needs([form]) & system.equations.keys() if z in system.needs([system.equations[x]])]
        if len(own) != 1:
            raise NotClosed
        self._z, (self._x,) = z, own
        right = rational.of(system.equations[self._x], {z})
        inverses = roots(self._x - right, z, degree=1) if right.free_symbols & system.equations.keys() <= {*own} else []
        if not inverses:
            raise NotClosed
        self._inverse = inverses[0]
        bottom = sp.denom(_lowest(rational.of(form, {z}).xreplace({z: self._inverse})))
        linear = (roots(factor.as_base_exp()[0], self._x, degree=1) for factor in sp.Mul.make_args(bottom))
        finite = (x for found in linear for x in found or () if _at(sp.denom(_lowest(self._inverse)), self._x, x) != 0)
        poles = [x for x in finite if _agree(rational.shown(_at(self._inverse, self._x, x)), place)]
        if len(poles) != 1:
            raise NotClosed
        self._root, self._place = poles[0], _at(self._inverse, self._x, poles[0])

    def moment(self, formula: sp.Expr, power: int, order: int) -> sp.Expr:
        """Minus the residue of (z - place)^`power` times `formula`, whose pole has at most this `order`."""
        x, left = self._x, order - power
        weight = (self._inverse - self._place) ** power * slope_of(self._inverse, x) * (x - self._root) ** left
        regular = _lowest(formula.xreplace({self._z: self._inverse}) * weight)
        for k in range(1, left):
            regular = slope_of(regular, x) / k
        return -_at(regular, x, self._root)


def _lowest(formula: sp.Expr) -> sp.Expr:
    try:
        return Coefficient.of(formula).expr()
    except ZeroDivisionError:
        raise NotClosed from None


def _at(formula: sp.Expr, x: sp.Symbol, value: sp.Expr) -> sp.Expr:
    found = formula.xreplace({x: value})
    if found.has(sp.zoo, sp.nan):
        raise NotClosed
    return _lowest(found)


def _agree(first: sp.Expr, second: sp.Expr) -> bool:
    """Whether two algebraic functions are one, judged at a generic point."""
    gap = first - second
    gap = gap.xreplace({node: sp.Dummy() for node in sp.ordered(gap.atoms(ScalarNode))})
    point = {x: sp.sqrt(sp.prime(k)) for k, x in enumerate(sp.ordered(gap.free_symbols), 3)}
    return bool(abs(gap.evalf(40, subs=point)) < 1e-25)
