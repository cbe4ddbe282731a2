"""Masks, graphs, diagonal parts and functions of the entries, rewritten in matrices of independent entries."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import combinations, product
from math import prod
from operator import mul

import sympy as sp

from ...core.checks import is_random, names, nodes, variables
from ...core.coefficients import meanings
from ...core.ensembles import Columns, Gram, ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard, is_diagonal, is_entrywise
from ...core.errors import NotComputable
from ...core.fields import adjoint, conjugate, is_complex
from ...core.independent import Bernoulli
from ...core.nonlinear import Entrywise
from ...core.parse import shorten
from ...core.point_mean import PointMean
from ...core.steps import Step
from ...core.text import Prose
from ...core.typical import Jitter, KernelDiagonal, RowMeans, Typical, untagged
from ...core.variables import RandomSource, diagonal
from ..dyson.finite_rank import flattened
from ..dyson.limit import Asymptotic
from ..dyson.new_point import without_new_points
from ..dyson.pencil import as_factors
from ..dyson.scale import Scale
from ..dyson.universality import heavy
from ..orders import NEVER, RESOLUTION, Estimate
from .functions import Nonlinearities
from .magnitudes import Magnitudes, check_diagonals
from .masks import Masks, Mirror
from .terms import Noise, all_ones, diagonal_of, is_all_ones, is_noisy, multiplied_out, total

_REASONS = {
    "graph": Prose(
        "A Bernoulli matrix is its mean plus independent entries. If many in each row are 1, only their variances "
        "count at leading order, so they may be Gaussian (universality):"
    ),
    "mask": Prose(
        "Given the matrix under it, a mask is its mean plus independent entries. Their variances enter only through "
        "sums over rows and columns, so they may be averaged, and the entries may be Gaussian (universality):"
    ),
    "function": Prose(
        "The entries of the argument are jointly Gaussian, and nearly uncorrelated. So a function of them is its mean, "
        "plus its best line, plus noise that may be Gaussian and independent; entries that tend to 0 need no such "
        "noise. The norms of rows and columns move the mean a little (Gaussian equivalence):"
    ),
    "diagonal": Prose("Each entry of the diagonal part concentrates, or is small beside the rest. So it is its mean:"),
}
SPARSE = "A sparse matrix has another spectrum, with eigenvalues from single rows. Raise the chance, or use rs.draw"
_integrated = lru_cache(maxsize=64)(without_new_points)
# The product, entry by entry, of a scalar and some matrices.
Product = tuple[sp.Expr, tuple[sp.MatrixExpr, ...]]


class Rewriting:
    """`exprs` have the limits of `sources`. `finite` holds further dimensions that do not grow.

    The two agree at first order only, unless `is_exact`: the noise of a mask has another kurtosis than its stand-in,
    and a diagonal fluctuates. `plain` has them with each typical diagonal as its mean.
    """

    def __init__(self, sources: Sequence[sp.Expr], finite: frozenset[sp.Expr] = frozenset()) -> None:
        self.sources = self.tagged = self.exprs = self.plain = tuple(sources)
        self._finite, self.has_extremes, self.is_nonlinear = finite, bool(finite), False
        whole = sp.Tuple(*sources)
        self.graphs = [node for node in sp.ordered(variables(whole)) if _is_bernoulli(node)]
        self.masks: list[tuple[sp.MatrixExpr, ...]] = []
        self._shown: dict[sp.MatrixExpr, tuple[str, sp.MatrixExpr]] = {}
        self.is_needed = is_entrywise(whole)
        if not self.is_needed:
            return
        self.sizes = _magnitudes(whole, self.graphs, finite)
        self._rules, self._known = Masks(self.sizes, names(whole)), dict[sp.Basic, sp.Basic]()
        self.provisos = self._rules.provisos
        self.functions = Nonlinearities(whole, self.sizes, self.has_extremes, self._visit)
        # What is a bias in a matrix of features is one in those of a single point too.
        for node in sp.ordered(whole.atoms(Entrywise)):
            if 1 not in node.shape:
                self._visit(node)
        found = sp.Tuple(*map(self._visit, sources))
        self._settled = self._settling(found)
        self.tagged = tuple(found.xreplace(self._settled))
        self._shown |= {node: ("function", stand_in) for node, stand_in in self.functions.shown.items()}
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
        lines: dict[str, list[sp.Basic]] = {}
        for node, (kind, result) in self._shown.items():
            if str(right := untagged(result.xreplace(self._settled))) != str(node):
                lines.setdefault(kind, []).append(Asymptotic(node, right, evaluate=False))
        steps = [Step("assumed", _REASONS[kind], formulas) for kind, formulas in lines.items()]
        shown = sp.Tuple(*(line.rhs for formulas in lines.values() for line in formulas))
        fresh = sorted(variables(shown) - variables(sp.Tuple(*self.sources)), key=str)
        laws = (Prose(f"Here let ${sp.latex(node)}$ {node.ensemble.wording()}.") for node in fresh)
        steps += [Step("assumed", law) for law in laws]
        if means := meanings(shown):
            steps.append(Step("derived", Prose("The coefficients are Gaussian means of the function:"), means))
        return [*system[:1], *steps, *system[1:]]

    def _visit(self, node: sp.Basic) -> sp.Basic:
        if node not in self._known:
            self._known[node] = found = self._rewritten(node)
            # The transpose must stay the transpose, or a Gram matrix would no longer show that it is positive.
            if isinstance(node, Hadamard | Entrywise):
                for mirror in _mirrors(node):
                    self._known.setdefault(mirror(node), mirror(found))
        return self._known[node]

    def _rewritten(self, node: sp.Basic) -> sp.Basic:
        if isinstance(node, Entrywise | Hadamard) and (found := self.functions.kernel(node)) is not None:
            return found
        if isinstance(node, sp.MatMul) and (found := self.functions.with_kernels(node)) is not None:
            return found
        if isinstance(node, Entrywise):
            return self.functions.expanded(node)
        if isinstance(node, PointMean):
            return self.functions.averaged(node)
        if _is_bernoulli(node) or (isinstance(node, Hadamard | DiagonalPart) and is_random(node)):
            found = total((scale * self._product(factors, node) for scale, factors in _products(node)), node.shape)
            found = _collected(found) if found.has(Jitter) else found
            kind = "graph" if _is_bernoulli(node) else "mask" if isinstance(node, Hadamard) else "diagonal"
            if kind != "mask" or any(map(_is_bernoulli, nodes(node))) or variables(found) != variables(node):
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
            return _collected(rebuilt)
        return rebuilt.doit(deep=False) if isinstance(rebuilt, sp.MatAdd | sp.Transpose) else rebuilt

    def _product(self, factors: Sequence[sp.MatrixExpr], node: sp.MatrixExpr) -> sp.MatrixExpr:
        """The product, entry by entry, of `factors`, which is one term of `node`."""
        # The entries of a Bernoulli matrix are their own squares.
        factors = [x for k, x in enumerate(factors) if not (is_all_ones(x) or (_mask(x) and x in factors[:k]))]
        if any(factor.is_square and is_diagonal(factor) for factor in factors):
            return reduce(mul, map(self._diagonal, sorted(factors, key=lambda factor: not _mask(factor))))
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
        if (bernoullis := tuple(filter(_mask, masks))) and not _is_bernoulli(node):
            self.masks.append(tuple(map(_mask, bernoullis)))
        for mask in masks:
            found = self._rules.masked(mask, found, private)
        weights = [self._visit(factor) for factor in fixed]
        return self._rules.weighted(Hadamard(*weights), found) if weights else found

    def _split(self, random: list[sp.MatrixExpr], node: sp.MatrixExpr) -> tuple[list[sp.MatrixExpr], sp.MatrixExpr]:
        """The masks, and the one matrix under them. A matrix of independent entries may serve as either."""
        masks, others = sp.sift(random, lambda factor: bool(_mask(factor) or Noise.of(factor)), binary=True)
        masks.sort(key=lambda factor: (not _mask(factor), str(factor)))
        if not others and masks and not _mask(masks[-1]):
            others.append(masks.pop())
        if len(others) > 1:
            raise NotComputable(
                f"no limit is known for {shorten(node)}: neither {shorten(others[0])} nor {shorten(others[1])} is a "
                "matrix of independent entries. rs.draw gives draws"
            )
        return masks, others[0] if others else all_ones(*node.shape)

    def _diagonal(self, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        if graph := _mask(matrix):
            chance = self._rules.leading_chance(graph.ensemble.chance)
            return (diagonal_of(chance) if chance.is_Matrix else chance * sp.Identity(graph.rows)) + Jitter(graph)
        found, known = self._visit(matrix), self.functions.diagonals
        return known[matrix] if matrix in known else self._rules.diagonal(found)

    def _private(self, node: sp.MatrixExpr) -> set[sp.Basic]:
        """The sources that occur only in `node`, and in only one of its terms."""
        if len(_products(node)) > 1 or not isinstance(node, Hadamard):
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
            if variables(opened := scale * reduce(mul, factors).doit()) <= present:
                found[node] = opened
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


def _products(matrix: sp.MatrixExpr) -> list[Product]:
    """Multiplied out, entry by entry. A sum is opened only if it holds a mask or a diagonal."""
    if isinstance(matrix, Hadamard):
        choices = product(*map(_products, matrix.args))
        return [(prod(c for c, _ in chosen), sum((factors for _, factors in chosen), ())) for chosen in choices]
    if isinstance(matrix, DiagonalPart):
        return [(scale, (*factors, sp.Identity(matrix.rows))) for scale, factors in _products(matrix.body)]
    if matrix.is_MatAdd and any(_entrywise_terms(matrix)):
        plain, special = sp.sift(matrix.args, lambda term: not any(_entrywise_terms(term)), binary=True)
        return [
            each for term in [*special, *([total(plain, matrix.shape)] if plain else [])] for each in _products(term)
        ]
    scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
    if scale == 1 or is_random(scale):
        return [(sp.S.One, (matrix,))]
    return [(scale * inner, rest) for inner, rest in _products(reduce(mul, factors))]


def _entrywise_terms(matrix: sp.MatrixExpr) -> Iterator[sp.MatrixExpr]:
    """The masks, diagonals and products by entries of which `matrix` is a linear combination."""
    parts = [arg for arg in matrix.args if arg.is_Matrix]
    if matrix.is_MatAdd or (matrix.is_MatMul and len(parts) == 1):
        yield from (each for part in parts for each in _entrywise_terms(part))
    elif isinstance(matrix, Hadamard | DiagonalPart | Entrywise | sp.Identity) or _mask(matrix):
        yield matrix


def _collected(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """With the diagonals of masks multiplied out, so that they cancel where they are added and subtracted."""
    plain, jittery = [], []
    waiting = [(sp.S.One, matrix)]
    while waiting:
        scale, part = waiting.pop()
        number, factors = part.as_coeff_matrices() if part.is_MatMul else (sp.S.One, [part])
        if part.has(Jitter) and not is_noisy(part):
            jittery.append(scale * part)
        elif part.has(Jitter) and len(factors) == 1 and factors[0].is_MatAdd:
            waiting += [(scale * number, term) for term in factors[0].args]
        else:
            plain.append(scale * part)
    opened = multiplied_out(sp.MatAdd(*jittery)) if jittery else []
    return total([*plain, *(term.matrix for term in opened)], matrix.shape)


def _mirrors(matrix: sp.MatrixExpr) -> list[Mirror]:
    return [sp.transpose, adjoint, conjugate] if is_complex(matrix) else [sp.transpose]


def _is_bernoulli(node: sp.Basic) -> bool:
    return isinstance(ensemble_of(node), Bernoulli)


def _mask(matrix: sp.MatrixExpr) -> sp.MatrixExpr | None:
    """The Bernoulli matrix that `matrix` is, or is the transpose of."""
    inner = matrix.arg if isinstance(matrix, sp.Transpose) else matrix
    return inner if _is_bernoulli(inner) else None


def _has_known_chance(mask: sp.MatrixExpr) -> bool:
    return _is_bernoulli(mask) and bool(mask.ensemble.chance.is_Rational)


def _drawn(mask: sp.MatrixExpr) -> sp.MatrixExpr:
    chance = mask.ensemble.chance
    entries = diagonal(f"D_{mask}", mask.rows, f"atoms([0, 1], [{1 - chance}, {chance}])")
    return entries - chance * sp.Identity(mask.rows)
