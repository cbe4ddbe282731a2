"""Kernel spectral clustering of a Gaussian mixture of two classes."""
