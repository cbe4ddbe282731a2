"""The moments of LDA's scores for every pair of k classes, from the equivalent that is derived for the first two.

The pooled covariance is the same whichever class is called first, and so is the resolvent R of its equivalent. One
fixed point therefore serves all pairs: another pair only relabels the traces, and solves the linear equations again.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.memory import check_size
from ..core.parse import exact
from ..core.program import Program
from ..core.scalars import Dot, Tr
from ..core.values import Blocks
from ..numeric.dyson.equivalent import Equivalent
from ..numeric.dyson.operands import Operand, combination, simplest
from ..numeric.orthants.law import from_pairs
from .class_traces import ClassTraces, word_of

_RESOLVENT = -1


class AllPairs:
    """`limit` holds the mean of the score in each of the two classes, and its variance for each of the `covariances`.

    With one covariance, the last of three `sizes` stands for all the other classes, whose scatters add up.
    """

    def __init__(self, limit: Equivalent, covariances: Sequence[sp.MatrixExpr], sizes: Sequence[sp.Symbol]) -> None:
        self.limit, self.covariances, self.sizes = limit, list(covariances), list(sizes)
        formulas = sp.Tuple(sp.Tuple(*limit.value), sp.Tuple(*(line.rhs for line in limit.equations)))
        name, self._resolvent = next(line.args for line in limit.definitions if line.lhs.is_Matrix)
        for line in reversed(limit.definitions):
            if not line.lhs.is_Matrix:
                formulas, self._resolvent = (
                    each.xreplace({line.lhs: line.rhs}) for each in (formulas, self._resolvent)
                )
        equations = dict(zip((line.lhs for line in limit.equations), formulas[1], strict=True))
        solved = {unknown: right for unknown, right in equations.items() if self._resolvent.has(unknown)}
        self._parameters = [
            x for x in self._resolvent.free_symbols if x.is_Symbol and not x.is_integer and x not in solved
        ]
        self._linear = [unknown for unknown in equations if unknown not in solved]
        values, rights = sp.Tuple(formulas[0], sp.Tuple(*map(equations.get, self._linear))).xreplace(solved)
        atoms = list(sp.Tuple(values, rights).atoms(Tr, Dot))
        letters = {C: a for a, C in enumerate(covariances)} | {name: _RESOLVENT}
        self._atoms = [word_of(atom, letters) for atom in atoms]
        self._values, self._rights = (Program(each, [*atoms, *sizes, *self._linear]) for each in (values, rights))

    def moments(
        self,
        means: Sequence[Any],
        covariances: Sequence[Any],
        sizes: Sequence[int],
        values: Mapping[Any, Any],
        numbers: Arithmetic,
    ) -> tuple[Any, Any, Any]:
        """The means of the scores in each class, their covariances, and the part of the means that is a bias.

        `values` are those of the first pair, and the other arguments are as `resolve` gives them.
        """
        k, (arrays, weights) = len(sizes), _laid_out([*means, *covariances])
        operands = [simplest(numbers.read(C)) for C in arrays[k:]]
        traces = ClassTraces(
            [numbers.read(mean) for mean in arrays[:k]], [*operands, self._solved(values, operands, numbers)], weights
        )
        first, second = np.transpose(traces.pairs)
        orders = [[*pair, *(a for a in range(k) if a not in pair)] for pair in traces.pairs]
        rows = []
        for pair, order in enumerate(orders):
            letters = [*(order if len(covariances) > 1 else [0]), _RESOLVENT]
            words = [(is_trace, tuple(letters[a] for a in word)) for is_trace, word in self._atoms]
            counts = self.counts([sizes[a] for a in order])
            rows.append([*(traces.trace(x) if is_trace else traces.forms(x)[pair] for is_trace, x in words), *counts])
        own, other, *spreads = self._at(numbers.lift(np.array(rows, dtype=numbers.dtype)).T, numbers)
        behind, bias = (numbers.lift(np.zeros((k, k))) for _ in range(2))
        behind[first, second], behind[second, first] = -own, other
        bias[first, second], bias[second, first] = -(own + other) / 2, (own + other) / 2
        variances = numbers.lift(np.zeros((k, k, k)))
        for pair, order in enumerate(orders):
            variances[order, order[0], order[1]] = [each[pair] for each in spreads]
        return behind, from_pairs(variances + variances.mT), bias

    def counts(self, sizes: Sequence[int]) -> list[int]:
        """The values of `sizes`. Each class that is merged into the last has spent a point on its own mean."""
        last = len(self.sizes) - 1
        return [*sizes[:last], 1 + sum(size - 1 for size in sizes[last:])]

    def _solved(self, values: Mapping[Any, Any], covariances: Sequence[Operand], numbers: Arithmetic) -> Operand:
        root = self.limit.fixed_point(values, None if numbers is DOUBLES else numbers.digits)
        scalars = [*self.sizes, *root, *self._parameters]
        given = [*(values[x.name] for x in self.sizes), *map(str, root.values())]
        given += [values[x.name] for x in self._parameters]
        known = dict(zip(scalars, (exact(x, "a value") for x in given), strict=True))
        terms = [term.as_coeff_mmul() for term in self._resolvent.args[0].args]
        matrices = dict(zip(self.covariances, covariances, strict=True))
        return combination([(numbers.convert(x.xreplace(known)), matrices.get(C.doit())) for x, C in terms]).power(-1)

    def _at(self, inputs: Any, numbers: Arithmetic) -> list[Any]:
        """The right sides of the linear equations, at 0 and along each axis, give their matrix."""
        count = len(self._linear)
        if not count:
            return self._values(numbers, *inputs)
        scale = abs(np.array(self._rights(numbers, *inputs, *[0] * count))).max(axis=0)
        axes = np.eye(count, count + 1, dtype=int)[..., None] * scale
        table = np.moveaxis(np.array(self._rights(numbers, *inputs, *axes)), -1, 0)
        slopes = (table[..., :-1] - table[..., -1:]) / scale[:, None, None]
        unknowns = numbers.solve(np.eye(count, dtype=int) - slopes, table[..., -1:])
        return self._values(numbers, *inputs, *unknowns[..., 0].T)


def _laid_out(values: Sequence[Any]) -> tuple[list[np.ndarray], Any]:
    """Vectors and matrices as arrays. If all are blocks of numbers, an entry stands for as many as its weight."""
    if all(isinstance(value, Blocks) and value.blocks.ndim == 1 for value in values):
        ends = [np.cumsum(list(map(int, value.counts))) for value in values]
        cuts = np.unique(np.concatenate([[0], *ends]))
        arrays = [value.blocks[np.searchsorted(own, cuts[1:])] for value, own in zip(values, ends, strict=True)]
        return arrays, np.diff(cuts)
    return [_written_out(value) if isinstance(value, Blocks) else value for value in values], None


def _written_out(value: Blocks) -> np.ndarray:
    check_size(value.size ** (1 + (value.blocks.ndim == 3)))
    return value.written_out(value.blocks)
