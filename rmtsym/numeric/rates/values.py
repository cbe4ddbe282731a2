"""The number that a formula of `rs.rates` stands for, with every term that matters at the values given."""

from contextlib import suppress
from functools import cache, cached_property

import gmpy2
import numpy as np
import sympy as sp
from gmpy2 import mpq

from ...core.checks import is_random
from ...core.classes import COVARIANCES, MEANS, p
from ...core.conditions import law_conditions
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import InputError, NotComputable
from ...core.kernel import kernel_of
from ...core.named import Named, unfold
from ...core.scalars import Dot, Tr
from ...core.tree import instances
from ...core.truncated import Whole
from ...symbolic.rates.region import rational
from ...symbolic.rates.results.limit_laws import tail
from ...symbolic.rates.results.quantity import ARGUMENT, Quantity
from ...symbolic.rates.wick.cumulants import KURTOSIS
from ..evaluator import Evaluator
from ..exact_arrays import doubles
from .edgeworth import check_lattice, edgeworth_terms
from .moments import SIMULATE, ExpansionMoments, moments_at
from .polynomials import DIGITS, PolyEvaluator

# Where only the leading terms of a formula are known, the others may hold this share of the variance.
_LEFT_OUT = 0.1
_ROUNDING = 1e-12
# A tail beyond so many standard deviations is too small to hold.
_CERTAIN = mpq(1000)
_STANDS_IN = (
    "a sample covariance with a ridge, or one pooled over unequal covariances, has no moments in closed form, so "
    f"rates gives only their orders. For linear discriminant analysis use rs.RidgeLDA. {SIMULATE}"
)


def value_of(node: Whole, run: Evaluator) -> sp.Expr:
    given, quantity = node.args
    values = _Values(quantity, given, run)
    value = values.value()
    run.is_rounded |= values.evaluator.is_rounded
    return value


