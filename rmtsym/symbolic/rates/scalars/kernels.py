"""A symbolic kernel as a smooth function, and the point tau at which the orders of its derivatives are declared."""

from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.errors import NotComputable
from ....core.kernel import Kernel
from ....core.named import abbreviate
from ..region import ORDER_ONE, Order, to_mpq
from .functions import CONTEXT, SmoothFunction
from .linear_piece import first_piece
from .mixture_ring import MixtureRing
from .polynomial import Poly, express


class KernelFunction(SmoothFunction):
    """Its `centres` are where its argument concentrates for distinct sample points. Their common limit is tau."""

    def __init__(self, ring: MixtureRing, kernel: Kernel) -> None:
        self.ring, self.kernel = ring, kernel
        self.centres: list[Poly] = []
        self._tau: Poly | None = None
        # A sum of exponentials is as generic a function as any.
        self._modes = [(ring.generic() - 1.5, ring.generic()) for _ in range(6)]

    def exponent(self, k: int) -> mpq:
        orders = [to_mpq(order) for j, order in self.kernel.orders.items() if j >= k and order is not None]
        return max([mpq(0), *orders])

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return self.kernel.derivative(k)(argument)

    def number(self, k: int, argument: Any) -> Any:
        return sum(weight * rate**k * CONTEXT.exp(rate * argument) for rate, weight in self._modes)

    def declared(self, k: int, centre: Poly) -> Poly | None:
        if not self.ring.is_zero(centre - self.tau):
            return None
        order = self.kernel.orders.get(k, sp.S.Zero)
        if order is None:
            return Poly()
        return self.ring.constant(self.formula(k, self.tau_node), order=Order(p=to_mpq(order)))

    @property
    def tau(self) -> Poly:
        if self._tau is None:
            ring, piece = self.ring, first_piece(self.ring)
            for centre in self.centres:
                limit = piece.limit(centre.where(lambda monomial: piece.order(monomial) == ORDER_ONE))
                if self._tau is None:
                    self._tau = limit
                elif self.kernel.orders and not ring.is_zero(limit - self._tau):
                    raise NotComputable(
                        f"the arguments of {self.kernel.name} concentrate at {express(self._tau)} and at "
                        f"{express(limit)}, so orders= is ambiguous; use a kernel of another name for each"
                    )
            if self._tau is None:
                self._tau = Poly({ring.trace_or_form(ring.midpoint): mpq(2)}) * Poly.of(ring.p, -1)
        return self._tau

    @property
    def tau_node(self) -> sp.Expr:
        value = express(self.tau)
        return value if value.is_number else abbreviate("tau", r"\tau", value)
