"""The steps of a derivation. Each says how it was obtained, wherever it is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from .results import Part, Result, plain
from .types import Expression

Label = Literal["derived", "assumed", "evaluated", "simulated"]


@dataclass(frozen=True)
class Step(Result):
    """A sentence and the formulas that it introduces. Whatever is typed in, not computed, is labelled "assumed"."""

    label: Label
    text: str
    formulas: Sequence[sp.Basic] = ()

    def __str__(self) -> str:
        return "\n    ".join(map(plain, self.parts()))

    def parts(self) -> Iterable[Part]:
        return [type(self.text)(f"[{self.label}] {self.text}"), *self.formulas]


class Steps(Result, tuple[Step, ...]):
    """The ``steps`` of a result, readable in a terminal and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "\n".join(map(str, self))

    def parts(self) -> Iterable[Part]:
        return (part for step in self for part in step.parts())


def equation(left: sp.Basic, right: sp.Basic) -> Expression:
    """``left = right`` for display, kept as written."""
    return sp.Eq(left, right, evaluate=False)
