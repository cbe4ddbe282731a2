"""The name by which `dyson.results` still calls `mean_value`."""

from typing import Any

from .means import mean_value


def normal_mean(mean: Any, numbers: Any) -> Any:
    return 0.0 if mean.free_symbols else mean_value(mean, numbers)
