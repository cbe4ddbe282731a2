"""Data whose labels or responses come from one hidden direction."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import sympy as sp

from .errors import InputError
from .law_input import as_law
from .laws import Atoms, Continuous, Law, Signed
from .mean import Mean
from .parse import exact, shorten
from .results import Part, Result
from .types import Expression

Link = Literal["logistic", "sign", "linear"]
_RULES = {
    "logistic": "Pr(y = 1) = 1/(1 + exp(-s - offset))",
    "sign": "y = sign(s + offset + noise)",
    "linear": "y = s + offset + noise",
}


def parameter(value: object, what: str, sign: Literal["positive", "non-negative", "any"] = "any") -> Any:
    """An exact number, a formula in symbols that get their values later, or an array."""
    if isinstance(value, sp.Expr) and value.free_symbols and not value.is_Matrix:
        return value
    if isinstance(value, list | tuple | range) or (hasattr(value, "__array__") and getattr(value, "ndim", 0) > 0):
        found = _array(value, what)
        least = found.min()
    else:
        least = found = exact(value, what)
    if (sign == "positive" and not least > 0) or (sign == "non-negative" and least < 0):
        raise InputError(f"{what} must be {sign}, not {least}")
    return found


def _array(value: Any, what: str) -> np.ndarray:
    """Doubles, unless an entry such as 1/3 is not the decimal that its double prints."""
    given = np.asarray(value, dtype=getattr(value, "dtype", object))
    if not given.size:
        raise InputError(f"{what} is an empty array")
    if given.dtype.kind in "iuf" and np.isfinite(given).all():
        return given.astype(float)
    found = np.frompyfunc(lambda each: exact(each, what), 1, 1)(given)
    return np.asarray(found, float if all(each == exact(float(each)) for each in found.flat) else object)


def moment(law: Law, order: int) -> sp.Expr:
    """The mean of a whole power, exactly. It is infinite where it does not exist."""
    if isinstance(law, Atoms):
        return sp.Add(*(mass * at**order for at, mass in zip(law.exact_values, law.exact_probabilities, strict=True)))
    assert isinstance(law, Continuous | Signed)
    return law.moment(sp.Integer(order)) if law.has_moment(order) else sp.oo


class Teacher(Result):
    """Points x = sqrt(tau) C^(1/2) z with z standard normal, and for each a y that depends on s = x'w0 alone.

    `link` is "logistic", "sign" or "linear". `ratio` is p/n, and `signal` is w0' C w0, the variance of s at tau = 1.
    `noise`, `texture` (tau) and `covariance` (the diagonal of C) are laws. So is `coefficients`, that of the entries of
    sqrt(p) w0, which fixes the signal; by default they are Gaussian. Ratio, signal and offset may be arrays or symbols.
    """

    def __init__(
        self,
        link: Link,
        ratio: object = None,
        signal: object = None,
        offset: object = 0,
        *,
        noise: object = 0,
        coefficients: object = None,
        texture: object = 1,
        covariance: object = 1,
    ) -> None:
        if not isinstance(link, str) or link not in _RULES:
            raise InputError(f"a teacher is {', '.join(map(repr, _RULES))}, not {shorten(link)}")
        self.link = link
        self.ratio = None if ratio is None else parameter(ratio, "the ratio p/n", "positive")
        self.offset = parameter(offset, "the offset")
        self.noise = as_law(noise, "the noise", signed=True)
        self.texture, self.covariance = as_law(texture, "the texture"), as_law(covariance, "the covariance")
        self.coefficients = None if coefficients is None else as_law(coefficients, "the coefficients", signed=True)
        if link == "logistic" and not self.is_noiseless:
            raise InputError("a logistic teacher has its own noise; for another law, give noise= to a sign teacher")
        if self.texture.zero_mass or self.covariance.zero_mass or moment(self.covariance, 1) == sp.oo:
            raise InputError("the texture and the covariance must be positive, and the covariance have a finite mean")
        self.signal = parameter(1 if signal is None else signal, "the signal", "non-negative")
        if self.coefficients is not None:
            implied = moment(self.coefficients, 2) * moment(self.covariance, 1)
            if implied == sp.oo:
                raise InputError(f"the coefficients must have a finite variance, which {self.coefficients} has not")
            if signal is not None and np.any(self.signal != implied):
                raise InputError(f"these coefficients make the signal {implied}, not {signal}; give one of the two")
            self.signal = implied

    @property
    def is_noiseless(self) -> bool:
        """Whether no noise is added to s."""
        return bool(self.noise.zero_mass == 1)

    def chance(self, s: sp.Expr) -> Expression:
        """Pr(y = 1) given x'w0 = `s`. It holds a `Mean` where the noise is neither normal nor discrete."""
        if self.link == "linear":
            raise InputError("a linear teacher gives responses, not labels; take a logistic or a sign teacher")
        s, noise = s + self.offset, self.noise
        if self.link == "logistic":
            return 1 / (1 + sp.exp(-s))
        if isinstance(noise, Atoms):
            atoms = zip(noise.exact_values, noise.exact_probabilities, strict=True)
            return sp.Add(*(mass * sp.Heaviside(s + at) for at, mass in atoms))
        if isinstance(noise, Signed) and noise.is_normal:
            return sp.erfc(-(s + noise.location) / (noise.scale * sp.sqrt(2))) / 2
        epsilon = sp.Symbol("epsilon", real=True)
        return Mean(sp.Heaviside(s + epsilon), epsilon, noise)

    def parts(self) -> Iterable[Part]:
        usual = {
            "ratio": "None",
            "offset": "0",
            "noise": "0",
            "coefficients": "None",
            "texture": "1",
            "covariance": "1",
        }
        shown = {name: getattr(self, name) for name in ("signal", *usual)}
        texts = {name: f"{v.size} values" if isinstance(v, np.ndarray) else str(v) for name, v in shown.items()}
        listed = ", ".join(f"{name} {text}" for name, text in texts.items() if text != usual.get(name))
        return [f"Teacher with {_RULES[self.link]} and s = x'w0: {listed}"]
