"""Derivations, their claims and the verdicts on them."""
