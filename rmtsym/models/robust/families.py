"""A family of weights, and its phase diagram."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core import parse
from ...core.errors import InputError
from ...core.law_input import as_law
from ...core.results import Result
from ...core.steps import Steps
from ...core.weights import Weight, read_weight
from .kernel import MAX_STRENGTHS, RobustKernel, non_negative
from .sample import Array

_MAX_VALUES = 2000


def read_family(value: object) -> Weight:
    """A weight with one free parameter, whatever its name."""
    if isinstance(value, Weight):
        names = {str(value.parameter)} if value.parameter else set()
    else:
        words = set(re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*\()", str(value)))
        names = words - {"t", "tau", "E", *parse.CONSTANTS}
    if len(names) != 1:
        found = ", ".join(sorted(names)[:5]) or "none"
        raise InputError(f"a family of weights has one parameter, as in (1+alpha)/(alpha+t); this one has {found}")
    return read_weight(value, names.pop())


@dataclass(frozen=True, repr=False)
class PhaseDiagram(Result):
    """`thresholds[i]` and `alignments[i, j]` belong to `values[i]` of the parameter and to `strengths[j]`."""

    family: Weight
    values: Array
    strengths: Array
    thresholds: Array
    alignments: Array
    _first: RobustKernel

    @property
    def steps(self) -> Steps:
        return self._first.steps

    def __repr__(self) -> str:
        rows, columns = self.alignments.shape
        return f"Phase diagram of {self.family}: {rows} values of {self.family.parameter} by {columns} strengths"

    def latex(self) -> str:
        return rf"\text{{phase diagram of }} {self.family.latex()}"


def phase_diagram(
    family: object, values: ArrayLike, strengths: ArrayLike, texture: object, ratio: object, **scatter: Any
) -> PhaseDiagram:
    """The threshold and the alignment over a grid, in doubles. `scatter`, `direction`, `samples`, `field` and
    `shrinkage` are as in `RobustKernel`."""
    weights, law = read_family(family), as_law(texture, "texture")
    grid = non_negative(strengths, "strengths").ravel()
    if (rows := np.size(values)) > _MAX_VALUES or rows * grid.size > MAX_STRENGTHS:
        raise InputError(
            f"a phase diagram has at most {_MAX_VALUES:,} values of {weights.parameter} and {MAX_STRENGTHS:,} cells, "
            f"not {rows:,} by {grid.size:,}"
        )
    models = [RobustKernel(weights.at(value), law, ratio, **scatter) for value in np.ravel(values)]
    if not models:
        raise InputError(f"values must hold at least one value of {weights.parameter}")
    thresholds = np.array([model.rough("threshold", 0.0) for model in models])
    alignments = np.array([model.alignment(grid) for model in models])
    parameters = np.array([float(model.weight.value) for model in models])  # type: ignore[arg-type]
    return PhaseDiagram(weights, parameters, grid, thresholds, alignments, models[0])
