"""Polynomials shortened by the resolvent identity: R M = M R = I, where R is the inverse of M."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile

import sympy as sp

from ..algebra.coefficients import Coefficient
from ..algebra.words import Word, letter, raised
from .algebra import Algebra
from .letters import Entrywise, Poly, Resolvent, Trace, add, after, entry, is_entrywise, key, scale
from .rows import cancelled
from .stages import Stages
from .tidy import MOST_LEAVES, collected, lowest, size

# In a longer polynomial the search costs more than it saves.
_MOST_WORDS = 8
# The inverse of a scalar with a longer factor gets a name, so that no determinant is multiplied out.
_LONG_PIVOT = 8


class Identities:
    """Coefficients are compared in the form that `plain` gives them."""

    def __init__(self, system: Stages, plain: Callable[[sp.Expr], sp.Expr]) -> None:
        self._system, self._algebra, self._plain = system, system.algebra, plain
        self._arguments: dict[Resolvent, Poly] = {}
        self._reduced: dict[object, Poly] = {}
        self._known_zeros: dict[Word, list[Poly]] = {}

    def argument(self, base: Resolvent) -> Poly:
        if base not in self._arguments:
            self._arguments[base] = cancelled({word: self._plain(c) for word, c in base.argument.items()})
        return self._arguments[base]

    def inverse(self, poly: Poly) -> Poly:
        """A multiple of a resolvent that is known already, if there is one."""
        if len(poly := cancelled(poly)) > 1 and not is_entrywise(poly):
            for base in self._algebra.resolvents():
                for part in dict.fromkeys([letter(base), letter(base).T]):
                    known = self.argument(base)
                    known = self._algebra.transpose(known) if part.transposed else known
                    if known.keys() == poly.keys() and len(ratios := {lowest(known[w] / poly[w]) for w in poly}) == 1:
                        return {(part,): ratios.pop()}
        if poly.keys() == {()} and size(pivot := poly[()]) <= MOST_LEAVES and not self._system.is_closed(pivot):
            factors = Coefficient.of(pivot).factors()
            return {
                (): self._algebra.symbol(1 / pivot) if max(map(size, factors)) > _LONG_PIVOT else 1 / sp.Mul(*factors)
            }
        return self._algebra.inverse(poly)

    def reduced(self, poly: Poly) -> Poly:
        """The shortest equal polynomial that single uses of the identity lead to."""
        if not 1 < len(poly) <= _MOST_WORDS:
            return poly
        if (identity := key(poly)) not in self._reduced:
            best = min(self._equals(poly), key=_length, default=poly)
            self._reduced[identity] = self.reduced(best) if _length(best) < _length(poly) else poly
        return self._reduced[identity]

    def in_forms(self, poly: Poly) -> Poly:
        return {word: self.gathered(coefficient) for word, coefficient in poly.items()}

    def gathered(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with its forms between the same two vectors reduced together, and likewise its traces of one size."""
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
            return expr.func(*map(self.gathered, expr.args))
        algebra, one, groups = (
            self._algebra,
            sp.S.One,
            defaultdict[tuple[Word, Word, sp.Expr], dict[sp.Symbol, Word]](dict),
        )
        for symbol in sorted(expr.atoms(sp.Dummy), key=lambda symbol: symbol.dummy_index):
            if isinstance(trace := algebra.meanings.get(symbol), Trace):
                word, rows = trace.word, trace.word[0].rows
                ends = int(rows == 1 < len(word))
                groups[word[:ends], word[len(word) - ends :], rows][symbol] = word[ends : len(word) - ends]
        for (left, right, rows), middles in groups.items():
            terms = collected(expr, set(middles)) if len(middles) > 1 and size(expr) <= MOST_LEAVES else None
            middle = cancelled({middles[form]: c for form, c in (terms or {}).items() if form in middles})
            if terms and len(short := self.reduced(middle)) < len(middle):
                traces = algebra.trace(algebra.multiply({left: one}, short, {right: one}), rows)
                expr = lowest(traces + sp.Add(*(c * term for term, c in terms.items() if term not in middles)))
        return expr

    def _equals(self, poly: Poly) -> Iterator[Poly]:
        self._known_zeros |= {word: list(self._zeros(word)) for word in poly if word not in self._known_zeros}
        for zero in {key(zero): zero for word in poly for zero in self._known_zeros[word]}.values():
            shared = [each for each in zero if each in poly]
            # It can shorten `poly` only if more of its words may cancel than it brings in.
            for each in shared if len(shared) > max(1, len(zero) - len(shared)) else ():
                other = cancelled(add(poly, scale(-poly[each] / zero[each], zero)))
                # The coefficients of M may vanish, so they must not be left in a denominator.
                if len(other) < len(poly) and _divisors(other) <= _divisors(poly) | _divisors(zero):
                    yield other
        yield from self._lifted(poly)

    def _zeros(self, word: Word) -> Iterator[Poly]:
        """The polynomials a (R M - I) b and a (M R - I) b that hold `word`."""
        algebra, one = self._algebra, sp.S.One
        for i, part in enumerate(word):
            if not isinstance(part.base, Resolvent) or part.power < 1:
                continue
            single, argument = letter(part.base, 1, part.transposed), self.argument(part.base)
            argument = algebra.transpose(argument) if part.transposed else argument
            fewer = raised(single, part.power - 1)
            for term in argument:
                before, behind = after(word[:i][::-1], term[::-1]), after(word[i + 1 :], term)
                sides: list[tuple[Word, Word, list[Poly]]]
                sides = [(before[::-1], word[i + 1 :], [argument, {(part,): one}])] if before is not None else []
                sides += [(word[:i], behind, [{(part,): one}, argument])] if behind is not None else []
                for left, right, middle in sides:
                    whole = algebra.multiply({left: one}, *middle, {right: one})
                    yield add(whole, algebra.multiply({left: -one}, {fewer: one}, {right: one}))

    def _lifted(self, poly: Poly) -> Iterator[Poly]:
        """Over a common denominator: every word starts with the same power of a resolvent of commuting matrices."""
        for base in dict.fromkeys(part.base for word in poly for part in word if isinstance(part.base, Resolvent)):
            family, argument = letter(base).family, self.argument(base)
            if all(part.family == family for word in argument for part in word):
                starts = {word: takewhile(lambda part: part.family == family, word) for word in poly}  # noqa: B023
                powers = {word: sum(x.power for x in start if x.base is base) for word, start in starts.items()}
                top = max(powers.values())
                if top > 1 and all(k == int(k) for k in powers.values()) and top - min(powers.values()) <= 3:
                    unit = self._algebra.multiply({(letter(base),): sp.S.One}, argument)
                    terms = (self._algebra.multiply(*[unit] * int(top - k), {w: poly[w]}) for w, k in powers.items())
                    yield cancelled(add(*terms))


def one_diagonal(algebra: Algebra, poly: Poly) -> Poly:
    """`poly` with the words that differ only in a leading function of random diagonals added up."""
    groups: dict[Word, Poly] = defaultdict(dict)
    for word, coefficient in poly.items():
        cut = int(bool(word) and isinstance(word[0].base, Entrywise))
        groups[word[cut:]][word[:cut]] = coefficient
    terms = []
    for rest, heads in groups.items():
        if len(heads) > 1 and size(short := lowest(entry(heads))) < size(entry(heads)):
            heads = algebra.entrywise(short, max(heads, key=len)[0].rows)
        terms.append({head + rest: coefficient for head, coefficient in heads.items()})
    return add(*terms)


def _divisors(poly: Poly) -> set[sp.Expr]:
    factors = (factor.as_base_exp() for c in poly.values() for factor in sp.Mul.make_args(c))
    return {s for base, power in factors if power.is_negative for s in base.free_symbols if not s.is_integer}


def _length(poly: Poly) -> int:
    return sum(4 + len(word) + size(coefficient) for word, coefficient in poly.items())
