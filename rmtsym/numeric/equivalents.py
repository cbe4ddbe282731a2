"""rs.equivalent: the user's scalars, checked and handed to the engine for them."""

from collections.abc import Sequence
from functools import partial

import sympy as sp

from ..core.checks import check
from ..core.errors import InputError
from ..core.floats import without_floats
from ..core.named import defined
from ..core.scalars import Tr
from ..core.variables import with_class
from ..symbolic.contours.words import rational_or_not
from .dyson.equivalent import Equivalent, rational_equivalent


def equivalent(expr: object, given: int | None = None) -> Equivalent:
    """The deterministic equivalent of a function of traces, bilinear forms and logdets of random matrices.

    A list of scalars shares one system. `given` is the class of a new point, if there is one.
    """
    several = isinstance(expr, list | tuple)
    written = expr if isinstance(expr, list | tuple) else [expr]
    sources = [as_scalar(each, given, "equivalent") for each in written]
    if not sources:
        raise InputError("equivalent needs at least one scalar; got an empty list")
    check(sp.Function("together")(*sources))
    limit = rational_or_not(
        partial(rational_equivalent, several=several), partial(_on_contours, several=several), sources
    )
    limit.written = [
        sp.S(each) if defined(sp.S(each)) else source for each, source in zip(written, sources, strict=True)
    ]
    return limit


def as_scalar(written: object, given: int | None, caller: str) -> sp.Expr:
    """A checked scalar, with its class for a new point. A 1 x 1 matrix stands for its entry."""
    source = without_floats(check(with_class(check(written), given)))
    if source.is_Matrix and source.shape != (1, 1):
        raise InputError(f"{caller} needs a scalar, such as rs.tr(M)/p or rs.dot(u, M * v); {source} is a matrix")
    return Tr(source) if source.is_Matrix else source


def _on_contours(sources: Sequence[sp.Expr], several: bool) -> Equivalent:
    from .functions.equivalent import ContourEquivalent

    return ContourEquivalent(sources, several)
