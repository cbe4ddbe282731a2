"""What a derivation shows, besides its steps and claims."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..core.steps import Label, Step


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    """`rows` is called only for a report, with ``rng`` if it names it."""

    caption: str
    header: Sequence[Any]
    rows: Callable[..., Iterable[Sequence[Any]]]
    label: Label
    appendix: bool = False


@dataclass(frozen=True)
class Figure:
    """`draw` is called only for a report, with a Matplotlib ``figure``, and ``rng`` if it names it."""

    name: str
    caption: str
    draw: Callable[..., object]
    height: float


@dataclass(frozen=True)
class Clause:
    """A part of a proposition: its words, the formulas that it cites under their labels, and the ids of claims."""

    text: str
    steps: Sequence[Step]
    claims: Sequence[str]


Block = Heading | Paragraph | Step | Table | Figure
# An error as printed, or a missing condition.
Fault = Literal["error", "condition"]


@dataclass(frozen=True)
class Finding:
    """An erratum, a remark or a row of the coverage table, with the ids of the claims that it rests on.

    An erratum that can be computed has two: the printed form, which must be refuted, and the corrected one. A remark is
    a finding that the source does not contradict. A row names an equation, theorem, figure or table of the source.
    """

    label: str
    text: str
    place: str
    kind: str
    claims: Sequence[str]


@dataclass(frozen=True)
class RateRow:
    """A method's minimal exponents, beside those that its source prints."""

    method: str
    derived: Mapping[str, Any]
    printed: Mapping[str, Any]
    note: str
    result: Any
