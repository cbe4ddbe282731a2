"""Which columns of numbers are measurements, and which only name or classify the rows."""

import re

import numpy as np

from ...core.errors import InputError
from .options import Sheet, describe

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|uuid)|id[\W_].*|unnamed: 0|#|idx|index|key|n[or]\.?"
    r"|(row|record|case|obs|sample|subject|patient|participant|serial)[\W_]?(id|no\.?|num|number|code)?)|.*[a-z]I[Dd]"
)
_LABEL = re.compile(r"(true[\W_]?)?(label|class|target|cluster|group|category|truth|digit)s?", re.I)
_FEWEST_ROWS = 8  # Below this, whole numbers are distinct or consecutive by chance.


def role(sheet: Sheet, place: int, by_values: bool) -> str | None:
    """What the column at `place` of `sheet.values` is, if it is no feature. Only its name counts unless `by_values`."""
    j, values = sheet.numeric[place], sheet.values[:, place]
    name, distinct = sheet.names[j], len(np.unique(values))
    if _IDENTIFIER.fullmatch(name) or (sheet.headed and not name and not place and distinct == len(values)):
        return "an identifier"
    if _LABEL.fullmatch(name) or (name == "y" and distinct <= 10 and (sheet.values % 1).any()):
        return "a label"
    if not by_values or distinct < max(len(values), _FEWEST_ROWS):
        return None
    if values.max() == values.min() + len(values) - 1:
        return "an identifier"
    ordered = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
    # If the next column looks the same, these are large counts and not a key.
    other = sheet.values[:, (place + 1) % len(sheet.numeric)]
    if (other % 1).any() or len(np.unique(other)) < 0.9 * len(other) or ordered:
        if ordered or not place:
            raise InputError(
                f"{describe(sheet.names, j)} holds a different whole number in every row, as an identifier would. "
                f"Give --id {j + 1} if it is one, or --keep {j + 1} if it is a measurement."
            )
        sheet.notes.append(f"Used {describe(sheet.names, j)} as a feature. If it is an identifier, give --id {j + 1}.")
    return None
