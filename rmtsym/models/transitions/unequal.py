"""Separability of a mixture with any covariances, or with a margin and a covariance that is not a number.

No whitening serves all the classes, so the threshold is a root and not a minimum. The equations are those of leaving
one point out of a hard constraint. In class a, a left-out margin has the mean M_a and the deviation s_a. It falls short
with the chance P_a, and then by e_a on average. R is the inverse of the sum of u_a C_a, and w = R sum y_a u_a e_a mu_a.

    c u_a tr(C_a R)/p = share_a P_a,    m_a = mu_a' w,    sum of y_a u_a e_a = 0 (the intercept),
    s_a^2 = w' C_a w + sum over b of u_b (H_b/P_b) tr(C_a R C_b R)/tr(C_b R).

A margin K adds the identity as a last matrix, whose s is |w| and whose u s is K times the sum of u_a e_a. The scales
of u and s are free, so the first of each is 1. The equations for s, summed with the weights u, follow from the others.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.laws import Atoms
from ...core.steps import Step
from ...numeric.digits import IN_DOUBLES, Digits, Effort
from ...numeric.enclosure.balls import Balls
from ...numeric.enclosure.interval import Attempt
from ...numeric.enclosure.roots import root_near
from ...numeric.fixed_point.newton import newton
from ...numeric.fixed_point.paths import PathPoints, follow
from .mixtures import Classes, check_texture
from .problem import Problem
from .theory import THRESHOLD, leave_one_out, mechanism, shortfall_program

_STEP = 1e-7  # of the differences that stand in for derivatives
_ARGUMENT = Step(
    "evaluated",
    "In ball arithmetic, Newton's map is shown to take a small cube around the estimate into itself, with Cauchy's "
    "estimate for what is not linear. By Brouwer's theorem the cube holds a root.",
)


class _System:
    """The residual in one number type. Its unknowns are log u, log s, m, the intercept if any, and log c."""

    def __init__(self, classes: Classes, effort: Effort, margin: Any, blend: float = 0) -> None:
        self.classes, self.numbers, self.margin = classes, effort.numbers, effort.numbers.convert(margin)
        self.textures, self.shares = classes.textures(effort), self.numbers.array(classes.shares)
        self.means, self.matrices = classes.read(self.numbers)
        self.k, self.has_margin = len(self.means), bool(margin != 0)
        self._last: tuple[Any, Any] | None = None
        identity = self.matrices[0] * 0 + (np.eye(classes.p, dtype=int) if classes.counts is None else 1)
        if blend:
            # Towards covariances that are multiples of one matrix.
            sizes = np.array([self._trace(C) for C in self.matrices]) / classes.p
            self.base = identity if self.has_margin else np.tensordot(self.shares / sizes, self.matrices, 1)
            self.sizes, self.matrices = sizes, (1 - blend) * self.matrices + blend * np.multiply.outer(sizes, self.base)
        self.matrices = [*self.matrices, *[identity] * self.has_margin]

    def _trace(self, matrix: Any) -> Any:
        return matrix.trace() if self.classes.counts is None else matrix @ self.classes.counts

    def _geometry(self, u: Any) -> tuple[Any, ...]:
        """tr(C_a R), tr(C_a R C_b R), mu' R mu and mu' R C_a R mu."""
        numbers, counts = self.numbers, self.classes.counts
        total = sum(C * weight for C, weight in zip(self.matrices, u, strict=True))
        if counts is None:
            R = numbers.inverse(total)
            products, solved = [numbers.product(C, R) for C in self.matrices], self.means @ R
            second = [[(left * right.T).sum() for right in products] for left in products]
            forms, gram = [solved @ C @ solved.T for C in self.matrices], solved @ self.means.T
        else:
            products, solved = np.array(self.matrices) / total, self.means / total
            second = products * counts @ products.T
            forms, gram = [solved * (C * counts) @ solved.T for C in self.matrices], solved * counts @ self.means.T
        return np.array([self._trace(each) for each in products]), np.array(second), gram, np.array(forms)

    def parts(self, x: Any) -> tuple[Any, ...]:
        """u, s, M, m and log c."""
        numbers, free = self.numbers, len(self.matrices) - 1
        log_u, log_s, m, b, log_c = np.split(x, np.cumsum([free, free, self.k, self.classes.intercept]))
        u, s = (np.concatenate([[numbers.convert(1)], numbers.exp(logs)]) for logs in (log_u, log_s))
        return u, s, self.classes.labels * (m + b.sum()) - s[-1] * self.margin, m, log_c

    def __call__(self, x: Any) -> Any:
        numbers, k, y, (u, s, means, m, log_c) = self.numbers, self.k, self.classes.labels, self.parts(x)
        # The matrices are the costly part, and most differences leave u as it is. Balls are equal only if exact.
        logs = x[: len(u) - 1]
        if self._last is None or not (logs == self._last[0]).all():
            self._last = logs, self._geometry(u)
        first, second, gram, forms = self._last[1]
        scales = 1 / numbers.sqrt(self.textures.points)
        h, h_m, h_s = shortfall_program(1)(numbers, means[:, None] * scales, s[:k, None])
        chances = h_s @ self.textures.weights / (2 * s[:k])
        pulls = -u[:k] * (h_m * scales @ self.textures.weights) / (2 * chances)
        noise = u[:k] * (h @ self.textures.weights) / (chances * first[:k])
        gaps = numbers.log((forms @ (y * pulls) @ (y * pulls) + second[:, :k] @ noise) / (s * s))
        parts = [
            numbers.log(u[:k] * first[:k] / (self.classes.p * self.shares * chances)) + log_c,
            gaps[1:] - gaps[0],
            m - gram @ (y * pulls),
            [(y * pulls).sum() / pulls.sum()] * self.classes.intercept,
            [numbers.log(u[-1] * s[-1] / (self.margin * pulls.sum()))] if self.has_margin else [],
        ]
        return np.concatenate(parts)

    def linearised(self, _: Any, x: Any) -> tuple[Any, Any]:
        """In doubles, for a batch of one."""
        here, steps = self(x[0]), _STEP * np.maximum(abs(x[0]), 1)
        return here[None], (np.array([self(x[0] + step) - here for step in np.diag(steps)]).T / steps)[None]

    def start(self) -> Any:
        """The root at the blend 1, where the threshold is a minimum."""
        classes, k = self.classes, self.k
        gram = classes.gram(DOUBLES, self.means, self.base)
        distance = classes.distance(IN_DOUBLES, gram, self.sizes, np.array([self.margin]))
        value, t = distance.minimum()
        rho, scale = distance.norm(t)[0, 0], np.sqrt(self.sizes[0])
        chances = distance.expansion(t).bends.reshape(k, -1).sum(axis=1)
        u, s = chances / self.sizes, np.sqrt(self.sizes)
        if self.has_margin:
            # The identity takes its part of the weight, in the ratio of the pulls to the chances.
            u, s = np.append(u, u @ self.sizes * self.margin / scale), np.append(s, 1)
        logs = [np.log(each[1:] / each[0]) for each in (u, s)]
        return np.concatenate([*logs, t[0] @ distance.metric / (rho * scale), np.log(value)])


class UnequalSeparability(Problem):
    """The parameter is the margin."""

    name, symbol = "the separability threshold", THRESHOLD

    def __init__(self, classes: Classes) -> None:
        self.classes, self.rough_digits = classes, classes.rough_digits

    def steps(self, *point: sp.Expr) -> Sequence[Step]:
        return [*mechanism(), leave_one_out(self.classes.intercept, point[0])]

    def known(self, *point: sp.Expr) -> tuple[float, str] | None:
        return self.classes.known()

    def _in_doubles(self, margin: Any, effort: Effort = IN_DOUBLES) -> Any:
        """The root, which is NaN if it is not found."""

        def attempt(_: Any, blend: Any, guess: Any) -> PathPoints:
            system = _System(self.classes, effort, margin, blend[0])
            return PathPoints(blend, newton(system.linearised, guess, DOUBLES, settled=_is_settled).x.real)

        with DOUBLES.active():
            start = attempt(None, np.ones(1), _System(self.classes, effort, margin, 1).start()[None])
            return follow(start, np.zeros(1), attempt, lambda now, *_: now.x, 0.3, lambda *_: False).x[0]

    def rough(self, *columns: np.ndarray) -> np.ndarray:
        efforts = (
            [IN_DOUBLES] if isinstance(self.classes.texture, Atoms) else [Effort(DOUBLES, 2), Effort(DOUBLES, 3, 2)]
        )
        found = np.exp([[self._in_doubles(margin, effort)[-1] for margin in columns[0]] for effort in efforts])
        return np.where(abs(found[0] / found[-1] - 1) < 1e-12, found[-1], np.nan)

    def _solved(self, count: int, margin: sp.Expr) -> tuple[Digits, Any]:
        """The digits and the root. The Jacobian in doubles serves every step, each of which gains some six digits."""
        x = self._in_doubles(margin)
        if np.isnan(x).any():
            raise NotComputable(
                f"{self.name} could not be followed from proportional covariances to these. That happens where it is "
                "too small for doubles, as with means some 70 deviations apart. Simulate it with rs.separable_size"
            )
        with DOUBLES.active():
            rough = _System(self.classes, IN_DOUBLES, margin)
            check_texture(self.classes.texture, rough.parts(x)[2])
            inverse = DOUBLES.inverse(rough.linearised(None, x[None])[1][0])

        def compute(effort: Effort) -> Any:
            nonlocal x
            numbers, system = effort.numbers, _System(self.classes, effort, margin)
            x, last = numbers.lift(x), np.inf
            for _ in range(numbers.digits):
                x = x - (step := inverse @ system(x))
                # Far in a tail, rounding stops the steps early. The finer runs then make up for it.
                if (size := abs(step).max()) < 1000 * numbers.epsilon or last / 2 < size < numbers.epsilon**0.5:
                    return numbers.exp(x[-1])
                last = size
            return np.nan

        return self.confirm(compute, count), x

    def digits(self, count: int, *point: sp.Expr) -> Digits:
        return self._solved(count, *point)[0]

    def enclosure(self, attempt: Attempt, balls: Balls, *point: sp.Expr) -> tuple[arb, Sequence[Step]]:
        system, accuracy = _System(self.classes, Effort(balls), *point), max(attempt.accuracy(1), 24)
        estimate = balls.lift(self._solved(accuracy, *point)[1])
        return root_near(system, estimate, (arb(10) ** -accuracy).mid(), balls)[-1].exp(), [_ARGUMENT]


def _is_settled(rows: Any, x: Any, step: Any, earlier: Any) -> Any:
    return (abs(step) <= 1e-8 * np.maximum(abs(x), 1)).all(axis=1)
