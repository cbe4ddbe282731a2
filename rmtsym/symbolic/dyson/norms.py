"""The order of the norm of a matrix expression, and the structure that decides whether its forms concentrate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.checks import is_random
from ...core.coefficients import AlongSide
from ...core.ensembles import Diagonal, ensemble_of
from ...core.errors import NotComputable
from ...core.haar import Isometry
from ...core.matrices import Ones, is_positive
from ...core.matrix_function import is_fixed_function
from ...core.scalars import product
from ...core.typical import RowMeans, is_fixed_by_entries
from ...core.variables import DiagonalFunction
from ..orders import NEVER, RESOLUTION, Estimate, largest
from .noise import noise_in
from .pencil import as_factors
from .scale import Scale

# The terms of an expression, by the random matrices whose sign they follow, with their order against the whole.
# A term that follows a sign has the mean 0.
Parities = Mapping[frozenset[object], float]
EVEN: Parities = {frozenset(): 0.0}
ZERO = Estimate(NEVER)


class NormOrder(NamedTuple):
    """The error and the fluctuation in `whole` and `bulk` are those that random coefficients bring."""

    whole: Estimate
    bulk: Estimate  # without the terms of finite rank
    leading: sp.MatrixExpr  # the terms of the largest order
    rest: float = NEVER  # the order of the others
    parities: Parities = EVEN
    gaussian: bool = False  # holds independent entries or a Haar matrix
    diagonal: bool = False  # holds a random diagonal
    slack: float = 0.0  # what an inverse gains if the larger terms of its argument are singular


class NormOrders:
    """`scalar` gives the orders of a coefficient, and `form` those of a small matrix made of large ones."""

    def __init__(
        self, scale: Scale, scalar: Callable[[sp.Expr], Estimate], form: Callable[[sp.MatrixExpr, NormOrder], Estimate]
    ) -> None:
        self._scale, self._scalar, self._form = scale, scalar, form
        self.of = cache(self._of)

    def is_small(self, size: sp.Expr) -> bool:
        return sp.expand(size) in self._scale.finite

    def _of(self, expr: sp.MatrixExpr) -> NormOrder:
        scale = self._scale
        if isinstance(expr, sp.MatAdd):
            return self._sum(expr)
        if isinstance(expr, sp.Transpose):
            inner = self.of(expr.arg)
            return inner._replace(leading=expr if inner.leading == expr.arg else sp.Transpose(inner.leading))
        if isinstance(expr, sp.MatPow) and not (expr.exp.is_Integer and expr.exp != -1):
            return self._power(expr)
        if (noise := noise_in(expr)) is not None:
            norm = 0.0 if isinstance(noise.ensemble, Isometry) else max(map(scale.of_size, expr.shape)) / 2
            plain = self._plain(expr, Estimate(norm))
            if all(map(self.is_small, expr.shape)):
                plain = plain._replace(whole=Estimate(NEVER, NEVER, 0.0))
            return plain._replace(parities={frozenset({noise.args[0]}): 0.0}, gaussian=True)
        if isinstance(expr, DiagonalFunction) or isinstance(ensemble_of(expr), Diagonal):
            entry = self._scalar(expr.function.expr) if isinstance(expr, DiagonalFunction) else Estimate(0.0)
            entry = entry._replace(fluctuation=entry.value) if self.is_small(expr.rows) else entry
            return self._plain(expr, entry)._replace(diagonal=True)
        if isinstance(expr, sp.MatrixBase):
            return self._plain(expr, largest(map(self._scalar, expr)))
        if isinstance(expr, sp.ZeroMatrix):
            return NormOrder(ZERO, ZERO, expr, parities={})
        if isinstance(expr, sp.Identity | sp.MatrixSymbol | Ones | Embedding) or is_fixed_function(expr):
            return self._plain(expr, Estimate(scale.of_leaf(expr)))
        if isinstance(expr, AlongSide):
            return self._plain(expr, Estimate(0.0))
        if isinstance(expr, RowMeans):
            return self._plain(expr, self.of(expr.weights).whole)
        if is_fixed_by_entries(expr):
            # A term of finite rank is spread over all the entries.
            parts, size = [*map(self.of, expr.args)], sum(map(scale.of_size, expr.shape)) / 2
            order = sum(max(part.bulk.value, part.whole.value - size) for part in parts)
            is_thin = len(parts) > 1 and all(part.bulk == ZERO for part in parts)
            return NormOrder(Estimate(order + size), ZERO, expr) if is_thin else self._plain(expr, Estimate(order))
        if isinstance(expr, sp.Adjoint) and not is_random(expr):
            return self.of(expr.arg)._replace(leading=expr)
        return self._product(expr)

    def _plain(self, expr: sp.MatrixExpr, size: Estimate) -> NormOrder:
        return NormOrder(size, ZERO if any(map(self.is_small, expr.shape)) else size, expr)

    def _sum(self, expr: sp.MatAdd) -> NormOrder:
        terms = [self.of(term) for term in expr.args]
        whole = largest(term.whole for term in terms)
        kept, dropped = sp.sift(terms, lambda term: term.whole.value >= whole.value - RESOLUTION, binary=True)
        rest = max([*(term.rest for term in kept), *(term.whole.value for term in dropped)])
        return NormOrder(
            whole,
            largest(term.bulk for term in terms),
            expr if rest == NEVER else sp.MatAdd(*(term.leading for term in kept)),
            rest,
            _greatest(
                (parity, order + (term.whole.value - whole.value if term.whole.value > NEVER else 0))
                for term in terms
                for parity, order in term.parities.items()
            ),
            any(term.gaussian for term in terms),
            any(term.diagonal for term in terms),
            max([0.0, *(term.slack + term.whole.value - whole.value for term in terms if term.slack)]),
        )

    def _product(self, expr: sp.MatrixExpr) -> NormOrder:
        coefficient, factors = as_factors(expr)
        parts, start = [], 0
        # A stretch between two small dimensions is a matrix of forms, which is far below the product of the norms.
        for end, factor in enumerate(factors, 1):
            if self.is_small(factor.cols) or end == len(factors):
                stretch = _multiplied([self.of(each) for each in factors[start:end]])
                if end - start > 1 and self.is_small(factors[start].rows) and self.is_small(factor.cols):
                    small = product(factors[start:end])
                    stretch = NormOrder(
                        self._form(small, stretch), ZERO, small, NEVER, dict.fromkeys(stretch.parities, 0.0)
                    )
                parts.append(stretch)
                start = end
        total, size = _multiplied(parts), self._scalar(coefficient)
        return total._replace(
            whole=total.whole.times(size),
            bulk=total.bulk.times(size),
            leading=expr if total.rest == NEVER else product([coefficient, total.leading]),
            rest=total.rest + size.value,
        )

    def _power(self, expr: sp.MatPow) -> NormOrder:
        base, exponent = self.of(expr.base), float(expr.exp)
        # An inverse is bounded by its bulk, whatever terms of finite rank are added to it.
        bound = base.whole if self.is_small(expr.rows) else base.bulk
        if exponent < 0 and bound == ZERO:
            raise NotComputable(f"{expr.base} is singular in the limit, so its inverse is unbounded")
        if not bound.concentrates and (exponent < 0 or bound.value > NEVER):
            raise NotComputable(
                f"{expr.base} stays random in the limit, as a coefficient or a small block of it does not concentrate, "
                f"so {expr} has no deterministic equivalent"
            )
        whole, slack = base.whole.power(exponent), base.slack * abs(exponent)
        if exponent < 0:
            whole = largest([bound.power(exponent), base.whole.shifted(exponent * bound.value - base.whole.value)])
            terms = expr.base.args if isinstance(expr.base, sp.MatAdd) else ()
            # A large term of finite rank lowers the inverse if it is semi-definite. If not, it magnifies the noise.
            signed = (self.of(term).whole.value for term in terms if not (is_positive(term) or is_positive(-term)))
            if base.gaussian and (excess := max(signed, default=NEVER) - bound.value) > RESOLUTION:
                whole = largest([whole, Estimate(NEVER, excess - 1 / 2, excess - 1 / 2).shifted(whole.value)])
            least = min((order for term in terms if (order := self.of(term).bulk.value) > NEVER), default=bound.value)
            slack += 0.0 if self._scale.readings else (least - bound.value) * exponent
        bulk = ZERO if self.is_small(expr.rows) else base.bulk.power(exponent)
        return NormOrder(whole, bulk, expr, NEVER, _span(base.parities), base.gaussian, base.diagonal, slack)


def _multiplied(factors: Sequence[NormOrder]) -> NormOrder:
    def times(left: NormOrder, right: NormOrder) -> NormOrder:
        return NormOrder(
            left.whole.times(right.whole),
            left.bulk.times(right.bulk),
            product([left.leading, right.leading]),
            max(left.rest + right.whole.value, left.whole.value + right.rest),
            _combined(left.parities, right.parities),
            left.gaussian or right.gaussian,
            left.diagonal or right.diagonal,
            left.slack + right.slack,
        )

    return reduce(times, factors)


def _span(parities: Parities) -> Parities:
    """A function of a sum holds every product of its terms."""
    return reduce(_combined, ({parity: order, frozenset(): 0.0} for parity, order in parities.items()), EVEN)


def _combined(left: Parities, right: Parities) -> Parities:
    return _greatest((a ^ b, left[a] + right[b]) for a in left for b in right)


def _greatest(terms: Iterable[tuple[frozenset[object], float]]) -> Parities:
    return dict(sorted(terms, key=lambda term: term[1]))
