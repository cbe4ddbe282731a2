"""What takes the place of Wick's rule for a Haar matrix of size N.

Index a matrix T by the edges of U and of U*: T[e, f] is the trace by which Gaussian edges would pair, divided by N.
Haar edges pair by Y instead, where Y = (1 - Y^2) T. This sums the free cumulants of U, U*, ..., U, U*, which are the
Catalan numbers with alternating signs. With M = 1 - Y^2, a change of T moves Y by dY = M dT M - Y dY Y, once dT holds
the whole response. So the noise of the outputs has the covariance D = M V M' - Y D Y', if V is that of the inputs.
"""

from collections.abc import Hashable, Mapping
from typing import TypeVar

import sympy as sp

from .tidy import determinant

Edge = TypeVar("Edge", bound=Hashable)
# A sparse matrix whose rows and columns are edges.
Weights = Mapping[tuple[Edge, Edge], sp.Expr]


def times(left: Weights[Edge], right: Weights[Edge]) -> dict[tuple[Edge, Edge], sp.Expr]:
    found: dict[tuple[Edge, Edge], sp.Expr] = {}
    for (e, g), first in left.items():
        for (h, f), second in right.items():
            if g == h:
                found[e, f] = found.get((e, f), sp.S.Zero) + first * second
    return found


def damping(weights: Weights[Edge], edges: list[Edge]) -> dict[tuple[Edge, Edge], sp.Expr]:
    """The rows of M = 1 - Y^2 that belong to `edges`."""
    square = {(e, f): -value for (e, f), value in times(weights, weights).items() if e in edges}
    return square | {(e, e): 1 + square.get((e, e), sp.S.Zero) for e in edges}


def right_sides(weights: Weights[Edge], traces: Weights[Edge]) -> dict[tuple[Edge, Edge], sp.Expr]:
    """Y (1 + Y T) = T, solved for each entry of its first factor. For one pair of edges this is subordination."""
    through = times(weights, traces)
    others = times(weights, {(h, f): value for (h, f), value in through.items() if h != f})
    return {(e, f): (traces[e, f] - others.get((e, f), 0)) / (1 + through.get((f, f), sp.S.Zero)) for e, f in weights}


def contracting(weights: Weights[Edge], traces: Weights[Edge]) -> dict[tuple[Edge, Edge], sp.Expr]:
    """Y = M T M + Y^3. At a root its Jacobian is the map of dY above, which the stability matrix bounds."""
    damped = damping(weights, [*{edge: None for pair in weights for edge in pair}])
    first, second = times(times(damped, traces), damped), times(times(weights, weights), weights)
    return {pair: first.get(pair, sp.S.Zero) + second.get(pair, 0) for pair in weights}


def volume(weights: Weights[Edge], edges: list[Edge]) -> sp.Expr:
    """det M over the `edges` of U itself. The log det of the pencil has the term -N log of it."""
    damped = damping(weights, edges)
    return determinant([[damped.get((e, f), sp.S.Zero) for f in edges] for e in edges])
