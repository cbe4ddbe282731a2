"""What a derivation shows, besides its steps and claims."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..core.steps import Label, Step
from .claims import Claim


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


@dataclass(frozen=True)
class Figure:
    """`draw` is called only for a report, with a Matplotlib ``figure``, and ``rng`` if it names it."""

    name: str
    caption: str
    draw: Callable[..., object]
    height: float


Block = Heading | Paragraph | Step | Table | Figure
# An error as printed, or a missing condition.
Fault = Literal["error", "condition"]


@dataclass(frozen=True)
class Erratum:
    """A correction. Where it can be computed, `printed` must be refuted and `corrected` confirmed."""

    label: str
    text: str
    printed: Claim | None
    corrected: Claim | None
    place: str = ""
    kind: Fault = "error"


@dataclass(frozen=True)
class Remark:
    """A finding that the source does not contradict, and the claims that support it."""

    label: str
    text: str
    claims: Sequence[Claim]
    place: str


@dataclass(frozen=True)
class Coverage:
    """An equation, theorem, figure or table of the source, and the claims that test it."""

    item: str
    claims: Sequence[Claim]
    note: str


@dataclass(frozen=True)
class RateRow:
    """A method's minimal exponents, beside those that its source prints."""

    method: str
    derived: Mapping[str, Any]
    printed: Mapping[str, Any]
    note: str
    result: Any
