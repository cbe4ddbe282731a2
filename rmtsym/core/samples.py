"""Samples of independent Gaussian vectors, of symbolic size, and their statistics."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .ensembles import Columns, Gram, RandomMatrix
from .errors import InputError
from .fields import Field, conjugate, field_of, mark
from .matrices import Argument, Wrapper, as_expression, as_name, as_size
from .scalars import ScalarNode
from .types import Expression
from .variables import RandomSource, gaussian_law

_INDICES = "ijklrs"
# Negative indices mark the points of the averages still being built; no finished expression holds one.
_unbound = count(-1, -1)


class Sample(RandomSource):
    """Independent Gaussian vectors with one law. Arguments: name, size, population mean, population covariance."""

    size = Argument[Expression](1)
    population_mean = Argument[Expression](2)
    population_covariance = Argument[Expression](3)

    @property
    def field(self) -> Field:
        return field_of(self)

    @property
    def ensemble(self) -> Columns:
        """The law of each point."""
        return Columns(self.population_mean, self.population_covariance, field=self.field)

    @property
    def mean(self) -> "SampleMean":
        """The sample mean."""
        return SampleMean(self)

    @property
    def scatter(self) -> "Scatter":
        """The sum of the outer products of the centred points."""
        if self.size == 1:
            raise InputError(f"the sample {self.name} has one point, so it has no scatter or covariance")
        return Scatter(self)

    @property
    def covariance(self) -> Expression:
        """The sample covariance, with divisor n - 1."""
        return self.scatter / (self.size - 1)

    def average(self, function: Callable[[Expression], object]) -> Expression:
        """The average of ``function(x_i)``, a scalar, vector or matrix, over the points."""
        return self._average(function, 1)

    def pair_average(self, function: Callable[[Expression, Expression], object]) -> Expression:
        """The average of ``function(x_i, x_j)`` over the ordered pairs with i != j."""
        if self.size == 1:
            raise InputError(f"the sample {self.name} has one point, so it has no pairs")
        return self._average(function, 2)

    def _average(self, function: Callable[..., object], arity: int) -> sp.Expr:
        points = [SamplePoint(self, sp.Integer(next(_unbound))) for _ in range(arity)]
        try:
            inspect.signature(function).bind(*points)
        except TypeError:
            raise InputError(f"this average needs a function of {arity} point(s); got {function!r}") from None
        return average_over(as_expression(function(*points)), points)


class Statistic(RandomMatrix):
    """A vector or matrix that belongs to one sample."""

    sample = Argument[Sample](0)


class SampleMean(Statistic):
    """The mean of a sample's points."""

    @cached_property
    def ensemble(self) -> Columns:
        return replace(self.sample.ensemble, averaged=self.sample.size)

    def _sympystr(self, printer: Any) -> str:
        return f"mean({self.sample.name})"

    def _latex(self, printer: Any) -> str:
        stem, subscript = _stem_and_subscript(self.sample, printer)
        return rf"\bar{{{stem}}}" + (f"_{{{subscript}}}" if subscript else "")


class Scatter(Statistic):
    """The sum of the outer products of a sample's centred points."""

    @cached_property
    def ensemble(self) -> Gram:
        # Centring takes one degree of freedom, and leaves the scatter independent of the mean.
        return Gram(self.sample.size - 1, self.sample.population_covariance, self.sample.field)

    def _sympystr(self, printer: Any) -> str:
        return f"scatter({self.sample.name})"

    def _latex(self, printer: Any) -> str:
        return f"W_{{{printer._print(self.sample)}}}"


class SamplePoint(Statistic):
    """The point over which an average runs. Arguments: the sample, a number that tells nested averages apart."""

    @cached_property
    def ensemble(self) -> Columns:
        """Its law alone: the mean and the scatter of its sample depend on it."""
        return self.sample.ensemble

    @property
    def index(self) -> int:
        return int(self.args[1])

    @property
    def index_name(self) -> str:
        turn, position = divmod(abs(self.index), len(_INDICES))
        return _INDICES[position] + "'" * turn

    def _sympystr(self, printer: Any) -> str:
        return f"{self.sample.name}[{self.index_name}]"

    def _latex(self, printer: Any) -> str:
        stem, subscript = _stem_and_subscript(self.sample, printer)
        return f"{stem}_{{{subscript + ',' if subscript else ''}{self.index_name}}}"


class Average(sp.Basic):
    """An average over distinct points of one sample. Arguments: the body, then the points."""

    precedence = PRECEDENCE["Func"]

    body = Argument[Expression](0)
    points = Argument[tuple[SamplePoint, ...]](slice(1, None))

    @property
    def sample(self) -> Sample:
        return self.points[0].sample

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return (self.body,)

    nonnegative_parts = real_parts

    def conjugated(self) -> sp.Expr:
        return self.func(conjugate(self.body), *self.points)

    def _sympystr(self, printer: Any) -> str:
        return f"average({printer._print(self.body)}, {' != '.join(point.index_name for point in self.points)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        number = printer._print(sp.ff(self.sample.size, len(self.points)))
        indices = r" \neq ".join(point.index_name for point in self.points)
        body = printer._print(self.body)
        if isinstance(self.body, sp.Add) or body.startswith("-"):
            body = rf"\left({body}\right)"
        return rf"\left[\frac{{1}}{{{number}}} \sum_{{{indices}}} {body}\right]" + (f"^{{{exp}}}" if exp else "")


class ScalarAverage(Average, ScalarNode):
    """The average of a scalar."""


class MatrixAverage(Average, Wrapper):
    """The average of a vector or a matrix."""


def sample(name: str, size: object, mean: object, covariance: object, field: Field = "real") -> Sample:
    """`size` independent Gaussian vectors."""
    return Sample(as_name(name), as_size(size), *gaussian_law(name, mean, covariance, field), *mark(field))


def average_over(body: sp.Expr, points: Sequence[SamplePoint]) -> sp.Expr:
    """The average of `body` over `points`, distinct points of one sample.

    They are numbered above every other point in the body, so equal averages compare equal and none captures a point.
    """
    present = body.atoms(SamplePoint)
    used = [point for point in points if point in present]
    if not used:
        return body
    first = max([-1, *(point.index for point in present - set(used))]) + 1
    numbered = {point: SamplePoint(point.sample, sp.Integer(first + k)) for k, point in enumerate(used)}
    node = MatrixAverage if isinstance(body, sp.MatrixExpr) else ScalarAverage
    return node(body.xreplace(numbered), *numbered.values())


def _stem_and_subscript(sample: Sample, printer: Any) -> tuple[str, str]:
    name = str(printer._print(sample))
    stem, found, subscript = name.partition("_{")
    return (stem, subscript[:-1]) if found and "^" not in name else (f"{{{name}}}" if "^" in name else name, "")
