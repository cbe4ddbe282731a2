"""The noise of random diagonals.

Given its diagonals, an expression has a limit in sums such as sum_i g(t_i) P_ii, for a fixed matrix P. That sum is
tr P times the mean of the g(t_i), plus a residual with the weights P_ii - tr P/n. Both are sums of independent terms.
"""

from collections.abc import Callable
from functools import cache

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import Ones
from ...core.variables import RandomDiagonal
from ..algebra.words import Word
from ..dyson.algebra import Algebra
from ..dyson.letters import Average, Entrywise, Fixed, entry
from ..dyson.system import System
from ..dyson.tidy import slope_of
from .cumulants import diagonal_sum


class _Sites(Algebra):
    """A residual is the mean of g times a variable that stands for its weights. `sites` has the P of each."""

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        super().__init__(finite)
        self.sites: dict[Word, sp.Symbol] = {}
        self.is_conditional = True

    def _atom(self, word: Word) -> sp.Expr:
        mean = super()._atom(word)
        place = next((i for i, part in enumerate(word) if isinstance(part.base, Entrywise)), None)
        if place is None or not self.is_conditional:
            return mean
        rest, diagonal = word[place + 1 :] + word[:place], word[place : place + 1]
        if all(isinstance(getattr(part.base, "node", None), Ones) for part in rest):
            return mean
        site = self.sites.setdefault(rest, sp.Dummy("w"))
        self.laws[site] = next(iter(self.laws.values()))
        return mean + self.average(site * entry({diagonal: sp.S.One}))

    def average(self, integrand: sp.Expr) -> sp.Expr:
        if integrand.has(sp.DiracDelta, sp.Derivative):
            raise NotComputable(
                "a kink in a function of a random diagonal moves with the draw, and that term is not derived. Give its "
                "place a symbol, or simulate the expression with rs.draw"
            )
        return super().average(integrand)

    def _averaged(self, word: Word) -> dict[Word, sp.Expr]:
        found = super()._averaged(word)
        if self.is_conditional and word not in found:
            raise NotComputable(
                "no fluctuation is derived for a random diagonal between matrices of a few columns; write those "
                "column by column, as vectors"
            )
        return found


class Conditional(System):
    """A system whose means over random diagonals are those of the draw, until they are averaged out."""

    algebra: _Sites
    algebra_type = _Sites

    def average_out(self) -> None:
        algebra, sites = self.algebra, set(self.algebra.sites.values())
        for symbol, meaning in algebra.meanings.items():
            if isinstance(meaning, Average) and sites.intersection(meaning.variables):
                algebra.meanings[symbol] = sp.S.Zero
        for site in sites:
            del algebra.laws[site]
        algebra.is_conditional = False


class DiagonalNoise:
    def __init__(self, system: Conditional, sources: sp.Tuple) -> None:
        self._system, self._algebra = system, system.algebra
        self._sizes = {node.entry: sp.expand(node.rows) for node in sources.atoms(RandomDiagonal)}
        self._weight = cache(self._weight_of)

    def are_in(self, node: sp.Expr) -> bool:
        return bool(node.has(RandomDiagonal))

    def is_noisy(self, symbol: sp.Symbol) -> bool:
        return isinstance(self._algebra.meanings.get(symbol), Average)

    def covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        return self._between(self._integrand(first), self._integrand(second))

    def drift(self, symbol: sp.Symbol, noises: Callable[[sp.Expr], dict[sp.Symbol, sp.Expr]]) -> sp.Expr:
        """The covariance of the slopes of a mean with the scalars in its integrand, whose `noises` are given."""
        integrand, terms = self._integrand(symbol), []
        for word, site in self._algebra.sites.items():
            if integrand.has(site) and not all(isinstance(part.base, Fixed) for part in word):
                raise NotComputable("no bias is derived where a random diagonal multiplies a resolvent of its own size")
        for scalar in sp.ordered(integrand.free_symbols - self._algebra.laws.keys()):
            slope, moved = slope_of(integrand, scalar), noises(scalar)
            terms += [c * self._between(slope, self._integrand(x)) for x, c in moved.items() if self.is_noisy(x)]
        return self._system.named(sp.Add(*terms))

    def _integrand(self, symbol: sp.Symbol) -> sp.Expr:
        meaning = self._algebra.meanings[symbol]
        assert isinstance(meaning, Average)
        return meaning.integrand

    def _between(self, *integrands: sp.Expr) -> sp.Expr:
        words = [next((word for word, w in self._algebra.sites.items() if g.has(w)), None) for g in integrands]
        g, h = (each.xreplace(dict.fromkeys(self._algebra.sites.values(), sp.S.One)) for each in integrands)
        shared = g.free_symbols & h.free_symbols & self._sizes.keys()
        if not shared or (weight := self._weight(*words, self._sizes[shared.pop()])) == 0:
            return sp.S.Zero
        average = self._algebra.average
        return weight * self._system.named(average(g * h) - average(g) * average(h))

    def _weight_of(self, first: Word | None, second: Word | None, size: sp.Expr) -> sp.Expr:
        """The sum of the products of their weights. Those of a residual add up to 0."""
        if first is None or second is None:
            return 1 / size if first is second else sp.S.Zero
        algebra, (a, b) = self._algebra, ({word: sp.S.One} for word in (first, second))
        products = diagonal_sum(algebra, a, b, size)
        return self._system.named(products - algebra.trace(a, size) * algebra.trace(b, size) / size)
