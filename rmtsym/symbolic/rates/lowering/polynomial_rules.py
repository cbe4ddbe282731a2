"""The lowering of polynomials: one rule for each kind of node. A node without a rule is refused by name."""

from copy import copy
from functools import reduce, singledispatchmethod
from typing import Any, Self

import sympy as sp
from gmpy2 import mpq

from ....core.checks import is_random, nodes
from ....core.classes import COVARIANCES, MEANS, p
from ....core.entrywise import DiagonalPart
from ....core.errors import InputError, NotComputable
from ....core.matrices import Covariance, Ones, same_size
from ....core.named import abbreviate
from ....core.samples import Average, Sample, SampleMean, SamplePoint, Scatter
from ....core.scalars import Dot, Provided, Tr
from ....core.variables import Gaussian
from ...algebra.words import Word, letter
from ..region import HALF, to_mpq
from ..scalars import letters
from ..scalars.letters import BoundedMatrix
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import Poly
from ..scalars.ring import TooLarge
from ..vertices import (
    AVERAGED,
    FREE,
    LEFT,
    MEAN,
    MU,
    NEW,
    ONES,
    RIGHT,
    SCATTER,
    SHIFT,
    Scope,
    class_of,
    free_point,
    label_of,
    vertex,
)
from ..wick.chaos import Chaos
from ..wick.graphs import Graphs
from .diagonals import DiagonalMeans
from .inverses import MatrixSums
from .rewriting import inverts_scatter, scaled_parts


