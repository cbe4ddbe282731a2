"""The mean over a new point, given everything else: a test error, a risk, an expected loss."""

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .errors import InputError
from .fields import conjugate
from .matrices import Argument, as_expression
from .samples import Sample
from .scalars import ScalarNode, Tr
from .types import Expression
from .variables import Gaussian, NewPoint

# The new points over which a draw averages: of the first vector, and for each of those, of every further one.
_FIRST, _FURTHER = 1024, 8


class PointMean(ScalarNode):
    """Arguments: a scalar, then the Gaussian vectors that are integrated out of it."""

    keyword = "mean_over"
    precedence = PRECEDENCE["Func"]

    body = Argument[sp.Expr](0)
    points = Argument[tuple[Gaussian, ...]](slice(1, None))

    @property
    def real_parts(self) -> tuple[sp.Expr]:
        return (self.body,)

    def conjugated(self) -> sp.Expr:
        return PointMean(conjugate(self.body), *self.points)

    def _latex_body(self, printer: Any) -> str:
        return (
            rf"\mathbb{{E}}_{{{', '.join(map(printer._print, self.points))}}}\left[{printer._print(self.body)}\right]"
        )


def mean_over(expression: object, *points: Expression) -> Expression:
    """The mean of a scalar over new `points`, each from ``rs.gaussian`` or ``rs.new_point``, given all else.

    It is still random through the training data. ``rs.equivalent`` gives its limit.
    """
    body = as_expression(expression)
    if body.is_Matrix and body.shape != (1, 1):
        raise InputError(f"mean_over needs a scalar; {body} is a matrix")
    if not points or not all(isinstance(point, Gaussian | NewPoint) for point in points):
        raise InputError(f"mean_over needs one or more vectors from rs.gaussian or rs.new_point; got {points!r}")
    for point in points:
        if any(other != point and other.has(point) for other in points):
            raise InputError(f"the law of another point depends on {point}; write that point as a sum with new noise")
    body = Tr(body) if body.is_Matrix else body
    used = [point for point in dict.fromkeys(points) if body.has(point)]
    return PointMean(body, *used) if used else body


def with_test_samples(expr: sp.Basic) -> sp.Basic:
    """`expr` with each mean over a new point as an average over a large test sample, which can be drawn."""

    def averaged(body: sp.Expr, *points: Gaussian) -> sp.Expr:
        for index, point in enumerate(points):
            if isinstance(point, NewPoint):
                raise point.without_class()
            size = sp.Integer(_FURTHER if index else _FIRST)
            test = Sample(sp.core.symbol.Str(f"new {point.name}"), size, *point.args[1:])
            body = test.average(lambda each, body=body, point=point: body.xreplace({point: each}))  # type: ignore[misc]
        return body

    return expr.replace(PointMean, averaged) if expr.has(PointMean) else expr
