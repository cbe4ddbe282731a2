"""HTML for a notebook, which typesets what stands between double dollar signs. Text stays text."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from ..core.text import to_plain


def text(words: str, tag: str = "span") -> str:
    """The classes keep MathJax from reading a dollar sign in it."""
    return f'<{tag} class="tex2jax_ignore mathjax_ignore">{escape(to_plain(words))}</{tag}>'


def formula(value: Any) -> str:
    from ..core.latex import latex

    return f"<div>$${escape(latex(value))}$$</div>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{text(cell)}</{tag}>' for cell in cells) + "</tr>"

    return f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"
