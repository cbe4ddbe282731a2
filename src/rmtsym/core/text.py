"""Text on its way to LaTeX or to a terminal. A plain ``str`` is never markup; only `Prose` holds mathematics."""

import re
import unicodedata
from functools import cache
from typing import Any

_MATHS = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$", re.DOTALL)
# Signs that statisticians type, and that the library's table lacks or sets with another package.
_SIGNS = {"′": "'", "″": "''", "≲": r"\lesssim", "≳": r"\gtrsim", "≪": r"\ll", "≫": r"\gg", "ℓ": r"\ell", "⊤": r"\top"}
_SIGNS |= {"⊗": r"\otimes", "ℝ": r"\mathbb{R}", "ℂ": r"\mathbb{C}", "⟨": r"\langle", "⟩": r"\rangle", "ᵀ": r"{}^\top"}
_SIGNS |= {sign: f"{{}}^{{{plain}}}" for sign, plain in zip("⁰⁴⁵⁶⁷⁸⁹⁺⁻", "0456789+-", strict=True)}
_SIGNS |= {sign: f"{{}}_{{{plain}}}" for sign, plain in zip("₀₁₂₃₄₅₆₇₈₉₊₋ₐᵢⱼₖₙₚ", "0123456789+-aijknp", strict=True)}


class Prose(str):
    r"""Text with LaTeX mathematics between dollar signs: ``Prose(r"50% of $\tau_i$")``. The rest stays text."""

    __slots__ = ()


def to_latex(text: str) -> str:
    """LaTeX source that prints `text`."""
    return "".join(f"${part}$" if maths else _escape(part) for maths, part in _parts(text))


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


@cache
def _encoder() -> Any:
    from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder
    from pylatexenc.latexencode import get_builtin_uni2latex_dict as builtin

    # The library's table also names macros of packages that a report does not load (Cyrillic, IPA): leave those out.
    blocks = [(0x20, 0x17F), (0x391, 0x3C9), (0x2010, 0x2026), (0x2190, 0x2193), (0x2200, 0x2265)]
    table = {code: macro for code, macro in builtin().items() if any(low <= code <= high for low, high in blocks)}
    table |= {ord('"'): r"\textquotedbl", ord("`"): r"\textasciigrave", ord("["): "{[}", ord("]"): "{]}"}
    table |= {ord(sign): rf"\ensuremath{{{source}}}" for sign, source in _SIGNS.items()}
    return UnicodeToLatexEncoder(
        conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, table)],
        replacement_latex_protection="braces-almost-all",
        unknown_char_policy=lambda char: f"{{[}}U+{ord(char):04X}{{]}}",
        unknown_char_warning=False,
    )
