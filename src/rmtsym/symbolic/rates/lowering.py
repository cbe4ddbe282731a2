"""From a SymPy expression to its chaos: one rule for each kind of node. A node without a rule is refused by name."""

from collections.abc import Hashable
from copy import copy
from functools import reduce, singledispatchmethod
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ...core.abbreviations import abbreviate
from ...core.checks import is_random, nodes
from ...core.classes import COVARIANCES, MEANS, p
from ...core.errors import InputError, NotComputable
from ...core.kernel import Kernel, kernel_of
from ...core.matrices import Covariance, Ones, same_size
from ...core.samples import Average, Point, Sample, SampleMean, Scatter
from ...core.scalars import Dot, LogDet, MultiPolygamma, Provided, Tr
from ...core.variables import Gaussian
from . import letters, scatters, smooth, special
from .chaos import Chaos, most
from .curves import Curve, Elementary, Symbolic
from .graphs import Graphs
from .inverses import Sums
from .letters import Word
from .region import HALF, from_sympy
from .rewriting import inverts_scatter, scaled_parts
from .ring import Poly
from .space import Space, TooLarge
from .vertices import BOUND, FREE, LEFT, MEAN, MU, NEW, ONES, RIGHT, SCATTER, SHIFT, UNLABELLED, class_of, vertex

Scope = tuple[int, ...]

_ANALYTIC = (
    *(sp.exp, sp.sin, sp.cos, sp.tan, sp.asin, sp.acos, sp.atan),
    *(sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc),
)
_HIGHEST_POWER = 12


def label_of(sample: Sample) -> int:
    return MEANS.index(sample.population_mean) + 1 + UNLABELLED * sample.name.startswith("u")


def free_point(sample: Sample, position: int) -> Point:
    """The point of an enclosing average. Points in scope are distinct."""
    return Point(sample, sp.Integer(-1 - position))


