"""The label, 1 or -1, of each class of a mixture."""

import numpy as np

from .errors import InputError


def class_labels(labels: object, classes: int) -> tuple[int, ...]:
    """Two classes have the labels (1, -1) by default."""
    if labels is None and classes == 2:
        return 1, -1
    given = list(labels) if isinstance(labels, list | tuple) or np.ndim(labels) == 1 else []  # type: ignore[call-overload, arg-type]
    if len(given) != classes or not all(np.ndim(label) == 0 and label in (1, -1) for label in given):
        raise InputError(f"labels must give 1 or -1 for each of the {classes} classes; got {labels!s:.60}")
    return tuple(map(int, given))
