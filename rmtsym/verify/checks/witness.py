"""Draws of the user's own expression, and the claims about its limits, at sizes that grow or stay fixed."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.checks import nodes
from ...core.errors import InputError
from ...core.laws import Atoms
from ...core.results import Part, Result
from ...core.text import Prose
from ...core.values import Blocks, resolve
from ..claims import Exact, Point, arguments, claims_table, same_point
from ..document import Document
from .sentences import describe_values

Values = Mapping[Any, Any] | Callable[..., Mapping[Any, Any]]

_DRAWS = 4
_KEPT_SIMULATORS, _KEPT_VALUES = 9, 64
# The interpreter does more with its random numbers than one product and one factorisation.
_COST = 3
# The smallest size is the first of these that suits the values. Rounding would add a bias that jumps from size to size.
_FIRST_SIZES = sorted(range(20, 51), key=lambda size: abs(size - 32))


class _Pair(NamedTuple):
    result: Any
    claims: tuple[Exact, ...]


class Checked(Result, _Pair):
    """What was derived, and the claims about it."""

    def parts(self) -> Iterable[Part]:
        return [self.result, claims_table(self.claims)]


class Witness:
    """The simulator of several claims, so that they share their draws. ``draw(simulator, rng)`` gives what is claimed.

    A claim calls its size p. `size` is the name that the expressions give it, or None if the values fix every size.
    """

    def __init__(
        self,
        exprs: Sequence[Any],
        values: Values,
        draw: Callable[[Any, np.random.Generator], Any],
        size: str | None = None,
        given: int | None = None,
    ) -> None:
        self._exprs, self._values, self._draw, self.size, self._class = list(exprs), values, draw, size, given
        self._simulators: deque[tuple[Point, Any]] = deque(maxlen=_KEPT_SIMULATORS)
        self._evaluated: deque[tuple[Any, Point, Any]] = deque(maxlen=_KEPT_VALUES)

    def values(self, point: Point) -> Mapping[Any, Any]:
        if self.size is None:
            return _values_at(self._values, point)
        others = {name: value for name, value in point.items() if name != "p"}
        values = _values_at(self._values, others | {self.size: point["p"]})
        return values if self.size in map(_name, values) else {**values, self.size: point["p"]}

    def evaluate(self, result: Any, point: Point) -> Any:
        from ...numeric.evaluate import evaluate

        for known, place, value in self._evaluated:
            if known is result and same_point(place, point):
                return value
        self._evaluated.append((result, point, value := evaluate(result, self.values(point))))
        return value

    def suits(self, point: Point) -> bool:
        """Whether every size is whole at `point`, and every atom of a spectrum gets a whole number of eigenvalues."""
        whole = sp.Tuple(*self._exprs)
        try:
            given = resolve(whole, self.values(point))
            for size in {key for key in given if isinstance(key, sp.Symbol) and key.is_integer} | _sizes(whole):
                given.size(size)
            counts = [given.size(key.rows) * law.probabilities for key, law in given.items() if isinstance(law, Atoms)]
        except InputError:
            return False
        return all(np.allclose(count, np.round(count)) for count in counts)

    def simulator(self, point: Point) -> Any:
        from ...simulate.interpreter import Simulator

        for known, simulator in self._simulators:
            if same_point(known, point):
                return simulator
        self._simulators.append((point, simulator := Simulator(self._exprs, self.values(point), self._class)))
        return simulator

    def __call__(self, rng: np.random.Generator, **point: Any) -> Any:
        return self._draw(self.simulator(point), rng)


def limit_witness(
    exprs: Sequence[Any], values: Values, at: Point, read: Callable[[list[np.ndarray]], Any], draws: int = _DRAWS
) -> Witness:
    """`read` turns a few draws of each expression into what is claimed."""
    size = _open_size(sp.Tuple(*exprs), values, at)
    return Witness(exprs, values, lambda simulator, rng: read(simulator(draws, rng)), size)


def mean_witness(exprs: Sequence[Any], values: Values, at: Point) -> Witness:
    """For the means of scalars. A replicate averages over several draws of the vectors that cost little."""
    size = _open_size(sp.Tuple(*exprs), values, at)
    return Witness(exprs, values, lambda simulator, rng: simulator.means(_DRAWS, rng), size)


class ClaimMaker:
    """Adds claims of one kind: about the limit if a size is left open, and about the given sizes otherwise.

    At a given size a limit is an approximation, and is claimed as one.
    """

    def __init__(
        self, d: Document, witness: Witness, sizes: Sequence[int] | None, at: Point, over: Point, budget: int | None
    ) -> None:
        self._derivation, self._witness, self.grows = d, witness, witness.size is not None
        self._options: dict[str, Any] = {"at": at, "over": over, "budget": budget, "cost": _COST}
        self._options["approximate"], self.first = not self.grows, at
        if self.grows:
            if sizes is None:
                least = next((size for size in _FIRST_SIZES if witness.suits({**at, "p": size})), _FIRST_SIZES[0])
                sizes = [least * 2**k for k in range(4)]
            self._options["sizes"], self.first = sizes, {**at, "p": max(sizes)}

    @property
    def place(self) -> str:
        """The values at which results are shown, as the source of `Prose`."""
        return describe_values(self._derivation, self._witness.values(self.first)) or "the given parameters"

    def claim(self, name: str, subject: str, predict: Any, observe: Any, tolerance: float, scale: float) -> Exact:
        add = self._derivation.limit if self.grows else self._derivation.exact
        text = Prose(f"{subject}, against draws" + ("." if self.grows else " at the given size."))
        return add(
            name, text, predict, self._witness, observe=observe, tolerance=tolerance, scale=scale, **self._options
        )


def _values_at(values: Values, point: Point) -> Mapping[Any, Any]:
    """A mapping takes the parameters of the point as further values, by name."""
    return values(**arguments(values, point)) if callable(values) else {**values, **point}


def _open_size(whole: sp.Tuple, values: Values, at: Point) -> str | None:
    matrices = [node for node in nodes(whole) if node.is_Matrix]
    names = {symbol.name for size in _sizes(whole) for symbol in size.free_symbols}
    if callable(values) and (taken := arguments(values, dict.fromkeys(names | {"p"})).keys() - at):
        return _only(taken)
    given = {_name(key): value for key, value in _values_at(values, at).items()}
    arrays = {name for name, value in given.items() if isinstance(value, Blocks) or np.ndim(value)}
    implied = sp.Tuple(*(size for node in matrices if getattr(node, "name", "") in arrays for size in node.shape))
    formulas = sp.Tuple(*(value for value in given.values() if isinstance(value, sp.Expr)))
    names |= {symbol.name for symbol in formulas.free_symbols}
    names -= given.keys() | {symbol.name for symbol in implied.free_symbols}
    return _only(names) if names else None


def _sizes(expr: sp.Basic) -> set[sp.Expr]:
    return {sp.S(size) for node in nodes(expr) if node.is_Matrix for size in node.shape}


def _name(key: Any) -> str:
    return str(getattr(key, "name", key))


def _only(names: set[str]) -> str:
    if len(names) > 1 and "p" not in names:
        first, second, *_ = sorted(names)
        raise InputError(
            f"only one size may be left open, and the values give neither {first} nor {second}: "
            f"add one such as {second}: 2 * {first}"
        )
    return "p" if "p" in names else min(names)
