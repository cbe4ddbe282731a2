"""Vectors as the solution of linear equations, in which each Gaussian matrix is applied as seldom as it can be.

Z a + Z b is Z (a + b), and Z a is computed once; likewise for an inverse. So the residual of ridge regression is one
vector, whether the estimator was written in its primal or in its dual form.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from graphlib import TopologicalSorter

import sympy as sp

from .core import Core
from .letters import ONE, Poly, scale
from .pencil import Pencil
from .rows import Row, Variable, combination, divisor, summed, times
from .stages import Stages
from .tidy import by_sizes


@dataclass(eq=False)
class Group:
    """Variables that are solved together: those of one outermost inverse, or the output of one other operator."""

    core: Core | None = None
    # For the unknown x of each inverse, outermost first, the row that is 0: h - M x.
    constraints: dict[Variable, Row] = field(default_factory=dict)


@dataclass(eq=False)
class Operator:
    """``output = Z input``, or the same with an inverse. Two operators with one `key` are the same matrix."""

    key: object
    input: Row
    output: Variable
    group: Group
    # For an inverse that is still closed, the pencil of the outermost inverse and its node there.
    inverse: tuple[Pencil, int] | None = None
    # Within a core, the noise edges whose inputs are summed in this one, and those whose outputs it replaces.
    reads: dict[int, sp.Expr] = field(default_factory=dict)
    feeds: dict[int, sp.Expr] = field(default_factory=dict)
    input_size: sp.Expr = sp.S.One
    # The vectors inside a closed inverse are this multiple of those in its core.
    gain: sp.Expr = sp.S.One


class Network:
    """`outputs` has a row for each of `pencils`, applied to the one `source` and divided by `unit`.

    That makes the unknown of (X X'/n + I)^-1 X y/n the estimate itself, wherever the 1/n was written.
    """

    def __init__(self, system: Stages, pencils: Sequence[Pencil]) -> None:
        self._system, self._algebra = system, system.algebra
        self.source = Variable(pencils[0].sizes[1])
        self.operators: list[Operator] = []
        self._opened: list[Group] = []
        self._units: list[sp.Expr] = []
        self.outputs = [self._reader(pencil, 1, self.source, None)(0, range(0)) for pencil in pencils]
        while True:
            while self._merge_inputs() | self._merge_outputs():
                pass
            closed = {op: op.inverse[0].depth(op.inverse[1]) for op in self.operators if op.inverse}
            if not closed:
                break
            # The deepest first, since an inverse that stands outside may recur in them.
            for op in [op for op, depth in closed.items() if depth == max(closed.values())]:
                self._open(op)
        self.upstream = self._upstream()
        self.unit = self._units[0] if self._units else sp.S.One
        for row in self._rows():
            row |= summed({self.source: scale(1 / self.unit, row.get(self.source, {}))})

    def _reader(
        self, pencil: Pencil, start: int, variable: Variable, group: Group | None
    ) -> Callable[[int, Container[int]], Row]:
        """The sum over the edges that leave a node and do not end in a range. The node `start` is `variable`."""
        algebra = self._algebra

        @cache
        def value(node: int) -> Row:
            if node == start:
                return {variable: ONE}
            if node not in pencil.parts and node not in pencil.inverses:
                return leaving(node, range(0))
            outer, first = (pencil, node) if group else (pencil.parts[node], 0)
            row, output = leaving(node, range(node, node + outer.ends[first] - first)), Variable(pencil.sizes[node])
            self.operators.append(Operator(outer.identity(first), row, output, group or Group(), (outer, first)))
            return {output: ONE}

        def leaving(node: int, skipped: Container[int]) -> Row:
            edges = [(j, poly) for (i, j), poly in pencil.fixed.items() if i == node and j not in skipped]
            terms = [times(algebra, poly, value(j)) for j, poly in edges]
            for index, edge in enumerate(pencil.noise):
                if edge.source == node and edge.target not in skipped:
                    # A parameter goes with the input, so that no merger has to divide by it.
                    outer, inner = by_sizes(edge.weight)
                    row = times(algebra, scale(inner, edge.right), value(edge.target))
                    op = Operator((edge.name, edge.transposed), row, Variable(edge.shape[0]), group or Group())
                    op.reads, op.feeds, op.input_size = {index: inner}, {index: outer}, edge.shape[1]
                    self.operators.append(op)
                    terms.append({op.output: scale(outer, edge.left)})
            return summed(*terms)

        return leaving

    def _open(self, op: Operator) -> None:
        """Replace x = M^-1 h by the constraint h - M x = 0."""
        assert op.inverse
        (pencil, node), group = op.inverse, op.group
        self.operators.remove(op)
        if group.core is None:
            group.core = self._system.core(pencil)
            self._opened.append(group)
        outside = set(range(len(pencil.sizes))) - set(range(node, pencil.ends[node]))
        known = len(self.operators)
        inner = self._reader(pencil, node, op.output, group)(node, outside)
        for new in self.operators[known:]:
            new.reads, new.feeds = (
                {k: c * op.gain**side for k, c in shares.items()} for shares, side in ((new.reads, 1), (new.feeds, -1))
            )
            new.gain = op.gain
        group.constraints[op.output] = summed(op.input, inner)

    def _rows(self) -> Iterator[Row]:
        yield from self.outputs
        yield from (op.input for op in self.operators)
        yield from (row for group in self._opened for row in group.constraints.values())

    def _upstream(self) -> dict[Group, set[Group]]:
        """The groups, each after those that it depends on, with all of these."""
        rows = [(op.group, op.output, op.input) for op in self.operators]
        rows += [(group, *constraint) for group in self._opened for constraint in group.constraints.items()]
        homes, before = {variable: group for group, variable, _ in rows}, defaultdict[Group, dict[Group, None]](dict)
        for group, _, row in rows:
            before[group] |= {homes[each]: None for each in row if homes.get(each, group) is not group}
        found: dict[Group, set[Group]] = {}
        for group in TopologicalSorter(before).static_order():
            found[group] = set(before[group]).union(*(found[each] for each in before[group]))
        return found

    def _partners(self, op: Operator) -> list[Operator]:
        """Those that may take over from `op`. Within a core only noise edges merge, so that its traces stay known."""
        same = [other for other in self.operators if other is not op and other.key == op.key]
        if op.group.core:
            return [] if op.inverse else [other for other in same if other.group is op.group]
        return sorted(same, key=lambda other: other.group.core is None)

    def _without_divisors(
        self, found: dict[int, sp.Expr], others: list[Operator], side: int
    ) -> dict[int, sp.Expr] | None:
        """A parameter may be 0, so no merger divides by one. A closed inverse can be rescaled to avoid that."""
        if all(divisor(c) == 1 for c in found.values()):
            return found
        (k, c), *rest = found.items()
        if rest or not (op := others[k]).inverse:
            return None
        gain = divisor(c) ** side
        op.input, op.gain = summed(times(self._algebra, {(): gain}, op.input)), op.gain * gain
        for row in self._rows():
            row |= summed({op.output: scale(1 / gain, row.get(op.output, {}))})
        return {k: c * divisor(c)}

    def _merge_inputs(self) -> bool:
        """Remove the operators whose input is a combination of the inputs of others."""
        merged = False
        for op in self.operators[::-1]:
            others = self._partners(op)
            found = combination(op.input, [other.input for other in others])
            if found is None or any(op.group in self._upstream()[others[k].group] for k in found):
                continue
            if (found := self._without_divisors(found, others, -1)) is None:
                continue
            self.operators.remove(op)
            for row in self._rows():
                if poly := row.pop(op.output, None):
                    _add_to(row, {others[k].output: scale(c, poly) for k, c in found.items()})
            for k, c in found.items():
                if others[k].group is op.group:
                    _add_shares(others[k].feeds, c, op.feeds)
            merged = True
        return merged

    def _merge_outputs(self) -> bool:
        """Remove the operators whose output is used only in a combination with the outputs of others."""
        merged = False
        for op in self.operators[::-1]:
            others, rows = self._partners(op), list(self._rows())

            def uses(each: Operator, rows: list[Row] = rows) -> dict[int, Poly]:
                return {i: row[each.output] for i, row in enumerate(rows) if each.output in row}

            found = combination(uses(op), list(map(uses, others)))
            if found is None or any(others[k].group in self._upstream()[op.group] for k in found):
                continue
            if (found := self._without_divisors(found, others, 1)) is None:
                continue
            for row in rows:
                row.pop(op.output, None)
            self.operators.remove(op)
            for k, c in found.items():
                _add_to(others[k].input, {variable: scale(c, poly) for variable, poly in op.input.items()})
                if others[k].group is op.group:
                    _add_shares(others[k].reads, c, op.reads)
                elif others[k].group.core:
                    self._units.append(-by_sizes(c)[0])
            merged = True
        return merged


def _add_to(row: Row, other: Row) -> None:
    total = summed(row, other)
    row.clear()
    row.update(total)


def _add_shares(shares: dict[int, sp.Expr], factor: sp.Expr, others: dict[int, sp.Expr]) -> None:
    shares.update({index: shares.get(index, sp.S.Zero) + factor * share for index, share in others.items()})
