"""Spectral clustering of an elliptical mixture with the robust kernel of Maronna's estimator of scatter.

The weighted data are defined once, and the formulas are derived from that definition once in a process. Every number is
one of those formulas, compiled for doubles or for many digits.

1. Leaving one point out of the estimator gives g, v and psi. The moments of its quadratic form give the equation for
   gamma and the estimator of tau.
2. `rs.equivalent` gives the deterministic equivalent of the weighted noise, and so the inverse map x(m).
3. `rs.spikes` gives the determinant of k classes. The equivalent of K gives the spike as a pole, and the alignment as
   its residue.
4. Leaving one point out of the resolvent gives the law of an eigenvector's entry.

With `samples`, the coordinate along the mean is taken out of the data. What is left is noise, and the top eigenpair
solves a secular equation in its eigenvalues. The top few of those are put at the quantiles of the derived equivalent,
and the rest act through that equivalent. A fixed quadrature then averages over the four largest and the four smallest
textures, the fluctuation of the top eigenvalue, and the chi-square weights of the poles. This step is assumed.

Roots are found by Newton's method in a bracket, in doubles first. The edge and the spike are sought by the logarithm of
their distance to the pole, which is about 1e-79 for 3/(2+t) with pareto(2). Digits that cancel next to the threshold
are measured first, and added to the working precision.
"""
