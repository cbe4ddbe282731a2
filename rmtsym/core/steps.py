"""The steps of a derivation. Each says how it was obtained, wherever it is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from .latex import latex
from .results import Result, plain
from .text import to_latex, to_markdown, to_plain
from .types import Expression

Label = Literal["derived", "assumed", "evaluated", "simulated"]


@dataclass(frozen=True)
class Step:
    """A sentence and the formulas that it introduces. Whatever is typed in, not computed, is labelled "assumed"."""

    label: Label
    text: str
    formulas: Sequence[sp.Basic] = ()

    def __str__(self) -> str:
        return "\n    ".join([f"[{self.label}] {to_plain(self.text)}", *map(plain, self.formulas)])

    def _repr_markdown_(self) -> str:
        displays = [f"$${latex(formula)}$$" for formula in self.formulas]
        return "\n\n".join([f"**{self.label}** {to_markdown(self.text)}", *displays])


class Steps(Result, tuple[Step, ...]):
    """The ``steps`` of a result, readable in a terminal and in a notebook."""

    __slots__ = ()

    def __new__(cls, steps: Iterable[Step] = ()) -> "Steps":
        return super().__new__(cls, steps)

    def __repr__(self) -> str:
        return "\n".join(map(str, self))

    def latex(self) -> str:
        """One row for each sentence and for each formula."""
        rows = []
        for step in self:
            rows.append(rf"\text{{[{step.label}] {to_latex(step.text)}}}")
            rows += [rf"\quad {latex(formula)}" for formula in step.formulas]
        return r"\begin{aligned}&" + r" \\ &".join(rows) + r"\end{aligned}"

    def _repr_markdown_(self) -> str:
        return "\n\n".join(step._repr_markdown_() for step in self)


def equation(left: sp.Basic, right: sp.Basic) -> Expression:
    """``left = right`` for display, kept as written."""
    return sp.Eq(left, right, evaluate=False)
