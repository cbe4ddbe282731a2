"""Functions of random matrices, as contour integrals of resolvents."""
