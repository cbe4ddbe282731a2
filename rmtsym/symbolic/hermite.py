"""Gaussian means and Hermite coefficients of a formula in t: in closed form where there is one, or else as a `Mean`."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from ..core.activations import t
from ..core.kinks import CORNERS, piece, switches
from ..core.laws import NORMAL
from ..core.mean import Mean

# The standard normal variable of the means that stay open.
z = sp.Symbol("z", real=True)
_ZERO, _ONE = sp.S.Zero, sp.S.One
# These stand for the caller's formulas, which are then never multiplied out.
_DEVIATION, _MEAN = sp.Dummy("s", positive=True), sp.Dummy("m", real=True)


class Bell(NamedTuple):
    """constant t^power exp(slope t - curvature t^2/2)."""

    constant: sp.Expr
    power: int
    slope: sp.Expr
    curvature: sp.Expr


def hermite_coefficient(function: sp.Expr, k: int, deviation: sp.Expr = _ONE, mean: sp.Expr = _ZERO) -> sp.Expr:
    """E function(mean + deviation z) He_k(z)/sqrt(k!), for standard normal z. The squares sum to E function^2."""
    s, m = deviation if deviation.is_Rational else _DEVIATION, mean if mean.is_Rational else _MEAN
    found = _mean(function * sp.expand(sp.hermite_prob(k, (t - m) / s)), s, m) / sp.sqrt(sp.factorial(k))
    if found.has(Mean) and m != 0:
        # In z the polynomial is short. In t it is spread over several means.
        found = Mean(function.xreplace({t: m + s * z}) * sp.hermite_prob(k, z), z, NORMAL) / sp.sqrt(sp.factorial(k))
    return found.xreplace({_DEVIATION: deviation, _MEAN: mean})


def gaussian_mean(function: sp.Expr, deviation: sp.Expr = _ONE, mean: sp.Expr = _ZERO) -> sp.Expr:
    """E function(mean + deviation z), for standard normal z and a positive `deviation`."""
    return hermite_coefficient(function, 0, deviation, mean)


@cache
def _mean(function: sp.Expr, deviation: sp.Expr, mean: sp.Expr) -> sp.Expr:
    if (closed := _closed(function, deviation, mean)) is not None:
        return sp.factor_terms(closed)
    if mean == 0:
        # Only the even part counts, and that is often elementary where the function is not: it is 1/2 for a sigmoid.
        even = sp.cancel(((function + function.xreplace({t: -t})) / 2).rewrite(sp.tanh, sp.exp))
        if even.is_polynomial(t):
            return _mean(even, deviation, mean)
    return Mean(function.xreplace({t: mean + deviation * z}), z, NORMAL)


def bells(function: sp.Expr) -> list[Bell] | None:
    """`function` as a sum of bells, none of which grows like exp(t^2), or None."""
    found, waves = [], [sp.sin, sp.cos, sp.sinh, sp.cosh]
    for term in filter(None, sp.Add.make_args(sp.expand(function.rewrite(waves, sp.exp)))):
        constant, rest = term.as_independent(t, as_Add=False)
        exponentials, others = sp.sift(sp.Mul.make_args(rest), lambda factor: isinstance(factor, sp.exp), binary=True)
        exponent, monomial = sp.Add(*(factor.exp for factor in exponentials)), sp.Mul(*others)
        if not (monomial.is_polynomial(t) and exponent.is_polynomial(t)) or sp.degree(exponent, t) > 2:
            return None
        if (curvature := -exponent.diff(t, 2)).is_nonnegative is not True:
            return None
        found.append(Bell(constant, int(sp.degree(monomial, t)), exponent.diff(t).subs(t, 0), curvature))
    return found


def _closed(function: sp.Expr, deviation: sp.Expr, mean: sp.Expr) -> sp.Expr | None:
    if (places := _kinks(function)) is None:
        return None
    if not places:
        if (smooth := _with_erf(piece(function, t, 0), deviation, mean)) is None or not smooth.has(sp.I):
            return smooth
        # Waves come in conjugate pairs.
        return sp.expand(smooth.replace(sp.exp, lambda x: sp.exp(x).expand(complex=True)), power_exp=False)
    total = _ZERO
    for lower, upper in pairwise([-sp.oo, *places, sp.oo]):
        inside = upper - 1 if lower == -sp.oo else lower + 1 if upper == sp.oo else (lower + upper) / 2
        terms = bells(piece(function, t, inside))
        # Between kinks, a wave would give error functions of complex numbers.
        if terms is None or any(bell.slope.has(sp.I) for bell in terms):
            return None
        total += sp.Add(*(_bell_mean(bell, deviation, mean, lower, upper) for bell in terms))
    return total


def _kinks(function: sp.Expr) -> list[sp.Expr] | None:
    """The places where a corner may change its branch, if each switch is piecewise linear with known numbers."""
    places: set[sp.Expr] = set()
    for corner in (part for part in sp.postorder_traversal(function) if isinstance(part, CORNERS)):
        for switch in switches(corner):
            if switch.free_symbols - {t}:
                return None
            # The inner corners come first, so between the places found so far this switch is smooth.
            ends = sorted(places) or [_ZERO]
            for inside in [ends[0] - 1, *((a + b) / 2 for a, b in pairwise(ends)), ends[-1] + 1]:
                line = piece(switch, t, inside)
                if (slope := line.diff(t)).has(t):
                    return None
                places |= {-line.subs(t, 0) / slope} if slope != 0 else set()
    return sorted(places)


def _tilted(bell: Bell, deviation: sp.Expr, mean: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Completing the square turns the exponential of `bell` into a weight, and another deviation and mean."""
    damping = 1 + bell.curvature * deviation**2
    exponent = (2 * bell.slope * mean + (bell.slope * deviation) ** 2 - bell.curvature * mean**2) / (2 * damping)
    weight = bell.constant * sp.exp(exponent) / sp.sqrt(damping)
    return weight, deviation / sp.sqrt(damping), (mean + bell.slope * deviation**2) / damping


