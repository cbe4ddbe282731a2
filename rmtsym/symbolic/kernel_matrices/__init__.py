"""From the entries of a kernel matrix to a matrix of Gaussian blocks with the same spectrum and spikes.

1. The entries are expanded in g_ij = x_i'x_j/p and in the deviations s_i of |x_i|^2/p, until the remainder's Frobenius
   norm is of a lower order than the bulk. Its bound is carried through every sum, product and function of the entry.
   Equal norms are a change of the entry. Centring, or the Schur complement of the constant direction, takes out the
   terms in one point.
2. The moment engine splits each power of g_ij into its class means, a part in one point and a degenerate part. The mean
   trace of the fourth power bounds the norm of the last. A term whose bound is below the bulk is dropped.
3. A degenerate part is a Gram matrix of independent features, less its diagonal. The Dyson equation needs only that
   their quadratic forms concentrate, which Poincaré's inequality reduces to two moments. Then Gaussian features with
   the same mean and covariance stand in.
4. For g_ij the features are the points. Those of g_ij^2 far outnumber the points, so their self-energy expands to that
   of a Wigner matrix, for any C. So do those of a higher power, once it is written in Hermite polynomials. The norms do
   not concentrate, and are held fixed.
5. `rs.spectrum` and `rs.spikes` do the rest.
"""
