"""The LaTeX templates. Whatever they insert is escaped as text, unless it is marked as `Markup`."""

import re
import unicodedata
import zlib
from functools import cache
from typing import Any

import jinja2

from ..core.text import to_latex
from .repeats import once
from .typeset import breakable, cell, lines, rounded, running_text


class Markup(str):
    """LaTeX that is ready to insert."""

    __slots__ = ()


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(**values))


def _inserted(value: Any) -> str:
    return value if isinstance(value, Markup) else running_text(value if isinstance(value, str) else str(value))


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
        "lines": lambda formulas: list(map(Markup, lines(formulas))),
        "cell": lambda value: Markup(cell(value)),
        "rounded": lambda value, error: Markup(rounded(value, error)),
        "verdict": lambda r: Markup(rf"\rmtverdict{{{'expected' if r.as_expected else 'unexpected'}}}{{{r.verdict}}}"),
        "key": lambda name: Markup(key(name)),
        "breakable": lambda text, *longest: Markup(breakable(text, *longest)),
        "cited": lambda source: Markup(rf"\emph{{{to_latex(source)}}}" if source else "Other results"),
        "once": lambda text: Markup(once(text)),
        "source": Markup,
    }
    return environment


def key(name: str) -> str:
    """`name` as a label or a file name. One that had to change ends in a checksum, so that names stay apart."""
    safe = "-".join(re.findall(r"[\w.-]+", unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()))
    return name if safe == name else f"{safe[:40]}-{zlib.crc32(name.encode()):08x}".lstrip("-")
