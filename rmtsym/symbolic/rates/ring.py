"""Moved."""

# ruff: noqa
from .scalars.polynomial import Poly
