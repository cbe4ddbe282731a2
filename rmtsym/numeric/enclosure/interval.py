"""The proved interval that users get, and the loop that raises the precision until it is as tight as they asked."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import Any, TypeVar

from flint import arb

from ...core.errors import InputError, NotComputable
from ...core.parse import exact
from ...core.results import Result
from ...core.steps import Step, Steps
from ..digits import Digits, check_digits
from .balls import Balls, sign

MAX_DIGITS = 200
_MAX_EXPONENT = 300_000  # binary
_MARGINS = ((0, 5), (6, 8), (32, 10), (70, 25))  # extra digits, and guard digits

Proof = TypeVar("Proof")


class Unproved(NotComputable):
    """A step of a proof failed at this precision. It may succeed at a higher one."""


@dataclass(frozen=True, repr=False)
class Enclosure(Result):
    """An interval that is proved to hold the true value. Its ends are exact decimals, rounded outwards."""

    lower: Decimal
    upper: Decimal
    steps: Steps = field(default=Steps(), compare=False)

    @classmethod
    def exactly(cls, value: int | float, steps: Iterable[Step] = ()) -> "Enclosure":
        """For 0, 1/2 and infinity."""
        return cls(Decimal(value), Decimal(value), Steps(steps))

    @classmethod
    def of(cls, ball: arb, digits: int, steps: Iterable[Step] = ()) -> "Enclosure":
        """`ball`, to `digits` significant digits. The ends then differ by at most two units in the last place."""
        if not (ball.is_finite() and ball.rad() * 10 ** (digits + 1) <= ball.abs_lower()):
            raise Unproved("the interval stays wider than was asked")
        return cls(
            rounded(ball.lower(), digits, ROUND_FLOOR), rounded(ball.upper(), digits, ROUND_CEILING), Steps(steps)
        )

    def ends(self) -> list[str]:
        """Both ends as decimal strings, or "inf"."""
        return [str(Digits(end)) for end in (self.lower, self.upper)]

    def __contains__(self, value: Any) -> bool:
        """Exactly. Text and floats stand for the decimals that they show."""
        number = value.decimal if isinstance(value, Digits) else value
        if number == math.inf or self.lower.is_infinite():
            return bool(number == math.inf and self.upper.is_infinite())
        if isinstance(number, Decimal):
            return self.lower <= number <= self.upper
        number = exact(number, "the value")
        return sign(number - Fraction(self.lower)) >= 0 >= sign(number - Fraction(self.upper))

    def __float__(self) -> float:
        return (
            float(self.lower) if self.lower == self.upper else float((Fraction(self.lower) + Fraction(self.upper)) / 2)
        )

    def __repr__(self) -> str:
        return f"[{', '.join(self.ends())}]"

    def latex(self) -> str:
        return rf"\left[{Digits(self.lower).latex()},\ {Digits(self.upper).latex()}\right]"


def rounded(point: arb, digits: int, rounding: str) -> Decimal:
    """An exact binary number as a decimal. Division in `decimal` rounds correctly, in the direction given."""
    mantissa, exponent = map(int, point.man_exp())
    if abs(exponent) > _MAX_EXPONENT:
        raise NotComputable(f"a value of about {point.str(3, radius=False)} is too extreme to certify")
    context = Context(digits, rounding, MIN_EMIN, MAX_EMAX)
    return context.divide(mantissa << max(exponent, 0), 1 << max(-exponent, 0))


@dataclass(frozen=True)
class Attempt:
    """One try at a proof. `extra` digits may cancel in the result. Each stage before it may lose `guard` digits."""

    digits: int
    extra: int
    guard: int

    def accuracy(self, stage: int) -> int:
        """The digits to work to, `stage` stages before the result."""
        return self.digits + self.extra + stage * self.guard

    def width(self, stage: int) -> arb:
        return (arb(10) ** -self.accuracy(stage)).mid()

    def balls(self) -> Balls:
        """Twice the digits, since a distance to a pole or to the end of a support can be as small as the tolerance."""
        return Balls(2 * self.accuracy(2) + 20)


def proved(name: str, prove: Callable[[Attempt, Balls], Proof], digits: int) -> Proof:
    """The result of the first attempt at which `prove` succeeds."""
    if (digits := check_digits(digits)) > MAX_DIGITS:
        raise InputError(f"an enclosure can have at most {MAX_DIGITS} digits, not {digits:,}")
    for extra, guard in _MARGINS:
        attempt = Attempt(digits, extra, guard)
        balls = attempt.balls()
        try:
            with balls.active():
                return prove(attempt, balls)
        except Unproved as failure:
            reason = str(failure)
    raise NotComputable(f"{name} could not be certified to {digits} digits: {reason}")
