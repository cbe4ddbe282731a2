"""Concrete classes at any point of the region and any p, and a statistic's finite-p moments there."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import nodes
from ...core.classes import COVARIANCES, MEANS, SampleSize
from ...core.classes import p as dimension
from ...core.entrywise import DiagonalPart
from ...core.kernel import Kernel, kernel_of
from ...core.matrices import Covariance
from ...core.named import unfold
from ...core.samples import Scatter
from ...core.values import Blocks, resolve
from ...numeric.rates.moments import ExpansionMoments
from ...numeric.rates.polynomials import DIGITS, PolyEvaluator
from ...numeric.substitution import Substitution
from ...symbolic.rates.orders.signal_and_noise import ProblemExpansion
from ...symbolic.rates.region import RegionPoint, rational, vanishes
from ...symbolic.rates.results.rates import Rates
from ...symbolic.rates.scalars.kernels import KernelFunction
from ...symbolic.rates.scalars.ring import TooLarge

R = sp.Rational
# Every matrix repeats one 2 x 2 block. C is not isotropic, and the traceless part of dC neither commutes with it nor is
# orthogonal to it, so that a weighted trace tr(C dC) is as large as it can be.
_C = sp.Matrix([[R(3, 2), R(1, 4)], [R(1, 4), R(3, 4)]])
_TRACELESS = sp.Matrix([[R(1, 2), R(1, 6)], [R(1, 6), -R(1, 2)]])
_MEAN = sp.Matrix([1, R(1, 2)])
_DERIVATIVES = (1, -R(1, 2), 1, R(1, 8), R(1, 16), R(1, 64), R(1, 128), R(1, 256), R(1, 512), R(1, 1024), R(1, 2048))
_CHEAP = 40_000


class Family:
    """`constants` gives values for the statistic's own symbols, and `functions` for its symbolic kernels, by name.

    To be compared with a simulation at small p, smooth functions are expanded by up to `extra` degrees more.
    """

    def __init__(self, rates: Rates, constants: Mapping[Any, Any], functions: Mapping[str, Any], extra: int) -> None:
        self.rates, self.constants, self.functions, self.extra = rates, constants, functions, extra
        self.moments, self.concrete = cache(self._moments), cache(self._concrete)

    def _concrete(self, expr: sp.Basic) -> Any:
        """`expr` with a concrete function for each symbolic kernel."""
        for kernel, function in self._kernels.items():
            expr = kernel.substitute(expr, function)
        return unfold(expr)

    @cached_property
    def _kernels(self) -> dict[Kernel, Callable[..., Any]]:
        """By default, a polynomial with the declared orders and every derivative that the leading terms hold."""
        formulas = (self.rates.leading.signal, *self.rates.leading.variances)
        shown = [node.differentiated for formula in formulas for node in nodes(formula) if kernel_of(node)]
        found = {}
        for kernel, curve in self.rates.expansion.lowering.kernels.items():
            orders = (kernel.orders.get(k, 0) for k in range(max([2, *shown]) + 1))
            values = [
                0 if order is None else d * dimension**order for d, order in zip(_DERIVATIVES, orders, strict=False)
            ]
            found[kernel] = self.functions.get(kernel.name) or kernel.polynomial(values, curve.tau_node)
        return found

    @property
    def expansion(self) -> ProblemExpansion:
        """The expansion of the concrete statistic: exact for a polynomial, and otherwise as long as is cheap."""
        return self._expansions[-1]

    @cached_property
    def _expansions(self) -> list[ProblemExpansion]:
        own = self.rates.expansion
        # A concrete kernel makes nothing exact beside another smooth function.
        only_kernels = all(isinstance(curve, KernelFunction) for curve, _ in own.lowering.expanded)
        if own.is_exact or not (self.extra or only_kernels):
            return [own]
        problem = self.rates.problem.changed(self.concrete)
        found = [ProblemExpansion(problem, own.degree) if own.lowering.kernels else own]
        with suppress(TooLarge):
            while not found[-1].is_exact and len(found) <= self.extra and found[-1].work < _CHEAP:
                found.append(ProblemExpansion(problem, found[-1].degree + 1))
        return found

    def has_converged(self, point: RegionPoint, p: int) -> bool:
        """Whether the last degree of the expansion changes the moments little, in this dimension."""
        if self.expansion.is_exact or len(self._expansions) < 2:
            return self.expansion.is_exact
        moments = self.moments(point, p)
        return moments.change(ExpansionMoments(self._expansions[-2], moments.evaluator)) <= 1

    def blocks(self, point: RegionPoint, p: int) -> dict[Any, Any]:
        """A number for each scalar and a block for each matrix."""
        mu, trace, square = (0 if vanishes(x) else _power(p, rational(x)) for x in point[:3])
        gap = trace / sp.S(2 * p) * sp.eye(2) + (0 if point.scalar else _power(square / sp.S(p), R(1, 2))) * _TRACELESS
        mean = mu * _power(p, -R(1, 2)) * _MEAN / 2
        classes = self.rates.problem.classes
        centre, (first, second) = sp.eye(2) if classes.C.is_Identity else _C, COVARIANCES[classes.covariances]
        values = {dimension: p, MEANS[0]: mean, MEANS[1]: -mean}
        values |= {} if first.is_Identity else {first: centre + gap / 2, second: centre - gap / 2}
        own = [node for node in nodes(self.rates.problem.whole) if isinstance(node, sp.Symbol | Covariance)]
        given = {getattr(key, "name", key): value for key, value in self.constants.items()}
        for i, node in enumerate(sorted(set(own) - set(values), key=str)):
            if isinstance(node, SampleSize):
                values[node] = self._size(node, p)
            elif isinstance(node, Covariance):
                values[node] = sp.Matrix([[1 + R(1, i + 2), -R(1, 5)], [-R(1, 5), 1]])
            else:
                values[node] = sp.nsimplify(given.get(node.name, R(3, 5 + i)), rational=True)
        return values

    def _size(self, size: SampleSize, p: int) -> int:
        """Unequal sizes, small enough to simulate, and well above p where a scatter matrix is inverted.

        So they are for a sample's variances, whose inverses have heavy tails and a steep bias in a few points.
        """
        first = 32 if self.rates.expansion.ring.sizes_above_p or self._has_variances else 4
        return round(first * (1 if size.name in ("n1", "m2") else R(3, 2)) * _power(R(p, 8), size.growth))

    @cached_property
    def _has_variances(self) -> bool:
        return any(isinstance(node, DiagonalPart) for node in nodes(self.rates.problem.whole))

    def arrays(self, point: RegionPoint, p: int) -> dict[Any, Any]:
        """The same in doubles, for a simulator."""
        values = self.blocks(point, p)
        for key, block in values.items():
            if isinstance(block, sp.Matrix):
                pattern = np.eye(p // 2) if block.is_square else np.ones((p // 2, 1))
                values[key] = np.kron(pattern, np.array(block, dtype=float))
        return values

    def evaluator(self, point: RegionPoint, p: int) -> Callable[[sp.Expr], sp.Rational]:
        """A function from formulas to their values. A matrix that stands in as fixed gets one of its values."""
        values = {
            key: Blocks([block.tolist() if block.is_square else list(block)], [p // 2])
            if isinstance(block, sp.Matrix)
            else block
            for key, block in self.blocks(point, p).items()
        }
        run = Substitution(resolve(sp.Tuple(*values), values), _digits(p), in_doubles=False)
        return lambda formula: run.scalar(_with_fixed_scatters(formula))

    def _moments(self, point: RegionPoint, p: int) -> ExpansionMoments:
        evaluate = self.evaluator(point, p)
        totals = PolyEvaluator(lambda formula: evaluate(self.concrete(formula)), digits=_digits(p))
        return ExpansionMoments(self.expansion, totals)


def _digits(p: int) -> int:
    """Terms may cancel to a power of p, so the digits grow with those of p."""
    return DIGITS * max(1, p.bit_length() // 96)


@cache
def _with_fixed_scatters(formula: sp.Expr) -> sp.Expr:
    formula = unfold(formula)
    scatters = sorted(formula.atoms(Scatter), key=str)
    # Different multiples, since two sample covariances differ even where the classes do not.
    multiples = {node: node.sample.size * (1 if node.sample.name == "x1" else R(3, 2)) for node in scatters}
    return formula.xreplace({node: multiples[node] * node.sample.population_covariance for node in scatters})


def _power(base: Any, exponent: sp.Rational) -> sp.Rational:
    """A fraction close to the power, so that the classes are exact whatever the exponents."""
    return R(sp.Float(sp.Pow(base, exponent, evaluate=False).evalf(20), 12)) if base else sp.S.Zero
