"""One trace, form or log det with fixed coefficients: its limit, its bias and its covariances."""

from functools import cached_property
from itertools import product

import sympy as sp

from ...core.checks import nodes
from ...core.ensembles import ensemble_of
from ...core.scalars import LogDet
from ..dyson.finite_rank import as_row_times_column
from ..dyson.system import System
from ..dyson.thin import has_thin
from .cumulants import Cumulants
from .statistic import Statistic


class Elementary:
    """A trace, a form or a log det, as a signed sum of statistics: the determinant of a pencil holds its inverses."""

    def __init__(self, system: System, node: sp.Expr, cumulants: Cumulants) -> None:
        self.system, self.node, self._cumulants = system, node, cumulants
        self._covariances: dict[Elementary, sp.Expr] = {}

    @cached_property
    def limit(self) -> sp.Expr:
        return self.system.named(self.system.scalar(self.node))

    @cached_property
    def bias(self) -> sp.Expr:
        terms = [sign * (part.bias() + self._cumulants.bias(part)) for part, sign in self._terms.items()]
        # Of a term of finite rank under a root, the equivalent of a trace may keep another share.
        terms += [part.value() - self.limit for part in self._terms if part.slope and self._is_rooted(part)]
        return self.system.named(sp.Add(*terms))

    def covariance(self, other: "Elementary") -> sp.Expr:
        if other not in self._covariances:
            pairs = product(self._terms.items(), other._terms.items())
            terms = (a * b * (x.covariance(y) + self._cumulants.covariance(x, y)) for (x, a), (y, b) in pairs)
            self._covariances[other] = self.system.named(sp.Add(*terms))
        return self._covariances[other]

    @cached_property
    def _terms(self) -> dict[Statistic, int]:
        system = self.system
        if not isinstance(self.node, LogDet):
            return {Statistic(system, as_row_times_column(self.node), is_trace=True): 1}
        whole = Statistic(system, sp.Inverse(self.node.arg), is_trace=False)
        found = {whole: 1}
        for part in whole.pencil.parts.values():
            for place, argument in part.inverses.items():
                if place and not any(0 < outer < place < end for outer, end in part.ends.items()):
                    found[Statistic(system, sp.Inverse(argument), is_trace=False)] = -1
        return found

    def _is_rooted(self, part: Statistic) -> bool:
        matrices = [node for node in nodes(self.node) if node.is_Matrix]
        roots = [node.base for node in matrices if isinstance(node, sp.MatPow) and not node.exp.is_Integer]
        roots += [law.covariance for node in matrices if (own := ensemble_of(node)) for law in own.gaussians]
        is_rooted = part.is_spiked or any(has_thin(root, self.system.algebra.finite) for root in roots)
        return is_rooted and not part.is_planar
