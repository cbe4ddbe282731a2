"""The block of Gaussian matrices, or of finite rank, that stands for each term that counts."""

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import matrix, sqrt, symmetric, vector
from ...core.variables import gaussian_matrix
from ..moments.expectations import expectation, variance
from .powers import norms
from .series import Monomial
from .setting import kappa, leading, mean_covariance, n, p, v, x_i, y_i
from .terms import NORMS, KeptTerms
from .wigner import self_energy

A, B, E, F, h, theta = sp.symbols("A B E F h theta", real=True)
a, w = sp.symbols("a w", positive=True)
# S is the diagonal matrix of the s_i, and psi is the part of s that varies within the classes.
G, W, S, X = symmetric("G", n), symmetric("W", n), symmetric("S", n), matrix("X", p, n)
s, psi = vector("s", n), vector("psi", n)
_NAMES = {Monomial(product=1): A, Monomial(product=2): B, NORMS: F, Monomial(left=1, product=1): E}
SCALARS = (*_NAMES.values(), h, theta, a, w)


class TermBlocks:
    """`parts` are the summands of the matrix, in the names that `scalars` and `matrices` define.

    `noisy` lists the terms whose degenerate parts make the bulk.
    """

    def __init__(self, terms: KeptTerms) -> None:
        self.terms = terms
        self.names = {monomial: _name(monomial) for monomial in terms.kept}
        self.scalars = {name: terms.coefficients[monomial] for monomial, name in self.names.items()}
        self.matrices: dict[sp.MatrixExpr, sp.MatrixExpr] = {}
        self.parts: list[sp.MatrixExpr] = []
        self.noisy: list[Monomial] = []
        linear = [monomial for monomial in terms.kept if _is_linear(monomial)]
        if linear:
            self._gram(linear)
        for monomial in (monomial for monomial in terms.kept if monomial not in linear):
            if monomial == NORMS:
                self.matrices[s] = psi + sp.sqrt(n * kappa) * norms().gap * v
                self.parts.append(F * s * s.T)
            elif monomial.is_power:
                self._power(monomial, self.names[monomial])
            else:
                raise _no_block(monomial)
        self.parts += [sp.sqrt(w) * W] if w in self.scalars else []
        self.parts += [theta * v * v.T] if theta in self.scalars else []
        self.shift, slope, rest = terms.entries.diagonal(terms.degree)
        diagonal = terms.entries.order(slope) + norms().order
        if diagonal > terms.bulk or rest >= terms.bulk:
            raise NotComputable("the diagonal of the matrix varies by more than the width of the rest of its bulk")
        if diagonal == terms.bulk:
            self.scalars[h] = slope
            self.parts.append(h * S)

    def _concentrates(self, monomial: Monomial) -> None:
        """Only then do the features of a term count through their mean and covariance alone."""
        if self.terms.power(monomial).fluctuation >= 0:
            raise _no_block(monomial)
        self.noisy.append(monomial)

    def _gram(self, linear: list[Monomial]) -> None:
        """The features of g_ij are the points themselves. The expansion holds off the diagonal only."""
        for monomial in linear:
            self._concentrates(monomial)
        means = expectation(x_i).xreplace({y_i: sp.sqrt(n * kappa)}) * v.T
        self.scalars[a] = norms().mean
        self.matrices[X] = sqrt(mean_covariance(variance(x_i))) * gaussian_matrix("Z", p, n) + means
        self.matrices[G] = X.T * X / p - a * sp.Identity(n)
        if linear == [Monomial(product=1)]:
            self.parts.append(A * G)
            return
        # With one factor for all powers of S, the points enter the Dyson equation twice, and not once for each term.
        rows = (self.names[x] / (1 if x.left else 2) * S**x.left for x in linear if not x.right)
        scaling = sum(rows, sp.ZeroMatrix(n, n))
        self.parts += [scaling * G, G * scaling]

    def _power(self, monomial: Monomial, name: sp.Symbol) -> None:
        """A higher power of g_ij, by the three parts of its Hoeffding decomposition."""
        terms, middle = self.terms, self.terms.power(monomial)
        size, square = terms.size(monomial), terms.square
        if size + middle.one_point_norm(square, centred=True) >= terms.bulk:
            raise _no_block(monomial)
        if terms.signal(monomial, square) >= terms.bulk:
            self.scalars[theta] = self.scalars.pop(theta, 0) + n * kappa * name * leading(middle.means[1, 1], square)
        if size + middle.degenerate_norm >= terms.bulk:
            # The classes' variances differ by traces of dC, which are of a lower order than tr C^2 unless q is not.
            is_correlated = any(middle.correlation(terms.power(other)) >= 0 for other in self.noisy)
            if middle.dimension <= 1 or square >= 1 or is_correlated:
                raise _no_block(monomial)
            self._concentrates(monomial)
            noise = gaussian_matrix("Y", n, n)
            added = self_energy().wigner_variance(name**2 * middle.trace_of_square)
            self.scalars[w] = self.scalars.pop(w, 0) + added
            self.matrices[W] = (noise + noise.T) / sp.sqrt(2 * n)


def _is_linear(monomial: Monomial) -> bool:
    """Whether it is g_ij, with its rows or its columns scaled."""
    return monomial.product == 1 and not (monomial.has_rest or (monomial.left and monomial.right))


def _name(monomial: Monomial) -> sp.Symbol:
    """One name for a term and its mirror image."""
    first = max(monomial, monomial.mirrored)
    return _NAMES.get(first, sp.Symbol("c_" + "".join(map(str, first[:3])), real=True))


def _no_block(monomial: Monomial) -> NotComputable:
    return NotComputable(
        f"the term in {monomial.expr} may be as large as the bulk, and is neither a Gram matrix of the points, a "
        "Wigner matrix, nor the product of the norms"
    )
