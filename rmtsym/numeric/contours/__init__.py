"""Contour integrals round a limiting spectrum, as numbers."""
