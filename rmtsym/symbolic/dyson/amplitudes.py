"""Terms of finite rank in a network. A term u v' x enters as u times an amplitude, and the amplitudes solve a small
linear system. This is Woodbury's identity, with its small matrix kept whole."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import sympy as sp
from sympy.utilities.iterables import strongly_connected_components

from ..algebra.words import Word
from . import blocks
from .identities import Identities
from .letters import ONE, Poly, SmallSystem, add, last_name, scale
from .rows import Row, Variable, cancelled, combination, divisor, substituted, summed, times
from .stages import Stages
from .tidy import by_sizes, determinant

# Up to this many scalar amplitudes are computed by Cramer's rule, and more as unknowns.
_BY_CRAMER = 3


class Amplitudes:
    """The small variables that stand for forms v' x, and for the sums of forms by which a vector is multiplied."""

    def __init__(self, system: Stages, identities: Identities, source: Variable) -> None:
        self._reduced = identities.in_forms
        self._system, self._algebra, self._source = system, system.algebra, source
        self._forms: dict[tuple[Variable, Word], Variable] = {}
        self._amplitudes: dict[Variable, Row] = {}

    def peeled(self, row: Row, size: sp.Expr) -> Row:
        """`row`, whose value has `size` entries, with no large variable under a term of finite rank."""
        finite = self._algebra.finite
        bulk: Row = defaultdict(dict)
        thin: dict[Word, Row] = defaultdict(lambda: defaultdict(dict))
        for x, poly in row.items():
            for word, coefficient in poly.items():
                cuts = [0] if size in finite else [k for k, part in enumerate(word, 1) if part.cols in finite]
                if cuts:
                    thin[word[: cuts[0]]][x][word[cuts[0] :]] = coefficient
                else:
                    bulk[x][word] = coefficient
        terms = (
            times(self._algebra, {head: sp.S.One}, self._amplitude(tail, head[-1].cols if head else size))
            for head, tail in sorted(thin.items(), key=lambda term: last_name(term[0]))
        )
        return summed(bulk, *terms) if thin else row

    def solution(self, others: dict[Variable, Row], mean: Callable[[Row], Row]) -> dict[Variable, Poly]:
        """The values of all small variables. `others` has the rows that are 0 for those of the network itself."""
        defined = {y: mean({x: {word: sp.S.One}}) for (x, word), y in self._forms.items()} | self._amplitudes
        equations = others | {y: summed(row, {y: {(): sp.S.NegativeOne}}) for y, row in defined.items()}
        eliminated = self._eliminate(equations)
        values: dict[Variable, Poly] = {self._source: ONE}
        links = [(x, y) for x, row in equations.items() for y in row if y in equations]
        for component in strongly_connected_components((list(equations), links)):
            block = sorted(component, key=lambda x: x.index)
            rights = [
                self.value({y: poly for y, poly in equations[x].items() if y not in block}, values) for x in block
            ]
            matrix = [[self._reduced(scale(sp.S.NegativeOne, equations[x].get(y, {}))) for y in block] for x in block]
            values |= zip(block, self._solved(matrix, rights), strict=True)
        for x, row in reversed(eliminated.items()):
            values[x] = self._algebra.abbreviated(self.value(row, values))
        return values

    def value(self, row: Row, values: dict[Variable, Poly]) -> Poly:
        return self._reduced(cancelled(add(*(self._algebra.multiply(poly, values[x]) for x, poly in row.items()))))

    def _amplitude(self, row: Row, size: sp.Expr) -> Row:
        """A small row, as a multiple of one variable unless it holds only amplitudes."""
        if all(x is self._source or x in self._amplitudes for x in row):
            return row
        terms = []
        for x, poly in row.items():
            if x.size in self._algebra.finite:
                terms.append({x: poly})
            else:
                terms += [{self._forms.setdefault((x, word), Variable(size)): {(): c}} for word, c in poly.items()]
        row = summed(*terms)
        for x, known in self._amplitudes.items():
            if (found := combination(row, [known])) and divisor(found[0]) == 1:
                return {x: {(): found[0]}}
        self._amplitudes[x := Variable(size)] = row
        return {x: ONE}

    def _eliminate(self, equations: dict[Variable, Row]) -> dict[Variable, Row]:
        """Solve, shortest equation first, for the forms, and for the amplitudes that one other determines."""
        eliminated: dict[Variable, Row] = {}
        while True:
            choices = [
                (
                    len(inner),
                    y in self._amplitudes,
                    -y.index * (y in self._amplitudes),
                    y is not x,
                    -y.index,
                    x.index,
                    x,
                    y,
                )
                for x, row in equations.items()
                for inner in [[y for y in row if y in equations]]
                for y in inner
                if row[y].keys() == {()} and by_sizes(sp.numer(row[y][()]))[1] == 1
                if len(inner) <= 2 or (y is x and x not in self._amplitudes)
            ]
            if not choices:
                return eliminated
            *_, x, y = min(choices)
            row = dict(equations.pop(x))
            eliminated[y] = summed(times(self._algebra, {(): -1 / row.pop(y)[()]}, row))
            if y is not x:
                equations[x] = equations.pop(y)
            equations |= {z: substituted(self._algebra, row, {y: eliminated[y]}) for z, row in equations.items()}

    def _solved(self, matrix: Sequence[Sequence[Poly]], rights: Sequence[Poly]) -> list[Poly]:
        algebra, system, places = self._algebra, self._system, range(len(rights))
        if not any(rights):
            return list(rights)
        if len(rights) == 1 or any(word for row in (*matrix, rights) for poly in row for word in poly):
            entries = {(i, j): matrix[i][j] for i in places for j in places if matrix[i][j]}
            inverse = blocks.Elimination(algebra, ()).inverse(entries, places)
            found = blocks.product(algebra, inverse, {(i, 0): poly for i, poly in enumerate(rights)})
            polys = [cancelled(found.get((i, 0), {})) for i in places]
            return [{word: system.named(c) for word, c in poly.items()} for poly in polys]
        *rows, column = (tuple(system.tidy(poly.get((), sp.S.Zero)) for poly in row) for row in (*matrix, rights))
        small = SmallSystem(tuple(rows), column)
        if small not in system.small:
            system.small[small] = self._by_cramer(small) if len(rows) <= _BY_CRAMER else self._as_unknowns(small)
        return [{(): symbol} for symbol in system.small[small]]

    def _by_cramer(self, small: SmallSystem) -> list[sp.Symbol]:
        name, found = self._algebra.symbol, []
        whole = determinant(small.matrix, name)
        for k in range(len(small.right)):
            rows = [[*row[:k], right, *row[k + 1 :]] for row, right in zip(small.matrix, small.right, strict=True)]
            found.append(self._algebra.fresh(determinant(rows, name) / whole))
        return found

    def _as_unknowns(self, small: SmallSystem) -> list[sp.Symbol]:
        symbols = [sp.Dummy("x") for _ in small.right]
        gaps = (
            right - sp.Add(*map(sp.Mul, row, symbols)) for row, right in zip(small.matrix, small.right, strict=True)
        )
        self._system.add_linear({symbol: symbol + gap for symbol, gap in zip(symbols, gaps, strict=True)})
        return symbols
