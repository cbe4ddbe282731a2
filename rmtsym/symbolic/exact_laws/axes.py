"""Coordinates for the vectors of a statistic, after a rotation that puts them on the first axes.

White sources keep their laws under it. So a random vector has a normal coordinate on each earlier axis, and the rest
of it, whose square norm is a chi-square, lies along one more.
"""

from typing import NamedTuple

import sympy as sp

from ..algebra.polynomial import Polynomial
from ..algebra.words import Word
from .factors import NoReduction
from .forms import Vector, combined, described, inner
from .reading import Reading
from .tidying import tidy
from .whitening import word_of

_MOST_AXES = 3


class Independent(NamedTuple):
    """A combination of white vectors that is independent of the earlier ones."""

    noise: Vector
    mean: Vector
    variance: sp.Expr


def coordinates(
    reading: Reading, vectors: dict[Word, Vector], size: sp.Expr, projector: Polynomial
) -> dict[Word, sp.Matrix]:
    """The part of each vector in the subspace of the `projector`, whose dimension is `size`, as a short column."""
    scalars = reading.scalars
    parts, weights = decorrelated(reading, vectors)
    shifted = [
        k for k, part in enumerate(parts) if not scalars.vanishes(inner(reading, part.mean, part.mean, projector))
    ]
    fixed = {end: vector for end, vector in vectors.items() if not end[0].random}
    # Only the first random axis can take up a mean, as a noncentrality.
    axes: list[tuple[Vector, sp.Expr]] = []

    def split(vector: Vector, variance: sp.Expr | None = None) -> tuple[list[sp.Expr], Vector, sp.Expr]:
        """The coordinates of a fixed vector, the rest of it, and the square norm of that. A mean has a `variance`."""
        along = [inner(reading, axis, vector, projector) for axis, _ in axes]
        pairs = list(zip(along, axes, strict=True))
        rest = combined((sp.S.One, vector), *((-dot / square, axis) for dot, (axis, square) in pairs))
        taken = (sp.expand_mul(dot * scalars.conjugate(dot) / square) for dot, (_, square) in pairs)
        left = inner(reading, vector, vector, projector) - sp.Add(*taken)
        left = sp.S.Zero if scalars.vanishes(left / (variance or 1), variance is not None) else tidy(left)
        found = [0 if scalars.vanishes(dot) else dot / sp.sqrt(square) for dot, (_, square) in pairs]
        return found, rest, left if left.is_nonnegative else scalars.constant(left, positive=True)

    columns: dict[object, list[sp.Expr]] = {}
    for key, vector in [*fixed.items(), *((k, parts[k].mean) for k in shifted[1:])]:
        columns[key], rest, square = split(vector)
        if square != 0:
            columns[key].append(sp.sqrt(square))
            axes.append((rest, square))
    count, shift = len(axes), sp.S.Zero
    if shifted:
        columns[shifted[0]], _, shift = split(parts[shifted[0]].mean, parts[shifted[0]].variance)
    for k in sorted(range(len(parts)), key=lambda k: k not in shifted):
        mean, variance = _padded(columns.get(k, []), count), parts[k].variance
        columns[k] = [entry + sp.sqrt(variance) * scalars.normal() for entry in mean]
        if not scalars.is_spent(size - count):
            square = scalars.square_norm(size - count, tidy(shift / variance))
            columns[k].append(sp.sqrt(variance) * sp.sqrt(square))
            count += 1
        shift = sp.S.Zero
    if count > _MOST_AXES:
        raise NoReduction(f"it depends on {count} directions, and at most {_MOST_AXES} are followed")
    found = {key: _padded(column, count) for key, column in columns.items()}
    random = {end: sum((w * found[k] for k, w in enumerate(row)), sp.zeros(count, 1)) for end, row in weights.items()}
    return {end: found[end] for end in fixed} | random


def _padded(entries: list[sp.Expr], length: int) -> sp.Matrix:
    return sp.Matrix(length, 1, [*entries, *[0] * (length - len(entries))])


def decorrelated(reading: Reading, vectors: dict[Word, Vector]) -> tuple[list[Independent], dict[Word, list[sp.Expr]]]:
    """Independent vectors by Gram and Schmidt's process, and the weights of these in each random one."""
    laws, conjugate = reading.sources.vectors, reading.scalars.conjugate

    def covariance(first: Vector, second: Vector) -> sp.Expr:
        return tidy(
            sp.Add(*(w * conjugate(second.get(y, sp.S.Zero)) * laws[y[0].base].variance for y, w in first.items()))
        )

    def mean_of(end: Word) -> Vector:
        if not end[0].random:
            return {end: sp.S.One}
        return {word: value.expr() for (_, word), value in reading.plain(laws[end[0].base].mean).terms.items()}

    parts: list[Independent] = []
    weights = {}
    for end, vector in vectors.items():
        if noise := {word: weight for word, weight in vector.items() if word[0].random}:
            row = [tidy(covariance(noise, part.noise) / part.variance) for part in parts]
            earlier = list(zip(row, parts, strict=True))
            noise = combined((sp.S.One, noise), *((-w, part.noise) for w, part in earlier))
            mean = combined(*((w, mean_of(y)) for y, w in vector.items()), *((-w, part.mean) for w, part in earlier))
            parts.append(Independent(noise, mean, covariance(noise, noise)))
            weights[end] = [*row, sp.S.One]
    return parts, weights


def cells(reading: Reading, words: list[Word], size: sp.Expr) -> list[tuple[sp.Expr, Polynomial, set[Word]]]:
    """Cochran's theorem: the orthogonal subspaces that commuting projectors leave, and those that hold each."""
    scalars = reading.scalars
    found = [(size, Polynomial.of_word((), (size, size)), set[Word]())]
    for word in words:
        matrix, finer = word_of(*word), []
        for rank, cell, holders in found:
            part = cell * matrix
            if not reading.is_zero(part - reading.adjoint(part) * part, matrix):
                raise NoReduction(
                    f"after whitening, {described(reading, word)} is not a projector that commutes with the others. "
                    "rs.QuadraticLaw takes any quadratic form in one real Gaussian vector"
                )
            if (inside := tidy(reading.trace(part))).has(*scalars.meanings):
                if (value := scalars.value(inside)) is None:
                    raise NoReduction(f"the rank of {described(reading, word)} needs its value")
                inside = sp.Integer(round(sp.re(value)))
            finer += [(inside, part, holders | {word}), (rank - inside, cell - part, holders)]
        found = [cell for cell in finer if not scalars.is_spent(cell[0])]
    return found
