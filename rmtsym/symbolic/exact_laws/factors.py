"""The independent variables to which a statistic is reduced, and the fixed scalars that stand beside them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import sympy as sp

from ...core.errors import NotComputable
from ...core.fields import as_field, is_complex
from ...core.matrices import covariance, matrix
from ...core.scalars import Dot, LogDet
from ..algebra.lowering import lower
from ..differences import with_differences
from .tidying import tidy

INDEX = sp.Dummy("i", positive=True, integer=True, dummy_index=3)
Kind = Literal["normal", "chi2", "ratio", "beta"]


class NoReduction(NotComputable):
    """The statistic was not reduced. The message is only the reason, which a caller puts in its own."""


class GammaRatio(NamedTuple):
    """(Gamma(shape + shift)/Gamma(shape))^sign."""

    shape: sp.Expr
    shift: sp.Expr
    sign: int


@dataclass(frozen=True)
class Factor:
    """A standard "normal", a "chi2", the "ratio" of two chi-squares, or the share "beta" of the first in their sum.

    `degrees` are those of the chi-squares, and the `noncentrality` of the first may depend on other factors. With a
    `count`, it is the product of independent such variables, whose degrees hold `INDEX` = 1, ..., `count`.
    """

    symbol: sp.Symbol
    kind: Kind
    degrees: tuple[sp.Expr, ...] = ()
    noncentrality: sp.Expr = sp.S.Zero
    count: sp.Expr | None = None
    # The product of the shares of the second chi-square.
    complement: sp.Symbol | None = None

    @property
    def symbols(self) -> set[sp.Symbol]:
        return {self.symbol, self.complement} if self.complement else {self.symbol}

    @property
    def companion(self) -> sp.Expr | None:
        """The other function of it whose powers have known means."""
        return 1 + self.symbol if self.kind == "ratio" else self.complement

    def mellin(self, s: sp.Expr, t: sp.Expr) -> tuple[sp.Expr, list[GammaRatio]]:
        """The mean of symbol^s companion^t, if it is central: a power of 2, and the ratios that multiply it."""
        if self.kind == "chi2":
            return s, [GammaRatio(self.degrees[0] / 2, s, 1)]
        a, b = (degrees / 2 for degrees in self.degrees)
        t = -s - t if self.kind == "ratio" else t
        ratios = [GammaRatio(a, s, 1), GammaRatio(b, t, 1), GammaRatio(a + b, s + t, -1)]
        return sp.S.Zero, [ratio for ratio in ratios if ratio.shift != 0]


class Numbers:
    """What the user's values tell a reduction. Here there are none."""

    def known(self, fixed: sp.Expr, is_shift: bool = False) -> sp.Expr | None:
        """The value of a scalar, which is exactly 0 if it vanishes. Of a noncentrality, the absolute error counts."""
        return None

    def is_rounding(self, gap: sp.MatrixExpr, beside: sp.MatrixExpr) -> bool:
        """Whether one matrix is no more than the rounding of another."""
        return False


