"""Functions of the entries in a whole expression: under a mean over a new point, and in a product by entries."""

from collections.abc import Callable
from functools import cached_property, reduce
from itertools import permutations

import sympy as sp

from ...core.activations import t
from ...core.checks import is_random, nodes
from ...core.entrywise import Hadamard
from ...core.fields import is_complex
from ...core.matrices import Ones
from ...core.nonlinear import Entrywise, is_nonlinear
from ...core.point_mean import PointMean
from ...core.scalars import Dot, Tr
from ...core.typical import Typical
from ...core.variables import GaussianMatrix, NewPoint, gaussian
from ..dyson.pencil import as_factors
from ..orders import NEVER, RESOLUTION, Estimate
from .arguments import refusal
from .constants import ConstantTerms
from .gaussian import GaussianEquivalence
from .kernel_entries import is_square_diagonal
from .kernel_search import KernelSearch
from .kernels import SLOPE, KernelSeries
from .magnitudes import Magnitudes
from .norms import UNKNOWN
from .products import has_mask
from .terms import Noise


class Nonlinearities(GaussianEquivalence):
    """`visit` rewrites any part of the `whole`. `shown` has what stands for each node that was expanded."""

    def __init__(self, whole: sp.Tuple, sizes: Magnitudes, has_extremes: bool, visit: Callable[..., sp.Basic]) -> None:
        super().__init__(whole, sizes, has_extremes)
        self._visit, self.shown = visit, dict[sp.MatrixExpr, sp.MatrixExpr]()
        self.search = KernelSearch(whole, sizes, visit, self._kernel)
        # Fixed vectors that may weigh the features of a new point, under a loss that sees more than a variance.
        self.weights: list[tuple[sp.MatrixExpr, sp.MatrixExpr]] = []

    @cached_property
    def constants(self) -> ConstantTerms:
        return ConstantTerms(self._sizes, self.norms.vectors)

    def expanded(self, node: Entrywise) -> sp.MatrixExpr:
        if not is_random(node.matrix):
            raise refusal(node, "its argument is fixed. Compute it with rs.evaluate, and give it as a fixed matrix")
        if has_mask([node]):
            raise refusal(node, "a mask makes the entries of its argument other than Gaussian")
        self.shown[node] = self.function(node, self._visit(node.matrix))
        return self.shown[node]

    def _kernel(self, series: KernelSeries, may_cancel: bool) -> sp.MatrixExpr:
        node, found = series.products.node, self.summed(series)
        if series.tilts and (may_cancel or not series.outweighs_tilts):
            found += self.norms.unknown(node, series[SLOPE] * sp.sqrt(series.products.variance))
        self.shown[node] = found
        return found

    def averaged(self, mean: PointMean) -> sp.Expr:
        """In standard points, joined by the noises that their functions bring."""
        for point in mean.points:
            if isinstance(point, NewPoint):
                raise point.without_class()
        if is_complex(sp.Tuple(*mean.points)):
            return PointMean(self._visit(mean.body), *mean.points)
        standard = {GaussianMatrix(point.args[0], *point.shape) for point in mean.points}
        self.points |= {point: frozenset({point}) for point in sp.ordered(standard)}
        body = self._visit(mean.body.xreplace({point: as_factors(point)[1][0].doit() for point in mean.points}))
        self._note_loss(mean, standard)
        own = {x: owners for x, owners in self.points.items() if body.has(x) and owners & standard}
        if not all(owners <= standard for owners in own.values()):
            raise refusal(mean, "a function holds the points of two means; give them all to one rs.mean_over")
        points = {x: gaussian(x.name, 0, sp.Identity(x.rows)) for x in own}
        return PointMean(body.xreplace(points), *points.values())

    def merged(self, factors: list[sp.MatrixExpr]) -> list[sp.MatrixExpr]:
        """The random factors of a product by entries, with the functions of one matrix as one function, and the
        matrices of nearly constant entries as one product, which is then `shown`."""
        for first, second in permutations(range(len(factors)), 2):
            a, b = factors[first], factors[second]
            if isinstance(a, Entrywise) and (image := _as_function(b, a.matrix)) is not None:
                rest = [x for k, x in enumerate(factors) if k not in (first, second)]
                return self.merged([Entrywise.of(a.image * image, a.matrix), *rest])
        masks, data = sp.sift(factors, _is_independent, binary=True)
        if len(data) < 2 or has_mask(data) or is_complex(sp.Tuple(*data)):
            return factors
        if (both := Hadamard(*data)) not in self.shown:
            self.shown[both] = reduce(lambda a, b: self.product(both, a, b), map(self._visit, data))
        return [both, *masks]

    def error(self, source: sp.Expr, written: sp.Expr, sizes: Magnitudes | None) -> Estimate:
        """The order of the terms of finite rank that are left out of `source`, as it is `written`; or a refusal."""
        error = Estimate(NEVER) if source.is_Matrix else self.constants.error(written, sizes)
        if error is None or (self._has_extremes and written.has(UNKNOWN)):
            raise self.norms.refusal(source, written.has(UNKNOWN))
        if self._has_extremes and any(map(self._is_tilted, written.atoms(sp.MatMul))):
            raise refusal(source, "norms or degrees scale a large constant term, and centring makes a spike of that")
        return error

    def _is_tilted(self, matrix: sp.MatMul) -> bool:
        """Whether its factors hold a centring, a random diagonal that is taken for its mean, and a large term."""
        scalings, others = sp.sift(matrix.as_coeff_matrices()[1], is_square_diagonal, binary=True)
        if not any(x.has(Typical) for x in scalings):
            return False
        marked = (x for x in others if x.has(Ones) and not self._sizes.is_thin(x))
        return {self._sizes.whole(x) > self._sizes.bulk(x) + RESOLUTION for x in marked} == {False, True}

    def _note_loss(self, mean: PointMean, points: set[sp.MatrixExpr]) -> None:
        """Beyond its variance, a form in the features of new `points` must be Gaussian, jointly with the others."""
        forms = {x: sp.Dummy() for x in mean.body.atoms(Dot, Tr) if x.has(*mean.points)}
        loss = mean.body.xreplace(forms)
        if not forms or (loss.is_polynomial(*forms.values()) and sp.total_degree(loss, *forms.values()) <= 2):
            return
        vectors = [x for x in sp.ordered(mean.atoms(sp.MatrixSymbol)) if x.cols == 1]
        for argument in (family.argument for family in self.families if family.argument.matrix.has(*points)):
            self.weights += [(argument.node, x) for x in vectors if x.rows == argument.matrix.rows]
            ends = [term.fixed[0] for term in argument.noise if len(term.noises) == 1]
            self.overlaps += [(argument.node, end, x.T) for end in ends for x in vectors if x.rows == end.cols]


def needs_expansion(expr: sp.Basic) -> bool:
    """Whether it holds a function of the entries, or a product by entries of two matrices that are no masks."""
    products = (filter(is_random, node.args) for node in nodes(expr) if isinstance(node, Hadamard))
    return is_nonlinear(expr) or any(sum(not _is_independent(x) for x in factors) > 1 for factors in products)


def _is_independent(matrix: sp.MatrixExpr) -> bool:
    inner = matrix.arg if isinstance(matrix, sp.Transpose) else matrix
    return bool(getattr(inner, "is_mask", False) or Noise.of(matrix))


def _as_function(matrix: sp.MatrixExpr, argument: sp.MatrixExpr) -> sp.Expr | None:
    """The f for which `matrix` is f(`argument`)."""
    image, inner = (matrix.image, matrix.matrix) if isinstance(matrix, Entrywise) else (t, matrix)
    (a, ours), (b, theirs) = (x.as_coeff_matrices() if x.is_MatMul else (1, [x]) for x in (inner, argument))
    return image.xreplace({t: t * a / b}) if ours == theirs else None
