"""Limiting spectral laws: their edges, atoms, density, distribution function and Stieltjes transform."""
