"""The sizes for which a moment with inverses exists.

The least eigenvalue of a Wishart matrix with N degrees of freedom has a density like t^((N - p - 1)/2) near 0, so a
pole t^(-c/2) is integrable when N > p + c - 1. If it is complex, the density is like t^(N - p), and N > p + c/2 - 1.
The cost c of an inverse is 2, less 1 for each neighbour that is a part of the same matrix: Z*(Z Z*)^-1 Z is bounded.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache

import sympy as sp

from ...core.errors import NotComputable
from ...core.samples import Average, SampleMean, SamplePoint, Scatter
from ...core.scalars import LogDet
from ..algebra.atoms import Atom
from ..algebra.lowering import lower, with_conjugates
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, Word, letter
from .pairing import sealed
from .wishart_sums import Pool, in_total


class Existence:
    """Collects conditions ``size > dimension + margin``, keeping the strictest of each kind."""

    def __init__(self, is_integrated: Callable[[sp.Basic], object]) -> None:
        self._is_integrated = is_integrated
        self._margins: dict[tuple[sp.Expr, sp.Expr], set[sp.Expr]] = defaultdict(set)
        self._atom_costs = cache(self._costs_of_atom)

    def note(self, polynomial: Polynomial) -> None:
        """Records what the terms of a scalar polynomial need, and refuses sizes that are known to fall short."""
        for pool, cost in self._costs(polynomial).items():
            degrees, dimension = pool.total.ensemble.degrees, pool.total.rows
            cost = cost // 2 if pool.total.field == "complex" else cost
            if (degrees - dimension - cost + 1).is_nonpositive:
                raise NotComputable(
                    f"the moment does not exist: it needs {pool.total} to have more than {dimension + cost - 1} "
                    f"degrees of freedom in dimension {dimension}, and it has {degrees}"
                )
            constant, size = degrees.as_coeff_Add()
            self._margins[size, dimension].add(cost - 1 - constant)

    def note_with_points(self, polynomial: Polynomial) -> None:
        """`note`, once averages have been written out in their points."""
        if self._costs(polynomial):
            self.note(_in_residuals(polynomial))

    def require(self, degrees: sp.Expr, margin: sp.Expr) -> None:
        """Records that a negative power of a norm needs more than `margin` degrees of freedom."""
        if (degrees - margin).is_nonpositive:
            raise NotComputable(
                f"the moment does not exist: the norm that divides needs more than {margin} degrees of freedom, and "
                f"it has {degrees}"
            )
        if margin > 0:
            self._margins[degrees, sp.S.Zero].add(margin)

    def conditions(self) -> list[sp.Basic]:
        stated = (size > dimension + max(margins) for (size, dimension), margins in self._margins.items())
        return [condition for condition in stated if condition != sp.true]

    def _costs(self, polynomial: Polynomial) -> dict[Pool, int]:
        worst: dict[Pool, int] = {}
        if any(map(self._atom_costs, polynomial.atoms())):
            for atoms, _ in polynomial.terms:
                total: Counter[Pool] = Counter()
                for atom in atoms:
                    total.update(self._atom_costs(atom))
                worst |= {pool: max(cost, worst.get(pool, 0)) for pool, cost in total.items()}
        return worst

    def _costs_of_atom(self, atom: Atom) -> Counter[Pool]:
        costs: Counter[Pool] = Counter()
        word = atom.word
        if not atom.random:
            return costs
        if not word and isinstance(atom.node, Average):
            costs.update(self._costs_of_body(atom.node))
        elif not word and isinstance(atom.node, LogDet) and (found := self._in_total(atom.node.arg)):
            costs[found[1]] += 0
        for i, part in enumerate(word):
            if part.power == 1 and isinstance(part.base, Average):
                costs.update(self._costs_of_body(part.base))
            elif part.power == -1 and (found := self._in_total(part.base)):
                matrix, pool = found
                _, inverted = (matrix.T if part.transposed else matrix).monomial_parts()
                before, after, total = word[i - 1], word[(i + 1) % len(word)], letter(pool.total)
                sides: dict[Word, Word] = {(total.T,): (before.T, after.bar), (total,): (before.H, after)}
                costs[pool] += 2 - sum(_is_part(neighbour, pool) for neighbour in sides.get(inverted, ()))
        return costs

    def _costs_of_body(self, average: Average) -> dict[Pool, int]:
        if not average.has(sp.MatPow, LogDet):
            return {}
        return self._costs(_in_residuals(sealed(lower(average.body))))

    def _in_total(self, matrix: sp.MatrixExpr) -> tuple[Polynomial, Pool] | None:
        return in_total(matrix) if self._is_integrated(matrix) else None


def _in_residuals(polynomial: Polynomial) -> Polynomial:
    """Each point as the sample mean plus a residual. A SamplePoint letter then stands for that residual."""
    points = {point for part in polynomial.letters() for point in part.base.atoms(SamplePoint)}
    return polynomial.substitute(with_conjugates({x: lower(x) + lower(SampleMean(x.sample)) for x in points}))


def _is_part(neighbour: Letter, pool: Pool) -> bool:
    if isinstance(neighbour.base, SamplePoint):
        return Scatter(neighbour.base.sample) in pool.sources
    return neighbour in pool.parts
