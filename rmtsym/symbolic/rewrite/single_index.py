"""Weights that are a function of one projection of the data, as in the Hessian of a generalised linear model.

A Gaussian matrix Z is its projection g = Z'u on a unit vector, plus an independent rest. So the weights f(g_i) are a
random diagonal, and Z is Gaussian noise plus the term u g' of rank one. This holds in law, at every size.
"""

from itertools import count
from typing import NamedTuple

import sympy as sp

from ...core.activations import t
from ...core.checks import is_random, names, nodes
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.fields import is_complex
from ...core.independent import iid_matrix
from ...core.matrices import Ones
from ...core.nonlinear import Entrywise
from ...core.scalars import Dot
from ...core.variables import GaussianMatrix, diagonal, gaussian_matrix
from .terms import Noise

Rule = dict[sp.MatrixExpr, sp.MatrixExpr]


class _Projection(NamedTuple):
    """The vector ``data.T * direction``, where `data` is a Gaussian matrix or its transpose."""

    data: sp.MatrixExpr
    direction: sp.MatrixExpr


def conditioned(whole: sp.Basic) -> Rule:
    """What stands for each Gaussian matrix whose projection weights it, and for the functions of that projection."""
    taken, rule = set(names(whole)), Rule()
    for source in sp.ordered(whole.atoms(GaussianMatrix)):
        parts = [x for x in sp.ordered(whole.atoms(Entrywise, DiagonalPart, Hadamard)) if source in nodes(x)]
        read = {x: _read(_weights(x) if isinstance(x, DiagonalPart) else x, source) for x in parts}
        images = {x: found[1] for x, found in read.items() if found}
        projections = {found[0] for found in read.values() if found}
        if len(images) == len(parts) and len(projections) == 1 and any(isinstance(x, DiagonalPart) for x in parts):
            rule |= _split(source, projections.pop(), images, taken)
    return rule


def _weights(matrix: DiagonalPart) -> sp.MatrixExpr:
    """The v of diag(v 1'), or else the matrix itself."""
    others = [x for x in matrix.body.args if x not in (Ones(matrix.rows), Ones(matrix.rows).T)]
    is_outer = matrix.body.is_MatMul and len(others) == 1 and 1 in others[0].shape
    return others[0] if is_outer else matrix


def _read(vector: sp.MatrixExpr, source: GaussianMatrix) -> tuple[_Projection, sp.Expr] | None:
    """The projection of which `vector` is a function, and that function's value at t."""
    if not isinstance(vector, Entrywise) or 1 not in vector.shape or is_complex(source):
        return None
    argument = (vector.matrix if vector.cols == 1 else vector.matrix.T).doit()
    if not argument.is_MatMul:
        return None
    scale, (first, *others) = argument.as_coeff_matrices()
    if not others or not (noise := Noise.of(first)) or noise.source != source or is_random(sp.Tuple(scale, *others)):
        return None
    return _Projection(first.T, sp.MatMul(*others).doit()), vector.image.xreplace({t: scale * t})


def _split(source: GaussianMatrix, along: _Projection, images: dict[sp.MatrixExpr, sp.Expr], taken: set[str]) -> Rule:
    def fresh(stem: str) -> str:
        taken.add(name := next(stem + "'" * k for k in count() if stem + "'" * k not in taken))
        return name

    (rows, size), b = along.data.shape, along.direction
    # The entries of a random diagonal are positive. An even function needs no more than |g|.
    is_even = all(sp.expand(image - image.xreplace({t: -t})) == 0 for image in images.values())
    entries = diagonal(fresh("g"), size, "abs(normal(0, 1))" if is_even else "lognormal(0, 1)")
    if is_even:
        normal, g = t, entries * iid_matrix(fresh("s"), size, 1, entries="rademacher")
    else:
        normal, g = sp.log(t), entries.apply(sp.log) * Ones(size)
    norm, rest = sp.sqrt(Dot(b, b)), gaussian_matrix(fresh(f"N_{source}"), rows, size)
    data = b * g.T / norm + (sp.Identity(rows) - b * b.T / norm**2) * rest
    rule = {source: data if along.data == source else data.T}
    for node, image in images.items():
        weights = entries.apply(sp.Lambda(t, image.xreplace({t: norm * normal})))
        column = weights * Ones(size)
        rule[node] = weights if isinstance(node, DiagonalPart) else column if node.cols == 1 else column.T
    return rule
