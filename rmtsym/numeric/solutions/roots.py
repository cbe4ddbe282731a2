"""The root of a solution at given values. It is found once, however many passes and formulas ask for it."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from ...core.checks import nodes
from ...core.errors import InputError, NotComputable
from ...core.solution import Solution
from ...core.values import Blocks, Values
from .intervals import Interval
from .line import LineRoot
from .setting import Pass, Setting, shown
from .system import SystemRoot


class NoSingleRoot(NotComputable):
    """An equation has no root in its range, or several, or one that cannot be computed."""


class Root:
    """The values of all the unknowns of `node`."""

    def __init__(self, node: Solution, values: Values, one_pass: Pass) -> None:
        self._node, self._setting = node, setting_at(values, one_pass)
        self._digits, self._numbers, self._is_exact = 0, list[Fraction](), False
        with self._named():
            self._solver = (LineRoot if len(node.unknowns) == 1 else SystemRoot)(self._setting, node)

    def interval(self, index: int) -> Interval:
        """As tight as doubles allow, even if they cancel in the equation."""
        with self._named():
            found = self._solver.intervals()[index].map(lambda end: np.ravel(end)[0])
        if not found.is_within(1e-11):
            with suppress(InputError):  # a full matrix that is too large for digits
                return Interval.about(np.float64(self.to_digits(index, 18)[0]))
        return found

    def to_digits(self, index: int, digits: int) -> tuple[sp.Rational, bool]:
        """The number, and whether it is exact."""
        if digits > self._digits and not self._is_exact:
            with self._named():
                self._numbers, self._digits = self._solver.to_digits(digits), digits
            self._recognise()
        return sp.Rational(*self._numbers[index].as_integer_ratio()), self._is_exact

    def _recognise(self) -> None:
        """A root that is a short fraction is shown to be that, so that kappa - 1 can be 0."""
        short = [number.limit_denominator(10 ** (self._digits // 3)) for number in self._numbers]
        if all(abs(a - b) * 10 ** (self._digits - 2) <= abs(b) for a, b in zip(short, self._numbers, strict=True)):
            with suppress(NotComputable):
                point = dict(zip(self._node.unknowns, short, strict=True))
                residuals, is_rounded = self._setting.at(self._node.equations, point, self._digits)
                if not (is_rounded or any(residuals)):
                    self._numbers, self._is_exact = short, True

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except NoSingleRoot:
            raise
        except NotComputable as error:
            unknowns = zip(self._node.unknowns, self._node.ranges, strict=True)
            names = " and ".join(f"{unknown.name} in {shown(ends)}" for unknown, ends in unknowns)
            raise NoSingleRoot(f"cannot solve for {names} at these values: {error}") from None


def setting_at(values: Values, one_pass: Pass) -> Setting:
    return Setting(values, one_pass, partial(_interval, one_pass=one_pass))


def _interval(node: Solution, values: Values, one_pass: Pass) -> Interval:
    return root_of(node, values, one_pass).interval(int(node.index))


def root_of(node: Solution, values: Values, one_pass: Pass) -> Root:
    first = node.system[0]
    return _solved(first, _Frozen({key: values[key] for key in _needs(first)}), one_pass)


@lru_cache(maxsize=256)
def _needs(node: Solution) -> tuple[Any, ...]:
    """The keys of the values on which it depends, the sizes of its matrices included."""
    sizes = sp.Tuple(*(size for part in nodes(node) if part.is_Matrix for size in part.shape))
    functions = sorted({call.name for call in node.atoms(AppliedUndef)})
    return (*sp.ordered(node.free_symbols | sizes.free_symbols), *functions)


class _Frozen:
    """Values that are compared by their contents."""

    def __init__(self, values: dict[Any, Any]) -> None:
        self.values, self._key = values, tuple(map(_contents, values.values()))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Frozen) and self._key == other._key


def _contents(value: Any) -> Hashable:
    if isinstance(value, Blocks):
        return _contents(value.blocks), tuple(value.counts)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, tuple(value.flat) if value.dtype == object else value.tobytes()
    return type(value).__name__, value


@lru_cache(maxsize=16)
def _solved(node: Solution, frozen: _Frozen, one_pass: Pass) -> Root:
    # The user may change an array later, while this root still needs it.
    kept = {key: deepcopy(x) if isinstance(x, np.ndarray | Blocks) else x for key, x in frozen.values.items()}
    return Root(node, Values(kept), one_pass)
