"""Means over new points, taken exactly. Only to first order may a quadratic form in a new point stay random."""

from collections.abc import Sequence

import sympy as sp

from ...core.checks import nodes
from ...core.errors import NotComputable
from ...core.fields import conjugate
from ...core.matrices import Ones
from ...core.parse import shorten
from ...core.point_mean import PointMean, mean_over
from ...core.samples import ScalarAverage, Statistic
from ...core.scalars import Dot, Tr, product
from ...core.variables import Gaussian
from ..dyson.finite_rank import as_row_times_column
from ..dyson.forms import halves
from ..dyson.new_point import without_new_points

# A vector as a constant, under the key None, plus a matrix times each point.
Affine = dict[sp.MatrixExpr | None, sp.MatrixExpr]


def without_points(expr: sp.Expr) -> sp.Expr:
    averages = expr.atoms(ScalarAverage)
    for average in averages:
        if any(other != average and other.sample == average.sample for other in averages):
            raise NotComputable(f"two averages over the sample {average.sample} fluctuate together; write them as one")
    expr = expr.xreplace({average: _with_test_noise(average) for average in averages})
    return expr.xreplace({mean: _exact(mean) for mean in expr.atoms(PointMean)})


def _with_test_noise(average: ScalarAverage) -> sp.Expr:
    """Given the training data, an average over a test sample is a mean of independent terms."""
    sample, point = average.sample, average.points[0]
    if [node for node in nodes(average.body) if isinstance(node, Statistic) and node.sample == sample] != [point]:
        return average
    name = sp.core.symbol.Str
    new = Gaussian(name(str(point)), *sample.args[2:])
    noise = Gaussian(name(f"noise of {average}"), sp.ZeroMatrix(sample.size, 1), sp.Identity(sample.size))
    mean, square = (mean_over(average.body.xreplace({point: new}) ** k, new) for k in (1, 2))
    return mean + sp.sqrt(square - mean**2) * Dot(noise, Ones(sample.size)) / sample.size


def _exact(mean: PointMean) -> sp.Expr:
    expr, points = without_new_points(mean), mean.points
    forms = {node: sp.Dummy() for node in expr.atoms(Dot, Tr) if node.has(*points)}
    formula = expr.xreplace(forms)
    if formula.has(*points) or any(formula.diff(symbol).has(*forms.values()) for symbol in forms.values()):
        raise _not_quadratic(mean)
    try:
        return expr.xreplace({form: _mean_of_form(form, points) for form in forms})
    except _NotAffine:
        raise _not_quadratic(mean) from None


def _mean_of_form(form: sp.Expr, points: Sequence[Gaussian]) -> sp.Expr:
    scalar = as_row_times_column(form)
    if scalar.shape != (1, 1):
        raise _NotAffine
    scale, *sides = (sp.S.One, form.left, form.right) if isinstance(form, Dot) else halves(scalar)
    left, right = (_affine(side, points) for side in sides)
    means = (side.xreplace({x: x.mean for x in points}).doit() for side in sides)
    # E x x* is the covariance, and E x x' is 0 for a complex point.
    pairs = {(conjugate(x), x): x.covariance for x in points}
    pairs |= {(x, bar): covariance.T for (bar, x), covariance in pairs.items() if bar != x}
    spreads = (Tr(product([left[x].T, right[y], c])) for (x, y), c in pairs.items() if x in left and y in right)
    return scale * (Dot(*means) + sp.Add(*spreads))


class _NotAffine(Exception):
    pass


def _affine(vector: sp.MatrixExpr, points: Sequence[Gaussian]) -> Affine:
    if vector in points or vector in map(conjugate, points):
        return {vector: sp.Identity(vector.rows)}
    if not vector.has(*points):
        return {None: vector}
    if isinstance(vector, sp.MatAdd):
        found: Affine = {}
        for term in vector.args:
            found |= {x: found[x] + part if x in found else part for x, part in _affine(term, points).items()}
        return found
    if not isinstance(vector, sp.MatMul):
        raise _NotAffine
    scale, (*before, last) = vector.as_coeff_matrices()
    if sp.Tuple(scale, *before).has(*points):
        raise _NotAffine
    return {x: (scale * product([*before, part])).doit(deep=False) for x, part in _affine(last, points).items()}


def _not_quadratic(mean: PointMean) -> NotComputable:
    return NotComputable(
        f"{shorten(mean)} is known to first order only. Its fluctuations are derived if each term is a function of "
        "linear forms in the new points, or a product dot(u, v) of two vectors that are linear in them"
    )
