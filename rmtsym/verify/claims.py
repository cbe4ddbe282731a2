"""Claims: a formula, the parameters at which to try it, and a witness that could contradict it.

Every function in a claim is called by keyword with the parameters that it names, so ``lambda strength: ...`` works
beside a simulator that takes ``rng``, ``p``, ``ratio`` and ``strength``.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from ..core.errors import InputError
from ..core.limit_of import LimitOf
from ..core.results import Grid, Part, Result
from ..core.solution import Solution
from ..core.text import to_plain
from ..core.value_of import holds_value

Verdict = Literal["confirmed", "refuted", "inconclusive"]
Point = Mapping[str, Any]
# The largest margin of an approximation.
_ROUGHEST = 0.25


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Claim(Result):
    """`at` is the point that every run tries; `over` has Hypothesis strategies for further points.

    A claim states an equality, and `tolerance` is the coarsest resolution that confirms it. If it is `approximate`,
    it states only that the formula is within `tolerance` of the truth.
    """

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
    approximate: bool = False

    def __post_init__(self) -> None:
        cap = _ROUGHEST if self.approximate else self.cap
        if not 0 < self.tolerance <= cap:
            raise InputError(
                f"claim {self.id}: tolerance={self.tolerance} must lie in (0, {cap}] for the kind {self.kind}"
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r}, {to_plain(self.statement)!r})"

    def parts(self) -> Iterable[Part]:
        return [claims_table([self])]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Identity(Claim):
    """`sides` returns the two sides of an equation, or whether a statement holds."""

    kind = "identity"
    cap = 0.025
    printed_fields = frozenset({"sides"})

    sides: Callable[..., Any]
    # Whether `tolerance` was given, and so holds whatever the digits of the sides.
    fixed_tolerance: bool
    scale: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exact(Claim):
    """The mean of what `simulate` returns is `predict`. Gaps are relative to the larger of its size and `scale`."""

    kind = "exact"
    cap = 0.025
    # The resolution at which it aims while that is cheap, and the most calls that noise alone may ask for.
    aim: ClassVar[float] = 0.003
    usual_calls: ClassVar[int] = 100_000
    printed_fields = frozenset({"predict", "simulate", "observe", "scale"})

    predict: Any
    simulate: Callable[..., Any]
    observe: str | Callable[..., Any] | None
    scale: float
    budget: int | None
    cost: float
    controls: str | Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("budget", self.budget), ("cost", self.cost)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"claim {self.id}: {name}={value} must be a positive number")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Limiting(Exact):
    """As `Exact`, in the limit of large p."""

    kind = "limit"
    cap = 0.08
    aim = 0.01
    usual_calls = 2_000

    sizes: Sequence[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = list(self.sizes)
        if len(sizes) < 4 or sizes != sorted(set(sizes)) or sizes[0] < 2 or sizes[-1] < 4 * sizes[0]:
            raise InputError(
                f"claim {self.id}: sizes={self.sizes} cannot show a limit; give four or more increasing sizes, "
                "the first at least 2 and the last at least 4 times the first"
            )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rate(Claim):
    """`formula` grows like p**exponent (None: it vanishes). The claims in `rests_on` tie it to simulation."""

    kind = "rate"
    cap = 0.125
    printed_fields = frozenset({"exponent", "formula", "rests_on"})

    exponent: Any
    formula: Callable[..., Any]
    rests_on: Sequence[Claim]
    sizes: Sequence[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.sizes)) < 2 or min(self.sizes) < 2 or max(self.sizes) < 2 * min(self.sizes):
            raise InputError(
                f"claim {self.id}: sizes={self.sizes} cannot show a slope; give two or more sizes, "
                "the least at least 2 and the largest at least twice that"
            )


def claims_table(claims: Iterable[Claim]) -> Grid:
    rows = [[claim.id, "approximate " * claim.approximate + claim.kind, claim.statement] for claim in claims]
    return Grid(["Claim", "Kind", "Statement"], rows)


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """One counter-example refutes, and only a full house confirms."""
    seen = set(verdicts)
    return "refuted" if "refuted" in seen else "confirmed" if seen == {"confirmed"} else "inconclusive"


def arguments(function: Callable[..., Any], point: Point) -> dict[str, Any]:
    """The entries of `point` that `function` names, or all of them if it takes ``**kwargs``."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(point)
    return {name: value for name, value in point.items() if name in parameters}


def same_point(first: Point, second: Point) -> bool:
    """An array or a list is the same only as itself."""

    def same(a: Any, b: Any) -> bool:
        return a is b or (type(a) is type(b) and getattr(a, "__hash__", None) is not None and (a == b) is True)

    return first.keys() == second.keys() and all(same(first[name], second[name]) for name in first)


def value_at(formula: Any, point: Point) -> Any:
    """A function called at `point`, a SymPy expression with `point` put in by name, or a plain number."""
    is_implicit = hasattr(formula, "free_symbols") and (formula.has(Solution, LimitOf) or holds_value(formula))
    if hasattr(formula, "_evaluate") or is_implicit:
        from ..numeric.evaluate import evaluate

        return evaluate(formula, point)
    if hasattr(formula, "free_symbols"):
        from ..core.parse import exact

        if missing := sorted(symbol.name for symbol in formula.free_symbols if symbol.name not in point):
            raise InputError(f"the formula {formula} needs a value for {', '.join(missing)}: add it to at= or over=")
        return formula.subs({symbol: exact(point[symbol.name]) for symbol in formula.free_symbols})
    return formula(**arguments(formula, point)) if callable(formula) else formula
