"""What each kind of method of `RobustKernel` returns, for a type checker. The decorators change nothing."""

# A number is also an ArrayLike, and the first signature that fits is the one meant.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...numeric.digits import Digits

if TYPE_CHECKING:
    from ...numeric.enclosure.interval import Enclosure

Number = str | float | Fraction | Decimal | Digits | np.integer[Any] | np.floating[Any]
Floats = NDArray[np.float64]
Objects = NDArray[np.object_]
Estimate_co = TypeVar("Estimate_co", covariant=True)
Proof_co = TypeVar("Proof_co", covariant=True)


class Value(Protocol[Estimate_co, Proof_co]):
    @overload
    def __call__(self, digits: int | None = None, certify: Literal[False] = False) -> Estimate_co: ...
    @overload
    def __call__(self, digits: int | None, certify: Literal[True]) -> Proof_co: ...
    @overload
    def __call__(self, *, certify: Literal[True]) -> Proof_co: ...
    @overload
    def __call__(self, digits: int | None = None, certify: bool = False) -> Estimate_co | Proof_co: ...


class AtStrength(Protocol):
    @overload
    def __call__(self, strength: Number, digits: int | None = None, certify: Literal[False] = False) -> Digits: ...
    @overload
    def __call__(self, strength: Number, digits: int | None, certify: Literal[True]) -> "Enclosure": ...
    @overload
    def __call__(self, strength: Number, *, certify: Literal[True]) -> "Enclosure": ...
    @overload
    def __call__(self, strength: Number, digits: int | None = None, certify: bool = False) -> "Digits | Enclosure": ...
    @overload
    def __call__(self, strength: ArrayLike, digits: None = None, certify: Literal[False] = False) -> Floats: ...
    @overload
    def __call__(self, strength: ArrayLike, digits: int | None = None, certify: bool = False) -> Floats | Objects: ...


def value(method: Callable[..., Any]) -> "Value[Digits, Enclosure]":
    return method


def intervals(method: Callable[..., Any]) -> "Value[list[tuple[Digits, Digits]], list[tuple[Enclosure, Enclosure]]]":
    return method


def at_strength(method: Callable[..., Any]) -> AtStrength:
    return method
