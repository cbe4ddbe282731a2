"""The characters that pdflatex can set with the packages that a report loads, and their macros."""

import re

# Of pylatexenc's table: Latin, Greek, punctuation, letterlike signs, arrows, operators and mathematical alphabets.
_BLOCKS = [(0x20, 0x17F), (0x391, 0x3C9), (0x2010, 0x2026), (0x2102, 0x2138), (0x2190, 0x22FF), (0x2308, 0x230B)]
_BLOCKS += [(0x27E8, 0x27FC), (0xFB00, 0xFB04), (0x1D400, 0x1D4B5), (0x1D504, 0x1D551)]
# In those blocks, the signs for which that table names a macro of some other package.
_UNAVAILABLE = "↜↝⇅⇵∯∰∱∻∾≆≋≌≸≹⊫⊶⊷⊹⊾⋨⋰"

_MATHS = {
    "′": "{}'", "″": "{}''", "ᵀ": r"{}^\top", "ϵ": r"\epsilon", "ϕ": r"\phi", "ϑ": r"\vartheta", "ϖ": r"\varpi",
    "ϱ": r"\varrho", "ϰ": r"\varkappa", "ϒ": r"\Upsilon", "ɛ": r"\varepsilon", "∟": r"\llcorner", "⊧": r"\models",
    "⊨": r"\vDash", "⋘": r"\lll", "⋙": r"\ggg", "⩽": r"\leqslant", "⩾": r"\geqslant", "⪯": r"\preceq",
    "⪰": r"\succeq", "≣": r"\equiv", "⫫": r"\perp\!\!\!\perp", "□": r"\square", "△": r"\triangle", "○": r"\bigcirc",
    "★": r"\bigstar", "✓": r"\checkmark", "⁄": "/", "𝟏": r"\mathbf{1}", "𝟙": r"\mathbf{1}", "‖": r"\|",
    "≙": r"\stackrel{\wedge}{=}", "≚": r"\stackrel{\vee}{=}", "≛": r"\stackrel{\star}{=}", "≟": r"\stackrel{?}{=}",
    "≝": r"\stackrel{\mathrm{def}}{=}", "≔": ":=", "≕": "=:",
}  # fmt: skip
_MATHS |= {sign: f"{{}}^{{{plain}}}" for sign, plain in zip("⁰⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁱⁿᵏᵖᵗᴴ", "0456789+-=()inkptH", strict=True)}
_MATHS |= {sign: f"{{}}_{{{plain}}}" for sign, plain in zip("₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎", "0123456789+-=()", strict=True)}
_MATHS |= {sign: f"{{}}_{{{plain}}}" for sign, plain in zip("ₐₑᵢⱼₖₗₘₙₚᵣₛₜₓ", "aeijklmnprstx", strict=True)}
_TEXT = {'"': r"\textquotedbl", "`": r"\textasciigrave", "[": "{[}", "]": "{]}", "ŉ": "'n", "€": r"\texteuro"}
_TEXT |= {"‰": r"\textperthousand", "ș": r"\c{s}", "ț": r"\c{t}", "Ș": r"\c{S}", "Ț": r"\c{T}"}

# Combining marks, as in an estimate or a mean.
ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0305": "bar", "\u0307": "dot", "\u20d7": "vec"}

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma tau upsilon"
GREEK = dict(zip("αβγδεζηθικλμνξοπρστυφχψω", [*_GREEK.split(), "phi", "chi", "psi", "omega"], strict=True))
GREEK |= {letter.upper(): name.title() for letter, name in GREEK.items()}


def macros() -> dict[int, str]:
    """For each code point, the LaTeX that sets it in text."""
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    table = {
        code: re.sub(r"\\mathscr(?=\{[A-Z])", r"\\mathcal", macro)
        for code, macro in get_builtin_uni2latex_dict().items()
        if any(low <= code <= high for low, high in _BLOCKS) and chr(code) not in _UNAVAILABLE
    }
    table |= {ord(sign): macro for sign, macro in _TEXT.items()}
    return table | {ord(sign): rf"\ensuremath{{{source}}}" for sign, source in _MATHS.items()}
