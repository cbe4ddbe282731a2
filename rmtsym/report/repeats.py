"""What a document should print only once. Sentences are marked, since TeX knows which it has set, in any paper."""

import re
import zlib
from collections.abc import Collection, Iterable
from itertools import pairwise

import sympy as sp

from ..core.latex import latex
from ..core.steps import Step
from ..core.text import Prose, prose_source
from ..verify.content import Block, Heading
from .typeset import lines, running_text, visible_length

# A sentence of fewer words, mathematics apart, is hardly longer than a pointer to it.
_WORDS = 12
# The characters from which a formula runs over several lines.
_SEVERAL_LINES = 150
_OPENING = re.compile(r"(\S+\s+){5}")
_MATHS = re.compile(r"(?<!\\)\$.+?(?<!\\)\$", re.DOTALL)


def run_together(blocks: Iterable[Block]) -> list[Block]:
    """Successive steps with one label and no formula make one paragraph. One that was said under this heading goes."""
    joined: list[Block] = []
    said: set[tuple[str, str]] = set()
    for block in blocks:
        if isinstance(block, Heading):
            said.clear()
        elif isinstance(block, Step):
            if not block.formulas and (block.label, block.text) in said and _is_long(block.text):
                continue
            said.add((block.label, block.text))
        last = joined[-1] if joined else None
        both = [step for step in (last, block) if isinstance(step, Step) and not step.formulas]
        if len(both) == 2 and both[0].label == both[1].label:
            texts = (prose_source(step.text) for step in both)
            joined[-1] = Step(both[0].label, Prose(" ".join(texts)))
        else:
            joined.append(block)
    return joined


def displays(step: Step, stated: Collection[sp.Basic], place: str) -> list[str]:
    """The lines of `step`. A long equation that the proposition labelled `place` has `stated` points there."""
    shortened: dict[str, str] = {}
    for formula in (formula for formula in step.formulas if formula in stated and len(formula.args) == 2):
        line = lines([formula])[0]
        head = re.match(rf"{re.escape(latex(formula.args[0]))} \\allowbreak ?(=|\\simeq) ", line)
        if head and visible_length(line) > _SEVERAL_LINES:
            shortened[line] = rf"{head[0]}\text{{the formula in Proposition~\ref{{{place}}}}}"
    return [shortened.get(line, line) for line in lines(step.formulas)]


def once(text: str) -> str:
    r"""`text` as LaTeX, with each long sentence inside ``\rmtonce``."""
    # Mathematics is blanked out, so that no sentence ends inside it.
    words = _MATHS.sub(lambda match: "#" * len(match[0]), text) if isinstance(text, Prose) else text
    cuts = [0, *(match.end() for match in re.finditer(r"(?<=[a-z#)]{2})\.\s+(?=[A-Z#])", words)), len(text)]
    spans = list(pairwise(cuts))
    if not any(_is_long(words[start:end]) for start, end in spans):
        spans = [(0, len(text))]
    sentences = []
    for start, end in spans:
        source = running_text(type(text)(text[start:end].strip()))
        if _is_long(words[start:end]) and (first := _OPENING.match(words, start, end)):
            opening = running_text(type(text)(text[start : first.end()].strip().rstrip(",:;")))
            source = rf"\rmtonce{{{zlib.crc32(source.encode()):08x}}}{{{opening}}}{{{source}}}"
        sentences.append(source)
    return " ".join(sentences)


def _is_long(words: str) -> bool:
    """A sentence that runs on into a formula names it, and so has more reason to stay."""
    return len(re.findall(r"[^\W\d]+", words)) >= _WORDS * (1 if words.rstrip().endswith(".") else 2)
