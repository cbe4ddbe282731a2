"""Rates: how far apart two Gaussian classes must be for a statistic to tell them apart.

`lowering` writes the statistic as a Wiener chaos, whose parts are orthogonal. `series` groups each part by its order
in p, and expands it only where its leading terms cancel. `expansion` reads off signal, noise and bias at a point of the
region, `sweep` finds the minimal rates, and `result` reports them. `contractions` decides whether the limit is
Gaussian, `entries` redoes the moments for entries with a kurtosis, and `norms` bounds the factors of a remainder.
"""
