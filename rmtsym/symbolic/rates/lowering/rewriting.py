"""Exact rewritings of a SymPy expression, which make its chaos shorter or possible at all."""

import sympy as sp

from ....core.checks import nodes, variables
from ....core.entrywise import DiagonalPart
from ....core.matrices import vector
from ....core.samples import Average, SamplePoint, Scatter
from ....core.scalars import LogDet, product
from ....core.variables import gaussian
from ...algebra.lowering import lower
from ...moments.expectations import Expectation


def inverts_scatter(expr: sp.Basic) -> bool:
    """Whether a scatter matrix stands inside an inverse, a root, a determinant or a diagonal part."""

    def inverts(node: sp.Basic) -> bool:
        if isinstance(node, sp.MatPow):
            return node.rows != 1 and not (node.exp.is_Integer and node.exp >= 0)
        return isinstance(node, LogDet | sp.Determinant | DiagonalPart)

    return any(inverts(node) and node.has(Scatter) for node in nodes(expr))


def through_moments(expr: sp.Expr) -> sp.Expr:
    """`expr` with each average of degree at most 2 in its point written with the sample's mean and scatter."""
    return expr.replace(lambda node: isinstance(node, Average) and len(node.points) == 1, _quadratic_average)


def _quadratic_average(average: Average) -> sp.Expr:
    sample, [point] = average.sample, average.points
    if not is_polynomial_in(average.body, point, 2):
        return average
    # Up to degree 2, the sample has the moments of a Gaussian with its mean and covariance.
    others = {other: vector(f"point {other}", other.rows) for other in average.body.atoms(SamplePoint) - {point}}
    twin = gaussian(f"twin {point}", sample.mean, sample.scatter / sample.size)
    mean = Expectation(fixed=variables(average))(lower(average.body.xreplace({point: twin} | others)))
    return mean.expr().xreplace({symbol: other for other, symbol in others.items()})


def is_polynomial_in(expr: sp.Expr, point: sp.MatrixExpr, degree: int) -> bool:
    """Whether a scalar or a matrix is a polynomial of at most this degree in a point."""
    body = lower(expr)
    hidden = [atom.node for atom in body.atoms() if not atom.word] + [x.base for x in body.letters() if x.base != point]
    words = (word + sum((atom.word for atom in atoms), ()) for atoms, word in body.terms)
    return not any(x.has(point) for x in hidden) and all(sum(x.base == point for x in word) <= degree for word in words)


def scaled_parts(column: sp.MatrixExpr) -> dict[sp.MatrixExpr, sp.Expr]:
    """A vector as a sum of scalars times vectors."""
    parts: dict[sp.MatrixExpr, sp.Expr] = {}
    scale, rest = column.as_coeff_matrices() if isinstance(column, sp.MatMul) else (sp.S.One, [column])
    if len(rest) > 1 or not isinstance(rest[0], sp.MatAdd | sp.MatMul):
        return {product(rest): scale}
    for term in sp.MatAdd.make_args(rest[0]):
        for part, factor in scaled_parts(term).items():
            parts[part] = parts.get(part, 0) + scale * factor
    return {part: factor for part, factor in parts.items() if factor != 0}
