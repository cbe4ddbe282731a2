"""Descriptions of laws on [0, inf): textures and population spectra. They are integrated and sampled elsewhere."""

import ast
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from .errors import InputError
from .parse import MAX_EXPONENT, UNARY, VARIADIC, Source, exact, shorten
from .text import to_latex

# What users type, and the parameters of each.
SIGNATURES = {
    "student": ("degrees",),
    "exponential": ("rate",),
    "gamma": ("shape", "scale"),
    "invgamma": ("shape", "scale"),
    "lognormal": ("mu", "sigma"),
    "pareto": ("shape",),
    "uniform": ("a", "b"),
    "beta": ("a", "b"),
}

_RANGES = {"degrees": (1e-4, 1e12), "shape": (1e-4, 1e12), "mu": (-600, 600), "sigma": (1e-12, 1e3)}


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


def as_law(value: object, what: str = "law") -> Law:
    """A law from text, from a number, or from a one-dimensional array of samples."""
    if isinstance(value, Law):
        return value
    if isinstance(value, str):
        return _Reader(value, what).law()
    if isinstance(value, list | tuple) or np.ndim(value) > 0:  # type: ignore[arg-type]
        return _samples(value, what)
    point = exact(value, what)
    if point < 0:
        raise InputError(f"{what} cannot be negative, but it is {point}")
    return Atoms([point], [1], str(point))


def _samples(value: Any, what: str) -> Atoms:
    try:
        samples = np.asarray(value).astype(float, casting="unsafe" if np.isrealobj(value) else "safe")
    except (TypeError, ValueError):
        raise InputError(f"{what}: samples must be real numbers, not {shorten(value)}") from None
    if samples.ndim != 1 or not samples.size:
        raise InputError(f"{what}: samples must form one non-empty list, not an array of shape {samples.shape}")
    if not np.isfinite(samples).all():
        raise InputError(f"{what}: samples must be finite, but one is {samples[~np.isfinite(samples)][0]}")
    if samples.min() < 0:
        raise InputError(f"{what} cannot be negative, but one sample is {samples.min()}")
    values, counts = np.unique(samples, return_counts=True)
    return Atoms(values.tolist(), counts.tolist(), f"{samples.size} samples")


@dataclass(frozen=True)
class _Signed:
    """A law that takes both signs, known by the law of its absolute value."""

    size: Continuous


