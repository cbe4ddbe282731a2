"""Scalars and spikes that hold a profile, a graph or a mask, and their second order at given values."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from ....core.errors import NotComputable
from ....core.independent import BernoulliMatrix
from ....core.parse import shorten
from ....core.reality import is_real
from ....core.scalars import Tr
from ....core.values import resolve
from ....symbolic.fluctuations.smoothness import SIMULATE
from ....symbolic.fluctuations.terms import Term
from ....symbolic.profiles.display import ProfileLimit
from ....symbolic.rewrite.independent import has_random_entries
from ...digits import Effort
from ...dyson.fixed_values import FixedValues
from ...dyson.parameters import stand_ins
from ...dyson.provisos import check_rewriting
from ...dyson.results import could_be_real, final_value, settled
from ...spikes.quantities import SpikeQuantity
from ..scalars import Values
from ..spikes import sources_of
from .entries import EntryCumulants
from .noise import Noise
from .scalars import SmoothScalars
from .spikes import AtProfileSpike

# The square of the mean of a quadratic term, over the variance of the linear one. A normal law has O(1/p).
_MOST_QUADRATIC = sp.Rational(1, 4)
_ROUNDINGS = 100


class WithProfiles:
    """Each solution in the `sources` stands in the `scalars` as one more parameter.

    `linear` names the matrices whose single entries stand in a form, among the covariances that were evaluated.
    """

    def __init__(self, written: Sequence[sp.Expr | SpikeQuantity]) -> None:
        self._written, self.sources, self.linear = tuple(written), sources_of(written), set[object]()
        self.items = [AtProfileSpike(each) if isinstance(each, SpikeQuantity) else each for each in written]
        self.spikes = {k: item for k, item in enumerate(self.items) if isinstance(item, AtProfileSpike)}
        self.places = [k for k in range(len(written)) if k not in self.spikes]
        self.stand_ins = stand_ins(plain := [each for each in written if not isinstance(each, SpikeQuantity)])
        # The sizes of a rewriting come with its first mask or profile, which only a spike may hold.
        extra = [] if has_random_entries(sp.Tuple(*plain)) else [Tr(x.spikes.matrix) for x in self.spikes.values()]
        self.scalars = SmoothScalars([x.xreplace(self.stand_ins) for x in (*plain, *extra)]) if plain else None
        exact = [*(x.exact for x in self.spikes.values()), *([self.scalars.exact] if self.scalars else [])]
        self._letters = {matrix: letter for each in exact for matrix, letter in each.letters.items()}
        self.limit = ProfileLimit([source.xreplace(self.stand_ins) for source in self.sources], exact[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return WithProfiles, (self._written,)

    def is_real(self, k: int) -> bool:
        return k in self.spikes or is_real(self.items[k])

    def numbers(self, terms: Sequence[Term], values: Values, digits: int | None) -> list[Any]:
        given = resolve(sp.Tuple(*self.limit.sources), values)
        limits = self.scalars.limits(given) if self.scalars else ()
        if self.scalars and self.scalars.exact.rough.provisos.faint and {"centre", "bias"} & {x.kind for x in terms}:
            check_rewriting(self.scalars.exact.rough, given)
        outliers = {k: item.outlier(given) for k, item in self.spikes.items()}
        may_be_real = could_be_real(self.limit, given)

        def compute(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                cumulants = EntryCumulants(FixedValues(given, effort.numbers), self._letters)
                # A graph comes at its true size, where the spikes of its mean have a visible share in a trace.
                noise = Noise(cumulants, keeps_minor=sp.Tuple(*self.sources).has(BernoulliMatrix))
                if self.scalars:
                    noise.add_scalars(self.places, self.scalars, *(x.with_numbers(effort.numbers) for x in limits))
                for k, item in self.spikes.items():
                    noise.add_spike(k, item, outliers[k], effort)
                found = [final_value(self._term(noise, term, effort), {}, effort, may_be_real) for term in terms]
                self.linear |= noise.linear
                return found

        return settled(compute, digits, None, (digits or 0) // 3 if outliers else 0)

    def _term(self, noise: Noise, term: Term, effort: Effort) -> sp.Expr:
        kind, j, k = term
        if kind in ("covariance", "product"):
            found = noise.covariance(j, k, kind == "covariance" and not self.is_real(k))
            if is_variance := kind == "covariance" and j == k:
                self._check_linear(noise, j, found)
            real = is_variance or (self.is_real(j) and self.is_real(k))
        else:
            item, real = noise.items[j], self.is_real(j)
            found = item.centre() if kind == "centre" else item.limit() + noise.bias(j)
            found = _difference(found, item.centre(), effort) if kind == "bias" else found
        # What is known to be real is spared the rounding in its imaginary part.
        return sp.re(found) if real else found

    def _check_linear(self, noise: Noise, k: int, variance: sp.Expr) -> None:
        """Only the values show that chances have a low rank, and so whether they cut a trace into two noises."""
        if k in self.spikes or not (self.scalars and self.scalars.has_chances):
            return
        if (abs(noise.quadratic(k)) ** 2 - _MOST_QUADRATIC * abs(variance)).evalf().is_positive:
            raise NotComputable(
                f"at these values a product of two noises is about as large as the noise of {shorten(self.items[k])}, "
                f"so that has no normal law. {SIMULATE}"
            )


def _difference(mean: sp.Expr, centre: sp.Expr, effort: Effort) -> sp.Expr:
    """They come by two ways, so a bias of 0 leaves rounding. With digits, a finer run shows whether that is all."""
    rounding = _ROUNDINGS * abs(centre) / sp.Integer(10) ** effort.numbers.digits
    return sp.S.Zero if (rounding - abs(mean - centre)).evalf().is_nonnegative else mean - centre
