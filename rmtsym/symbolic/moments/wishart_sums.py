"""Inverses and log determinants of sums that are Wishart matrices: Z Z*, a pooled covariance, an uncentred one.

Such a sum is Z Z* for a Gaussian matrix Z, and each of its parts is Z times fixed columns. So anything made of those
parts can be averaged over the rotations of Z, which leaves a function of the Wishart matrix alone.
"""

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from ...core.ensembles import Gram
from ...core.errors import NotComputable
from ...core.fields import complex_parts, mark
from ...core.matrices import Symmetric, as_name
from ...core.samples import SampleMean, SamplePoint, Scatter
from ...core.scalars import LogDet
from ...core.variables import GaussianMatrix, Wishart
from ..algebra.atoms import Atom
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower, with_conjugates
from ..algebra.polynomial import Polynomial, peel
from ..algebra.words import Letter, Word, letter
from .averages import through_statistics
from .stein import leading_gram, over_frame


class _Columns(sp.MatrixSymbol):
    """The weights that make a vector out of the columns of Z."""


class _Projector(Symmetric):
    """The projector on the columns of Z that belong to one part of the sum."""


@dataclass(frozen=True, eq=False)
class Pool:
    """A sum of independent parts, each times its weight, that is the Wishart matrix `total`."""

    total: Wishart | Scatter
    # A part is a Wishart matrix, or the letter v of a term v v*.
    parts: dict[Letter, Coefficient]

    @property
    def sources(self) -> set[sp.MatrixExpr]:
        return {part.source for part in self.parts}


@lru_cache(maxsize=256)
def as_pool(base: sp.MatrixExpr) -> tuple[Polynomial, Pool, Polynomial] | None:
    """`base` as left * total * right, with fixed sides and the total of a pool; None if it is no such product."""
    matrix = through_statistics(lower(base))
    peeled = {key: peel(key[1], lambda part: not part.random and part.rows == part.cols) for key in matrix.terms}
    ends = {(atoms, before, after) for (atoms, _), (before, _, after) in peeled.items()}
    if len(ends) != 1:
        return None
    [(atoms, before, after)] = ends
    weights = {middle: matrix.terms[key] for key, (_, middle, _) in peeled.items()}
    if any(atom.random for atom in atoms) or not all(weights):
        return None
    scale = weights[min(weights, key=str)]
    pool = _pool(frozenset((word, (value / scale).expr()) for word, value in weights.items()))
    if pool is None:
        return None
    square = pool.total.shape
    return Polynomial.scalar(scale, atoms) * Polynomial.of_word(before, square), pool, Polynomial.of_word(after, square)


@lru_cache(maxsize=256)
def in_total(base: sp.MatrixExpr) -> tuple[Polynomial, Pool] | None:
    """`base` written in the total of its pool, which is transposed if `base` is the conjugate of a complex sum."""
    found = as_pool(base)
    if flipped := found is None and bool(complex_parts(base)):
        found = as_pool(base.T)
    if found is None:
        return None
    matrix = found[0] * lower(found[1].total) * found[2]
    return matrix.T if flipped else matrix, found[1]


@lru_cache(maxsize=256)
def _pool(terms: frozenset[tuple[Word, sp.Expr]]) -> Pool | None:
    parts, degrees, covariances = {}, sp.S.Zero, []
    for word, weight in sorted(terms, key=str):
        part, source = word[0], word[0].source
        if isinstance(source, SamplePoint) or not (gram := leading_gram(word)) or gram.rest:
            return None
        parts[part] = Coefficient.of(weight)
        degrees += gram.degrees
        covariances.append(gram.covariance * parts[part])
    if any(covariance != covariances[0] for covariance in covariances) or any(w.is_negative for _, w in terms):
        return None
    sources = {part.source for part in parts}
    if len(sources) < len(terms) or len({each.field for each in sources}) > 1:
        return None
    if len(word) == len(terms) == 1:
        return Pool(source, parts)
    name = " + ".join(sorted("*".join(map(str, word)) for word, _ in terms))
    return Pool(Wishart(as_name(f"({name})"), degrees, covariances[0].expr(), *mark(source.field)), parts)


