"""Text on its way to LaTeX or to a terminal. A plain ``str`` is never markup; only `Prose` holds mathematics."""

import re
import unicodedata
from functools import cache
from typing import Any

from .characters import ACCENTS, macros

_MATHS = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$", re.DOTALL)


class Prose(str):
    r"""Text with LaTeX mathematics between dollar signs: ``Prose(r"50% of $\tau_i$")``. The rest stays text."""

    __slots__ = ()


def to_latex(text: str) -> str:
    """LaTeX source that prints `text`."""
    return "".join(f"${_escape_maths(part)}$" if maths else _escape(part) for maths, part in _parts(text))


def to_plain(text: str) -> str:
    """`text` for a terminal, with its mathematics in Unicode."""
    return "".join(_plain_maths(part) if maths else part for maths, part in _parts(text))


def to_markdown(text: str) -> str:
    """`text` for a notebook."""
    return "".join(
        f"${part}$" if maths else re.sub(r"([\\`*_\[\]<>$#|&])", r"\\\1", part) for maths, part in _parts(text)
    )


def _parts(text: str) -> list[tuple[bool, str]]:
    if not isinstance(text, Prose):
        return [(False, text)]
    return [(bool(i % 2), part if i % 2 else part.replace(r"\$", "$")) for i, part in enumerate(_MATHS.split(text))]


def _plain_maths(source: str) -> str:
    # The library drops braces, and so would print p^{1/4} as p^1/4.
    source = re.sub(r"([_^])\{((?:[^{}]|\{[^{}]*\}){2,})\}", r"\1(\2)", source)
    source = re.sub(r"\\[dt]frac", r"\\frac", source).replace("''", "″")
    return str(_decoder().latex_to_text(f"${source}$"))


@cache
def _decoder() -> Any:
    """The library's converter, taught the macros whose meaning it would lose."""
    from pylatexenc.latex2text import LatexNodes2Text, MacroTextSpec, get_default_latex_context_db

    def operands(node: Any, converter: Any) -> list[str]:
        parts = [converter.nodelist_to_text(getattr(arg, "nodelist", [arg])).strip() for arg in node.nodeargd.argnlist]
        return [part if len(part) < 2 or part.isdigit() else f"({part})" for part in parts]

    def root(node: Any, l2tobj: Any) -> str:
        index, radicand = operands(node, l2tobj)
        return f"{radicand}^(1/{index})" if index else f"√{radicand}"

    signs = {"|": "‖", "Vert": "‖", "lVert": "‖", "rVert": "‖", "lvert": "|", "rvert": "|", "top": "T", "det": "det"}
    macros = [MacroTextSpec(name, sign) for name, sign in signs.items()]
    macros += [
        MacroTextSpec("sqrt", root),
        MacroTextSpec("frac", lambda n, l2tobj: "({}/{})".format(*operands(n, l2tobj))),
    ]
    context = get_default_latex_context_db()
    context.add_context_category("rmtsym", macros=macros, prepend=True)
    return LatexNodes2Text(context)


def _escape(text: str) -> str:
    source = _encoder().unicode_to_latex(unicodedata.normalize("NFC", re.sub(r"\s+", " ", text)))
    # TeX would join these pairs into a dash or a quotation mark.
    return re.sub(r"([-,'])(?=\1)", r"\1{}", source)


def _escape_maths(source: str) -> str:
    """Mathematics is LaTeX already, but for the signs that were typed as they look."""

    def sign(match: re.Match[str]) -> str:
        text = _escape(match[0])
        # Outside a group, a relation keeps its spacing.
        return text[1:-1] if text.startswith(r"{\ensuremath") else rf"\text{{{text}}}"

    return re.sub(rf"[^\W\d_][{''.join(ACCENTS)}]|[^\x00-\x7f]", sign, source)


@cache
def _encoder() -> Any:
    from pylatexenc.latexencode import RULE_CALLABLE, RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

    def accented(text: str, place: int) -> tuple[int, str] | None:
        mark = ACCENTS.get(text[place + 1 : place + 2])
        if mark is None or not text[place].isalpha():
            return None
        return 2, rf"\ensuremath{{\{mark}{{{_escape_maths(text[place])}}}}}"

    rules = UnicodeToLatexConversionRule(RULE_CALLABLE, accented), UnicodeToLatexConversionRule(RULE_DICT, macros())
    return UnicodeToLatexEncoder(
        conversion_rules=rules,
        replacement_latex_protection="braces-almost-all",
        unknown_char_policy=lambda char: f"{{[}}U+{ord(char):04X}{{]}}",
        unknown_char_warning=False,
    )


def prose_source(text: str) -> str:
    """`text` as a part of `Prose`, in which the dollar signs of plain text stay text."""
    return str(text) if isinstance(text, Prose) else text.replace("$", r"\$")
