"""rs.normal_form."""

from ..core.checks import check
from ..core.floats import without_floats
from ..core.types import Expression
from .algebra.lowering import lower
from .moments.contraction import canonical


def normal_form(expression: object) -> Expression:
    """`expression` multiplied out, Hadamard products and diagonal parts too, with equal traces and forms collected."""
    return canonical(lower(without_floats(check(expression)))).expr()
