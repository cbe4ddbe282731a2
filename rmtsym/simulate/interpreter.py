"""Evaluates an expression, as it is written, on sampled arrays. It shares no code with the symbolic engines."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from math import prod
from typing import Any, overload

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from ..core.checks import check, nodes
from ..core.ensembles import RandomMatrix
from ..core.memory import check_size, keep_freed_memory
from ..core.point_mean import with_test_samples
from ..core.samples import Average, SamplePoint
from ..core.scalars import LogDet
from ..core.values import resolve
from ..core.variables import Gaussian, NewPoint, RandomSource, with_class
from .arrays import whole_number
from .batch import Batch
from .sampling import Seed, generator
from .sources import Plan

# A call is worth its overhead at about this many numbers. It is drawn in a few parts, which stay in the cache.
_CALL_ENTRIES, _PARTS = 1_500_000, 6
# The draws of the cheap vectors for each draw of the matrices, in a mean.
_REDRAWS = 16


class Simulator:
    """Draws of several expressions on the same data. Whatever is fixed is computed once, for every call."""

    def __init__(self, expressions: list[object], values: Mapping[Any, Any], given: int | None = None) -> None:
        keep_freed_memory()
        exprs = [check(expression) for expression in expressions]
        whole = check(sp.Expr(*exprs))
        unlabelled = whole.atoms(NewPoint)
        self.expressions = [with_test_samples(with_class(expr, given)) for expr in exprs]
        whole = sp.Expr(*self.expressions)
        self.values = resolve(whole, values)
        new_points = {with_class(point, given) for point in unlabelled}
        self._plan = Plan(self.expressions, self.values, new_points, whole.atoms(SamplePoint))
        self._batches: dict[int, int] = {}

    def batch(self, points: int = 1) -> int:
        """How many replicates make a call worth its overhead, from the memory that a trial one takes."""
        if points not in self._batches:
            trial = Batch(self._plan, 1, points, generator(0))
            trial.results()
            self._batches[points] = max(1, _CALL_ENTRIES // max(trial.entries, 1))
        return self._batches[points]

    def __call__(self, draws: int, seed: Seed = None, points: int | None = None) -> list[np.ndarray]:
        left = whole_number(draws, "draws")
        new = 1 if points is None else whole_number(points, "points")
        shapes = (expr.shape if expr.is_Matrix else () for expr in self.expressions)
        check_size(left * new * sum(prod(map(self.values.size, shape)) for shape in shapes))
        rng, chunks = generator(seed), []
        while left:
            replicates = min(left, 1 + self.batch(new) // _PARTS) if left > 1 else 1
            chunks.append(Batch(self._plan, replicates, new, rng).results())
            left -= replicates
        return [np.concatenate(parts)[:, slice(None) if points else 0] for parts in zip(*chunks, strict=True)]

    def means(self, draws: int, seed: Seed = None) -> list[np.ndarray]:
        """Independent values with the expressions' means. Each averages over the Gaussian vectors that no matrix
        operation holds, such as a regression's noise, and so varies less than a draw at nearly the same cost."""
        if self._averaging is None:
            return self(draws, seed)
        return [values.mean(axis=1) for values in self._averaging(draws, seed, _REDRAWS)]

    @cached_property
    def _averaging(self) -> "Simulator | None":
        whole = sp.Tuple(*self.expressions)
        held = {part for node in nodes(whole) if not _is_cheap(node) for arg in node.args for part in nodes(arg)}
        drawn = {node for node in nodes(whole) if isinstance(node, RandomMatrix) and node not in self.values}
        vectors = {node for node in drawn - held if isinstance(node, Gaussian)}
        if not vectors or all(node.cols == 1 for node in drawn):
            return None
        other = copy(self)
        other._plan, other._batches = Plan(self.expressions, self.values, vectors, self._plan.points), {}
        return other


def _is_cheap(node: sp.Basic) -> bool:
    """Whether a vector among its arguments enters through products with vectors alone."""
    if node.is_Matrix:
        return isinstance(node, sp.MatMul | sp.MatAdd | sp.Transpose)
    return not isinstance(node, LogDet | sp.Determinant | Average | RandomSource)


@overload
def draw(  # type: ignore[overload-overlap]
    expression: list[Any] | tuple[Any, ...],
    values: Mapping[Any, Any],
    draws: int = 1000,
    seed: Seed = None,
    given: int | None = None,
    points: int | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> list[NDArray[Any]]: ...
@overload
def draw(
    expression: object,
    values: Mapping[Any, Any],
    draws: int = 1000,
    seed: Seed = None,
    given: int | None = None,
    points: int | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> NDArray[Any]: ...
def draw(
    expression: object,
    values: Mapping[Any, Any],
    draws: int = 1000,
    seed: Seed = None,
    given: int | None = None,
    points: int | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    """Independent draws of an expression, along the first axis; for a list, joint draws of each.

    `values` are as in `evaluate`, and may also pin a random variable or a sample to an array. `given` is the class of
    the new point. With `points`, a second axis runs over that many new points for each draw of everything else.
    `functions` gives a NumPy function for each symbolic one, by name.
    """
    several = isinstance(expression, list | tuple)
    expressions = list(expression) if isinstance(expression, list | tuple) else [expression]
    results = Simulator(expressions, {**values, **functions} if functions else values, given)(draws, seed, points)
    return results if several else results[0]
