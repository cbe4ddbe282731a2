"""Masks, random graphs and diagonal parts, rewritten as matrices with the same limits that the engines can take."""
