"""Moved."""

# ruff: noqa
from .orders.signal_and_noise import ProblemExpansion as Study
