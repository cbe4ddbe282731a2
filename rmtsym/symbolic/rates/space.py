"""Moved."""

# ruff: noqa
from .scalars.ring import TooLarge
