"""The rule for a matrix of independent entries: any standardised law, a mask, a graph or a diagonal.

A moment is a sum, over the partitions of its entries into blocks, of the product of their joint cumulants. A block
counts only if all its entries are the same one, which merges their indices. One block is taken at a time, and equal
networks are collected before the next.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, product

import sympy as sp

from ...core.checks import variables
from ...core.ensembles import Diagonal, RandomMatrix
from ...core.entrywise import Hadamard
from ...core.errors import InputError
from ...core.fields import conjugate
from ...core.haar import Isometry
from ...core.independent import Bernoulli, Entries
from ...core.matrices import Symmetric
from ..algebra.atoms import Monomial, times
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial, accumulate
from ..algebra.words import Letter, Word, letter
from .diagonals import entry_cumulant, entry_function
from .indices import as_atoms, as_network, has_indices
from .networks import Edge, Network, simplified

# The most entries of one matrix in a product. A mean adds blocks of one, and symmetry adds an order to each entry.
HIGHEST_DEGREE, HIGHEST_WITH_MEAN, HIGHEST_IF_SYMMETRIC = 12, 10, 9
# The most networks that may be made while one matrix is integrated out: about ten seconds' work.
MOST_NETWORKS = 80_000

Sum = dict[Monomial, Coefficient]
# The terms of the joint cumulant of some entries: each is a factor, and the edges that take their place.
Cumulant = Callable[[list[Edge]], Iterator[tuple[Coefficient, list[Edge]]]]


@cache
def source_of(part: Letter) -> RandomMatrix | None:
    """The matrix of independent entries, or the Haar matrix, of which this letter is a form that has a rule."""
    if len(sources := variables(part.base)) != 1:
        return None
    [source] = sources
    law = source.ensemble
    if isinstance(law, Diagonal):
        return source if entry_function(part.node) is not None else None
    is_inverse = isinstance(law, Isometry) and part.power == -1
    has_rule = isinstance(law, Entries | Bernoulli | Isometry) and (part.power == 1 or is_inverse)
    return source if has_rule and part.base in (source, conjugate(source)) else None


def over_entries(polynomial: Polynomial, source: RandomMatrix) -> Polynomial:
    """The expectation over `source` of a scalar polynomial. The result holds basis vectors."""
    own = [part for part in polynomial.letters() if part.random and source_of(part) == source]
    marked = frozenset(side for part in own for side in (part, part.T))
    cumulant, highest = _rule(source), _highest_degree(source)
    waiting: dict[int, dict[Network, Sum]] = {}

    def add(network: Network, weight: Coefficient, multiplier: Sum) -> None:
        factor, closed, network = simplified(network, marked)
        degree = sum(word[0] in marked for word, _, _ in network.edges)
        target, factor = waiting.setdefault(degree, {}).setdefault(network, {}), factor * weight
        for atoms, value in multiplier.items():
            accumulate(target, times(atoms, closed), value * factor)

    tied = {atom for atom in polynomial.atoms() if has_indices(atom) or not marked.isdisjoint(atom.word)}
    for (atoms, _), value in polynomial.terms.items():
        others = tuple(atom for atom in atoms if atom not in tied)
        add(as_network(atom for atom in atoms if atom in tied), value, {others: Coefficient.of(1)})
    if (degree := max(waiting, default=0)) > highest:
        raise InputError(f"the moment has degree {degree} in the entries of {source}, past the limit of {highest}")
    work = 0
    while degree := max(waiting, default=0):
        for network, multiplier in waiting.pop(degree).items():
            if multiplier := {atoms: value for atoms, value in multiplier.items() if value}:
                for weight, smaller in _first_blocks(network, marked, cumulant):
                    add(smaller, weight, multiplier)
                    work += 1
            if work > MOST_NETWORKS:
                raise InputError(f"the expression is too large: its moment in {source} passes {MOST_NETWORKS:,} terms")
    terms: dict[tuple[Monomial, Word], Coefficient] = {}
    for network, multiplier in waiting.get(0, {}).items():
        entries = as_atoms(network)
        for atoms, value in multiplier.items():
            accumulate(terms, (times(atoms, entries), ()), value)
    return _with_chances(Polynomial(terms), source)


def _first_blocks(
    network: Network, marked: frozenset[Letter], cumulant: Cumulant
) -> Iterator[tuple[Coefficient, Network]]:
    """E[z F] is the sum, over the blocks that hold the entry z, of their cumulant times the mean of the rest."""
    fixed = [edge for edge in network.edges if edge[0][0] not in marked]
    random = [(word, i, j) for word, i, j in network.edges if word[0] in marked]
    first, *others = [((word[0].T,), j, i) if word[0].transposed else (word, i, j) for word, i, j in random]
    # The largest block is first, so that a moment that the law lacks is refused at once.
    for left in range(len(others) + 1):
        for outside in combinations(range(len(others)), left):
            rest = [others[k] for k in outside]
            if left == 1 and not any(cumulant(rest)):
                continue
            for weight, edges in cumulant([first, *(edge for k, edge in enumerate(others) if k not in outside)]):
                yield weight, Network(network.sizes, (*fixed, *rest, *edges))


def _highest_degree(source: RandomMatrix) -> int:
    if isinstance(law := source.ensemble, Entries):
        return HIGHEST_DEGREE
    return HIGHEST_IF_SYMMETRIC if isinstance(law, Bernoulli) and law.symmetric else HIGHEST_WITH_MEAN


def _rule(source: RandomMatrix) -> Cumulant:
    law = source.ensemble

    @cache
    def value(letters: Word) -> Coefficient:
        if isinstance(law, Entries):
            plain = sum(part.base == source for part in letters)
            return Coefficient.of(law.cumulant(plain, len(letters) - plain))
        if isinstance(law, Diagonal):
            functions = tuple(entry_function(part.node) for part in letters)
            return Coefficient.of(entry_cumulant(source, functions))
        assert isinstance(law, Bernoulli)
        return Coefficient.of(1 if law.chance.is_Matrix else law.cumulant(len(letters)).as_expr(law.chance))

    def cumulant(block: list[Edge]) -> Iterator[tuple[Coefficient, list[Edge]]]:
        weight = value(tuple(sorted(word[0] for word, _, _ in block)))
        if not weight:
            return
        (_, i, j), *others = block
        is_graph = isinstance(law, Bernoulli) and law.symmetric
        chances: list[Edge] = []
        if isinstance(law, Bernoulli) and law.chance.is_Matrix:
            chances.append(((letter(_cumulants(source, len(block))),), i, j))
        if not is_graph:
            yield weight, chances + [edge for _, k, m in others for edge in (((), i, k), ((), j, m))]
            return
        # An edge is met in either order. Each of those orders counts a loop, which is one edge.
        turns = 0
        if all(k != m for _, k, m in block):
            for orders in product(*(((k, m), (m, k)) for _, k, m in others)):
                turns += 1
                yield weight, chances + [edge for k, m in orders for edge in (((), i, k), ((), j, m))]
        if turns != 1:
            yield weight * (1 - turns), chances + [((), i, end) for _, k, m in block for end in (k, m)]

    return cumulant


@cache
def _cumulants(source: RandomMatrix, order: int) -> sp.MatrixSymbol:
    """Stands for the matrix of the cumulants of the entries, until `_with_chances` writes it out."""
    kind = Symmetric if source == source.T else sp.MatrixSymbol
    return kind(f"cumulant {order} of {source}", *source.shape)


def _with_chances(polynomial: Polynomial, source: RandomMatrix) -> Polynomial:
    law = source.ensemble
    if not (isinstance(law, Bernoulli) and law.chance.is_Matrix):
        return polynomial
    present = {part.base for part in polynomial.letters()}
    images = {
        _cumulants(source, order): Polynomial.sum(
            (lower(Hadamard(*[law.chance] * power)) * int(factor) for (power,), factor in law.cumulant(order).terms()),
            source.shape,
        )
        for order in range(1, HIGHEST_WITH_MEAN + 1)
        if _cumulants(source, order) in present
    }
    return polynomial.substitute(images)
