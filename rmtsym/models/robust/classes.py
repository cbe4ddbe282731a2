"""The spikes and eigenspaces of k classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from ...core.steps import Steps
from ...numeric.digits import Digits, Effort, efforts
from ...numeric.precision import Multiprecision
from . import remote
from .evaluation import Evaluator
from .signals import ClassSignal, Means
from .theory import Theory


@dataclass(frozen=True, repr=False)
class Classes:
    """One entry for each non-zero strength, the largest first, and repeated as often as it occurs.

    `overlaps[j]` is the limit of D^(-1/2) J' P J D^(-1/2), where D holds the class sizes, J their indicators, and P
    projects on the whole eigenspace of spike j: when a strength is repeated, no single eigenvector is determined.
    `beside` gives the same for finite samples, if those are to be printed too.
    """

    strengths: tuple[Digits, ...]
    spikes: tuple[Digits, ...]
    alignments: tuple[Digits, ...]
    multiplicities: tuple[int, ...]
    overlaps: tuple[NDArray[np.float64], ...]
    theory: Theory
    beside: Callable[[], dict[int, "Classes"]] = field(default=dict, compare=False)

    @classmethod
    def solve(cls, evaluator: Evaluator, means: Means, digits: int) -> "Classes":
        exact = [entry for entry in means.rows.flat if isinstance(entry, sp.Expr)]
        written = max(17, evaluator.written([*exact, *means.proportions]))
        # Entries of this length cannot cancel any further without cancelling altogether.
        numbers = Multiprecision(4 * written + 60)
        with numbers.active():
            values = means.eigen(numbers)[0]
            resolution = 1e-12 if means.scatter and means.scatter.max_digits else numbers.epsilon * 1e20
            values = values[values > resolution * values[0]]
            spreads = [int(numbers.log(values[0] / value) / 2.3) for value in values]

        rows: list[tuple[Any, ...]] = []
        for index, spread in enumerate(spreads):
            signal = ClassSignal(means, index)
            regime = evaluator.regime(signal, digits, written)
            lost = regime.lost() + spread * (spread > 2)
            strength = evaluator.confirm("strength", partial(_strength, means, index), digits, lost)
            spike, alignment = (
                evaluator.confirm(
                    name, partial(evaluator.quantity, name, signal=signal, isolated=regime.isolated), digits, lost
                )
                for name in ("spike", "alignment")
            )
            space = _eigenspace(
                evaluator, signal, next(efforts(digits + lost + evaluator.weighting.lost)), bool(alignment)
            )
            rows.append((strength, spike, alignment, space.shape[1], float(alignment) * space @ space.T))
        strengths, spikes, alignments, counts, overlaps = (tuple(row[i] for row in rows) for i in range(5))
        return cls(strengths, spikes, alignments, counts, overlaps, evaluator.formulas)

    @property
    def steps(self) -> Steps:
        return self.theory.spike_steps

    def _table(self) -> list[tuple[Any, ...]]:
        return list(zip(self.strengths, self.spikes, self.alignments, strict=True))

    def __repr__(self) -> str:
        rows = [("strength", "spike", "alignment"), *(tuple(map(str, row)) for row in self._table())]
        width = max(len(cell) for row in rows for cell in row)
        table = "\n".join("  ".join(cell.ljust(width) for cell in row).rstrip() for row in rows)
        sampled = [f"At n = {size:,}:\n{classes}" for size, classes in self.beside().items()]
        return "\n\n".join([table, remote.REMARK, *sampled]) if sampled else table

    def latex(self) -> str:
        body = r" \\ ".join(" & ".join(value.latex() for value in row) for row in self._table())
        return (
            rf"\begin{{array}}{{lll}} \text{{strength}} & \text{{spike}} & \text{{alignment}} \\ {body} \end{{array}}"
        )

    def _repr_latex_(self) -> str:
        sampled = (rf" \qquad \text{{at }} n = {size:,}: {classes.latex()}" for size, classes in self.beside().items())
        return f"${self.latex()}{''.join(sampled)}$"


def _strength(means: Means, index: int, effort: Effort) -> Any:
    return means.eigen(effort.numbers)[0][index]


def _eigenspace(evaluator: Evaluator, signal: ClassSignal, effort: Effort, at_spike: bool) -> NDArray[np.float64]:
    """The vectors e that share this signal's eigenvalue, as columns."""
    numbers = effort.numbers
    with numbers.active():
        point = evaluator.branch.spike(effort, signal) if at_spike else None
        values, vectors = signal.means.eigen(numbers, *([point.a, point.z] if point else []))
        own = values[signal.index]
        dense = evaluator.scatter and evaluator.scatter.max_digits
        space: NDArray[np.float64] = vectors[
            :, abs(values - own) <= (1e-12 if dense else 1e4 * numbers.epsilon) * values[0]
        ].astype(float)
    return space
