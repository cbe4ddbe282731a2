"""Claims about the robust kernel: a limit of `RobustKernel`, against the estimator run on drawn data."""

from typing import Any

from ...core.errors import InputError
from ..claims import Limiting, Point
from ..document import Document

# Maronna's iteration factorises the data many times.
_COST = 4
_STATEMENTS = {
    "edge": "The largest eigenvalue after the spike tends to the edge.",
    "spike": "The top eigenvalue tends to the spike.",
    "alignment": "The alignment of the top eigenvector with the classes.",
    "error": "The share of the top eigenvector's entries that have the wrong sign.",
}


def check_robust_kernel(
    self: Document, quantity: str, at: Point, *, name: str = "", statement: str = "", **options: Any
) -> Limiting:
    """Claim the edge, spike, alignment or error for two equal classes with opposite means.

    `at` holds the weight, texture, ratio and strength, and perhaps a scatter, a direction, a field and a
    shrinkage, as for `RobustKernel`. `options` are those of `limit`. A spike and an alignment are held to 2.5% unless a
    tolerance is given.
    """
    from ...models.robust.kernel import RobustKernel
    from ...simulate.robust_kernel import sample_robust_kernel

    if quantity not in _STATEMENTS:
        raise InputError(f"quantity must be one of {', '.join(_STATEMENTS)}, not {quantity!r}")
    given = {*at, *options.get("over", ())}
    required = {"weight", "texture", "ratio", "strength"}
    if not required <= given <= required | {"scatter", "direction", "field", "shrinkage"}:
        raise InputError(
            f"at needs weight, texture, ratio and strength, and may have scatter, direction, field and shrinkage; "
            f"got {sorted(given)}"
        )

    def predict(
        weight: Any,
        texture: Any,
        ratio: Any,
        strength: Any,
        scatter: Any = None,
        direction: Any = None,
        field: Any = "real",
        shrinkage: Any = 0,
    ) -> Any:
        model = RobustKernel(weight, texture, ratio, scatter, direction, field=field, shrinkage=shrinkage)
        return model.edge() if quantity == "edge" else getattr(model, quantity)(strength)

    def observe(draw: Any) -> float:
        return float(draw.values[1] if quantity == "edge" else getattr(draw, quantity))

    options = {"tolerance": 0.025 if quantity in ("spike", "alignment") else Limiting.cap, "cost": _COST} | options
    options.setdefault("controls", lambda draw: draw.controls)
    statement = statement or _STATEMENTS[quantity]
    return self.limit(name or quantity, statement, predict, sample_robust_kernel, observe=observe, at=at, **options)
