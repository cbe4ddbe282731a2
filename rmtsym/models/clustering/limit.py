"""The equivalent matrix of one regime, with the values that the classes and the kernel give it."""

from collections.abc import Set
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.variables import GaussianMatrix
from ...numeric.digits import Digits, check_digits
from ...numeric.evaluate import evaluate
from ...numeric.spectra.expression import MatrixSpectrum, spectrum
from ...numeric.spikes.quantities import Spikes
from ...symbolic.kernel_matrices.blocks import A, B, F, S, a, theta, w
from ...symbolic.kernel_matrices.equivalent import KernelEquivalent
from ...symbolic.kernel_matrices.powers import norms
from ...symbolic.kernel_matrices.setting import kappa, mu, n, p, v
from . import definitions
from .classes import TwoClasses

ENDS = {"largest": 1, "least": -1}
Parts = Set[sp.Expr]


class LimitMatrix:
    """`on` and `off` put back or take out parts of the matrix. `spread` is a factor on the variance of the norms."""

    def __init__(
        self,
        equivalent: KernelEquivalent,
        numbers: definitions.KernelValues,
        classes: TwoClasses,
        spread: sp.Expr,
        end: str | None,
    ) -> None:
        self.equivalent = equivalent
        scalars = {name: numbers(name, equivalent) for name in equivalent.blocks.scalars}
        self._zeros = {name for name, value in scalars.items() if value == 0} | (set() if classes.gap2 else {mu})
        if not self.matrix().atoms(GaussianMatrix):
            raise NotComputable(
                "f'(tau) and f''(tau) are both 0, so the expansion has no term that carries the classes"
            )
        # The norms carry the classes only if the traces differ.
        self._zeros |= set() if classes.trace else {F}
        self.has_norms = bool(scalars.get(F))
        self.depends_on_norms = bool(self.matrix().has(S))

        of_means, of_squares, of_norms = (scalars.get(name, 0) for name in (A, B, F))
        weighted = n * kappa * (of_means * classes.gap2 / p + of_norms * norms().gap ** 2)
        # v'Mv. Without it, the end is that to which the means or else the covariances would push an eigenvalue.
        self.signal = classes.number(weighted) + scalars.get(theta, 0)
        self.end = end or ("least" if (self.signal or of_means or of_squares) < 0 else "largest")
        # The least eigenvalues are the largest of minus the matrix. The Wigner part has a symmetric law.
        self.outward = {name: value * (1 if name in (a, w) else ENDS[self.end]) for name, value in scalars.items()}
        self.values = classes.values(spread, self.depends_on_norms) | scalars
        self.deviation = float(numbers(equivalent.variance(spread), equivalent)) ** 0.5

    def matrix(self, on: Parts = frozenset(), off: Parts = frozenset()) -> sp.MatrixExpr:
        return definitions.matrix(self.equivalent, frozenset(self._zeros - on | off))

    def model(self, on: Parts = frozenset(), off: Parts = frozenset()) -> Spikes:
        return definitions.model(self.matrix(on, off))

    def bulk(self) -> MatrixSpectrum:
        return spectrum(self.matrix(off={mu, theta, F}), self.values)

    def has_signal(self, off: Parts = frozenset()) -> bool:
        return bool(self.matrix(off=off).has(v))

    def edge(self, digits: int | None) -> Any:
        signal = theta if theta in self.outward else mu
        return self.eigenvalue(self.model(on=set() if self.has_signal() else {signal}).edge(), digits)

    def alignment(self, digits: int | None, index: int = 0) -> Any:
        return self.number(self.model().overlap(v, index), digits) if self.has_signal() else constant(0, digits)

    def norm_spike(self, digits: int | None) -> Any:
        """With equal traces, the eigenvalue that carries only the norms; None if there is none."""
        if not self.has_norms:
            return None
        model = self.model(on={F}, off={mu, theta})
        place, edge = map(self.number, (model.location(), model.edge()))
        return None if place - edge <= 1e-12 * abs(edge) else self.eigenvalue(model.location(), digits)

    def number(self, quantity: Any, digits: int | None = None) -> Any:
        if digits is not None and self.depends_on_norms:
            raise NotComputable("values at typical norms are no limits, and have no digits; leave out digits")
        return evaluate(quantity, self.values | self.outward, None if digits is None else check_digits(digits))

    def eigenvalue(self, quantity: Any, digits: int | None) -> Any:
        value = self.number(quantity, digits)
        return -value if self.end == "least" and value else value


def constant(value: float, digits: int | None) -> float | Digits:
    return float(value) if digits is None else Digits(str(value))
