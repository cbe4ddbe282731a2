"""Takes an expectation one source of randomness at a time, and decides which rule applies to each."""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import count

import sympy as sp

from ...core.checks import variables
from ...core.ensembles import Gram, RandomMatrix, ensemble_of
from ...core.errors import InputError, NotComputable
from ...core.haar import Isometry
from ...core.named import unfold
from ...core.samples import Sample, SampleMean, SamplePoint, Scatter, Statistic
from ...core.scalars import LogDet
from ...core.variables import Variable
from ..algebra.atoms import Atom, Monomial
from ..algebra.coefficients import Coefficient
from ..algebra.polynomial import Polynomial, Shape, accumulate
from ..algebra.words import Word, letter
from .averages import Occurrence, at_points, averaged, coincidences, first_average, named_points
from .contraction import without_indices
from .entries import over_entries, source_of
from .existence import Existence
from .haar import over_haar
from .indices import with_indices
from .radial import without_radii
from .row_norms import without_row_norms
from .stein import ENSEMBLES, over_source
from .sufficiency import given_total
from .wishart_sums import Pool, as_pool, in_total, over_pool, with_total

_OTHERWISE = "rs.equivalent and rs.rates give limits, and rs.draw gives draws"
Terms = dict[tuple[Monomial, Word], Coefficient]


