"""Exact expectations, variances and joint cumulants, in symbolic dimension."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import product
from math import comb, prod
from operator import mul

import sympy as sp

from ...core.checks import check, is_random, variables
from ...core.conditions import exceeds, law_conditions
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import InputError
from ...core.fields import is_complex
from ...core.floats import without_floats
from ...core.memory import without_gc
from ...core.named import unfold
from ...core.point_mean import PointMean
from ...core.reality import is_nonnegative
from ...core.samples import Average
from ...core.scalars import Dot, LogDet, Provided, Tr, split_conditions
from ...core.types import Expression
from ...core.variables import with_class
from ..algebra.lowering import conjugated, lower
from ..algebra.polynomial import Polynomial, Shape
from ..differences import with_differences
from ..exact_laws.expectation import Mean, is_function, mean_by_factors
from ..short_form import short_sum
from .contraction import canonical
from .integration import Integration
from .pairing import sealed, unsealed

# In the Gaussian entries, a Wishart matrix or its inverse counting 2.
HIGHEST_DEGREE = 40


class Expectation(Integration):
    """The expectation of polynomials in normal form, given the variables in `fixed`."""

    def __init__(self, fixed: Iterable[sp.Basic] = ()) -> None:
        super().__init__(fixed)
        self._needed: list[sp.Basic] = []

    @property
    def conditions(self) -> list[sp.Basic]:
        """Under these, every moment computed so far exists."""
        return [*self.existence.conditions(), *self._needed]

    def __call__(self, polynomial: Polynomial) -> Polynomial:
        scalar, shape = sealed(polynomial), polynomial.shape
        if not any(map(is_function, scalar.atoms())):
            return unsealed(self._by_rules(scalar, shape)[0], shape)
        # An attempt that fails must leave no conditions behind, so each has its own engine.
        held = frozenset(self.fixed)
        mean, needed = mean_by_factors(scalar, held, lambda part: Expectation(held)._by_rules(part, shape))
        self._needed += needed
        return unsealed(mean, shape)

    def _by_rules(self, scalar: Polynomial, shape: Shape) -> Mean:
        self.existence.note(scalar)
        return self.run(scalar, shape), self.conditions

    def cumulant(self, polynomials: Sequence[Polynomial]) -> Polynomial:
        """The joint cumulant of scalars, of which one may be a matrix."""
        distinct: list[Polynomial] = []
        for polynomial in polynomials:
            if polynomial not in distinct:
                distinct.append(polynomial)

        @cache
        def moment(powers: tuple[int, ...]) -> Polynomial:
            factors = [factor for factor, power in zip(distinct, powers, strict=True) for _ in range(power)]
            return self(reduce(mul, factors))

        @cache
        def joint(powers: tuple[int, ...]) -> Polynomial:
            # A moment is the sum, over the blocks that hold its first factor, of a cumulant times a moment.
            first = next(k for k, power in enumerate(powers) if power)
            others = [power - (k == first) for k, power in enumerate(powers)]
            parts = [moment(powers)]
            for outside in product(*(range(power + 1) for power in others)):
                if any(outside):
                    block = tuple(power - left for power, left in zip(powers, outside, strict=True))
                    parts.append(joint(block) * moment(outside) * -prod(map(comb, others, outside)))
            return Polynomial.sum(parts)

        return joint(tuple(list(polynomials).count(polynomial) for polynomial in distinct))


def expectation(
    expression: object, given: int | None = None, fixed: object = (), conditions: bool = True
) -> Expression:
    """The exact expectation of a scalar, vector or matrix.

    `given` is the class of the new point, and `fixed` lists the variables or samples to condition on. A moment that
    exists only for some sizes, or only if a formula for a covariance is positive, carries a factor such as
    ``provided(n > p + 3)``, unless `conditions` is False.
    """
    return cumulant(expression, given=given, fixed=fixed, conditions=conditions)


def variance(expression: object, given: int | None = None, fixed: object = (), conditions: bool = True) -> Expression:
    """The exact variance of a scalar, or the covariance matrix of a vector. The options are those of `expectation`.

    If the expression is written as complex, they are E|z - Ez|^2 and E (x - Ex)(x - Ex)*.
    """
    return _cumulant([expression] * 2, given, fixed, conditions, conjugate_last=is_complex(check(expression)))


def cumulant(*expressions: object, given: int | None = None, fixed: object = (), conditions: bool = True) -> Expression:
    """The exact joint cumulant: of one expression its mean, of two their covariance, and so on.

    All are scalars but at most one. Two vectors u and v give the matrix Cov(u, v). Nothing is conjugated. The options
    are those of `expectation`.
    """
    if not expressions:
        raise InputError("cumulant needs at least one expression")
    return _cumulant(expressions, given, fixed, conditions)


@without_gc()
def _cumulant(
    expressions: Sequence[object], given: int | None, fixed: object, conditions: bool, conjugate_last: bool = False
) -> Expression:
    held = [without_floats(with_class(variable, given)) for variable in _as_list(fixed)]
    exprs = [without_floats(with_class(check(expression), given)) for expression in expressions]
    check(sp.Expr(*exprs, *held))
    exprs = [expr.replace(PointMean, _over_points) if expr.has(PointMean) else expr for expr in exprs]
    degree = sum(map(_degree, exprs))
    if degree > HIGHEST_DEGREE:
        raise InputError(f"the moment has degree {degree} in the random entries, past the limit of {HIGHEST_DEGREE}")
    bare, inherited = zip(*map(split_conditions, exprs), strict=True)
    lawful = law_conditions(sp.Tuple(*bare))
    polynomials = [_with_positive_scales(lower(expr), lawful) for expr in bare]
    if conjugate_last:
        polynomials[-1] = conjugated(polynomials[-1])
    shapes = [polynomial.shape for polynomial in polynomials if polynomial.shape not in (None, (1, 1))]
    engine = Expectation(held)
    if len(shapes) == len(polynomials) == 2 and all(shape and shape[1] == 1 for shape in shapes):
        u, v = polynomials
        result = canonical(engine(u * v.T) - engine(u) * engine(v).T)
    elif len(shapes) > 1:
        raise InputError(
            f"a cumulant takes scalars and at most one matrix, or two vectors; got the shapes {shapes}. "
            "For the entries of a matrix M, take rs.tr(A * M) or rs.dot(u, M * v)"
        )
    else:
        result = engine.cumulant([Polynomial(part.terms) if part.shape == (1, 1) else part for part in polynomials])
    moment = short_sum(with_differences(result), [*engine.conditions, *lawful])
    needed = {*engine.conditions, *(condition for group in inherited for condition in group)}
    needed.update(condition for condition in lawful if not _is_a_pole(condition, moment))
    proviso = sp.Mul(*map(Provided, _strictest(needed))) if conditions else sp.S.One
    if proviso == 1:
        return moment
    return sp.MatMul(proviso, moment).doit(deep=False) if result.shape else proviso * moment


def _with_positive_scales(polynomial: Polynomial, conditions: list[sp.Basic]) -> Polynomial:
    """log det(s I) as p log s. That s is positive is added to the `conditions`."""
    logs = {}
    for atom in polynomial.atoms():
        if not atom.word and not atom.random and isinstance(atom.node, LogDet):
            scale, rest = atom.node.arg.as_coeff_mmul()
            if rest.doit().is_Identity and scale.is_positive is not False:
                base, exponent = scale.as_base_exp() if scale.is_Pow and scale.exp.is_odd else (scale, 1)
                conditions.append(exceeds(base, 0))
                logs[atom] = lower(rest.rows * exponent * sp.expand_log(sp.log(base)))
    return polynomial.replace({}, logs) if logs else polynomial


def _over_points(body: sp.Expr, *points: sp.MatrixExpr) -> sp.Expr:
    return unfold(expectation(body, fixed=variables(body) - set(points)))


def _is_a_pole(condition: sp.Basic, moment: sp.Expr) -> bool:
    """Whether `moment` divides by zero anyway where a condition on the size of a sample fails."""
    return isinstance(condition, sp.StrictGreaterThan) and any(
        power.exp.is_negative and power.base == condition.gts - condition.lts and is_nonnegative(power.base)
        for power in moment.atoms(sp.Pow)
    )


def _strictest(conditions: set[sp.Basic]) -> set[sp.Basic]:
    gaps = {each.gts - each.lts: each for each in sp.ordered(conditions) if isinstance(each, sp.StrictGreaterThan)}
    return conditions - {
        gaps[gap] for gap in gaps if any((gap - other).is_nonnegative for other in gaps if other != gap)
    }


def _as_list(fixed: object) -> list[sp.Basic]:
    items = [fixed] if isinstance(fixed, sp.Basic) or not isinstance(fixed, Iterable) else list(fixed)
    for item in items:
        if not isinstance(item, sp.Basic):
            raise InputError(f"fixed must list random variables or samples; got {item!r}")
    return items


def _degree(expr: sp.Basic) -> int:
    """A bound on the degree, found without expanding anything."""
    if isinstance(expr, sp.Add):
        return max(map(_degree, expr.args))
    if isinstance(expr, sp.Mul | Dot | Tr | sp.Trace | sp.Transpose | sp.Adjoint | Hadamard | DiagonalPart):
        return sum(map(_degree, expr.args))
    if isinstance(expr, sp.Pow | sp.MatPow) and expr.exp.is_Integer:
        return abs(int(expr.exp)) * _degree(expr.base)
    if isinstance(expr, sp.Abs | sp.re | sp.im | sp.conjugate):
        return _degree(expr.args[0])
    if isinstance(expr, Average):
        return _degree(expr.body)
    return (2 if getattr(expr, "positive", False) else 1) if is_random(expr) else 0
