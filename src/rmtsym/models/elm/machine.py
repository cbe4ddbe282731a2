"""rs.ExtremeLearningMachine: its kernel, its outputs on given data, and its minimal rates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError
from ...core.latex import latex
from ...core.memory import check_size
from ...core.parse import formula, positive
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...numeric.evaluate import evaluate
from ...numeric.real_arrays import real_array
from ...symbolic.activations import a, b, feature_kernel, r, t
from . import theory as names
from .discrimination import Discrimination
from .normality import normality

ACTIVATIONS = {
    "linear": t,
    "relu": sp.Max(0, t),
    "abs": sp.Abs(t),
    "erf": sp.erf(t),
    "sign": sp.sign(t),
    "cos": sp.cos(t),
}


@dataclass(frozen=True, eq=False)
class Outputs:
    """Over the hidden layer: the mean and variance of the output at each new point, and the training MSE."""

    mean: np.ndarray
    variance: np.ndarray
    train_mse: float
    effective_ridge: float

    def test_mse(self, targets: ArrayLike) -> float:
        return float(np.mean((self._targets(targets) - self.mean) ** 2 + self.variance))

    def test_error(self, labels: ArrayLike) -> float:
        """The share of the labels, each 1 or -1, that the sign of the output gets wrong."""
        signs = self._targets(labels)
        if (np.abs(signs) != 1).any():
            raise InputError("labels must be 1 or -1")
        deviations = np.sqrt(2 * self.variance.clip(1e-300))
        return float(DOUBLES.erfc(signs * self.mean / deviations).mean() / 2)

    def _targets(self, targets: ArrayLike) -> np.ndarray:
        return _targets(targets, len(self.mean))


class ExtremeLearningMachine:
    """Ridge regression on the features ``activation(W x)``, where W has independent standard normal entries.

    `activation` is one of linear, relu, abs, erf, sign and cos, a formula in t such as ``"max(t/10, t)"``, or a SymPy
    function. An `intercept` centres the features and the targets on the training set.
    """

    def __init__(self, activation: str | Callable[[sp.Expr], Any] = "relu", intercept: bool = False) -> None:
        self.activation, self.intercept = _read(activation), intercept
        # In the norms a and b of two inputs, and the cosine r of their angle.
        self.kernel = feature_kernel(self.activation)

    def __repr__(self) -> str:
        return f"ExtremeLearningMachine({self.activation}, intercept={self.intercept}): kernel {self.kernel}"

    def latex(self) -> str:
        return rf"\sigma(t) = {latex(self.activation)},\quad k = {latex(self.kernel)}"

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    @property
    def steps(self) -> Steps:
        text = Prose(
            r"By Price's theorem, for inputs of norms $a$ and $b$ whose angle has the cosine $r$, the kernel is"
        )
        return Steps(
            [Step("derived", text, [equation(sp.Symbol("k"), self.kernel)]), *names.theory().steps, normality().step]
        )

    @cached_property
    def discrimination(self) -> Discrimination:
        """The minimal rates and the limiting error on a Gaussian mixture."""
        return Discrimination(self.activation, self.intercept)

    def gram(self, points: ArrayLike, others: ArrayLike | None = None) -> np.ndarray:
        """The kernel between two sets of points, one in each row."""
        left = _points(points)
        right = left if others is None else _points(others)
        if left.shape[1] != right.shape[1]:
            raise InputError(f"the points have {left.shape[1]} and {right.shape[1]} coordinates")
        check_size(len(left) * len(right))
        first, second = np.linalg.norm(left, axis=1)[:, None], np.linalg.norm(right, axis=1)
        cosines = (left @ right.T / (first * second).clip(1e-300)).clip(-1, 1)
        if others is None:
            np.fill_diagonal(cosines, first > 0)
        return self._function(first, second, cosines)

    @cached_property
    def _function(self) -> Callable[..., np.ndarray]:
        return sp.lambdify((a, b, r), self.kernel, "numpy")

    def outputs(self, points: ArrayLike, targets: ArrayLike, x: ArrayLike, neurons: int, ridge: float) -> Outputs:
        """The deterministic equivalent of ``rs.elm_scores`` with the same arguments. Inputs are used as given."""
        inner, across = self.gram(points), self.gram(points, x)
        norms = np.linalg.norm(_points(x), axis=1)
        own, y = self._function(norms, norms, np.sign(norms)), _targets(targets, len(inner))
        level = y.mean() if self.intercept else 0.0
        if self.intercept:
            rows = inner.mean(axis=1, keepdims=True)
            own = own - 2 * across.mean(axis=0) + rows.mean()
            inner, across = (side - rows - side.mean(axis=0) + rows.mean() for side in (inner, across))
        # In the eigenvectors of P, every matrix of the theory is diagonal.
        spectrum, basis = np.linalg.eigh(inner)
        spectrum, y, across = spectrum.clip(0), basis.T @ (y - level), basis.T @ across
        theory = names.theory()
        values = {names.P: spectrum, names.m: positive(neurons, "neurons"), names.gamma: positive(ridge, "ridge")}
        effective = float(evaluate(theory.effective_ridge, values))
        values |= {names.lam: effective, names.G: 1 / (spectrum + effective), names.y: y}
        to_mean, to_variance = evaluate([theory.to_mean, theory.to_variance], values, diagonal=True)
        amplitude, train_mse = evaluate([theory.amplitude, theory.train_mse], values)
        variance = amplitude * (own - to_variance @ across**2).clip(0)
        return Outputs((to_mean * y) @ across + level, variance, train_mse, effective)


def _read(activation: object) -> sp.Expr:
    if isinstance(activation, str):
        known = ACTIVATIONS.get(activation.lower())
        return formula(activation, {"t": t}, "activation") if known is None else known
    try:
        sigma = sp.sympify(activation(t), strict=True)  # type: ignore[operator]
    except (TypeError, sp.SympifyError):
        raise InputError(
            f"an activation is one of {', '.join(ACTIVATIONS)}, a formula in t, or a SymPy function; got {activation!r}"
        ) from None
    if sigma.free_symbols != {t}:
        raise InputError(f"an activation depends on its argument and on nothing else; got {sigma}")
    return sp.nsimplify(sigma, rational=True)


def _points(points: ArrayLike) -> np.ndarray:
    return np.atleast_2d(real_array(points, "the points", 2).astype(float))


def _targets(targets: ArrayLike, count: int) -> np.ndarray:
    values = real_array(targets, "the targets", 1).astype(float)
    if values.shape != (count,):
        raise InputError(f"the targets must be one number for each of the {count} points; got the shape {values.shape}")
    return values
