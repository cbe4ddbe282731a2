"""Moved."""

# ruff: noqa
from .wick.cumulants import KURTOSIS