def _bell_mean(bell: Bell, deviation: sp.Expr, mean: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """The part of its mean that comes from `lower` < t < `upper`."""
    weight, spread, centre = _tilted(bell, deviation, mean)
    # Integration by parts gives each moment from the last two, and the density at the ends.
    ends = [(end, sign, (end - centre) / spread) for end, sign in ((lower, 1), (upper, -1)) if end.is_finite]
    mass = int(lower == -sp.oo) + sp.Add(*(sign * sp.erfc(x / sp.sqrt(2)) / 2 for _, sign, x in ends))
    before, moment = _ZERO, mass
    for k in range(bell.power):
        edge = sp.Add(*(sign * end**k * sp.exp(-(x**2) / 2) for end, sign, x in ends)) / sp.sqrt(2 * sp.pi)
        before, moment = moment, centre * moment + k * spread**2 * before + spread * edge
    return weight * moment


def _with_erf(function: sp.Expr, deviation: sp.Expr, mean: sp.Expr) -> sp.Expr | None:
    """The mean of a sum of bells, each times a power of one error function of a line."""
    total = _ZERO
    for term in filter(None, sp.Add.make_args(sp.expand(function.rewrite(sp.erfc, sp.erf)))):
        others, steps = term.as_independent(sp.erf, as_Add=False)
        constant, steps = steps.as_independent(t, as_Add=False)
        if (terms := bells(constant * others)) is None or (steps != 1 and any(x.slope.has(sp.I) for x in terms)):
            return None
        for bell in terms:
            weight, spread, centre = _tilted(bell, deviation, mean)
            if (found := _erf_moment(bell.power, steps, spread, centre)) is None:
                return None
            total += weight * found
    return total


def _erf_moment(k: int, steps: sp.Expr, deviation: sp.Expr, mean: sp.Expr) -> sp.Expr | None:
    """E t^k steps. Stein's lemma, E t g = mean E g + deviation^2 E g', takes the powers of t off."""
    if k:
        rest = t ** (k - 1) * steps
        level, change = (_with_erf(g, deviation, mean) for g in (_ZERO if mean == 0 else rest, rest.diff(t)))
        return None if level is None or change is None else mean * level + deviation**2 * change
    step, power = steps.as_base_exp()
    if not isinstance(step, sp.erf) or (slope := step.args[0].diff(t)).has(t):
        return steps if steps == 1 else None
    level, spread2 = step.args[0].subs(t, mean), 2 * (slope * deviation) ** 2
    if power == 1:
        return sp.erf(level / sp.sqrt(1 + spread2))
    return 2 * sp.asin(spread2 / (1 + spread2)) / sp.pi if power == 2 and level == 0 else None
