"""The value of a mean over a law, or of one mean inside another: in one number type, or to confirmed digits."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.errors import InputError, NotComputable
from ..core.kinks import indicator
from ..core.laws import Atoms, Continuous, Signed, SpectralLaw
from ..core.mean import Mean
from ..core.named import unfold
from ..core.program import Program, Where
from .charts import chart_of
from .digits import Digits, Effort, confirmed
from .integrands import FARTHEST, Profile, curved_kinks, lines, oscillates, wave_window
from .precision import Multiprecision
from .quadrature import rule, rules

_MOST_NODES = {True: 30_000_000, False: 3_000_000}  # in doubles, and with digits
_LEAST_DOUBLE = -745  # its logarithm
_MOST_EXPONENT = 1_000_000  # of 10, in a mean that becomes a fraction
_MOST_DEGREE = 200  # of a polynomial whose mean is worked out from the moments


def rounded_means(expr: sp.Expr, digits: int) -> sp.Expr:
    """The value of `expr`, as a + b i with decimals a and b."""
    value = evaluate_means(expr, digits)
    if isinstance(value, Digits) and abs(value.decimal.adjusted()) > _MOST_EXPONENT:
        raise NotComputable(f"{expr} is too large or too small to work with: it is about {value:.3g}")
    return sp.Rational(str(value)) if isinstance(value, Digits) else value


@lru_cache(maxsize=256)
def evaluate_means(expr: sp.Expr, digits: int = 15) -> Digits | sp.Expr:
    """The value of `expr`. Its means are split at the kinks of their integrands; one that diverges is refused."""
    if expr.free_symbols:
        raise InputError(f"{min(map(str, expr.free_symbols))} has no value in {expr}")
    means = {mean: _integral(_closed(mean, digits), False) for mean in expr.atoms(Mean) if not mean.free_symbols}
    program = Program([expr], list(means))
    history: list[Any] = []

    def compute(effort: Effort) -> dict[str, Any]:
        (value,) = program(effort.numbers, *(mean.at(effort)[0] for mean in means.values()))
        history.append(abs(value))
        # Each later run reaches twice as far into the tails, which doubles even a logarithmic divergence.
        if not effort.numbers.isfinite(value) or (
            len(history) >= 6 and history[-1] > 1.9 * history[-2] > 3.6 * history[-3]
        ):
            raise _divergent(expr)
        return {str(expr): value.real, f"im({expr})": value.imag}

    real, imaginary = confirmed(compute, digits, max((mean.lost for mean in means.values()), default=0)).values()
    return sp.Rational(str(real)) + sp.I * sp.Rational(str(imaginary)) if imaginary else real


def mean_value(mean: Mean, numbers: Arithmetic) -> Any:
    """The value of a mean that has no free symbol, about as accurate as `numbers` are next to the mean of its size."""
    integral, last = _integral(_closed(mean, numbers.digits), numbers is DOUBLES), None
    for run in range(9):
        total, size = integral.at(Effort(numbers, 0.7 * 2**run, 1.5**run))
        if not numbers.isfinite(size):
            if numbers is not DOUBLES:
                break
            # An overflow, or a node that is rounded onto a singularity.
            is_nested = mean.integrand.has(Mean)
            return complex(mean_value(mean, Multiprecision(16)) if is_nested else rounded_means(mean, 16))
        # Halving the step squares the error, at the least to the power 3/2.
        if last is not None and abs(total - last) <= (1000 * numbers.epsilon) ** (2 / 3) * size:
            return total
        last = total
    raise _divergent(mean)


def _closed(mean: Mean, digits: int) -> Mean:
    """`mean`, with numbers for the means inside it that do not depend on its variable."""
    inner = [part for part in unfold(mean.integrand).atoms(Mean) if not part.free_symbols]
    integrand = unfold(mean.integrand).xreplace({part: rounded_means(part, digits + 20) for part in inner})
    return sp.Expr.__new__(Mean, integrand, *mean.args[1:])


def _divergent(expr: sp.Expr) -> NotComputable:
    return NotComputable(f"{expr} diverges, is not real on the whole law, or depends on tails too remote to reach")


class _Quadrature:
    """A mean in the standard variables of its laws, so that a far location or a tiny scale cancels exactly."""

    def __init__(self, mean: Mean, in_doubles: bool) -> None:
        self._mean, self.lost = mean, 0
        self._laws: dict[sp.Symbol, Any] = {}
        integrand = self._flattened(self._standardised(mean))
        (variable, law), *others = self._laws.items()
        self._exact = None if others else self._from_moments(integrand, variable, law)
        self._profiles: list[Profile] = []
        self._lines, self._kinks = [], []
        if self._exact is not None:
            return
        for axis, its_law in self._laws.items():
            if oscillates(integrand, axis) and not its_law.has_moment(_MOST_DEGREE):
                raise NotComputable(f"{mean} oscillates under a heavy tail, where no quadrature settles")
        nudge = sp.Dummy("nudge")
        plain = integrand.replace(sp.Piecewise, _cases)
        self._program = Program([plain if in_doubles else _guarded(plain, nudge)], [nudge, *self._laws])
        if isinstance(law, Atoms):
            return
        self._lines = lines(integrand, list(self._laws))
        self._kinks = [] if others else curved_kinks(integrand, variable, law)
        self._profiles = [self._along(axis) for axis in range(len(self._laws))]
        if any(profile.diverges for profile in self._profiles):
            raise _divergent(mean)
        if self._kinks and oscillates(integrand, variable):
            lower, upper = wave_window(law)
            if not all(lower <= float(peak) <= upper for peak in self._profiles[0].peaks):
                raise NotComputable(f"{mean} comes from a remote tail, in which the kinks of its wave are not sought")
        is_symmetric = isinstance(law, Signed) and not (others or in_doubles)
        if is_symmetric and integrand.xreplace({variable: -variable}) == -integrand:
            self._exact = sp.S.Zero

    def _standardised(self, mean: Mean) -> sp.Expr:
        law, integrand = mean.law, mean.integrand
        if law is None:
            raise InputError(f"the mean {mean} has no law")
        location, scale, law = (law.location, law.scale, law.standard) if isinstance(law, Signed) else (0, 1, law)
        self.lost += int(sp.log(1 + abs(location / scale), 10).evalf()) if location else 0
        is_standard = law == mean.law
        variable = mean.variable if is_standard and mean.variable.is_real else sp.Dummy(mean.variable.name, real=True)
        self._laws[variable] = law
        return integrand.subs(mean.variable, location + scale * variable)

    def _flattened(self, integrand: sp.Expr) -> sp.Expr:
        """An `integrand` that is linear in means over one further law, as a function of both variables."""
        masks = {mean: sp.Dummy() for mean in integrand.atoms(Mean)}
        if not masks:
            return integrand
        first, polynomial = next(iter(masks)), integrand.xreplace(masks).as_poly(*masks.values())
        is_simple = all(mean.args[1:] == first.args[1:] and not mean.integrand.has(Mean) for mean in masks)
        has_atoms = any(isinstance(law, Atoms | SpectralLaw) for law in (first.law, *self._laws.values()))
        if has_atoms or not is_simple or polynomial is None or polynomial.total_degree() > 1:
            raise NotComputable(
                f"the mean {first} depends on the variable of another mean: that needs two continuous laws, and an "
                "outer integrand that is linear in the inner mean"
            )
        joint = integrand.xreplace({mean: mean.integrand for mean in masks})
        return self._standardised(sp.Expr.__new__(Mean, joint, *first.args[1:]))

    def _from_moments(self, integrand: sp.Expr, variable: sp.Symbol, law: Continuous | Signed) -> sp.Expr | None:
        """Under a signed law a polynomial often has the mean 0, which no quadrature can confirm."""
        if not isinstance(self._mean.law, Signed) or not integrand.is_polynomial(variable):
            return None
        if sum(abs(power.exp) for power in integrand.atoms(sp.Pow) if power.has(variable)) > _MOST_DEGREE:
            return None
        terms = sp.Poly(integrand, variable).terms()
        if not law.has_moment(terms[0][0][0]):
            raise _divergent(self._mean)
        return sp.expand(sp.Add(*(c * law.moment(sp.Integer(k)) for (k,), c in terms)))

    def _along(self, axis: int) -> Profile:
        """In one variable, with the other at a typical value. If that mean diverges, so does the whole."""
        laws = list(self._laws.values())
        if len(laws) == 1:
            return Profile(laws[0], lambda numbers, x: self._program(numbers, 0, x)[0], self._cuts, self.lost)
        other = chart_of(laws[1 - axis], DOUBLES)
        held = float(other.values(np.float64(0.5137 * other.spread)))

        def function(numbers: Arithmetic, x: Any) -> Any:
            return self._program(numbers, 0, *[x, numbers.convert(held)][:: -1 if axis else 1])[0]

        def cuts(numbers: Arithmetic) -> list[Any]:
            rows = (numbers.array(line) for line in self._lines if line[1 + axis])
            return [-(row[0] + row[2 - axis] * held) / row[1 + axis] for row in rows]

        return Profile(laws[axis], function, cuts, self.lost)

    def _cuts(self, numbers: Arithmetic) -> list[Any]:
        """Of the outer variable."""
        straight = [-numbers.convert(line[0]) for line in self._lines if not any(line[2:])]
        return [*straight, *(kink.locate(numbers) for kink in self._kinks)]

    def at(self, effort: Effort) -> tuple[Any, Any]:
        """The mean, and that of the absolute value."""
        numbers = effort.numbers
        if self._exact is not None:
            return numbers.convert(self._exact), abs(numbers.convert(self._exact))
        # A profile along one of two variables does not show where their joint mean lies.
        whole = self._profiles if len(self._laws) == 1 else []
        if any(
            -math.inf < profile.height < (_LEAST_DOUBLE - 50 if numbers is DOUBLES else -FARTHEST) for profile in whole
        ):
            total = size = numbers.convert(0)
        else:
            with numbers.active():
                depth = effort.depth + sum(profile.depth(numbers.digits) for profile in whole)
                total, size = self._sum(effort, depth, [peak for profile in whole for peak in profile.peaks])
                if not size and len(self._laws) > 1:
                    total, size = self._sum(effort, depth - _LEAST_DOUBLE / (numbers.digits * math.log(10)), [])
        if not size and numbers is not DOUBLES and any(profile.height > -math.inf for profile in self._profiles):
            raise NotComputable(f"{self._mean} is not 0, but it comes from an event that is too rare to reach")
        return total, size

    def _sum(self, effort: Effort, depth: float, peaks: list[Any]) -> tuple[Any, Any]:
        numbers, (law, *inner) = effort.numbers, self._laws.values()
        cuts = [*self._cuts(numbers), *peaks]
        outer = rule(law, numbers, cuts, effort.fineness, depth)
        points, weights = [outer.points], outer.weights
        if inner:
            own = [numbers.array(map(numbers.convert, line)) for line in self._lines if line[2]]
            breaks = np.array([-(a + b * outer.points) for a, b, _ in own if a or b]).reshape(-1, len(weights)).T
            if len(weights) ** 2 * (2 + breaks.shape[1]) / (2 + len(cuts)) > _MOST_NODES[numbers is DOUBLES]:
                raise NotComputable(
                    "a mean over two variables does not settle within the limit on its nodes: ask for fewer digits, "
                    "and write each kink with Max, Min, Abs or Heaviside of a linear form"
                )
            found = rules(inner[0], numbers, breaks, effort.fineness, depth)
            points, weights = [outer.points[:, None], found.points], weights[:, None] * found.weights
        terms = self._program(numbers, 4 * numbers.epsilon, *points)[0] * weights
        if numbers is not DOUBLES and not numbers.isfinite(terms.sum()):
            # The last nodes next to a singularity that can be integrated are rounded onto it.
            terms = np.where(numbers.isfinite(terms) | (weights > 1e4 * numbers.epsilon), terms, 0)
        return terms.sum(), abs(terms).sum()


@lru_cache(maxsize=64)
def _integral(mean: Mean, in_doubles: bool) -> Any:
    if isinstance(mean.law, SpectralLaw):
        return mean.law.spectrum.integral(mean, mean.integrand.replace(sp.Piecewise, _cases))
    return _Quadrature(mean, in_doubles)


def _cases(*pairs: sp.Tuple) -> sp.Expr:
    (value, test), *rest = pairs
    return value if test == sp.true else Where(indicator(test), value, _cases(*rest) if rest else sp.nan)


def _guarded(integrand: sp.Expr, nudge: sp.Symbol) -> sp.Expr:
    """Against overflow in a heavy tail, and against a wrong digit on which two runs agree."""

    def without_overflow(argument: sp.Expr) -> sp.Expr:
        """log(1 + exp(u)) is max(u, 0) + log(1 + exp(-|u|))."""
        if not isinstance(power := argument - 1, sp.exp) or power.has(sp.I):
            return sp.log(argument)
        size = sp.Abs(power.exp, evaluate=False)
        return Where(sp.Heaviside(power.exp, 0), power.exp, 0) + sp.log(1 + sp.exp(-size))

    def as_logistic(*factors: sp.Expr) -> sp.Expr:
        """exp(u)/(1 + exp(u)) is 1/(1 + exp(-u))."""
        below = {factor.base for factor in factors if factor.is_Pow and factor.exp.is_negative}
        rising = [factor for factor in factors if isinstance(factor, sp.exp) and 1 + factor in below]
        return sp.Mul(*factors, *((1 + power) / power / (1 + 1 / power) for power in rising))

    def nudged(part: sp.Basic) -> sp.Basic:
        """A constant moves by a few roundings, so that a term which it swallows leaves noise, and not a result, behind.

        A jump stays in its place, where a law may have an atom.
        """
        if part.is_Atom or part.is_number or isinstance(part, sp.Heaviside | sp.sign):
            return part
        args = tuple(map(nudged, part.args))
        moved = part if args == part.args else part.func(*args)
        return moved + nudge * abs(part.as_coeff_Add()[0]) if part.is_Add else moved

    if integrand.has(sp.exp):
        integrand = integrand.replace(sp.log, without_overflow).replace(sp.Mul, as_logistic)
    return nudged(integrand)
