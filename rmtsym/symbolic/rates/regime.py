"""Moved."""

# ruff: noqa
from .results.regime import RateFormulas as Formulas
from .results.regime import Regime
