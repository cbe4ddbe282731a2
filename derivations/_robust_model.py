"""What the derivations of the robust paper share: its setting, its models, and their limits and data."""

from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

import rmtsym as rs

PAPER = "High dimensional robust classification"
WEIGHT, TEXTURE, RATIO = "2/(1+t)", "abs(student(1))", Fraction(1, 4)
SETTING: dict[str, Any] = {"weight": WEIGHT, "texture": TEXTURE, "ratio": RATIO}
LIMITS = ["Edge", "Threshold", "Spike", "Alignment", "Error"]
kernel = cache(rs.RobustKernel)


def limits(model: rs.RobustKernel, strength: float, digits: int) -> list[Any]:
    """A value for each of `LIMITS`."""
    at_strength = [quantity(strength, digits=digits) for quantity in (model.spike, model.alignment, model.error)]
    return [model.edge(digits=digits), model.threshold(digits=digits), *at_strength]


def two_classes(rng: np.random.Generator, p: int, texture: Any, strength: float) -> Any:
    """Equal classes with opposite means along the first axis. The textures of a law are stratified."""
    mean, sizes = float(strength) ** 0.5 * np.eye(1, p)[0], [round(p / RATIO / 2)] * 2
    return rs.elliptical_mixture([mean, -mean], sizes, texture, seed=rng, stratified=True)


def controls(draw: Any) -> Any:
    return draw.controls
