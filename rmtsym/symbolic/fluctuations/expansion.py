"""The delta method. Each trace, form and log det is its limit plus noise, and any function of them is expanded in that.

A scalar that stands as a coefficient inside a matrix is a parameter of that matrix. Its noise moves the limit, and
is correlated with the slope of the outer noise, which adds to the bias.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from itertools import product

import sympy as sp

from ...core.checks import is_random
from ...core.errors import NotComputable
from ...core.mean import Mean
from ...core.parse import shorten
from ...core.reality import is_nonnegative, is_real
from ..derivative import derivative
from ..dyson.letters import Bar
from ..dyson.thin import has_thin
from .conjugates import analytic
from .cumulants import Cumulants
from .diagonals import Conditional, DiagonalNoise
from .elementary import Elementary
from .sensitivity import Sensitivity
from .smoothness import ELEMENTARY

# A fluctuation to first order: the coefficient of the noise of each symbol.
Linear = dict[sp.Symbol, sp.Expr]


class Expansion:
    """One derivation, in its own `system`. Random scalars are symbols without a meaning there, until `close`."""

    def __init__(self, sources: Iterable[sp.Expr], finite: frozenset[sp.Expr]) -> None:
        self.system = Conditional(finite)
        self.cumulants = Cumulants(self.system)
        self._symbols: dict[sp.Expr, sp.Symbol] = {}
        self._atoms: dict[sp.Symbol, Elementary] = {}
        self._sensitivity = Sensitivity(self.system, self._limit)
        self._diagonals = DiagonalNoise(self.system, sp.Tuple(*sources))
        self._linear, self._bias = cache(self._linear_of), cache(self._bias_of)
        self._between = cache(self._covariance_of)

    def formula(self, expr: sp.Expr, constants: Collection[sp.Expr] = ()) -> sp.Expr:
        """`expr` with a symbol for each trace, form and log det. Of the `constants` only the limit counts."""
        algebra = self.system.algebra

        @cache
        def visit(node: sp.Basic, inside: bool) -> sp.Basic:
            if isinstance(node, sp.conjugate) and node.args[0].is_Symbol:
                return algebra.symbol(Bar(node.args[0]))
            is_elementary = isinstance(node, ELEMENTARY)
            if is_elementary and (node in constants or not (is_random(node) or has_thin(node, algebra.finite))):
                return node if inside else self.system.scalar(node)
            args = [visit(arg, inside or is_elementary) for arg in node.args]
            if args != list(node.args):
                node = node.func(*args)
                return visit(node, inside) if is_elementary else node
            return self._symbol(node, inside) if is_elementary else node

        return visit(analytic(expr), False)

    def gradient(self, formula: sp.Expr) -> Linear:
        """In the symbols of `formula` alone."""
        slopes = {x: partial_slope(formula, x) for x in self._atoms if x in formula.free_symbols}
        return {x: slope for x, slope in slopes.items() if slope != 0}

    def covariance(self, first: Linear, second: Linear) -> sp.Expr:
        """Of two gradients."""
        return sp.Add(*(a * b * self._between(*self._in_order(x, y)) for (x, a), (y, b) in _pairs(first, second)))

    def bias(self, formula: sp.Expr) -> sp.Expr:
        """Its mean, less its value at the limits."""
        gradient = self.gradient(formula)
        curved = (self.covariance({x: sp.S.One}, self.gradient(slope)) for x, slope in gradient.items())
        return sp.Add(*(slope * self._bias(x) for x, slope in gradient.items())) + sp.Add(*curved) / 2

    def close(self, results: Iterable[sp.Expr]) -> None:
        """Each random scalar that `results` need becomes its limit, and nothing more can be derived."""
        needed = self.system.relevant(results)[1]
        inner = {x for atom in self._atoms.values() for x in atom.node.free_symbols}
        limits = {x: atom.limit for x, atom in self._atoms.items() if x in needed or x in inner}
        self.system.algebra.meanings.update(limits)
        self.system.average_out()

    def _symbol(self, node: sp.Expr, inside: bool) -> sp.Symbol:
        if node not in self._symbols:
            symbol = sp.Dummy("s", real=is_real(node) or None, nonnegative=is_nonnegative(node) or None)
            self._symbols[node], self._atoms[symbol] = symbol, Elementary(self.system, node, self.cumulants)
        if inside:
            # Its equations must come before those of the matrix that holds it.
            self._limit(self._symbols[node])
        return self._symbols[node]

    def _limit(self, symbol: sp.Symbol) -> sp.Expr | None:
        return self._atoms[symbol].limit if symbol in self._atoms else None

    def _in_order(self, *symbols: sp.Symbol) -> list[sp.Symbol]:
        return sorted(symbols, key=lambda symbol: symbol.dummy_index)

    def _noises(self, expr: sp.Expr) -> Linear:
        """The sensitivity of a limit to each random scalar and each mean over a random diagonal."""
        noisy = [x for x in self._sensitivity.needs(expr) if x in self._atoms or self._diagonals.is_noisy(x)]
        slopes = {x: self._sensitivity.slope(expr, x) for x in self._in_order(*noisy)}
        return {x: slope for x, slope in slopes.items() if slope != 0}

    def _moved(self, symbol: sp.Symbol) -> Linear:
        """The noise of the limit of a random scalar."""
        atom = self._atoms[symbol]
        is_still = self._atoms.keys().isdisjoint(atom.node.free_symbols) and not self._diagonals.are_in(atom.node)
        return {} if is_still else self._noises(atom.limit)

    def _linear_of(self, symbol: sp.Symbol) -> Linear:
        return {symbol: sp.S.One} | self._moved(symbol)

    def _covariance_of(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        return self._of_noises(self._linear(first), self._linear(second))

    def _of_noises(self, first: Linear, second: Linear) -> sp.Expr:
        """Given the random diagonals, the matrices add noise of their own."""
        terms = defaultdict[sp.Symbol, list[sp.Expr]](list)
        for (x, _), (y, b) in _pairs(first, second):
            if x in self._atoms and y in self._atoms:
                low, high = self._in_order(x, y)
                terms[x].append(b * self._atoms[low].covariance(self._atoms[high]))
            elif x not in self._atoms and y not in self._atoms:
                terms[x].append(b * self._diagonals.covariance(x, y))
        return self.system.named(sp.Add(*(first[x] * self.system.named(sp.Add(*row)) for x, row in terms.items())))

    def _bias_of(self, symbol: sp.Symbol) -> sp.Expr:
        moved = self._moved(symbol)
        terms = [self._own_bias(symbol)]
        for x, slope in moved.items():
            terms.append(self._of_noises(self._noises(slope), {x: sp.S.One}) / 2)
            if x in self._atoms:
                terms.append(slope * self._own_bias(x))
            else:
                # The other half of this term comes from the noise of `slope`.
                terms.append(slope * self._diagonals.drift(x, self._noises) / 2)
        return self.system.named(sp.Add(*terms))

    def _own_bias(self, symbol: sp.Symbol) -> sp.Expr:
        """That of its noise at fixed coefficients, and the covariance of the slope of that noise with each of them."""
        atom = self._atoms[symbol]
        terms = [atom.bias]
        for x in self._in_order(*(atom.node.free_symbols & self._atoms.keys())):
            inner = {y: slope for y, slope in self._linear(x).items() if y in self._atoms}
            slopes = self.gradient(self.formula(derivative(atom.node, x)))
            own = {y: slope for y, slope in slopes.items() if y not in atom.node.free_symbols}
            terms.append(self._of_noises(own, inner))
        return sp.Add(*terms)


def _pairs(first: Linear, second: Linear) -> Iterable[tuple[tuple[sp.Symbol, sp.Expr], tuple[sp.Symbol, sp.Expr]]]:
    return product(first.items(), second.items())


def partial_slope(formula: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The arguments of steps and of moduli stay away from 0, unless they hold the variable of a mean."""
    bound = {mean.variable for mean in formula.atoms(Mean)}

    def is_outside(node: sp.Basic, kinds: tuple[type, ...]) -> bool:
        return bound.isdisjoint(node.free_symbols) and isinstance(node, kinds)

    formula = formula.replace(
        lambda node: is_outside(node, (sp.Abs,)) and node.has(symbol), lambda node: node.args[0] * sp.sign(node.args[0])
    )
    jumps = sp.sign, sp.Heaviside
    steps = {node: sp.Dummy(real=True) for node in formula.atoms(*jumps) if is_outside(node, jumps)}
    slope = formula.xreplace(steps).diff(symbol).xreplace({name: node for node, name in steps.items()})
    if slope.has(sp.DiracDelta, sp.Derivative):
        raise NotComputable(
            f"this needs the slope of {shorten(formula.func.__name__)} of a random scalar across a jump or a kink, "
            "for which there is no rule. rs.draw simulates the expression as it is"
        )
    return slope
