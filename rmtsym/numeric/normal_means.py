"""Means over one or two standard normal numbers, by the tanh-sinh rule between the kinks of the integrand."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.errors import NotComputable
from ..core.program import Program
from ..symbolic.normal_mean import NormalMean
from .precision import Multiprecision

_MOST_NODES = {True: 30_000_000, False: 3_000_000}  # in doubles, and with digits
_WIDEST = 150
# The branches of each kinked function.
_BRANCHES = {sp.Abs: lambda u: (u, -u), sp.sign: lambda _: (1, -1), sp.Heaviside: lambda *_: (0, 1)}
_BRANCHES |= dict.fromkeys((sp.Min, sp.Max), lambda *args: args)


def normal_mean(mean: NormalMean, numbers: Arithmetic) -> Any:
    """The value of a mean whose integrand holds nothing but numbers and its variables."""
    variables = mean.bound_symbols
    program, lines = Program([mean.integrand], variables), _lines(mean.integrand, variables)
    tolerance, nats = 1000 * numbers.epsilon, numbers.digits * math.log(10)
    reach, step, last = math.sqrt(2 * nats) + 2, 4 / nats, None
    while reach < _WIDEST:
        with numbers.active():
            points, weights, far = _grid(lines, len(variables), reach, step, numbers)
            terms = program(numbers, *points)[0] * weights
            if numbers is DOUBLES and not np.isfinite(terms).all():
                # exp overflows in doubles long before log(1 + exp) does.
                return complex(normal_mean(mean, Multiprecision(numbers.digits)))
            total, size = terms.sum(), abs(terms).sum()
            if not size > abs(terms[far]).sum() / tolerance and (size or reach < 38):
                reach *= 1.5
                continue
            # Halving the step squares the error, at the least to the power 3/2.
            if last is not None and abs(total - last) <= tolerance ** (2 / 3) * size:
                return total
        step, last = step / 2, total
    raise NotComputable(f"the mean over a new point diverges: {mean}")


def _grid(
    lines: Sequence[Sequence[sp.Expr]], dimension: int, reach: float, step: float, numbers: Arithmetic
) -> tuple[list[Any], Any, Any]:
    """The nodes of each variable, their weights, and which of them are close to the ends of the range."""
    count = math.ceil(math.asinh(numbers.digits * math.log(10) / math.pi + 2) / step)
    growth = numbers.exp(numbers.array(np.arange(-count, count + 1) * 1.0) * numbers.convert(step))
    pi = numbers.convert(sp.pi)
    share = 1 / (1 + numbers.exp(-pi * (growth - 1 / growth) / 2))
    lengths = share * share[::-1] * pi * (growth + 1 / growth) / 2 * numbers.convert(step)

    points: list[Any] = []
    weights, end = numbers.array([1]), numbers.convert(reach)
    for k in range(dimension):
        # A line a + b g1 + c g2 = 0 cuts the range of its last variable.
        own = [[numbers.convert(c) for c in line[: k + 2]] for line in lines if line[k + 1] and not any(line[k + 2 :])]
        places = [-(line[0] + sum(c * g for c, g in zip(line[1:], points, strict=False))) / line[-1] for line in own]
        cuts = np.sort(np.stack([np.clip(cut + 0 * weights, -end, end) for cut in [-end, end, *places]], axis=-1))
        widths = np.diff(cuts)[..., None]
        if widths.size * len(share) > _MOST_NODES[numbers is DOUBLES]:
            raise NotComputable(
                "the mean over a new point does not settle within the limit on its nodes: ask for fewer digits, "
                "and write each kink with Max, Min, Abs or Heaviside of a linear form"
            )
        # Each node is measured from the nearer end, so that none is rounded onto a singularity at 0.
        near = cuts[:, :-1, None] + widths * share[:count], cuts[:, 1:, None] - widths * share[count::-1]
        g = np.concatenate(near, axis=-1).reshape(len(weights), -1)
        density = numbers.exp(-g * g / 2) / numbers.sqrt(2 * pi) * (widths * lengths).reshape(g.shape)
        points = [*(np.repeat(each, g.shape[1]) for each in points), g.ravel()]
        weights = (weights[:, None] * density).ravel()
    return points, weights, np.any([abs(g) > reach - 1 for g in points], axis=0)


def _lines(integrand: sp.Expr, variables: Sequence[sp.Symbol]) -> list[list[sp.Expr]]:
    """Where the integrand may have a kink or a steep rise, as the coefficients of affine functions that are 0 there."""
    parts = list(variables)
    for call in integrand.atoms(sp.Function, sp.Min, sp.Max):
        arguments = [a - b for a, b in combinations(call.args, 2)] if isinstance(call, sp.Min | sp.Max) else call.args
        parts += [f.as_base_exp()[0] for a in arguments for branch in _branches(a) for f in sp.Mul.make_args(branch)]
    polynomials = (
        sp.Poly(part, *variables) for part in parts if part.has(*variables) and part.is_polynomial(*variables)
    )
    lines = [[p.coeff_monomial(m) for m in (1, *variables)] for p in polynomials if p.total_degree() == 1]
    # The inner mean has a kink of its own where two lines cross.
    crossing = [line for line in lines if len(line) > 2 and line[2]]
    lines += [[a[0] * b[2] - b[0] * a[2], a[1] * b[2] - b[1] * a[2], 0] for a, b in combinations(crossing, 2)]
    scaled = ([c / last for c in line] for line in lines if (last := next((c for c in line[:0:-1] if c), 0)))
    return list({tuple(round(float(c), 12) for c in line): line for line in scaled}.values())


def _branches(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The smooth pieces of which `expr` is made."""
    for args in product(*map(_branches, expr.args)) if expr.args else ():
        yield from map(sp.S, _BRANCHES[expr.func](*args)) if expr.func in _BRANCHES else [expr.func(*args)]
    if not expr.args:
        yield expr
