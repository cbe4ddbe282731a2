"""What the two kernel classifiers share: from a leading score to its moments and errors on given classes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import ndtr

from ...core.errors import InputError, NotComputable
from ...core.kernel import Kernel
from ...core.scalars import Dot, Tr, dot
from ...core.steps import Steps
from ...numeric.evaluate import evaluate
from ...symbolic.rates.entry import rates
from ...symbolic.rates.regime import Formulas
from ...symbolic.rates.result import Rates
from ..mixture import GaussianMixture

# The order of f'(tau) in each regime: 1, zero, and 1/sqrt(p).
_SLOPES = {1: {}, 2: {1: None}, 3: {1: -sp.S.Half}}
_NODES = 151


class Prediction(NamedTuple):
    """For a new point of each class: the mean and the deviation of its score, and the error at threshold 0."""

    means: tuple[float, ...]
    deviations: tuple[float, ...]
    errors: tuple[float, ...]

    @property
    def error(self) -> float:
        return sum(self.errors) / 2


class KernelClassifier:
    """A method with the kernel f(|x - z|^2 / p). In `regime` 1, 2 or 3, f'(tau) is of order 1, 0 or 1/sqrt(p)."""

    def __init__(self, regime: int = 1, *, equal_norms: bool = False) -> None:
        if regime not in _SLOPES:
            raise InputError(f"regime is 1 (f'(tau) of order 1), 2 (zero) or 3 (of order 1/sqrt p); got {regime!r}")
        self.regime, self.mixture = regime, GaussianMixture(equal_norms=equal_norms)
        self.kernel = Kernel("f", _SLOPES[regime])

    def score(self, f: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        """The leading term of the method's statistic with the kernel `f`. Positive means class 1."""
        return self._score(lambda x, z: f(dot(x - z, x - z) / self.mixture.p))

    def _score(self, affinity: Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]) -> sp.Expr:
        raise NotImplementedError

    @property
    def reduction(self) -> Steps:
        """How the algorithm comes down to `score`."""
        raise NotImplementedError

    @cached_property
    def rates(self) -> Rates:
        return rates(self.score(self.kernel))

    @property
    def steps(self) -> Steps:
        return Steps([*self.reduction, *self.rates.steps])

    def latex(self) -> str:
        return self.rates.latex()

    def _repr_markdown_(self) -> str:
        return self.rates._repr_markdown_()

    def __repr__(self) -> str:
        data = "equal-norm" if self.mixture.equal_norms else "raw"
        return f"{type(self).__name__}, regime {self.regime}, {data} data\n{self.rates}"

    @cached_property
    def formulas(self) -> Formulas:
        """The leading terms. Where f'(tau) vanishes, they are those for a bounded |mu| and any covariances."""
        if self.regime == 1:
            return self.rates
        shape: dict[str, object] = {"trace_dC2": self.rates.minimal["trace_dC2"]}
        points: list[dict[str, object]] = [shape | {"norm_mu": 0}, {"trace_dC2": 1}]
        if not self.mixture.equal_norms:
            points += [shape | {"norm_mu": 0, "trace_dC": 0}, shape | {"trace_dC": self.rates.minimal["trace_dC"]}]
        return self.rates.near(*points)

    def derivative(self, k: int) -> sp.Expr:
        """The k-th derivative of the kernel at tau, as it stands in the formulas."""
        return self.kernel.derivative(k)(self.rates.tau)

    def predict(self, classes: Any, kernel: Sequence[Any] | Callable[[sp.Expr], Any]) -> Prediction:
        """The limiting moments and errors on `classes`, an ``rs.Mixture``.

        `kernel` is a function of a SymPy expression, or the list f(tau), f'(tau), f''(tau), ...
        """
        formulas, number = self.formulas, self._numbers(classes, kernel)
        if formulas.means is None or formulas.given_norm is None:
            raise NotComputable("the score is not Gaussian, even given the norm of the new point")
        means = tuple(float(number(mean)) for mean in formulas.means)
        z, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        errors = []
        for sign, mean, law in zip((1, -1), means, formulas.given_norm, strict=True):
            shift, variance = (np.polyval(_coefficients(number(part), formulas.z), z) for part in law)
            if not (variance > 0).all():
                raise NotComputable("the score has no noise at leading order: f'(tau) or f''(tau) must not be zero")
            errors.append(float(weights @ ndtr(-sign * (mean + shift) / np.sqrt(variance)) / weights.sum()))
        return Prediction(means, tuple(float(number(x)) ** 0.5 for x in formulas.variances), tuple(errors))

    def _numbers(self, classes: Any, kernel: Any) -> Callable[[sp.Expr], sp.Expr]:
        """A function that puts the classes and the kernel into a formula."""
        g, tau = self.mixture, self.rates.tau
        if not all(hasattr(classes, name) for name in ("means", "covariances", "sizes")):
            raise InputError(f"the classes are an rs.Mixture; got {type(classes).__name__}")
        assert tau is not None
        symbols = (g.mu1, g.mu2, g.C1, g.C2, g.n1, g.n2, g.p)
        values = dict(zip(symbols, (*classes.means, *classes.covariances, *classes.sizes, classes.p), strict=True))
        function = kernel if callable(kernel) else self.kernel.polynomial(kernel, tau)

        def number(formula: sp.Expr) -> sp.Expr:
            formula = self.kernel.substitute(formula, function)
            known = sorted(formula.atoms(Tr, Dot, type(tau)) | (formula.atoms(sp.Symbol) & values.keys()), key=str)
            return formula.xreplace(dict(zip(known, map(sp.Float, evaluate(known, values)), strict=True)))

        return number


def _coefficients(polynomial: sp.Expr, z: sp.Symbol) -> list[float]:
    return [float(coefficient) for coefficient in sp.Poly(polynomial, z).all_coeffs()]
