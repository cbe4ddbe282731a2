"""rs.ConvexClassifier and rs.ConvexRegression."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import InputError
from ...core.law_input import as_law
from ...core.losses import ConvexObjective
from ...core.teacher import Teacher
from .curve import Task
from .prediction import ConvexPrediction


class _Estimator(ConvexObjective):
    def predict(
        self,
        data: object,
        labels: Sequence[int] | None = None,
        digits: int | None = None,
        *,
        texture: object = None,
        ratio: object = None,
        values: Mapping[Any, Any] | None = None,
    ) -> ConvexPrediction:
        """The limit on a `Teacher`, or on a `Mixture` whose classes have the `labels` 1 or -1, by default (1, -1).

        `texture` is the law of a factor on the covariance of each point of a mixture. `ratio` is p/n, in place of the
        data's own. `values` gives numbers or arrays for the symbols, and for the names in the loss.
        """
        signs = self.labels_for(data, labels, texture)
        law = data.texture if isinstance(data, Teacher) else as_law(1 if texture is None else texture, "the texture")
        if law.zero_mass:
            raise InputError("the texture must be positive")
        return ConvexPrediction(Task(self, data, signs, law, self.parameters(data, ratio, values)), digits)


class ConvexClassifier(_Estimator):
    """Minimises the mean of ``loss(t)`` over the margins t = y (x'w + b), plus ridge |w|^2/2 + lasso |w|_1/sqrt(p).

    The loss is a convex formula in t, and may have kinks. The ridge and the lasso may be arrays or symbols.
    """

    is_regression = False

    def __init__(self, loss: object, ridge: object = 0, lasso: object = 0, intercept: bool = True) -> None:
        super().__init__(loss, ridge, lasso, intercept)


class ConvexRegression(_Estimator):
    """Minimises the mean of ``loss(t)`` over the residuals t = y - x'w - b, plus the penalty of `ConvexClassifier`."""

    is_regression = True

    def __init__(self, loss: object, ridge: object = 0, lasso: object = 0, intercept: bool = False) -> None:
        super().__init__(loss, ridge, lasso, intercept)
