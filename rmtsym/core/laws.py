"""Descriptions of laws on [0, inf): textures and population spectra. They are integrated and sampled elsewhere."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from .parse import exact
from .text import to_latex


class Law:
    """A probability law on [0, inf)."""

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

    def __repr__(self) -> str:
        return self.text

    def latex(self) -> str:
        return rf"\texttt{{{to_latex(self.text)}}}"

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"


@dataclass(frozen=True, repr=False)
class Continuous(Law):
    """The law of ``scale * X**power``. X is "student" (in absolute value), "gamma" (of unit scale), "lognormal",
    "pareto", "uniform" or "beta"."""

    family: str
    parameters: tuple[sp.Expr, ...]
    scale: sp.Expr = sp.S.One
    power: sp.Expr = sp.S.One
    text: str = field(default="", compare=False)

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
    def zero_mass(self) -> sp.Expr:
        return self.exact_probabilities[0] if self.values[0] == 0 else sp.S.Zero

    def has_moment(self, order: sp.Expr | float) -> bool:
        return bool(order >= 0 or self.values[0] > 0)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atoms) and (self._values, self._masses) == (other._values, other._masses)

    def __hash__(self) -> int:
        return self._hash


def is_law(value: object) -> bool:
    """Whether `value` is a law or one number, and not an array."""
    return not isinstance(value, Sized) or isinstance(value, str | Law) or getattr(value, "ndim", 1) == 0
