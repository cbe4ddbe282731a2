"""Quadrature, root finding and spectra. Nothing here knows a particular model."""
