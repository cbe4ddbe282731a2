"""The measure over which an inverse map takes its means: atoms, and pieces with a density."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...core.laws import Atoms, Continuous, Law
from ...core.program import Rule
from ..digits import Effort
from ..precision import Multiprecision
from ..quadrature import rule
from .contour import DensityPiece

__all__ = ["DensityPiece", "Measure"]

# In doubles the points of a continuous law stop at these sizes, so that their cubes stay finite.
SMALLEST, LARGEST = 1e-90, 1e90
# An edge next to the end of a law feels masses as small as the square of the precision.
_FOR_DOUBLES = {True: Effort(Multiprecision(17), fineness=2.0, depth=2.2), False: Effort(Multiprecision(17))}


@dataclass(frozen=True)
class Measure:
    """A probability measure on the line. `atoms` are pairs of a value and a mass, or a discrete law."""

    pieces: Sequence[DensityPiece] = ()
    atoms: Sequence[tuple[sp.Expr, sp.Expr]] | Atoms = ()

    @classmethod
    def of(cls, law: Law) -> "Measure":
        if isinstance(law, Atoms):
            return cls(atoms=law)
        assert isinstance(law, Continuous)
        x, base = sp.Dummy("x"), Continuous(law.family, law.parameters)
        return cls([DensityPiece(x, *base.support, base.pdf(x), law.scale * x**law.power)])

    @cached_property
    def zero_mass(self) -> sp.Expr:
        if isinstance(self.atoms, Atoms):
            return self.atoms.zero_mass
        return sp.Add(*[mass for value, mass in self.atoms if value.is_zero])

    def blocks(self, numbers: Arithmetic) -> tuple[Any, Any]:
        """The least and the greatest value of each atom and each piece."""
        points = self._atoms(numbers).points
        ends = [sorted(piece.ends) for piece in self.pieces]
        lower, upper = (np.array([numbers.convert(pair[side]) for pair in ends], points.dtype) for side in (0, 1))
        return np.concatenate([points, lower]), np.concatenate([points, upper])

    def rule(self, effort: Effort, real: bool) -> Rule:
        """Weighted points. Unless they are `real`, those of the pieces lie on a contour below the axis."""
        numbers = effort.numbers
        rules = [self._atoms(numbers)]
        if not self.pieces:
            return rules[0]
        effort = _FOR_DOUBLES[real] if numbers is DOUBLES else effort
        with effort.numbers.active():
            for piece in self.pieces:
                flat = piece.ends[0] == piece.ends[1]
                part = piece.real_rule(effort) if real or flat else piece.complex_rule(effort)
                rules.append(_in_doubles(part, real) if numbers is DOUBLES else part)
            points = np.concatenate([part.points for part in rules])
            weights = np.concatenate([part.weights for part in rules])
            if not abs(weights.sum() - 1) < 1e-12:
                raise NotComputable(f"the law could not be integrated: its mass came to {complex(weights.sum()).real}")
        return Rule(points, weights)

    def height(self, places: Any, numbers: Arithmetic) -> tuple[Any, Any]:
        """The density at `places`, and the distance over which it changes."""
        heights, lengths = abs(0 * places), abs(places)
        for piece in self.pieces:
            lower, upper = map(numbers.convert, sorted(piece.ends))
            lengths = np.minimum(lengths, np.minimum(abs(places - lower), abs(places - upper)))
            inside = (lower < places) & (places < upper)
            if inside.any():
                density, decay = piece.height(places[inside], numbers)
                heights[inside] += density
                lengths[inside] = np.where(abs(decay) * lengths[inside] > 1, 1 / abs(decay), lengths[inside])
        return heights, lengths

    def _atoms(self, numbers: Arithmetic) -> Rule:
        if isinstance(self.atoms, Atoms):
            return rule(self.atoms, numbers)
        return Rule(numbers.array(value for value, _ in self.atoms), numbers.array(mass for _, mass in self.atoms))


def _in_doubles(part: Rule, real: bool) -> Rule:
    """The rule in doubles, with points that can no longer be told apart merged."""
    sizes = abs(part.points)
    points = (part.points / sizes * np.clip(sizes, SMALLEST, LARGEST)).astype(float if real else complex)
    starts = np.flatnonzero(np.append(True, abs(np.diff(points)) > 1e-18 * abs(points[1:])))
    return Rule(points[starts], np.add.reduceat(part.weights, starts).astype(points.dtype))
