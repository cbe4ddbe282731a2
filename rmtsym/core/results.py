"""The base of every result. A result lists what it shows once; the terminal, LaTeX and notebook forms follow."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import sympy as sp

from .latex import latex
from .text import to_latex, to_markdown, to_plain


class Grid(NamedTuple):
    """A table. A cell is text, `Prose`, a formula or a number with its digits."""

    header: Sequence[str]
    rows: "Sequence[Sequence[Part]]"

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) for row in (self.header, *self.rows))
        body = r" \\ ".join(rows)
        return rf"\begin{{array}}{{{'l' * len(self.header)}}}{header} \\ \hline {body}\end{{array}}"

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"


Part: TypeAlias = "str | sp.Basic | Grid | Result"


class Result:
    """A subclass gives `parts`. One that is a single number or formula may give ``__repr__`` and `latex` instead.

    A dataclass needs ``repr=False``, or it writes its own ``__repr__``.
    """

    __slots__ = ()

    def parts(self) -> Iterable[Part]:
        """The sentences, formulas, tables and other results to show, each on a line of its own."""
        return ()

    def __repr__(self) -> str:
        return "\n".join(map(plain, self.parts()))

    def latex(self) -> str:
        """LaTeX for mathematics mode."""
        return stacked([_latex(part) for part in self.parts()])

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def _repr_markdown_(self) -> str | None:
        # On None a notebook takes the LaTeX form.
        return "\n\n".join(map(_markdown, self.parts())) or None


def plain(part: Part) -> str:
    """A part for a terminal."""
    if isinstance(part, Grid):
        rows = [list(map(plain, row)) for row in (part.header, *part.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if isinstance(part, str):
        return to_plain(part)
    return f"{part.lhs} = {part.rhs}" if isinstance(part, sp.Equality) else str(part)


def stacked(rows: Sequence[str]) -> str:
    """Rows of LaTeX, one below the other."""
    return rows[0] if len(rows) == 1 else r"\begin{aligned}&" + r" \\ &".join(rows) + r"\end{aligned}"


def _latex(part: Part) -> str:
    if not isinstance(part, str):
        return latex(part)
    # The brackets of a step's label need no protection here, and MathJax would show the braces.
    text = re.sub(r"^\{\[\}(\w+)\{\]\}", r"[\1]", to_latex(part))
    return rf"\text{{{text}}}"


def _markdown(part: Part) -> str:
    if isinstance(part, Grid):
        header, *rows = ("| " + " | ".join(map(_cell, row)) + " |" for row in (part.header, *part.rows))
        return "\n".join([header, "|" + "---|" * len(part.header), *rows])
    if isinstance(part, str):
        return to_markdown(part)
    return (isinstance(part, Result) and part._repr_markdown_()) or f"$${latex(part)}$$"


def _cell(cell: Part) -> str:
    """A line break would end the row, and a bar in mathematics the cell."""
    text = to_markdown(cell) if isinstance(cell, str) else f"${latex(cell)}$"
    return re.sub(r"(?<!\\)\|", r"\\vert ", " ".join(text.split()))