class Scalars:
    """The scalars of one reduction. `beta` is 1 for real data and 2 for complex."""

    def __init__(self, beta: int, numbers: Numbers) -> None:
        self.beta, self.numbers = beta, numbers
        self.factors: dict[sp.Symbol, Factor] = {}
        # What each stand-in for a fixed scalar or matrix means, and the conjugate of each complex scalar.
        self.meanings: dict[sp.Basic, sp.Basic] = {}
        self.conjugates: dict[sp.Expr, sp.Expr] = {sp.I: -sp.I}
        # Sizes that the reduction needs to be positive, and what it took from the values.
        self.positive: set[sp.Expr] = set()
        self.found: dict[sp.Expr, sp.Expr] = {}
        # Covariances that must be positive definite.
        self.inverted: set[sp.MatrixExpr] = set()

    def meaning(self, expr: sp.Expr) -> sp.Expr:
        while (plain := expr.xreplace(self.meanings)) != expr:
            expr = plain
        return expr

    def written(self, expr: sp.Expr) -> sp.Expr:
        """Its meaning, with each difference of vectors kept whole: that is shorter, and does not cancel."""

        def is_sum_of_forms(part: sp.Basic) -> bool:
            return type(part) is sp.Add and part.has(Dot) and not part.has(sp.Dummy)

        def shortened(total: sp.Expr) -> sp.Expr:
            plain = lower(total)
            return total if (short := with_differences(plain)) is plain else short.expr()

        expr = self.meaning(expr).replace(is_sum_of_forms, shortened)
        logs = (log for log in expr.atoms(sp.log) if isinstance(log.args[0], sp.Determinant))
        return expr.xreplace({log: LogDet(log.args[0].arg) for log in logs})

    def value(self, fixed: sp.Expr, is_shift: bool = False) -> sp.Expr | None:
        return fixed if fixed.is_Rational else self.numbers.known(self.written(fixed), is_shift)

    def vanishes(self, fixed: sp.Expr, is_shift: bool = False) -> bool:
        """Whether it is 0, identically or at the values."""
        if not tidy(fixed):
            return True
        if self.value(fixed, is_shift) == 0:
            self.found[self.written(fixed)] = sp.S.Zero
            return True
        return False

    def is_spent(self, size: sp.Expr) -> bool:
        """Whether no dimension or degree of freedom is left."""
        value = self.value(size)
        if value is None:
            self.positive.add(size + 1)
        elif value <= 0 and not size.is_number:
            self.found[size] = value
        return bool(value is not None and value <= 0)

    def constant(self, meaning: sp.Expr, **assumptions: bool) -> sp.Symbol:
        symbol = sp.Dummy("k", **assumptions)
        self.meanings[symbol] = meaning
        return symbol

    def stand_in(self, meaning: sp.MatrixExpr, positive: bool) -> sp.MatrixSymbol:
        """A symbol for a matrix, so that the algebra does not look into it."""
        name, field = f"fixed {len(self.meanings)}", as_field("complex" if is_complex(meaning) else "real")
        symbol = covariance(name, meaning.rows, field) if positive else matrix(name, meaning.rows, meaning.cols, field)
        self.meanings[symbol] = meaning
        return symbol

    def pair(self, first: sp.Expr, second: sp.Expr) -> None:
        self.conjugates |= {first: second, second: first}

    def conjugate(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(self.conjugates)

    def add(
        self,
        kind: Kind,
        *degrees: sp.Expr,
        noncentrality: sp.Expr = sp.S.Zero,
        count: sp.Expr | None = None,
        complement: sp.Symbol | None = None,
    ) -> sp.Symbol:
        symbol = sp.Dummy(kind, positive=True)
        self.factors[symbol] = Factor(symbol, kind, tuple(map(sp.expand, degrees)), noncentrality, count, complement)
        return symbol

    def normal(self) -> sp.Symbol:
        symbol = sp.Dummy("z", real=self.beta == 1 or None)
        self.factors[symbol] = Factor(symbol, "normal")
        if self.beta == 2:
            self.pair(symbol, sp.Dummy("zbar"))
        return symbol

    def square_norm(self, size: sp.Expr, shift: sp.Expr = sp.S.Zero) -> sp.Expr:
        """Of `size` standard normals of the field, about a mean whose square norm is `shift`."""
        return self.add("chi2", self.beta * size, noncentrality=self.beta * shift) / self.beta

    def determinant(self, degrees: sp.Expr, size: sp.Expr) -> sp.Expr:
        """Of a white Wishart matrix: the product of the squares on the diagonal of Bartlett's factor."""
        if size == 1:
            return self.square_norm(degrees)
        return self.add("chi2", self.beta * (degrees - INDEX + 1), count=size) / self.beta**size

    def wilks(self, degrees: sp.Expr, more: sp.Expr, size: sp.Expr) -> sp.Expr:
        """det E/det(E + H), where H has `more` degrees. It is independent of E + H."""
        if size == 1:
            return 1 / (1 + self.add("ratio", self.beta * more, self.beta * degrees))
        return self.add("beta", self.beta * (degrees - INDEX + 1), self.beta * more, count=size)

    def used(self, exprs: Iterable[sp.Expr]) -> list[Factor]:
        """The factors in `exprs`, and in the noncentralities of those."""
        present = sp.Tuple(*exprs).free_symbols
        while True:
            seen = present | {self.conjugate(symbol) for symbol in present}
            found = [factor for factor in self.factors.values() if factor.symbols & seen]
            if (more := sp.Tuple(*(factor.noncentrality for factor in found)).free_symbols) <= present:
                return found
            present |= more
