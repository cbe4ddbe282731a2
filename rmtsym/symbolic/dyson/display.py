"""A system as a person would print it: short formulas written in place, and names for the rest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

import sympy as sp

from ...core.implicit import ImplicitMatrix, ImplicitScalar, ImplicitSymmetric
from ...core.matrices import Symmetric
from ...core.mean import Mean
from ...core.scalars import LogDet, form_of, power, product, trace_of
from ...core.steps import equation
from ..algebra.words import Letter, Word
from .letters import Abbreviation, Average, Base, Determinant, Fixed, LogModulus, Poly, Radicand, Resolvent, Trace
from .system import System
from .tidy import MOST_LEAVES, SHORT, size


class Display:
    """The part of `system` that `exprs` need, in public nodes. No new name is one of `taken`."""

    def __init__(self, system: System, exprs: Sequence[sp.Expr], taken: Iterable[str]) -> None:
        self._system, self._meanings = system, system.algebra.meanings
        stages, needed = system.relevant(exprs)
        unknowns = [symbol for stage in stages for symbol in stage.unknowns]
        rights = [system.equations[symbol] for symbol in unknowns]
        self._uses = Counter(part for symbol in needed for part in system.parts(symbol))
        self._uses.update(part for expr in [*exprs, *rights] for part in expr.free_symbols)
        self._nonlinear = {symbol for stage in system.stages if stage.core for symbol in stage.core.equations}

        # Names are chosen once it is known how many of each kind there are; until then they are placeholders.
        self._shown: dict[sp.Symbol | Base, sp.Expr] = {}
        self._stems: dict[sp.Expr, str] = {}
        self._definitions: list[tuple[sp.Expr, sp.Expr]] = []
        signed = {}
        for symbol, right in zip(unknowns, rights, strict=True):
            # The sign of a linear unknown is that of the term that drives it.
            driving = right.xreplace(dict.fromkeys(right.free_symbols & system.linear, sp.S.Zero)) or right
            name, sign = self._name(sp.Dummy(), "delta" if symbol in self._nonlinear else "u"), _sign(driving)
            self._shown[symbol], signed[name] = sign * name, (sign * symbol, sign * right)
        equations = [(name, self._scalar(right)) for name, (_, right) in signed.items()]
        values = [self._scalar(expr) for expr in exprs]

        names = self._names(set(taken))
        self.values = [value.xreplace(names) for value in values]
        self.equations = [equation(names[left], right.xreplace(names)) for left, right in equations]
        self.definitions = [equation(names[left], right.xreplace(names)) for left, right in self._definitions]
        self.symbols = {names[name]: symbol for name, (symbol, _) in signed.items()}

    def _name(self, placeholder: sp.Expr, stem: str) -> sp.Expr:
        self._stems[placeholder] = stem
        return placeholder

    def _names(self, taken: set[str]) -> dict[sp.Expr, sp.Expr]:
        totals = Counter(self._stems.values())
        names = {}
        for placeholder, stem in self._stems.items():
            alone = totals[stem] == 1 and stem not in taken
            name = stem if alone else next(f"{stem}_{i}" for i in count(1) if f"{stem}_{i}" not in taken)
            taken.add(name)
            kind = ImplicitSymmetric if isinstance(placeholder, Symmetric) else ImplicitMatrix
            names[placeholder] = kind(name, *placeholder.shape) if placeholder.is_Matrix else ImplicitScalar(name)
        return names

    def _scalar(self, expr: sp.Expr) -> sp.Expr:
        made = [symbol for symbol in expr.free_symbols if symbol in self._meanings or symbol in self._shown]
        shown = expr.xreplace({symbol: self._symbol(symbol) for symbol in sorted(made, key=lambda s: s.dummy_index)})
        return _signs_out(shown)

    def _symbol(self, symbol: sp.Symbol) -> sp.Expr:
        if symbol not in self._shown:
            meaning = self._meanings[symbol]
            if isinstance(meaning, Trace):
                factors = self._factors(meaning.word)
                shown = form_of(factors) if meaning.word[0].rows == 1 else trace_of(factors)
            elif isinstance(meaning, LogModulus):
                shown = self._log_modulus(meaning)
            elif isinstance(meaning, Determinant):
                shown = self._determinant(meaning)
            elif isinstance(meaning, Average):
                shown = self._scalar(meaning.integrand)
                for variable in meaning.variables:
                    shown = Mean(shown, variable, self._system.algebra.laws[variable])
            else:
                shown = self._formula(symbol, self._scalar(meaning))
            self._shown[symbol] = shown
        return self._shown[symbol]

    def _formula(self, symbol: sp.Symbol, shown: sp.Expr) -> sp.Expr:
        polynomial = not self._nonlinear and size(shown) <= MOST_LEAVES
        lone = self._uses[symbol] == 1 and symbol not in self._system.solved and size(shown) <= 6 * SHORT
        if polynomial or lone or size(shown) <= SHORT * (2 if self._system.is_closed(symbol) else 1):
            return shown
        name = self._name(sp.Dummy(), "g" if symbol in self._nonlinear else "u")
        self._definitions.append((name, _sign(shown) * shown))
        return _sign(shown) * name

    def _log_modulus(self, matrix: LogModulus) -> sp.Expr:
        (word, coefficient), *others = matrix.terms
        if others:
            return LogDet(self._matrix(dict(matrix.terms), matrix.size))
        scale = matrix.size * sp.log(sp.Abs(self._scalar(coefficient)))
        return scale + LogDet(self._matrix({word: sp.S.One}, matrix.size))

    def _determinant(self, matrix: Determinant) -> sp.Expr:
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
        matrix = sp.Transpose(self._shown[base]) if letter.transposed else self._shown[base]
        return power(matrix, sp.Rational(letter.power))

    def _base(self, base: Base) -> sp.MatrixExpr:
        if isinstance(base, Fixed):
            return base.node
        assert isinstance(base, Resolvent | Radicand | Abbreviation)
        argument = self._matrix(base.argument, base.rows)
        if isinstance(base, Radicand):
            return argument
        kind = Symmetric if base.symmetric else sp.MatrixSymbol
        stem = "R" if isinstance(base, Resolvent) else "B"
        name = self._name(kind(f"{stem}#{base.index:04}", base.rows, base.cols), stem)
        self._definitions.append((name, sp.Inverse(argument) if stem == "R" else argument))
        return name

    def _matrix(self, poly: Poly, rows: sp.Expr) -> sp.MatrixExpr:
        terms = []
        for word, coefficient in poly.items():
            factors = self._factors(word) or [sp.Identity(rows)]
            terms.append(product(factors if coefficient == 1 else [self._scalar(coefficient), *factors]))
        return terms[0] if len(terms) == 1 else sp.Basic.__new__(sp.MatAdd, *terms)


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
