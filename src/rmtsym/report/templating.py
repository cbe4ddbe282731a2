"""The LaTeX templates. Whatever they insert is escaped as text, unless it is marked as `Source`."""

from functools import cache
from typing import Any

import jinja2

from ..core.text import to_latex
from .typeset import cell, lines, rounded


class Source(str):
    """LaTeX that is ready to insert."""

    __slots__ = ()


def render(template: str, **values: Any) -> Source:
    return Source(_environment().get_template(template).render(**values))


def _inserted(value: Any) -> str:
    return value if isinstance(value, Source) else to_latex(value if isinstance(value, str) else str(value))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        finalize=_inserted,
    )
    environment.filters |= {
        "lines": lambda formulas: list(map(Source, lines(formulas))),
        "cell": lambda value: Source(cell(value)),
        "rounded": lambda value, error: Source(rounded(value, error)),
        "verdict": lambda r: Source(rf"\rmtverdict{{{'expected' if r.as_expected else 'unexpected'}}}{{{r.verdict}}}"),
        "key": lambda name: Source(key(name)),
        "breakable": lambda name: Source(to_latex(name).replace(".", r".\allowbreak ").replace("-", r"-\allowbreak ")),
    }
    return environment


def key(name: str) -> str:
    """`name` in the characters that are safe in a label and a file name. Different names keep different keys."""
    return "".join(c if c.isascii() and (c.isalnum() or c in "-.") else f"+{ord(c):x}+" for c in name)
