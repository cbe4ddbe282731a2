"""The smooth pieces of a loss, with derivatives that are safe in doubles, and the proof that each is convex."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import erfcx

from ...core.accurate import in_balls
from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.kinks import HALF_LINE, Kink, pieces
from ...core.losses import t
from ...core.zeros import Search, Undefined, Unresolved, Zero, between, inside

_SIZE = sp.Dummy("size", positive=True)
_MOST_FACTORED = 150  # operations in a derivative that is factored, so that its terms do not cancel
_MOST_PIECES, _MOST_CUTS = 60, 150


class Log1p(sp.Function):
    """log(1 + x), which keeps the digits of a small x."""

    @staticmethod
    def on_arrays(numbers: Any, x: Any) -> Any:
        return numbers.log1p(x)


class Erfcx(sp.Function):
    """exp(x^2) erfc(x), for x >= 0."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 2 * self.args[0] * self - 2 / sp.sqrt(sp.pi)

    @staticmethod
    def on_arrays(numbers: Any, x: Any) -> Any:
        if numbers is DOUBLES:
            return erfcx(x)
        return np.frompyfunc(lambda at: in_balls(lambda _, y: (y * y).exp() * y.erfc(), numbers, at), 1, 1)(x)


class Piece(NamedTuple):
    """From `lower` to `upper` the loss is `formula`. It starts at a root of `start`, unless that is None, at -inf.

    `forms` are its value, slope and curvature. If it is not `proved` convex, the sign of the curvature is open.
    """

    lower: float
    upper: float
    start: sp.Expr | None
    formula: sp.Expr
    forms: tuple[sp.Expr, sp.Expr, sp.Expr]
    proved: bool

    @property
    def is_quadratic(self) -> bool:
        return not self.forms[2].has(t)

    def kink(self, values: Mapping[sp.Symbol, sp.Expr]) -> Kink:
        return Kink(self.lower, sp.S(self.start).xreplace(values), t)


