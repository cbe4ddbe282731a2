"""The limit of a value as a parameter tends to 0 from above, where it has none at 0 itself.

A root of an analytic equation is a series in a fractional power of the parameter: the first power where the root is
simple, and the square root at a fold, such as p = n. So values at tiny parameters are extrapolated in its square root.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError, NotComputable
from ..core.pinned import Vanishing
from .digits import MAX_DIGITS

_SPARE_DIGITS = 25
# The decimal exponents between which the square root of the parameter is sampled. The last pair is for a fixed point
# that is too close to its fold to be solved at the others.
_NEAR, _NEARER, _FAR = (20, 30), (50, 70), (3, 6)
_PROBES = 1e-7, 1e-9, 1e-11, 1e-40, 1e-60  # parameters for a first look, in doubles

# At (the parameter, digits or None for doubles): a flat list of numbers.
Compute = Callable[[Any, int | None], Sequence[Any]]


def vanishing_symbol(symbols: Iterable[sp.Basic], given: Mapping[Any, Any], refusal: NotComputable) -> sp.Symbol:
    """The one of `symbols` that is 0. If there is none, the `refusal` stands."""
    zeros = [s for s in sp.ordered(symbols) if s.is_Symbol and not s.is_integer and not s.is_nonpositive]
    zeros = [s for s in zeros if s in given and not np.ndim(given[s]) and given[s] == 0]
    if len(zeros) > 1:
        raise NotComputable(
            f"{refusal}. No limit is taken, since {_name(zeros[0])} and {_name(zeros[1])} are both 0 and their order "
            "may matter: give one of them a positive value, or write 0 for it in the formula"
        )
    if not zeros:
        raise refusal
    return zeros[0]


def limit_at_zero(compute: Compute, symbol: sp.Symbol, digits: int | None, refusal: NotComputable) -> list[sp.Expr]:
    """The limits, as exact numbers that are right beyond `digits`. `refusal` says why 0 itself would not do."""
    rough = _in_doubles(compute)
    if _diverges(rough):
        raise _no_limit(symbol, "it diverges", refusal)
    if digits is None and _has_settled(rough):
        return [*map(_exact, rough[_PROBES[-1]].tolist())]
    wanted, reason = (digits or 16) + 4, "its values do not settle"
    limits: list[sp.Expr | None] = []
    for exponents in _NEAR, _NEARER, _FAR:
        roots = _places(*exponents, wanted)
        try:
            rows = [[*map(_exact, compute(root**2, min(wanted + _SPARE_DIGITS, MAX_DIGITS)))] for root in roots]
        except NotComputable:
            if exponents == _FAR and not limits:
                raise refusal from None
            continue
        except InputError as error:
            raise NotComputable(f"{refusal}. Its limit at {_name(symbol)} = 0 needs digits, and {error}") from None
        columns = list(zip(*rows, strict=True))
        limits = [_limit(roots, column, wanted, exponents) for column in columns]
        if None not in limits:
            return limits
        if any(abs(column[-1]) > 1.05 * abs(column[0]) for column in columns):
            reason = "it diverges"
        if exponents == _NEARER:
            break
    raise _no_limit(symbol, reason, refusal)


def _no_limit(symbol: sp.Symbol, reason: str, refusal: NotComputable) -> NotComputable:
    return NotComputable(f"there is no finite limit as {_name(symbol)} tends to 0: {reason}. At 0 itself, {refusal}")


def _name(symbol: sp.Symbol) -> str:
    return str(symbol.name.rpartition("=")[0] if isinstance(symbol, Vanishing) else symbol.name)


def _in_doubles(compute: Compute) -> dict[float, Any]:
    """The values at the probes, as far down as there are any."""
    found = {}
    with suppress(NotComputable):
        for place in _PROBES:
            found[place] = np.array(compute(place, None))
    return found


def _diverges(rough: dict[float, Any]) -> bool:
    """Whether a value grows as one power all the way. What cancellation leaves in doubles grows at the end only."""
    if len(rough) < 3:
        return False
    with np.errstate(all="ignore"):
        powers = np.diff(np.log(abs(np.array([*rough.values()]))), axis=0) / np.diff(np.log([*rough]))[:, None]
        return bool(((powers.max(axis=0) < -0.1) & (np.ptp(powers, axis=0) < 0.02)).any())


def _has_settled(rough: dict[float, Any]) -> bool:
    """Terms that cancel in doubles leave a false constant, but not the one that larger parameters approach."""
    if len(rough) < len(_PROBES):
        return False
    far, near, _, tiny, limit = rough.values()
    noise = 1e-13 * abs(limit)
    return bool(((abs(tiny - limit) < noise) & (abs(near - limit) <= 0.02 * abs(far - limit) + noise)).all())


def _places(first: int, last: int, digits: int) -> list[sp.Rational]:
    """Each place gains about `first` digits."""
    exponents = np.linspace(first, last, max(math.ceil((digits + 4) / first), 2) + (3 if first < 10 else 1))
    return [sp.Rational(round(10 ** (4 - x % 1)), 10 ** (4 + int(x))) for x in exponents.tolist()]


def _exact(number: Any) -> sp.Expr:
    real, imaginary = sp.sympify(number, strict=True).as_real_imag()
    return sp.Rational(real) + sp.I * sp.Rational(imaginary)


def _limit(roots: Sequence[Any], values: Sequence[sp.Expr], digits: int, exponents: tuple[int, int]) -> sp.Expr | None:
    if any(value.has(sp.I) for value in values):
        real, imaginary = (_limit(roots, [*map(part, values)], digits, exponents) for part in (sp.re, sp.im))
        return None if real is None or imaginary is None else real + sp.I * imaginary
    tolerance, size = sp.Rational(1, 10**digits), abs(values[-1])
    changes = [abs(b - a) for a, b in pairwise(values)]
    if changes[-1] > changes[0] + size * tolerance / 10 ** (_SPARE_DIGITS - 3):
        return None  # a term that grows, however small it still is
    first, second = _extrapolated(roots, values, 10 ** (2 * digits + 200))
    if abs(first - second) <= tolerance * abs(second):
        return second
    # A positive power, perhaps times a logarithm, falls by about the same factor from each place to the next.
    is_power = (
        exponents == _NEARER
        and size * 1000 < abs(values[0])
        and size * abs(values[0]) < 2 * abs(values[1] * values[-2])
    )
    return sp.S.Zero if is_power or (exponents == _FAR and abs(first) + abs(second) < tolerance * size) else None


def _extrapolated(roots: Sequence[Any], values: Sequence[sp.Expr], fineness: int) -> list[sp.Expr]:
    """Neville's scheme, on all the values but the last and on all but the first."""
    unit, table = (min(filter(None, map(abs, values)), default=sp.S.One)) / fineness, list(values)
    for gap in range(1, len(values) - 1):
        pairs = zip(pairwise(table), roots, roots[gap:], strict=False)
        table = [(a * new - b * old) / (a - b) // unit * unit for (old, new), a, b in pairs]
    return table
