"""Which terms of a kernel matrix's expansion count, by bounds on their norms. Orders are exponents of p."""

from collections import defaultdict

import sympy as sp

from ...core.errors import NotComputable
from .entries import Entries
from .powers import PowerMatrix, hermite, norms, power
from .series import Monomial, Series, g
from .setting import HALF, order

HIGHEST_DEGREE = 6
NORMS = Monomial(left=1, right=1)


class KeptTerms:
    """The shortest expansion whose `remainder` has a smaller Frobenius norm than the `bulk`.

    `square` is the order of the largest tr dC^2 that it covers, whose signal is no larger than the bulk. `dropped` and
    `absorbed` bound the norms of the terms that do not count. Where a power of g_ij beyond the square counts, the
    terms are `orthogonal`: each such power stands for its Hermite polynomial.
    """

    def __init__(self, entries: Entries) -> None:
        self.entries, self.orthogonal = entries, False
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
        self._sort()
        if any(monomial.product > 2 for monomial in self.kept):
            self.orthogonal, self.coefficients = True, _in_hermite(self.coefficients)
            self._sort()

    def _sort(self) -> None:
        signals = [self.signal(monomial, sp.S.One) for monomial in self.coefficients if monomial.is_power]
        self.square = 1 + self.bulk - max([self.bulk, *signals])
        if self.orthogonal:
            # A Wigner term is the same in both classes only if tr dC^2 is of a lower order than tr C^2.
            self.square = min(self.square, HALF)
        orders = {monomial: self._norm(monomial) for monomial in self.coefficients}
        self.dropped = {monomial: exponent for monomial, exponent in orders.items() if exponent < self.bulk}
        self.absorbed = _absorbed(orders, self.bulk)
        self.kept = [monomial for monomial in orders if monomial not in self.dropped | self.absorbed]

    def power(self, monomial: Monomial) -> PowerMatrix:
        """The moments of a term's factor in g_ij."""
        return power(monomial.product, True) if self.orthogonal and monomial.product > 2 else power(monomial.product)

    def expr(self, monomial: Monomial) -> sp.Expr:
        if not self.power(monomial).orthogonal:
            return monomial.expr
        return monomial._replace(product=0).expr * sp.Function(f"H_{monomial.product}")(g)

    def size(self, monomial: Monomial) -> sp.Expr:
        """Of a term's coefficient and its factors s_i and s_j, which scale rows and columns."""
        return self.entries.order(self.coefficients[monomial]) + (monomial.left + monomial.right) * norms().order

    def signal(self, monomial: Monomial, square: sp.Expr) -> sp.Expr:
        """Of the eigenvalue that a power's class means make."""
        return self.size(monomial) + 1 + order(self.power(monomial).means[1, 1], square)

    def _bulk(self, monomial: Monomial) -> sp.Expr:
        if monomial.has_rest or not monomial.product:
            return -sp.oo
        return self.size(monomial) + self.power(monomial).bulk

    def _norm(self, monomial: Monomial) -> sp.Expr:
        frobenius = self.entries.order(self.coefficients[monomial]) + 1 + monomial.degree * _small()
        if monomial.has_rest or not monomial.product or (monomial.product > 3 and frobenius < self.bulk):
            return frobenius
        middle = self.power(monomial)
        # With a factor in only one point, the constant part lies along the direction that was taken out.
        constant = 1 + order(middle.means[0, 0], self.square) if monomial.left and monomial.right else -sp.oo
        return self.size(monomial) + max(constant, middle.norm(self.square, centred=monomial.is_power))


def _in_hermite(coefficients: Series) -> Series:
    """The same sum in 1, g_ij, g_ij^2 and the Hermite polynomials from the third on, less its terms in one point."""
    found: Series = defaultdict(lambda: sp.S.Zero, coefficients)
    for k in range(HIGHEST_DEGREE, 2, -1):
        for monomial in [each for each in found if each.product == k]:
            for j, factor in hermite(k, power(1).trace_of_square).items():
                if j < k:
                    found[monomial._replace(product=j)] -= factor * found[monomial]
    expanded = {monomial: sp.expand_mul(value) for monomial, value in found.items() if monomial.holds_both_points}
    return {monomial: value for monomial, value in expanded.items() if value != 0}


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
