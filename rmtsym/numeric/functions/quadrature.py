"""Contour integrals of the results of a Dyson system, at the user's values.

The kernels do not depend on the functions, so a parameter of those alone, such as a time, costs no new solution.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import nodes
from ...core.errors import NotComputable
from ...core.matrix_function import EIGENVALUE, at_zero
from ...core.scalars import ScalarNode
from ...core.values import Blocks, Values
from ...symbolic.contours.integrals import Contour, Integral
from ...symbolic.dyson.limit import Limit
from ..contours.cover import Cover, Rule
from ..contours.poles import Poles
from ..digits import Digits, Effort
from ..dyson.problem import Problem
from ..evaluate import evaluate
from ..substitution import exact_value
from .extent import extent
from .kernels import Kernels, Places, Table

_MOST_KEPT = 8
_MOST_LOOPS = 2  # in one integral; more functions than that are replaced by poles
_WITH_POLES = 1e-6  # the relative error that is then allowed
_NOISE = 500  # roundings, in a rule and in a kernel


class Sum(NamedTuple):
    """The `value` of an integral and a bound on its error. In doubles, the `remedy` applies past a relative `limit`."""

    value: Any
    noise: Any
    limit: float = 1e-8
    remedy: str = "ask for digits="


class Quadrature:
    """The kernel of each of `integrals` is the same result of `limit`. `check` refuses bad values."""

    def __init__(self, limit: Limit, integrals: Sequence[Integral], check: Callable[[Values], object]) -> None:
        self._parts, self._symbols = (limit, integrals, check), set(nodes(sp.Tuple(*limit.sources)))
        self._last: tuple[dict[Any, Any], Prepared] | None = None

    def at(self, given: Values) -> "Prepared":
        own = {key: value for key, value in given.items() if key in self._symbols}
        state = {key: _state(value) for key, value in own.items()}
        if not self._last or self._last[0] != state:
            # The arrays are copied, since their owner may change them before a finer run.
            own = {
                key: deepcopy(value) if isinstance(value, np.ndarray | Blocks) else value for key, value in own.items()
            }
            self._last = state, Prepared(*self._parts, Values(own))
        return self._last[1]


class Prepared:
    """At the values of what the kernels hold."""

    def __init__(
        self, limit: Limit, integrals: Sequence[Integral], check: Callable[[Values], object], given: Values
    ) -> None:
        self._limit, self._integrals, self._given = limit, integrals, given
        self._contours = list(dict.fromkeys(contour for each in integrals for contour in each.contours))
        pieces = {base: extent(base, given) for base in dict.fromkeys(contour.base for contour in self._contours)}
        self._covers = {base: Cover(each, base) for base, each in pieces.items()}
        reach = {base: max(-each[0][0], each[-1][1]) or 1.0 for base, each in pieces.items()}
        self._far = far = {z: reach[base] * complex(0.3, 1 + depth) for z, base, depth in self._contours}
        check(Values(given | far))
        self.rough = Problem(limit, given | far)
        self._kept: dict[Any, Callable[[sp.Expr, tuple[sp.Symbol, ...]], Table]] = {}

    def sums(self, given: Values, effort: Effort) -> list[Sum]:
        """`given` has the parameters of the functions too."""
        numbers, filled = effort.numbers, cache(partial(_filled, given=given, effort=effort))
        uses = [pair for each in self._integrals for pair in zip(each.contours, each.images, strict=True)]

        def origin(image: sp.Expr) -> sp.Expr:
            """The limit with symbols in it is found once, and holds for all but special values of them."""
            value = filled(at_zero(image))
            return value if value.is_finite else at_zero(filled(image))

        rules: dict[sp.Symbol, Rule] = {}
        for base, cover in self._covers.items():
            nest = sorted((contour for contour in self._contours if contour.base == base), key=lambda c: c.depth)
            demands = [{filled(f): origin(f) if cover.has_zero else sp.oo for c, f in uses if c == x} for x in nest]
            with numbers.active():
                rules |= zip((contour.variable for contour in nest), cover.rules(demands, numbers), strict=True)

        @cache
        def poles(contour: Contour, image: sp.Expr, run: int) -> tuple[Poles, Any]:
            cover = self._covers[contour.base]
            return cover.poles(filled(image), origin(image) if cover.has_zero else sp.oo, 2 * contour.depth + run)

        def on_loops(formula: sp.Expr, own: list[tuple[Contour, sp.Expr]]) -> Sum:
            places = {z: rule.nodes for z, rule in rules.items()}
            weights = {z: rules[z].coefficients[filled(image)] for (z, _, _), image in own}
            value, size = self._summed(formula, places, weights, effort)
            with numbers.active():
                return Sum(value, _NOISE * numbers.convert(10) ** -numbers.digits * size)

        def at_poles(formula: sp.Expr, own: list[tuple[Contour, sp.Expr]]) -> Sum:
            """Two sets of poles show the error."""
            if numbers is not DOUBLES:
                raise NotComputable(f"an integral over {len(own)} contours is summed in doubles alone: drop digits=")
            found = []
            for run in (0, 1):
                fits = {contour.variable: poles(contour, image, run) for contour, image in own}
                places = {z: fits[z][0] if z in fits else Poles((far,)) for z, far in self._far.items()}
                found.append(self._summed(formula, places, {z: fit[1] for z, fit in fits.items()}, effort)[0])
            noise = 2 * max(abs(found[0] - found[1]), numbers.epsilon * abs(found[0]))
            return Sum(sum(found) / 2, noise, _WITH_POLES, "rs.draw simulates anything")

        owns = ([*zip(each.contours, each.images, strict=True)] for each in self._integrals)
        pairs = zip(self._limit.results, owns, strict=True)
        return [(on_loops if len(own) <= _MOST_LOOPS else at_poles)(formula, own) for formula, own in pairs]

    def _summed(self, formula: sp.Expr, places: Places, weights: Mapping[sp.Symbol, Any], effort: Effort) -> Any:
        """The sum of the kernel times the `weights` of each variable, and that of their moduli."""
        value, size = self._tables(places, effort)(formula, tuple(weights))
        with effort.numbers.active():
            for coefficients in reversed([*weights.values()]):
                value, size = value @ coefficients, size @ abs(coefficients)
            if not effort.numbers.isfinite(size := np.ravel(size)[0]):
                raise NotComputable("a function of a matrix is too large for a double here: ask for digits=")
        return np.ravel(value)[0], size

    def _tables(self, places: Places, effort: Effort) -> Callable[..., Table]:
        if (key := (effort, *places.values())) not in self._kept:
            self._kept = dict([*self._kept.items()][-_MOST_KEPT:])
            self._kept[key] = cache(Kernels(self._limit, self._given, places, effort).table)
        return self._kept[key]


def _filled(image: sp.Expr, given: Values, effort: Effort) -> sp.Expr:
    """With exact numbers for its parameters."""
    digits = None if effort.numbers is DOUBLES else effort.numbers.digits + 10
    found = {x: evaluate(x, given, digits) for x in image.atoms(ScalarNode)}
    image = image.xreplace({x: exact_value(str(v) if isinstance(v, Digits) else v) for x, v in found.items()})
    return image.xreplace({x: exact_value(given[x]) for x in sp.ordered(image.free_symbols - {EIGENVALUE})})


def _state(value: Any) -> Any:
    """What tells one value from another, and compares with ==."""
    if isinstance(value, Blocks):
        return _state(value.blocks), value.counts
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tolist() if value.dtype == object else value.tobytes()
    return value
