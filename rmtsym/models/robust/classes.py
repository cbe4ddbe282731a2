"""The spikes and eigenspaces of k classes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from ...core.results import Grid, Part, Result
from ...core.steps import Steps
from ...numeric.digits import Digits, Effort, efforts
from ...numeric.precision import Multiprecision
from . import remote
from .evaluation import SpikeEvaluator
from .exposition import ExplainedTheory, explained_theory
from .signals import ClassSignal, Means


@dataclass(frozen=True, repr=False)
class ClassSpikes(Result):
    """One entry for each non-zero strength, the largest first, and repeated as often as it occurs.

    `overlaps[j]` is the limit of D^(-1/2) J' P J D^(-1/2), where D holds the class sizes, J their indicators, and P
    projects on the whole eigenspace of spike j: when a strength is repeated, no single eigenvector is determined.
    It is Hermitian if the means or the scatter are complex, for the kernel of the products x_i* x_j.
    `beside` gives the same for finite samples, if those are to be printed too.
    """

    strengths: tuple[Digits, ...]
    spikes: tuple[Digits, ...]
    alignments: tuple[Digits, ...]
    multiplicities: tuple[int, ...]
    overlaps: tuple[np.ndarray, ...]
    theory: ExplainedTheory
    beside: Callable[[], dict[int, "ClassSpikes"]] = field(default=dict, compare=False)

    @classmethod
    def solve(cls, evaluator: SpikeEvaluator, means: Means, digits: int) -> "ClassSpikes":
        exact = [entry for entry in means.rows.flat if isinstance(entry, sp.Expr)]
        written = max(17, evaluator.written([*exact, *means.proportions]))
        # Entries of this length cannot cancel any further without cancelling altogether.
        numbers = Multiprecision(4 * written + 60)
        with numbers.active():
            values = means.eigen(numbers)[0]
            resolution = 1e-12 if evaluator.max_digits else numbers.epsilon * 1e20
            values = values[values > resolution * values[0]]
            spreads = [int(numbers.log(values[0] / value) / 2.3) for value in values]

        rows: list[tuple[Any, ...]] = []
        for index, spread in list(enumerate(spreads))[:: means.copies]:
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
            overlap = means.between_classes(float(alignment) * space @ space.T)
            rows.append((strength, spike, alignment, space.shape[1] // means.copies, overlap))
        strengths, spikes, alignments, counts, overlaps = (tuple(row[i] for row in rows) for i in range(5))
        theory = explained_theory(evaluator.formulas.isotropic, evaluator.field, bool(evaluator.weighting.shrinkage))
        return cls(strengths, spikes, alignments, counts, overlaps, theory)

    @property
    def steps(self) -> Steps:
        return self.theory.spike_steps

    def in_samples(
        self, sizes: remote.AtSampleSizes, means: object, proportions: object, along: object
    ) -> dict[int, "ClassSpikes"]:
        """The same for each size of sample, or nothing if the largest is close to this limit."""
        found = sizes.each(lambda model: model.classes(means, proportions, along=along))
        largest = found.get(remote.SIZES[-1], self)
        spikes = map(partial(remote.differ_visibly, "spike"), self.spikes, largest.spikes)
        alignments = map(partial(remote.differ_visibly, "alignment"), self.alignments, largest.alignments)
        return found if any(spikes) or any(alignments) else {}

    def parts(self) -> Iterable[Part]:
        rows = zip(self.strengths, self.spikes, self.alignments, strict=True)
        yield Grid(("strength", "spike", "alignment"), list(rows))
        if sampled := self.beside():
            yield remote.REMARK
        for size, classes in sampled.items():
            yield from (f"At n = {size:,}:", classes)


def _strength(means: Means, index: int, effort: Effort) -> Any:
    return means.eigen(effort.numbers)[0][index]


def _eigenspace(evaluator: SpikeEvaluator, signal: ClassSignal, effort: Effort, at_spike: bool) -> NDArray[np.float64]:
    """The vectors e that share this signal's eigenvalue, as columns."""
    numbers = effort.numbers
    with numbers.active():
        point = evaluator.branch.solve(effort, signal) if at_spike else None
        values, vectors = signal.means.eigen(numbers, *([point.a, point.z] if point else []))
        resolution = 1e-12 if evaluator.max_digits else 1e4 * numbers.epsilon
        return vectors[:, abs(values - values[signal.index]) <= resolution * values[0]].astype(float)
