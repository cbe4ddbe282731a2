"""Claims about a convex estimator: its predicted limit, against an optimiser run on drawn data."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ...core.errors import InputError
from ...core.losses import ConvexObjective
from ...core.teacher import Teacher
from ..claims import Point
from ..document import Document
from .sentences import claim_name, show_once
from .witness import Checked

# Newton's method factorises the data a few dozen times.
_COST = 30
_SIZES = (16, 32, 64, 128)
_STATEMENTS = {
    "error": "The chance that a new point is on the wrong side.",
    "squared_error": "The squared distance from the teacher.",
    "training_error": "The share of the training points on the wrong side.",
    "training_loss": "The mean loss of the training points.",
    "norm2": "The squared norm of the weights.",
    "intercept": "The intercept.",
    "bias": "The factor by which the weights overstate the teacher's.",
    "active": "The share of the weights that are not 0.",
}


def check_convex(
    self: Document,
    estimator: Any,
    data: Teacher | Callable[[int], Any],
    quantities: str | Sequence[str] | None = None,
    *,
    labels: Sequence[int] | None = None,
    texture: object = None,
    name: str | None = None,
    show: bool = True,
    at: Point | None = None,
    over: Point | None = None,
    **options: Any,
) -> Checked:
    """Derive the fixed point of a `ConvexClassifier` or `ConvexRegression`, and claim each of the `quantities`.

    `data` is a `Teacher`, or a function that gives a `Mixture` in the dimension p. The default quantity is the
    error, or a regression's squared error. `at` and `over` give values to symbols. `options` are those of `limit`.
    """
    from ...simulate.convex import sample_convex

    if not isinstance(estimator, ConvexObjective) or not (isinstance(data, Teacher) or callable(data)):
        raise InputError(
            "check_convex takes an rs.ConvexClassifier or rs.ConvexRegression, and an rs.Teacher or a function from "
            "the dimension p to an rs.Mixture, since a limit is checked at several sizes"
        )
    headline = "squared_error" if estimator.is_regression else "error"
    wanted = [quantities or headline] if isinstance(quantities, str | None) else list(quantities)
    if not wanted or not set(wanted) <= set(_STATEMENTS):
        raise InputError(f"the quantities are among {', '.join(_STATEMENTS)}; got {quantities!r}")
    model: Any = estimator
    in_dimension = lru_cache(maxsize=16)(lambda p: data if isinstance(data, Teacher) else data(p))

    @lru_cache(maxsize=64)
    def prediction(p: int, **values: Any) -> Any:
        return model.predict(in_dimension(p), labels, texture=texture, values=values)

    def simulate(rng: Any, p: int, **values: Any) -> dict[str, float]:
        fit = sample_convex(model, in_dimension(p), p, rng, labels=labels, texture=texture, values=values)
        return {quantity: getattr(fit, quantity) for quantity in wanted}

    def claim(quantity: str) -> Any:
        def predict(p: int, **values: Any) -> Any:
            return getattr(prediction(largest if isinstance(data, Teacher) else p, **values), quantity)

        getattr(result, quantity)  # one that does not apply, or is infinite, is refused here
        # An intercept may well be 0, so it is measured against a margin of 1.
        usual: dict[str, Any] = {"cost": _COST, "sizes": _SIZES, "scale": float(quantity == "intercept")}
        usual |= {"observe": lambda draw: draw[quantity], "at": at or {}, "over": over or {}}
        return self.limit(f"{stem}.{quantity}", _STATEMENTS[quantity], predict, simulate, **usual | options)

    stem, largest = name or claim_name(self, "convex"), max(options.get("sizes", _SIZES))
    result = prediction(largest, **(at or {}))
    claims = tuple(map(claim, wanted))
    if show:
        show_once(self, result.steps)
    return Checked(result, claims)
