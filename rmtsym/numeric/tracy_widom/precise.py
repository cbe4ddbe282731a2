"""The laws to any digits. Each function is one run of `digits.confirmed`, and takes and gives Arb's numbers."""

import math
from functools import lru_cache

from flint import arb

from ...core.errors import NotComputable
from ...core.exclusive import arb_precision
from ..digits import Effort
from .doubles import stretch
from .painleve import HastingsMcLeod, LogLaw, log_law, lost_nats

MOST_WORKING_DIGITS = 700
_FARTHEST = 1e5  # the upper tail there is near the least number that MPFR holds

_solution = lru_cache(maxsize=16)(HastingsMcLeod)


def at(beta: int, x: arb, effort: Effort) -> LogLaw:
    """-log F and F'/F at x."""
    digits, s = effort.numbers.digits, float(x) * stretch(beta)
    # Nearby points share one solution.
    lowest = 4 * math.floor(min(max(s, -_FARTHEST), 0) / 4) - 1
    if s > _FARTHEST:
        raise NotComputable(f"with digits, x is at most {_FARTHEST / stretch(beta):,.0f}")
    if digits + lost_nats(lowest) / math.log(10) > MOST_WORKING_DIGITS:
        raise NotComputable(
            f"the Tracy-Widom law is worked out to at most {MOST_WORKING_DIGITS} digits, of which the lower tail "
            f"loses 0.41 |x|^(3/2); ask for fewer digits, or for a point nearer the centre"
        )
    solution = _solution(digits, lowest)
    with arb_precision(solution.bits):
        scale = arb(2).sqrt() if beta == 4 else 1
        depth, rate = log_law(beta, solution.at(x * scale))
        return LogLaw(depth, rate * scale)


def point(beta: int, depth: arb, guess: float, effort: Effort) -> arb:
    """The x at which -log F is `depth`, by Newton's method on log(-log F), which is concave."""
    x = arb(guess)
    for _ in range(60):
        found = at(beta, x, effort)
        step = (found.depth / depth).log() * found.depth / found.rate
        x = (x + step).mid()
        if abs(step.mid()) <= arb(10) ** -effort.numbers.digits * (1 + abs(x)):
            return x
    raise NotComputable("Newton's method did not settle on this quantile")


def moments(beta: int, effort: Effort) -> tuple[arb, arb]:
    """The mean and the variance by the trapezoid rule.

    The density is entire and grows as exp(|Im s|^3/6) at most, so the step h has the error exp(-(4 pi/h)^(3/2)/3).
    """
    nats = effort.numbers.digits * math.log(10) + 10
    step = 4 * math.pi / (3 * nats) ** (2 / 3) / (1.2 * effort.fineness * stretch(beta))
    lower, upper = (24 * nats) ** (1 / 3) + 2, (1.5 * nats) ** (2 / 3)
    first, second = arb(0), arb(0)
    for k in range(-int(lower / stretch(beta) / step), int(upper / stretch(beta) / step)):
        x = arb(step) * k
        depth, rate = at(beta, x, effort)
        mass = rate * (-depth).exp() * step
        first, second = first + mass * x, second + mass * x * x
    return first, second - first * first