class _Values:
    """`given` is what the parameters of the quantity have become through substitution."""

    def __init__(self, quantity: Quantity, given: sp.Tuple, run: Evaluator) -> None:
        self.quantity, self.run = quantity, run
        pairs = list(zip(quantity.parameters, given, strict=True))
        self._symbols = {old: new for old, new in pairs if old != new and not isinstance(old, sp.Lambda)}
        self._kernels = {kernel_of(old.expr): new.expr for old, new in pairs if isinstance(old, sp.Lambda)}
        self._part = cache(lambda part: unfold(part).xreplace(self._symbols))
        self.evaluator = PolyEvaluator(self.evaluate, run.digits is None, DIGITS + (run.digits or 0))

    def evaluate(self, formula: sp.Expr) -> sp.Expr:
        formula = self._substituted(formula)
        if is_random(formula):
            raise NotComputable(_STANDS_IN)
        return self.run.scalar(formula)

    def _substituted(self, formula: sp.Expr) -> sp.Expr:
        # Thousands of terms may share these parts, which are slow to build again.
        parts = instances(formula, Named, DiagonalPart, Hadamard)
        formula = formula.xreplace(self._symbols | {part: self._part(part) for part in parts})
        for kernel, body in self._kernels.items():
            formula = kernel.substitute(formula, sp.Lambda(ARGUMENT, body)) if kernel else formula
        return formula

    @cached_property
    def moments(self) -> ExpansionMoments:
        problem, shifted = self.quantity.problem, False
        for condition in law_conditions(problem.whole):
            self.run.require(self._substituted(condition), "the statistic is defined only for")
        # A formula that holds no mean needs no value for one.
        with suppress(InputError):
            middle, gap = MEANS[0] + MEANS[1], MEANS[0] - MEANS[1]
            shifted = bool(self.evaluate(Dot(middle, middle)) > _ROUNDING**2 * self.evaluate(Dot(gap, gap)))
        if problem.classes.covariances == "isotropic":
            excess = sp.MatAdd(*COVARIANCES["isotropic"], -2 * sp.Identity(p))
            if self.evaluate(Tr(excess**2) / p) > _ROUNDING:
                raise InputError("this mixture is isotropic, but C1 + C2 is not 2 I: use one without isotropic=True")
        return moments_at(problem, self.quantity.degree, shifted, self.evaluator, self.evaluate)

    def value(self) -> sp.Expr:
        name, index = self.quantity.name, self.quantity.index
        if name == "given_norm":
            self._check_leading(1)
            return self.evaluate(self.quantity.formulas[-1])
        if name in ("errors", "best_errors"):
            return self._error(index, self.bias if name == "best_errors" else mpq(0))
        if name in ("means", "variances"):
            return rational(self._mean(index) if name == "means" else self._variance(index))
        return rational(self.signal if name == "signal" else self.bias)

    @cached_property
    def signal(self) -> mpq:
        return self.moments.signal + self._of_kurtosis(0)

    @cached_property
    def bias(self) -> mpq:
        return self.moments.bias + self._of_kurtosis(1)

    def _mean(self, index: int) -> mpq:
        return self.bias + (-1) ** index * self.signal / 2

    def _variance(self, index: int) -> mpq:
        if self.moments.expansion.stands_in:
            raise NotComputable(_STANDS_IN)
        return self.moments.variances[index] + self._of_kurtosis(2 + index)

    def _error(self, index: int, threshold: mpq) -> sp.Expr:
        variance, gap = self._variance(index), threshold - self._mean(index)
        if variance <= 0:
            raise NotComputable("the score has no noise at these values, so it has no Gaussian error")
        cumulants = edgeworth_terms(self.moments, index, self.evaluate)
        if self.quantity.formulas:
            cumulants = cumulants._replace(excess=abs(cumulants.excess) + self._kurtosis * self._concentration())
        with self.evaluator.precision():
            z = max(-_CERTAIN, min(mpq(gap / gmpy2.sqrt(variance)), _CERTAIN))
            cumulants.check(float(z))
            check_lattice(self.moments, index, threshold, float(z))
            margin = rational((-1) ** (index + 1) * cumulants.quantile(z))
        self.run.is_rounded = True
        return self.run.scalar(tail(margin))

    # Entries that are not Gaussian. Only the leading terms in their kurtosis are known.

    @cached_property
    def _kurtosis(self) -> float:
        """The modulus of kappa. A formula that is free of it is checked as for entries of 1 and -1."""
        return abs(float(self.evaluate(KURTOSIS))) if self.quantity.formulas.has(KURTOSIS) else 2.0

    def _of_kurtosis(self, index: int) -> mpq:
        """What the kurtosis adds to one of the `formulas`."""
        if not self.quantity.formulas:
            return mpq(0)
        if self.quantity.name not in ("signal", "bias", "threshold") or self.quantity.formulas.has(KURTOSIS):
            # It adds at most kappa/2 times its Gaussian value to the variance of a quadratic form.
            self._check_leading(self._kurtosis / 2)
        formula = self.quantity.formulas[index]
        if not formula.has(KURTOSIS):
            return mpq(0)
        for C in COVARIANCES[self.quantity.problem.classes.covariances]:
            if self.evaluate(1 - Dot(sp.DiagonalOf(C), sp.DiagonalOf(C)) / Tr(C**2)) > _ROUNDING:
                raise NotComputable("the formulas with a kurtosis need diagonal covariances")
        return self.evaluator.number(formula - formula.xreplace({KURTOSIS: 0}))

    def _concentration(self) -> float:
        """The kurtosis of mu'x over that of one entry."""
        stack = self.run.matrix(self._substituted(MEANS[0] - MEANS[1]))
        squares = doubles(stack.blocks) ** 2
        counts = stack.counts.astype(float)[:, None, None]
        return float(np.sum(counts * squares**2) / np.sum(counts * squares) ** 2) if squares.any() else 0.0

    def _check_leading(self, weight: float) -> None:
        """The terms of the variances that are not among the leading ones must be small, times `weight`."""
        for variance, leading in zip(self.moments.variances, self.quantity.formulas[2:], strict=False):
            rest = abs(variance - self.evaluator.number(leading.xreplace({KURTOSIS: 0})))
            if weight * rest > _LEFT_OUT * variance:
                raise NotComputable(
                    f"only the leading terms of this formula are known, and at these values the others hold "
                    f"{float(rest / variance):.0%} of the variance. Take the formula from .at(...), with the "
                    "exponents that these values have, or simulate"
                )
