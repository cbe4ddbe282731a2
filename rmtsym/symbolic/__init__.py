"""Exact engines: moments, expansions, rates and deterministic equivalents."""
