"""A system in public nodes: short formulas written in place, small systems as matrices, and names for the rest."""

from collections import Counter
from collections.abc import Sequence

import sympy as sp

from ...core.entrywise import DiagonalPart
from ...core.implicit import Entry
from ...core.laws import Atoms, Law
from ...core.mean import Mean
from ...core.scalars import Dot, LogDet, form_of, power, product, trace_of, transposed_factor
from ..algebra.words import Letter, Word, join, transpose
from .compact import compact, length, scaled
from .formulas import Formulas, placeholder, shortened
from .letters import (
    Abbreviation,
    Average,
    Bar,
    Base,
    Determinant,
    Fixed,
    LogModulus,
    OnDiagonal,
    Poly,
    Radicand,
    Resolvent,
    SmallSystem,
    Trace,
    shared_start,
    without_start,
)
from .system import System
from .tidy import MOST_LEAVES, SHORT, size

# Even a short formula gets a name if more parts than this use it.
_OFTEN = 4


class Display:
    """`formulas` holds the part of `system` that `exprs` need. Its names are still to be chosen."""

    def __init__(self, system: System, exprs: Sequence[sp.Expr]) -> None:
        self._system, self._meanings = system, system.algebra.meanings
        self._entries = {x: (small, k) for small, symbols in system.small.items() for k, x in enumerate(symbols)}
        stages, needed = system.relevant(exprs)
        unknowns = [symbol for stage in stages for symbol in stage.unknowns if symbol not in self._entries]
        unknowns.sort(key=lambda symbol: (symbol in system.linear, symbol.dummy_index * (symbol in system.linear)))
        rights = [system.equations[symbol] for symbol in unknowns]
        self._uses = Counter(part for symbol in needed for part in system.parts(symbol))
        self._uses.update(part for expr in [*exprs, *rights] for part in expr.free_symbols)
        self._nonlinear = {symbol for stage in system.stages if stage.core for symbol in stage.core.equations}

        self._shown: dict[sp.Symbol | Base | SmallSystem, sp.Expr] = {}
        self._stems: dict[sp.Expr, str] = {}
        self._named: dict[sp.Expr, sp.Expr] = {}
        self._expansions: dict[sp.Expr, sp.Expr] = {}
        signed = {}
        for symbol, right in zip(unknowns, rights, strict=True):
            # The sign of a linear unknown is that of the term that drives it.
            driving = right.xreplace(dict.fromkeys(right.free_symbols & system.linear, sp.S.Zero)) or right
            name, sign = sp.Dummy(), _sign(driving)
            self._stems[name] = "delta" if symbol in self._nonlinear else "u"
            self._shown[symbol], signed[name] = sign * name, (sign * symbol, sign * right)
        equations = {name: self._scalar(right) for name, (_, right) in signed.items()}
        values = [self._scalar(expr) for expr in exprs]
        symbols, linear = {name: x for name, (x, _) in signed.items()}, {x for x in signed if self._stems[x] == "u"}
        self.formulas = shortened(
            Formulas(values, equations, self._named, symbols, linear, self._stems), self._expansions
        )

    def _name(self, stem: str, definition: sp.Expr, symmetric: bool = False) -> sp.Expr:
        name = placeholder(definition, symmetric)
        self._stems[name], self._named[name] = stem, definition
        return name

    def _scalar(self, expr: sp.Expr) -> sp.Expr:
        made = [
            symbol
            for symbol in expr.free_symbols
            if symbol in self._meanings or symbol in self._shown or symbol in self._entries
        ]
        shown = expr.xreplace({symbol: self._symbol(symbol) for symbol in sorted(made, key=lambda s: s.dummy_index)})
        return _signs_out(shown)

    def _symbol(self, symbol: sp.Symbol) -> sp.Expr:
        if symbol not in self._shown:
            meaning = self._meanings.get(symbol)
            if symbol in self._entries:
                small, k = self._entries[symbol]
                shown = Entry(sp.ImmutableMatrix(sp.eye(len(small.right))[:, k]), self._solution(small))
            elif symbol in self._system.vectors:
                shown = self._inner_product(*self._system.vectors[symbol], meaning)
            elif isinstance(meaning, Trace):
                factors = self._factors(meaning.word)
                shown = form_of(factors) if meaning.word[0].rows == 1 else trace_of(factors)
            elif isinstance(meaning, LogModulus):
                shown = LogDet(self._matrix(dict(meaning.terms), meaning.size))
            elif isinstance(meaning, Determinant):
                shown = self._determinant(meaning)
            elif isinstance(meaning, Bar):
                shown = sp.conjugate(self._scalar(meaning.symbol))
            elif isinstance(meaning, Average):
                shown = self._scalar(meaning.integrand)
                for variable in meaning.variables:
                    shown = _mean(shown, variable, self._system.algebra.laws[variable])
            else:
                shown = self._formula(symbol, self._scalar(meaning))
            self._shown[symbol] = shown
        return self._shown[symbol]

    def _formula(self, symbol: sp.Symbol, shown: sp.Expr) -> sp.Expr:
        polynomial = not self._nonlinear and size(shown) <= MOST_LEAVES
        lone = self._uses[symbol] == 1 and symbol not in self._system.solved and size(shown) <= 6 * SHORT
        most = 2 * SHORT if self._system.is_closed(symbol) else SHORT if self._uses[symbol] <= _OFTEN else 2
        if polynomial or lone or size(shown) <= most:
            return shown
        return _sign(shown) * self._name("g" if symbol in self._nonlinear else "u", _sign(shown) * shown)

    def _solution(self, small: SmallSystem) -> sp.MatrixExpr:
        """K^-1 b. Each row is divided by the factor, if any, that makes it shortest."""
        if small not in self._shown:
            rows = []
            for i, (entries, right) in enumerate(zip(small.matrix, small.right, strict=True)):
                row = [self._scalar(entry) for entry in (*entries, right)]
                factors = [
                    entry.as_independent(Dot, as_Add=False)[0] for j, entry in enumerate(row) if entry and j != i
                ]
                forms = ([compact(entry / factor) for entry in row] for factor in dict.fromkeys([*factors, sp.S.One]))
                row = min(forms, key=lambda form: sum(map(length, form)))
                rows.append([-entry for entry in row] if row[i].could_extract_minus_sign() else row)
            matrix, right = sp.ImmutableMatrix(rows)[:, :-1], sp.ImmutableMatrix(rows)[:, -1]
            name = next((x for x, known in self._named.items() if known == matrix), None) or self._name("K", matrix)
            self._shown[small] = self._name("a", product([sp.Inverse(name), right]))
        return self._shown[small]

    def _inner_product(self, left: Poly, middle: Word, right: Poly, expansion: sp.Expr) -> sp.Expr:
        """(A u)' M (B v) as u' A' M B v, where u and v are sums of vectors."""
        (first, u), (second, v) = self._factored(left), self._factored(right)
        form = Dot(u, product([*self._factors(join(transpose(first), middle, second)), v]))
        self._expansions[form] = self._scalar(expansion)
        return form

    def _factored(self, vector: Poly) -> tuple[Word, sp.MatrixExpr]:
        """The letters with which all its words begin, and the rest."""
        head = shared_start(word[:-1] for word in vector)
        return head, self._matrix(without_start(vector, head), sp.S.One)

    def _determinant(self, matrix: Determinant) -> sp.Expr:
        if set(matrix.sizes.values()) == {1}:
            entries = [[matrix.blocks.get((i, j), {}).get((), sp.S.Zero) for j in matrix.sizes] for i in matrix.sizes]
            return sp.Determinant(self._name("K", sp.ImmutableMatrix(entries).applyfunc(self._scalar)))
        rows = [
            [
                self._matrix(matrix.blocks[i, j], height) if (i, j) in matrix.blocks else sp.ZeroMatrix(height, width)
                for j, width in matrix.sizes.items()
            ]
            for i, height in matrix.sizes.items()
        ]
        return sp.Determinant(rows[0][0] if len(rows) == 1 else sp.BlockMatrix(rows))

    def _factors(self, word: Word) -> list[sp.MatrixExpr]:
        return [self._letter(letter) for letter in word]

    def _letter(self, letter: Letter) -> sp.MatrixExpr:
        base = letter.base
        if base not in self._shown:
            self._shown[base] = self._base(base)
        transposed = transposed_factor if base.is_complex else sp.Transpose
        matrix = transposed(self._shown[base]) if letter.transposed else self._shown[base]
        return power(matrix, sp.Rational(letter.power))

    def _base(self, base: Base) -> sp.MatrixExpr:
        if isinstance(base, Fixed):
            return base.node
        assert isinstance(base, Resolvent | Radicand | Abbreviation | OnDiagonal)
        argument = self._matrix(base.argument, base.rows)
        if isinstance(base, OnDiagonal):
            return DiagonalPart(argument)
        if isinstance(base, Radicand):
            return argument
        if isinstance(base, Resolvent):
            return self._name(
                "K" if base.rows in self._system.algebra.finite else "R", sp.Inverse(argument), base.symmetric
            )
        return self._name("B", argument, base.symmetric)

    def _matrix(self, poly: Poly, rows: sp.Expr) -> sp.MatrixExpr:
        terms = []
        for word, coefficient in poly.items():
            factors = self._factors(word) or [sp.Identity(rows)]
            terms.append(scaled(self._scalar(coefficient), factors))
        return terms[0] if len(terms) == 1 else sp.Basic.__new__(sp.MatAdd, *terms)


