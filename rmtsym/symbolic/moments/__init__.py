"""Exact moments in symbolic dimension: each source of randomness is integrated out by the rule of its ensemble."""
