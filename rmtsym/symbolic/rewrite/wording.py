"""The steps that say what a rewriting has replaced, and why it may."""

from collections.abc import Mapping

import sympy as sp

from ...core.checks import variables
from ...core.coefficients import meanings
from ...core.steps import Step
from ...core.text import Prose
from ..dyson.limit import Asymptotic

_REASONS = {
    "graph": Prose(
        "A Bernoulli matrix is its mean plus independent entries. If many in each row are 1, only their variances "
        "count at leading order, so they may be Gaussian (universality):"
    ),
    "mask": Prose(
        "Given the matrix under it, a mask is its mean plus independent entries. Their variances enter only through "
        "sums over rows and columns, so they may be averaged, and the entries may be Gaussian (universality):"
    ),
    "function": Prose(
        "The entries of the argument are jointly Gaussian, and nearly uncorrelated. So a function of them is its mean, "
        "plus its best line, plus noise that may be Gaussian and independent. The norms of rows and columns move "
        "the mean a little (Gaussian equivalence):"
    ),
    "series": Prose(
        "The inner products and the norms concentrate, so off the diagonal the kernel is its Taylor series. Only its "
        "line in the inner products and its terms of finite rank count, and the norms may be Gaussian and independent:"
    ),
    "projection": Prose(
        "The weights depend on one projection of a Gaussian matrix, and the rest of that matrix is independent of it. "
        "So, in law,"
    ),
    "gram": Prose(
        "Given the data, the features are independent, and only their Gram matrix is used. So they may be Gaussian, "
        "with their kernel for a covariance (Gaussian equivalence):"
    ),
    "diagonal": Prose("Each entry of the diagonal part concentrates, or is small beside the rest. So it is its mean:"),
}


def steps(replaced: Mapping[sp.MatrixExpr, tuple[str, sp.MatrixExpr]], sources: sp.Tuple) -> list[Step]:
    """`replaced` gives the kind of each node of the `sources` that was rewritten, and what stands for it."""
    lines: dict[str, list[sp.Basic]] = {}
    for node, (kind, result) in replaced.items():
        if str(result) != str(node):
            lines.setdefault(kind, []).append(Asymptotic(node, result, evaluate=False))
    found = [Step("assumed", _REASONS[kind], formulas) for kind, formulas in lines.items()]
    shown = sp.Tuple(*(line.rhs for formulas in lines.values() for line in formulas))
    for node in sorted(variables(shown) - variables(sources), key=str):
        found.append(Step("assumed", Prose(f"Here let ${sp.latex(node)}$ {node.ensemble.wording()}.")))
    if means := meanings(shown):
        found.append(Step("derived", Prose("The coefficients are Gaussian means of the function:"), means))
    return found
