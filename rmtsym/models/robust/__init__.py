"""Spectral clustering of an elliptical mixture with the robust kernel of Maronna's estimator of scatter."""
