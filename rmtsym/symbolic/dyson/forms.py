"""The limits of traces and of inner products, from the response of their network.

The inner product of two vectors is that of their means, plus the noise that they share. The noise of Z v has the
variance |v|^2, so the inner products of the inputs solve a linear system, whose matrix is the Jacobian of the Dyson
equation. The two halves of a form stay apart, and so a squared error remains a sum of squares.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate, takewhile

import sympy as sp

from ...core.checks import is_random
from ...core.ensembles import Gram, ensemble_of
from ...core.reality import is_real
from ...core.scalars import product
from ..algebra.words import Letter, Word, join, transpose
from . import haar
from .finite_rank import flattened, transposed
from .identities import Identities
from .letters import Entrywise, Fixed, Poly, add, embedding, key, last_name, shared_start, without_start
from .network import Network, Operator
from .pencil import Pencil, as_factors
from .response import Response
from .rows import Row, cancelled, content, summed, times
from .stages import Stages
from .tidy import lowest, size

# A longer sum of vectors gets a name, or its square would be multiplied out.
_MOST_VECTORS = 12


def large_trace(system: Stages, identities: Identities, pencil: Pencil) -> sp.Expr:
    """Of a matrix that has no term of finite rank between its inverses."""
    network = Network(system, [pencil])
    response = Response(system, identities, network)
    poly = response.to(network.outputs[0], response.start).get(network.source, {})
    return network.unit * system.algebra.trace(poly, network.source.size)


def halves(matrix: sp.MatrixExpr) -> tuple[sp.Expr, sp.MatrixExpr, sp.MatrixExpr]:
    """A small matrix as s L' R, with about as much of its randomness in L as in R."""
    scale, written = flattened(matrix)
    factors = []
    for factor in written:
        is_power = isinstance(factor, sp.MatPow) and factor.exp.is_Integer and factor.exp != -1 and is_random(factor)
        factors += as_factors(factor)[1] if is_power or isinstance(ensemble_of(factor), Gram) else [factor]
    weights = [0, *accumulate(_weight(factor) for factor in factors)]
    cut = min(range(len(weights)), key=lambda k: (abs(2 * weights[k] - weights[-1]), abs(2 * k - len(factors))))
    if len(factors) > 2 and sum(factor.has(sp.Inverse) and is_random(factor) for factor in factors) == 1:
        # An estimator Q X y stays whole, so that its X merges with those in Q.
        cut = 1 if _weight(factors[0]) <= _weight(factors[-1]) else len(factors) - 1
    left, right = [transposed(factor) for factor in factors[:cut][::-1]], factors[cut:]
    return scale, *(product(side) if side else sp.Identity(matrix.rows) for side in (left, right))


def _weight(expr: sp.Basic) -> int:
    if not is_random(expr):
        return 0
    is_compound = isinstance(expr, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose)
    return sum(_weight(arg) for arg in expr.args if arg.is_Matrix) if is_compound else 1


