"""Descriptions of probability laws. They are integrated and sampled elsewhere."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from .parse import exact
from .results import Result
from .text import to_latex


class Law(Result):
    """A probability law on the real line."""

    text: str

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        """The least and the greatest value, exactly."""
        raise NotImplementedError

    @property
    def zero_mass(self) -> sp.Expr:
        """The probability of the value 0."""
        return sp.S.Zero

    def has_moment(self, order: sp.Expr | float) -> bool:
        """Whether the mean of ``X**order`` is finite."""
        raise NotImplementedError

    @property
    def is_signed(self) -> bool:
        """Whether it takes negative values."""
        return bool(self.support[0] < 0)

    def __repr__(self) -> str:
        return self.text

    def latex(self) -> str:
        return rf"\texttt{{{to_latex(self.text)}}}"


@dataclass(frozen=True, repr=False)
class Continuous(Law):
    """The law of ``scale * X**power``, on [0, inf). X is "student" (in absolute value), "gamma" (of unit scale),
    "lognormal", "pareto", "uniform" or "beta"."""

    family: str
    parameters: tuple[sp.Expr, ...]
    scale: sp.Expr = sp.S.One
    power: sp.Expr = sp.S.One
    text: str = field(default="", compare=False)
    is_signed = False

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        bounded = {"pareto": (sp.S.One, sp.oo), "uniform": self.parameters, "beta": (sp.S.Zero, sp.S.One)}
        ends = bounded.get(self.family, (sp.S.Zero, sp.oo))
        lower, upper = ends if self.power > 0 else (sp.oo if end == 0 else 1 / end for end in reversed(ends))
        return self.scale * lower ** abs(self.power), self.scale * upper ** abs(self.power)

    @property
    def moment_range(self) -> tuple[sp.Expr, sp.Expr]:
        """The moments that exist are those whose order lies strictly between these two."""
        first = self.parameters[0]
        orders = {
            "student": (-1, first),
            "gamma": (-first, sp.oo),
            "lognormal": (-sp.oo, sp.oo),
            "pareto": (-sp.oo, first),
            "uniform": (-1 if first == 0 else -sp.oo, sp.oo),
            "beta": (-first, sp.oo),
        }[self.family]
        least, greatest = sorted(order / self.power for order in orders)
        return least, greatest

    def has_moment(self, order: sp.Expr | float) -> bool:
        least, greatest = self.moment_range
        return bool(least < order < greatest)

    def moment(self, order: sp.Expr) -> sp.Expr:
        """The mean of a power, exactly. It must exist."""
        a, b, k = self.parameters[0], self.parameters[-1], order * self.power
        match self.family:
            case "student":
                moment = a ** (k / 2) * sp.gamma((k + 1) / 2) * sp.gamma((a - k) / 2) / sp.gamma(a / 2) / sp.sqrt(sp.pi)
            case "gamma":
                moment = sp.rf(a, k)
            case "lognormal":
                moment = sp.exp(k * a + (k * b) ** 2 / 2)
            case "pareto":
                moment = a / (a - k)
            case "uniform":
                moment = (sp.log(b / a) if k == -1 else (b ** (k + 1) - a ** (k + 1)) / (k + 1)) / (b - a)
            case _:
                moment = sp.rf(a, k) / sp.rf(a + b, k)
        return self.scale**order * moment

    def pdf(self, point: sp.Expr) -> sp.Expr:
        """The density at a `point` inside the support. Large shapes stay in logarithms."""
        x = (point / self.scale) ** (1 / self.power)
        a, b = self.parameters[0], self.parameters[-1]
        log_gamma, exp = partial(sp.loggamma, evaluate=False), partial(sp.exp, evaluate=False)
        match self.family:
            case "student":
                constant = 2 * exp(log_gamma((a + 1) / 2) - log_gamma(a / 2)) / sp.sqrt(a * sp.pi)
                density = constant * (1 + x**2 / a) ** (-(a + 1) / 2)
            case "gamma":
                density = exp((a - 1) * sp.log(x) - x - log_gamma(a))
            case "lognormal":
                density = sp.exp(-((sp.log(x) - a) ** 2) / (2 * b**2)) / (x * b * sp.sqrt(2 * sp.pi))
            case "pareto":
                density = a / x ** (a + 1)
            case "uniform":
                density = 1 / (b - a)
            case _:
                constant = log_gamma(a + b) - log_gamma(a) - log_gamma(b)
                density = exp((a - 1) * sp.log(x) + (b - 1) * sp.log(1 - x) + constant)
        return density * x / (abs(self.power) * point)


@dataclass(frozen=True, repr=False)
class Signed(Law):
    """The law of ``location + scale * X``. X has the law `size`, times a fair sign if it is `symmetric`.

    The symmetric X are the standard normal and Student's. Only the others may have a negative scale.
    """

    size: Continuous
    symmetric: bool = False
    location: sp.Expr = sp.S.Zero
    scale: sp.Expr = sp.S.One
    text: str = field(default="", compare=False)

    @property
    def standard(self) -> "Continuous | Signed":
        """The law of X."""
        return Signed(self.size, True) if self.symmetric else self.size

    @property
    def is_normal(self) -> bool:
        return self.symmetric and self.size == NORMAL.size

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        ends = (-sp.oo, sp.oo) if self.symmetric else self.size.support
        lower, upper = sorted(self.location + self.scale * end for end in ends)
        return lower, upper

    def has_moment(self, order: sp.Expr | float) -> bool:
        """Only whole orders count: other powers of a negative number are not real, or have a pole at 0."""
        return bool(order >= 0 and order == int(order)) and self.size.has_moment(order)

    def moment(self, order: sp.Expr) -> sp.Expr:
        """The mean of a power, exactly. It must exist."""
        powers = map(sp.Integer, range(0, int(order) + 1, 2 if self.symmetric else 1))
        terms = ((k, sp.binomial(order, k) * self.location ** (order - k) * self.scale**k) for k in powers)
        return sp.Add(*(factor * self.size.moment(k) for k, factor in terms if factor != 0))


# Half the square of a standard normal number has the law gamma(1/2).
NORMAL = Signed(Continuous("gamma", (sp.S.Half,), sp.sqrt(2), sp.S.Half), True, text="normal(0, 1)")


class Atoms(Law):
    """Finitely many values, sorted and distinct. Samples stay floats until their exact values are asked for."""

    def __init__(self, values: Sequence[Any], masses: Sequence[Any], text: str) -> None:
        self._values, self._masses, self.text = tuple(values), tuple(masses), text
        self._hash = hash((self._values, self._masses))

    @cached_property
    def values(self) -> NDArray[np.float64]:
        return np.array([float(value) for value in self._values])

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        masses = np.array([float(mass) for mass in self._masses])
        return masses / masses.sum()

    @cached_property
    def exact_values(self) -> tuple[sp.Expr, ...]:
        return tuple(sp.Rational(repr(value)) if isinstance(value, float) else value for value in self._values)

    @cached_property
    def exact_probabilities(self) -> tuple[sp.Expr, ...]:
        total = sp.S(sum(self._masses))
        shares = {mass: mass / total for mass in set(self._masses)}
        return tuple(shares[mass] for mass in self._masses)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return exact(self._values[0]), exact(self._values[-1])

    @property
    def is_signed(self) -> bool:
        return bool(self._values[0] < 0)

    @property
    def zero_mass(self) -> sp.Expr:
        return sp.Add(*(self.exact_probabilities[k] for k in np.flatnonzero(self.values == 0)))

    def has_moment(self, order: sp.Expr | float) -> bool:
        return bool(order >= 0 or self.values.all())

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atoms) and (self._values, self._masses) == (other._values, other._masses)

    def __hash__(self) -> int:
        return self._hash


def is_law(value: object) -> bool:
    """Whether `value` is a law or one number, and not an array."""
    return not isinstance(value, Sized) or isinstance(value, str | Law) or getattr(value, "ndim", 1) == 0


@dataclass(frozen=True, repr=False)
class SpectralLaw(Law):
    """A limiting `spectrum`, as the law of a mean. Its ends are known in doubles."""

    spectrum: Any
    text = "a limiting spectrum"

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        ends = [*np.ravel(self.spectrum.support()), *(place for place, _ in self.spectrum.atoms())]
        return sp.Float(min(ends)), sp.Float(max(ends))
