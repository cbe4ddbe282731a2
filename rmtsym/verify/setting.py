"""What the reader of an automatic claim must be told: the law of each random part, and the values that were tried."""

from collections.abc import Iterable, Mapping
from itertools import count
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from ..core.checks import nodes, variables
from ..core.latex import latex
from ..core.named import defined, unfold
from ..core.samples import Sample, SampleMean, Scatter
from ..core.steps import Step, equation
from ..core.text import Prose
from ..core.variables import Gaussian, GaussianMatrix, NewPoint, RandomDiagonal, Wishart

if TYPE_CHECKING:
    from .derivation import Derivation

# The most entries of an array, and the most characters of a formula, that a sentence spells out.
_LISTED, _MENTIONED = 6, 24


def state_laws(derivation: "Derivation", exprs: Iterable[sp.Basic]) -> None:
    """Adds steps that define the random and the named parts of `exprs`, unless the derivation has them already."""
    written = sp.Tuple(*exprs)
    whole = unfold(written)
    steps = [block for block in derivation.blocks if isinstance(block, Step)]
    statistics = {node for node in nodes(whole) if isinstance(node, SampleMean | Scatter)}
    said = " ".join(step.text for step in steps)
    laws = [_law(variable, statistics) for variable in sorted(variables(whole), key=lambda each: each.name)]
    if new := [law for law in laws if law not in said]:
        derivation.assume(Prose("Let " + "; and let ".join(new) + (", independently." if len(laws) > 1 else ".")))
    shown = [formula for step in steps for formula in step.formulas]
    if definitions := [line for name in defined(written) if (line := equation(name, name.definition)) not in shown]:
        derivation.assume("Define", *definitions)


def state_matrix(derivation: "Derivation", matrix: sp.Basic) -> None:
    """Says whose eigenvalues the next steps are about."""
    state_laws(derivation, [matrix])
    derivation.text(Prose(f"Consider the eigenvalues of ${latex(matrix)}$."))


def as_written(subject: Any) -> list[sp.Basic]:
    """The expression, list of expressions or result that a check was given, as expressions with their names kept."""
    subject = getattr(subject, "sources", subject)
    return [sp.S(each) for each in (subject if isinstance(subject, list | tuple) else [subject])]


def show_once(derivation: "Derivation", steps: Iterable[Step]) -> None:
    """Adds the steps of a result, unless all are there already. An assumption is made only once."""
    new = [step for step in steps if step.label != "assumed" or step not in derivation.blocks]
    if not all(step in derivation.blocks for step in new):
        derivation.show(new)


def claim_name(derivation: "Derivation", stem: str) -> str:
    """`stem` for the first check of its kind, and then stem-2, stem-3."""
    taken = {claim.id.removeprefix(f"{derivation.name}.").partition(".")[0] for claim in derivation.claims}
    return next(name for k in count(1) if (name := stem if k == 1 else f"{stem}-{k}") not in taken)


def mention(expr: sp.Basic) -> str:
    """How a sentence of `Prose` refers to `expr`."""
    return f"${latex(expr)}$" if len(str(expr)) <= _MENTIONED else "the expression"


def describe_values(values: Mapping[Any, Any]) -> str:
    """`values` as the source of `Prose`. A long array is given by its shape."""
    return ", ".join(_given(sp.Symbol(key) if isinstance(key, str) else key, v) for key, v in values.items())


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


def _given(symbol: Any, value: Any) -> str:
    name = latex(symbol)
    if isinstance(value, list | tuple | np.ndarray | sp.MatrixBase):
        array = np.array(value, dtype=object)
        if array.size > _LISTED:
            return f"${name}$ an array of {' × '.join(str(size) for size in array.shape if size > 1)} numbers"
        return f"${name} = {_number(array)}$"
    if isinstance(value, Number | sp.Basic):
        if symbol.is_Matrix and value != 0:
            unit = "I" if symbol.rows == symbol.cols else r"\mathbf{1}"
            return f"${name} = {unit}$" if value == 1 else rf"${name} = {_number(value)}\,{unit}$"
        return f"${name} = {_number(value)}$"
    return f"${name}$ = " + str(value).replace("$", r"\$")


def _number(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(_number, value))}]" if value.ndim else _number(value.item())
    return latex(float(f"{value:.6g}")).removesuffix(".0") if isinstance(value, float) else latex(sp.S(value))
