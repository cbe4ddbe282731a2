"""The terms of finite rank in a matrix expression. `finite` holds the dimensions that do not grow."""

import sympy as sp

from ...core.checks import nodes
from ...core.ensembles import Gram, ensemble_of
from ...core.scalars import product


def bulk(matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> sp.MatrixExpr:
    """`matrix` without the products that pass through a finite dimension."""
    if not has_thin(matrix, finite):
        return matrix
    if is_thin_gram(matrix, finite):
        return sp.ZeroMatrix(*matrix.shape)
    if isinstance(matrix, sp.MatAdd):
        terms = [term for arg in matrix.args if not isinstance(term := bulk(arg, finite), sp.ZeroMatrix)]
        return sp.MatAdd(*terms) if len(terms) > 1 else terms[0] if terms else sp.ZeroMatrix(*matrix.shape)
    if isinstance(matrix, sp.MatMul):
        scale, factors = matrix.as_coeff_matrices()
        parts = [bulk(factor, finite) for factor in factors]
        if any(isinstance(part, sp.ZeroMatrix) or part.cols in finite for part in parts):
            return sp.ZeroMatrix(*matrix.shape)
        return sp.MatMul(scale, *parts).doit(deep=False)
    if isinstance(matrix, sp.MatPow | sp.Transpose):
        inner = bulk(matrix.args[0], finite)
        if isinstance(inner, sp.ZeroMatrix):
            return matrix if isinstance(matrix, sp.MatPow) and matrix.exp.is_negative else sp.ZeroMatrix(*matrix.shape)
        return matrix if inner == matrix.args[0] else matrix.func(inner, *matrix.args[1:]).doit()
    return matrix


def directions(matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> list[sp.MatrixExpr]:
    """Vectors, and matrices of a few columns, that stand on the left of those terms once `matrix` is multiplied out."""
    if matrix.cols in finite:
        return [matrix]
    found: list[sp.MatrixExpr] = []
    if isinstance(matrix, sp.MatAdd):
        found = [each for term in matrix.args for each in directions(term, finite)]
    elif isinstance(matrix, sp.MatMul):
        factors = matrix.as_coeff_matrices()[1]
        for place, factor in enumerate(factors):
            found += [product([*factors[:place], each]) for each in directions(factor, finite)]
            if factor.cols in finite:
                break
    elif isinstance(law := ensemble_of(matrix), Gram) or isinstance(matrix, sp.MatPow):
        inner = directions(law.covariance if isinstance(law, Gram) else matrix.base, finite)
        found = [*inner, *(product([matrix, each]) for each in inner)]
    elif isinstance(matrix, sp.Transpose) and matrix != matrix.arg.T:
        found = directions(matrix.arg.T, finite)
    return list(dict.fromkeys(found))


def has_thin(expr: sp.Expr, finite: frozenset[sp.Expr]) -> bool:
    """Whether a finite dimension occurs in `expr`."""
    matrices = (node for node in nodes(expr) if node.is_Matrix)
    return any(finite.intersection(map(sp.expand, node.shape)) or is_thin_gram(node, finite) for node in matrices)


def is_thin_gram(matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> bool:
    """Whether `matrix` is a Wishart matrix with a finite number of terms."""
    return isinstance(law := ensemble_of(matrix), Gram) and sp.expand(law.degrees) in finite
