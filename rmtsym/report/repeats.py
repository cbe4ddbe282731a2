"""Marks on the sentences that a document should print only once. TeX knows which it has set, in any paper."""

import re
import zlib
from collections.abc import Iterable
from itertools import pairwise

from ..core.steps import Step
from ..core.text import Prose
from ..verify.content import Block
from .typeset import running_text

# A sentence of fewer words, mathematics apart, is hardly longer than a pointer to it.
_WORDS = 12
_MATHS = re.compile(r"(?<!\\)\$.+?(?<!\\)\$", re.DOTALL)


def run_together(blocks: Iterable[Block]) -> list[Block]:
    """Successive steps with one label and no formula make one paragraph."""
    joined: list[Block] = []
    for block in blocks:
        last = joined[-1] if joined else None
        both = [step for step in (last, block) if isinstance(step, Step) and not step.formulas]
        if len(both) == 2 and both[0].label == both[1].label:
            texts = (step.text if isinstance(step.text, Prose) else step.text.replace("$", r"\$") for step in both)
            joined[-1] = Step(both[0].label, Prose(" ".join(texts)))
        else:
            joined.append(block)
    return joined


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
        is_long = _is_long(words[start:end])
        sentences.append(rf"\rmtonce{{{zlib.crc32(source.encode()):08x}}}{{{source}}}" if is_long else source)
    return " ".join(sentences)


def _is_long(words: str) -> bool:
    return len(re.findall(r"[^\W\d]+", words)) >= _WORDS
