"""Moved."""

# ruff: noqa
from .scalars.kernels import KernelFunction as Symbolic
