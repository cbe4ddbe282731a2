"""What the reader of a formula must be told first: the law of each random part, and the meaning of each name."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sympy as sp

from ..core.checks import nodes, variables
from ..core.latex import latex
from ..core.named import defined, unfold
from ..core.samples import Sample, SampleMean, Scatter
from ..core.steps import Step
from ..core.text import Prose
from ..core.variables import Gaussian, GaussianMatrix, NewPoint, RandomDiagonal, Wishart


def definitions(exprs: Iterable[sp.Basic], steps: Sequence[Step]) -> Iterator[Step]:
    """The steps that define the random and the named parts of `exprs`, as far as `steps` do not."""
    written = sp.Tuple(*exprs)
    whole = unfold(written)
    statistics = {node for node in nodes(whole) if isinstance(node, SampleMean | Scatter)}
    said = " ".join(step.text for step in steps)
    laws = [_law(variable, statistics) for variable in sorted(variables(whole), key=lambda each: each.name)]
    if new := [law for law in laws if law not in said]:
        yield Step("assumed", Prose("Let " + "; and let ".join(new) + (", independently." if len(laws) > 1 else ".")))
    shown = [formula for step in steps for formula in step.formulas]
    if lines := tuple(line for name in defined(written) if (line := name.equation()) not in shown):
        yield Step("assumed", "Define", lines)


def _law(variable: Any, statistics: set[sp.Basic]) -> str:
    name = f"${latex(variable)}$"
    match variable:
        case Gaussian():
            return f"{name} have the law {_normal(variable.mean, variable.covariance)}"
        case NewPoint():
            return f"{name} have the law {' or '.join(_normal(*law) for law in variable.laws)}, by its class"
        case GaussianMatrix():
            shape = r" \times ".join(map(latex, variable.shape))
            return f"{name} have ${shape}$ independent {_normal(0, 1)} entries"
        case Wishart():
            vectors = f"${latex(variable.degrees)}$ independent {_normal(0, variable.covariance)} vectors"
            return f"{name} be the sum of the outer products of {vectors}"
        case RandomDiagonal():
            text = variable.law.text.replace("$", r"\$")
            return f"{name} be diagonal, with ${latex(variable.rows)}$ independent entries from {text}"
    assert isinstance(variable, Sample)
    law = _normal(variable.population_mean, variable.population_covariance)
    named = {"mean": SampleMean(variable), "centred sum of outer products": Scatter(variable)}
    used = " and ".join(f"{word} ${latex(node)}$" for word, node in named.items() if node in statistics)
    return f"{name} be a sample of ${latex(variable.size)}$ independent {law} vectors" + (used and f", with {used}")


def _normal(mean: object, covariance: object) -> str:
    return rf"$\mathcal{{N}}({latex(mean)}, {latex(covariance)})$"
