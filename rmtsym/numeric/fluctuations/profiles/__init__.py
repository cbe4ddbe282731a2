"""The second order of scalars and spikes that hold a variance profile, a graph or a mask.

Each entry of the ladder's matrix becomes a block: the profile times the entrywise product of two inverses. A bilinear
form is an entry of the inverse of the Schur complement on the finite-rank terms, and a spike is a root of its
determinant. The skewness adds loops that read one off-diagonal entry of an inverse.

An entry of a graph or a mask is its mean plus a noise with its own variance, skewness and kurtosis. The bias also
includes what the limit leaves out, such as the variances that a weak signal adds under a mask.
"""