class PolynomialLowering:
    """`value` gives the chaos of any part of `whole`. With `exact`, inverted scatter matrices have Wishart moments, and
    their diagonals have moments up to the order `degree` in 1/n.

    `means` gives each class's mean as multiples of fixed vectors. A sample is `indexed` if its points appear one by
    one. Then its mean and its scatter are averages over them too; otherwise they are independent Gaussian and Wishart
    variables.
    """

    def __init__(self, ring: MixtureRing, whole: sp.Basic, degree: int, exact: bool) -> None:
        self.ring, self.degree = ring, degree
        found = list(nodes(whole))
        samples = [node for node in found if isinstance(node, Sample)]
        sizes = {label_of(sample): Poly.of(ring.symbol(sample.size)) for sample in samples}
        self.algebra = Graphs(ring, sizes, ring.covariances)
        self.indexed = {node.sample for node in found if isinstance(node, Average | SamplePoint)}
        self.inverts = inverts_scatter(whole)
        if not ring.gaussian:
            # Only a Gaussian sample has a Gaussian mean, and a scatter matrix independent of it.
            self.indexed = set(samples)
        self.uses_ones = any(isinstance(node, Ones) for node in found)
        self.sums = MatrixSums(ring)
        self.wisharts = self.scatter_means(degree) if self.inverts and exact else None
        self.means = [{MU: HALF}, {MU: -HALF}]

        self._values: dict[tuple[sp.Expr, Scope], Chaos] = {}
        # Whether a point of an average coincides with another, so that a kernel's argument is not near tau.
        self.coincident = False

    def scatter_means(self, order: int) -> DiagonalMeans:
        return DiagonalMeans(self.value, self.algebra, self.sums, order)

    def translate(self) -> None:
        """Move both classes by one more vector."""
        self.means = [mean | {SHIFT: mpq(1)} for mean in self.means]

    def under_null(self) -> Self:
        """The same when both classes have mean zero, and the covariance midway between theirs."""
        null = copy(self)
        null.means, null._values = [{}, {}], {}
        null.algebra = Graphs(self.ring, self.algebra.sizes, [self.ring.midpoint] * 2)
        null.wisharts = self.wisharts and null.scatter_means(self.degree)
        return null

    def value(self, expr: sp.Expr, scope: Scope = ()) -> Chaos:
        if (expr, scope) not in self._values:
            self._values[expr, scope] = self._number(expr) if expr.is_number else self._value(expr, scope)
        return self._values[expr, scope]

    def _number(self, expr: sp.Expr) -> Chaos:
        if not (expr.is_real and expr.is_finite):
            raise InputError(f"{expr} is not a real number")
        return self.scalar(self.ring.constant(expr))

    def mean(self, value: Chaos) -> Poly:
        return self.wisharts.mean(value.mean) if self.wisharts else value.mean

    def scalar(self, poly: Poly) -> Chaos:
        return Chaos(self.algebra, {(): poly})

    def matrix(self, word: Word) -> Chaos:
        return Chaos(self.algebra, {((LEFT, word, RIGHT),): Poly.number(1)})

    def _vector(self, parts: dict[int, mpq]) -> Chaos:
        return Chaos(self.algebra, {((min(v, LEFT), (), max(v, LEFT)),): Poly.number(c) for v, c in parts.items()})

    def _around_mean(self, label: int, v: int) -> Chaos:
        return self._vector(self.means[class_of(label) - 1] | {v: mpq(1)})

    def product(self, factors: list[Chaos], scope: Scope) -> Chaos:
        return reduce(lambda right, left: left.times(right, scope), reversed(factors))

    @singledispatchmethod
    def _value(self, expr: sp.Expr, scope: Scope) -> Chaos:
        raise NotComputable(f"rates has no rule for {expr}, of type {type(expr).__name__}")

    @_value.register
    def _(self, expr: sp.Symbol, scope: Scope) -> Chaos:
        if expr.name in {"p", "n1", "n2"} and expr != p and type(expr) is sp.Symbol:
            raise InputError(f"this {expr} is not the mixture's, and would count as a constant; use g.{expr}")
        return self.scalar(Poly.of(self.ring.symbol(expr)))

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
        if not expr.is_Matrix:
            return self.product([self.value(factor, scope) for factor in expr.args], scope)
        scale, matrices = expr.as_coeff_matrices()
        return self.product([self.value(factor, scope) for factor in (scale, *matrices)], scope)

    @_value.register
    def _(self, expr: sp.Transpose, scope: Scope) -> Chaos:
        return self.value(expr.arg, scope).transposed()

    @_value.register
    def _(self, expr: sp.ZeroMatrix, scope: Scope) -> Chaos:
        return self.scalar(Poly())

    @_value.register
    def _(self, expr: sp.Identity, scope: Scope) -> Chaos:
        return self.scalar(Poly.number(1)) if expr.rows == 1 else self.matrix(_of_size_p(expr, ()))

    @_value.register
    def _(self, expr: Ones, scope: Scope) -> Chaos:
        return self._vector(_of_size_p(expr, {ONES: mpq(1)}))

    @_value.register
    def _(self, expr: sp.MatrixSymbol, scope: Scope) -> Chaos:
        if expr in MEANS:
            return self._vector(self.means[MEANS.index(expr)])
        if expr in (own := COVARIANCES[self.ring.classes.covariances]):
            return self.matrix(self.algebra.covariances[own.index(expr)])
        if any(expr in pair for pair in COVARIANCES.values()):
            raise InputError(f"{expr} belongs to a Gaussian mixture with other covariances")
        if not isinstance(expr, Covariance):
            raise NotComputable(
                f"the size of {expr}, and how it lies to the classes, are unknown. Beside the mixture's own, rates "
                "takes matrices from rs.covariance, whose spectra count as bounded, and rs.ones"
            )
        return self.matrix(_of_size_p(expr, (letter(self.ring.matrix(expr)),)))

    @_value.register
    def _(self, expr: Gaussian, scope: Scope) -> Chaos:
        label = MEANS.index(expr.ensemble.mean) + 1
        return self._around_mean(label, vertex(NEW, label))

    @_value.register
    def _(self, expr: SamplePoint, scope: Scope) -> Chaos:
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
                    f"beside the inverse, determinant or diagonal of a sample covariance, an average over {sample} "
                    "must be of degree at most 2 in its point"
                )
            covariance = self.matrix((letter(self._sample_covariance(sample)),))
        elif sample in self.indexed:
            mean = sample.population_mean
            square = sample.average(lambda a: (a - mean) * (a - mean).T)
            covariance = self.value(square - sample.pair_average(lambda a, b: (a - mean) * (b - mean).T), scope)
        else:
            own = vertex(AVERAGED, label + SCATTER)
            covariance = self.matrix(self.algebra.covariances[class_of(label) - 1])
            covariance = covariance.plus(covariance.like({((LEFT, (), own), (RIGHT, (), own)): Poly.number(1)}))
        return covariance.scaled(self.algebra.choices(label, 1))

    @_value.register
    def _(self, expr: DiagonalPart, scope: Scope) -> Chaos:
        body, terms = self.value(expr.body, scope), []
        for graph, poly in body.terms.items():
            if len(graph) > 1 or graph[0][::2] != (LEFT, RIGHT) or not letters.has_known_diagonal(graph[0][1]):
                raise NotComputable(
                    f"rates has no rule for {expr}: it takes the diagonal of a sum of covariances and sample "
                    "covariances, but not of their products or inverses, nor of an outer product"
                )
            terms.append(self.matrix(self.ring.diagonal(graph[0][1])).scaled(poly))
        return body.like({}, body.error).plus(*terms)

    def with_series_error(self, value: Chaos, word: Word, growth: int = 0) -> Chaos:
        """With what is left out of the moments of the sample variances in a `word`, whose size is p**`growth`."""
        sizes = [x.base.growth for x in word if x.base.samples and letters.is_diagonal((x,))]
        if not (sizes and self.wisharts):
            return value
        error = (growth - min(sizes) * (self.degree + 1),) * len(self.ring.grid)
        return value.plus(value.like({}, error))

    def _sample_covariance(self, sample: Sample) -> BoundedMatrix:
        label, index = label_of(sample), sample.name.removeprefix("x")
        node = abbreviate(f"S{index}", f"S_{{{index}}}", sample.covariance)
        matrix = self.ring.matrix(node, samples=frozenset({label}), growth=to_mpq(sample.size.growth), tight=True)
        self.sums.sizes[matrix] = sample.size
        return matrix

    @_value.register
    def _(self, expr: Average, scope: Scope) -> Chaos:
        return self._average(expr.body, expr.points, scope, ())

    def _average(self, body: sp.Expr, points: tuple[SamplePoint, ...], scope: Scope, taken: tuple[int, ...]) -> Chaos:
        """The first point is distinct from all in scope, or equals one that this average has not `taken`."""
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
        before, self.coincident = self.coincident, True
        total = apart.scaled(self.algebra.choices(label, scope.count(label))).plus(*(at(i, scope) for i in others))
        self.coincident = before
        return total.scaled(self.ring.power(self.algebra.choices(label, len(taken)), -1)).collected()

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


def _of_size_p(expr: sp.MatrixExpr, value: Any) -> Any:
    if not same_size(expr.rows, p):
        raise NotComputable(f"{expr} has {expr.rows} rows; rates takes only vectors and matrices of dimension p")
    return value