class Integration:
    """The expectation of scalar polynomials over everything that is not `fixed`, or over `only` some sources."""

    def __init__(self, fixed: Iterable[sp.Basic] = (), only: set[sp.MatrixExpr] | None = None) -> None:
        self.fixed, self._only = {_as_source(item) for item in fixed}, only
        self.existence = Existence(self._loose)
        self._sources = cache(self._sources_of)
        self._pools = cache(self._pools_of)
        # Points of the fixed samples, numbered apart from those that `coincidences` names.
        self._labels = count(-1000, -1)
        for source in self.fixed:
            if loose := [parent for parent in _parents(source) if not self._is_fixed(parent)]:
                raise NotComputable(f"the law of {source} depends on {loose[0]}, so fix {loose[0]} as well")

    def run(self, polynomial: Polynomial, shape: Shape) -> Polynomial:
        """The expectation. `shape` is that of the matrix which `polynomial` seals."""
        results: list[Polynomial] = []
        while True:
            polynomial = self._opened(polynomial, shape, results)
            if (indexed := with_indices(polynomial, self._loose)) is not polynomial:
                # A Hadamard product may have hidden inverses, and more averages.
                self.existence.note_with_points(polynomial := indexed)
                continue
            while (plain := without_row_norms(polynomial, self._loose, self.existence)) is not polynomial:
                polynomial = plain
            polynomial = without_radii(polynomial, self._loose, self.existence)
            present = {source for atom in polynomial.atoms() for source in self._sources(atom)}
            if not present:
                # An expectation over `only` some sources is a step of another, which still needs the indices.
                return Polynomial.sum([polynomial if self._only else without_indices(polynomial, shape), *results])
            source = min(self._ready(polynomial, present), key=_priority)
            polynomial = self._over(polynomial, source)
            if _parents(source):
                self.existence.note(polynomial)

    def _ready(self, polynomial: Polynomial, present: set[sp.MatrixExpr]) -> set[sp.MatrixExpr]:
        """A parameter of another variable's law waits for that variable, and so do its sample and its pools."""
        waiting = {_owner(parent) for source in present for parent in _parents(source)}
        for pool in {pool for atom in polynomial.atoms() for pool in self._pools(atom)} if waiting else ():
            if waiting & (owners := set(map(_owner, pool.sources))):
                waiting |= owners
        ready = {source for source in present if _owner(source) not in waiting}
        if not ready:
            raise NotComputable(f"the laws of {sorted(map(str, present))} are tied to each other through an inverse")
        return ready

    def _opened(self, polynomial: Polynomial, shape: Shape, results: list[Polynomial]) -> Polynomial:
        """`polynomial` without averages. The terms that average over a fixed sample are finished, into `results`."""
        plain: Terms = {}
        while polynomial:
            groups: dict[tuple[Occurrence, frozenset[SamplePoint]], Terms] = {}
            for (atoms, _), value in polynomial.terms.items():
                found = first_average(atoms, lambda average: bool(self._loose(average)))
                if found:
                    named = frozenset().union(*map(named_points, atoms))
                    groups.setdefault((found[0], named), {})[found[1], ()] = value
                else:
                    accumulate(plain, (atoms, ()), value)
            parts = []
            for (occurrence, named), terms in groups.items():
                average = occurrence[0]
                if average.sample in self.fixed:
                    points = tuple(SamplePoint(average.sample, sp.Integer(next(self._labels))) for _ in average.points)
                    inner = self.run(Polynomial(terms) * at_points(occurrence, points), shape)
                    results.append(averaged(inner, points, shape))
                else:
                    parts.append(Polynomial(terms) * coincidences(occurrence, named))
            polynomial = Polynomial.sum(parts)
        return Polynomial(plain)

    def _over(self, polynomial: Polynomial, source: sp.MatrixExpr) -> Polynomial:
        """The expectation over `source`, or over the pool of which it is a part."""
        if isinstance(source.ensemble, Isometry):
            return over_haar(polynomial, source, self.existence)
        if not source.ensemble.gaussians:
            return over_entries(polynomial, source)
        related = {Scatter(source.sample), SampleMean(source.sample)} if isinstance(source, SamplePoint) else {source}
        groups: dict[frozenset[Pool], Terms] = {}
        for key, value in polynomial.terms.items():
            pools = _tied({pool for atom in key[0] for pool in self._pools(atom)}, related)
            if isinstance(source, SamplePoint) and not any(source in self._sources(atom) for atom in key[0]):
                pools = set()
            elif isinstance(source, SamplePoint) and not pools and self.fixed & related:
                pools = {_whole(Scatter(source.sample))}
            groups.setdefault(frozenset(pools), {})[key] = value
        return Polynomial.sum(self._over_group(Polynomial(terms), source, pools) for pools, terms in groups.items())

    def _over_nested(self, polynomial: Polynomial, pools: frozenset[Pool]) -> Polynomial:
        """The expectation, given the largest of these sums, over its parts."""
        largest = max(pools, key=lambda pool: len(pool.sources))
        totals = " and ".join(sorted(str(pool.total) for pool in pools))
        if not all(pool.sources < largest.sources for pool in pools - {largest}):
            raise NotComputable(
                f"no exact moment mixes inverses or log determinants of {totals}, which overlap while none holds the "
                "others. rs.draw gives draws"
            )
        owners = set(map(_owner, largest.sources))
        if any(isinstance(part.source, SamplePoint) and part.source.sample in owners for part in polynomial.letters()):
            raise NotComputable(
                f"no exact moment mixes the points of a sample with inverses or log determinants of {totals}. rs.draw "
                "gives draws"
            )

        def mean_over(terms: Polynomial, sources: set[sp.MatrixExpr]) -> Polynomial:
            return Integration((), sources).run(terms, None)

        result = given_total(with_total(polynomial, largest), largest, mean_over)
        # The inverse of a part has become one of the sum, which then needs more degrees of freedom.
        self.existence.note(result)
        return result

    def _over_group(self, polynomial: Polynomial, source: sp.MatrixExpr, pools: frozenset[Pool]) -> Polynomial:
        if self._only is not None:
            self._only.update(pool.total for pool in pools)
        if len(pools) > 1:
            return self._over_nested(polynomial, pools)
        for pool in pools:
            polynomial = with_total(polynomial, pool)
            if pool.total != source:
                return over_pool(polynomial, pool)
        return over_source(polynomial, source)

    def _is_fixed(self, source: sp.Basic) -> bool:
        if self._only is not None:
            return source not in self._only
        return source in self.fixed or (isinstance(source, Statistic) and source.sample in self.fixed)

    def _loose(self, node: sp.Basic) -> set[sp.MatrixExpr]:
        return {source for source in _leaves(node) if not self._is_fixed(source)}

    def _sources_of(self, atom: Atom) -> frozenset[sp.MatrixExpr]:
        """What is still to be integrated in an atom. Whatever no rule covers is refused here."""
        found = {source for pool in self._pools(atom) for source in pool.sources}
        for part in atom.word if atom.random else ():
            if source_of(part):
                found |= self._loose(part.base)
            elif part.power == 1 and self._loose(part.base):
                if not isinstance(ensemble_of(part.source), ENSEMBLES):
                    raise self._refusal(part.base)
                found.add(part.source)
        return frozenset(found)

    def _pools_of(self, atom: Atom) -> set[Pool]:
        """The Wishart matrices whose inverse or log determinant is in an atom."""
        if not atom.random:
            return set()
        if atom.word:
            powers = [part for part in atom.word if part.power != 1 and not source_of(part)]
            parts = [(part.node, part.base if part.power == -1 else None) for part in powers]
        else:
            parts = [(atom.node, atom.node.arg if isinstance(atom.node, LogDet) else None)]
        found = set()
        for node, matrix in parts:
            if self._loose(node):
                pooled = None if matrix is None else in_total(matrix)
                if pooled is None or any(map(self._is_fixed, pooled[1].sources)):
                    raise self._refusal(node)
                found.add(pooled[1])
        return found

    def _refusal(self, node: sp.Basic) -> Exception:
        for source in sorted(self._loose(node), key=str):
            if source_of(letter(source)):
                return NotComputable(
                    f"no exact moment is known for {node}: it is not a polynomial in {source}, which is "
                    f"{source.ensemble.name}. rs.draw gives draws, and rs.equivalent may give a limit"
                )
            if not isinstance(source.ensemble, ENSEMBLES):
                return source.refusal("exact moment", "rs.draw gives draws, and rs.equivalent may give a limit")
        if any(source.rows == 1 for source in self._loose(node)):
            return NotComputable(f"{node} is in dimension 1: keep p symbolic, and put p = 1 into the result")
        return NotComputable(
            f"no exact moment is known for {node}: it is not a polynomial in Gaussian variables, the inverse or "
            f"log det of a Wishart matrix, or a power of the norm of a spherical variable or of its rows. {_OTHERWISE}"
        )


