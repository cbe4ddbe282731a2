"""A matrix with a part of finite rank: its spike equation by the determinant lemma, and its overlaps as residues."""

from functools import cached_property

import sympy as sp

from ...core.checks import names
from ...core.errors import InputError
from ...core.fields import is_complex
from ...core.matrices import same_size, sqrt
from ...core.scalars import Dot, product
from ..algebra.coefficients import Coefficient
from . import blocks, thin
from .concentration import Concentration
from .inequalities import roots
from .letters import Determinant
from .sizes import ranks
from .structure import Structure, adjoint, conjugate
from .system import System
from .tidy import determinant, size
from .universality import check_extremes

# The most rows of a determinant that is multiplied out. With this many, it must be shorter for it.
_WRITTEN_OUT = 3


class Perturbation:
    """The resolvent of `matrix` at `z`. The terms of finite rank meet the bulk in the small matrix `capacitance`."""

    def __init__(self, matrix: sp.MatrixExpr) -> None:
        check_square(matrix)
        self.matrix, self.z = matrix, sp.Symbol(next(name for name in ("z", "z_0", "z_1") if name not in names(matrix)))
        self.system = System(ranks(matrix))
        self.system.prefers_lowest_terms = True
        check_extremes(matrix, self.system.algebra.finite)
        Concentration([matrix], self.system.algebra.finite).check_matrix(matrix)
        self.resolvent = sp.Inverse(sp.MatAdd(matrix, -self.z * sp.Identity(matrix.rows)))
        pencil = self.system.linearisation.pencil(self.resolvent)
        cores = [self.system.core(part) for part in pencil.parts.values()]
        if not cores or not cores[0].bordering[1]:
            raise InputError(
                f"{matrix} has no term of finite rank that can move an eigenvalue; write one with vectors, or with "
                "matrices of a few columns"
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
        if set(sizes.values()) == {1} and len(sizes) <= _WRITTEN_OUT:
            entries = [[matrix.get((i, j), {}).get((), sp.S.Zero) for j in sizes] for i in sizes]
            written = self._short(determinant(entries))
            if len(sizes) < _WRITTEN_OUT or size(written) <= sum(size(entry) for row in entries for entry in row):
                return written
        return algebra.symbol(Determinant(matrix, sizes))

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.system.algebra.meanings.get(self.determinant), Determinant)

    @cached_property
    def is_hermitian(self) -> bool:
        return Structure().is_hermitian(self.matrix)

    def length(self, vector: sp.MatrixExpr) -> sp.Expr:
        """The squared norm of a vector, which may be complex."""
        return self.system.scalar(Dot(conjugate(vector), vector))

    def form(self, first: sp.MatrixExpr, second: sp.MatrixExpr, left: bool) -> sp.Expr:
        """a* Q b. For the `left` eigenvectors, Q is the resolvent of the adjoint."""
        return self.system.scalar(Dot(conjugate(first), self._image(second, left)))

    def gram(self, first: sp.MatrixExpr, second: sp.MatrixExpr, left: bool) -> sp.Expr:
        """(Q a)* Q b at a real z, continued analytically."""
        return self.system.scalar(Dot(conjugate(self._image(first, left)), self._image(second, left)))

    def directions(self, left: bool) -> list[sp.MatrixExpr]:
        """Vectors whose images under Q have the eigenvectors of a spike as their residues."""
        return thin.directions(adjoint(self.matrix) if left else self.matrix, self.system.algebra.finite)

    def overlap(self, vector: sp.MatrixExpr, left: bool) -> sp.Expr:
        """The overlap at a simple spike. If the determinant is a scalar, a residue is a quotient by its slope."""
        check_extremes(vector, self.system.algebra.finite)
        Concentration([self.matrix, vector], self.system.algebra.finite).check_vector(vector)
        form, length = self.form(vector, vector, left), self.length(vector)
        if not self.is_hermitian:
            mirrored = self.form(vector, vector, not left) if is_complex(sp.Tuple(self.matrix, vector)) else form
            return form * mirrored / (length * self.gram(vector, vector, left))
        unknowns = self.system.needs([form]).intersection(self.system.equations)
        if self.is_scalar and len(self.equations) <= _WRITTEN_OUT and unknowns <= self.equations.keys():
            return -self.system.tidy(self._cleared(form / length)) / self.slope
        return -sp.Function("Res")(form / length, self.z)

    def _short(self, expr: sp.Expr) -> sp.Expr:
        tidied = self.system.tidy(expr)
        return self.system.cancelled(tidied) if len(self.equations) == 2 else tidied

    def _image(self, vector: sp.MatrixExpr, left: bool) -> sp.MatrixExpr:
        flipped = left and not self.is_hermitian
        return sp.MatMul(sp.Transpose(conjugate(self.resolvent)) if flipped else self.resolvent, vector)

    @cached_property
    def slope(self) -> sp.Expr:
        """The derivative of the determinant in z, with the unknowns following."""
        system, unknowns, rows = self.system, list(self.equations), self._linearised
        pushes = [system.diff(right, self.z) for right in self.equations.values()]
        total = system.diff(self.determinant, self.z)
        for k, unknown in enumerate(unknowns):
            # Cramer's rule.
            replaced = [[*row[:k], push, *row[k + 1 :]] for row, push in zip(rows, pushes, strict=True)]
            rate = system.algebra.symbol(system.tidy(determinant(replaced) / self.fold))
            total += system.diff(self.determinant, unknown) * rate
        return system.algebra.symbol(system.tidy(total))

    @cached_property
    def fold(self) -> sp.Expr:
        """Zero at an edge of the bulk, where two roots of the equations meet."""
        if len(self.equations) <= _WRITTEN_OUT:
            return self._short(determinant(self._linearised))
        return determinant(self._linearised, self.system.algebra.symbol)

    @cached_property
    def _linearised(self) -> list[list[sp.Expr]]:
        diff = self.system.diff
        return [[int(x == y) - diff(right, y) for y in self.equations] for x, right in self.equations.items()]

    def _cleared(self, form: sp.Expr) -> sp.Expr:
        """`form` times the determinant, with its pole cancelled, where the determinant is zero."""
        vanishing = Coefficient.of(self.system.unfolded(self.determinant))
        forms = [(Coefficient.of(self.system.unfolded(form)) * vanishing).expr()]
        # Solving the spike equation for one of its traces removes the part of the form that has no pole.
        for symbol in sp.ordered(self.determinant.free_symbols & self.system.algebra.meanings.keys()):
            zeros = roots(vanishing.expr(), symbol, degree=1)
            # The traces are not independent, so the root in one of them may be a pole of the form.
            if zeros and len(zeros) == 1 and Coefficient.of(sp.denom(forms[0]).xreplace({symbol: zeros[0]})):
                forms.append(Coefficient.of(forms[0].xreplace({symbol: zeros[0]})).expr())
        return min(forms, key=size)


def check_square(matrix: sp.MatrixExpr) -> None:
    if not same_size(*matrix.shape):
        raise InputError(f"spikes needs a square matrix; for the singular values of Y = {matrix}, pass Y * Y.adjoint()")


def dual(matrix: sp.MatrixExpr) -> sp.MatrixExpr | None:
    """Y*Y, if `matrix` is written as Y Y*. A positive matrix in the middle is shared between the two factors."""
    if not isinstance(matrix, sp.MatMul) or not Structure().is_positive(matrix):
        return None
    scale, factors = matrix.as_coeff_matrices()
    half = len(factors) // 2
    middle = [sqrt(factors[half])] if len(factors) % 2 else []
    return product([scale, *middle, *factors[-half:], *factors[:half], *middle]) if half else None