def _mean(integrand: sp.Expr, variable: sp.Symbol, law: Law) -> sp.Expr:
    """A diagonal of zeros and ones selects rows, and a mean over it is written out."""
    if isinstance(law, Atoms) and law.values.tolist() == [0, 1]:
        terms = (share * integrand.xreplace({variable: sp.S(k)}) for k, share in enumerate(law.exact_probabilities))
        if not (total := sp.Add(*terms)).has(sp.nan, sp.zoo):
            return total
    return Mean(integrand, variable, law)


def _sign(expr: sp.Expr) -> int:
    """Names stand for quantities that are written without a leading minus."""
    return -1 if expr.as_coeff_Mul()[0].is_negative else 1


def _signs_out(expr: sp.Expr) -> sp.Expr:
    """-c/(a + b) for c/(-a - b), and likewise for a factor."""
    if expr.is_Add:
        return sp.Add(*map(_signs_out, expr.args))
    factors: list[sp.Expr] = []
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(expr)):
        if base.is_Add and exponent.is_Integer:
            base = _signs_out(base)
            if all(_sign(term) < 0 for term in sp.Add.make_args(base)):
                factors, base = [*factors, sp.S.NegativeOne**exponent], -base
        factors.append(base**exponent)
    return sp.Mul(*factors)