class InnerProducts:
    """`value` is tr(L' R), for the two matrices of a few columns that have these `pencils`."""

    def __init__(self, system: Stages, identities: Identities, pencils: list[Pencil]) -> None:
        self._system, self._algebra, self._identities = system, system.algebra, identities
        network = Network(system, pencils)
        self._response, self._columns = Response(system, identities, network), network.source.size
        self._means = self._response.means()
        self._symbols: dict[object, sp.Symbol] = {}
        self._ranks: dict[sp.Expr, tuple[int, int]] = {}
        self._waiting: list[tuple[sp.Symbol, Callable[[], sp.Expr]]] = []
        value, rights = network.unit**2 * self._product(*network.outputs), {}
        while self._waiting:
            symbol, right = self._waiting.pop(0)
            rights[symbol] = right()
        # Short equations are substituted first. Forms in one vector get one order, and so share them.
        order = sorted(rights, key=lambda symbol: (size(rights[symbol]), self._ranks.get(symbol, ())))
        self.value = value.xreplace(system.solve_linear({symbol: rights[symbol] for symbol in order}))

    def _product(self, left: Row, right: Row) -> sp.Expr:
        """A multiple of an unknown. Two pairs of rows have the same one if they give the same quadratic form."""
        if not (left and right):
            return sp.S.Zero
        (a, left), (b, right), algebra = _normalised(left), _normalised(right), self._algebra
        gram = defaultdict[object, Poly](dict)
        for x, first in left.items():
            for y, second in right.items():
                pair = (first, second) if x.index <= y.index else (second, first)
                gram[frozenset([x, y])] = add(
                    gram[frozenset([x, y])], algebra.multiply(algebra.transpose(pair[0]), pair[1])
                )
        identity = frozenset((place, key(cancelled(poly))) for place, poly in gram.items())
        return a * b * self._unknown(identity, lambda: self._of_means(left, right) + self._of_noise(left, right))

    def _unknown(self, identity: object, right: Callable[[], sp.Expr]) -> sp.Symbol:
        if identity not in self._symbols:
            self._symbols[identity] = sp.Dummy("x")
            self._waiting.append((self._symbols[identity], right))
        return self._symbols[identity]

    def _covariance(self, e: Operator, f: Operator) -> sp.Expr:
        """Of one entry of the noise of each operator, without a conjugate."""
        if e.side != f.side.conjugate:
            return sp.S.Zero
        if e.side.order is None:
            return self._product(self._response.inputs[e], self._response.inputs[f])
        return self._unknown(frozenset([e, f]), lambda: self._of_rotation(e, f))

    def _of_rotation(self, e: Operator, f: Operator) -> sp.Expr:
        """D = M V M'/N - Y D Y', for a Haar matrix."""
        inputs, rows, earlier = self._response.inputs, [], []
        for op in (e, f):
            weights = self._response.weights(op)
            damped = haar.damping(weights, [op]).items()
            rows.append(summed(*(times(self._algebra, {(): m}, inputs[g]) for (_, g), m in damped)))
            earlier.append({g: weight for (own, g), weight in weights.items() if own is op})
        known = (a * b * self._covariance(g, h) for g, a in earlier[0].items() for h, b in earlier[1].items())
        return self._product(*rows) / e.side.order - sp.Add(*known)

    def _of_means(self, left: Row, right: Row) -> sp.Expr:
        algebra, ((first, a, u), (second, b, v)) = self._algebra, map(self._mean, (left, right))
        middle = join(transpose(first), second)
        form = algebra.trace(cancelled(algebra.multiply(algebra.transpose(u), {middle: sp.S.One}, v)), self._columns)
        words = [*u, *v]
        if (
            form.is_Add
            and self._columns == 1
            and all(words)
            and all(map(_is_plain, sum(words, middle)))
            and _reads_well(u)
        ):
            form = algebra.symbol(form)
            self._system.vectors.setdefault(form, (u, middle, v))
        return a * b * form

    def _mean(self, row: Row) -> tuple[Word, sp.Expr, Poly]:
        """Its mean as a word, times a scalar, times a sum of vectors."""
        algebra, words = self._algebra, [word for poly in row.values() for word in poly]
        head = tuple(takewhile(lambda x: isinstance(x.base, Fixed) and x.rows == x.cols, shared_start(words)))
        row = {x: without_start(poly, head) for x, poly in row.items()}
        terms = (algebra.multiply(poly, self._means[x]) for x, poly in self._response.to(row, None).items())
        if not (mean := self._identities.reduced(self._identities.in_forms(cancelled(add(*terms))))):
            return head, sp.S.Zero, {}
        if len(mean) > _MOST_VECTORS and not algebra.laws:
            return head, sp.S.One, algebra.as_letter(mean)
        # The first vector in the alphabet gets the sign +, as in mu1 - mu2.
        words = sorted(mean, key=last_name)
        factor, rest = content([mean[word] for word in words])
        if sum(map(size, rest)) > sum(map(size, mean.values())):
            factor, rest = sp.S.One, [mean[word] for word in words]
        return head, factor, dict(zip(words, rest, strict=True))

    def _of_noise(self, left: Row, right: Row) -> sp.Expr:
        algebra = self._algebra
        first, second = self._noises(left), self._noises(right)
        slopes = defaultdict[sp.Expr, Poly](dict)
        for e, a in first.items():
            for f, b in second.items():
                if (variance := self._covariance(e, f)) != 0:
                    gram = algebra.split(algebra.multiply(algebra.transpose(a), b))[0]
                    factor, symbol = variance.as_independent(*self._symbols.values(), as_Add=False)
                    rank = e.output.index, f.output.index
                    self._ranks[symbol] = min(rank, self._ranks.get(symbol, rank))
                    place = symbol, e.output.size
                    slopes[place] = add(slopes[place], {word: factor * c for word, c in gram.items()})
        return sp.Add(
            *(
                lowest(algebra.trace(self._identities.reduced(cancelled(poly)), rows)) * symbol
                for (symbol, rows), poly in slopes.items()
            )
        )

    def _noises(self, row: Row) -> dict[Operator, Poly]:
        """The response of `row` to the noise of each operator."""
        ports = self._response.ports
        responses = {group: self._response.to(row, group) for group in dict.fromkeys(op.group for op in ports)}
        return {op: responses[op.group][port] for op, port in ports.items() if port in responses[op.group]}


def _is_plain(part: Letter) -> bool:
    return not isinstance(part.base, Entrywise) and embedding(part) is None


def _reads_well(vector: Poly) -> bool:
    """Whether it can be shown as the first argument of `dot`, which would conjugate the unknowns in a complex one."""
    head = shared_start(word[:-1] for word in vector)
    is_sum = all(len(word) == 1 and is_real(c) for word, c in without_start(vector, head).items())
    return is_sum or not any(part.base.is_complex for word in vector for part in word)


def _normalised(row: Row) -> tuple[sp.Expr, Row]:
    places = [(x, word) for x in sorted(row, key=lambda x: x.index) for word in row[x]]
    factor, rest = content([row[x][word] for x, word in places])
    scaled: Row = defaultdict(dict)
    for (x, word), coefficient in zip(places, rest, strict=True):
        scaled[x][word] = coefficient
    return factor, dict(scaled)
