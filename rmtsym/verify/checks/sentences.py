"""What the automatic checks share in their sentences: the subject, the values that were tried, and a name."""

from collections.abc import Iterable, Mapping
from itertools import count
from numbers import Number
from typing import Any

import numpy as np
import sympy as sp

from ...core.latex import latex
from ...core.steps import Step
from ...core.text import Prose
from ..document import Document
from ..inputs import input_files, long_array, recipe
from ..proposition import conclusion

# The most characters of a formula that a sentence spells out.
_MENTIONED = 24


def state_matrix(derivation: Document, matrix: sp.Basic) -> None:
    """Says whose eigenvalues the next steps are about."""
    derivation.state_laws([matrix])
    if len(str(matrix)) > _MENTIONED:
        derivation.show(Step("assumed", "Consider the eigenvalues of", [matrix]))
    else:
        derivation.text(Prose(f"Consider the eigenvalues of ${latex(matrix)}$."))


def as_written(subject: Any) -> list[sp.Basic]:
    """The expression, list of expressions or result that a check was given, as expressions with their names kept."""
    subject = getattr(subject, "written", None) or getattr(subject, "sources", subject)
    return [sp.S(each) for each in (subject if isinstance(subject, list | tuple) else [subject])]


def show_once(derivation: Document, steps: Iterable[Step]) -> None:
    """Adds the steps of a result, unless all are there already. An assumption is made only once."""
    steps = list(steps)
    derivation.conclusions += conclusion(steps)
    new = [step for step in steps if step.label != "assumed" or step not in derivation.blocks]
    if not all(step in derivation.blocks for step in new):
        derivation.show(new)


def claim_name(derivation: Document, stem: str) -> str:
    """`stem` for the first check of its kind, and then stem-2, stem-3."""
    taken = {claim.id.removeprefix(f"{derivation.name}.").partition(".")[0] for claim in derivation.claims}
    return next(name for k in count(1) if (name := stem if k == 1 else f"{stem}-{k}") not in taken)


def mention(expr: sp.Basic) -> str:
    """How a sentence of `Prose` refers to `expr`."""
    return f"${latex(expr)}$" if len(str(expr)) <= _MENTIONED else "the expression"


def describe_values(derivation: Document, values: Mapping[Any, Any]) -> str:
    """`values` as the source of `Prose`. A long array is given by its rule, or by a file that the report will hold."""
    derivation.inputs |= input_files(values.values())
    return ", ".join(_given(sp.Symbol(key) if isinstance(key, str) else key, v) for key, v in values.items())


def _given(symbol: Any, value: Any) -> str:
    name = latex(symbol)
    if isinstance(value, list | tuple | np.ndarray | sp.MatrixBase):
        if (array := long_array(value)) is not None:
            return f"${name}$ = {recipe(array)}"
        return f"${name} = {_number(np.array(value, dtype=object))}$"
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
