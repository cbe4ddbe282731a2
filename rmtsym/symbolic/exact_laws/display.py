"""A reduced statistic as it is shown: a formula in named factors, and the law of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import sympy as sp

from ...core.latex import latex
from ...core.results import Part, Result
from ...core.types import Expression
from .factors import INDEX, Factor, Scalars
from .merging import State
from .tidying import tidy

_LETTERS = {"N": "Z", "chi2": "X", "Beta": "B", "F": "F"}
_SIGNS = {"N": r"\mathcal{N}", "CN": r"\mathcal{CN}", "chi2": r"\chi^2", "Beta": r"\operatorname{Beta}", "F": "F"}


@dataclass(frozen=True, repr=False)
class NamedFactor(Result):
    """The law of `symbol`: "N", "CN", "chi2", "Beta" or "F", or the product of `count` such, numbered by `index`.

    A `complement` is the product of 1 less each of those.
    """

    symbol: sp.Symbol
    law: str
    parameters: tuple[sp.Expr, ...]
    noncentrality: sp.Expr = sp.S.Zero
    index: sp.Symbol | None = None
    count: sp.Expr | None = None
    complement: sp.Symbol | None = None

    def _arguments(self, show: Any, label: str) -> str:
        shift = f"; {label} {show(self.noncentrality)}" if self.noncentrality != 0 else ""
        return ", ".join(map(show, self.parameters)) + shift

    def __repr__(self) -> str:
        law = f"{self.law}({self._arguments(str, 'noncentrality')})"
        if self.count is not None:
            law = f"product of {law} over {self.index} = 1..{self.count}"
        return f"{self.symbol} ~ {law}" + (f", and {self.complement} of 1 less each" if self.complement else "")

    def latex(self) -> str:
        arguments = self._arguments(latex, r"\text{ noncentrality }")
        product = "" if self.count is None else rf"\prod_{{{self.index}=1}}^{{{latex(self.count)}}} "
        other = rf",\ {latex(self.complement)} \text{{ the product of 1 less each}}" if self.complement else ""
        return rf"{latex(self.symbol)} \sim {product}{_SIGNS[self.law]}\left({arguments}\right){other}"


@dataclass(frozen=True, repr=False)
class Formula(Result):
    """The statistic has the law of `expression`. Its `factors` are independent, but for what a noncentrality says."""

    expression: Expression
    factors: tuple[NamedFactor, ...]

    def parts(self) -> Iterable[Part]:
        return [self.expression, *self.factors]


def formula_of(scalars: Scalars, state: State, taken: set[str]) -> Formula:
    """`taken` has the names that the statistic uses."""
    taken, exprs = set(taken), list(state.everything)

    def fresh(letter: str, is_alone: bool = True) -> sp.Symbol:
        options = (f"{letter}_{k}" if k else letter for k in count(not is_alone))
        taken.add(name := next(option for option in options if option not in taken))
        return sp.Symbol(name, positive=letter != "Z" or None)

    laws = []
    for factor in state.factors:
        law, parameters, image = min(_ways(scalars, factor), key=lambda way: _length(exprs, factor, way[2]))
        exprs = [tidy(expr.xreplace({factor.symbol: image})) if image != factor.symbol else expr for expr in exprs]
        laws.append((law, parameters))
    letters = [_LETTERS[law.removeprefix("C")] for law, _ in laws]
    index, names = fresh("i"), dict[sp.Expr, sp.Expr]()
    for factor, letter in zip(state.factors, letters, strict=True):
        names[factor.symbol] = symbol = fresh(letter, letters.count(letter) == 1)
        names.setdefault(scalars.conjugate(factor.symbol), sp.conjugate(symbol))
        names |= {factor.complement: fresh(letter, is_alone=False)} if factor.complement else {}
    expression, *shifts = (_shown(scalars, expr, list(names)).xreplace(names) for expr in exprs)
    factors = []
    for factor, (law, parameters), shift in zip(state.factors, laws, shifts, strict=True):
        shown = tuple(sp.together(part.xreplace({INDEX: index})) for part in parameters)
        product = (None, None, None) if factor.count is None else (index, factor.count, names.get(factor.complement))
        factors.append(NamedFactor(names[factor.symbol], law, shown, shift, *product))
    return Formula(expression, tuple(factors))


def _ways(scalars: Scalars, factor: Factor) -> list[tuple[str, Sequence[sp.Expr], sp.Expr]]:
    """Each usual law for a variable x, with its parameters, and the factor as a function of x."""
    x, halves = factor.symbol, [degrees / 2 for degrees in factor.degrees]
    if factor.kind == "normal":
        return [("N" if scalars.conjugate(x) == x else "CN", (sp.S.Zero, sp.S.One), x)]
    if factor.kind != "ratio":
        return [("chi2", factor.degrees, x) if factor.kind == "chi2" else ("Beta", halves, x)]
    top, bottom = factor.degrees
    ways = [("F", factor.degrees, x * top / bottom), ("Beta", halves, x / (1 - x))]
    if factor.noncentrality == 0:
        ways += [("F", (bottom, top), top / (x * bottom)), ("Beta", halves[::-1], (1 - x) / x)]
    return ways


def _length(exprs: list[sp.Expr], factor: Factor, image: sp.Expr) -> int:
    moved = (tidy(expr.xreplace({factor.symbol: image})) for expr in exprs if expr.has(factor.symbol))
    return sum(sp.count_ops(expr.as_independent(factor.symbol, as_Add=False)[1]) for expr in moved)


def _shown(scalars: Scalars, expr: sp.Expr, symbols: list[sp.Expr]) -> sp.Expr:
    """With 1 - B in place of -(B - 1), and the fixed scalars written out."""
    halves = dict.fromkeys(symbols, sp.S.Half)
    flipped = {
        total: -scalars.constant(-total, positive=True)
        for total in expr.atoms(sp.Add)
        if total.is_polynomial() and total.free_symbols <= halves.keys() and total.xreplace(halves).is_negative
    }
    return scalars.written(expr.xreplace(flipped))
