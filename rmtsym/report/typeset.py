"""Formulas, numbers and table cells as LaTeX that stays inside the margins."""

import math
import numbers
import re
from collections.abc import Sequence
from typing import Any

import sympy as sp

from ..core.latex import latex
from ..core.text import Prose, to_latex, to_plain

_DECIMAL = re.compile(r"(?P<mantissa>[+-]?\d+(\.\d*)?)([eE](?P<power>[+-]?\d+))?")
# TeX cannot break a line inside \left...\right or \frac. Past this many visible characters, neither is used.
_UNBREAKABLE = 70
_SHARED = 56
_LONG_WORD = 25
# An option such as --data, once escaped. In a text font its two hyphens would touch, and read as a dash.
_OPTION = re.compile(r"(?<![^\s(])-\{\}-[a-z][a-z-]{0,19}")


def display(formula: Any) -> str:
    """A formula that TeX can break across lines, at its relations and operators."""
    return _loosened(latex(formula))


def lines(formulas: Sequence[Any]) -> list[str]:
    """The displays for `formulas`. Short equations share a line, and long ones break before a sign."""
    found: list[str] = []
    for text in map(display, formulas):
        if found and visible_length(found[-1]) + visible_length(text) + 6 * found[-1].count(r"\qquad") < _SHARED:
            found[-1] += rf",\penalty0\qquad {text}"
        else:
            found.append(text)
    return [re.sub(r" (?=(?:[-+=]|\\simeq) )", r" \\allowbreak", line) for line in found]


def cell(value: Any) -> str:
    """A table cell. Floats get four digits; a number that prints itself keeps all of its own."""
    if isinstance(value, sp.Basic) and not isinstance(value, sp.Float):
        return f"${display(value)}$"
    text = plain_cell(value)
    if text in ("inf", "-inf"):
        return "$" + text.replace("inf", r"\infty") + "$"
    if not isinstance(value, str) and (match := _DECIMAL.fullmatch(text)):
        digits = r"\allowbreak ".join(re.findall(".{1,12}", match["mantissa"]))
        return f"${digits}" + (rf"\times 10^{{{int(match['power'])}}}$" if match["power"] else "$")
    return breakable(value if isinstance(value, str) else text, _LONG_WORD)


def running_text(text: str) -> str:
    """`text` as LaTeX, with each command-line option in typewriter type and on one line."""
    return _OPTION.sub(r"\\mbox{\\texttt{\g<0>}}", to_latex(text))


def breakable(text: str, longest: int = 12) -> str:
    """`text` as LaTeX in which a word of more than `longest` characters can break, at its punctuation if it has any."""
    if isinstance(text, Prose):
        return running_text(text)
    piece = rf"^\(?--[a-z][a-z-]{{0,19}}|[^-._/*(,=]{{1,{longest}}}[-._/*(,=]*|[-._/*(,=]+"
    parts = [re.findall(piece, word) if len(word) > longest else [word] for word in text.split()]
    return " ".join(r"\allowbreak{}".join(map(running_text, word)) for word in parts)


def plain_cell(value: Any) -> str:
    if isinstance(value, str):
        return to_plain(value)
    if isinstance(value, numbers.Real) and type(value).__module__ in ("builtins", "numpy"):
        return str(value) if isinstance(value, numbers.Integral) else f"{float(value):#.4g}".rstrip(".")
    return "" if value is None else str(value)


def rounded(value: float, error: float) -> str:
    """`value` in maths mode, down to the second digit of `error`."""
    size = max(abs(value), error)
    if size == 0:
        return "0"
    power = math.floor(math.log10(size))
    shift = power if not -4 <= power <= 5 else 0
    decimals = 1 - math.floor(math.log10(max(error, size * 1e-6))) + shift
    return f"{value / 10.0**shift:z.{max(decimals, 0)}f}" + (rf"\times 10^{{{shift}}}" if shift else "")


def visible_length(source: str) -> int:
    """Roughly how many characters `source`, which is mathematics, prints."""
    if (start := source.find(r"\frac{")) >= 0:
        above, middle = _group(source, start + len(r"\frac{"))
        below, end = _group(source, middle + 1)
        return visible_length(source[:start]) + max(map(visible_length, (above, below))) + visible_length(source[end:])
    source = re.sub(
        r"\\(allowbreak|penalty0|left|right|math[a-z]+|operatorname|text|bigl|bigr|ensuremath)\b", "", source
    )
    return len(re.sub(r"[{}^_$\s]", "", re.sub(r"\\[A-Za-z]+", "x", source))) + 2 * len(re.findall("[-+=]", source))


def _loosened(source: str) -> str:
    """`source` with its long fractions, roots, groups and brackets rewritten so that a line can break inside them."""
    if visible_length(source) <= _UNBREAKABLE:
        return source
    out, position = [], 0
    while match := re.compile(r"\be\^\{|\\frac\{|\\sqrt\{|\\left(?![a-z])|\\begin\{|\\.|\{").search(source, position):
        out.append(source[position : match.start()])
        token = match.group()
        if token in ("e^{", r"\frac{", r"\sqrt{", "{"):
            first, position = _group(source, match.end())
            second, position = _group(source, position + 1) if token == r"\frac{" else ("", position)
            if max(visible_length(first), visible_length(second)) <= _UNBREAKABLE:
                out.append(source[match.start() : position])
            elif token == r"\frac{":
                out.append(rf"\Bigl({_loosened(first)}\Bigr)\Big/\allowbreak\Bigl({_loosened(second)}\Bigr)")
            elif token == "e^{":
                out.append(rf"\exp\Bigl({_loosened(first)}\Bigr)")
            elif token == r"\sqrt{":
                out.append(rf"\Bigl({_loosened(first)}\Bigr)^{{1/2}}")
            else:
                # SymPy wraps a function's bracketed argument in a group. Any other group is a macro's argument.
                out.append(_loosened(first) if first.startswith(r"\left") else f"{{{first}}}")
        elif token in (r"\left", r"\begin{"):
            opening, closing = (
                (r"\\left(?![a-z])", r"\\right(?![a-z])") if token == r"\left" else (r"\\begin", r"\\end")
            )
            end = _closing(source, match.end(), opening, closing)
            inside, position = source[match.end() : end.start()], end.end()
            is_matrix = inside.startswith(r"\begin{", 1)
            if token == r"\left" and not is_matrix and visible_length(inside) > _UNBREAKABLE:
                out.append(rf"\Bigl{_loosened(inside)}\Bigr")
            else:
                out.append(source[match.start() : position])
        else:
            out.append(token)
            position = match.end()
    return "".join(out) + source[position:]


def _group(source: str, start: int) -> tuple[str, int]:
    """The contents of the group that opens just before `start`, and the position after it."""
    end = _closing(source, start, r"(?<!\\)\{", r"(?<!\\)\}")
    return source[start : end.start()], end.end()


def _closing(source: str, start: int, opening: str, closing: str) -> re.Match[str]:
    depth = 1
    for match in re.compile(f"(?P<opening>{opening})|{closing}").finditer(source, start):
        depth += 1 if match["opening"] else -1
        if not depth:
            return match
    raise ValueError(f"unbalanced LaTeX: {source}")
