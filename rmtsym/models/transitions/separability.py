"""rs.separability: the ratio p/n above which a hyperplane separates the two labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import InputError, NotComputable
from ...core.labels import class_labels
from ...core.law_input import as_law
from ...core.parse import shorten
from ...core.teacher import Teacher, parameter
from ...core.types import Value
from .mixtures import Classes, MixtureSeparability
from .problem import Problem, answer
from .teachers import TeacherSeparability
from .unequal import UnequalSeparability


def separability(
    data: object = None,
    intercept: bool = True,
    digits: int | None = None,
    certify: bool = False,
    *,
    margin: object = 0,
    labels: Sequence[int] | None = None,
    texture: object = None,
) -> Value:
    """The p/n above which some w and b give every point y (x'w + b) > `margin` |w|, as p and n grow.

    `data` is a `Teacher`, a `Mixture`, or None for fair labels that have nothing to do with the points. Their own ratio
    plays no part. The classes of a mixture have the `labels` 1 or -1, by default (1, -1), and `texture` is the law of
    a factor on each point's covariance. Arrays of margins, or of a teacher's parameters, give an array.
    """
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept is True or False, not {intercept!r}")
    margin = parameter(margin, "the margin")
    if not getattr(margin, "free_symbols", None) and np.min(margin) < 0:
        raise NotComputable("with a negative margin the separators are no convex set, so no threshold is known")
    has_margin, parameters = bool(np.any(margin != 0)), {"the margin": margin}
    problem: Problem
    if data is None:
        classes = _classes(np.zeros((2, 1)), np.ones((2, 1)), (1, 1), labels, texture, intercept)
        problem = MixtureSeparability(classes, is_isotropic=True)
    elif hasattr(data, "means") and hasattr(data, "is_gaussian"):
        problem = _of_mixture(data, labels, texture, intercept, has_margin)
    elif isinstance(data, Teacher):
        if labels is not None or texture is not None:
            raise InputError("labels and texture are for a mixture; a teacher gives its own")
        problem = TeacherSeparability(data, bool(intercept), has_margin)
        parameters = {"the signal": data.signal, "the offset": data.offset} | parameters
    else:
        raise InputError(
            f"the data are an rs.Teacher, an rs.Mixture, or None for random labels, not {shorten(data)}. "
            "For points at hand, use rs.is_separable"
        )
    return answer(problem, parameters, digits, certify)


def _of_mixture(mixture: Any, labels: Any, texture: object, intercept: bool, has_margin: bool) -> Problem:
    if not mixture.is_gaussian:
        raise NotComputable(
            "separability is derived for Gaussian or elliptical classes, and other entries change it where a mean "
            "rests on few coordinates. Leave out entries and equal_norm, or simulate it with rs.separable_size"
        )
    classes = _classes(mixture.means, mixture.covariances, mixture.sizes, labels, texture, intercept)
    is_isotropic = all(C.ndim == 1 and np.ptp(C) == 0 for C in mixture.covariances)
    if is_isotropic or (mixture.has_equal_covariances and not has_margin):
        return MixtureSeparability(classes, is_isotropic)
    return UnequalSeparability(classes)


def _classes(means: Any, covariances: Any, sizes: Any, labels: object, texture: object, intercept: bool) -> Classes:
    law = as_law(1 if texture is None else texture, "the texture")
    if law.zero_mass:
        raise InputError("the texture must be positive")
    return Classes(means, covariances, sizes, class_labels(labels, len(sizes)), law, bool(intercept))
