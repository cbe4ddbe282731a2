"""The fluctuations of spikes and overlaps, beside any other scalars.

Near a spike, m(z) = a* (M - z)^-1 a is A/(lambda - z). So an overlap is the integral A of m round the limit of the
spike, and the spike lies B/A from there, where B is the integral of m times the distance. Both are linear in m.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.checks import is_random, names
from ...core.errors import NotComputable
from ...core.fields import adjoint, conjugate
from ...core.reality import is_real
from ...core.scalars import Dot, Tr, product
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import dual
from ...symbolic.fluctuations.restating import restated
from ...symbolic.fluctuations.scope import check_known
from ...symbolic.fluctuations.terms import Term
from ..digits import IN_DOUBLES, Effort
from ..dyson.results import settled
from ..spikes.interface import spikes as spikes_of
from ..spikes.outliers import Outlier, Outliers
from ..spikes.quantities import SpikeQuantity, Spikes, chosen, matching
from .pointwise import Pointwise
from .scalars import Values, check_entries

_CIRCLE = 16
# A probe serves if its pole makes up this share of its form on the circle.
_SEEN = 1e-3


class AtSpike:
    """The location of a spike of `spikes`, or its overlap with `vector`."""

    def __init__(self, quantity: SpikeQuantity) -> None:
        self.quantity, (self.origin, method, arguments) = quantity, quantity.origin
        if method in ("edge", "threshold"):
            raise NotComputable(f"the {method} is a property of the limit, and has no fluctuation")
        self.vector = None if method == "location" else arguments[0]
        self.index: int = arguments[-1]
        other = dual(self.origin.matrix) if method == "right_overlap" else None
        self.spikes = self.origin if other is None else spikes_of(other)
        if self.vector is not None and not self._is_hermitian():
            raise NotComputable(
                "the fluctuations of an overlap are derived for a symmetric or Hermitian matrix; for the singular "
                "vectors of Y, pass Y * Y.adjoint() to rs.spikes"
            )

    def _is_hermitian(self) -> bool:
        return self.spikes.perturbation.is_hermitian

    def _outliers(self, spikes: Spikes, values: Values) -> Outliers:
        return Outliers(Limit(spikes.system, [spikes.matrix, *self.quantity.sources], []), spikes.perturbation, values)

    def forms(self, z: sp.Symbol) -> list[sp.Expr]:
        """The choices of m. For a location, any with a pole there will do."""
        matrix = self.spikes.matrix
        resolvent = sp.Inverse(sp.MatAdd(matrix, -z * sp.Identity(matrix.rows)))
        if (vector := self.vector) is not None:
            return [Dot(conjugate(vector), resolvent * vector) / Dot(conjugate(vector), vector)]
        probes = sorted(self.spikes.perturbation.directions(left=False), key=is_random)
        return [Tr(product([adjoint(probe), resolvent, probe])) for probe in probes]

    def outlier(self, values: Values) -> tuple[Outliers, Outlier]:
        outliers = self._outliers(self.spikes, values)
        if self.spikes is self.origin or self.index >= 0:
            root = chosen(outliers, self.index)
        else:
            root = matching(outliers, chosen(self._outliers(self.origin, values), self.index))
        if root is None or root.fold:
            raise NotComputable(
                "at these values this eigenvalue has not left the edge of the bulk, so neither it nor its overlap has "
                "a normal law; rs.largest_eigenvalue gives the law at the upper edge"
            )
        if root.multiplicity > 1 and self.vector is None:
            raise NotComputable(
                f"this spike is repeated {root.multiplicity} times. Its copies repel each other as the eigenvalues of "
                "a small Gaussian matrix do, so none has a normal law. rs.draw simulates them"
            )
        return outliers, root


class _Integral(NamedTuple):
    """The noise of an item is that of the sum of its `form` at the `points`, with these `weights`."""

    form: int
    points: Any
    weights: Any
    # The limit, and for a location the weights of the relative noise of A.
    centre: Any
    residue: Any = None


class WithSpikes:
    """A list of scalars and quantities of spikes."""

    def __init__(self, written: Sequence[sp.Expr | SpikeQuantity]) -> None:
        self._written = tuple(written)
        self.sources = sources_of(written)
        check_known([restated(sp.Tuple(*self.sources))])
        self.items = [AtSpike(each) if isinstance(each, SpikeQuantity) else each for each in written]
        self.z = sp.Symbol(next(name for k in range(99) if (name := "z" + "_0" * k) not in names(*self.sources)))
        self.forms = [item.forms(self.z) if isinstance(item, AtSpike) else [item] for item in self.items]

    def __reduce__(self) -> tuple[Any, ...]:
        return WithSpikes, (self._written,)

    @cached_property
    def pointwise(self) -> Pointwise:
        ranks = [item.spikes.system.algebra.finite for item in self.items if isinstance(item, AtSpike)]
        return Pointwise(self._all_forms, self.z, frozenset().union(*ranks))

    @cached_property
    def _all_forms(self) -> list[sp.Expr]:
        return list(dict.fromkeys(form for forms in self.forms for form in forms))

    def derive(self, terms: Sequence[Term]) -> None:
        """With the first choice of each form, so that a term that is not known is refused before any values."""
        for kind, *places in terms:
            j, k = (self._all_forms.index(self.forms[place][0]) for place in places)
            if kind in ("bias", "mean"):
                self.pointwise.formula("bias", j)
            elif kind != "centre":
                self.pointwise.formula("product", j, k, kind == "covariance" and not self.is_real(places[1]))

    def numbers(self, terms: Sequence[Term], values: Values, digits: int | None) -> list[Any]:
        check_entries(self.sources, values)
        found = {k: item.outlier(values) for k, item in enumerate(self.items) if isinstance(item, AtSpike)}
        for k, item in enumerate(self.items):
            if k not in found:
                self.pointwise.check(self._all_forms.index(item), values, 0)
        probes = {k: self._probe(k, values, *pair) for k, pair in found.items()}

        def compute(effort: Effort) -> Iterator[Any]:
            pointwise = self.pointwise

            @cache
            def integral(k: int) -> _Integral:
                if k in found:
                    return self._round_spike(k, probes[k], values, *found[k], effort)
                form, one = self._all_forms.index(self.items[k]), np.array([effort.numbers.convert(1)])
                return _Integral(form, one, one, pointwise.centre(form, values, one, effort)[0])

            def table(a: _Integral, b: _Integral, bar: bool = False) -> Any:
                return pointwise.covariance(a.form, b.form, values, a.points, b.points, effort, bar)

            for kind, j, k in terms:
                a, value = integral(j), 0
                if kind in ("covariance", "product"):
                    value = a.weights @ table(a, integral(k), kind == "covariance" and not self.is_real(k))
                    value = value @ integral(k).weights
                if kind in ("bias", "mean"):
                    value = a.weights @ pointwise.bias(a.form, values, a.points, effort)
                    value -= 0 if a.residue is None else a.weights @ table(a, a) @ a.residue
                value += a.centre if kind in ("centre", "mean") else 0
                real = all(map(self.is_real, (j, k) if kind in ("covariance", "product") else (j,)))
                yield value.real if real or (kind == "covariance" and j == k) else value

        def run(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                return list(compute(effort))

        return settled(run, digits, next(iter(found.values()))[0].rough, (digits or 0) // 6)

    def is_real(self, k: int) -> bool:
        return isinstance(item := self.items[k], AtSpike) or is_real(item)

    def _probe(self, k: int, values: Values, outliers: Outliers, root: Outlier) -> int:
        forms = [self._all_forms.index(form) for form in self.forms[k]]
        if self.items[k].vector is not None:
            return forms[0]
        place, steps = _circle(outliers, root, IN_DOUBLES)
        for form in forms:
            terms = steps * self.pointwise.centre(form, values, place + steps)
            if abs(terms.mean()) > _SEEN * abs(terms).max():
                return form
        raise NotComputable("the eigenvector of this spike is orthogonal to the vectors that make it")

    def _round_spike(
        self, k: int, form: int, values: Values, outliers: Outliers, root: Outlier, effort: Effort
    ) -> _Integral:
        place, steps = _circle(outliers, root, effort)
        points, weights = place + steps, -steps / len(steps)
        limits = self.pointwise.centre(form, values, points, effort)
        residue = weights @ limits
        if self.items[k].vector is None:
            return _Integral(form, points, weights * steps / residue, place, weights / residue)
        if abs(residue) <= 1e-12 * abs(steps * limits).max():
            raise orthogonal(self.items[k].vector)
        return _Integral(form, points, weights, residue)


def sources_of(items: Sequence[sp.Expr | SpikeQuantity]) -> tuple[sp.Expr, ...]:
    parts = (each.sources if isinstance(each, SpikeQuantity) else [each] for each in items)
    return tuple(dict.fromkeys(source for part in parts for source in part))


def orthogonal(vector: sp.MatrixExpr) -> NotComputable:
    return NotComputable(
        f"{vector} is orthogonal to this eigenvector in the limit, so their overlap is the square of a noise, and has "
        "no normal law. rs.draw simulates the matrix"
    )


def _circle(outliers: Outliers, root: Outlier, effort: Effort) -> tuple[Any, Any]:
    """The spike, and the steps from it to a circle on which the trapezoid rule has the full precision."""
    numbers = effort.numbers
    turns = np.array([numbers.convert(sp.exp(sp.I * sp.pi * k / _CIRCLE)) for k in range(1, 2 * _CIRCLE, 2)])
    return outliers.location(root, effort), turns * numbers.convert(root.reach * 10.0 ** (-numbers.digits / _CIRCLE))
