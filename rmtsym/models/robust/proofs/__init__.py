"""Proved intervals for the robust kernel, from the same derived formulas as its estimates."""
