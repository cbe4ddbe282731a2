"""Moved."""

# ruff: noqa
from .wick.contractions import LimitLaw as Law
