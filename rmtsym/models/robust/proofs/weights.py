"""The weight of a point as a function of its texture, in balls, and the facts about it that the proofs rest on."""

from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from ....core.errors import NotComputable
from ....core.laws import Law
from ....core.program import Program
from ....core.weights import Weight, t
from ....numeric.enclosure.balls import NO_BOX, Balls, Centred, around, compiled, midpoints, sign
from ....numeric.enclosure.rational import PiecewiseRational
from ....numeric.enclosure.roots import analytic_root, require
from ....numeric.precision import Multiprecision, middle
from ..inverse import Inverse
from ..symbols import c, s, y
from .lemmas import in_phi, phi


class _Piece(NamedTuple):
    """The formulas between two kinks."""

    residual: Program
    slope: Program
    u: Centred
    phi: Centred
    psi: Centred


class WeightShape:
    """A weight u of which it is proved that it is positive and does not increase, and that t u does not decrease.

    A `direct` weight is a function of the texture itself: it is the case c = 0 of Maronna's, with gamma = 1.
    """

    def __init__(self, weight: Weight, ratio: sp.Expr) -> None:
        self.weight, self.direct = weight, weight.variable != t.name
        self.ratio = sp.S.Zero if self.direct else ratio
        try:
            rational = PiecewiseRational(weight.formula, t)
            facts = rational.signs() == {1}, 1 not in rational.signs(slope=True)
            monotone = all(facts) and -1 not in rational.signs(power=1, slope=True)
        except NotComputable as cause:
            raise NotComputable(f"the weight {weight} cannot be certified: {cause}") from None
        if not monotone:
            raise NotComputable(
                f"the weight {weight} cannot be certified: it must be positive and non-increasing, and "
                f"{weight.variable} times it must be non-decreasing"
            )
        self.u_ends, self.phi_ends = (
            [rational.limit(power=power, at_infinity=end) for end in (False, True)] for power in (0, 1)
        )
        self.saturates = self.phi_ends[1].is_finite and sign(self.ratio * self.phi_ends[1] - 1) < 0
        self.is_tyler = not self.direct and all(end.is_finite and not sign(end - 1) for end in self.phi_ends)

        residual, self.psi = (formula.subs(c, self.ratio).subs(s, t) for formula in in_phi())
        self.residual = residual
        self.u = compiled([weight.formula], [t])
        g = sp.solve(residual, y)[0]
        self.g = compiled([g.subs(phi, t * weight.formula)], [t])
        # g has no finite value at or beyond the first kink that is its pole.
        sides = zip(rational.kinks, rational.pieces, strict=False)
        before = takewhile(lambda pair: not rational.vanishes(1 / g.subs(phi, t * pair[1]), pair[0]), sides)
        self.kinks = [kink for kink, _ in before]
        # The residual has a slope of at least 1, so its size bounds the distance to its root.
        self.distance = compiled([sp.Abs(residual)], [t, phi, y])
        self.pieces = [self._piece(formula) for formula in rational.pieces[: len(self.kinks) + 1]]

    def is_unbounded_on(self, texture: Law) -> bool:
        """Whether v is. It is then of the order of 1/tau near 0, since phi is monotone and rational."""
        return not self.u_ends[0].is_finite and not sign(texture.support[0])

    def has_mean(self, texture: Law) -> bool:
        return not self.is_unbounded_on(texture) or texture.has_moment(-1)

    def _piece(self, formula: sp.Expr) -> _Piece:
        def centred(expr: sp.Expr) -> Centred:
            return Centred(sp.factor(expr), sp.factor(expr.diff(t)), t)

        own_phi = sp.factor(t * formula)
        slope = self.residual.diff(t) + self.residual.diff(phi) * sp.factor(own_phi.diff(t))
        residual, rise = (compiled([expr.subs(phi, own_phi)], [t, y]) for expr in (self.residual, slope))
        return _Piece(residual, rise, centred(formula), centred(own_phi), centred(self.psi.subs(phi, own_phi)))


shape = lru_cache(maxsize=32)(WeightShape)


class Weights:
    """v, b = tau v and phi(s) as functions of the texture, to `digits`, for every gamma in a ball. Each is monotone."""

    def __init__(self, shape: WeightShape, gamma: arb, balls: Balls, digits: int) -> None:
        self.shape, self.gamma, self.balls, self.digits = shape, gamma, balls, digits
        forms = [shape.g(balls, kink.enclose(balls))[0] for kink in shape.kinks]
        self.breaks = [form / gamma for form in forms if self._reached(form)]

    def _reached(self, form: arb) -> bool:
        """Past the pole of g there is no texture."""
        require(
            form.is_finite() and (form > 0 or form < 0),
            "a kink of the weight could not be told apart from the pole of g",
        )
        return bool(form > 0)

    def at(self, points: Any) -> list[Any]:
        values = np.empty((3, len(points)), dtype=object)
        ends = [np.array([point == end for point in points], dtype=bool) for end in (arb(0), arb.pos_inf())]
        for side, where in enumerate(ends):
            if where.any():
                values[:, where] = np.array(self.limits(side), dtype=object)[:, None]
        if (inside := ~(ends[0] | ends[1])).any():
            forms = self._forms(points[inside] * self.gamma)
            v = self._u(forms)
            values[:, inside] = v, points[inside] * v, forms * v
        return list(values)

    def limits(self, side: int) -> list[arb]:
        """At the texture 0, or at an infinite one. What is not needed there is NaN."""
        shape, convert = self.shape, self.balls.convert
        if side and not shape.saturates:
            return [arb.nan(), arb.pos_inf(), convert(1 / shape.ratio) if shape.ratio else arb.nan()]
        v, end = shape.u_ends[side], shape.phi_ends[side]
        return [convert(v) if v.is_finite else arb.nan(), convert(shape.psi.subs(phi, end)) / self.gamma, convert(end)]

    def around(self, boxes: Any) -> list[Any]:
        centres, values = midpoints(boxes), np.full((3, len(boxes)), NO_BOX)
        known = self._forms(centres * self.gamma)
        for index, piece in enumerate(self.shape.pieces[: len(self.breaks) + 1]):
            left, right = self.breaks[:index], self.breaks[index:]
            own = np.array([all(x < centre for x in left) and all(centre < x for x in right) for centre in centres])
            if own.any():
                values[:, own] = self._continued(piece, boxes[own] * self.gamma, known[own])
        return list(values)

    def _continued(self, piece: _Piece, boxes: Any, known: Any) -> list[Any]:
        balls = self.balls
        forms = analytic_root(
            lambda forms: piece.residual(balls, forms, boxes)[0],
            lambda forms: piece.slope(balls, forms, boxes)[0],
            known,
        )
        return [piece.u(balls, forms), piece.psi(balls, forms) / self.gamma, piece.phi(balls, forms)]

    def _u(self, forms: Any) -> Any:
        return self.shape.u(self.balls, forms)[0] + 0 * forms

    def _forms(self, left_out: Any) -> Any:
        """s = g^-1(y), from an estimate and its residual."""
        if self.shape.direct:
            return left_out
        numbers = Multiprecision(self.digits)
        with numbers.active():
            inverse = Inverse(self.shape.weight, self.shape.ratio, numbers)
            inverse.solve(np.array([middle(point) for point in left_out], dtype=object))
        estimates = self.balls.array(inverse.s)
        require(all(estimate > 0 for estimate in estimates), "g could not be inverted")
        return around(
            estimates, self.shape.distance(self.balls, estimates, estimates * self._u(estimates), left_out)[0]
        )
