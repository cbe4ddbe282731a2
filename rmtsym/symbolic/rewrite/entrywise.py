"""Masks, graphs, diagonal parts and functions of the entries, rewritten in matrices of independent entries."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from itertools import combinations
from operator import mul

import sympy as sp

from ...core.checks import is_random, names, nodes, variables
from ...core.ensembles import Columns, Gram, ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard, is_diagonal, is_entrywise
from ...core.errors import NotComputable
from ...core.fields import adjoint, conjugate, is_complex
from ...core.nonlinear import Entrywise
from ...core.parse import shorten
from ...core.point_mean import PointMean
from ...core.steps import Step
from ...core.typical import Jitter, KernelDiagonal, RowMeans, Typical, untagged
from ...core.variables import RandomSource, diagonal
from ..dyson.finite_rank import flattened
from ..dyson.new_point import without_new_points
from ..dyson.pencil import as_factors
from ..dyson.scale import Scale
from ..dyson.universality import heavy
from ..orders import NEVER, RESOLUTION, Estimate
from . import wording
from .functions import Nonlinearities
from .magnitudes import Magnitudes, check_diagonals
from .masks import Masks, Mirror
from .products import is_bernoulli, mask_of, opened, with_jitters_collected
from .single_index import conditioned
from .terms import Noise, all_ones, diagonal_of, is_all_ones, is_noisy, multiplied_out, total

SPARSE = "A sparse matrix has another spectrum, with eigenvalues from single rows. Raise the chance, or use rs.draw"
_integrated = lru_cache(maxsize=64)(without_new_points)


class Rewriting:
    """`exprs` have the limits of `sources`. `finite` holds further dimensions that do not grow.

    The two agree at first order only, unless `is_exact`: the noise of a mask has another kurtosis than its stand-in,
    and a diagonal fluctuates. `plain` has them with each typical diagonal as its mean.
    """

    def __init__(self, sources: Sequence[sp.Expr], finite: frozenset[sp.Expr] = frozenset()) -> None:
        self.sources = self.tagged = self.exprs = self.plain = tuple(sources)
        self._finite, self.has_extremes, self.is_nonlinear = finite, bool(finite), False
        whole = sp.Tuple(*sources)
        self.graphs = [node for node in sp.ordered(variables(whole)) if is_bernoulli(node)]
        self.masks: list[tuple[sp.MatrixExpr, ...]] = []
        self._shown: dict[sp.MatrixExpr, tuple[str, sp.MatrixExpr]] = {}
        self.is_needed = is_entrywise(whole)
        if not self.is_needed:
            return
        self.sizes = _magnitudes(whole, self.graphs, finite)
        self._rules, self._known = Masks(self.sizes, names(whole)), dict[sp.Basic, sp.Basic]()
        self.provisos = self._rules.provisos
        for node, stand_in in conditioned(whole).items():
            self._known[node], self._shown[node] = stand_in, ("projection", stand_in)
        self.functions = Nonlinearities(whole, self.sizes, self.has_extremes, self._visit)
        # What is a bias in a matrix of features is one in those of a single point too.
        for node in sp.ordered(whole.atoms(Entrywise)):
            if 1 not in node.shape and not self.functions.search.series(node):
                self._visit(node)
        found = sp.Tuple(*map(self._visit, sources))
        self._settled = self._settling(found)
        self.tagged = tuple(found.xreplace(self._settled))
        self._shown |= {x: (self.functions.kinds.get(x, "function"), y) for x, y in self.functions.shown.items()}
        self.is_nonlinear = bool(self.functions.shown)
        self.exprs = tuple(map(self.rewritten, sources))
        self.plain = tuple(map(untagged, self.exprs))
        self._check_laws()
        self._errors: dict[frozenset[tuple[sp.Basic, float]], list[Estimate]] = {}
        self.errors()

    def __reduce__(self) -> tuple[object, ...]:
        return Rewriting, (self.sources, self._finite)

    def rewritten(self, part: sp.Expr) -> sp.Expr:
        """A part of the sources."""
        found = self.written(part)
        return self.functions.constants.reduced(found) if self.is_nonlinear else found

    def written(self, part: sp.Expr) -> sp.Expr:
        """The same with its terms along the vector of ones."""
        found = self._visit(part).xreplace(self._settled)
        return found.xreplace({mean: _integrated(mean) for mean in found.atoms(PointMean)})

    def errors(self, readings: frozenset[tuple[sp.Basic, float]] = frozenset()) -> list[Estimate]:
        """The orders of the terms along the vector of ones that were left out, if fixed vectors have these orders."""
        if not self.is_nonlinear:
            return [Estimate(NEVER)] * len(self.sources)
        if readings not in self._errors:
            sizes = self.sizes.at(0, dict(readings)) if readings else None
            self._errors[readings] = [self.functions.error(x, self.written(x), sizes) for x in self.sources]
        return self._errors[readings]

    def has_kernel(self, part: sp.Expr) -> bool:
        return any(x in self.functions.kernels for x in part.atoms(Entrywise))

    def without_tags(self, part: sp.Expr) -> sp.Expr:
        return untagged(self.rewritten(part))

    def check_beside(self, expr: sp.Expr) -> None:
        """`expr` is to stand beside the rewritten sources as it is."""
        changed = variables(sp.Tuple(*self._shown)) & variables(expr)
        if changed or (is_entrywise(expr) and is_random(expr)):
            raise NotComputable(
                f"no overlap is known for {shorten(expr)}, which is random and holds a mask, or what stands under "
                "one or in a diagonal part. Take a fixed vector, or simulate it with rs.draw"
            )

    def scales_alone(self, symbol: sp.Symbol) -> bool:
        """Whether `symbol` stands in no matrix that is taken entry by entry."""
        return not any(x.has(symbol) for x in sp.Tuple(*self.plain).atoms(Hadamard, DiagonalPart, RowMeans))

    @cached_property
    def has_profile(self) -> bool:
        """Whether the entries of some noise differ in variance, in a way that no diagonal factors describe."""
        return self.is_needed and any(isinstance(x, Hadamard) and is_noisy(x) for x in nodes(sp.Tuple(*self.exprs)))

    @property
    def is_exact(self) -> bool:
        return not self._shown

    @property
    def is_lossy(self) -> bool:
        """Whether something small was left out, so that two stand-ins may cancel where their sources do not."""
        return self.is_needed and (self.exprs != self.plain or bool(self.provisos.faint) or self.is_nonlinear)

    def with_steps(self, system: list[Step]) -> list[Step]:
        """The steps of the rewritten `system`, with those of the rewriting after the first, which is its regime."""
        replaced = {node: (kind, untagged(x.xreplace(self._settled))) for node, (kind, x) in self._shown.items()}
        return [*system[:1], *wording.steps(replaced, sp.Tuple(*self.sources)), *system[1:]]

    def _visit(self, node: sp.Basic) -> sp.Basic:
        if node not in self._known:
            self._known[node] = found = self._rewritten(node)
            # The transpose must stay the transpose, or a Gram matrix would no longer show that it is positive.
            if isinstance(node, Hadamard | Entrywise):
                for mirror in _mirrors(node):
                    self._known.setdefault(mirror(node), mirror(found))
        return self._known[node]

    def _rewritten(self, node: sp.Basic) -> sp.Basic:
        if (found := self.functions.search.rewritten(node)) is not None:
            return found
        if isinstance(node, Entrywise):
            return self.functions.expanded(node)
        if isinstance(node, PointMean):
            return self.functions.averaged(node)
        if is_bernoulli(node) or (isinstance(node, Hadamard | DiagonalPart) and is_random(node)):
            found = total((scale * self._product(factors, node) for scale, factors in opened(node)), node.shape)
            found = with_jitters_collected(found) if found.has(Jitter) else found
            kind = "graph" if is_bernoulli(node) else "mask" if isinstance(node, Hadamard) else "diagonal"
            if kind != "mask" or any(map(is_bernoulli, nodes(node))) or variables(found) != variables(node):
                self._shown[node] = kind, found
            return found
        if isinstance(node, DiagonalPart):
            return diagonal_of(node.body)
        if isinstance(node, RandomSource) or not node.args:
            return node
        args = [self._visit(arg) for arg in node.args]
        if args == list(node.args):
            return node
        rebuilt = node.func(*args)
        if isinstance(rebuilt, sp.MatAdd) and rebuilt.has(Jitter):
            return with_jitters_collected(rebuilt)
        return rebuilt.doit(deep=False) if isinstance(rebuilt, sp.MatAdd | sp.Transpose) else rebuilt

    def _product(self, factors: Sequence[sp.MatrixExpr], node: sp.MatrixExpr) -> sp.MatrixExpr:
        """The product, entry by entry, of `factors`, which is one term of `node`."""
        # The entries of a Bernoulli matrix are their own squares.
        factors = [x for k, x in enumerate(factors) if not (is_all_ones(x) or (mask_of(x) and x in factors[:k]))]
        if any(factor.is_square and is_diagonal(factor) for factor in factors):
            return reduce(mul, map(self._diagonal, sorted(factors, key=lambda factor: not mask_of(factor))))
        random, fixed = sp.sift(factors, is_random, binary=True)
        random = self.functions.merged(random)
        for first, second in combinations(random, 2):
            if shared := variables(first) & variables(second):
                raise NotComputable(
                    f"no limit is known for {shorten(node)}, in which two factors hold {min(map(str, shared))}. "
                    "rs.expectation gives exact moments, and rs.draw gives draws"
                )
        masks, data = self._split(random, node)
        private = set(map(str, self._private(node)))
        found = self.functions.shown.get(data) or (self._visit(data) if is_random(data) else data)
        if (bernoullis := tuple(filter(mask_of, masks))) and not is_bernoulli(node):
            self.masks.append(tuple(map(mask_of, bernoullis)))
        for mask in masks:
            found = self._rules.masked(mask, found, private)
        weights = [self._visit(factor) for factor in fixed]
        return self._rules.weighted(Hadamard(*weights), found) if weights else found

    def _split(self, random: list[sp.MatrixExpr], node: sp.MatrixExpr) -> tuple[list[sp.MatrixExpr], sp.MatrixExpr]:
        """The masks, and the one matrix under them. A matrix of independent entries may serve as either."""
        masks, others = sp.sift(random, lambda factor: bool(mask_of(factor) or Noise.of(factor)), binary=True)
        masks.sort(key=lambda factor: (not mask_of(factor), str(factor)))
        if not others and masks and not mask_of(masks[-1]):
            others.append(masks.pop())
        if len(others) > 1:
            raise NotComputable(
                f"no limit is known for {shorten(node)}: neither {shorten(others[0])} nor {shorten(others[1])} is a "
                "matrix of independent entries. rs.draw gives draws"
            )
        return masks, others[0] if others else all_ones(*node.shape)

    def _diagonal(self, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        if graph := mask_of(matrix):
            chance = self._rules.leading_chance(graph.ensemble.chance)
            return (diagonal_of(chance) if chance.is_Matrix else chance * sp.Identity(graph.rows)) + Jitter(graph)
        found, known = self._visit(matrix), self.functions.diagonals
        return known[matrix] if matrix in known else self._rules.diagonal(found)

    def _private(self, node: sp.MatrixExpr) -> set[sp.Basic]:
        """The sources that occur only in `node`, and in only one of its terms."""
        if len(opened(node)) > 1 or not isinstance(node, Hadamard):
            return set()
        images = [node, *(mirror(node) for mirror in _mirrors(node))]
        hidden = {image: sp.MatrixSymbol(f"#{k}", *image.shape) for k, image in enumerate(images)}
        return variables(node) - variables(sp.Tuple(*self.sources).xreplace(hidden))

    def _check_laws(self) -> None:
        for node in self._shown:
            for source in heavy(node):
                raise NotComputable(
                    f"no limit is known for {shorten(node)}: the entries of {source} have no moment of order 4, so "
                    "their squares do not average out. rs.draw gives draws"
                )
        for graph in self.graphs:
            chance = graph.ensemble.chance
            mean = chance if chance.is_Matrix else chance * all_ones(*graph.shape)
            if chance != 0 and not self.sizes.scale.base and self.sizes.entries(mean) < RESOLUTION - 1:
                raise NotComputable(
                    f"{graph} is too sparse: with the chance {chance}, a row has only a few ones. {SPARSE}"
                )

    def _settling(self, whole: sp.Tuple) -> dict[sp.Basic, sp.MatrixExpr]:
        """What holds everywhere once it holds in one place, and the diagonals that have not cancelled."""
        biases = {x.noises[0]: bias for x, bias in self.functions.biases.items() if x.fixed[1].is_Identity}
        rule = {node: each.xreplace(biases) for node, each in _with_opened_ensembles(whole, set(biases)).items()}
        rule |= biases | {x: self.functions.kept_diagonal(x) for x in sp.ordered(whole.atoms(KernelDiagonal))}
        return rule | self._jitters(whole.xreplace(rule))

    def _jitters(self, whole: sp.Tuple) -> dict[sp.Basic, sp.MatrixExpr]:
        """The diagonal of a mask is left out if it is small. If not, and if its law is known, it is drawn from that."""
        rule = {jitter: Typical(sp.ZeroMatrix(*jitter.shape), sp.S.Zero) for jitter in whole.atoms(Jitter)}
        try:
            check_diagonals(whole.xreplace(rule), self.sizes)
        except NotComputable:
            rule |= {jitter: _drawn(jitter.mask) for jitter in rule if _has_known_chance(jitter.mask)}
            check_diagonals(whole.xreplace(rule), self.sizes)
        return rule


def _with_opened_ensembles(whole: sp.Tuple, others: set[sp.Basic]) -> dict[sp.Basic, sp.MatrixExpr]:
    """A Gaussian object that is written through its standard matrix in one place is so written in all."""
    present, found = variables(whole) | others, {}
    for node in nodes(whole):
        if isinstance(ensemble_of(node), Gram | Columns) and not Noise.of(node):
            scale, factors = as_factors(node)
            if variables(written := scale * reduce(mul, factors).doit()) <= present:
                found[node] = written
    return found


def _magnitudes(whole: sp.Tuple, graphs: list[sp.MatrixExpr], finite: frozenset[sp.Expr]) -> Magnitudes:
    """The entries of a chance are of order 1, so its vectors are long."""
    scale, chances = Scale(whole.args), [x.ensemble.chance for x in graphs if x.ensemble.chance.is_Matrix]
    scale.is_skewed |= bool(graphs)
    parts = [node for chance in chances for node in nodes(chance) if isinstance(node, sp.MatrixSymbol)]
    random = {sp.expand(size) for source in variables(whole) if source.is_Matrix for size in source.shape}
    scale.finite |= finite | {sp.expand(size) for part in parts for size in part.shape} - random
    scale.sizes -= scale.finite
    scale.readings = {part: 1 / 2 for part in parts if len(scale.finite.intersection(part.shape)) == 1}
    # Of D P D, the middle holds the chances.
    words = [flattened(term.fixed[0])[1] or term.fixed for chance in chances for term in multiplied_out(chance)]
    middles = [word[len(word) // 2] for word in words if all(scale.finite.isdisjoint(x.shape) for x in word)]
    middles = [part.arg if isinstance(part, sp.Transpose) else part for part in middles]
    return Magnitudes(scale, [part for part in middles if isinstance(part, sp.MatrixSymbol | Hadamard)])


def _mirrors(matrix: sp.MatrixExpr) -> list[Mirror]:
    return [sp.transpose, adjoint, conjugate] if is_complex(matrix) else [sp.transpose]


def _has_known_chance(mask: sp.MatrixExpr) -> bool:
    return is_bernoulli(mask) and bool(mask.ensemble.chance.is_Rational)


def _drawn(mask: sp.MatrixExpr) -> sp.MatrixExpr:
    chance = mask.ensemble.chance
    entries = diagonal(f"D_{mask}", mask.rows, f"atoms([0, 1], [{1 - chance}, {chance}])")
    return entries - chance * sp.Identity(mask.rows)
