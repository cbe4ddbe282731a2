"""The part of finite rank in a function of the entries: its mean, and how the norms of rows and columns move that.

If the variance of a row exceeds the mean one by the share e, the mean of the function in that row is higher by
e a_2/sqrt(2). The shares are of order p^(-1/2), which is just enough for a spike.
"""

from functools import cache

import sympy as sp

from ...core.checks import nodes, variables
from ...core.ensembles import Standard
from ...core.entrywise import Hadamard
from ...core.errors import NotComputable
from ...core.matrices import Ones
from ...core.nonlinear import Entrywise
from ...core.parse import shorten
from ...core.typical import Typical
from ...core.variables import gaussian_matrix
from ..dyson.universality import is_skewed
from ..orders import RESOLUTION
from .arguments import Preactivation, noise_of, refusal, trace, transposed
from .expansions import HermiteExpansion, Names, symmetry
from .terms import Noise, Term, diagonal_of, mean, total

# The factor on a term of finite rank whose order is known, but not its law. No result may depend on it.
UNKNOWN = sp.Dummy("o", positive=True, dummy_index=4)
Points = dict[sp.MatrixExpr, frozenset[sp.MatrixExpr]]


class Norms:
    """`vectors` are the new noises of one column. `unknowns` are the nodes that have a term in UNKNOWN."""

    def __init__(self, names: Names) -> None:
        self.vectors: set[sp.MatrixExpr] = set()
        self.unknowns: list[sp.MatrixExpr] = []
        # The nodes whose bias is correlated with their noise.
        self.entangled: set[sp.MatrixExpr] = set()
        self._names, self.vector = names, cache(self._new_vector)
        self._weights: dict[Noise, sp.MatrixExpr] = {}

    def means(
        self, argument: Preactivation, image: sp.Expr, expansion: HermiteExpansion, points: Points
    ) -> list[sp.MatrixExpr]:
        """The terms of finite rank. A noise that belongs to one of the new `points` joins them."""
        (rows, cols), second = argument.matrix.shape, expansion.hermite(2) / sp.sqrt(2)
        level, ones = expansion.hermite(0) * Ones(rows), _ones(cols)
        left, right = (self._fixed_shares(argument, side) for side in (0, 1))
        unknown = []
        if self._is_known(argument, image):
            if not (argument.is_gaussian or second.is_ZeroMatrix):
                (term,) = argument.noise
                left, right = left + self._shares(term, points), right + self._shares(transposed(term), points)
        elif not self._is_odd(argument, image):
            unknown = [self.unknown(argument.node, sp.S.One, argument.matrix.shape)]
        if argument.is_symmetric and not (second * left).is_ZeroMatrix:
            half = level / 2 + second * left
            return [half * ones.T, ones * half.T, *unknown]
        return [(level + second * left) * ones.T, second * Ones(rows) * right.T, *unknown]

    def deviations(self, gram: Preactivation, points: Points) -> tuple[sp.MatrixExpr, sp.Expr] | None:
        """The diagonal of a Gram matrix less its mean, as a column, and its mean square. None if its law is not
        derived: a skewed entry is correlated with its square."""
        size, terms = gram.matrix.rows, [term for term in gram.noise if not mean(term).is_ZeroMatrix]
        # The mean of a new point adds terms of a lower order to its norm.
        others = (gram.sizes.entries(term.matrix) for term in gram.noise if term not in terms)
        is_plain = gram.has_blocks or (len(terms) == 1 and all(x < gram.order - RESOLUTION for x in others))
        if not is_plain or gram.has_row_means or gram.matrix.has(Typical) or is_skewed(gram.matrix):
            return None
        if any(len(x.noises) != 2 or not self._may_weigh(x.noises[0], x.fixed[1]) for x in terms):
            return None
        found, square = [], sp.S.Zero
        if gram.uneven:
            found += [gram.diagonal * Ones(size), -gram.mean_diagonal * Ones(size)]
            square = trace(gram.diagonal * gram.diagonal / size) - gram.mean_diagonal**2
        for scale, (left, weights, right), (noise, _) in terms:
            variance, vector = self._form(noise, weights, points)
            placed = scale * (left if gram.has_blocks else left * right)
            found.append(sp.sqrt(variance) * placed * vector)
            square += variance * trace(placed.T * placed / size)
        return total(found, (size, 1)), square

    def unknown(self, node: sp.MatrixExpr, size: sp.Expr, shape: tuple[sp.Expr, ...] = ()) -> sp.MatrixExpr:
        """A term of finite rank in the means of rows and columns, as large as noise with entries of this `size`."""
        self.unknowns.append(node)
        rows, cols = shape or node.shape
        left, right = (self.vector(None, length) for length in (rows, cols))
        spread = (Ones(rows) + left) * _ones(cols).T + Ones(rows) * right.T
        if rows == cols:
            spread = Ones(rows) * Ones(rows).T + left * Ones(rows).T + Ones(rows) * left.T
        return UNKNOWN * size / sp.sqrt(rows) * spread

    def refusal(self, source: sp.Expr, has_unknown: bool) -> NotComputable:
        """Of a source in which the terms of finite rank count."""
        if not has_unknown:
            return refusal(
                source, "a form along the vector of ones stays random, and the mean of a function magnifies it"
            )
        return refusal(
            source,
            f"it sees the terms of finite rank that the norms of rows and columns add to {shorten(self.unknowns[0])}. "
            "Those are derived for a product of two matrices without skewness or a large mean, and vanish for odd "
            "functions. Traces and rs.spectrum do not see them",
        )

    def _is_known(self, argument: Preactivation, image: sp.Expr) -> bool:
        """Whether the shares are those of quadratic forms in independent entries, and nothing else moves the mean."""
        if argument.node in self.entangled:
            return False
        if argument.is_gaussian:
            return not _is_layered(argument)
        term = argument.noise[0]
        if len(argument.noise) > 1 or len(term.noises) > 2 or _is_layered(argument) or is_skewed(term.matrix):
            return False
        # A diagonal part may have made the norms equal.
        if any(node.has(Typical) for node in _products(argument.matrix)):
            return False
        if argument.is_mixed:
            return False
        # Sums of discrete entries have atoms, which count where the function jumps.
        has_gaussian = any(isinstance(source.ensemble, Standard) for source in variables(sp.Tuple(*term.noises)))
        if not has_gaussian and image.has(sp.sign, sp.Heaviside, sp.Piecewise, sp.floor, sp.ceiling):
            return False
        return all(self._may_weigh(each.noises[0], _weights(each)) for each in (term, transposed(term)))

    def _may_weigh(self, noise: sp.MatrixExpr, weights: sp.MatrixExpr) -> bool:
        """Two forms in the same rows are correlated, so one vector stands for both only if they are the same."""
        return bool(self._weights.setdefault(noise_of(noise), weights) == weights)

    def _is_odd(self, argument: Preactivation, image: sp.Expr) -> bool:
        """Whether the law of each entry is symmetric, so that every mean is 0."""
        inner = [node.image for node in nodes(argument.node.matrix) if isinstance(node, Entrywise)]
        is_symmetric = all(x.is_ZeroMatrix for x in argument.biases) and not is_skewed(argument.node)
        return is_symmetric and all(symmetry(function) == -1 for function in (image, *inner))

    def _shares(self, term: Term, points: Points) -> sp.MatrixExpr:
        """By how much the variance of each row exceeds its mean: it is a quadratic form in a row of the first noise."""
        variance, vector = self._form(term.noises[0], _weights(term), points)
        return sp.sqrt(variance) / trace(_weights(term)) * vector

    def _form(self, noise: sp.MatrixExpr, weights: sp.MatrixExpr, points: Points) -> tuple[sp.Expr, sp.MatrixExpr]:
        """The variance of a quadratic form in a row of `noise`, and the standard vector that stands for those forms."""
        source, diagonal = noise_of(noise).source, diagonal_of(weights)
        variance, law = 2 * trace(weights * weights), source.ensemble
        variance += 0 if isinstance(law, Standard) else law.real_cumulant(4) * trace(diagonal * diagonal)
        vector = self.vector(noise_of(noise), noise.rows)
        if source in points:
            points[vector] = points[source]
        return variance, vector

    def _fixed_shares(self, argument: Preactivation, side: int) -> sp.MatrixExpr:
        """Where both sides are uneven, they must be so only faintly."""
        size = argument.matrix.shape[side]
        if len(argument.uneven) < 2:
            return sp.ZeroMatrix(size, 1)
        return total([diagonal_of(argument.covariances[side]) * Ones(size) / argument.variance, -Ones(size)], (size, 1))

    def _new_vector(self, noise: Noise | None, size: sp.Expr) -> sp.MatrixExpr:
        vector = gaussian_matrix(self._names.new(f"eta_{noise.source}" if noise else "eta"), size, 1)
        self.vectors.add(vector)
        return vector


def _ones(size: sp.Expr) -> sp.MatrixExpr:
    return sp.Identity(1) if size == 1 else Ones(size)


def _weights(term: Term) -> sp.MatrixExpr:
    return term.fixed[1] * term.fixed[1].T


def _is_layered(argument: Preactivation) -> bool:
    return argument.node.matrix.has(Entrywise, Hadamard)


def _products(matrix: sp.MatrixExpr) -> list[sp.MatrixExpr]:
    return [node for node in nodes(matrix) if isinstance(node, sp.MatMul) and len(node.as_coeff_matrices()[1]) > 1]