def _tied(pools: set[Pool], sources: set[sp.MatrixExpr]) -> set[Pool]:
    """The pools that are not independent of `sources`, or of each other: those that a chain of shared parts reaches."""
    found = {pool for pool in pools if pool.sources & sources}
    return found | _tied(pools - found, set().union(*(pool.sources for pool in found))) if found else found


def _whole(scatter: Scatter) -> Pool:
    found = as_pool(scatter)
    assert found
    return found[1]


def _as_source(item: sp.Basic) -> sp.Basic:
    """A variable to condition on. A fixed multiple of one, such as a sample covariance, stands for it."""
    item = unfold(item) if isinstance(item, sp.Basic) else item
    if isinstance(item, sp.MatMul):
        scale, factors = item.as_coeff_matrices()
        if len(factors) == 1 and not variables(scale):
            item = factors[0]
    if not isinstance(item, Variable | Sample | SampleMean | Scatter):
        raise InputError(f"fixed must list random variables, samples, or their means and covariances; got {item}")
    return item


@lru_cache(maxsize=1 << 12)
def _leaves(node: sp.Basic) -> frozenset[sp.MatrixExpr]:
    """The variables and sample statistics in `node`, without looking into their laws."""
    if isinstance(node, RandomMatrix):
        return frozenset([node])
    return frozenset().union(*map(_leaves, node.args))


@lru_cache(maxsize=1 << 12)
def _parents(source: sp.Basic) -> frozenset[sp.MatrixExpr]:
    """The random parameters of a law, and theirs."""
    direct = frozenset().union(*map(_leaves, _owner(source).args))
    return direct.union(*map(_parents, direct))


def _owner(source: sp.Basic) -> Variable | Sample:
    return source.sample if isinstance(source, Statistic) else source


def _priority(source: RandomMatrix) -> tuple[object, ...]:
    """Points of samples go first, then the other vectors: they leave fewer letters between the matrices.

    Independent entries go last, since their rule gives every product an index.
    """
    if not source.ensemble.gaussians:
        return 2, not isinstance(source.ensemble, Isometry), source.name
    if isinstance(source, SamplePoint):
        return 0, source.sample.name, source.index
    return 1, isinstance(source.ensemble, Gram), source.cols != 1, isinstance(source, Statistic), _owner(source).name
