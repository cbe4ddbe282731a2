"""What the reader of an automatic claim must be told: the law of each random part, and the values that were tried."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from ..core.checks import nodes, variables
from ..core.latex import latex
from ..core.samples import Sample, SampleMean, Scatter
from ..core.steps import Step
from ..core.text import Prose
from ..core.variables import Gaussian, GaussianMatrix, NewPoint, RandomDiagonal, Wishart

if TYPE_CHECKING:
    from .derivation import Derivation

_LISTED = 6


def state_laws(derivation: "Derivation", exprs: Iterable[sp.Basic]) -> None:
    """Adds a step that defines the random parts of `exprs`, except those that the derivation has defined already."""
    whole = sp.Tuple(*exprs)
    statistics = {node for node in nodes(whole) if isinstance(node, SampleMean | Scatter)}
    said = " ".join(block.text for block in derivation.blocks if isinstance(block, Step))
    laws = [_law(variable, statistics) for variable in sorted(variables(whole), key=lambda each: each.name)]
    if new := [law for law in laws if law not in said]:
        derivation.assume(Prose("Let " + "; and let ".join(new) + (", independently." if len(laws) > 1 else ".")))


def describe_values(values: Mapping[Any, Any]) -> str:
    """`values` as text. A long array is given by its shape."""
    return ", ".join(f"{key} = {_value(value)}" for key, value in values.items())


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


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if not isinstance(value, list | tuple | np.ndarray | sp.MatrixBase):
        return str(value)
    array = np.array(value, dtype=object)
    if array.size > _LISTED:
        return f"an array of {' × '.join(map(str, array.shape))} numbers"
    return f"[{', '.join(map(_value, array))}]" if array.ndim else _value(array.item())
