"""A function of one Gaussian point, as a sum of functions of linear forms in it.

Given everything else those forms are exactly Gaussian, so the mean and the variance of the sum are Gaussian moments.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import sympy as sp

from ....core.activations import t
from ....core.checks import variables
from ....core.errors import NotComputable
from ....core.matrices import vector
from ....core.samples import SamplePoint
from ....core.scalars import ScalarNode
from ....core.variables import gaussian
from ...algebra.lowering import lower
from ...moments.expectations import Expectation
from ...smoothing import Mehler, Smoothed, Spread, has_second_moment
from .rewriting import is_polynomial_in


class NotLinear(NotComputable):
    """The point enters in another way."""


class Term(NamedTuple):
    """`weight` times a `function` of t, at an `argument` that is affine in the point."""

    weight: sp.Expr
    function: sp.Expr
    argument: sp.Expr


class FormSum:
    """`whole` is the `rest`, which is free of the `point`, plus the `terms`."""

    def __init__(self, whole: sp.Expr, point: sp.MatrixExpr, mean: sp.MatrixExpr, covariance: sp.MatrixExpr) -> None:
        self.point, self._mean, self._twin = point, mean, gaussian("centred point", 0, covariance)
        masks = {node: sp.Dummy(real=True, positive=node.is_positive or None) for node in sp.ordered(_leaves(whole))}
        self._forms = [mask for node, mask in masks.items() if node.has(point)]
        for node in (node for node in masks if node.has(point)):
            if not is_polynomial_in(node, point, 1):
                raise NotLinear(f"{node} is not linear in {point}")
        masked, back = whole.xreplace(masks), {mask: node for node, mask in masks.items()}
        masked = masked.replace(lambda x: x.is_Mul, self._with_scale_inside)
        self._bases: dict[sp.Expr, sp.Dummy] = {}
        for argument, is_scale_free in sorted(self._arguments(masked, True), key=lambda pair: pair[1]):
            self._in_bases(argument, is_scale_free)
        functions, self.rest = defaultdict[tuple[sp.Expr, sp.Dummy], sp.Expr](int), sp.S.Zero
        for weight, part in _combination(self._rewritten(masked, True), list(self._bases.values())):
            if part == 1:
                self.rest += weight.xreplace(back)
            elif len(part.free_symbols) > 1 or part.atoms(sp.core.function.AppliedUndef):
                shown = part.xreplace({name: base for base, name in self._bases.items()}).xreplace(back)
                raise NotLinear(f"{shown} is not a given function of one linear form")
            else:
                (name,), (number, scale) = part.free_symbols, weight.as_coeff_Mul()
                functions[scale, name] += number * part.xreplace({name: t})
        arguments = {name: base.xreplace(back) for base, name in self._bases.items()}
        self.terms = []
        for (scale, name), function in functions.items():
            if not has_second_moment(function):
                raise NotLinear(f"{function} is not a real function with a Gaussian second moment")
            # Two samples that share a function up to a factor must be seen to share it.
            number, function = function.as_content_primitive()
            sign = -1 if function.could_extract_minus_sign() else 1
            self.terms.append(Term(sign * number * scale.xreplace(back), sign * function, arguments[name]))

    @property
    def mean(self) -> sp.Expr:
        return self.rest + sp.Add(*(x.weight * Smoothed(x.function, 0, *self.law(x)) for x in self.terms))

    @property
    def variance(self) -> sp.Expr:
        total = sp.S.Zero
        for first, second in combinations_with_replacement(self.terms, 2):
            if first.argument == second.argument:
                moment = Spread(first.function, second.function, *self.law(first))
            else:
                laws = *self.law(first), *self.law(second), self._covariance(first, second)
                moment = Mehler(first.function, second.function, *laws)
            total += (1 + (first is not second)) * first.weight * second.weight * moment
        return total

    def law(self, term: Term) -> tuple[sp.Expr, sp.Expr]:
        """The mean and the variance of its argument."""
        return term.argument.xreplace({self.point: self._mean}), self._covariance(term, term)

    def _covariance(self, first: Term, second: Term) -> sp.Expr:
        origin, both = sp.ZeroMatrix(*self.point.shape), sp.Tuple(first.argument, second.argument)
        others = {x: vector(f"point {x} {x.index}", x.rows) for x in both.atoms(SamplePoint) - {self.point}}
        one, other = (
            x.xreplace(others | {self.point: self._twin}) - x.xreplace(others | {self.point: origin}) for x in both
        )
        product = Expectation(fixed=variables(both))(lower(one) * lower(other))
        return product.expr().xreplace({symbol: point for point, symbol in others.items()})

    def _with_scale_inside(self, product: sp.Expr) -> sp.Expr:
        """SymPy writes |L/sqrt(p)| as |L|/sqrt(p), which hides the scale of the form."""
        scale, rest = product.as_independent(*self._forms, as_Add=False)
        number, scale = scale.as_coeff_Mul()
        is_hidden = isinstance(rest, sp.Abs) and scale.is_positive and scale != 1
        return number * sp.Abs(scale * rest.args[0], evaluate=False) if is_hidden else product

    def _slopes(self, expr: sp.Expr) -> list[sp.Expr] | None:
        """In each of the forms, if `expr` is affine in them."""
        slopes = [expr.diff(form) for form in self._forms] if expr.is_polynomial(*self._forms) else [expr]
        return None if sp.Tuple(*slopes).has(*self._forms) else slopes

    def _arguments(self, expr: sp.Basic, is_scale_free: bool) -> Iterator[tuple[sp.Expr, bool]]:
        """The largest affine parts, and whether each may be rescaled."""
        if isinstance(expr, sp.Expr) and expr.has(*self._forms) and self._slopes(expr):
            yield expr, is_scale_free and not sp.expand_mul(expr).as_coeff_Add()[0]
        else:
            for arg in expr.args:
                yield from self._arguments(arg, _passes_scale(expr, is_scale_free))

    def _rewritten(self, expr: sp.Basic, is_scale_free: bool) -> sp.Basic:
        if not expr.has(*self._forms):
            return expr
        if isinstance(expr, sp.Expr) and self._slopes(expr):
            return self._in_bases(expr, is_scale_free)
        return expr.func(*(self._rewritten(arg, _passes_scale(expr, is_scale_free)) for arg in expr.args))

    def _in_bases(self, argument: sp.Expr, is_scale_free: bool) -> sp.Expr:
        """An affine part as a multiple of an earlier one plus a number, or else under a new name."""
        for base, name in self._bases.items():
            form = next(form for form in self._forms if base.has(form))
            ratio = sp.cancel(argument.diff(form) / base.diff(form))
            may_scale = ratio != 0 and (ratio.is_number or is_scale_free)
            if may_scale and (shift := sp.expand(argument / ratio - base)).is_number:
                return ratio * (name + shift)
        shift, rest = sp.expand(argument).as_coeff_Add()
        number, base = rest.as_content_primitive()
        sign = -1 if base.could_extract_minus_sign() else 1
        return sign * number * self._bases.setdefault(sign * base, sp.Dummy(real=True)) + shift


def _passes_scale(parent: sp.Basic, is_scale_free: bool) -> bool:
    """Whether a positive factor of its argument changes only the weight of the whole term."""
    return isinstance(parent, sp.sign) or (is_scale_free and isinstance(parent, sp.Add | sp.Mul | sp.Abs))


def _leaves(expr: sp.Basic) -> set[sp.Expr]:
    """The outermost scalars that are made from vectors and matrices."""
    return {expr} if isinstance(expr, ScalarNode | sp.Trace | sp.Determinant) else set().union(*map(_leaves, expr.args))


def _combination(expr: sp.Expr, names: list[sp.Dummy]) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The terms of a sum, each as a factor that is free of the `names` and the rest."""
    for term in sp.Add.make_args(expr):
        weight, part = term.as_independent(*names, as_Add=False)
        yield from ((weight * x, y) for x, y in _combination(part, names)) if part.is_Add else [(weight, part)]