def smooth_pieces(loss: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> list[Piece]:
    """The pieces in increasing order, at these `values` of the parameters. No exponent changes sign inside one."""
    try:
        found = [*reversed(list(_half(loss, values, -1))), *_half(loss, values, 1)]
    except Undefined:
        raise InputError(f"the loss must be real and finite for every t, and {loss} is not") from None
    except Unresolved:
        raise NotComputable(f"the kinks of {loss} could not be found: its terms cancel, or it is not real") from None
    if len(found) > _MOST_PIECES:
        raise InputError(f"a loss has at most {_MOST_PIECES} smooth pieces, and this one has {len(found)}")
    return found


def _half(loss: sp.Expr, values: Mapping[sp.Symbol, sp.Expr], side: int) -> Iterator[Piece]:
    """Outwards from 0."""
    search, back = Search(_SIZE, values), {_SIZE: side * t}
    parts: list[tuple[float, float, Zero | None, sp.Expr]] = []
    for lower, upper, formula, kink in pieces(_on_half_line(loss, side), search, *HALF_LINE):
        arguments = [*_exponents(formula), *(tail.args[0] for tail in _tails(formula))]
        zeros = [zero for argument in arguments for zero in search.zeros(argument, lower, upper)]
        parts += [(a, b, zero or kink, formula) for a, b, zero in between(zeros, lower, upper)]
    ends = [(side * zero.upper, zero.factor.xreplace(back)) if zero else (0.0, t) for _, _, zero, _ in parts]
    ends.append((side * math.inf, None))
    for k, (lower, upper, _, formula) in enumerate(parts):
        sign = partial(search.sign_at, place=inside(lower, upper))
        scaled = formula.xreplace({tail: _scaled(tail, sign(tail.args[0])) for tail in _tails(formula)})
        forms = _forms(scaled, tuple((u, sign(u)) for u in _exponents(scaled)), side)
        (first, start), (last, _) = ends[k : k + 2][::side]
        proved = _is_convex(formula, forms[2], search, lower, upper, side)
        yield Piece(first, last, start, formula.xreplace(back), forms, proved)


@lru_cache(maxsize=256)
def _on_half_line(loss: sp.Expr, side: int) -> sp.Expr:
    loss = loss.replace(sp.tanh, lambda u: (1 - sp.exp(-2 * u)) / (1 + sp.exp(-2 * u)))
    loss = loss.replace(lambda part: isinstance(part, sp.cosh | sp.sinh), lambda part: part.rewrite(sp.exp))
    return loss.xreplace({t: side * _SIZE})


def _exponents(formula: sp.Expr) -> list[sp.Expr]:
    powers = (part for part in formula.atoms(sp.exp) if part.has(_SIZE) and not part.exp.has(sp.exp))
    return sorted((part.exp for part in powers), key=sp.default_sort_key)


def _tails(formula: sp.Expr) -> set[sp.Expr]:
    """The error functions under a logarithm, as in the probit loss, where their distance from 1 matters."""
    return {tail for log in formula.atoms(sp.log) for tail in log.atoms(sp.erf, sp.erfc) if tail.has(_SIZE)}


def _scaled(tail: sp.Expr, sign: int) -> sp.Expr:
    erf = sign * (1 - sp.exp(-(tail.args[0] ** 2)) * Erfcx(sign * tail.args[0]))
    return erf if isinstance(tail, sp.erf) else 1 - erf


def _is_convex(formula: sp.Expr, curvature: sp.Expr, search: Search, lower: float, upper: float, side: int) -> bool:
    """True if that is shown, and False if nothing is."""
    if curvature.has(Erfcx):
        return False
    search = Search(_SIZE, search.constants, most_cuts=_MOST_CUTS)
    for part in formula.atoms(sp.log, sp.Pow):
        has_branches = isinstance(part, sp.log) or not part.exp.is_Integer
        if has_branches and any(sign <= 0 for sign, _ in search.signs(part.args[0], lower, upper)):
            raise Undefined(lower)
    try:
        signs = search.signs(
            curvature.xreplace({t: side * _SIZE}).replace(Log1p, lambda x: sp.log(1 + x)), lower, upper
        )
    except Undefined:
        raise
    except Unresolved:
        return False
    if places := [side * place for sign, place in signs if sign < 0]:
        raise not_convex(f"its second derivative is negative at t = {places[0]:.4g}")
    return True


def not_convex(reason: str) -> NotComputable:
    return NotComputable(
        f"the loss is not convex: {reason}. It may have many local minima, which leaving one point out does not "
        "describe; take a convex loss"
    )


@lru_cache(maxsize=512)
def _forms(formula: sp.Expr, signs: tuple[tuple[sp.Expr, int], ...], side: int) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Each exponential is a power of a small one, so that a quotient or a logarithm of them cannot overflow."""
    exponents: dict[sp.Expr, sp.Dummy] = {}
    masks = {}
    for exponent, sign in sorted(signs, key=lambda pair: abs(pair[0].as_content_primitive()[0])):
        small = sp.expand(-exponent if sign > 0 else exponent)
        unit = next((other for other in exponents if sp.cancel(small / other).is_Integer), small)
        masks[sp.exp(exponent)] = exponents.setdefault(unit, sp.Dummy(positive=True)) ** sp.cancel(exponent / unit)

    def logarithm(argument: sp.Expr) -> sp.Expr:
        above, below = sp.fraction(sp.together(argument))
        constant, rest = sp.expand(above).as_independent(_SIZE, *exponents.values(), as_Add=True)
        is_split = constant.is_positive and below.is_positive
        scale = sp.expand_log(sp.log(constant / below if is_split else argument))
        scale = scale.xreplace({sp.log(mask): u for u, mask in exponents.items()})
        return Log1p(rest / constant) + scale if is_split else scale

    def derivative(expr: sp.Expr) -> sp.Expr:
        found = side * (expr.diff(_SIZE) + sum(expr.diff(mask) * mask * u.diff(_SIZE) for u, mask in exponents.items()))
        is_short = sp.count_ops(found) <= _MOST_FACTORED and all(
            abs(x.exp) < 30 for x in found.atoms(sp.Pow) if x.exp.is_number
        )
        return min(sp.factor(found), sp.factor(sp.expand(found)), key=sp.count_ops) if is_short else found

    masked = formula.xreplace(masks)
    # Terms that cancel are best factored together, and those that are convex each by themselves.
    groupings = dict.fromkeys([(masked,), sp.Add.make_args(masked)])
    slopes = ([*map(derivative, terms)] for terms in groupings)
    pairs = ((sp.Add(*terms), sp.Add(*map(derivative, terms))) for terms in slopes)
    slope, curvature = min(pairs, key=lambda pair: sp.count_ops(pair[1]))
    back = {mask: sp.exp(u) for u, mask in exponents.items()}
    forms = masked.replace(sp.log, logarithm), slope, curvature
    value, slope, curvature = (form.xreplace(back).xreplace({_SIZE: side * t}) for form in forms)
    return value, slope, curvature
