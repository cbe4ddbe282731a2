"""The argument of a function of the entries: which of its terms are Gaussian noise, which a bias, and which faint."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, reduce
from itertools import product
from operator import mul

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.checks import is_random
from ...core.entrywise import is_diagonal
from ...core.errors import NotComputable
from ...core.matrices import Ones
from ...core.parse import shorten
from ...core.scalars import Tr
from ...core.typical import Jitter, Typical, untagged
from ..dyson.cancellation import in_lowest_terms
from ..dyson.finite_rank import with_cuts
from ..dyson.universality import heavy
from ..normal_form import normal_form
from ..orders import NEVER, RESOLUTION
from .magnitudes import Magnitudes
from .terms import Noise, Term, all_ones, is_all_ones, mean, multiplied_out, total
from .woodbury import Marks, Unsplit

# For a random column, and whether it is added to many: what stands for it as a bias, or None if it is noise.
Bias = Callable[[Term, bool], sp.MatrixExpr | None]


def refusal(node: sp.Basic, reason: str) -> NotComputable:
    return NotComputable(f"no limit is known for {shorten(node)}: {reason}. rs.draw simulates the expression as it is")


class Preactivation:
    """`matrix`, the argument of `node`, as `shift` + `biases` + `noise` + `faint` terms + `diagonal`.

    The biases are a column that is added to every column, and one that is added to every row.
    """

    def __init__(self, node: sp.MatrixExpr, matrix: sp.MatrixExpr, sizes: Magnitudes, bias: Bias | None = None) -> None:
        self.node, self.matrix, self.sizes = node, matrix, sizes
        self.shift, self.diagonal = sp.S.Zero, sp.ZeroMatrix(*matrix.shape)
        self.biases = [sp.ZeroMatrix(size, 1) for size in matrix.shape]
        self.noise: list[Term] = []
        self.faint: list[Term] = []
        terms = self._terms()
        for term in terms:
            self._sort(term, terms, bias)
        if not self.noise:
            raise refusal(node, "its argument has no random part of full rank")
        self._check_noise()
        self.diagonal += total(map(mean, self.noise), matrix.shape)
        # Whether the fixed matrices in it are diagonal may show only at their values.
        if not self.diagonal.is_ZeroMatrix and not (
            matrix.is_square and (is_diagonal(self.diagonal) or self.is_symmetric)
        ):
            raise self.not_diagonal()

    def not_diagonal(self) -> NotComputable:
        return refusal(self.node, f"the mean of its argument, {shorten(self.diagonal)}, is not diagonal")

    def _terms(self) -> list[Term]:
        if self.matrix.has(Jitter):
            raise refusal(self.node, "its argument holds a kernel matrix, or a mask")
        try:
            return multiplied_out(untagged(self.matrix))
        except NotComputable:
            raise refusal(
                self.node, "its argument must be a polynomial in matrices of independent entries, without an inverse"
            ) from None

    @cached_property
    def loose(self) -> float:
        """The order of the entries off the diagonal that the spread of a diagonal part adds, as in a distance."""
        tags, found = self.matrix.atoms(Typical), [NEVER]
        for term in multiplied_out(self.matrix) if tags else ():
            spreads = {x: x.rows**x.spread * sp.Identity(x.rows) for x in tags if x.is_square and term.matrix.has(x)}
            if term.noises and any(x.spread > self.sizes.whole(x.body) - RESOLUTION for x in spreads):
                raise refusal(self.node, "its argument has a factor that stays random")
            if not term.noises and spreads and not is_diagonal(spread := term.matrix.xreplace(spreads)):
                found.append(self.sizes.entries(spread))
        return max(found)

    def _sort(self, term: Term, terms: list[Term], bias: Bias | None) -> None:
        factors, finite = factors_of(term), self.sizes.scale.finite
        is_thin = any(sp.expand(factor.cols) in finite for factor in factors[:-1])
        if not term.noises and is_all_ones(term.fixed[0]):
            self.shift += term.scale
        elif found := bias and self._as_bias(term, bias):
            self.biases[found[0]] += found[1]
        elif not term.noises and self.matrix.cols != 1 and self.matrix.is_square and is_diagonal(term.fixed[0]):
            self.diagonal += term.matrix
        elif is_thin or (self.matrix.cols == 1 and self._is_outweighed(term, terms)):
            self.faint.append(term)
        elif term.noises:
            self.noise.append(term)
        else:
            raise refusal(self.node, f"the fixed term {shorten(term.matrix)} gives each entry a mean of its own")

    def _as_bias(self, term: Term, bias: Bias) -> tuple[int, sp.MatrixExpr] | None:
        """On paper a fixed vector has a norm of 1, so any that is not scaled down may be a bias."""
        for side, turned in enumerate((term, transposed(term))):
            *head, last = factors_of(turned)
            is_repeated = last == Ones(last.cols).T and bool(head)
            if not (is_repeated or (last.cols == 1 and not side)):
                continue
            (column,) = multiplied_out(turned.scale * reduce(mul, head if is_repeated else [*head, last]))
            if self.sizes.entries(column.matrix) > -RESOLUTION - (not column.noises) / 2:
                found = bias(column._replace(scale=sp.S.One), is_repeated) if column.noises else column.fixed[0]
                return None if found is None else (side, column.scale * found)
        return None

    def _is_outweighed(self, term: Term, terms: list[Term]) -> bool:
        """As the mean of a new point is, under the same weights as its noise."""
        rivals = [other for other in terms if not term.noises or other.noises[:1] == term.noises[:1]]
        return self.sizes.entries(term.matrix) < max(self.sizes.entries(x.matrix) for x in rivals) - RESOLUTION

    def _check_noise(self) -> None:
        for term in self.noise:
            if any(noise_of(each).amplitudes for each in term.noises):
                raise refusal(self.node, "a variance profile gives each entry of its argument a law of its own")
            for source in heavy(term.matrix):
                raise refusal(self.node, f"the entries of {source} have no moment of order 4")
        is_own_mirror = self.is_symmetric or self.matrix.shape == (1, 1)
        if not is_own_mirror and any(are_correlated(a, transposed(b)) for a, b in product(self.noise, repeat=2)):
            raise refusal(self.node, "its argument is correlated with its transpose, and is not symmetric")

    @cached_property
    def is_symmetric(self) -> bool:
        terms = [*self.noise, *self.faint]
        return self.matrix.cols != 1 and self.matrix.is_square and ratio(terms, [*map(transposed, terms)]) == 1

    @cached_property
    def covariances(self) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
        """Of the noise in a column, and in a row, each on average."""
        turned = [*map(transposed, self.noise)]
        return covariance(self.noise, turned) / self.matrix.cols, covariance(turned, self.noise) / self.matrix.rows

    @cached_property
    def variance(self) -> sp.Expr:
        """Of an entry, on average."""
        return trace(self.covariances[0] / self.matrix.rows)

    @cached_property
    def uneven(self) -> list[int]:
        """The sides, 0 for the rows and 1 for the columns, along which the entries differ in law or are correlated."""
        return [
            side
            for side, size in enumerate(self.matrix.shape)
            if not self.biases[side].is_ZeroMatrix
            or (size != 1 and not all(term.fixed[-side].is_Identity for term in self.noise))
        ]

    @property
    def is_gaussian(self) -> bool:
        """Exactly, and not only in the limit."""
        return all(len(term.noises) == 1 for term in self.noise)

    @cached_property
    def order(self) -> float:
        """Of an entry of the noise."""
        return self.order_of(self.variance) / 2

    def order_of(self, scalar: sp.Expr) -> float:
        return self.sizes.analysis.scalar(self.sizes.plain(scalar)).value

    @cached_property
    def has_row_means(self) -> bool:
        """Whether a term of finite rank has entries as large as those of the noise."""
        return not self.is_gaussian and any(self.sizes.entries(x.matrix) > self.order - RESOLUTION for x in self.faint)

    @cached_property
    def mean_diagonal(self) -> sp.Expr:
        """Of the noise in a square matrix."""
        return trace(self.diagonal / self.matrix.rows)

    @property
    def is_mixed(self) -> bool:
        """Whether a fixed matrix correlates its rows, while its columns are alike."""
        return self.uneven == [0] and not is_diagonal(self.covariances[0])

    @property
    def is_scaled(self) -> bool:
        """Whether it is one noise between fixed matrices, without a bias."""
        ends = sp.Tuple(*(term.fixed[side] for term in self.noise for side in (0, -1)))
        return len(self.noise) == 1 and not is_random(ends) and all(x.is_ZeroMatrix for x in self.biases)

    @cached_property
    def has_blocks(self) -> bool:
        """Whether the points are written as blocks, with one term of the noise for each pair of them."""
        ends = {(term.fixed[0], term.fixed[-1].T) for term in self.noise}
        sides = [set(side) for side in zip(*ends, strict=True)]
        are_placed = all(len(side) == 1 or all(isinstance(x, Embedding) for x in side) for side in sides)
        is_plain = all(x.is_Identity or isinstance(x, Embedding) for side in sides for x in side)
        return are_placed and is_plain and len(ends) == len(self.noise) > 1

    def block_variances(self) -> list[sp.MatrixExpr]:
        """The matrix of the variances of the entries, block by block."""
        found = []
        for term in self.noise:
            (left, *middle, right), (first, *_, last) = term.fixed, term.noises
            inner = Term(term.scale, (sp.Identity(first.rows), *middle, sp.Identity(last.cols)), term.noises)
            variance = trace(covariance([inner], [transposed(inner)]) / (first.rows * last.cols))
            found.append(variance * left * all_ones(first.rows, last.cols) * right)
        return found

    def centred(self, small: set[sp.MatrixExpr]) -> sp.MatrixExpr:
        """Without its shift and its biases. A product that is not multiplied out gives a smaller pencil."""
        if self.shift == 0 and all(bias.is_ZeroMatrix for bias in self.biases):
            return self.matrix
        marks, terms = Marks(small, lambda part: part), [term.matrix for term in (*self.noise, *self.faint)]
        with suppress(Unsplit):
            if 1 not in self.matrix.shape:
                terms = [marks.bulk(self.matrix), *filter(marks.is_marked, terms)]
        return total(terms, self.matrix.shape)


def noise_of(matrix: sp.MatrixExpr) -> Noise:
    noise = Noise.of(matrix)
    assert noise
    return noise


def factors_of(term: Term) -> list[sp.MatrixExpr]:
    whole = reduce(mul, term.factors)
    return list(whole.args) if whole.is_MatMul else [whole]


def transposed(term: Term) -> Term:
    return Term(term.scale, *(tuple(each.T for each in part[::-1]) for part in (term.fixed, term.noises)))


def ratio(first: list[Term], second: list[Term]) -> sp.Expr | None:
    """The scalar by which the sum of the `second` is a multiple of that of the `first`, if there is one."""
    ours, theirs = ({term[1:]: term.scale for term in terms} for terms in (first, second))
    ratios = {in_lowest_terms(theirs[word] / ours[word]) for word in ours} if ours.keys() == theirs.keys() else ()
    return next(iter(ratios)) if len(ratios) == 1 else None


def covariance(first: Iterable[Term], second: Iterable[Term]) -> sp.MatrixExpr:
    """The mean of the product of two sums, less the product of their means."""
    parts = [mean(a.times(b)) - mean(a) * mean(b) for a, b in product(first, second)]
    terms = multiplied_out(total(parts, parts[0].shape))
    return total((term._replace(scale=_tidy(term.scale)).matrix for term in terms), parts[0].shape)


def trace(matrix: sp.MatrixExpr) -> sp.Expr:
    return _tidy(sp.Add(*(term.scale * Tr(term.fixed[0]) for term in multiplied_out(matrix))))


def _tidy(scalar: sp.Expr) -> sp.Expr:
    scalar = scalar.xreplace({x: normal_form(x) for x in scalar.atoms(Tr) if x.has(Embedding)})
    return in_lowest_terms(with_cuts(scalar, frozenset({sp.S.One})))


def are_correlated(first: Term, second: Term) -> bool:
    """Whether an entry of one is correlated with one of the other, whatever fixed matrices stand at their ends."""
    a, b = (
        Term(sp.S.One, (sp.Identity(x.noises[0].rows), *x.fixed[1:-1], sp.Identity(x.noises[-1].cols)), x.noises)
        for x in (first, transposed(second))
    )
    is_alike = a.fixed[0] == b.fixed[-1] and a.fixed[-1] == b.fixed[0]
    return is_alike and not covariance([a], [b]).is_ZeroMatrix
