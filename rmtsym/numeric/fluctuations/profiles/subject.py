"""Scalars that hold a variance profile, and their second order at given values, by the delta method."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import sympy as sp

from ....core.reality import is_real
from ....core.scalars import Tr
from ....symbolic.dyson.analysis import Analysis
from ....symbolic.fluctuations.conjugates import conjugated
from ....symbolic.fluctuations.profiles import Slopes, check_profiles, elementary, signed_pencils, slopes_of
from ....symbolic.fluctuations.restating import with_differences
from ....symbolic.fluctuations.smoothness import check_linear
from ....symbolic.fluctuations.terms import Term
from ....symbolic.orders import Estimate
from ....symbolic.rewrite.entrywise import Rewriting
from ...digits import Effort
from ...dyson.parameters import stand_ins
from ...dyson.profiles.limits import Limits
from ...dyson.profiles.scalars import ProfileScalars
from ...dyson.provisos import check_rewriting
from ...dyson.results import could_be_real, final_value, settled
from ..scalars import Values, check_entries
from .cumulants import kurtosis_bias, kurtosis_covariance
from .sheets import Green
from .statistic import Statistic


class Centres(ProfileScalars):
    """The leading order of a sum may cancel, as long as it is linear in the noise."""

    def _judged(self, analysis: Analysis, source: sp.Expr) -> Estimate:
        for node in elementary(source):
            analysis.accepted(node)
        check_linear(analysis, source, self.finite)
        return analysis.scalar(source)


class WithProfiles:
    """Each solution in the `sources` stands in the `centres` as one more parameter."""

    def __init__(self, sources: Sequence[sp.Expr]) -> None:
        self.items = self.sources = tuple(sources)
        self.stand_ins = stand_ins(sources)
        self._rewriting = Rewriting([with_differences(source.xreplace(self.stand_ins)) for source in sources])
        check_profiles(self._rewriting)
        self.centres = Centres(self._rewriting)
        self._slopes = [*map(slopes_of, self._rewriting.plain)]
        self._conjugates = [slopes_of(conjugated(expr)) for expr in self._rewriting.plain]

    def __reduce__(self) -> tuple[Any, ...]:
        return WithProfiles, (self.sources,)

    def is_real(self, k: int) -> bool:
        return is_real(self.sources[k])

    def numbers(self, terms: Sequence[Term], values: Values, digits: int | None) -> list[Any]:
        check_rewriting(self._rewriting, values)
        check_entries(self.sources, values)
        rough = self.centres.checked(values)
        may_be_real = could_be_real(self.centres, rough.values.given)

        def compute(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                noise = _Noise(rough.with_numbers(effort.numbers))
                return [final_value(self._term(noise, term), {}, effort, may_be_real) for term in terms]

        return settled(compute, digits, None)

    def _term(self, noise: "_Noise", term: Term) -> sp.Expr:
        kind, j, k = term
        if kind in ("covariance", "product"):
            found = noise.covariance(self._slopes[j], (self._conjugates if kind == "covariance" else self._slopes)[k])
            real = (kind == "covariance" and j == k) or (self.is_real(j) and self.is_real(k))
        else:
            found = sp.S.Zero if kind == "bias" else noise.filled(self._rewriting.plain[j])
            found, real = found + (0 if kind == "centre" else noise.bias(self._slopes[j])), self.is_real(j)
        # What is known to be real is spared the rounding in its imaginary part.
        return sp.re(found) if real else found


class _Noise:
    """Of the traces and log dets, about their `limits`. Results are SymPy numbers."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self.filled, self._green = limits, limits.values.filled, cache(partial(Green, limits))
        self._parts, self._between, self._own = cache(self._parts_of), cache(self._covariance_of), cache(self._bias_of)

    def covariance(self, first: Slopes, second: Slopes) -> sp.Expr:
        pairs = product(first.gradient.items(), second.gradient.items())
        return sp.Add(*(self.filled(a * b) * self._between(*sp.ordered([x, y])) for (x, a), (y, b) in pairs))

    def bias(self, slopes: Slopes) -> sp.Expr:
        curved = (self.filled(a) * self._between(*sp.ordered(pair)) / 2 for pair, a in slopes.curvature.items())
        return sp.Add(*(self.filled(a) * self._own(x) for x, a in slopes.gradient.items()), *curved)

    def _parts_of(self, node: sp.Expr) -> list[tuple[Statistic, int]]:
        # Its limit refuses a log det that is not of a positive matrix.
        self.filled(node)
        pencils = signed_pencils(node, self._limits.finite)
        return [(Statistic(self._green(each), isinstance(node, Tr)), sign) for each, sign in pencils.items()]

    def _covariance_of(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        pairs = product(self._parts(first), self._parts(second))
        total = sum(a * b * (x.covariance(y) + kurtosis_covariance(x, y)) for (x, a), (y, b) in pairs)
        return self._limits.values.as_sympy(total)

    def _bias_of(self, node: sp.Expr) -> sp.Expr:
        return self._limits.values.as_sympy(sum(a * (x.bias() + kurtosis_bias(x)) for x, a in self._parts(node)))
