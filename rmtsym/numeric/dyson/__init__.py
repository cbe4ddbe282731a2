"""Solving the systems of deterministic equivalents, on the right branch."""
