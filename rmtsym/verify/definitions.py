"""What the reader of a formula must be told first: the law of each random part, and the meaning of each name."""

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from ..core.checks import nodes, variables
from ..core.latex import latex
from ..core.named import defined, unfold
from ..core.samples import Sample, SampleMean, Scatter
from ..core.steps import Step
from ..core.text import Prose
from ..core.variables import Variable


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


def _law(variable: Variable | Sample, statistics: set[sp.Basic]) -> str:
    name = f"${latex(variable)}$"
    if not isinstance(variable, Sample):
        return f"{name} {variable.ensemble.wording()}"
    law = variable.ensemble.formula
    named = {"mean": SampleMean(variable), "centred sum of outer products": Scatter(variable)}
    used = " and ".join(f"{word} ${latex(node)}$" for word, node in named.items() if node in statistics)
    return f"{name} be a sample of ${latex(variable.size)}$ independent {law} vectors" + (used and f", with {used}")
