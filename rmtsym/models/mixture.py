"""Two Gaussian classes in dimension p, a training sample from each, and a new point."""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import sympy as sp

from ..core.classes import COVARIANCES, MEANS, Classes, SampleSize, p
from ..core.errors import InputError
from ..core.exponents import as_exponent
from ..core.latex import latex
from ..core.results import Result
from ..core.samples import Sample
from ..core.scalars import dot, tr
from ..core.types import Expression


class GaussianMixture(Result):
    """The parts from which a score is written. Class a is N(mu_a, C_a), with n_a training points.

    `samples` is the exponent of p in n1 and n2, or a pair with one for each. `identity` makes both covariances the
    identity, and `isotropic` only their midpoint C = (C1 + C2)/2. With `equal_norms`, every point is rescaled so that
    its squared norm is tr C.
    """

    def __init__(
        self,
        samples: object = 1,
        *,
        equal_covariances: bool = False,
        identity: bool = False,
        isotropic: bool = False,
        equal_sizes: bool = False,
        equal_norms: bool = False,
    ) -> None:
        growths = [as_exponent(x, "samples") for x in (samples if isinstance(samples, tuple | list) else [samples] * 2)]
        if len(growths) != 2 or min(growths) <= 0:
            raise InputError(f"samples is a positive exponent of p, or a pair of them; got {samples!r}")
        if equal_sizes and growths[0] != growths[1]:
            raise InputError(f"equal_sizes contradicts samples={samples!r}")
        kind = "isotropic" if isotropic else "different"
        if identity or equal_covariances:
            kind = "identity" if identity or isotropic else "equal"
        self.classes = Classes(kind)
        self.equal_norms = equal_norms
        self.p = p
        self.n1 = SampleSize("n1", growths[0])
        self.n2 = self.n1 if equal_sizes else SampleSize("n2", growths[1])
        self.n = self.n1 + self.n2
        self.mu1, self.mu2 = MEANS
        self.C1, self.C2 = COVARIANCES[self.classes.covariances]
        # These print as their names: mu1 - mu2, C1 - C2, (C1 + C2)/2 and tr(C1 + C2)/p.
        self.mu, self.dC, self.C, self.tau = self.classes.mu, self.classes.dC, self.classes.C, self.classes.tau
        self.samples = self.classes.sample(1, self.n1), self.classes.sample(2, self.n2)
        self.x = self.observed(self.classes.point)

    def __repr__(self) -> str:
        sizes = ", ".join(dict.fromkeys(f"{n} ~ {p**n.growth}" for n in (self.n1, self.n2)))
        sizes += ", n2 = n1" * (self.n1 == self.n2) + "; equal norms" * self.equal_norms
        sizes += "; C1 + C2 = 2 I" * (self.classes.covariances == "isotropic")
        return f"GaussianMixture(N(mu1, {self.C1}) and N(mu2, {self.C2}); {sizes})"

    def latex(self) -> str:
        laws = (rf"\mathcal{{N}}({latex(mean)}, {latex(C)})" for mean, C in map(self.classes.law, (1, 2)))
        sizes = dict.fromkeys(rf"{latex(n)} \asymp {latex(p**n.growth)}" for n in (self.n1, self.n2))
        return r",\quad ".join([*laws, *sizes])

    @cached_property
    def unlabelled(self) -> "GaussianMixture":
        """The same classes with a second, independent sample from each, of sizes m1 and m2."""
        other = copy(self)
        other.n1 = SampleSize("m1", self.n1.growth)
        other.n2 = SampleSize("m2", self.n2.growth)
        other.n = other.n1 + other.n2
        other.samples = self.classes.sample(1, other.n1, "u"), self.classes.sample(2, other.n2, "u")
        return other

    def observed(self, point: sp.MatrixExpr) -> sp.MatrixExpr:
        """A Gaussian point as the method sees it."""
        return sp.sqrt(tr(self.C)) * dot(point, point) ** -sp.S.Half * point if self.equal_norms else point

    @property
    def sample_means(self) -> tuple[sp.MatrixExpr, ...]:
        if self.equal_norms:
            return tuple(self.average(label, lambda point: point) for label in (1, 2))
        return tuple(sample.mean for sample in self.samples)

    @property
    def sample_covariances(self) -> tuple[sp.MatrixExpr, ...]:
        """With divisor n_a - 1."""
        return tuple(scatter / (sample.size - 1) for scatter, sample in zip(self.scatters, self.samples, strict=True))

    @property
    def pooled_covariance(self) -> Expression:
        """With divisor n1 + n2 - 2."""
        first, second = self.scatters
        return (first + second) / (self.n - 2)

    @property
    def scatters(self) -> tuple[sp.MatrixExpr, ...]:
        """The sums of the outer products of the centred points."""
        if not self.equal_norms:
            return tuple(sample.scatter for sample in self.samples)
        return tuple(
            sample.size * (self.average(label, lambda point: point * point.T) - mean * mean.T)
            for label, sample, mean in zip((1, 2), self.samples, self.sample_means, strict=True)
        )

    def average(self, label: int | None, function: Callable[[sp.MatrixExpr], object]) -> Expression:
        """The average of ``function(x_i)`` over the training points of class `label`, or over all of them for None."""
        if label is None:
            first, second = (self.average(a, function) for a in (1, 2))
            return self.n1 / self.n * first + self.n2 / self.n * second
        return self._sample(label).average(lambda point: _callable(function)(self.observed(point)))

    def pair_average(self, first: int, second: int, function: Callable[..., object]) -> Expression:
        """The average of ``function(x_i, x_j)`` over the pairs of distinct points from two classes, or from one."""
        if self._sample(first) != self._sample(second):
            return self.average(first, lambda a: self.average(second, lambda b: _callable(function)(a, b)))
        return self._sample(first).pair_average(lambda *pair: _callable(function)(*map(self.observed, pair)))

    def _sample(self, label: int) -> Sample:
        if label not in (1, 2):
            raise InputError(f"a class is 1 or 2; got {label!r}")
        return self.samples[int(label) - 1]


def _callable(function: Callable[..., object]) -> Callable[..., object]:
    if not callable(function):
        raise InputError(f"an average needs a function of the points, such as a lambda; got {function!r}")
    return function
