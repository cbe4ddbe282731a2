"""Unbiased estimates for every pair of k classes, which share their sample moments and the traces of those."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from ...core.scalars import dot, tr
from ...models.class_traces import ClassTraces, word_of
from ...numeric.dyson.operands import Operand
from .distances import DISTANCES, kurtosis_bias
from .unbiased import SampleMoments, UnbiasedEstimates, g, mu


class PairEstimates:
    """`pairs` maps the positions of two classes, in either order, to their estimates."""

    def __init__(self, classes: Sequence[np.ndarray], p: int) -> None:
        self.p, self.moments = p, list(map(SampleMoments.of, classes))
        self.sizes = tuple(map(len, classes))
        traces = ClassTraces([x.mean for x in self.moments], [Operand(x.covariance, False) for x in self.moments])
        self.pairs: dict[tuple[int, int], UnbiasedEstimates] = {
            order: _Shared([self.moments[a] for a in order], p, traces, order, place)
            for place, pair in enumerate(traces.pairs)
            for order in (pair, pair[::-1])
        }

    def table(self, formula: sp.Expr, sizes: Sequence[int] | None = None, clip: bool = False) -> np.ndarray:
        """Entry (a, e) is the estimate with a as class 1 and e as class 2. The diagonal is 0."""
        found, sizes = np.zeros((len(self.sizes),) * 2), sizes or self.sizes
        for (a, e), estimates in self.pairs.items():
            found[a, e] = estimates(formula, (sizes[a], sizes[e]), clip)
        return found

    def distances(self) -> dict[str, np.ndarray]:
        """A table of each of the three, unbiased under any law."""
        found = {name: self.table(formula) for name, formula in DISTANCES.items()}
        biases = np.array([kurtosis_bias(self._own(a), 0) for a in range(len(self.sizes))])
        found["trace_dC2"] -= (biases[:, None] + biases) * (1 - np.eye(len(biases)))
        return found

    def products(self) -> np.ndarray:
        """tr C_a C_e."""
        return self.table(tr(g.C1 * g.C2)) + np.diag([self._own(a)(tr(g.C1**2)) for a in range(len(self.sizes))])

    def gaps(self) -> np.ndarray:
        """|mu_a - mu_e|^2."""
        return self.table(dot(mu, mu), clip=True)

    def _own(self, a: int) -> UnbiasedEstimates:
        return self.pairs[a, int(a == 0)]


class _Shared(UnbiasedEstimates):
    def __init__(
        self, classes: Sequence[SampleMoments], p: int, traces: ClassTraces, order: tuple[int, int], place: int
    ) -> None:
        super().__init__(classes, p)
        self._traces, self._letters, self._place = traces, dict(zip((g.C1, g.C2), order, strict=True)), place

    def _evaluate_plain(self, atom: sp.Expr) -> float:
        is_trace, word = word_of(atom, self._letters)
        return float(self._traces.trace(word) if is_trace else self._traces.forms(word)[self._place])