class _Reader(Source):
    def law(self) -> Law:
        law = self._law(self.tree)
        if isinstance(law, _Signed):
            raise self.refusal("a Student variable can be negative; use abs(student(1)) or student(1)**2")
        return law

    @property
    def _label(self) -> str:
        text = " ".join(self.text.split())
        return text if len(text) <= 80 else text[:77] + "..."

    def _law(self, node: ast.expr, depth: int = 0) -> Law | _Signed:
        if depth > 20:
            raise self.refusal("it is nested too deeply")
        if not _is_random(node):
            return self._atoms([self.expression(node)], [sp.S.One])
        one = sp.S.One
        match node:
            case ast.Call(func=ast.Name(id="abs"), args=[inner], keywords=[]):
                law = self._law(inner, depth + 1)
                return law.size if isinstance(law, _Signed) else law
            case ast.Call(func=ast.Name(id="sqrt"), args=[inner], keywords=[]):
                scale, power = one, sp.S.Half
            case ast.Call(func=ast.Name(id="atoms"), keywords=[]):
                return self._listed(node.args)
            case ast.Call(func=ast.Name(id=name)) if name in SIGNATURES:
                return self._family(name, node)
            case ast.Call(func=ast.Name(id=name)) if name not in {"atoms", *UNARY, *VARIADIC}:
                raise self.refusal(f"unknown law {shorten(name)}; the laws are {', '.join(SIGNATURES)} and atoms")
            case ast.BinOp(op=ast.Mult(), left=inner, right=other) if not _is_random(other):
                scale, power = self.expression(other), one
            case ast.BinOp(op=ast.Mult() | ast.Div(), left=other, right=inner) if not _is_random(other):
                scale, power = self.expression(other), one if isinstance(node.op, ast.Mult) else -one
            case ast.BinOp(op=ast.Div(), left=inner, right=other) if not _is_random(other):
                scale, power = 1 / self.expression(other), one
            case ast.BinOp(op=ast.Pow(), left=inner, right=other) if not _is_random(other):
                scale, power = one, self.expression(other)
            case ast.UnaryOp(op=ast.USub()):
                raise self.refusal("it cannot be negative")
            case _:
                raise self.refusal("a law can only be multiplied by a positive number or raised to a power")
        if not scale.is_positive:
            raise self.refusal(f"it cannot be negative or infinite, so a multiple must be positive, not {scale}")
        return self._transformed(self._law(inner, depth + 1), scale, power)

    def _transformed(self, law: Law | _Signed, scale: sp.Expr, power: sp.Expr) -> Any:
        if power == 0:
            return self._atoms([scale], [sp.S.One])
        if isinstance(law, _Signed):
            if not power.is_Integer:
                raise self.refusal("a Student variable can be negative; take abs(...) before a fractional power")
            size = self._transformed(law.size, scale, power)
            return size if power.is_even else _Signed(size)
        if isinstance(law, Atoms):
            if not law.has_moment(power):
                raise self.refusal("the atom at 0 has no negative power")
            values = [scale * self.power(value, power) for value in law.exact_values]
            return self._atoms(values, law.exact_probabilities)
        assert isinstance(law, Continuous)
        if abs(law.power * power) > MAX_EXPONENT:
            raise self.refusal(f"the power is too large (an exponent is at most {MAX_EXPONENT:,})")
        scale = exact(scale * self.power(law.scale, power), f"the scale of {self.what}")
        return Continuous(law.family, law.parameters, scale, law.power * power, self._label)

    def _family(self, name: str, node: ast.Call) -> Law | _Signed:
        names = SIGNATURES[name]
        given = dict(zip(names, node.args, strict=False)) | {str(key.arg): key.value for key in node.keywords}
        if len(node.args) + len(node.keywords) != len(names) or set(given) != set(names):
            raise self.refusal(f"write {name}({', '.join(names)})")
        values = tuple(self.expression(given[key]) for key in names)
        if name == "uniform" and values[0] < 0:
            raise self.refusal(f"it cannot be negative, but its lower end is {values[0]}")
        if name == "uniform" and not values[0] < values[1]:
            raise self.refusal("uniform(a, b) needs a < b")
        for key, value in zip(names, values, strict=True):
            if name != "uniform" and key != "mu" and not value > 0:
                raise self.refusal(f"the parameter {key} of {name} must be positive, not {value}")
            least, greatest = _RANGES.get(key, _RANGES["shape"] if name == "beta" else (-np.inf, np.inf))
            if not least <= float(value) <= greatest:
                raise self.refusal(f"the parameter {key} of {name} must lie between {least:g} and {greatest:g}")
        if name == "exponential":
            return Continuous("gamma", (sp.S.One,), 1 / values[0], text=self._label)
        if name in ("gamma", "invgamma"):
            return Continuous("gamma", values[:1], values[1], sp.Integer(1 if name == "gamma" else -1), self._label)
        law = Continuous(name, values, text=self._label)
        return _Signed(law) if name == "student" else law

    def _listed(self, arguments: list[ast.expr]) -> Atoms:
        lists = [node.elts for node in arguments if isinstance(node, ast.List | ast.Tuple) and node.elts]
        if len(lists) != len(arguments) or len(lists) not in (1, 2):
            raise self.refusal("write atoms([values]) or atoms([values], [probabilities]), with at least one value")
        values, *rest = ([self.expression(item) for item in items] for items in lists)
        if not rest:
            return self._atoms(values, [1] * len(values))
        if len(rest[0]) != len(values):
            raise self.refusal(f"it has {len(values)} values but {len(rest[0])} probabilities")
        if any(float(mass) < 0 for mass in rest[0]):
            raise self.refusal("a probability cannot be negative")
        if sp.Add(*rest[0]) != 1:
            raise self.refusal(f"the probabilities must sum to 1, not to {sp.Add(*rest[0])}")
        return self._atoms(values, rest[0])

    def _atoms(self, values: Sequence[sp.Expr], masses: Sequence[Any]) -> Atoms:
        merged: dict[sp.Expr, Any] = {}
        for value, mass in zip(values, masses, strict=True):
            if mass != 0:
                merged[value] = merged.get(value, 0) + mass
        order = sorted(merged, key=lambda value: (float(value), value))
        if order[0] < 0:
            raise self.refusal(f"it cannot be negative, but it takes the value {order[0]}")
        return Atoms(order, [merged[value] for value in order], self._label)


def _is_random(node: ast.expr) -> bool:
    """Whether `node` calls anything but a function of numbers."""

    calls = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(isinstance(call, ast.Name) and call.id not in UNARY | VARIADIC for call in calls)
