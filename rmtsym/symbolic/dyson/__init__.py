"""Deterministic equivalents: a rational expression becomes a pencil, and its Dyson equation a small scalar system."""
