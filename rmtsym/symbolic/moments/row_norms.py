"""Powers of the norms of the rows of a white Gaussian matrix, as in a correlation matrix or normalised columns.

The squared norms are independent chi-square variables, and are independent of the directions. So for a product of
entries, each row turns its power of the norm into a ratio of Gamma functions, as in `radial`. That ratio depends on
which indices are equal. The sum over distinct indices is one over partitions, weighted by the cumulants of the ratios.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from ...core.ensembles import Gram
from ...core.entrywise import DiagonalPart
from ...core.errors import InputError
from ..algebra.atoms import Atom, Monomial, times
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial, accumulate
from ..algebra.words import Letter, Word, transpose
from .existence import Existence
from .indices import as_atoms, as_network, has_indices
from .networks import Network, simplified
from .radial import Radius, depends, is_free, power_of_norm
from .stein import leading_gram

MOST_ROWS = 8  # indices of normalised rows in one product, which have 4,140 partitions

# A row's degree in its Gaussian entries, and the exponent of its squared norm.
Row = tuple[sp.Rational, sp.Rational]


class _Rows(NamedTuple):
    """`gram` is W, or Z Z*. Each entry on its diagonal has the law of `radius`."""

    radius: Radius
    gram: Word


def without_row_norms(
    polynomial: Polynomial, is_loose: Callable[[sp.Basic], object], existence: Existence
) -> Polynomial:
    """A scalar polynomial with the same mean, and one such diagonal fewer. If there is none, `polynomial` itself."""
    found = {part: rows for part in polynomial.letters() if (rows := _rows_of(part))}
    for rows in sorted(set(found.values()), key=str):
        source, norms = rows.radius.source, {part for part in found if found[part] == rows}
        atoms = {atom for atom in polynomial.atoms() if not norms.isdisjoint(atom.word) or _holds(atom, source)}
        others = {part for atom in atoms for part in atom.word if depends(part.base, source)} - norms
        degrees = {side: _degrees(side, rows) for part in others for side in (part, part.T)}
        if is_free(source, is_loose) and all(atom.word for atom in atoms) and all(degrees.values()):
            return _Integral(rows.radius, norms, degrees, existence)(polynomial, atoms)
    return polynomial


class _Integral:
    """`degrees` has the degree of each other letter of the source, in the row of its first index and of its second."""

    def __init__(
        self, radius: Radius, norms: set[Letter], degrees: dict[Letter, tuple[int, ...]], existence: Existence
    ) -> None:
        self._radius, self._norms, self._degrees, self._existence = radius, norms, degrees, existence
        self._marked = frozenset([*norms, *(part.T for part in norms), *degrees])
        self._cumulant = cache(self._cumulant_of)

    def __call__(self, polynomial: Polynomial, tied: set[Atom]) -> Polynomial:
        terms: dict[tuple[Monomial, Word], Coefficient] = {}
        for (atoms, _), value in polynomial.terms.items():
            if all(self._norms.isdisjoint(atom.word) for atom in atoms):
                accumulate(terms, (atoms, ()), value)
                continue
            own = [atom for atom in atoms if atom in tied or has_indices(atom)]
            factor, closed, network = simplified(as_network(own), self._marked)
            rest = times(closed, tuple(atom for atom in atoms if atom not in own))
            for weight, merged in self._merged(network):
                scale, traces, entries = simplified(merged, frozenset())
                accumulate(terms, (times(rest, traces, as_atoms(entries)), ()), value * factor * weight * scale)
        return Polynomial(terms)

    def _merged(self, network: Network) -> Iterator[tuple[Coefficient, Network]]:
        """`network` without the norms, once for each way in which its rows may coincide."""
        degree, exponent, edges = Counter[int](), defaultdict[int, sp.Rational](lambda: sp.S.Zero), []
        for word, i, j in network.edges:
            if word[0] in self._degrees:
                for vertex, count in zip((i, j), self._degrees[word[0]], strict=True):
                    degree[vertex] += count
            elif word[0] in self._marked:
                exponent[i] += sp.Rational(word[0].power)
                continue
            edges.append((word, i, j))
        rows = {i: (sp.S(degree[i]), exponent[i]) for i in range(len(network.sizes)) if degree[i] or exponent[i]}
        if len(rows) > MOST_ROWS:
            raise InputError(
                f"the moment sums over {len(rows)} rows of {self._radius.source} beside their norms, past the limit "
                f"of {MOST_ROWS}"
            )
        for blocks in sp.utilities.iterables.multiset_partitions(list(rows)) if rows else [[]]:
            weight = Coefficient.of(1)
            for block in blocks:
                weight = weight * self._cumulant(tuple(sorted(rows[i] for i in block)))
            if weight:
                equal = [((), first, other) for first, *others in blocks for other in others]
                yield weight, Network(network.sizes, (*edges, *equal))

    def _moment(self, block: tuple[Row, ...]) -> Coefficient:
        degree, exponent = (sp.Add(*column) for column in zip(*block, strict=True))
        return Coefficient.of(power_of_norm(self._radius, degree, exponent, self._existence))

    def _cumulant_of(self, block: tuple[Row, ...]) -> Coefficient:
        """A moment is the sum, over the blocks that hold its first row, of a cumulant times a moment."""
        total, places = self._moment(block), range(1, len(block))
        for outside in (chosen for count in places for chosen in combinations(places, count)):
            inside = tuple(row for k, row in enumerate(block) if k not in outside)
            total = total - self._cumulant(inside) * self._moment(tuple(block[k] for k in outside))
        return total


def _holds(atom: Atom, source: sp.MatrixExpr) -> bool:
    return any(depends(part, source) for part in [each.base for each in atom.word] or [atom.node])


@cache
def _rows_of(part: Letter) -> _Rows | None:
    """If this is a power of the diagonal of a Wishart matrix whose covariance is a multiple of the identity."""
    if not (part.random and isinstance(part.base, DiagonalPart)):
        return None
    terms = list(lower(part.base.body).terms.items())
    if len(terms) != 1 or terms[0][0][0]:
        return None
    [((_, word), value)] = terms
    for side in word, transpose(word):
        if (gram := leading_gram(side)) and not gram.rest and list(gram.covariance.terms) == [((), ())]:
            scale = (value * gram.covariance.terms[(), ()]).expr()
            return _Rows(Radius(side[0].source, gram.degrees, scale), side)
    return None


def _degrees(part: Letter, rows: _Rows) -> tuple[int, ...]:
    """The degrees of an entry in the rows of its two indices. None are given if it is not known to be homogeneous."""
    source = rows.radius.source
    if part.power == -1:
        is_gram = list(lower(part.base).terms) in ([((), rows.gram)], [((), transpose(rows.gram))])
        return (-1, -1) if is_gram else ()
    if part.power != 1 or part.source != source:
        return ()
    if isinstance(source.ensemble, Gram):
        return 1, 1
    first = rows.gram[0]
    return (1, 0) if part in (first, first.bar) else (0, 1)
