"""A mixture with concrete parameters, and samples from it. Each row of a sample is one point."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.classes import require_two_classes
from ..core.errors import InputError
from ..core.memory import check_size
from ..core.results import Part, Result
from .arrays import Array, check_symmetric, covariance_root, real_array, whole_number
from .probes import ClassProbes
from .variates import normals, signs, students, uniforms

ENTRIES = ("gaussian", "uniform", "rademacher", "student")


class Mixture(Result):
    """Class a is ``means[a] + covariances[a]**(1/2) z``, where z has independent entries of mean 0 and variance 1.

    A covariance is a number, a diagonal or a matrix, and `sizes` counts the training points. Student entries have
    `degrees` degrees of freedom. With `equal_norm`, points are centred on the mean of the mixture and rescaled to
    the squared norm tr(c1 C1 + c2 C2 + ...), where c_a = n_a/n.
    """

    def __init__(
        self,
        means: Sequence[ArrayLike] | Array,
        covariances: Sequence[ArrayLike] | None = None,
        sizes: Sequence[int] | None = None,
        entries: str = "gaussian",
        degrees: float = 5,
        equal_norm: bool = False,
    ):
        covariances = [1] * len(means) if covariances is None else covariances
        sizes = [1] * len(means) if sizes is None else sizes
        if not len(means) == len(covariances) == len(sizes) > 1:
            raise InputError(
                "a mixture takes a mean, a covariance and a size for each of two or more classes; "
                f"got {len(means)}, {len(covariances)} and {len(sizes)}"
            )
        if entries not in ENTRIES:
            raise InputError(f"entries must be one of {', '.join(ENTRIES)}, not {entries!r}")
        if entries == "student" and not degrees > 2:
            raise InputError(f"Student entries have a variance only above 2 degrees of freedom, not at {degrees}")
        self.means = tuple(real_array(mean, "a mean").ravel() for mean in means)
        self.p = len(self.means[0])
        if self.p == 0 or any(len(mean) != self.p for mean in self.means):
            raise InputError(f"the means have {' and '.join(str(len(mean)) for mean in self.means)} entries")
        self.covariances = tuple(_covariance(given, self.p) for given in covariances)
        self.roots = tuple(covariance_root(C, "a covariance", C.ndim == 1, definite=True) for C in self.covariances)
        self.sizes = tuple(whole_number(size, "a class size") for size in sizes)
        self.entries, self.degrees, self.equal_norm = entries, degrees, equal_norm

    @classmethod
    def near_identity(
        cls, p: int, sizes: Sequence[int], mean_gap2: float = 0, trace: float = 0, delta: float = 0, **options: Any
    ) -> "Mixture":
        """C = I +/- dC/2 with dC = diag(trace/p + delta (-1)^k), and a constant mu1 - mu2 of squared norm mean_gap2."""
        if mean_gap2 < 0:
            raise InputError(f"mean_gap2 is a squared norm, so it cannot be {mean_gap2}")
        require_two_classes(len(sizes), "near_identity")
        check_size(whole_number(p, "p"))
        half = (trace / p + delta * (-1.0) ** np.arange(1, p + 1)) / 2
        mu = np.full(p, np.sqrt(mean_gap2 / p)) / sum(whole_number(size, "a class size") for size in sizes)
        return cls((sizes[1] * mu, -sizes[0] * mu), (1 + half, 1 - half), sizes, **options)

    @property
    def is_gaussian(self) -> bool:
        return self.entries == "gaussian" and not self.equal_norm

    @property
    def has_equal_covariances(self) -> bool:
        return all(np.array_equal(self.covariances[0], other) for other in self.covariances[1:])

    @property
    def matrices(self) -> tuple[Array, ...]:
        """The covariances as p x p arrays."""
        return tuple(map(dense, self.covariances))

    @property
    def values(self) -> dict[str, Any]:
        """mu1, C1, n1, mu2, ...: the values of the symbols of `GaussianMixture` and their like, for `evaluate` and
        `draw`."""
        names = (f"{stem}{a + 1}" for stem in ("mu", "C", "n") for a in range(len(self.sizes)))
        return dict(zip(names, (*self.means, *self.covariances, *self.sizes), strict=True))

    @property
    def kurtosis(self) -> float:
        """The excess kurtosis of the entries of z."""
        if self.entries == "student":
            return 6 / (self.degrees - 4) if self.degrees > 4 else np.inf
        return {"gaussian": 0.0, "uniform": -1.2, "rademacher": -2.0}[self.entries]

    def swapped(self) -> "Mixture":
        """The same mixture with the classes in reverse order."""
        return self._of(range(len(self.sizes))[::-1])

    def pair(self, first: int, second: int) -> "Mixture":
        """The mixture of these two classes alone, counted from 1. With `equal_norm`, they are rescaled anew."""
        kept = [index(label, len(self.sizes)) for label in (first, second)]
        if first == second:
            raise InputError(f"a pair needs two different classes, not {first} twice")
        return self._of(kept)

    def _of(self, kept: Sequence[int]) -> "Mixture":
        other = copy.copy(self)
        for name in ("means", "covariances", "roots", "sizes"):
            setattr(other, name, tuple(getattr(self, name)[a] for a in kept))
        for name in ("_mean_trace", "_probes"):
            vars(other).pop(name, None)
        return other

    def draw(self, label: int, size: int, rng: np.random.Generator) -> Array:
        """`size` points of class `label`, counted from 1."""
        a = index(label, len(self.sizes))
        points = self._noise((whole_number(size, "the number of points", least=0), self.p), rng)
        if self.roots[a].ndim == 2:
            points = points @ self.roots[a]
        else:
            points *= self.roots[a]
        points += self.means[a]
        if self.equal_norm:
            points -= np.average(self.means, axis=0, weights=self.sizes)
            points *= np.sqrt(self._mean_trace / np.einsum("ij,ij->i", points, points))[:, None]
        return points

    def training(self, rng: np.random.Generator) -> tuple[Array, ...]:
        return tuple(self.draw(a + 1, size, rng) for a, size in enumerate(self.sizes))

    def controls(self, *samples: Array) -> Array:
        """Quantities of mean exactly 0, for the `controls` of a claim. The samples go through the classes in turn.

        Rescaled points have no known moments, and give none.
        """
        turns = zip(cycle(self._probes), () if self.equal_norm else samples)
        return np.array([control for probes, points in turns for control in probes.controls(points)])

    @cached_property
    def _probes(self) -> list[ClassProbes]:
        centre = np.mean(self.means, axis=0)
        variances = np.mean([C if C.ndim == 1 else C.diagonal() for C in self.covariances], axis=0)
        laws = zip(self.means, self.covariances, strict=True)
        return [ClassProbes(mean, C, self.kurtosis, centre, variances) for mean, C in laws]

    @cached_property
    def _mean_trace(self) -> float:
        return float(np.average([np.sum(root**2) for root in self.roots], weights=self.sizes))

    def _noise(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        check_size(shape[0] * shape[1])
        if self.entries == "uniform":
            return uniforms(shape, rng)
        if self.entries == "rademacher":
            return signs(shape, rng)
        if self.entries == "student":
            return students(self.degrees, shape, rng) * np.sqrt(1 - 2 / self.degrees)
        return normals(shape, rng)

    def parts(self) -> Iterable[Part]:
        norm = ", equal norms" if self.equal_norm else ""
        return [f"Mixture(p={self.p}, sizes={self.sizes}, {self.entries} entries{norm})"]


def index(label: int, classes: int = 2) -> int:
    """The position of a class, which users count from 1."""
    if label not in range(1, classes + 1):
        raise InputError(f"the class must be 1 {'or' if classes == 2 else 'to'} {classes}, not {label!r}")
    return int(label) - 1


def dense(matrix: Array) -> Array:
    return matrix if matrix.ndim == 2 else np.diag(matrix)


def _covariance(given: ArrayLike, p: int) -> Array:
    """A diagonal where the matrix is one, since sampling from it is p times as fast."""
    matrix = real_array(given, "a covariance")
    if matrix.shape not in ((), (p,), (p, p)):
        raise InputError(f"a covariance must be a number, {p} variances or {p} x {p}, not of shape {matrix.shape}")
    if matrix.ndim < 2:
        return np.full(p, matrix)
    check_symmetric(matrix, "a covariance")
    return np.diag(matrix) if np.count_nonzero(matrix) == np.count_nonzero(np.diag(matrix)) else matrix
