"""Closed forms for a spike, when the Dyson equation is one rational equation that can be solved for z."""

from functools import cached_property

import sympy as sp

from ...core.scalars import Dot
from ..coefficients import Coefficient
from .display import Display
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
        denominator = sp.denom(_factored(inverse_maps[0]))
        finite = [root for root in places if Coefficient.of(denominator.xreplace({x: root}))]
        return cls(perturbation, x, inverse_maps[0], finite[0]) if len(finite) == 1 else None

    def at_spike(self, expr: sp.Expr) -> sp.Expr | None:
        """A formula of the system at the spike, in the user's own symbols."""
        if not _is_rational(self._perturbation, expr, self._x):
            return None
        along = _factored(self._perturbation.system.unfolded(expr).xreplace({self._perturbation.z: self._z}))
        return _factored(self._shown(along.xreplace({self._x: self._root})))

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
        stable = self.at_spike(self._perturbation.fold)
        location = self.at_spike(self._perturbation.z)
        return sp.And(positive(stable), positive(location - edge))

    def _shown(self, expr: sp.Expr) -> sp.Expr:
        return Display(self._perturbation.system, [expr], ()).values[0]


def threshold(condition: sp.Basic, strength: sp.Expr) -> sp.Expr | None:
    """The one positive value of `strength` at which an inequality of `condition` turns into an equation."""
    level = sp.Dummy(positive=True)
    found = set()
    for part in sp.And.make_args(condition):
        if isinstance(part, sp.StrictGreaterThan | sp.StrictLessThan) and part.has(strength):
            levels = roots((part.lhs - part.rhs).xreplace({strength: level}), level, degree=2) or []
            found |= {simplified(root) for root in levels if positive(root) == sp.true}
    return found.pop() if len(found) == 1 else None


def simplified(expr: sp.Expr) -> sp.Expr:
    """`expr` factored, also over the square roots of its positive symbols if it holds a square root."""
    if all(power.exp.is_Integer for power in expr.atoms(sp.Pow)):
        return _factored(expr)
    squared, back = _over_roots(expr)
    return _factored(sp.radsimp(squared)).xreplace(back)


def resimplified(expr: sp.Expr) -> sp.Expr:
    """A closed form, piecewise or not, after a substitution."""
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((simplified(value), resimplified(condition)) for value, condition in expr.args))
    if isinstance(expr, sp.And):
        return sp.And(*map(resimplified, expr.args))
    if isinstance(expr, sp.StrictGreaterThan | sp.StrictLessThan):
        return positive(expr.gts - expr.lts)
    return simplified(expr) if isinstance(expr, sp.Expr) else expr


def positive(expr: sp.Expr) -> sp.Basic:
    """``expr > 0``, without the factors that cannot change sign, and with its negative terms on the right."""
    squared, back = _over_roots(expr)
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(_factored(squared)))
    signed = sp.Mul(*(base for base, exponent in powers if exponent.is_odd and not base.is_positive))
    if signed.is_number:
        return signed > 0
    terms = sp.Add.make_args(sp.expand(signed))
    below, above = sp.sift(terms, lambda term: term.could_extract_minus_sign(), binary=True)
    left, right = sp.Add(*above), -sp.Add(*below)
    if left.is_Mul and right.is_positive:
        # Sizes go to the right, as in l > sqrt(p/n).
        sizes = sp.Mul(
            *(f for f in left.args if f.is_positive and all(s.is_integer for s in f.xreplace(back).free_symbols))
        )
        left, right = left / sizes, right / sizes
    return left.xreplace(back) > right.xreplace(back)


def _over_roots(expr: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """`expr` with each positive symbol and each squared norm written as a square, and the way back."""
    norms = {dot for dot in expr.atoms(Dot) if dot.left == dot.right}
    opaque = {
        part: sp.Dummy(real=True)
        for part in expr.atoms(sp.Expr)
        if part.args and part.args[0].is_Matrix and not part.is_Matrix
    }
    halves = {part: sp.Dummy(positive=True) for part in [*norms, *(s for s in expr.free_symbols if s.is_positive)]}
    squared = expr.xreplace(opaque | {part: root**2 for part, root in halves.items()})
    return squared, {dummy: part for part, dummy in opaque.items()} | {r: sp.sqrt(part) for part, r in halves.items()}


def _factored(expr: sp.Expr) -> sp.Expr:
    return Coefficient.of(expr).expr()


def roots(expr: sp.Expr, variable: sp.Symbol, degree: int) -> list[sp.Expr] | None:
    """The zeros of a rational function, or None if a factor of its numerator exceeds `degree`."""
    found = []
    for factor in Coefficient.of(expr).factors():
        base, exponent = factor.as_base_exp()
        if base.has(variable) and exponent > 0:
            polynomial = base.as_poly(variable)
            if polynomial is None or polynomial.degree() > degree:
                return None
            *_, a, b, c = 0, *polynomial.all_coeffs()
            radical = sp.sqrt(_factored(b**2 - 4 * a * c))
            found += [(sign * radical - b) / (2 * a) for sign in (1, -1)] if a else [-c / b]
    return found


def _is_rational(perturbation: Perturbation, expr: sp.Expr, x: sp.Symbol) -> bool:
    """Whether `expr` depends on x and z through no trace or mean, and on no other unknown."""
    system = perturbation.system
    needed = system.needs([expr])
    atoms = [symbol for symbol in needed if isinstance(system.algebra.meanings.get(symbol), Trace | Average)]
    return not system.needs(atoms) & {x, perturbation.z} and needed.intersection(system.equations) <= {x}
