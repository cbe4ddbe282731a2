"""Claims: a formula, the parameters at which to try it, and a witness that could contradict it.

Every function in a claim is called by keyword with the parameters that it names, so ``lambda strength: ...`` works
beside a simulator that takes ``rng``, ``p``, ``ratio`` and ``strength``.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from ..core.errors import InputError

Verdict = Literal["confirmed", "refuted", "inconclusive"]
Point = Mapping[str, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Claim:
    """`at` is the point that every run tries; `over` has Hypothesis strategies for further points."""

    kind: ClassVar[str]
    cap: ClassVar[float]
    # What the printed form of an erratum may change. The point and the tolerance stay those of the corrected form.
    printed_fields: ClassVar[frozenset[str]]

    id: str
    statement: str
    tolerance: float
    at: Point = field(default_factory=dict)
    over: Mapping[str, Any] = field(default_factory=dict)
    expected: Verdict = "confirmed"

    def __post_init__(self) -> None:
        if not 0 < self.tolerance <= self.cap:
            raise InputError(
                f"claim {self.id}: tolerance={self.tolerance} must lie in (0, {self.cap}] for the kind {self.kind}"
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class Identity(Claim):
    """`sides` returns the two sides of an equation, or whether a statement holds."""

    kind = "identity"
    cap = 0.025
    printed_fields = frozenset({"sides"})

    sides: Callable[..., Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Exact(Claim):
    """The mean of what `simulate` returns is `predict`, within `tolerance` times the larger of its size and `scale`."""

    kind = "exact"
    cap = 0.025
    printed_fields = frozenset({"predict", "simulate", "observe", "scale"})

    predict: Any
    simulate: Callable[..., Any]
    observe: str | Callable[..., Any] | None
    scale: float
    budget: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Limit(Exact):
    """As `Exact`, in the limit of large p."""

    kind = "limit"
    cap = 0.08

    sizes: Sequence[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = list(self.sizes)
        if len(sizes) < 4 or sizes != sorted(set(sizes)) or sizes[0] < 2 or sizes[-1] < 4 * sizes[0]:
            raise InputError(
                f"claim {self.id}: sizes={self.sizes} cannot show a limit; give four or more increasing sizes, "
                "the first at least 2 and the last at least 4 times the first"
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class Rate(Claim):
    """`formula` grows like p**exponent (None: it vanishes). The claims in `rests_on` tie it to simulation."""

    kind = "rate"
    cap = 0.125
    printed_fields = frozenset({"exponent", "formula", "rests_on"})

    exponent: Any
    formula: Callable[..., Any]
    rests_on: Sequence[Claim]
    sizes: Sequence[int]


def arguments(function: Callable[..., Any], point: Point) -> dict[str, Any]:
    """The entries of `point` that `function` names, or all of them if it takes ``**kwargs``."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(point)
    return {name: value for name, value in point.items() if name in parameters}


def value_at(formula: Any, point: Point) -> Any:
    """A function called at `point`, a SymPy expression with `point` put in by name, or a plain number."""
    if hasattr(formula, "free_symbols"):
        from ..core.parse import exact

        if missing := sorted(symbol.name for symbol in formula.free_symbols if symbol.name not in point):
            raise InputError(f"the formula {formula} needs a value for {', '.join(missing)}: add it to at= or over=")
        return formula.subs({symbol: exact(point[symbol.name]) for symbol in formula.free_symbols})
    return formula(**arguments(formula, point)) if callable(formula) else formula