def over_pool(polynomial: Polynomial, pool: Pool) -> Polynomial:
    """The expectation, given the total of `pool`, over its parts and over the centred points of their samples."""
    degrees = pool.total.ensemble.degrees
    total, parts = lower(pool.total), dict(pool.parts)
    first = next(iter(parts))
    if len(parts) == 1 and not isinstance(first.source.ensemble, Gram):
        gram = letter(pool.total)
        for side, square in {first.bar: gram.T, first: gram}.items():
            polynomial = _paired(polynomial, side, square)
        return over_frame(polynomial, first, gram)

    frame = GaussianMatrix(as_name(f"root of {pool.total}"), pool.total.rows, degrees, *mark(pool.total.field))
    z = lower(frame)
    # For each letter on the side of the columns: its part, and its point if it makes a centred point.
    owners: dict[sp.MatrixExpr, tuple[Letter, SamplePoint | None]] = {}

    def columns(part: Letter, point: SamplePoint | None = None) -> Polynomial:
        width = sp.S.One if point is not None else part.cols
        node = _Columns(f"{part} {point and point.index}", degrees, width)
        owners[node] = part, point
        return z * lower(node)

    def projected(part: Letter) -> Polynomial:
        node = _Projector(str(part), degrees, degrees)
        owners[node] = part, None
        return z * lower(node * frame.adjoint()) * parts[part] ** -1

    images: dict[sp.MatrixExpr, Polynomial] = {}
    for part in parts:
        if not isinstance(part.source.ensemble, Gram):
            images[part.base] = columns(part).T if part.transposed else columns(part)
    for point in {part.source for part in polynomial.letters() if isinstance(part.source, SamplePoint)}:
        scatter, mean = letter(Scatter(point.sample)), SampleMean(point.sample)
        if scatter in parts:
            images[point] = images.get(mean, lower(mean)) + columns(scatter, point)
        elif mean in images:
            raise NotComputable(f"no exact moment mixes the points of {point.sample} with the inverse of {pool.total}")
    wisharts = [part for part in parts if isinstance(part.source.ensemble, Gram)]
    if wisharts and len(parts) > 1:
        # One part is the total less the others, so the sum itself costs nothing wherever it appears.
        spared = wisharts.pop()
        others = [lower(part.node if part in wisharts else part.node * part.H.node) * parts[part] for part in parts]
        del others[list(parts).index(spared)]
        polynomial = polynomial.substitute({spared.base: (total - Polynomial.sum(others)) * parts[spared] ** -1})
        images |= {part.base: projected(part) for part in wisharts}
    polynomial = over_frame(polynomial.substitute(with_conjugates(images)), letter(frame), letter(pool.total))
    return _contracted(polynomial, owners, parts)


def with_total(polynomial: Polynomial, pool: Pool) -> Polynomial:
    """Inverses and log determinants of the sum, written in its total."""

    def written(base: sp.MatrixExpr) -> Polynomial | None:
        found = in_total(base) if base != pool.total else None
        return found[0] if found and found[1] is pool else None

    letters = {
        part: (matrix.T if part.transposed else matrix).inverse()
        for part in polynomial.letters()
        if part.random and part.power == -1 and (matrix := written(part.base))
    }
    scalars = {
        atom: lower(LogDet(matrix.expr()))
        for atom in polynomial.atoms()
        if atom.random and not atom.word and isinstance(atom.node, LogDet) and (matrix := written(atom.node.arg))
    }
    return polynomial.replace(letters, scalars)


def _paired(polynomial: Polynomial, z: Letter, gram: Letter) -> Polynomial:
    """Each Z Z* written as the Wishart matrix."""

    def shortened(atom: Atom) -> Polynomial:
        word = atom.word
        kept = [part for i, part in enumerate(word) if not (part is z.H and word[i - 1] is z)]
        follows = iter([word[(i + 1) % len(word)] is z.H for i, part in enumerate(word) if part is z])
        matrix = Polynomial.scalar(1)
        for part in kept:
            matrix *= Polynomial.of_word((gram if part is z and next(follows) else part,))
        return matrix.trace()

    return polynomial.replace({}, {atom: shortened(atom) for atom in polynomial.atoms() if z in atom.word})


def _contracted(
    polynomial: Polynomial,
    owners: dict[sp.MatrixExpr, tuple[Letter, SamplePoint | None]],
    weights: dict[Letter, Coefficient],
) -> Polynomial:
    """The known products of the letters on the side of the columns. Those of different parts are orthogonal."""

    def value(atom: Atom) -> Polynomial:
        word = atom.word
        mine = [part for part in word if part.base in owners]
        if len(mine) == len(word) and all(isinstance(part.base, _Projector) for part in word):
            parts = {owners[part.base][0] for part in word}
            return lower(parts.pop().base.ensemble.degrees) if len(parts) == 1 else Polynomial({})
        # Each stretch H' P ... P H is a multiple of the identity.
        start = next(i for i, part in enumerate(word) if isinstance(part.base, _Columns) and part.transposed)
        word = word[start:] + word[:start]
        factor, kept, stretch = Coefficient.of(1), Polynomial.of_word((), (word[0].rows, word[0].rows)), []
        for part in word:
            if part.base not in owners:
                kept *= Polynomial.of_word((part,))
                continue
            stretch.append(owners[part.base])
            if isinstance(part.base, _Columns) and not part.transposed:
                if len({owner for owner, _ in stretch}) > 1:
                    return Polynomial({})
                (owner, left), (_, right) = stretch[0], stretch[-1]
                factor /= weights[owner]
                if left is not None:
                    factor *= Coefficient.of(int(left == right) - 1 / left.sample.size)
                stretch = []
        return kept.trace() * factor

    touched = [atom for atom in polynomial.atoms() if any(part.base in owners for part in atom.word)]
    return polynomial.replace({}, {atom: value(atom) for atom in touched})
