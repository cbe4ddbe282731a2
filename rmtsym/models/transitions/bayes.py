"""rs.bayes_error: the least error of any classifier on two classes x = y mu + z, when only some labels are known.

Left out of the inference, a label and a coordinate of mu are each seen through Gaussian noise. Bayes' rule gives the
best estimate in either channel, and the quality of one sets the noise of the other.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from ...core.arithmetic import DOUBLES
from ...core.laws import NORMAL
from ...core.mean import Mean
from ...core.program import Program
from ...core.steps import Step, equation
from ...core.teacher import parameter
from ...core.text import Prose
from ...core.types import Value
from ...numeric.digits import Digits, Effort
from ...numeric.enclosure.balls import Balls, around, compiled
from ...numeric.enclosure.interval import Attempt
from ...numeric.enclosure.roots import bracket, require
from ...numeric.quadrature import rules
from ...numeric.roots import increasing_root
from ...symbolic.normal_mean import normal_mean
from .integrals import normal_integral, reach
from .problem import Problem, answer, as_columns, share
from .theory import TAIL, z

S, c, f, q, u = sp.symbols("S c f q u", positive=True)
_PSI = sp.Symbol("psi", positive=True)
_ERROR = sp.erfc(sp.sqrt(q / 2)) / 2


class _Channels(NamedTuple):
    label: sp.Expr  # the posterior mean of a label 1, in q and z
    agreement: sp.Expr  # u, from the mean square of that
    overlap: sp.Expr  # q, from u
    steps: Sequence[Step]


@cache
def _channels() -> _Channels:
    r, y, x, g = sp.symbols("r y x g", real=True)
    # Of the two labels, r = sqrt(q) y + z. The posterior mean is tanh of half the log odds.
    log_likelihood = -((r - sp.sqrt(q) * y) ** 2) / 2
    estimate = sp.tanh(sp.expand(log_likelihood.subs(y, 1) - log_likelihood.subs(y, -1)) / 2)
    label = sp.tanh(sp.expand(estimate.args[0].subs(r, sp.sqrt(q) + z)))
    agreement = f + (1 - f) * _PSI
    # Of x = sqrt(p) mu_j, r = sqrt(u/c) x + z. The posterior is normal, so its mean is its mode.
    slope = (-(x**2) / (2 * S) - (r - sp.sqrt(u / c) * x) ** 2 / 2).diff(x)
    best = sp.factor(-slope.subs(x, 0) / slope.diff(x))
    drawn = best.subs(r, sp.sqrt(u / c) * sp.sqrt(S) * g + z)
    overlap = sp.factor(normal_mean(sp.expand(drawn**2), [g, z]))
    steps = [
        Step(
            "assumed",
            Prose(
                r"The classes are $N(y\mu, I)$ with $y = \pm 1$ in equal shares, and $|\mu|^2 = S$ in a direction that "
                r"is not known. Of the $n = p/c$ points, the share $f$ have their label. Left out of the inference, a "
                r"label is seen as $r = \sqrt{q}\, y + z$, and a coordinate $x = \sqrt{p}\, \mu_j$ as "
                r"$r = \sqrt{u/c}\, x + z$. Here $q$ and $u$ are the mean squares of the posterior means of $x$ and of "
                r"a label, and $z$ is standard normal."
            ),
        ),
        Step(
            "derived",
            "Bayes' rule gives the posterior mean in each channel.",
            [equation(sp.Symbol("yhat"), estimate), equation(sp.Symbol("xhat"), best)],
        ),
        Step(
            "derived",
            "Their mean squares close the system. A known label counts fully.",
            [equation(u, agreement.subs(_PSI, Mean(label**2, z, NORMAL))), equation(q, overlap)],
        ),
        Step(
            "assumed",
            Prose(
                r"The map from $q$ to $q$ is increasing and concave. So it has at most one positive fixed point, and "
                r"that is the one. A new point is seen through the labels' channel, and $Q$ is the normal tail."
            ),
            [equation(sp.Symbol("E"), TAIL(sp.sqrt(q)))],
        ),
    ]
    return _Channels(label, agreement, overlap, steps)


@cache
def _map() -> sp.Expr:
    """The new q, with psi for the mean square of a label's estimate."""
    return _channels().overlap.subs(u, _channels().agreement)


@cache
def _programs() -> tuple[Program, Program]:
    """A label's square and its slope in q; and the map with its slope in psi."""
    square = _channels().label ** 2
    return Program([square, square.diff(q)], [q, z]), Program([_map(), _map().diff(_PSI)], [_PSI, S, c, f])


@cache
def growth() -> sp.Expr:
    """The slope of the map at q = 0 without labels. There is a positive fixed point only if it exceeds 1."""
    root = sp.Dummy(positive=True)
    square = (_channels().label ** 2).subs(q, root**2)
    psi_slope = normal_mean(square.diff(root, 2).subs(root, 0) / 2, [z])
    return _map().diff(_PSI).subs({_PSI: 0, f: 0}) * psi_slope


