"""A kernel whose argument concentrates, by the Taylor series that `kernel_equivalent` takes too.

The inner products g_ij and the deviations s_i of the norms are of order p^(-1/2). So g_ij makes the bulk, and 1, s_i,
s_j, s_i s_j and the mean of g_ij^2 make terms of finite rank. The diagonal does not follow the series.
"""

from collections.abc import Sequence

import sympy as sp

from ...core.errors import NotComputable
from ...core.kinks import followed
from ..kernel_matrices.series import CONSTANT, SMALL, Monomial, g, s_i, s_j, taylor
from ..orders import NEVER, RESOLUTION
from .arguments import Preactivation, refusal
from .kernel_entries import SAME
from .norms import Norms, Points
from .terms import all_ones

CENTRE = dict.fromkeys((*SMALL, SAME), sp.S.Zero)
SLOPE, CURVATURE, _BOTH = Monomial(product=1), Monomial(product=2), Monomial(left=1, right=1)
_LINES, _SQUARES = (Monomial(left=1), Monomial(right=1)), (Monomial(left=2), Monomial(right=2))
# Entries of this order in p, or of its negative, are not of order 1.
VANISHING = -3 / 8


class KernelSeries:
    """Of `entry`, a formula in the deviations g, s_i and s_j of the `parts`. `arguments` are those of its functions,
    and `degrees` are the kernels whose rows it sums. It raises NotComputable unless it is smooth at the centre."""

    def __init__(
        self,
        entry: sp.Expr,
        parts: dict[sp.Symbol, Preactivation],
        arguments: Sequence[sp.Expr] = (g,),
        degrees: Sequence[sp.Expr] = (),
    ) -> None:
        self.entry, self.parts, self.degrees, self.products = entry, parts, degrees, parts[g]
        self._arguments, self.terms = arguments, _terms(entry, 2)
        # The order of the entries by which the arguments vary, and that of the kernel's own scale.
        varying = [self._order(*term) for x in arguments for term in _terms(x, 1).items() if term[0].degree]
        # Beside sizes that are numbers, any number counts as a power of p.
        self.step = round(2 * max(varying)) / 2 if max(varying, default=NEVER) > NEVER else NEVER
        scales = (self._order(x, value) - x.degree * self.step for x, value in self.terms.items() if not x.has_rest)
        self.scale = round(2 * max(scales, default=0)) / 2 if self.step > NEVER else 0.0

    def __getitem__(self, monomial: Monomial) -> sp.Expr:
        return self.terms.get(monomial, sp.S.Zero)

    def own(self, formula: sp.Expr) -> sp.Expr:
        """Its value on the diagonal of a square matrix."""
        return formula.xreplace(CENTRE | {g: self.products.mean_diagonal, SAME: sp.S.One})

    @property
    def own_slope(self) -> sp.Expr:
        """That of the diagonal in a point's own inner product, which the norms follow if they are the same."""
        if any(part is not self.products for part in self.parts.values()):
            return sp.S.Zero
        moved = CENTRE | {g: self.products.mean_diagonal + g, s_i: g, s_j: g, SAME: sp.S.One}
        return sp.expand_mul(self.entry.xreplace(moved)).diff(g).xreplace(CENTRE)

    def stand_in(self, norms: Norms, points: Points) -> list[sp.MatrixExpr]:
        """The terms of its matrix. A noise that belongs to one of the new `points` joins them."""
        products = self.products
        found = [*self._finite_rank(norms, points), self[SLOPE] * products.centred(norms.vectors)]
        if products.matrix.is_square:
            if any(products.order_of(self.own(x)) > RESOLUTION for x in self._arguments):
                raise refusal(products.node, "the diagonal of its argument grows, while the other entries tend to 0")
            if (own := self.own(self.entry)).has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
                raise refusal(products.node, "the function has no real value on the diagonal")
            shift = own - self[CONSTANT] - self[SLOPE] * products.mean_diagonal
            found.append(shift * sp.Identity(products.matrix.rows))
        return found

    @property
    def tilts(self) -> bool:
        """Whether it has terms u 1' as large as the bulk. They are left out, since they only tilt larger terms."""
        return any(x.has_rest or x in _LINES + _SQUARES for x in self.terms)

    def _finite_rank(self, norms: Norms, points: Points) -> list[sp.MatrixExpr]:
        products, level = self.products, self[CONSTANT]
        ones = [all_ones(size, 1) if size != 1 else sp.Identity(1) for size in products.matrix.shape]
        deviations = [0 * x for x in ones]
        unknown = []
        for side, symbol in enumerate((s_i, s_j)):
            if any(x[side] and not x.product for x in self.terms):
                if (found := norms.deviations(self.parts[symbol], points)) is None:
                    size = products.matrix.rows ** sp.Rational(round(2 * (self.scale + self.step) + 1), 2)
                    unknown = [norms.unknown(products.node, size, products.matrix.shape)]
                else:
                    deviations[side] = found[0]
                    level += self[_SQUARES[side]] * found[1]
        left, right = deviations
        parts = [self[_BOTH] * left * right.T, *unknown]
        if products.has_blocks:
            parts += [self[CURVATURE] * x for x in products.block_variances()]
        else:
            level += self[CURVATURE] * products.variance
        if products.has_row_means and (self[CURVATURE] != 0 or self.tilts):
            size = self[CURVATURE] * products.variance + int(self.tilts) * self[SLOPE] * sp.sqrt(products.variance)
            parts.append(norms.unknown(products.node, size, products.matrix.shape))
        first, second = self[_LINES[0]] * left, self[_LINES[1]] * right
        self.outweighs_tilts = self[CONSTANT] != 0 or not (first.is_ZeroMatrix and second.is_ZeroMatrix)
        if first == second and not first.is_ZeroMatrix:
            half = level / 2 * ones[0] + first
            return [half * ones[0].T, ones[0] * half.T, *parts]
        return [level * all_ones(*products.matrix.shape), first * ones[1].T, ones[0] * second.T, *parts]

    def _order(self, monomial: Monomial, coefficient: sp.Expr) -> float:
        """Of the entries of a term. A norm varies by as much as the inner products of its own points."""
        powers = zip((s_i, s_j, g), monomial, strict=False)
        return self.products.order_of(coefficient) + sum(k * self.parts[x].order for x, k in powers if k)


def _terms(formula: sp.Expr, degree: int) -> dict[Monomial, sp.Expr]:
    """The sizes of the coefficients are judged afterwards, and again at the values."""

    def sign(switch: sp.Expr) -> int:
        if (value := switch.xreplace(CENTRE)).is_positive or value.is_negative:
            return 1 if value.is_positive else -1
        raise NotComputable(f"{formula} may have a corner where its argument concentrates")

    smooth = followed(formula.xreplace({SAME: sp.S.Zero}), sign)
    return taylor(smooth, degree, order=lambda value: -sp.oo if value == 0 else sp.S.Zero).terms
