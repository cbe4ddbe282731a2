"""Rates: how far apart two Gaussian classes must be for a statistic to tell them apart.

`lowering` writes the statistic as a Wiener chaos, whose parts are orthogonal. `terms` groups each part by its order in p,
and expands it only where its leading terms cancel. `study` reads off signal, noise and bias, and `result` reports them.
"""
