"""Weights given directly as a function of the texture, as they can be once the textures have been estimated."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.errors import InputError
from ...core.kinks import Kink
from ...core.laws import Atoms, Law
from ...core.weights import HALF_LINE, Weight
from ...numeric.digits import Effort
from .weighting import Weighting


class DirectWeighting(Weighting):
    """v(tau) is the weight itself, so that gamma is 1. Here b need not increase with the texture."""

    def __init__(self, weight: Weight, texture: Law, ratio: sp.Expr, shrinkage: sp.Expr) -> None:
        lower, upper = self._lower, self._upper = float(texture.support[0]), float(texture.support[1])
        if isinstance(texture, Atoms):
            points, signs = texture.values, {}
        else:
            inside = max(lower * (1 + 1e-15), HALF_LINE[0]), min(upper * (1 - 1e-15), HALF_LINE[1])
            weight = replace(weight, domain=inside)
            points = np.array([end for end in (lower, upper) if 0 < end < np.inf])
            signs = weight.signs()
        super().__init__(weight, texture, ratio, shrinkage)
        values = weight(points)
        if wrong := [*points[~(np.isfinite(values) & (values >= 0))], *(at for at in signs if signs[at] < 0)]:
            raise InputError(
                f"the weight {weight} must be finite and not negative, but it is not at tau = {wrong[0]:.3g}"
            )
        if not (points * values).any() and 1 not in signs.values():
            raise InputError(f"the weight {weight} is 0 wherever the texture {texture} is positive")

    @cached_property
    def corners(self) -> list[Kink]:
        """The kinks of b and its turning points, between which it is smooth and monotone."""
        return sorted([*self.weight.kinks, *self.weight.turning_points], key=lambda kink: kink.place)

    @cached_property
    def _limits(self) -> list[sp.Expr]:
        """The limits of b at those ends of the support that are 0 or infinite."""
        if isinstance(self.texture, Atoms):
            return []
        ends = [(self._lower == 0, "phi_at_zero"), (self._upper == np.inf, "phi_sup")]
        return [getattr(self.weight, name) for reached, name in ends if reached]

    @property
    def is_bounded(self) -> bool:
        return all(limit.is_finite for limit in self._limits)

    def gamma(self, effort: Effort) -> Any:
        return effort.numbers.convert(1)

    def _v(self, numbers: Arithmetic, gamma: Any, textures: Any) -> Any:
        return self.weight.evaluate(numbers, textures)

    def _breaks(self, numbers: Arithmetic, gamma: Any) -> list[Any]:
        return [] if isinstance(self.texture, Atoms) else [corner.locate(numbers) for corner in self.corners]

    def _top(self, numbers: Arithmetic, gamma: Any) -> Any:
        ends = [end for end in self.texture.support if end.is_finite and end > 0]
        points = numbers.array([*ends, *self._breaks(numbers, gamma)])
        inner = points * self._v(numbers, gamma, points) if len(points) else []
        return max([*inner, *map(numbers.convert, self._limits)])
