"""Separability of a teacher's labels.

A point is sqrt(tau) (V, z), with V along the teacher. A separator has the weight t1 on V, the intercept t0, and norm 1
in all the other directions. Dividing by sqrt(tau), which changes no sign, a margin less K |w| is normal with variance 1
and the mean y (t1 V + t0/sqrt(tau)) - K rho/sqrt(tau).
"""

import copy
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable
from ...core.kinks import followed
from ...core.laws import NORMAL, Atoms, Continuous, Signed
from ...core.mean import Mean
from ...core.named import Named
from ...core.operators import MeanOf
from ...core.program import Program
from ...core.steps import Step, equation
from ...core.teacher import Teacher
from ...core.text import Prose
from ...numeric.digits import Effort
from ...numeric.enclosure.balls import Balls, around, compiled, sign
from ...numeric.enclosure.tails import Tails
from ...numeric.precision import middle
from ...numeric.quadrature import rules
from .convex import Convex
from .distance import Distance
from .integrals import normal_integral, reach
from .mixtures import check_texture, texture_rule
from .theory import THRESHOLD, H, Least, mechanism

_MAX_KINKS, _MAX_NODES = 20, 150_000
_FINENESS = 1.5  # The terms vary faster than the normal density, for which the rule is made.
_SCORE = sp.Symbol("s", real=True)


