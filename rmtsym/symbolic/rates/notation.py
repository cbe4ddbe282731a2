"""Moved."""

# ruff: noqa
from .results.notation import LATEX_NAMES
from .results.notation import latex_power
