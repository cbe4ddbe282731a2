"""The symbols of a two-class Gaussian mixture, shared by what builds scores and what reads them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from .checks import refuse_non_gaussian
from .errors import InputError
from .matrices import Covariance, covariance, vector
from .named import abbreviate
from .samples import Sample, sample
from .scalars import tr
from .variables import NewPoint, new_point


def require_two_classes(count: int, what: str) -> None:
    """The one check of everything that compares two classes and no more."""
    if count != 2:
        remedy = ". Mixture.pair(a, b) keeps two of them" * (count > 2)
        raise InputError(f"{what} compares two classes, not {count}{remedy}")


class SampleSize(sp.Symbol):
    """A number of points that grows like ``p**growth``."""

    __slots__ = ("growth",)

    def __new__(cls, name: str, growth: sp.Rational) -> "SampleSize":
        symbol = sp.Symbol.__xnew__(cls, name, positive=True, integer=True)
        symbol.growth = growth
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.growth), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.growth)


class Balanced(Covariance):
    """One of two covariances whose midpoint is the identity."""


p = sp.Symbol("p", positive=True, integer=True)
MEANS = (vector("mu1", p), vector("mu2", p))
COVARIANCES = {
    "different": (covariance("C1", p), covariance("C2", p)),
    "isotropic": (Balanced("C1", p, p), Balanced("C2", p, p)),
    "equal": (covariance("C", p), covariance("C", p)),
    "identity": (sp.Identity(p), sp.Identity(p)),
}


@dataclass(frozen=True)
class Classes:
    """Two Gaussian laws in dimension p. `covariances` is a key of `COVARIANCES`."""

    covariances: str

    @staticmethod
    def behind(sources: set[sp.Basic]) -> "Classes":
        """The classes from which these new points and samples are drawn."""
        for classes in map(Classes, COVARIANCES):
            if all(map(classes._owns, sources)):
                return classes
        refuse_non_gaussian(sources, "rate")
        strangers = [source for source in sources if not any(Classes(kind)._owns(source) for kind in COVARIANCES)]
        if strangers:
            names = ", ".join(sorted(map(str, strangers)))
            raise InputError(f"{names} is not part of an rs.GaussianMixture, so its growth with p is unknown")
        raise InputError("the expression mixes parts of two Gaussian mixtures with different covariances")

    def _owns(self, source: sp.Basic) -> bool:
        if isinstance(source, Sample):
            size = source.size
            return isinstance(size, SampleSize) and any(
                source == self.sample(label, size, stem) for label in (1, 2) for stem in "xu"
            )
        return bool(source == self.point)

    @property
    def differ(self) -> bool:
        """Whether the covariances may differ."""
        return len(set(COVARIANCES[self.covariances])) == 2

    def law(self, label: int) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
        return MEANS[label - 1], COVARIANCES[self.covariances][label - 1]

    def sample(self, label: int, size: SampleSize, stem: str = "x") -> Sample:
        """The training sample of a class, or with the stem "u" its unlabelled one."""
        return sample(f"{stem}{label}", size, *self.law(label))

    @cached_property
    def point(self) -> NewPoint:
        return new_point("x", self.law(1), self.law(2))

    @cached_property
    def mu(self) -> sp.MatrixExpr:
        return abbreviate("mu", r"\mu", MEANS[0] - MEANS[1])

    @cached_property
    def dC(self) -> sp.MatrixExpr:
        first, second = COVARIANCES[self.covariances]
        return sp.ZeroMatrix(p, p) if first == second else abbreviate("dC", r"{\Delta C}", first - second)

    @cached_property
    def C(self) -> sp.MatrixExpr:
        first, second = COVARIANCES[self.covariances]
        if self.covariances == "isotropic":
            return sp.Identity(p)
        return first if first == second else abbreviate("C", "C", (first + second) / 2)

    @cached_property
    def tau(self) -> sp.Expr:
        return abbreviate("tau", r"\tau", 2 * tr(self.C) / p)
