"""What a derivation hands to the user: equations, definitions and values, with the steps that led to them."""

from collections.abc import Sequence
from functools import cached_property

import sympy as sp

from ...core.checks import nodes
from ...core.latex import latex
from ...core.steps import Step, plain
from ...core.text import Prose
from .display import Display
from .letters import Bar
from .system import System

REGIME = Prose(
    "The dimensions grow in proportion, the fixed matrices stay bounded in norm, and every inverse stays bounded. "
    "Then traces and bilinear forms concentrate, and only the nested Wick pairings of a Gaussian matrix with its "
    "transpose count."
)


class Limit:
    """The formulas `results` of `system`, derived from the user's `sources`."""

    def __init__(self, system: System, sources: Sequence[sp.Expr], results: Sequence[sp.Expr]) -> None:
        self.system, self.sources, self.results = system, tuple(sources), tuple(results)

    @cached_property
    def display(self) -> Display:
        named = (node for source in self.sources for node in nodes(source))
        return Display(self.system, self.results, {str(node.name) for node in named if hasattr(node, "name")})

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
                margin = sp.factor((sp.eye(matrix.rows) - matrix).det())
                if all(symbol.is_real and not symbol.is_Dummy for symbol in margin.free_symbols):
                    found.append(sp.Mul(*(f for f in sp.Mul.make_args(margin) if not f.is_positive)) > 0)
        return [condition for condition in dict.fromkeys(found) if condition != sp.true]

    def system_steps(self) -> list[Step]:
        steps = [Step("assumed", REGIME)]
        cores = [stage.core for stage in self.system.stages if stage.core and stage.core.equations]
        if self.equations or self.definitions:
            blocks = sum(len(core.pencil.sizes) for core in cores)
            text = (
                f"The inverses are linearised into {blocks} blocks. Eliminating the blocks from their Dyson equation "
                f"leaves {_counted(len(self.equations))}."
            )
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

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


def _counted(unknowns: int) -> str:
    return "a closed form" if not unknowns else "one unknown" if unknowns == 1 else f"{unknowns} unknowns"
