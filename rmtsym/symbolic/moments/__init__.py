"""Exact moments in symbolic dimension: each source of randomness is integrated out by the rule of its ensemble.

An expression is written as products of matrices, with traces in a canonical form under rotation and transposition. Each
law is one integration by parts (Stein's lemma, the Stein-Haff identity) that removes a random factor. Like terms are
collected at every step, so pairings are never listed. For an inverse, that identity returns terms of the same degree.
The operator that mixes them has known integer eigenvalues, so its inverse is a polynomial in it.

- Averages are expanded according to which indices coincide.
- A spherical variable's norm is independent of its direction, so a power of the norm becomes a Gamma factor.
- A Wishart sum is sufficient and complete for the covariance of its terms. So an expression that inverts both is first
  averaged given the sum, and that conditional mean is the unbiased estimator of its mean at a symbolic covariance.
- A complex Gaussian entry pairs with its conjugate alone.
- Independent entries give a sum over the partitions of the entries, weighted by their cumulants. Equal networks of
  indices are collected after each block.
- The rows of a Haar matrix are paired as a Gaussian matrix's are. Weingarten's function is then applied one
  Jucys-Murphy element at a time.
"""
