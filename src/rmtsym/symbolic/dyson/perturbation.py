"""A matrix with a part of finite rank: its spike equation by the determinant lemma, and its overlaps as residues."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import sympy as sp

from ...core.checks import nodes
from ...core.errors import InputError
from ...core.matrices import is_positive, is_symmetric, same_size, sqrt
from ...core.scalars import Dot, product
from ..coefficients import Coefficient
from . import blocks
from .inequalities import roots
from .letters import Determinant
from .sizes import ranks
from .system import System
from .tidy import size

# The most rows of a determinant that is multiplied out.
_WRITTEN_OUT = 3


class Residue(NamedTuple):
    """A squared overlap is -Res(form) at the spike; or, if there is a `norm`, the limit of form^2/norm."""

    form: sp.Expr
    norm: sp.Expr | None


class Perturbation:
    """The resolvent of `matrix` at `z`. The terms of finite rank meet the bulk in the small matrix `capacitance`."""

    def __init__(self, matrix: sp.MatrixExpr) -> None:
        if not same_size(*matrix.shape):
            raise InputError(f"spikes needs a square matrix; for the singular values of Y = {matrix}, pass Y * Y.T")
        names = {str(node.name) for node in nodes(matrix) if hasattr(node, "name")}
        self.matrix, self.z = matrix, sp.Symbol(next(name for name in ("z", "z_0", "z_1") if name not in names))
        self.system = System(ranks(matrix))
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
        if set(sizes.values()) != {1} or len(sizes) > _WRITTEN_OUT:
            return algebra.symbol(Determinant(matrix, sizes))
        entries = [[matrix.get((i, j), {}).get((), 0) for j in sizes] for i in sizes]
        return self.system.tidy(_expanded(entries))

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.system.algebra.meanings.get(self.determinant), Determinant)

    def residue(self, vector: sp.MatrixExpr, left: bool) -> Residue:
        """The forms whose poles give the squared cosine between `vector` and the eigenvector, or the `left` one."""
        if not same_size(vector.rows, self.matrix.rows) or vector.cols != 1:
            raise InputError(
                f"this overlap needs a column of length {self.matrix.rows}; {vector} has shape {vector.shape}"
            )
        scalar, resolvent, length = self.system.scalar, self.resolvent, Dot(vector, vector)
        image = sp.MatMul(sp.Transpose(resolvent) if left else resolvent, vector)
        form = scalar(Dot(vector, sp.MatMul(resolvent, vector)) / length)
        return Residue(form, None if is_symmetric(self.matrix) else scalar(Dot(image, image) / length))

    def overlap(self, residue: Residue) -> sp.Expr:
        """The overlap at a simple spike. If the determinant is a scalar, the residue is a quotient by its slope."""
        if residue.norm is not None:
            return residue.form**2 / residue.norm
        unknowns = self.system.needs([residue.form]).intersection(self.system.equations)
        if self.is_scalar and len(self.equations) <= _WRITTEN_OUT and unknowns <= self.equations.keys():
            return -self.system.tidy(self._cleared(residue.form)) / self.slope
        return -sp.Function("Res")(residue.form, self.z)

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
        if len(self.equations) <= _WRITTEN_OUT:
            return self.system.tidy(_expanded(self._linearised))
        return _by_minors(self._linearised, self.system.algebra.symbol)

    @cached_property
    def _linearised(self) -> list[list[sp.Expr]]:
        diff = self.system.diff
        return [[int(x == y) - diff(right, y) for y in self.equations] for x, right in self.equations.items()]

    def _cleared(self, form: sp.Expr) -> sp.Expr:
        """`form` times the determinant, with its pole cancelled, where the determinant is zero."""
        determinant = Coefficient.of(self.system.unfolded(self.determinant))
        forms = [(Coefficient.of(self.system.unfolded(form)) * determinant).expr()]
        # Solving the spike equation for one of its traces removes the part of the form that has no pole.
        for symbol in sp.ordered(self.determinant.free_symbols & self.system.algebra.meanings.keys()):
            zeros = roots(determinant.expr(), symbol, degree=1)
            if zeros and len(zeros) == 1:
                forms.append(Coefficient.of(forms[0].xreplace({symbol: zeros[0]})).expr())
        return min(forms, key=size)


def dual(matrix: sp.MatrixExpr) -> sp.MatrixExpr | None:
    """Y'Y, if `matrix` is written as Y Y'. A positive matrix in the middle is shared between the two factors."""
    if not isinstance(matrix, sp.MatMul) or not is_positive(matrix):
        return None
    scale, factors = matrix.as_coeff_matrices()
    half = len(factors) // 2
    middle = [sqrt(factors[half])] if len(factors) % 2 else []
    return product([scale, *middle, *factors[-half:], *factors[:half], *middle]) if half else None


def _expanded(rows: list[list[sp.Expr]]) -> sp.Expr:
    """A determinant by Laplace's rule, with its entries left as they are."""
    if not rows:
        return sp.S.One
    minors = ([row[:k] + row[k + 1 :] for row in rows[1:]] for k in range(len(rows)))
    return sp.Add(*((-1) ** k * rows[0][k] * _expanded(minor) for k, minor in enumerate(minors)))


def _by_minors(rows: list[list[sp.Expr]], name: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """A larger determinant, with a name for each minor. Written out, k rows would have k! terms."""
    entries = [[entry if entry.is_Atom else name(entry) for entry in row] for row in rows]

    @cache
    def minor(columns: tuple[int, ...]) -> sp.Expr:
        if not columns:
            return sp.S.One
        row = entries[-len(columns)]
        places = (k for k, column in enumerate(columns) if row[column] != 0)
        total = sp.Add(*((-1) ** k * row[columns[k]] * minor(columns[:k] + columns[k + 1 :]) for k in places))
        return name(total) if total.is_Add else total

    return minor(tuple(range(len(rows))))
