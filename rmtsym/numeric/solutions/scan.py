"""The roots of a formula in a positive variable, from samples of it. This is a search, and not a proof.

Samples are added until each lies on a line with its neighbours, either as they are or on logarithmic axes. Next to a
double root, or two close ones, neither holds at any scale, so the samples crowd in until they part the roots.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import Any

import gmpy2

from .subdivision import OFFSET, Span

_POSITIVE = [k / 3 for k in range(1, 10)] + [4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 60, 90, 150, 220]
GRID = sorted(OFFSET * 10.0**exponent for exponent in (0, *_POSITIVE, *(-k for k in _POSITIVE)))
_BEND = 0.15  # how far a sample may lie off the line
_POLE, _MULTIPLE = 1e-12, 1e-45  # the relative widths at which a pole or a jump, and a multiple root, are taken for one
_EDGE = 1e-6  # and the edge of the formula's domain, unless intervals suspect a root there
_MOST_SAMPLES = 3000

# Values right to two digits, as multiprecision numbers for their range. NaN is undefined, and None not to be had.
Sample = Callable[[Sequence[Fraction]], list[Any]]


@dataclass
class Findings:
    """`roots` are brackets of simple ones. At a place in `breaks` the sign changes without a root, and at one in
    `multiple` the formula touches 0. It `vanishes` if it is 0 along a stretch, and `has_pole` if one was seen."""

    roots: list[tuple[Fraction, Fraction]] = field(default_factory=list)
    breaks: list[Fraction] = field(default_factory=list)
    multiple: list[Fraction] = field(default_factory=list)
    vanishes: bool = False
    has_pole: bool = False
    is_complete: bool = True


def scanned(sample: Sample, span: Span) -> Findings:
    new = [Fraction(place) for place in (span[0], *(x for x in GRID if span[0] < x < span[1]), span[1])]
    while len(new) < 9:
        new = sorted([*new, *(_between(a, b) for a, b in pairwise(new))])
    known: dict[Fraction, Any] = {}
    found = Findings()
    while new:
        known |= zip(new, sample(new), strict=True)
        if sum(value == 0 for value in known.values()) > 1:
            return Findings(vanishes=True)
        x = sorted(place for place, value in known.items() if value is not None and value != 0)
        found, panels = _read(x, [known[place] for place in x], is_narrow(span))
        new = [place for k in sorted(panels) if (place := _between(x[k], x[k + 1])) not in known]
        found.is_complete = not panels
        if len(found.roots) > 1 or len(known) > _MOST_SAMPLES:
            break
    return found


def is_narrow(span: Span) -> bool:
    return span[1] < span[0] * (1 + 1e-8)


def _read(x: list[Fraction], f: list[Any], is_suspect: bool) -> tuple[Findings, set[int]]:
    """What the samples show so far, and the panels that need one more."""
    found, panels = Findings(), set()
    widths = [float((b - a) / b) for a, b in pairwise(x)]
    defined = [value == value for value in f]
    bent = {
        k for k in range(1, len(x) - 1) if all(defined[k - 1 : k + 2]) and bends(x[k - 1 : k + 2], f[k - 1 : k + 2])
    }
    for k, width in enumerate(widths):
        if defined[k] != defined[k + 1]:
            last, earlier = (k, k - 1) if defined[k] else (k + 1, k + 2)
            if width > (_MULTIPLE if is_suspect else _EDGE):
                panels.add(k)
            elif is_suspect and 0 <= earlier < len(f) and abs(f[last]) < (1 - 1e-6) * abs(f[earlier]):
                found.multiple.append(x[k])
        if not (defined[k] and defined[k + 1]):
            continue
        is_bent, crosses = bool({k, k + 1} & bent), (f[k] > 0) != (f[k + 1] > 0)
        if crosses and not is_bent and width < 0.3:
            found.roots.append((x[k], x[k + 1]))
        elif is_bent or crosses:
            outer = [abs(f[j]) for j in (max(k - 3, 0), min(k + 4, len(f) - 1))]
            dips = 2 * min(abs(f[k]), abs(f[k + 1])) < min(outer)
            if width > (_MULTIPLE if dips or (crosses and is_suspect and not all(defined)) else _POLE):
                # Of two panels at a bend, one that is far narrower than the other is not the cause.
                if crosses or 3 * width > max(widths[max(k - 1, 0) : k + 2]):
                    panels.add(k)
                continue
            found.has_pole |= max(abs(f[k]), abs(f[k + 1])) > 2 * max(outer)
            if dips or crosses:
                (found.multiple if dips else found.breaks).append(x[k])
    return found, panels


def bends(x: list[Any], f: list[Any]) -> bool:
    """Whether the middle one of three samples, at positive places, lies off the line through the others."""
    share = float((x[1] - x[0]) / (x[2] - x[0]))
    if x[2] < 4 * x[0]:
        if abs(f[1] - f[0] - share * (f[2] - f[0])) <= _BEND * min(abs(f[1] - f[0]), abs(f[2] - f[1])):
            return False
    else:
        share = (math.log(x[1]) - math.log(x[0])) / (math.log(x[2]) - math.log(x[0]))
    if not (f[0] > 0) == (f[1] > 0) == (f[2] > 0):
        return True
    first, middle, last = (gmpy2.log(abs(value)) for value in f)
    # An exponential bends on logarithmic axes at every scale, but it does so in its steady fall.
    steady = min(abs(middle - first), abs(last - middle)) if (middle - first) * (last - middle) > 0 else 0
    return bool(abs(middle - first - share * (last - first)) > _BEND and steady < 30)


def _between(a: Fraction, b: Fraction) -> Fraction:
    """A double while there is room for one, since doubles are the quick way."""
    if b > 2 * a:
        return Fraction(math.sqrt(a) * math.sqrt(b))
    middle = (a + b) / 2
    return Fraction(float(middle)) if (b - a) * 10**14 > b else middle
