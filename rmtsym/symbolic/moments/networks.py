"""A sum over indices of a product of matrix entries, as a graph in a canonical form.

Each vertex is an index, and an edge (word, i, j) is the entry word[i, j]. The empty word is the identity. Vertex 0 has
size 1, so a vector is an edge that ends there. Two sums that differ only in the names of their indices are one network.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import sympy as sp

from ...core.ensembles import ensemble_of
from ...core.independent import Bernoulli
from ..algebra.atoms import Atom, Monomial, close
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.words import Letter, Word, join, transpose

Edge = tuple[Word, int, int]
# For each vertex, the label of each edge that leaves it, and the other end.
Adjacency = list[list[tuple[int, int]]]
Labelling = tuple[tuple[int, int, int], ...]


class Network(NamedTuple):
    sizes: tuple[sp.Expr, ...]
    edges: tuple[Edge, ...]


@lru_cache(maxsize=1 << 14)
def simplified(network: Network, kept: frozenset[Letter]) -> tuple[Coefficient, Monomial, Network]:
    """The same sum, as a factor, plain traces, and a network with no index that a matrix product can take.

    A letter that is `kept` stays an edge of its own.
    """
    sizes, edges = dict(enumerate(network.sizes)), list(network.edges)
    factor, atoms = ONE, list[Atom]()
    before = None
    while before != (before := (len(sizes), len(edges))):
        edges = _without_repeated_masks(_without_identities(edges, sizes))
        for vertex in list(sizes)[1:]:
            ends = [edge for edge in edges if edge[1] == vertex or edge[2] == vertex]
            degree = len(ends) + sum(i == j for _, i, j in ends)
            if degree not in (0, 2) or any(word and word[0] in kept for word, _, _ in ends):
                continue
            size = sizes.pop(vertex)
            for edge in ends:
                edges.remove(edge)
            if len(ends) == 2:
                (left, _, i), (right, _, j) = (leaving(edge, vertex) for edge in ends)
                edges.append((join(transpose(left), right), i, j))
            else:
                value, closed = close(ends[0][0] if ends else (), size)
                factor *= value
                atoms += closed
    for edge in [edge for edge in edges if edge[1] == edge[2] == 0 and edge[0][0] not in kept]:
        edges.remove(edge)
        value, closed = close(edge[0])
        factor *= value
        atoms += closed
    return factor, tuple(sorted(atoms)), _relabelled(sizes, edges)


def leaving(edge: Edge, vertex: int) -> Edge:
    """The same entry, with `vertex` as its row."""
    word, i, j = edge
    return edge if i == vertex else (transpose(word), j, i)


@lru_cache(maxsize=1 << 14)
def spelling(word: Word) -> tuple[int, int, tuple[str, ...], Word]:
    """An order on words that is the same in every process: the shortest first, then the fewest transposes."""
    names = tuple(map(_name, word))
    return len(word), sum(".T" in name for name in names), names, word


@cache
def _name(part: Letter | sp.Expr) -> str:
    return str(part)


def _without_identities(edges: list[Edge], sizes: dict[int, sp.Expr]) -> list[Edge]:
    """The identity makes its two indices one. The other is dropped from `sizes`."""
    merged: dict[int, int] = {}

    def root(vertex: int) -> int:
        while vertex in merged:
            vertex = merged[vertex]
        return vertex

    for word, i, j in edges:
        if not word and (i := root(i)) != (j := root(j)):
            merged[max(i, j)] = min(i, j)
            del sizes[max(i, j)]
    return [(word, root(i), root(j)) for word, i, j in edges if word]


def _without_repeated_masks(edges: list[Edge]) -> list[Edge]:
    """An entry that is 0 or 1 is its own square."""
    masks = {min(edge, (transpose(edge[0]), edge[2], edge[1])) for edge in edges if _is_mask(edge[0])}
    return [*masks, *(edge for edge in edges if not _is_mask(edge[0]))] if masks else edges


@lru_cache(maxsize=1 << 14)
def _is_mask(word: Word) -> bool:
    return len(word) == 1 and word[0].power == 1 and isinstance(ensemble_of(word[0].base), Bernoulli)


def _relabelled(sizes: dict[int, sp.Expr], edges: list[Edge]) -> Network:
    """The least of the labellings that the search finds."""
    vertices = sorted(sizes, key=lambda vertex: (vertex != 0, _name(sizes[vertex])))
    place = {vertex: k for k, vertex in enumerate(vertices)}
    mirrors = {word: transpose(word) for word, _, _ in edges}
    words = sorted({*mirrors, *mirrors.values()}, key=spelling)
    label = {word: k for k, word in enumerate(words)}
    around: Adjacency = [[] for _ in vertices]
    for word, i, j in edges:
        forth, back = label[word], label[mirrors[word]]
        if i == j:
            around[place[i]].append((-1 - min(forth, back), place[i]))
        else:
            around[place[i]].append((forth, place[j]))
            around[place[j]].append((back, place[i]))
    ordered = tuple([sizes[vertex] for vertex in vertices])
    least = min(_labellings(around, [0, *(ordered.index(size, 1) for size in ordered[1:])]))
    return Network(ordered, tuple([(words[k if k >= 0 else -1 - k], i, j) for i, j, k in least]))


def _labellings(around: Adjacency, colours: list[int]) -> Iterator[Labelling]:
    """McKay's search: refine the colours, single out each vertex of one colour in turn, and refine again.

    A colour is the first of the places that its vertices will take.
    """
    while len(set(colours)) < len(colours):
        keys = [(own, sorted([(k, colours[j]) for k, j in edges])) for own, edges in zip(colours, around, strict=True)]
        ranked = sorted(keys)
        if colours == (colours := [ranked.index(key) for key in keys]):
            break
    shared = min((colour for colour in colours if colours.count(colour) > 1), default=None)
    if shared is None:
        ends = [(colours[i], colours[j], k) for i, edges in enumerate(around) for k, j in edges]
        yield tuple(sorted([end for end in ends if end[0] <= end[1]]))
        return
    seen: set[Labelling] = set()
    for vertex in (vertex for vertex, colour in enumerate(colours) if colour == shared):
        earlier = frozenset(seen)
        for found in _labellings(around, [own + (own == shared and k != vertex) for k, own in enumerate(colours)]):
            if found in earlier:
                # A symmetry takes this vertex to one that was tried.
                break
            seen.add(found)
            yield found
