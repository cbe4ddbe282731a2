"""Moved."""

# ruff: noqa
from .results.undecided import Undecided
