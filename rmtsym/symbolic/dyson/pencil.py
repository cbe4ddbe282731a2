"""Linearisation. A rational expression is the sum over the paths of a graph, each edge linear in the random matrices.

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
from ...core.ensembles import Columns, Diagonal, Gram, RandomMatrix, ensemble_of
from ...core.errors import InputError, NotComputable
from ...core.fields import Field, complex_parts, conjugate, mark, plain_adjoints
from ...core.haar import Isometry
from ...core.matrices import Ones
from ...core.matrix_function import is_fixed_function
from ...core.samples import SamplePoint
from ...core.typical import is_fixed_by_entries
from ...core.variables import DiagonalFunction, GaussianMatrix
from .algebra import Algebra
from .letters import ONE, Poly, add, key, scale, twists
from .noise import Noise, Side, noise_in

LARGEST_POWER = 16


class Place(NamedTuple):
    """A noise edge by its number. `gain` is what the products around it multiply it by, beyond its own weight."""

    number: int
    gain: sp.Expr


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
    # For an inverse of conjugates and plain transposes: the pencil of its transpose, and each edge here and there.
    mirror: tuple["Pencil", dict[int, tuple[Place, Place]]] | None = None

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
            (e.source - first, e.target - first, e.weight, key(e.left), key(e.right), e.side, e.shape)
            for e in self.noise
            if e.source in inside and e.target in inside
        ]
        inverses = [node - first for node in self.inverses if node in inside]
        return tuple(self.sizes[first : inside.stop]), frozenset(fixed), tuple(noise), tuple(inverses)

    @property
    def twists(self) -> tuple[int, int]:
        """How many complex matrices stand as conjugates or as plain transposes: random ones, and fixed ones."""
        polys = [*self.fixed.values(), *(poly for edge in self.noise for poly in (edge.left, edge.right))]
        sides = (edge.side for edge in self.noise if edge.side.is_complex)
        return sum(side.transposed != side.conjugated for side in sides), sum(twists(*poly) for poly in polys)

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
    ) -> list[Place]:
        """Add paths from `source` to `target` that sum to ``weight * left * expr * right``, transposed if `flipped`.

        Returns the new noise edges, in the order in which `expr` holds them.
        """
        algebra = self._algebra
        if not self._needs_nodes(expr):
            pencil.join(source, target, scale(weight, algebra.multiply(left, self.fixed(expr, flipped), right)))
            return []
        if (matrix := noise_in(expr)) is not None:
            rows, cols = map(sp.expand, expr.shape[:: -1 if flipped else 1])
            order = sp.expand(matrix.rows) if isinstance(matrix.ensemble, Isometry) else None
            gain = sp.S.One
            if order is not None and algebra.finite.intersection((rows, cols)):
                weight, order = weight / sp.sqrt(order), None
            elif order is not None:
                # A long cumulant passes through this edge, so its weight must be in the trace that leads to it.
                weight, gain, left = sp.S.One, weight, scale(weight, left)
            transposed = flipped != (isinstance(expr, sp.Adjoint) and expr.arg == matrix)
            side = Side(matrix.args[0], matrix.ensemble, transposed, expr != matrix, order)
            pencil.noise.append(Noise(source, target, weight, left, right, side, (rows, cols)))
            return [Place(len(pencil.noise) - 1, gain)]
        if isinstance(expr, sp.Transpose):
            return self._edge(pencil, expr.arg, not flipped, source, target, weight, left, right)
        if isinstance(expr, sp.MatAdd):
            return [
                k for term in expr.args for k in self._edge(pencil, term, flipped, source, target, weight, left, right)
            ]
        if isinstance(expr, sp.MatPow) and expr.exp == -1:
            if _is_unitary(expr.base):
                return self._edge(pencil, conjugate(expr.base), not flipped, source, target, weight, left, right)
            node, edges = self._inverse(pencil, expr.base, flipped)
            pencil.join(source, node, scale(weight, left))
            pencil.join(node, target, right)
            return _amplified(edges, weight)
        coefficient, factors = as_factors(expr)
        weight *= self._scalar(coefficient)
        factors, found, gain = factors[:: -1 if flipped else 1], [], sp.S.One
        last = max((i for i, factor in enumerate(factors) if self._needs_nodes(factor)), default=-1)
        for i, factor in enumerate(factors):
            if not self._needs_nodes(factor):
                left = algebra.multiply(left, self.fixed(factor, flipped))
            elif i == last:
                right = algebra.multiply(*(self.fixed(later, flipped) for later in factors[i + 1 :]), right)
                found.append(_amplified(self._edge(pencil, factor, flipped, source, target, weight, left, right), gain))
                return [k for edges in found[:: -1 if flipped else 1] for k in edges]
            else:
                middle = pencil.node(factor.rows if flipped else factor.cols)
                found.append(_amplified(self._edge(pencil, factor, flipped, source, middle, weight, left, ONE), gain))
                source, weight, gain, left = middle, sp.S.One, gain * weight, ONE
        pencil.join(source, target, scale(weight, algebra.multiply(left, right)))
        return []

    def _inverse(self, pencil: Pencil, argument: sp.MatrixExpr, flipped: bool) -> tuple[int, list[Place]]:
        """Its node, and its noise edges if they are those of `pencil` itself."""
        is_complex = bool(complex_parts(argument))
        if pencil.is_inverse:
            node = pencil.node(argument.rows)
            edges = self._edge(pencil, argument, flipped, node, node, sp.S.NegativeOne, ONE, ONE)
            pencil.inverses[node] = plain_adjoints(argument.T) if is_complex and flipped else argument
            pencil.ends[node] = len(pencil.sizes)
            return node, edges
        node, part = len(pencil.sizes), Pencil(is_inverse=True)
        edges = self._inverse(part, argument, flipped)[1]
        if is_complex and any(part.twists):
            other = Pencil(is_inverse=True)
            pairs = zip(edges, self._inverse(other, argument, not flipped)[1], strict=True)
            places = {here.number: (here, there) for here, there in pairs}
            part.mirror = (other, places) if other.twists < part.twists else None
        pencil.sizes += part.sizes
        pencil.parts[node] = part
        return node, []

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
        if isinstance(expr, sp.Adjoint):
            return algebra.adjoint(self.fixed(expr.arg))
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
        if isinstance(expr, sp.MatrixSymbol | Ones | Embedding) or is_fixed_function(expr) or is_fixed_by_entries(expr):
            return algebra.fixed(expr)
        raise _not_rational(expr)


def as_factors(expr: sp.MatrixExpr) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
    """`expr` as a product, with each Gaussian object written through a standard Gaussian matrix."""
    if isinstance(expr, sp.MatMul):
        coefficient, factors = expr.as_coeff_matrices()
        return coefficient, list(factors)
    if isinstance(expr, sp.MatPow) and _exponent(expr).denominator == 1:
        return sp.S.One, [expr.base if expr.exp > 0 else sp.Inverse(expr.base)] * abs(int(expr.exp))
    if isinstance(expr, sp.Adjoint) and not isinstance(expr.arg, sp.Transpose):
        return sp.S.One, [sp.Transpose(sp.Adjoint(sp.Transpose(expr.arg)))]
    node, conjugated = (expr.arg.arg, True) if isinstance(expr, sp.Adjoint) else (expr, False)
    if not isinstance(node, RandomMatrix) or isinstance(node, SamplePoint):
        raise _not_rational(expr)
    match node.ensemble:
        case Gram(degrees, covariance, field):
            root, other = (_coloured(str(node), covariance, degrees, field, conjugated != k) for k in (False, True))
            return sp.S.One, [root, sp.Transpose(other)]
        case Columns(mean, covariance, averaged, field):
            error = _coloured(str(node), covariance, node.cols, field, conjugated)
            error = error if averaged == 1 else sp.MatMul(1 / sp.sqrt(averaged), error)
            return sp.S.One, [sp.MatAdd(conjugate(mean) if conjugated else mean, error)]
    raise node.refusal("deterministic equivalent")


def _amplified(places: list[Place], factor: sp.Expr) -> list[Place]:
    return [Place(number, gain * factor) for number, gain in places]


def _is_unitary(expr: sp.MatrixExpr) -> bool:
    """Whether this square matrix is a Haar matrix, in any of its four forms."""
    matrix = noise_in(expr.arg if isinstance(expr, sp.Transpose) else expr)
    return matrix is not None and isinstance(matrix.ensemble, Isometry)


def _multiple(part: sp.Expr, entry: sp.Expr) -> sp.Expr:
    number, rest = entry.as_coeff_Mul()
    return number if rest == part else sp.S.Zero


def _coloured(name: str, covariance: sp.MatrixExpr, columns: sp.Expr, field: Field, conjugated: bool) -> sp.MatrixExpr:
    standard = GaussianMatrix(sp.core.symbol.Str(name), covariance.rows, columns, *mark(field))
    root = sp.MatPow(covariance, sp.S.Half)
    if conjugated and field == "complex":
        return sp.MatMul(sp.Transpose(root), conjugate(standard))
    return sp.MatMul(root, standard)


def _exponent(power: sp.MatPow) -> Fraction:
    if not power.exp.is_Rational:
        raise NotComputable(f"the exponent of {power} must be a rational number")
    if abs(power.exp) > LARGEST_POWER:
        raise InputError(f"the exponent of {power} is past the limit of {LARGEST_POWER}")
    return Fraction(int(power.exp.p), int(power.exp.q))


def _not_rational(expr: sp.Basic) -> NotComputable:
    return NotComputable(
        f"{expr} is not built from random and fixed matrices by sums, products, transposes and inverses"
    )
