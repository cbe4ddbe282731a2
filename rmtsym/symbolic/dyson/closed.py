"""Closed forms for a spike, when the Dyson equation is one rational equation that can be solved for z."""

from functools import cached_property

import sympy as sp
from sympy.core.function import AppliedUndef

from ..algebra.coefficients import Coefficient
from .display import Display
from .inequalities import factored, positive, roots, simplified
from .letters import Average, Trace
from .perturbation import Perturbation


class ClosedForms:
    """The unknown `x` parametrises the real axis outside the bulk as `z`; the spike is at x = `root`."""

    def __init__(self, perturbation: Perturbation, x: sp.Symbol, z: sp.Expr, root: sp.Expr) -> None:
        self._perturbation, self._x, self._z, self._root = perturbation, x, z, root

    @classmethod
    def find(cls, perturbation: Perturbation) -> "ClosedForms | None":
        system, z = perturbation.system, perturbation.z
        if len(perturbation.equations) != 1 or not perturbation.is_scalar:
            return None
        ((x, right),) = perturbation.equations.items()
        if not all(_is_rational(perturbation, expr, x) for expr in (right, perturbation.determinant)):
            return None
        inverse_maps = roots(x - system.unfolded(right), z, degree=1)
        if inverse_maps is None or len(inverse_maps) != 1:
            return None
        places = roots(system.unfolded(perturbation.determinant).xreplace({z: inverse_maps[0]}), x, degree=1) or []
        denominator = sp.denom(factored(inverse_maps[0]))
        finite = [root for root in places if Coefficient.of(denominator.xreplace({x: root}))]
        is_one = len(finite) == 1 and not any(factored(part).has(sp.I) for part in (inverse_maps[0], finite[0]))
        return cls(perturbation, x, inverse_maps[0], finite[0]) if is_one else None

    def at_spike(self, expr: sp.Expr) -> sp.Expr | None:
        """A formula of the system at the spike, in the user's own symbols; None if it has a pole there."""
        if expr.atoms(AppliedUndef) or not _is_rational(self._perturbation, expr, self._x):
            return None
        along = factored(self._perturbation.system.unfolded(expr).xreplace({self._perturbation.z: self._z}))
        if not Coefficient.of(sp.denom(along).xreplace({self._x: self._root})):
            return None
        return factored(self._shown(along.xreplace({self._x: self._root})))

    @cached_property
    def edge(self) -> sp.Expr | None:
        """The largest critical value of z(x), if the critical points solve quadratics and one is always the largest."""
        points = roots(self._z.diff(self._x), self._x, degree=2) or []
        edges = [simplified(self._shown(self._z.xreplace({self._x: point}))) for point in points]
        for edge in edges:
            if all(other == edge or positive(edge - other) == sp.true for other in edges):
                return edge
        return None

    def condition(self, edge: sp.Expr) -> sp.Basic:
        """The spike is on the true branch, where z(x) increases, and it is above the bulk."""
        stable, location = self.at_spike(self._perturbation.fold), self.at_spike(self._perturbation.z)
        return positive(stable, location - edge) if self.edge is not None else positive(stable) & (location > edge)

    def _shown(self, expr: sp.Expr) -> sp.Expr:
        return self._perturbation.system.unfolded(expr).xreplace(self._traces(expr))

    def _traces(self, expr: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
        system = self._perturbation.system
        symbols = [*sp.ordered(system.unfolded(expr).free_symbols & system.algebra.meanings.keys())]
        return dict(zip(symbols, Display(system, symbols).formulas.with_names(()).values, strict=True))


def threshold(condition: sp.Basic, strength: sp.Expr) -> sp.Expr | None:
    """The one positive value of `strength` at which an inequality of `condition` turns into an equation."""
    level = sp.Dummy(positive=True)
    found = set()
    for part in sp.And.make_args(condition):
        if isinstance(part, sp.StrictGreaterThan | sp.StrictLessThan) and part.has(strength):
            levels = roots((part.lhs - part.rhs).xreplace({strength: level}), level, degree=2) or []
            found |= {simplified(root) for root in levels if positive(root) == sp.true}
    return found.pop() if len(found) == 1 else None


def _is_rational(perturbation: Perturbation, expr: sp.Expr, x: sp.Symbol) -> bool:
    """Whether `expr` depends on x and z through no trace or mean, and on no other unknown."""
    system = perturbation.system
    needed = system.needs([expr])
    atoms = [symbol for symbol in needed if isinstance(system.algebra.meanings.get(symbol), Trace | Average)]
    return not system.needs(atoms) & {x, perturbation.z} and needed.intersection(system.equations) <= {x}
