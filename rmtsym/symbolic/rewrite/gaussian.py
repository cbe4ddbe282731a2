"""Gaussian equivalence: a function of the entries of a matrix as a polynomial in that matrix and in new noise.

With Gaussian entries of order 1, f(M) is its mean, plus its best line in M, plus a residual. The residuals of two
entries are nearly uncorrelated, so a matrix of independent entries stands for them. What that misses has finite rank:
the mean of a row follows the variance of that row, which fluctuates with the norm of a point.

Entries that tend to 0 need no residual. There the function is its Taylor series, but on the diagonal of a Gram matrix.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

import sympy as sp

from ...core.activations import t
from ...core.checks import names, variables
from ...core.ensembles import Standard
from ...core.entrywise import is_diagonal
from ...core.errors import NotComputable
from ...core.matrices import Ones, is_symmetric
from ...core.nonlinear import Entrywise
from ...core.parse import shorten
from ...core.typical import KernelDiagonal, Remainder, Typical
from ...core.variables import diagonal, gaussian_matrix
from ..kernel_matrices.series import g
from ..orders import NEVER, RESOLUTION, as_fraction
from ..smoothing import homogeneity
from .arguments import Preactivation, are_correlated, covariance, noise_of, ratio, refusal, trace, transposed
from .expansions import HermiteExpansion, Names, asymptote, symmetry
from .given_data import is_gram_factor
from .kernels import VANISHING, KernelSeries
from .magnitudes import Magnitudes
from .norms import Norms, Points
from .terms import Term, all_ones, total


@dataclass
class SharedArgument:
    """The functions of one argument, whose residuals are correlated, each with the noise that it adds."""

    argument: Preactivation
    functions: list[sp.Expr] = field(default_factory=list)
    noises: list[sp.MatrixExpr] = field(default_factory=list)


class GaussianEquivalence:
    """The rules, and what the values must meet for them to hold."""

    def __init__(self, whole: sp.Tuple, sizes: Magnitudes, has_extremes: bool) -> None:
        self._whole, self._sizes, self._names, self._has_extremes = whole, sizes, Names(names(whole)), has_extremes
        self.norms = Norms(self._names)
        # The nodes that follow another rule than the mean, the line and the noise, each with the name of that rule.
        self.kinds: dict[sp.MatrixExpr, str] = {}
        self._turned: set[sp.MatrixExpr] = set()
        self.families: list[SharedArgument] = []
        # Functions that are taken for their series, and products of two matrices of small entries.
        self.series: list[KernelSeries] = []
        self.products: list[tuple[Preactivation, Preactivation]] = []
        # Pairs of fixed matrices that multiply the same Gaussian one under two functions.
        self.overlaps: list[tuple[sp.MatrixExpr, sp.MatrixExpr, sp.MatrixExpr]] = []
        self.diagonals: dict[sp.MatrixExpr, sp.MatrixExpr] = {}
        self.kept_diagonals: list[tuple[Preactivation, sp.Expr, sp.Expr]] = []
        self.biases: dict[Term, sp.MatrixExpr] = {}
        # The new points that are averaged over and the noises that come with them, each with the points behind it.
        self.points: Points = {}
        self.kernels: dict[sp.MatrixExpr, tuple[Preactivation, sp.Expr]] = {}

    def function(self, node: Entrywise, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        """What stands for `node`, if `matrix` stands for its argument."""
        if matrix.rows == 1 or (argument := self._argument(node, matrix)).uneven == [1]:
            self._turned.add(node)
            return self._function(self._argument(node, matrix.T), node.image).T
        return self._function(argument, node.image)

    def product(self, node: sp.MatrixExpr, first: sp.MatrixExpr, second: sp.MatrixExpr) -> sp.MatrixExpr:
        """The product by entries of two matrices that are nearly constant off their diagonals."""
        a, b = (Preactivation(node, factor, self._sizes) for factor in (first, second))
        if a.uneven or b.uneven or max(a.loose, b.loose) > NEVER:
            raise refusal(node, "the entries of a factor differ from row to row, or from column to column")
        (rows, cols), ones = first.shape, all_ones(*first.shape)
        both = trace(covariance(a.noise, map(transposed, b.noise)) / (rows * cols))
        parts = [a.shift * second, b.shift * first, (both - a.shift * b.shift) * ones]
        parts += [a.diagonal * b.diagonal] if first.is_square else []
        if a.has_row_means and b.has_row_means:
            parts.append(self.norms.unknown(node, sp.sqrt(a.variance * b.variance)))
        self.products.append((a, b))
        return total([*parts, self._remainder(first, a.order + b.order)], first.shape)

    def kept_diagonal(self, stand_in: KernelDiagonal) -> sp.MatrixExpr:
        """The diagonal of a kernel matrix, where it has not cancelled. Only what grows with its argument counts."""
        argument, image = self.kernels[stand_in.mask]
        mean, slope = argument.diagonal, sp.S.Zero
        if not mean.is_ZeroMatrix and self._sizes.whole(mean) > RESOLUTION:
            is_negative = trace(mean).could_extract_minus_sign()
            if (slope := asymptote(image.xreplace({t: -t}) if is_negative else image)) is None:
                raise refusal(
                    argument.node,
                    "its diagonal stays random, as the function does not follow a line for large arguments. Drop the "
                    "diagonal, with K - rs.diagonal_part(K)",
                )
            slope = -slope if is_negative else slope
            self.kept_diagonals.append((argument, image, slope))
        return Typical(slope * mean, sp.S.Zero)

    def _argument(self, node: sp.MatrixExpr, matrix: sp.MatrixExpr) -> Preactivation:
        is_new = bool(variables(matrix) & self.points.keys())

        def bias(column: Term, is_repeated: bool) -> sp.MatrixExpr | None:
            """A Gaussian bias is the logarithm of a random diagonal, so that means over its entries can be taken."""
            is_held = is_repeated or (is_new and not column.matrix.has(*self.points))
            noise, rows = column.noises[0], column.fixed[0].rows
            is_plain = len(column.noises) == 1 and column.fixed[0].is_Identity and rows != 1
            if column not in self.biases and is_held and is_plain and self._is_gaussian(noise):
                entries = diagonal(self._names.new(f"e^{noise}"), rows, "lognormal(0, 1)").apply(sp.log)
                self.biases[column] = sp.sqrt(trace(column.fixed[1].T * column.fixed[1])) * entries * Ones(rows)
            if column in self.biases and not column.fixed[1].is_Identity:
                # This bias is a part of the weights that also multiply the rest of the argument.
                self.norms.entangled.add(node)
            return self.biases.get(column)

        argument = Preactivation(node, matrix, self._sizes, bias)
        if not all(len(term.noises) > 1 or self._is_gaussian(term.noises[0]) for term in argument.noise):
            raise refusal(
                node,
                "the entries of its argument are not Gaussian. Only a product of two random matrices has Gaussian "
                "entries whatever their laws",
            )
        return argument

    def _is_gaussian(self, noise: sp.MatrixExpr) -> bool:
        """A noise that a rewriting brought in has only the variance of what it stands for."""
        source = noise_of(noise).source
        return isinstance(source.ensemble, Standard) and source.name in names(self._whole)

    def _has_gram(self) -> bool:
        return any(node.rows == node.cols != 1 and is_symmetric(node) for node in self._whole.atoms(Entrywise))

    def _function(self, argument: Preactivation, image: sp.Expr) -> sp.MatrixExpr:
        node, image = argument.node, image.xreplace({t: t + argument.shift})
        # A fixed matrix may have any scale, and a number may be a power of a size that is a number. Then the entries
        # are expanded at their variance, which is right whatever its order.
        is_exact = argument.is_gaussian or argument.uneven == [0]
        order = 0.0 if is_exact or (self._sizes.scale.base and not self._has_gram()) else argument.order
        series = None
        if order < VANISHING and argument.loose <= order + RESOLUTION:
            with suppress(NotComputable):
                series = KernelSeries(image.xreplace({t: g}), {g: argument})
        if len(argument.uneven) == 2 and not (argument.is_scaled or (series and argument.has_blocks)):
            raise refusal(
                node,
                "the law of its entries changes along both the rows and the columns, as for classes with unequal "
                "covariances in a kernel. Those may be blocks under a smooth function of X.T*X/p or of distances",
            )
        if series:
            return self.summed(series)
        if argument.loose > NEVER:
            raise refusal(
                node,
                "the norms in its argument vary by as much as the rest. A kernel of distances must be smooth where "
                "they concentrate, once they are divided by the dimension",
            )
        if argument.has_row_means:
            raise refusal(node, "a term of finite rank in its argument has entries as large as the noise")
        if abs(order) < -VANISHING:
            return self._hermite(argument, image)
        if (degree := homogeneity(image)) is None:
            raise refusal(
                node,
                "the entries of its argument grow with the dimension; divide it by the root of their variance"
                if order > 0
                else "the entries of its argument tend to 0, where the function is not smooth",
            )
        size = argument.matrix.rows ** as_fraction(round(2 * order) / 2)
        found = size**degree * self._hermite(self._argument(node, argument.matrix / size), image)
        if node in self.diagonals:
            self.diagonals[node] *= size**degree
        return found

    def summed(self, series: KernelSeries) -> sp.MatrixExpr:
        """What stands for the node of this `series`."""
        argument, parts = series.products, series.stand_in(self.norms, self.points)
        matrix, node = argument.matrix, argument.node
        self.series.append(series)
        self.kinds[node] = "series"
        if matrix.is_square:
            own = series.own(series.entry) * sp.Identity(matrix.rows)
            self.diagonals[node] = Typical(own, as_fraction(series.scale + series.step))
        if argument.loose > NEVER:
            parts.append(self.norms.unknown(node, matrix.rows ** as_fraction(argument.loose + 1 / 2), matrix.shape))
        return total([*parts, self._remainder(matrix, series.scale + 2 * series.step)], matrix.shape)

    def _remainder(self, like: sp.MatrixExpr, entries: float) -> sp.MatrixExpr:
        norm = entries + max(map(self._sizes.scale.of_size, like.shape)) / 2
        return Remainder(sp.ZeroMatrix(*like.shape), as_fraction(round(4 * norm) / 4))

    def _hermite(self, argument: Preactivation, image: sp.Expr) -> sp.MatrixExpr:
        family, factor, is_transposed = self._family(argument)
        first, image = family.argument, image.xreplace({t: factor * t})
        if image not in family.functions:
            family.functions.append(image)
            family.noises.append(self._noise(first))
        place = family.functions.index(image)
        functions, noises = tuple(family.functions[: place + 1]), family.noises
        if place == 1 and first.biases[0].is_ZeroMatrix and {*map(symmetry, functions)} == {1, -1} and first.is_mixed:
            # An even and an odd function are uncorrelated between any two rows.
            functions, noises = (image,), noises[1:]
        expansion = HermiteExpansion(functions, first, first.uneven != [0], self._names)
        columns = argument.node.matrix.T if argument.node in self._turned else argument.node.matrix
        if len(functions) == 1 and is_gram_factor(argument, columns, self._whole):
            self.kinds[argument.node] = "gram"
            return expansion.kernel_root() * noises[0]
        linear = first.centred(self.norms.vectors) - first.diagonal
        parts = self.norms.means(first, image, expansion, self.points)
        if first.is_mixed:
            parts += self._correlated(first, linear, expansion, noises[0])
        else:
            parts.append(expansion.hermite(1) * linear)
            parts += [factor * noise for factor, noise in zip(expansion.residuals(), noises, strict=False)]
        if first.is_symmetric or not first.diagonal.is_ZeroMatrix:
            self.kernels[argument.node] = first, image
            parts.append(self.diagonals.setdefault(argument.node, KernelDiagonal(argument.node)))
        found = total(parts, linear.shape)
        return found.T if is_transposed else found

    def _correlated(
        self, argument: Preactivation, linear: sp.MatrixExpr, expansion: HermiteExpansion, noise: sp.MatrixExpr
    ) -> list[sp.MatrixExpr]:
        """The columns are independent, so only their covariance counts, and Mehler's formula gives that."""
        (rows, cols), node = linear.shape, argument.node
        # Data that stand nowhere else merge with the residual, and one fixed matrix has an eigenbasis.
        others = self._whole.xreplace({x: sp.MatrixSymbol("#", *x.shape) for x in (node, node.T)})
        is_private = argument.is_gaussian and not any(x.name in names(others) for x in variables(node))
        is_private &= not (any(term.noises for term in argument.faint) or node.matrix.has(Entrywise))
        if is_private:
            linear = total((term.matrix for term in argument.faint), linear.shape)
        # An eigenvalue of a fixed matrix would count as a piece of the bulk.
        spike = expansion.spike() if self._has_extremes else sp.ZeroMatrix(rows, 1)
        own = spike * self.norms.vector(None, cols).T
        return [expansion.hermite(1) * linear, expansion.root(spike, is_private) * noise, own]

    def _noise(self, argument: Preactivation) -> sp.MatrixExpr:
        noise = gaussian_matrix(self._names.new("G"), *argument.matrix.shape)
        if owners := [self.points[x] for x in variables(argument.matrix) & self.points.keys()]:
            self.points[noise] = frozenset().union(*owners)
        return (noise + noise.T) / sp.sqrt(2) if argument.is_symmetric else noise

    def _family(self, argument: Preactivation) -> tuple[SharedArgument, sp.Expr, bool]:
        """The family of whose argument this is a multiple, the factor, and whether it is transposed."""
        own = [*argument.noise, *argument.faint]
        for family, is_transposed in product(self.families, (False, True)):
            first = family.argument
            factor = ratio([*first.noise, *first.faint], [*map(transposed, own)] if is_transposed else own)
            ours = (
                (*argument.biases[::-1], argument.diagonal.T)
                if is_transposed
                else (*argument.biases, argument.diagonal)
            )
            theirs = (*first.biases, first.diagonal)
            if factor and all(x.doit() == (factor * y).doit() for x, y in zip(ours, theirs, strict=True)):
                return family, factor, is_transposed
        for family in self.families:
            for a, b in product(argument.noise, family.argument.noise):
                self._require_uncorrelated(argument, family.argument, a, b)
        self.families.append(SharedArgument(argument))
        return self.families[-1], sp.S.One, False

    def _require_uncorrelated(self, argument: Preactivation, other: Preactivation, first: Term, second: Term) -> None:
        for a, b in product((first, transposed(first)), (second, transposed(second))):
            is_projected = len(a.noises) == 1 and a.noises == b.noises and a.fixed[1] == b.fixed[1]
            if is_projected and is_diagonal(a.fixed[1]) and a.fixed[1].is_square and a.fixed[0] != b.fixed[0]:
                self.overlaps.append((argument.node, a.fixed[0], b.fixed[0]))
                return
        if are_correlated(first, second) or are_correlated(first, transposed(second)):
            raise refusal(
                argument.node,
                f"its argument is correlated with that of {shorten(other.node)} and is no multiple of it. Apply the "
                "function to one matrix that holds both, and select its parts",
            )
