"""Laws as users give them: as text, as a number or as samples."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from .errors import InputError
from .laws import Atoms, Continuous, Law
from .parse import MAX_EXPONENT, UNARY, VARIADIC, Source, exact, shorten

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
    # A singular matrix's zero eigenvalues come out as rounding errors of either sign.
    rounding = 8 * samples.size * np.finfo(float).eps * samples.max()
    if -rounding <= samples.min() < 0:
        samples = np.where(np.abs(samples) <= rounding, 0.0, samples)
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
