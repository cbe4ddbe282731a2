"""Inverses, roots and determinants: a positive definite sum of matrices is taken as one matrix, named H."""

from itertools import count

import sympy as sp
from gmpy2 import mpq

from ....core.classes import p
from ....core.errors import InputError, NotComputable
from ....core.named import abbreviate
from ....core.scalars import product
from ...algebra.words import Word, letter
from ..region import HALF
from ..scalars import letters
from ..scalars.atoms import LogDetTail, TraceOrForm
from ..scalars.letters import BoundedMatrix
from ..scalars.linear_piece import first_piece
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import Poly, express, nested_atoms
from ..scalars.signs import sign_of
from ..scalars.sizes import collected, split_off_sizes
from ..vertices import LEFT, RIGHT
from ..wick.chaos import Chaos


class MatrixSums:
    """Makes the matrices that stand for sums. `sizes` gives the number of points behind each sample covariance."""

    def __init__(self, ring: MixtureRing) -> None:
        self.ring = ring
        self.sizes: dict[BoundedMatrix, sp.Symbol] = {}
        self._numbers = count(1)

    def as_product(self, value: Chaos, node: sp.MatrixExpr) -> tuple[Poly, Word]:
        """The matrix as a scalar times a word, of which every letter is invertible."""
        if value.error or any(len(graph) != 1 or graph[0][::2] != (LEFT, RIGHT) for graph in value.terms):
            raise NotComputable(
                f"rates cannot invert {node}, nor take its root or determinant: only positive definite combinations "
                "of the identity, covariances and sample covariances are understood there"
            )
        parts = {graph[0][1]: poly for graph, poly in value.terms.items()}
        if not parts:
            raise InputError(f"{node} is zero, so it has no inverse or determinant")
        if len(parts) > 1:
            return self._sum(parts, node)
        [(word, scale)] = parts.items()
        for part in word:
            self._require_full_rank([part.base], node)
        return scale, word

    def combined(self, parts: dict[Word, Poly]) -> tuple[Poly, Word]:
        """The same for a sum of fixed words."""
        if len(parts) == 1:
            return next((scale, word) for word, scale in parts.items())
        summands = (express(poly) * product(letters.factors(word) or [sp.Identity(p)]) for word, poly in parts.items())
        return self._sum(parts, sp.MatAdd(*summands))

    def _pair(self, parts: dict[Word, Poly]) -> tuple[list[Word], Word, Word]:
        """C1 and C2, their midpoint and dC; or the diagonals of those, for a sum of diagonal matrices."""
        ring = self.ring
        words = [*ring.covariances, ring.midpoint, ring.dC]
        *pair, midpoint, dC = (
            map(ring.diagonal, words) if ring.classes.differ and all(map(letters.is_diagonal, parts)) else words
        )
        return pair, midpoint, dC

    def _sum(self, parts: dict[Word, Poly], node: sp.MatrixExpr) -> tuple[Poly, Word]:
        ring = self.ring
        pair, midpoint, _ = self._pair(parts)
        if set(parts) == set(pair) and len({poly.key for poly in parts.values()}) == 1:
            return parts[pair[0]].scaled(2), midpoint
        orders = {word: self._order(word, poly, node) for word, poly in parts.items()}
        top = max(orders.values())
        leading = [word for word in parts if orders[word] == top]
        if all(any(part.base in self.sizes for part in word) for word in leading):
            self._require_full_rank([part.base for word in leading for part in word], node)
        # Dividing by the total weight makes a sum of scatter matrices their pooled covariance.
        scale = sum((parts[word] for word in leading), Poly()) if top else Poly.number(1)
        if any(split_off_sizes(ring, monomial)[1] for monomial in scale):
            scale = Poly.of(ring.p, top)
        parts = {word: collected(ring, poly * ring.power(scale, -1)) for word, poly in parts.items()}
        return scale, (letter(self._matrix(parts, node / express(scale))),)

    def _order(self, word: Word, scale: Poly, node: sp.MatrixExpr) -> mpq:
        """The exponent of a positive coefficient."""
        ring, piece = self.ring, first_piece(self.ring)
        top = ring.top(scale, piece.inner_mu)
        leading = piece.limit(ring.leading(scale, piece.inner_mu))
        sign = None if ring.is_zero(leading) else sign_of(ring, leading)
        is_fixed = not any(top[1:]) and top == ring.top(scale, ring.grid[-1])
        if not (is_fixed and letters.is_semidefinite(word) and sign and (sign.unit > 0 or sign.factors)):
            raise NotComputable(f"{node} is not positive definite with a bounded condition number in the whole region")
        return top.p

    def _require_full_rank(self, found: list[BoundedMatrix], node: sp.MatrixExpr) -> None:
        if scatters := [matrix for matrix in found if matrix in self.sizes]:
            growth = max(matrix.growth for matrix in scatters)
            if growth < 1:
                raise InputError(f"{node} is singular, since the samples grow only like p**({growth}); add a ridge")
            self.ring.sizes_above_p.add(sp.Add(*(self.sizes[matrix] for matrix in scatters if matrix.growth == growth)))

    def _matrix(self, parts: dict[Word, Poly], node: sp.MatrixExpr) -> BoundedMatrix:
        key = ("sum", frozenset((word, poly.key) for word, poly in parts.items()))
        return self.ring.cached(key, lambda: self._new_matrix(parts, node))

    def _new_matrix(self, parts: dict[Word, Poly], node: sp.MatrixExpr) -> BoundedMatrix:
        ring = self.ring
        number = next(self._numbers)
        name = ("H", "H") if number == 1 else (f"H{number}", f"H_{{{number}}}")
        matrix = ring.matrix(abbreviate(*name, node), summands=parts)
        inside = [(part.base, poly) for word, poly in parts.items() for part in word]
        if len({part.family for part, _ in inside}) == 1:
            matrix.family = inside[0][0].family
        atoms = nested_atoms(parts.values())
        matrix.samples = frozenset().union(*(part.samples for part, _ in inside), *(atom.samples for atom in atoms))
        if matrix.samples:
            weights = [part.growth - 2 * ring.top(poly, mpq(0)).p for part, poly in inside if part.samples]
            matrix.growth = min(weights or [scatter.growth for scatter in self.sizes])
            matrix.tight = all(len(word) < 2 for word in parts) and any(
                part in self.sizes and part.growth == matrix.growth for part, _ in inside
            )
        elif set(parts) <= {(), *self._pair(parts)[0]} and not any(map(_varies_with_dC, atoms)):
            self._linearise(matrix, parts)
        return matrix

    def _linearise(self, matrix: BoundedMatrix, parts: dict[Word, Poly]) -> None:
        """Write a I + b C1 + c C2 as a I + (b + c) C + (b - c) dC / 2."""
        pair, midpoint, dC = self._pair(parts)
        if midpoint in pair:
            return
        first, second = (parts.get(word, Poly()) for word in pair)
        matrix.slope, matrix.change = (first - second).scaled(HALF), dC
        total = collected(self.ring, first + second)
        matrix.scale, matrix.at_midpoint = total, midpoint
        if () in parts and not midpoint:
            matrix.scale += parts[()]
        elif () in parts:
            node = express(parts[()]) * sp.Identity(p) + express(total) * midpoint[0].base.node
            base = self._matrix({(): parts[()], midpoint: total}, node)
            matrix.scale, matrix.at_midpoint = Poly.number(1), (letter(base),)


def _varies_with_dC(atom: object) -> bool:
    return isinstance(atom, LogDetTail) or (isinstance(atom, TraceOrForm) and letters.varies_with_dC(atom.word))
