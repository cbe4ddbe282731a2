"""The few numbers through which two Gaussian classes enter a limit, once their covariances are close."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from ..core.classes import require_two_classes
from ..core.errors import InputError
from ..core.matrices import covariance, symmetric, vector
from ..core.results import Part, Result
from ..core.scalars import dot, tr
from ..core.steps import equation
from ..core.truncated import shown
from ..core.types import Expression
from ..numeric.evaluate import evaluate
from ..symbolic.normal_form import normal_form
from .mixture import GaussianMixture


class Separation(Result):
    """d2 = mu' C^-1 mu, F = tr (C^-1 dC)^2, and the ratios c1 = p/n1, c2 = p/n2 and c = p/(n1 + n2) of a mixture."""

    d2, F, c1, c2, c = sp.symbols("d^2 F c1 c2 c", positive=True)

    def __init__(self, mixture: GaussianMixture) -> None:
        if not isinstance(mixture, GaussianMixture):
            raise InputError(f"Separation takes an rs.GaussianMixture, not {type(mixture).__name__}")
        self.mixture = g = mixture
        self._ratios = {self.c1: g.p / g.n1, self.c2: g.p / g.n2, self.c: g.p / g.n}

    @property
    def definitions(self) -> list[sp.Equality]:
        """Those of d2 and F."""
        g = self.mixture
        return [equation(name, meaning) for name, meaning in self._distances(g.mu, g.C, g.dC).items()]

    def rewrite(self, formula: sp.Expr) -> Expression:
        """A leading term of `rs.rates` in d2, F, c1 and c2. C1 and C2 both become C, so they must come together."""
        g = self.mixture
        mu, C, dC = vector("mu", g.p), covariance("C", g.p), symmetric("Delta", g.p)
        letters = {g.mu: mu, g.mu1: mu / 2, g.mu2: -mu / 2} | ({g.dC: dC} if g.classes.differ else {})
        C = g.C if g.C.is_Identity else C
        letters |= {own: C for own in (g.C, g.C1, g.C2) if not own.is_Identity}
        names = {normal_form(meaning): name for name, meaning in self._distances(mu, C, dC).items()}
        named = normal_form(shown(formula).xreplace(letters)).xreplace(
            names | {g.n2: g.p / self.c2, g.n1: g.p / self.c1}
        )
        return named.xreplace({mu: g.mu, C: g.C, dC: g.dC})

    def error(self, margin: sp.Expr, values: Mapping[Any, Any]) -> float:
        """Q(margin), with Q the normal tail, at the `values` of the mixture's means, covariances and sizes."""
        g, means = self.mixture, [key for key in values if re.fullmatch(r"mu\d+", str(key))]
        require_two_classes(max(len(means), 2), "Separation")
        meanings = self._distances(g.mu, g.C, g.dC) | self._ratios
        return math.erfc(float(evaluate(margin.doit().xreplace(meanings), values)) / math.sqrt(2)) / 2

    def _distances(self, mu: sp.MatrixExpr, C: sp.MatrixExpr, dC: sp.MatrixExpr) -> dict[sp.Symbol, sp.Expr]:
        return {self.d2: dot(mu, C.inv() * mu), self.F: tr(C.inv() * dC * C.inv() * dC)}

    def parts(self) -> Iterable[Part]:
        return self.definitions

    def __repr__(self) -> str:
        return f"Separation of {self.mixture}"
