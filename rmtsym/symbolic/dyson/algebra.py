"""Polynomials in non-commuting letters, with their inverses and traces. Each distinct trace gets one symbol."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise, takewhile
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.fields import conjugate
from ...core.laws import Law
from ...core.matrices import Hermitian, Ones, is_symmetric
from ..algebra.words import Letter, Word, least_turn, letter, ordered, raised, transpose, wrapped
from .letters import (
    ONE,
    Abbreviation,
    Average,
    Bar,
    Base,
    Conjugate,
    Entrywise,
    Fixed,
    LogModulus,
    Meaning,
    OnDiagonal,
    Poly,
    Radicand,
    Resolvent,
    Trace,
    add,
    embedding,
    entry,
    is_entrywise,
    key,
    scale,
    twists,
)
from .tidy import size as leaves

# Beyond these, a polynomial and a coefficient get names; otherwise each elimination would multiply their length.
MOST_WORDS, MOST_LEAVES = 3, 40
MOST_WORK = 2_000_000


class Algebra:
    """The letters and scalar symbols of one derivation. `finite` holds the dimensions that do not grow."""

    def __init__(self, finite: frozenset[sp.Expr]) -> None:
        self.finite = finite
        self.meanings: dict[sp.Symbol, Meaning] = {}
        self.laws: dict[sp.Symbol, Law] = {}
        # The vectors that meet a random diagonal, which is replaced by its mean only if their entries are spread out.
        self.spread: set[Word] = set()
        self.work = 0
        self._bases: dict[object, Base] = {}
        self._symbols: dict[Meaning, sp.Symbol] = {}
        self._monomials: dict[Word, Poly] = {}

    def spend(self, work: int) -> None:
        """Counts the products of words, and the leaves of formulas that are shortened."""
        self.work += work
        if self.work > MOST_WORK:
            raise NotComputable(
                f"the derivation is past the limit of {MOST_WORK:,} terms: too many inverses, or too many terms of "
                "finite rank, are multiplied or nested. rs.draw simulates the expression as it is"
            )

    def symbol(self, meaning: Meaning) -> sp.Symbol:
        if meaning not in self._symbols:
            self._symbols[meaning] = symbol = sp.Dummy("a")
            self.meanings[symbol] = meaning
        return self._symbols[meaning]

    def fresh(self, formula: sp.Expr) -> sp.Symbol:
        """A symbol for `formula` that no equal formula shares."""
        self.meanings[symbol := sp.Dummy("a")] = formula
        return symbol

    def resolvents(self) -> list[Resolvent]:
        return [base for base in self._bases.values() if isinstance(base, Resolvent)]

    def fixed(self, node: sp.MatrixExpr) -> Poly:
        symmetric = is_symmetric(node)
        rows, cols = map(sp.expand, node.shape)
        family = node if symmetric or isinstance(node, Hermitian) else None
        return self._monomial((letter(self._base(Fixed, node, rows, cols, symmetric, family, node)),))

    def entrywise(self, value: sp.Expr, size: sp.Expr) -> Poly:
        self.spend(leaves(value))
        constant, varying = value.as_independent(*self.laws, as_Add=False)
        if varying == 1 or constant == 0:
            return scale(constant, ONE)
        base = self._base(Entrywise, (varying, size), size, size, True, (Entrywise, size), varying)
        return {(letter(base),): constant}

    def multiply(self, *polys: Poly) -> Poly:
        return reduce(self._multiply, polys)

    def transpose(self, poly: Poly) -> Poly:
        return add(*(scale(coefficient, self._monomial(transpose(word))) for word, coefficient in poly.items()))

    def power(self, poly: Poly, exponent: Fraction) -> Poly:
        if exponent.denominator == 1:
            return self.multiply(ONE, *[poly if exponent > 0 else self.inverse(poly)] * abs(int(exponent)))
        if not poly and exponent > 0:
            return {}
        if is_entrywise(poly):
            return self._apply(poly, sp.Rational(exponent))
        (word, coefficient), *rest = poly.items()
        if len(word) == 1 and not rest and word[0].power == 1:
            return {raised(word[0], exponent): coefficient ** sp.Rational(exponent)}
        return self._upright(Radicand, poly, exponent)

    def inverse(self, poly: Poly) -> Poly:
        if not poly:
            raise NotComputable("the expression inverts a matrix that is zero")
        if is_entrywise(poly):
            return self._apply(poly, sp.S.NegativeOne)
        (word, coefficient), *rest = poly.items()
        if not rest and all(x.rows == x.cols and not isinstance(x.base, Abbreviation) for x in word):
            return scale(1 / coefficient, self.multiply(*(self._merged(raised(x, -1)) for x in word[::-1])))
        return self._upright(Resolvent, poly)

    def trace(self, poly: Poly, size: sp.Expr) -> sp.Expr:
        return sp.Add(*(coefficient * self._trace(word, size) for word, coefficient in poly.items()))

    def log_modulus(self, poly: Poly, size: sp.Expr) -> sp.Expr:
        """log |det|."""
        if is_entrywise(poly):
            return size * self.average(sp.log(sp.Abs(entry(poly))))
        _refuse_diagonals([part for word in poly for part in word], allowed=0)
        (word, coefficient), *others = poly.items()
        if others:
            return self.symbol(LogModulus(tuple(poly.items()), size))
        return size * sp.log(sp.Abs(coefficient)) + self.symbol(LogModulus(((word, sp.S.One),), size))

    def split(self, poly: Poly, *sizes: sp.Expr) -> tuple[Poly, Poly]:
        """The words of full rank, and those of finite rank, in a polynomial of the given shape."""
        if self.finite.intersection(sizes):
            return {}, poly
        thin = {word: c for word, c in poly.items() if any(part.cols in self.finite for part in word)}
        return {word: c for word, c in poly.items() if word not in thin}, thin

    def abbreviated(self, poly: Poly) -> Poly:
        """`poly`, with names for its long coefficients and for its part of full rank if that is long."""
        poly = {word: self.symbol(c) if leaves(c) > MOST_LEAVES else c for word, c in poly.items()}
        word = max(poly, key=len, default=())
        bulk, thin = self.split(poly, word[0].rows) if word else ({}, poly)
        kinds = {type(part.base) for word in bulk for part in word}
        in_blocks = any(embedding(part) is not None for word in bulk for part in word)
        if len(bulk) <= MOST_WORDS or in_blocks or Entrywise in kinds or not kinds & {Resolvent, Abbreviation}:
            return poly
        return self.as_letter(bulk) | thin

    def as_letter(self, poly: Poly) -> Poly:
        return {(letter(self._function(Abbreviation, poly)),): sp.S.One}

    def diagonal_part(self, word: Word) -> Poly:
        if is_entrywise(poly := {word: sp.S.One}):
            return poly
        word = min(word, ordered(transpose(word)), key=self._rank)
        size = word[0].rows
        return {(letter(self._base(OnDiagonal, word, size, size, True, None, {word: sp.S.One})),): sp.S.One}

    def adjoint(self, poly: Poly) -> Poly:
        """The conjugate transpose."""
        terms = [
            scale(self.conjugate(coefficient), self.multiply(ONE, *map(self._conjugate_letter, transpose(word))))
            for word, coefficient in poly.items()
        ]
        return add(*terms)

    def _base(self, kind: type[Base], identity: object, *fields: Any) -> Base:
        if (kind, identity) not in self._bases:
            self._bases[kind, identity] = kind(len(self._bases), *fields)
        return self._bases[kind, identity]

    def _upright(self, kind: type[Base], poly: Poly, exponent: Fraction | int = 1) -> Poly:
        """A function of `poly`, as the transpose of that of its transpose if this is known or has fewer twists."""
        mirror = self.transpose(poly)
        flipped = (kind, key(mirror)) in self._bases or twists(*mirror) < twists(*poly)
        return {(letter(self._function(kind, mirror if flipped else poly), exponent, flipped),): sp.S.One}

    def _function(self, kind: type[Base], poly: Poly) -> Base:
        """A function of a polynomial. It commutes with the letters of that polynomial if they all commute."""
        letters = [part for word in poly for part in word]
        longest = max(poly, key=len)
        is_real = not any(part.base.is_complex for part in letters) and not any(c.has(sp.I) for c in poly.values())
        symmetric = (kind is Radicand and is_real) or poly == self.transpose(poly)
        families = {None if part.transposed else part.base.family for part in letters}
        family = families.pop() if len(families) == 1 else None
        if family is None and (symmetric or kind is Radicand):
            family = (kind, key(poly))
        return self._base(kind, key(poly), longest[0].rows, longest[-1].cols, symmetric, family, poly)

    def _apply(self, poly: Poly, exponent: sp.Expr) -> Poly:
        """A power of a polynomial in scalars and random diagonals, entry by entry."""
        power, word = entry(poly) ** exponent, max(poly, key=len)
        return self.entrywise(power, word[0].rows) if word else {(): power}

    def _multiply(self, left: Poly, right: Poly) -> Poly:
        self.spend(len(left) * len(right))
        terms = (
            scale(a * b, self._monomial(u + v)) if u and v else {u + v: a * b}
            for u, a in left.items()
            for v, b in right.items()
        )
        return add(*terms)

    def _monomial(self, word: Word) -> Poly:
        if (known := self._monomials.get(word)) is None:
            known = self._monomials[word] = self._normal_form(word)
        return known

    def _normal_form(self, word: Word) -> Poly:
        """Its 1 x 1 stretches are scalars, and its commuting runs are merged."""
        starts = [i for i, part in enumerate(word) if part.rows == 1]
        for end in range(starts[0] if starts else len(word), len(word)):
            if word[end].cols == 1:
                form = self._form(self._merged(word[starts[0] : end + 1]))
                return scale(form, self._monomial(word[: starts[0]] + word[end + 1 :]))
        return add(*(scale(c, self._averaged(merged)) for merged, c in self._merged(word).items()))

    def _averaged(self, word: Word) -> Poly:
        """Between two dimensions of finite size each entry is a form, so a random diagonal there is its mean."""
        cuts = [i for i, part in enumerate(word) if part.rows in self.finite]
        cuts += [len(word)] * bool(word and word[-1].cols in self.finite)
        for start, end in pairwise(cuts):
            for i in range(start + 1, end):
                if isinstance(word[i].base, Entrywise):
                    _refuse_diagonals(word[start:end], allowed=1)
                    self.spread |= {transpose(word[start:i]), word[i + 1 : end]}
                    mean = self.average(entry({word[i : i + 1]: sp.S.One}))
                    return scale(mean, self._monomial(word[:i] + word[i + 1 :]))
        return {word: sp.S.One}

    def _merged(self, letters: Word) -> Poly:
        """The product, with neighbouring random diagonals as one, and with no root squared or inverse inverted."""
        word = ordered(letters)
        for i, part in enumerate(word):
            base, power, run = part.base, part.power, word[i : i + 1]
            if isinstance(base, Entrywise):
                run = tuple(takewhile(lambda other: isinstance(other.base, Entrywise), word[i:]))
                if run == (letter(base),):
                    continue
                middle = self.entrywise(entry({run: sp.S.One}), base.rows)
            elif (second := _next_block(word[i : i + 2])) is not None:
                run, middle = word[i : i + 2], ONE if second == embedding(part) else {}
            elif (isinstance(base, Radicand) and power == int(power)) or (isinstance(base, Resolvent) and power < 0):
                argument = self.transpose(base.argument) if part.transposed else base.argument
                middle = self.power(argument, Fraction(power if isinstance(base, Radicand) else -power))
            else:
                continue
            return add(*(scale(c, self._merged(word[:i] + new + word[i + len(run) :])) for new, c in middle.items()))
        return {word: sp.S.One}

    def _form(self, poly: Poly) -> sp.Expr:
        return sp.Add(*(coefficient * (self._atom(word) if word else 1) for word, coefficient in poly.items()))

    def _trace(self, word: Word, size: sp.Expr) -> sp.Expr:
        if not word:
            return size
        for i, part in enumerate(word):
            if part.rows == 1:
                return self.trace(self._monomial(word[i:] + word[:i]), sp.S.One)
        if _next_block((word[-1], word[0])) is not None:
            return self.trace(self._merged(word[-1:] + word[:-1]), word[0].cols)
        turned = wrapped(word)
        return self._atom(word) if turned == word else self.trace(self._merged(turned), size)

    def _atom(self, word: Word) -> sp.Expr:
        """The symbol of a trace or a form, which is the same for every rotation and for the transpose."""
        diagonals = [i for i, part in enumerate(word) if isinstance(part.base, Entrywise)]
        _refuse_diagonals(word, allowed=1)
        if diagonals:
            # The entries are independent of every fixed matrix, so a single diagonal factor is replaced by its mean.
            (i,) = diagonals
            self.spread |= {transpose(word[:i]), word[i + 1 :]} if word[0].rows in self.finite else set()
            rest = self._monomial(word[:i] + word[i + 1 :])
            return self.average(entry({word[i : i + 1]: sp.S.One})) * self.trace(rest, word[0].rows)
        if len(word) == 2 and word[0].base is word[1].base and isinstance(getattr(word[1].base, "node", 0), Ones):
            return word[1].rows
        return self.symbol(Trace(least_turn(word, ordered(transpose(word)), self._rank)))

    def _rank(self, word: Word) -> tuple[Any, ...]:
        """A finite dimension first, then the fewest twists and transposes, then fixed matrices before resolvents."""
        letters = [(not isinstance(x.base, Fixed), x.transposed, x.base.index, x.power) for x in word]
        return word[0].rows not in self.finite, twists(word), sum(x.transposed for x in word), letters

    def average(self, integrand: sp.Expr) -> sp.Expr:
        self.spend(leaves(integrand))
        terms = []
        for term in sp.Add.make_args(integrand):
            constant, varying = term.as_independent(*self.laws, as_Add=False)
            variables = tuple(variable for variable in self.laws if variable in varying.free_symbols)
            terms.append(constant * self.symbol(Average(varying, variables)) if variables else term)
        return sp.Add(*terms)

    def conjugate(self, expr: sp.Expr) -> sp.Expr:
        bars = {symbol: self.symbol(Bar(symbol)) for symbol in expr.free_symbols if not symbol.is_real}
        return expr.xreplace({sp.I: -sp.I, **bars})

    def _conjugate_letter(self, part: Letter) -> Poly:
        base = part.base
        if isinstance(base, Entrywise):
            return self.entrywise(self.conjugate(base.entry), base.rows)
        if isinstance(base, Resolvent | Abbreviation):
            # Functions of one fixed matrix commute with their conjugates. Those of A + z B do not.
            family = (Conjugate, base.family) if isinstance(base.family, tuple) else base.family
            base = self._base(Conjugate, base, base.cols, base.rows, base.symmetric, family, base)
        elif isinstance(base, Fixed) and not isinstance(base.node, Hermitian):
            if base.is_complex:
                node = conjugate(base.node)
                base = self._base(
                    Fixed, node, base.rows, base.cols, base.symmetric, node if base.symmetric else None, node
                )
            return {(letter(base, part.power, part.transposed),): sp.S.One}
        return {(letter(base, part.power, not part.transposed),): sp.S.One}


def _next_block(pair: Word) -> sp.MatrixExpr | None:
    """E_j, if these two letters are E_i' E_j for the same blocks."""
    if len(pair) < 2 or not pair[0].transposed or pair[1].transposed:
        return None
    first, second = map(embedding, pair)
    return second if first is not None and second is not None and first.sizes == second.sizes else None


def _refuse_diagonals(letters: Sequence[Letter], allowed: int) -> None:
    hidden = any(isinstance(base, Entrywise) for part in letters for base in part.base.inner)
    if hidden or sum(isinstance(part.base, Entrywise) for part in letters) > allowed:
        raise NotComputable(
            "a diagonal matrix with entries from a law has no limit that depends on the law alone when it is "
            "added to a fixed matrix or alternates with one; declare it with rs.symmetric and give its entries"
        )
