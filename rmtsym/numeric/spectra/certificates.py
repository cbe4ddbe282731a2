"""How to tell the right root of a Dyson equation from the others, and the support from its gaps."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.kinks import CORNERS
from ...core.laws import Continuous, Law
from ...core.program import Rule
from ...symbolic.dyson.letters import Average
from ..digits import IN_DOUBLES, Effort
from ..fixed_point.folds import Folds
from ..precision import Multiprecision
from ..quadrature import rule
from .curve import DysonCurve, Roots
from .measure import LARGEST, SMALLEST, Measure


def widened(effort: Effort) -> Effort:
    """The same quadrature with six times the digits: a formula can lose the fourth power of the distance to a pole."""
    return Effort(Multiprecision(6 * effort.numbers.digits), effort.fineness / 6, effort.depth / 6)


FINER = widened(Effort(Multiprecision(17)))


def certificate(curve: DysonCurve) -> "Stability":
    """For a curve in doubles."""
    is_continuous = any(isinstance(law, Continuous) for law in curve.problem.setting.laws)
    return OnContour(curve) if is_continuous else Stability(curve)


class Stability:
    """For arrays and discrete laws: the stability matrix has a radius of at most 1 on the right branch alone."""

    has_tails = False

    def __init__(self, curve: DysonCurve) -> None:
        self.curve = curve
        self.curve_with = cache(self._curve_with)
        arrays = [getattr(value, "blocks", value) for value in curve.problem.given.values()]
        # Whether multiprecision is cheap enough to be used unasked.
        self.is_light = all(np.size(array) <= (100 if np.ndim(array) > 1 else 2000) for array in arrays)

    def _curve_with(self, effort: Effort) -> DysonCurve:
        return self.curve if effort == IN_DOUBLES else self.curve.rebuilt(effort)

    def inside(self, roots: Roots) -> np.ndarray:
        return is_complex(roots)

    def is_edge(self, folds: Folds) -> np.ndarray:
        return np.asarray(abs(self.radius(self.curve, folds.x, folds.z) - 1) < 1e-6)

    def radius(self, curve: DysonCurve, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        return curve.radius(x, z)

    def pivots(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self.curve.pivots(x, z)


class OnContour(Stability):
    """For continuous laws, whose means are taken on a contour that passes their pole on its far side.

    The Jacobian, which the stability matrix bounds, stands in for it. In a law's thin tail the root is real to working
    precision, so the support is also wherever the pole lies within the law's range.
    """

    has_tails = True

    def __init__(self, curve: DysonCurve) -> None:
        super().__init__(curve)
        self._real = curve.rebuilt(IN_DOUBLES, _with_ends)
        given = curve.problem.given
        self._by_size = {sp.expand(node.rows): law for node, law in given.items() if isinstance(law, Continuous)}
        self._above: dict[Law, bool] = {}
        self.is_light = False
        for law, denominators in self._denominators(curve.start[1], curve.start[0]):
            # t - w turns anticlockwise along the real axis if the pole w is above it.
            above = bool(np.angle(denominators[0, 1:] / denominators[0, :-1]).sum() > 0)
            if self._above.setdefault(law, above) != above:
                raise NotComputable(f"the law {law} enters with poles on both sides of the axis; give it as an array")
        self.curve = self.curve_with(IN_DOUBLES)

    def _curve_with(self, effort: Effort) -> DysonCurve:
        def on_contour(law: Law) -> Rule:
            points = Measure.of(law).rule(effort, real=law not in self._above)
            return points if self._above.get(law, True) else Rule(points.points.conj(), points.weights.conj())

        return self.curve.rebuilt(effort, on_contour)

    def inside(self, roots: Roots) -> np.ndarray:
        return is_complex(roots) | self._meets_a_law(roots.x, roots.z)

    def is_edge(self, folds: Folds) -> np.ndarray:
        return super().is_edge(folds) & ~self._meets_a_law(folds.x, folds.z)

    def radius(self, curve: DysonCurve, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        return curve.contraction(x, z)

    def pivots(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self._real.pivots(x, z)

    def _meets_a_law(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        crossings = [(d.min(axis=1) < 0) & (d.max(axis=1) > 0) for _, d in self._denominators(x.real, z.real)]
        return np.any([np.zeros(len(z), bool), *crossings], axis=0)

    def _denominators(self, x: np.ndarray, z: np.ndarray) -> Iterator[tuple[Law, np.ndarray]]:
        """Whatever is inverted, over the whole range of the continuous law on which it depends."""
        point, laws = self._real.point(x, z), self._real.problem.system.algebra.laws
        for base in self._real.resolvents:
            if base.rows in self._by_size:
                yield self._by_size[base.rows], np.atleast_2d(point.matrix(base.argument).array)
        for mean in self._real.needs:
            if isinstance(mean, Average) and any(isinstance(laws[name], Continuous) for name in mean.variables):
                denominator = sp.denom(sp.together(mean.integrand))
                if not denominator.free_symbols - set(mean.variables):
                    continue
                if len(mean.variables) > 1:
                    raise NotComputable("a spectrum can have only one continuous law in each diagonal factor")
                if any(corner.has(*mean.variables) for corner in mean.integrand.atoms(*CORNERS)):
                    raise NotComputable(
                        f"a function of the continuous law {laws[mean.variables[0]]} has a kink or a jump, so its mean "
                        "cannot be taken on a contour. Give the law as an array of its quantiles; rs.equivalent gives "
                        "the Stieltjes transform off the real axis"
                    )
                yield laws[mean.variables[0]], np.atleast_2d(point.on_nodes(denominator, mean.variables))


def _with_ends(law: Law) -> Rule:
    """The usual real rule, and the ends of a continuous law's range with no weight."""
    points = rule(law, DOUBLES)
    if not isinstance(law, Continuous):
        return points
    lower, upper = np.clip([float(end) for end in law.support], SMALLEST, LARGEST)
    return Rule(np.concatenate([[lower], np.clip(points.points, lower, upper), [upper]]), np.pad(points.weights, 1))


def is_complex(roots: Roots) -> np.ndarray:
    """For a real z, this is the support."""
    return np.asarray(abs(roots.m.imag) > 1e-11 * abs(roots.m) + 1e-14 * abs(roots.dm * roots.z))


def is_herglotz(roots: Roots) -> np.ndarray:
    """What any Stieltjes transform satisfies: it maps the upper half-plane to itself, and increases off the support."""
    real = (roots.z.imag == 0) & ~is_complex(roots)
    return np.where(real, roots.dm.real > 0, roots.m.imag > -1e-14 * abs(roots.m))
