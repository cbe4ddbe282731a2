"""The scalar symbols of a derivation as a graph: what each depends on, and its derivatives."""

from collections.abc import Iterable
from functools import cache, lru_cache

import sympy as sp

from ...core.errors import NotComputable
from ..algebra.words import Letter, letter
from .algebra import Algebra
from .letters import Abbreviation, Average, Bar, Base, Determinant, LogModulus, Meaning, Poly, Resolvent, Trace, add
from .tidy import size, slope_of

# Past this, a formula is not written out.
_MOST_LEAVES = 5_000


@lru_cache(maxsize=1 << 12)
def _free_symbols(expr: sp.Expr) -> frozenset[sp.Symbol]:
    return frozenset(expr.free_symbols)


class Symbols:
    """A symbol that has no meaning in `algebra` is an unknown or a parameter."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._parts: dict[Meaning, set[sp.Symbol]] = {}
        self._changes: dict[tuple[Base, sp.Symbol], Poly] = {}
        self._slopes: dict[tuple[sp.Symbol, sp.Symbol], sp.Expr] = {}

    def parts(self, symbol: sp.Symbol) -> set[sp.Symbol]:
        """The symbols that the meaning of `symbol` mentions."""
        if (meaning := self.algebra.meanings.get(symbol)) is None:
            return set()
        if meaning not in self._parts:
            self._parts[meaning] = self._mentioned(meaning)
        return self._parts[meaning]

    def _mentioned(self, meaning: Meaning) -> set[sp.Symbol]:
        if isinstance(meaning, Trace):
            return {symbol for part in meaning.word for symbol in part.base.symbols}
        if isinstance(meaning, Determinant | LogModulus):
            terms = [term for poly in meaning.polynomials for term in poly.items()]
            return {s for word, c in terms for s in c.free_symbols.union(*(part.base.symbols for part in word))}
        if isinstance(meaning, Average):
            return set(meaning.integrand.free_symbols) - set(meaning.variables)
        return {meaning.symbol} if isinstance(meaning, Bar) else set(meaning.free_symbols)

    def needs(self, exprs: Iterable[sp.Expr]) -> set[sp.Symbol]:
        """Every symbol on which `exprs` depend, down to unknowns and parameters."""
        found: set[sp.Symbol] = set()
        waiting = [symbol for expr in exprs for symbol in _free_symbols(expr)]
        while waiting:
            if (symbol := waiting.pop()) not in found:
                found.add(symbol)
                waiting += self.parts(symbol)
        return found

    def unfolded(self, expr: sp.Expr, variables: Iterable[sp.Symbol] | None = None) -> sp.Expr:
        """`expr` with its named formulas written out: all of them, or those that depend on `variables`."""
        variables = None if variables is None else set(variables)

        @cache
        def written(part: sp.Expr) -> sp.Expr:
            formulas = {
                symbol: written(meaning)
                for symbol in part.free_symbols
                if isinstance(meaning := self.algebra.meanings.get(symbol), sp.Expr)
                and (variables is None or variables & self.needs([symbol]))
            }
            return part.xreplace(formulas)

        return written(expr)

    def is_within_reach(self, expr: sp.Expr, most: int = _MOST_LEAVES) -> bool:
        """Whether `expr` has few enough leaves once its formulas are written out. Nothing is written out for it."""

        @cache
        def leaves(part: sp.Expr) -> int:
            if isinstance(meaning := self.algebra.meanings.get(part), sp.Expr):
                return leaves(meaning)
            return sum(map(leaves, part.args)) if part.args else size(part)

        return leaves(expr) <= most

    def diff(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        """The derivative through formulas, traces and means, with the other unknowns held fixed."""
        slopes = {symbol: self._slope(symbol, variable) for symbol in sp.ordered(expr.free_symbols)}
        return sp.Add(*(slope_of(expr, symbol) * slope for symbol, slope in slopes.items() if slope != 0))

    def _slope(self, symbol: sp.Symbol, variable: sp.Symbol) -> sp.Expr:
        if symbol == variable or variable not in self.needs([symbol]):
            return sp.S(int(symbol == variable))
        if (symbol, variable) not in self._slopes:
            meaning = self.algebra.meanings[symbol]
            if isinstance(meaning, Trace):
                slope = self.algebra.trace(self._change({meaning.word: sp.S.One}, variable), meaning.word[0].rows)
            elif isinstance(meaning, Average):
                slope = self.algebra.average(self.diff(meaning.integrand, variable))
            elif isinstance(meaning, LogModulus):
                poly = dict(meaning.terms)
                change = self.algebra.multiply(self.algebra.inverse(poly), self._change(poly, variable))
                slope = self.algebra.trace(change, meaning.size)
            else:
                slope = self.diff(meaning, variable)
            self._slopes[symbol, variable] = slope if slope.is_Atom else self.algebra.symbol(slope)
        return self._slopes[symbol, variable]

    def _change(self, poly: Poly, variable: sp.Symbol) -> Poly:
        """The derivative of a polynomial, by the product rule."""
        terms = [{word: self.diff(coefficient, variable) for word, coefficient in poly.items()}]
        for word, coefficient in poly.items():
            for i, part in enumerate(word):
                if variable in self.needs(part.base.symbols):
                    change = self._letter_change(part, variable)
                    terms.append(self.algebra.multiply({word[:i]: coefficient}, change, {word[i + 1 :]: sp.S.One}))
        return add(*terms)

    def _letter_change(self, part: Letter, variable: sp.Symbol) -> Poly:
        algebra, base, power = self.algebra, part.base, part.power
        if not isinstance(base, Resolvent | Abbreviation) or power != int(power):
            raise NotComputable(f"{variable} stands under a matrix square root, which has no rational derivative")
        if (base, variable) not in self._changes:
            change, itself = algebra.abbreviated(self._change(base.argument, variable)), (letter(base),)
            if isinstance(base, Resolvent):
                change = algebra.multiply({itself: sp.S.NegativeOne}, change, {itself: sp.S.One})
            self._changes[base, variable] = change
        change = algebra.transpose(self._changes[base, variable]) if part.transposed else self._changes[base, variable]
        powers: list[Poly] = [{(letter(base, k, part.transposed),) if k else (): sp.S.One} for k in range(int(power))]
        return add(*(algebra.multiply(left, change, right) for left, right in zip(powers, powers[::-1], strict=True)))
