"""Moved."""

# ruff: noqa
from .polynomials import DIGITS
from .polynomials import PolyEvaluator as Totals
