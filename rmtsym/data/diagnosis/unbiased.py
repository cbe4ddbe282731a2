"""Unbiased estimates of polynomials in the traces and forms of mu, C1 and C2.

Put the sample moments in place of the true ones in a product of traces, and the moment engine gives its mean as a
combination of such products. They close into a small linear system, whose solution estimates each without bias.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.matrices import vector
from ...core.named import unfold
from ...core.samples import sample
from ...models.mixture import GaussianMixture
from ...numeric.evaluate import evaluate
from ...symbolic.algebra.lowering import lower
from ...symbolic.moments.expectations import expectation

g = GaussianMixture()
mu = vector("mu", g.p)
_ORIGIN = sp.ZeroMatrix(g.p, 1)
_SAMPLES = sample("X1", g.n1, mu, g.C1), sample("X2", g.n2, _ORIGIN, g.C2)
_OBSERVED = {mu: _SAMPLES[0].mean - _SAMPLES[1].mean, g.C1: _SAMPLES[0].covariance, g.C2: _SAMPLES[1].covariance}
Product = tuple[sp.Expr, ...]


def observed(expression: sp.Expr) -> sp.Expr:
    """`expression` with the sample means and covariances in place of the true ones."""
    return expression.xreplace(_OBSERVED)


@cache
def terms(expression: sp.Expr) -> dict[Product, sp.Expr]:
    """The coefficient of each product of traces. Every method commutes with translations, so only mu1 - mu2 counts."""
    polynomial = lower(unfold(expression).xreplace({g.mu1: mu, g.mu2: _ORIGIN}))
    found: dict[Product, sp.Expr] = {}
    for (atoms, _), value in polynomial.terms.items():
        product = tuple(atom.node for atom in atoms if atom.node.has(mu, g.C1, g.C2))
        constants = sp.Mul(*(atom.node for atom in atoms if atom.node not in product))  # such as log(n1 - 1)
        found[product] = found.get(product, 0) + value.expr() * constants
    return found


@cache
def mean_of(product: Product) -> sp.Expr:
    return expectation(observed(sp.Mul(*product)), conditions=False)


def _system(products: list[Product]) -> tuple[list[Product], list[list[sp.Expr]]]:
    for product in products:  # The list grows until the means bring nothing new.
        products += [other for other in terms(mean_of(product)) if other not in products]
    return products, [[terms(mean_of(row)).get(column, sp.S.Zero) for column in products] for row in products]


def estimator(expression: sp.Expr, p: int, n1: int, n2: int) -> sp.Expr:
    """The unbiased statistic itself, with exact coefficients at these sizes."""
    wanted = terms(expression)
    products, system = _system(list(wanted))
    numbers = {g.p: p, g.n1: n1, g.n2: n2}
    matrix = sp.Matrix(system).xreplace(numbers)
    weights = matrix.T.LUsolve(sp.Matrix([sp.S(wanted.get(each, 0)).xreplace(numbers) for each in products]))
    return sp.Add(*(weight * observed(sp.Mul(*each)) for weight, each in zip(weights, products, strict=True)))


@lru_cache(maxsize=1 << 12)
def _number(coefficient: sp.Expr, p: int, n1: int, n2: int) -> float:
    return float(coefficient.xreplace({g.p: sp.S(p), g.n1: sp.S(n1), g.n2: sp.S(n2)}))


class SampleMoments(NamedTuple):
    mean: np.ndarray
    centred: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, points: "np.ndarray | SampleMoments") -> "SampleMoments":
        if isinstance(points, SampleMoments):
            return points
        mean = points.mean(axis=0)
        centred = points - mean
        return cls(mean, centred, centred.T @ centred / (len(points) - 1))


class UnbiasedEstimates:
    """From the samples of two classes, given in any orthonormal basis that holds them. `p` is the true dimension."""

    def __init__(self, classes: Sequence[np.ndarray | SampleMoments], p: int) -> None:
        (first, second), self.centred, self.covariances = zip(*map(SampleMoments.of, classes), strict=True)
        self.p, self.sizes, self.gap = p, tuple(map(len, self.centred)), first - second
        self._known: dict[Product, float] = {(): 1.0}
        self._plain = cache(self._evaluate_plain)

    def __call__(self, expression: sp.Expr, sizes: Sequence[int] | None = None, clip: bool = False) -> float:
        """The estimate, with n1 and n2 at `sizes`. With `clip`, forms in mu are known not to be negative."""
        total = 0.0
        for product, coefficient in terms(expression).items():
            value = self._unbiased(product)
            if clip and any(atom.has(mu) for atom in product):
                value = max(value, 0)
            total += _number(coefficient, self.p, *(sizes or self.sizes)) * value
        return total

    def _unbiased(self, product: Product) -> float:
        if product not in self._known:
            products, system = _system([product])
            matrix = np.array([[_number(entry, self.p, *self.sizes) for entry in row] for row in system])
            plain = [np.prod([self._plain(atom) for atom in each]) for each in products]
            self._known |= dict(zip(products, np.linalg.solve(matrix, plain).tolist(), strict=True))
        return self._known[product]

    def _evaluate_plain(self, atom: sp.Expr) -> float:
        values: dict[Any, np.ndarray] = {mu: self.gap, g.C1: self.covariances[0], g.C2: self.covariances[1]}
        return float(evaluate(atom, {symbol: value for symbol, value in values.items() if atom.has(symbol)}))