class TeacherSeparability(Convex):
    """The parameters are the signal, the offset and the margin."""

    name, symbol, has_quadrature = "the separability threshold", THRESHOLD, True

    def __init__(self, teacher: Teacher, intercept: bool, has_margin: bool) -> None:
        centred = copy.copy(teacher)
        centred.offset = sp.S.Zero
        self.chance, self.noise, self.texture = centred.chance(_SCORE), teacher.noise, teacher.texture
        self.intercept, self.is_certain = intercept, isinstance(self.chance, sp.Heaviside)
        self.variance, greatest = teacher.covariance.support
        if has_margin and self.variance != greatest:
            raise NotComputable(
                "a teacher's threshold with a margin is known only if the covariance is a number: a margin is measured "
                "against |w|, which whitening changes. Leave out the margin or the covariance"
            )
        if intercept or has_margin:
            check_texture(self.texture, 0)
        # The scores at which the chance of a label has a kink, or changes fastest.
        noise = self.noise
        places = noise.exact_values if isinstance(noise, Atoms) else (getattr(noise, "location", 0), *noise.support)
        self.kinks = sorted({-sp.S(place) for place in places if sp.S(place).is_finite})
        if len(self.kinks) > _MAX_KINKS:
            raise NotComputable(
                f"the noise has {len(self.kinks)} atoms, and at most {_MAX_KINKS} are taken: give a law"
            )
        textures = len(self.texture) if isinstance(self.texture, Atoms) else 200
        self.batch = max(200 // textures, 1)
        self.rough_digits = 12 if textures > 5 or self.chance.has(Mean) else None

    def steps(self, *point: sp.Expr) -> Sequence[Step]:
        (signal, offset, margin), (y, V, t0, t1) = point, sp.symbols("y V t_0 t_1", real=True)
        least, greatest = self.texture.support
        root = sp.sqrt(least if least == greatest else sp.Symbol("tau", positive=True))
        bar = margin / sp.sqrt(self.variance) * sp.sqrt(1 + t1**2) / root if margin else 0
        mean = y * (t1 * V + int(self.intercept) * t0 / root) - bar
        chance = self.chance.subs(_SCORE, sp.sqrt(signal) * root * V + offset)
        text = Prose(
            r"Let $V$ be the standard normal coordinate of a point along the teacher. A separator has the weight $t_1$ "
            rf"on it{', the intercept $t_0$' * self.intercept} and norm 1 elsewhere. Each point then asks that one "
            r"coordinate lie on a half-line. The data are separable when $p/n > c^*$."
        )
        distance = Least(MeanOf(H(mean, 1)), *[t0] * self.intercept, t1)
        label = sp.Function("Pr")(sp.Eq(y, 1))
        return [*mechanism(), Step("assumed", text, [equation(label, chance), equation(self.symbol, distance)])]

    def known(self, *point: sp.Expr) -> tuple[float, str] | None:
        signal, offset, margin = point
        if self.is_certain and margin == 0 and signal > 0 and (self.intercept or offset == self.kinks[0]):
            return 0, "Without noise, the teacher itself separates its labels."
        lower, upper = (offset + end for end in self.noise.support)
        is_decided = lower > 0 or upper < 0 if isinstance(self.noise, Atoms) else lower >= 0 or upper <= 0
        if self.intercept and signal == 0 and not self.chance.has(sp.exp) and is_decided:
            return 0, "All the labels are the same, so the intercept alone separates them."
        return None

    def rough(self, *columns: np.ndarray) -> np.ndarray:
        # Where the teacher itself separates, there is no minimiser to look for.
        _, offset, margin = columns
        sought = ~(self.is_certain & (margin == 0) & (self.intercept | (offset == float(self.kinks[0]))))
        found = np.full(len(margin), np.nan)
        if sought.any():
            found[sought] = super().rough(*(column[sought] for column in columns))
        return found

    def distance(self, effort: Effort, *columns: Any) -> Distance:
        numbers = effort.numbers
        textures = texture_rule(self.texture, effort)
        # The axes are (problem, texture, V).
        signal, offset, margin = (column[:, None, None] for column in columns)
        root = numbers.sqrt(textures.points)[:, None]
        slope = numbers.sqrt(signal) * root
        breaks = np.where(slope > 0, (numbers.array(self.kinks) - offset) / np.where(slope > 0, slope, 1), 0 * slope)
        # A rare label lives far out in V.
        far = min(float(np.median(abs(breaks).max(axis=2).astype(float), axis=1).max()), 40)
        depth = effort.depth + far**2 / (2 * numbers.digits * math.log(10))
        normal = rules(NORMAL, numbers, breaks.reshape(-1, len(self.kinks)), _FINENESS * effort.fineness, depth)
        V, weights = (part.reshape(*slope.shape[:2], -1) for part in (normal.points, normal.weights))
        if numbers.dtype is object and V.size > _MAX_NODES:
            raise NotComputable(
                f"with this texture, the mean needs more than {_MAX_NODES:,} points at {numbers.digits} digits. Ask "
                "for fewer digits or none, or give the texture as a few atoms"
            )
        chances = self._chances(numbers, slope * V + offset)
        return self._at(numbers, [textures.weights[:, None] * weights * each for each in chances], V, root, margin)

    def _at(self, numbers: Arithmetic, weights: Sequence[Any], V: Any, root: Any, margin: Any) -> Distance:
        """From the weights of the labels 1 and -1 at each V. The first axis stays that of the problems."""
        count, size = len(V), 1 + self.intercept
        rows = np.stack([V, V * 0 + 1 / root][:size], axis=-1).reshape(count, -1, size)
        bars = (V * 0 + margin / (root * numbers.sqrt(numbers.convert(self.variance or sp.S.One)))).reshape(count, -1)
        masses = np.concatenate([each.reshape(count, -1) for each in weights], axis=1)
        rows, bars = np.concatenate([rows, -rows], axis=1), np.concatenate([bars, bars], axis=1)
        return Distance(numbers, masses, rows, bars, np.eye(size, dtype=int), np.array([1, 0][:size]))

    def _chances(self, numbers: Arithmetic, scores: Any) -> list[Any]:
        """Of the labels 1 and -1. Neither is taken from 1, which would lose a small one."""
        if not self.chance.has(Mean):
            return [each + 0 * scores for each in Program(_both(self.chance), [_SCORE])(numbers, scores)]
        assert isinstance(self.noise, Continuous | Signed)
        balls = Balls(numbers.digits + 5)
        with balls.active():
            tails = _tails(self.noise, balls)
            found = np.array([[*map(middle, tails(-balls.convert(score)))] for score in scores.flat])
        return [numbers.array(side).reshape(scores.shape) for side in found.T]

    def in_balls(self, balls: Balls, *point: sp.Expr) -> tuple[Any, Any]:
        if not isinstance(self.texture, Atoms) or self.chance.has(Mean):
            raise NotComputable(
                "certify covers a texture with atoms, and noise that is normal or has atoms: leave it out, and ask "
                "for digits"
            )
        textures = self.texture

        def enclose(t: Any, digits: int) -> tuple[arb, Any]:
            with (short := Balls(digits + 15)).active():
                parts = [self._integral(short, digits, t, sp.sqrt(tau), *point) for tau in textures.exact_values]
            total = balls.array(textures.exact_probabilities) @ np.array(parts)
            return total[0], total[1:]

        return np.eye(1 + self.intercept, dtype=int), enclose

    def _integral(
        self, balls: Balls, digits: int, t: Any, root: sp.Expr, signal: sp.Expr, offset: sp.Expr, margin: sp.Expr
    ) -> Any:
        """The mean over V of the value and the slope, at one texture."""
        slope, V = sp.sqrt(signal) * root, sp.Dummy(real=True)
        kinks = [(kink - offset) / slope for kink in self.kinks if signal]
        far = min(max((abs(float(kink)) for kink in kinks), default=0), 40)
        end, scale, bar = reach(digits, far), balls.convert(root), balls.convert(margin)

        def part(lower: sp.Expr, upper: sp.Expr) -> Any:
            chance = self.chance.subs(_SCORE, slope * V + offset)
            chances = compiled(_both(followed(chance, lambda x: sign(x.xreplace({V: (lower + upper) / 2})))), [V])

            def integrands(nodes: Any) -> list[Any]:
                weights = [0 * nodes + each for each in chances(balls, nodes)]
                found = self._at(balls, weights, nodes, scale, bar).expansion(t[None], 1)
                # A slope may vanish at every V. With the value added, it is sought to the accuracy of that.
                return [found.value, *(found.slope.T + found.value)]

            value, *slopes = normal_integral(integrands, lower, upper, 1 + len(t), balls, digits)
            return np.array([value, *(each - value for each in slopes)])

        inside = [kink for kink in kinks if sign(end - kink) > 0 < sign(end + kink)]
        total = sum(part(*ends) for ends in pairwise([-end, *inside, end]))
        # Beyond the ends, |M| + 1 and each slope of M are at most `growth` |V|. Since H <= M^2 + 1 and
        # |H'| <= 2 (|M| + 1), no term exceeds 2 (growth V)^2. The mean of V^2 there is below 2 end exp(-end^2/2).
        growth = (2 + abs(t).sum()) * (1 + (1 + bar / balls.convert(self.variance or sp.S.One).sqrt()) / scale)
        return around(total, 4 * growth**2 * balls.convert(end * sp.exp(-(end**2) / 2)))


def _both(chance: sp.Expr) -> list[sp.Expr]:
    """A chance and its complement, written so that neither cancels nor overflows."""

    def tail(form: sp.Expr) -> sp.Expr:
        # SymPy would turn erfc(-x) back into 2 - erfc(x), but for the name.
        return form.replace(sp.erfc, lambda x: 2 - sp.erfc(Named("x", -x))) if form.is_Add else form

    other = 1 - chance.replace(sp.Heaviside, lambda x, *_: 1 - sp.Heaviside(-x))
    return [tail(chance), 1 / (1 + 1 / (1 / chance - 1)) if chance.has(sp.exp) else tail(other)]


def _tails(law: Continuous | Signed, balls: Balls) -> Any:
    """The chances that the law is above and below a point."""
    signed = law if isinstance(law, Signed) else Signed(law)
    tails, (shift, scale) = Tails(signed.size, sp.S.Zero, balls), balls.array([signed.location, signed.scale])

    def at(point: arb) -> tuple[arb, arb]:
        x = ((point - shift) / scale).mid()
        size = abs(x) if signed.symmetric else x.max(arb(0))
        above, below = tails.between(size, arb.pos_inf(), True), tails.between(arb(0), size, False)
        if signed.symmetric:
            above, below = above / 2, below + above / 2
        return (below, above) if scale < 0 or (signed.symmetric and x < 0) else (above, below)

    return at
