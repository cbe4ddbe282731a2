"""The law of the largest eigenvalue of an expression, at given sizes.

The centre and the scale come from the turning point of the Dyson equation. Non-Gaussian entries shift the centre
through the bias of the resolvent, and finite-rank terms through their determinant. beta is 1 if the second moment of
the resolvent is singular at the edge with transposes, as it is with adjoints.
"""
