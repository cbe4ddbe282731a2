"""Moved."""

# ruff: noqa
from .results.limit_laws import tail
