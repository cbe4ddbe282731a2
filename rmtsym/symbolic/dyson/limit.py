"""What a derivation hands to the user: equations, definitions and values, with the steps that led to them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, permutations
from typing import Any

import sympy as sp

from ...core.checks import names
from ...core.coefficients import meanings
from ...core.results import Result
from ...core.scalars import Tr
from ...core.steps import Step, equation
from ..algebra.coefficients import ONE, Coefficient
from . import layout
from .compact import length, replaced
from .display import Display
from .formulas import Formulas
from .large_sizes import leading_part
from .letters import Bar
from .system import System
from .tidy import tidy_logs
from .universality import regime

_MOST_ORDERS = 120


class Asymptotic(sp.Equality):
    """An equation that holds to leading order."""

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self.lhs)} \simeq {printer._print(self.rhs)}"


class Limit(Result):
    """The formulas `results` of `system`, derived from the user's `sources`."""

    def __init__(self, system: System, sources: Sequence[sp.Expr], results: Sequence[sp.Expr]) -> None:
        self.system, self.sources, self.results = system, tuple(sources), tuple(results)

    @cached_property
    def display(self) -> Formulas:
        return self._formulas().with_names(self._taken)

    @cached_property
    def as_printed(self) -> tuple[Formulas, list[sp.Basic]]:
        """The formulas and the conditions as they are printed."""
        return replace(
            self.display, rights=dict(x.args for x in self.equations), named=dict(x.args for x in self.definitions)
        ), self.conditions

    @property
    def _taken(self) -> set[str]:
        return names(*self.sources)

    def _formulas(self) -> Formulas:
        formulas = Display(self.system, self.results).formulas
        if not formulas.rights and any(value.has(sp.log) for value in formulas.values):
            positive = [condition.lhs for condition in self.conditions]
            formulas.values = [tidy_logs(value, positive) for value in formulas.values]
        if not formulas.rights and any(not x.exp.is_Integer for value in formulas.values for x in value.atoms(sp.Pow)):
            # What is known to be positive comes out of a root.
            signed = {condition.lhs: sp.Dummy(positive=True) for condition in self.conditions if condition.lhs.is_Add}
            back = {dummy: part for part, dummy in signed.items()}
            formulas.values = [min(x, replaced(x, signed).xreplace(back), key=length) for x in formulas.values]
        return formulas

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
                    found += [leading_part(part) > 0 for part in _positive_parts(_signed_part(margin), gap)]
        return [condition for condition in dict.fromkeys(found) if condition != sp.true]

    def system_steps(self) -> list[Step]:
        steps = [regime(self.sources)]
        cores = [stage.core for stage in self.system.stages if stage.core and stage.core.equations]
        equations, definitions, conditions = self._lines_shown().values()
        if equations or definitions:
            sizes = [len(core.pencil.sizes) for core in cores]
            steps.append(
                Step("derived", f"{_linearised(sizes)} leaves {_counted(len(equations))}.", [*equations, *definitions])
            )
        if conditions:
            steps.append(Step("derived", "The inverses are bounded provided that", conditions))
        return steps

    def steps_with(self, result: Step) -> list[Step]:
        """The regime, then `result`, and then the system that it is written in."""
        regime, *system = self.system_steps()
        return [regime, result, *system]

    def _lines_shown(self) -> dict[str, list[sp.Basic]]:
        formulas, conditions = self.as_printed
        return {
            "fixed point": [*map(_balanced, formulas.equations)],
            "where": [*formulas.definitions, *meanings(*formulas.formulas)],
            "provided": [*map(_compared, conditions)],
        }

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        """The results as (left, relation, right)."""
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = [f"{layout.text(left)} {relation} {layout.text(right)}" for left, relation, right in self.headlines()]
        for title, formulas in self._lines_shown().items():
            lines += [f"  {title if i == 0 else '':<11}  {layout.text(formula)}" for i, formula in enumerate(formulas)]
        return "\n".join(lines)

    def latex(self) -> str:
        equations, definitions, conditions = self._lines_shown().values()
        return layout.aligned(self.headlines(), [*equations, *definitions], conditions)


def _compared(condition: sp.Basic) -> sp.Basic:
    """n > p for n - p > 0."""
    if not (isinstance(condition, sp.StrictGreaterThan) and condition.rhs == 0 and condition.lhs.is_Add):
        return condition
    subtracted, added = sp.sift(condition.lhs.args, lambda term: term.could_extract_minus_sign(), binary=True)
    return sp.Gt(sp.Add(*added), -sp.Add(*subtracted), evaluate=False)


def _balanced(line: sp.Equality) -> sp.Equality:
    """tr(C R) = n for kappa = kappa tr(C R)/n."""
    if line.lhs.is_Matrix:
        return line
    top, bottom = sp.fraction(line.rhs / line.lhs)
    return line if (top / bottom).has(line.lhs) or not isinstance(top, Tr) else equation(top, bottom)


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
        return "Pairing the random matrices"
    *others, last = (f"{size} × {size}" for size in sorted(set(sizes)))
    shapes = f"{', '.join(others)} and {last}" if others else last
    if len(sizes) == 1:
        pencils, equations = f"a pencil of {shapes} blocks", "its Dyson equation"
    else:
        pencils, equations = f"{len(sizes)} pencils of {shapes} blocks", "their Dyson equations"
    return f"The inverses are linearised into {pencils}. Eliminating the blocks from {equations}"


def _counted(unknowns: int) -> str:
    return "a closed form" if not unknowns else "one unknown" if unknowns == 1 else f"{unknowns} unknowns"
