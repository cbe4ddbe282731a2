"""Linearisation. A rational expression is the sum over the paths of a graph, each edge linear in the Gaussian matrices.

With E the matrix of the edges, the pencil is L = U - E, where U is 1 at an ordinary node and 0 at the node of an
inverse. The expression is the block of L^-1 that leads from the first node to the last.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.checks import nodes
from ...core.ensembles import Columns, Diagonal, Gram, RandomMatrix, Standard, ensemble_of
from ...core.errors import InputError, NotComputable
from ...core.matrices import Ones
from ...core.samples import SamplePoint
from ...core.variables import DiagonalFunction, GaussianMatrix
from .algebra import Algebra
from .letters import ONE, Poly, add, key, scale

LARGEST_POWER = 16


class Noise(NamedTuple):
    """The edge ``weight * left * Z * right``, with Z or its transpose the standard Gaussian matrix `name`."""

    source: int
    target: int
    weight: sp.Expr
    left: Poly
    right: Poly
    name: object
    transposed: bool
    shape: tuple[sp.Expr, sp.Expr]


@dataclass
class Pencil:
    """Nodes with their sizes, and edges. An outermost inverse is a pencil of its own, entered and left at node 0."""

    is_inverse: bool = False
    sizes: list[sp.Expr] = field(default_factory=list)
    fixed: dict[tuple[int, int], Poly] = field(default_factory=dict)
    noise: list[Noise] = field(default_factory=list)
    # The nodes of the inverses, inner ones first, and what each inverts.
    inverses: dict[int, sp.MatrixExpr] = field(default_factory=dict)
    # The nodes inside an inverse follow its own, up to this one.
    ends: dict[int, int] = field(default_factory=dict)
    parts: dict[int, "Pencil"] = field(default_factory=dict)

    def node(self, size: sp.Expr) -> int:
        self.sizes.append(sp.expand(size))
        return len(self.sizes) - 1

    def join(self, source: int, target: int, poly: Poly) -> None:
        self.fixed[source, target] = add(self.fixed.get((source, target), {}), poly)

    def identity(self, first: int = 0) -> object:
        """What the inverse at the node `first` shares with every other inverse of the same matrix."""
        inside = range(first, self.ends[first])
        fixed = {
            (i - first, j - first, key(poly)) for (i, j), poly in self.fixed.items() if i in inside and j in inside
        }
        noise = [
            (e.source - first, e.target - first, e.weight, key(e.left), key(e.right), e.name, e.transposed, e.shape)
            for e in self.noise
            if e.source in inside and e.target in inside
        ]
        inverses = [node - first for node in self.inverses if node in inside]
        return tuple(self.sizes[first : inside.stop]), frozenset(fixed), tuple(noise), tuple(inverses)

    def depth(self, first: int) -> int:
        """How many inverses are nested in that at the node `first`."""
        return max((1 + self.depth(node) for node in self.inverses if first < node < self.ends[first]), default=0)


class Linearisation:
    """Builds pencils by the rules for sum, product and inverse. `scalar` gives the equivalent of a scalar factor."""

    def __init__(self, algebra: Algebra, scalar: Callable[[sp.Expr], sp.Expr]) -> None:
        self._algebra, self._scalar = algebra, scalar

    def pencil(self, expr: sp.MatrixExpr) -> Pencil:
        """The pencil in which `expr` leads from node 0 to node 1."""
        pencil = Pencil()
        self._edge(pencil, expr, False, pencil.node(expr.rows), pencil.node(expr.cols), sp.S.One, ONE, ONE)
        return pencil

    def _edge(
        self,
        pencil: Pencil,
        expr: sp.MatrixExpr,
        flipped: bool,
        source: int,
        target: int,
        weight: sp.Expr,
        left: Poly,
        right: Poly,
    ) -> None:
        """Add paths from `source` to `target` that sum to ``weight * left * expr * right``, transposed if `flipped`."""
        algebra = self._algebra
        if not self._needs_nodes(expr):
            pencil.join(source, target, scale(weight, algebra.multiply(left, self.fixed(expr, flipped), right)))
        elif isinstance(ensemble_of(expr), Standard):
            rows, cols = map(sp.expand, expr.shape[:: -1 if flipped else 1])
            pencil.noise.append(Noise(source, target, weight, left, right, expr.args[0], flipped, (rows, cols)))
        elif isinstance(expr, sp.Transpose):
            self._edge(pencil, expr.arg, not flipped, source, target, weight, left, right)
        elif isinstance(expr, sp.MatAdd):
            for term in expr.args:
                self._edge(pencil, term, flipped, source, target, weight, left, right)
        elif isinstance(expr, sp.MatPow) and expr.exp == -1:
            node = self._inverse(pencil, expr.base, flipped)
            pencil.join(source, node, scale(weight, left))
            pencil.join(node, target, right)
        else:
            coefficient, factors = as_factors(expr)
            weight *= self._scalar(coefficient)
            factors = factors[:: -1 if flipped else 1]
            last = max((i for i, factor in enumerate(factors) if self._needs_nodes(factor)), default=-1)
            for i, factor in enumerate(factors):
                if not self._needs_nodes(factor):
                    left = algebra.multiply(left, self.fixed(factor, flipped))
                elif i == last:
                    right = algebra.multiply(*(self.fixed(later, flipped) for later in factors[i + 1 :]), right)
                    self._edge(pencil, factor, flipped, source, target, weight, left, right)
                    return
                else:
                    middle = pencil.node(factor.rows if flipped else factor.cols)
                    self._edge(pencil, factor, flipped, source, middle, weight, left, ONE)
                    source, weight, left = middle, sp.S.One, ONE
            pencil.join(source, target, scale(weight, algebra.multiply(left, right)))

    def _inverse(self, pencil: Pencil, argument: sp.MatrixExpr, flipped: bool) -> int:
        if pencil.is_inverse:
            node = pencil.node(argument.rows)
            self._edge(pencil, argument, flipped, node, node, sp.S.NegativeOne, ONE, ONE)
            pencil.inverses[node], pencil.ends[node] = argument, len(pencil.sizes)
            return node
        node, part = len(pencil.sizes), Pencil(is_inverse=True)
        self._inverse(part, argument, flipped)
        pencil.sizes += part.sizes
        pencil.parts[node] = part
        return node

    def _needs_nodes(self, expr: sp.MatrixExpr) -> bool:
        """Whether `expr` is random, or inverts a sum of which a term has finite rank."""
        if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and expr.exp < 0 and isinstance(expr.base, sp.MatAdd):
            shapes = [node.shape for node in nodes(expr) if isinstance(node, sp.MatrixExpr)]
            if any(self._algebra.finite.intersection(shape) for shape in shapes):
                return True
        if isinstance(expr, RandomMatrix):
            return not isinstance(expr.ensemble, Diagonal)
        return any(self._needs_nodes(arg) for arg in expr.args if isinstance(arg, sp.MatrixExpr))

    def fixed(self, expr: sp.MatrixExpr, flipped: bool = False) -> Poly:
        algebra = self._algebra
        if flipped or isinstance(expr, sp.Transpose):
            return algebra.transpose(self.fixed(expr if flipped else expr.arg))
        if isinstance(expr, sp.Identity | sp.ZeroMatrix):
            return ONE if isinstance(expr, sp.Identity) else {}
        if isinstance(expr, sp.MatAdd):
            return add(*map(self.fixed, expr.args))
        if isinstance(expr, sp.MatMul):
            coefficient, factors = expr.as_coeff_matrices()
            return scale(self._scalar(coefficient), algebra.multiply(*map(self.fixed, factors)))
        if isinstance(expr, sp.MatPow):
            return algebra.power(self.fixed(expr.base), _exponent(expr))
        diagonal = expr.diagonal if isinstance(expr, DiagonalFunction) else expr
        if isinstance(ensemble := ensemble_of(diagonal), Diagonal):
            variable = diagonal.entry
            algebra.laws[variable] = ensemble.law
            entry = variable if expr is diagonal else self._scalar(expr.function(variable))
            return algebra.entrywise(entry, sp.expand(expr.rows))
        if isinstance(expr, sp.MatrixBase):
            # Symbols come out as coefficients, so that every letter is a matrix of numbers.
            parts = {entry.as_coeff_Mul()[1] for entry in expr if entry}
            patterns = {part: expr.applyfunc(partial(_multiple, part)) for part in sp.ordered(parts)}
            return add(*(scale(self._scalar(part), algebra.fixed(pattern)) for part, pattern in patterns.items()))
        if isinstance(expr, sp.MatrixSymbol | Ones | Embedding):
            return algebra.fixed(expr)
        raise _not_rational(expr)


def as_factors(expr: sp.MatrixExpr) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
    """`expr` as a product, with each Gaussian object written through a standard Gaussian matrix."""
    if isinstance(expr, sp.MatMul):
        coefficient, factors = expr.as_coeff_matrices()
        return coefficient, list(factors)
    if isinstance(expr, sp.MatPow) and _exponent(expr).denominator == 1:
        return sp.S.One, [expr.base if expr.exp > 0 else sp.Inverse(expr.base)] * abs(int(expr.exp))
    if not isinstance(expr, RandomMatrix) or isinstance(expr, SamplePoint):
        raise _not_rational(expr)
    match expr.ensemble:
        case Gram(degrees, covariance):
            root = _coloured(str(expr), covariance, degrees)
            return sp.S.One, [root, sp.Transpose(root)]
        case Columns(mean, covariance, averaged):
            error = _coloured(str(expr), covariance, expr.cols)
            return sp.S.One, [sp.MatAdd(mean, error if averaged == 1 else sp.MatMul(1 / sp.sqrt(averaged), error))]
    raise expr.refusal("deterministic equivalent")


def _multiple(part: sp.Expr, entry: sp.Expr) -> sp.Expr:
    number, rest = entry.as_coeff_Mul()
    return number if rest == part else sp.S.Zero


def _coloured(name: str, covariance: sp.MatrixExpr, columns: sp.Expr) -> sp.MatrixExpr:
    standard = GaussianMatrix(sp.core.symbol.Str(name), covariance.rows, columns)
    return sp.MatMul(sp.MatPow(covariance, sp.S.Half), standard)


def _exponent(power: sp.MatPow) -> Fraction:
    if not power.exp.is_Rational:
        raise NotComputable(f"the exponent of {power} must be a rational number")
    if abs(power.exp) > LARGEST_POWER:
        raise InputError(f"the exponent of {power} is past the limit of {LARGEST_POWER}")
    return Fraction(int(power.exp.p), int(power.exp.q))


def _not_rational(expr: sp.Basic) -> NotComputable:
    return NotComputable(
        f"{expr} is not built from Gaussian and fixed matrices by sums, products, transposes and inverses"
    )
