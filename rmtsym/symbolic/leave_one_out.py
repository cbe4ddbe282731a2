"""Putting one point back into an estimator that was fitted without it.

A vector a solves M a + (the point's own term) = b, and a_-i solves M a_-i = b. For a scatter estimator, M is the
estimate without the point and b = x. For a convex loss, M is the Hessian of the other terms and a is the weight vector.
The own term lies along x, so multiplying the difference by x' M^-1 leaves one equation between three numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from ..core.errors import NotComputable
from ..core.latex import latex
from ..core.operators import MeanOf, VarianceOf
from ..core.scalars import dot
from ..core.steps import Step, Steps, equation
from ..core.text import Prose
from .moments.expectations import expectation, variance
from .orders import leading_terms, order


@dataclass(frozen=True)
class PutBack:
    """`relation` vanishes, and ties the value `fitted` with the point to the value `left_out` without it."""

    relation: sp.Expr
    fitted: sp.Symbol
    left_out: sp.Symbol
    steps: Steps

    def solved(self, unknown: sp.Expr) -> sp.Expr:
        """The root in `unknown`, in which the relation must have degree 1."""
        free = sp.Dummy()
        relation = self.relation.xreplace({unknown: free})
        slope, constant = relation.diff(free), relation.subs(free, 0)
        if slope == 0 or slope.has(free):
            raise NotComputable(f"{self.relation} = 0 gives {unknown} only implicitly")
        return constant / -slope if slope.as_coeff_Add()[0] < 0 else -constant / slope


def put_back(
    own_term: Callable[[sp.MatrixExpr], sp.MatrixExpr],
    point: sp.MatrixSymbol,
    rest: sp.MatrixSymbol,
    fitted: sp.Symbol,
    left_out: sp.Symbol,
    leverage: sp.Expr,
    *,
    scale: sp.Expr = sp.S.One,
    name: str = "a",
) -> PutBack:
    """The relation between `fitted` = x'a/scale and `left_out` = x'a_-i/scale, where `leverage` is x' M^-1 x/scale.

    x is `point`, M is `rest`, and a is shown as `name`. `own_term` gives the point's term from a: ``d/n * x * x.T * a``
    for a weighted scatter, where the leverage is `left_out` itself and the result is Sherman and Morrison's formula,
    or ``slope/n * x`` for a loss. Its scalar factors may depend on `fitted`.
    """
    a, without = (sp.MatrixSymbol(label, point.rows, 1) for label in (name, f"{name}_-i"))
    forms = {(point.T, a): fitted, (point.T, without): left_out, (point.T, rest.inv(), point): leverage}

    def along_point(vector: sp.MatrixExpr) -> sp.Expr:
        """x' M^-1 `vector`/scale, as a product of the three numbers."""
        product, factors = (point.T * rest.inv() * vector).doit().as_coeff_matrices()
        while factors:
            form = next((form for form in forms if tuple(factors[: len(form)]) == form), None)
            if form is None:
                raise NotComputable(f"the term {vector} of one point must be a multiple of {point}")
            product, factors = product * scale * forms[form], factors[len(form) :]
        return product / scale

    terms = [rest * a, *sp.MatAdd.make_args(own_term(a)), -rest * without]
    relation = sp.expand(sp.Add(*map(along_point, terms)))
    step = Step(
        "derived",
        Prose(
            rf"With the point, ${latex(without)}$ becomes ${latex(a)}$. Multiplying their relation by "
            rf"${latex(point.T * rest.inv())}$ ties the fitted value ${latex(fitted)}$ to the left-out value "
            rf"${latex(left_out)}$."
        ),
        [
            equation(sp.MatAdd(*terms[:-1]), rest * without),
            *(equation(number, sp.MatMul(*form) / scale) for form, number in list(forms.items())[:2]),
            equation(relation + left_out, left_out),
        ],
    )
    return PutBack(relation, fitted, left_out, Steps([step]))


def concentrated(
    symbol: sp.Symbol, point: sp.MatrixExpr, inverse: sp.MatrixExpr, scale: sp.Expr
) -> tuple[sp.Expr, Step]:
    """The limit of `symbol` = x' `inverse` x/scale for a Gaussian `point` that the matrix does not depend on."""
    mean, spread = (moment(dot(point, inverse * point) / scale) for moment in (expectation, variance))
    if order(spread) >= 0:
        raise NotComputable(f"the quadratic forms do not concentrate: their variance is {spread}")
    limit = leading_terms(mean)
    text = Prose(
        rf"Given ${latex(inverse)}$ and the texture, ${latex(symbol)}$ has these moments. A trace is of order $p$ and "
        rf"a form in the mean of order 1, so ${latex(symbol)}$ tends to ${latex(limit)}$."
    )
    return limit, Step("derived", text, [equation(MeanOf(symbol), mean), equation(VarianceOf(symbol), spread)])
