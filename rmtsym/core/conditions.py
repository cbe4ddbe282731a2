"""What the values must meet for the laws in an expression to exist. A result keeps these, though it drops the laws."""

from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from .checks import is_random, nodes
from .errors import InputError, NotComputable
from .matrices import Argument
from .reality import is_nonnegative, is_real
from .samples import Average, Sample
from .scalars import Dot
from .variables import Variable


class Semidefinite(Boolean):
    """That a symmetric matrix has no negative eigenvalue."""

    # SymPy's factor, cancel and together stop at an atom. They would treat a sum of matrices as one of scalars.
    is_Atom = True

    def __new__(cls, matrix: sp.MatrixExpr) -> Boolean:
        if is_nonnegative(matrix) or _is_projector(matrix):
            return sp.true
        if isinstance(matrix, sp.MatrixBase) and not matrix.free_symbols:
            return sp.false
        scale, rest = matrix.as_coeff_mmul()
        if scale != 1 and not is_random(scale) and Semidefinite(rest.doit(deep=False)) == sp.true:
            return scale >= 0 if scale.is_extended_real is not False else sp.false
        return sp.Basic.__new__(cls, matrix)

    matrix = Argument[sp.MatrixExpr](0)

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.matrix)} >= 0"

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self.matrix)} \succeq 0"


def law_conditions(expr: sp.Basic) -> list[Boolean]:
    """The conditions on the covariances and sizes in `expr` that do not follow from how its symbols are declared."""
    found: set[Boolean] = set()
    sizes: set[sp.Expr] = set()
    for node in nodes(expr):
        if isinstance(node, Variable | Sample):
            found.update(condition for law in node.ensemble.gaussians for condition in _of_covariance(law.covariance))
            found.update(node.ensemble.conditions)
            own = [node.size] if isinstance(node, Sample) else [*map(sp.S, node.ensemble.sizes)]
            found.update(exceeds(size, -1) for size in own if size.is_Add and not is_nonnegative(size))
            sizes.update(*(size.free_symbols for size in own if isinstance(node, Sample)))
        elif isinstance(node, Average) and len(node.points) > 1:
            found.add(exceeds(node.sample.size, len(node.points) - 1))
    for node in nodes(expr):
        # The divisor of a sample covariance, pooled or not, which a moment may cancel.
        is_divisor = node.is_Pow and node.exp.is_negative and node.base.is_Add and node.base.free_symbols <= sizes
        is_divisor = is_divisor and not is_random(node)
        if is_divisor and is_nonnegative(node.base.xreplace({s: sp.Dummy(positive=True, integer=True) for s in sizes})):
            found.add(exceeds(node.base, 0))
    if sp.false in found:
        raise InputError("a covariance has a negative eigenvalue, or a size is not positive")
    return sorted(found - {sp.true}, key=str)


def _is_projector(matrix: sp.MatrixExpr) -> bool:
    """Whether it reads I - u u'/u'u or I - X (X'X)^-1 X', as a centring matrix and that of residuals do."""
    terms = matrix.args if isinstance(matrix, sp.MatAdd) else ()
    others = [term for term in terms if not isinstance(term, sp.Identity)]
    if len(terms) != 2 or len(others) != 1 or not isinstance(others[0], sp.MatMul) or not is_real(matrix):
        return False
    scale, factors = others[0].as_coeff_matrices()
    if len(factors) < 2:
        return False
    side = sp.MatMul(*factors[: len(factors) // 2]).doit()
    if side.cols == 1 and len(factors) % 2 == 0:
        return bool(others[0] == -side * side.T / Dot(side, side))
    return bool(scale == -1 and others[0] == -side * sp.Inverse(side.T * side) * side.T)


def _of_covariance(covariance: sp.MatrixExpr) -> list[Boolean]:
    """A random covariance must be positive on every draw, which is asked of each of its terms."""
    if not is_random(condition := Semidefinite(covariance)):
        return [condition]
    conditions = [*map(Semidefinite, covariance.args if isinstance(covariance, sp.MatAdd) else [covariance])]
    if any(condition == sp.false or is_random(condition) for condition in conditions):
        raise NotComputable(
            f"the covariance {covariance} is random, and may have a negative eigenvalue: write it as a sum of "
            "products B*C*B.T"
        )
    return conditions


def exceeds(size: sp.Expr, least: int) -> Boolean:
    """``size > least``, with the negative terms on the right."""
    right, left = sp.sift(sp.Add.make_args(size - least), lambda term: term.as_coeff_Mul()[0].is_negative, binary=True)
    return sp.Add(*left) > -sp.Add(*right)
