"""The sums of digamma and trigamma values that come with the log determinant of a Wishart matrix."""

from collections.abc import Callable

import sympy as sp
from gmpy2 import mpq

from ....core.classes import p
from ....core.errors import NotComputable
from ....core.polygamma import MultiPolygamma
from ..region import Order
from .atoms import LeadingAndRest
from .functions import CONTEXT, LOG
from .mixture_ring import MixtureRing
from .polynomial import Poly, express


def polygamma_sum(ring: MixtureRing, node: MultiPolygamma, read: Callable[[sp.Expr], Poly]) -> Poly:
    """The sum over i < p of polygamma(r, a - i/2), whose leading term is that of the integral."""
    r, argument, terms = node.args
    a = read(argument)
    order = ring.top(a, mpq(0))
    if terms != p or not r.is_Integer or any(order[1:]) or order.p < 1:
        raise NotComputable(f"rates knows the size of {node} only with p terms and at least as many samples")
    lead = express(ring.leading(a, mpq(0)))
    n = 2 * lead
    known = Poly()
    if r == 0:
        # The part p log(a) is split off, since the divisor of a sample covariance cancels it.
        known, exponent = Poly.of(ring.p) * ring.derivative(LOG, 0, a), 2 - order.p
    else:
        exponent = 1 - int(r) * order.p
    sign = (-1) ** (r + 1)
    if order.p > 1:
        leading = read(-(p**2) / (2 * n) if r == 0 else sign * sp.factorial(r - 1) * p / lead**r)
    elif r > 1:
        leading = read(2 * sign * sp.factorial(r - 2) * ((lead - p / 2) ** (1 - r) - lead ** (1 - r)))
    else:
        logarithm = ring.constant(sp.log(n / (n - p)), CONTEXT.log(ring.number(read(n / (n - p)))))
        leading = logarithm.scaled(2) if r else logarithm * read(n - p) - Poly.of(ring.p)
    whole = node - express(known)
    # The next term is smaller by 1/p, or by p/a when the samples grow faster than p.
    loss = min(mpq(1), order.p - 1) or mpq(1)
    difference = whole - express(leading)
    rest = ring.big_o(difference, difference, exponent - loss, tight=False)
    atom = ring.atom(
        LeadingAndRest, whole, node=whole, fixed_order=Order(p=exponent), sign=0, leading=leading, rest=rest
    )
    return known + Poly.of(atom)
