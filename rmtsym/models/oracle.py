"""The oracle: the likelihood-ratio test between two known Gaussians, and its exact error."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from ..core.classes import require_two_classes
from ..core.errors import InputError
from ..core.fields import is_complex
from ..core.matrices import covariance, vector
from ..core.scalars import dot, logdet
from ..core.types import Expression, Value
from ..core.variables import new_point
from ..numeric.chisquare import GeneralisedChiSquare
from ..numeric.quadratic_law import QuadraticLaw


def log_density(x: sp.MatrixExpr, mean: sp.MatrixExpr, cov: sp.MatrixExpr) -> Expression:
    """The logarithm of the Gaussian density at x. If anything here is complex, it is that of the circular law."""
    total = dot(x - mean, cov.inv() * (x - mean)) + logdet(cov)
    if is_complex(sp.Tuple(x, mean, cov)):
        return -(total + x.rows * sp.log(sp.pi))
    return -(total + x.rows * sp.log(2 * sp.pi)) / 2


def oracle_error(
    means: Sequence[Any], covariances: Sequence[Any] = (1, 1), digits: int | None = None
) -> tuple[Value, Value]:
    """The error on each class of the best test between two Gaussians with equal priors, exact at any dimension.

    A covariance is a number, a diagonal, a matrix or `rs.Blocks`. If the classes are the same, a fair coin decides.
    """
    require_two_classes(len(means), "the oracle")
    if len(covariances) != 2:
        raise InputError(f"oracle_error takes two means and two covariances, not {len(means)} and {len(covariances)}")
    p = sp.Symbol("p", positive=True, integer=True)
    classes = [(vector(f"mu{a}", p), covariance(f"C{a}", p)) for a in (1, 2)]
    x = new_point("x", *classes)
    score = 2 * (log_density(x, *classes[0]) - log_density(x, *classes[1]))
    values = dict(zip(("mu1", "mu2", "C1", "C2"), (*means, *covariances), strict=True))
    first, second = (QuadraticLaw(score, values, given=a) for a in (1, 2))
    errors = first.cdf(0, digits), second.sf(0, digits)
    if errors == (1, 0):
        coin = GeneralisedChiSquare([], normal=1).sf(0, digits)
        return coin, coin
    return errors
