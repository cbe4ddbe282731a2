"""Every symbol of a system at one value of its unknowns and parameters, or at a batch of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.laws import Law
from ...core.program import Program, Rule
from ...symbolic.algebra.words import Letter, Word
from ...symbolic.dyson.algebra import Algebra
from ...symbolic.dyson.letters import (
    Average,
    Bar,
    Base,
    Conjugate,
    Fixed,
    LogModulus,
    OnDiagonal,
    Poly,
    Resolvent,
    Trace,
    entry,
    is_entrywise,
)
from ..precision import is_complex, part
from .matrices import Matrices
from .operands import Operand, combination, trace_of_product
from .spaces import Space

# Where a number may be real, an imaginary part that starts beyond this share of the digits is rounding.
REAL_DIGITS = 0.8


@dataclass
class Setting:
    """What does not change while a system is solved. `laws` are those of its random diagonals and fixed matrices."""

    algebra: Algebra
    numbers: Arithmetic
    matrices: Matrices
    parameters: Mapping[sp.Symbol, Any]
    rules: Mapping[sp.Symbol, Rule]
    laws: Sequence[Law] = ()
    # The same with points that span each continuous law, and the spaces and variables that follow such a law.
    span: "Setting | None" = None
    continuous: frozenset[Space | sp.Symbol] = frozenset()
    _programs: dict[tuple[sp.Expr, ...], tuple[Program, list[sp.Symbol]]] = field(default_factory=dict)

    def program(self, exprs: tuple[sp.Expr, ...]) -> tuple[Program, list[sp.Symbol]]:
        if exprs not in self._programs:
            inputs = list(set().union(*(expr.free_symbols for expr in exprs)))
            self._programs[exprs] = Program(exprs, inputs), inputs
        return self._programs[exprs]


class SystemPoint:
    """`given` holds the unknowns and the free parameters: numbers, or arrays along one batch axis."""

    def __init__(self, setting: Setting, given: Mapping[sp.Symbol, Any]) -> None:
        self._setting = setting
        self._scalars = {**setting.parameters, **given}
        self._bases: dict[Base, Operand] = {}
        self._words: dict[tuple[Word, ...], Operand] = {}

    def __call__(self, exprs: Sequence[sp.Expr]) -> list[Any]:
        program, inputs = self._setting.program(tuple(exprs))
        return program(self._setting.numbers, *map(self.scalar, inputs))

    def table(self, exprs: Sequence[sp.Expr], count: int) -> Any:
        """The values as an array with one row for each of `count` points."""
        columns = self(exprs)
        table = np.empty((count, len(columns)), np.result_type(float, *{getattr(c, "dtype", type(c)) for c in columns}))
        for index, column in enumerate(columns):
            table[:, index] = column
        return table

    def scalar(self, symbol: sp.Symbol) -> Any:
        if symbol not in self._scalars:
            meaning = self._setting.algebra.meanings[symbol]
            if isinstance(meaning, Trace):
                value = self._real_if_close(self.trace(meaning.word), meaning.word)
            elif isinstance(meaning, LogModulus):
                weights = self._setting.matrices.weights(max(dict(meaning.terms), key=len))
                value = self.matrix(dict(meaning.terms)).log_modulus(self._setting.numbers.log, weights)
            elif isinstance(meaning, Average):
                value = self._average(meaning)
            else:
                value = np.conj(self.scalar(meaning.symbol)) if isinstance(meaning, Bar) else self([meaning])[0]
            self._scalars[symbol] = value
        return self._scalars[symbol]

    def _real_if_close(self, trace: Any, word: Word) -> Any:
        """At real scalars, a trace of complex matrices that is real but for rounding keeps the root real."""
        if not (self._setting.matrices.is_complex and is_complex(trace := np.asarray(trace))):
            return trace
        real, imaginary = part(trace, "real"), part(trace, "imag")
        kept = abs(imaginary) > self._setting.numbers.epsilon**REAL_DIGITS * abs(real)
        for symbol in {symbol for letter in word for symbol in letter.base.symbols}:
            kept = kept | (part(np.asarray(self.scalar(symbol)), "imag") != 0)
        return (np.where(kept, trace, real) if np.any(kept) else real)[()]

    def matrix(self, poly: Poly) -> Operand:
        matrices = [self._product(_pieces(word)) if word else None for word in poly]
        return combination(list(zip(self(list(poly.values())), matrices, strict=True)))

    def on_nodes(self, expr: sp.Expr, variables: Sequence[sp.Symbol]) -> Any:
        """`expr` with one further axis for the quadrature nodes of each variable."""
        program, inputs = self._setting.program((expr,))
        grids = np.meshgrid(
            *(self._setting.rules[variable].points for variable in variables), indexing="ij", sparse=True
        )
        nodes, further = dict(zip(variables, grids, strict=True)), (..., *[None] * len(variables))
        values = [nodes[symbol] if symbol in nodes else np.asarray(self.scalar(symbol))[further] for symbol in inputs]
        return program(self._setting.numbers, *values)[0]

    def inertia(self, pivots: Sequence[Poly]) -> list[int] | None:
        """At one real point, how many negative eigenvalues each pivot has. This changes across any part of a spectrum.

        None if a pivot changes sign within a continuous law, so that the point lies in the spectrum.
        """
        setting, counts = self._setting, []
        spanning = _Spanning(self, setting.span or setting)
        for pivot in pivots:
            if is_entrywise(pivot):
                along = [variable for variable in setting.rules if variable in entry(pivot).free_symbols]
                values = spanning.on_nodes(entry(pivot), along)
            else:
                operand, along = spanning.matrix(pivot), [setting.matrices.spaces.of(max(pivot, key=len))]
                values = operand.eigenvalues()
            if setting.continuous.intersection(along) and np.any(values.real < 0) and np.any(values.real > 0):
                return None
            counts.append(int(np.sum(values.real < 0)))
        return counts

    def _average(self, average: Average) -> Any:
        value = self.on_nodes(average.integrand, average.variables)
        for variable in reversed(average.variables):
            value = value @ self._setting.rules[variable].weights
        return value

    def trace(self, word: Word, moduli: bool = False) -> Any:
        """With `moduli`, the terms of the last sum are added by their moduli, so that nothing cancels in it."""
        pieces, weights = _pieces(word), self._setting.matrices.weights(word)
        if moduli and len(pieces) == 1 < len(word):
            pieces = word[:1], word[1:]
        half = len(pieces) // 2
        operands = [self._product(part) for part in (pieces[:half], pieces[half:]) if part]
        operands = [each._replace(array=abs(each.array)) for each in operands] if moduli else operands
        if half:
            return trace_of_product(operands[0], operands[1], weights)
        entries = operands[0].entries()
        return entries.sum(axis=-1) if weights is None else entries @ weights

    def norm(self, word: Word) -> Any:
        """That of Frobenius."""
        operand, weights = self._product(_pieces(word)), self._setting.matrices.weights(word)
        return np.sqrt(abs(trace_of_product(operand, operand.H, weights)))

    def _product(self, pieces: tuple[Word, ...]) -> Operand:
        if pieces not in self._words:
            first = pieces[0]
            if len(pieces) > 1:
                # Multiplying from a thin end keeps every product thin.
                cut = 1 if pieces[-1][-1].cols in self._setting.algebra.finite else len(pieces) - 1
                result = self._product(pieces[:cut]) @ self._product(pieces[cut:])
            elif isinstance(first[0].base, Fixed):
                result = self._setting.matrices.product(first)
            else:
                result = self._letter(first[0])
            self._words[pieces] = result
        return self._words[pieces]

    def _letter(self, letter: Letter) -> Operand:
        operand = self._base(letter.base).power(letter.power)
        return self._setting.matrices.transposed(operand, letter.base) if letter.transposed else operand

    def _base(self, base: Base) -> Operand:
        if base not in self._bases:
            if isinstance(base, Conjugate):
                self._bases[base] = self._base(base.original).H
            elif isinstance(base, OnDiagonal):
                self._bases[base] = self._diagonal_part(*base.argument)
            else:
                argument = self.matrix(base.argument)  # type: ignore[attr-defined]
                self._bases[base] = argument.power(-1) if isinstance(base, Resolvent) else argument
        return self._bases[base]

    def _diagonal_part(self, word: Word) -> Operand:
        """A word of finite rank is cut where it is thinnest, and never multiplied out."""
        finite = self._setting.algebra.finite
        cut = 0 if word[0].rows in finite else next((k for k, x in enumerate(word) if x.rows in finite), 0)
        sides = [self._product(_pieces(side)) for side in (word[:cut], word[cut:]) if side]
        return self._setting.matrices.diagonal_part(word, *sides)


class _Spanning(SystemPoint):
    """The scalars of `point`, with the matrices and nodes of another setting."""

    def __init__(self, point: SystemPoint, setting: Setting) -> None:
        super().__init__(setting, {})
        self._point = point

    def scalar(self, symbol: sp.Symbol) -> Any:
        return self._point.scalar(symbol)


@lru_cache(maxsize=4096)
def _pieces(word: Word) -> tuple[Word, ...]:
    """The word cut into stretches of fixed letters, and single letters that vary."""
    pieces: list[Word] = []
    for fixed, letters in groupby(word, key=lambda letter: isinstance(letter.base, Fixed)):
        stretch = tuple(letters)
        pieces += [stretch] if fixed else [(letter,) for letter in stretch]
    return tuple(pieces)
