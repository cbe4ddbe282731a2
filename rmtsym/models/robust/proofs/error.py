"""The error of the sign of the eigenvector, which is one mean over the texture once kappa is known."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ....core.errors import NotComputable
from ....core.laws import Law
from ....core.program import Program
from ....numeric.enclosure.balls import Balls, compiled
from ....numeric.enclosure.means import means
from ....numeric.enclosure.signs import integrand
from ..symbols import tau
from ..theory import theory


@cache
def _chance() -> tuple[Program, sp.Expr, sp.Expr]:
    """The chance of an error at one texture, and its limits at 0 and at infinity."""
    kappa = theory().kappa
    chance = integrand(theory().error)
    if not (chance.diff(tau).is_positive and chance.diff(kappa).is_negative):
        raise NotComputable("the proof needs that the error is monotone, which does not follow from its formula")
    return compiled([chance], [tau, kappa]), sp.limit(chance, tau, 0), sp.limit(chance, tau, sp.oo)


class _Chance:
    breaks: Sequence[arb] = ()

    def __init__(self, kappa: arb, balls: Balls) -> None:
        self._kappa, self._balls = kappa, balls

    def at(self, points: Any) -> list[Any]:
        (values,), (_, first, last) = self.around(points), _chance()
        for end, limit in ((arb(0), first), (arb.pos_inf(), last)):
            values[np.array([point == end for point in points], dtype=bool)] = self._balls.convert(limit)
        return [values]

    def around(self, boxes: Any) -> list[Any]:
        return _chance()[0](self._balls, boxes, self._kappa)


def error(kappa: arb, texture: Law, balls: Balls, digits: int) -> arb:
    """The error for every positive kappa in a ball. It falls as kappa grows, from 1/2."""

    def at(value: arb) -> arb:
        return means(texture, _Chance(value, balls), lambda chance: [chance], [sp.S.Zero], balls, digits)[0]

    return at(kappa) if kappa > 0 else at(kappa.upper()).union(arb(0.5))
