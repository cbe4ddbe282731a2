"""A matrix with a part of finite rank: its spike equation by the determinant lemma, and its overlaps as residues."""

from functools import cached_property
from typing import Literal, NamedTuple

import sympy as sp

from ...core.checks import nodes, variables
from ...core.errors import InputError
from ...core.matrices import is_positive, is_symmetric, same_size, sqrt
from ...core.scalars import Dot, product
from ..coefficients import Coefficient
from . import blocks
from .letters import Determinant
from .system import System, finite_sizes

Side = Literal["left", "right", "own"]


class Residue(NamedTuple):
    """A squared overlap is -Res(form) at the spike; or, if there is a `norm`, Res(form)^2 over its double pole."""

    form: sp.Expr
    norm: sp.Expr | None


class Perturbation:
    """The resolvent of `matrix` at `z`. The terms of finite rank meet the bulk in the small matrix `capacitance`."""

    def __init__(self, matrix: sp.MatrixExpr) -> None:
        if not same_size(*matrix.shape):
            raise InputError(f"spikes needs a square matrix; for the singular values of Y = {matrix}, pass Y * Y.T")
        names = {str(node.name) for node in nodes(matrix) if hasattr(node, "name")}
        self.matrix, self.z = matrix, sp.Symbol(next(name for name in ("z", "zeta", "z_0") if name not in names))
        self.system = System(_finite(matrix))
        self.resolvent = sp.Inverse(sp.MatAdd(matrix, -self.z * sp.Identity(matrix.rows)))
        pencil = self.system.linearisation.pencil(self.resolvent)
        cores = [self.system.core(part) for part in pencil.parts.values()]
        if not cores or not cores[0].bordering[1]:
            raise InputError(
                f"{matrix} has no term of finite rank; write one with vectors, or with matrices of a few columns"
            )
        self.core, self.equations = cores[0], dict(self.system.equations)
        self.capacitance, self.sizes = self.core.capacitance, self.core.bordering[1]
        self.singular = self.system.algebra.symbol(Determinant(self.capacitance, self.sizes))

    @cached_property
    def determinant(self) -> sp.Expr:
        """Zero at a spike. Blocks that are the identity are eliminated first."""
        algebra, matrix, sizes = self.system.algebra, self.capacitance, dict(self.sizes)
        for node in list(sizes):
            if len(sizes) > 1 and matrix.get((node, node)) == {(): 1}:
                del sizes[node]
                matrix = blocks.schur(algebra, matrix, {(node, node): matrix[node, node]}, [node], sizes)
        if set(sizes.values()) != {1} or len(sizes) > 3:
            return algebra.symbol(Determinant(matrix, sizes))
        entries = [[matrix.get((i, j), {}).get((), 0) for j in sizes] for i in sizes]
        return self.system.tidy(_expanded(entries))

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.system.algebra.meanings.get(self.determinant), Determinant)

    def residue(self, vector: sp.MatrixExpr, side: Side) -> Residue:
        """The forms whose poles give the squared cosine between `vector` and an eigenvector or singular vector."""
        scalar, resolvent, length = self.system.scalar, self.resolvent, Dot(vector, vector)
        factor = self._gram_factor() if side == "right" else None
        if not same_size(vector.rows, self.matrix.rows if factor is None else factor.cols) or vector.cols != 1:
            rows = self.matrix.rows if factor is None else factor.cols
            raise InputError(f"this overlap needs a column of length {rows}; {vector} has shape {vector.shape}")
        if factor is not None:
            # Y'(YY' - z)^-1 Y = I + z (Y'Y - z)^-1.
            image = sp.MatMul(factor, vector)
            return Residue(scalar(Dot(image, sp.MatMul(resolvent, image)) / (self.z * length)), None)
        image = sp.MatMul(sp.Transpose(resolvent) if side == "left" else resolvent, vector)
        form = scalar(Dot(vector, sp.MatMul(resolvent, vector)) / length)
        return Residue(form, None if is_symmetric(self.matrix) else scalar(Dot(image, image) / length))

    def overlap(self, residue: Residue) -> sp.Expr | None:
        """The overlap at a simple spike, through the slope of the determinant; None unless that is a scalar formula."""
        if not self.is_scalar or len(self.equations) > 3:
            return None
        system = self.system
        if residue.norm is None:
            return -system.tidy(self._cleared(residue.form, 1)) / self.slope
        return system.tidy(self._cleared(residue.form, 1)) ** 2 / system.tidy(self._cleared(residue.norm, 2))

    @cached_property
    def slope(self) -> sp.Expr:
        """The derivative of the determinant in z, with the unknowns following."""
        system, unknowns, rows = self.system, list(self.equations), self._linearised
        pushes = [system.diff(right, self.z) for right in self.equations.values()]
        total = system.diff(self.determinant, self.z)
        for k, unknown in enumerate(unknowns):
            # Cramer's rule.
            replaced = [[*row[:k], push, *row[k + 1 :]] for row, push in zip(rows, pushes, strict=True)]
            rate = system.algebra.symbol(system.tidy(_expanded(replaced) / self.fold))
            total += system.diff(self.determinant, unknown) * rate
        return system.algebra.symbol(system.tidy(total))

    @cached_property
    def fold(self) -> sp.Expr:
        """Zero at an edge of the bulk, where two roots of the equations meet."""
        return self.system.tidy(_expanded(self._linearised))

    @cached_property
    def _linearised(self) -> list[list[sp.Expr]]:
        diff = self.system.diff
        return [[int(x == y) - diff(right, y) for y in self.equations] for x, right in self.equations.items()]

    def _cleared(self, form: sp.Expr, order: int) -> sp.Expr:
        """`form` times a power of the determinant, with its pole cancelled."""
        unfolded = self.system.unfolded
        return (Coefficient.of(unfolded(form)) * Coefficient.of(unfolded(self.determinant)) ** order).expr()

    def _gram_factor(self) -> sp.MatrixExpr | None:
        """Y, if the matrix is written as Y Y', possibly with a positive matrix in the middle."""
        if not isinstance(self.matrix, sp.MatMul) or not is_positive(self.matrix):
            return None
        scale, factors = self.matrix.as_coeff_matrices()
        half = len(factors) // 2
        middle = [sqrt(factors[half])] if len(factors) % 2 else []
        return product([sp.sqrt(scale), *factors[:half], *middle]) if half else None


def _expanded(rows: list[list[sp.Expr]]) -> sp.Expr:
    """A determinant by Laplace's rule, with its entries left as they are."""
    if not rows:
        return sp.S.One
    minors = ([row[:k] + row[k + 1 :] for row in rows[1:]] for k in range(len(rows)))
    return sp.Add(*((-1) ** k * rows[0][k] * _expanded(minor) for k, minor in enumerate(minors)))


def _finite(matrix: sp.MatrixExpr) -> frozenset[sp.Expr]:
    """If no dimension is a small number, the ranks are the dimensions that no random matrix has."""
    finite = finite_sizes([matrix])
    sizes = {sp.expand(size) for node in nodes(matrix) if node.is_Matrix for size in node.shape}
    random = {sp.expand(size) for node in variables(matrix) if node.is_Matrix for size in node.shape}
    return finite if sizes & finite else finite | (sizes - random - {sp.expand(matrix.rows)})
