"""Which terms of a kernel matrix's expansion count, by bounds on their norms. Orders are exponents of p."""

import sympy as sp

from ...core.errors import NotComputable
from .entries import Entries
from .powers import norms, power
from .series import Monomial
from .setting import order

HIGHEST_DEGREE = 4
NORMS = Monomial(left=1, right=1)


class Terms:
    """The shortest expansion whose `remainder` has a smaller Frobenius norm than the `bulk`.

    `square` is the order of the largest tr dC^2 whose signal is no larger than the bulk. `dropped` and `absorbed` bound
    the norms of the terms that do not count.
    """

    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        for degree in range(2, HIGHEST_DEGREE + 1):
            self.degree, (self.coefficients, scale) = degree, entries.series(degree)
            self.bulk = max(map(self._bulk, self.coefficients), default=-sp.oo)
            self.remainder = 1 + scale + (degree + 1) * _small()
            if self.remainder < self.bulk:
                break
        else:
            raise NotComputable(
                f"to degree {HIGHEST_DEGREE}, no term of {entries.kernel} in the inner products exceeds the remainder"
            )
        signals = [self.signal(monomial, sp.S.One) for monomial in self.coefficients if monomial.is_power]
        self.square = 1 + self.bulk - max([self.bulk, *signals])
        orders = {monomial: self._norm(monomial) for monomial in self.coefficients}
        self.dropped = {monomial: exponent for monomial, exponent in orders.items() if exponent < self.bulk}
        self.absorbed = _absorbed(orders, self.bulk)
        self.kept = [monomial for monomial in orders if monomial not in self.dropped | self.absorbed]

    def size(self, monomial: Monomial) -> sp.Expr:
        """Of a term's coefficient and its factors s_i and s_j, which scale rows and columns."""
        return self.entries.order(self.coefficients[monomial]) + (monomial.left + monomial.right) * norms().order

    def signal(self, monomial: Monomial, square: sp.Expr) -> sp.Expr:
        """Of the eigenvalue that a power's class means make."""
        return self.size(monomial) + 1 + order(power(monomial.product).means[1, 1], square)

    def _bulk(self, monomial: Monomial) -> sp.Expr:
        if monomial.has_rest or not monomial.product:
            return -sp.oo
        return self.size(monomial) + power(monomial.product).bulk

    def _norm(self, monomial: Monomial) -> sp.Expr:
        if monomial.has_rest or not monomial.product:
            # The Frobenius norm.
            return self.entries.order(self.coefficients[monomial]) + 1 + monomial.degree * _small()
        middle = power(monomial.product)
        # With a factor in only one point, the constant part lies along the direction that was taken out.
        constant = 1 + order(middle.means[0, 0], self.square) if monomial.left and monomial.right else -sp.oo
        return self.size(monomial) + max(constant, middle.norm(self.square, centred=monomial.is_power))


def _absorbed(orders: dict[Monomial, sp.Expr], bulk: sp.Expr) -> dict[Monomial, sp.Expr]:
    """Terms s u' + u s' beside a larger F s s'. Completing the square tilts s a little, and leaves u u'/F."""
    top = orders.get(NORMS, -sp.oo)
    return {
        monomial: 2 * exponent - top
        for monomial, exponent in orders.items()
        if not monomial.product and 1 in (monomial.left, monomial.right) and 2 * exponent - top < bulk <= exponent < top
    }


def _small() -> sp.Expr:
    """Of the entries of degree 1."""
    return max(norms().order, power(1).second / 2)