class _Bayes(Problem):
    """The parameters are S, c and f."""

    name, symbol, batch, small = "the Bayes error", sp.Symbol("E"), 500, 0

    def steps(self, *point: sp.Expr) -> Sequence[Step]:
        text = Prose(r"Without labels, $q = 0$ is a fixed point. There is another only if the slope there exceeds 1:")
        return [*_channels().steps, Step("derived", text, [sp.Gt(growth(), 1, evaluate=False)])]

    def known(self, *point: sp.Expr) -> tuple[float, str] | None:
        strength, ratio, labelled = point
        if strength == 0 or (labelled == 0 and growth().subs({S: strength, c: ratio}) <= 1):
            return 0.5, "Here q = 0, so no classifier does better than a coin."
        return None

    def _root(self, effort: Effort, start: Any, *columns: Any) -> tuple[Any, Any]:
        """q, and the slope of the equation in log q. By concavity, log q less the log of its image increases."""
        numbers, (squares, image) = effort.numbers, _programs()
        # tanh turns at z = -sqrt(q), next to its poles.
        normal = rules(NORMAL, numbers, -numbers.sqrt(start)[:, None], 1.3 * effort.fineness, effort.depth)

        def equation(log_q: Any) -> tuple[Any, Any]:
            at = numbers.exp(log_q)
            psi, rise = ((each * normal.weights).sum(axis=1) for each in squares(numbers, at[:, None], normal.points))
            new, slope = image(numbers, psi, *columns)
            return log_q - numbers.log(new), 1 - at * slope * rise / new

        upper = numbers.log(image(numbers, 1, *columns)[0])
        log_q = increasing_root(equation, numbers.log(start), upper - min(numbers.log_range, 1e5), upper, numbers)
        return numbers.exp(log_q), equation(log_q)[1]

    def _start(self, numbers: Any, strength: Any, ratio: Any, labelled: Any) -> Any:
        """The fixed point for psi = q/(1 + q), that of a linear estimate. It is positive where the true one is."""
        a, b, d = ratio + strength, ratio + strength * labelled - strength**2, strength**2 * labelled
        root = numbers.sqrt(b * b + 4 * a * d)
        return np.where(b > 0, 2 * d / (root + b), (root - b) / (2 * a))

    def rough(self, *columns: np.ndarray) -> np.ndarray:
        strength, ratio, labelled = columns
        start = self._start(DOUBLES, *columns)
        # Close to the threshold, the decimals that were given decide on which side they lie.
        below = (strength == 0) | ((labelled == 0) & (strength**2 < ratio * (1 - 1e-12)))
        found, sought = np.where(below, 0.5, np.nan), (start > 1e-6) & (start < 1e6) & ~below
        # The true q is the larger, and its error is too small for a double.
        found[start >= 1e6] = 0
        if sought.any():
            root, slope = self._root(Effort(DOUBLES, 1.5), start[sought], *(column[sought] for column in columns))
            found[sought] = np.where(np.sqrt(root) < 100 * slope * (1 + root), _error(DOUBLES, root), np.nan)
        return found

    def _solved(self, count: int, point: Sequence[sp.Expr]) -> tuple[Digits, Any]:
        root = None

        def compute(effort: Effort) -> Any:
            nonlocal root
            columns = as_columns(effort.numbers, point)
            root = self._root(effort, self._start(effort.numbers, *columns) if root is None else root, *columns)[0]
            return _error(effort.numbers, root)[0]

        return self.confirm(compute, count, _lost(*point)), root

    def digits(self, count: int, *point: sp.Expr) -> Digits:
        return self._solved(count, point)[0]

    def enclosure(self, attempt: Attempt, balls: Balls, *point: sp.Expr) -> tuple[arb, Sequence[Step]]:
        accuracy = attempt.accuracy(1) + math.ceil(math.log10(1 + point[0]))
        estimate = balls.convert(self._solved(accuracy, point)[1][0])
        ends, digits = bracket(estimate, arb(10) ** -accuracy), accuracy + attempt.guard + _lost(*point)
        square, end = compiled([_channels().label ** 2], [q, z]), reach(digits + _lost(*point))
        psi = normal_integral(lambda nodes: [square(balls, at, nodes)[0] for at in ends], -end, end, 2, balls, digits)
        # The square of a posterior mean is at most 1, and the two tails hold less than this.
        psi = around(psi, balls.convert(sp.exp(-(end**2) / 2)))
        lower, upper = _programs()[1](balls, psi, *balls.array(point))[0]
        require(lower > ends[0] and upper < ends[1], "the map was not shown to cross the diagonal")
        text = "In ball arithmetic, the map lies above the diagonal just below the estimate, and below it just above."
        return _error(balls, ends[0].union(ends[1])), [Step("evaluated", text)]


def _error(numbers: Any, root: Any) -> Any:
    return Program([_ERROR], [q])(numbers, root)[0]


def _lost(strength: sp.Expr, ratio: sp.Expr, labelled: sp.Expr) -> int:
    """The digits that cancel next to the threshold, where the map is nearly the identity."""
    gap = abs(strength**2 / ratio - 1) + sp.sqrt(labelled)
    return max(-int(sp.log(gap, 10).evalf(5)), 0)


def bayes_error(
    strength: object, ratio: object, labelled: object = 1, *, digits: int | None = None, certify: bool = False
) -> Value:
    """The least test error of any classifier, for two equally likely classes N(mu, I) and N(-mu, I), as p and n grow.

    `strength` is |mu|^2, and the direction of mu is unknown. `ratio` is p/n, and the share `labelled` of the n points
    come with their label. With none, the error is that of clustering, up to the names of the clusters.
    """
    parameters = {
        "the strength": parameter(strength, "the strength", "non-negative"),
        "the ratio p/n": parameter(ratio, "the ratio p/n", "positive"),
        "the share labelled": share(labelled, "the share labelled"),
    }
    return answer(_Bayes(), parameters, digits, certify)
