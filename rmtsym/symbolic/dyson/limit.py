"""What a derivation hands to the user: equations, definitions and values, with the steps that led to them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice, permutations
from typing import Any

import sympy as sp

from ...core.checks import names
from ...core.latex import latex
from ...core.results import Result, plain
from ...core.steps import Step
from ...core.text import Prose
from ..algebra.coefficients import ONE, Coefficient
from .display import Display
from .letters import Bar
from .system import System
from .tidy import tidy_logs

_MOST_ORDERS = 120
REGIME = Prose(
    "The dimensions grow in proportion, the fixed matrices stay bounded in norm, and every inverse stays bounded. "
    "Then traces and bilinear forms concentrate, and only the nested Wick pairings of a Gaussian matrix with its "
    "transpose count."
)


class Asymptotic(sp.Equality):
    """An equation that holds to leading order."""

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self.lhs)} \simeq {printer._print(self.rhs)}"


class Limit(Result):
    """The formulas `results` of `system`, derived from the user's `sources`."""

    def __init__(self, system: System, sources: Sequence[sp.Expr], results: Sequence[sp.Expr]) -> None:
        self.system, self.sources, self.results = system, tuple(sources), tuple(results)

    @cached_property
    def display(self) -> Display:
        display = Display(self.system, self.results, names(*self.sources))
        if not display.equations and any(value.has(sp.log) for value in display.values):
            positive = [condition.lhs for condition in self.conditions]
            display.values = [tidy_logs(value, positive) for value in display.values]
        return display

    @property
    def unknowns(self) -> tuple[sp.Symbol, ...]:
        return tuple(line.lhs for line in self.equations)

    @property
    def equations(self) -> list[sp.Equality]:
        """One fixed-point equation for each unknown."""
        return self.display.equations

    @property
    def definitions(self) -> list[sp.Equality]:
        """The named matrices and scalars of the formulas, each after those that it uses."""
        return self.display.definitions

    @cached_property
    def conditions(self) -> list[sp.Basic]:
        """When the inverses are bounded, for those whose equations have a closed solution, such as p < n."""
        found = []
        for unknowns, core in self.system.stages:
            if core and core.noise and not unknowns:
                matrix = sp.Matrix(core.stability)
                real = {s: bar.symbol for s, bar in self.system.algebra.meanings.items() if isinstance(bar, Bar)}
                matrix = matrix.xreplace(real).applyfunc(self.system.unfolded)
                gap = sp.eye(matrix.rows) - matrix
                margin = _determinant(gap)
                if all(symbol.is_real and not symbol.is_Dummy for symbol in margin.free_symbols):
                    found += [part > 0 for part in _positive_parts(_signed_part(margin), gap)]
        return [condition for condition in dict.fromkeys(found) if condition != sp.true]

    def system_steps(self) -> list[Step]:
        steps = [Step("assumed", REGIME)]
        cores = [stage.core for stage in self.system.stages if stage.core and stage.core.equations]
        if self.equations or self.definitions:
            sizes = [len(core.pencil.sizes) for core in cores]
            text = f"{_linearised(sizes)} leaves {_counted(len(self.equations))}."
            steps.append(Step("derived", text, [*self.equations, *self.definitions]))
        if self.conditions:
            steps.append(Step("derived", "The inverses are bounded provided that", self.conditions))
        return steps

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        """The results as (left, relation, right)."""
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = [f"{left} {relation} {right}" for left, relation, right in self.headlines()]
        sections = {"fixed point": self.equations, "where": self.definitions, "provided": self.conditions}
        for title, formulas in sections.items():
            lines += [f"  {title if i == 0 else '':<11}  {plain(formula)}" for i, formula in enumerate(formulas)]
        return "\n".join(lines)

    def latex(self) -> str:
        signs = {"~": r"\simeq", "=": "="}
        rows = [f"{latex(left)} &{signs[relation]} {latex(right)}" for left, relation, right in self.headlines()]
        rows += [f"{latex(line.lhs)} &= {latex(line.rhs)}" for line in [*self.equations, *self.definitions]]
        rows += [rf"&\text{{provided }} {latex(condition)}" for condition in self.conditions]
        return r"\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}"


def _determinant(matrix: sp.Matrix) -> sp.Expr:
    """Factored. Elimination keeps each entry in lowest terms; SymPy's own lets nested fractions swell."""
    rows, result = [[Coefficient.of(entry) for entry in row] for row in matrix.tolist()], ONE
    while rows:
        place = next((i for i, row in enumerate(rows) if row[0]), None)
        if place is None:
            return sp.S.Zero
        pivot, *rest = rows.pop(place)
        result = result * pivot * (-1) ** place
        rows = [[entry - row[0] / pivot * above for entry, above in zip(row[1:], rest, strict=True)] for row in rows]
    return result.expr()


def _signed_part(margin: sp.Expr) -> sp.Expr:
    """The factors that decide the sign of `margin`. A size less one, such as a sample's n - 1, is positive."""
    return sp.Mul(*(factor for factor in sp.Mul.make_args(margin) if not _large(factor).is_positive))


def _positive_parts(margin: sp.Expr, gap: sp.Matrix) -> list[sp.Expr]:
    """(m - p)(n - p) is positive in two regions. The inverse is bounded in the one where `gap` has positive minors."""
    factors = [factor for factor in sp.Mul.make_args(margin) if factor.is_Add]
    if len(factors) < 2:
        return [margin]
    symbols = list(sp.ordered(gap.free_symbols))
    for powers in islice(permutations(range(len(symbols))), _MOST_ORDERS):
        point = {symbol: sp.Integer(10 ** (k + 1)) for symbol, k in zip(symbols, powers, strict=True)}
        numbers = gap.xreplace(point)
        if all(numbers[:k, :k].det().is_positive for k in range(1, gap.rows + 1)):
            return [sp.sign(factor.xreplace(point)) * factor for factor in factors]
    return [margin]


def _large(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({size: size + 1 for size in expr.free_symbols if size.is_integer and size.is_positive})


def _linearised(sizes: Sequence[int]) -> str:
    """The start of a sentence about pencils with these numbers of blocks. Each outermost inverse has its own."""
    if not sizes:
        return "Pairing the Gaussian matrices"
    *others, last = (f"{size} × {size}" for size in sorted(set(sizes)))
    shapes = f"{', '.join(others)} and {last}" if others else last
    if len(sizes) == 1:
        pencils, equations = f"a pencil of {shapes} blocks", "its Dyson equation"
    else:
        pencils, equations = f"{len(sizes)} pencils of {shapes} blocks", "their Dyson equations"
    return f"The inverses are linearised into {pencils}. Eliminating the blocks from {equations}"


def _counted(unknowns: int) -> str:
    return "a closed form" if not unknowns else "one unknown" if unknowns == 1 else f"{unknowns} unknowns"
