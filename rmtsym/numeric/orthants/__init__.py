"""The chance that each entry of a Gaussian vector is its largest: a row of a confusion matrix.

That is the probability of an orthant in k - 1 dimensions. Up to 12 scores, it solves a triangular system of integrals
over the sets of tied scores. Otherwise it uses Sobol's points, with each score integrated out. Both are deterministic.
"""
