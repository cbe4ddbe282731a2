"""Averages over a sample, expanded by which of their indices coincide."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice, product

import sympy as sp

from ...core.samples import Average, SampleMean, SamplePoint, Scatter, average_over
from ..algebra.atoms import Atom, Monomial
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial, Shape
from ..algebra.words import Word, join, letter, transpose
from .pairing import sealed, unsealed
from .stein import over_gaussian

# An occurrence of an average: the node, and the rest of its trace if it is a matrix.
Occurrence = tuple[Average, Word | None]


def first_average(atoms: Monomial, wanted: Callable[[Average], bool]) -> tuple[Occurrence, Monomial] | None:
    """The first wanted average in a product, and the other atoms."""
    for k, atom in enumerate(atoms):
        for occurrence in _occurrences(atom):
            if wanted(occurrence[0]):
                return occurrence, atoms[:k] + atoms[k + 1 :]
    return None


@lru_cache(maxsize=1 << 12)
def at_points(occurrence: Occurrence, points: tuple[SamplePoint, ...]) -> Polynomial:
    """The atom that holds an average, with that average replaced by its body at `points`."""
    average, rest = occurrence
    body = lower(average.body.xreplace(dict(zip(average.points, points, strict=True))))
    return body if rest is None else (body * Polynomial.of_word(rest, average.shape[::-1])).trace()


@lru_cache(maxsize=1 << 12)
def coincidences(occurrence: Occurrence, named: frozenset[SamplePoint]) -> Polynomial:
    """A polynomial with the same expectation against anything in which only the `named` points are singled out.

    Each index of the average falls on a named point, or on any of the others, which are exchangeable.
    """
    average = occurrence[0]
    size, arity = average.sample.size, len(average.points)
    known = sorted((point for point in named if point.sample == average.sample), key=lambda point: point.index)
    labels = (SamplePoint(average.sample, sp.Integer(index)) for index in count(-1, -1))
    unused = list(islice((point for point in labels if point not in named), arity))
    total = Polynomial({})
    for choice in product([*known, None], repeat=arity):
        new = choice.count(None)
        fresh = iter(unused)
        points = tuple(next(fresh) if point is None else point for point in choice)
        share = Coefficient.of(sp.ff(size - len(known), new)) / Coefficient.of(sp.ff(size, arity))
        if len(set(points)) == arity and share:
            total += at_points(occurrence, points) * share
    return total


@lru_cache(maxsize=1 << 14)
def named_points(atom: Atom) -> frozenset[SamplePoint]:
    """The points of an atom that no average binds."""
    bases = [part.base for part in atom.word] or [atom.node]
    return frozenset(point for base in bases for point in _points(base))


def averaged(scalar: Polynomial, points: Sequence[SamplePoint], shape: Shape) -> Polynomial:
    """The average of a sealed polynomial over `points`, with every factor that is free of them kept outside."""
    parts = []
    for (atoms, word), value in unsealed(scalar, shape).terms.items():
        inside = tuple(atom for atom in atoms if not named_points(atom).isdisjoint(points))
        outside = Polynomial.scalar(value, tuple(atom for atom in atoms if atom not in inside))
        body, matrix = Polynomial.scalar(1, inside), Polynomial({((), word): Coefficient.of(1)}, shape)
        if any(not _points(part.base).isdisjoint(points) for part in word):
            body, matrix = body * matrix, Polynomial.scalar(1)
        parts.append(outside * lower(average_over(body.expr(), points)) * matrix)
    return sealed(Polynomial.sum(parts, shape))


def through_statistics(matrix: Polynomial) -> Polynomial:
    """`matrix` with its quadratic averages written in the sample mean and the scatter, which they equal exactly."""
    images = {}
    for part in matrix.letters():
        average = part.base
        if isinstance(average, Average) and len(average.points) == 1 and part.power == 1:
            body, point, sample = sealed(lower(average.body)), average.points[0], average.sample
            if all(_is_quadratic(atoms, point) for atoms, _ in body.terms):
                # Two moments of the empirical law are all that count, so any law with those moments will do.
                spread = lower(Scatter(sample) / sample.size)
                image = over_gaussian(body, letter(point), lower(SampleMean(sample)), spread)
                images[average] = unsealed(image, average.shape)
    return matrix.substitute(images)


def _is_quadratic(atoms: Monomial, point: SamplePoint) -> bool:
    """A complex point may come once with its conjugate: the scatter says nothing of the average of x x'."""
    bases = [base for atom in atoms for base in [part.base for part in atom.word] or [atom.node] if base.has(point)]
    return not Counter(bases) - Counter([point, letter(point).bar.base])


def _occurrences(atom: Atom) -> Iterator[Occurrence]:
    if not atom.random:
        return
    if not atom.word and isinstance(atom.node, Average):
        yield atom.node, None
    for i, part in enumerate(atom.word):
        if isinstance(part.base, Average) and part.power == 1:
            rest = join(atom.word[i + 1 :], atom.word[:i])
            yield part.base, transpose(rest) if part.transposed else rest


@lru_cache(maxsize=1 << 12)
def _points(node: sp.Basic) -> frozenset[SamplePoint]:
    return frozenset(point for point in node.atoms(SamplePoint) if point.index < 0)
