"""Deterministic equivalents: a rational expression becomes a pencil, and its Dyson equation a small scalar system.

1. Each outermost inverse becomes a graph whose edges are linear in the Gaussian matrices: a linear pencil. Each pair of
   edges Z and Z* is replaced by a fixed edge, weighted by a trace of the pencil's inverse. This is the matrix Dyson
   equation. For a Haar matrix, the weight T of a Gaussian pair becomes the root Y of Y = (1 - Y^2) T, which sums the
   free cumulants.
2. Schur complements eliminate its blocks. Unknowns that close no cycle become formulas, equal ones are merged, and
   rational equations that are linear one by one are solved.
3. The two vectors of a bilinear form become linear equations, in which Z a + Z b is merged into Z (a + b). Their inner
   product is that of their means, plus the noise of each Z v. The variances |v|^2 solve a linear system, whose matrix
   is the Jacobian of the Dyson equation. Products are reduced by the resolvent identity, and the printed formulas by
   the fixed point too.
4. Finite-rank terms leave traces and log dets as bilinear forms, and enter forms by Woodbury's identity. The
   determinant of its small matrix is the spike equation, and overlaps are residues.
"""
