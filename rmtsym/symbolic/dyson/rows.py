"""Rows: sums of polynomials times unknown vectors, with their coefficients in lowest terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import sympy as sp

from .algebra import Algebra
from .letters import Poly, add
from .tidy import by_sizes, lowest

_serial = count()


@dataclass(eq=False)
class Variable:
    """An unknown vector with `size` entries, or a few such columns."""

    size: sp.Expr
    index: int = field(default_factory=_serial.__next__)


Row = dict[Variable, Poly]


def cancelled(poly: Poly) -> Poly:
    return {word: short for word, coefficient in poly.items() if (short := lowest(coefficient)) != 0}


def summed(*rows: Row) -> Row:
    total: Row = {}
    for row in rows:
        for variable, poly in row.items():
            total[variable] = add(total[variable], poly) if variable in total else poly
    return {variable: short for variable, poly in total.items() if (short := cancelled(poly))}


def times(algebra: Algebra, poly: Poly, row: Row) -> Row:
    return {variable: algebra.multiply(poly, entry) for variable, entry in row.items()}


def substituted(algebra: Algebra, row: Row, values: Mapping[Variable, Row]) -> Row:
    return summed(*(times(algebra, poly, values[x]) if x in values else {x: poly} for x, poly in row.items()))


def combination(target: Mapping[Any, Poly], others: Sequence[Mapping[Any, Poly]]) -> dict[int, sp.Expr] | None:
    """The scalars by which `others` add up to `target`, if there are any."""

    def flat(row: Mapping[Any, Poly]) -> dict[Any, sp.Expr]:
        return {(place, word): c for place, poly in row.items() for word, c in poly.items()}

    def reduced(vector: dict[Any, sp.Expr]) -> dict[Any, sp.Expr]:
        for pivot, row in basis.items():
            if pivot in vector:
                factor = vector[pivot] / row[pivot]
                vector = cancelled(add(vector, {place: -factor * c for place, c in row.items()})) | {pivot: 0}
                del vector[pivot]
        return vector

    goal, vectors = flat(target), list(map(flat, others))
    if not set(goal) <= {place for vector in vectors for place in vector}:
        return None
    # Each vector carries its number as a further entry, which records the combination.
    basis: dict[Any, dict[Any, sp.Expr]] = {}
    for k, vector in enumerate(vectors):
        vector = reduced(vector | {k: sp.S.NegativeOne})
        if (pivot := next((place for place in vector if not isinstance(place, int)), None)) is not None:
            basis[pivot] = vector
    rest = reduced(goal)
    return rest if all(isinstance(k, int) for k in rest) else None


def divisor(coefficient: sp.Expr) -> sp.Expr:
    """The part of its denominator that may be 0."""
    return by_sizes(sp.denom(coefficient))[1]


def content(coefficients: Sequence[sp.Expr]) -> tuple[sp.Expr, list[sp.Expr]]:
    """What can be taken out of all `coefficients` without dividing by a parameter, and what is left of each."""
    sizes, rest = by_sizes(coefficients[0])
    shared = [f for f in sp.Mul.make_args(rest) if all(f in sp.Mul.make_args(c) or f == -c for c in coefficients)]
    factor = sizes * sp.Mul(*shared)
    return factor, [lowest(c / factor) for c in coefficients]
