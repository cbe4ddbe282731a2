"""Moved."""

# ruff: noqa
from .results.rates import Rates
