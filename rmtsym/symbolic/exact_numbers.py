"""Exact numbers simplified far enough to show that one is 0, without ever rounding."""

import math

import sympy as sp

from ..core.polygamma import MultiPolygamma

_MOST_OPERATIONS = 200  # of a number that SymPy's simplify is given
_MOST_TERMS = 1000  # of a polygamma function that is written out


def simplest(value: sp.Expr, side: int) -> sp.Expr:
    """The real (side 0) or imaginary (side 1) part of an exact number, as a rational if it is found to be one."""
    value = value.rewrite(MultiPolygamma, sp.polygamma).replace(
        lambda node: isinstance(node, sp.polygamma) and node.args[1].is_Rational and 0 < node.args[1] < _MOST_TERMS,
        lambda node: _from_below_one(*node.args),
    )
    value = _in_coprime_logs(sp.expand_log(value.as_real_imag()[side] if not value.is_real or side else value))
    # Symbols stand for the logarithms, since simplify would turn 10**12 log 2 into the logarithm of a power.
    value = sp.expand(value.xreplace({log: sp.Dummy() for log in value.atoms(sp.log)}))
    if value.is_Rational or sp.count_ops(value) > _MOST_OPERATIONS:
        return value
    value = sp.simplify(value.rewrite(sp.erfc, sp.erf))
    return value if value.is_Rational else sp.cancel(value.rewrite(sp.exp))


def _from_below_one(order: sp.Integer, x: sp.Rational) -> sp.Expr:
    """polygamma(order, x), by its recurrence from an argument in (0, 1]."""
    start = x - sp.ceiling(x) + 1
    steps = sp.Add(*((start + k) ** (-order - 1) for k in range(x - start)))
    return sp.polygamma(order, start) + (-1) ** order * sp.factorial(order) * steps


def _in_coprime_logs(value: sp.Expr) -> sp.Expr:
    """Logarithms of rationals in those of coprime integers, which are independent. No number is factored."""
    logs = [log for log in value.atoms(sp.log) if log.args[0].is_Rational]
    waiting, base = [int(k) for log in logs for k in (log.args[0].p, log.args[0].q)], list[int]()
    while waiting:
        if (new := waiting.pop()) > 1:
            old = next((k for k in base if math.gcd(k, new) > 1), None)
            if old is None:
                base.append(new)
            else:
                base.remove(old)
                common = math.gcd(old, new)
                waiting += [common, *(k // common ** sp.multiplicity(common, k) for k in (old, new))]

    def split(whole: int) -> sp.Expr:
        return sp.Add(*(sp.multiplicity(k, whole) * sp.log(k) for k in base if whole % k == 0))

    return value.xreplace({log: split(log.args[0].p) - split(log.args[0].q) for log in logs})
