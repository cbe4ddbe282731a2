"""The deterministic equivalent of a network.

An output Z v acts as independent noise, plus a multiple of the input of each Z' that v depends on. The multiple is the
trace of the response of v to the output of that Z'. Within one inverse these traces solve its Dyson equation. Between
two groups they solve linear equations, which are the derivatives of the first.
"""

from collections import defaultdict
from fractions import Fraction
from functools import cache

import sympy as sp

from ...core.errors import NotComputable
from ..algebra.words import Letter
from .amplitudes import Amplitudes
from .blocks import Elimination
from .identities import Identities, one_diagonal
from .letters import ONE, Poly, Radicand, add, is_entrywise, scale, shared_start, without_start
from .network import Group, Network, Operator
from .rows import Row, Variable, cancelled, combination, divisor, substituted, summed, times
from .stages import Stages


class Response:
    """The rows of `network` as functions of what enters it. A term of finite rank counts only in their means."""

    def __init__(self, system: Stages, identities: Identities, network: Network) -> None:
        self._system, self._algebra, self._identities, self._network = system, system.algebra, identities, network
        self.start, self._amplitudes = Group(), Amplitudes(system, identities, network.source)
        self._operators = defaultdict[Group, list[Operator]](list)
        self._homes = {x: group for group in network.upstream for x in group.constraints}
        # What enters an output beside the terms from its own group.
        self.ports = {op: Variable(op.output.size) for op in network.operators if not self._is_small(op.output)}
        for op in network.operators:
            self._operators[op.group].append(op)
            self._homes |= {op.output: op.group, self.ports.get(op, op.output): op.group}
        peeled = self._amplitudes.peeled
        self._constraints = {x: peeled(row, x.size) for g in network.upstream for x, row in g.constraints.items()}
        self.inputs = {op: peeled(op.input, op.input_size) for op in network.operators}
        self._solved: dict[tuple[Group, Group | None], dict[Variable, Row]] = {}
        self._traces: dict[tuple[Operator, Operator], sp.Expr] = {}
        self._bulk_letter = cache(self._without_spikes)
        self._local = {group: self._eliminated(group) for group in network.upstream}

    def to(self, row: Row, origin: Group | None) -> Row:
        """The response to the ports of `origin`, or to a large source; with None, that to the small variables."""
        values = {x: self._value(x, origin) for x in row}
        row = row if origin is None else {x: self._bulk(poly) for x, poly in row.items() if values[x]}
        return self._reduced(substituted(self._algebra, row, values))

    def means(self) -> dict[Variable, Poly]:
        """The value of each small variable."""
        small = {x: row for x, row in self._constraints.items() if self._is_small(x)}
        for op in self._network.operators:
            if self._is_small(op.output):
                terms = (times(self._algebra, {(): self._trace(op, f)}, self.inputs[f]) for f in self._paired(op))
                small[op.output] = summed({op.output: {(): sp.S.NegativeOne}}, *terms)
        return self._amplitudes.solution(small, lambda row: self.to(row, None))

    def _is_small(self, variable: Variable) -> bool:
        return variable.size in self._algebra.finite

    def _paired(self, op: Operator) -> list[Operator]:
        """The transposes of `op` that its input may depend on. A trace over a finite dimension is of lower order."""
        name, transposed = op.key  # type: ignore[misc]
        groups = {op.group, *self._network.upstream[op.group]}
        return [f for f in self.ports if f.key == (name, not transposed) and f.group in groups]  # type: ignore[has-type]

    def _trace(self, e: Operator, f: Operator) -> sp.Expr:
        """That of the response of the input of `e` to the output of `f`."""
        if (e, f) not in self._traces:
            if e.group is f.group and (core := e.group.core):
                terms = (a * b * core.trace(i, j) for i, a in e.reads.items() for j, b in f.feeds.items())
                self._traces[e, f] = self._system.plain(sp.Add(*terms))
            else:
                self._values(e.group, f.group)
                self._traces.setdefault((e, f), self._measured(e, f))
        return self._traces[e, f]

    def _measured(self, e: Operator, f: Operator) -> sp.Expr:
        return self._algebra.trace(self.to(self.inputs[e], f.group).get(self.ports[f], {}), e.input_size)

    def _eliminated(self, group: Group) -> dict[Variable, Row]:
        """The large variables of `group` in its ports, in earlier variables and in small ones. Inverses go last."""
        algebra, (inputs, sums) = self._algebra, self._with_sums(group)
        equations: dict[Variable, Row] = {}
        for op in self._operators[group]:
            if op in self.ports:
                own = (f for f in self._paired(op) if f.group is group)
                terms = (times(algebra, {(): self._trace(op, f)}, inputs[f]) for f in own)
                equations[op.output] = summed({self.ports[op]: ONE, op.output: {(): sp.S.NegativeOne}}, *terms)
        equations |= {y: summed(row, {y: {(): sp.S.NegativeOne}}) for y, row in sums.items()}
        last = [x for x in reversed(group.constraints) if not self._is_small(x)]
        equations |= {x: self._constraints[x] for x in last}
        solved: dict[Variable, Row] = {}
        while equations:
            candidates = [x for x, row in equations.items() if x in row]
            if not candidates:
                raise NotComputable("the expression has no limit: it inverts a product of deficient rank")
            x = min(candidates, key=lambda x: (last.index(x) if x in last else -1, any(equations[x][x])))
            row = dict(equations.pop(x))
            inverse = Elimination(algebra, (), self._identities.inverse).pivot_inverse(
                scale(sp.S.NegativeOne, row.pop(x))
            )
            value = {x: self._named(summed(times(algebra, inverse, row)), x)}
            for rows in (equations, solved):
                rows |= {y: self._named(substituted(algebra, row, value), y) for y, row in rows.items() if x in row}
            solved |= value
        return {x: row for x, row in solved.items() if x not in sums}

    def _with_sums(self, group: Group) -> tuple[dict[Operator, Row], dict[Variable, Row]]:
        """The inputs, with a variable for each sum such as A o_1 + B o_2. It needs one resolvent, and they one each."""
        outputs, inputs, sums = (
            {op.output for op in self._operators[group] if op in self.ports},
            {},
            dict[Variable, Row](),
        )
        for op in self._operators[group]:
            row = inputs[op] = self.inputs[op]
            head = shared_start(word for x in row.keys() & outputs for word in row[x])
            own = {x: without_start(poly, head) for x, poly in row.items() if x in outputs}
            if len(own) > 1 and not all(map(is_entrywise, own.values())):
                shares = ((y, combination(own, [known])) for y, known in sums.items())
                y, share = next((each for each in shares if each[1] and divisor(each[1][0]) == 1), (None, None))
                y = y or Variable(head[-1].cols if head else op.input_size)
                sums.setdefault(y, own)
                inputs[op] = {x: poly for x, poly in row.items() if x not in own} | {
                    y: {head: share[0] if share else sp.S.One}
                }
        return inputs, sums

    def _named(self, row: Row, variable: Variable) -> Row:
        row = self._reduced(self._amplitudes.peeled(row, variable.size))
        return {x: self._algebra.abbreviated(one_diagonal(self._algebra, poly)) for x, poly in row.items()}

    def _reduced(self, row: Row) -> Row:
        return {x: short for x, poly in row.items() if (short := self._identities.reduced(poly))}

    def _value(self, variable: Variable, origin: Group | None) -> Row:
        if self._is_small(variable):
            return {variable: ONE} if origin is None else {}
        if variable is self._network.source:
            return {variable: ONE} if origin is self.start else {}
        return self._values(self._homes[variable], origin).get(variable, {})

    def _values(self, group: Group, origin: Group | None) -> dict[Variable, Row]:
        """The variables and the ports of `group`. The traces that link it to `origin` are solved on the way."""
        if (group, origin) in self._solved:
            return self._solved[group, origin]
        upstream, algebra = self._network.upstream, self._algebra
        if origin not in (None, self.start, group) and origin not in upstream[group]:
            return {}
        values: dict[Variable, Row] = {}
        links: dict[tuple[Operator, Operator], sp.Symbol] = {}
        for op in (op for op in self._operators[group] if op in self.ports):
            terms = [{self.ports[op]: ONE}] if group is origin else []
            for f in self._paired(op):
                if f.group is not group and (row := self.to(self.inputs[f], origin)):
                    trace = links.setdefault((op, f), sp.Dummy("x")) if f.group is origin else self._trace(op, f)
                    terms.append(times(algebra, {(): trace}, row))
            values[self.ports[op]] = summed(*terms)
        self._solved[group, origin] = values
        values |= {x: self.to(row, origin) for x, row in self._local[group].items()}
        found = self._system.solve_linear({symbol: self._measured(*pair) for pair, symbol in links.items()})
        self._traces |= {pair: found[symbol] for pair, symbol in links.items()}
        for x, row in values.items():
            filled = {y: cancelled({word: c.xreplace(found) for word, c in poly.items()}) for y, poly in row.items()}
            values[x] = {y: algebra.abbreviated(poly) for y, poly in self._reduced(filled).items()}
        return values

    def _bulk(self, poly: Poly) -> Poly:
        algebra = self._algebra
        poly = algebra.split(poly)[0]
        if not any(isinstance(part.base, Radicand) for word in poly for part in word):
            return poly
        return add(*(algebra.multiply({(): c}, *map(self._bulk_letter, word)) for word, c in poly.items()))

    def _without_spikes(self, part: Letter) -> Poly:
        """The root of a spiked covariance differs from that of its bulk in nothing that a trace sees."""
        if isinstance(part.base, Radicand) and (bulk := self._bulk(part.base.argument)) != part.base.argument:
            return self._algebra.power(bulk, Fraction(part.power))
        return {(part,): sp.S.One}