class Lowering:
    """Smooth functions are expanded to `degree`. With `exact`, inverted scatter matrices have Wishart moments.

    `means` gives each class's mean as multiples of fixed vectors, and `covariances` its covariance as a word.
    """

    def __init__(self, space: Space, whole: sp.Basic, degree: int, exact: bool) -> None:
        self.space, self.degree = space, degree
        found = list(nodes(whole))
        samples = [node for node in found if isinstance(node, Sample)]
        sizes = {label_of(sample): Poly.of(space.symbol(sample.size)) for sample in samples}
        self.algebra = Graphs(space, sizes, space.covariances)
        self.indexed = {node.sample for node in found if isinstance(node, Average | Point)}
        self.inverts = inverts_scatter(whole)
        self.uses_ones = any(isinstance(node, Ones) for node in found)
        self.sums = Sums(space)
        self.wisharts = scatters.Wisharts(space, self.value) if self.inverts and exact else None
        self.means = [{MU: HALF}, {MU: -HALF}]
        # The centres that must stay away from zero, and all at which something was expanded, with their functions.
        self.guarded: dict[Hashable, tuple[Poly, sp.Expr]] = {}
        self.expanded: list[tuple[Curve, Poly]] = []
        self.kernels: dict[Kernel, Symbolic] = {}
        self._values: dict[tuple[sp.Expr, Scope], Chaos] = {}
        self._coincident = False

    def translate(self) -> None:
        """Move both classes by one more vector."""
        self.means = [mean | {SHIFT: mpq(1)} for mean in self.means]

    def under_null(self) -> "Lowering":
        """The same when both classes have mean zero, and the covariance midway between theirs."""
        null = copy(self)
        null.means, null._values = [{}, {}], {}
        null.algebra = Graphs(self.space, self.algebra.sizes, [self.space.centre] * 2)
        null.wisharts = self.wisharts and scatters.Wisharts(self.space, null.value)
        return null

    def value(self, expr: sp.Expr, scope: Scope = ()) -> Chaos:
        if (expr, scope) not in self._values:
            self._values[expr, scope] = self._number(expr) if expr.is_number else self._value(expr, scope)
        return self._values[expr, scope]

    def _number(self, expr: sp.Expr) -> Chaos:
        if not (expr.is_real and expr.is_finite):
            raise InputError(f"{expr} is not a real number")
        return self.scalar(self.space.constant(expr))

    def mean(self, value: Chaos) -> Poly:
        return self.wisharts.mean(value.mean) if self.wisharts else value.mean

    def scalar(self, poly: Poly) -> Chaos:
        return Chaos(self.algebra, {(): poly})

    def _matrix(self, word: Word) -> Chaos:
        return Chaos(self.algebra, {((LEFT, word, RIGHT),): Poly.number(1)})

    def _vector(self, parts: dict[int, mpq]) -> Chaos:
        return Chaos(self.algebra, {((min(v, LEFT), (), max(v, LEFT)),): Poly.number(c) for v, c in parts.items()})

    def _around_mean(self, label: int, v: int) -> Chaos:
        return self._vector(self.means[class_of(label) - 1] | {v: mpq(1)})

    def _product(self, factors: list[Chaos], scope: Scope) -> Chaos:
        return reduce(lambda right, left: left.times(right, scope), reversed(factors))

    @singledispatchmethod
    def _value(self, expr: sp.Expr, scope: Scope) -> Chaos:
        raise NotComputable(f"rates has no rule for {expr}, of type {type(expr).__name__}")

    @_value.register
    def _(self, expr: sp.Symbol, scope: Scope) -> Chaos:
        if expr.name in {"p", "n1", "n2"} and expr != p and type(expr) is sp.Symbol:
            raise InputError(f"this {expr} is not the mixture's, and would count as a constant; use g.{expr}")
        return self.scalar(Poly.of(self.space.symbol(expr)))

    @_value.register
    def _(self, expr: Provided, scope: Scope) -> Chaos:
        return self.scalar(Poly.number(1))

    @_value.register(sp.Add)
    @_value.register(sp.MatAdd)
    def _(self, expr: sp.Expr, scope: Scope) -> Chaos:
        first, *rest = (self.value(term, scope) for term in expr.args)
        total = first.plus(*rest)
        return total.collected() if expr.has(Average) else total

    @_value.register(sp.Mul)
    @_value.register(sp.MatMul)
    def _(self, expr: sp.Expr, scope: Scope) -> Chaos:
        factors = list(expr.args)
        if not expr.is_Matrix:
            return self._product([self.value(factor, scope) for factor in factors], scope)
        scale = sp.Mul(*(factor for factor in factors if not factor.is_Matrix))
        matrices = [self.value(factor, scope) for factor in factors if factor.is_Matrix]
        return self._product([self.value(scale, scope), *matrices], scope)

    @_value.register
    def _(self, expr: sp.Transpose, scope: Scope) -> Chaos:
        return self.value(expr.arg, scope).transposed()

    @_value.register
    def _(self, expr: sp.ZeroMatrix, scope: Scope) -> Chaos:
        return self.scalar(Poly())

    @_value.register
    def _(self, expr: sp.Identity, scope: Scope) -> Chaos:
        return self.scalar(Poly.number(1)) if expr.rows == 1 else self._matrix(_of_size_p(expr, ()))

    @_value.register
    def _(self, expr: Ones, scope: Scope) -> Chaos:
        return self._vector(_of_size_p(expr, {ONES: mpq(1)}))

    @_value.register
    def _(self, expr: sp.MatrixSymbol, scope: Scope) -> Chaos:
        if expr in MEANS:
            return self._vector(self.means[MEANS.index(expr)])
        if expr in (own := COVARIANCES[self.space.classes.covariances]):
            return self._matrix(self.algebra.covariances[own.index(expr)])
        if any(expr in pair for pair in COVARIANCES.values()):
            raise InputError(f"{expr} belongs to a Gaussian mixture with other covariances")
        if not isinstance(expr, Covariance):
            raise NotComputable(
                f"the size of {expr}, and how it lies to the classes, are unknown. Beside the mixture's own, rates "
                "takes matrices from rs.covariance, whose spectra count as bounded, and rs.ones"
            )
        return self._matrix(_of_size_p(expr, ((self.space.letter(expr), 1),)))

    @_value.register
    def _(self, expr: Gaussian, scope: Scope) -> Chaos:
        label = MEANS.index(expr.mean) + 1
        return self._around_mean(label, vertex(NEW, label))

    @_value.register
    def _(self, expr: Point, scope: Scope) -> Chaos:
        if not 0 <= -1 - expr.index < len(scope):
            raise InputError(f"the point {expr} is used outside its average")
        return self._around_mean(label_of(expr.sample), vertex(FREE, label_of(expr.sample), -1 - expr.index))

    @_value.register
    def _(self, expr: SampleMean, scope: Scope) -> Chaos:
        if expr.sample in self.indexed:
            return self.value(expr.sample.average(lambda point: point), scope)
        return self._around_mean(label_of(expr.sample), vertex(MEAN, label_of(expr.sample)))

    @_value.register
    def _(self, expr: Scatter, scope: Scope) -> Chaos:
        sample, label = expr.sample, label_of(expr.sample)
        if self.inverts:
            if sample in self.indexed:
                raise NotComputable(
                    f"beside the inverse or determinant of a sample covariance, an average over {sample} must be of "
                    "degree at most 2 in its point"
                )
            covariance = self._matrix(((self._sample_covariance(sample), 1),))
        elif sample in self.indexed:
            mean = sample.population_mean
            square = sample.average(lambda a: (a - mean) * (a - mean).T)
            covariance = self.value(square - sample.pair_average(lambda a, b: (a - mean) * (b - mean).T), scope)
        else:
            own = vertex(BOUND, label + SCATTER)
            covariance = self._matrix(self.algebra.covariances[class_of(label) - 1])
            covariance = covariance.plus(covariance.like({((LEFT, (), own), (RIGHT, (), own)): Poly.number(1)}))
        return covariance.scaled(self.algebra.choices(label, 1))

    def _sample_covariance(self, sample: Sample) -> letters.Letter:
        label, index = label_of(sample), sample.name.removeprefix("x")
        node = abbreviate(f"S{index}", f"S_{{{index}}}", sample.covariance)
        letter = self.space.letter(node, samples=frozenset({label}), growth=from_sympy(sample.size.growth), sharp=True)
        self.sums.sizes[letter] = sample.size
        return letter

    @_value.register
    def _(self, expr: Average, scope: Scope) -> Chaos:
        return self._average(expr.body, expr.points, scope, ())

    def _average(self, body: sp.Expr, points: tuple[Point, ...], scope: Scope, taken: tuple[int, ...]) -> Chaos:
        """The first point is a new one, or falls on a point in scope that this average has not `taken`."""
        if not points:
            return self.value(body, scope)
        point, label = points[0], label_of(points[0].sample)

        def at(position: int, inner: Scope) -> Chaos:
            placed = body.xreplace({point: free_point(point.sample, position)})
            return self._average(placed, points[1:], inner, (*taken, position))

        if len(scope) == 4:
            raise TooLarge("the expression is too large: its averages are nested more than four deep")
        apart = at(len(scope), (*scope, label)).averaged(vertex(FREE, label, len(scope)))
        others = [position for position, other in enumerate(scope) if other == label and position not in taken]
        if not others:
            return apart
        before, self._coincident = self._coincident, True
        total = apart.scaled(self.algebra.choices(label, scope.count(label))).plus(*(at(i, scope) for i in others))
        self._coincident = before
        return total.scaled(self.space.power(self.algebra.choices(label, len(taken)), -1)).collected()

    @_value.register
    def _(self, expr: Dot, scope: Scope) -> Chaos:
        left, right = scaled_parts(expr.left), scaled_parts(expr.right)
        if any(is_random(scale) for scale in (*left.values(), *right.values())) or len(left) * len(right) == 0:
            # Scalars come out first, so that the norm of a normalised vector cancels before anything is expanded.
            pairs = (a * b * Dot(*sp.ordered([u, v])) for u, a in left.items() for v, b in right.items())
            return self.value(sp.Add(*pairs), scope)
        return self.value(expr.left, scope).transposed().times(self.value(expr.right, scope), scope)

    @_value.register(Tr)
    @_value.register(sp.Trace)
    def _(self, expr: sp.Expr, scope: Scope) -> Chaos:
        matrix = self.value(expr.args[0], scope)
        return matrix if expr.args[0].rows == 1 else matrix.trace()

    @_value.register
    def _(self, expr: sp.MatPow, scope: Scope) -> Chaos:
        power, base = _exponent(expr), self.value(expr.base, scope)
        if power >= 0 and power.denominator == 1:
            return self._product([self.value(sp.Identity(expr.rows), scope)] + [base] * int(power), scope)
        if expr.rows == 1:
            return self.apply(self.space.power_curve(power), base, scope, expr)
        scale, word = self.sums.as_product(base, expr.base)
        if power.denominator == 1:
            word = letters.join(*[letters.invert(word)] * int(-power))
        elif len({letter.family for letter, _ in word}) < 2:
            word = tuple((letter, degree * power) for letter, degree in word)
        else:
            raise NotComputable(f"rates cannot take the root of the product {expr.base}")
        factor = self.apply(self.space.power_curve(power), self.scalar(scale), scope, expr)
        return factor.times(self._matrix(word), scope)

    @_value.register
    def _(self, expr: LogDet, scope: Scope) -> Chaos:
        space = self.space
        scale, word = self.sums.as_product(self.value(expr.arg, scope), expr.arg)
        letters_ = sum((space.logdet(letter).scaled(power) for letter, power in word), Poly())
        return (
            self.apply(space.log, self.scalar(scale), scope, expr).scaled(Poly.of(space.p)).plus(self.scalar(letters_))
        )

    @_value.register
    def _(self, expr: sp.Pow, scope: Scope) -> Chaos:
        base = expr.base
        if not expr.exp.is_Rational:
            return self.value(sp.exp(expr.exp * sp.log(base), evaluate=False), scope)
        power = _exponent(expr)
        if power > 0 and power.denominator == 1:
            return self._product([self.value(base, scope)] * int(power), scope)
        norms = [x for x in sp.Mul.make_args(base) if _is_square_norm(x.as_base_exp()[0])]
        if norms and base.is_Mul:
            parts = [sp.Pow(x, expr.exp) for x in (*norms, sp.Mul(*(x for x in base.args if x not in norms)))]
            return self._product([self.value(part, scope) for part in parts], scope)
        if base.is_Add and not base.has(sp.MatrixExpr) and not (factored := sp.factor(base)).is_Add:
            if power.denominator == 1:
                return self.value(factored**expr.exp, scope)
            base = factored
        return self.apply(self.space.power_curve(power), self.value(base, scope), scope, expr)

    @_value.register
    def _(self, expr: sp.Abs, scope: Scope) -> Chaos:
        inner = self.value(expr.args[0], scope)
        return self.apply(self.space.power_curve(HALF), inner.times(inner, scope), scope, expr)

    @_value.register
    def _(self, expr: sp.log, scope: Scope) -> Chaos:
        if isinstance(expr.args[0], sp.Determinant):
            return self.value(LogDet(expr.args[0].arg), scope)
        return self.apply(self.space.log, self.value(expr.args[0], scope), scope, expr)

    @_value.register
    def _(self, expr: MultiPolygamma, scope: Scope) -> Chaos:
        return self.scalar(special.polygamma_sum(self.space, expr, lambda part: self.value(part).mean))

    @_value.register
    def _(self, expr: sp.Function, scope: Scope) -> Chaos:
        space, kernel = self.space, kernel_of(expr)
        if kernel is None and isinstance(expr, sp.core.function.AppliedUndef) and len(expr.args) == 1:
            raise InputError(f"make {expr.func} with rs.kernel({str(expr.func)!r}), which says that it is smooth")
        if kernel is not None:
            if expr.differentiated and is_random(expr):
                raise NotComputable(f"{expr} is a derivative of a kernel; give that function a name of its own")
            curve: Curve = self.kernels.setdefault(kernel, self.kernels.get(kernel) or Symbolic(space, kernel))
        elif expr.func in _ANALYTIC:
            curve = space.once(("curve", expr.func), lambda: Elementary(space, expr.func))
        else:
            raise NotComputable(f"rates cannot expand {expr}: {expr.func} is not one of the smooth functions it knows")
        return self.apply(curve, self.value(expr.args[0], scope), scope, expr, getattr(expr, "differentiated", 0))

    def apply(self, curve: Curve, argument: Chaos, scope: Scope, node: sp.Expr, k: int = 0) -> Chaos:
        spread = most(argument.error, *(size for graph, size in argument.sizes.items() if graph))
        if self.wisharts:
            spread = most(spread, scatters.spread(self.space, argument.mean))
        centre = smooth.centre_of(curve, self.mean(argument), spread, node)
        if curve.degree is not None and centre and node.has(sp.MatrixExpr):
            self.guarded.setdefault(centre.key, (centre, node))
        if spread is None:
            if curve is self.space.log and not centre:
                raise InputError(f"the argument of {node} is zero")
            return self.scalar(curve.at(k, centre))
        if not self._coincident:
            self.expanded.append((curve, centre))
            if isinstance(curve, Symbolic):
                curve.centres.append(centre)
        deviation = argument.plus(self.scalar(centre.scaled(-1)))
        return smooth.taylor(curve, centre, deviation, spread, self.degree, scope)


def _is_square_norm(expr: sp.Expr) -> bool:
    return isinstance(expr, Dot) and expr.left == expr.right


def _of_size_p(expr: sp.MatrixExpr, value: Any) -> Any:
    if not same_size(expr.rows, p):
        raise NotComputable(f"{expr} has {expr.rows} rows; rates takes only vectors and matrices of dimension p")
    return value


def _exponent(expr: sp.Expr) -> mpq:
    if not expr.exp.is_Rational or abs(expr.exp) > _HIGHEST_POWER * (1 if expr.has(sp.MatrixExpr) else 8):
        raise NotComputable(f"the exponent of {expr} must be a fraction of size at most {_HIGHEST_POWER}")
    return from_sympy(expr.exp)
