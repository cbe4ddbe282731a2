"""The limiting weight v of a point as a function of its texture, tabulated on the nodes of a quadrature rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable
from ...core.laws import Atoms, Continuous, Law
from ...core.program import Rule
from ...core.weights import Weight
from ...numeric.charts import LARGEST, SMALLEST
from ...numeric.digits import Digits, Effort, confirmed
from ...numeric.quadrature import rule
from .leave_one_out import weight_theory
from .symbols import compiled, varrho, z


@dataclass(frozen=True)
class Nodes:
    """A rule for the texture, with v and b = tau v at its points. `top` is the supremum of b."""

    rule: Rule
    gamma: Any
    v: Any
    b: Any
    top: Any

    def nearly_top(self, distance: Any) -> Any:
        """The textures at which b comes within a relative `distance` of its supremum."""
        near = self.b > self.top * (1 - distance)
        return self.rule.points[1:][near[1:] != near[:-1]][:4]

    @cached_property
    def fit_doubles(self) -> bool:
        """Whether the textures beyond the range of doubles are negligible."""
        scaled = self.rule.points * self.gamma
        extreme = (np.maximum(self.rule.points, scaled) >= LARGEST) | (np.minimum(self.rule.points, scaled) <= SMALLEST)
        terms = self.rule.weights * (1 + self.v / (self.v @ self.rule.weights))
        return bool(terms[extreme & (self.rule.points > 0)].sum() < 1e-13 and np.isfinite(terms).all())


class Weighting:
    """A weight, a texture, a ratio and a shrinkage. Subclasses say how v follows from the weight."""

    fits_doubles = True  # False once gamma has proved too ill-conditioned for them

    def __init__(self, weight: Weight, texture: Law, ratio: sp.Expr, shrinkage: sp.Expr) -> None:
        self.weight, self.texture, self.ratio, self.shrinkage = weight, texture, ratio, shrinkage
        self._nodes: dict[tuple[Effort, bool], Nodes] = {}

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.weight, self.texture, self.ratio, self.shrinkage)

    @property
    def is_bounded(self) -> bool:
        """Whether b is bounded, and with it the spectrum."""
        raise NotImplementedError

    @property
    def lost(self) -> int:
        """How many digits cancel in every quantity."""
        return 0

    @property
    def has_free_scale(self) -> bool:
        """Whether every multiple of the estimator solves its equation: so for Tyler's, unless it is shrunk."""
        return self.weight.variable == "t" and self.weight.is_tyler and not self.shrinkage

    @property
    def is_flat(self) -> bool:
        """Whether phi is constant, as Tyler's is, so that b is the same for every point."""
        return self.weight.variable == "t" and bool(self.weight.phi_at_zero == self.weight.phi_sup)

    @property
    def balances(self) -> bool:
        """Whether Maronna's balance sets gamma."""
        return self.weight.variable == "t" and not self.has_free_scale

    def shrunk(self, numbers: Arithmetic, eigenvalue: Any) -> Any:
        """The estimator's eigenvalue, from that of the weighted sum of the points."""
        formula = weight_theory(bool(self.shrinkage)).eigenvalue
        return compiled((formula,), z, varrho)(numbers, eigenvalue, numbers.convert(self.shrinkage))[0]

    def elasticities(self, nodes: Nodes) -> Any:
        """d log v/d log gamma at each of these nodes, in doubles."""
        return 0 * nodes.b

    def has_moment(self, power: int) -> bool:
        """Whether the mean of this power of v is finite. Near 0, v is as large as the weight is."""
        if self.texture.support[0] > 0 or self.weight.at_zero.is_finite:
            return True
        assert isinstance(self.texture, Continuous)
        order, critical = power * self.weight.order_at_zero, -self.texture.moment_range[0]
        if order == critical and not self.weight.reaches_its_order():
            raise NotComputable(f"the mean of the weight {self.weight} converges, or diverges, too slowly to be found")
        return bool(order < critical)

    def gamma(self, effort: Effort) -> Any:
        raise NotImplementedError

    def confirm(self, name: str, compute: Callable[[Effort], Any], digits: int, lost: int = 0) -> Digits:
        key = f"the {name}"
        return confirmed(lambda effort: {key: compute(effort)}, digits, lost + self.lost)[key]

    def v(self, numbers: Arithmetic, gamma: Any, textures: Any) -> Any:
        """The weights of points with these textures."""
        positive = textures > 0
        if positive.all():
            return self._v(numbers, gamma, textures)
        values = textures + numbers.convert(self.weight.at_zero)
        values[positive] = self._v(numbers, gamma, textures[positive])
        return values

    def _v(self, numbers: Arithmetic, gamma: Any, textures: Any) -> Any:
        raise NotImplementedError

    def _top(self, numbers: Arithmetic, gamma: Any) -> Any:
        """The supremum of b under a continuous law, if it is finite."""
        raise NotImplementedError

    def _breaks(self, numbers: Arithmetic, gamma: Any) -> list[Any]:
        raise NotImplementedError

    def _hints(self, gamma: Any) -> list[Any]:
        return []

    @cached_property
    def has_mean(self) -> bool:
        return self.has_moment(1)

    @cached_property
    def _depth(self) -> float:
        """An unbounded weight makes the lower tail of the texture count for more."""
        if not isinstance(self.texture, Continuous) or self.texture.support[0] > 0 or not self.has_mean:
            return 1.0
        return float(1 / (1 + self.weight.order_at_zero / self.texture.moment_range[0]))

    def rule(self, effort: Effort, gamma: Any, deep: bool = False, hints: Sequence[Any] = ()) -> Rule:
        """With N as small as the precision, a mean of 1/N**2 needs tails `deep` enough to hold its square."""
        numbers = effort.numbers
        depth = effort.depth * max(self._depth + 4 / numbers.digits, 3.2 * deep)
        breaks = self._breaks(numbers, gamma)
        return rule(self.texture, numbers, breaks, effort.fineness, depth, [*self._hints(gamma), *hints])

    def nodes(self, effort: Effort, deep: bool = False, hints: Sequence[Any] = ()) -> Nodes:
        gamma = self.gamma(effort)
        if not len(hints) and (effort, deep) in self._nodes:
            return self._nodes[effort, deep]
        points = self.rule(effort, gamma, deep, hints)
        nodes = self._tabulate(effort.numbers, points, gamma, self.v(effort.numbers, gamma, points.points))
        if not len(hints):
            self._nodes[effort, deep] = nodes
        return nodes

    def _tabulate(self, numbers: Arithmetic, points: Rule, gamma: Any, v: Any) -> Nodes:
        b = points.points * v
        top = b.max() if isinstance(self.texture, Atoms) else self._top(numbers, gamma) if self.is_bounded else math.inf
        # Rounding must not take b past its supremum, where N would change sign.
        return Nodes(points, gamma, v, np.minimum(b, top), top)
