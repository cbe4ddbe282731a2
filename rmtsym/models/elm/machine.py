"""rs.ExtremeLearningMachine: its kernel, its outputs on given data, and its minimal rates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...core.activation_values import own_activation
from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.memory import check_size
from ...core.parse import positive
from ...core.results import Result
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Expression
from ...numeric.evaluate import evaluate
from ...numeric.feature_kernel import kernel_values
from ...numeric.real_arrays import real_array
from ...symbolic.activations import OpenKernel, feature_kernel
from . import theory as names
from .discrimination import Discrimination
from .normality import normality

# The share of the outputs' variance by which the next term in the width may move it.
_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Outputs(Result):
    """Over the hidden layer: the mean and variance of the output at each new point, and the training MSE."""

    mean: np.ndarray
    variance: np.ndarray
    train_mse: float
    effective_ridge: float

    def parts(self) -> list[str]:
        fit = f"training MSE {self.train_mse:.4g}, effective ridge {self.effective_ridge:.4g}"
        return [f"Outputs at {len(self.mean)} points: {fit}"]

    def test_mse(self, targets: ArrayLike) -> float:
        return float(np.mean((_targets(targets, len(self.mean)) - self.mean) ** 2 + self.variance))

    def test_error(self, labels: ArrayLike) -> float:
        """The share of the labels, each 1 or -1, that the sign of the output gets wrong."""
        signs = _targets(labels, len(self.mean))
        if (np.abs(signs) != 1).any():
            raise InputError("labels must be 1 or -1")
        deviations = np.sqrt(2 * self.variance.clip(1e-300))
        return float(DOUBLES.erfc(signs * self.mean / deviations).mean() / 2)


class ExtremeLearningMachine(Result):
    """Ridge regression on the features ``activation(W x)``, where W has independent standard normal entries.

    `activation` is a name such as relu, tanh or gelu, a formula in t such as ``"max(-1, min(1, t))"``, or a SymPy
    function. An `intercept` centres the features and the targets on the training set.
    """

    def __init__(self, activation: str | Callable[[sp.Expr], Any] = "relu", intercept: bool = False) -> None:
        self.activation, self.intercept = own_activation(activation), intercept

    @property
    def kernel(self) -> Expression:
        """In the norms a and b of two inputs, and the cosine r of their angle."""
        return feature_kernel(self.activation)

    def __repr__(self) -> str:
        return f"ExtremeLearningMachine({self.activation}, intercept={self.intercept}): kernel {self.kernel}"

    def latex(self) -> str:
        return rf"\sigma(t) = {latex(self.activation)},\quad k = {latex(self.kernel)}"

    @property
    def steps(self) -> Steps:
        start = "For" if isinstance(self.kernel, OpenKernel) else "By Price's theorem, for"
        text = Prose(rf"{start} inputs of norms $a$ and $b$ whose angle has the cosine $r$, the kernel is")
        return Steps(
            [Step("derived", text, [equation(sp.Symbol("k"), self.kernel)]), *names.theory().steps, *normality().steps]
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
        first = np.linalg.norm(left, axis=1)[:, None]
        second = np.linalg.norm(right, axis=1)
        cosines = (left @ right.T / (first * second).clip(1e-300)).clip(-1, 1)
        if others is None:
            np.fill_diagonal(cosines, first > 0)
        return kernel_values(self.activation, first, second, cosines)

    def outputs(self, points: ArrayLike, targets: ArrayLike, x: ArrayLike, neurons: int, ridge: float) -> Outputs:
        """The deterministic equivalent of ``rs.elm_scores`` with the same arguments. Inputs are used as given.

        It is refused where its next term in the number of neurons is not small.
        """
        found, shares = self._outputs(points, targets, x, neurons, ridge)
        _check_width(shares, float(positive(neurons, "neurons")))
        return found

    def limiting_outputs(
        self, points: ArrayLike, targets: ArrayLike, x: ArrayLike, neurons: int, ridge: float
    ) -> Outputs:
        """The formulas of `outputs` at any width, for a study of how they are approached."""
        return self._outputs(points, targets, x, neurons, ridge)[0]

    def _outputs(
        self, points: ArrayLike, targets: ArrayLike, x: ArrayLike, neurons: int, ridge: float
    ) -> tuple[Outputs, np.ndarray]:
        inner, across = self.gram(points), self.gram(points, x)
        norms = np.linalg.norm(_points(x), axis=1)
        own = kernel_values(self.activation, norms, norms, np.sign(norms))
        y = _targets(targets, len(inner))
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
        shares = spectrum / (spectrum + effective)
        return Outputs((to_mean * y) @ across + level, variance, train_mse, effective), shares


def _check_width(shares: np.ndarray, neurons: float) -> None:
    """`shares` are the eigenvalues of P G. The variance divides by m less the sum of their squares, where the mean of
    an inverse Wishart matrix has one less again."""
    used = float(shares @ shares)
    if min(used, 1) > _TOLERANCE * (neurons - used - 1):
        raise NotComputable(
            f"the limit needs more neurons to spare: the fit uses {used:.1f} degrees of freedom of {neurons:g}, so the "
            f"next term may move the variance by over {_TOLERANCE:.0%}. Take more neurons or a larger ridge, or run "
            "the machine itself with rs.elm_scores"
        )


def _points(points: ArrayLike) -> np.ndarray:
    return np.atleast_2d(real_array(points, "the points", 2).astype(float))


def _targets(targets: ArrayLike, count: int) -> np.ndarray:
    values = real_array(targets, "the targets", 1).astype(float)
    if values.shape != (count,):
        raise InputError(f"the targets must be one number for each of the {count} points; got the shape {values.shape}")
    return values
