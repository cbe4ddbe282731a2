"""A symbol for each form, trace and determinant in white vectors and Wishart matrices, and for each fixed one."""

from functools import reduce
from operator import mul

import sympy as sp

from ...core.fields import conjugate, is_complex
from ...core.matrices import is_positive
from ...core.reality import is_nonnegative, is_real
from ...core.scalars import product
from ...core.variables import GaussianMatrix
from ..algebra.atoms import Atom, Monomial
from ..algebra.coefficients import Coefficient
from ..algebra.polynomial import Polynomial
from ..algebra.words import Word, transpose
from .factors import NoReduction
from .tidying import tidy
from .whitening import WhiteSources, adjoint_word, cancelled, word_of

_MOST_TERMS = 200
Terms = dict[tuple[Monomial, Word], Coefficient]


class Symbols:
    """`traces` and `determinants` give the random word that each symbol stands for. A form is a trace too."""

    def __init__(self, sources: WhiteSources) -> None:
        self.sources, self.scalars = sources, sources.scalars
        self.traces: dict[sp.Symbol, Word] = {}
        self.determinants: dict[sp.Symbol, Word] = {}
        self._symbols: dict[object, sp.Expr] = {}
        # What a product of two neighbours is, as Z Z' is a Wishart matrix.
        self._pairs: dict[Word, Polynomial] = {}
        self._readings: dict[sp.Basic, object] = {}

    def scalar(self, expr: sp.Expr) -> sp.Expr:
        """Any scalar, in these symbols."""
        raise NotImplementedError

    def adjoint(self, matrix: Polynomial) -> Polynomial:
        terms: Terms = {
            ((), adjoint_word(word)): Coefficient.of(self.scalars.conjugate(value.expr()))
            for (_, word), value in self.plain(matrix).terms.items()
        }
        return Polynomial(terms, matrix.T.shape)

    def plain(self, matrix: Polynomial) -> Polynomial:
        """With a symbol for each trace and form in its coefficients."""
        images = {atom: Polynomial.scalar(self._atom(atom)) for atom in matrix.atoms()}
        return matrix.replace({}, images) if images else matrix

    def trace(self, matrix: Polynomial) -> sp.Expr:
        return self.plain(matrix.trace()).expr()

    def is_zero(self, gap: Polynomial, beside: Polynomial) -> bool:
        """Whether a fixed matrix is 0, identically or at the values. There it is measured against the one `beside`."""
        scalars, square = self.scalars, tidy(self.trace(self.adjoint(gap) * gap))
        if square != 0 and scalars.numbers.is_rounding(*(scalars.meaning(each.expr()) for each in (gap, beside))):
            scalars.found[scalars.written(square)] = sp.S.Zero
            return True
        return bool(square == 0)

    def _is_random(self, expr: sp.Basic) -> bool:
        return bool(self.scalars.used([expr]) or expr.has(*self.traces, *self.determinants))

    def _atom(self, atom: Atom) -> sp.Expr:
        word = atom.word
        if not word:
            return self.scalar(atom.node)
        for turn in [word] if atom.is_form else [word[k:] + word[:k] for k in range(len(word))]:
            whole = Polynomial({((), turn): Coefficient.of(1)}, (turn[0].rows, turn[0].rows))
            if (shorter := self._paired(cancelled(whole, self.sources.identities), only_data=True)) != whole:
                return self.trace(shorter)
        if not atom.random:
            return self._constant(atom.node)
        self.sources.require_no_lift(atom.node)
        if atom not in self._symbols:
            mirror = adjoint_word(word)
            is_own = word in (mirror, transpose(mirror)) if self.scalars.beta == 1 else word == mirror
            symbol = self._symbols[atom] = sp.Dummy("form", real=is_own or None)
            self.traces[symbol] = word
            if not is_own:
                self.scalars.pair(symbol, self.trace(word_of(*mirror)))
        return self._symbols[atom]

    def _constant(self, node: sp.Expr) -> sp.Expr:
        if node not in self._symbols:
            self.sources.require_no_lift(node)
            positive = is_nonnegative(node) or (isinstance(node, sp.Determinant) and is_positive(node.arg))
            real = positive or not is_complex(node) or is_real(node)
            symbol = self.scalars.constant(node, **({"positive": True} if positive else {"real": True} if real else {}))
            self._symbols[node] = symbol
            if not real:
                self.scalars.pair(symbol, self.scalar(conjugate(node)))
        return self._symbols[node]

    def _determinant(self, word: Word) -> sp.Expr:
        node = sp.Determinant(product([part.node for part in word]))
        if not any(part.random for part in word):
            return self._constant(node)
        if node not in self._symbols:
            self.sources.require_no_lift(node)
            self._symbols[node] = sp.Dummy("det", positive=True)
            self.determinants[self._symbols[node]] = word
        return self._symbols[node]

    def _times(self, left: Polynomial, right: Polynomial) -> Polynomial:
        if len(left.terms) * len(right.terms) > _MOST_TERMS:
            raise NoReduction(f"a product of its matrices has more than {_MOST_TERMS} terms")
        return self.plain(self._paired(cancelled(left * right, self.sources.identities), only_data=True))

    def _paired(self, matrix: Polynomial, only_data: bool = False) -> Polynomial:
        parts = []
        for (atoms, word), value in matrix.terms.items():
            part = Polynomial({(atoms, word): value})
            for k in range(len(word) - 1):
                data = [each for each in word[k : k + 2] if each.base.has(GaussianMatrix) and each.power == 1]
                if word[k : k + 2] in self._pairs and (data or not only_data):
                    if data:
                        [source] = data[0].base.atoms(GaussianMatrix)
                        self._read_as(source, data[0].transposed == (data[0] is word[k]))
                    factors = [*map(word_of, word[:k]), self._pairs[word[k : k + 2]], *map(word_of, word[k + 2 :])]
                    part = self._paired(reduce(mul, factors) * Polynomial.scalar(value, atoms), only_data)
                    break
            parts.append(part)
        return Polynomial.sum(parts, matrix.shape)

    def _read_as(self, source: sp.Basic, way: object) -> None:
        if self._readings.setdefault(source, way) != way:
            raise NoReduction(f"{source} enters through two Gram matrices that depend on each other")


def one_by_one(value: sp.Expr) -> Polynomial:
    return Polynomial(Polynomial.scalar(tidy(value)).terms, (sp.S.One, sp.S.One))
