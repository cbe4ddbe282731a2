"""Laws as users give them: as text, as a number or as samples."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from .errors import InputError
from .laws import NORMAL, Atoms, Continuous, Law, Signed
from .parse import MAX_EXPONENT, UNARY, VARIADIC, Source, exact, shorten

# What users type, and the parameters of each.
SIGNATURES = {
    "normal": ("mean", "deviation"),
    "student": ("degrees",),
    "exponential": ("rate",),
    "gamma": ("shape", "scale"),
    "invgamma": ("shape", "scale"),
    "lognormal": ("mu", "sigma"),
    "pareto": ("shape",),
    "uniform": ("a", "b"),
    "beta": ("a", "b"),
}

_UNIT = Continuous("uniform", (sp.S.Zero, sp.S.One))
_RANGES = {"degrees": (1e-4, 1e12), "shape": (1e-4, 1e12), "mu": (-600, 600), "sigma": (1e-12, 1e3)}


def as_law(value: object, what: str = "law", signed: bool = False) -> Law:
    """A law from text, from a number, or from a one-dimensional array of samples.

    One that takes negative values is refused, unless the caller can use a `signed` law.
    """
    if isinstance(value, Law):
        law = value
    elif isinstance(value, str):
        reader = _Reader(value, what)
        law = reader.law(reader.tree)
    elif isinstance(value, list | tuple) or np.ndim(value) > 0:  # type: ignore[arg-type]
        law = _samples(value, what, signed)
    else:
        point = exact(value, what)
        law = Atoms([point], [1], str(point))
    if not signed and law.is_signed:
        raise InputError(
            f"{what} cannot be negative, but {law} takes values down to {float(law.support[0]):.6g}; "
            "abs(...) or an even power makes a symmetric law non-negative"
        )
    if not signed and isinstance(law, Signed):
        raise InputError(f"{what}: a law can only be multiplied by a positive number or raised to a power; got {law}")
    return law


def _samples(value: Any, what: str, signed: bool) -> Atoms:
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
    if not signed and -rounding <= samples.min() < 0:
        samples = np.where(np.abs(samples) <= rounding, 0.0, samples)
    values, counts = np.unique(samples, return_counts=True)
    return Atoms(values.tolist(), counts.tolist(), f"{samples.size} samples")


class _Reader(Source):
    @property
    def _label(self) -> str:
        text = " ".join(self.text.split())
        return text if len(text) <= 80 else text[:77] + "..."

    def law(self, node: ast.expr, depth: int = 0) -> Law:
        if depth > 20:
            raise self.refusal("it is nested too deeply")
        if not _is_random(node):
            return self._atoms([self.expression(node)], [sp.S.One])

        def inside(part: ast.expr) -> Law:
            return self.law(part, depth + 1)

        match node:
            case ast.Call(func=ast.Name(id="abs"), args=[inner], keywords=[]):
                return self._absolute(inside(inner))
            case ast.Call(func=ast.Name(id="sqrt"), args=[inner], keywords=[]):
                return self._raised(inside(inner), sp.S.Half)
            case ast.Call(func=ast.Name(id="atoms"), keywords=[]):
                return self._listed(node.args)
            case ast.Call(func=ast.Name(id=name)) if name in SIGNATURES:
                return self._family(name, node)
            case ast.Call(func=ast.Name(id=name)) if name not in {"atoms", *UNARY, *VARIADIC}:
                raise self.refusal(f"unknown law {shorten(name)}; the laws are {', '.join(SIGNATURES)} and atoms")
            case ast.UnaryOp(op=ast.USub(), operand=inner):
                return self._affine(inside(inner), -sp.S.One)
            case ast.BinOp(op=op, left=left, right=right) if _is_random(left) != _is_random(right):
                leads = _is_random(left)
                law, number = inside(left if leads else right), self.expression(right if leads else left)
                match op, leads:
                    case ast.Add(), _:
                        return self._affine(law, sp.S.One, number)
                    case ast.Sub(), _:
                        return self._affine(law, sp.S.One, -number) if leads else self._affine(law, -sp.S.One, number)
                    case ast.Mult(), _:
                        return self._affine(law, number)
                    case ast.Div(), _:
                        return self._affine(law if leads else self._raised(law, -sp.S.One), number ** (1 - 2 * leads))
                    case ast.Pow(), True:
                        return self._raised(law, number)
        raise self.refusal("a law can only be multiplied by a number, shifted by one or raised to a power")

    def _affine(self, law: Law, scale: sp.Expr, shift: sp.Expr = sp.S.Zero) -> Law:
        if not scale.is_nonzero:
            raise self.refusal(f"a multiple must be finite and not 0, but it is {scale}")
        if isinstance(law, Atoms):
            return self._atoms([shift + scale * value for value in law.exact_values], law.exact_probabilities)
        assert isinstance(law, Continuous | Signed)
        law = law if isinstance(law, Signed) else Signed(law)
        shift, scale = shift + scale * law.location, scale * law.scale
        if shift == 0 and scale > 0 and not law.symmetric:
            return replace(law.size, scale=exact(scale * law.size.scale, f"the scale of {self.what}"), text=self._label)
        scale = exact(abs(scale) if law.symmetric else scale, f"the scale of {self.what}")
        return replace(law, location=shift, scale=scale, text=self._label)

    def _absolute(self, law: Law) -> Law:
        if isinstance(law, Atoms):
            return self._atoms([abs(value) for value in law.exact_values], law.exact_probabilities)
        if not isinstance(law, Signed) or not law.is_signed:
            return law
        if law.location == 0:
            return self._affine(law.size, abs(law.scale))
        if law.size == _UNIT and sum(law.support) == 0:
            return self._affine(_UNIT, law.support[1])
        raise self.refusal("abs(...) and powers of a law that can be negative need it to be symmetric about 0")

    def _raised(self, law: Law, power: sp.Expr) -> Law:
        if power == 0:
            return self._atoms([sp.S.One], [sp.S.One])
        if law.is_signed and not power.is_Integer:
            raise self.refusal("it can be negative; take abs(...) before a fractional power")
        if isinstance(law, Atoms):
            if not law.has_moment(power):
                raise self.refusal("the atom at 0 has no negative power")
            return self._atoms([self.power(value, power) for value in law.exact_values], law.exact_probabilities)
        law = self._absolute(law) if power.is_even else law
        if not isinstance(law, Continuous):
            raise self.refusal("a law that is shifted or can be negative has no such power; raise the variable to it")
        if abs(law.power * power) > MAX_EXPONENT:
            raise self.refusal(f"the power is too large (an exponent is at most {MAX_EXPONENT:,})")
        scale = exact(self.power(law.scale, power), f"the scale of {self.what}")
        return replace(law, scale=scale, power=law.power * power, text=self._label)

    def _family(self, name: str, node: ast.Call) -> Law:
        names = SIGNATURES[name]
        given = dict(zip(names, node.args, strict=False)) | {str(key.arg): key.value for key in node.keywords}
        if len(node.args) + len(node.keywords) != len(names) or set(given) != set(names):
            raise self.refusal(f"write {name}({', '.join(names)})")
        values = tuple(self.expression(given[key]) for key in names)
        if name == "uniform" and not values[0] < values[1]:
            raise self.refusal("uniform(a, b) needs a < b")
        for key, value in zip(names, values, strict=True):
            if name != "uniform" and key not in ("mu", "mean") and not value > 0:
                raise self.refusal(f"the parameter {key} of {name} must be positive, not {value}")
            least, greatest = _RANGES.get(key, _RANGES["shape"] if name == "beta" else (-np.inf, np.inf))
            if not least <= float(value) <= greatest:
                raise self.refusal(f"the parameter {key} of {name} must lie between {least:g} and {greatest:g}")
        if name == "normal":
            return self._affine(NORMAL, values[1], values[0])
        if name == "uniform" and values[0] < 0:
            return self._affine(_UNIT, values[1] - values[0], values[0])
        if name == "exponential":
            return Continuous("gamma", (sp.S.One,), 1 / values[0], text=self._label)
        if name in ("gamma", "invgamma"):
            return Continuous("gamma", values[:1], values[1], sp.Integer(1 if name == "gamma" else -1), self._label)
        law = Continuous(name, values, text=self._label)
        return Signed(law, True, text=self._label) if name == "student" else law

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
        return Atoms(order, [merged[value] for value in order], self._label)


def _is_random(node: ast.expr) -> bool:
    """Whether `node` calls anything but a function of numbers."""

    calls = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(isinstance(call, ast.Name) and call.id not in UNARY | VARIADIC for call in calls)
