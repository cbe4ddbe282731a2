"""Exact rewritings that bring an expression within the second-order theory."""

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.ensembles import Standard, ensemble_of
from ...core.entrywise import Hadamard
from ...core.fields import adjoint, conjugate, mark
from ...core.haar import Haar
from ...core.independent import BernoulliMatrix, Entries, IidMatrix
from ...core.matrices import is_positive
from ...core.mean import LawLeaf
from ...core.scalars import Dot, LogDet, Tr, product
from ...core.variables import GaussianMatrix
from ..dyson.finite_rank import as_row_times_column, flattened
from .statistic import MOST_EDGES


def restated(expr: sp.Expr) -> sp.Expr:
    expr = with_differences(expr)
    for mask in sp.ordered(expr.atoms(BernoulliMatrix)):
        expr = _with_masked_entries(expr, mask)
    for haar in sp.ordered(expr.atoms(Haar)):
        expr = _with_direction(expr, haar) if haar.cols == 1 else _with_projections(expr, haar)
    if any(isinstance(ensemble_of(node), Entries) for node in nodes(expr)):
        roots = [node for node in nodes(expr) if isinstance(node, sp.MatPow) and not node.exp.is_Integer]
        expr = expr.xreplace({root: found for root in roots if (found := _rank_one_root(root)) is not None})
    return expr


def with_differences(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({node: _as_difference(node) for node in expr.atoms(LogDet) if not is_positive(node.arg)})


def _as_difference(node: LogDet) -> sp.Expr:
    """log det(a + M B^-1) is log det(a B + M) - log det(B), and so for B^-1 M. Both may be of positive matrices."""
    *identities, (scale, factors) = sorted(map(flattened, sp.MatAdd.make_args(node.arg)), key=lambda term: len(term[1]))
    if len(factors) > 1 and not any(others for _, others in identities):
        for inverse, rest in ((factors[-1], factors[:-1]), (factors[0], factors[1:])):
            if isinstance(inverse, sp.Inverse) and is_positive(inverse.arg):
                whole = sum((a * inverse.arg for a, _ in identities), scale * product(rest))
                if is_positive(whole):
                    return LogDet(whole) - LogDet(inverse.arg)
    return node


def _with_masked_entries(expr: sp.Expr, mask: BernoulliMatrix) -> sp.Expr:
    """Real independent entries under a mask of one chance are such entries again, if neither stands elsewhere."""
    chance, products = mask.ensemble.chance, [node for node in expr.atoms(Hadamard) if mask in node.args]
    if mask.ensemble.symmetric or chance.is_Matrix or chance.has(*sp.Tuple(*mask.shape).free_symbols) or not products:
        return expr
    matrix, *others = (factor for factor in products[0].args if factor != mask)
    if others or not isinstance(law := ensemble_of(matrix), Standard | Entries) or law.field != "real":
        return expr
    if isinstance(law, Entries) and law.law is not None and not law.has_moment(2 * MOST_EDGES):
        return expr
    third, fourth = (law.real_cumulant(k) if isinstance(law, Entries) else 0 for k in (3, 4))
    cumulants = third / sp.sqrt(chance), (fourth + 3) / chance - 3
    masked = sp.sqrt(chance) * IidMatrix(sp.core.symbol.Str(str(products[0])), *mask.shape, LawLeaf(None), *cumulants)
    new = expr.xreplace({products[0]: masked, products[0].T: masked.T})
    return expr if new.has(mask, matrix) else new


def _with_direction(expr: sp.Expr, haar: Haar) -> sp.Expr:
    """One column is z/|z| in law."""
    gaussian = GaussianMatrix(*haar.args[:3], *mark(haar.field))
    scale = 1 / sp.sqrt(Dot(conjugate(gaussian), gaussian))
    sides = (lambda x: x, conjugate, sp.Transpose, sp.Adjoint)
    return expr if haar.rows == 1 else expr.xreplace({side(haar): scale * side(gaussian) for side in sides})


def _with_projections(expr: sp.Expr, haar: Haar) -> sp.Expr:
    """U U* is Z (Z* Z)^-1 Z* in law. If U also stands alone, `expr` stays as it is."""
    if haar.rows == haar.cols:
        return expr
    gaussian = GaussianMatrix(*haar.args[:3], *mark(haar.field))
    projection = [gaussian, sp.Inverse(sp.MatMul(gaussian.adjoint(), gaussian)), gaussian.adjoint()]
    pair = [haar, haar.adjoint()]

    def rewritten(node: sp.Expr) -> sp.Expr:
        scale, factors = flattened(node if node.is_Matrix else as_row_times_column(node))
        if isinstance(node, Tr) and [factors[-1], factors[0]] == pair:
            factors = factors[-1:] + factors[:-1]
        places = [k for k in range(len(factors)) if factors[k : k + 2] == pair]
        for k in reversed(places):
            factors[k : k + 2] = projection
        return node if not places else scale * (product(factors) if node.is_Matrix else Tr(product(factors)))

    new = expr.replace(lambda node: isinstance(node, sp.MatMul | Tr | Dot) and node.has(haar), rewritten)
    return expr if new.has(haar) else new


def _rank_one_root(root: sp.MatPow) -> sp.MatrixExpr | None:
    """(a + b v v*)^k = a^k + ((a + b |v|^2)^k - a^k) v v*/|v|^2, whose diagonal the kurtosis can read."""
    if not isinstance(root.base, sp.MatAdd) or len(root.base.args) != 2 or is_random(root):
        return None
    (a, identity), (b, factors) = sorted(map(flattened, root.base.args), key=lambda term: len(term[1]))
    if identity or len(factors) != 2 or factors[0].cols != 1 or factors[1] != adjoint(factors[0]):
        return None
    length = Dot(conjugate(factors[0]), factors[0])
    weight = ((a + b * length) ** root.exp - a**root.exp) / length
    return sp.MatAdd(a**root.exp * sp.Identity(root.rows), sp.MatMul(weight, *factors))
